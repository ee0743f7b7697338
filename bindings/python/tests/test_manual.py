"""Runs the examples in docs/python.md, one after another."""

import doctest

from support import ROOT


def test_the_manuals_examples_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A blank line ends an example's output.
    text = (ROOT / "docs/python.md").read_text().replace("\n```\n", "\n\n")
    examples = doctest.DocTestParser().get_doctest(text, {}, "python.md", "docs/python.md", 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert (outcome.failed, outcome.attempted > 10) == (0, True)

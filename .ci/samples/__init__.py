"""What the checks of the sample files share."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# For each figure, what followby found and what it should have.
Figures = dict[str, tuple[object, object]]


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Sample:
    followby: str
    file: Path
    # The file's entry in expected.json.
    known: Json
    scratch: Path

    def command(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        done = subprocess.run([self.followby, *arguments], capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise CommandFailed(f"`{arguments[0]}` ended with status {done.returncode}: {done.stderr.strip()}")
        return done

    def run(self, rules: str, *options: str) -> tuple[list[Json], str]:
        """The rows of some rules, and what went to standard error."""
        path = self.scratch / "rules.epl"
        path.write_text(rules)
        done = self.command("run", path, self.file, *options)
        return parse_lines(done.stdout), done.stderr

    def convert(self, *options: str) -> tuple[list[Json], str]:
        """The events that `convert` writes, and what went to standard error. `schema` must give rules that compile."""
        rules, output = self.scratch / "schema.epl", self.scratch / "out.jsonl"
        rules.write_text(self.command("schema", self.file, *options).stdout)
        self.command("check", rules)
        done = self.command("convert", self.file, "-o", output, *options)
        return [line for line in parse_lines(output.read_text()) if "@type" in line], done.stderr

    def time_figures(self, times: list[int]) -> Figures:
        """Compares the records' times, in the file's order."""
        found = {
            "first_ts_ns": times[0] if times else None,
            "last_ts_ns": times[-1] if times else None,
            "min_ts_ns": min(times, default=None),
            "max_ts_ns": max(times, default=None),
            "ts_backward_steps": sum(later < earlier for earlier, later in pairwise(times)),
        }
        return {what: (value, self.known[what]) for what, value in found.items() if what in self.known}


Check = Callable[[Sample], Figures]


def parse_lines(text: str) -> list[Json]:
    """Reads JSON Lines. Doubles become `Decimal`s, so that their sums are exact."""
    decode = json.JSONDecoder(parse_float=Decimal).decode
    return [decode(line) for line in text.split("\n") if line]

"""The conformance cases give the command's rows by every way in: from a file, from Arrow, by shards and by pushing.

FOLLOWBY_CASES is the folder of the cases, and FOLLOWBY_CASE_STRIDE takes only every so many.
"""

import json
import math
import os
from pathlib import Path

import followby
import pyarrow as pa
import pytest
from followby import _native
from followby._request import Request, open_source, table_of
from support import ROOT, command, in_any_order

FOLDER = Path(os.environ.get("FOLLOWBY_CASES", ROOT.parent / "shared/conformance"))
STRIDE = int(os.environ.get("FOLLOWBY_CASE_STRIDE", "1"))
SHARDS = 3

pytestmark = pytest.mark.filterwarnings("ignore::followby.FollowbyWarning")


def read_arrow(path):
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


def exactly(rows):
    """Tells 1 from 1.0, and takes a NaN as equal to itself."""
    return repr(rows.to_pylist())


def as_printed(value):
    if isinstance(value, dict):
        return {key: as_printed(it) for key, it in value.items()}
    if isinstance(value, list):
        return list(map(as_printed, value))
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def pushed_rows(rules, names, events):
    engine, rows = followby.Engine(rules), []
    for name in names:
        engine.on(name, rows.append)
    for event in events:
        if "@type" in event:
            engine.push(event["@type"], event["@time"], event)
        else:
            engine.advance(event["@time"])
    return as_printed(rows)


def sharded_rows(rules, inputs):
    request, rows = Request.of(rules, {}), {}

    def take(rule, batches):
        rows.setdefault(rule, []).extend(table_of(batches).to_pylist())

    for position in range(SHARDS):
        sources = [open_source("", path, []) for path in inputs]
        _native.replay(request.setup(request.compile(sources)), sources, take, id, (position, SHARDS), False)
    return rows


def check(case, folder):
    rules, inputs = folder / "rules.epl", [FOLDER.parent / "data" / name for name in case.get("input", [])]
    rules.write_text(case["rules"])
    if not inputs:
        inputs = [folder / "events.jsonl"]
        inputs[0].write_text("".join(json.dumps(event) + "\n" for event in case["events"]))
    tables = followby.run(rules, inputs)
    command("run", rules, *inputs, "-o", folder / "rows-{rule}.arrow")
    written = {path.stem[5:]: read_arrow(path).drop_columns("@rule") for path in folder.glob("rows-*.arrow")}
    assert len(written) == len(tables)
    for rule, rows in tables.items():
        own = written["".join(letter if letter.isalnum() or letter == "-" else "_" for letter in rule)]
        assert (rows.schema, exactly(rows)) == (own.schema, exactly(own))

    for rule, rows in sharded_rows(rules, inputs).items():
        assert in_any_order(rows) == in_any_order(tables[rule].to_pylist())

    if "events" in case:
        command("convert", *inputs, "--rules", rules, "-o", folder / "events.arrow")
        for rule, rows in followby.run(rules, read_arrow(folder / "events.arrow")).items():
            assert exactly(rows) == exactly(tables[rule])
        printed = [json.loads(line) for line in command("run", rules, *inputs).splitlines()]
        assert repr(pushed_rows(rules, tables, case["events"])) == repr(printed)


def cases():
    for group in sorted(FOLDER.glob("*.jsonl")):
        for case in map(json.loads, group.read_text().splitlines()[::STRIDE]):
            yield pytest.param(case, id=case["id"])


@pytest.mark.parametrize("case", list(cases()))
def test_a_case_gives_the_commands_rows(case, tmp_path):
    check(case, tmp_path)

#!/usr/bin/env python3
"""cases.py FOLLOWBY SHARED [GROUP...]: runs groups of conformance cases, and by default all.

Every case must pass, except that one in ESPER_FAULTS must give its rows as corrected there, and counts as skipped.
It must also give the same bytes on two threads, an event at a time, and with each instruction set.
"""

import importlib
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Case = dict[str, Any]
Row = dict[str, Any]


def without_expired_match(rows: list[Row]) -> list[Row]:
    """Its first event left the window at 14 s. Esper can overlook that when several events leave at once."""
    return [row for row in rows if row != {"@rule": "q", "@time": 14_500_000_000, "a": "T11", "n": 1, "c": "T16"}]


def with_no_deviation(rows: list[Row]) -> list[Row]:
    """The values are all equal. Esper's running variance has drifted below zero, so its root is NaN."""
    return [{**row, "c1": 0.0} if row["c1"] == "NaN" else row for row in rows]


# The cases whose expected rows contradict the rules' meaning, and how to correct them.
ESPER_FAULTS = {
    "recognize-027": without_expired_match,
    "windows-028": with_no_deviation,
    "windows-305": with_no_deviation,
}


def corrected(case: Case) -> Case:
    correct = ESPER_FAULTS.get(case["id"])
    return {**case, "expect": correct(case["expect"])} if correct else case


def engine_options(followby: str) -> list[list[str]]:
    """Those that must change no byte of the output. An instruction set is left out if the processor lacks it."""

    def is_taken(options: list[str]) -> bool:
        return subprocess.run([followby, "run", *options, "--help"], capture_output=True, check=False).returncode == 0

    sets = filter(is_taken, (["--isa", isa] for isa in ("scalar", "avx2", "avx512")))
    return [["--threads", "2"], ["--batch", "1"], *sets]


def differing_options(followby: str, data: Path, case: Case, others: list[list[str]]) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        rules, events = Path(folder, "rules.epl"), Path(folder, "events.jsonl")
        rules.write_text(case["rules"])
        events.write_text("".join(json.dumps(event) + "\n" for event in case.get("events", [])))
        inputs = [data / name for name in case.get("input", [])] or [events]
        command = [followby, "run", *map(str, [rules, *inputs, *case.get("options", [])])]
        runs = (subprocess.run(command + more, capture_output=True, check=False) for more in [[], *others])
        plain, *outcomes = ((done.returncode, done.stdout) for done in runs)
    differing = (options for options, outcome in zip(others, outcomes, strict=True) if outcome != plain)
    return next((f"other bytes with {' '.join(options)}" for options in differing), None)


def main() -> int:
    followby, shared, *groups = sys.argv[1:]
    folder, others = Path(shared, "conformance"), engine_options(followby)
    sys.path.insert(0, str(folder))
    runner = importlib.import_module("run")
    print("Each case also runs with:", ", ".join(map(" ".join, others)))

    def fault_of(case: Case) -> str | None:
        fault: str | None = runner.fault(followby, corrected(case), [])
        return fault or differing_options(followby, Path(shared, "data"), case, others)

    passed = failed = skipped = 0
    for group in groups or sorted(file.stem for file in folder.glob("*.jsonl")):
        cases = [json.loads(line) for line in (folder / f"{group}.jsonl").read_text().splitlines()]
        with ThreadPoolExecutor(2) as pool:
            faults = {case["id"]: fault for case, fault in zip(cases, pool.map(fault_of, cases), strict=True) if fault}
        differing = [case["id"] for case in cases if case["id"] in ESPER_FAULTS and case["id"] not in faults]
        good = len(cases) - len(faults) - len(differing)
        print(f"{group}: {good} of {len(cases)}", flush=True)
        for name in differing:
            print(f"  {name}: a known difference; it gives its rows, less a fault of Esper's")
        for name, fault in faults.items():
            print(f"  {name}: {fault}")
        passed, failed, skipped = passed + good, failed + len(faults), skipped + len(differing)
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

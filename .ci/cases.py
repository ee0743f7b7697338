#!/usr/bin/env python3
"""cases.py FOLLOWBY SHARED GROUP... [--unbuilt] [-- OPTIONS]: runs groups of conformance cases.

Every case must pass, except that one in ESPER_FAULTS must give its rows as corrected there, and counts as skipped.
With --unbuilt, the groups run are all but those given, and a case may be refused by name, with exit status 2.
"""

import importlib
import json
import re
import sys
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
REFUSAL = re.compile(r"exit status 2: error: (.*\bnot supported|unexpected argument '--)")


def corrected(case: Case) -> Case:
    correct = ESPER_FAULTS.get(case["id"])
    return {**case, "expect": correct(case["expect"])} if correct else case


def main() -> int:
    args = sys.argv[1:]
    cut = args.index("--") if "--" in args else len(args)
    options, is_unbuilt = args[cut + 1 :], "--unbuilt" in args[:cut]
    followby, shared, *groups = (arg for arg in args[:cut] if arg != "--unbuilt")
    folder = Path(shared, "conformance")
    if is_unbuilt:
        groups = sorted({file.stem for file in folder.glob("*.jsonl")} - set(groups))
    sys.path.insert(0, str(folder))
    runner = importlib.import_module("run")

    def fault_of(case: Case) -> str | None:
        fault: str | None = runner.fault(followby, corrected(case), options)
        return fault

    passed = failed = skipped = 0
    for group in groups:
        cases = [json.loads(line) for line in (folder / f"{group}.jsonl").read_text().splitlines()]
        with ThreadPoolExecutor(2) as pool:
            faults = {case["id"]: fault for case, fault in zip(cases, pool.map(fault_of, cases), strict=True) if fault}
        wrong = {name: fault for name, fault in faults.items() if not (is_unbuilt and REFUSAL.match(fault))}
        differing = [case["id"] for case in cases if case["id"] in ESPER_FAULTS and case["id"] not in faults]
        good, unbuilt = len(cases) - len(faults) - len(differing), len(faults) - len(wrong)
        print(f"{group}: {good} of {len(cases)}" + (f", and {unbuilt} refused by name" if unbuilt else ""), flush=True)
        for name in differing:
            print(f"  {name}: a known difference; it gives its rows, less a fault of Esper's")
        for name, fault in wrong.items():
            print(f"  {name}: {fault}")
        passed, failed, skipped = passed + good, failed + len(wrong), skipped + unbuilt + len(differing)
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

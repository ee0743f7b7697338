#!/usr/bin/env python3
"""feeds.py FOLLOWBY SHARED [PREFIX...]: checks each sample file against its independent counts and sums.

Each module of `samples` has a table, `CHECKS`, from a pattern of file names to a function that gives their figures.
A file that no pattern covers fails.
"""

import importlib
import json
import pkgutil
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import samples
from samples import Check, CommandFailed, Sample


def all_checks() -> dict[str, Check]:
    modules = [importlib.import_module(f"samples.{module.name}") for module in pkgutil.iter_modules(samples.__path__)]
    return {pattern: check for module in modules for pattern, check in module.CHECKS.items()}


def faults(sample: Sample, checks: list[Check]) -> list[str]:
    if not checks:
        return ["no check covers it"]
    try:
        figures = [figure for check in checks for figure in check(sample).items()]
    except CommandFailed as failure:
        return [str(failure)]
    return [f"{what}: got {got}, not {want}" for what, (got, want) in figures if got != want]


def main() -> int:
    followby, data, prefixes = sys.argv[1], Path(sys.argv[2], "data"), tuple(sys.argv[3:]) or ("",)
    expected, checks = json.loads((data / "expected.json").read_text()), all_checks()
    names = [name for name in expected if name.startswith(prefixes)]

    def passes(name: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            sample = Sample(followby, data / name, expected[name], Path(folder))
            found = faults(sample, [check for pattern, check in checks.items() if re.fullmatch(pattern, name)])
        print(f"{name}: {'; '.join(found) or 'ok'}\n", end="")
        return not found

    with ThreadPoolExecutor(2) as pool:
        passed = sum(pool.map(passes, names))
    print(f"{passed} passed, {len(names) - passed} failed")
    return 0 if names and passed == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())

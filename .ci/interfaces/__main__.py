"""Compares the public interfaces with their records in api/."""

import argparse
import sys
from pathlib import Path

from . import breaks, c_header, command, python_api, rust_api

ROOT = Path(__file__).resolve().parents[2]


def main() -> int:
    parser = argparse.ArgumentParser(prog=".ci/api", description=__doc__)
    parser.add_argument("followby", help="the command, built from this tree")
    parser.add_argument("--record", action="store_true", help="add what is new to the records; nothing is taken out")
    args = parser.parse_args()
    breaks.must_all_be_seen()
    interfaces = {
        "rust": rust_api.of_workspace(ROOT),
        "c": c_header.lines((ROOT / "bindings/c/include/followby.h").read_text()),
        "command": command.of_program(args.followby),
        "python": python_api.of_package(ROOT / "bindings/python/python/followby"),
    }
    is_broken = False
    for name, found in interfaces.items():
        path = ROOT / "api" / f"{name}.txt"
        recorded = set() if args.record and not path.exists() else set(path.read_text().splitlines())
        gone, new = sorted(recorded - found), sorted(found - recorded)
        for line in gone:
            print(f"error: api/{name}.txt: this has gone or changed: {line}")
        is_broken |= bool(gone)
        if args.record:
            path.write_text("".join(f"{line}\n" for line in sorted(recorded | found)))
        else:
            for line in new:
                print(f"note: api/{name}.txt: --record would add: {line}")
        print(f"{name}: {len(recorded) - len(gone)} kept, {len(gone)} gone, {len(new)} new")
    return int(is_broken)


sys.exit(main())

#!/usr/bin/env python3
"""python_speed.py [--followby PATH] [WORKLOAD...]: times `followby.run` on an Arrow table of the tape, against `bench`.

It needs the Python package, as `pip install ./bindings/python` builds it. It fails if the rows differ in number, or if
`sequence` runs at under half of bench's speed.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import followby
import make_tape
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.csv  # type: ignore[import-untyped]
from comparison import tools

PASSES = 5
BARS = {"sequence": 0.5}


def best_of_passes(rules: Path, table: pa.Table) -> tuple[float, int]:
    """As `bench` does. But each pass also compiles the rules, reads the columns and builds the tables of rows."""
    seconds = []
    for _ in range(PASSES):
        start = time.perf_counter()
        tables = followby.run(rules, table)
        seconds.append(time.perf_counter() - start)
    return len(table) / min(seconds), sum(map(len, tables.values()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(BARS))
    parser.add_argument("--followby", type=Path, help="the command; by default it is built")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    command = args.followby.resolve() if args.followby else tools.build_followby()
    tools.FOLDER.mkdir(parents=True, exist_ok=True)
    make_tape.write_rules(tools.FOLDER)
    tape = tools.tape_of(make_tape.EVENTS)
    table, has_failed = pyarrow.csv.read_csv(tape), False
    print(f"{tools.cpu_name()}; millions of events a second, the medians of {args.rounds} rounds")
    for workload in args.workloads:
        rounds = []
        for _ in range(args.rounds):
            bench = tools.bench(command, workload, tape)
            rate, rows = best_of_passes(tools.rules_of(workload), table)
            if rows != bench.rows:
                sys.exit(f"{workload}: Python has {rows:,} rows, but bench has {bench.rows:,}")
            rounds.append((bench.batch, rate, rate / bench.batch))
        kernel, python, ratio = map(statistics.median, zip(*rounds, strict=True))
        print(f"{workload:10} bench {kernel / 1e6:6.1f}  Python {python / 1e6:6.1f}  ratio {ratio:.2f}  {rows:,} rows")
        has_failed |= ratio < BARS.get(workload, 0)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())

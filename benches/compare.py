#!/usr/bin/env python3
"""Measures followby against hand-written code, on the same tape and the same machine.

The two sides take turns, and each ratio is of two runs made back to back, so that a machine whose speed drifts
treats both alike. The exit status is 1 if any row count differs.
"""

import argparse
import hashlib
import json
import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import make_tape

HERE = Path(__file__).resolve().parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target")).resolve()
FOLDER = TARGET / "benches"
WORKLOADS = ["scan", "sequence", "alarm", "absence", "deep", "many", "vwap", "vshape", "hold"]
# As records, these take about 200 kB.
CACHED_EVENTS = 4096


@dataclass(frozen=True)
class Timing:
    """Rates are in events a second. The hand-written code has one way to take events, so its two are the same."""

    rows: int
    batch: float
    single: float


Rounds = list[tuple[Timing, Timing]]


def output_of(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False, cwd=HERE)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    if done.returncode != 0:
        sys.exit(f"exit status {done.returncode} from: {' '.join(map(str, command))}")
    return done.stdout


def timing_of(*command: str | Path) -> Timing:
    report = json.loads(output_of(*command))
    rate = report["events_per_second"]
    return Timing(report["rows"], rate, report.get("single_events_per_second", rate))


def build_followby() -> Path:
    output_of("cargo", "build", "--release", "--locked", "--package", "followby", "--target-dir", TARGET)
    return TARGET / "release" / "followby"


def build_handwritten() -> Path:
    binary = FOLDER / "handwritten"
    output_of("rustc", "-O", "-C", "target-cpu=native", "--edition", "2021", "-o", binary, HERE / "handwritten.rs")
    return binary


def tape_of(events: int) -> Path:
    """A tape is kept for the next run, under a name that changes with its generator."""
    version = hashlib.sha256((HERE / "make_tape.py").read_bytes()).hexdigest()[:8]
    tape = FOLDER / f"tape-{events}-{version}.csv"
    if not tape.exists():
        unfinished = tape.with_suffix(".part")
        make_tape.write_tape(unfinished, events)
        unfinished.replace(tape)
    return tape


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*: (.*)$", info.read_text(), re.MULTILINE) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def millions(rates: list[float]) -> str:
    return f"{median(rates) / 1e6:,.1f}"


def print_table(results: dict[str, Rounds]) -> None:
    print("| Workload | Rows | Hand-written | In batches | Ratio | One at a time | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for workload, rounds in results.items():
        cells = [
            f"`{workload}`",
            f"{rounds[0][0].rows:,}",
            millions([theirs.batch for _, theirs in rounds]),
            millions([ours.batch for ours, _ in rounds]),
            spread([ours.batch / theirs.batch for ours, theirs in rounds]),
            millions([ours.single for ours, _ in rounds]),
            spread([ours.single / theirs.single for ours, theirs in rounds]),
        ]
        print(f"| {' | '.join(cells)} |")


def print_cached(rounds: Rounds) -> None:
    vector, scalar = millions([best.batch for best, _ in rounds]), millions([plain.batch for _, plain in rounds])
    ratio = spread([best.batch / plain.batch for best, plain in rounds])
    print(f"\n`scan` in cache ({CACHED_EVENTS:,} events): vector {vector}, `--isa scalar` {scalar}, ratio {ratio}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--rounds", type=positive, default=5, help="runs of each side (default: %(default)s)")
    parser.add_argument("--events", type=positive, default=make_tape.EVENTS, help="on the tape (default: %(default)s)")
    parser.add_argument("--followby", type=Path, metavar="PATH", help="a command to measure, in place of a new build")
    args = parser.parse_args()
    if unknown := [name for name in args.workloads if name not in WORKLOADS]:
        parser.error(f"there is no workload `{unknown[0]}`; they are {', '.join(WORKLOADS)}")
    return args


def main() -> int:
    args = arguments()
    FOLDER.mkdir(parents=True, exist_ok=True)
    make_tape.write_rules(FOLDER)
    followby = args.followby.resolve() if args.followby else build_followby()
    handwritten, tape, short_tape = build_handwritten(), tape_of(args.events), tape_of(CACHED_EVENTS)

    def bench(workload: str, events: Path, *options: str) -> Timing:
        return timing_of(followby, "bench", FOLDER / f"{workload}.epl", events, "--json", *options)

    results: dict[str, Rounds] = {name: [] for name in args.workloads or WORKLOADS}
    cached: Rounds = []
    for number in range(1, args.rounds + 1):
        print(f"round {number} of {args.rounds}", file=sys.stderr)
        for workload, rounds in results.items():
            rounds.append((bench(workload, tape), timing_of(handwritten, tape, workload)))
        if "scan" in results:
            cached.append((bench("scan", short_tape), bench("scan", short_tape, "--isa", "scalar")))

    print(f"{cpu_name()}, one thread, {args.events:,} events.")
    print(f"Millions of events a second: the median of {args.rounds} rounds, with each ratio's range.\n")
    print_table(results)
    counts = {(name, ours.rows, theirs.rows) for name, rounds in results.items() for ours, theirs in rounds}
    if cached:
        print_cached(cached)
        expected = timing_of(handwritten, short_tape, "scan").rows
        counts |= {("scan in cache", timing.rows, expected) for pair in cached for timing in pair}
    wrong = sorted((name, ours, theirs) for name, ours, theirs in counts if ours != theirs)
    for name, ours, theirs in wrong:
        print(f"error: {name} gave {ours:,} rows, and the hand-written code {theirs:,}", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())

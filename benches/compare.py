#!/usr/bin/env python3
"""Measures followby against hand-written code, Esper and itself, and holds each figure against its bar.

The two sides take turns, and each ratio is of two runs made back to back, so that a machine whose speed drifts
treats both alike. The exit status is 1 if any row count differs.
"""

import argparse
import os
import sys
from pathlib import Path

import make_tape
from comparison import esper, kernel, replays, tools
from comparison.verdict import Verdict, print_table

WORKLOADS = ["scan", "sequence", "alarm", "absence", "deep", "many", "vwap", "vshape", "hold"]
PARTS = ["handwritten", "sleepers", "wc", "threads", "esper"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)} (default: all)")
    add("--parts", metavar="PART,...", help=f"of {', '.join(PARTS)} (default: all, or with a WORKLOAD the first)")
    add("--rounds", type=positive, default=5, help="runs of each side (default: %(default)s)")
    add("--events", type=positive, default=make_tape.EVENTS, help="on the tape (default: %(default)s)")
    add("--esper-rounds", type=positive, help="one takes about five minutes on the whole tape (default: --rounds)")
    add("--esper-events", type=positive, help="for both sides of that comparison (default: --events)")
    add("--thread-events", type=positive, help="that two threads replay (default: ten times --events)")
    add("--followby", type=Path, metavar="PATH", help="a command to measure, in place of a new build")
    args = parser.parse_args()
    args.parts = args.parts.split(",") if args.parts else PARTS[:1] if args.workloads else PARTS
    for kind, given, known in [("workload", args.workloads, WORKLOADS), ("part", args.parts, PARTS)]:
        if unknown := [name for name in given if name not in known]:
            parser.error(f"there is no {kind} `{unknown[0]}`; they are {', '.join(known)}")
    return args


def main() -> int:
    args, verdict = arguments(), Verdict()
    tools.FOLDER.mkdir(parents=True, exist_ok=True)
    make_tape.write_rules(tools.FOLDER)
    followby = args.followby.resolve() if args.followby else tools.build_followby()
    workloads = args.workloads or WORKLOADS
    if "esper" in args.parts:
        # If Java or Maven is missing, say so now, not after the other parts.
        esper.build_driver()

    print(f"{tools.cpu_name()}, {os.cpu_count()} cores.")
    print("Rates are millions of events a second. Each figure is the median of the rounds, and a ratio has its range.")
    if "handwritten" in args.parts:
        kernel.against_handwritten(followby, workloads, args.events, args.rounds, verdict)
    if "sleepers" in args.parts:
        kernel.with_sleepers(followby, args.events, args.rounds, verdict)
    if "wc" in args.parts:
        replays.against_wc(followby, args.events, args.rounds, verdict)
    if "threads" in args.parts:
        events = args.thread_events or 10 * args.events
        replays.two_threads(followby, args.workloads or replays.SHARDED, events, args.rounds, verdict)
    if "esper" in args.parts:
        events = args.esper_events or args.events
        esper.against_esper(followby, workloads, events, args.esper_rounds or args.rounds, verdict)

    print_table("Against the bars:", ["Measure", "Figure", "Bar", "Aim", "Result"], verdict.rows)
    for error in sorted(verdict.errors):
        print(f"error: {error}", file=sys.stderr)
    return 1 if verdict.errors else 0


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Measures the C library against the Rust API on wire messages, and wire messages against native records.

The programs take turns. A rate is the best of all rounds. A ratio is of those rates and, in brackets, the median of each
round's own. With valgrind, it also counts instructions, which no other load on the machine can change. The exit status
is 1 if the programs' rows differ.
"""

import argparse
import csv
import re
import shutil
import struct
import sys
from pathlib import Path
from statistics import median

from comparison.tools import FOLDER, HERE, TARGET, output_of, tape_of

WORKLOADS = ["scan", "sequence", "alarm", "absence"]
PASSES = 5


def write_tapes(events: int) -> tuple[Path, Path]:
    """The tape as big-endian messages of 32 bytes, and as native records."""
    wire, native = FOLDER / "embedding.wire", FOLDER / "embedding.native"
    with tape_of(events).open() as text, wire.open("wb") as messages, native.open("wb") as records:
        for row in csv.DictReader(text):
            time, oid, qty, side = (int(row[name]) for name in ("time", "oid", "qty", "side"))
            sym, kind, price = row["sym"].encode(), row["kind"].encode(), float(row["price"])
            messages.write(time.to_bytes(6, "big"))
            messages.write(struct.pack(">cb8sQII", kind, side, sym.ljust(8), oid, round(price * 10_000), qty))
            words = sym.ljust(8, b"\xff"), kind.ljust(8, b"\xff")
            records.write(struct.pack("<q8s8sqdqiI", time, *words, oid, price, qty, side, 0x3F))
    return wire, native


def build() -> tuple[Path, Path, Path]:
    """Gives the command, and the Rust and the C program. The C one links the shared library."""
    prefix, in_c = FOLDER / "prefix", FOLDER / "push-c"
    output_of(HERE.parent / "bindings" / "c" / "install.sh", prefix)
    output_of("cargo", "build", "--release", "--locked", "--workspace", "--example", "push", "--target-dir", TARGET)
    linking = f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lfollowby_runtime"
    output_of("cc", "-O2", "-o", in_c, HERE / "embedding" / "push.c", *linking)
    return prefix / "bin" / "followby", TARGET / "release" / "examples" / "push", in_c


def instructions(command: list[str | Path]) -> int:
    counts = FOLDER / "callgrind.out"
    options = "--quiet", "--tool=callgrind", "--toggle-collect=*timed_pass*", f"--callgrind-out-file={counts}"
    output_of("valgrind", *options, *command)
    return sum(map(int, re.findall(r"^totals: (\d+)", counts.read_text(), re.MULTILINE)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--events", type=int, default=300_000)
    options = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    followby, in_rust, in_c = build()
    wire, native = write_tapes(options.events)
    print("| Workload | Calls | Rust, native | Rust, wire | C, wire | C over Rust | Instructions, in the same order |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for workload in WORKLOADS:
        image = FOLDER / f"{workload}.image"
        output_of(followby, "compile", HERE / "workloads" / f"{workload}.epl", "-o", image)
        for mode in ("single", "routed", "batch"):

            def commands(passes: int, image: Path = image, mode: str = mode) -> list[list[str | Path]]:
                on_wire: list[str | Path] = [image, wire, mode, str(passes)]
                return [[in_rust, image, native, mode, str(passes), "native"], [in_rust, *on_wire], [in_c, *on_wire]]

            rounds = [[output_of(*command).split() for command in commands(PASSES)] for _ in range(options.rounds)]
            if len({checksum for runs in rounds for checksum, _ in runs}) != 1:
                sys.exit(f"the rows of {workload} differ")
            rates = [[options.events / float(seconds) / 1e6 for _, seconds in runs] for runs in rounds]
            ratios = [c / rust for _, rust, c in rates]
            best = [max(column) for column in zip(*rates, strict=True)]
            cells = [*(f"{rate:.1f}" for rate in best), f"{best[2] / best[1]:.2f} ({median(ratios):.2f})"]
            counted = commands(1) if shutil.which("valgrind") else []
            cells.append(", ".join(f"{instructions(command) / options.events:.0f}" for command in counted))
            print(f"| `{workload}` | {mode} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""Checks that memory stays flat however long the input is.

Each way of reading or writing runs on a long input and on a tenth of it, and its peak resident memory, mapped pages
included, must not grow. The events are generated. Their files take about 150 bytes for each, in TMPDIR.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

RULES = """
create schema Tick(sym string, price double, qty long);
@name('jump') select b.sym as sym, b.price as price
from pattern [every a=Tick(qty = 1) -> b=Tick(sym = a.sym, price > a.price) where timer:within(100 msec)];
"""
BLOCK_EVENTS = 100_000
# Allocators and the operating system move the peak by this much between runs.
SLACK_MB = 16

# The arguments of each, which may use the files that those before it wrote.
STEPS = {
    "CSV from a pipe": "run rules.epl -",
    "CSV to a tape": "convert - --rules rules.epl -o day.tape",
    "tape, mapped": "run rules.epl day.tape",
    "tape, --reorder": "run rules.epl day.tape --reorder 5ms",
    "tape, --sort": "run rules.epl day.tape --sort",
    "tape to Parquet": "convert day.tape -o day.parquet",
    "Parquet": "run rules.epl day.parquet",
}


def csv_blocks(events: int) -> Iterator[bytes]:
    """Each block is one second of events, over 1,000 symbols."""
    lines = (f"#{n * 10_000:09},S{n * 7 % 1000},{100 + n * 13 % 997 / 100},{n % 101}\n" for n in range(BLOCK_EVENTS))
    block = "".join(lines).encode()
    yield b"time,sym,price,qty\n"
    for second in range(events // BLOCK_EVENTS):
        yield block.replace(b"#", str(1_700_000_000 + second).encode())


def peak_mb(pid: int) -> float:
    """The peak so far. `getrusage` would also count this script's memory, which the child had before its `exec`."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0.0)


def measure(followby: Path, arguments: list[str], events: int, folder: str) -> tuple[float, float]:
    """Gives the peak in MB, and the seconds taken."""
    start, peak = time.monotonic(), 0.0
    with subprocess.Popen(
        [followby, *arguments], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as child:
        assert child.stdin and child.stderr
        with suppress(BrokenPipeError), child.stdin:
            for block in csv_blocks(events) if "-" in arguments else ():
                child.stdin.write(block)
                peak = max(peak, peak_mb(child.pid))
        while child.poll() is None:
            peak = max(peak, peak_mb(child.pid))
            time.sleep(0.002)
        summary = child.stderr.read().decode()
    if child.returncode != 0 or f"{events:,} events" not in summary:
        sys.exit(f"`followby {' '.join(arguments)}` did not read {events:,} events: {summary}")
    return peak, time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--followby", type=Path, default=Path("target/release/followby"))
    parser.add_argument("--millions", type=int, default=100, help="of events in the long input; at least 10")
    options = parser.parse_args()
    if options.millions < 10:
        parser.error("below 10 million, a tenth of the input doesn't fill the buffers")
    followby, sizes = options.followby.resolve(), [options.millions * 100_000, options.millions * 1_000_000]

    found: dict[str, list[tuple[float, float]]] = {name: [] for name in STEPS}
    for events in sizes:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "rules.epl").write_text(RULES)
            for name, arguments in STEPS.items():
                found[name].append(measure(followby, arguments.split(), events, folder))

    print(f"| Peak memory | {sizes[0]:,} events | {sizes[1]:,} events | Million events/s, on {os.cpu_count()} cores |")
    print("|---|---:|---:|---:|")
    for name, [(short, _), (long, seconds)] in found.items():
        print(f"| {name} | {short:.0f} MB | {long:.0f} MB | {sizes[1] / seconds / 1e6:.1f} |")
    grown = [name for name, [(short, _), (long, _)] in found.items() if long > short + SLACK_MB]
    if grown:
        sys.exit(f"memory grew with the input: {', '.join(grown)}")


if __name__ == "__main__":
    main()

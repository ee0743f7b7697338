#!/usr/bin/env python3
"""serve_speed.py [--followby PATH]: sends the tape to `followby serve` over loopback TCP, and reads `vwap`'s rows back.

The time runs from the first byte sent to the last row received, and this program shares the cores. It fails if a row is
missing, or if a median is under 2 million events a second.
"""

import argparse
import socket
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

import make_tape
from comparison import tools

BAR = 2e6
NETWORK = """clock = "{clock}"
sources.feed = {{ kind = "tcp", listen = 0, to = "ticks" }}
processors.vwap = {{ rules = "vwap.epl", from = "ticks", to = "rows" }}
sinks.client = {{ kind = "tcp", listen = 0, from = "rows" }}
streams = {{ ticks = {{}}, rows = {{}} }}
"""


def send(port: int, path: Path) -> None:
    with socket.create_connection(("127.0.0.1", port)) as feed, path.open("rb") as file:
        feed.sendfile(file)


def rate_of(followby: Path, clock: str, feed: Path) -> float:
    network = tools.FOLDER / "network.toml"
    network.write_text(NETWORK.format(clock=clock))
    with subprocess.Popen([followby, "serve", network], stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        try:
            ports = [int(server.stderr.readline().rsplit(":", 1)[1]) for _ in ("source", "sink")]
            with socket.create_connection(("127.0.0.1", ports[1]), timeout=20) as client:
                rows, buffer, start = 0, bytearray(1 << 20), time.perf_counter()
                threading.Thread(target=send, args=(ports[0], feed), daemon=True).start()
                while rows < make_tape.EVENTS and (count := client.recv_into(buffer)):
                    rows += buffer.count(b"\n", 0, count)
                seconds = time.perf_counter() - start
        finally:
            server.terminate()
        log = server.stderr.read()
    if rows != make_tape.EVENTS or f'sink_rows_total{{sink="client"}} {rows}\n' not in log:
        sys.exit(f"{rows:,} rows came for {make_tape.EVENTS:,} events\n{log}")
    return rows / seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--followby", type=Path, help="the command; by default it is built")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    followby = args.followby.resolve() if args.followby else tools.build_followby()
    tools.FOLDER.mkdir(parents=True, exist_ok=True)
    make_tape.write_rules(tools.FOLDER)
    feeds = {"csv": tools.tape_of(make_tape.EVENTS)} | {end: tools.FOLDER / f"feed.{end}" for end in ("jsonl", "tape")}
    for end in "jsonl", "tape":
        tools.output_of(followby, "convert", feeds["csv"], "--rules", tools.rules_of("vwap"), "-o", feeds[end])
    ways = [(clock, end) for clock in ("event", "wall") for end in feeds]
    rounds = [[rate_of(followby, clock, feeds[end]) for clock, end in ways] for _ in range(args.rounds)]
    rates = list(zip(*rounds, strict=True))
    print(f"{tools.cpu_name()}; millions of events a second, the median and the range of {args.rounds} rounds")
    for (clock, end), own in zip(ways, rates, strict=True):
        print(f"{clock:6}{end:6}{statistics.median(own) / 1e6:5.1f}  ({min(own) / 1e6:.1f} to {max(own) / 1e6:.1f})")
    return int(min(map(statistics.median, rates)) < BAR)


if __name__ == "__main__":
    sys.exit(main())

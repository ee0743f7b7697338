#!/usr/bin/env python3
"""feed_speed.py FOLLOWBY [--events N]: each feed's speed, and its peak memory on a short and a long input.

The ITCH day is the demo's. The other feeds are made up here, with up to a thousand orders at rest, and piped in, so
they need no disk. Times are the user CPU time of the whole run, on one thread. It fails if memory grows.
"""

import argparse
import os
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

Feed = Callable[[int], Iterator[bytes]]

ORDERS = "select sym, oid from OrderEvent(kind = 'E', qty > 1000000, price > 0);"
DETAILS = "select owner, remaining, px from OrderEvent(kind = 'E', qty > 1000000);"
BOOK = "select bid, ask_size from OrderEvent(kind = 'E', qty > 1000000);"
MESSAGES = "".join(f"select sym, oid from Itch{ty}(qty > 1000000);" for ty in ("AddOrder", "OrderExecuted"))
# Each round adds so many orders, and then removes them.
ROUND = 1000
GROWTH_KB_MAX = 16 << 10
PCAP = struct.pack("<IHHiIII", 0xA1B23C4D, 2, 4, 0, 0, 65535, 1)


def packets(events: int, messages: list[bytes], header: Callable[[int, int, int], bytes]) -> Iterator[bytes]:
    """A capture of the messages, ten to a packet, over and over. `header` takes a number, a count and a length."""
    bodies = [b"".join(messages[start : start + 10]) for start in range(0, len(messages), 10)]

    def frame(number: int, body: bytes) -> bytes:
        payload = header(number, 10, len(body)) + body
        ip = struct.pack(">HBBHIBBH8xHHHH", 0x800, 0x45, 0, len(payload) + 28, 0, 64, 17, 0, 1, 1, len(payload) + 8, 0)
        return struct.pack("<8xII12x", *[len(payload) + 42] * 2) + ip + payload

    yield PCAP
    for first in range(1, events, len(messages)):
        yield b"".join(frame(first + 10 * index, body) for index, body in enumerate(bodies))


def mold(events: int) -> Iterator[bytes]:
    adds = [struct.pack(">HcH8xQcI8sI", 36, b"A", 1, n, b"B", 100, b"ACME    ", 10_000 + n % 50) for n in range(ROUND)]
    deletes = [struct.pack(">HcH8xQ", 19, b"D", 1, n) for n in range(ROUND)]
    return packets(events, adds + deletes, lambda number, count, _: struct.pack(">10sQH", b"DAY", number, count))


def deep_plus(events: int) -> Iterator[bytes]:
    adds = [struct.pack("<H2s8x8sqIq", 38, b"a8", b"ACME    ", n, 100, 10_000 + n % 50) for n in range(ROUND)]
    deletes = [struct.pack("<H2s8x8sq", 26, b"R", b"ACME    ", n) for n in range(ROUND)]
    return packets(
        events, adds + deletes, lambda at, count, size: struct.pack("<HH8xHH8xq8x", 1, 0x8005, size, count, at)
    )


def dbn(events: int) -> Iterator[bytes]:
    yield struct.pack("<4sI45xH73x", b"DBN\x03", 120, 71)
    actions = [(action, n) for action in (b"AB", b"CB") for n in range(ROUND)]
    block = b"".join(struct.pack("<BBHI8xQqIH2s16x", 14, 160, 1, 5, n, 10**9 + n % 50, 9, 128, it) for it, n in actions)
    yield from (block for _ in range(0, events, len(actions)))


def fix(events: int) -> Iterator[bytes]:
    def report(state: int, n: int) -> bytes:
        body = f"35=8|49=EXEC|56=DESK|52=20240131-12:00:00.250|11=C{n}|37={n}|17={state}-{n}|150={state}|39={state}|"
        body += "55=ACME|54=1|38=100|44=10.25|14=0|151=100|"
        start = f"8=FIX.4.4|9={len(body)}|{body}".replace("|", "\x01").encode()
        return start + b"10=%03d\x01\n" % (sum(start) % 256)

    block = b"".join(report(state, n) for state in (0, 4) for n in range(ROUND))
    return (block for _ in range(0, events, 2 * ROUND))


def lobster(events: int) -> Iterator[bytes]:
    block = "".join(f"34200.123456789,{ty},{n},100,2238100,1\n" for ty in (1, 3) for n in range(ROUND)).encode()
    return (block for _ in range(0, events, 2 * ROUND))


def run(followby: str, rules: Path, blocks: Iterator[bytes]) -> tuple[float, int]:
    """The CPU seconds and the peak memory in KB."""
    command = [followby, "run", "--threads", "1", str(rules), "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdin
        process.stdin.writelines(blocks)
        process.stdin.flush()
        # Read while it lives, since the peak that `wait4` gives counts this script's memory too.
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.stdin.close()
        _, code, usage = os.wait4(process.pid, 0)
    if code != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_utime, int(status.split("VmHWM:")[1].split()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("followby")
    parser.add_argument("--events", type=int, default=10_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def itch(events: int) -> Iterator[bytes]:
            day = Path(folder, str(events), "demo.itch")
            if not day.exists():
                command = [arguments.followby, "demo", "--keep", day.parent, "--events", str(events)]
                subprocess.run(command, capture_output=True, check=True)
            with day.open("rb") as file:
                yield from iter(lambda: file.read(1 << 20), b"")

        cases: list[tuple[str, Feed, str]] = [
            ("ITCH, `OrderEvent`", itch, ORDERS),
            ("ITCH, with `owner`, `remaining` and `px`", itch, DETAILS),
            ("ITCH, with `bid` and `ask`", itch, BOOK),
            ("ITCH, its own adds and executions", itch, MESSAGES),
            ("ITCH in MoldUDP64 in pcap", mold, ORDERS),
            ("IEX DEEP+ in pcap", deep_plus, ORDERS),
            ("DBN MBO", dbn, ORDERS),
            ("FIX execution reports", fix, ORDERS),
            ("LOBSTER", lobster, ORDERS),
        ]
        rules, events = Path(folder, "rules.epl"), arguments.events
        print(f"| Feed | Million messages a second | MB at {events // 10:,} | MB at {events:,} |\n|---|---|---|---|")
        for name, feed, text in cases:
            rules.write_text(text)
            (_, short), (seconds, long) = (run(arguments.followby, rules, feed(n)) for n in (events // 10, events))
            print(f"| {name} | {events / seconds / 1e6:.1f} | {short / 1024:.0f} | {long / 1024:.0f} |", flush=True)
            if long - short > GROWTH_KB_MAX:
                raise SystemExit(f"{name}: memory grows with the input")


if __name__ == "__main__":
    main()

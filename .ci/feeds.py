#!/usr/bin/env python3
"""feeds.py FOLLOWBY SHARED: replays the LOBSTER and ITCH files, and checks them against independent counts."""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# `start` shows when the clock started, and so covers the messages that are not orders.
RULES = """
@name('order') select kind, price, qty from OrderEvent;
@name('start') select 1 as one from pattern [timer:interval(1 nsec)];
"""
LOBSTER_KINDS = {"A": "1", "X": "23", "E": "4", "T": "5"}
ITCH_KINDS = {"A": "AFU", "X": "XDU", "E": "EC", "T": "P"}


def compare(followby: str, rules: Path, file: Path, known: Json) -> dict[str, tuple[object, object]]:
    """Gives what followby found and what it should have, for each figure."""
    done = subprocess.run([followby, "run", rules, file], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return {"the exit status": (f"{done.returncode}: {done.stderr}", 0)}
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    orders = [row for row in rows if row["@rule"] == "order"]
    types, sums = Counter[str](known["by_type"]), Counter[str](known["sums"])
    is_lobster = file.parent.name == "lobster"
    kinds = LOBSTER_KINDS if is_lobster else ITCH_KINDS
    events = re.search(r"([\d,]+) events", done.stderr)

    def shares(kinds: str) -> int:
        return sum(order["qty"] for order in orders if order["kind"] in kinds)

    figures: dict[str, tuple[object, object]] = {
        # A replacement is two events.
        "events": (events and int(events[1].replace(",", "")), known["records"] + types["U"]),
        "kinds": (
            Counter(order["kind"] for order in orders),
            +Counter({kind: sum(types[code] for code in codes) for kind, codes in kinds.items()}),
        ),
        "the first time": ([row["@time"] - 1 for row in rows if row["@rule"] == "start"], [known["first_ts_ns"]]),
    }
    if is_lobster:
        return figures | {
            "the last time": (orders[-1]["@time"], known["last_ts_ns"]),
            "shares": (shares("AXET"), sums["size"]),
            "executed shares": (shares("ET"), sums["executed_size"]),
            "prices": (sum(round(order["price"] * 10_000) for order in orders), sums["price_e4"]),
        }
    return figures | {
        "added shares": (shares("A"), sums["added_shares"] + sums["replace_new_shares"]),
        "executed shares": (shares("E"), sums["executed_shares"]),
        "hidden shares": (shares("T"), sums["hidden_trade_shares"]),
    }


def main() -> int:
    followby, data = sys.argv[1], Path(sys.argv[2], "data")
    expected = json.loads((data / "expected.json").read_text())
    names = [name for name in expected if re.fullmatch(r"lobster/.*_message_.*|itch/.*(?<!\.gz)", name)]
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        rules = Path(folder, "rules.epl")
        rules.write_text(RULES)
        for name in names:
            figures = compare(followby, rules, data / name, expected[name])
            faults = [f"{what}: got {got}, not {want}" for what, (got, want) in figures.items() if got != want]
            print(f"{name}: {'; '.join(faults) or 'ok'}")
            failed += bool(faults)
    print(f"{len(names) - failed} passed, {failed} failed")
    return 1 if failed or not names else 0


if __name__ == "__main__":
    sys.exit(main())

"""Rules, events and comparisons that the tests share."""

import json
import os
import random
import subprocess
from pathlib import Path

import pyarrow as pa

ROOT = Path(__file__).resolve().parents[3]
COMMAND = os.environ.get("FOLLOWBY", str(ROOT / "target/release/followby"))
SCHEMA = "create schema Tick(sym string, price double, qty long);\n"
RISE = """create variable double gap = 0.5;
@name('rise') select a.sym as sym, a.qty as a, b.qty as b from pattern [
  every a=Tick -> b=Tick(sym = a.sym, price > a.price + gap) where timer:within(1 msec)];
"""
TOTAL = "@name('total') select sum(qty) as qty from Tick#length(3);\n"
ALL = "@name('all') select sym, price, qty from Tick;\n"


def ticks(count, seed=1):
    """Some share a time, and some symbols are too long to lie in a record."""
    draw = random.Random(seed)
    symbols = ["A", "IBM", "ÖRSTED", "a-very-long-symbol", "another-long-symbol", *map(str, range(20))]
    now, times = 0, []
    for _ in range(count):
        now += draw.choice([0, 1000, 20_000])
        times.append(now)
    columns = {
        "time": pa.array(times, pa.int64()),
        "sym": pa.array([draw.choice(symbols) for _ in times], pa.string()),
        "price": pa.array([draw.randrange(40, 60) / 4 for _ in times], pa.float64()),
        "qty": pa.array(range(count), pa.int64()),
    }
    return pa.table(columns)


def command(*args):
    done = subprocess.run([COMMAND, *map(str, args)], capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def command_rows(folder, rules, *args):
    """What `followby run` prints, by rule."""
    (folder / "rules.epl").write_text(rules)
    rows = {}
    for line in command("run", folder / "rules.epl", *args).splitlines():
        row = json.loads(line)
        rows.setdefault(row.pop("@rule"), []).append(row)
    return rows


def as_rows(tables):
    return {rule: table.to_pylist() for rule, table in tables.items() if len(table)}


def in_any_order(rows):
    return sorted(map(repr, rows))

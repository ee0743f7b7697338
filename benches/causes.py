#!/usr/bin/env python3
"""causes.py [FOLLOWBY [EVENTS]]: times a `=>` rule on order flow, against the same rule written with a key.

It fails if the rows differ in number, or if the rule runs at under half the keyed speed where its type is `caused only by`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from make_tape import EVENTS, SCHEMA, write_tape

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 3
BAR = 0.5
RULE = """@name('pulled') select a.oid as oid from pattern [every a=Tick(kind = 'A')
  {arrow} (Tick(kind = 'X'{key}) and not Tick(kind = 'E'{key})) where timer:within(50 msec)];"""
FORMS = {
    "`->` with a key": SCHEMA + RULE.format(arrow="->", key=", oid = a.oid"),
    "`=>`, caused only by": SCHEMA.replace(";", " caused only by Tick(kind = 'A') on oid;")
    + RULE.format(arrow="=>", key=""),
    "`=>`, caused by": SCHEMA.replace(";", " caused by Tick(kind = 'A') on oid;") + RULE.format(arrow="=>", key=""),
}


def bench(followby: Path, rules: Path, tape: Path) -> tuple[float, int]:
    done = subprocess.run([followby, "bench", rules, tape, "--json"], check=True, stdout=subprocess.PIPE)
    figures = json.loads(done.stdout)
    return figures["events_per_second"], figures["rows"]


def main() -> int:
    if len(sys.argv) == 1:
        subprocess.run(["cargo", "build", "--release", "-p", "followby"], cwd=ROOT, check=True)
    followby = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "target/release/followby"
    results: dict[str, list[tuple[float, int]]] = {name: [] for name in FORMS}
    with tempfile.TemporaryDirectory() as folder:
        rules, tape = Path(folder, "rules.epl"), Path(folder, "tape.csv")
        write_tape(tape, int(sys.argv[2]) if len(sys.argv) > 2 else EVENTS)
        for _ in range(ROUNDS):
            for name, text in FORMS.items():
                rules.write_text(text)
                results[name].append(bench(followby, rules, tape))
    rates = [statistics.median(rate for rate, _ in rounds) for rounds in results.values()]
    for (name, rounds), rate in zip(results.items(), rates, strict=True):
        print(f"{name:22} {rate / 1e6:6.1f} million events/s  {rate / rates[0]:.2f}  {rounds[0][1]:,} rows")
    agree = len({rows for rounds in results.values() for _, rows in rounds}) == 1
    return int(not agree or rates[1] < BAR * rates[0])


if __name__ == "__main__":
    sys.exit(main())

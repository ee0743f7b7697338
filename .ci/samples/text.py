"""The CSV and JSON Lines samples, each read with no options."""

from collections import Counter
from decimal import Decimal

from . import Check, Figures, Json, Sample


def total(events: list[Json], field: str) -> Decimal:
    return sum((Decimal(event[field]) for event in events), Decimal(0))


def table(kind: str | None = None, **columns: str) -> Check:
    """`kind` is the field that sorts the records, and `columns` give the fields of a file with no header."""

    def check(sample: Sample) -> Figures:
        events, _ = sample.convert()
        known = sample.known
        kinds = Counter(event[kind] if kind else "quote" for event in events)
        sums = {name: (total(events, columns.get(name, name)), Decimal(sum_)) for name, sum_ in known["sums"].items()}
        counts: Figures = {"records": (len(events), known["records"]), "by_type": (dict(kinds), known["by_type"])}
        return {**counts, **sums, **sample.time_figures([event["@time"] for event in events])}

    return check


def coinbase(sample: Sample) -> Figures:
    known = sample.known
    events, _ = sample.convert("--type-field", "type")
    untyped, _ = sample.convert()
    matches, updates = ([it for it in events if it["@type"] == name] for name in ("match", "l2update"))
    # A message with no time takes that of the one before it, so it adds no step back.
    return {
        "records": (len(events), known["records"]),
        "by_type": (dict(Counter(event["@type"] for event in events)), known["by_type"]),
        "by_type, with no options": (dict(Counter(event["type"] for event in untyped)), known["by_type"]),
        "match_size": (total(matches, "size"), Decimal(known["sums"]["match_size"])),
        "l2update_changes": (sum(len(it["changes"]) for it in updates), known["sums"]["l2update_changes"]),
        **sample.time_figures([event["@time"] for event in events]),
    }


CHECKS: dict[str, Check] = {
    r"csv/core-stocks/.*": table("c6", volume="c3", price="c4"),
    r"csv/histdata_.*": table(bid="c2", ask="c3"),
    r"csv/opencep_.*": table("c1", close="c6", volume="c7"),
    r"csv/tardis_.*_trades_.*": table("side"),
    r"csv/(tardis_.*_quotes_|truefx_).*": table(),
    r"jsonl/coinbase_.*": coinbase,
}

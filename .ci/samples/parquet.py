"""The Parquet files."""

from decimal import Decimal

from . import Check, Figures, Sample

TYPES = {"timestamp[ms, tz=UTC]": "long", "int64": "long", "double": "double", "string": "string"}


def check_parquet(sample: Sample) -> Figures:
    known = sample.known
    events, _ = sample.convert()
    figures = sample.time_figures([event["@time"] for event in events])
    figures["records"] = (len(events), known["records"])
    # The known sums have six places.
    for column, total in known["sums"].items():
        figures[f"sum of {column}"] = (round(sum(event[column] for event in events), 6), Decimal(total))

    schema = sample.command("schema", sample.file).stdout
    fields = ", ".join(f"{name} {TYPES[kind]}" for name, kind in known["columns"].items())
    figures["schema"] = (schema.strip(), f"create schema Event({fields});")
    rows, _ = sample.run(f"{schema} @name('all') select * from Event;")
    unequal = sum(row | {"@type": "Event"} != event | {"@rule": "all"} for row, event in zip(rows, events, strict=True))
    figures["rows unlike their events"] = (unequal, 0)
    return figures


CHECKS: dict[str, Check] = {r"parquet/.*\.parquet": check_parquet}

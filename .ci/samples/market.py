"""The market feeds."""

from collections import Counter

from samples import Check, Figures, Sample

ORDERS = "@name('order') select kind, price, qty from OrderEvent;"
LOBSTER_KINDS = {"A": "1", "X": "23", "E": "4", "T": "5"}
ITCH_KINDS = {"A": "AFU", "X": "XDU", "E": "EC", "T": "P"}


def orders(sample: Sample) -> Figures:
    rows, _ = sample.run(ORDERS)
    types = Counter[str](sample.known["by_type"])
    kinds = LOBSTER_KINDS if sample.file.parent.name == "lobster" else ITCH_KINDS
    known = Counter({kind: sum(types[code] for code in codes) for kind, codes in kinds.items()})
    return {"kinds": (Counter(row["kind"] for row in rows), +known)}


CHECKS: dict[str, Check] = {r"lobster/.*_message_.*|itch/.*": orders}

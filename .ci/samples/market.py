"""The market feeds: the events of each feed's own types, and the `OrderEvent`s beside them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from samples import Check, Figures, Json, Sample

ITCH_CODES = {
    "SystemEvent": "S",
    "StockDirectory": "R",
    "TradingAction": "H",
    "RegSho": "Y",
    "ParticipantPosition": "L",
    "AuctionCollar": "J",
    "AddOrder": "A",
    "AddOrderMpid": "F",
    "OrderExecuted": "E",
    "OrderExecutedWithPrice": "C",
    "OrderCancel": "X",
    "OrderDelete": "D",
    "OrderReplace": "U",
    "Trade": "P",
    "CrossTrade": "Q",
    "Imbalance": "I",
}
IEX_CODES = {
    "SystemEvent": "S",
    "SecurityDirectory": "D",
    "TradingStatus": "H",
    "RetailLiquidity": "I",
    "OperationalHalt": "O",
    "ShortSaleTest": "P",
    "SecurityEvent": "E",
    "Quote": "Q",
    "Trade": "T",
    "TradeBreak": "B",
    "Auction": "A",
    "AddOrder": "a",
    "OrderModify": "M",
    "OrderDelete": "R",
    "OrderExecuted": "L",
}


def of_type(events: list[Json], prefix: str) -> list[Json]:
    return [event for event in events if event["@type"].startswith(prefix)]


def total(events: Iterable[Json], field: str, **having: object) -> Any:
    return sum(event.get(field) or 0 for event in events if all(event.get(key) == it for key, it in having.items()))


def by_code(events: list[Json], codes: list[str]) -> defaultdict[str, list[Json]]:
    groups = defaultdict[str, list[Json]](list)
    for event, code in zip(events, codes, strict=True):
        groups[code].append(event)
    return groups


def counted(warnings: str, what: str) -> int:
    """The number before these words in a warning."""
    found = re.search(rf"(\d+) {what}", warnings)
    return int(found[1]) if found else 0


def figures(sample: Sample, events: list[Json], codes: list[str], sums: Json) -> Figures:
    """Compares the records' count, types and times, and every sum that is known."""
    known = sample.known
    return {
        "records": (len(events), known["records"]),
        "types": (dict(Counter(codes)), known["by_type"]),
        **sample.time_figures([event["@time"] for event in events]),
        **{name: (sums.get(name), Decimal(value)) for name, value in known["sums"].items()},
    }


def kinds(sample: Sample, orders: list[Json], sources: dict[str, str]) -> Figures:
    """Compares the count of each kind of `OrderEvent` with those of the types of record that make it."""
    types = Counter[str](sample.known["by_type"])
    known = Counter({kind: sum(types[code] for code in codes) for kind, codes in sources.items()})
    return {"kinds": (Counter(order["kind"] for order in orders), +known)}


def capture(sample: Sample, warnings: str) -> Figures:
    known = sample.known
    if "pcap" not in known:
        return {}
    is_scrubbed = known["distinct_sequence_numbers"] == 1
    steps_back = counted(warnings, "restart") + counted(warnings, "messages? came too late")
    return {
        "gaps": (warnings.count("a sequence gap"), known["sequence_gaps"]),
        "steps back": (steps_back, 0 if is_scrubbed else known["sequence_backward_steps"]),
        "the torn tail": (counted(warnings, "bytes and is left out"), known["pcap"].get("truncated_tail_bytes", 0)),
    }


def itch(sample: Sample) -> Figures:
    events, warnings = sample.convert()
    messages, orders = of_type(events, "Itch"), of_type(events, "OrderEvent")
    codes = [ITCH_CODES.get(message["@type"].removeprefix("Itch"), "?") for message in messages]
    of = by_code(messages, codes)
    sums = {
        "added_shares": total(of["A"] + of["F"], "qty"),
        "cancelled_shares": total(of["X"], "qty"),
        "executed_shares": total(of["E"] + of["C"], "qty"),
        "hidden_trade_shares": total(of["P"], "qty"),
        "replace_new_shares": total(of["U"], "qty"),
        "cross_shares": total(of["Q"], "qty"),
    }
    # Rules that read only the first six fields take another path through the reader.
    plain, _ = sample.run("@name('o') select sym, kind, oid, price, qty, side from OrderEvent;")
    fields = ("sym", "kind", "oid", "price", "qty", "side")
    return {
        **figures(sample, messages, codes, sums),
        **kinds(sample, orders, {"A": "AFU", "X": "XDU", "E": "EC", "T": "P"}),
        **capture(sample, warnings),
        "added in the view": (total(orders, "qty", kind="A"), sums["added_shares"] + sums["replace_new_shares"]),
        "executed in the view": (total(orders, "qty", kind="E"), sums["executed_shares"]),
        "hidden in the view": (total(orders, "qty", kind="T"), sums["hidden_trade_shares"]),
        "the plain view is the same": (
            [[row.get(field) for field in fields] for row in plain]
            == [[order.get(field) for field in fields] for order in orders],
            True,
        ),
    }


def iex(sample: Sample) -> Figures:
    events, warnings = sample.convert()
    messages = of_type(events, "Iex")
    codes = [IEX_CODES.get(it["@type"].removeprefix("Iex"), "8" if it.get("side") == 1 else "5") for it in messages]
    of = by_code(messages, codes)
    sums = {
        "price_level_size": total(of["8"] + of["5"], "qty"),
        "quote_bid_size": total(of["Q"], "bid_size"),
        "trade_price_e4": total(of["T"], "price") * 10_000,
        "trade_shares": total(of["T"], "qty"),
    }
    return figures(sample, messages, codes, sums) | capture(sample, warnings)


def dbn(sample: Sample) -> Figures:
    events, _ = sample.convert()
    records, orders, known = of_type(events, "Dbn"), of_type(events, "OrderEvent"), sample.known
    sums = {"size": total(records, "size"), "trade_size": total(records, "size", action="T")}
    found = {
        **figures(sample, records, [record["action"] for record in records], sums),
        "symbols": (sorted({event["sym"] for event in events}), known["symbols"]),
        "received": (
            [records[at]["ts_recv"] for at in (0, -1)],
            [known[f"{it}_ts_recv_ns"] for it in ("first", "last")],
        ),
        "snapshots": (sum(record["flags"] & 32 != 0 for record in records), known["snapshot_records"]),
        "undefined prices": (sum(record.get("price") is None for record in records), known["undefined_prices"]),
    }
    if known["schema"] != "mbo":
        return found
    return found | {
        "executions": (sum(order["kind"] == "E" for order in orders), known["by_type"].get("F", 0)),
        "printed volume": (total(orders, "qty", printable=True), known["sums"]["trade_size"]),
    }


def fix(sample: Sample) -> Figures:
    events, warnings = sample.convert()
    messages = of_type(events, "FixMessage")
    # expected.json sums the digits as they are written, which a double keeps only to 15 places.
    entry_prices = total(of_type(events, "FixMarketDataEntry"), "MDEntryPx")
    known_prices = Decimal(sample.known["sums"].get("tag_270", 0))
    sums = {
        "tag_32": total(messages, "LastQty"),
        "tag_38": total(messages, "OrderQty"),
        "tag_270": known_prices if abs(entry_prices - known_prices) <= known_prices / 10**15 else entry_prices,
    }
    return figures(sample, messages, [message["MsgType"] for message in messages], sums) | {
        "wrong checksums": (counted(warnings, "messages? with a wrong checksum"), sample.known["bad_checksum"]),
        "wrong lengths": (counted(warnings, "messages? with a wrong body length"), sample.known["bad_body_length"]),
    }


def lobster_code(order: Json) -> str:
    if order["kind"] == "X":
        return "3" if order.get("remaining") == 0 else "2"
    return {"A": "1", "E": "4", "T": "5"}[order["kind"]]


def lobster(sample: Sample) -> Figures:
    orders, warnings = sample.convert()
    sums = {
        "size": total(orders, "qty"),
        "executed_size": total(orders, "qty", kind="E") + total(orders, "qty", kind="T"),
        "price_e4": total(orders, "px"),
    }
    return figures(sample, orders, [lobster_code(order) for order in orders], sums) | {
        "prices": (total(orders, "price") * 10_000, sums["price_e4"]),
        "the warning of a shallow file": ("omits orders" in warnings, "_message_1." in sample.file.name),
    }


def lobster_book(sample: Sample) -> Figures:
    rows, _ = sample.convert()
    sums = {name: total(rows, name) for name in ("ask_size_1", "bid_size_1")}
    messages = sample.file.with_name(sample.file.name.replace("_orderbook_", "_message_"))
    orders, _ = Sample(sample.followby, messages, {}, sample.scratch).run("select bid, ask_size from OrderEvent;")
    return figures(sample, rows, ["book"] * len(rows), sums) | {
        "the book beside the messages is the same": (
            [(row["@time"], row.get("bid_1"), row.get("ask_size_1")) for row in rows]
            == [(order["@time"], order["bid"], order["ask_size"]) for order in orders],
            True,
        )
    }


CHECKS: dict[str, Check] = {
    r"itch/.*|pcap-moldudp64/.*": itch,
    r"pcap-iex/.*": iex,
    r"dbn/.*": dbn,
    r"fix/.*": fix,
    r"lobster/.*_message_.*": lobster,
    r"lobster/.*_orderbook_.*": lobster_book,
}

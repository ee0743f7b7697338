//! The messages of IEX's TOPS, DEEP and DEEP+, each an event type. A code means the same in all three.

use crate::feed::wire::Form::{Bits, Price, Side, Signed, Text, Unsigned};
use crate::feed::wire::{Field, Form, MessageType};
use crate::order::SCALE_E4;

use super::{HEADER_LEN, SIDES};

const CODE: Form = Text(1);
const PRICE: Form = Price(8, SCALE_E4);
const SYM: (&str, Form) = ("sym", Text(8));
const OID: (&str, Form) = ("oid", Signed(8));
const QTY: (&str, Form) = ("qty", Unsigned(4));
const TRADE_ID: (&str, Form) = ("trade_id", Signed(8));

type Fields = &'static [(&'static str, Form)];

const SALE_CONDITIONS: Fields = &[
    ("intermarket_sweep", Bits(0x80)),
    ("extended_hours", Bits(0x40)),
    ("odd_lot", Bits(0x20)),
    ("trade_through_exempt", Bits(0x10)),
    ("single_price_cross", Bits(0x08)),
];

/// The codes, the name, the fields that share the second byte, and those that follow the time, in order.
const TYPES: [(&[u8], &str, Fields, Fields); 18] = [
    (b"S", "IexSystemEvent", &[("code", CODE)], &[]),
    (
        b"D",
        "IexSecurityDirectory",
        &[("test_security", Bits(0x80)), ("when_issued", Bits(0x40)), ("etp", Bits(0x20))],
        &[SYM, ("round_lot", Unsigned(4)), ("previous_close", PRICE), ("luld_tier", Unsigned(1))],
    ),
    (b"H", "IexTradingStatus", &[("status", CODE)], &[SYM, ("reason", Text(4))]),
    (b"I", "IexRetailLiquidity", &[("interest", CODE)], &[SYM]),
    (b"O", "IexOperationalHalt", &[("status", CODE)], &[SYM]),
    (b"P", "IexShortSaleTest", &[("in_effect", Bits(0x01))], &[SYM, ("detail", CODE)]),
    (b"E", "IexSecurityEvent", &[("code", CODE)], &[SYM]),
    (
        b"Q",
        "IexQuote",
        &[("halted", Bits(0x80)), ("extended_hours", Bits(0x40))],
        &[SYM, ("bid_size", Unsigned(4)), ("bid", PRICE), ("ask", PRICE), ("ask_size", Unsigned(4))],
    ),
    (&SIDES, "IexPriceLevel", &[("complete", Bits(0x01))], &[SYM, QTY, ("price", PRICE)]),
    (b"T", "IexTrade", SALE_CONDITIONS, &[SYM, QTY, ("price", PRICE), TRADE_ID]),
    (b"B", "IexTradeBreak", SALE_CONDITIONS, &[SYM, QTY, ("price", PRICE), TRADE_ID]),
    (b"X", "IexOfficialPrice", &[("price_type", CODE)], &[SYM, ("price", PRICE)]),
    (
        b"A",
        "IexAuction",
        &[("auction_type", CODE)],
        &[
            SYM,
            ("paired_qty", Unsigned(4)),
            ("reference_price", PRICE),
            ("indicative_price", PRICE),
            ("imbalance_qty", Unsigned(4)),
            ("imbalance_side", Side(*b"BS")),
            ("extension", Unsigned(1)),
            ("scheduled_seconds", Unsigned(4)),
            ("book_clearing_price", PRICE),
            ("collar_reference_price", PRICE),
            ("lower_price", PRICE),
            ("upper_price", PRICE),
        ],
    ),
    (b"a", "IexAddOrder", &[("side", Side(SIDES))], &[SYM, OID, QTY, ("price", PRICE)]),
    (b"M", "IexOrderModify", &[("flags", Unsigned(1))], &[SYM, OID, QTY, ("price", PRICE)]),
    (b"R", "IexOrderDelete", &[], &[SYM, OID]),
    (b"L", "IexOrderExecuted", SALE_CONDITIONS, &[SYM, OID, QTY, ("price", PRICE), TRADE_ID]),
    (b"C", "IexClearBook", &[], &[SYM]),
];

pub(super) fn types() -> Vec<MessageType> {
    let describe = |(codes, name, flags, body): (&[u8], _, Fields, Fields)| {
        let (mut fields, len) = Field::in_turn(HEADER_LEN, body);
        fields.extend((codes == SIDES).then(|| Field::new("side", 0, Side(SIDES))));
        fields.extend(flags.iter().map(|&(name, form)| Field::new(name, 1, form)));
        MessageType { name, codes: codes.to_vec(), len, fields }
    };
    TYPES.map(describe).into()
}

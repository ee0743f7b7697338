//! The messages of ITCH 5.0, each an event type.

use crate::feed::wire::Form::{Price, Side, Symbol, Text, Unsigned, YesNo};
use crate::feed::wire::{Field, Form, MessageType};
use crate::order::SCALE_E4;

use super::{HEADER_LEN, LENGTHS};

const CODE: Form = Text(1);
const PRICE: Form = Price(4, SCALE_E4);
const PRICE_E8: Form = Price(8, 1e8);
const SYM: (&str, Form) = ("sym", Text(8));
/// The symbol that the stock locate stands for.
const LOCATED: (&str, Form) = ("sym", Symbol);
const OID: (&str, Form) = ("oid", Unsigned(8));
const SIDE: (&str, Form) = ("side", Side(*b"BS"));
const QTY: (&str, Form) = ("qty", Unsigned(4));
const MATCH: (&str, Form) = ("match_id", Unsigned(8));

type Description = (u8, &'static str, &'static [(&'static str, Form)]);

/// The fields follow the header, in this order. One with no name is reserved.
const TYPES: [Description; 23] = [
    (b'S', "ItchSystemEvent", &[("code", CODE)]),
    (
        b'R',
        "ItchStockDirectory",
        &[
            SYM,
            ("market_category", CODE),
            ("financial_status", CODE),
            ("round_lot", Unsigned(4)),
            ("round_lots_only", YesNo),
            ("classification", CODE),
            ("subtype", Text(2)),
            ("authenticity", CODE),
            ("short_sale_threshold", YesNo),
            ("ipo", YesNo),
            ("luld_tier", CODE),
            ("etp", YesNo),
            ("etp_leverage", Unsigned(4)),
            ("inverse", YesNo),
        ],
    ),
    (b'H', "ItchTradingAction", &[SYM, ("state", CODE), ("", CODE), ("reason", Text(4))]),
    (b'Y', "ItchRegSho", &[SYM, ("action", CODE)]),
    (
        b'L',
        "ItchParticipantPosition",
        &[("mpid", Text(4)), SYM, ("primary_maker", YesNo), ("mode", CODE), ("state", CODE)],
    ),
    (b'V', "ItchBreakerLevels", &[("level_1", PRICE_E8), ("level_2", PRICE_E8), ("level_3", PRICE_E8)]),
    (b'W', "ItchBreakerStatus", &[("level", CODE)]),
    (b'K', "ItchIpoQuoting", &[SYM, ("release_seconds", Unsigned(4)), ("qualifier", CODE), ("price", PRICE)]),
    (
        b'J',
        "ItchAuctionCollar",
        &[SYM, ("reference_price", PRICE), ("upper_price", PRICE), ("lower_price", PRICE), ("extension", Unsigned(4))],
    ),
    (b'h', "ItchOperationalHalt", &[SYM, ("market", CODE), ("action", CODE)]),
    (b'A', "ItchAddOrder", &[OID, SIDE, QTY, SYM, ("price", PRICE)]),
    (b'F', "ItchAddOrderMpid", &[OID, SIDE, QTY, SYM, ("price", PRICE), ("mpid", Text(4))]),
    (b'E', "ItchOrderExecuted", &[LOCATED, OID, QTY, MATCH]),
    (b'C', "ItchOrderExecutedWithPrice", &[LOCATED, OID, QTY, MATCH, ("printable", YesNo), ("price", PRICE)]),
    (b'X', "ItchOrderCancel", &[LOCATED, OID, QTY]),
    (b'D', "ItchOrderDelete", &[LOCATED, OID]),
    (b'U', "ItchOrderReplace", &[LOCATED, OID, ("new_oid", Unsigned(8)), QTY, ("price", PRICE)]),
    (b'P', "ItchTrade", &[OID, SIDE, QTY, SYM, ("price", PRICE), MATCH]),
    (b'Q', "ItchCrossTrade", &[("qty", Unsigned(8)), SYM, ("price", PRICE), MATCH, ("cross_type", CODE)]),
    (b'B', "ItchBrokenTrade", &[LOCATED, MATCH]),
    (
        b'I',
        "ItchImbalance",
        &[
            ("paired_qty", Unsigned(8)),
            ("imbalance_qty", Unsigned(8)),
            ("direction", CODE),
            SYM,
            ("far_price", PRICE),
            ("near_price", PRICE),
            ("reference_price", PRICE),
            ("cross_type", CODE),
            ("price_variation", CODE),
        ],
    ),
    (b'N', "ItchRetailInterest", &[SYM, ("interest", CODE)]),
    (
        b'O',
        "ItchDirectListing",
        &[
            SYM,
            ("eligible", YesNo),
            ("min_price", PRICE),
            ("max_price", PRICE),
            ("near_price", PRICE),
            ("near_time", Unsigned(8)),
            ("lower_price", PRICE),
            ("upper_price", PRICE),
        ],
    ),
];

pub(super) fn types() -> Vec<MessageType> {
    let header = [Field::new("locate", 1, Unsigned(2)), Field::new("tracking", 3, Unsigned(2))];
    let describe = |(code, name, fields): Description| {
        let (mut fields, len) = Field::in_turn(HEADER_LEN, fields);
        debug_assert_eq!(len, usize::from(LENGTHS[usize::from(code)]), "{name}");
        fields.extend(header.clone());
        MessageType { name, codes: vec![code], len, fields }
    };
    TYPES.map(describe).into()
}

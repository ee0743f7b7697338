//! The tags that have fields, under the names that FIX gives them, and the two event types.

use followby_kernel::{Schema, Type};

pub(super) const MESSAGE: &str = "FixMessage";
pub(super) const ENTRY: &str = "FixMarketDataEntry";
/// The field that holds the tags with no name here, and the repeats of those with one.
pub(super) const OTHER: &str = "other";

pub(super) const BODY_LENGTH: u32 = 9;
pub(super) const MSG_TYPE: u32 = 35;
pub(super) const SENDING_TIME: u32 = 52;
pub(super) const SYMBOL: u32 = 55;
pub(super) const TRANSACT_TIME: u32 = 60;
pub(super) const NO_MD_ENTRIES: u32 = 268;
/// These belong to the message wherever they stand, even after its entries.
pub(super) const SESSION: [u32; 10] = [8, 9, 34, 35, 43, 49, 52, 56, 97, 262];

/// Whether the tag gives the length of the next, whose bytes may be anything.
#[inline]
pub(super) fn is_data_length(tag: u32) -> bool {
    matches!(tag, 90 | 93 | 95 | 212 | 348 | 350 | 352 | 354 | 356 | 358 | 360 | 362 | 364 | 445 | 618 | 621)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Plain(Type),
    /// A `long` of nanoseconds.
    Time,
}

const TEXT: Form = Form::Plain(Type::Text);
const LONG: Form = Form::Plain(Type::Long);
const DOUBLE: Form = Form::Plain(Type::Double);
const BOOL: Form = Form::Plain(Type::Bool);

pub(super) type Tag = (u32, &'static str, Form);

const SHARED: &[Tag] = &[
    (35, "MsgType", TEXT),
    (34, "MsgSeqNum", LONG),
    (49, "SenderCompID", TEXT),
    (56, "TargetCompID", TEXT),
    (55, "Symbol", TEXT),
    (48, "SecurityID", TEXT),
    (207, "SecurityExchange", TEXT),
    (15, "Currency", TEXT),
    (37, "OrderID", TEXT),
    (262, "MDReqID", TEXT),
    (58, "Text", TEXT),
];

const OF_MESSAGES: &[Tag] = &[
    (8, "BeginString", TEXT),
    (50, "SenderSubID", TEXT),
    (57, "TargetSubID", TEXT),
    (115, "OnBehalfOfCompID", TEXT),
    (43, "PossDupFlag", BOOL),
    (97, "PossResend", BOOL),
    (1, "Account", TEXT),
    (11, "ClOrdID", TEXT),
    (41, "OrigClOrdID", TEXT),
    (17, "ExecID", TEXT),
    (20, "ExecTransType", TEXT),
    (150, "ExecType", TEXT),
    (39, "OrdStatus", TEXT),
    (40, "OrdType", TEXT),
    (54, "Side", TEXT),
    (59, "TimeInForce", TEXT),
    (38, "OrderQty", DOUBLE),
    (44, "Price", DOUBLE),
    (99, "StopPx", DOUBLE),
    (32, "LastQty", DOUBLE),
    (31, "LastPx", DOUBLE),
    (30, "LastMkt", TEXT),
    (14, "CumQty", DOUBLE),
    (151, "LeavesQty", DOUBLE),
    (6, "AvgPx", DOUBLE),
    (60, "TransactTime", Form::Time),
    (167, "SecurityType", TEXT),
    (100, "ExDestination", TEXT),
    (103, "OrdRejReason", TEXT),
    (102, "CxlRejReason", TEXT),
    (131, "QuoteReqID", TEXT),
    (117, "QuoteID", TEXT),
    (132, "BidPx", DOUBLE),
    (133, "OfferPx", DOUBLE),
    (134, "BidSize", DOUBLE),
    (135, "OfferSize", DOUBLE),
    (268, "NoMDEntries", LONG),
    (45, "RefSeqNum", LONG),
    (108, "HeartBtInt", LONG),
    (112, "TestReqID", TEXT),
];

const OF_ENTRIES: &[Tag] = &[
    (279, "MDUpdateAction", TEXT),
    (269, "MDEntryType", TEXT),
    (278, "MDEntryID", TEXT),
    (270, "MDEntryPx", DOUBLE),
    (271, "MDEntrySize", DOUBLE),
    (272, "MDEntryDate", TEXT),
    (273, "MDEntryTime", TEXT),
    (1023, "MDPriceLevel", LONG),
    (290, "MDEntryPositionNo", LONG),
    (346, "NumberOfOrders", LONG),
    (299, "QuoteEntryID", TEXT),
    (451, "NetChgPrevDay", DOUBLE),
    (83, "RptSeq", LONG),
];

/// The named tags of one of the two types.
pub(super) fn of(event_type: &str) -> Vec<Tag> {
    [SHARED, if event_type == MESSAGE { OF_MESSAGES } else { OF_ENTRIES }].concat()
}

/// A field for each of these, and then `OTHER`.
pub(super) fn schema<'a>(event_type: &str, tags: impl IntoIterator<Item = (&'a str, Form)>) -> Schema {
    let fields = tags.into_iter().map(|(name, form)| (name, if let Form::Plain(ty) = form { ty } else { Type::Long }));
    Schema::new(event_type, fields.chain([(OTHER, Type::Text)]))
}

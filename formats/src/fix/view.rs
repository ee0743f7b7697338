//! Execution reports, seen as `OrderEvent`s.
//!
//! The view remembers each order while it is live, since counterparties differ in which of its names they keep steady.

use foldhash::{HashMap, HashSet};

use super::report::*;
use super::tags::SYMBOL;
use super::values::text;
use crate::chunk::Chunk;
use crate::order::{Details, Kind, OrderEvent, OrderWriter};

/// At least so many of the last reports are known again if they are sent again.
const RECENT_REPORTS: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
struct Order {
    oid: i64,
    price: Price,
    /// In billionths.
    leaves: Option<i128>,
}

pub(super) struct View {
    pub writer: OrderWriter,
    /// By the session and the client's name for the order, or else the broker's.
    orders: HashMap<u64, Order>,
    /// The newer reports, and the older.
    recent: [HashSet<u64>; 2],
    /// Some event had a quantity that a `long` can't hold.
    pub met_fraction: bool,
}

/// What a report does to an order.
struct Change {
    kind: Kind,
    /// With the event's price, and the quantity left after it.
    order: Order,
    qty: Option<i128>,
    replaces: Option<i64>,
}

impl View {
    pub fn new(writer: OrderWriter) -> Self {
        Self { writer, orders: HashMap::default(), recent: Default::default(), met_fraction: false }
    }

    fn is_resent(&mut self, report: &Report<'_>) -> bool {
        let Some(key) = report.key(EXEC_ID) else { return false };
        let may_be = [POSS_DUP_FLAG, POSS_RESEND].iter().any(|&tag| report.get(tag) == Some(b"Y"));
        let is_resent = may_be && self.recent.iter().any(|reports| reports.contains(&key));
        if self.recent[0].len() == RECENT_REPORTS {
            self.recent.swap(0, 1);
            self.recent[0].clear();
        }
        self.recent[0].insert(key);
        is_resent
    }

    /// Gives whether the report changed an order.
    pub fn take(&mut self, report: &Report<'_>, time: i64, chunk: &mut Chunk) -> Result<bool, String> {
        let [ordered, done, stated_leaves, last] =
            [ORDER_QTY, CUM_QTY, LEAVES_QTY, LAST_QTY].map(|tag| report.quantity(tag));
        let (ordered, done, stated_leaves, last) = (ordered?, done?, stated_leaves?, last?.filter(|&qty| qty > 0));
        let (limit, last_price) = (report.price(PRICE)?, report.price(LAST_PX)?.unwrap_or_default());
        // Corrections, busts and answers to a query tell of nothing new.
        if report.get(EXEC_TRANS_TYPE).is_some_and(|kind| kind != b"0") || self.is_resent(report) {
            return Ok(false);
        }
        let own_key = report.key(CL_ORD_ID).or_else(|| report.key(ORDER_ID));
        let keys = [own_key, report.key(ORIG_CL_ORD_ID)];
        let known = keys.into_iter().flatten().find_map(|key| Some((key, *self.orders.get(&key)?)));
        let unfilled = ordered.map(|ordered| (ordered - done.unwrap_or(0)).max(0));
        let was = known
            .map_or_else(|| Order { oid: report.oid(), price: Price::default(), leaves: None }, |(_, order)| order);
        let is = Order { price: limit.unwrap_or(was.price), leaves: stated_leaves.or(unfilled), ..was };
        let change = |kind, order, qty| Change { kind, order, qty, replaces: None };
        let removal = |qty| change(Kind::Cancelled, Order { leaves: Some(0), ..is }, qty);
        let status = report.get(ORD_STATUS).unwrap_or_default();
        // The oldest versions have no `ExecType`, and some engines give a wrong one with a first report.
        let (changes, now) = match (report.get(EXEC_TYPE).unwrap_or(status), status, last) {
            (b"F" | b"1" | b"2", _, Some(qty)) => {
                let left = was.leaves.map(|leaves| (leaves - qty).max(0));
                let is = Order { leaves: stated_leaves.or(done.and(unfilled)).or(left), ..is };
                let now = (status != b"2" && is.leaves != Some(0)).then_some(is);
                ([Some(change(Kind::Executed, Order { price: last_price, ..is }, Some(qty))), None], now)
            }
            (b"0", ..) | (b"1" | b"2", b"0", None) => {
                let is = Order { oid: report.oid(), leaves: stated_leaves.filter(|&qty| qty > 0).or(unfilled), ..is };
                ([Some(change(Kind::Added, is, is.leaves)), None], Some(is))
            }
            (b"4" | b"3" | b"C", ..) => ([Some(removal(was.leaves.or(unfilled))), None], None),
            (b"8", ..) if known.is_some_and(|(key, _)| Some(key) == own_key) => {
                ([Some(removal(was.leaves)), None], None)
            }
            (b"5", ..) => {
                let old = change(Kind::Cancelled, Order { leaves: Some(0), ..was }, was.leaves);
                let is = Order { oid: report.oid(), ..is };
                let new = Change { replaces: Some(was.oid), ..change(Kind::Added, is, is.leaves) };
                ([Some(old), Some(new)], Some(is))
            }
            (b"D", ..) if is.leaves.is_some() && is.leaves < was.leaves => {
                let fewer = was.leaves.zip(is.leaves).map(|(was, is)| was - is);
                ([Some(change(Kind::Cancelled, is, fewer)), None], Some(is))
            }
            _ => return Ok(false),
        };
        known.inspect(|(key, _)| _ = self.orders.remove(key));
        self.orders.extend(own_key.zip(now));
        changes.into_iter().flatten().for_each(|change| self.write(report, time, change, chunk));
        Ok(true)
    }

    fn write(&mut self, report: &Report<'_>, time: i64, change: Change, chunk: &mut Chunk) {
        let Change { kind, order, qty, replaces } = change;
        let mut whole = |billionths: Option<i128>| {
            let whole = billionths.filter(|qty| qty % UNIT == 0).and_then(|qty| i64::try_from(qty / UNIT).ok());
            self.met_fraction |= billionths.is_some() && whole.is_none();
            whole
        };
        let side = match report.get(SIDE) {
            Some(b"1" | b"3") => Some(1),
            Some(b"2" | b"4" | b"5" | b"6") => Some(-1),
            _ => None,
        };
        let event = OrderEvent { time, kind, oid: order.oid, price: order.price.value, qty: whole(qty), side };
        let (symbol, owner) = (report.get(SYMBOL).or(report.get(SECURITY_ID)).map(text), report.get(ACCOUNT).map(text));
        let (remaining, px) = (whole(order.leaves), order.price.px);
        let details = Details { owner: owner.as_deref(), remaining, replaces, px, ..Details::default() };
        self.writer.write_with_text(chunk, symbol.as_deref(), event, &details);
    }
}

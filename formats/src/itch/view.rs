//! ITCH's messages, seen as `OrderEvent`s.
//!
//! The view remembers each order while it has shares left, since later messages leave out its price and side. That
//! follows the size of the book, not of the file.

use super::Message;
use super::orders::{Order, Orders};
use crate::chunk::Chunk;
use crate::feed::book::Levels;
use crate::feed::wire::padded_text;
use crate::order::{Details, Kind, OrderEvent, OrderWriter, Top};

const UNATTRIBUTED: [u8; 4] = [0; 4];

/// A message, and what the reader adds to it.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub message: Message<'a>,
    pub time: i64,
    pub symbol: Option<u64>,
}

/// What a message does to one order.
#[derive(Clone, Copy)]
struct Change {
    kind: Kind,
    oid: i64,
    /// The order as it is added, or as it was before.
    order: Option<Order>,
    /// `None` for the whole order.
    shares: Option<u32>,
    /// `None` for the order's own price.
    px: Option<u32>,
    replaces: Option<i64>,
}

impl Change {
    #[inline(always)]
    fn whole(kind: Kind, oid: i64, order: Option<Order>) -> Self {
        Self { kind, oid, order, shares: None, px: None, replaces: None }
    }
}

pub(super) struct View {
    pub writer: OrderWriter,
    orders: Orders,
    /// By stock locate. It stays empty unless a rule reads the best prices.
    levels: Vec<Levels>,
}

impl View {
    pub fn new(writer: OrderWriter) -> Self {
        Self { writer, orders: Orders::new(), levels: Vec::new() }
    }

    /// Gives whether the message concerns an order. `DETAILED` says whether a rule reads any of the event's details.
    #[inline(always)]
    pub fn take<const DETAILED: bool>(&mut self, placed: Placed<'_>, chunk: &mut Chunk) -> Result<bool, &'static str> {
        let message = placed.message;
        let change = match message.code() {
            code @ (b'A' | b'F') => {
                let side = i32::from(message.0[19] == b'B') - i32::from(message.0[19] == b'S');
                if side == 0 {
                    return Err("its side is neither `B` nor `S`");
                }
                let mpid = if DETAILED && code == b'F' { message.mpid(36)? } else { UNATTRIBUTED };
                let order = Order { px: message.u32(32), remaining: message.u32(20), mpid, side };
                self.add::<DETAILED>(message, message.oid(11)?, order)
            }
            b'D' => {
                let oid = message.oid(11)?;
                Change::whole(Kind::Cancelled, oid, self.orders.take(oid, u32::MAX))
            }
            code @ (b'X' | b'E' | b'C') => {
                let (oid, shares) = (message.oid(11)?, message.u32(19));
                let kind = if code == b'X' { Kind::Cancelled } else { Kind::Executed };
                let px = (code == b'C').then(|| message.u32(32));
                Change { shares: Some(shares), px, ..Change::whole(kind, oid, self.orders.take(oid, shares)) }
            }
            b'U' => {
                let (old_oid, oid) = (message.oid(11)?, message.oid(19)?);
                let old = self.orders.take(old_oid, u32::MAX);
                self.write::<DETAILED>(placed, Change::whole(Kind::Cancelled, old_oid, old), chunk);
                let order = Order { px: message.u32(31), remaining: message.u32(27), ..old.unwrap_or_default() };
                Change { replaces: Some(old_oid), ..self.add::<DETAILED>(message, oid, order) }
            }
            b'P' => {
                let trade = Order { px: message.u32(32), remaining: message.u32(20), ..Order::default() };
                Change::whole(Kind::Traded, message.oid(11)?, Some(trade))
            }
            _ => return Ok(false),
        };
        self.write::<DETAILED>(placed, change, chunk);
        Ok(true)
    }

    #[inline(always)]
    fn add<const DETAILED: bool>(&mut self, message: Message<'_>, oid: i64, order: Order) -> Change {
        if let Some(displaced) = self.orders.add(oid, order)
            && DETAILED
            && self.writer.reads_top()
        {
            self.levels(message).change(displaced.side, displaced.px.into(), -i64::from(displaced.remaining));
        }
        Change::whole(Kind::Added, oid, Some(order))
    }

    #[inline(always)]
    fn write<const DETAILED: bool>(&mut self, placed: Placed<'_>, change: Change, chunk: &mut Chunk) {
        let Change { kind, oid, order, shares, px, replaces } = change;
        let px = px.or(order.map(|order| order.px)).map(i64::from);
        let event = OrderEvent {
            time: placed.time,
            kind,
            oid,
            price: px.map(|px| self.writer.price(px)),
            qty: shares.or(order.map(|order| order.remaining)).map(i64::from),
            side: order.map(|order| order.side).filter(|&side| side != 0),
        };
        if !DETAILED {
            return self.writer.write(chunk, placed.symbol, event, None);
        }
        let remaining = match (kind, shares) {
            (Kind::Added, _) => event.qty,
            (Kind::Traded, _) => None,
            (_, None) => Some(0),
            (_, Some(shares)) => order.map(|order| order.remaining.saturating_sub(shares).into()),
        };
        let printable = match placed.message.code() {
            b'E' | b'P' => Some(true),
            b'C' => Some(placed.message.0[31] == b'Y'),
            _ => None,
        };
        let mut top = Top::default();
        if self.writer.reads_top() {
            let levels = self.levels(placed.message);
            if let (Some(order), Some(remaining)) = (order, remaining) {
                let before = if kind == Kind::Added { 0 } else { order.remaining.into() };
                levels.change(order.side, order.px.into(), remaining - before);
            }
            top = levels.top();
        }
        let attributed = order.as_ref().filter(|order| self.writer.reads_owner() && order.mpid != UNATTRIBUTED);
        let owner = attributed.and_then(|order| padded_text(&order.mpid).ok()?);
        let details = Details { owner, remaining, replaces, px, printable, top };
        self.writer.write(chunk, placed.symbol, event, Some(&details));
    }

    fn levels(&mut self, message: Message<'_>) -> &mut Levels {
        if self.levels.len() <= message.locate() {
            self.levels.resize_with(message.locate() + 1, Levels::default);
        }
        &mut self.levels[message.locate()]
    }
}

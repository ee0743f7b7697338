//! An instrument's resting orders, and the `OrderEvent`s that changes to them make.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use foldhash::HashMap;

use crate::chunk::Chunk;
use crate::order::{Details, Kind, OrderEvent, OrderWriter, Top};

/// The shares at each price.
#[derive(Debug, Default)]
pub(crate) struct Levels {
    bids: BTreeMap<i64, i64>,
    asks: BTreeMap<i64, i64>,
}

impl Levels {
    /// An order whose side is not known, 0, is at no level.
    pub fn change(&mut self, side: i32, px: i64, shares: i64) {
        let levels = match side {
            0 => return,
            1 => &mut self.bids,
            _ => &mut self.asks,
        };
        match levels.entry(px) {
            Entry::Occupied(mut level) if *level.get() > -shares => *level.get_mut() += shares,
            Entry::Occupied(level) => _ = level.remove(),
            Entry::Vacant(level) if shares > 0 => _ = level.insert(shares),
            Entry::Vacant(_) => {}
        }
    }

    pub fn top(&self) -> Top {
        let copy = |(&px, &size): (&i64, &i64)| (px, size);
        Top { bid: self.bids.last_key_value().map(copy), ask: self.asks.first_key_value().map(copy) }
    }
}

/// An order, or what a message says of one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Order {
    pub px: Option<i64>,
    pub shares: u32,
    /// 0 where it is not known.
    pub side: i32,
}

#[derive(Debug)]
pub(crate) struct Book {
    orders: HashMap<i64, Order>,
    /// Kept only if a rule reads the best prices.
    levels: Option<Levels>,
}

impl Book {
    pub fn new(writer: &OrderWriter) -> Self {
        Self { orders: HashMap::default(), levels: writer.reads_top().then(Levels::default) }
    }

    pub fn get(&self, oid: i64) -> Option<Order> {
        self.orders.get(&oid).copied()
    }

    pub fn clear(&mut self) {
        self.orders.clear();
        self.levels = self.levels.as_ref().map(|_| Levels::default());
    }

    fn change_level(&mut self, order: Order, shares: i64) {
        if let (Some(levels), Some(px)) = (&mut self.levels, order.px) {
            levels.change(order.side, px, shares);
        }
    }

    /// Puts an order in place of any with the same number.
    pub fn put(&mut self, oid: i64, order: Order) {
        if let Some(old) = self.orders.insert(oid, order) {
            self.change_level(old, -i64::from(old.shares));
        }
        self.change_level(order, order.shares.into());
    }

    /// Takes up to so many shares off an order, and gives what is left of it.
    fn take(&mut self, oid: i64, shares: u32) -> Option<Order> {
        let order = self.orders.get_mut(&oid)?;
        let taken = shares.min(order.shares);
        order.shares -= taken;
        let left = *order;
        if left.shares == 0 {
            self.orders.remove(&oid);
        }
        self.change_level(left, -i64::from(taken));
        Some(left)
    }
}

/// One message's changes to a book. Each writes its events.
pub(crate) struct Update<'a> {
    pub book: &'a mut Book,
    pub writer: &'a OrderWriter,
    pub chunk: &'a mut Chunk,
    pub time: i64,
    pub symbol: Option<&'a str>,
}

impl Update<'_> {
    fn write(&mut self, kind: Kind, oid: i64, order: Order, qty: Option<u32>, details: Details<'_>) {
        let event = OrderEvent {
            time: self.time,
            kind,
            oid,
            price: order.px.map(|px| self.writer.price(px)),
            qty: qty.map(i64::from),
            side: Some(order.side).filter(|&side| side != 0),
        };
        let top = self.book.levels.as_ref().map(Levels::top).unwrap_or_default();
        self.writer.write_with_text(self.chunk, self.symbol, event, &Details { px: order.px, top, ..details });
    }

    pub fn add(&mut self, oid: i64, order: Order, replaces: Option<i64>) {
        self.book.put(oid, order);
        let details = Details { remaining: Some(order.shares.into()), replaces, ..Details::default() };
        self.write(Kind::Added, oid, order, Some(order.shares), details);
    }

    /// `part` gives the shares. Its price and side serve where the order was never seen.
    pub fn cancel(&mut self, oid: i64, part: Order) {
        let left = self.book.take(oid, part.shares);
        let details = Details { remaining: left.map(|left| left.shares.into()), ..Details::default() };
        self.write(Kind::Cancelled, oid, left.unwrap_or(part), Some(part.shares), details);
    }

    pub fn delete(&mut self, oid: i64) {
        match self.book.get(oid) {
            Some(order) => self.cancel(oid, order),
            None => {
                let details = Details { remaining: Some(0), ..Details::default() };
                self.write(Kind::Cancelled, oid, Order::default(), None, details);
            }
        }
    }

    /// Fewer shares at the same price cancel a part. Any other change cancels the order, and adds it again.
    pub fn modify(&mut self, oid: i64, new: Order) {
        let Some(old) = self.book.get(oid) else { return self.add(oid, new, Some(oid)) };
        let new = Order { side: if new.side == 0 { old.side } else { new.side }, ..new };
        if (new.px, new.side) != (old.px, old.side) || new.shares > old.shares {
            self.cancel(oid, old);
            self.add(oid, new, Some(oid));
        } else if new.shares < old.shares {
            self.cancel(oid, Order { shares: old.shares - new.shares, ..old });
        }
    }

    pub fn execute(&mut self, oid: i64, fill: Order, printable: Option<bool>) {
        let left = self.book.take(oid, fill.shares);
        let details = Details { remaining: left.map(|left| left.shares.into()), printable, ..Details::default() };
        let side = left.map_or(fill.side, |left| left.side);
        self.write(Kind::Executed, oid, Order { side, ..fill }, Some(fill.shares), details);
    }

    pub fn trade(&mut self, trade: Order) {
        self.write(Kind::Traded, 0, trade, Some(trade.shares), Details { printable: Some(true), ..Details::default() });
    }
}

//! DBN's MBO records, seen as `OrderEvent`s.
//!
//! DBN tells of one match three times: a trade, a fill for each resting order, and then the cancel or modify that takes
//! the filled shares off the book. The view tells of it once. Each fill is an execution, what the fills leave of the
//! trade is a trade with no visible order, and only what a later record takes beyond the fill is cancelled.

use std::mem::offset_of;

use dbn::{MboMsg, flags};
use foldhash::HashMap;

use super::Header;
use crate::chunk::Chunk;
use crate::feed::book::{Book, Order, Update};
use crate::feed::wire::at;
use crate::order::OrderWriter;

/// A publisher and an instrument.
type Key = (u16, u32);

struct Instrument {
    book: Book,
    /// The orders filled at `filled_at` whose cancel or modify has yet to come: as they were, and the shares filled.
    fills: HashMap<i64, (Option<Order>, u32)>,
    filled_at: i64,
}

/// A trade whose fills may still come.
struct Trade {
    key: Key,
    time: i64,
    /// With the shares that no fill has claimed, and the resting side.
    rest: Order,
}

pub(super) struct View {
    pub writer: OrderWriter,
    instruments: HashMap<Key, Instrument>,
    trade: Option<Trade>,
    trade_symbol: String,
}

fn action(record: &[u8]) -> u8 {
    record[offset_of!(MboMsg, action)]
}

impl View {
    pub fn new(writer: OrderWriter) -> Self {
        Self { writer, instruments: HashMap::default(), trade: None, trade_symbol: String::new() }
    }

    /// Ends the open trade, unless this record is one of its fills.
    #[inline]
    pub fn settle(&mut self, next: Option<(&Header, &[u8])>, chunk: &mut Chunk) {
        let fills = |trade: &Trade| {
            next.is_some_and(|(header, record)| {
                header.is_mbo() && action(record) == b'F' && (header.publisher, header.instrument) == trade.key
            })
        };
        if let Some(Trade { key, time, rest }) = self.trade.take_if(|trade| !fills(trade))
            && rest.shares > 0
            && let Some(Instrument { book, .. }) = self.instruments.get_mut(&key)
        {
            Update { book, writer: &self.writer, chunk, time, symbol: Some(&self.trade_symbol) }.trade(rest);
        }
    }

    /// Gives whether the record concerns an order.
    pub fn take(&mut self, header: &Header, record: &[u8], symbol: &str, chunk: &mut Chunk) -> bool {
        let (key, time, flags) =
            ((header.publisher, header.instrument), header.time, record[offset_of!(MboMsg, flags)]);
        let oid = i64::from_le_bytes(at(record, offset_of!(MboMsg, order_id)));
        let side = record[offset_of!(MboMsg, side)];
        let order = Order {
            px: Some(i64::from_le_bytes(at(record, offset_of!(MboMsg, price)))).filter(|&px| px != dbn::UNDEF_PRICE),
            shares: u32::from_le_bytes(at(record, offset_of!(MboMsg, size))),
            side: i32::from(side == b'B') - i32::from(side == b'A'),
        };
        let Instrument { book, fills, filled_at } = self.instruments.entry(key).or_insert_with(|| Instrument {
            book: Book::new(&self.writer),
            fills: HashMap::default(),
            filled_at: time,
        });
        if *filled_at != time && !fills.is_empty() {
            // No record took these fills off the book, as when an iceberg shows the same size again.
            std::mem::take(fills)
                .into_iter()
                .filter_map(|(oid, (was, _))| Some((oid, was?)))
                .for_each(|(oid, was)| book.put(oid, was));
        }
        *filled_at = time;
        let mut filled = || if fills.is_empty() { 0 } else { fills.remove(&oid).map_or(0, |(_, shares)| shares) };
        let mut update = Update { book, writer: &self.writer, chunk, time, symbol: Some(symbol) };
        match action(record) {
            b'T' => {
                // A trade's side is the aggressor's.
                self.trade = Some(Trade { key, time, rest: Order { side: -order.side, ..order } });
                symbol.clone_into(&mut self.trade_symbol);
            }
            b'R' => {
                update.book.clear();
                fills.clear();
                return false;
            }
            // These stand for whole price levels.
            _ if flags & (flags::TOB | flags::MBP) != 0 => return false,
            b'A' => {
                filled();
                update.add(oid, order, None);
            }
            b'M' => {
                filled();
                update.modify(oid, order);
            }
            b'C' => {
                if let shares @ 1.. = order.shares.saturating_sub(filled()) {
                    update.cancel(oid, Order { shares, ..order });
                }
            }
            b'F' => {
                let (was, shares) = fills.entry(oid).or_insert((update.book.get(oid), 0));
                *shares = shares.saturating_add(order.shares);
                let side = was.map_or(order.side, |was| was.side);
                update.execute(oid, order, self.trade.as_mut().map(|trade| trade.claim(side, order.shares)));
            }
            _ => return false,
        }
        if flags & flags::LAST != 0 {
            self.settle(None, chunk);
        }
        true
    }
}

impl Trade {
    /// Gives whether the fill counts toward volume. Where both sides have fills, as in an auction, only one side's do.
    fn claim(&mut self, side: i32, shares: u32) -> bool {
        if self.rest.side == 0 {
            self.rest.side = side;
        }
        let counts = self.rest.shares > 0 && [0, self.rest.side].contains(&side);
        if counts {
            self.rest.shares = self.rest.shares.saturating_sub(shares);
        }
        counts
    }
}

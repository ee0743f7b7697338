//! A made-up trading day: a book for each stock, with NASDAQ's usual mix of adds, cancels, replaces and fills.
//!
//! The day is the same on every run. Ordinary flow starts partial matches of the example's rules, but by construction
//! completes none: a large order rests for `LARGE_REST` before any cancel, fills and orders are bounded in size, and
//! a stock is left alone while an incident is acted out in it.

use std::collections::VecDeque;
use std::io::{self, Write};

use fastrand::Rng;

use super::incident::{PLANTED, SECOND, at};
use super::wire::{Message, Order, Wire};

const SEED: u64 = 20_120_621;
const OPEN: u64 = at(9, 30, 0);
const CLOSE: u64 = at(16, 0, 0);
const SYMBOLS: [&str; 24] = [
    "KELP", "ORYX", "WREN", "LYNX", "TERN", "NEWT", "IBEX", "VOLE", "SKUA", "MOTH", "HAKE", "KUDU", "LOON", "PIKA",
    "RHEA", "TAHR", "CRAKE", "DACE", "EIDER", "GOBY", "QUOLL", "SHREW", "STOAT", "TENCH",
];
const LARGE_SHARES: u32 = 2000;
const LARGE_REST: u64 = 3 * SECOND;
const FILL_SHARES_MAX: u32 = 1000;
/// The number of resting orders that a book tends to.
const BOOK_DEPTH: usize = 200;

#[derive(Clone, Copy, Debug)]
struct Resting {
    order: Order,
    cancellable_from: u64,
}

struct Stock {
    symbol: [u8; 8],
    mid_cents: u32,
    book: Vec<Resting>,
}

struct Market<W> {
    wire: Wire<W>,
    random: Rng,
    stocks: Vec<Stock>,
    now: u64,
    last_oid: u64,
    incidents_begun: usize,
    /// What is left of the incident under way, and its stock.
    script: VecDeque<(u64, Message)>,
    scripted_stock: usize,
}

pub fn write_day(out: impl Write, events: u64) -> io::Result<()> {
    let mut random = Rng::with_seed(SEED);
    let stocks = SYMBOLS.iter().map(|name| {
        let mut symbol = [b' '; 8];
        symbol[..name.len()].copy_from_slice(name.as_bytes());
        Stock { symbol, mid_cents: random.u32(2000..30_000), book: Vec::new() }
    });
    let (wire, stocks, script) = (Wire::new(out), stocks.collect(), VecDeque::new());
    Market { wire, random, stocks, now: 0, last_oid: 0, incidents_begun: 0, script, scripted_stock: 0 }.day(events)
}

impl<W: Write> Market<W> {
    fn day(&mut self, events: u64) -> io::Result<()> {
        self.now = at(7, 0, 0);
        self.system(b'O')?;
        (0..self.stocks.len()).try_for_each(|stock| self.send(stock, Message::Directory))?;
        self.system(b'S')?;
        self.now = OPEN;
        self.system(b'Q')?;
        let mut made = 0;
        while made < events {
            // Gaps are uniform about the mean that would end the day on time, and three in four are far shorter.
            let mean_gap = (CLOSE - self.now) / (events - made + 1);
            let gap_max = if self.random.u8(..4) == 0 { 7 * mean_gap } else { mean_gap / 3 };
            let next = (self.now + self.random.u64(..=gap_max)).min(CLOSE);
            self.act_out_incidents(next)?;
            self.now = next;
            // The stocks early in the list trade the most.
            let stock = self.random.usize(..self.stocks.len()).min(self.random.usize(..self.stocks.len()));
            if self.script.is_empty() || stock != self.scripted_stock {
                made += self.trade(stock)?;
            }
        }
        self.act_out_incidents(CLOSE)?;
        self.now = CLOSE;
        b"MEC".iter().try_for_each(|&code| self.system(code))
    }

    fn system(&mut self, code: u8) -> io::Result<()> {
        self.wire.send(self.now, 0, &[b' '; 8], Message::System(code))
    }

    fn send(&mut self, stock: usize, message: Message) -> io::Result<()> {
        self.wire.send(self.now, stock as u16 + 1, &self.stocks[stock].symbol, message)
    }

    fn act_out_incidents(&mut self, until: u64) -> io::Result<()> {
        loop {
            match self.script.front() {
                Some(&(time, message)) if time <= until => {
                    self.script.pop_front();
                    self.now = time;
                    self.send(self.scripted_stock, message)?;
                }
                Some(_) => return Ok(()),
                None => {
                    let Some(incident) = PLANTED.get(self.incidents_begun).filter(|next| next.time <= until) else {
                        return Ok(());
                    };
                    self.incidents_begun += 1;
                    self.scripted_stock =
                        SYMBOLS.iter().position(|&name| name == incident.symbol).expect("it is listed");
                    let next_oid = || {
                        self.last_oid += 1;
                        self.last_oid
                    };
                    let mid_cents = self.stocks[self.scripted_stock].mid_cents;
                    self.script = incident.script(mid_cents, &mut self.random, next_oid).into();
                }
            }
        }
    }

    /// Sends at most one message of ordinary flow, and gives the number of events in it.
    fn trade(&mut self, stock: usize) -> io::Result<u64> {
        let depth = self.stocks[stock].book.len();
        let dice = self.random.u32(..100);
        let add_percent = if depth < BOOK_DEPTH { 52 } else { 40 };
        if dice < add_percent || depth == 0 {
            let side = if self.random.bool() { 1 } else { -1 };
            let order = self.rest_new_order(stock, side);
            return self.send(stock, Message::Add(order)).map(|()| 1);
        }
        // Most cancels and fills are of recent orders.
        let index = depth - 1 - self.random.usize(..depth).min(self.random.usize(..depth)) / 4;
        let Resting { order, cancellable_from } = self.stocks[stock].book[index];
        let oid = order.oid;
        let message = match dice {
            99 => Message::HiddenTrade { shares: 100 * self.random.u32(1..5), cents: self.stocks[stock].mid_cents },
            95..=98 => {
                let shares = order.shares.min(self.random.u32(1..=FILL_SHARES_MAX).next_multiple_of(100));
                self.reduce(stock, index, shares);
                // A fill moves the price now and then, away from the side that was hit.
                let step = if self.random.u8(..4) == 0 { -order.side } else { 0 };
                self.stocks[stock].mid_cents = self.stocks[stock].mid_cents.saturating_add_signed(step).max(500);
                Message::Execute { oid, shares }
            }
            _ if self.now < cancellable_from => return Ok(0),
            94 if order.shares > 100 => {
                self.reduce(stock, index, 100);
                Message::Cancel { oid, shares: 100 }
            }
            86..=93 => {
                self.reduce(stock, index, order.shares);
                let by = self.rest_new_order(stock, order.side);
                return self.send(stock, Message::Replace { oid, by }).map(|()| 2);
            }
            _ => {
                self.reduce(stock, index, order.shares);
                Message::Delete { oid }
            }
        };
        self.send(stock, message).map(|()| 1)
    }

    fn rest_new_order(&mut self, stock: usize, side: i32) -> Order {
        let shares = match self.random.u32(..1000) {
            0 => 100 * self.random.u32(50..150),
            1..10 => 100 * self.random.u32(20..50),
            10..150 => self.random.u32(1..100),
            150..400 => 100 * self.random.u32(2..10),
            _ => 100,
        };
        // Each cent further from the middle draws half as many orders.
        let cents_away = 1 + self.random.u32(..).trailing_zeros() as i32;
        self.last_oid += 1;
        let stock = &mut self.stocks[stock];
        let order = Order {
            oid: self.last_oid,
            side,
            shares,
            cents: stock.mid_cents.saturating_add_signed(-side * cents_away),
        };
        let cancellable_from = if shares >= LARGE_SHARES { self.now + LARGE_REST } else { 0 };
        stock.book.push(Resting { order, cancellable_from });
        order
    }

    fn reduce(&mut self, stock: usize, index: usize, shares: u32) {
        let book = &mut self.stocks[stock].book;
        book[index].order.shares -= shares;
        if book[index].order.shares == 0 {
            book.swap_remove(index);
        }
    }
}

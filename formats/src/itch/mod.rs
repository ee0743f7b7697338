//! NASDAQ TotalView-ITCH 5.0, as length-prefixed messages, seen as `OrderEvent`s.
//!
//! The reader remembers each order while it has shares left, since later messages leave out its price and side.
//! That is its only state that grows, and it follows the size of the book, not of the file.

mod orders;

use followby_kernel::word;

use self::orders::{Order, Orders};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{Fault, Position};
use crate::order::{self, Kind, OrderEvent, OrderWriter};
use crate::reader::Decoder;
use crate::source::Window;
use crate::time::feed_midnight;

pub(crate) const NAME: &str = "ITCH 5.0";
const PREFIX_LEN: usize = 2;
/// The type, the stock locate, the tracking number and the time.
const HEADER_LEN: usize = 11;
/// The longest message.
const MESSAGE_LEN_MAX: usize = 50;

/// The length of each type of message, or 0 for a byte that names no type.
const LENGTHS: [u8; 256] = {
    let types = b"SRHYLVWKJhAFECXDUPQBINO";
    let known = [12, 39, 25, 20, 26, 35, 12, 28, 35, 21, 36, 40, 31, 36, 23, 19, 35, 44, 40, 19, 50, 20, 48];
    let mut lengths = [0; 256];
    let mut index = 0;
    while index < types.len() {
        lengths[types[index] as usize] = known[index];
        index += 1;
    }
    lengths
};

/// Whether an input that starts with these bytes is ITCH. No text starts with a zero byte and then these.
pub(crate) fn starts(bytes: &[u8]) -> bool {
    matches!(*bytes, [0, length, ty, ..] if LENGTHS[usize::from(ty)] != 0 && [0, LENGTHS[usize::from(ty)]].contains(&length))
}

/// A message and whatever follows it, so that fields at fixed offsets need no bounds checks.
#[derive(Clone, Copy)]
struct Message<'a>(&'a [u8; MESSAGE_LEN_MAX]);

impl Message<'_> {
    #[inline(always)]
    fn bytes<const N: usize>(self, offset: usize) -> [u8; N] {
        self.0[offset..offset + N].try_into().expect("the slice has N bytes")
    }

    #[inline(always)]
    fn locate(self) -> usize {
        u16::from_be_bytes(self.bytes(1)).into()
    }

    #[inline(always)]
    fn time(self) -> i64 {
        i64::from_be_bytes(self.bytes(3)) & ((1 << 48) - 1)
    }

    #[inline(always)]
    fn u32(self, offset: usize) -> u32 {
        u32::from_be_bytes(self.bytes(offset))
    }

    #[inline(always)]
    fn price(self, offset: usize) -> f64 {
        order::price(self.u32(offset).into())
    }

    #[inline(always)]
    fn oid(self, offset: usize) -> Result<i64, &'static str> {
        i64::try_from(u64::from_be_bytes(self.bytes(offset))).map_err(|_| "its order reference is too large for a long")
    }

    fn symbol(self, offset: usize) -> Result<u64, &'static str> {
        let padded: [u8; 8] = self.bytes(offset);
        let text = padded.trim_ascii_end();
        word::short_text(text).filter(|_| text.is_ascii()).ok_or("its stock symbol is not ASCII")
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Stock {
    symbol: Option<u64>,
    /// The stock directory gave the symbol. Otherwise the last message that spelled it out did.
    is_listed: bool,
}

pub(crate) struct Itch {
    writer: OrderWriter,
    midnight: i64,
    /// By stock locate.
    stocks: Box<[Stock; 1 << 16]>,
    orders: Orders,
}

impl Itch {
    pub fn new(catalog: &Catalog, options: &ReadOptions) -> Result<Self, Fault> {
        Ok(Self {
            writer: OrderWriter::new(catalog, NAME)?,
            midnight: feed_midnight(options)?,
            stocks: vec![Stock::default(); 1 << 16].try_into().expect("it has that length"),
            orders: Orders::new(),
        })
    }

    #[inline(always)]
    fn learn_symbol(&mut self, message: Message<'_>) -> Result<(), &'static str> {
        let stock = &mut self.stocks[message.locate()];
        if !stock.is_listed {
            stock.symbol = Some(message.symbol(24)?);
        }
        Ok(())
    }

    #[inline(always)]
    fn event(&self, message: Message<'_>, kind: Kind, oid: i64, order: Option<Order>) -> OrderEvent {
        OrderEvent {
            time: self.midnight + message.time(),
            symbol: self.stocks[message.locate()].symbol,
            kind,
            oid,
            price: order.map(|order| order.price),
            qty: order.map(|order| order.remaining.into()),
            side: order.map(|order| order.side).filter(|&side| side != 0),
        }
    }

    /// Decodes one message, whose length has been checked.
    #[inline(always)]
    fn message(&mut self, message: Message<'_>, chunk: &mut Chunk) -> Result<(), &'static str> {
        let event = match message.0[0] {
            b'A' | b'F' => {
                let side = i32::from(message.0[19] == b'B') - i32::from(message.0[19] == b'S');
                if side == 0 {
                    return Err("its side is neither `B` nor `S`");
                }
                let (oid, order) =
                    (message.oid(11)?, Order { price: message.price(32), remaining: message.u32(20), side });
                self.learn_symbol(message)?;
                self.orders.add(oid, order);
                self.event(message, Kind::Added, oid, Some(order))
            }
            b'D' => {
                let oid = message.oid(11)?;
                let order = self.orders.take(oid, u32::MAX);
                self.event(message, Kind::Cancelled, oid, order)
            }
            ty @ (b'X' | b'E' | b'C') => {
                let (oid, shares) = (message.oid(11)?, message.u32(19));
                let order = self.orders.take(oid, shares);
                let event = self.event(message, if ty == b'X' { Kind::Cancelled } else { Kind::Executed }, oid, order);
                let price = if ty == b'C' { Some(message.price(32)) } else { event.price };
                OrderEvent { qty: Some(shares.into()), price, ..event }
            }
            b'U' => {
                let (old_oid, oid) = (message.oid(11)?, message.oid(19)?);
                let old = self.orders.take(old_oid, u32::MAX);
                self.writer.write(chunk, self.event(message, Kind::Cancelled, old_oid, old));
                let side = old.map_or(0, |old| old.side);
                let order = Order { price: message.price(31), remaining: message.u32(27), side };
                self.orders.add(oid, order);
                self.event(message, Kind::Added, oid, Some(order))
            }
            b'P' => {
                self.learn_symbol(message)?;
                let trade = Order { price: message.price(32), remaining: message.u32(20), side: 0 };
                self.event(message, Kind::Traded, message.oid(11)?, Some(trade))
            }
            other => {
                if other == b'R' {
                    self.stocks[message.locate()] = Stock { symbol: Some(message.symbol(11)?), is_listed: true };
                }
                chunk.add_unused(self.midnight + message.time());
                return Ok(());
            }
        };
        self.writer.write(chunk, event);
        Ok(())
    }
}

/// The length of a message whose prefix is not simply its type's length.
#[cold]
fn unusual_length(prefix: usize, ty: u8) -> Result<usize, String> {
    let shown = ty.escape_ascii();
    match (prefix, usize::from(LENGTHS[usize::from(ty)])) {
        // A type that the feed gained later can be passed over, since every message has the same header.
        (HEADER_LEN..=255, 0) if ty.is_ascii_alphabetic() => Ok(prefix),
        (_, 0) => Err(format!("`{shown}` is not a type of {NAME} message")),
        (_, length) => Err(format!("a message of type `{shown}` has {length} bytes, but its prefix says {prefix}")),
    }
}

impl Decoder for Itch {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() && window.len() > 0 {
            let fault = |cause: String| Fault::at(Position::Byte(window.offset), cause);
            let mut needed = PREFIX_LEN + 1;
            if let [high, low, ty, ..] = *window.bytes() {
                let (prefix, known) = (u16::from_be_bytes([high, low]).into(), LENGTHS[usize::from(ty)].into());
                let is_usual = known != 0 && (prefix == known || prefix == 0);
                needed = PREFIX_LEN + if is_usual { known } else { unusual_length(prefix, ty).map_err(fault)? };
            }
            if window.len() < needed {
                if window.is_last {
                    return Err(fault(format!("the input is cut short, {} bytes into a message", window.len())));
                }
                break;
            }
            let message = Message(window.padded[PREFIX_LEN..].first_chunk().expect("the padding outlasts any message"));
            self.message(message, chunk)
                .map_err(|cause| fault(format!("in a message of type `{}`, {cause}", message.0[0].escape_ascii())))?;
            window.advance(needed, 0);
        }
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        self.writer.supplies(ty)
    }
}

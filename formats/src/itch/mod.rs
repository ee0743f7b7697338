//! NASDAQ TotalView-ITCH 5.0: each message as an event of its own type, and then as `OrderEvent`s.

mod messages;
mod orders;
mod view;

use std::sync::Arc;

use followby_kernel::{ByteOrder, Schema, word};

use self::view::{Placed, View};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{Fault, Position};
use crate::feed::wire::{MessageType, Messages, at};
use crate::format::{Format, Probe};
use crate::order::{OrderWriter, SCALE_E4, order_event_schema};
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

/// Whether these bytes have the type and the length of a message.
pub(crate) fn is_message(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(|&code| usize::from(LENGTHS[usize::from(code)]) == bytes.len())
}

pub(crate) fn schemas() -> Vec<Schema> {
    [order_event_schema()].into_iter().chain(messages::types().iter().map(MessageType::schema)).collect()
}

/// A message and whatever follows it, so that fields at fixed offsets need no bounds checks.
#[derive(Clone, Copy)]
struct Message<'a>(&'a [u8; MESSAGE_LEN_MAX]);

impl Message<'_> {
    #[inline(always)]
    fn code(self) -> u8 {
        self.0[0]
    }

    #[inline(always)]
    fn locate(self) -> usize {
        u16::from_be_bytes(at(self.0, 1)).into()
    }

    #[inline(always)]
    fn time(self) -> i64 {
        i64::from_be_bytes(at(self.0, 3)) & ((1 << 48) - 1)
    }

    #[inline(always)]
    fn u32(self, offset: usize) -> u32 {
        u32::from_be_bytes(at(self.0, offset))
    }

    #[inline(always)]
    fn oid(self, offset: usize) -> Result<i64, &'static str> {
        i64::try_from(u64::from_be_bytes(at(self.0, offset))).map_err(|_| "its order reference is too large for a long")
    }

    fn mpid(self, offset: usize) -> Result<[u8; 4], &'static str> {
        Some(at(self.0, offset)).filter(|mpid| mpid.is_ascii()).ok_or("its `mpid` is not ASCII")
    }

    fn symbol(self, offset: usize) -> Result<u64, &'static str> {
        let padded: [u8; 8] = at(self.0, offset);
        let text = padded.trim_ascii_end();
        word::short_text(text).filter(|_| text.is_ascii()).ok_or("its stock symbol is not ASCII")
    }

    #[cold]
    fn fault(self, cause: &str) -> String {
        format!("in a message of type `{}`, {cause}", self.code().escape_ascii())
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Stock {
    symbol: Option<u64>,
    /// The stock directory gave the symbol. Otherwise the last add or trade did.
    is_listed: bool,
}

pub(crate) struct Itch {
    midnight: i64,
    /// By stock locate.
    stocks: Box<[Stock; 1 << 16]>,
    messages: Messages,
    view: View,
    /// The rules read `OrderEvent` alone, and none of its details.
    is_plain: bool,
}

impl Itch {
    pub fn new(catalog: &Catalog, options: &ReadOptions) -> Result<Self, Fault> {
        let writer = OrderWriter::new(catalog, NAME, SCALE_E4)?;
        let messages = Messages::new(catalog, NAME, &messages::types(), ByteOrder::Big)?;
        Ok(Self {
            midnight: feed_midnight(options)?,
            stocks: vec![Stock::default(); 1 << 16].try_into().expect("it has that length"),
            is_plain: writer.is_used() && !writer.reads_details() && !messages.are_used(),
            messages,
            view: View::new(writer),
        })
    }

    /// Learns the symbol if the message spells it out, and gives that of its stock locate.
    #[inline(always)]
    fn symbol(&mut self, message: Message<'_>) -> Result<Option<u64>, &'static str> {
        let stock = &mut self.stocks[message.locate()];
        if message.code() == b'R' {
            *stock = Stock { symbol: Some(message.symbol(11)?), is_listed: true };
        } else if !stock.is_listed && matches!(message.code(), b'A' | b'F' | b'P') {
            stock.symbol = Some(message.symbol(24)?);
        }
        Ok(stock.symbol)
    }

    /// Decodes one message, whose length has been checked.
    #[inline(always)]
    fn take<const PLAIN: bool>(&mut self, message: Message<'_>, chunk: &mut Chunk) -> Result<(), String> {
        let fault = |cause: &str| message.fault(cause);
        let (time, symbol) = (self.midnight + message.time(), self.symbol(message).map_err(fault)?);
        let writer = if PLAIN { None } else { self.messages.writer(message.code()) };
        if let Some(writer) = writer {
            let text = symbol.as_ref().and_then(|word| str::from_utf8(word::short_text_bytes(word)).ok());
            writer.write(chunk, time, message.0, text).map_err(|cause| fault(&cause))?;
        }
        let placed = Placed { message, time, symbol };
        let is_order = if !PLAIN && self.view.writer.reads_details() {
            self.view.take::<true>(placed, chunk).map_err(fault)?
        } else {
            (PLAIN || self.view.writer.is_used()) && self.view.take::<false>(placed, chunk).map_err(fault)?
        };
        if !is_order && writer.is_none() {
            chunk.add_unused(time);
        }
        Ok(())
    }

    /// Decodes a message that a transport has framed.
    pub fn message(&mut self, bytes: &[u8], chunk: &mut Chunk) -> Result<(), String> {
        let Some(&code) = bytes.first() else { return Ok(()) };
        let len = if is_message(bytes) { bytes.len() } else { unusual_length(bytes.len(), code)?.min(MESSAGE_LEN_MAX) };
        let mut padded = [0; MESSAGE_LEN_MAX];
        padded[..len].copy_from_slice(&bytes[..len]);
        let message = Message(&padded);
        if self.is_plain { self.take::<true>(message, chunk) } else { self.take::<false>(message, chunk) }
    }

    #[inline(always)]
    fn decode_prefixed<const PLAIN: bool>(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() && window.len() > 0 {
            let position = Position::Byte(window.offset);
            let fault = |cause: String| Fault::at(position, cause);
            let mut needed = PREFIX_LEN + 1;
            if let [high, low, ty, ..] = *window.bytes() {
                let (prefix, known) = (u16::from_be_bytes([high, low]).into(), LENGTHS[usize::from(ty)].into());
                let is_usual = known != 0 && (prefix == known || prefix == 0);
                needed = PREFIX_LEN
                    + match if is_usual { Ok(known) } else { unusual_length(prefix, ty) } {
                        Ok(len) => len,
                        Err(cause) => {
                            let Some(skipped) = misframed_len(*window, [prefix, known]) else { break };
                            window.advance(skipped, 0);
                            return Err(if skipped > 0 { fault(cause).skippable() } else { fault(cause) });
                        }
                    };
            }
            if window.len() < needed {
                let left = window.len();
                if window.is_last {
                    window.advance(left, 0);
                    return Err(fault(format!("the input is cut short, {left} bytes into a message")).skippable());
                }
                break;
            }
            let message = Message(window.padded[PREFIX_LEN..].first_chunk().expect("the padding outlasts any message"));
            window.advance(needed, 0);
            self.take::<PLAIN>(message, chunk).map_err(|cause| fault(cause).skippable())?;
        }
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

/// How far to skip a message whose prefix and type disagree: by whichever of their lengths leads to another message or
/// to the end, and else not at all. `None` asks for more bytes.
#[cold]
fn misframed_len(window: Window<'_>, lengths: [usize; 2]) -> Option<usize> {
    let leads_on = |&len: &usize| {
        (HEADER_LEN..=MESSAGE_LEN_MAX).contains(&len)
            && window.bytes().get(PREFIX_LEN + len..).is_some_and(|rest| rest.is_empty() || starts(rest))
    };
    let can_tell = window.len() > 2 * PREFIX_LEN + MESSAGE_LEN_MAX || window.is_last;
    can_tell.then(|| lengths.into_iter().find(leads_on).map_or(0, |len| PREFIX_LEN + len))
}

impl Decoder for Itch {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        // A copy can stay in registers.
        let mut rest = *window;
        let decoded = match self.is_plain {
            true => self.decode_prefixed::<true>(&mut rest, chunk),
            false => self.decode_prefixed::<false>(&mut rest, chunk),
        };
        *window = rest;
        decoded
    }

    fn rebind(&mut self, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(), Fault> {
        let mut fresh = Self::new(catalog, options)?;
        std::mem::swap(&mut fresh.stocks, &mut self.stocks);
        if fresh.view.writer.can_follow(&self.view.writer) {
            std::mem::swap(&mut fresh.view, &mut self.view);
            std::mem::swap(&mut fresh.view.writer, &mut self.view.writer);
        }
        *self = fresh;
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        self.view.writer.supplies(ty) || self.messages.supplies(ty)
    }
}

/// Messages that each follow their length, as in NASDAQ's daily files.
pub(crate) struct ItchFile;

impl Format for ItchFile {
    fn name(&self) -> &'static str {
        NAME
    }

    fn offered(&self) -> Vec<Schema> {
        schemas()
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        Ok(Box::new(Itch::new(catalog, &probe.options)?))
    }
}

//! `OrderEvent`, the one event that every order-level feed offers.
//!
//! Its first six fields are always written. The rest are details, which a feed works out only if a rule reads one.

use followby_kernel::{Layout, Nulls, Schema, Type, word};

use crate::catalog::Catalog;
use crate::chunk::{Chunk, set_text_word};
use crate::error::Fault;
use crate::feed::Declared;
use crate::store::SLOT_LEN;

pub(crate) const ORDER_EVENT: &str = "OrderEvent";

const FIELDS: [(&str, Type); 15] = [
    ("sym", Type::Text),
    ("kind", Type::Text),
    ("oid", Type::Long),
    ("price", Type::Double),
    ("qty", Type::Long),
    ("side", Type::Int),
    ("owner", Type::Text),
    ("remaining", Type::Long),
    ("replaces", Type::Long),
    ("px", Type::Long),
    ("printable", Type::Bool),
    ("bid", Type::Double),
    ("bid_size", Type::Long),
    ("ask", Type::Double),
    ("ask_size", Type::Long),
];
const SYM: usize = 0;
const KIND: usize = 1;
const OID: usize = 2;
const PRICE: usize = 3;
const QTY: usize = 4;
const SIDE: usize = 5;
const OWNER: usize = 6;
const REMAINING: usize = 7;
const REPLACES: usize = 8;
const PX: usize = 9;
const PRINTABLE: usize = 10;
const BID: usize = 11;
const BID_SIZE: usize = 12;
const ASK: usize = 13;
const ASK_SIZE: usize = 14;

/// LOBSTER, ITCH and IEX give prices in ten-thousandths.
pub(crate) const SCALE_E4: f64 = 1e4;

/// Past the end of the widest record, and with room for a field before the slot ends.
const SCRATCH_OFFSET: u8 = 127;
const _: () = assert!(SCRATCH_OFFSET as usize + 8 <= SLOT_LEN);

pub fn order_event_schema() -> Schema {
    Schema::new(ORDER_EVENT, FIELDS)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Kind {
    Added = b'A',
    Cancelled = b'X',
    Executed = b'E',
    Traded = b'T',
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct OrderEvent {
    pub time: i64,
    pub kind: Kind,
    pub oid: i64,
    pub price: Option<f64>,
    pub qty: Option<i64>,
    pub side: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Details<'a> {
    pub owner: Option<&'a str>,
    pub remaining: Option<i64>,
    pub replaces: Option<i64>,
    pub px: Option<i64>,
    pub printable: Option<bool>,
    pub top: Top,
}

/// The best price on each side, as the feed's integer, and the shares there.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Top {
    pub bid: Option<(i64, i64)>,
    pub ask: Option<(i64, i64)>,
}

/// Writes order events as the rules declare them. An input writes all its events with text, or none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OrderWriter {
    /// `None` if the type is not used.
    ty: Option<usize>,
    /// What the feed's prices are divided by.
    scale: f64,
    /// No symbol or owner is too long for a word.
    has_short_text: bool,
    /// A bit for each of `FIELDS` that some rule reads.
    read: u16,
    /// For each of `FIELDS`, its position in the declared schema.
    positions: [Option<u8>; FIELDS.len()],
    /// For each of `FIELDS`, where it lies in a record. One that is not declared is written past the record's end.
    offsets: [u8; FIELDS.len()],
    /// For each of `FIELDS`, its presence bit, or 0. They all fit in two bytes.
    presence_masks: [u16; FIELDS.len()],
    presence_offset: u8,
}

/// A record that is being packed.
struct Packer<'a> {
    writer: &'a OrderWriter,
    slot: &'a mut [u8; SLOT_LEN],
    presence: u16,
}

impl Packer<'_> {
    #[inline(always)]
    fn put<const N: usize>(&mut self, index: usize, bytes: Option<[u8; N]>) {
        // The mask changes no offset, and spares the bounds check.
        let offset = usize::from(self.writer.offsets[index] & SCRATCH_OFFSET);
        self.slot[offset..][..N].copy_from_slice(&bytes.unwrap_or([0; N]));
        self.presence |= self.writer.presence_masks[index] * u16::from(bytes.is_some());
    }
}

impl OrderWriter {
    pub fn new(catalog: &Catalog, feed: &str, scale: f64) -> Result<Self, Fault> {
        let mut writer = Self {
            ty: None,
            scale,
            has_short_text: false,
            read: 0,
            positions: [None; FIELDS.len()],
            offsets: [SCRATCH_OFFSET; FIELDS.len()],
            presence_masks: [0; FIELDS.len()],
            presence_offset: SCRATCH_OFFSET,
        };
        let Some(declared) = Declared::find(catalog, feed, &order_event_schema())? else { return Ok(writer) };
        writer.ty = Some(declared.ty);
        for (field, place) in declared.fields.iter().zip(Layout::native(catalog.schema(declared.ty)).fields) {
            let Nulls::PresenceBit { offset, .. } = place.nulls else { unreachable!("native fields have a bit each") };
            writer.read |= u16::from(field.is_read) << field.index;
            writer.positions[field.index] = Some(field.position as u8);
            writer.offsets[field.index] = place.offset as u8;
            writer.presence_masks[field.index] = 1 << field.position;
            writer.presence_offset = writer.presence_offset.min(offset as u8);
        }
        Ok(writer)
    }

    /// For a feed whose symbols and owners have at most eight bytes. Its events are all packed, however they come.
    pub fn with_short_text(self) -> Self {
        Self { has_short_text: true, ..self }
    }

    pub fn supplies(&self, ty: usize) -> bool {
        self.ty == Some(ty)
    }

    #[inline(always)]
    pub fn is_used(&self) -> bool {
        self.ty.is_some()
    }

    pub fn reads_symbol(&self) -> bool {
        self.read & 1 << SYM != 0
    }

    #[inline(always)]
    pub fn reads_details(&self) -> bool {
        self.read >> OWNER != 0
    }

    pub fn reads_owner(&self) -> bool {
        self.read & 1 << OWNER != 0
    }

    #[inline(always)]
    pub fn reads_remaining(&self) -> bool {
        self.read & 1 << REMAINING != 0
    }

    #[inline(always)]
    pub fn reads_top(&self) -> bool {
        self.read >> BID != 0
    }

    #[inline(always)]
    pub fn price(&self, px: i64) -> f64 {
        px as f64 / self.scale
    }

    /// `symbol` is the kernel's word for text of up to eight bytes. An owner must be as short.
    #[inline(always)]
    pub fn write(&self, chunk: &mut Chunk, symbol: Option<u64>, event: OrderEvent, details: Option<&Details<'_>>) {
        let Some(ty) = self.ty else { return chunk.add_unused(event.time) };
        let mut record = Packer { writer: self, slot: chunk.add_packed(ty, event.time), presence: 0 };
        record.put(SYM, symbol.map(u64::to_le_bytes));
        record.put(KIND, Some(kind_word(event.kind).to_le_bytes()));
        record.put(OID, Some(event.oid.to_le_bytes()));
        record.put(PRICE, event.price.map(f64::to_le_bytes));
        record.put(QTY, event.qty.map(i64::to_le_bytes));
        record.put(SIDE, event.side.map(i32::to_le_bytes));
        if let Some(details) = details {
            record.put(OWNER, details.owner.and_then(|text| word::short_text(text.as_bytes())).map(u64::to_le_bytes));
            record.put(PRINTABLE, details.printable.map(|printable| [u8::from(printable)]));
            for (index, word) in self.detail_words(details) {
                record.put(index, word.map(i64::to_le_bytes));
            }
        }
        let offset = usize::from(self.presence_offset & SCRATCH_OFFSET);
        record.slot[offset..][..2].copy_from_slice(&record.presence.to_le_bytes());
    }

    /// The details that are eight bytes wide, as their bits.
    #[inline(always)]
    fn detail_words(&self, details: &Details<'_>) -> [(usize, Option<i64>); 7] {
        let Top { bid, ask } = details.top;
        let price = |(px, _)| self.price(px).to_bits() as i64;
        [
            (REMAINING, details.remaining),
            (REPLACES, details.replaces),
            (PX, details.px),
            (BID, bid.map(price)),
            (BID_SIZE, bid.map(|(_, size)| size)),
            (ASK, ask.map(price)),
            (ASK_SIZE, ask.map(|(_, size)| size)),
        ]
    }

    /// Writes an event whose text may be too long for a word. It comes from one line or message, and so fits a record.
    pub fn write_with_text(&self, chunk: &mut Chunk, symbol: Option<&str>, event: OrderEvent, details: &Details<'_>) {
        let Some(ty) = self.ty else { return chunk.add_unused(event.time) };
        if self.has_short_text {
            let symbol = symbol.and_then(|text| word::short_text(text.as_bytes()));
            return self.write(chunk, symbol, event, self.reads_details().then_some(details));
        }
        let field = |index: usize| self.positions[index].map(usize::from);
        let written = chunk.add(ty, event.time, |record| {
            if let Some(field) = field(KIND) {
                set_text_word(record, field, kind_word(event.kind));
            }
            if let (Some(field), Some(side)) = (field(SIDE), event.side) {
                record.set_int(field, side);
            }
            if let (Some(field), Some(printable)) = (field(PRINTABLE), details.printable) {
                record.set_bool(field, printable);
            }
            let mut set_word = |(index, word): (usize, Option<i64>)| {
                if let (Some(field), Some(word)) = (field(index), word) {
                    record.set_long(field, word);
                }
            };
            let price = event.price.map(|price| price.to_bits() as i64);
            [(OID, Some(event.oid)), (PRICE, price), (QTY, event.qty)].into_iter().for_each(&mut set_word);
            if self.reads_details() {
                self.detail_words(details).into_iter().for_each(&mut set_word);
            }
            let mut texts = [field(SYM).zip(symbol), field(OWNER).zip(details.owner)].into_iter().flatten();
            texts.try_for_each(|(field, text)| record.set_text(field, text))
        });
        if let Err(error) = written {
            chunk.warnings.push(format!("an `{ORDER_EVENT}` is left out: {error}"));
        }
    }
}

#[inline(always)]
fn kind_word(kind: Kind) -> u64 {
    u64::MAX << 8 | kind as u64
}

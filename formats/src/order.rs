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
    /// The bits of the first six.
    usual_presence: u16,
    presence_offset: u8,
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
            usual_presence: 0,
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
        writer.usual_presence = writer.presence_masks[..OWNER].iter().sum();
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

    /// Whether a book that was kept for `other` has all that this one needs.
    pub fn can_follow(&self, other: &Self) -> bool {
        self.is_used() == other.is_used() && self.read >> OWNER == other.read >> OWNER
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
        let slot = chunk.add_packed(ty, event.time);
        // The mask changes no offset, and spares the bounds check.
        let mut put = |offset: u8, bytes: &[u8]| {
            slot[usize::from(offset & SCRATCH_OFFSET)..][..bytes.len()].copy_from_slice(bytes);
        };
        put(self.offsets[SYM], &symbol.unwrap_or(0).to_le_bytes());
        put(self.offsets[KIND], &kind_word(event.kind).to_le_bytes());
        put(self.offsets[OID], &event.oid.to_le_bytes());
        put(self.offsets[PRICE], &event.price.unwrap_or(0.0).to_le_bytes());
        put(self.offsets[QTY], &event.qty.unwrap_or(0).to_le_bytes());
        put(self.offsets[SIDE], &event.side.unwrap_or(0).to_le_bytes());
        let mask = |index: usize, is_set: bool| if is_set { self.presence_masks[index] } else { 0 };
        let mut presence = self.usual_presence;
        if !(symbol.is_some() && event.price.is_some() && event.qty.is_some() && event.side.is_some()) {
            presence ^= mask(SYM, symbol.is_none())
                | mask(PRICE, event.price.is_none())
                | mask(QTY, event.qty.is_none())
                | mask(SIDE, event.side.is_none());
        }
        if let Some(details) = details {
            put(self.offsets[PRINTABLE], &[u8::from(details.printable == Some(true))]);
            presence |= mask(PRINTABLE, details.printable.is_some());
            let mut put_word = |index: usize, word: Option<i64>| {
                put(self.offsets[index], &word.unwrap_or(0).to_le_bytes());
                presence |= mask(index, word.is_some());
            };
            put_word(OWNER, details.owner.and_then(|text| word::short_text(text.as_bytes())).map(u64::cast_signed));
            self.for_each_word(details, put_word);
        }
        put(self.presence_offset, &presence.to_le_bytes());
    }

    /// Gives the details that are eight bytes wide, as their bits.
    #[inline(always)]
    fn for_each_word(&self, details: &Details<'_>, mut put: impl FnMut(usize, Option<i64>)) {
        put(REMAINING, details.remaining);
        put(REPLACES, details.replaces);
        put(PX, details.px);
        if self.reads_top() {
            let Top { bid, ask } = details.top;
            let price = |(px, _)| self.price(px).to_bits() as i64;
            put(BID, bid.map(price));
            put(BID_SIZE, bid.map(|(_, size)| size));
            put(ASK, ask.map(price));
            put(ASK_SIZE, ask.map(|(_, size)| size));
        }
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
            let mut set_word = |index: usize, word: Option<i64>| {
                if let (Some(field), Some(word)) = (field(index), word) {
                    record.set_long(field, word);
                }
            };
            set_word(OID, Some(event.oid));
            set_word(PRICE, event.price.map(|price| price.to_bits() as i64));
            set_word(QTY, event.qty);
            if self.reads_details() {
                self.for_each_word(details, set_word);
            }
            if let (Some(field), Some(owner)) = (field(OWNER), details.owner) {
                record.set_text(field, owner)?;
            }
            field(SYM).zip(symbol).map_or(Ok(()), |(field, symbol)| record.set_text(field, symbol))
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

//! `OrderEvent`, the one event that every order-level feed offers.

use followby_kernel::{Layout, Nulls, Schema, TextTooLong, Type};

use crate::catalog::Catalog;
use crate::chunk::{Chunk, set_text_word};
use crate::error::{Fault, list, quote};

pub(crate) const ORDER_EVENT: &str = "OrderEvent";

const FIELDS: [(&str, Type); 6] = [
    ("sym", Type::Text),
    ("kind", Type::Text),
    ("oid", Type::Long),
    ("price", Type::Double),
    ("qty", Type::Long),
    ("side", Type::Int),
];

/// Both LOBSTER and ITCH give prices in ten-thousandths.
const PRICE_SCALE: f64 = 10_000.0;

/// Past the end of the widest record, and with room for a field before the slot ends.
const SCRATCH_OFFSET: u8 = 63;

pub fn order_event_schema() -> Schema {
    Schema::new(ORDER_EVENT, FIELDS)
}

#[derive(Clone, Copy, Debug)]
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
    /// The kernel's word for text of up to eight bytes.
    pub symbol: Option<u64>,
    pub kind: Kind,
    pub oid: i64,
    pub price: Option<f64>,
    pub qty: Option<i64>,
    pub side: Option<i32>,
}

/// Writes order events as the rules declare them: any of the fields, in any order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OrderWriter {
    /// `None` if the type is not used.
    ty: Option<usize>,
    /// For each of `FIELDS`, its position in the declared schema.
    positions: [Option<usize>; FIELDS.len()],
    /// For each of `FIELDS`, where it lies in a record. One that is not declared is written past the record's end.
    offsets: [u8; FIELDS.len()],
    /// For each of `FIELDS`, its presence bit, or 0. They all fit in one byte.
    presence_masks: [u8; FIELDS.len()],
    presence_offset: u8,
}

impl OrderWriter {
    pub fn new(catalog: &Catalog, feed: &str) -> Result<Self, Fault> {
        let ty = catalog.find_used(ORDER_EVENT.as_bytes());
        let mut positions = [None; FIELDS.len()];
        for (position, field) in ty.iter().flat_map(|&ty| &catalog.schema(ty).fields).enumerate() {
            let name = quote(&field.name);
            let Some(index) = FIELDS.iter().position(|(offered, _)| *offered == field.name) else {
                let offered = list(FIELDS.map(|(name, _)| name));
                return Err(Fault::usage(format!(
                    "the rules declare {name} in `{ORDER_EVENT}`, but {feed} supplies only {offered}"
                )));
            };
            if field.ty != FIELDS[index].1 {
                let (declared, supplied) = (field.ty, FIELDS[index].1);
                return Err(Fault::usage(format!(
                    "the rules declare {name} in `{ORDER_EVENT}` as {declared}, but {feed} supplies it as {supplied}"
                )));
            }
            positions[index] = Some(position);
        }
        let (offsets, presence_masks) = ([SCRATCH_OFFSET; FIELDS.len()], [0; FIELDS.len()]);
        let mut writer = Self { ty, positions, offsets, presence_masks, presence_offset: SCRATCH_OFFSET };
        let places = ty.map_or(Vec::new(), |ty| Layout::native(catalog.schema(ty)).fields);
        for (index, place) in (0..FIELDS.len()).filter_map(|index| Some((index, places[positions[index]?]))) {
            let Nulls::PresenceBit { offset, bit } = place.nulls else { unreachable!("native fields have a bit each") };
            (writer.offsets[index], writer.presence_masks[index]) = (place.offset as u8, 1 << bit);
            writer.presence_offset = offset as u8;
        }
        Ok(writer)
    }

    pub fn supplies(&self, ty: usize) -> bool {
        self.ty == Some(ty)
    }

    pub fn writes_symbol(&self) -> bool {
        self.positions[0].is_some()
    }

    #[inline(always)]
    pub fn write(&self, chunk: &mut Chunk, event: OrderEvent) {
        let Some(ty) = self.ty else { return chunk.add_unused(event.time) };
        let slot = chunk.add_packed(ty, event.time);
        let mut presence = 0;
        let mut put = |index: usize, bytes: &[u8], is_present: bool| {
            // The mask changes no offset, and spares the bounds check.
            slot[usize::from(self.offsets[index] & SCRATCH_OFFSET)..][..bytes.len()].copy_from_slice(bytes);
            presence |= self.presence_masks[index] * u8::from(is_present);
        };
        put(0, &event.symbol.unwrap_or(0).to_le_bytes(), event.symbol.is_some());
        put(1, &kind_word(event.kind).to_le_bytes(), true);
        put(2, &event.oid.to_le_bytes(), true);
        put(3, &event.price.unwrap_or(0.0).to_le_bytes(), event.price.is_some());
        put(4, &event.qty.unwrap_or(0).to_le_bytes(), event.qty.is_some());
        put(5, &event.side.unwrap_or(0).to_le_bytes(), event.side.is_some());
        slot[usize::from(self.presence_offset & SCRATCH_OFFSET)] = presence;
    }

    /// Writes an event whose symbol is too long for a word. An input must write all its events so, or none.
    pub fn write_with_symbol(&self, chunk: &mut Chunk, event: OrderEvent, symbol: &str) -> Result<(), TextTooLong> {
        let Some(ty) = self.ty else {
            chunk.add_unused(event.time);
            return Ok(());
        };
        let [sym, kind, oid, price, qty, side] = self.positions;
        chunk.add(ty, event.time, |record| {
            if let Some(field) = kind {
                set_text_word(record, field, kind_word(event.kind));
            }
            if let Some(field) = oid {
                record.set_long(field, event.oid);
            }
            if let (Some(field), Some(value)) = (price, event.price) {
                record.set_double(field, value);
            }
            if let (Some(field), Some(value)) = (qty, event.qty) {
                record.set_long(field, value);
            }
            if let (Some(field), Some(value)) = (side, event.side) {
                record.set_int(field, value);
            }
            sym.map_or(Ok(()), |field| record.set_text(field, symbol))
        })
    }
}

#[inline(always)]
fn kind_word(kind: Kind) -> u64 {
    u64::MAX << 8 | kind as u64
}

#[inline(always)]
pub(crate) fn price(price_e4: i64) -> f64 {
    price_e4 as f64 / PRICE_SCALE
}

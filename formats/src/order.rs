//! `OrderEvent`, the one event that every order-level feed offers.

use std::convert::Infallible;

use followby_kernel::{Schema, Type};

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
pub(crate) enum Symbol<'a> {
    Unknown,
    /// The kernel's word for text of up to eight bytes.
    Word(u64),
    Long(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct OrderEvent<'a> {
    pub time: i64,
    pub symbol: Symbol<'a>,
    pub kind: Kind,
    pub oid: i64,
    pub price_e4: Option<i64>,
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
        Ok(Self { ty, positions })
    }

    pub fn supplies(&self, ty: usize) -> bool {
        self.ty == Some(ty)
    }

    pub fn writes_symbol(&self) -> bool {
        self.positions[0].is_some()
    }

    #[inline(always)]
    pub fn write(&self, chunk: &mut Chunk, event: OrderEvent<'_>) {
        let Some(ty) = self.ty else { return chunk.add_unused(event.time) };
        let [sym, kind, oid, price, qty, side] = self.positions;
        let Ok(()) = chunk.add::<Infallible>(
            ty,
            event.time,
            #[inline(always)]
            |record| {
                match (sym, event.symbol) {
                    (Some(field), Symbol::Word(word)) => set_text_word(record, field, word),
                    (Some(field), Symbol::Long(text)) => record.set_text(field, text).expect("a symbol is short"),
                    _ => {}
                }
                if let Some(field) = kind {
                    set_text_word(record, field, u64::MAX << 8 | event.kind as u64);
                }
                if let Some(field) = oid {
                    record.set_long(field, event.oid);
                }
                if let (Some(field), Some(price_e4)) = (price, event.price_e4) {
                    record.set_double(field, price_e4 as f64 / PRICE_SCALE);
                }
                if let (Some(field), Some(value)) = (qty, event.qty) {
                    record.set_long(field, value);
                }
                if let (Some(field), Some(value)) = (side, event.side) {
                    record.set_int(field, value);
                }
                Ok(())
            },
        );
    }
}

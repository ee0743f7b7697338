//! Reads the fields that the rules use, from a record into the registers.
//!
//! A record with no null, no NaN and no long text in those fields takes a path with no branch for any of them.

use super::{Cell, Machine};
use crate::error::RunError;
use crate::layout::{ByteOrder, Encoding, Layout, Nulls, Place};
use crate::observer::Observer;
use crate::schema::{Schema, Type};
use crate::wiring::Wiring;
use crate::word;

/// Takes eight bytes of a record, shifts the field down, and notes whether the value needs a closer look.
struct QuickField {
    offset: u32,
    reg: u32,
    shift: u32,
    /// It is odd where `(word & odd_mask) - odd_low <= odd_span`.
    odd_mask: u64,
    odd_low: u64,
    odd_span: u64,
}

/// The bits of eight bytes of a record that must all be set, for no field to be null.
struct Presence {
    offset: u32,
    mask: u64,
}

pub struct Loaders {
    all: Vec<(u32, Type, Place)>,
    quick: Vec<QuickField>,
    presence: Vec<Presence>,
    /// Those of `all` that have no quick form.
    slow: Vec<(u32, Type, Place)>,
}

#[inline(always)]
fn word_at(record: &[u8], offset: u32) -> u64 {
    u64::from_le_bytes(bytemuck::pod_read_unaligned(&record[offset as usize..offset as usize + 8]))
}

fn quick_form(reg: u32, ty: Type, place: &Place) -> Option<QuickField> {
    let never_odd = (0, 1, 0);
    let (odd_mask, odd_low, odd_span) = match (place.encoding, ty) {
        _ if matches!(place.nulls, Nulls::Sentinel(_)) => return None,
        (Encoding::Integer { signed: true, order: ByteOrder::Little, .. }, Type::Int | Type::Long) => never_odd,
        (Encoding::F64, _) => (u64::MAX >> 1, f64::INFINITY.to_bits() + 1, u64::MAX >> 12),
        (Encoding::TextWord, _) => (u64::MAX, *word::INDIRECT.start(), word::INDIRECT.end() - word::INDIRECT.start()),
        _ => return None,
    };
    let width = place.encoding.width();
    let offset = (place.offset + width).checked_sub(8)? as u32;
    Some(QuickField { offset, reg, shift: 64 - 8 * width as u32, odd_mask, odd_low, odd_span })
}

impl Loaders {
    pub fn new(schema: &Schema, layout: &Layout, fields: &[u32]) -> Self {
        let all: Vec<_> = fields
            .iter()
            .map(|&field| (field, schema.fields[field as usize].ty, layout.fields[field as usize]))
            .collect();
        let (mut quick, mut presence, mut slow) = (Vec::new(), Vec::<Presence>::new(), Vec::new());
        for &(field, ty, place) in &all {
            let Some(form) = quick_form(field, ty, &place) else {
                slow.push((field, ty, place));
                continue;
            };
            quick.push(form);
            if let Nulls::PresenceBit { offset, bit } = place.nulls {
                let start = (offset & !7).min(layout.size - 8);
                let mask = 1 << ((offset - start) * 8 + usize::from(bit));
                match presence.iter_mut().find(|known| known.offset as usize == start) {
                    Some(known) => known.mask |= mask,
                    None => presence.push(Presence { offset: start as u32, mask }),
                }
            }
        }
        Self { all, quick, presence, slow }
    }
}

fn read_unsigned(bytes: &[u8], order: ByteOrder) -> u64 {
    let append = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
    match order {
        ByteOrder::Big => bytes.iter().fold(0, append),
        ByteOrder::Little => bytes.iter().rev().fold(0, append),
    }
}

fn extend(raw: u64, width: u8, signed: bool) -> i128 {
    let spare = 64 - 8 * u32::from(width);
    if signed { ((raw << spare) as i64 >> spare).into() } else { raw.into() }
}

/// An integer field's value, or `None` if it is too large for a `long`.
pub fn read_integer(record: &[u8], place: &Place) -> Option<i64> {
    let Encoding::Integer { width, signed, order } = place.encoding else { return None };
    extend(read_unsigned(&record[place.offset..][..width.into()], order), width, signed).try_into().ok()
}

impl<O: Observer> Machine<O> {
    /// Loads a record's fields, and says whether all were plain. Gives `None`, with a fault, if the event can't be read.
    #[inline(always)]
    pub(super) fn load(&mut self, wiring: &Wiring, loaders: &Loaders, record: &[u8], text: &[u8]) -> Option<bool> {
        let mut odd = false;
        for presence in &loaders.presence {
            odd |= !word_at(record, presence.offset) & presence.mask != 0;
        }
        for field in &loaders.quick {
            let word = (word_at(record, field.offset) as i64 >> field.shift) as u64;
            odd |= (word & field.odd_mask).wrapping_sub(field.odd_low) <= field.odd_span;
            self.regs[field.reg as usize] = Cell::of(word);
        }
        if odd | !loaders.slow.is_empty() {
            return self
                .load_slowly(wiring, if odd { &loaders.all } else { &loaders.slow }, record, text)
                .map(|()| false);
        }
        Some(true)
    }

    fn load_slowly(
        &mut self,
        wiring: &Wiring,
        fields: &[(u32, Type, Place)],
        record: &[u8],
        text: &[u8],
    ) -> Option<()> {
        for (field, ty, place) in fields {
            let fault = |cause| RunError::Record { field: Some(*field as usize), cause };
            self.regs[*field as usize] = match read_field(record, text, *ty, place) {
                Ok(Read::Null) => Cell::NULL,
                Ok(Read::Word(word)) => Cell::of(word),
                Ok(Read::Text(bytes)) => match self.intern(bytes).and_then(|word| self.lend(word)) {
                    Ok(cell) => cell,
                    Err(_) => {
                        self.out_of_memory(wiring, None);
                        return None;
                    }
                },
                Err(cause) => {
                    self.fault.get_or_insert(fault(cause));
                    return None;
                }
            };
        }
        Some(())
    }
}

enum Read<'a> {
    Null,
    Word(u64),
    Text(&'a [u8]),
}

fn read_field<'a>(record: &'a [u8], text: &'a [u8], ty: Type, place: &Place) -> Result<Read<'a>, &'static str> {
    let bytes = &record[place.offset..][..place.encoding.width()];
    if matches!(place.nulls, Nulls::PresenceBit { offset, bit } if record[offset] >> bit & 1 == 0) {
        return Ok(Read::Null);
    }
    let raw = match place.encoding {
        Encoding::Absent => return Ok(Read::Null),
        Encoding::PaddedText { pad, .. } => {
            let unpadded = &bytes[..bytes.iter().rposition(|&byte| byte != pad).map_or(0, |last| last + 1)];
            if unpadded.is_empty() && matches!(place.nulls, Nulls::Sentinel(_)) {
                return Ok(Read::Null);
            }
            return str::from_utf8(unpadded).map(|_| Read::Text(unpadded)).map_err(|_| "its text is not UTF-8");
        }
        Encoding::TextWord => word_at(bytes, 0),
        Encoding::Integer { order, .. } | Encoding::Decimal { order, .. } | Encoding::Float { order, .. } => {
            read_unsigned(bytes, order)
        }
    };
    Ok(Read::Word(match place.encoding {
        _ if place.nulls == Nulls::Sentinel(raw) => return Ok(Read::Null),
        Encoding::Integer { .. } if ty == Type::Bool => (raw != 0).into(),
        Encoding::Integer { width, signed, .. } => {
            i64::try_from(extend(raw, width, signed)).map_err(|_| "its value is too large for a `long`")? as u64
        }
        Encoding::Decimal { width, signed, decimals, .. } => {
            (extend(raw, width, signed) as f64 / 10u64.pow(decimals.into()) as f64).to_bits()
        }
        Encoding::Float { width: 4, .. } => word::from_double(f32::from_bits(raw as u32).into()),
        Encoding::Float { .. } => word::from_double(f64::from_bits(raw)),
        _ if word::INDIRECT.contains(&raw) => {
            let long = word::span_range(raw).and_then(|range| text.get(range));
            return long.map(Read::Text).ok_or("it points to text that the batch doesn't hold");
        }
        _ => raw,
    }))
}

//! Reads the fields that the rules use, from a record into the registers.
//!
//! A *plain* record has no null, no NaN and no long text in those fields, and takes a path with no branch for any of
//! them.

use super::{Cell, Machine};
use crate::batch::Records;
use crate::error::RunError;
use crate::layout::{ByteOrder, Encoding, Layout, Nulls, Place};
use crate::observer::Observer;
use crate::port::Port;
use crate::schema::Type;
use crate::simd::Oddity;
use crate::tables::EventTable;
use crate::word;

/// A field that is the top bytes of the word at `offset`, in a plain record.
#[derive(Clone, Copy)]
pub struct QuickField {
    offset: u32,
    shift: u32,
    reg: u32,
}

impl QuickField {
    #[inline(always)]
    pub fn read(&self, record: &[u8]) -> u64 {
        (word_at(record, self.offset) as i64 >> self.shift) as u64
    }
}

pub struct Loaders {
    quick: Vec<QuickField>,
    /// The same fields, for a record that isn't plain.
    quick_in_full: Vec<(u32, Type, Place)>,
    /// Those of `quick` that are needed once the class is known.
    after_class: Vec<QuickField>,
    /// The fields that have no quick form.
    slow: Vec<(u32, Type, Place)>,
    /// The signs that a record isn't plain.
    pub oddities: Vec<Oddity>,
}

#[inline(always)]
fn word_at(record: &[u8], offset: u32) -> u64 {
    u64::from_le_bytes(bytemuck::pod_read_unaligned(&record[offset as usize..offset as usize + 8]))
}

fn quick_form(reg: u32, ty: Type, place: &Place) -> Option<(QuickField, Option<Oddity>)> {
    let width = place.encoding.width();
    let offset = (place.offset + width).checked_sub(8)? as u32;
    let oddity = |keep, low, high| Some(Oddity { offset, keep, low, span: high - low });
    let oddity = match (place.encoding, ty) {
        _ if matches!(place.nulls, Nulls::Sentinel(_)) => return None,
        (Encoding::Integer { signed: true, order: ByteOrder::Little, .. }, Type::Int | Type::Long) => None,
        (Encoding::F64, _) => oddity(u64::MAX >> 1, f64::INFINITY.to_bits() + 1, u64::MAX >> 1),
        (Encoding::TextWord, _) => oddity(u64::MAX, *word::INDIRECT.start(), *word::INDIRECT.end()),
        _ => return None,
    };
    Some((QuickField { offset, shift: 64 - 8 * width as u32, reg }, oddity))
}

impl Loaders {
    pub fn new(table: &EventTable, layout: &Layout) -> Self {
        let network = &table.network;
        let describe = |&field: &u32| (field, table.schema.fields[field as usize].ty, layout.fields[field as usize]);
        let mut quick_in_full = Vec::new();
        let (mut quick, mut slow, mut oddities) = (Vec::new(), Vec::new(), Vec::new());
        let mut presence = std::collections::BTreeMap::<usize, u64>::new();
        for (field, ty, place) in network.fields.iter().map(describe) {
            let Some((form, oddity)) = quick_form(field, ty, &place) else {
                slow.push((field, ty, place));
                continue;
            };
            quick.push(form);
            quick_in_full.push((field, ty, place));
            oddities.extend(oddity);
            if let Nulls::PresenceBit { offset, bit } = place.nulls {
                let start = (offset & !7).min(layout.size - 8);
                *presence.entry(start).or_default() |= 1 << ((offset - start) * 8 + usize::from(bit));
            }
        }
        oddities.extend(presence.into_iter().map(|(offset, keep)| Oddity {
            offset: offset as u32,
            keep,
            low: 0,
            span: keep - 1,
        }));
        let all_classed = network.classed as usize == network.conditions.len();
        let is_needed = |field: &&QuickField| !all_classed || network.tested_only.binary_search(&field.reg).is_err();
        Self { quick_in_full, after_class: quick.iter().filter(is_needed).copied().collect(), quick, slow, oddities }
    }

    pub fn quick_field(&self, reg: u32) -> Option<QuickField> {
        self.quick.iter().find(|field| field.reg == reg).copied()
    }

    /// Whether a field that is read one record at a time can be malformed.
    pub fn can_fail(&self) -> bool {
        let can_fail = |encoding| {
            matches!(
                encoding,
                Encoding::PaddedText { .. } | Encoding::TextWord | Encoding::Integer { width: 8, signed: false, .. }
            )
        };
        self.slow.iter().any(|(_, _, place)| can_fail(place.encoding))
    }

    /// Whether a plain record needs nothing but `load_classed`.
    pub fn is_quick(&self) -> bool {
        self.slow.is_empty()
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
    /// Loads a record's fields, and gives its class. Gives `None` if it wakes no rule, or, with a fault, can't be read.
    #[inline(always)]
    pub(super) fn load(&mut self, port: &Port, record: Records<'_>) -> Option<u32> {
        let loaders = &port.loaders;
        self.load_quickly(&loaders.quick, record.bytes);
        if !loaders.slow.is_empty() {
            self.load_slowly(&loaders.slow, record.bytes, record.text)?;
        }
        // As in the sieve, the bytes as they lie pass every atom that their values pass.
        let class = self.classify(port);
        if (class == 0) & !port.wakes_always {
            return None;
        }
        if loaders.oddities.iter().any(|oddity| oddity.shows_in(word_at(record.bytes, oddity.offset))) {
            self.load_slowly(&loaders.quick_in_full, record.bytes, record.text)?;
            return Some(self.classify(port));
        }
        Some(class)
    }

    /// Loads a plain record whose class the sieve has found.
    #[inline(always)]
    pub(super) fn load_classed(&mut self, loaders: &Loaders, record: &[u8]) {
        self.load_quickly(&loaders.after_class, record);
    }

    #[inline(always)]
    fn load_quickly(&mut self, fields: &[QuickField], record: &[u8]) {
        for field in fields {
            self.regs[field.reg as usize] = Cell::of(field.read(record));
        }
    }

    #[inline(never)]
    fn load_slowly(&mut self, fields: &[(u32, Type, Place)], record: &[u8], text: &[u8]) -> Option<()> {
        for (field, ty, place) in fields {
            let fault = |cause| RunError::Record { field: Some(*field as usize), cause };
            self.regs[*field as usize] = match read_field(record, text, *ty, place) {
                Ok(Read::Null) => Cell::NULL,
                Ok(Read::Word(word)) => Cell::of(word),
                Ok(Read::Text(bytes)) => match self.intern(bytes).and_then(|word| self.lend(word)) {
                    Ok(cell) => cell,
                    Err(_) => {
                        self.out_of_memory(None);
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

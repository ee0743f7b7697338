//! Reads the fields that the rules use, from a record into the registers.
//!
//! A *plain* record has no null, no NaN and no long text in those fields, and takes a path with no branch for any of
//! them. Fields in other forms than the native ones are *wire* fields: those that the atoms test are read first, and the
//! rest only if the record wakes a rule.

use super::{Cell, Machine};
use crate::batch::Records;
use crate::decimal;
use crate::error::RunError;
use crate::layout::{ByteOrder, Encoding, Layout, Nulls, Place};
use crate::observer::Observer;
use crate::port::{ClassAtom, Port};
use crate::schema::Type;
use crate::simd::Oddity;
use crate::tables::EventTable;
use crate::wire::{WireField, WordTest, extend, read_unsigned, word_at};
use crate::word;

/// A field that is the top bytes of the word at `offset`, in a plain record.
#[derive(Clone, Copy)]
pub struct QuickField {
    pub offset: u32,
    pub shift: u32,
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
    /// The fields to read again, in a record that isn't plain.
    in_full: Vec<(u32, Type, Place)>,
    /// Those of `quick` that are needed once the class is known.
    after_class: Vec<QuickField>,
    wire: Option<Box<WireLoaders>>,
    /// The signs that a record isn't plain.
    pub oddities: Vec<Oddity>,
}

/// A field that has no quick form.
struct WireLoader {
    usual: Option<WireField>,
    in_full: (u32, Type, Place),
}

struct WireLoaders {
    /// The fields that the class depends on.
    tested: Vec<WireLoader>,
    rest: Vec<WireLoader>,
    /// What shows each of those two to be well formed, if it can be told without reading them.
    tested_soundness: Option<Vec<WordTest>>,
    rest_soundness: Option<Vec<WordTest>>,
}

impl WireLoaders {
    fn new(fields: Vec<WireLoader>, atoms: &[ClassAtom], record_bytes: usize) -> Self {
        let is_tested = |field: &WireLoader| atoms.iter().any(|atom| atom.field == field.in_full.0);
        let (tested, rest): (Vec<_>, Vec<_>) = fields.into_iter().partition(is_tested);
        let soundness = |fields: &[WireLoader]| {
            let tests =
                fields.iter().map(|field| WordTest::of_soundness(field.in_full.1, &field.in_full.2, record_bytes));
            tests.collect::<Option<Vec<_>>>().map(|tests| tests.concat())
        };
        Self { tested_soundness: soundness(&tested), rest_soundness: soundness(&rest), tested, rest }
    }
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
    /// The way to read a field of a plain record, if `load_classed` reads it.
    pub fn classed_field(&self, field: u32) -> Option<&QuickField> {
        self.after_class.iter().find(|quick| quick.reg == field)
    }

    pub fn new(table: &EventTable, layout: &Layout, atoms: &[ClassAtom]) -> Self {
        let network = &table.network;
        let describe = |&field: &u32| (field, table.schema.fields[field as usize].ty, layout.fields[field as usize]);
        let (mut quick, mut wire, mut in_full, mut oddities) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut presence = std::collections::BTreeMap::<usize, u64>::new();
        for (field, ty, place) in network.fields.iter().map(describe) {
            if let Some((form, oddity)) = quick_form(field, ty, &place) {
                quick.push(form);
                oddities.extend(oddity);
            } else {
                let usual = WireField::new(ty, &place, layout.size);
                wire.push(WireLoader { usual, in_full: (field, ty, place) });
                if usual.is_none() || !matches!(place.nulls, Nulls::PresenceBit { .. }) {
                    continue;
                }
            }
            in_full.push((field, ty, place));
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
        let wire = (!wire.is_empty()).then(|| Box::new(WireLoaders::new(wire, atoms, layout.size)));
        Self { in_full, after_class: quick.iter().filter(is_needed).copied().collect(), quick, wire, oddities }
    }

    pub fn quick_field(&self, reg: u32) -> Option<QuickField> {
        self.quick.iter().find(|field| field.reg == reg).copied()
    }

    /// Each wire field's register, and the way to read its usual values, if it has any.
    pub fn wire_fields(&self) -> impl Iterator<Item = (u32, Option<&WireField>)> {
        let fields = self.wire.iter().flat_map(|wire| wire.tested.iter().chain(&wire.rest));
        fields.map(|field| (field.in_full.0, field.usual.as_ref()))
    }

    pub fn wire_field(&self, reg: u32) -> Option<&WireField> {
        self.wire_fields().find(|&(own, _)| own == reg)?.1
    }

    /// What shows the wire fields to be well formed, or `None` if only reading them can.
    pub fn soundness(&self) -> Option<Vec<WordTest>> {
        let Some(wire) = &self.wire else { return Some(Vec::new()) };
        Some([wire.tested_soundness.as_deref()?, wire.rest_soundness.as_deref()?].concat())
    }

    /// Whether a plain record needs nothing but `load_classed`.
    pub fn is_quick(&self) -> bool {
        self.wire.is_none()
    }
}

impl<O: Observer> Machine<O> {
    /// Loads a record's fields, and gives its class. Gives `None` if it wakes no rule, or, with a fault, can't be read.
    #[inline(always)]
    pub(super) fn load(&mut self, port: &Port, record: Records<'_>) -> Option<u32> {
        let loaders = &port.loaders;
        self.load_quickly(&loaders.quick, record.bytes);
        // As in the sieve, the bytes as they lie pass every atom that their values pass.
        let class = match &loaders.wire {
            Some(wire) => self.load_wire(port, wire, record)?,
            None => Some(self.classify(port)).filter(|&class| (class != 0) | port.wakes_always)?,
        };
        if loaders.oddities.iter().any(|oddity| oddity.shows_in(word_at(record.bytes, oddity.offset))) {
            self.load_slowly(&loaders.in_full, record.bytes, record.text)?;
            return Some(self.classify(port));
        }
        Some(class)
    }

    /// As `load`. A malformed field is a fault even in a record that wakes no rule.
    #[inline(never)]
    fn load_wire(&mut self, port: &Port, wire: &WireLoaders, record: Records<'_>) -> Option<u32> {
        self.load_wire_fields(&wire.tested, record)?;
        let class = self.classify(port);
        if (class == 0) & !port.wakes_always
            && wire.rest_soundness.as_ref().is_some_and(|tests| tests.iter().all(|test| test.holds(record.bytes)))
        {
            return None;
        }
        self.load_wire_fields(&wire.rest, record)?;
        Some(class)
    }

    #[inline(always)]
    fn load_wire_fields(&mut self, fields: &[WireLoader], record: Records<'_>) -> Option<()> {
        for field in fields {
            match field.usual.as_ref().and_then(|usual| usual.read(record.bytes)) {
                Some(word) => self.regs[field.in_full.0 as usize] = Cell::of(word),
                None => self.load_slowly(std::slice::from_ref(&field.in_full), record.bytes, record.text)?,
            }
        }
        Some(())
    }

    /// Loads a plain record whose class the sieve has found.
    #[inline(always)]
    pub(super) fn load_classed(&mut self, loaders: &Loaders, record: &[u8]) {
        self.load_quickly(&loaders.after_class, record);
    }

    /// Loads a record that native code has taken.
    #[inline(always)]
    pub(super) fn load_plain(&mut self, loaders: &Loaders, record: &[u8]) {
        self.load_quickly(&loaders.quick, record);
        if !loaders.is_quick() {
            self.load_usual(loaders, record);
        }
    }

    #[inline(never)]
    fn load_usual(&mut self, loaders: &Loaders, record: &[u8]) {
        for (reg, field) in loaders.wire_fields() {
            self.regs[reg as usize] = field.and_then(|field| field.read(record)).map_or(Cell::NULL, Cell::of);
        }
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
            let is_text = unpadded.is_ascii() || str::from_utf8(unpadded).is_ok();
            return if is_text { Ok(Read::Text(unpadded)) } else { Err("its text is not UTF-8") };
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
            let price = decimal::to_double(extend(raw, width, signed), decimals);
            price
                .ok_or("it has more than the 15 significant digits that compare exactly: read it as a `long`")?
                .to_bits()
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

//! The sieve: classifies a block of records where they lie, with vector instructions, and checks their order in time.
//!
//! Its atoms take no notice of nulls. A null fails every atom, so the sieve can only wake too many records. Where it
//! wakes many, it also finds those that are plain, and their classes stand. The others are classified again.

mod lanes;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::fmt;
use std::str::FromStr;

use crate::layout::{ByteOrder, Encoding, Layout, Place};
use crate::machine::bits;
use crate::port::{ClassAtom, Port, spans};
use crate::schema::{Schema, Type};
use crate::tables::CLASS_BITS;

/// The most records in a block: one for each bit of a mask.
const BLOCK_RECORDS: usize = 64;
/// A block is a multiple of this many records: two for each lane of the widest vector.
const BLOCK_STEP: usize = 16;
/// The most blocks that are sifted at once: enough to hide the set-up of each pass, and few enough to stay in cache.
const BLOCKS: usize = 2;
/// Each range of an atom takes a pass over the block. With more, a search for each record is quicker.
const RANGES_MAX: usize = 8;

/// Where fewer wake than one in this many, it is quicker to look at each than to find the plain ones among all.
const RECORDS_FOR_EACH_WOKEN: usize = 8;

/// For each block, a bit for each record.
type Masks = [u64; BLOCKS];

/// The records of one sifting: whole blocks, or one that is short.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub blocks: usize,
    /// In each block.
    pub records: usize,
}

impl Shape {
    /// The most that can be sifted at once, of these records.
    #[inline(always)]
    pub fn within(records: usize) -> Option<Self> {
        let shape = Self {
            blocks: (records / BLOCK_RECORDS).clamp(1, BLOCKS),
            records: records.min(BLOCK_RECORDS) / BLOCK_STEP * BLOCK_STEP,
        };
        shape.is_valid().then_some(shape)
    }

    #[inline(always)]
    fn is_valid(self) -> bool {
        (1..=BLOCKS).contains(&self.blocks)
            && (1..=BLOCK_RECORDS).contains(&self.records)
            && self.records.is_multiple_of(BLOCK_STEP)
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.blocks * self.records
    }

    #[inline(always)]
    fn all(self) -> Masks {
        std::array::from_fn(|block| if block < self.blocks { u64::MAX >> (BLOCK_RECORDS - self.records) } else { 0 })
    }
}

/// An instruction set. It never changes the rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isa {
    Scalar,
    Avx2,
    Avx512,
}

impl Isa {
    /// The best that this processor has.
    pub fn best() -> Self {
        [Self::Avx512, Self::Avx2].into_iter().find(|isa| isa.is_available()).unwrap_or(Self::Scalar)
    }

    pub fn is_available(self) -> bool {
        lanes::Routine::detect(self).is_some()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Isa {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = [Self::Scalar, Self::Avx2, Self::Avx512].into_iter().find(|isa| isa.name() == name);
        known.ok_or_else(|| "the instruction sets are `scalar`, `avx2` and `avx512`".to_owned())
    }
}

/// What turns eight bytes of a record into a signed number that orders as the field in its top bytes does.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Plain,
    Double,
    BigEndian,
}

/// Eight bytes that lie inside every record.
#[derive(Clone, Copy, Debug)]
struct Column {
    offset: usize,
    form: Form,
}

/// One range of an atom.
struct Pass {
    column: Column,
    span: (i64, u64),
    /// On an atom's last range, the conditions that need the atom. Else zero.
    needed_by: u32,
}

/// A sign that a record isn't plain: the bits `keep` of the word at `offset` make a number from `low` to `low + span`.
#[derive(Clone, Copy)]
pub(crate) struct Oddity {
    pub offset: u32,
    pub keep: u64,
    pub low: u64,
    pub span: u64,
}

impl Oddity {
    #[inline(always)]
    pub fn shows_in(&self, word: u64) -> bool {
        (word & self.keep).wrapping_sub(self.low) <= self.span
    }
}

pub(crate) struct Sieve {
    routine: lanes::Routine,
    stride: usize,
    /// The share of a record that each pass prefetches.
    stride_for_each_pass: usize,
    /// The column of times, and the bits of it that are the time's.
    time: Option<(Column, i64)>,
    passes: Vec<Pass>,
    /// The class bits, less those with an atom that the layout can never pass.
    possible: u32,
    wakes_always: bool,
    /// `None` where no record is plain.
    oddities: Option<Vec<Oddity>>,
}

pub(crate) struct Sifted {
    /// The records that may move a rule.
    woken: Masks,
    /// The records that are known to be plain, and have their classes here.
    plain: Masks,
    masks: [Masks; CLASS_BITS],
    classes: [[u16; BLOCK_RECORDS]; BLOCKS],
}

/// What the sieve found in one block.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub woken: u64,
    pub plain: u64,
    pub classes: &'a [u16; BLOCK_RECORDS],
}

impl Block<'_> {
    /// A record's class, if it is known to be plain.
    #[inline(always)]
    pub fn class(&self, record: u32) -> Option<u32> {
        (self.plain >> record & 1 != 0).then(|| self.plain_class(record))
    }

    #[inline(always)]
    pub fn plain_class(&self, record: u32) -> u32 {
        self.classes[record as usize % BLOCK_RECORDS].into()
    }
}

impl Default for Sifted {
    fn default() -> Self {
        Self {
            woken: [0; BLOCKS],
            plain: [0; BLOCKS],
            masks: [[0; BLOCKS]; CLASS_BITS],
            classes: [[0; BLOCK_RECORDS]; BLOCKS],
        }
    }
}

impl Sifted {
    #[inline(always)]
    fn mask(&mut self, condition: u32) -> &mut Masks {
        &mut self.masks[condition as usize % CLASS_BITS]
    }

    /// Turns a block's masks into a class for each record, in a form that compiles to vector instructions.
    #[inline(always)]
    fn spread(&mut self, block: usize, conditions: u32) {
        let record_bits: [u16; 16] = std::array::from_fn(|record| 1 << record);
        let mut classes = [[0u16; 16]; BLOCK_RECORDS / 16];
        for condition in bits(conditions) {
            for (classes, mask) in classes.iter_mut().zip(bytemuck::cast::<u64, [u16; 4]>(self.mask(condition)[block]))
            {
                for (class, record_bit) in classes.iter_mut().zip(record_bits) {
                    *class |= if mask & record_bit != 0 { 1 << condition } else { 0 };
                }
            }
        }
        self.classes[block] = bytemuck::cast(classes);
    }

    #[inline(always)]
    pub fn block(&self, block: usize) -> Block<'_> {
        Block { woken: self.woken[block], plain: self.plain[block], classes: &self.classes[block] }
    }
}

/// The column whose top bytes are the field, and how many bits lie under them.
fn column_of(place: &Place, size: usize) -> Option<(Column, u32)> {
    let width = place.encoding.width();
    let ending_at_field = (place.offset + width).checked_sub(8);
    let (offset, form) = match place.encoding {
        Encoding::Integer { order: ByteOrder::Big, .. } if place.offset + 8 <= size => (place.offset, Form::BigEndian),
        Encoding::Integer { order: ByteOrder::Little, .. } | Encoding::TextWord => (ending_at_field?, Form::Plain),
        Encoding::F64 => (place.offset, Form::Double),
        _ => return None,
    };
    Some((Column { offset, form }, 64 - 8 * width as u32))
}

fn passes(atom: &ClassAtom, ty: Type, place: &Place, size: usize) -> Option<Vec<Pass>> {
    let (column, spare) = column_of(place, size)?;
    let (min, max) = match place.encoding {
        _ if ty == Type::Bool && spare == 0 => return None,
        Encoding::Integer { signed: false, .. } => (0, (u64::MAX >> spare).min(i64::MAX as u64) as i64),
        _ if ty == Type::Bool => return None,
        _ => (i64::MIN >> spare, i64::MAX >> spare),
    };
    // Any number but zero is true.
    let widen = |high: i64| if ty == Type::Bool && high >= 1 { max } else { high.min(max) };
    let inside =
        atom.atom.ranges.iter().filter(|range| range[0] <= if ty == Type::Bool { 1 } else { max } && range[1] >= min);
    let ranges: Vec<_> =
        inside.map(|range| [range[0].max(min) << spare, widen(range[1]) << spare | ((1 << spare) - 1)]).collect();
    let mut passes: Vec<Pass> = spans(&ranges).into_iter().map(|span| Pass { column, span, needed_by: 0 }).collect();
    passes.last_mut().into_iter().for_each(|last| last.needed_by = atom.needed_by);
    (passes.len() <= RANGES_MAX).then_some(passes)
}

impl Sieve {
    /// Gives `None` where the layout has a field that can't be tested in a vector, or that must be checked in
    /// every record.
    pub fn new(isa: Isa, schema: &Schema, layout: &Layout, port: &Port) -> Option<Self> {
        if layout.size < 8 || port.loaders.can_fail() {
            return None;
        }
        let time = match layout.time.encoding {
            Encoding::Absent => None,
            _ => Some(column_of(&layout.time, layout.size).map(|(column, spare)| (column, -1 << spare))?),
        };
        let (mut all_passes, mut possible) = (Vec::new(), port.all_classes);
        for atom in &port.atoms {
            let field = atom.field as usize;
            let own = passes(atom, schema.fields[field].ty, &layout.fields[field], layout.size)?;
            possible &= if own.is_empty() { !atom.needed_by } else { !0 };
            all_passes.extend(own);
        }
        Some(Self {
            routine: lanes::Routine::detect(isa)?,
            stride: layout.size,
            stride_for_each_pass: layout.size.div_ceil((all_passes.len() + usize::from(time.is_some())).max(1)),
            time,
            passes: all_passes,
            possible,
            wakes_always: port.wakes_always,
            oddities: port.loaders.is_quick().then(|| port.loaders.oddities.clone()),
        })
    }

    /// Classifies records, and prefetches later ones. Gives false, and no classes, if it can't vouch
    /// for their order in time.
    #[inline]
    pub fn sift(&self, bytes: &[u8], shape: Shape, sifted: &mut Sifted) -> bool {
        self.routine.run(self, bytes, shape, sifted)
    }
}

//! The sieve: classifies a block of records where they lie, with vector instructions, and checks their order in time.
//!
//! Its atoms take no notice of nulls. A null fails every atom, so the sieve can only wake too many records. Where it
//! wakes many, it also finds those that are plain, and their classes stand. The others are classified again.

mod lanes;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::fmt;
use std::str::FromStr;

use crate::layout::{ByteOrder, Encoding, Layout, Place};
use crate::schema::{Schema, Type};
use crate::tables::CLASS_BITS;
use crate::wiring::{ClassAtom, Port, spans};

/// The most records in a block: one for each bit of a mask.
pub(crate) const BLOCK_RECORDS: usize = 64;
/// A block is a multiple of this many records: the most lanes of any vector.
pub(crate) const BLOCK_STEP: usize = 8;
/// Each range of an atom takes a pass over the block. With more, a search for each record is quicker.
const RANGES_MAX: usize = 8;

/// Below this many woken records, it is quicker to look at each than to find the plain ones for the whole block.
const WOKEN_FOR_PLAIN: u32 = 8;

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

struct ColumnTest {
    column: Column,
    spans: Vec<(i64, u64)>,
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
    /// The column of times, and the bits of it that are the time's.
    time: Option<(Column, i64)>,
    tests: Vec<ColumnTest>,
    classed: usize,
    wakes_always: bool,
    /// `None` where no record is plain.
    oddities: Option<Vec<Oddity>>,
}

pub(crate) struct Sifted {
    /// A bit for each record that may move a rule.
    pub woken: u64,
    /// A bit for each record that is known to be plain, and has its class here.
    pub plain: u64,
    /// For each condition, a bit for each record.
    masks: [u64; CLASS_BITS],
    classes: [u16; BLOCK_RECORDS],
}

impl Default for Sifted {
    fn default() -> Self {
        Self { woken: 0, plain: 0, masks: [0; CLASS_BITS], classes: [0; BLOCK_RECORDS] }
    }
}

impl Sifted {
    /// Turns the masks into a class for each record, in a form that compiles to vector instructions.
    #[inline(always)]
    fn spread(&mut self, classed: usize) {
        const RECORD_BITS: [u16; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768];
        let mut classes = [[0u16; 16]; BLOCK_RECORDS / 16];
        for (condition_bit, &mask) in RECORD_BITS.iter().zip(&self.masks).take(classed) {
            for (classes, mask) in classes.iter_mut().zip(bytemuck::cast::<u64, [u16; 4]>(mask)) {
                for (class, record_bit) in classes.iter_mut().zip(RECORD_BITS) {
                    *class |= if mask & record_bit != 0 { *condition_bit } else { 0 };
                }
            }
        }
        self.classes = bytemuck::cast(classes);
    }

    #[inline(always)]
    pub fn class(&self, record: u32) -> u32 {
        self.classes[record as usize % BLOCK_RECORDS].into()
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

fn column_test(atom: &ClassAtom, ty: Type, place: &Place, size: usize) -> Option<ColumnTest> {
    let (column, spare) = column_of(place, size)?;
    let (min, max) = match place.encoding {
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
    (ranges.len() <= RANGES_MAX).then(|| ColumnTest { column, spans: spans(&ranges), needed_by: atom.needed_by })
}

impl Sieve {
    /// Gives `None` where the layout has a field that can't be tested in a vector.
    pub fn new(isa: Isa, schema: &Schema, layout: &Layout, port: &Port) -> Option<Self> {
        (layout.size >= 8).then_some(())?;
        let time = match layout.time.encoding {
            Encoding::Absent => None,
            _ => Some(column_of(&layout.time, layout.size).map(|(column, spare)| (column, -1 << spare))?),
        };
        let test = |atom: &ClassAtom| {
            column_test(atom, schema.fields[atom.field as usize].ty, &layout.fields[atom.field as usize], layout.size)
        };
        let tests = port.atoms.iter().map(test).collect::<Option<_>>()?;
        Some(Self {
            routine: lanes::Routine::detect(isa)?,
            stride: layout.size,
            time,
            tests,
            classed: port.network.classed as usize,
            wakes_always: port.wakes_always,
            oddities: port.loaders.is_quick().then(|| port.loaders.oddities.clone()),
        })
    }

    /// Classifies the first `count` records, and prefetches later ones. Gives false, and no classes, if it can't vouch
    /// for their order in time.
    #[inline]
    pub fn sift(&self, block: &[u8], count: usize, sifted: &mut Sifted) -> bool {
        self.routine.run(self, block, count, sifted)
    }
}

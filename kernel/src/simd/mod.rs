//! The sieve: classifies a block of records where they lie, with vector instructions, and checks their order in time.
//!
//! It takes no notice of nulls. A null fails every atom, so the sieve can only wake too many records, and the class of
//! a record with a null is worked out again.

mod lanes;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::fmt;
use std::str::FromStr;

use crate::layout::{ByteOrder, Encoding, Layout, Place};
use crate::schema::{Schema, Type};
use crate::tables::CLASS_BITS;
use crate::wiring::{ClassAtom, spans};

/// The most records in a block: one for each bit of a mask.
pub(crate) const BLOCK_RECORDS: usize = 64;
/// A block is a multiple of this many records: the most lanes of any vector.
pub(crate) const BLOCK_STEP: usize = 8;
/// Each range of an atom takes a pass over the block. With more, a search for each record is quicker.
const RANGES_MAX: usize = 8;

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

pub(crate) struct Sieve {
    routine: lanes::Routine,
    stride: usize,
    /// The column of times, and the bits of it that are the time's.
    time: Option<(Column, i64)>,
    tests: Vec<ColumnTest>,
    classed: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sifted {
    /// A bit for each record that passes some condition.
    pub any: u64,
    /// For each condition, a bit for each record.
    masks: [u64; CLASS_BITS],
    classed: usize,
}

impl Default for Sifted {
    fn default() -> Self {
        Self { any: 0, masks: [0; CLASS_BITS], classed: 0 }
    }
}

impl Sifted {
    #[inline(always)]
    pub fn class(&self, record: u32) -> u32 {
        self.masks.iter().take(self.classed).rev().fold(0, |class, mask| class * 2 + (mask >> record & 1) as u32)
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
    pub fn new(isa: Isa, schema: &Schema, layout: &Layout, atoms: &[ClassAtom], classed: u32) -> Option<Self> {
        let time = match layout.time.encoding {
            Encoding::Absent => None,
            _ => Some(column_of(&layout.time, layout.size).map(|(column, spare)| (column, -1 << spare))?),
        };
        let test = |atom: &ClassAtom| {
            column_test(atom, schema.fields[atom.field as usize].ty, &layout.fields[atom.field as usize], layout.size)
        };
        let tests = atoms.iter().map(test).collect::<Option<_>>()?;
        Some(Self {
            routine: lanes::Routine::detect(isa)?,
            stride: layout.size,
            time,
            tests,
            classed: classed as usize,
        })
    }

    /// Classifies the `count` records of a block. Gives false, and no classes, if it can't vouch for their order in time.
    #[inline]
    pub fn sift(&self, block: &[u8], count: usize, sifted: &mut Sifted) -> bool {
        self.routine.run(self, block, count, sifted)
    }
}

//! The sieve: classifies a block of records where they lie, with vector instructions, and checks their order in time.
//!
//! Its atoms take no notice of nulls. A null fails every atom, so the sieve can only wake too many records. Where it
//! wakes many, it also finds those that are plain, and their classes stand. The others are classified again.

mod lanes;
mod passes;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use lanes::prefetch;

use std::fmt;
use std::str::FromStr;

use crate::layout::Layout;
use crate::machine::bits;
use crate::port::Port;
use crate::schema::Schema;
use crate::tables::CLASS_BITS;
use crate::wire::WordTest;

/// The most records in a block: one for each bit of a mask.
const BLOCK_RECORDS: usize = 64;
/// A block is a multiple of this many records, so that each lane has an even number.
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

#[derive(Clone, Copy)]
struct Times {
    column: Column,
    /// The bits of the column that are the time's.
    keep: i64,
    /// Past this, those bits are negative or out of range.
    latest: i64,
}

/// One range of an atom.
struct Pass {
    column: Column,
    /// The bits of the column that count.
    keep: i64,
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
    time: Option<Times>,
    passes: Vec<Pass>,
    /// A record that fails one of these may be malformed, and is woken to find out.
    doubts: Vec<Pass>,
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

    pub fn wakes_nearly_all(&self, shape: Shape) -> bool {
        self.woken.iter().map(|mask| mask.count_ones() as usize).sum::<usize>() * 8 >= shape.len() * 7
    }

    #[inline(always)]
    pub fn block(&self, block: usize) -> Block<'_> {
        Block { woken: self.woken[block], plain: self.plain[block], classes: &self.classes[block] }
    }
}

impl Sieve {
    /// Gives `None` where the time can't be read in a vector, or a field must be read in full in every record.
    pub fn new(isa: Isa, schema: &Schema, layout: &Layout, port: &Port) -> Option<Self> {
        if layout.size < 8 {
            return None;
        }
        let doubts: Vec<Pass> = port.loaders.soundness()?.into_iter().map(Pass::of).collect();
        let time = port.stamp.bits.map(|bits| {
            let (latest, below) = (bits.range()[1].min(port.stamp.count_max()), bits.spare - bits.above);
            let Pass { column, keep, .. } = Pass::of(WordTest::within(&bits, [0, 0]));
            Times { column, keep: keep & -1 << below, latest: ((latest as u64) << below).min(i64::MAX as u64) as i64 }
        });
        let (mut all_passes, mut possible, mut is_exact) = (Vec::new(), port.all_classes, port.loaders.is_quick());
        for atom in &port.atoms {
            let field = atom.field as usize;
            // Leaving an atom out only wakes more records.
            let Some(own) = passes::of_atom(atom, schema.fields[field].ty, &layout.fields[field], layout.size) else {
                is_exact = false;
                continue;
            };
            possible &= if own.is_empty() { !atom.needed_by } else { !0 };
            all_passes.extend(own);
        }
        if all_passes.is_empty() && !is_exact {
            return None;
        }
        let pass_count = all_passes.len() + doubts.len() + usize::from(time.is_some());
        Some(Self {
            routine: lanes::Routine::detect(isa)?,
            stride: layout.size,
            stride_for_each_pass: layout.size.div_ceil(pass_count.max(1)),
            time,
            passes: all_passes,
            doubts,
            possible,
            wakes_always: port.wakes_always,
            oddities: is_exact.then(|| port.loaders.oddities.clone()),
        })
    }

    /// Native code finds the classes again, in less time than it takes to vouch for them.
    pub fn only_wake(&mut self) {
        self.oddities = None;
    }

    /// Classifies records, and prefetches later ones. Gives false, and no classes, if it can't vouch
    /// for their order in time.
    #[inline]
    pub fn sift(&self, bytes: &[u8], shape: Shape, sifted: &mut Sifted) -> bool {
        self.routine.run(self, bytes, shape, sifted)
    }
}

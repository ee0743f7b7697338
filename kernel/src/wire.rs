//! Reads a field of a wire message with one load and two shifts, whatever its width, sign and byte order.
//!
//! That serves a field's *usual* values. The others (a null, text past ASCII, a number that may not fit) are left to
//! the loader's full reading.

use crate::decimal::{MANTISSA_MAX, power_of_ten};
use crate::layout::{ByteOrder, Encoding, Layout, Nulls, Place};
use crate::schema::Type;
use crate::word;

/// The bit of each byte that ASCII leaves clear.
pub const PAST_ASCII: u64 = 0x8080_8080_8080_8080;

#[inline(always)]
pub fn word_at(record: &[u8], offset: u32) -> u64 {
    u64::from_le_bytes(bytemuck::pod_read_unaligned(&record[offset as usize..offset as usize + 8]))
}

/// Where a field of up to eight bytes lies, within eight bytes of the record.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub offset: u32,
    pub is_big_endian: bool,
    /// The bits of the word above the field.
    pub above: u8,
    /// The bits of the word outside the field.
    pub spare: u8,
    /// Clears the copies of the top bit, if the field has no sign.
    keep: i64,
}

impl Bits {
    pub fn new(place: &Place, record_bytes: usize) -> Option<Self> {
        let (signed, order) = match place.encoding {
            Encoding::Integer { signed, order, .. } | Encoding::Decimal { signed, order, .. } => (signed, order),
            Encoding::Float { order, .. } => (false, order),
            Encoding::PaddedText { width: ..=8, .. } | Encoding::TextWord => (false, ByteOrder::Little),
            _ => return None,
        };
        let (last_word, width) = (record_bytes.checked_sub(8)?, place.encoding.width());
        let end = place.offset + width;
        let (offset, bytes_above) = match order {
            ByteOrder::Little => (end.saturating_sub(8), 8usize.saturating_sub(end)),
            ByteOrder::Big => (place.offset.min(last_word), place.offset.saturating_sub(last_word)),
        };
        let spare = 64 - 8 * width as u8;
        Some(Self {
            offset: offset as u32,
            is_big_endian: order == ByteOrder::Big,
            above: 8 * bytes_above as u8,
            spare,
            keep: if signed { -1 } else { (u64::MAX >> spare) as i64 },
        })
    }

    /// A signed little-endian field that is the word at `offset`, less its lowest bits.
    pub fn signed_top(offset: u32, spare: u8) -> Self {
        Self { offset, is_big_endian: false, above: 0, spare, keep: -1 }
    }

    /// A field of eight bytes is always read as if it were.
    pub fn is_signed(&self) -> bool {
        self.keep == -1
    }

    #[inline(always)]
    pub fn read(&self, record: &[u8]) -> i64 {
        let word = word_at(record, self.offset);
        self.extend(if self.is_big_endian { word.swap_bytes() } else { word } << self.above)
    }

    #[inline(always)]
    fn extend(&self, at_top: u64) -> i64 {
        at_top as i64 >> self.spare & self.keep
    }

    /// The least and the greatest that `read` can give.
    pub fn range(&self) -> [i64; 2] {
        if self.is_signed() { [i64::MIN >> self.spare, i64::MAX >> self.spare] } else { [0, self.keep] }
    }

    /// The part of `range` in which `read` gives the number itself, and a value of the type can stand for it.
    pub fn sound_range(&self, encoding: Encoding, ty: Type) -> [i64; 2] {
        let [low, high] = self.range();
        match encoding {
            Encoding::Integer { signed: false, .. } if ty != Type::Bool => [0, high],
            Encoding::Decimal { signed, .. } => {
                [if signed { low.max(-MANTISSA_MAX) } else { 0 }, high.min(MANTISSA_MAX)]
            }
            _ => [low, high],
        }
    }
}

/// What turns a field's bits into a word.
#[derive(Clone, Copy)]
pub enum Meaning {
    Whole,
    Decimal { scale: f64 },
    Text { padding: u64 },
    Bool,
    Float32,
    Float64,
}

#[derive(Clone, Copy)]
pub struct WireField {
    pub bits: Bits,
    /// The usual bits, as a start and a length less one. It may wrap round.
    pub usual: (i64, u64),
    pub meaning: Meaning,
}

impl WireField {
    /// Takes no notice of a presence bit.
    pub fn new(ty: Type, place: &Place, record_bytes: usize) -> Option<Self> {
        let bits = Bits::new(place, record_bytes)?;
        let mut sentinel = if let Nulls::Sentinel(raw) = place.nulls { Some(raw) } else { None };
        let meaning = match place.encoding {
            Encoding::Integer { .. } if ty == Type::Bool => Meaning::Bool,
            Encoding::Integer { .. } => Meaning::Whole,
            Encoding::Decimal { decimals, .. } => Meaning::Decimal { scale: power_of_ten(decimals.into()) },
            Encoding::Float { width: 4, .. } => Meaning::Float32,
            Encoding::Float { .. } => Meaning::Float64,
            Encoding::PaddedText { pad, .. } => {
                let padding = u64::from_le_bytes([pad; 8]) >> bits.spare;
                sentinel = sentinel.and(Some(padding));
                Meaning::Text { padding }
            }
            _ => return None,
        };
        let [low, high] = match (bits.sound_range(place.encoding, ty), sentinel) {
            (sound, None) => sound,
            (sound, Some(raw)) if sound == bits.range() => {
                let null = bits.extend(raw << bits.spare);
                [null.wrapping_add(1), null.wrapping_sub(1)]
            }
            ([low, high], Some(raw)) => match bits.extend(raw << bits.spare) {
                null if null <= 0 => [low.max(null + 1), high],
                null => [low, high.min(null - 1)],
            },
        };
        Some(Self { bits, usual: (low, high.wrapping_sub(low) as u64), meaning })
    }

    /// The field's word, if its value is a usual one.
    #[inline(always)]
    pub fn read(&self, record: &[u8]) -> Option<u64> {
        let bits = self.bits.read(record);
        if bits.wrapping_sub(self.usual.0) as u64 > self.usual.1 {
            return None;
        }
        Some(match self.meaning {
            Meaning::Whole => bits as u64,
            Meaning::Decimal { scale } => (bits as f64 / scale).to_bits(),
            Meaning::Text { .. } if bits as u64 & PAST_ASCII != 0 => return None,
            Meaning::Text { padding } => {
                let past_the_text = (bits as u64 ^ padding).leading_zeros() & !7;
                bits as u64 | !u64::MAX.unbounded_shr(past_the_text)
            }
            Meaning::Bool => (bits != 0).into(),
            Meaning::Float32 => word::from_double(f32::from_bits(bits as u32).into()),
            Meaning::Float64 => word::from_double(f64::from_bits(bits as u64)),
        })
    }
}

/// A test that a field is well formed: the bits `keep` of eight bytes make a number from `low` to `low + span`. A field
/// that fails it needs a full reading to tell.
#[derive(Clone, Copy, Debug)]
pub struct WordTest {
    pub offset: u32,
    pub is_big_endian: bool,
    pub keep: u64,
    pub span: (i64, u64),
}

impl WordTest {
    /// Holds where the field reads from `low` to `high`.
    pub fn within(bits: &Bits, [low, high]: [i64; 2]) -> Self {
        let (keep, below) = (u64::MAX >> bits.above, bits.spare - bits.above);
        let (low, high) = ((low as u64) << below & keep, ((high as u64) << below | ((1 << below) - 1)) & keep);
        let span = (low as i64, high.wrapping_sub(low));
        Self { offset: bits.offset, is_big_endian: bits.is_big_endian, keep, span }
    }

    /// The tests that show a field to be well formed, or `None` if only a full reading can.
    pub fn of_soundness(ty: Type, place: &Place, record_bytes: usize) -> Option<Vec<Self>> {
        match place.encoding {
            Encoding::PaddedText { width, .. } => {
                let (last_word, end) = (record_bytes.checked_sub(8)?, place.offset + usize::from(width));
                let test = |start: usize| {
                    let offset = start.min(last_word);
                    let keep = PAST_ASCII >> (64 - 8 * (end - start).min(8)) << (8 * (start - offset));
                    Self { offset: offset as u32, is_big_endian: false, keep, span: (0, 0) }
                };
                Some((place.offset..end).step_by(8).map(test).collect())
            }
            Encoding::Integer { .. } | Encoding::Decimal { .. } => {
                let bits = Bits::new(place, record_bytes)?;
                let sound = bits.sound_range(place.encoding, ty);
                Some(Vec::from_iter((sound != bits.range()).then(|| Self::within(&bits, sound))))
            }
            Encoding::Float { .. } | Encoding::Absent => Some(Vec::new()),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn holds(&self, record: &[u8]) -> bool {
        let word = word_at(record, self.offset);
        let word = if self.is_big_endian { word.swap_bytes() } else { word };
        (word & self.keep).wrapping_sub(self.span.0 as u64) <= self.span.1
    }
}

#[inline]
pub fn read_unsigned(bytes: &[u8], order: ByteOrder) -> u64 {
    let append = |word: u64, byte: &u8| word << 8 | u64::from(*byte);
    match (bytes, order) {
        (&[only], _) => only.into(),
        (&[low, high], ByteOrder::Little) | (&[high, low], ByteOrder::Big) => u16::from_le_bytes([low, high]).into(),
        (_, ByteOrder::Big) => bytes.iter().fold(0, append),
        (_, ByteOrder::Little) => bytes.iter().rev().fold(0, append),
    }
}

pub fn extend(raw: u64, width: u8, signed: bool) -> i128 {
    let spare = 64 - 8 * u32::from(width);
    if signed { ((raw << spare) as i64 >> spare).into() } else { raw.into() }
}

/// A record's time, in any form.
pub struct Stamp {
    pub place: Place,
    pub bits: Option<Bits>,
    pub unit_nanos: i64,
    pub origin_nanos: i64,
    /// The least that is read as it stands.
    floor: i64,
}

impl Stamp {
    pub fn new(layout: &Layout) -> Self {
        let is_signed = matches!(layout.time.encoding, Encoding::Integer { signed: true, .. });
        Self {
            place: layout.time,
            bits: Bits::new(&layout.time, layout.size),
            unit_nanos: layout.time_unit_nanos,
            origin_nanos: layout.time_origin_nanos,
            floor: if is_signed { i64::MIN } else { 0 },
        }
    }

    /// In nanoseconds, or `None` if that is too large for a `long`.
    #[inline(never)]
    pub fn read(&self, record: &[u8], clock: i64) -> Option<i64> {
        let count = match (&self.bits, self.place.encoding) {
            (Some(bits), _) => Some(bits.read(record)).filter(|&count| count >= self.floor)?,
            (None, Encoding::Integer { width, signed, order }) => {
                extend(read_unsigned(&record[self.place.offset..][..width.into()], order), width, signed) as i64
            }
            _ => return Some(clock),
        };
        count.checked_mul(self.unit_nanos)?.checked_add(self.origin_nanos)
    }

    /// The greatest count that `read` takes.
    pub fn count_max(&self) -> i64 {
        (i64::MAX - self.origin_nanos.max(0)) / self.unit_nanos
    }
}

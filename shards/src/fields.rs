//! Reads from a record just what dealing it needs: its time, and a hash of its key.
//!
//! Equal keys hash alike whatever their layouts. A malformed record may go anywhere, since its engine reports it.

use followby_kernel::{ByteOrder, Encoding, Layout, Nulls, Place, word};

const NULL_KEY: u64 = 0;

#[inline(always)]
pub fn word_at(record: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*record[offset..].first_chunk().expect("the layout has been checked"))
}

fn unsigned(record: &[u8], offset: usize, width: u8, order: ByteOrder) -> u64 {
    let (bytes, append) =
        (record[offset..][..width.into()].iter(), |word: u64, byte: &u8| word << 8 | u64::from(*byte));
    if order == ByteOrder::Big { bytes.fold(0, append) } else { bytes.rev().fold(0, append) }
}

fn extended(raw: u64, width: u8, signed: bool) -> i64 {
    let spare = 64 - 8 * u32::from(width);
    if signed { (raw << spare) as i64 >> spare } else { raw as i64 }
}

/// How the records of one type lie.
#[derive(Clone, Debug)]
pub struct Form {
    pub layout: Layout,
    /// The offset of the time, if it is a plain `i64` of nanoseconds.
    pub plain_time: Option<usize>,
    /// The fields that may point to long text.
    pub text_words: Vec<Place>,
}

impl Form {
    pub fn new(layout: Layout) -> Self {
        let is_plain =
            (layout.time.encoding, layout.time_unit_nanos, layout.time_origin_nanos) == (Encoding::I64, 1, 0);
        let text_words = layout.fields.iter().filter(|place| place.encoding == Encoding::TextWord).copied().collect();
        Self { plain_time: is_plain.then_some(layout.time.offset), text_words, layout }
    }

    /// `None` if the record has no time, or one out of range. It then leaves the clock where it is.
    pub fn time(&self, record: &[u8]) -> Option<i64> {
        let Layout { time, time_unit_nanos, time_origin_nanos, .. } = self.layout;
        let Encoding::Integer { width, signed, order } = time.encoding else { return None };
        let count = extended(unsigned(record, time.offset, width, order), width, signed);
        (signed || count >= 0).then_some(count)?.checked_mul(time_unit_nanos)?.checked_add(time_origin_nanos)
    }
}

#[inline(always)]
pub fn has_bit(place: &Place, record: &[u8]) -> bool {
    !matches!(place.nulls, Nulls::PresenceBit { offset, bit } if record[offset] >> bit & 1 == 0)
}

/// Whether `plain_key` can read the field, in records that have no long text.
pub fn is_plain(place: &Place) -> bool {
    matches!(place.encoding, Encoding::TextWord | Encoding::I64) && !matches!(place.nulls, Nulls::Sentinel(_))
}

#[inline(always)]
pub fn plain_key(place: &Place, record: &[u8]) -> u64 {
    if has_bit(place, record) { word_at(record, place.offset) } else { NULL_KEY }
}

pub fn key(place: &Place, record: &[u8], text: &[u8]) -> u64 {
    let unless_null = |raw: u64| (place.nulls != Nulls::Sentinel(raw)).then_some(raw);
    let key = match place.encoding {
        Encoding::Integer { width, signed, order } => {
            unless_null(unsigned(record, place.offset, width, order)).map(|raw| extended(raw, width, signed) as u64)
        }
        Encoding::TextWord => unless_null(word_at(record, place.offset))
            .map(|word| word::span_range(word).and_then(|span| text.get(span)).map_or(word, text_key)),
        Encoding::PaddedText { width, pad } => {
            let padded = &record[place.offset..][..width.into()];
            let len = padded.iter().rposition(|&byte| byte != pad).map_or(0, |last| last + 1);
            (len > 0 || !matches!(place.nulls, Nulls::Sentinel(_))).then(|| text_key(&padded[..len]))
        }
        _ => None,
    };
    key.filter(|_| has_bit(place, record)).unwrap_or(NULL_KEY)
}

fn text_key(text: &[u8]) -> u64 {
    let mix = |hash: u64, part: &[u8]| scramble(hash ^ unsigned(part, 0, part.len() as u8, ByteOrder::Little));
    word::short_text(text).unwrap_or_else(|| text.chunks(8).fold(text.len() as u64, mix))
}

/// It must differ from the kernel's hash, or a shard's keys would crowd one part of its table.
#[inline(always)]
fn scramble(word: u64) -> u64 {
    let product = u128::from(word) * 0xD6E8_FEB8_6659_FD93;
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xBF58_476D_1CE4_E5B9)
}

#[inline(always)]
pub fn shard_of(key: u64, shards: usize) -> usize {
    (((scramble(key) >> 32) * shards as u64) >> 32) as usize
}

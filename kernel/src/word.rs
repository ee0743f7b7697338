//! Every value as one 64-bit word.
//!
//! Whole numbers are sign-extended, booleans are 0 or 1, and doubles keep their bits, with one NaN. Text of up to
//! eight bytes lies in the word, padded with `0xFF`. UTF-8 has no byte above `0xF4`, so the top byte is free to mark a
//! word that points elsewhere. Two words of one type are equal exactly when their values are.

/// The top byte of long text inside a record: a 32-bit offset into the batch's text, then the length less one.
const SPAN: u64 = 0xFE;
/// The top byte of long text that the engine holds.
const HELD_TEXT: u64 = 0xFD;
/// The top byte of a list that the engine holds: a 32-bit address, then the length.
const HELD_LIST: u64 = 0xFC;

/// The text words that hold something other than the text itself.
pub const INDIRECT: std::ops::RangeInclusive<u64> = HELD_LIST << 56..=((SPAN + 1) << 56) - 1;

pub const LIST_LEN_MAX: u32 = (1 << 24) - 1;

/// The word for text that fits in one.
#[inline]
pub fn short_text(text: &[u8]) -> Option<u64> {
    if text.len() > 8 || text.iter().any(|&byte| u64::from(byte) >= HELD_LIST) {
        return None;
    }
    Some(text.iter().rev().fold(u64::MAX, |word, &byte| word << 8 | u64::from(byte)))
}

#[inline]
pub fn short_text_len(word: u64) -> usize {
    8 - (word.leading_ones() / 8) as usize
}

#[inline]
pub fn short_text_bytes(word: &u64) -> &[u8] {
    &bytemuck::bytes_of(word)[..short_text_len(*word)]
}

#[inline]
pub fn span(offset: u32, len: usize) -> u64 {
    SPAN << 56 | (len as u64 - 1) << 32 | u64::from(offset)
}

#[inline]
pub fn span_range(word: u64) -> Option<std::ops::Range<usize>> {
    let start = address(word) as usize;
    (word >> 56 == SPAN).then(|| start..start + list_len(word) as usize + 1)
}

#[inline]
pub fn held_text(address: u32) -> u64 {
    HELD_TEXT << 56 | u64::from(address)
}

#[inline]
pub fn held_list(address: u32, len: u32) -> u64 {
    HELD_LIST << 56 | u64::from(len) << 32 | u64::from(address)
}

/// Whether a text or list word counts as a reference to arena memory.
#[inline]
pub fn is_held(word: u64) -> bool {
    word >> 57 == HELD_LIST >> 1
}

#[inline]
pub fn is_list(word: u64) -> bool {
    word >> 56 == HELD_LIST
}

#[inline]
pub fn address(word: u64) -> u32 {
    word as u32
}

#[inline]
pub fn list_len(word: u64) -> u32 {
    (word >> 32) as u32 & LIST_LEN_MAX
}

#[inline]
pub fn from_double(value: f64) -> u64 {
    if value.is_nan() { f64::NAN.to_bits() } else { value.to_bits() }
}

/// Maps a double's bits to a whole number of the same order. -0.0 comes just before 0.0, and NaN lies past infinity.
#[inline]
pub fn double_rank(bits: u64) -> i64 {
    (bits ^ ((bits as i64 >> 63) as u64 >> 1)) as i64
}

//! Long text. Each distinct text is held once, with a count of references, so that texts compare as words.

use std::ops::Range;

use super::{Cell, Machine};
use crate::limits::TEXT_BYTES_MAX;
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, Arena, words_in};
use crate::store::keys::{Keyed, mix};
use crate::word;

/// The key space of held text.
pub const TEXT_SPACE: u32 = u32::MAX;
const LEN: u32 = words_in::<Keyed>();
const HEADER_WORDS: u32 = LEN + 1;

pub(super) fn byte_range(arena: &Arena, block: Addr) -> Range<usize> {
    let start = (block + HEADER_WORDS) as usize * 8;
    start..start + arena.get(block + LEN) as usize
}

fn block_words(len: usize) -> u32 {
    HEADER_WORDS + len.div_ceil(8) as u32
}

/// Snapshots hold these hashes, so they must never change.
fn hash(text: &[u8]) -> u64 {
    let (words, rest) = text.as_chunks();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    words.iter().chain([&last]).fold(mix(0, text.len() as u64), |hash, word| mix(hash, u64::from_le_bytes(*word)))
}

/// The bytes that a word refers to, if it is a reference.
#[inline]
pub fn held_bytes(arena: &Arena, word: u64) -> Option<&[u8]> {
    word::is_held(word).then(|| &arena.bytes()[byte_range(arena, word::address(word))])
}

/// The bytes of a text word.
#[inline]
pub fn text_bytes<'a>(arena: &'a Arena, word: &'a u64) -> &'a [u8] {
    held_bytes(arena, *word).unwrap_or_else(|| word::short_text_bytes(word))
}

impl<O: Observer> Machine<O> {
    /// The word for this text. If it is a reference, the caller owns it.
    pub(crate) fn intern(&mut self, text: &[u8]) -> Result<u64, Full> {
        if let Some(word) = word::short_text(text) {
            return Ok(word);
        }
        let key = hash(text);
        if let Some(word) = self.find_text(key, text) {
            self.retain(word);
            return Ok(word);
        }
        let block = self.new_text(text.len())?;
        let range = byte_range(&self.arena, block);
        self.arena.bytes_mut()[range].copy_from_slice(text);
        Ok(self.hold_text(key, block))
    }

    fn find_text(&self, key: u64, text: &[u8]) -> Option<u64> {
        let same = |block| &self.arena.bytes()[byte_range(&self.arena, block)] == text;
        self.keys.find(&self.arena, TEXT_SPACE, key, same).map(word::held_text)
    }

    pub(super) fn new_text(&mut self, len: usize) -> Result<Addr, Full> {
        let block = self.alloc(block_words(len))?;
        self.arena.set(block + LEN, len as u64);
        Ok(block)
    }

    fn hold_text(&mut self, key: u64, block: Addr) -> u64 {
        self.insert_keyed(block, Keyed::new(TEXT_SPACE, key, 1));
        self.held += 1;
        word::held_text(block)
    }

    pub(super) fn free_text(&mut self, block: Addr) {
        self.keys.remove(&mut self.arena, block);
        self.arena.free(block, block_words(self.arena.get(block + LEN) as usize));
    }

    pub(super) fn text_hash(&self, word: u64) -> u64 {
        if word::is_held(word) { self.arena.at::<Keyed>(word::address(word)).key } else { word }
    }

    /// Joins two texts, for the length of the step.
    pub(super) fn concat(&mut self, left: u64, right: u64) -> Result<Cell, Full> {
        let [left_bytes, right_bytes] = [&left, &right].map(|word| text_bytes(&self.arena, word));
        let (left_len, len) = (left_bytes.len(), left_bytes.len() + right_bytes.len());
        if len <= 8 {
            let mut joined = [0; 8];
            joined[..left_len].copy_from_slice(left_bytes);
            joined[left_len..len].copy_from_slice(right_bytes);
            let word = self.intern(&joined[..len])?;
            return self.lend(word);
        }
        if len > TEXT_BYTES_MAX {
            return Err(Full);
        }
        let block = self.new_text(len)?;
        let range = byte_range(&self.arena, block);
        self.copy_text(left, range.start);
        self.copy_text(right, range.start + left_len);
        self.lend_filled(block)
    }

    /// The text in a block from `new_text`, for the length of the step.
    pub(super) fn lend_filled(&mut self, block: Addr) -> Result<Cell, Full> {
        let text = &self.arena.bytes()[byte_range(&self.arena, block)];
        let (key, len) = (hash(text), text.len());
        let word = match self.find_text(key, text) {
            Some(word) => {
                self.arena.free(block, block_words(len));
                self.retain(word);
                word
            }
            None => self.hold_text(key, block),
        };
        self.lend(word)
    }

    fn copy_text(&mut self, word: u64, to: usize) {
        if word::is_held(word) {
            let from = byte_range(&self.arena, word::address(word));
            self.arena.bytes_mut().copy_within(from, to);
        } else {
            let len = word::short_text_len(word);
            self.arena.bytes_mut()[to..to + len].copy_from_slice(&word.to_le_bytes()[..len]);
        }
    }
}

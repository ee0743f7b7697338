//! Gathers routines and data into one image.
//!
//! A *routine* is a block of words: the address of its code, and then its parameters. Those of rare paths lie
//! before it, out of the cache's way. Code is kept once, so a thousand
//! rules that differ only in their constants share it, and it stays in the cache.

use std::collections::HashMap;

use super::x86::{Code, set_distance};

const LINE_BYTES: usize = 64;

/// The number of a block's first word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Block(pub(super) usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Word {
    Plain(u64),
    /// The address of the code at this offset.
    Code(usize),
    Block(Block),
}

#[derive(Default)]
pub struct Linker {
    code: Vec<u8>,
    known: HashMap<Code, usize>,
    words: Vec<Word>,
}

impl Linker {
    /// Gives its offset.
    pub fn add_code(&mut self, code: Code) -> usize {
        *self.known.entry(code).or_insert_with_key(|code| {
            const TRAP: u8 = 0xCC;
            let start = self.code.len();
            self.code.extend(&code.bytes);
            code.calls.iter().for_each(|&(at, target)| set_distance(&mut self.code, start + at, target));
            self.code.resize(self.code.len().next_multiple_of(LINE_BYTES), TRAP);
            start
        })
    }

    /// A block starts a cache line, unless it fits in what is left of one. `before` lies just before it, last word first.
    pub fn add_block(&mut self, before: &[Word], words: &[Word]) -> Block {
        self.words.extend(before.iter().rev());
        let next_line = self.words.len().next_multiple_of(LINE_BYTES / 8);
        if self.words.len() + words.len() > next_line {
            let start = self.words.len() - before.len();
            self.words.splice(start..start, vec![Word::Plain(0); next_line - self.words.len()]);
        }
        self.words.extend(words);
        Block(self.words.len() - words.len())
    }

    pub fn code_bytes(&self) -> usize {
        self.code.len()
    }

    pub fn bytes(&self) -> usize {
        self.code.len() + self.words.len() * 8
    }

    /// Writes the code, and then the blocks, to memory of `bytes()` bytes that stays where it is.
    pub fn write(&self, image: &mut [u8]) {
        let start = image.as_ptr().expose_provenance();
        let (code, data) = image.split_at_mut(self.code.len());
        code.copy_from_slice(&self.code);
        for (bytes, word) in data.chunks_exact_mut(8).zip(&self.words) {
            bytes.copy_from_slice(&u64::to_le_bytes(match *word {
                Word::Plain(word) => word,
                Word::Code(offset) => (start + offset) as u64,
                Word::Block(block) => (start + self.code.len() + block.0 * 8) as u64,
            }));
        }
    }
}

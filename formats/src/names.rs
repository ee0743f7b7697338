//! Finds types and fields by name, once or more for each event, so a short name is hashed and compared as one word.

use foldhash::HashMap;
use followby_kernel::word;

use crate::number::Token;

#[derive(Clone, Debug)]
pub(crate) struct Names {
    all: HashMap<Box<[u8]>, usize>,
    short: HashMap<u64, usize>,
}

impl Names {
    pub fn new<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Self {
        let names = names.map(str::as_bytes).zip(0..);
        Self {
            all: names.clone().map(|(name, index)| (name.into(), index)).collect(),
            short: names.filter_map(|(name, index)| Some((word::short_text(name)?, index))).collect(),
        }
    }

    /// The position of this name.
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.all.get(name).copied()
    }

    /// The position of the name that the token spells, byte for byte.
    #[inline(always)]
    pub fn find_token(&self, token: Token<'_>) -> Option<usize> {
        match token.plain_text_word() {
            Some(word) => self.short.get(&word).copied(),
            None => self.find(token.bytes()),
        }
    }
}

//! Maps the latest ids and declared keys to serials.
//!
//! Entries lie in a ring, and each leads to an older one of its bucket. So a chain ends where the ring has been written
//! over, and nothing is ever deleted or rehashed.

use bytemuck::Zeroable;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::Id;
use super::ring::Ring;
use crate::store::Full;
use crate::store::pages::Pages;

/// One word as it is, beside its space, or else a hash of 128 bits. Snapshots hold names, so they must never change.
#[derive(Clone, Copy, PartialEq, Eq, Zeroable)]
pub struct Name(pub [u64; 2]);

impl Name {
    const ID_SPACE: u64 = 0;

    #[inline]
    pub fn of_word(space: u64, word: u64) -> Self {
        Self([word, space])
    }

    pub(super) fn of_id(id: Id<'_>) -> Self {
        match id {
            Id::Number(number) => Self::of_word(Self::ID_SPACE, number as u64),
            Id::Text(text) => Self::of_word(Self::ID_SPACE, 0).and(text.as_bytes()),
        }
    }

    /// With one more part.
    pub fn and(self, part: &[u8]) -> Self {
        let part = xxh3_128_with_seed(part, 0);
        let words = [self.0[0], self.0[1], part as u64, (part >> 64) as u64];
        let hash = xxh3_128_with_seed(bytemuck::bytes_of(&words), 0);
        Self([hash as u64, (hash >> 64) as u64])
    }

    /// Ids mostly count up, so the low bits are left in order: neighbours then share cache lines.
    #[inline(always)]
    fn bucket(self) -> u64 {
        let [word, space] = self.0;
        word.wrapping_add(crate::store::keys::mix(space, word >> 6))
    }
}

#[derive(Clone, Copy, Zeroable)]
struct Entry {
    name: Name,
    /// Zero once a later entry has the name.
    value: u64,
    older: u64,
}

pub struct Names {
    /// From 1.
    entries: Ring<Entry>,
    newest: u64,
    buckets: Ring<u64>,
}

impl Names {
    pub fn bytes(len: usize) -> usize {
        len.saturating_mul(size_of::<Entry>() + size_of::<u64>())
    }

    pub fn new(len: usize, fixed: bool) -> Result<Self, Full> {
        Ok(Self { entries: Ring::new(len, fixed)?, newest: 0, buckets: Ring::new(len, fixed)? })
    }

    pub fn pages(&self) -> [Pages; 2] {
        [self.entries.pages(), self.buckets.pages()]
    }

    #[inline(always)]
    fn last_forgotten(&self) -> u64 {
        self.newest.saturating_sub(self.entries.len())
    }

    /// The name's entry, and the one that leads to it.
    #[inline(always)]
    fn find(&self, name: Name) -> Option<(u64, Option<u64>)> {
        let (mut at, mut newer) = (self.buckets[name.bucket()], None);
        while at > self.last_forgotten() {
            if self.entries[at].name == name {
                return Some((at, newer));
            }
            (at, newer) = (self.entries[at].older, Some(at));
        }
        None
    }

    #[inline]
    pub fn get(&self, name: Name) -> Option<u64> {
        self.find(name).map(|(at, _)| self.entries[at].value)
    }

    /// Gives the value that it had.
    #[inline]
    pub fn set(&mut self, name: Name, value: u64) -> Option<u64> {
        let earlier = self.find(name).map(|(at, newer)| {
            let older = self.entries[at].older;
            *newer.map_or(&mut self.buckets[name.bucket()], |newer| &mut self.entries[newer].older) = older;
            std::mem::take(&mut self.entries[at].value)
        });
        self.newest += 1;
        let older = std::mem::replace(&mut self.buckets[name.bucket()], self.newest);
        self.entries[self.newest] = Entry { name, value, older };
        earlier
    }

    /// As `set`, but only if the name has a value.
    pub fn replace(&mut self, name: Name, value: u64) -> Option<u64> {
        self.find(name).and_then(|_| self.set(name, value))
    }

    /// The oldest first, those that have been replaced among them.
    pub fn slots(&self) -> impl ExactSizeIterator<Item = Option<(Name, u64)>> {
        let first = self.last_forgotten() + 1;
        let entries = (0..(self.newest + 1 - first) as usize).map(move |offset| self.entries[first + offset as u64]);
        entries.map(|Entry { name, value, .. }| (value != 0).then_some((name, value)))
    }

    /// Uses up a slot, as an entry that has been replaced does.
    pub fn skip(&mut self) {
        self.newest += 1;
        self.entries[self.newest] = Entry::zeroed();
    }
}

//! The words that hold all state, handed out in blocks from a free list for each size.
//!
//! Blocks go by 32-bit word addresses, so the arena may move when it grows. Address 0 is no block.
//! A fixed arena is touched when it is made, and never allocates again.
#![expect(unsafe_code, reason = "views a block as a struct after one bounds check")]

use bytemuck::Pod;

use super::Full;
use super::pages::Pages;
use crate::turn::Turn;

pub type Addr = u32;
pub const NONE: Addr = 0;

/// Up to here each size has its own list. Above, sizes round up to one of four steps between powers of two.
pub const EXACT_WORDS_MAX: u32 = 64;
const CLASSES: usize = 256;
/// Keeps offsets within a block, and rounded sizes, clear of overflow.
const WORDS_MAX: usize = 0xE000_0000;
const GROWTH_WORDS: usize = 1 << 15;
/// The words before this one belong to no block. Lists write to them in place of testing for `NONE`.
const FIRST_BLOCK: u32 = 8;
/// Words kept past the last block, so that any address in the arena can be viewed as a struct.
const VIEW_WORDS_MAX: usize = 8;

/// Two addresses or counts in one word.
#[derive(Clone, Copy, Debug, Default, Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Pair(pub u32, pub u32);

pub struct Arena {
    words: Vec<u64>,
    /// The length of `words`, less [`VIEW_WORDS_MAX`].
    pub len: u32,
    /// Of `words`. It and the other open fields are for native code.
    pub address: usize,
    words_max: usize,
    pub top: u32,
    pub live_words: u32,
    pub free: [Addr; CLASSES],
    /// Of the row being given. It lies here because every row can see the arena, so no row pays to carry it.
    pub turn: Turn,
}

#[inline(always)]
fn class_of(words: u32) -> (usize, u32) {
    if words <= EXACT_WORDS_MAX {
        return (words as usize, words);
    }
    large_class_of(words.min(WORDS_MAX as u32))
}

#[inline(never)]
fn large_class_of(words: u32) -> (usize, u32) {
    let shift = (words - 1).ilog2() - 2;
    let steps = ((words - 1) >> shift) + 1;
    ((EXACT_WORDS_MAX + (shift - 4) * 4 + steps - 4) as usize, steps << shift)
}

fn words_of(class: usize) -> u32 {
    match (class as u32).checked_sub(EXACT_WORDS_MAX + 1) {
        None => class as u32,
        Some(above) => (5 + above % 4) << (4 + above / 4),
    }
}

impl Arena {
    pub fn new(bytes: usize, fixed: bool) -> Result<Self, Full> {
        let words_max = (bytes / 8).clamp(FIRST_BLOCK as usize, WORDS_MAX);
        let mut arena = Self {
            words: Vec::new(),
            len: 0,
            address: 0,
            words_max,
            top: FIRST_BLOCK,
            live_words: 0,
            free: [NONE; CLASSES],
            turn: Turn::AT_REST,
        };
        if fixed {
            arena.words.try_reserve_exact(words_max + VIEW_WORDS_MAX).map_err(|_| Full)?;
            arena.pages().prefer_huge();
        }
        arena.extend_to(if fixed { words_max } else { FIRST_BLOCK as usize })?;
        Ok(arena)
    }

    pub fn pages(&self) -> Pages {
        Pages::of(&self.words)
    }

    #[inline]
    pub fn live_bytes(&self) -> u64 {
        u64::from(self.live_words) * 8
    }

    /// The bytes that have ever been handed out: the budget that this run needed.
    #[inline]
    pub fn peak_bytes(&self) -> u64 {
        u64::from(self.top) * 8
    }

    /// A block of `words` words, at least one, whose content is arbitrary.
    #[inline(always)]
    pub fn alloc(&mut self, words: u32) -> Result<Addr, Full> {
        let (class, words) = class_of(words);
        let mut block = self.free[class % CLASSES];
        if block == NONE {
            block = self.carve(words)?;
        } else {
            self.free[class % CLASSES] = self.get(block) as Addr;
        }
        self.live_words += words;
        Ok(block)
    }

    #[inline(always)]
    pub fn free(&mut self, block: Addr, words: u32) {
        let (class, words) = class_of(words);
        self.live_words -= words;
        self.shelve(block, class);
    }

    #[inline(always)]
    fn shelve(&mut self, block: Addr, class: usize) {
        self.set(block, self.free[class % CLASSES].into());
        self.free[class % CLASSES] = block;
    }

    #[inline(never)]
    fn carve(&mut self, words: u32) -> Result<Addr, Full> {
        let end = self.top as usize + words as usize;
        if end > self.len as usize && (end > self.words_max || self.extend_to(end).is_err()) {
            return Err(Full);
        }
        Ok(std::mem::replace(&mut self.top, end as u32))
    }

    #[cold]
    fn extend_to(&mut self, end: usize) -> Result<(), Full> {
        let end = end.next_multiple_of(GROWTH_WORDS).min(self.words_max);
        if end + VIEW_WORDS_MAX > self.words.capacity() {
            let capacity = (end + end / 4).min(self.words_max) + VIEW_WORDS_MAX;
            self.words.try_reserve_exact(capacity - self.words.len()).map_err(|_| Full)?;
        }
        self.words.resize(end + VIEW_WORDS_MAX, 0);
        (self.len, self.address) = (end as u32, self.words.as_mut_ptr().expose_provenance());
        Ok(())
    }

    /// The last resort, once no fresh words are left. What is split is never joined again.
    #[cold]
    pub fn split_larger(&mut self, words: u32) -> Result<Addr, Full> {
        let (class, words) = class_of(words);
        let larger = (class + 1..CLASSES).find(|&larger| self.free[larger] != NONE).ok_or(Full)?;
        let block = self.free[larger];
        self.free[larger] = self.get(block) as Addr;
        self.live_words += words;
        let (mut rest, mut rest_words) = (block + words, words_of(larger) - words);
        while rest_words > 0 {
            let (class, rounded) = class_of(rest_words);
            let class = class - usize::from(rounded > rest_words);
            self.shelve(rest, class);
            rest += words_of(class);
            rest_words -= words_of(class);
        }
        Ok(block)
    }

    #[inline(always)]
    pub fn prefetch(&self, addr: Addr) {
        crate::simd::prefetch(self.words.as_ptr().wrapping_add(addr as usize).cast());
    }

    #[inline(always)]
    pub fn get(&self, addr: Addr) -> u64 {
        *self.at(addr)
    }

    #[inline(always)]
    pub fn set(&mut self, addr: Addr, word: u64) {
        *self.at_mut(addr) = word;
    }

    #[inline(always)]
    pub fn slice(&self, addr: Addr, words: u32) -> &[u64] {
        &self.words[addr as usize..addr as usize + words as usize]
    }

    #[inline(always)]
    pub fn slice_mut(&mut self, addr: Addr, words: u32) -> &mut [u64] {
        &mut self.words[addr as usize..addr as usize + words as usize]
    }

    #[inline(always)]
    fn check_view<T>(&self, addr: Addr) {
        const { assert!(size_of::<T>() <= VIEW_WORDS_MAX * 8 && align_of::<T>() <= 8) };
        if addr >= self.len {
            outside_arena();
        }
    }

    /// Reads the words at `addr` as a `T`.
    #[inline(always)]
    pub fn at<T: Pod>(&self, addr: Addr) -> &T {
        self.check_view::<T>(addr);
        // SAFETY: `addr` is below `len`, and `words` has `VIEW_WORDS_MAX` more, which is room for a `T`. Words are
        // aligned enough for it, and any bytes are a valid `Pod`.
        unsafe { &*self.words.as_ptr().add(addr as usize).cast() }
    }

    #[inline(always)]
    pub fn at_mut<T: Pod>(&mut self, addr: Addr) -> &mut T {
        self.check_view::<T>(addr);
        // SAFETY: as in `at`. A `Pod` has no padding, so whatever is written leaves the words initialised.
        unsafe { &mut *self.words.as_mut_ptr().add(addr as usize).cast() }
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.words)
    }

    /// Copies at least two words, between blocks that don't overlap. Most are too short to repay a call to `memmove`.
    #[inline(always)]
    pub fn copy(&mut self, from: Addr, to: Addr, words: u32) {
        match words {
            ..4 => self.copy_ends::<[u64; 2]>(from, to, words),
            4..=8 => self.copy_ends::<[u64; 4]>(from, to, words),
            _ => self.copy_large(from, to, words),
        }
    }

    #[inline(always)]
    fn copy_ends<T: Pod>(&mut self, from: Addr, to: Addr, words: u32) {
        let last = words - words_in::<T>();
        (*self.at_mut::<T>(to), *self.at_mut::<T>(to + last)) = (*self.at(from), *self.at(from + last));
    }

    #[inline(always)]
    pub fn clear(&mut self, addr: Addr, words: u32) {
        match words {
            0 => {}
            1 => self.set(addr, 0),
            2..=4 => (*self.at_mut(addr), *self.at_mut(addr + words - 2)) = ([0u64; 2], [0u64; 2]),
            _ => self.slice_mut(addr, words).fill(0),
        }
    }

    #[inline(never)]
    pub fn copy_large(&mut self, from: Addr, to: Addr, words: u32) {
        self.words.copy_within(from as usize..from as usize + words as usize, to as usize);
    }
}

#[cold]
#[inline(never)]
fn outside_arena() -> ! {
    panic!("an address lies outside the arena")
}

pub const fn words_in<T>() -> u32 {
    (size_of::<T>() / 8) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_round_up_by_less_than_a_quarter() {
        for words in (1..5000).chain([1 << 20, (1 << 20) + 1, WORDS_MAX as u32]) {
            let (class, rounded) = class_of(words);
            assert_eq!(words_of(class), rounded);
            assert!(words <= rounded && rounded - words <= words / 4);
            assert!(class == 1 || words_of(class - 1) < words);
        }
    }

    #[test]
    fn a_full_arena_splits_a_freed_block_and_loses_no_word() {
        let mut arena = Arena::new(8 * (1024 + FIRST_BLOCK as usize), true).unwrap();
        let large = arena.alloc(1024).unwrap();
        assert_eq!(arena.alloc(1), Err(Full));
        arena.free(large, 1024);
        let mut words: Vec<Addr> =
            std::iter::from_fn(|| arena.alloc(1).or_else(|Full| arena.split_larger(1)).ok()).collect();
        words.sort_unstable();
        assert_eq!(words, (large..large + 1024).collect::<Vec<_>>());
    }
}

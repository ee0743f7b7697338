//! The one hash table, which finds every keyed block in the arena: waits, runs, partitions, long text.
//!
//! Blocks are chained through their own first words, and blocks of one key share a chain, so one probe finds them for
//! all rules. The table grows by linear hashing, a slot at a time, so no event pays for a rehash. It grows only in
//! `rebalance`, so a chain may be walked while blocks come and go.

use bytemuck::{Pod, Zeroable};

use super::Full;
use super::arena::{Addr, Arena, NONE};
use super::pages::Pages;
use super::scratch::Scratch;

pub const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
pub const MIXED_IN: u64 = 0x243F_6A88_85A3_08D3;
pub const SPACE_SHIFT: u32 = 40;
const FIRST_SLOTS: usize = 1 << 14;
/// Short chains make the branch on the first block predictable.
pub const SLOTS_FOR_EACH_BLOCK: usize = 4;

/// The spaces below this are those of the probes. The others each hold one kind of block.
pub const PROBED_SPACES: u32 = u32::MAX - 15;

/// The first words of a keyed block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Keyed {
    pub key: u64,
    pub next: Addr,
    pub previous: Addr,
    pub space: u32,
    /// The site that the block belongs to. In held text, the count of references.
    pub owner: u32,
}

impl Keyed {
    pub fn new(space: u32, key: u64, owner: u32) -> Self {
        Self { key, next: NONE, previous: NONE, space, owner }
    }
}

pub struct KeyTable {
    slots: Scratch<Addr>,
    /// One less than the power of two that the slots are growing towards.
    pub mask: usize,
    pub earlier_mask: usize,
    pub blocks: usize,
    /// Those of `slots`. They and the other open fields are for native code.
    pub address: usize,
    pub len: usize,
}

/// Snapshots hold the keys of several parts that this has made, so it must never change.
#[inline(always)]
pub fn mix(a: u64, b: u64) -> u64 {
    let wide = u128::from(a.rotate_left(23) ^ b ^ MIXED_IN) * u128::from(MULTIPLIER);
    (wide >> 64) as u64 ^ wide as u64
}

impl KeyTable {
    pub fn new(bytes: usize, fixed: bool) -> Result<Self, Full> {
        let len = 1 << (bytes / size_of::<Addr>()).clamp(1, FIRST_SLOTS).ilog2();
        let mut slots = Scratch::new(bytes.max(size_of::<Addr>()), fixed)?;
        (0..len).try_for_each(|_| slots.push(NONE))?;
        Ok(Self {
            address: slots.as_mut_ptr().expose_provenance(),
            len,
            slots,
            mask: len - 1,
            earlier_mask: (len - 1) >> 1,
            blocks: 0,
        })
    }

    pub fn pages(&self) -> Pages {
        self.slots.pages()
    }

    pub fn slots(&self) -> &[Addr] {
        &self.slots
    }

    #[inline(always)]
    fn slot_of(&self, space: u32, key: u64) -> usize {
        let wide = u128::from(key ^ u64::from(space) << SPACE_SHIFT) * u128::from(MULTIPLIER);
        let slot = ((wide >> 64) as u64 ^ wide as u64) as usize & self.mask;
        if slot < self.slots.len() { slot } else { slot & self.earlier_mask }
    }

    /// The start of the chain that holds this key's blocks, among others.
    #[inline(always)]
    pub fn chain(&self, space: u32, key: u64) -> Addr {
        self.slots.get(self.slot_of(space, key)).copied().unwrap_or(NONE)
    }

    /// The first block with this key for which `wanted` holds.
    #[inline(always)]
    pub fn find(&self, arena: &Arena, space: u32, key: u64, wanted: impl Fn(Addr) -> bool) -> Option<Addr> {
        let mut block = self.chain(space, key);
        while block != NONE {
            let keyed = arena.at::<Keyed>(block);
            if keyed.key == key && keyed.space == space && wanted(block) {
                return Some(block);
            }
            block = keyed.next;
        }
        None
    }

    /// Adds a block whose key and space are set.
    #[inline(always)]
    pub fn insert(&mut self, arena: &mut Arena, block: Addr) {
        self.blocks += 1;
        self.link(arena, block);
    }

    #[inline(always)]
    fn link(&mut self, arena: &mut Arena, block: Addr) {
        let keyed = arena.at_mut::<Keyed>(block);
        let slot = self.slot_of(keyed.space, keyed.key);
        let next = std::mem::replace(&mut self.slots[slot], block);
        (keyed.next, keyed.previous) = (next, NONE);
        // The words at `NONE` are spare, which saves a branch that can't be predicted.
        arena.at_mut::<Keyed>(next).previous = block;
    }

    #[inline(always)]
    pub fn remove(&mut self, arena: &mut Arena, block: Addr) {
        self.blocks -= 1;
        let keyed = *arena.at::<Keyed>(block);
        arena.at_mut::<Keyed>(keyed.next).previous = keyed.previous;
        if keyed.previous == NONE {
            let slot = self.slot_of(keyed.space, keyed.key);
            self.slots[slot] = keyed.next;
        } else {
            arena.at_mut::<Keyed>(keyed.previous).next = keyed.next;
        }
    }

    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.blocks * SLOTS_FOR_EACH_BLOCK > self.slots.len()
    }

    /// Adds the slots that recent insertions call for. At its cap, the table stays right and its chains get longer.
    #[inline(never)]
    pub fn rebalance(&mut self, arena: &mut Arena) {
        while self.is_crowded() && self.slots.push(NONE).is_ok() {
            (self.address, self.len) = (self.slots.as_mut_ptr().expose_provenance(), self.slots.len());
            let added = self.slots.len() - 1;
            if added > self.mask {
                (self.earlier_mask, self.mask) = (self.mask, self.mask * 2 + 1);
            }
            let mut block = std::mem::replace(&mut self.slots[added & self.earlier_mask], NONE);
            while block != NONE {
                let next = arena.at::<Keyed>(block).next;
                self.link(arena, block);
                block = next;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_found_while_the_table_grows_and_past_its_cap() {
        let mut arena = Arena::new(1 << 22, false).unwrap();
        let mut table = KeyTable::new(1 << 17, true).unwrap();
        let mut blocks = Vec::new();
        for key in 0..30_000 {
            let block = arena.alloc(3).unwrap();
            *arena.at_mut(block) = Keyed::new(7, key, 0);
            table.insert(&mut arena, block);
            table.rebalance(&mut arena);
            blocks.push(block);
        }
        blocks.iter().step_by(3).for_each(|&block| table.remove(&mut arena, block));
        for (key, &block) in blocks.iter().enumerate() {
            assert_eq!(table.find(&arena, 7, key as u64, |_| true), (key % 3 != 0).then_some(block));
            assert_eq!(table.find(&arena, 8, key as u64, |_| true), None);
        }
    }
}

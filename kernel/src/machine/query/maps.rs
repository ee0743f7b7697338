//! Maps from keys of several values to blocks, through the one key table.
//!
//! A map is the address of a chain of its entries. An entry is known by the address of its payload, and says itself
//! how large it is and which parts of its key are text.

use bytemuck::{Pod, Zeroable};

use super::rows::RowShape;
use crate::limits::KEY_PARTS_MAX;
use crate::machine::{Cell, Cx, Machine, bits};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, Arena, NONE, Pair, words_in};
use crate::store::chain::{self, Chain};
use crate::store::keys::{Keyed, mix};
use crate::tables::{Operand, Typed};

pub const MAP_SPACE: u32 = u32::MAX - 4;

/// The payload follows, and then the words of the key.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    keyed: Keyed,
    link: Pair,
    pub present: u16,
    counted: u16,
    /// The words of the payload in the low bits, and the parts of the key above them.
    sizes: u32,
}

const PARTS_SHIFT: u32 = 27;
pub const ENTRY_WORDS: u32 = words_in::<Entry>();
/// From the link to the payload.
const LINK_BEFORE: u32 = ENTRY_WORDS - words_in::<Keyed>();

#[derive(Clone, Copy, Default)]
pub struct Key {
    words: [u64; KEY_PARTS_MAX],
    len: u32,
    present: u16,
    counted: u16,
}

impl Key {
    #[inline(always)]
    pub fn push(&mut self, cell: Cell, counted: bool) {
        self.words[self.len as usize] = cell.word;
        self.present |= u16::from(cell.present) << self.len;
        self.counted |= u16::from(counted) << self.len;
        self.len += 1;
    }

    pub fn has_null(&self) -> bool {
        self.present.count_ones() < self.len
    }

    #[inline(always)]
    pub fn of_columns(arena: &Arena, shape: &RowShape, row: Addr, columns: &[u32]) -> Self {
        let mut key = Self::default();
        columns.iter().for_each(|&column| key.push(shape.cell(arena, row, column), shape.counted[column as usize]));
        key
    }

    #[inline(always)]
    fn words(&self) -> &[u64] {
        &self.words[..self.len as usize]
    }

    #[inline(always)]
    fn hash(&self, map: Addr) -> u64 {
        self.words().iter().fold(map.into(), |hash, &word| mix(hash, word))
    }
}

#[inline(always)]
fn payload(link: Addr) -> Option<Addr> {
    (link != NONE).then(|| link + LINK_BEFORE)
}

#[inline(always)]
pub fn oldest(arena: &Arena, map: Addr) -> Option<Addr> {
    payload(arena.at::<Chain>(map).oldest)
}

pub fn newest(arena: &Arena, map: Addr) -> Option<Addr> {
    payload(arena.at::<Chain>(map).newest)
}

pub fn newer(arena: &Arena, entry: Addr) -> Option<Addr> {
    payload(chain::newer(arena, entry - LINK_BEFORE))
}

pub fn older(arena: &Arena, entry: Addr) -> Option<Addr> {
    payload(chain::older(arena, entry - LINK_BEFORE))
}

pub fn entries(arena: &Arena, map: Addr) -> impl Iterator<Item = Addr> + Clone {
    chain::members(arena, map).map(|link| link + LINK_BEFORE)
}

#[inline(always)]
pub fn map_of(arena: &Arena, entry: Addr) -> Addr {
    arena.at::<Keyed>(entry - ENTRY_WORDS).owner
}

pub fn make_newest(arena: &mut Arena, entry: Addr) {
    let map = map_of(arena, entry);
    chain::remove(arena, map, entry - LINK_BEFORE);
    chain::push(arena, map, entry - LINK_BEFORE);
}

/// The parts of an entry's key, each with whether it is text.
pub fn key_of(arena: &Arena, entry: Addr) -> impl Iterator<Item = (Cell, bool)> {
    let Entry { present, counted, sizes, .. } = *arena.at(entry - ENTRY_WORDS);
    let words = arena.slice(entry + sizes % (1 << PARTS_SHIFT), sizes >> PARTS_SHIFT);
    words
        .iter()
        .enumerate()
        .map(move |(part, &word)| (Cell { word, present: present >> part & 1 != 0 }, counted >> part & 1 != 0))
}

impl<O: Observer> Machine<O> {
    #[inline(always)]
    pub(super) fn key(&mut self, parts: &[Typed]) -> Result<Key, Full> {
        let mut key = Key::default();
        for part in parts {
            key.push(self.value(&part.value, NONE)?, part.counted);
        }
        Ok(key)
    }

    /// A key that is only looked for.
    pub(super) fn sought_key(&mut self, parts: &[Operand]) -> Result<Key, Full> {
        let mut key = Key::default();
        for part in parts {
            key.push(self.value(part, NONE)?, false);
        }
        Ok(key)
    }

    #[inline(always)]
    pub(super) fn find_entry(&self, map: Addr, key: &Key) -> Option<Addr> {
        if key.len == 0 {
            return oldest(&self.arena, map);
        }
        let has_key = |block: Addr| {
            let Entry { keyed, present, sizes, .. } = *self.arena.at(block);
            let words = block + ENTRY_WORDS + sizes % (1 << PARTS_SHIFT);
            keyed.owner == map
                && present == key.present
                && (words..).zip(key.words()).all(|(at, &word)| self.arena.get(at) == word)
        };
        self.keys.find(&self.arena, MAP_SPACE, key.hash(map), has_key).map(|block| block + ENTRY_WORDS)
    }

    /// As `find_entry`, in a map whose keys have one part.
    #[inline(always)]
    pub(super) fn find_by_cell(&self, map: Addr, cell: Cell) -> Option<Addr> {
        let has_key = |block: Addr| {
            let Entry { keyed, present, sizes, .. } = *self.arena.at(block);
            keyed.owner == map
                && present == u16::from(cell.present)
                && self.arena.get(block + ENTRY_WORDS + sizes % (1 << PARTS_SHIFT)) == cell.word
        };
        self.keys.find(&self.arena, MAP_SPACE, mix(map.into(), cell.word), has_key).map(|block| block + ENTRY_WORDS)
    }

    /// Adds an entry whose payload is zeroed.
    #[inline(never)]
    pub(super) fn add_entry(&mut self, cx: &Cx, map: Addr, key: &Key, words: u32) -> Result<Addr, Full> {
        if words >> PARTS_SHIFT != 0 {
            return Err(Full);
        }
        let block = self.alloc_for(cx, ENTRY_WORDS + words + key.len)?;
        let (entry, sizes) = (block + ENTRY_WORDS, key.len << PARTS_SHIFT | words);
        *self.arena.at_mut(block) = Entry { present: key.present, counted: key.counted, sizes, ..Entry::zeroed() };
        self.insert_keyed(block, Keyed::new(MAP_SPACE, key.hash(map), map));
        chain::push(&mut self.arena, map, entry - LINK_BEFORE);
        self.arena.clear(entry, words);
        self.arena.slice_mut(entry + words, key.len).copy_from_slice(key.words());
        bits(key.counted).for_each(|part| self.retain(key.words[part as usize]));
        Ok(entry)
    }

    #[inline(always)]
    pub(super) fn entry(&mut self, cx: &Cx, map: Addr, key: &Key, words: u32) -> Result<Addr, Full> {
        self.find_entry(map, key).map_or_else(|| self.add_entry(cx, map, key, words), Ok)
    }

    pub(super) fn remove_entry(&mut self, cx: &Cx, entry: Addr) {
        let block = entry - ENTRY_WORDS;
        let Entry { keyed, counted, sizes, .. } = *self.arena.at(block);
        let words = sizes % (1 << PARTS_SHIFT);
        chain::remove(&mut self.arena, keyed.owner, entry - LINK_BEFORE);
        self.keys.remove(&mut self.arena, block);
        bits(counted).for_each(|part| self.release(self.arena.get(entry + words + part)));
        self.free_for(cx, block, ENTRY_WORDS + words + (sizes >> PARTS_SHIFT));
    }
}

//! A min-heap of frames, in the arena: the waits under one key by their thresholds, or timers by their deadlines.
//!
//! Each member keeps a link word, `Pair(heap, position)`, so it leaves in logarithmic time. Where all ranks are equal,
//! nothing is ever sifted, and the heap is a plain set.

use bytemuck::{Pod, Zeroable};

use super::arena::{Addr, Arena, Pair, words_in};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    pub rank: i64,
    pub frame: Addr,
    pub link: Addr,
}

/// A heap starts with room for one entry, in itself, since most keys never have a second.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Heap {
    pub len: u32,
    pub capacity: u32,
    pub entries: Addr,
    spare: u32,
    first: Entry,
}

/// With four, an entry's children share a cache line or two, and few entries have any.
pub const CHILDREN: u32 = 4;
pub const ENTRY_WORDS: u32 = words_in::<Entry>();

#[inline(always)]
pub fn init(arena: &mut Arena, heap: Addr) {
    let entries = heap + words_in::<Heap>() - ENTRY_WORDS;
    *arena.at_mut(heap) = Heap { capacity: 1, entries, ..Heap::zeroed() };
}

/// Frees the entries, if they have outgrown the heap's own words.
#[inline(always)]
pub fn free_entries(arena: &mut Arena, heap: Addr) {
    let Heap { capacity, entries, .. } = *arena.at(heap);
    if capacity > 1 {
        arena.free(entries, capacity * ENTRY_WORDS);
    }
}

/// Moves the entries into a larger block, which the heap then owns.
pub fn move_entries(arena: &mut Arena, heap: Addr, block: Addr, capacity: u32) {
    let Heap { len, entries, .. } = *arena.at(heap);
    arena.copy_large(entries, block, len * ENTRY_WORDS);
    free_entries(arena, heap);
    let header = arena.at_mut::<Heap>(heap);
    (header.entries, header.capacity) = (block, capacity);
}

#[inline(always)]
pub fn entry(arena: &Arena, entries: Addr, position: u32) -> Entry {
    *arena.at(entries + position * ENTRY_WORDS)
}

#[inline(always)]
fn place(arena: &mut Arena, entries: Addr, position: u32, entry: Entry) {
    *arena.at_mut(entries + position * ENTRY_WORDS) = entry;
    arena.at_mut::<Pair>(entry.link).1 = position;
}

#[inline(always)]
fn sift_up(arena: &mut Arena, entries: Addr, mut position: u32, rank: i64) -> u32 {
    while position > 0 {
        let parent = entry(arena, entries, (position - 1) / CHILDREN);
        if parent.rank <= rank {
            break;
        }
        place(arena, entries, position, parent);
        position = (position - 1) / CHILDREN;
    }
    position
}

/// Adds an entry to a heap that has room.
#[inline(always)]
pub fn insert(arena: &mut Arena, heap: Addr, new: Entry) {
    let header = arena.at_mut::<Heap>(heap);
    let (entries, position) = (header.entries, header.len);
    header.len += 1;
    arena.at_mut::<Pair>(new.link).0 = heap;
    let position = sift_up(arena, entries, position, new.rank);
    place(arena, entries, position, new);
}

/// Removes the entry at `hole`, and gives the number left.
#[inline(always)]
pub fn remove(arena: &mut Arena, heap: Addr, mut hole: u32) -> u32 {
    let header = arena.at_mut::<Heap>(heap);
    header.len -= 1;
    let (entries, len) = (header.entries, header.len);
    if hole < len {
        let last = entry(arena, entries, len);
        hole = sift_up(arena, entries, hole, last.rank);
        while hole < (len + CHILDREN - 2) / CHILDREN {
            // Past the end, the last entry stands in: it is the one that is moving, so it is never the smaller.
            let ranked = |child: u32| {
                let child = (hole * CHILDREN + child).min(len);
                (entry(arena, entries, child).rank, child)
            };
            let least = |a: (i64, u32), b: (i64, u32)| std::hint::select_unpredictable(b.0 < a.0, b, a);
            let child = least(least(ranked(1), ranked(2)), least(ranked(3), ranked(4))).1;
            let smaller = entry(arena, entries, child);
            if smaller.rank >= last.rank {
                break;
            }
            place(arena, entries, hole, smaller);
            hole = child;
        }
        place(arena, entries, hole, last);
    }
    len
}

/// Walks the entries of rank up to `limit`, with no stack, and looks at no more than four times as many.
pub struct Walk {
    entries: Addr,
    len: u32,
    limit: i64,
    next: Option<u64>,
}

impl Walk {
    #[inline(always)]
    pub fn new(arena: &Arena, heap: Addr, limit: i64) -> Self {
        let Heap { len, entries, .. } = *arena.at(heap);
        Self { entries, len, limit, next: Some(0) }
    }

    #[inline(always)]
    pub fn next(&mut self, arena: &Arena) -> Option<Addr> {
        while let Some(mut position) = self.next {
            if position < self.len.into() {
                let found = entry(arena, self.entries, position as u32);
                if found.rank <= self.limit {
                    self.next = (self.len > 1).then_some(position * u64::from(CHILDREN) + 1);
                    return Some(found.frame);
                }
            }
            // Climb while this is a last child, then cross to the next sibling.
            while position > 0 && (position.is_multiple_of(CHILDREN.into()) || position + 1 >= self.len.into()) {
                position = (position - 1) / u64::from(CHILDREN);
            }
            self.next = (position > 0).then_some(position + 1);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::keys::mix;

    #[test]
    fn a_walk_finds_just_the_entries_within_its_limit() {
        let mut arena = Arena::new(1 << 20, false).unwrap();
        let heap = arena.alloc(words_in::<Heap>()).unwrap();
        init(&mut arena, heap);
        let block = arena.alloc(512 * ENTRY_WORDS).unwrap();
        move_entries(&mut arena, heap, block, 512);
        let mut members: Vec<(Addr, i64)> = Vec::new();
        for round in 0..1500 {
            let random = mix(round, 1);
            if members.len() < 512 && (members.is_empty() || random % 5 < 3) {
                let (link, rank) = (arena.alloc(1).unwrap(), (random >> 8) as i64 % 50);
                insert(&mut arena, heap, Entry { rank, frame: link, link });
                members.push((link, rank));
            } else {
                let (link, _) = members.remove((random >> 8) as usize % members.len());
                let position = arena.at::<Pair>(link).1;
                assert_eq!(remove(&mut arena, heap, position) as usize, members.len());
            }
            let limit = (random >> 32) as i64 % 52 - 1;
            let mut walk = Walk::new(&arena, heap, limit);
            let mut found: Vec<Addr> = std::iter::from_fn(|| walk.next(&arena)).collect();
            found.sort_unstable();
            assert_eq!(found, members.iter().filter(|member| member.1 <= limit).map(|m| m.0).collect::<Vec<_>>());
        }
    }
}

//! The lists that repeats collect.
//!
//! A list is a block and a length. Copies share the block, and whichever holds all its elements may append in place,
//! so a repeat costs constant amortised time for each round. An empty list is null.

use bytemuck::{Pod, Zeroable};

use super::env::{clear_presence, read_slot, write_slot};
use super::{Cell, Cx, Machine, bits};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, Arena, words_in};
use crate::tables::{EnvShape, Gather, GatherFrom};
use crate::word;

/// After it comes a bit for each counted slot of an element, and then the elements.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct List {
    pub used: u32,
    pub capacity: u32,
    item_words: u32,
    items: Addr,
    /// The first site of the rule that it is charged to.
    site: u32,
    /// In the same place as held text's.
    references: u32,
}

#[inline]
pub fn list_item(arena: &Arena, list: u64, index: u32) -> Addr {
    let header = arena.at::<List>(word::address(list));
    header.items + index * header.item_words
}

impl<O: Observer> Machine<O> {
    /// Adds what the match at `from` holds of a tag to the tag's list in `to`.
    pub(super) fn gather(&mut self, cx: &Cx, gather: &Gather, from: Addr, to: Addr) -> Result<(), Full> {
        match &gather.from {
            GatherFrom::Event { marker, slots } => {
                if read_slot(&self.arena, from, *marker).present {
                    let item = self.append(cx, gather, to)?;
                    for &[slot, item_slot] in slots {
                        let cell = read_slot(&self.arena, from, slot);
                        write_slot(&mut self.arena, item, item_slot, cell);
                    }
                    self.retain_env(&gather.item, item);
                }
            }
            GatherFrom::List(slot) => {
                let inner = read_slot(&self.arena, from, *slot).word;
                for index in 0..word::list_len(inner) {
                    let item = self.append(cx, gather, to)?;
                    self.clone_env(&gather.item, list_item(&self.arena, inner, index), item);
                }
            }
        }
        Ok(())
    }

    /// Makes the list in `env` one longer, and gives the new element, which is all nulls.
    pub(super) fn append(&mut self, cx: &Cx, gather: &Gather, env: Addr) -> Result<Addr, Full> {
        let list = read_slot(&self.arena, env, gather.list).word;
        let (mut block, len) = (word::address(list), word::list_len(list));
        let header = *self.arena.at::<List>(block);
        if len == 0 || header.used != len || len == header.capacity {
            block = self.copy_list(cx, &gather.item, list)?;
            self.release(list);
        }
        self.arena.at_mut::<List>(block).used += 1;
        let longer = word::held_list(block, len + 1);
        write_slot(&mut self.arena, env, gather.list, Cell::of(longer));
        let item = list_item(&self.arena, longer, len);
        clear_presence(&mut self.arena, item, gather.item.words);
        Ok(item)
    }

    /// A copy with room to grow, and one reference.
    fn copy_list(&mut self, cx: &Cx, item: &EnvShape, list: u64) -> Result<Addr, Full> {
        let len = word::list_len(list);
        if len == word::LIST_LEN_MAX {
            return Err(Full);
        }
        let block = self.new_list(cx, item, (len * 2).clamp(4, word::LIST_LEN_MAX))?;
        self.arena.at_mut::<List>(block).used = len;
        for index in 0..len {
            self.clone_env(item, list_item(&self.arena, list, index), list_item(&self.arena, block.into(), index));
        }
        Ok(block)
    }

    /// An empty block with one reference.
    pub(super) fn new_list(&mut self, cx: &Cx, item: &EnvShape, capacity: u32) -> Result<Addr, Full> {
        let header_words = words_in::<List>() + item.words.div_ceil(64);
        let block_words =
            capacity.checked_mul(item.words).and_then(|words| words.checked_add(header_words)).ok_or(Full)?;
        let block = self.alloc_for(cx, block_words)?;
        let (items, site) = (block + header_words, cx.first_site);
        *self.arena.at_mut(block) = List { used: 0, capacity, item_words: item.words, items, site, references: 1 };
        self.held += 1;
        let counted = self.arena.slice_mut(block + words_in::<List>(), item.words.div_ceil(64));
        counted.fill(0);
        item.counted.iter().for_each(|slot| counted[*slot as usize / 64] |= 1 << (slot % 64));
        Ok(block)
    }

    pub(super) fn free_list(&mut self, block: Addr) {
        let list = *self.arena.at::<List>(block);
        for group in 0..list.item_words.div_ceil(64) {
            for bit in bits(self.arena.get(block + words_in::<List>() + group)) {
                for index in 0..list.used {
                    self.release(read_slot(&self.arena, list.items + index * list.item_words, group * 64 + bit).word);
                }
            }
        }
        if let Some(wiring) = self.wiring.upgrade() {
            let cx = wiring.cx(self.sites[list.site as usize].rule);
            self.free_for(cx, block, list.items - block + list.capacity * list.item_words);
        }
    }
}

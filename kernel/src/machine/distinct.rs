//! `every-distinct`. As in Esper, each copy of the sub-pattern owns a set of keys: the copy started by a match inherits
//! it, and the copy started by a failure has none.
//!
//! A set is a queue of keys, oldest first, each also in the key table. Expired keys are dropped at the next match.

use bytemuck::{Pod, Zeroable};

use super::frames::env_of;
use super::{Cell, Cx, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::agenda::NEVER;
use crate::store::arena::{Addr, NONE, Pair, words_in};
use crate::store::keys::{Keyed, mix};
use crate::tables::{Distinct, Node};

const DISTINCT_SPACE: u32 = u32::MAX - 1;
/// Expired keys that one match drops. More than one, so that the set shrinks; few, so that no match pays for a sweep.
const DROPS_FOR_EACH_MATCH: usize = 4;

/// Two words follow for each part of the key: its value, and its flags.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Key {
    keyed: Keyed,
    expires: i64,
    newer: Addr,
    parts: u32,
}

const PRESENT: u64 = 1;
const COUNTED: u64 = 2;

fn key_words(parts: u32) -> u32 {
    words_in::<Key>() + 2 * parts
}

fn key_part(cell: Cell, counted: bool) -> [u64; 2] {
    [cell.word, u64::from(cell.present) * PRESENT + u64::from(counted) * COUNTED]
}

fn set_word(node: &Node, frame: Addr) -> Addr {
    frame + node.frame_words - 1
}

impl<O: Observer> Machine<O> {
    pub(super) fn distinct_matched(
        &mut self,
        cx: &Cx,
        distinct: &Distinct,
        frame: Addr,
        copy: Addr,
        env: Addr,
    ) -> Result<(), Full> {
        let node_id = self.frame(copy).node;
        let node = cx.node(node_id);
        let set = self.set_of(cx, node, copy)?;
        self.drop_expired(cx, set);
        let is_new = self.add_key(cx, distinct, set, env)?;

        let next = self.new_frame(cx, node_id, frame, env_of(frame))?;
        if self.is_running(copy) {
            let clone = self.set_of(cx, node, next)?;
            self.copy_keys(cx, set, clone)?;
        } else {
            self.arena.set(set_word(node, next), set.into());
            self.arena.set(set_word(node, copy), NONE.into());
        }
        self.begin(cx, node, next)?;
        if !is_new {
            self.note_dropped(cx, frame, env);
        }
        if is_new && self.is_running(frame) { self.matched(cx, frame, env, false) } else { Ok(()) }
    }

    pub(super) fn set_of(&mut self, cx: &Cx, node: &Node, frame: Addr) -> Result<Addr, Full> {
        if self.arena.get(set_word(node, frame)) as Addr == NONE {
            let set = self.alloc_for(cx, 1)?;
            self.arena.set(set, 0);
            self.arena.set(set_word(node, frame), set.into());
        }
        Ok(self.arena.get(set_word(node, frame)) as Addr)
    }

    fn parts(&self, key: Addr) -> &[u64] {
        self.arena.slice(key + words_in::<Key>(), 2 * self.arena.at::<Key>(key).parts)
    }

    /// Says whether the match's key is new, and adds it if so.
    fn add_key(&mut self, cx: &Cx, distinct: &Distinct, set: Addr, env: Addr) -> Result<bool, Full> {
        let period = self.count(distinct.expiry.as_ref(), env)?;
        let parts = distinct.keys.len() as u32;
        let key = self.alloc_for(cx, key_words(parts))?;
        let expires = period.map_or(NEVER, |period| self.clock.saturating_add(period));
        *self.arena.at_mut(key) = Key { expires, parts, ..Key::zeroed() };
        let filled = (key + words_in::<Key>()..).step_by(2).zip(&distinct.keys).try_for_each(|(at, part)| {
            let cell = self.value(&part.value, env)?;
            *self.arena.at_mut(at) = key_part(cell, part.counted);
            Ok(())
        });
        let is_live_twin = |other| {
            let Key { keyed, expires, .. } = *self.arena.at(other);
            keyed.owner == set && (expires > self.clock || expires == NEVER) && self.parts(other) == self.parts(key)
        };
        let is_new = filled.is_ok()
            && self.keys.find(&self.arena, DISTINCT_SPACE, self.hash_key(set, key), is_live_twin).is_none();
        if is_new {
            self.enqueue_key(set, key);
        } else {
            self.free_for(cx, key, key_words(parts));
        }
        filled.map(|()| is_new)
    }

    fn hash_key(&self, set: Addr, key: Addr) -> u64 {
        self.parts(key).iter().fold(set.into(), |hash, &word| mix(hash, word))
    }

    fn for_each_reference(&mut self, key: Addr, count: fn(&mut Self, u64)) {
        for part in 0..self.arena.at::<Key>(key).parts {
            let [value, flags] = *self.arena.at::<[u64; 2]>(key + key_words(part));
            if flags & COUNTED != 0 {
                count(self, value);
            }
        }
    }

    fn enqueue_key(&mut self, set: Addr, key: Addr) {
        self.insert_keyed(key, Keyed::new(DISTINCT_SPACE, self.hash_key(set, key), set));
        self.for_each_reference(key, Self::retain);
        self.arena.at_mut::<Key>(key).newer = NONE;
        let Pair(oldest, newest) = *self.arena.at(set);
        if oldest == NONE {
            *self.arena.at_mut(set) = Pair(key, key);
        } else {
            self.arena.at_mut::<Key>(newest).newer = key;
            self.arena.at_mut::<Pair>(set).1 = key;
        }
    }

    fn copy_keys(&mut self, cx: &Cx, from: Addr, to: Addr) -> Result<(), Full> {
        let mut key = self.arena.at::<Pair>(from).0;
        while key != NONE {
            let Key { newer, parts, .. } = *self.arena.at(key);
            let copy = self.alloc_for(cx, key_words(parts))?;
            self.arena.copy(key, copy, key_words(parts));
            self.enqueue_key(to, copy);
            key = newer;
        }
        Ok(())
    }

    /// Drops the oldest key, if there is one that expires by `time`.
    fn drop_oldest_key(&mut self, cx: &Cx, set: Addr, time: i64) -> bool {
        let key = self.arena.at::<Pair>(set).0;
        let Key { expires, newer, parts, .. } = *self.arena.at(key);
        let drops = key != NONE && expires <= time;
        if drops {
            self.arena.at_mut::<Pair>(set).0 = newer;
            self.for_each_reference(key, Self::release);
            self.keys.remove(&mut self.arena, key);
            self.free_for(cx, key, key_words(parts));
        }
        drops
    }

    fn drop_expired(&mut self, cx: &Cx, set: Addr) {
        for _ in 0..DROPS_FOR_EACH_MATCH {
            self.drop_oldest_key(cx, set, self.clock.min(NEVER - 1));
        }
    }

    pub(super) fn shed_key(&mut self, cx: &Cx, node: &Node, frame: Addr) -> bool {
        let set = self.arena.get(set_word(node, frame)) as Addr;
        set != NONE && self.drop_oldest_key(cx, set, NEVER)
    }

    /// A frame's keys, oldest first, each with when it expires. `None` if the frame has no set.
    pub(super) fn keys_of(&self, node: &Node, frame: Addr) -> Option<Vec<(i64, Vec<Cell>)>> {
        let set = Some(self.arena.get(set_word(node, frame)) as Addr).filter(|&set| set != NONE)?;
        let keys =
            std::iter::successors(Some(self.arena.at::<Pair>(set).0), |&key| Some(self.arena.at::<Key>(key).newer));
        let cells = |key| self.parts(key).chunks(2).map(|part| Cell::new(part[0], part[1] & PRESENT != 0)).collect();
        Some(keys.take_while(|&key| key != NONE).map(|key| (self.arena.at::<Key>(key).expires, cells(key))).collect())
    }

    pub(super) fn restore_key(&mut self, cx: &Cx, set: Addr, expires: i64, parts: &[(Cell, bool)]) -> Result<(), Full> {
        let key = self.alloc_for(cx, key_words(parts.len() as u32))?;
        *self.arena.at_mut(key) = Key { expires, parts: parts.len() as u32, ..Key::zeroed() };
        (0..)
            .zip(parts)
            .for_each(|(at, &(cell, counted))| *self.arena.at_mut(key + key_words(at)) = key_part(cell, counted));
        self.enqueue_key(set, key);
        Ok(())
    }

    pub(super) fn forget_keys(&mut self, cx: &Cx, node: &Node, frame: Addr) {
        let set = self.arena.get(set_word(node, frame)) as Addr;
        if set != NONE {
            while self.drop_oldest_key(cx, set, NEVER) {}
            self.free_for(cx, set, 1);
        }
    }
}

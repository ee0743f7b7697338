//! Environments: the captured values of a partial match. `EnvShape` gives their form.

use super::{Cell, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, Arena};
use crate::store::keys::Keyed;
use crate::tables::{BIRTH, Capture, EnvShape};
use crate::word;

/// The birth of a match that no event or timer has moved yet.
pub const UNBORN: u64 = u64::MAX;

#[inline(always)]
fn is_present(arena: &Arena, env: Addr, slot: u32) -> bool {
    arena.get(env + (slot & !63)) >> (slot & 63) & 1 != 0
}

#[inline(always)]
pub fn read_slot(arena: &Arena, env: Addr, slot: u32) -> Cell {
    if is_present(arena, env, slot) { Cell::of(arena.get(env + slot)) } else { Cell::NULL }
}

/// Overwrites a slot, and counts no reference.
#[inline(always)]
pub fn write_slot(arena: &mut Arena, env: Addr, slot: u32, cell: Cell) {
    let presence = env + (slot & !63);
    arena.set(env + slot, cell.word);
    arena.set(presence, arena.get(presence) & !(1 << (slot & 63)) | u64::from(cell.present) << (slot & 63));
}

/// As `write_slot`, and gives what was there.
#[inline(always)]
pub fn swap_slot(arena: &mut Arena, env: Addr, slot: u32, cell: Cell) -> Cell {
    let old = read_slot(arena, env, slot);
    write_slot(arena, env, slot, cell);
    old
}

#[inline(always)]
pub fn clear_presence(arena: &mut Arena, env: Addr, words: u32) {
    arena.set(env, 0);
    if words > 64 {
        clear_later_presence(arena, env, words);
    }
}

#[inline(never)]
fn clear_later_presence(arena: &mut Arena, env: Addr, words: u32) {
    (64..words).step_by(64).for_each(|presence| arena.set(env + presence, 0));
}

/// Makes `env` hold nothing.
#[inline(always)]
pub fn init(arena: &mut Arena, env: Addr, shape: &EnvShape) {
    clear_presence(arena, env, shape.words);
    arena.set(env + BIRTH, UNBORN);
}

/// Makes the match at `env` at least as old as `birth`.
#[inline(always)]
pub fn date(arena: &mut Arena, env: Addr, birth: u64) {
    arena.set(env + BIRTH, arena.get(env + BIRTH).min(birth));
}

impl<O: Observer> Machine<O> {
    #[inline(always)]
    pub(super) fn retain_env(&mut self, shape: &EnvShape, env: Addr) {
        if self.held != 0 {
            self.retain_slots(shape, env);
        }
    }

    #[inline(never)]
    fn retain_slots(&mut self, shape: &EnvShape, env: Addr) {
        shape.counted.iter().for_each(|&slot| self.retain(read_slot(&self.arena, env, slot).word));
    }

    #[inline(always)]
    pub(super) fn release_env(&mut self, shape: &EnvShape, env: Addr) {
        if self.held != 0 {
            self.release_slots(shape, env);
        }
    }

    #[inline(never)]
    fn release_slots(&mut self, shape: &EnvShape, env: Addr) {
        shape.counted.iter().for_each(|&slot| self.release(read_slot(&self.arena, env, slot).word));
    }

    /// Fills fresh words with a copy of `from`.
    #[inline(always)]
    pub(super) fn clone_env(&mut self, shape: &EnvShape, from: Addr, to: Addr) {
        self.arena.copy(from, to, shape.words);
        self.retain_env(shape, to);
    }

    #[inline(always)]
    pub(super) fn store(&mut self, env: Addr, slot: u32, cell: Cell, counted: bool) {
        if self.held != 0 && counted {
            self.count_replacement(env, slot, cell.word);
        }
        write_slot(&mut self.arena, env, slot, cell);
    }

    #[inline(never)]
    pub(super) fn count_replacement(&mut self, env: Addr, slot: u32, word: u64) {
        self.retain(word);
        self.release(read_slot(&self.arena, env, slot).word);
    }

    /// As `store`, where only the shape says whether the slot is counted.
    pub(super) fn store_in(&mut self, shape: &EnvShape, env: Addr, slot: u32, cell: Cell) {
        let counted = self.held != 0 && shape.counted.binary_search(&slot).is_ok();
        self.store(env, slot, cell, counted);
    }

    #[inline(always)]
    pub(super) fn capture(&mut self, captures: &[Capture], env: Addr) -> Result<(), Full> {
        for capture in captures {
            let cell = self.value(&capture.value, env)?;
            self.store(env, capture.slot, cell, capture.counted);
        }
        Ok(())
    }

    /// Counts one more reference, if this text or list word is one.
    #[inline(always)]
    pub(super) fn retain(&mut self, word: u64) {
        if word::is_held(word) {
            self.arena.at_mut::<Keyed>(word::address(word)).owner += 1;
        }
    }

    #[inline(always)]
    pub(super) fn release(&mut self, word: u64) {
        if word::is_held(word) {
            self.release_held(word);
        }
    }

    #[inline(never)]
    fn release_held(&mut self, word: u64) {
        let block = word::address(word);
        let references = &mut self.arena.at_mut::<Keyed>(block).owner;
        *references -= 1;
        if *references == 0 {
            self.held -= 1;
            if word::is_list(word) { self.free_list(block) } else { self.free_text(block) }
        }
    }

    /// Takes over a reference, and gives it back when the step ends.
    pub(crate) fn lend(&mut self, word: u64) -> Result<Cell, Full> {
        if word::is_held(word) {
            self.unsettled = true;
            self.loans.push(word).inspect_err(|_| self.release(word))?;
        }
        Ok(Cell::of(word))
    }

    #[inline(always)]
    pub(super) fn repay_loans(&mut self, keep: usize) {
        while self.loans.len() > keep
            && let Some(word) = self.loans.pop()
        {
            self.release(word);
        }
    }
}

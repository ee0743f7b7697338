//! `and`, where it doesn't fit in an automaton: it remembers its operands' matches, and pairs each new one with them.
//!
//! The frame's own words are its counts, two words for each operand, and an environment in which to merge. That one
//! only borrows: the matches that it is made of outlive the step.

use bytemuck::{Pod, Zeroable};

use super::env::{date, read_slot, write_slot};
use super::frames::env_of;
use super::{Cx, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE, words_in};
use crate::tables::{AndOperand, BIRTH, Node};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Counts {
    /// Operands that can still match. A `not` isn't one.
    pub running: u32,
    /// Operands with no match yet. A `not` matches once it has started.
    pub unmatched: u32,
}

/// An operand's matches, oldest first. Each is the address of the next, then an environment.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Memory {
    oldest: Addr,
    newest: Addr,
    cursor: Addr,
    pub has_matched: u32,
}

pub fn memory_of(cx: &Cx, frame: Addr, position: usize) -> Addr {
    cx.own(frame) + words_in::<Counts>() + position as u32 * words_in::<Memory>()
}

impl<O: Observer> Machine<O> {
    pub(super) fn begin_and(&mut self, cx: &Cx, node: &Node, operands: &[AndOperand], frame: Addr) -> Result<(), Full> {
        let running = operands.iter().filter(|operand| !operand.negated).count() as u32;
        *self.arena.at_mut(cx.own(frame)) = Counts { running, unmatched: operands.len() as u32 };
        for (position, operand) in operands.iter().enumerate() {
            self.start_child(cx, node, position, frame)?;
            if operand.negated && self.is_running(frame) {
                self.arena.at_mut::<Counts>(cx.own(frame)).unmatched -= 1;
                self.pair(cx, operands, frame, position, env_of(frame))?;
            }
        }
        Ok(())
    }

    pub(super) fn operand_matched(
        &mut self,
        cx: &Cx,
        operands: &[AndOperand],
        frame: Addr,
        position: usize,
        env: Addr,
        last: bool,
    ) -> Result<(), Full> {
        if operands[position].negated {
            return if last { self.failed(cx, frame) } else { Ok(()) };
        }
        let memory = memory_of(cx, frame, position);
        let first = std::mem::replace(&mut self.arena.at_mut::<Memory>(memory).has_matched, 1) == 0;
        let counts = self.arena.at_mut::<Counts>(cx.own(frame));
        // Beside a `not`, only `@DiscardPartialsOnMatch` reads what is remembered.
        let others_can_match = counts.running > 1 || cx.discards() && operands.iter().any(|operand| operand.negated);
        counts.unmatched -= u32::from(first);
        counts.running -= u32::from(last);
        if others_can_match || counts.unmatched > 0 {
            let copy = self.remember(cx, memory)?;
            self.clone_env(&cx.rule.env, env, copy);
        }
        self.pair(cx, operands, frame, position, env)
    }

    /// Adds a match to an operand's memory, and gives the words for its environment.
    pub(super) fn remember(&mut self, cx: &Cx, memory: Addr) -> Result<Addr, Full> {
        let block = self.alloc_for(cx, 1 + cx.rule.env.words)?;
        self.arena.set(block, NONE.into());
        match std::mem::replace(&mut self.arena.at_mut::<Memory>(memory).newest, block) {
            NONE => self.arena.at_mut::<Memory>(memory).oldest = block,
            newest => self.arena.set(newest, block.into()),
        }
        Ok(block + 1)
    }

    /// Reports a new match of one operand with each choice of the others' matches, the leftmost changing slowest.
    fn pair(&mut self, cx: &Cx, operands: &[AndOperand], frame: Addr, new: usize, env: Addr) -> Result<(), Full> {
        let Counts { running, unmatched } = *self.arena.at(cx.own(frame));
        if unmatched > 0 {
            return Ok(());
        }
        let others = || (0..operands.len()).filter(|&position| position != new && !operands[position].negated);
        for position in others() {
            let memory = self.arena.at_mut::<Memory>(memory_of(cx, frame, position));
            memory.cursor = memory.oldest;
        }
        let merged = memory_of(cx, frame, operands.len());
        loop {
            self.arena.copy(env_of(frame), merged, cx.rule.env.words);
            for (position, operand) in operands.iter().enumerate().filter(|(_, operand)| !operand.negated) {
                let chosen = self.arena.at::<Memory>(memory_of(cx, frame, position)).cursor + 1;
                self.merge(operand, if position == new { env } else { chosen }, merged);
            }
            let more = others().rev().any(|position| self.turn(memory_of(cx, frame, position)));
            let last = running == 0 && !more;
            if self.holds(operands.last().and_then(|operand| operand.test.as_ref()), merged)? {
                self.matched(cx, frame, merged, last)?;
            } else {
                self.note_dropped(cx, frame, merged);
                last.then(|| self.failed(cx, frame)).transpose()?;
            }
            if !more || !self.is_running(frame) {
                return Ok(());
            }
        }
    }

    fn merge(&mut self, operand: &AndOperand, from: Addr, to: Addr) {
        let birth = self.arena.get(from + BIRTH);
        date(&mut self.arena, to, birth);
        for &slot in &operand.slots {
            let cell = read_slot(&self.arena, from, slot);
            write_slot(&mut self.arena, to, slot, cell);
        }
    }

    /// Moves a cursor on, and says whether it got to a newer match rather than back to the oldest.
    fn turn(&mut self, memory: Addr) -> bool {
        let Memory { oldest, cursor, .. } = *self.arena.at(memory);
        let next = self.arena.get(cursor) as Addr;
        self.arena.at_mut::<Memory>(memory).cursor = if next == NONE { oldest } else { next };
        next != NONE
    }

    /// The environments of the matches that an `and` remembers.
    pub(super) fn remembered(&self, cx: &Cx, operands: usize, frame: Addr) -> impl Iterator<Item = Addr> {
        (0..operands).flat_map(move |position| self.matches_in(memory_of(cx, frame, position)))
    }

    pub(super) fn matches_in(&self, memory: Addr) -> impl Iterator<Item = Addr> + Clone {
        let some = |block: Addr| (block != NONE).then_some(block);
        let oldest = some(self.arena.at::<Memory>(memory).oldest);
        std::iter::successors(oldest, move |&block| some(self.arena.get(block) as Addr)).map(|block| block + 1)
    }

    pub(super) fn forget_matches(&mut self, cx: &Cx, operands: &[AndOperand], frame: Addr) {
        for position in 0..operands.len() {
            let mut block = self.arena.at::<Memory>(memory_of(cx, frame, position)).oldest;
            while block != NONE {
                let next = self.arena.get(block) as Addr;
                self.release_env(&cx.rule.env, block + 1);
                self.free_for(cx, block, 1 + cx.rule.env.words);
                block = next;
            }
        }
    }
}

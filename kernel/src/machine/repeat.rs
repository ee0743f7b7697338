//! `[n] P` and `[low:high] P until U`. The lists grow in the frame's own environment, which becomes the match.

use bytemuck::{Pod, Zeroable};

use super::env::{date, read_slot};
use super::frames::env_of;
use super::{Cell, Cx, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{BIRTH, Gather, GatherFrom, Node, Operand};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rounds {
    done: i64,
    low: i64,
    high: i64,
}

impl<O: Observer> Machine<O> {
    pub(super) fn begin_repeat(
        &mut self,
        cx: &Cx,
        node: &Node,
        [low, high]: [&Option<Operand>; 2],
        lists: &[Gather],
        frame: Addr,
    ) -> Result<(), Full> {
        let low = self.count(low.as_ref(), env_of(frame))?.unwrap_or(0);
        let high = self.count(high.as_ref(), env_of(frame))?.unwrap_or(i64::MAX);
        *self.arena.at_mut(cx.own(frame)) = Rounds { done: 0, low, high };
        for gather in lists {
            // The same tag may have been bound before the repeat.
            self.store(env_of(frame), gather.list, Cell::NULL, true);
            if let GatherFrom::Event { marker, .. } = gather.from {
                self.store(env_of(frame), marker, Cell::NULL, false);
            }
        }
        if node.children.len() > 1 {
            self.start_child(cx, node, 1, frame)?;
        }
        if high > 0 { self.start_child(cx, node, 0, frame) } else { Ok(()) }
    }

    pub(super) fn round_matched(
        &mut self,
        cx: &Cx,
        node: &Node,
        lists: &[Gather],
        frame: Addr,
        env: Addr,
        last: bool,
    ) -> Result<(), Full> {
        lists.iter().try_for_each(|gather| self.gather(cx, gather, env, env_of(frame)))?;
        let birth = self.arena.get(env + BIRTH);
        date(&mut self.arena, env_of(frame), birth);
        let rounds = self.arena.at_mut::<Rounds>(cx.own(frame));
        rounds.done += 1;
        if rounds.done < rounds.high {
            return if last { self.start_child(cx, node, 0, frame) } else { Ok(()) };
        }
        if rounds.low == rounds.high {
            return self.matched(cx, frame, env_of(frame), true);
        }
        // Only `until` can end it now. The round's copy, if it still runs, is the newer child.
        let newest = self.frame(frame).child;
        if newest != NONE && self.frame(newest).node == node.children[0] {
            self.stop(cx, newest);
        }
        Ok(())
    }

    pub(super) fn until_matched(&mut self, cx: &Cx, ending: &[u32], frame: Addr, env: Addr) -> Result<(), Full> {
        let Rounds { done, low, .. } = *self.arena.at(cx.own(frame));
        if done < low {
            return self.failed(cx, frame);
        }
        let birth = self.arena.get(env + BIRTH);
        date(&mut self.arena, env_of(frame), birth);
        for &slot in ending {
            self.store_in(&cx.rule.env, env_of(frame), slot, read_slot(&self.arena, env, slot));
        }
        self.matched(cx, frame, env_of(frame), true)
    }
}

//! Fetches the state that a block of records will need, before their sliders run.
//!
//! One event's state is a chain of cache misses. Each pass here takes one link for every record, so the misses of a
//! block overlap. Nothing here changes any state.

use super::instances::GROUPS;
use super::slider::{Extent, Slider, Sliders};
use super::windows::ROWS;
use crate::machine::feed::Sorted;
use crate::machine::{Cell, Machine, bits};
use crate::observer::Observer;
use crate::simd::{self, Block};
use crate::store::arena::{Addr, NONE};
use crate::store::chain::{self, Chain};
use crate::tables::{AggregateKind, Operand};

const LINE_WORDS: usize = 8;

/// An event, and as much of its state as has been found.
#[derive(Clone, Copy)]
struct Coming<'a> {
    slider: &'a Slider,
    key: Option<Cell>,
    pane: Addr,
    group: Addr,
}

impl<O: Observer> Machine<O> {
    #[inline(never)]
    pub(in crate::machine) fn warm_sliders(
        &mut self,
        sorted: Sorted<'_>,
        sliders: &Sliders,
        first: usize,
        block: Block<'_>,
    ) {
        let mut all = [None; u64::BITS as usize];
        let all = &mut all[..block.woken.count_ones() as usize];
        for (coming, index) in all.iter_mut().zip(bits(block.woken)) {
            let Some(class) = block.class(index) else { continue };
            self.load_classed(&sorted.port.loaders, sorted.record(first + index as usize).bytes);
            let Some([slider, ..]) = sliders.woken(&self.regs, class) else { continue };
            let key = slider.recipe.key.and_then(|column| match slider.recipe.fed[column as usize] {
                Operand::Reg(reg) => Some(self.regs[reg as usize]),
                _ => None,
            });
            *coming = Some(Coming { slider, key, pane: NONE, group: NONE });
        }
        for coming in all.iter_mut().flatten() {
            let state = &self.rules[coming.slider.id as usize];
            (coming.pane, coming.group) = match coming.key {
                _ if state.halted => (NONE, NONE),
                Some(key) => (state.pane, self.likely_entry(state.instance + GROUPS, key)),
                None => (state.pane, state.group),
            };
            self.arena.prefetch(coming.pane + ROWS);
            self.arena.prefetch(coming.pane + ROWS + 3);
            let [from, to] = coming.slider.recipe.group_span;
            let words = coming.group.wrapping_add_signed(from)..coming.group.wrapping_add_signed(to);
            words
                .step_by(LINE_WORDS)
                .chain([coming.group.wrapping_add_signed(to)])
                .for_each(|word| self.arena.prefetch(word));
            simd::prefetch(std::ptr::from_ref(&coming.slider.account.rows).cast());
        }
        for &Coming { slider, pane, group, .. } in all.iter().flatten().filter(|it| it.pane != NONE) {
            self.prefetch_ends(pane + ROWS);
            for (_, _, at) in
                slider.recipe.aggregates.iter().filter(|(it, ..)| matches!(it.kind, AggregateKind::Queue(_)))
            {
                self.prefetch_ends(group + at);
            }
        }
        for &Coming { slider, pane, .. } in all.iter().flatten().filter(|it| it.pane != NONE) {
            if let Extent::Length(_) = slider.recipe.extent {
                self.arena.prefetch(chain::newer(&self.arena, self.arena.at::<Chain>(pane + ROWS).oldest));
            }
        }
    }

    /// The address may be a wrong guess, and lie anywhere.
    #[inline(always)]
    fn prefetch_ends(&self, chain: Addr) {
        if self.arena.has(chain) {
            let Chain { oldest, newest, .. } = *self.arena.at(chain);
            [oldest, newest, newest.wrapping_add(3)].into_iter().for_each(|word| self.arena.prefetch(word));
        }
    }
}

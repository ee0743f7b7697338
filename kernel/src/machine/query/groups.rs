//! The groups of a `select`. One with no `group by` has a single group.

use bytemuck::{Pod, Zeroable};

use super::Qx;
use super::instances::{GROUPS, NEXT_SWEEP};
use super::maps;
use crate::machine::Machine;
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE, words_in};
use crate::tables::{Grouping, RateMode};

/// Its aggregates follow.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Group {
    /// When it last saw an event, if idle groups are reclaimed.
    pub touched_at: i64,
    /// For `output first`: when it last gave a row, or the events of each side since.
    pub passed: [i64; 2],
    /// For `output last` and `all`: its rows of each side that wait for the tick.
    pub waiting: [Addr; 2],
    pub sample: Addr,
    pub has_passed: u16,
    /// It has changed since the last tick.
    pub is_fresh: u16,
    /// One past where its last tuple of the update is listed, or zero between updates.
    pub last_tuple: u32,
    /// For `output first`, its events of each side in this update.
    pub events: [u16; 2],
    pub count: u64,
}

pub const AGGREGATES: u32 = words_in::<Group>();

impl<O: Observer> Machine<O> {
    #[inline(always)]
    pub(super) fn group(&mut self, group: Addr) -> &mut Group {
        self.arena.at_mut(group)
    }

    /// The group of the loaded rows.
    #[inline(always)]
    pub(super) fn group_for(&mut self, q: Qx<'_>, grouping: &Grouping, instance: Addr) -> Result<Addr, Full> {
        if grouping.keys.is_empty()
            && let Some(only) = maps::oldest(&self.arena, instance + GROUPS)
        {
            return Ok(only);
        }
        let key = self.key(&grouping.keys)?;
        self.entry(q.cx, instance + GROUPS, &key, AGGREGATES + q.plan.group_words)
    }

    pub(super) fn reclaim_groups(&mut self, q: Qx<'_>, grouping: &Grouping, instance: Addr) {
        let Some(reclaim) = grouping.reclaim.filter(|&reclaim| self.is_sweep_due(reclaim, instance + NEXT_SWEEP))
        else {
            return;
        };
        while let Some(group) = maps::oldest(&self.arena, instance + GROUPS)
            && self.clock.saturating_sub(self.group(group).touched_at) > reclaim.age_ns
            && self.group(group).is_fresh == 0
        {
            self.free_group(q, grouping, group);
        }
    }

    /// Keeps the loaded registers that the group's rows at a tick will read.
    pub(super) fn take_sample(&mut self, q: Qx<'_>, grouping: &Grouping, group: Addr) -> Result<(), Full> {
        let row = self.blank_row(q.cx, &q.plan.sample)?;
        for (column, load) in (0..).zip(&grouping.sample) {
            self.fill_column(&q.plan.sample, row, column, self.regs[load.reg as usize]);
        }
        if let old @ 1.. = std::mem::replace(&mut self.group(group).sample, row) {
            self.free_columns(q.cx, &q.plan.sample, old);
        }
        Ok(())
    }

    /// Loads all that a row of the group reads, with no event at hand.
    pub(super) fn load_group(&mut self, q: Qx<'_>, grouping: &Grouping, group: Addr) {
        if let sample @ 1.. = self.group(group).sample {
            for (column, &load) in (0..).zip(&grouping.sample) {
                self.set_register(load, q.plan.sample.cell(&self.arena, sample, column));
            }
        }
        self.load_aggregates(q.cx, &grouping.aggregates, group + AGGREGATES);
    }

    /// Frees a group that has no rows, unless the output clause remembers it.
    #[inline(never)]
    pub(super) fn drop_if_empty(&mut self, q: Qx<'_>, grouping: &Grouping, group: Addr) {
        let Group { count: 0, is_fresh, .. } = *self.group(group) else { return };
        if grouping.keys.is_empty() {
            return;
        }
        if is_fresh != 0 || matches!(q.table.select.mode(), Some(RateMode::All | RateMode::First)) {
            self.clear_aggregates(q.cx, &grouping.aggregates, group + AGGREGATES);
        } else {
            self.free_group(q, grouping, group);
        }
    }

    pub(super) fn free_group(&mut self, q: Qx<'_>, grouping: &Grouping, group: Addr) {
        let Group { waiting, sample, .. } = *self.group(group);
        for (row, shape) in [(waiting[0], &q.plan.staged), (waiting[1], &q.plan.staged), (sample, &q.plan.sample)] {
            if row != NONE {
                self.free_columns(q.cx, shape, row);
            }
        }
        self.clear_aggregates(q.cx, &grouping.aggregates, group + AGGREGATES);
        self.remove_entry(q.cx, group);
    }
}

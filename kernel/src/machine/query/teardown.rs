//! Frees a query's state a piece at a time.

use super::instances::{GROUPS, STAGED, THROTTLED};
use super::plan::{CHAIN_WORDS, ring_words};
use super::windows::{BATCH, ROWS, Vx};
use super::{Qx, maps};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::store::arena::{Addr, NONE};
use crate::store::chain::Chain;
use crate::store::tree;
use crate::tables::{PANES_SITE, TICKS_SITE, Tracking};

impl<O: Observer> Machine<O> {
    /// Gives false if the query has nothing left.
    pub(in crate::machine) fn reap_query(&mut self, q: Qx<'_>) -> bool {
        let base = self.base(q);
        if base == NONE {
            return false;
        }
        if let Some(instance) = maps::oldest(&self.arena, base) {
            self.free_piece(q, instance);
        } else if !self.free_tracked(q, base, false) {
            self.free_for(q.cx, base, q.plan.base_words);
            let state = &mut self.rules[q.cx.id as usize];
            state.roots = NONE;
            for row in 0..std::mem::take(&mut state.reserved) {
                let words = q.plan.views[0].shape.words;
                self.arena.free(state.reserve + row * words, words);
            }
        }
        true
    }

    /// Frees an index entry or a group of the trackers that an instance or the base holds.
    fn free_tracked(&mut self, q: Qx<'_>, holder: Addr, is_instance: bool) -> bool {
        for (tracker, &at) in q.table.trackers.iter().zip(&q.plan.trackers) {
            let is_held = q.table.views[tracker.view as usize].store().is_some() == is_instance;
            let Some(entry) = is_held.then(|| maps::oldest(&self.arena, holder + at)).flatten() else { continue };
            match &tracker.kind {
                Tracking::Index { .. } => self.remove_from_index(q.wiring, tree::root(&self.arena, entry)),
                Tracking::Summary { aggregates, .. } => {
                    self.clear_aggregates(q.cx, aggregates, entry + 1);
                    self.remove_entry(q.cx, entry);
                }
            }
            return true;
        }
        false
    }

    /// Frees a row, or if there is none the pane itself, and then gives false. No one is told.
    pub(super) fn free_from_pane(&mut self, v: Vx<'_>, pane: Addr) -> bool {
        let row =
            [ROWS, BATCH].into_iter().map(|list| self.arena.at::<Chain>(pane + list).oldest).find(|&row| row != NONE);
        if let Some(row) = row {
            self.unlink_row(v, row);
            self.release_row(v.q, v.view, row);
        } else {
            self.leave_heap(v.q.cx.first_site + PANES_SITE, None, pane);
            self.remove_entry(v.q.cx, pane);
        }
        row.is_some()
    }

    /// Frees a piece of an instance, or if there is none the instance itself, and then gives false.
    pub(super) fn free_piece(&mut self, q: Qx<'_>, instance: Addr) -> bool {
        if let Some((v, pane)) = q.own_views().find_map(|v| Some((v, maps::oldest(&self.arena, instance + v.plan.at)?)))
        {
            self.free_from_pane(v, pane);
            return true;
        }
        if self.free_loose(q, instance) {
            return true;
        }
        for v in q.own_views() {
            let mut ring = instance + v.plan.at + CHAIN_WORDS + 1;
            for prior in &v.store.priors {
                for turn in (0..prior.depth).filter(|_| v.plan.shape.counted[prior.from as usize]) {
                    self.release(self.arena.get(ring + 1 + 2 * turn));
                }
                ring += ring_words(prior.depth);
            }
        }
        self.leave_heap(q.cx.first_site + TICKS_SITE, None, instance);
        self.remove_entry(q.cx, instance);
        self.rules[q.cx.id as usize].instance = NONE;
        false
    }

    /// Frees one of the things that an instance holds beside its panes.
    fn free_loose(&mut self, q: Qx<'_>, instance: Addr) -> bool {
        if STAGED.iter().any(|list| self.unstage(q, instance + list, true)) {
            return true;
        }
        if let Some(entry) = maps::oldest(&self.arena, instance + THROTTLED) {
            self.remove_entry(q.cx, entry);
            return true;
        }
        let group = maps::oldest(&self.arena, instance + GROUPS);
        if let Some((grouping, group)) = q.table.select.grouping.as_ref().zip(group) {
            self.free_group(q, grouping, group);
            return true;
        }
        self.free_tracked(q, instance, true)
    }
}

//! From a fed row or a timer to an update, and what is left to do when a step's matches have been delivered.

use std::ops::Range;

use super::instances::InstanceHead;
use super::plan::{CHAIN_WORDS, ring_words};
use super::rows::{ENTERING, LEAVING};
use super::windows::PaneHead;
use super::{Change, Qx, maps};
use crate::machine::{Cell, Machine};
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{Input, PANES_SITE, Store, TICKS_SITE};
use crate::wiring::Wiring;

/// How an update differs from the usual.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    Usual,
    /// It is one even if nothing has changed.
    Forced,
    /// It brings a new query up to date, and gives no row.
    Silent,
}

impl<O: Observer> Machine<O> {
    /// Gives a query the row that a rule has just worked out. A query that runs out of memory is itself halted.
    #[inline(never)]
    pub(in crate::machine) fn feed(&mut self, q: Qx<'_>, input: Input, sink: &mut dyn Sink) {
        if self.is_halted(q.cx) || self.base(q) == NONE {
            return;
        }
        let fed = match (input, &q.table.context) {
            (Input::Row { view, has_key }, _) => self.feed_row(q, view as usize, has_key, sink),
            (Input::Open { .. }, Some(context)) => self.open_partition(q, context),
            (Input::Close, Some(context)) => self.close_partition(q, context, sink),
            _ => Ok(()),
        };
        self.or_halt(q.cx, fed);
        self.unsettled = true;
    }

    #[inline(always)]
    fn feed_row(&mut self, q: Qx<'_>, view: usize, has_key: bool, sink: &mut dyn Sink) -> Result<(), Full> {
        let start = self.changes.len();
        let inserted = match &q.table.context {
            None => self.insert_row(q, self.instance(q), view, 0),
            Some(context) if has_key => match self.find_entry(self.base(q), &self.fed_key(context)) {
                Some(instance) => self.insert_row(q, instance, view, context.keys.len()),
                None => Ok(()),
            },
            Some(_) => self.insert_everywhere(q, view),
        };
        self.or_halt(q.cx, inserted);
        if q.table.sources > 1 && view < q.table.sources as usize {
            // All its sources see an event before any is joined.
            (self.joining, self.has_query_work) = (Some(q.cx.id), true);
            return Ok(());
        }
        self.update_all(q, start, sink)
    }

    fn insert_everywhere(&mut self, q: Qx<'_>, view: usize) -> Result<(), Full> {
        let mut next = maps::oldest(&self.arena, self.base(q));
        while let Some(instance) = next {
            self.insert_row(q, instance, view, 0)?;
            next = maps::newer(&self.arena, instance);
        }
        Ok(())
    }

    /// Updates the join that has been fed, if there is one.
    pub(in crate::machine) fn finish_join(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        if let Some(rule) = self.joining.take() {
            let updated = self.update_all(Qx::at(wiring, rule), 0, sink);
            self.or_halt(wiring.cx(rule), updated);
        }
    }

    #[inline(never)]
    pub(in crate::machine) fn finish_queries(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        self.finish_join(wiring, sink);
        let stage = self.arena.turn.begin_tail();
        self.send_notices(wiring, sink);
        self.arena.turn.stage = stage;
        self.has_query_work = false;
    }

    /// Makes an update for each instance with changes from `start` on, and takes those off the list.
    #[inline(never)]
    pub(super) fn update_all(&mut self, q: Qx<'_>, start: usize, sink: &mut dyn Sink) -> Result<(), Full> {
        let end = self.changes.len();
        let result = match end - start {
            0 => return Ok(()),
            2.. if q.table.context.is_some() => self.update_each(q, start..end, sink),
            _ => self.update(q, self.changes[start].instance, start..end, Manner::Usual, sink),
        };
        self.end_changes(q, start);
        result
    }

    fn update_each(&mut self, q: Qx<'_>, mut changes: Range<usize>, sink: &mut dyn Sink) -> Result<(), Full> {
        let by_instance = |change: &Change| (self.arena.at::<InstanceHead>(change.instance).id, change.order);
        self.changes[changes.clone()].sort_unstable_by_key(by_instance);
        while let Some(&Change { instance, .. }) = self.changes[changes.clone()].first() {
            let end =
                changes.start + self.changes[changes.clone()].partition_point(|change| change.instance == instance);
            self.update(q, instance, changes.start..end, Manner::Usual, sink)?;
            changes.start = end;
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn update(
        &mut self,
        q: Qx<'_>,
        instance: Addr,
        changes: Range<usize>,
        manner: Manner,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        if self.is_halted(q.cx) {
            return Ok(());
        }
        self.observer.works_for(Some(q.cx.id));
        self.enter_instance(q, instance);
        if q.table.is_shared {
            self.tell_readers(q, changes.clone(), false);
        }
        let first = self.tuples.len();
        let result = match self.join(q, changes, first) {
            Ok(tuples) => self.select(q, instance, tuples, manner, sink),
            Err(Full) => Err(Full),
        };
        self.tuples.truncate(first);
        self.focus.rule = None;
        result
    }

    /// Frees the rows that have left. Those of a shared store stay until its readers have been told.
    #[inline(always)]
    pub(super) fn end_changes(&mut self, q: Qx<'_>, start: usize) {
        if q.table.is_shared {
            return self.post_notices(q, start);
        }
        // A row that both enters and leaves is listed as leaving last.
        for index in start..self.changes.len() {
            let Change { row, view, is_leaving, .. } = self.changes[index];
            if is_leaving || self.arena.at::<super::rows::Row>(row).pane == NONE {
                self.free_row(q, view.into(), row);
            } else {
                *self.marks(row) &= !ENTERING;
            }
        }
        self.changes.truncate(start);
    }

    #[inline(always)]
    pub(super) fn note_change(&mut self, instance: Addr, view: usize, row: Addr, is_leaving: bool) -> Result<(), Full> {
        self.changes.push(Change { instance, row, order: self.changes.len() as u32, view: view as u16, is_leaving })?;
        *self.marks(row) |= if is_leaving { LEAVING } else { ENTERING };
        Ok(())
    }

    #[inline(always)]
    pub(super) fn note_entry(
        &mut self,
        q: Qx<'_>,
        instance: Addr,
        view: usize,
        store: &Store,
        row: Addr,
    ) -> Result<(), Full> {
        if !store.priors.is_empty() {
            self.fill_priors(q, instance, view, store, row);
        }
        self.note_change(instance, view, row, false)
    }

    fn fill_priors(&mut self, q: Qx<'_>, instance: Addr, view: usize, store: &Store, row: Addr) {
        let plan = &q.plan.views[view];
        let mut ring = instance + plan.at + CHAIN_WORDS + 1;
        for prior in &store.priors {
            let (cell, turn) = (plan.shape.cell(&self.arena, row, prior.from), self.arena.get(ring) as u32);
            self.arena.set(ring, ((turn + 1) % prior.depth).into());
            let [word, present] =
                std::mem::replace(self.arena.at_mut(ring + 1 + 2 * turn), [cell.word, cell.present.into()]);
            if plan.shape.counted[prior.from as usize] {
                self.retain(cell.word);
                self.release(plan.shape.cell(&self.arena, row, prior.to).word);
            }
            // The ring's reference passes to the row.
            plan.shape.fill(&mut self.arena, row, prior.to, Cell::new(word, present != 0));
            ring += ring_words(prior.depth);
        }
    }

    /// Handles the timers of a query that are due: those of its windows, and then those of its output.
    #[inline(never)]
    pub(in crate::machine) fn ring_alarms(&mut self, q: Qx<'_>, sink: &mut dyn Sink) -> Result<(), Full> {
        let first = self.tuples.len();
        let result = self.expire_due(q, first, sink).and_then(|()| self.tick_due(q, first, sink));
        self.tuples.truncate(first);
        result
    }

    /// Lists, from `first` on, the blocks whose alarms are due.
    #[inline(always)]
    fn take_due(&mut self, site: u32, first: usize) -> Result<Range<usize>, Full> {
        self.tuples.truncate(first);
        while let Some(entry) = self.least_entry(site) {
            if entry.rank > self.clock {
                self.agenda.bring_forward(site, entry.rank);
                break;
            }
            self.tuples.push(entry.frame)?;
            self.leave_heap(site, None, entry.link);
        }
        Ok(first..self.tuples.len())
    }

    #[inline(always)]
    fn expire_due(&mut self, q: Qx<'_>, first: usize, sink: &mut dyn Sink) -> Result<(), Full> {
        let due = self.take_due(q.cx.first_site + PANES_SITE, first)?;
        if due.len() > 1 {
            let is_join = q.table.sources > 1;
            self.tuples[due.clone()].sort_unstable_by_key(|&pane| {
                let PaneHead { instance, view, serial, .. } = *self.arena.at(pane);
                // A join's update waits for all its panes, and comes before the subqueries' as any other does.
                let instance = self.arena.at::<InstanceHead>(instance).id;
                (is_join && view >= q.table.sources, instance, view, serial)
            });
        }
        for index in due {
            let pane = self.tuples[index];
            let PaneHead { instance, view, .. } = *self.arena.at(pane);
            let is_joined = q.table.sources > 1 && view < q.table.sources;
            if !is_joined {
                self.finish_join(q.wiring, sink);
            }
            if let Some(rate) = &q.table.select.rate {
                self.await_present_tick(q, rate, instance)?;
            }
            let start = self.changes.len();
            let manner = self.expire(q, pane);
            let manner = self.or_halt(q.cx, manner);
            if is_joined {
                self.joining = Some(q.cx.id);
            } else if manner == Some(Manner::Forced) && view == 0 && start == self.changes.len() {
                self.update(q, instance, start..start, Manner::Forced, sink)?;
            } else {
                self.update_all(q, start, sink)?;
            }
        }
        self.finish_join(q.wiring, sink);
        Ok(())
    }

    #[inline(always)]
    fn tick_due(&mut self, q: Qx<'_>, first: usize, sink: &mut dyn Sink) -> Result<(), Full> {
        if q.table.select.rate.is_none() || self.is_halted(q.cx) {
            return Ok(());
        }
        let due = self.take_due(q.cx.first_site + TICKS_SITE, first)?;
        self.tuples[due.clone()].sort_unstable_by_key(|&instance| self.arena.at::<InstanceHead>(instance).id);
        for index in due {
            let instance = self.tuples[index];
            self.enter_instance(q, instance);
            self.timed_tick(q, instance, sink)?;
        }
        Ok(())
    }

    /// Makes sure that a block, whose first word is its link, is looked at by `due`.
    #[inline(always)]
    pub(super) fn set_alarm(&mut self, site: u32, block: Addr, due: i64) -> Result<(), Full> {
        if due == i64::MAX || self.rank_in_heap(block).is_some_and(|set| set <= due) {
            return Ok(());
        }
        let due = due.max(self.clock);
        self.remind(site, block, 0, due)?;
        self.agenda.bring_forward(site, due);
        Ok(())
    }
}

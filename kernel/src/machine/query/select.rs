//! From the tuples of an update to rows, in the forms that Esper has.
//!
//! A row for each event has the aggregates as the whole update left them. A row for each group has them as they were
//! before it if it is an old row, and as they are after it if it is a new one.

use super::groups::AGGREGATES;
use super::instances::GROUPS;
use super::join::Tuples;
use super::updates::Manner;
use super::{NEW, OLD, Qx, maps};
use crate::machine::Machine;
use crate::observer::{Clause, Observer};
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{Effect, Grouping, RateMode};

/// An update that is giving its rows.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub q: Qx<'a>,
    pub instance: Addr,
    /// Its rows are dropped, though its aggregates still count.
    pub is_muted: bool,
}

impl<O: Observer> Machine<O> {
    #[inline(always)]
    pub(super) fn select(
        &mut self,
        q: Qx<'_>,
        instance: Addr,
        tuples: Tuples,
        manner: Manner,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let select = &q.table.select;
        if !q.table.merge.is_empty() {
            return self.merge_tuples(q, instance, tuples.sides[NEW].clone(), sink);
        }
        let is_forced =
            manner == Manner::Forced && select.test.is_none() || tuples.is_triggered && select.answers_always;
        if tuples.sides.iter().all(|side| side.is_empty()) && !is_forced {
            return Ok(());
        }
        let is_paced = (select.rate.is_some() | select.after.is_some()) && manner != Manner::Silent;
        let counts = || [NEW, OLD].map(|side| (tuples.sides[side].len() / q.stride()) as i64);
        let is_past = !is_paced || q.counts_rows() || self.is_past_start(q, instance, counts())?;
        let is_muted = manner == Manner::Silent || !is_past || is_paced && self.is_resting(q, instance);
        let (pass, given) = (Pass { q, instance, is_muted }, self.offered);
        match &select.grouping {
            Some(grouping) => self.select_grouped(pass, grouping, &tuples, sink)?,
            None => self.select_each(pass, None, &tuples, sink)?,
        }
        if is_paced && is_past {
            self.pace_update(q, instance, counts(), self.offered != given, sink)?;
        } else if select.staging.is_some() {
            self.release_staged(q, instance, sink)?;
        }
        if q.table.trigger.is_some() {
            self.end_trigger(q, instance, &tuples, sink)?;
        }
        Ok(())
    }

    /// A trigger's aggregates are its own.
    #[inline(never)]
    fn end_trigger(&mut self, q: Qx<'_>, instance: Addr, tuples: &Tuples, sink: &mut dyn Sink) -> Result<(), Full> {
        if let Some(grouping) = &q.table.select.grouping {
            for tuple in tuples.sides[NEW].clone().step_by(q.stride()) {
                if let group @ 1.. = self.tuples[tuple + q.stride() - 1] {
                    self.clear_aggregates(q.cx, &grouping.aggregates, group + AGGREGATES);
                    self.group(group).count = 0;
                }
            }
            while let Some(group) =
                maps::oldest(&self.arena, instance + GROUPS).filter(|_| q.table.select.rate.is_none())
            {
                self.free_group(q, grouping, group);
            }
        }
        if q.table.select.deletes { self.delete_tuples(q, tuples.sides[NEW].clone(), sink) } else { Ok(()) }
    }

    fn select_each(
        &mut self,
        pass: Pass<'_>,
        grouping: Option<&Grouping>,
        tuples: &Tuples,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let q = pass.q;
        for side in [NEW, OLD].into_iter().filter(|_| !pass.is_muted) {
            let is_first_of_group =
                q.table.select.mode() == Some(RateMode::First) && grouping.is_some_and(|it| !it.keys.is_empty());
            // There, Esper gives the row of an event that leaves as a new one.
            let shown = if is_first_of_group { NEW } else { side };
            for tuple in tuples.sides[side].clone().step_by(q.stride()).filter(|_| q.table.select.wants(shown)) {
                let (group, loans) = (self.tuples[tuple + q.stride() - 1], self.loans.len());
                self.load_tuple(q, tuple, side);
                if let Some(grouping) = grouping {
                    self.load_aggregates(q.cx, &grouping.aggregates, group + AGGREGATES);
                }
                if !is_first_of_group
                    || self.holds(q.table.select.having.as_ref(), NONE)? && self.is_groups_turn(q, group, side)?
                {
                    self.offer_row(pass, group, shown, sink)?;
                }
                self.repay_loans(loans);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn select_grouped(
        &mut self,
        pass: Pass<'_>,
        grouping: &Grouping,
        tuples: &Tuples,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (q, stride) = (pass.q, pass.q.stride());
        if grouping.reclaim.is_some() && !tuples.sides[NEW].is_empty() {
            self.reclaim_groups(q, grouping, pass.instance);
        }
        let all = tuples.sides[OLD].start..tuples.sides[NEW].end;
        if all.is_empty() {
            return self.select_unchanged(pass, grouping, sink);
        }
        for side in [NEW, OLD] {
            for tuple in tuples.sides[side].clone().step_by(stride) {
                self.apply_tuple(pass, grouping, tuple, side, sink)?;
            }
        }
        if !grouping.is_per_group {
            self.select_each(pass, Some(grouping), tuples, sink)?;
        }
        for side in [NEW, OLD] {
            for tuple in tuples.sides[side].clone().step_by(stride) {
                let group = self.tuples[tuple + stride - 1];
                if self.group(group).last_tuple as usize == tuple + 1 {
                    if all.len() > stride && !grouping.keys.is_empty() {
                        self.load_tuple(q, tuple, side);
                    }
                    self.finish_group(pass, grouping, group, side, sink)?;
                }
            }
        }
        Ok(())
    }

    /// A forced update gives the one group's rows.
    #[inline(never)]
    fn select_unchanged(&mut self, pass: Pass<'_>, grouping: &Grouping, sink: &mut dyn Sink) -> Result<(), Full> {
        if grouping.is_per_group && grouping.keys.is_empty() {
            let group = self.group_for(pass.q, grouping, pass.instance)?;
            self.begin_group(pass, grouping, group, sink)?;
            self.finish_group(pass, grouping, group, NEW, sink)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn apply_tuple(
        &mut self,
        pass: Pass<'_>,
        grouping: &Grouping,
        tuple: usize,
        side: usize,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (q, loans) = (pass.q, self.loans.len());
        self.load_tuple(q, tuple, side);
        let group = self.group_for(q, grouping, pass.instance)?;
        self.tuples[tuple + q.stride() - 1] = group;
        if q.table.select.wants(OLD) | q.table.select.rate.is_some() | grouping.reclaim.is_some() {
            self.note_tuple(pass, grouping, group, side, sink)?;
        }
        let header = self.group(group);
        (header.last_tuple, header.count) = (tuple as u32 + 1, header.count.saturating_add_signed([1, -1][side]));
        self.aggregate(q.cx, &grouping.aggregates, group + AGGREGATES, self.identity(q, tuple), side == OLD)?;
        self.repay_loans(loans);
        Ok(())
    }

    /// What a tuple means to the output clause and to reclaiming, before it changes its group.
    #[inline(never)]
    fn note_tuple(
        &mut self,
        pass: Pass<'_>,
        grouping: &Grouping,
        group: Addr,
        side: usize,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let q = pass.q;
        if grouping.reclaim.is_some() && side == NEW {
            self.group(group).touched_at = self.clock;
            maps::make_newest(&mut self.arena, group);
        }
        if !grouping.sample.is_empty() && (side == NEW || self.group(group).sample == NONE) {
            self.take_sample(q, grouping, group)?;
        }
        if self.group(group).last_tuple == 0 {
            self.begin_group(pass, grouping, group, sink)?;
        }
        if q.table.select.mode() == Some(RateMode::First) {
            let events = &mut self.group(group).events[side];
            *events = events.saturating_add(1);
        }
        Ok(())
    }

    fn begin_group(
        &mut self,
        pass: Pass<'_>,
        grouping: &Grouping,
        group: Addr,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (select, was_fresh) = (&pass.q.table.select, self.group(group).is_fresh != 0);
        let is_last = select.mode() == Some(RateMode::Last);
        if (is_last || select.mode() == Some(RateMode::All)) && !was_fresh && !pass.is_muted {
            self.group(group).is_fresh = 1;
            maps::make_newest(&mut self.arena, group);
        }
        if grouping.is_per_group && select.wants(OLD) && !(is_last && was_fresh && !grouping.keys.is_empty()) {
            self.load_aggregates(pass.q.cx, &grouping.aggregates, group + AGGREGATES);
            self.offer_row(pass, group, OLD, sink)?;
        }
        Ok(())
    }

    /// The update has no more tuples for the group, and the last of them is of this side.
    #[inline(always)]
    fn finish_group(
        &mut self,
        pass: Pass<'_>,
        grouping: &Grouping,
        group: Addr,
        side: usize,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (q, loans) = (pass.q, self.loans.len());
        self.group(group).last_tuple = 0;
        if q.table.select.rate.is_some() && !grouping.keys.is_empty() {
            self.finish_paced_group(pass, grouping, group, side, sink)?;
        } else if grouping.is_per_group && q.table.select.wants(NEW) {
            self.load_aggregates(q.cx, &grouping.aggregates, group + AGGREGATES);
            self.offer_row(pass, group, NEW, sink)?;
        }
        self.repay_loans(loans);
        if self.group(group).count == 0 {
            self.drop_if_empty(q, grouping, group);
        }
        Ok(())
    }

    /// Tests `having` on what is loaded, and then gives the row or keeps it for later.
    #[inline(always)]
    pub(super) fn offer_row(
        &mut self,
        pass: Pass<'_>,
        group: Addr,
        side: usize,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let select = &pass.q.table.select;
        if pass.is_muted {
            return Ok(());
        }
        if !self.holds(select.having.as_ref(), NONE)? {
            self.note_refused(pass.q.cx, Clause::Having, NONE);
            return Ok(());
        }
        self.offered += 1;
        match &select.staging {
            Some(staging) => self.stage_row(pass, staging, group, side),
            None => self.give(pass.q, pass.instance, side, sink),
        }
    }

    /// Works out the rule's cells, and hands them on.
    #[inline(always)]
    pub(super) fn give(&mut self, q: Qx<'_>, instance: Addr, side: usize, sink: &mut dyn Sink) -> Result<(), Full> {
        let select = &q.table.select;
        let passes = match &select.throttle {
            Some(throttle) => self.passes_throttle(q, throttle, instance, side)?,
            None => true,
        };
        // A throttle holds back rows and events, but never a change to a variable.
        if !passes && !matches!(q.cx.rule.output.effect, Effect::Assign { .. }) {
            return Ok(());
        }
        if select.wants(side) && !self.is_halted(q.cx) {
            // `select rstream` has no new rows to tell the old ones from.
            let shown = (passes && select.shows[side]).then_some(side == OLD && select.shows[NEW]);
            self.output_row(q.wiring, q.cx, NONE, shown, select.acts[side], sink)?;
        }
        Ok(())
    }
}

//! The `output` clause: when its ticks come, and which rows each kind gives at one.

use bytemuck::{Pod, Zeroable};

use super::batches::next_on_grid;
use super::groups::AGGREGATES;
use super::instances::{GROUPS, InstanceHead, PACE, STAGED};
use super::select::Pass;
use super::{NEW, OLD, Qx, maps};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::agenda::NEVER;
use crate::store::arena::{Addr, NONE};
use crate::store::chain::Chain;
use crate::tables::{Grouping, Rate, RateMode, Span, TICKS_SITE, Ticks};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pace {
    /// The next tick, or the last if there was no need to wait for another.
    pub due: i64,
    /// The events of each side since the last tick.
    pub counts: [i64; 2],
    /// The events that `output after` has seen.
    pub seen: i64,
    pub is_past_start: u8,
    pub has_grid: u8,
    /// `output first` has given its rows for this period.
    pub is_spent: u8,
    pub has_update: u8,
    spare: u32,
}

impl Qx<'_> {
    /// Whether there is one row for the whole stream.
    fn has_one_row(self) -> bool {
        self.table.select.grouping.as_ref().is_some_and(|grouping| grouping.is_per_group && grouping.keys.is_empty())
    }

    /// As in Esper, `output after` with no rate counts the new rows, not the events that they come from.
    pub(super) fn counts_rows(self) -> bool {
        let select = &self.table.select;
        matches!(select.after, Some(Span::Events(_))) && select.rate.is_none() && select.wants(NEW)
    }

    fn has_keys(self) -> bool {
        self.table.select.grouping.as_ref().is_some_and(|grouping| !grouping.keys.is_empty())
    }
}

impl<O: Observer> Machine<O> {
    pub(super) fn pace(&mut self, instance: Addr) -> &mut Pace {
        self.arena.at_mut(instance + PACE)
    }

    fn span(&mut self, span: &Span) -> Result<i64, Full> {
        let (Span::Nanos(amount) | Span::Events(amount)) = span;
        Ok(self.count(Some(amount), NONE)?.unwrap_or(NEVER))
    }

    /// `output after`
    pub(super) fn is_past_start(&mut self, q: Qx<'_>, instance: Addr, counts: [i64; 2]) -> Result<bool, Full> {
        let Some(after) = q.table.select.after.as_ref().filter(|_| self.pace(instance).is_past_start == 0) else {
            return Ok(true);
        };
        let (amount, opened_at) = (self.span(after)?, self.arena.at::<InstanceHead>(instance).opened_at);
        let seen = self.pace(instance).seen.saturating_add(counts[NEW]);
        let is_past = if matches!(after, Span::Nanos(_)) {
            self.clock >= opened_at.saturating_add(amount)
        } else {
            seen > amount
        };
        (self.pace(instance).seen, self.pace(instance).is_past_start) = (seen, is_past.into());
        Ok(is_past)
    }

    /// Ends an update under `output after` alone.
    fn release_if_past_start(&mut self, q: Qx<'_>, instance: Addr, sink: &mut dyn Sink) -> Result<(), Full> {
        let rows = self.arena.at::<Chain>(instance + STAGED[NEW]).len as i64;
        if q.counts_rows() && !self.is_past_start(q, instance, [rows, 0])? {
            STAGED.into_iter().for_each(|list| while self.unstage(q, instance + list, true) {});
        }
        self.release_staged(q, instance, sink)
    }

    /// Whether the clause has no use for the rows of an update now.
    pub(super) fn is_resting(&mut self, q: Qx<'_>, instance: Addr) -> bool {
        q.table.select.mode() == Some(RateMode::Snapshot) || self.pace(instance).is_spent != 0
    }

    /// Ends an update that had so many events of each side.
    #[inline(never)]
    pub(super) fn pace_update(
        &mut self,
        q: Qx<'_>,
        instance: Addr,
        counts: [i64; 2],
        gave_rows: bool,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let Some(rate) = &q.table.select.rate else { return self.release_if_past_start(q, instance, sink) };
        if rate.mode == RateMode::First {
            self.release_staged(q, instance, sink)?;
            let pace = self.pace(instance);
            if q.has_keys() || pace.has_grid == 0 && !gave_rows {
                return Ok(());
            }
            pace.is_spent |= u8::from(gave_rows);
        }
        self.pace(instance).has_update = 1;
        let Ticks::Every(span @ Span::Events(_)) = &rate.ticks else { return self.await_tick(q, rate, instance) };
        let (every, pace) = (self.span(span)?, self.pace(instance));
        (pace.has_grid, pace.counts) = (1, [NEW, OLD].map(|side| pace.counts[side].saturating_add(counts[side])));
        if pace.counts.iter().any(|&count| count >= every) { self.tick(q, instance, sink) } else { Ok(()) }
    }

    /// Rows that expire go out at a tick of the same instant, though the ticks before it were idle and had no alarm.
    #[inline(never)]
    pub(super) fn await_present_tick(&mut self, q: Qx<'_>, rate: &Rate, instance: Addr) -> Result<(), Full> {
        let (Pace { due: last, has_grid, .. }, clock) = (*self.pace(instance), self.clock);
        match &rate.ticks {
            Ticks::Every(span @ Span::Nanos(_)) if has_grid != 0 && last < clock => {
                let period = self.span(span)?;
                let is_due = period > 0 && next_on_grid(last, period, clock - 1) == clock;
                if is_due { self.set_alarm(q.cx.first_site + TICKS_SITE, instance, clock) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    /// Sets the alarm for the first tick after now, unless it is set.
    fn await_tick(&mut self, q: Qx<'_>, rate: &Rate, instance: Addr) -> Result<(), Full> {
        if self.rank_in_heap(instance).is_some() {
            return Ok(());
        }
        let Pace { due: last, has_grid, .. } = *self.pace(instance);
        let origin = if has_grid == 0 { self.clock } else { last };
        let due = match &rate.ticks {
            Ticks::Every(span @ Span::Nanos(_)) => match self.span(span)? {
                // A variable has gone wrong. The next update tries it again.
                ..=0 => return Ok(()),
                period => next_on_grid(origin, period, self.clock),
            },
            Ticks::At { cron, zone } => {
                cron.next_after(&q.cx.program.tables().zones[*zone as usize], self.clock).unwrap_or(NEVER)
            }
            _ => NEVER,
        };
        (self.pace(instance).due, self.pace(instance).has_grid) = (due, 1);
        self.set_alarm(q.cx.first_site + TICKS_SITE, instance, due)
    }

    pub(super) fn timed_tick(&mut self, q: Qx<'_>, instance: Addr, sink: &mut dyn Sink) -> Result<(), Full> {
        let Some(rate) = &q.table.select.rate else { return Ok(()) };
        // An update at this instant may have set the alarm again.
        self.leave_heap(q.cx.first_site + TICKS_SITE, None, instance);
        self.pace(instance).due = self.clock;
        self.tick(q, instance, sink)?;
        // Where an idle tick gives nothing, the next update sets the alarm. A calendar's ticks keep their fraction.
        let has_idle_rows = match rate.mode {
            RateMode::Snapshot => true,
            RateMode::All => q.table.select.grouping.is_some(),
            RateMode::Each | RateMode::Last => q.has_one_row(),
            RateMode::First => false,
        };
        if has_idle_rows || matches!(rate.ticks, Ticks::At { .. }) {
            self.await_tick(q, rate, instance)
        } else {
            Ok(())
        }
    }

    pub(super) fn tick(&mut self, q: Qx<'_>, instance: Addr, sink: &mut dyn Sink) -> Result<(), Full> {
        let (select, pace) = (&q.table.select, self.pace(instance));
        let had_update = pace.has_update != 0;
        (pace.counts, pace.is_spent, pace.has_update) = ([0; 2], 0, 0);
        let pass = Pass { q, instance, is_muted: false };
        match (select.mode(), &select.grouping) {
            (Some(RateMode::First), _) => {}
            (Some(mode), Some(grouping)) if q.has_one_row() => {
                self.tick_one_row(pass, grouping, mode, had_update, sink)?
            }
            (Some(RateMode::Snapshot), Some(grouping)) if grouping.is_per_group => {
                self.tick_groups(pass, grouping, RateMode::Snapshot, sink)?
            }
            (Some(RateMode::Snapshot), _) => self.tick_windows(pass, sink)?,
            (Some(mode @ (RateMode::All | RateMode::Last)), Some(grouping)) => {
                self.tick_groups(pass, grouping, mode, sink)?
            }
            _ => {}
        }
        self.release_staged(q, instance, sink)
    }

    /// Stages a row of the group as it is now.
    fn offer_current(
        &mut self,
        pass: Pass<'_>,
        grouping: &Grouping,
        group: Addr,
        side: usize,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let loans = self.loans.len();
        if pass.q.table.select.wants(side) {
            self.load_group(pass.q, grouping, group);
            self.offer_row(pass, NONE, side, sink)?;
        }
        self.repay_loans(loans);
        Ok(())
    }

    fn tick_one_row(
        &mut self,
        pass: Pass<'_>,
        grouping: &Grouping,
        mode: RateMode,
        had_update: bool,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let group = self.group_for(pass.q, grouping, pass.instance)?;
        self.group(group).is_fresh = 0;
        for side in [NEW, OLD] {
            self.stage_waiting(pass.instance, group, side);
            let needs_current = match mode {
                RateMode::Snapshot => side == NEW,
                RateMode::Each => !had_update,
                _ => !self.has_staged(pass.instance, side),
            };
            if needs_current {
                self.offer_current(pass, grouping, group, side, sink)?;
            }
        }
        Ok(())
    }

    fn tick_groups(
        &mut self,
        pass: Pass<'_>,
        grouping: &Grouping,
        mode: RateMode,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (q, groups) = (pass.q, pass.instance + GROUPS);
        let mut next = maps::oldest(&self.arena, groups);
        if mode == RateMode::Last {
            // The groups that have changed are the newest.
            let newest_first =
                std::iter::successors(maps::newest(&self.arena, groups), |&group| maps::older(&self.arena, group));
            next = newest_first.take_while(|&group| self.arena.at::<super::groups::Group>(group).is_fresh != 0).last();
        }
        while let Some(group) = next {
            next = maps::newer(&self.arena, group);
            let is_fresh = std::mem::take(&mut self.group(group).is_fresh) != 0;
            let [_, had_old] = [NEW, OLD].map(|side| self.stage_waiting(pass.instance, group, side));
            let gives = match mode {
                RateMode::Snapshot => [self.group(group).count > 0, false],
                RateMode::All if grouping.is_per_group => [true, !had_old],
                RateMode::All => [!is_fresh && !grouping.keys.is_empty(), false],
                _ => [grouping.is_per_group, false],
            };
            for side in [NEW, OLD].into_iter().filter(|&side| gives[side]) {
                self.offer_current(pass, grouping, group, side, sink)?;
            }
            self.drop_if_empty(q, grouping, group);
        }
        Ok(())
    }

    /// Gives a row for each tuple that the windows hold.
    fn tick_windows(&mut self, pass: Pass<'_>, sink: &mut dyn Sink) -> Result<(), Full> {
        let first = self.tuples.len();
        let offered = self.offer_held(pass, first, sink);
        self.tuples.truncate(first);
        self.focus.rule = None;
        offered
    }

    fn offer_held(&mut self, pass: Pass<'_>, first: usize, sink: &mut dyn Sink) -> Result<(), Full> {
        let q = pass.q;
        let drivers = || (0..q.table.sources as usize).filter(|&view| q.table.joins[view].is_some());
        for view in drivers() {
            let start = self.tuples.len();
            self.for_each_row(q, view, |machine, row| machine.join_row(q, view, row, NEW, 0))?;
            // An outer join has tuples with no row of an earlier source, and only those are new.
            let mut end = start;
            for tuple in (start..self.tuples.len()).step_by(q.stride()) {
                if drivers().take_while(|&earlier| earlier < view).all(|earlier| self.tuples[tuple + earlier] == NONE) {
                    self.tuples.copy_within(tuple..tuple + q.stride(), end);
                    end += q.stride();
                }
            }
            self.tuples.truncate(end);
            if q.table.joins.iter().flatten().flatten().all(|step| step.optional.is_none()) {
                break;
            }
        }
        for tuple in (first..self.tuples.len()).step_by(q.stride()) {
            let loans = self.loans.len();
            self.load_tuple(q, tuple, NEW);
            if let Some(grouping) = &q.table.select.grouping {
                let key = self.key(&grouping.keys)?;
                let group = self.find_entry(pass.instance + GROUPS, &key);
                self.load_aggregates(q.cx, &grouping.aggregates, group.map_or(NONE, |group| group + AGGREGATES));
            }
            self.offer_row(pass, NONE, NEW, sink)?;
            self.repay_loans(loans);
        }
        Ok(())
    }

    /// `output first` with `group by`: whether an event of this side is the one that the group gives a row for.
    pub(super) fn is_groups_turn(&mut self, q: Qx<'_>, group: Addr, side: usize) -> Result<bool, Full> {
        let Some(Rate { ticks: Ticks::Every(span), .. }) = &q.table.select.rate else { return Ok(true) };
        let (every, clock) = (self.span(span)?, self.clock);
        let header = self.group(group);
        let is_turn = header.has_passed == 0
            || match span {
                Span::Nanos(_) => clock.saturating_sub(header.passed[0]) >= every,
                Span::Events(_) => {
                    header.passed[side] = header.passed[side].saturating_add(1);
                    header.passed[side] >= every
                }
            };
        if is_turn {
            (header.has_passed, header.passed) = (1, [if matches!(span, Span::Nanos(_)) { clock } else { 0 }, 0]);
        }
        Ok(is_turn)
    }

    /// Ends an update for a group with a key, under an output clause.
    #[inline(never)]
    pub(super) fn finish_paced_group(
        &mut self,
        pass: Pass<'_>,
        grouping: &Grouping,
        group: Addr,
        side: usize,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (q, select) = (pass.q, &pass.q.table.select);
        match (select.mode(), grouping.is_per_group) {
            (Some(RateMode::Each), true) if select.wants(NEW) => {
                self.load_aggregates(q.cx, &grouping.aggregates, group + AGGREGATES);
                self.offer_row(pass, group, NEW, sink)
            }
            // Esper adds this row for a group that has lost an event.
            (Some(RateMode::All), false)
                if side == OLD && select.staging.as_ref().is_some_and(|it| it.order.is_empty()) =>
            {
                self.offer_current(pass, grouping, group, NEW, sink)
            }
            (Some(RateMode::First), true) => {
                let (events, mut is_turn) = (std::mem::take(&mut self.group(group).events), false);
                self.load_aggregates(q.cx, &grouping.aggregates, group + AGGREGATES);
                if !pass.is_muted && self.holds(select.having.as_ref(), NONE)? {
                    for side in [NEW, OLD].into_iter().flat_map(|side| std::iter::repeat_n(side, events[side].into())) {
                        is_turn |= self.is_groups_turn(q, group, side)?;
                    }
                }
                if is_turn {
                    self.stage_waiting(pass.instance, group, OLD);
                    self.offer_row(pass, NONE, NEW, sink)?;
                } else if let unused @ 1.. = std::mem::take(&mut self.group(group).waiting[OLD]) {
                    self.free_columns(q.cx, &q.plan.staged, unused);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

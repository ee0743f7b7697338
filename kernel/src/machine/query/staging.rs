//! Rows that wait to go out: for `order by`, `limit` and `distinct`, and for the `output` clause. Also `@throttle`.

use std::ops::Range;

use super::instances::{STAGED, THROTTLED};
use super::rows::{LEAVING, Row};
use super::select::Pass;
use super::{NEW, OLD, Qx, maps};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::chain::{self, Chain};
use crate::tables::{RateMode, Staging, Throttle};

/// Expired keys that one row drops. More than one, so that the map shrinks.
const DROPS_FOR_EACH_ROW: usize = 4;

impl<O: Observer> Machine<O> {
    /// With a group, the output clause may keep just one row of each side for it.
    #[inline(never)]
    pub(super) fn stage_row(
        &mut self,
        pass: Pass<'_>,
        staging: &Staging,
        group: Addr,
        side: usize,
    ) -> Result<(), Full> {
        let (q, select) = (pass.q, &pass.q.table.select);
        let (is_per_group, has_keys) =
            select.grouping.as_ref().map_or((false, false), |it| (it.is_per_group, !it.keys.is_empty()));
        let is_groups = group != NONE
            && match select.mode() {
                Some(RateMode::Last) => true,
                Some(RateMode::All | RateMode::First) => is_per_group && has_keys && side == OLD,
                _ => false,
            };
        if is_groups && is_per_group && side == OLD && self.group(group).waiting[OLD] != NONE {
            return Ok(());
        }
        let row = self.blank_row(q.cx, &q.plan.staged)?;
        if !is_groups {
            chain::push(&mut self.arena, pass.instance + STAGED[side], row);
        } else if let earlier @ 1.. = std::mem::replace(&mut self.group(group).waiting[side], row) {
            self.free_columns(q.cx, &q.plan.staged, earlier);
        }
        for (column, (value, _)) in (0..).zip(&staging.values) {
            let cell = self.value(value, NONE)?;
            self.fill_column(&q.plan.staged, row, column, cell);
        }
        Ok(())
    }

    /// Moves the row that a group has kept among the others. Says whether it had one.
    pub(super) fn stage_waiting(&mut self, instance: Addr, group: Addr, side: usize) -> bool {
        let row = std::mem::take(&mut self.group(group).waiting[side]);
        if row != NONE {
            chain::push(&mut self.arena, instance + STAGED[side], row);
        }
        row != NONE
    }

    pub(super) fn has_staged(&self, instance: Addr, side: usize) -> bool {
        self.arena.at::<Chain>(instance + STAGED[side]).len > 0
    }

    /// Frees the oldest or the newest staged row, if there is one.
    pub(super) fn unstage(&mut self, q: Qx<'_>, list: Addr, is_oldest: bool) -> bool {
        let Chain { oldest, newest, len } = *self.arena.at(list);
        if len > 0 {
            let row = if is_oldest { oldest } else { newest };
            chain::remove(&mut self.arena, list, row);
            self.free_columns(q.cx, &q.plan.staged, row);
        }
        len > 0
    }

    #[inline(never)]
    pub(super) fn release_staged(&mut self, q: Qx<'_>, instance: Addr, sink: &mut dyn Sink) -> Result<(), Full> {
        let Some(staging) = &q.table.select.staging else { return Ok(()) };
        for side in [NEW, OLD] {
            let first = self.tuples.len();
            let given = self.give_staged(q, staging, instance, side, sink);
            self.tuples.truncate(first);
            while self.unstage(q, instance + STAGED[side], true) {}
            given?;
        }
        Ok(())
    }

    fn give_staged(
        &mut self,
        q: Qx<'_>,
        staging: &Staging,
        instance: Addr,
        side: usize,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (first, shape) = (self.tuples.len(), &q.plan.staged);
        let mut row = self.arena.at::<Chain>(instance + STAGED[side]).oldest;
        while row != NONE {
            self.tuples.push(row)?;
            row = chain::newer(&self.arena, row);
        }
        let mut rows = first..self.tuples.len();
        if rows.is_empty() {
            return Ok(());
        }
        if !staging.order.is_empty() {
            self.sort_staged(rows.clone(), |machine, a, b| shape.compare(machine, &staging.order, a, b));
        }
        let [offset, limit] = [&staging.offset, &staging.limit].map(|count| self.count(count.as_ref(), NONE));
        let within = |count: i64, rows: &Range<usize>| usize::try_from(count).ok().map(|count| count.min(rows.len()));
        rows.start += offset?.and_then(|offset| within(offset, &rows)).unwrap_or(0);
        rows.end = limit?.and_then(|limit| within(limit, &rows)).map_or(rows.end, |limit| rows.start + limit);
        if let Some(columns) = staging.distinct {
            self.mark_repeats(q, rows.clone(), columns);
        }
        for index in rows {
            let (row, loans) = (self.tuples[index], self.loans.len());
            if *self.marks(row) & LEAVING == 0 {
                for (column, &(_, load)) in (0..).zip(&staging.values) {
                    self.set_register(load, shape.cell(&self.arena, row, column));
                }
                self.give(q, instance, side, sink)?;
            }
            self.repay_loans(loans);
        }
        Ok(())
    }

    /// A stable sort that needs no memory.
    fn sort_staged(
        &mut self,
        rows: Range<usize>,
        compare: impl Fn(&crate::store::arena::Arena, Addr, Addr) -> std::cmp::Ordering,
    ) {
        (0..).zip(&self.tuples[rows.clone()]).for_each(|(place, &row)| self.arena.at_mut::<Row>(row).pane = place);
        let place = |row| self.arena.at::<Row>(row).pane;
        self.tuples[rows].sort_unstable_by(|&a, &b| compare(&self.arena, a, b).then(place(a).cmp(&place(b))));
    }

    /// Marks each row that an earlier one equals.
    fn mark_repeats(&mut self, q: Qx<'_>, rows: Range<usize>, columns: u32) {
        let compare = |arena: &crate::store::arena::Arena, a, b| {
            let cells = |row| {
                (0..columns)
                    .map(move |column| q.plan.staged.cell(arena, row, column))
                    .map(|cell| (cell.present, cell.word))
            };
            cells(a).cmp(cells(b))
        };
        self.sort_staged(rows.clone(), compare);
        for index in rows.clone().skip(1) {
            if compare(&self.arena, self.tuples[index - 1], self.tuples[index]).is_eq() {
                *self.marks(self.tuples[index]) |= LEAVING;
            }
        }
        self.tuples[rows].sort_unstable_by_key(|&row| self.arena.at::<Row>(row).pane);
    }

    /// A new row passes unless one with its key has within the period. Each entry is the time when the next may.
    #[inline(never)]
    pub(super) fn passes_throttle(
        &mut self,
        q: Qx<'_>,
        throttle: &Throttle,
        instance: Addr,
        side: usize,
    ) -> Result<bool, Full> {
        if side == OLD && q.table.select.wants(NEW) {
            return Ok(true);
        }
        for _ in 0..DROPS_FOR_EACH_ROW {
            if let Some(entry) =
                maps::oldest(&self.arena, instance + THROTTLED).filter(|&it| self.arena.get(it) as i64 <= self.clock)
            {
                self.remove_entry(q.cx, entry);
            }
        }
        let (key, period) = (self.key(&throttle.keys)?, self.count(Some(&throttle.period), NONE)?);
        match self.find_entry(instance + THROTTLED, &key) {
            Some(entry) if self.arena.get(entry) as i64 > self.clock => return Ok(false),
            Some(entry) => self.remove_entry(q.cx, entry),
            None => {}
        }
        let entry = self.add_entry(q.cx, instance + THROTTLED, &key, 1)?;
        self.arena.set(entry, self.clock.saturating_add(period.unwrap_or(0)) as u64);
        Ok(true)
    }
}

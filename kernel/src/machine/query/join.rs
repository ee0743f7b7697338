//! From changes to tuples: a row of each source, and a word for its group.
//!
//! As in Esper, rows that leave are joined to the others as they were, and rows that enter to the others as they now are.

use std::ops::Range;

use super::aggregates::Identity;
use super::rows::{ENTERING, LEAVING};
use super::{Change, NEW, OLD, Qx};
use crate::limits::SOURCES_MAX;
use crate::machine::Machine;
use crate::observer::{Clause, Observer};
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{JoinStep, Rows};

/// Where the tuples of each side of an update are listed.
#[derive(Clone)]
pub struct Tuples {
    pub sides: [Range<usize>; 2],
    /// A trigger has come, whether or not it matched.
    pub is_triggered: bool,
}

/// A join under way, from one row.
struct Joining {
    rows: [Addr; SOURCES_MAX],
    side: usize,
    /// The earlier sources with changes in this update, which give the tuples that have a changed row of theirs.
    rivals: u32,
    /// The optional steps that have led to a tuple of their own sources.
    completed: u32,
}

impl Qx<'_> {
    #[inline(always)]
    pub(super) fn stride(self) -> usize {
        self.table.sources as usize + 1
    }
}

impl<O: Observer> Machine<O> {
    /// Lists the tuples of some changes from `first` on, and brings the trackers up to date.
    #[inline(always)]
    pub(super) fn join(&mut self, q: Qx<'_>, changes: Range<usize>, first: usize) -> Result<Tuples, Full> {
        let is_source = |change: &Change| u32::from(change.view) < q.table.sources;
        let changed =
            self.changes[changes.clone()].iter().filter(|it| is_source(it)).fold(0, |all, it| all | 1 << it.view);
        self.join_side(q, changes.clone(), OLD, changed)?;
        let old = first..self.tuples.len();
        if !q.table.trackers.is_empty() {
            self.track_changes(q, changes.clone())?;
        }
        self.join_side(q, changes, NEW, changed)?;
        let is_triggered = q.table.trigger.is_some_and(|trigger| changed >> trigger & 1 != 0);
        Ok(Tuples { sides: [old.end..self.tuples.len(), old], is_triggered })
    }

    #[inline(never)]
    pub(super) fn track_changes(&mut self, q: Qx<'_>, changes: Range<usize>) -> Result<(), Full> {
        for is_leaving in [false, true] {
            for index in changes.clone() {
                let change = self.changes[index];
                if change.is_leaving == is_leaving && !q.plan.views[usize::from(change.view)].trackers.is_empty() {
                    self.track(q, change.view.into(), change.row, is_leaving, false)?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn join_side(&mut self, q: Qx<'_>, changes: Range<usize>, side: usize, changed: u32) -> Result<(), Full> {
        for index in changes {
            let Change { row, view, is_leaving, .. } = self.changes[index];
            if usize::from(is_leaving) == side {
                self.join_row(q, view.into(), row, side, changed)?;
            }
        }
        Ok(())
    }

    /// Lists the tuples that have this row.
    #[inline(always)]
    pub(super) fn join_row(
        &mut self,
        q: Qx<'_>,
        view: usize,
        row: Addr,
        side: usize,
        changed: u32,
    ) -> Result<(), Full> {
        let Some(Some(steps)) = q.table.joins.get(view) else { return Ok(()) };
        let is_filtered =
            q.table.select.test.is_some() || matches!(q.table.views[view].rows, Rows::Shared { filter: Some(_), .. });
        if q.table.sources == 1 && !is_filtered {
            self.tuples.push(row)?;
            return self.tuples.push(NONE);
        }
        let rivals = if q.table.trigger.is_some() { 0 } else { changed & ((1 << view) - 1) };
        let mut joining = Joining { rows: [NONE; SOURCES_MAX], side, rivals, completed: 0 };
        joining.rows[view] = row;
        let loans = self.loans.len();
        if self.load_filtered(q, view, row)? {
            self.extend_join(q, steps, 0, &mut joining)?;
        }
        self.repay_loans(loans);
        Ok(())
    }

    fn extend_join(&mut self, q: Qx<'_>, steps: &[JoinStep], at: usize, joining: &mut Joining) -> Result<(), Full> {
        for (start, step) in steps[..at].iter().enumerate() {
            joining.completed |= u32::from(step.optional.is_some_and(|more| start + more as usize + 1 == at)) << start;
        }
        let Some(JoinStep { search, optional }) = steps.get(at) else { return self.add_tuple(q, joining) };
        joining.completed &= !(1 << at);
        let mut cursor = self.search(q, search)?;
        while let Some(row) = self.next_found(q, search, &mut cursor)? {
            joining.rows[search.view as usize] = row;
            self.extend_join(q, steps, at + 1, joining)?;
        }
        let Some(more) = optional.filter(|_| joining.completed >> at & 1 == 0) else { return Ok(()) };
        let end = at + more as usize + 1;
        for step in &steps[at..end] {
            joining.rows[step.search.view as usize] = NONE;
            self.load_row(q, step.search.view as usize, NONE);
        }
        self.extend_join(q, steps, end, joining)
    }

    fn add_tuple(&mut self, q: Qx<'_>, joining: &Joining) -> Result<(), Full> {
        let (rows, mark) = (&joining.rows[..q.table.sources as usize], [ENTERING, LEAVING][joining.side]);
        for rival in crate::machine::bits(joining.rivals).map(|source| rows[source as usize]) {
            if rival != NONE && *self.marks(rival) & mark != 0 {
                return Ok(());
            }
        }
        if q.plan.reads_previous {
            self.focus = super::Focus { rule: (joining.side == NEW).then_some(q.cx.id), rows: joining.rows };
        }
        if self.holds(q.table.select.test.as_ref(), NONE)? {
            rows.iter().chain(&[NONE]).try_for_each(|&row| self.tuples.push(row))?;
        } else {
            self.note_refused(q.cx, Clause::Where, NONE);
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn load_tuple(&mut self, q: Qx<'_>, tuple: usize, side: usize) {
        let sources = q.table.sources as usize;
        for view in 0..sources {
            self.load_row(q, view, self.tuples[tuple + view]);
        }
        if q.plan.reads_previous {
            self.focus.rule = (side == NEW).then_some(q.cx.id);
            self.focus.rows[..sources].copy_from_slice(&self.tuples[tuple..tuple + sources]);
        }
    }

    #[inline(always)]
    pub(super) fn identity(&self, q: Qx<'_>, tuple: usize) -> Identity {
        if !q.plan.identifies_rows {
            return Identity::default();
        }
        let rows = q.plan.views.iter().zip(&self.tuples[tuple..tuple + q.table.sources as usize]);
        rows.fold(Identity::default(), |identity, (view, &row)| identity.and(view.shape.serial(&self.arena, row)))
    }
}

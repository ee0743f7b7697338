//! Tables and named windows: how the statements that read one hear of its changes.
//!
//! Triggers, and all who read a table, see a change at once. Those who select from a named window get *notices*, when
//! every statement has seen the event. A row that has left stays allocated until then.

use std::ops::Range;

use super::rows::ENTERING;
use super::updates::Manner;
use super::windows::ROWS;
use super::{Change, Qx, maps};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::chain::{self, Chain};
use crate::tables::Rows;
use crate::wiring::Wiring;

impl Qx<'_> {
    /// Its views of one owner's rows that hear of changes at once, or those that hear later.
    fn views_of(self, owner: u32, deferred: bool) -> impl Iterator<Item = usize> {
        let is_one = move |rows: &Rows| matches!(*rows, Rows::Shared { rule, is_deferred, .. } if rule == owner && is_deferred == deferred);
        (0..self.table.views.len()).filter(move |&view| is_one(&self.table.views[view].rows))
    }
}

impl<O: Observer> Machine<O> {
    fn is_reading(&self, reader: Qx<'_>) -> bool {
        !self.is_halted(reader.cx) && self.base(reader) != NONE
    }

    /// Brings the trackers of an owner's readers up to date. `changes` are notices if the views are the deferred ones.
    pub(super) fn tell_readers(&mut self, owner: Qx<'_>, changes: Range<usize>, deferred: bool) {
        for reader in owner.wiring.readers(owner.cx.id).iter().map(|&rule| Qx::at(owner.wiring, rule)) {
            // A deferred source's trackers change in the middle of its join.
            let is_told = |&view: &usize| {
                (!deferred || view >= reader.table.sources as usize) && !reader.plan.views[view].trackers.is_empty()
            };
            for view in reader.views_of(owner.cx.id, deferred).filter(is_told) {
                for index in [false, true].into_iter().flat_map(|side| changes.clone().map(move |index| (side, index)))
                {
                    let Change { row, is_leaving, .. } =
                        if deferred { self.notices[index.1] } else { self.changes[index.1] };
                    if is_leaving == index.0 && self.is_reading(reader) {
                        let tracked = self.track(reader, view, row, is_leaving, false);
                        self.or_halt(reader.cx, tracked);
                    }
                }
            }
        }
    }

    /// Turns an owner's changes into notices. If there is no room, it is halted, and keeps its rows until it is freed.
    pub(super) fn post_notices(&mut self, owner: Qx<'_>, start: usize) {
        for index in start..self.changes.len() {
            let change = self.changes[index];
            let posted =
                self.notices.push(Change { instance: owner.cx.id, order: self.notices.len() as u32, ..change });
            if self.or_halt(owner.cx, posted).is_none() && change.is_leaving {
                let pane = self.arena.at::<super::rows::Row>(change.row).pane;
                *self.marks(change.row) &= !super::rows::PENDING;
                chain::push(&mut self.arena, pane + ROWS, change.row);
            }
        }
        self.changes.truncate(start);
        self.has_query_work = true;
    }

    pub(super) fn send_notices(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        // A reader may insert into a table, and so post more.
        let mut sent = 0;
        while sent < self.notices.len() {
            let end = self.notices.len();
            self.notices[sent..].sort_unstable_by_key(|notice| (notice.instance, notice.order));
            while sent < end {
                let owner = Qx::at(wiring, self.notices[sent].instance);
                let notices =
                    sent..sent + self.notices[sent..end].partition_point(|notice| notice.instance == owner.cx.id);
                self.tell_readers(owner, notices.clone(), true);
                for reader in wiring.readers(owner.cx.id).iter().map(|&rule| Qx::at(wiring, rule)) {
                    let updated = self.update_reader(reader, owner.cx.id, notices.clone(), sink);
                    self.or_halt(reader.cx, updated);
                }
                sent = notices.end;
            }
        }
        for index in 0..sent {
            let Change { instance: owner, row, is_leaving, .. } = self.notices[index];
            if is_leaving { self.free_row(Qx::at(wiring, owner), 0, row) } else { *self.marks(row) &= !ENTERING }
        }
        self.notices.truncate(0);
    }

    fn update_reader(
        &mut self,
        reader: Qx<'_>,
        owner: u32,
        notices: Range<usize>,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        if !self.is_reading(reader) {
            return Ok(());
        }
        let (start, instance) = (self.changes.len(), self.instance(reader));
        let mut views = reader.views_of(owner, true).filter(|&view| view < reader.table.sources as usize);
        let listed = views.try_for_each(|view| {
            notices
                .clone()
                .try_for_each(|index| self.changes.push(Change { instance, view: view as u16, ..self.notices[index] }))
        });
        let end = self.changes.len();
        let result = listed.and_then(|()| {
            if end > start { self.update(reader, instance, start..end, Manner::Usual, sink) } else { Ok(()) }
        });
        self.changes.truncate(start);
        result
    }

    /// The map of the panes that a view has, or its owner has.
    pub(super) fn panes_of(&self, q: Qx<'_>, view: usize) -> Option<Addr> {
        let (holder, view) = match q.table.views[view].rows {
            Rows::Shared { rule, .. } => (Qx::at(q.wiring, rule), 0),
            Rows::Own(_) => (q, view),
        };
        let instance = Some(self.instance(holder)).filter(|&instance| instance != NONE && !self.is_halted(holder.cx));
        instance.map(|instance| instance + holder.plan.views[view].at)
    }

    /// Visits the rows of those panes. The visit must not change them.
    pub(super) fn for_each_row(
        &mut self,
        q: Qx<'_>,
        view: usize,
        mut visit: impl FnMut(&mut Self, Addr) -> Result<(), Full>,
    ) -> Result<(), Full> {
        let mut next = self.panes_of(q, view).and_then(|panes| maps::oldest(&self.arena, panes));
        while let Some(pane) = next {
            let mut row = self.arena.at::<Chain>(pane + ROWS).oldest;
            while row != NONE {
                visit(self, row)?;
                row = chain::newer(&self.arena, row);
            }
            next = maps::newer(&self.arena, pane);
        }
        Ok(())
    }

    /// Shows a query that starts late the rows that shared stores already have.
    pub(super) fn preload(&mut self, q: Qx<'_>, sink: &mut dyn Sink) -> Result<(), Full> {
        for (view, table) in q.table.views.iter().enumerate().rev() {
            let Rows::Shared { is_deferred, .. } = table.rows else { continue };
            let is_selected = is_deferred
                && q.table.joins.get(view).is_some_and(Option::is_some)
                && q.table.select.grouping.is_some();
            if is_selected {
                let (start, instance) = (self.changes.len(), self.instance(q));
                let listed = self.for_each_row(q, view, |machine, row| {
                    machine.changes.push(Change { instance, row, view: view as u16, ..Change::default() })
                });
                let result =
                    listed.and_then(|()| self.update(q, instance, start..self.changes.len(), Manner::Silent, sink));
                self.changes.truncate(start);
                result?;
            } else if !q.plan.views[view].trackers.is_empty() {
                self.for_each_row(q, view, |machine, row| machine.track(q, view, row, false, false))?;
            }
        }
        Ok(())
    }
}

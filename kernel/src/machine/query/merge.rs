//! `on ... merge`, `update` and `delete`, which change the rows of a shared store, and the splitting of a stream.

use std::ops::Range;

use super::rows::{LEAVING, Row};
use super::{NEW, OLD, Qx};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{Action, ActionKind, Rows};

/// The source whose rows are changed.
const TARGET: usize = 1;

impl<'a> Qx<'a> {
    fn target(self) -> Option<Qx<'a>> {
        match self.table.views.get(TARGET).filter(|_| self.table.sources == 2)?.rows {
            Rows::Shared { rule, .. } => Some(Qx::at(self.wiring, rule)),
            Rows::Own(_) => None,
        }
    }
}

impl<O: Observer> Machine<O> {
    /// Makes all the changes of one trigger as one update of the store.
    fn change_target(
        &mut self,
        q: Qx<'_>,
        sink: &mut dyn Sink,
        change: impl FnOnce(&mut Self, &mut dyn Sink) -> Result<(), Full>,
    ) -> Result<(), Full> {
        let start = self.changes.len();
        let result = change(self, sink);
        if let Some(owner) = q.target() {
            let updated = self.update_all(owner, start, sink);
            self.or_halt(owner.cx, updated);
        }
        result
    }

    #[inline(never)]
    pub(super) fn merge_tuples(
        &mut self,
        q: Qx<'_>,
        instance: Addr,
        tuples: Range<usize>,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        self.change_target(q, sink, |machine, sink| {
            tuples.step_by(q.stride()).try_for_each(|tuple| machine.merge_tuple(q, instance, tuple, sink))
        })
    }

    pub(super) fn delete_tuples(&mut self, q: Qx<'_>, tuples: Range<usize>, sink: &mut dyn Sink) -> Result<(), Full> {
        self.change_target(q, sink, |machine, _| {
            tuples.step_by(q.stride()).for_each(|tuple| _ = machine.delete_row(q, machine.tuples[tuple + TARGET]));
            Ok(())
        })
    }

    /// Says whether the row was there to delete.
    fn delete_row(&mut self, q: Qx<'_>, row: Addr) -> bool {
        let Some(owner) = q.target().filter(|owner| !self.is_halted(owner.cx) && row != NONE) else { return false };
        let (Row { pane, marks, .. }, start) = (*self.arena.at(row), self.changes.len());
        let deleted = self.let_go(owner.own(0), pane, row);
        self.take_out(owner.own(0), start);
        self.or_halt(owner.cx, deleted).is_some() && marks & LEAVING == 0
    }

    /// Gives the new row, unless the store refused it or holds it back.
    fn insert_into_target(&mut self, q: Qx<'_>) -> Addr {
        let Some(owner) = q.target().filter(|owner| !self.is_halted(owner.cx) && self.base(*owner) != NONE) else {
            return NONE;
        };
        let start = self.changes.len();
        let inserted = self.insert_row(owner, self.instance(owner), 0, 0);
        self.or_halt(owner.cx, inserted);
        self.changes[start..].iter().rfind(|change| !change.is_leaving).map_or(NONE, |change| change.row)
    }

    fn merge_tuple(&mut self, q: Qx<'_>, instance: Addr, tuple: usize, sink: &mut dyn Sink) -> Result<(), Full> {
        let loans = self.loans.len();
        let mut row = if q.target().is_some() { self.tuples[tuple + TARGET] } else { NONE };
        if row != NONE && *self.marks(row) & LEAVING != 0 {
            return Ok(());
        }
        self.load_tuple(q, tuple, NEW);
        let is_matched = row != NONE;
        for clause in q.table.merge.iter().filter(|clause| clause.is_matched == is_matched) {
            if self.holds(clause.test.as_ref(), NONE)? {
                for action in &clause.actions {
                    if self.holds(action.test.as_ref(), NONE)? {
                        self.act(q, instance, action, &mut row, sink)?;
                    }
                }
                break;
            }
        }
        self.repay_loans(loans);
        Ok(())
    }

    /// `row` is the trigger's row of the store, which an update replaces. It is loaded before and after.
    fn act(
        &mut self,
        q: Qx<'_>,
        instance: Addr,
        action: &Action,
        row: &mut Addr,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let is_there = matches!(action.kind, ActionKind::Update | ActionKind::Delete) && self.delete_row(q, *row);
        if is_there {
            self.give(q, instance, OLD, sink)?;
        }
        for (index, cell) in action.cells.iter().enumerate() {
            self.row[index] = self.value(&cell.value, NONE)?;
        }
        match &action.kind {
            ActionKind::Route(effect) => self.take_effect(q.wiring, q.cx, effect, sink)?,
            ActionKind::Show => self.give(q, instance, NEW, sink)?,
            ActionKind::Delete => return Ok(()),
            ActionKind::Update if !is_there => return Ok(()),
            ActionKind::Insert | ActionKind::Update => {
                if let new @ 1.. = self.insert_into_target(q) {
                    self.load_row(q, TARGET, new);
                    self.give(q, instance, NEW, sink)?;
                    *row = if is_there { new } else { *row };
                }
            }
        }
        if q.target().is_some() {
            self.load_row(q, TARGET, *row);
        }
        Ok(())
    }
}

//! What code asks of a query's rows: subqueries, and `prev`.

use super::Qx;
use super::aggregates::{Identity, words_of};
use super::rows::Row;
use super::windows::ROWS;
use crate::machine::{Cell, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::chain::{self, Chain};
use crate::store::tree;
use crate::tables::{Aggregate, Lookup, Search, Tracking, Typed, Window};

impl<O: Observer> Machine<O> {
    /// A query that runs out of memory here is halted. Its filters still run, and their answers are then null.
    #[inline(never)]
    pub(in crate::machine) fn look_up(&mut self, rule: u32, lookup: u32) -> Result<Cell, Full> {
        let Some(wiring) = self.wiring.upgrade() else { return Ok(Cell::NULL) };
        let q = Qx::at(&wiring, rule);
        if self.is_halted(q.cx) {
            return Ok(Cell::NULL);
        }
        let answer = self.answer(q, &q.table.lookups[lookup as usize]);
        self.or_halt(q.cx, answer).ok_or(Full)
    }

    fn answer(&mut self, q: Qx<'_>, lookup: &Lookup) -> Result<Cell, Full> {
        match lookup {
            Lookup::Exists(search) => {
                let mut cursor = self.search(q, search)?;
                Ok(Cell::of(self.next_found(q, search, &mut cursor)?.is_some().into()))
            }
            Lookup::Only { search, value } => {
                let mut cursor = self.search(q, search)?;
                if self.next_found(q, search, &mut cursor)?.is_none() {
                    return Ok(Cell::NULL);
                }
                let cell = self.lasting(value)?;
                Ok(if self.next_found(q, search, &mut cursor)?.is_none() { cell } else { Cell::NULL })
            }
            Lookup::Summary { tracker, keys, value } => {
                let key = self.sought_key(keys)?;
                let map = self.tracker_map(q, *tracker).filter(|_| !key.has_null());
                let group = map.and_then(|map| self.find_entry(map, &key));
                if let Tracking::Summary { aggregates, .. } = &q.table.trackers[*tracker as usize].kind {
                    self.load_aggregates(q.cx, aggregates, group.map_or(NONE, |group| group + 1));
                }
                self.lasting(value)
            }
            Lookup::Fold { search, aggregates, value } => {
                let words = words_of(aggregates).max(1);
                let at = self.alloc(words)?;
                self.arena.clear(at, words);
                let folded = self.fold(q, search, aggregates, at);
                self.load_aggregates(q.cx, aggregates, at);
                self.clear_aggregates(q.cx, aggregates, at);
                self.arena.free(at, words);
                folded.and_then(|()| self.lasting(value))
            }
            Lookup::Previous { view, column, index, from_tail } => {
                let index = self.count(Some(index), NONE)?.and_then(|index| u32::try_from(index).ok());
                let row = index.and_then(|index| self.previous(q, *view as usize, index, *from_tail));
                Ok(row.map_or(Cell::NULL, |row| q.plan.views[*view as usize].shape.cell(&self.arena, row, *column)))
            }
            Lookup::PreviousCount { view } => {
                let pane = self.in_focus(q, *view as usize).map(|(_, pane)| pane);
                Ok(pane.map_or(Cell::NULL, |pane| Cell::of(self.arena.at::<Chain>(pane + ROWS).len)))
            }
        }
    }

    /// A value that outlasts the registers that it was read from.
    fn lasting(&mut self, value: &Typed) -> Result<Cell, Full> {
        let cell = self.value(&value.value, NONE)?;
        if value.counted {
            self.retain(cell.word);
            self.lend(cell.word)?;
        }
        Ok(cell)
    }

    fn fold(&mut self, q: Qx<'_>, search: &Search, aggregates: &[Aggregate], at: Addr) -> Result<(), Full> {
        let mut cursor = self.search(q, search)?;
        while let Some(row) = self.next_found(q, search, &mut cursor)? {
            let (serial, loans) = (q.plan.views[search.view as usize].shape.serial(&self.arena, row), self.loans.len());
            self.aggregate(q.cx, aggregates, at, Identity::default().and(serial), false)?;
            self.repay_loans(loans);
        }
        Ok(())
    }

    /// The loaded row of a source, and its pane.
    fn in_focus(&self, q: Qx<'_>, view: usize) -> Option<(Addr, Addr)> {
        let row = Some(self.focus.rows[view]).filter(|&row| self.focus.rule == Some(q.cx.id) && row != NONE)?;
        Some((row, self.arena.at::<Row>(row).pane)).filter(|&(_, pane)| pane != NONE)
    }

    fn previous(&self, q: Qx<'_>, view: usize, index: u32, from_tail: bool) -> Option<Addr> {
        let (v, (row, pane)) = (q.own(view), self.in_focus(q, view)?);
        let sorted = v.windows().find(|(window, ..)| matches!(window, Window::Sort { .. } | Window::Until { .. }));
        if let Some((_, in_row, in_pane)) = sorted.filter(|_| v.store.batching.is_none()) {
            return tree::nth(&self.arena, pane + in_pane, index, from_tail).map(|node| node - in_row);
        }
        let Chain { oldest, newest, len } = *self.arena.at(pane + ROWS);
        let from_other_end = len.checked_sub(u64::from(index) + 1)? as u32;
        let walk = |from: Addr, steps: u32, step: fn(&_, Addr) -> Addr| {
            (0..steps).try_fold(from, |row, _| Some(step(&self.arena, row)).filter(|&next| next != NONE))
        };
        if v.store.batching.is_some() && !from_tail {
            // In a batch, each row looks back from its own place.
            return walk(row, index, chain::older)
                .filter(|_| self.arena.at::<Row>(row).marks & super::rows::LEAVING == 0);
        }
        let [after_oldest, before_newest] = if from_tail { [index, from_other_end] } else { [from_other_end, index] };
        if after_oldest < before_newest {
            walk(oldest, after_oldest, chain::newer)
        } else {
            walk(newest, before_newest, chain::older)
        }
    }
}

//! Trackers: indexes and summaries of a view's rows.
//!
//! An index is a map from keys to trees of entries. An entry lies outside its row, and the row has a list of them, so
//! a statement can index a table without changing the form of the table's rows.

use bytemuck::{Pod, Zeroable};

use super::aggregates::{Identity, words_of};
use super::{Qx, maps};
use crate::machine::{Cell, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, Arena, NONE, words_in};
use crate::store::tree;
use crate::tables::{Operand, Order, Rows, Search, Tracking};
use crate::wiring::Wiring;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Entry {
    node: tree::Node,
    rank: i64,
    serial: u64,
    row: Addr,
    /// The tree's word, and then the first site of the rule that is charged for it.
    bucket: Addr,
    /// The row's next entry, and the word where its list starts.
    next: Addr,
    list: Addr,
}

/// The rows that a search has yet to look at.
pub struct Cursor {
    next: Option<Addr>,
    high: i64,
}

fn rank(cell: Cell, double: bool) -> Option<i64> {
    Order { double, below: false, strict: false }.rank(cell)
}

impl<O: Observer> Machine<O> {
    pub(super) fn tracker_map(&self, q: Qx<'_>, tracker: u32) -> Option<Addr> {
        let is_own = q.table.views[q.table.trackers[tracker as usize].view as usize].store().is_some();
        let holder = if is_own { self.instance(q) } else { self.base(q) };
        (holder != NONE).then(|| holder + q.plan.trackers[tracker as usize])
    }

    /// Loads a row, and says whether the view has it.
    #[inline(always)]
    pub(super) fn load_filtered(&mut self, q: Qx<'_>, view: usize, row: Addr) -> Result<bool, Full> {
        self.load_row(q, view, row);
        match &q.table.views[view].rows {
            Rows::Shared { filter, .. } => self.holds(filter.as_ref(), NONE),
            Rows::Own(_) => Ok(true),
        }
    }

    /// Tells a view's trackers of a row. With `indexes_only`, its summaries already know, and it has passed the filter.
    pub(super) fn track(
        &mut self,
        q: Qx<'_>,
        view: usize,
        row: Addr,
        is_leaving: bool,
        indexes_only: bool,
    ) -> Result<(), Full> {
        let (plan, loans) = (&q.plan.views[view], self.loans.len());
        if indexes_only {
            self.load_row(q, view, row);
        }
        let passes = indexes_only || self.load_filtered(q, view, row)?;
        for &id in &plan.trackers {
            let (tracker, Some(map)) = (&q.table.trackers[id as usize], self.tracker_map(q, id)) else { continue };
            match &tracker.kind {
                Tracking::Index { .. } if is_leaving => self.unindex(q.wiring, map, row + plan.shape.entries_at),
                Tracking::Index { rank, double } if passes => self.index(q, id, map, row, rank.as_ref(), *double)?,
                Tracking::Summary { test, aggregates }
                    if passes && !indexes_only && self.holds(test.as_ref(), NONE)? =>
                {
                    let key = self.key(&tracker.keys)?;
                    // The count of rows, and then the aggregates.
                    let group = self.entry(q.cx, map, &key, 1 + words_of(aggregates))?;
                    let identity = Identity::default().and(plan.shape.serial(&self.arena, row));
                    self.aggregate(q.cx, aggregates, group + 1, identity, is_leaving)?;
                    let count = self.arena.get(group).saturating_add_signed(if is_leaving { -1 } else { 1 });
                    self.arena.set(group, count);
                    if count == 0 {
                        self.clear_aggregates(q.cx, aggregates, group + 1);
                        self.remove_entry(q.cx, group);
                    }
                }
                _ => {}
            }
        }
        self.repay_loans(loans);
        Ok(())
    }

    /// No search can find a row with a null key or rank, so it gets no entry.
    fn index(
        &mut self,
        q: Qx<'_>,
        id: u32,
        map: Addr,
        row: Addr,
        by: Option<&Operand>,
        double: bool,
    ) -> Result<(), Full> {
        let tracker = &q.table.trackers[id as usize];
        let (shape, key) = (&q.plan.views[tracker.view as usize].shape, self.key(&tracker.keys)?);
        let ranked = by.map_or(Ok(Some(0)), |by| self.value(by, NONE).map(|cell| rank(cell, double)))?;
        let Some(rank) = ranked.filter(|_| !key.has_null()) else { return Ok(()) };
        let entry = self.alloc_for(q.cx, words_in::<Entry>())?;
        let bucket = self.entry(q.cx, map, &key, 2).inspect_err(|_| self.free_for(q.cx, entry, words_in::<Entry>()))?;
        self.arena.set(bucket + 1, q.cx.first_site.into());
        let (list, serial) = (row + shape.entries_at, shape.serial(&self.arena, row));
        let next = std::mem::replace(self.arena.at_mut::<u64>(list), entry.into()) as Addr;
        *self.arena.at_mut(entry) = Entry { rank, serial, row, bucket, next, list, ..Entry::zeroed() };
        tree::insert(&mut self.arena, bucket, entry, |arena: &Arena, other| {
            let other = arena.at::<Entry>(other);
            (rank, serial) >= (other.rank, other.serial)
        });
        Ok(())
    }

    /// The entry that an index has in a row's list.
    pub(super) fn entry_in(&self, map: Addr, list: Addr) -> Option<Addr> {
        let mut entry = self.arena.get(list) as Addr;
        while entry != NONE {
            let Entry { bucket, next, .. } = *self.arena.at(entry);
            if maps::map_of(&self.arena, bucket) == map {
                return Some(entry);
            }
            entry = next;
        }
        None
    }

    fn unindex(&mut self, wiring: &Wiring, map: Addr, list: Addr) {
        if let Some(entry) = self.entry_in(map, list) {
            self.remove_from_index(wiring, entry);
        }
    }

    pub(super) fn remove_from_index(&mut self, wiring: &Wiring, entry: Addr) {
        let Entry { bucket, next, list, .. } = *self.arena.at(entry);
        match self.arena.get(list) as Addr {
            first if first == entry => self.arena.set(list, next.into()),
            mut before => {
                while self.arena.at::<Entry>(before).next != entry {
                    before = self.arena.at::<Entry>(before).next;
                }
                self.arena.at_mut::<Entry>(before).next = next;
            }
        }
        let cx = wiring.cx(self.sites[self.arena.get(bucket + 1) as usize].rule);
        tree::remove(&mut self.arena, bucket, entry);
        self.free_for(cx, entry, words_in::<Entry>());
        if tree::root(&self.arena, bucket) == NONE {
            self.remove_entry(cx, bucket);
        }
    }

    pub(super) fn search(&mut self, q: Qx<'_>, search: &Search) -> Result<Cursor, Full> {
        let nothing = Cursor { next: None, high: 0 };
        let (holder, tracker) = match (search.tracker, &q.table.views[search.view as usize].rows) {
            (None, Rows::Shared { rule, .. }) => (Qx::at(q.wiring, *rule), 0),
            (tracker, _) => (q, tracker.unwrap_or(0)),
        };
        let double = matches!(holder.table.trackers[tracker as usize].kind, Tracking::Index { double: true, .. });
        let key = self.sought_key(&search.keys)?;
        let mut bound = |bound: &Option<Operand>, open: i64| match bound {
            Some(bound) => self.value(bound, NONE).map(|cell| rank(cell, double)),
            None => Ok(Some(open)),
        };
        let (Some(low), Some(high)) = (bound(&search.low, i64::MIN)?, bound(&search.high, i64::MAX)?) else {
            return Ok(nothing);
        };
        let map = self.tracker_map(holder, tracker).filter(|_| !self.is_halted(holder.cx));
        let Some(bucket) = map.and_then(|map| self.find_entry(map, &key)) else { return Ok(nothing) };
        Ok(Cursor {
            next: tree::first_where(&self.arena, bucket, |entry| self.arena.at::<Entry>(entry).rank >= low),
            high,
        })
    }

    /// Finds the next row, and leaves it loaded. No index may change while a cursor is in use.
    pub(super) fn next_found(&mut self, q: Qx<'_>, search: &Search, cursor: &mut Cursor) -> Result<Option<Addr>, Full> {
        while let Some(entry) = cursor.next
            && let Entry { rank, row, .. } = *self.arena.at(entry)
            && rank <= cursor.high
        {
            cursor.next = tree::next(&self.arena, entry);
            self.count_searched_row(q.cx)?;
            self.load_row(q, search.view as usize, row);
            if self.holds(search.test.as_ref(), NONE)? {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}

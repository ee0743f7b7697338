//! Panes: the rows of one key of a view, oldest first, and the windows that say when they leave.

use bytemuck::{Pod, Zeroable};

use super::maps::{self, Key};
use super::plan::{CHAIN_WORDS, ViewPlan};
use super::rows::{LEAVING, PENDING, Row};
use super::updates::Manner;
use super::{Change, Qx};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::store::Full;
use crate::store::agenda::NEVER;
use crate::store::arena::{Addr, Arena, NONE, Pair, words_in};
use crate::store::chain::{self, Chain};
use crate::store::tree;
use crate::tables::{PANES_SITE, Reclaim, Store, Window};

pub const MILLISECOND: i64 = 1_000_000;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PaneHead {
    alarm: Pair,
    pub rows: Chain,
    pub instance: Addr,
    pub view: u32,
    /// The rows that name it, also those that have left and are yet to be freed.
    pub holders: u64,
    pub serial: u64,
    /// When it was made, and when it was last given a row.
    pub opened_at: i64,
    pub touched_at: i64,
}

/// A map or a tree for each window follows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pane {
    head: PaneHead,
    batch: super::batches::BatchState,
}

pub const ROWS: u32 = 1;
/// A batch's state starts with the chain of its rows.
pub const BATCH: u32 = words_in::<PaneHead>();

/// One view of a query's own.
#[derive(Clone, Copy)]
pub struct Vx<'a> {
    pub q: Qx<'a>,
    pub view: usize,
    pub store: &'a Store,
    pub plan: &'a ViewPlan,
}

impl<'a> Qx<'a> {
    #[inline(always)]
    pub(super) fn own(self, view: usize) -> Vx<'a> {
        Vx {
            q: self,
            view,
            store: self.table.views[view].store().expect("the view is its own"),
            plan: &self.plan.views[view],
        }
    }

    pub(super) fn own_views(self) -> impl DoubleEndedIterator<Item = Vx<'a>> {
        (0..self.table.views.len())
            .filter(move |&view| self.table.views[view].store().is_some())
            .map(move |view| self.own(view))
    }
}

impl<'a> Vx<'a> {
    /// Each window, with where it has its words in a row and in a pane.
    #[inline(always)]
    pub fn windows(self) -> impl Iterator<Item = (&'a Window, u32, u32)> {
        let in_pane = (words_in::<Pane>()..).step_by(CHAIN_WORDS as usize);
        self.store
            .windows
            .iter()
            .zip(&self.plan.windows)
            .zip(in_pane)
            .map(|((window, &in_row), in_pane)| (window, in_row, in_pane))
    }

    /// Where a pane has the chain of rows that the windows act on.
    #[inline(always)]
    pub fn windowed(self) -> u32 {
        if self.store.batching.is_some() { BATCH } else { ROWS }
    }

    /// The time in a column, in nanoseconds.
    pub fn stamp(self, arena: &Arena, row: Addr, column: u32) -> i64 {
        (self.plan.shape.cell(arena, row, column).word as i64).saturating_mul(MILLISECOND)
    }

    /// A row with no stamp never leaves.
    fn leaves_at(self, arena: &Arena, row: Addr, column: u32, period: i64) -> i64 {
        if self.plan.shape.cell(arena, row, column).present {
            self.stamp(arena, row, column).saturating_add(period)
        } else {
            NEVER
        }
    }

    /// Whether a pane with no rows is as good as none.
    fn forgets_panes(self) -> bool {
        let remembers =
            self.store.batching.as_ref().is_some_and(|it| it.is_forced || it.period.is_some() && it.origin.is_none());
        !self.store.pane_key.is_empty()
            && !remembers
            && !self.store.windows.iter().any(|it| matches!(it, Window::FirstTime(_)))
    }
}

impl<O: Observer> Machine<O> {
    /// Makes a row of the cells being fed, from `first` on, and lists the changes that it brings.
    #[inline(never)]
    pub(super) fn insert_row(&mut self, q: Qx<'_>, instance: Addr, view: usize, first: usize) -> Result<(), Full> {
        let v = q.own(view);
        let row = self.new_row(q.cx, &v.plan.shape, first)?;
        let placed = match v.store.keeps_rows {
            true => self.admit(v, instance, row),
            false => self.note_entry(q, instance, view, v.store, row).map(|()| Some(NONE)),
        };
        let Ok(Some(pane)) = placed else {
            self.free_columns(q.cx, &v.plan.shape, row);
            return placed.map(drop);
        };
        if pane == NONE {
            return Ok(());
        }
        if v.store.batching.is_some() {
            return self.add_to_batch(v, pane, row);
        }
        self.link_row(pane, ROWS, row);
        self.note_entry(q, instance, view, v.store, row)?;
        self.apply_windows(v, pane, row)
    }

    /// Finds the row's pane, unless a window refuses the row.
    #[inline(always)]
    fn admit(&mut self, v: Vx<'_>, instance: Addr, row: Addr) -> Result<Option<Addr>, Full> {
        let panes = instance + v.plan.at;
        let pane = match maps::oldest(&self.arena, panes) {
            Some(only) if v.store.pane_key.is_empty() => only,
            _ => self.pane_for(v, instance, row)?,
        };
        for (window, _, in_pane) in v.windows() {
            let refuses = match *window {
                Window::FirstLength(size) => {
                    self.arena.at::<Chain>(pane + v.windowed()).len >= self.extent(v.q, size) as u64
                }
                Window::FirstTime(period) => {
                    self.clock >= self.arena.at::<PaneHead>(pane).opened_at.saturating_add(self.extent(v.q, period))
                }
                Window::FirstUnique { ref columns, is_primary } => {
                    let key = Key::of_columns(&self.arena, &v.plan.shape, row, columns);
                    let is_taken = self.find_entry(pane + in_pane, &key).is_some();
                    v.q.cx.account.lost.add(is_taken && is_primary);
                    is_taken
                }
                _ => false,
            };
            if refuses {
                return Ok(None);
            }
        }
        Ok(Some(pane))
    }

    #[inline(never)]
    fn pane_for(&mut self, v: Vx<'_>, instance: Addr, row: Addr) -> Result<Addr, Full> {
        let panes = instance + v.plan.at;
        if let Some(reclaim) = v.store.reclaim
            && self.is_sweep_due(reclaim, panes + CHAIN_WORDS)
        {
            while let Some(pane) = maps::oldest(&self.arena, panes)
                && self.clock.saturating_sub(self.arena.at::<PaneHead>(pane).touched_at) > reclaim.age_ns
                && self.is_at_rest(pane)
            {
                while self.free_from_pane(v, pane) {}
            }
        }
        let key = Key::of_columns(&self.arena, &v.plan.shape, row, &v.store.pane_key);
        let Some(pane) = self.find_entry(panes, &key) else { return self.add_pane(v, instance, &key) };
        if v.store.reclaim.is_some() {
            self.arena.at_mut::<PaneHead>(pane).touched_at = self.clock;
            maps::make_newest(&mut self.arena, pane);
        }
        Ok(pane)
    }

    /// Whether no change names a row of the pane.
    fn is_at_rest(&self, pane: Addr) -> bool {
        !self.changes.iter().any(|change| self.arena.at::<Row>(change.row).pane == pane)
    }

    pub(super) fn is_sweep_due(&mut self, reclaim: Reclaim, next_sweep: Addr) -> bool {
        let is_due = self.clock >= self.arena.get(next_sweep) as i64;
        if is_due {
            self.arena.set(next_sweep, self.clock.saturating_add(reclaim.every_ns) as u64);
        }
        is_due
    }

    pub(super) fn add_pane(&mut self, v: Vx<'_>, instance: Addr, key: &Key) -> Result<Addr, Full> {
        let pane = self.add_entry(v.q.cx, instance + v.plan.at, key, v.plan.pane_words)?;
        self.serial += 1;
        let opened_at = if v.store.pane_key.is_empty() {
            self.arena.at::<super::instances::InstanceHead>(instance).opened_at
        } else {
            self.clock
        };
        let (view, serial, touched_at) = (v.view as u32, self.serial, self.clock);
        *self.arena.at_mut(pane) = PaneHead { instance, view, serial, opened_at, touched_at, ..PaneHead::zeroed() };
        Ok(pane)
    }

    #[inline(always)]
    pub(super) fn link_row(&mut self, pane: Addr, list: u32, row: Addr) {
        self.arena.at_mut::<PaneHead>(pane).holders += 1;
        let header = self.arena.at_mut::<Row>(row);
        (header.pane, header.marks) = (pane, header.marks | if list == BATCH { PENDING } else { 0 });
        chain::push(&mut self.arena, pane + list, row);
    }

    /// Puts a row in the windows' maps and trees. Gives the row that it displaces from a map, for each such.
    #[inline(always)]
    pub(super) fn enter_window(
        &mut self,
        v: Vx<'_>,
        (window, in_row, in_pane): (&Window, u32, u32),
        pane: Addr,
        row: Addr,
    ) -> Result<Addr, Full> {
        let shape = &v.plan.shape;
        match window {
            Window::Unique(columns) | Window::FirstUnique { columns, .. } => {
                let entry =
                    self.entry(v.q.cx, pane + in_pane, &Key::of_columns(&self.arena, shape, row, columns), 1)?;
                let displaced = self.arena.get(entry) as Addr;
                if displaced != NONE {
                    self.arena.set(displaced + in_row, NONE.into());
                }
                self.arena.set(entry, row.into());
                self.arena.set(row + in_row, entry.into());
                return Ok(displaced);
            }
            Window::Sort { order, .. } => {
                let goes_after = |arena: &Arena, other: Addr| shape.compare(arena, order, row, other - in_row).is_gt();
                tree::insert(&mut self.arena, pane + in_pane, row + in_row, goes_after);
            }
            &Window::Until { column, .. } => {
                let goes_after = |arena: &Arena, other: Addr| {
                    v.leaves_at(arena, row, column, 0) >= v.leaves_at(arena, other - in_row, column, 0)
                };
                tree::insert(&mut self.arena, pane + in_pane, row + in_row, goes_after);
            }
            _ => {}
        }
        Ok(NONE)
    }

    /// Shows the windows the pane's newest row. Each says what it lets go before any row is taken out.
    #[inline(always)]
    pub(super) fn apply_windows(&mut self, v: Vx<'_>, pane: Addr, row: Addr) -> Result<(), Full> {
        let start = self.changes.len();
        let mut result = v.windows().try_for_each(|window| self.apply_window(v, window, pane, row));
        self.take_out(v, start);
        if let [.., Window::Sort { size, is_ranking: true, .. }] = v.store.windows[..]
            && let Some((_, in_row, in_pane)) = v.windows().last()
        {
            let start = self.changes.len();
            result = result.and_then(|()| self.trim_sorted(v, pane, [in_row, in_pane], size));
            self.take_out(v, start);
        }
        result
    }

    #[inline(always)]
    fn apply_window(&mut self, v: Vx<'_>, placed: (&Window, u32, u32), pane: Addr, row: Addr) -> Result<(), Full> {
        let ((window, in_row, in_pane), rows) = (placed, *self.arena.at::<Chain>(pane + v.windowed()));
        match *window {
            Window::Length(size) if rows.len > self.extent(v.q, size) as u64 => self.let_go(v, pane, rows.oldest),
            Window::Time(period) | Window::Accumulate(period) => {
                let due = self.clock.saturating_add(self.extent(v.q, period));
                self.arena.set(row + in_row, due as u64);
                if rows.len == 1 { self.set_alarm(v.q.cx.first_site + PANES_SITE, pane, due) } else { Ok(()) }
            }
            Window::Length(_) | Window::FirstLength(_) | Window::FirstTime(_) => Ok(()),
            _ => self.apply_rare_window(v, (window, in_row, in_pane), pane, row),
        }
    }

    #[inline(never)]
    fn apply_rare_window(&mut self, v: Vx<'_>, placed: (&Window, u32, u32), pane: Addr, row: Addr) -> Result<(), Full> {
        let (window, in_row, in_pane) = placed;
        if let displaced @ 1.. = self.enter_window(v, placed, pane, row)? {
            self.let_go(v, pane, displaced)?;
        }
        match *window {
            Window::Stamped { column, period } => {
                let limit = v.stamp(&self.arena, row, column).saturating_sub(self.extent(v.q, period));
                let mut old = self.arena.at::<Chain>(pane + v.windowed()).oldest;
                while old != row && v.stamp(&self.arena, old, column) <= limit {
                    self.let_go(v, pane, old)?;
                    old = chain::newer(&self.arena, old);
                }
                Ok(())
            }
            Window::Until { column, period } => match v.leaves_at(&self.arena, row, column, self.size(v.q, period)) {
                due if due <= self.clock => self.let_go(v, pane, row),
                due => self.set_alarm(v.q.cx.first_site + PANES_SITE, pane, due),
            },
            Window::Sort { size, is_ranking: false, .. } => self.trim_sorted(v, pane, [in_row, in_pane], size),
            _ => Ok(()),
        }
    }

    fn trim_sorted(&mut self, v: Vx<'_>, pane: Addr, [in_row, in_pane]: [u32; 2], size: u32) -> Result<(), Full> {
        let is_over = i64::from(tree::len(&self.arena, pane + in_pane)) > self.extent(v.q, size);
        let last = tree::nth(&self.arena, pane + in_pane, 0, true).filter(|_| is_over);
        last.map_or(Ok(()), |last| self.let_go(v, pane, last - in_row))
    }

    /// Lists a row as leaving, unless it already is.
    #[inline(always)]
    pub(super) fn let_go(&mut self, v: Vx<'_>, pane: Addr, row: Addr) -> Result<(), Full> {
        if *self.marks(row) & LEAVING != 0 {
            return Ok(());
        }
        self.note_change(self.arena.at::<PaneHead>(pane).instance, v.view, row, true)
    }

    /// Unlinks the rows that have been let go since `start`. One of a batch that hasn't entered is no change.
    #[inline(always)]
    pub(super) fn take_out(&mut self, v: Vx<'_>, start: usize) {
        let mut is_pending = false;
        for index in start..self.changes.len() {
            let row = self.changes[index].row;
            is_pending = *self.marks(row) & PENDING != 0;
            self.unlink_row(v, row);
        }
        while is_pending
            && self.changes.len() > start
            && let Some(Change { row, .. }) = self.changes.pop()
        {
            self.release_row(v.q, v.view, row);
        }
    }

    #[inline(always)]
    pub(super) fn unlink_row(&mut self, v: Vx<'_>, row: Addr) {
        let Row { pane, marks, .. } = *self.arena.at(row);
        chain::remove(&mut self.arena, pane + if marks & PENDING != 0 { BATCH } else { ROWS }, row);
        self.leave_windows(v, pane, row);
    }

    #[inline(always)]
    pub(super) fn leave_windows(&mut self, v: Vx<'_>, pane: Addr, row: Addr) {
        for (window, in_row, in_pane) in v.windows() {
            match window {
                Window::Unique(_) | Window::FirstUnique { .. } => {
                    if let entry @ 1.. = std::mem::take(self.arena.at_mut::<u64>(row + in_row)) {
                        self.remove_entry(v.q.cx, entry as Addr);
                    }
                }
                Window::Sort { .. } | Window::Until { .. } if tree::is_linked(&self.arena, row + in_row) => {
                    tree::remove(&mut self.arena, pane + in_pane, row + in_row);
                }
                _ => {}
            }
        }
    }

    /// Frees a row that is in no pane's chain, and gives the pane that it named.
    #[inline(always)]
    pub(super) fn release_row(&mut self, q: Qx<'_>, view: usize, row: Addr) -> Addr {
        let (shape, pane) = (&q.plan.views[view].shape, self.arena.at::<Row>(row).pane);
        while shape.entries_at != 0
            && let entry @ 1.. = self.arena.get(row + shape.entries_at)
        {
            self.remove_from_index(q.wiring, entry as Addr);
        }
        self.free_columns(q.cx, shape, row);
        if pane != NONE {
            self.arena.at_mut::<PaneHead>(pane).holders -= 1;
        }
        pane
    }

    /// As `release_row`, and frees the pane if that was its last.
    #[inline(always)]
    pub(super) fn free_row(&mut self, q: Qx<'_>, view: usize, row: Addr) {
        let pane = self.release_row(q, view, row);
        if pane != NONE && self.arena.at::<PaneHead>(pane).holders == 0 && q.own(view).forgets_panes() {
            self.free_from_pane(q.own(view), pane);
        }
    }

    /// Lists the changes that time has brought to a pane whose alarm has rung.
    #[inline(always)]
    pub(super) fn expire(&mut self, q: Qx<'_>, pane: Addr) -> Result<Manner, Full> {
        let (v, start) = (q.own(self.arena.at::<PaneHead>(pane).view as usize), self.changes.len());
        let result = v.windows().try_for_each(|window| self.expire_window(v, window, pane));
        self.take_out(v, start);
        result?;
        let manner = if v.store.batching.is_some() { self.end_batch_if_due(v, pane)? } else { Manner::Usual };
        self.set_pane_alarm(v, pane).map(|()| manner)
    }

    #[inline(always)]
    fn expire_window(
        &mut self,
        v: Vx<'_>,
        (window, in_row, in_pane): (&Window, u32, u32),
        pane: Addr,
    ) -> Result<(), Full> {
        let Chain { oldest: mut row, newest, .. } = *self.arena.at(pane + v.windowed());
        match *window {
            Window::Time(_) | Window::Accumulate(_) => {
                let goes_by_newest = matches!(window, Window::Accumulate(_));
                while row != NONE
                    && self.arena.get(if goes_by_newest { newest } else { row } + in_row) as i64 <= self.clock
                {
                    self.let_go(v, pane, row)?;
                    row = chain::newer(&self.arena, row);
                }
            }
            Window::Until { column, period } => {
                let mut next = tree::nth(&self.arena, pane + in_pane, 0, false);
                while let Some(node) = next
                    && v.leaves_at(&self.arena, node - in_row, column, self.size(v.q, period)) <= self.clock
                {
                    self.let_go(v, pane, node - in_row)?;
                    next = tree::next(&self.arena, node);
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn set_pane_alarm(&mut self, v: Vx<'_>, pane: Addr) -> Result<(), Full> {
        let Chain { oldest, newest, len } = *self.arena.at(pane + v.windowed());
        let due_of = |(window, in_row, in_pane): (&Window, u32, u32)| match *window {
            Window::Time(_) if len > 0 => self.arena.get(oldest + in_row) as i64,
            Window::Accumulate(_) if len > 0 => self.arena.get(newest + in_row) as i64,
            Window::Until { column, period } => tree::nth(&self.arena, pane + in_pane, 0, false)
                .map_or(NEVER, |node| v.leaves_at(&self.arena, node - in_row, column, self.size(v.q, period))),
            _ => NEVER,
        };
        let due = v.windows().map(due_of).fold(self.batch_due(v, pane), i64::min);
        self.set_alarm(v.q.cx.first_site + PANES_SITE, pane, due)
    }
}

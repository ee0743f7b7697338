//! Batch windows: rows wait, and enter together as the batch before them leaves.

use bytemuck::{Pod, Zeroable};

use super::Qx;
use super::maps::Key;
use super::rows::PENDING;
use super::updates::Manner;
use super::windows::{BATCH, PaneHead, ROWS, Vx};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::store::Full;
use crate::store::agenda::NEVER;
use crate::store::arena::{Addr, NONE};
use crate::store::chain::{self, Chain};
use crate::tables::{Batching, Size};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct BatchState {
    rows: Chain,
    /// When the batch ends, by the clock or by the rows' stamps, if it is running.
    pub end: i64,
    /// A point of the grid, once one is known.
    pub origin: i64,
    pub is_running: u32,
    pub has_origin: u32,
}

/// The first point of a grid after `time`.
pub fn next_on_grid(origin: i64, period: i64, time: i64) -> i64 {
    let into_period = (i128::from(time) - i128::from(origin)).rem_euclid(period.into()) as i64;
    time.saturating_add(period - into_period)
}

impl<O: Observer> Machine<O> {
    fn batch(&mut self, pane: Addr) -> &mut BatchState {
        self.arena.at_mut(pane + BATCH)
    }

    pub(super) fn start_eager_batches(&mut self, q: Qx<'_>, instance: Addr) -> Result<(), Full> {
        for v in q.own_views().filter(|v| v.store.pane_key.is_empty()) {
            if let Some(batching @ Batching { is_eager: true, period: Some(period), .. }) = &v.store.batching {
                let pane = self.add_pane(v, instance, &Key::default())?;
                self.start_period(v, batching, *period, pane, self.clock);
                self.set_pane_alarm(v, pane)?;
            }
        }
        Ok(())
    }

    fn start_period(&mut self, v: Vx<'_>, batching: &Batching, period: Size, pane: Addr, now: i64) {
        let (period, given) = (self.extent(v.q, period), batching.origin.map(|origin| self.size(v.q, origin)));
        let state = self.batch(pane);
        if state.has_origin == 0 || batching.length.is_some() {
            (state.origin, state.has_origin) = (given.unwrap_or(now), 1);
        }
        (state.end, state.is_running) = (next_on_grid(state.origin, period, now), 1);
    }

    #[inline(never)]
    pub(super) fn add_to_batch(&mut self, v: Vx<'_>, pane: Addr, row: Addr) -> Result<(), Full> {
        let Some(batching) = &v.store.batching else { return Ok(()) };
        let now = batching.stamp.map_or(self.clock, |column| v.stamp(&self.arena, row, column));
        let has_ended = batching.stamp.is_some() && self.batch(pane).is_running != 0 && now >= self.batch(pane).end;
        let ended = if has_ended { self.end_batch(v, pane) } else { Ok(()) };
        self.link_row(pane, BATCH, row);
        ended?;
        if let Some(period) = batching.period.filter(|_| self.batch(pane).is_running == 0) {
            self.start_period(v, batching, period, pane, now);
        }
        self.apply_windows(v, pane, row)?;
        if batching
            .length
            .is_some_and(|length| self.arena.at::<Chain>(pane + BATCH).len >= self.extent(v.q, length) as u64)
        {
            self.end_batch(v, pane)?;
            batching.period.into_iter().for_each(|period| self.start_period(v, batching, period, pane, now));
        }
        self.set_pane_alarm(v, pane)
    }

    fn end_batch(&mut self, v: Vx<'_>, pane: Addr) -> Result<(), Full> {
        let instance = self.arena.at::<PaneHead>(pane).instance;
        while let row @ 1.. = self.arena.at::<Chain>(pane + ROWS).oldest {
            self.note_change(instance, v.view, row, true)?;
            chain::remove(&mut self.arena, pane + ROWS, row);
        }
        while let row @ 1.. = self.arena.at::<Chain>(pane + BATCH).oldest {
            self.unlink_row(v, row);
            *self.marks(row) &= !PENDING;
            chain::push(&mut self.arena, pane + ROWS, row);
            self.note_entry(v.q, instance, v.view, v.store, row)?;
        }
        self.batch(pane).is_running = 0;
        Ok(())
    }

    pub(super) fn batch_due(&self, v: Vx<'_>, pane: Addr) -> i64 {
        match &v.store.batching {
            Some(Batching { stamp: None, .. })
                if let state @ BatchState { is_running: 1.., .. } = self.arena.at(pane + BATCH) =>
            {
                state.end
            }
            _ => NEVER,
        }
    }

    #[inline(never)]
    pub(super) fn end_batch_if_due(&mut self, v: Vx<'_>, pane: Addr) -> Result<Manner, Full> {
        let Some(batching @ Batching { period: Some(period), .. }) = &v.store.batching else {
            return Ok(Manner::Usual);
        };
        if self.batch_due(v, pane) > self.clock {
            return Ok(Manner::Usual);
        }
        let has_rows = [ROWS, BATCH].iter().any(|list| self.arena.at::<Chain>(pane + list).oldest != NONE);
        self.end_batch(v, pane)?;
        if has_rows || batching.is_forced {
            self.start_period(v, batching, *period, pane, self.clock);
        }
        Ok(if batching.is_forced { Manner::Forced } else { Manner::Usual })
    }
}

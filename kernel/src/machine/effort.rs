//! The limits on work that takes no memory, and so would go on for ever: searches in one step, and timers that start
//! again in one move of the clock.

use super::{Cx, Machine};
use crate::error::RunError;
use crate::limits::{SEARCHED_ROWS_MAX, TIMERS_MAX};
use crate::observer::Observer;
use crate::store::Full;
use crate::wiring::Wiring;

/// Work is judged once in so many rows or timers.
const LAP: u64 = 1 << 20;

/// The rows that searches have looked at.
#[derive(Default)]
pub(super) struct Searched {
    rows: u64,
    /// The step in which the latest lap ended, and how many did.
    step: u64,
    laps: u64,
}

/// The timers that have fired in one move of the clock.
#[derive(Default)]
pub(super) struct Pace {
    timers: u64,
    /// The count and the clock when the lap began.
    lap: Option<(u64, i64)>,
}

impl<O: Observer> Machine<O> {
    #[inline(always)]
    pub(super) fn count_searched_row(&mut self, cx: &Cx) -> Result<(), Full> {
        self.searched.rows += 1;
        if self.searched.rows.is_multiple_of(LAP) { self.end_search_lap(cx) } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn end_search_lap(&mut self, cx: &Cx) -> Result<(), Full> {
        let Searched { step, laps, .. } = &mut self.searched;
        *laps = if std::mem::replace(step, self.step) == self.step { *laps + 1 } else { 0 };
        if *laps < SEARCHED_ROWS_MAX / LAP {
            return Ok(());
        }
        // The rules that are yet to see the event get a fresh allowance.
        *laps = 0;
        self.halt(cx, RunError::Search { rule: cx.statement as usize });
        Err(Full)
    }

    /// Counts the step's hits, which are timers, on the way to `goal`.
    #[inline(always)]
    pub(super) fn count_timers(&mut self, wiring: &Wiring, pace: &mut Pace, goal: i64) {
        pace.timers += self.hits.len() as u64;
        if pace.timers > LAP {
            self.watch_pace(wiring, pace, goal);
        }
    }

    /// To reach the limit would take minutes, so it halts the rules whose pace shows that they will.
    #[cold]
    #[inline(never)]
    fn watch_pace(&mut self, wiring: &Wiring, pace: &mut Pace, goal: i64) {
        // So many may have been set before the clock moved, and their pace says nothing of what follows.
        if pace.timers < self.arena.peak_bytes() / size_of::<u64>() as u64 {
            return;
        }
        if let Some((before, since)) = pace.lap {
            self.hits.iter().for_each(|hit| self.rules[hit.rule as usize].measure += 1);
            let fired = pace.timers - before;
            if fired < LAP {
                return;
            }
            let [passed, left] = [self.clock.abs_diff(since), goal.abs_diff(self.clock)].map(u128::from);
            if u128::from(fired) * left > u128::from(TIMERS_MAX) * passed {
                self.halt_busiest_timers(wiring);
            }
        }
        self.rules.iter_mut().for_each(|rule| rule.measure = 0);
        pace.lap = Some((pace.timers, self.clock));
    }

    fn halt_busiest_timers(&mut self, wiring: &Wiring) {
        let most = self.rules.iter().map(|rule| rule.measure).max().unwrap_or(0);
        for id in 0..self.rules.len() {
            if self.rules[id].measure > most / 2 {
                let cx = wiring.cx(id as u32);
                self.halt(cx, RunError::ClockJump { rule: cx.statement as usize });
            }
        }
    }
}

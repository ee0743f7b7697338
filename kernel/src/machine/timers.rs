//! Timers, and the moving of the clock.
//!
//! The timers of a constant period are set in the order of their deadlines, so their site keeps a queue. Others go in a
//! heap. Time comes from the caller, so a replay gives the same rows.

use bytemuck::{Pod, Zeroable};

use super::effort::Pace;
use super::frames::env_of;
use super::{Cx, Hit, Machine, SiteState};
use crate::error::RunError;
use crate::limits::CASCADE_MAX;
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::agenda::NEVER;
use crate::store::arena::{Addr, NONE};
use crate::store::heap::Entry;
use crate::tables::{ComputedField, Cron, Due, Operand, Site, Timer};
use crate::turn::Turn;
use crate::wiring::Wiring;

/// A timer in a queue. One in a heap uses the first word as its link.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Queued {
    /// `NEVER` less the deadline, so that zeroed words are a timer that isn't set.
    pub lead: i64,
    pub older: Addr,
    pub newer: Addr,
}

impl<O: Observer> Machine<O> {
    #[inline(always)]
    pub(super) fn set_timer(&mut self, cx: &Cx, site: u32, timer: &Timer, frame: Addr) -> Result<(), Full> {
        let link = frame + timer.offset;
        let due = match &timer.due {
            Due::After(period) => {
                self.enqueue_timer(site, link, self.clock.saturating_add(*period));
                return Ok(());
            }
            Due::Computed(period) => {
                self.value(period, env_of(frame))?.long().map(|period| self.clock.saturating_add(period.max(0)))
            }
            Due::Partition => None,
            Due::At { cron, computed, zone } => self.next_on_calendar(cx, cron, computed, *zone, env_of(frame))?,
        };
        if let Some(due) = due.filter(|&due| due != NEVER) {
            self.join_heap(site, None, 0, Entry { rank: due, frame, link })?;
            self.agenda.bring_forward(site, due);
        }
        Ok(())
    }

    /// A schedule with a null field, or one out of its range, never falls due.
    #[inline(never)]
    fn next_on_calendar(
        &mut self,
        cx: &Cx,
        cron: &Cron,
        computed: &[(ComputedField, Operand)],
        zone: u32,
        env: Addr,
    ) -> Result<Option<i64>, Full> {
        let mut cron = cron.clone();
        for (field, value) in computed {
            if self.value(value, env)?.long().and_then(|value| cron.set(*field, value)).is_none() {
                return Ok(None);
            }
        }
        Ok(cron.next_after(&cx.program.tables().zones[zone as usize], self.clock))
    }

    #[inline(always)]
    pub(super) fn enqueue_timer(&mut self, site: u32, link: Addr, due: i64) {
        if due == NEVER {
            return;
        }
        let state = &mut self.sites[site as usize];
        let older = std::mem::replace(&mut state.newest, link);
        *self.arena.at_mut(link) = Queued { lead: NEVER.wrapping_sub(due), older, newer: NONE };
        if older == NONE {
            state.oldest = link;
            self.agenda.bring_forward(site, due);
        } else {
            self.arena.at_mut::<Queued>(older).newer = link;
        }
    }

    /// Does nothing to a timer that isn't set.
    #[inline(always)]
    pub(super) fn cancel_timer(&mut self, site: u32, due: &Due, link: Addr) {
        match due {
            Due::After(_) => self.dequeue_timer(site, link),
            _ => self.leave_heap(site, None, link),
        }
    }

    #[inline(always)]
    fn dequeue_timer(&mut self, site: u32, link: Addr) {
        let queued = self.arena.at_mut::<Queued>(link);
        if std::mem::take(&mut queued.lead) == 0 {
            return;
        }
        let Queued { older, newer, .. } = *queued;
        self.arena.at_mut::<Queued>(older).newer = newer;
        self.arena.at_mut::<Queued>(newer).older = older;
        let state = &mut self.sites[site as usize];
        state.oldest = if older == NONE { newer } else { state.oldest };
        state.newest = if newer == NONE { older } else { state.newest };
    }

    /// The deadline of a timer, if it is set.
    pub(super) fn deadline(&self, due: &Due, link: Addr) -> Option<i64> {
        match due {
            Due::After(_) => {
                Some(self.arena.at::<Queued>(link).lead).filter(|&lead| lead != 0).map(|lead| NEVER.wrapping_sub(lead))
            }
            _ => self.rank_in_heap(link),
        }
    }

    /// The site's next deadline, and the link of that timer.
    #[inline(always)]
    fn first_timer(&self, site: u32, timer: &Timer) -> (i64, Addr) {
        match (&timer.due, self.sites[site as usize].oldest) {
            (Due::After(_), NONE) => (NEVER, NONE),
            (Due::After(_), link) => (NEVER.wrapping_sub(self.arena.at::<Queued>(link).lead), link),
            _ => self.least_entry(site).map_or((NEVER, NONE), |entry| (entry.rank, entry.link)),
        }
    }

    #[inline(always)]
    pub(crate) fn skip_to_step(&mut self, step: u64) {
        self.step = self.step.max(step);
    }

    /// When the next timer falls due.
    pub(crate) fn next_deadline(&mut self, wiring: &Wiring) -> Option<i64> {
        loop {
            let site = self.agenda.first()?;
            let (cx, _, timer) = self.timer_at(wiring, site);
            let due = if self.is_halted(cx) { NEVER } else { self.first_timer(site, timer).0 };
            if due == self.agenda.next_due() {
                return Some(due);
            }
            self.agenda.postpone_first(due);
        }
    }

    #[inline(always)]
    fn timer_at<'w>(&self, wiring: &'w Wiring, site: u32) -> (&'w Cx, u32, &'w Timer) {
        let state = &self.sites[site as usize];
        let cx = wiring.cx(state.rule);
        let Site::Timer(timer) = cx.site(state.local) else { unreachable!("only timers go on the agenda") };
        (cx, state.local, timer)
    }

    /// Moves the clock to `time`, which is not before it, and fires the timers due by then, each at its own time.
    #[inline(always)]
    pub(crate) fn advance(&mut self, wiring: &Wiring, time: i64, sink: &mut dyn Sink) {
        if self.agenda.next_due() <= time {
            self.fire_until(wiring, time, sink);
        }
        self.clock = time;
    }

    #[inline(never)]
    fn fire_until(&mut self, wiring: &Wiring, time: i64, sink: &mut dyn Sink) {
        self.arena.turn.stage = Turn::EVENT + Turn::ROUND;
        self.fire_rounds(wiring, time, sink);
    }

    /// As `advance`, after native code has taken a timer's step and left its end.
    #[inline(never)]
    pub(super) fn resume_timers(&mut self, wiring: &Wiring, time: i64, sink: &mut dyn Sink) {
        self.end_round(wiring, self.clock, true, sink);
        self.fire_rounds(wiring, time, sink);
        self.clock = time;
    }

    fn fire_rounds(&mut self, wiring: &Wiring, time: i64, sink: &mut dyn Sink) {
        let (mut rounds, mut pace) = (0, Pace::default());
        while let instant = self.agenda.next_due()
            && instant <= time.min(NEVER - 1)
        {
            if instant > self.clock {
                (self.arena.turn.stage, rounds) = (Turn::FIRST_ROUND, 0);
            }
            let lone = self.take_lone_timer(wiring);
            if O::WATCHES {
                self.observer.works_for(lone.map(|(site, _)| self.sites[site as usize].rule));
            }
            match lone {
                Some((site, on)) if self.try_timer(wiring, site, on, sink) => {}
                Some((site, _)) if let Some(slider) = wiring.slider(site) => self.slide_out(wiring, slider, sink),
                Some((site, frame)) => {
                    let SiteState { rule, local, .. } = self.sites[site as usize];
                    let moved = self.advance_frame(wiring.cx(rule), local, frame);
                    self.or_halt(wiring.cx(rule), moved);
                }
                None => self.collect_timers(wiring, instant),
            }
            let is_round = lone.is_some() || !self.hits.is_empty();
            if !self.hits.is_empty() {
                rounds += 1;
                if rounds > CASCADE_MAX {
                    let cx = wiring.cx(self.hits[0].rule);
                    self.halt(cx, RunError::TimerLoop { rule: cx.statement as usize });
                }
                self.clock = instant;
                self.step += 1;
                self.count_timers(wiring, &mut pace, time);
                self.apply_hits(wiring, sink);
            }
            self.end_round(wiring, instant, is_round, sink);
        }
        self.arena.turn.stage = Turn::EVENT;
        self.observer.works_for(None);
    }

    #[inline(always)]
    fn end_round(&mut self, wiring: &Wiring, instant: i64, is_round: bool, sink: &mut dyn Sink) {
        self.settle(wiring, sink);
        self.arena.turn.stage += u64::from(is_round) * Turn::ROUND;
        if self.has_queued && self.next_deadline(wiring).is_none_or(|next| next > instant) {
            self.arena.turn.stage += Turn::ALL_ROUNDS;
            self.run_queue(wiring, sink);
        }
    }

    /// Begins the step of the first timer, if it is a slider's or has native code, brings the clock to a new instant, and
    /// is the only one then. Gives its site, and its pane or its frame.
    #[inline(always)]
    pub(super) fn take_lone_timer(&mut self, wiring: &Wiring) -> Option<(u32, Addr)> {
        let (site, instant) = (self.agenda.first()?, self.agenda.next_due());
        (instant > self.clock && self.agenda.is_first_alone()).then_some(())?;
        let on = match wiring.slider(site) {
            Some(slider) => self.take_lone_alarm(site, slider)?,
            None if Self::has_timer_code(wiring, site) => self.take_first_queued(wiring, site)?,
            None => return None,
        };
        (self.clock, self.step, self.arena.turn.stage) = (instant, self.step + 1, Turn::FIRST_ROUND);
        Some((site, on))
    }

    /// If the agenda was early, it only mends that.
    #[inline(always)]
    fn take_first_queued(&mut self, wiring: &Wiring, site: u32) -> Option<Addr> {
        let (instant, (cx, _, timer)) = (self.agenda.next_due(), self.timer_at(wiring, site));
        let (due, link) = self.first_timer(site, timer);
        if due != instant || self.is_halted(cx) {
            self.agenda.postpone_first(if self.is_halted(cx) { NEVER } else { due });
            return None;
        }
        let next = self.arena.at::<Queued>(link).newer;
        let Queued { lead, newer: after_next, .. } = *self.arena.at(next);
        let next_due = if next == NONE { NEVER } else { NEVER.wrapping_sub(lead) };
        (next_due > instant).then_some(())?;
        // Frames that have waited this long have left the cache.
        [after_next.wrapping_sub(timer.offset), after_next].into_iter().for_each(|word| self.arena.prefetch(word));
        if next != NONE {
            self.fetch_waits(cx, next - timer.offset);
        }
        self.dequeue_timer(site, link);
        self.agenda.postpone_first(next_due);
        Some(link - timer.offset)
    }

    #[inline(always)]
    fn collect_timers(&mut self, wiring: &Wiring, instant: i64) {
        while self.agenda.next_due() == instant
            && let Some(site) = self.agenda.first()
        {
            let (cx, local, timer) = self.timer_at(wiring, site);
            self.observer.works_for(Some(cx.id));
            let next = loop {
                let (due, link) = self.first_timer(site, timer);
                if due > instant || self.is_halted(cx) {
                    break if self.is_halted(cx) { NEVER } else { due };
                }
                if cx.plan.is_some() {
                    // The query takes its alarms itself, and then puts the site back on the agenda.
                    self.note_hit(Hit { rule: cx.id, site: local, frame: NONE });
                    break NEVER;
                }
                self.cancel_timer(site, &timer.due, link);
                self.note_hit(Hit { rule: cx.id, site: local, frame: link - timer.offset });
            };
            self.agenda.postpone_first(next);
        }
    }
}

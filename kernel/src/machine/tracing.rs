//! Tells an observer what a traced program does: each event, the life of each copy of a sub-pattern, and which tests
//! failed. It allocates, and none of it runs in a program with no outlines.

use super::frames::{Frame, env_of};
use super::overlap::tagged_events;
use super::{Cx, Machine};
use crate::observer::{Arrival, Clause, Examined, Observer, Subject, TracedEvent, Verdict};
use crate::row::{EventView, Value};
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{Check, Outline};
use crate::wiring::Wiring;

/// An observer is told of so many of a partial match's events, or a long repeat would cost the square of its length.
const MEMBERS_MAX: usize = 256;

/// A filter that each event is tried on, with a copy of what its partial match knew. It may outlive that.
#[derive(Clone, Copy)]
pub struct Watch {
    ticket: usize,
    rule: u32,
    node: u32,
    env: Addr,
}

impl<O: Observer> Machine<O> {
    #[inline(always)]
    fn outline(cx: &Cx) -> Option<&Outline> {
        O::WATCHES.then(|| cx.program.tables().causes.as_ref()?.outlines.get(cx.id as usize)).flatten()
    }

    /// The event is in the registers, and no rule has seen it yet.
    #[inline(always)]
    pub(super) fn note_event(&mut self, wiring: &Wiring, ty: usize, arrival: Arrival<'_>) {
        let (true, Some(lineage), Some(causes)) = (O::WATCHES, &self.lineage, &wiring.tables().causes) else { return };
        if causes.outlines.is_empty() {
            return;
        }
        let (serial, types) = (lineage.current, &wiring.tables().types);
        let fields = EventView::of_cells(&wiring.program, &self.arena, &types[ty].schema, &self.regs);
        let event = TracedEvent { serial, event_type: ty, time: self.clock, arrival, fields };
        self.observer.event(event, &mut lineage.history.graph.causes_of(serial));
        let is_a = |wanted: Option<u32>| {
            std::iter::successors(Some(ty as u32), |&ty| types[ty as usize].parent).any(|ty| Some(ty) == wanted)
        };
        for (rule, outline) in (0..).zip(&causes.outlines) {
            if let Some(start) = outline.start.as_ref().filter(|it| is_a(it.event_type) && self.observer.examines(rule))
            {
                self.examine(rule, Subject::Start, &start.checks, NONE);
            }
        }
        let mut watches = self.lineage.as_mut().map(|it| std::mem::take(&mut it.watches)).unwrap_or_default();
        watches.retain(|&Watch { ticket, rule, node, env }| {
            let (part, is_kept) =
                (&causes.outlines[rule as usize].parts[node as usize], self.observer.keeps(rule, ticket));
            if !is_kept {
                self.release_env(&wiring.cx(rule).rule.env, env);
                self.arena.free(env, wiring.cx(rule).rule.env.words);
            } else if is_a(part.event_type) {
                self.examine(rule, Subject::Watch { ticket }, &part.checks, env);
            }
            is_kept
        });
        self.lineage.iter_mut().for_each(|lineage| lineage.watches = std::mem::take(&mut watches));
    }

    /// Running out of memory here costs only a diagnosis.
    fn examine(&mut self, rule: u32, subject: Subject<'_>, checks: &[Check], env: Addr) {
        let loans = self.loans.len();
        _ = self.try_examine(rule, subject, checks, env);
        self.repay_loans(loans);
    }

    fn try_examine(&mut self, rule: u32, subject: Subject<'_>, checks: &[Check], env: Addr) -> Result<(), Full> {
        let mut failures = Vec::new();
        for (index, check) in checks.iter().enumerate() {
            if !self.holds(Some(&check.test), env)? {
                let gap = check.gap.as_ref().map(|gap| self.value(gap, env)).transpose()?.filter(|gap| gap.present);
                failures.push(Verdict { check: index, gap: gap.map(|gap| f64::from_bits(gap.word).abs()) });
            }
        }
        if self.observer.examined(rule, subject, &failures) == Examined::WantsReadings {
            for check in failures.iter().map(|failure| &checks[failure.check]) {
                for reading in &check.readings {
                    let cell = self.value(&reading.value, env)?;
                    self.observer.reading(Value::plain(&self.arena, cell, reading.ty));
                }
            }
        }
        Ok(())
    }

    /// The serials of the events that an environment holds. With none, that of the current event.
    fn members_in(&self, outline: &Outline, env: Addr) -> Vec<u64> {
        match env {
            NONE => self.lineage.iter().map(|lineage| lineage.current).filter(|&serial| serial != 0).collect(),
            _ => tagged_events(&self.arena, &outline.tags, env).take(MEMBERS_MAX).collect(),
        }
    }

    #[inline(always)]
    pub(super) fn note_begun(&mut self, cx: &Cx, frame: Addr) {
        let Some(outline) = Self::outline(cx) else { return };
        let (Frame { node, .. }, members) = (*self.frame(frame), self.members_in(outline, env_of(frame)));
        let Some(ticket) = self.observer.began(cx.id, node, frame, self.clock, members) else { return };
        let Ok(env) = self.alloc(cx.rule.env.words) else { return };
        self.clone_env(&cx.rule.env, env_of(frame), env);
        self.lineage.iter_mut().for_each(|lineage| lineage.watches.push(Watch { ticket, rule: cx.id, node, env }));
    }

    /// A run of a `match_recognize` is about to try the event on a variable.
    #[inline(always)]
    pub(super) fn note_tried(&mut self, cx: &Cx, variable: u32, env: Addr) {
        if let Some(outline) = Self::outline(cx) {
            let subject = Subject::Variable { variable, members: &self.members_in(outline, env) };
            self.examine(cx.id, subject, &outline.parts[variable as usize].checks, env);
        }
    }

    /// A node has turned a match down.
    #[inline(always)]
    pub(super) fn note_dropped(&mut self, cx: &Cx, frame: Addr, env: Addr) {
        if let Some(outline) = Self::outline(cx) {
            self.observer.dropped(cx.id, self.frame(frame).node, self.clock, self.members_in(outline, env));
        }
    }

    /// `where` or `having` has turned a row down.
    #[inline(always)]
    pub(super) fn note_refused(&mut self, cx: &Cx, clause: Clause, env: Addr) {
        if let Some(outline) = Self::outline(cx) {
            let loaded: Vec<u64> =
                outline.loaded.iter().filter_map(|it| Some(self.value(it, NONE).ok()?.word)).collect();
            let members = &if loaded.is_empty() { self.members_in(outline, env) } else { loaded };
            let subject = Subject::Row { clause, time: self.clock, members };
            self.examine(cx.id, subject, &outline.clauses[clause as usize], env);
        }
    }
}

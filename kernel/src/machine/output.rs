//! From matches to rows: in the order of the statements, and the oldest partial match first.

use super::env::read_slot;
use super::memory::busiest;
use super::query::Qx;
use super::{Cell, Cx, Machine, Match};
use crate::observer::{Clause, Observer};
use crate::row::{Row, Sink};
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{BIRTH, Body, Effect, Operand, PatternBody, Rule};
use crate::wiring::Wiring;

impl Rule {
    /// Whether each match gives a row with no code to run, and nothing follows from it.
    pub(crate) fn has_plain_rows(&self) -> bool {
        let output = &self.output;
        let runs_code =
            output.test.is_some() || output.cells.iter().any(|cell| matches!(cell.value, Operand::Code { .. }));
        !runs_code
            && output.effect == Effect::None
            && !matches!(self.body, Body::Pattern(PatternBody { overlap: Some(_), .. }) | Body::Query(_))
    }
}

impl<O: Observer> Machine<O> {
    /// Notes a match, with a copy of the first `words` words of its environment. The rest of it is null.
    #[inline(always)]
    pub(super) fn add_match(&mut self, cx: &Cx, from: Addr, words: u32) -> Result<(), Full> {
        let env = self.alloc(cx.rule.env.words)?;
        self.arena.copy(from, env, words);
        self.retain_env(&cx.rule.env, env);
        self.own_match(cx, env)
    }

    /// Notes a match, and takes over its environment. A stream's match has none.
    #[inline(always)]
    pub(super) fn own_match(&mut self, cx: &Cx, env: Addr) -> Result<(), Full> {
        let birth = if env == NONE { 0 } else { self.arena.get(env + BIRTH) };
        self.unsettled = true;
        let found = Match { rule: cx.id, birth, arrival: self.matches.len() as u32, env };
        self.matches.push(found).or_else(|Full| self.crowd_in_match(cx, found))
    }

    /// A list that all rules share is full by the fault of the rule that has the most in it.
    #[cold]
    #[inline(never)]
    fn crowd_in_match(&mut self, cx: &Cx, found: Match) -> Result<(), Full> {
        let (wiring, named) = (self.wiring.upgrade().ok_or(Full)?, self.matches.iter().map(|found| found.rule));
        let Some(busiest) = busiest(&wiring, &mut self.rules, named).filter(|it| it.statement != cx.statement) else {
            self.free_match(cx, found.env);
            return Err(Full);
        };
        self.out_of_memory(Some(busiest.id));
        let mut kept = 0;
        for index in 0..self.matches.len() {
            let other = self.matches[index];
            if busiest.parts.contains(&other.rule) {
                self.free_match(wiring.cx(other.rule), other.env);
            } else {
                self.matches[kept] = other;
                kept += 1;
            }
        }
        self.matches.truncate(kept);
        // Arrivals only ever settle ties, so it is enough that they keep their order.
        self.matches.sort_unstable_by_key(|other| other.arrival);
        (0..).zip(self.matches.iter_mut()).for_each(|(arrival, other)| other.arrival = arrival);
        self.matches.push(Match { arrival: kept as u32, ..found })
    }

    #[inline(always)]
    fn free_match(&mut self, cx: &Cx, env: Addr) {
        if env != NONE {
            self.release_env(&cx.rule.env, env);
            self.arena.free(env, cx.rule.env.words);
        }
    }

    /// Ends a step.
    #[inline(always)]
    pub(crate) fn settle(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        if self.unsettled {
            self.settle_apart(wiring, sink);
        }
    }

    #[inline(never)]
    fn settle_apart(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        self.deliver_and_tidy(wiring, sink);
    }

    #[inline(always)]
    pub(super) fn deliver_and_tidy(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        // Most steps that give a row give just one, which has nothing to be sorted or compared with.
        match self.matches[..] {
            [] => {}
            [Match { rule, env, birth, .. }] if wiring.cx(rule).has_plain_rows && self.started && !self.is_at_limit => {
                self.observer.works_for(Some(rule));
                self.arena.turn.birth = birth;
                self.matches.truncate(0);
                self.deliver_plainly(wiring.cx(rule), env, sink);
            }
            _ => self.deliver(wiring, u32::MAX, sink),
        }
        if self.has_query_work {
            self.finish_queries(wiring, sink);
        }
        self.observer.works_for(None);
        self.empty_graveyard(wiring, NONE);
        self.repay_loans(0);
        if self.is_at_limit {
            let stage = self.arena.turn.begin_tail();
            self.enforce_limits(wiring, sink);
            self.arena.turn.stage = stage;
        }
        if self.keys.is_crowded() {
            self.keys.rebalance(&mut self.arena);
        }
        self.unsettled = false;
    }

    #[inline(always)]
    fn deliver_plainly(&mut self, cx: &Cx, env: Addr, sink: &mut dyn Sink) {
        for (cell, value) in self.row.iter_mut().zip(&cx.rule.output.cells) {
            *cell = match value.value {
                Operand::Slot(slot) => read_slot(&self.arena, env, slot),
                Operand::Reg(reg) => self.regs[reg as usize],
                Operand::Code { .. } => Cell::NULL,
            };
        }
        self.give_row(cx, false, sink);
        self.free_match(cx, env);
    }

    #[inline(always)]
    fn give_row(&mut self, cx: &Cx, is_removed: bool, sink: &mut dyn Sink) {
        cx.account.rows.add(1u64);
        self.violations += u64::from(cx.rule.never);
        self.observer.matched(cx.id);
        if cx.rule.output.prints {
            self.show_row(cx, is_removed, sink);
        }
    }

    #[inline(always)]
    pub(super) fn show_row(&self, cx: &Cx, is_removed: bool, sink: &mut dyn Sink) {
        sink.row(Row::new(cx, &self.arena, self.clock, &self.row, is_removed));
    }

    /// Turns the matches of the rules up to `last_rule` into rows.
    #[inline(never)]
    pub(super) fn deliver(&mut self, wiring: &Wiring, last_rule: u32, sink: &mut dyn Sink) {
        if self.matches.len() > 1 {
            self.matches.sort_unstable_by_key(|found| (found.rule, found.birth, found.arrival));
        }
        let mut index = 0;
        while let Some(&Match { rule, env, birth, .. }) = self.matches.get(index)
            && rule <= last_rule
        {
            index += 1;
            self.observer.works_for(Some(rule));
            self.arena.turn.birth = birth;
            let cx = wiring.cx(rule);
            if self.joining.is_some_and(|join| join < rule) {
                self.finish_join(wiring, sink);
            }
            if self.started && !self.rules[rule as usize].halted {
                let delivered = self.deliver_match(wiring, cx, env, sink);
                self.or_halt(cx, delivered);
            }
            self.free_match(cx, env);
            if !self.taken.is_empty() && self.matches.get(index).is_none_or(|next| next.rule != rule) {
                let discarded = self.discard_partials(cx);
                self.or_halt(cx, discarded);
            }
        }
        self.matches.drop_first(index);
        if self.joining.is_some_and(|join| join <= last_rule) {
            self.finish_join(wiring, sink);
        }
    }

    #[inline(always)]
    fn deliver_match(&mut self, wiring: &Wiring, cx: &Cx, env: Addr, sink: &mut dyn Sink) -> Result<(), Full> {
        if let Some(query) = Qx::of(wiring, cx) {
            return self.ring_alarms(query, sink);
        }
        if let Some(slider) = wiring.slider(cx.first_site) {
            return self.slide(wiring, slider, sink);
        }
        let output = &cx.rule.output;
        if !self.holds(output.test.as_ref(), env)? {
            self.note_refused(cx, Clause::Where, env);
            return Ok(());
        }
        if let Body::Pattern(PatternBody { overlap: Some(overlap), .. }) = &cx.rule.body
            && !self.take_events(overlap, env)?
        {
            return Ok(());
        }
        self.output_row(wiring, cx, env, (cx.id + 1 == cx.parts.end).then_some(false), true, sink)
    }

    /// Works out a rule's cells. `shown` has whether the row is a removed one, if the statement gives it at all.
    #[inline(always)]
    pub(super) fn output_row(
        &mut self,
        wiring: &Wiring,
        cx: &Cx,
        env: Addr,
        shown: Option<bool>,
        acts: bool,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let output = &cx.rule.output;
        for (index, cell) in output.cells.iter().enumerate() {
            self.row[index] = self.value(&cell.value, env)?;
            if let (Effect::Assign { variables }, true) = (&output.effect, acts)
                && let Some(&variable) = variables.get(index)
            {
                self.assign(variable, self.row[index], cell.counted)?;
            }
        }
        if let (&Effect::Insert { event_type }, true) = (&output.effect, acts) {
            self.enqueue(cx, event_type)?;
        }
        if let Some(is_removed) = shown {
            self.give_row(cx, is_removed, sink);
        }
        // It comes last, since the query works out rows of its own.
        if let (&Effect::Feed { query, input }, true) = (&output.effect, acts) {
            self.feed(Qx::at(wiring, query), input, sink);
        }
        Ok(())
    }

    /// Sends the cells that have been worked out to a stream or a table.
    pub(super) fn take_effect(
        &mut self,
        wiring: &Wiring,
        cx: &Cx,
        effect: &Effect,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        match *effect {
            Effect::Insert { event_type } => self.enqueue(cx, event_type)?,
            Effect::Feed { query, input } => self.feed(Qx::at(wiring, query), input, sink),
            Effect::None | Effect::Assign { .. } => {}
        }
        Ok(())
    }

    fn assign(&mut self, variable: u32, cell: Cell, counted: bool) -> Result<(), Full> {
        let old = std::mem::replace(&mut self.regs[variable as usize], cell);
        if counted {
            self.retain(cell.word);
            self.lend(old.word)?;
        }
        Ok(())
    }
}

//! From matches to rows: in the order of the statements, and the oldest partial match first.

use super::env::read_slot;
use super::memory::busiest;
use super::{Cell, Cx, Machine, Match};
use crate::error::RunError;
use crate::limits::CASCADE_MAX;
use crate::observer::Observer;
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
            && !matches!(self.body, Body::Pattern(PatternBody { overlap: Some(_), .. }))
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
        let busiest =
            busiest(&mut self.rules, self.matches.iter().map(|found| found.rule)).filter(|&rule| rule != cx.id);
        let (Some(busiest), Some(wiring)) = (busiest, self.wiring.upgrade()) else {
            self.free_match(cx, found.env);
            return Err(Full);
        };
        self.out_of_memory(Some(busiest));
        let mut kept = 0;
        for index in 0..self.matches.len() {
            let other = self.matches[index];
            if other.rule == busiest {
                self.free_match(wiring.cx(busiest), other.env);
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
            [Match { rule, env, .. }] if wiring.cx(rule).has_plain_rows && self.started && !self.is_at_limit => {
                self.matches.truncate(0);
                self.deliver_plainly(wiring.cx(rule), env, sink);
            }
            _ => self.deliver(wiring, u32::MAX, sink),
        }
        self.empty_graveyard(wiring, NONE);
        self.repay_loans(0);
        if self.is_at_limit {
            self.enforce_limits(wiring, sink);
        }
        if self.keys.is_crowded() {
            self.keys.rebalance(&mut self.arena);
        }
        self.unsettled = false;
    }

    /// Ends a step of packed runs alone, if all that it left is one match of a rule with plain rows.
    #[inline(always)]
    pub(super) fn settle_lone_match(&mut self, cx: &Cx, sink: &mut dyn Sink) -> bool {
        let ([Match { env, .. }], true) = (&self.matches[..], cx.has_plain_rows && !self.is_at_limit && self.held == 0)
        else {
            return false;
        };
        self.deliver_plainly(cx, *env, sink);
        self.matches.truncate(0);
        // A sweep may have freed buckets to make room for the match.
        self.unsettled = self.swept_at == Some(self.step);
        !self.unsettled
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
        self.give_row(cx, sink);
        self.free_match(cx, env);
    }

    #[inline(always)]
    fn give_row(&mut self, cx: &Cx, sink: &mut dyn Sink) {
        cx.account.rows.add(1u64);
        self.violations += u64::from(cx.rule.never);
        self.observer.matched(cx.id);
        if cx.rule.output.prints {
            sink.row(Row::new(cx, &self.arena, self.clock, &self.row));
        }
    }

    /// Turns the matches of the rules up to `last_rule` into rows.
    #[inline(never)]
    pub(super) fn deliver(&mut self, wiring: &Wiring, last_rule: u32, sink: &mut dyn Sink) {
        if self.matches.len() > 1 {
            self.matches.sort_unstable_by_key(|found| (found.rule, found.birth, found.arrival));
        }
        let mut index = 0;
        while let Some(&Match { rule, env, .. }) = self.matches.get(index)
            && rule <= last_rule
        {
            index += 1;
            let cx = wiring.cx(rule);
            if self.started && !self.rules[rule as usize].halted {
                let delivered = self.deliver_match(cx, env, sink);
                self.or_halt(cx, delivered);
            }
            self.free_match(cx, env);
            if !self.taken.is_empty() && self.matches.get(index).is_none_or(|next| next.rule != rule) {
                let discarded = self.discard_partials(cx);
                self.or_halt(cx, discarded);
            }
        }
        self.matches.drop_first(index);
    }

    #[inline(always)]
    fn deliver_match(&mut self, cx: &Cx, env: Addr, sink: &mut dyn Sink) -> Result<(), Full> {
        let output = &cx.rule.output;
        if !self.holds(output.test.as_ref(), env)? {
            return Ok(());
        }
        if let Body::Pattern(PatternBody { overlap: Some(overlap), .. }) = &cx.rule.body
            && !self.take_events(overlap, env)?
        {
            return Ok(());
        }
        for (index, cell) in output.cells.iter().enumerate() {
            self.row[index] = self.value(&cell.value, env)?;
            if let Effect::Assign { variables } = &output.effect {
                self.assign(variables[index], self.row[index], cell.counted)?;
            }
        }
        if let Effect::Insert { event_type } = output.effect {
            if self.generation >= CASCADE_MAX {
                self.halt(cx, RunError::Cascade { rule: cx.statement as usize });
                return Ok(());
            }
            self.enqueue(cx, event_type)?;
        }
        self.give_row(cx, sink);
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

    fn enqueue(&mut self, cx: &Cx, event_type: u32) -> Result<(), Full> {
        let table = &cx.program.tables().types[event_type as usize];
        let start = self.queue.len();
        let header = Cell::of(u64::from(self.generation + 1) << 32 | u64::from(event_type));
        let fields = table.network.fields.iter().map(|&field| self.row[field as usize]);
        let queued = std::iter::once(header).chain(fields).try_for_each(|cell| self.queue.push(cell));
        queued.inspect_err(|_| self.queue.truncate(start))?;
        for &field in table.network.fields.iter().filter(|&&field| table.schema.fields[field as usize].ty.is_counted())
        {
            self.retain(self.row[field as usize].word);
        }
        Ok(())
    }

    /// Handles the inserted events in order, and those that they insert.
    pub(crate) fn run_queue(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        let mut next = 0;
        while let Some(header) = self.queue.get(next).map(|header| header.word) {
            let event_type = header as u32 as usize;
            let table = &wiring.tables().types[event_type];
            self.generation = (header >> 32) as u32;
            let mut loaded = true;
            for &field in &table.network.fields {
                next += 1;
                self.regs[field as usize] = self.queue[next];
                if table.schema.fields[field as usize].ty.is_counted() {
                    loaded &= self.lend(self.queue[next].word).is_ok();
                }
            }
            next += 1;
            if next * 2 >= self.queue.len() {
                self.queue.drop_first(std::mem::take(&mut next));
            }
            if loaded {
                let port = &wiring.ports[event_type];
                self.dispatch(wiring, port, self.classify(port), sink);
                self.settle(wiring, sink);
            } else {
                self.out_of_memory(None);
            }
        }
        self.generation = 0;
        self.settle(wiring, sink);
    }
}

//! Allocation for the rules, and what happens when it fails.

use super::{Cx, Hit, Machine, RuleState};
use crate::error::RunError;
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::keys::Keyed;
use crate::tables::Body;
use crate::wiring::{Listener, Wiring};

/// The rule that is named most often.
pub(super) fn busiest(rules: &mut [RuleState], named: impl Iterator<Item = u32>) -> Option<u32> {
    rules.iter_mut().for_each(|rule| rule.measure = 0);
    named.for_each(|rule| rules[rule as usize].measure += 1);
    greatest(rules).map(|rule| rule as u32)
}

fn greatest(rules: &[RuleState]) -> Option<usize> {
    (0..rules.len()).filter(|&rule| rules[rule].measure > 0).max_by_key(|&rule| rules[rule].measure)
}

impl<O: Observer> Machine<O> {
    /// Notes a hit, before any is applied. If there is no room, the rule with the most hits is halted.
    #[inline(always)]
    pub(super) fn note_hit(&mut self, hit: Hit) {
        if self.hits.push(hit).is_err() {
            self.crowd_in_hit(hit);
        }
    }

    #[cold]
    #[inline(never)]
    fn crowd_in_hit(&mut self, hit: Hit) {
        let busiest = busiest(&mut self.rules, self.hits.iter().map(|other| other.rule)).unwrap_or(hit.rule);
        self.out_of_memory(Some(busiest));
        self.hits.retain(|other| other.rule != busiest);
        // There is room now, unless the list can hold nothing, and then it was this rule that was halted.
        _ = self.hits.push(hit);
    }

    #[inline(always)]
    pub(super) fn alloc(&mut self, words: u32) -> Result<Addr, Full> {
        self.arena.alloc(words).or_else(|Full| self.reclaim_and_alloc(words))
    }

    /// Expired runs don't count against the budget.
    #[cold]
    #[inline(never)]
    fn reclaim_and_alloc(&mut self, words: u32) -> Result<Addr, Full> {
        let Some(wiring) = self.wiring.upgrade() else { return Err(Full) };
        if self.swept_at.replace(self.step) != Some(self.step) {
            self.sweep_all(&wiring);
        }
        self.arena.alloc(words)
    }

    #[inline(always)]
    pub(super) fn insert_keyed(&mut self, block: Addr, keyed: Keyed) {
        *self.arena.at_mut(block) = keyed;
        self.keys.insert(&mut self.arena, block);
        self.unsettled |= self.keys.is_crowded();
    }

    /// The site of a block in the key table, if it is a bucket.
    pub(super) fn site_of(&self, block: Addr) -> Option<u32> {
        let keyed = self.arena.at::<Keyed>(block);
        ((keyed.space as usize) < self.located.len()).then_some(keyed.owner)
    }

    /// Halts the rule if its work ran out of memory.
    #[inline(always)]
    pub(super) fn or_halt<T>(&mut self, cx: &Cx, result: Result<T, Full>) -> Option<T> {
        if result.is_err() {
            self.out_of_memory(Some(cx.id));
        }
        result.ok()
    }

    /// With no rule, it was the event itself that didn't fit.
    #[cold]
    #[inline(never)]
    pub(crate) fn out_of_memory(&mut self, rule: Option<u32>) {
        let wiring = self.wiring.upgrade().filter(|_| self.fault.is_none());
        let largest = wiring.and_then(|wiring| self.largest_rule(&wiring));
        let fault = RunError::Memory { rule: rule.map(|rule| rule as usize), largest, budget_bytes: self.budget_bytes };
        match rule {
            Some(rule) => self.halt(rule, fault),
            None => _ = self.fault.get_or_insert(fault),
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn halt(&mut self, rule: u32, fault: RunError) {
        if !std::mem::replace(&mut self.rules[rule as usize].halted, true) {
            self.fault.get_or_insert(fault);
            self.halting.push(rule);
            (self.any_halted, self.unsettled) = (true, true);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn free_halted_rules(&mut self, wiring: &Wiring) {
        while let Some(rule) = self.halting.pop() {
            let cx = wiring.cx(rule);
            while let root = self.rules[rule as usize].roots
                && root != NONE
            {
                match &cx.rule.body {
                    Body::Recognize(recognizer) => self.free_partition(cx, recognizer, root),
                    _ => self.stop(cx, root),
                }
            }
        }
        self.sweep_all(wiring);
    }

    /// The rule that holds the most in partial matches, which need not be the one that ran out.
    fn largest_rule(&mut self, wiring: &Wiring) -> Option<usize> {
        for (id, rule) in (0..).zip(&wiring.tables().rules) {
            let (cx, roots) = (wiring.cx(id), self.rules[id as usize].roots);
            self.rules[id as usize].measure = match &rule.body {
                Body::Recognize(recognizer) => self.partitions_words(cx, recognizer, roots),
                _ => self.frames_words(cx, roots),
            };
        }
        for slot in 0..self.keys.slots().len() {
            let mut block = self.keys.slots()[slot];
            while block != NONE {
                if let Some(Listener::Packed(site)) = self.site_of(block).map(|site| &wiring.listeners[site as usize]) {
                    self.rules[site.cx.id as usize].measure += u64::from(self.packed_words(site, block));
                }
                block = self.arena.at::<Keyed>(block).next;
            }
        }
        greatest(&self.rules)
    }
}

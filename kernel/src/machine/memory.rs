//! Allocation for the rules, and what happens when it fails.

use super::{Cx, Hit, Machine, RuleState};
use crate::error::RunError;
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::Addr;
use crate::store::keys::{Keyed, PROBED_SPACES};
use crate::wiring::Wiring;

const SLOTS_FOR_EACH_SPLIT_WORD: u64 = 64;

/// The last rule of the statement whose rules are named most often.
pub(super) fn busiest<'w>(
    wiring: &'w Wiring,
    rules: &mut [RuleState],
    named: impl Iterator<Item = u32>,
) -> Option<&'w Cx> {
    rules.iter_mut().for_each(|rule| rule.measure = 0);
    named.for_each(|rule| rules[wiring.cx(rule).parts.end as usize - 1].measure += 1);
    (0..rules.len() as u32)
        .filter(|&rule| rules[rule as usize].measure > 0)
        .max_by_key(|&rule| rules[rule as usize].measure)
        .map(|rule| wiring.cx(rule))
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
        let Some(wiring) = self.wiring.upgrade() else { return };
        let named = self.hits.iter().map(|other| other.rule);
        let busiest = busiest(&wiring, &mut self.rules, named).unwrap_or(wiring.cx(hit.rule));
        self.out_of_memory(Some(busiest.id));
        self.hits.retain(|other| !busiest.parts.contains(&other.rule));
        // There is room now, unless the list can hold nothing, and then it was this rule that was halted.
        _ = self.hits.push(hit);
    }

    #[inline(always)]
    pub(super) fn alloc(&mut self, words: u32) -> Result<Addr, Full> {
        self.arena.alloc(words).or_else(|Full| self.reclaim_and_alloc(words))
    }

    /// Allocates state that counts against the rule's cap. `charge` includes what the block will need elsewhere.
    #[inline(always)]
    pub(super) fn alloc_charged(&mut self, cx: &Cx, words: u32, charge: u32) -> Result<Addr, Full> {
        let block = self.alloc(words)?;
        if cx.account.words.add(charge) > cx.account.words_max && self.overdraw(cx).is_err() {
            cx.account.words.subtract(charge);
            self.arena.free(block, words);
            return Err(Full);
        }
        Ok(block)
    }

    #[inline(always)]
    pub(super) fn alloc_for(&mut self, cx: &Cx, words: u32) -> Result<Addr, Full> {
        self.alloc_charged(cx, words, words)
    }

    #[inline(always)]
    pub(super) fn free_for(&mut self, cx: &Cx, block: Addr, words: u32) {
        cx.account.words.subtract(words);
        self.arena.free(block, words);
    }

    /// Expired runs don't count against the budget.
    #[cold]
    #[inline(never)]
    fn reclaim_and_alloc(&mut self, words: u32) -> Result<Addr, Full> {
        let Some(wiring) = self.wiring.upgrade() else { return Err(Full) };
        // Sweeping first spares the large blocks. It takes long, so it waits until splits have given about as much.
        if self.swept_at.is_some()
            && self.split_words < self.keys.slots().len() as u64 / SLOTS_FOR_EACH_SPLIT_WORD
            && let Ok(block) = self.arena.split_larger(words)
        {
            self.split_words += u64::from(words);
            return Ok(block);
        }
        if self.swept_at.replace(self.step) != Some(self.step) {
            self.split_words = 0;
            if !self.is_at_limit {
                self.reap(&wiring, u64::MAX);
            }
            self.sweep_all(&wiring);
        }
        self.arena.alloc(words).or_else(|Full| self.arena.split_larger(words))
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
        (keyed.space < PROBED_SPACES).then_some(keyed.owner)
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
        let Some(wiring) = self.wiring.upgrade() else { return };
        let holders = wiring.accounts().map(|account| account.words.get()).enumerate().filter(|&(_, words)| words > 0);
        let largest = holders.max_by_key(|&(_, words)| words).map(|(statement, _)| statement);
        let cx = rule.map(|rule| wiring.cx(rule));
        let fault =
            RunError::Memory { rule: cx.map(|cx| cx.statement as usize), largest, budget_bytes: self.budget_bytes };
        match cx {
            Some(cx) => self.halt(cx, fault),
            None => (self.fault, self.unsettled) = (self.fault.or(Some(fault)), true),
        }
    }
}

//! Stops a statement, and frees its state: at once if memory is short, and else a little at each call.

use super::query::Qx;
use super::{Cx, Machine};
use crate::account::RuleStatus;
use crate::error::RunError;
use crate::observer::Observer;
use crate::store::arena::NONE;
use crate::tables::{Body, Head, PatternBody};
use crate::wiring::Wiring;

/// Frames freed, or slots of the key table swept.
const EFFORT_FOR_EACH_CALL: u64 = 8;
const EFFORT_FOR_EACH_EVENT: u64 = 8;

impl<O: Observer> Machine<O> {
    #[inline(always)]
    pub(super) fn is_halted(&self, cx: &Cx) -> bool {
        self.any_halted && self.rules[cx.id as usize].halted
    }

    /// Halts the rule's whole statement, for a fault that names the statement.
    #[cold]
    #[inline(never)]
    pub(super) fn halt(&mut self, cx: &Cx, fault: RunError) {
        if !self.rules[cx.id as usize].halted {
            self.fault.get_or_insert(fault);
            self.stop_statement(cx, RuleStatus::Halted);
            (self.is_at_limit, self.unsettled) = (true, true);
        }
    }

    pub(super) fn stop_statement(&mut self, cx: &Cx, status: RuleStatus) {
        cx.account.set_status(status);
        for id in cx.parts.clone() {
            if !std::mem::replace(&mut self.rules[id as usize].halted, true) {
                self.remains.push(id);
            }
        }
        (self.any_halted, self.remains_laps, self.desk.is_open) = (true, 0, false);
        // What reads a table or a named window can't be right without it.
        if let Some(wiring) = self.wiring.upgrade() {
            let readers = wiring.readers(cx.parts.end - 1).iter().map(|&reader| wiring.cx(reader));
            readers
                .filter(|reader| reader.account.status() == RuleStatus::Running)
                .for_each(|reader| self.stop_statement(reader, status));
        }
    }

    #[inline(always)]
    pub(crate) fn has_remains(&self) -> bool {
        !self.remains.is_empty()
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn reap_some(&mut self, wiring: &Wiring, events: u64) {
        self.reap(wiring, EFFORT_FOR_EACH_CALL + events * EFFORT_FOR_EACH_EVENT);
        if !self.has_remains() {
            self.unload_registers(wiring.tables());
        }
    }

    /// No rule that has halted in this step may be at work.
    pub(super) fn reap(&mut self, wiring: &Wiring, effort: u64) {
        for _ in 0..effort {
            let Some(&rule) = self.remains.last() else { return };
            if !self.reap_one(wiring, wiring.cx(rule)) {
                self.remains.pop();
                self.remains_laps = 0;
            }
        }
    }

    /// Gives false if the rule has nothing left.
    fn reap_one(&mut self, wiring: &Wiring, cx: &Cx) -> bool {
        let root = self.rules[cx.id as usize].roots;
        match &cx.rule.body {
            Body::Query(_) => return Qx::of(wiring, cx).is_some_and(|query| self.reap_query(query)),
            Body::Recognize(recognizer) if root != NONE => self.free_partition(cx, recognizer, root),
            Body::Pattern(_) if root != NONE => {
                let (mut leaf, others) = (root, self.graveyard);
                while self.frame(leaf).child != NONE {
                    leaf = self.frame(leaf).child;
                }
                self.stop(cx, leaf);
                self.empty_graveyard(wiring, others);
            }
            Body::Pattern(PatternBody { head: Head::Filter { packed: Some(site), .. }, .. }) => {
                self.sweep_last_bucket(wiring, cx.first_site + site);
                // Only the key table knows where its buckets are.
                if self.remains_slot == self.keys.slots().len() {
                    (self.remains_slot, self.remains_laps) = (0, self.remains_laps + 1);
                }
                if cx.account.words.get() == 0 || self.remains_laps == 2 {
                    return false;
                }
                self.sweep_chain(wiring, self.remains_slot);
                self.remains_slot += 1;
            }
            _ => return false,
        }
        true
    }
}

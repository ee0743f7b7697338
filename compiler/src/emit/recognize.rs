//! A `match_recognize`'s tables.

use followby_kernel::tables::{
    Due, History, Interval, Merge, PARTITION_TIMER_OFFSET, PartitionKey, Recognizer, RowWindow, Site, Skip, Timer,
    Variable,
};

use super::Emitter;
use super::slots::EnvBuilder;
use crate::plan::row_dfa::{self, NoDfa};
use crate::rule::Recognize;

impl Emitter<'_> {
    pub(super) fn recognizer(&mut self, rule: &Recognize) -> Recognizer {
        let event_type = Some(rule.filter.event_type);
        self.start_on(&rule.filter);
        let timer =
            Timer { node: 0, offset: PARTITION_TIMER_OFFSET, due: Due::Partition, guard: false, negated: false };
        self.sites = vec![Site::Timer(timer), Site::Partitions];

        let mut memory = EnvBuilder::default();
        let mut keys = Vec::new();
        for &key in &rule.partition_by {
            let part = self.typed(key, event_type);
            keys.push(PartitionKey { reg: self.registers.fresh(), slot: memory.add(part.counted), part });
        }
        let mut history = Vec::new();
        for (field, regs) in &rule.history {
            let value = self.typed(*field, event_type);
            history.push(History { places: regs.iter().map(|&reg| [memory.add(value.counted), reg]).collect(), value });
        }

        let tests: Vec<_> =
            rule.variables.iter().map(|variable| variable.test.map(|test| self.operand(test, event_type))).collect();
        self.outline_variables(rule);
        self.slots.complete_lists(self.terms);
        let variable = |(tag, test)| Variable {
            test,
            captures: self.captures(Some(tag)),
            gather: self.slots.gather((tag, 0), self.terms),
        };
        let variables = (0..).zip(tests).map(variable).collect();
        let mut positions = rule.positions.clone();
        for position in &mut positions {
            position.counter = position.counter.filter(|_| !rule.all_matches).map(|_| self.slots.env.add(false));
        }
        let counters: Vec<u32> = positions.iter().filter_map(|position| position.counter).collect();

        // Two runs at one position have the same future only if no definition looks back at a run's own rows.
        let looks_back =
            rule.variables.iter().position(|variable| variable.test.is_some_and(|test| self.terms.reads(test).tags));
        let one_wins = looks_back.is_none() && !rule.all_matches;
        let oldest_wins = rule.skip == Skip::PastLastRow && rule.window.is_none() && rule.interval.is_none();
        let mut recognizer = Recognizer {
            keys,
            history,
            memory: memory.shape(),
            variables,
            positions,
            first: rule.first.clone(),
            merge: Merge { same_start: one_wins && counters.is_empty(), later_start: one_wins && oldest_wins },
            counters,
            all_matches: rule.all_matches,
            skip: rule.skip,
            window: rule.window.map(|(timed, size)| RowWindow { timed, size, slot: self.slots.env.add(false) }),
            interval: rule.interval.map(|(period, or_terminated)| Interval {
                period,
                or_terminated,
                slot: self.slots.env.add(false),
            }),
            dfa: None,
        };
        let dfa = match looks_back {
            Some(variable) => Err(NoDfa::LooksBack(variable as u32)),
            None if rule.interval.is_some() => Err(NoDfa::Interval),
            None => row_dfa::build(&recognizer, !self.slots.env.shape().counted.is_empty()),
        };
        self.notes.no_dfa = dfa.as_ref().err().copied();
        // A trace follows each run by itself.
        recognizer.dfa = dfa.ok().filter(|_| !self.is_traced());
        recognizer
    }
}

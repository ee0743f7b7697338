//! A `match_recognize`: its partitions' memory, its positions, and the environments that its DFA keeps open.

use std::collections::HashSet;

use super::code::Scope;
use super::slots::{is_counted, verify_shape};
use super::{RuleVerifier, Verdict, item, require};
use crate::tables::{
    Due, GatherFrom, PARTITION_TIMER_OFFSET, Recognizer, RowAction, RowDfa, RowMove, RowState, Site, Timer,
};

/// A set of a DFA's environments is one word.
const ENVIRONMENTS_MAX: u32 = u64::BITS;
/// Keeps a partition's size clear of overflow.
const RUNS_WORDS_MAX: u64 = 1 << 31;
const UNBALANCED: &str = "a row automaton doesn't open and close its runs in turn";

impl<'a> RuleVerifier<'a> {
    /// `row` is the scope of the event.
    pub(super) fn recognizer(&mut self, recognizer: &Recognizer, row: Scope<'a>) -> Verdict {
        let rule = self.rule;
        let has_its_sites = matches!(
            rule.sites[..],
            [Site::Timer(Timer { offset: PARTITION_TIMER_OFFSET, due: Due::Partition, .. }), Site::Partitions]
        );
        require(has_its_sites && rule.nodes.is_empty(), "a row pattern has the wrong sites, or has nodes")?;
        let looks_ahead = recognizer.window.is_none_or(|window| window.size >= 0)
            && recognizer.interval.is_none_or(|interval| interval.period >= 0);
        require(looks_ahead, "a window or an interval is negative")?;
        self.memory(recognizer, row)?;
        verify_positions(recognizer)?;
        self.env.verify_slots(&recognizer.counters)?;
        let in_run = Scope { env: Some(self.env), history: Some(self.id), ..row };
        // A DFA tests a row once, for all its runs.
        let in_test = Scope { env: in_run.env.filter(|_| recognizer.dfa.is_none()), ..in_run };
        for variable in &recognizer.variables {
            self.words(&variable.test, in_test)?;
            self.captures(&variable.captures, in_run)?;
            let takes_events = variable.gather.iter().all(|gather| matches!(gather.from, GatherFrom::Event { .. }));
            require(takes_events, "a row pattern gathers a list of lists")?;
        }
        recognizer.dfa.iter().try_for_each(|dfa| self.row_dfa(recognizer, dfa))
    }

    fn memory(&mut self, recognizer: &Recognizer, row: Scope<'_>) -> Verdict {
        verify_shape(&recognizer.memory)?;
        let mut taken = HashSet::new();
        let mut take = |slot: u32, counted: bool| {
            let is_own = is_counted(&recognizer.memory, slot)? == counted && taken.insert(slot);
            require(is_own, "a partition keeps a value in a slot that isn't its own")
        };
        for key in &recognizer.keys {
            self.kept(&key.part.value, key.part.counted, row)?;
            take(key.slot, key.part.counted)?;
        }
        for history in &recognizer.history {
            self.kept(&history.value.value, history.value.counted, row)?;
            history.places.iter().try_for_each(|&[slot, _]| take(slot, history.value.counted))?;
        }
        Ok(())
    }

    fn row_dfa(&self, recognizer: &Recognizer, dfa: &RowDfa) -> Verdict {
        let classes = 1usize.checked_shl(dfa.tests.len().min(u32::MAX as usize) as u32).unwrap_or(usize::MAX);
        let is_whole = dfa.states.first().is_some_and(|first| first.runs.is_empty())
            && dfa.states.len().checked_mul(classes) == Some(dfa.table.len())
            && dfa.tests.iter().all(|&variable| (variable as usize) < recognizer.variables.len())
            && recognizer.interval.is_none();
        require(is_whole, "a row automaton's states, tests and table don't fit together")?;
        let runs_words = u64::from(dfa.environments) * u64::from(self.rule.env.words);
        require(dfa.environments <= ENVIRONMENTS_MAX && runs_words <= RUNS_WORDS_MAX, "a partition is too large")?;

        // With no reference to count, a run is dropped without being closed.
        let must_close = !self.rule.env.counted.is_empty();
        let open = dfa.states.iter().map(|state| open_in(dfa, state)).collect::<Verdict<Vec<u64>>>()?;
        let change = |step| Change::of(recognizer, dfa, step, must_close);
        let changes = dfa.moves.iter().map(change).collect::<Verdict<Vec<_>>>()?;
        for (&before, row) in open.iter().zip(dfa.table.chunks_exact(classes)) {
            for &step in row {
                let change = item(&changes, step, "a row automaton names a move that isn't there")?;
                let expected = *item(&open, dfa.moves[step as usize].to, NO_STATE)?;
                let after = before & !change.touched | change.left_open;
                let can_start = before & change.strict == change.found_open;
                require(can_start && if must_close { after == expected } else { expected & !after == 0 }, UNBALANCED)?;
            }
        }
        Ok(())
    }
}

const NO_STATE: &str = "a row automaton names a state that isn't there";

fn verify_positions(Recognizer { positions, first, variables, .. }: &Recognizer) -> Verdict {
    let mut named = positions.iter().flat_map(|position| &position.follow).chain(first);
    let is_whole = named.all(|&position| (position as usize) < positions.len())
        && positions.iter().all(|position| (position.variable as usize) < variables.len());
    require(is_whole, "a row pattern names a position or a variable that isn't there")
}

fn bit_of(dfa: &RowDfa, env: u32) -> Verdict<u64> {
    require(env < dfa.environments, "a row automaton names a run that isn't there").map(|()| 1 << env)
}

/// The environments that are open in a state.
fn open_in(dfa: &RowDfa, state: &RowState) -> Verdict<u64> {
    let younger = &item(&dfa.states, state.without_oldest, NO_STATE)?.runs;
    require(younger == state.runs.get(1..).unwrap_or_default(), "a window would drop other runs than the oldest")?;
    let open = state.runs.iter().try_fold(0, |open, &env| bit_of(dfa, env).map(|bit| open | bit))?;
    require(open.count_ones() as usize == state.runs.len(), UNBALANCED).map(|()| open)
}

/// What a move asks of the environments and does to them, as sets, so that each use of it is checked at once.
#[derive(Default)]
struct Change {
    touched: u64,
    /// Those of `touched` that must be open at first if they are in `found_open`, and else closed.
    strict: u64,
    found_open: u64,
    left_open: u64,
}

impl Change {
    fn of(recognizer: &Recognizer, dfa: &RowDfa, step: &RowMove, must_close: bool) -> Verdict<Self> {
        let mut change = Self::default();
        let (open, fresh) = (Some(true), must_close.then_some(false));
        for action in &step.actions {
            match *action {
                RowAction::Open { env } => change.touch(bit_of(dfa, env)?, fresh, true)?,
                RowAction::Fork { from, env } => {
                    require(from != env, UNBALANCED)?;
                    change.touch(bit_of(dfa, from)?, open, true)?;
                    change.touch(bit_of(dfa, env)?, fresh, true)?;
                }
                RowAction::Take { env, variable } => {
                    item(&recognizer.variables, variable, "a row automaton names a variable that isn't there")?;
                    change.touch(bit_of(dfa, env)?, open, true)?;
                }
                RowAction::Complete { env } => change.touch(bit_of(dfa, env)?, open, true)?,
                RowAction::Close { env } => change.touch(bit_of(dfa, env)?, open, false)?,
            }
        }
        Ok(change)
    }

    /// `finds_open` is `None` for an action that doesn't mind.
    fn touch(&mut self, bit: u64, finds_open: Option<bool>, leaves_open: bool) -> Verdict {
        match finds_open {
            None => {}
            Some(open) if self.touched & bit != 0 => require((self.left_open & bit != 0) == open, UNBALANCED)?,
            Some(open) => {
                self.strict |= bit;
                self.found_open |= if open { bit } else { 0 };
            }
        }
        self.touched |= bit;
        self.left_open = if leaves_open { self.left_open | bit } else { self.left_open & !bit };
        Ok(())
    }
}

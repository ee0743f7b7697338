//! Checks all that the machine assumes of the tables, so that no image can make it panic, misread or loop.
//!
//! Tables that pass need not be the compiler's, and may give other rows than their source would. They keep every index
//! in range and every reference counted, and can ask for no more work than some rule text could.
//!
//! Each table is read a bounded number of times, and nothing is sized by a number that the image merely states. Only
//! the loops of code recurse, to a fixed depth.

mod automaton;
mod causes;
mod code;
mod library;
mod network;
mod output;
mod pattern;
mod query;
mod recognize;
mod registers;
mod sharding;
mod slots;

use code::Scope;
use network::Routes;
use registers::Registers;
use slots::{Env, Kind};

use crate::limits::RULES_MAX;
use crate::tables::{Body, Capture, EventTable, Head, Operand, PatternBody, Rule, Stored, Tables};

/// The error is the cause of an `ImageError::Damaged`.
type Verdict<T = ()> = Result<T, &'static str>;

fn require(holds: bool, cause: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(cause) }
}

fn item<'t, T>(table: &'t [T], index: u32, cause: &'static str) -> Verdict<&'t T> {
    table.get(index as usize).ok_or(cause)
}

fn is_ascending<T: Ord>(values: &[T]) -> bool {
    values.is_sorted_by(|a, b| a < b)
}

fn event_table(tables: &Tables, event_type: u32) -> Verdict<&EventTable> {
    item(&tables.types, event_type, "it names an event type that it doesn't have")
}

pub(crate) fn verify(tables: &Tables) -> Verdict {
    require(tables.rules.len() <= RULES_MAX, "it has more rules than the limit")?;
    let counts = || tables.statements.iter().map(|statement| u64::from(statement.rules));
    let has_each_once = counts().all(|count| count > 0) && counts().sum::<u64>() == tables.rules.len() as u64;
    require(has_each_once, "its statements and its rules disagree")?;
    library::verify(tables)?;
    sharding::verify(tables)?;
    let mut registers = Registers::new(tables)?;
    let routes = network::verify(tables, &mut registers)?;
    causes::verify(tables, &mut registers)?;
    for (id, parts) in tables.parts().flat_map(|(_, parts)| parts.clone().map(move |id| (id, parts.clone()))) {
        let rule = &tables.rules[id as usize];
        let env = Env::of(rule)?;
        RuleVerifier { tables, routes: &routes, registers: &mut registers, id, parts, rule, env: &env }.verify()?;
    }
    for stored in tables.types.iter().filter_map(|table| table.stored) {
        let (Stored::Table(rule) | Stored::Window(rule)) = stored;
        query::shared(tables, rule)?;
    }
    Ok(())
}

struct RuleVerifier<'a> {
    tables: &'a Tables,
    routes: &'a Routes,
    registers: &'a mut Registers,
    id: u32,
    /// The rules of its statement.
    parts: std::ops::Range<u32>,
    rule: &'a Rule,
    env: &'a Env<'a>,
}

impl<'a> RuleVerifier<'a> {
    fn verify(&mut self) -> Verdict {
        let rule = self.rule;
        let starting_type = self.routes.starting_types[self.id as usize];
        let needs_start = !matches!(
            rule.body,
            Body::Pattern(PatternBody { head: Head::Once | Head::Node(_) | Head::Partition { .. }, .. })
                | Body::Query(_)
        );
        require(starting_type.is_some() == needs_start, "a rule and the conditions disagree on what starts it")?;
        let start = Scope { event: starting_type.map(|ty| &self.tables.types[ty as usize]), ..Scope::default() };
        match &rule.body {
            Body::Stream => {
                require(rule.sites.is_empty() && rule.nodes.is_empty(), "a rule with no state has sites or nodes")?;
                return self.output(start);
            }
            Body::Query(query) => {
                self.query(query)?;
                return self.output(start);
            }
            Body::Pattern(pattern) => self.pattern(pattern, start)?,
            Body::Recognize(recognizer) => self.recognizer(recognizer, start)?,
        }
        self.output(self.tags())
    }

    /// The scope of code that has a partial match, and no event.
    fn tags(&self) -> Scope<'a> {
        Scope { env: Some(self.env), ..Scope::default() }
    }

    fn value(&mut self, operand: &Operand, scope: Scope<'_>) -> Verdict<Kind> {
        self.registers.operand(operand, scope)
    }

    /// Checks values that are taken as mere words.
    fn words<'o>(&mut self, operands: impl IntoIterator<Item = &'o Operand>, scope: Scope<'_>) -> Verdict {
        operands.into_iter().try_for_each(|operand| self.value(operand, scope).map(drop))
    }

    /// Checks a value that is counted as text if `counted` says so.
    fn kept(&mut self, operand: &Operand, counted: bool, scope: Scope<'_>) -> Verdict {
        let kind = self.value(operand, scope)?;
        if counted { kind.must_be_text() } else { Ok(()) }
    }

    /// Their slots were checked with the environment.
    fn captures(&mut self, captures: &[Capture], scope: Scope<'_>) -> Verdict {
        captures.iter().try_for_each(|capture| self.kept(&capture.value, capture.counted, scope))
    }
}

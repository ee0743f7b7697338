//! A seeded simulation of all that may befall an engine, checked against a model after every few events.
//!
//! A *plot* is rules and a stream with bursts, late events and jumps of the clock. It is lived twice: by one engine,
//! whose rules, memory and instruction set keep changing, and then by several threads.
//!
//! A *unit* is what comes and goes as one: a statement of the case, or a stream query with its helpers.

mod model;
mod sharded;
mod solo;

use followby_kernel::{Isa, Program, Row};

use crate::engine;
use crate::generate::{Generator, scenarios};
use crate::syntax::{Action, Case, Kinship};
use crate::value::joined;

/// It gives no row. Without it, a swap could take away the history of causes.
const ANCHOR: &str = "create schema Z(n int); @name('anchor') select * from pattern [Z => Z];\n";
const AMPLE_BYTES: usize = 64 << 20;

/// What has been tried, so that a simulation that tries nothing can't pass.
#[derive(Debug, Default)]
pub struct Tally {
    plots: u64,
    /// Those in which the model gave up before the end.
    cut_short: u64,
    queries: u64,
    refused_queries: u64,
    rows: u64,
    late_events: u64,
    swaps: u64,
    switches: u64,
    restores: u64,
    /// Rules that ran out of memory while the others went on.
    halts: u64,
    /// Returns to a snapshot, with more memory.
    rewinds: u64,
    sharded_rows: u64,
}

impl Tally {
    pub fn has_some_of_everything(&self) -> bool {
        let Self { late_events, swaps, switches, restores, halts, rewinds, .. } = *self;
        [late_events, swaps, switches, restores, halts, rewinds].iter().all(|count| count * 20 > self.plots)
            && self.rows.min(self.sharded_rows) > 20 * self.plots
            && self.cut_short * 3 < self.plots
            && self.refused_queries * 5 < self.queries
    }
}

struct Plot {
    /// Its statements are the first units.
    case: Case,
    /// The text of each other unit, and its program when it is alone.
    queries: Vec<(String, Program)>,
    is_causal: bool,
}

impl Plot {
    fn new(it: &mut Generator, tally: &mut Tally) -> Self {
        let (case, texts) = scenarios::mixture(it);
        let alone = |text: String| {
            let compiled = followby_compiler::compile(&(case.declarations() + &text));
            tally.queries += 1;
            tally.refused_queries += u64::from(compiled.is_err());
            // A unit that is refused stays empty, so that the others keep their numbers.
            compiled.map_or_else(|_| (String::new(), compile(&case.declarations())), |it| (text, it.program))
        };
        let queries = texts.into_iter().map(alone).collect();
        Self { is_causal: case.tests_causes() || case.kinship != Kinship::Given, case, queries }
    }

    fn units(&self) -> usize {
        self.case.statements.len() + self.queries.len()
    }

    fn query(&self, unit: usize) -> Option<&(String, Program)> {
        self.queries.get(unit.checked_sub(self.case.statements.len())?)
    }

    fn rules(&self, units: impl IntoIterator<Item = usize>) -> String {
        let text = |unit| self.query(unit).map_or_else(|| self.case.statement(unit), |query| query.0.clone());
        self.case.declarations() + if self.is_causal { ANCHOR } else { "" } + &joined(units.into_iter().map(text), "")
    }

    /// Of a rule's name, or of a row's text.
    fn unit_of(&self, text: &str) -> Option<usize> {
        let number: usize = text[1..].split([' ', '-']).next()?.parse().ok()?;
        Some(if text.starts_with('q') { self.case.statements.len() + number } else { number })
    }

    /// The positions of a unit's statements in a program.
    fn rules_of(&self, unit: usize, program: &Program) -> Vec<usize> {
        (0..program.rules().len()).filter(|&rule| self.unit_of(&program.rules()[rule].name) == Some(unit)).collect()
    }

    /// Whether other units may notice what it does.
    fn feeds_others(&self, unit: usize) -> bool {
        self.case.statements.get(unit).is_some_and(|it| matches!(it.action, Action::Insert(..) | Action::Set(_)))
    }

    /// Compares the case's rows in their one order, and each query's in its own. It leaves out the units in `halted`.
    fn judge(&self, expected: &[String], found: &[String], halted: &[usize]) -> Result<(), String> {
        let lane = |row: &str| {
            let unit = self.unit_of(row).filter(|unit| !halted.contains(unit))?;
            Some((unit + 1).saturating_sub(self.case.statements.len()))
        };
        (0..=self.queries.len()).try_for_each(|own| {
            let [expected, found] = [expected, found].map(|rows| only(rows, |row| lane(row) == Some(own)));
            must_equal(&expected, &found)
        })
    }
}

fn only(rows: &[String], is_kept: impl Fn(&str) -> bool) -> Vec<&str> {
    rows.iter().map(String::as_str).filter(|row| is_kept(row)).collect()
}

fn must_equal<T: PartialEq + std::fmt::Display>(expected: &[T], found: &[T]) -> Result<(), String> {
    let same = expected.iter().zip(found).take_while(|(a, b)| a == b).count();
    let rest = |rows: &[T]| joined(rows[same..].iter().take(6).map(|row| format!("\n  {row}")), "");
    match expected == found {
        true => Ok(()),
        false => Err(format!("after {same} rows, the model gives{}\nand the engine{}", rest(expected), rest(found))),
    }
}

fn compile(rules: &str) -> Program {
    let compiled = followby_compiler::compile(rules);
    compiled.unwrap_or_else(|errors| panic!("{rules}\n{}", errors.render("rules", rules, false))).program
}

fn some_isa(it: &mut Generator) -> Isa {
    Some(it.pick(&[Isa::Scalar, Isa::Avx2, Isa::Avx512])).filter(|isa| isa.is_available()).unwrap_or_else(Isa::best)
}

fn collect(rows: &mut Vec<String>) -> impl FnMut(Row<'_>) {
    |row| rows.push(engine::text(row))
}

/// An error has the rules, the events, all that was done, and what went wrong.
pub fn run(it: &mut Generator, tally: &mut Tally) -> Result<(), String> {
    let (plot, mut log) = (Plot::new(it, tally), Vec::new());
    tally.plots += 1;
    let lived = crate::verdict::guarded(|| {
        solo::live(&plot, it, &mut log, tally)?;
        log.clear();
        sharded::live(&plot, it, &mut log, tally)
    });
    lived.map_err(|fault| {
        let (rules, inputs) = (plot.rules(0..plot.units()), joined(&plot.case.inputs, "\n"));
        format!("{inputs}\n\n{rules}\n{}\n\n{fault}", log.join("\n"))
    })
}

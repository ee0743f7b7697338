//! Compares the engine with a plain interpreter, on random rules and events.
//!
//! Each case runs on every instruction set that the processor has, singly and in batches of several sizes, and must
//! give the interpreter's rows in the interpreter's order. A failure prints its seed and a shrunk case.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `FOLLOWBY_SEED` | The seed of each test's first case. The next cases count up from it. |
//! | `FOLLOWBY_CASES` | How many cases each test runs, in place of its own number. |

mod engine;
mod generate;
mod print;
mod reference;
mod shards;
mod shrink;
mod syntax;
mod traces;
mod value;

use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};

use engine::Setup;
use generate::{Generator, scenarios};
use reference::Answer;
use syntax::Case;
use value::joined;

#[test]
fn nested_patterns() {
    compare(scenarios::nested_patterns, 2500);
}

#[test]
fn keyed_chains() {
    compare(scenarios::keyed_chains, 1000);
}

#[test]
fn many_rules() {
    compare(scenarios::many_rules, 12);
}

#[test]
fn scans() {
    compare(scenarios::scans, 200);
}

#[test]
fn crowds() {
    compare(scenarios::crowds, 24);
}

#[test]
fn wide_patterns() {
    compare(scenarios::wide_patterns, 80);
}

#[test]
fn networks() {
    compare(scenarios::networks, 400);
}

#[test]
fn row_patterns() {
    compare(scenarios::row_patterns, 1200);
}

#[test]
fn causal_patterns() {
    compare(scenarios::causal_patterns, 1000);
}

#[test]
fn causal_networks() {
    compare(scenarios::causal_networks, 200);
}

const PANICKED: &str = "it panicked";

enum Fault {
    Refused(String),
    Stopped(Setup, String),
    Differs(Setup, String),
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn compare(scenario: fn(&mut Generator) -> Case, usual_cases: u64) {
    let first_seed = setting("FOLLOWBY_SEED").unwrap_or(0);
    let cases = setting("FOLLOWBY_CASES").unwrap_or(usual_cases);
    let setups = engine::setups();
    let mut cases_with_rows = 0;
    for seed in (0..cases).map(|index| first_seed.wrapping_add(index)) {
        let case = scenario(&mut Generator::new(seed));
        match check(&case, &setups) {
            Ok(rows) => cases_with_rows += u64::from(rows > 0),
            Err(fault) => panic!("{}\nTo repeat it: FOLLOWBY_SEED={seed} FOLLOWBY_CASES=1", report(case, fault)),
        }
    }
    assert!(cases < usual_cases || cases_with_rows * 3 > cases, "only {cases_with_rows} of {cases} cases gave rows");
}

/// Gives the number of rows compared.
fn check(case: &Case, setups: &[Setup]) -> Result<usize, Fault> {
    let rules = case.rules();
    let program = guarded(|| followby_compiler::compile(&rules).map_err(|it| it.render("rules", &rules, false)))
        .map_err(Fault::Refused)?
        .program;
    let Some(expected) = reference::run(case) else { return Ok(0) };
    for &setup in setups {
        let answer = guarded(|| engine::run(&program, &case.inputs, setup)).map_err(|it| Fault::Stopped(setup, it))?;
        if answer != expected {
            return Err(Fault::Differs(setup, difference(&expected, &answer)));
        }
    }
    Ok(expected.rows.len())
}

/// Turns a panic into an error, so that its case is shrunk and shown too.
fn guarded<T>(run: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err(PANICKED.into()))
}

fn difference(expected: &Answer, answer: &Answer) -> String {
    let same = expected.rows.iter().zip(&answer.rows).take_while(|(a, b)| a == b).count();
    let show = |it: &Answer| {
        let rows: String = it.rows[same..].iter().take(6).map(|row| format!("  {row}\n")).collect();
        format!("{} rows and {} late events\n{rows}", it.rows.len(), it.late_events)
    };
    format!("the first {same} rows agree\nreference: {}engine: {}", show(expected), show(answer))
}

fn report(case: Case, fault: Fault) -> String {
    let setups = match &fault {
        // Shrinking would drift to rules that deserve the same refusal.
        Fault::Refused(message) if message != PANICKED => return format!("{}\n{message}", case.rules()),
        Fault::Refused(_) => Vec::new(),
        Fault::Stopped(setup, _) | Fault::Differs(setup, _) => vec![*setup],
    };
    let is_alike = |other: Fault| match (&fault, &other) {
        (Fault::Refused(message), Fault::Refused(other)) => message == other,
        _ => discriminant(&fault) == discriminant(&other),
    };
    let case = shrink::shrink(case, |smaller| check(smaller, &setups).is_err_and(is_alike));
    let cause = match check(&case, &setups).err().unwrap_or(fault) {
        Fault::Refused(message) => format!("The compiler stopped: {message}"),
        Fault::Stopped(setup, message) => format!("With {setup:?}, the engine stopped: {message}"),
        Fault::Differs(setup, message) => format!("With {setup:?}, {message}"),
    };
    format!("{}\n{}\n\n{cause}", case.rules(), joined(&case.inputs, "\n"))
}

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
mod simulation;
mod syntax;
mod traces;
mod value;
mod verdict;

use generate::{Generator, scenarios};
use simulation::Tally;
use verdict::{check, guarded, report};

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

#[test]
fn simulation() {
    const USUAL_CASES: u64 = 300;
    let first_seed = setting("FOLLOWBY_SEED").unwrap_or(0);
    let (cases, mut tally) = (setting("FOLLOWBY_CASES").unwrap_or(USUAL_CASES), Tally::default());
    for seed in (0..cases).map(|index| first_seed.wrapping_add(index)) {
        if let Err(fault) = guarded(|| simulation::run(&mut Generator::new(seed), &mut tally)) {
            panic!("{fault}\nTo repeat it: FOLLOWBY_SEED={seed} FOLLOWBY_CASES=1");
        }
    }
    println!("{tally:#?}");
    assert!(cases < USUAL_CASES || tally.has_some_of_everything(), "{tally:#?}");
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn compare(scenario: scenarios::Scenario, usual_cases: u64) {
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

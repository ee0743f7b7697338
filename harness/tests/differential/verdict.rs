//! Runs one case on the engine and on the interpreter, and describes how they differ.

use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::engine::{self, Setup};
use crate::reference::{self, Answer};
use crate::shrink;
use crate::syntax::Case;
use crate::value::joined;

const PANICKED: &str = "it panicked";

pub enum Fault {
    Refused(String),
    Stopped(Setup, String),
    Differs(Setup, String),
}

/// Gives the number of rows compared.
pub fn check(case: &Case, setups: &[Setup]) -> Result<usize, Fault> {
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
pub fn guarded<T>(run: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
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

/// The case, shrunk, and what is wrong with it.
pub fn report(case: Case, fault: Fault) -> String {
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

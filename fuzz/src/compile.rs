//! Raw rule text, through the compiler and, if it compiles, through an image and an engine.
//!
//! Beside not panicking: a report is short and free of control characters, the fix for a warning parses, and the
//! program loaded from an image gives the rows of the one that was compiled.

use followby_compiler::{Diagnostics, compile};
use followby_kernel::{Batch, Engine, Memory, Program, Row, Schema, Type};

const MEMORY: usize = 1 << 20;
const EVENTS: usize = 12;

pub fn run(input: &[u8]) {
    let source = input.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    match compile(source) {
        Err(errors) => {
            assert!(errors.iter().any(|error| error.is_error()));
            check_report(&errors, source);
        }
        Ok(compiled) => {
            check_report(&compiled.warnings, source);
            compiled.explain();
            compiled.explain_svg();
            let loaded = Program::from_image(&compiled.program.to_image()).expect("a fresh image loads");
            assert_eq!(loaded.source(), source);
            assert_eq!(rows(&compiled.program), rows(&loaded));
        }
    }
}

fn check_report(diagnostics: &Diagnostics, source: &str) {
    let report = diagnostics.render("rules.epl", source, false);
    assert!(report.len() < 10_000);
    assert!(!report.contains(|c: char| c.is_control() && c != '\n'), "{report:?}");
    for diagnostic in diagnostics.iter().take(3) {
        assert!(source.get(diagnostic.range()).is_some());
        if let Some(Err(errors)) = diagnostic.apply_fix(source).map(|fixed| compile(&fixed)) {
            let is_garbled = errors.iter().any(|error| error.message().starts_with("expected `"));
            assert!(diagnostic.is_error() || !is_garbled, "{report}\n{errors}");
        }
    }
}

/// The rows for a few events of each type in turn, up to the first limit that is reached.
fn rows(program: &Program) -> Vec<String> {
    let mut rows = Vec::new();
    let mut sink =
        |row: Row<'_>| rows.push(format!("{} {} {:?}", row.rule(), row.time(), row.values().collect::<Vec<_>>()));
    let Ok(mut engine) = Engine::builder(program).memory(Memory::UpTo(MEMORY)).build() else { return Vec::new() };
    let event_types: Vec<_> = program.event_types().collect();
    for (position, &event_type) in event_types.iter().cycle().take(EVENTS).enumerate() {
        let event = event(program.schema(event_type), position);
        if let Err(error) = engine.push(event_type, event.records(), &mut sink) {
            assert!(error.is_limit(), "{}", error.describe(program));
            break;
        }
    }
    rows
}

/// Events come 100 ns apart, so that even `every timer:interval(1 nsec)` has little to do.
fn event(schema: &Schema, position: usize) -> Batch {
    let mut batch = Batch::new(schema);
    let mut record = batch.add(100 * position as i64);
    for (index, field) in schema.fields.iter().enumerate() {
        // One choice in five leaves the field null.
        let choice = (position / 2 + index * position) % 5;
        match field.ty {
            _ if choice == 4 => {}
            Type::Bool => record.set_bool(index, choice < 2),
            Type::Int => record.set_int(index, [1, 0, i32::MIN, -1][choice]),
            Type::Long => record.set_long(index, [1, 0, i64::MAX, -1][choice]),
            Type::Double => record.set_double(index, [1.5, -0.0, f64::NAN, f64::INFINITY][choice]),
            _ => record.set_text(index, ["x", "", "é", "a text that is too long to lie inline"][choice]).unwrap(),
        }
    }
    batch
}

//! `followby bench`: the measurement, for people or as JSON.

use std::time::Instant;

use followby::{EngineOptions, Measurement, measure};
use indicatif::{HumanBytes, HumanCount};
use serde_json::json;

use super::args::ReplayArgs;
use super::failure::{Failure, Status};
use super::inputs::Inputs;
use super::text::{print, rate, warn};
use super::{rules, run};

pub fn bench(args: &ReplayArgs, json: bool) -> Result<Status, Failure> {
    let file = rules::read(&args.rules)?;
    let mut inputs = Inputs::of_replay(args);
    let start = Instant::now();
    let program = file.program_for(&mut inputs)?;
    let compile_seconds = start.elapsed().as_secs_f64();
    let options = run::engine_options(&program, args)?;
    let measured = measure(inputs.replay(&program)?, &options)?;
    measured.warnings.iter().for_each(|warning| warn(warning));
    print(&if json { as_json(&measured, compile_seconds) } else { readable(&measured, compile_seconds, &options) })
}

fn as_json(measured: &Measurement, compile_seconds: f64) -> String {
    json!({
        "events": measured.events,
        "rows": measured.rows,
        "events_per_second": measured.events_per_second.round(),
        "single_events_per_second": measured.single_events_per_second.round(),
        "p50_ns": measured.p50_ns,
        "p99_ns": measured.p99_ns,
        "p9999_ns": measured.p9999_ns,
        "max_ns": measured.max_ns,
        "compile_seconds": compile_seconds,
        "state_bytes": measured.state_bytes,
    })
    .to_string()
}

fn readable(measured: &Measurement, compile_seconds: f64, options: &EngineOptions) -> String {
    let [p50, p99, p9999, max] = [measured.p50_ns, measured.p99_ns, measured.p9999_ns, measured.max_ns].map(HumanCount);
    let lines = [
        ("events", HumanCount(measured.events).to_string()),
        ("rows", HumanCount(measured.rows).to_string()),
        (
            "in batches",
            format!("{} ({}, up to {} a call)", rate(measured.events_per_second), options.isa, options.batch),
        ),
        ("one at a time", rate(measured.single_events_per_second)),
        ("one event", format!("p50 {p50} ns, p99 {p99} ns, p99.99 {p9999} ns, max {max} ns")),
        ("", format!("(each includes about {} ns for reading the clock)", measured.clock_ns)),
        ("compile", format!("{:.3} ms", compile_seconds * 1e3)),
        ("peak state", HumanBytes(measured.state_bytes).to_string()),
    ];
    lines.map(|(label, value)| format!("{label:<15}{value}\n")).concat()
}

//! `followby bench`: the measurement, for people or as JSON.

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, iter};

use followby::{EngineOptions, Latencies, Measurement, measure};
use indicatif::{HumanBytes, HumanCount};
use serde_json::json;

use super::args::ReplayArgs;
use super::failure::{Failure, Status};
use super::inputs::Inputs;
use super::text::{self, print, rate, warn};
use super::{curve, rules, run};

/// Below this share of the rate that was asked for, the engine has fallen behind.
const KEEPING_UP: f64 = 0.99;

#[derive(Debug, clap::Args)]
pub struct BenchArgs {
    #[command(flatten)]
    replay: ReplayArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also feed so many events a second, such as 500k or 2M, and time each from when it was due
    #[arg(long, value_name = "R", value_parser = events_per_second)]
    rate: Option<f64>,
    /// Draw the latencies against their percentiles, in this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

fn events_per_second(text: &str) -> Result<f64, &'static str> {
    let digits = text.strip_suffix(['k', 'K', 'm', 'M']).unwrap_or(text);
    let scale = match &text[digits.len()..] {
        "" => 1.0,
        "k" | "K" => 1e3,
        _ => 1e6,
    };
    let rate = digits.parse::<f64>().ok().map(|count| count * scale);
    rate.filter(|rate| (1.0..=1e12).contains(rate)).ok_or("expected events a second, at least 1, such as 500k or 2M")
}

pub fn bench(args: &BenchArgs) -> Result<Status, Failure> {
    let BenchArgs { replay, .. } = args;
    args.svg.iter().try_for_each(|path| refuse_to_overwrite(path, replay))?;
    let file = rules::read(&replay.rules)?;
    let mut inputs = Inputs::of_replay(replay);
    let start = Instant::now();
    let program = file.program_for(&mut inputs)?;
    let compile_seconds = start.elapsed().as_secs_f64();
    let options = run::engine_options(&program, replay)?;
    let measured = measure(inputs.replay(&program)?, &options, args.rate)?;
    measured.warnings.iter().for_each(|warning| warn(warning));
    if let Some(paced) =
        measured.paced.as_ref().filter(|it| measured.events > 0 && it.achieved_rate < it.rate * KEEPING_UP)
    {
        warn(&format!(
            "the engine fell behind, at {}, so the latencies grow with the input",
            rate(paced.achieved_rate)
        ));
    }
    print(&if args.json {
        as_json(&measured, compile_seconds)
    } else {
        readable(&measured, compile_seconds, &options)
    })?;
    let Some(path) = &args.svg else { return Ok(Status::Done) };
    fs::write(path, drawing(&measured, &replay.rules.rules))
        .map_err(|error| Failure::usage(format!("{}: cannot write it: {error}", text::path(path))))?;
    Ok(Status::Done)
}

fn refuse_to_overwrite(path: &Path, replay: &ReplayArgs) -> Result<(), Failure> {
    let Ok(target) = fs::canonicalize(path) else { return Ok(()) };
    let mut read =
        iter::once(&replay.rules.rules).chain(&replay.inputs).chain(replay.options.load.iter().map(|it| &it.1));
    match read.any(|file| fs::canonicalize(file).is_ok_and(|file| file == target)) {
        true => Err(Failure::usage(format!(
            "{}: the drawing would overwrite it; give --svg another name",
            text::path(path)
        ))),
        false => Ok(()),
    }
}

fn drawing(measured: &Measurement, rules: &Path) -> String {
    let name = text::path(rules.file_name().map_or(rules, Path::new));
    let paced = measured.paced.iter().map(|it| (format!("From its due time, at {}", rate(it.rate)), &it.latencies));
    let curves: Vec<_> = iter::once(("In the kernel".to_owned(), &measured.latencies)).chain(paced).collect();
    curve::svg(&format!("One event's latency: {name}, {}", text::counted(measured.events, "event")), &curves)
}

fn as_json(measured: &Measurement, compile_seconds: f64) -> String {
    let mut object = json!({
        "events": measured.events,
        "rows": measured.rows,
        "events_per_second": measured.events_per_second.round(),
        "single_events_per_second": measured.single_events_per_second.round(),
        "compile_seconds": compile_seconds,
        "state_bytes": measured.state_bytes,
        "threads": measured.threads,
    });
    let mut add = |prefix: &str, latencies: &Latencies| {
        for (name, nanos) in ["p50", "p99", "p9999", "max"].into_iter().zip(latencies.summary()) {
            object[format!("{prefix}{name}_ns")] = nanos.into();
        }
    };
    match &measured.paced {
        None => add("", &measured.latencies),
        Some(paced) => {
            add("", &paced.latencies);
            add("kernel_", &measured.latencies);
            (object["rate"], object["achieved_rate"]) = (paced.rate.into(), paced.achieved_rate.round().into());
        }
    }
    object.to_string()
}

fn readable(measured: &Measurement, compile_seconds: f64, options: &EngineOptions) -> String {
    let percentiles = |latencies: &Latencies| {
        let [p50, p99, p9999, max] = latencies.summary().map(HumanCount);
        format!("p50 {p50} ns, p99 {p99} ns, p99.99 {p9999} ns, max {max} ns")
    };
    let threads = if measured.threads > 1 { format!(", {} threads", measured.threads) } else { String::new() };
    let (batched, isa, batch) = (rate(measured.events_per_second), options.isa, options.batch);
    let mut lines = vec![
        ("events", HumanCount(measured.events).to_string()),
        ("rows", HumanCount(measured.rows).to_string()),
        ("in batches", format!("{batched} ({isa}, up to {batch} a call{threads})")),
        ("one at a time", rate(measured.single_events_per_second)),
        ("one event", percentiles(&measured.latencies)),
    ];
    if let Some(paced) = &measured.paced {
        lines.push(("from due time", format!("{} (at {})", percentiles(&paced.latencies), rate(paced.rate))));
    }
    lines.extend([
        ("", format!("(each includes about {} ns for reading the clock)", measured.clock_ns)),
        ("compile", format!("{:.3} ms", compile_seconds * 1e3)),
        ("peak state", HumanBytes(measured.state_bytes).to_string()),
    ]);
    lines.into_iter().map(|(label, value)| format!("{label:<15}{value}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_count_in_powers_of_1000() {
        assert_eq!(["250", "500k", "1.5M", "1e6"].map(events_per_second), [250.0, 5e5, 1.5e6, 1e6].map(Ok));
        for text in ["", "0", "-1", "M", "nan", "inf", "3G"] {
            assert!(events_per_second(text).is_err(), "{text}");
        }
    }
}

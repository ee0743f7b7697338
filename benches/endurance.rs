//! What a window costs in memory, and whether a sliding sum drifts: `cargo run --release --example endurance`.
//!
//! It fails if an event takes 64 resident bytes, or if a sum differs from the exact one. It needs Linux's `/proc`.

use std::error::Error;
use std::time::Instant;

use followby_kernel::{Batch, Engine, Row, Value};

const BATCH_EVENTS: u64 = 4000;
const HELD_EVENTS: u64 = 5_000_000;
const RESIDENT_BYTES_MAX: f64 = 64.0;
const SUMMED_EVENTS: u64 = 1_000_000_000;
const SUM_LENGTH: usize = 1000;
/// Each value is a whole number of these, so an `i128` sums them exactly.
const UNIT: f64 = 1.0 / (1u64 << 60) as f64;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn engine(rules: &str) -> Outcome<Engine> {
    Ok(Engine::builder(&followby_compiler::compile(rules)?.program).build()?)
}

/// The most that the whole process has had.
fn peak_resident_bytes() -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("/proc gives no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}

/// The events are 1 µs apart, so none leaves the window of 10 seconds.
fn hold() -> Outcome<()> {
    let (mut engine, mut random) = (engine(include_str!("workloads/hold.epl"))?, fastrand::Rng::with_seed(1));
    let tick = engine.program().event_type("Tick").ok_or("there is no Tick")?;
    let symbols: Vec<String> = (0..1000).map(|number| format!("S{number:04}")).collect();
    let (mut rows, start) = (0, Instant::now());
    for first in (0..HELD_EVENTS).step_by(BATCH_EVENTS as usize) {
        let mut batch = Batch::new(engine.program().schema(tick));
        for event in first..first + BATCH_EVENTS {
            let mut record = batch.add(event as i64 * 1000);
            record.set_text(0, &symbols[random.usize(..symbols.len())])?;
            record.set_double(3, f64::from(random.u32(1000..50_000)) / 100.0);
            record.set_long(4, random.i64(1..7) * 100);
        }
        engine.push_batch(tick, &batch, &mut |_: Row<'_>| rows += 1u64)?;
    }
    let (rate, bytes) =
        (HELD_EVENTS as f64 / start.elapsed().as_secs_f64(), peak_resident_bytes()? / HELD_EVENTS as f64);
    println!("hold: {HELD_EVENTS} events alive, {bytes:.1} resident bytes each, {:.1} million a second", rate / 1e6);
    (rows == HELD_EVENTS && bytes < RESIDENT_BYTES_MAX).then_some(()).ok_or("an event left, or took too much".into())
}

fn sum(events: u64) -> Outcome<()> {
    let mut engine = engine(&format!("create schema A(v double); select sum(v) from A#length({SUM_LENGTH})"))?;
    let ty = engine.program().event_type("A").ok_or("there is no A")?;
    let (mut random, mut window, mut exact, mut naive, mut wrong) =
        (fastrand::Rng::with_seed(2), [0i128; SUM_LENGTH], 0, 0.0, 0u64);
    for first in (0..events).step_by(BATCH_EVENTS as usize) {
        let (mut batch, mut sums) = (Batch::new(engine.program().schema(ty)), Vec::new());
        for event in first..first + BATCH_EVENTS {
            let units = i128::from(random.i64(-(1 << 53)..1 << 53)) << random.u32(..40);
            let old = std::mem::replace(&mut window[event as usize % SUM_LENGTH], units);
            (exact, naive) = (exact + units - old, naive + units as f64 * UNIT - old as f64 * UNIT);
            batch.add(event as i64).set_double(0, units as f64 * UNIT);
            sums.push(exact as f64 * UNIT);
        }
        let mut sums = sums.into_iter();
        let mut check = |row: Row<'_>| {
            wrong += u64::from(!matches!(row.values().next(), Some(Value::Double(sum)) if Some(sum) == sums.next()))
        };
        engine.push_batch(ty, &batch, &mut check)?;
        wrong += sums.count() as u64;
    }
    let drift = (naive - exact as f64 * UNIT).abs();
    println!("sum: {wrong} of {events} rows differ from the exact sum; a running double ends {drift:.1e} away");
    (wrong == 0).then_some(()).ok_or("the sum has drifted".into())
}

/// An argument is the number of events to sum.
fn main() -> Outcome<()> {
    hold()?;
    sum(std::env::args().nth(1).map_or(Ok(SUMMED_EVENTS), |count| count.parse())?)
}

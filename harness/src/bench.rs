//! Times the kernel alone, through the calls that a gateway makes.
//!
//! The inputs are decoded first. Each pass has a new engine with a fixed budget, built outside the timing, and hands
//! every row to a sink that the optimiser cannot see through.
//!
//! Five passes say little about an input that takes microseconds, so such an input gets many more, each with the input
//! in cache.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use followby_formats::{Merge, Piece, Preloaded};
use followby_kernel::{Engine, EventType, Memory, Program, Row, RunError, Sink};
use hdrhistogram::Histogram;

use crate::error::ReplayError;
use crate::replay::{EngineOptions, Replay, push};

const PASSES_MIN: usize = 5;
/// A pass quicker than this is short: building its engine would leave it to run from a cold cache.
const SHORT_PASS: Duration = Duration::from_millis(1);
/// How long short passes go on being repeated.
const REPEAT_TIME: Duration = Duration::from_millis(200);
/// Longer times are recorded as this: a minute.
const LATENCY_NS_MAX: u64 = 60_000_000_000;
const BUDGET_MIN: usize = 1 << 20;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    pub events: u64,
    pub rows: u64,
    pub events_per_second: f64,
    pub single_events_per_second: f64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub p9999_ns: u64,
    pub max_ns: u64,
    /// What reading the clock adds to each of those times.
    pub clock_ns: u64,
    pub state_bytes: u64,
    pub warnings: Vec<String>,
}

#[derive(Default)]
struct CountingSink {
    rows: u64,
}

impl Sink for CountingSink {
    #[inline]
    fn row(&mut self, row: Row<'_>) {
        black_box(&row);
        self.rows += 1;
    }
}

struct Bench<'a> {
    program: Program,
    types: Vec<EventType>,
    input: Preloaded,
    options: &'a EngineOptions,
}

struct Pass {
    elapsed: Duration,
    events: u64,
    rows: u64,
    peak_state_bytes: u64,
}

pub fn measure(replay: Replay, options: &EngineOptions) -> Result<Measurement, ReplayError> {
    let Replay { program, types, catalog, readers, mut warnings } = replay;
    let bench = Bench { program, types, input: Merge::preload(readers, &catalog)?, options };
    warnings.extend(options.warnings().chain(bench.input.warnings()).cloned());
    let first = bench.pass(Memory::UpTo(options.memory), options.batch)?;
    let memory = bench.fixed_budget(first.peak_state_bytes)?;
    let best_rate =
        |batch_max| bench.best_time(memory, batch_max).map(|time| first.events as f64 / time.as_secs_f64().max(1e-9));
    let (events_per_second, single_events_per_second) = (best_rate(options.batch)?, best_rate(NonZeroUsize::MIN)?);
    let mut engine = options.engine(&bench.program, memory)?;
    let latencies = bench.latencies(&mut engine).map_err(|error| ReplayError::from_run(&error, &bench.program))?;
    Ok(Measurement {
        events: first.events,
        rows: first.rows,
        events_per_second,
        single_events_per_second,
        p50_ns: latencies.value_at_quantile(0.5),
        p99_ns: latencies.value_at_quantile(0.99),
        p9999_ns: latencies.value_at_quantile(0.9999),
        max_ns: latencies.max(),
        clock_ns: clock_cost_ns(),
        state_bytes: first.peak_state_bytes,
        warnings,
    })
}

impl Bench<'_> {
    fn best_time(&self, memory: Memory, batch_max: NonZeroUsize) -> Result<Duration, ReplayError> {
        let mut best = Duration::MAX;
        for _ in 0..PASSES_MIN {
            best = best.min(self.pass(memory, batch_max)?.elapsed);
        }
        let start = Instant::now();
        while best < SHORT_PASS && start.elapsed() < REPEAT_TIME {
            let engine = self.options.engine(&self.program, memory)?;
            self.pass(Memory::UpTo(self.options.memory), batch_max)?;
            best = best.min(self.pass_on(engine, batch_max)?.elapsed);
        }
        Ok(best)
    }

    fn pass(&self, memory: Memory, batch_max: NonZeroUsize) -> Result<Pass, ReplayError> {
        self.pass_on(self.options.engine(&self.program, memory)?, batch_max)
    }

    fn pass_on(&self, mut engine: Engine, batch_max: NonZeroUsize) -> Result<Pass, ReplayError> {
        let mut sink = CountingSink::default();
        let start = Instant::now();
        for piece in self.input.pieces() {
            match piece {
                Piece::Events { ty, store, range } => {
                    push(&mut engine, self.types[ty], store, range, batch_max, &mut sink).map(drop)
                }
                Piece::Clock(time) => engine.advance(time, &mut sink).map(drop),
                Piece::Warning(_) | Piece::Pause => Ok(()),
            }
            .map_err(|error| ReplayError::from_run(&error, &self.program))?;
        }
        let (elapsed, counters) = (start.elapsed(), engine.counters());
        Ok(Pass { elapsed, events: counters.events, rows: sink.rows, peak_state_bytes: counters.peak_state_bytes })
    }

    /// A budget that a pass has run in. Blocks are not packed perfectly, so the peak alone may be too little.
    fn fixed_budget(&self, peak_state_bytes: u64) -> Result<Memory, ReplayError> {
        let mut bytes = (peak_state_bytes as usize).saturating_add(BUDGET_MIN);
        loop {
            bytes = bytes.saturating_mul(2).min(self.options.memory);
            match self.pass(Memory::Fixed(bytes), self.options.batch) {
                Err(ReplayError::Limit(_)) if bytes < self.options.memory => {}
                other => return other.map(|_| Memory::Fixed(bytes)),
            }
        }
    }

    /// Times each call. A bare move of the clock counts as one, or the timers that it fires would go unseen.
    fn latencies(&self, engine: &mut Engine) -> Result<Histogram<u64>, RunError> {
        let mut histogram = Histogram::new_with_bounds(1, LATENCY_NS_MAX, 3).expect("the bounds are valid");
        let mut sink = CountingSink::default();
        for piece in self.input.pieces() {
            match piece {
                Piece::Events { ty, store, range } => {
                    for index in range {
                        let (ty, record) = (self.types[ty], store.slice(index..index + 1));
                        timed(&mut histogram, || engine.push(ty, record, &mut sink))?;
                    }
                }
                Piece::Clock(time) => {
                    timed(&mut histogram, || engine.advance(time, &mut sink))?;
                }
                Piece::Warning(_) | Piece::Pause => {}
            }
        }
        Ok(histogram)
    }
}

#[inline(always)]
fn timed<T>(histogram: &mut Histogram<u64>, call: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = call();
    histogram.saturating_record(start.elapsed().as_nanos() as u64);
    result
}

/// The median time that an empty call seems to take.
fn clock_cost_ns() -> u64 {
    let mut samples: Vec<_> = (0..1001).map(|_| Instant::now().elapsed()).collect();
    samples.select_nth_unstable(500).1.as_nanos() as u64
}

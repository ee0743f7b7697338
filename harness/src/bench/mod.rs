//! Times the kernel alone, through the calls that a gateway makes.
//!
//! The inputs are decoded first. Each pass has a new engine with a fixed budget, built outside the timing, and hands
//! every row to a sink that the optimiser cannot see through.
//!
//! Five passes say little about an input that takes microseconds, so such an input gets many more, each with the input
//! in cache.

mod latency;
mod sharded;

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use followby_formats::{Merge, Piece, Preloaded};
use followby_kernel::{Engine, EventType, Memory, Program, Row, Sink};
pub(crate) use latency::clock_cost_ns;
pub use latency::{Latencies, Paced};

use crate::error::ReplayError;
use crate::replay::{EngineOptions, Replay, push};

const PASSES_MIN: usize = 5;
/// A pass quicker than this is short: building its engine would leave it to run from a cold cache.
const SHORT_PASS: Duration = Duration::from_millis(1);
/// How long short passes go on being repeated.
const REPEAT_TIME: Duration = Duration::from_millis(200);
const BUDGET_MIN: usize = 1 << 20;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    pub events: u64,
    pub rows: u64,
    pub events_per_second: f64,
    pub single_events_per_second: f64,
    /// That shared the batches. All else is measured on one.
    pub threads: usize,
    pub latencies: Latencies,
    pub paced: Option<Paced>,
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

/// With a `rate`, in events a second, one more pass follows that schedule.
pub fn measure(replay: Replay, options: &EngineOptions, rate: Option<f64>) -> Result<Measurement, ReplayError> {
    let Replay { program, types, catalog, readers, mut warnings } = replay;
    let bench = Bench { program, types, input: Merge::preload(readers, &catalog)?, options };
    warnings.extend(options.warnings().chain(bench.input.warnings()).cloned());
    let first = bench.pass(Memory::UpTo(options.memory), options.batch)?;
    let budget_bytes = bench.fixed_budget(first.peak_state_bytes)?;
    let memory = Memory::Fixed(budget_bytes);
    let (batched, rows, threads) = match bench.best_sharded_time(budget_bytes)? {
        Some((time, rows)) => (time, rows, options.threads.get()),
        None => (bench.best_time(memory, options.batch)?, first.rows, 1),
    };
    let single = bench.best_time(memory, NonZeroUsize::MIN)?;
    let per_second = |time: Duration| first.events as f64 / time.as_secs_f64().max(1e-9);
    let (engine, failure) =
        (|| options.engine(&bench.program, memory), |error| ReplayError::from_run(&error, &bench.program));
    let latencies = bench.time_each_call(&mut engine()?).map_err(failure)?;
    let paced = rate.map(|rate| bench.follow_schedule(&mut engine()?, rate).map_err(failure)).transpose()?;
    Ok(Measurement {
        events: first.events,
        rows,
        events_per_second: per_second(batched),
        single_events_per_second: per_second(single),
        threads,
        latencies,
        paced,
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
    fn fixed_budget(&self, peak_state_bytes: u64) -> Result<usize, ReplayError> {
        let mut bytes = (peak_state_bytes as usize).saturating_add(BUDGET_MIN);
        loop {
            bytes = bytes.saturating_mul(2).min(self.options.memory);
            match self.pass(Memory::Fixed(bytes), self.options.batch) {
                Err(ReplayError::Limit(_)) if bytes < self.options.memory => {}
                other => return other.map(|_| bytes),
            }
        }
    }
}

//! Times events one by one: each call alone, or each from when it was due.
//!
//! A feed doesn't wait for a slow engine. So on a schedule, an event that is held up behind another counts the wait.

use std::time::{Duration, Instant};

use followby_formats::Piece;
use followby_kernel::{Engine, RunError};
use hdrhistogram::Histogram;

use super::{Bench, CountingSink};

/// Longer times are recorded as this: an hour.
const LATENCY_NS_MAX: u64 = 3_600_000_000_000;

/// In nanoseconds, to three digits.
#[derive(Clone, Debug)]
pub struct Latencies(Histogram<u64>);

impl Latencies {
    fn new() -> Self {
        Self(Histogram::new_with_bounds(1, LATENCY_NS_MAX, 3).expect("the bounds are valid"))
    }

    #[inline(always)]
    fn record(&mut self, time: Duration) {
        self.0.saturating_record(time.as_nanos() as u64);
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    pub fn quantile(&self, quantile: f64) -> u64 {
        self.0.value_at_quantile(quantile)
    }

    /// The 50th, 99th and 99.99th percentiles, and the longest.
    pub fn summary(&self) -> [u64; 4] {
        [0.5, 0.99, 0.9999, 1.0].map(|quantile| self.quantile(quantile))
    }
}

/// A pass on a fixed schedule. Rates are in events a second.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Paced {
    pub rate: f64,
    /// Less than `rate` if the engine fell behind for good.
    pub achieved_rate: f64,
    pub latencies: Latencies,
}

impl Bench<'_> {
    /// A bare move of the clock counts as a call, or the timers that it fires would go unseen.
    pub(super) fn time_each_call(&self, engine: &mut Engine) -> Result<Latencies, RunError> {
        let (mut latencies, mut sink) = (Latencies::new(), CountingSink::default());
        for piece in self.input.pieces() {
            match piece {
                Piece::Events { ty, store, range } => {
                    for index in range {
                        let (ty, record) = (self.types[ty], store.slice(index..index + 1));
                        timed(&mut latencies, || engine.push(ty, record, &mut sink))?;
                    }
                }
                Piece::Clock(time) => {
                    timed(&mut latencies, || engine.advance(time, &mut sink))?;
                }
                Piece::Warning(_) | Piece::Pause => {}
            }
        }
        Ok(latencies)
    }

    /// A bare move of the clock has no place in the schedule. It happens when the next event is due, and delays it.
    pub(super) fn follow_schedule(&self, engine: &mut Engine, rate: f64) -> Result<Paced, RunError> {
        let (mut latencies, mut sink) = (Latencies::new(), CountingSink::default());
        let (start, period_ns, mut events) = (Instant::now(), 1e9 / rate, 0);
        let due_after = |events: u64| Duration::from_nanos((events as f64 * period_ns) as u64);
        let mut now = Duration::ZERO;
        let wait_until = |due: Duration, mut now: Duration| {
            while now < due {
                now = start.elapsed();
            }
        };
        for piece in self.input.pieces() {
            match piece {
                Piece::Events { ty, store, range } => {
                    for index in range {
                        let (ty, record, due) = (self.types[ty], store.slice(index..index + 1), due_after(events));
                        wait_until(due, now);
                        engine.push(ty, record, &mut sink)?;
                        now = start.elapsed();
                        latencies.record(now - due);
                        events += 1;
                    }
                }
                Piece::Clock(time) => {
                    wait_until(due_after(events), now);
                    engine.advance(time, &mut sink)?;
                }
                Piece::Warning(_) | Piece::Pause => {}
            }
        }
        let achieved_rate = events as f64 / now.max(due_after(events)).as_secs_f64().max(1e-9);
        Ok(Paced { rate, achieved_rate, latencies })
    }
}

#[inline(always)]
fn timed<T>(latencies: &mut Latencies, call: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = call();
    latencies.record(start.elapsed());
    result
}

/// The median time that an empty call seems to take.
pub(crate) fn clock_cost_ns() -> u64 {
    let mut samples: Vec<_> = (0..1001).map(|_| Instant::now().elapsed()).collect();
    samples.select_nth_unstable(500).1.as_nanos() as u64
}

//! Paces a replay against the wall clock, and runs its clock on after the last event.

use std::thread;
use std::time::{Duration, Instant};

use super::{Calendar, Moment, TimeOrder};
use crate::chunk::Chunk;
use crate::error::{Fault, InputError};

/// While it waits, the clock moves this often, so that timers fire on time.
const TICK: Duration = Duration::from_millis(10);

/// What a merge is to do next.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cue {
    /// Play what comes no later than this.
    Play(i64),
    Clock(i64),
    Pause,
}

pub(crate) struct Conductor {
    calendar: Calendar,
    until: Option<Moment>,
    /// The latest time that has been read, if `until` needs it.
    latest: Option<i64>,
    speed: Option<f64>,
    /// When the first time was played, and that time.
    origin: Option<(Instant, i64)>,
    has_paused: bool,
    /// Up to this time there is no pace.
    pub rushed: Option<i64>,
}

impl Conductor {
    pub fn new(order: &TimeOrder, calendar: Calendar) -> Option<Self> {
        let (until, speed) = (order.until.clone(), order.speed);
        (until.is_some() || speed.is_some()).then_some(Self {
            calendar,
            until,
            latest: None,
            speed,
            origin: None,
            has_paused: false,
            rushed: None,
        })
    }

    pub fn is_paced(&self) -> bool {
        self.speed.is_some()
    }

    pub fn see(&mut self, chunk: &Chunk) {
        if self.until.is_some() {
            self.latest = self.latest.max(chunk.times().max());
        }
    }

    /// Once the inputs have ended, the time to run on to. It is given once.
    pub fn take_end(&mut self, warnings: &mut Vec<String>) -> Result<Option<i64>, InputError> {
        let Some((until, latest)) = self.until.take().zip(self.latest) else { return Ok(None) };
        let end =
            self.calendar.resolve("--until", &until, latest).map_err(|cause| Fault::usage(cause).named("the input"))?;
        if end < latest {
            warnings.push(format!(
                "--until is {end}, before the input's last time, {latest}; a time after that is written as in `+10s`, \
                 and --to stops a replay early"
            ));
        }
        Ok(Some(end).filter(|&end| end > latest))
    }

    /// Waits a little, if the time is not yet due. Rows are shown before any wait.
    pub fn cue(&mut self, time: i64) -> Cue {
        let Some(speed) = self.speed else { return Cue::Play(i64::MAX) };
        if let Some(rushed) = self.rushed.filter(|&rushed| time <= rushed) {
            return Cue::Play(rushed);
        }
        let (start, first) = *self.origin.get_or_insert_with(|| (Instant::now(), self.rushed.unwrap_or(time)));
        let now = || first.saturating_add((start.elapsed().as_nanos() as f64 * speed) as i64);
        let before = now();
        if time > before {
            if !std::mem::replace(&mut self.has_paused, true) {
                return Cue::Pause;
            }
            thread::sleep(Duration::from_nanos((time.abs_diff(before) as f64 / speed) as u64).min(TICK));
        }
        self.has_paused = false;
        match now() {
            now if time <= now => Cue::Play(now),
            now => Cue::Clock(now),
        }
    }
}

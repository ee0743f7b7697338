//! A replay that also finds where its time goes, and how much state each rule holds.
//!
//! The kernel says whenever it turns to another rule, and the time until the next turn is that rule's, less what reading
//! the clock takes. It is an observer, so an engine without one pays nothing.

use std::cell::RefCell;
use std::io;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::{Duration, Instant};

use followby_kernel::{Memory, Observer, Remote, Row, Sink};

use crate::bench::clock_cost_ns;
use crate::error::ReplayError;
use crate::replay::{EngineOptions, Output, Progress, Replay, Summary};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// For each of the program's rules. Empty if the replay never started.
    pub rules: Vec<RuleProfile>,
    /// The kernel's work for all rules: loading and classifying events, looking keys up, and keeping time.
    pub shared: Duration,
    pub reading: Duration,
    pub writing: Duration,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RuleProfile {
    pub time: Duration,
    pub rows: u64,
    /// When the replay ended.
    pub state_bytes: u64,
    /// The most that was seen between reads of the input.
    pub peak_state_bytes: u64,
}

/// The accounts that come before the rules'.
const SHARED: usize = 0;
const READING: usize = 1;
const WRITING: usize = 2;
const PROFILING: usize = 3;
const FIRST_RULE: usize = 4;

struct Ledger {
    /// For each account, its nanoseconds, and the stretches that they came in.
    accounts: Vec<(u64, u64)>,
    open: usize,
    since: Instant,
}

impl Ledger {
    /// Gives the account that was open.
    #[inline]
    fn turn_to(&mut self, account: usize) -> usize {
        if account != self.open {
            let now = Instant::now();
            let (nanos, stretches) = &mut self.accounts[self.open];
            *nanos += (now - std::mem::replace(&mut self.since, now)).as_nanos() as u64;
            *stretches += 1;
        }
        std::mem::replace(&mut self.open, account)
    }
}

struct Profiler {
    ledger: Rc<RefCell<Ledger>>,
    /// For each of the kernel's rules, its statement's account.
    accounts: Vec<usize>,
}

impl Observer for Profiler {
    #[inline(never)]
    fn works_for(&mut self, rule: Option<u32>) {
        self.ledger.borrow_mut().turn_to(rule.map_or(SHARED, |rule| self.accounts[rule as usize]));
    }
}

struct Timed<'o, T> {
    output: &'o mut T,
    ledger: Rc<RefCell<Ledger>>,
    remote: Remote,
    peaks: Vec<u64>,
}

impl<T: Output> Sink for Timed<'_, T> {
    fn row(&mut self, row: Row<'_>) {
        let account = self.ledger.borrow_mut().turn_to(WRITING);
        self.output.row(row);
        self.ledger.borrow_mut().turn_to(account);
    }
}

impl<T: Output> Output for Timed<'_, T> {
    fn warning(&mut self, text: &str) {
        self.output.warning(text);
    }

    fn pause(&mut self, progress: Progress) -> io::Result<()> {
        let mut ledger = self.ledger.borrow_mut();
        ledger.turn_to(PROFILING);
        self.peaks.iter_mut().zip(self.remote.rules()).for_each(|(peak, rule)| *peak = rule.state_bytes.max(*peak));
        ledger.turn_to(WRITING);
        let paused = self.output.pause(progress);
        ledger.turn_to(READING);
        paused
    }

    fn finish(&mut self) -> io::Result<()> {
        self.output.finish()
    }
}

impl<T> Timed<'_, T> {
    fn profile(&self) -> Profile {
        let (ledger, clock_ns) = (self.ledger.borrow(), clock_cost_ns());
        // Work that is lost in the cost of the clock still took some time.
        let time = |account: usize| {
            let (nanos, stretches) = ledger.accounts[account];
            Duration::from_nanos(nanos.saturating_sub(stretches * clock_ns).max(stretches))
        };
        let rules = self.remote.rules().into_iter().zip(&self.peaks).zip(FIRST_RULE..);
        let rules = rules.map(|((rule, &peak), account)| RuleProfile {
            time: time(account),
            rows: rule.rows,
            state_bytes: rule.state_bytes,
            peak_state_bytes: peak.max(rule.state_bytes),
        });
        Profile { rules: rules.collect(), shared: time(SHARED), reading: time(READING), writing: time(WRITING) }
    }
}

impl Replay {
    /// Gives the rows that `run` would, on one thread. The profile covers what was played, however that ended.
    pub fn profile(self, options: &EngineOptions, output: &mut impl Output) -> (Result<Summary, ReplayError>, Profile) {
        let options = &EngineOptions { threads: NonZeroUsize::MIN, ..options.clone() };
        let mut profile = Profile::default();
        let summary = self.summarise(options, output, |replay, output| {
            let (program, rules) = (&replay.program, replay.program.rules().len());
            let ledger = Ledger { accounts: vec![(0, 0); FIRST_RULE + rules], open: PROFILING, since: Instant::now() };
            let ledger = Rc::new(RefCell::new(ledger));
            let parts = program.tables().parts().zip(FIRST_RULE..);
            let accounts = parts.flat_map(|((_, ids), account)| ids.map(move |_| account)).collect();
            let builder = options.builder(program, Memory::UpTo(options.memory));
            let mut engine =
                builder.build_observed(Profiler { ledger: ledger.clone(), accounts }).map_err(ReplayError::Setup)?;
            options.prepare(&mut engine)?;
            let mut timed = Timed { output, ledger, remote: engine.remote(), peaks: vec![0; rules] };
            let played = replay.play_through(&mut engine, options, &mut timed);
            timed.ledger.borrow_mut().turn_to(PROFILING);
            profile = timed.profile();
            Ok(played)
        });
        (summary, profile)
    }
}

//! What other threads can do with a running engine: read its counters, and prepare its next program.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::account::{Account, Count, RuleStatus};
use crate::builder::EngineBuilder;
use crate::error::SetupError;
use crate::program::Program;
use crate::update::Update;
use crate::wiring::Wiring;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Records pushed.
    pub events: u64,
    /// Of those, the ones stamped earlier than the clock.
    pub late_events: u64,
    /// Of all rules, whether or not they reach the sink.
    pub rows: u64,
    /// The rows of `@never` rules, also of a call that ended in an error, and so gave no [`Outcome`](crate::Outcome).
    pub violations: u64,
    /// The sum of the rules' [`RuleCounters::lost`].
    pub lost: u64,
    /// The rules whose status is [`RuleStatus::Halted`].
    pub halted_rules: u64,
    pub state_bytes: u64,
    /// The most that the state has needed.
    pub peak_state_bytes: u64,
}

/// One rule's counters. They go on across a swap that keeps the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleCounters {
    pub status: RuleStatus,
    pub rows: u64,
    /// The partial matches, events and keys that its cap's policy has dropped or refused.
    pub lost: u64,
    /// What counts against its cap.
    pub state_bytes: u64,
}

impl RuleCounters {
    pub(crate) fn of(account: &Account) -> Self {
        let (rows, lost) = (account.rows.get(), account.lost.get());
        Self { status: account.status(), rows, lost, state_bytes: account.words.get() * 8 }
    }
}

/// What an engine shares with its remotes.
pub(crate) struct Shared {
    wiring: Mutex<Arc<Wiring>>,
    pub events: Count,
    pub late_events: Count,
    pub violations: Count,
    pub state_bytes: Count,
    pub peak_state_bytes: Count,
    /// Of the rules that the program no longer has.
    pub earlier_rows: Count,
    pub earlier_lost: Count,
}

impl Shared {
    pub fn new(wiring: &Arc<Wiring>) -> Self {
        let [events, late_events, violations, state_bytes, peak_state_bytes, earlier_rows, earlier_lost] =
            Default::default();
        let wiring = Mutex::new(wiring.clone());
        Self { wiring, events, late_events, violations, state_bytes, peak_state_bytes, earlier_rows, earlier_lost }
    }

    /// It is held for a few instructions. No one sleeps on it, so the engine's thread never has to wake anyone.
    pub fn wiring(&self) -> MutexGuard<'_, Arc<Wiring>> {
        loop {
            match self.wiring.try_lock() {
                Ok(guard) => return guard,
                Err(std::sync::TryLockError::Poisoned(guard)) => return guard.into_inner(),
                Err(std::sync::TryLockError::WouldBlock) => std::hint::spin_loop(),
            }
        }
    }

    pub fn counters(&self) -> Counters {
        let (wiring, earlier_rows, earlier_lost) = {
            let wiring = self.wiring();
            (wiring.clone(), self.earlier_rows.get(), self.earlier_lost.get())
        };
        let sum = |count: fn(&Account) -> u64| wiring.accounts().map(count).sum::<u64>();
        Counters {
            events: self.events.get(),
            late_events: self.late_events.get(),
            rows: earlier_rows + sum(|account| account.rows.get()),
            violations: self.violations.get(),
            lost: earlier_lost + sum(|account| account.lost.get()),
            halted_rules: sum(|account| (account.status() == RuleStatus::Halted).into()),
            state_bytes: self.state_bytes.get(),
            peak_state_bytes: self.peak_state_bytes.get(),
        }
    }
}

/// A handle on an engine, for any thread. Nothing that it does makes the engine wait.
///
/// Each counter is exact at some moment, no earlier than the end of the engine's last call, but two may be of different
/// moments.
#[derive(Clone)]
pub struct Remote(pub(crate) Arc<Shared>);

impl Remote {
    fn wiring(&self) -> Arc<Wiring> {
        self.0.wiring().clone()
    }

    /// The program that the engine is running.
    pub fn program(&self) -> Program {
        self.wiring().program.clone()
    }

    pub fn counters(&self) -> Counters {
        self.0.counters()
    }

    /// For each of the running program's rules.
    pub fn rules(&self) -> Vec<RuleCounters> {
        self.wiring().accounts().map(RuleCounters::of).collect()
    }

    /// Does all the slow work of changing to the builder's program, for [`Engine::swap`](crate::Engine::swap).
    ///
    /// An event type keeps its layout unless the builder gives another. The engine keeps its memory and its
    /// instruction set, whatever the builder says.
    pub fn prepare(&self, next: EngineBuilder) -> Result<Update, SetupError> {
        Update::new(self.wiring(), next)
    }
}

impl std::fmt::Debug for Remote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Remote").field(&self.counters()).finish()
    }
}

//! The counts that other threads read. The engine's thread is their one writer, so none needs a locked instruction.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::tables::{Cap, Policy};

/// One event may take a rule this many times past its cap before its policy acts. Beyond that, the rule halts.
const OVERDRAFT: u64 = 4;
const OVERDRAFT_WORDS_MIN: u64 = 1 << 13;

#[derive(Debug, Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub fn add(&self, amount: impl Into<u64>) -> u64 {
        let sum = self.get() + amount.into();
        self.set(sum);
        sum
    }

    #[inline(always)]
    pub fn subtract(&self, amount: impl Into<u64>) {
        self.set(self.get() - amount.into());
    }
}

/// Whether a rule runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuleStatus {
    Running,
    /// By [`Engine::set_enabled`](crate::Engine::set_enabled).
    Off,
    /// It reached a limit.
    Halted,
}

impl RuleStatus {
    pub(crate) const ALL: [Self; 3] = [Self::Running, Self::Off, Self::Halted];
}

/// What one statement holds and has done. It stays with the statement's state across swaps.
#[derive(Debug)]
pub(crate) struct Account {
    pub words: Count,
    pub words_max: u64,
    pub rows: Count,
    pub lost: Count,
    status: Count,
    pub cap: Option<Cap>,
}

impl Account {
    pub fn new(cap: Option<Cap>) -> Self {
        let [words, rows, lost, status] = Default::default();
        Self { words, words_max: cap.map_or(u64::MAX, |cap| cap.bytes / 8), rows, lost, status, cap }
    }

    pub fn status(&self) -> RuleStatus {
        RuleStatus::ALL[self.status.get() as usize]
    }

    pub fn set_status(&self, status: RuleStatus) {
        self.status.set(status as u64);
    }

    pub fn policy(&self) -> Policy {
        self.cap.map_or(Policy::Stop, |cap| cap.policy)
    }

    #[inline(always)]
    pub fn is_over_cap(&self) -> bool {
        self.words.get() > self.words_max
    }

    pub fn is_past_overdraft(&self) -> bool {
        self.words.get() > self.words_max.saturating_mul(OVERDRAFT).max(OVERDRAFT_WORDS_MIN)
    }
}

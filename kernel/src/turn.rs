//! Where a row stands among the rows of its instant. With this, the rows of several engines that share out one
//! program's work can be merged into the order that a single engine would give.

/// Within an instant, rows go by `stage`, then by statement, and those of one round of timers then by `birth`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    /// Even for a step's own rows, and odd for its *tail*: the notices, the caps and the inserted events that follow.
    pub stage: u64,
    /// The step at which the row's match began. It holds only for a pattern's row in a round of timers.
    pub birth: u64,
}

impl Turn {
    /// Of the timers that bring the clock to an instant.
    pub const FIRST_ROUND: u64 = 0;
    /// The timers that an event sets for its own instant come after it.
    pub const EVENT: u64 = 1 << 62;
    pub(crate) const ROUND: u64 = 2;
    /// The events that timers insert wait for every round.
    pub(crate) const ALL_ROUNDS: u64 = 1 << 32;

    pub(crate) const AT_REST: Self = Self { stage: Self::EVENT, birth: 0 };

    /// Gives the stage to go back to.
    #[inline(always)]
    pub(crate) fn begin_tail(&mut self) -> u64 {
        let stage = self.stage;
        self.stage |= 1;
        stage
    }
}

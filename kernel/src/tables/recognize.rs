//! `match_recognize`: a position automaton over consecutive rows, and the DFA made from it where there is one.

use super::{Capture, EnvShape, Gather, Operand, Reg, Typed, table};

/// A recognizer's two sites.
pub const PARTITION_TIMER_SITE: u32 = 0;
pub const PARTITIONS_SITE: u32 = 1;
/// Where a partition keeps the link of its timer.
pub const PARTITION_TIMER_OFFSET: u32 = 3;

table! {
    pub struct Recognizer {
        pub keys: Vec<PartitionKey>,
        pub history: Vec<History>,
        /// Of what a partition keeps beside its runs: its key and its history.
        pub memory: EnvShape,
        pub variables: Vec<Variable>,
        pub positions: Vec<Position>,
        /// The positions that a match can start at.
        pub first: Vec<u32>,
        /// The slots that count the rows of greedy positions, which settle ties.
        pub counters: Vec<u32>,
        pub all_matches: bool,
        pub skip: Skip,
        pub merge: Merge,
        pub window: Option<RowWindow>,
        pub interval: Option<Interval>,
        pub dfa: Option<RowDfa>,
    }

    pub struct PartitionKey {
        pub part: Typed,
        /// Holds the current event's value while its partition is looked for.
        pub reg: Reg,
        pub slot: u32,
    }

    /// The last values of one field, for `prev`.
    pub struct History {
        pub value: Typed,
        /// Newest first: the slot that keeps each, and the register that the definitions read it from.
        pub places: Vec<[u32; 2]>,
    }

    pub struct Variable {
        pub test: Option<Operand>,
        pub captures: Vec<Capture>,
        pub gather: Option<Gather>,
    }

    /// One occurrence of a variable in the pattern.
    pub struct Position {
        pub variable: u32,
        /// In the order of preference.
        pub follow: Vec<u32>,
        /// A run that has taken it is a match.
        pub last: bool,
        pub counter: Option<u32>,
    }

    #[derive(Copy)]
    pub enum Skip {
        PastLastRow,
        ToNextRow,
        ToCurrentRow,
    }

    /// When a run may be dropped because an earlier one took the same position, so that it could never give a row.
    #[derive(Copy)]
    pub struct Merge {
        pub same_start: bool,
        pub later_start: bool,
    }

    #[derive(Copy)]
    pub struct RowWindow {
        /// Whether `size` counts nanoseconds, not rows.
        pub timed: bool,
        pub size: i64,
        /// Says when a run's first row leaves the window.
        pub slot: u32,
    }

    #[derive(Copy)]
    pub struct Interval {
        pub period: i64,
        pub or_terminated: bool,
        /// Says when a run's matches come out.
        pub slot: u32,
    }

    /// A state is all the runs of a partition, each in a numbered environment. State 0 has none.
    pub struct RowDfa {
        /// The variables whose definitions give the bits of a row's class.
        pub tests: Vec<u32>,
        pub environments: u32,
        pub states: Vec<RowState>,
        /// At `state << tests.len() | class`, an index into `moves`.
        pub table: Vec<u32>,
        pub moves: Vec<RowMove>,
    }

    pub struct RowState {
        /// The environments in use, oldest run first.
        pub runs: Vec<u32>,
        /// The state once a window has dropped the first run.
        pub without_oldest: u32,
    }

    #[derive(Eq, Hash)]
    pub struct RowMove {
        pub to: u32,
        pub actions: Vec<RowAction>,
    }

    #[derive(Copy, Eq, Hash)]
    #[repr(u8)]
    pub enum RowAction {
        Open { env: u32 },
        Fork { from: u32, env: u32 },
        Take { env: u32, variable: u32 },
        Complete { env: u32 },
        Close { env: u32 },
    }
}

impl Merge {
    /// Whether a run is needless beside an earlier one at the same position.
    #[inline]
    pub fn drops(self, same_start: bool) -> bool {
        if same_start { self.same_start } else { self.later_start }
    }
}

//! Patterns: a tree of nodes, cut where the pattern forks. Each leaf is a DFA over the filters and timers of a region.
//!
//! Nodes and sites are numbered in the order in which ties are settled.

use super::{Capture, ComputedField, Cron, EnvShape, Operand, Typed, table};

/// The words at the start of every frame. Its environment follows, and then the words of its node.
pub const FRAME_HEADER_WORDS: u32 = 4;
pub const WAIT_WORDS: u32 = 1;
pub const TIMER_WORDS: u32 = 2;
/// The words of a packed run before its environment.
pub const RUN_HEADER_WORDS: u32 = 3;
/// The most filters and timers in one automaton.
pub const INPUTS_MAX: usize = 64;
pub const PACKED_INPUTS_MAX: u32 = 32;
pub const PACKED_ENV_WORDS_MAX: u32 = 64;

table! {
    pub struct PatternBody {
        pub head: Head,
        /// Started once for each match of the head. Its copies know nothing of each other.
        pub tail: Option<u32>,
        /// Whether the order of two frames can matter, since some node has children.
        pub linked: bool,
        pub overlap: Option<Overlap>,
    }

    #[repr(u8)]
    pub enum Head {
        /// Matches once, when the rules start.
        Once,
        /// `every a=A(...)`, which needs no state. Where `packed` names a site, the tail starts there if it has room.
        Filter { captures: Vec<Capture>, packed: Option<u32> },
        Node(u32),
        /// Each partition of a context starts the tail, which is a [`NodeKind::Hold`], and stops it.
        Partition { captures: Vec<Capture> },
    }

    /// `@SuppressOverlappingMatches` and `@DiscardPartialsOnMatch`.
    pub struct Overlap {
        pub suppress: bool,
        pub discard: bool,
        pub tags: Vec<Identity>,
    }

    /// Where an environment says which events a tag holds.
    #[derive(Copy)]
    pub enum Identity {
        Event { slot: u32 },
        List { slot: u32, item_slot: u32 },
    }

    pub struct Node {
        pub kind: NodeKind,
        pub children: Vec<u32>,
        /// Its place among its parent's children.
        pub position: u32,
        pub depth: u32,
        pub frame_words: u32,
        /// Its parent is an `every-distinct`, which keeps the copy's set of keys in the frame's last word.
        pub keeps_keys: bool,
    }

    #[repr(u8)]
    pub enum NodeKind {
        Automaton(Automaton),
        /// `limits[i]` caps the copies of child `i`. The frame has a word for each limit, if there is any.
        Sequence { limits: Vec<Option<Operand>> },
        Or,
        And { operands: Vec<AndOperand> },
        Not,
        /// Passes its child's matches on, and never ends by itself.
        Hold,
        Every { distinct: Option<Distinct> },
        Guard { timer: u32, max: Option<Operand> },
        While { test: Operand },
        /// The second child, if there is one, is the right side of `until`, and `ending` has the slots that it binds.
        Repeat { low: Option<Operand>, high: Option<Operand>, lists: Vec<Gather>, ending: Vec<u32> },
    }

    pub struct AndOperand {
        pub negated: bool,
        /// The slots that it binds.
        pub slots: Vec<u32>,
        /// The last operand of `||` has the test of its pairs.
        pub test: Option<Operand>,
    }

    pub struct Distinct {
        pub keys: Vec<Typed>,
        /// In nanoseconds.
        pub expiry: Option<Operand>,
    }

    /// Appends a tag's event, or the events of an inner list, to a list.
    pub struct Gather {
        pub list: u32,
        pub item: EnvShape,
        pub from: GatherFrom,
    }

    pub enum GatherFrom {
        /// Unless `marker` is null, an element made of `[slot of the match, slot of the element]` pairs.
        Event { marker: u32, slots: Vec<[u32; 2]> },
        List(u32),
    }

    /// A DFA whose inputs are the sites from `first_site` on. State 0 is the start.
    pub struct Automaton {
        pub first_site: u32,
        pub inputs: u32,
        /// For each state, a bit for each input that it waits for.
        pub states: Vec<u64>,
        /// At `state * inputs + input`.
        pub moves: Vec<Move>,
        /// The slots that a move sets to null, since another branch of an `or` bound them.
        pub clears: Vec<Vec<u32>>,
    }

    #[derive(Copy)]
    pub struct Move {
        pub to: Target,
        pub clear: Option<u16>,
    }

    #[derive(Copy)]
    #[repr(u8)]
    pub enum Target {
        State(u16),
        Match,
        /// A match that isn't the last: the state stays.
        MatchAgain,
        Fail,
    }

    /// A place where state waits, for an event or for a time.
    #[repr(u8)]
    pub enum Site {
        Wait(Wait),
        Timer(Timer),
        Packed(Packed),
        /// The partitions of a `match_recognize`, by when a length window next drops one of their runs.
        Partitions,
    }

    pub struct Wait {
        pub node: u32,
        /// Of its link, in the frame.
        pub offset: u32,
        pub event_type: u32,
        pub condition: u32,
        pub key: Option<WaitKey>,
        pub threshold: Option<Threshold>,
        /// What is left of the filter.
        pub test: Option<Operand>,
        pub captures: Vec<Capture>,
        /// It is under a `not`, so it is no part of a match.
        pub negated: bool,
    }

    pub struct WaitKey {
        pub space: u32,
        pub value: Operand,
        pub text: bool,
    }

    /// `value > bound`, or another of the four orderings, where `value` is the event's and `bound` the partial match's.
    pub struct Threshold {
        pub value: Operand,
        pub bound: Operand,
        pub order: Order,
    }

    #[derive(Copy)]
    pub struct Order {
        pub double: bool,
        /// The value must be below the bound, not above it.
        pub below: bool,
        pub strict: bool,
    }

    pub struct Timer {
        pub node: u32,
        pub offset: u32,
        pub due: Due,
        pub guard: bool,
        pub negated: bool,
    }

    #[repr(u8)]
    pub enum Due {
        /// A constant period in nanoseconds, so deadlines come in order.
        After(i64),
        Computed(Operand),
        At { cron: Box<Cron>, computed: Vec<(ComputedField, Operand)>, zone: u32 },
        /// A partition of a `match_recognize` sets its own, and so do the parts of a query.
        Partition,
    }

    /// Runs of an automaton that keeps to one key and needs no timer, stored side by side under that key.
    pub struct Packed {
        pub node: u32,
        pub event_type: u32,
        /// Here, the value is read from the event that starts the run.
        pub key: Option<WaitKey>,
        /// The head's captures that a packed run needs.
        pub captures: Vec<Capture>,
        pub env_words: u32,
        /// The inputs that are filters, each with its condition.
        pub filters: Vec<PackedFilter>,
        /// The inputs that are guards: at most one in a state, and each ends the run.
        pub guards: u32,
        /// The inputs with a threshold: at most one in a state, and all on the same value.
        pub gated: u32,
        pub gate: Option<Gate>,
        /// The inputs with a test.
        pub tested: u32,
        /// The inputs whose moves write to the environment.
        pub capturing: u32,
        /// The period of the first state's guard, or `i64::MAX`.
        pub first_period: i64,
        pub first_waiting: u32,
    }

    #[derive(Copy)]
    pub struct PackedFilter {
        pub input: u32,
        pub condition: u32,
    }

    pub struct Gate {
        pub value: Operand,
        pub order: Order,
        /// The first state's bound, read from the event that starts the run.
        pub first_bound: Option<Operand>,
    }
}

impl NodeKind {
    /// The words that a frame of an operator keeps after its environment. An automaton's depend on its sites.
    pub fn own_words(&self, env_words: u32) -> u32 {
        match self {
            Self::Automaton(_) | Self::Not | Self::Hold | Self::While { .. } | Self::Every { .. } => 0,
            Self::Sequence { limits } => limits.len() as u32,
            Self::Or => 1,
            Self::And { operands } => 1 + 2 * operands.len() as u32 + env_words,
            Self::Guard { .. } => TIMER_WORDS + 1,
            Self::Repeat { .. } => 3,
        }
    }
}

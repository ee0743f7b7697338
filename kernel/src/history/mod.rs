//! The causal history of the latest events: who caused whom, and which event an id or a declared key stands for.
//!
//! Each event has a *serial*, from 1, and a cause's is less than its effect's. A *bundle* has one too: it is no event,
//! but stands for a set of them, so that a row's members fit in one word.
//!
//! All of it lies in rings of a fixed size, which forget the oldest first. Nothing allocates after [`History::new`].

mod clocks;
mod graph;
mod names;
mod ring;
mod saved;
mod sweep;
#[cfg(test)]
mod tests;

use std::fmt;

pub(crate) use graph::{Graph, Origin};
pub(crate) use names::Name;
use names::Names;

use crate::store::Full;
use crate::store::pages::Pages;
use crate::tables::Causes;

/// The input events within which ancestry is exact, unless an engine is told otherwise.
pub const DEFAULT_HORIZON: usize = 1_000_000;
/// Edges are 32-bit distances.
const HORIZON_MAX: usize = 1 << 29;
/// Marks a name that was given as a cause before any event had it. The other bits count how often.
const WANTED: u64 = 1 << 63;

/// Names an input event. Text that spells a whole number is the same id as that number.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Id<'a> {
    Number(i64),
    Text(&'a str),
}

impl<'a> Id<'a> {
    /// A number, if the text is how that number is written.
    pub fn parse(text: &'a str) -> Self {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let is_plain = text == "0" || digits.starts_with(|first| matches!(first, '1'..='9'));
        text.parse().ok().filter(|_| is_plain).map_or(Self::Text(text), Self::Number)
    }

    fn canonical(self) -> Self {
        if let Self::Text(text) = self { Self::parse(text) } else { self }
    }
}

impl PartialEq for Id<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self.canonical(), other.canonical()) {
            (Self::Number(a), Self::Number(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Id<'_> {}

impl fmt::Display for Id<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.pad(text),
        }
    }
}

/// What an engine could not make of the causes that it was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CauseCounters {
    /// The input events within which ancestry is exact. It is less than was asked for if the memory has no room.
    pub horizon: u64,
    /// Causes that name no event, or one from long before the horizon. They are ignored.
    pub unknown: u64,
    /// Causes that name their own effect, or a later event. They are ignored.
    pub late: u64,
    /// Causes from before the horizon. Each is taken to have no cause itself.
    pub beyond_horizon: u64,
    /// Causes given for an event whose type is `caused only by` others. They are ignored.
    pub overruled: u64,
    /// Tests of an event from before the horizon that were taken to be false.
    pub inexact_tests: u64,
}

pub(crate) struct History {
    pub graph: Graph,
    names: Names,
    /// Its `horizon` and `inexact_tests` are the graph's.
    counters: CauseCounters,
}

impl History {
    /// The most that it needs for this horizon, which is cut until that is within `bytes_max`.
    pub fn fit(causes: &Causes, horizon: usize, bytes_max: usize) -> (usize, usize) {
        let bytes = |horizon| {
            let [nodes, names] = Self::sizes(causes, horizon);
            Graph::bytes(nodes) + Names::bytes(names)
        };
        let mut horizon = horizon.clamp(1, HORIZON_MAX);
        while horizon > 1 && bytes(horizon) > bytes_max {
            horizon = horizon.next_power_of_two() / 2;
        }
        (horizon, bytes(horizon))
    }

    /// How many nodes and names. Names outlast nodes, so that a cause just past the horizon is known for what it is.
    fn sizes(causes: &Causes, horizon: usize) -> [usize; 2] {
        let keys = causes.types.iter().map(|ty| ty.sources.len()).max().unwrap_or(0);
        let slots = (horizon + 1).next_power_of_two().max(64);
        [slots << u32::from(causes.derives), slots.saturating_mul((1 + keys).next_power_of_two().max(2))]
    }

    /// A fixed one is touched now.
    pub fn new(causes: &Causes, horizon: usize, fixed: bool) -> Result<Self, Full> {
        let [nodes, names] = Self::sizes(causes, horizon);
        let graph = Graph::new(horizon as u64, nodes, fixed)?;
        Ok(Self { graph, names: Names::new(names, fixed)?, counters: CauseCounters::default() })
    }

    pub fn pages(&self) -> impl Iterator<Item = Pages> + use<> {
        self.graph.pages().into_iter().chain(self.names.pages())
    }

    pub fn counters(&self) -> CauseCounters {
        CauseCounters { horizon: self.graph.horizon, inexact_tests: self.graph.inexact_tests, ..self.counters }
    }

    /// Makes a node a cause of the next.
    #[inline]
    pub fn link(&mut self, cause: u64) {
        self.counters.beyond_horizon += u64::from(!self.graph.link(cause));
    }

    /// Makes the latest event that declared this key, if there is one, a cause of the next node.
    #[inline]
    pub fn link_key(&mut self, key: Name) {
        if let Some(cause) = self.names.get(key) {
            self.link(cause);
        }
    }

    #[inline]
    pub fn set_key(&mut self, key: Name, serial: u64) {
        self.names.set(key, serial);
    }

    pub fn overrule(&mut self) {
        self.counters.overruled += 1;
    }

    /// Makes the event with this id a cause of the input event at `position`, which is the next node.
    pub fn link_id(&mut self, id: Id<'_>, position: u64) {
        let id = id.canonical();
        let name = Name::of_id(id);
        let known = self.names.get(name);
        if let Some(cause) = known.filter(|known| known & WANTED == 0) {
            return self.link(cause);
        }
        if let Id::Number(earlier @ 1..) = id
            && (earlier as u64) < position
        {
            if let Some(cause) = self.graph.unnamed_at(earlier as u64) {
                return self.link(cause);
            }
            if self.graph.has_forgotten(earlier as u64) {
                return self.counters.beyond_horizon += 1;
            }
        }
        self.counters.unknown += 1;
        self.names.set(name, known.unwrap_or(WANTED).saturating_add(1));
    }

    /// Gives an input event its id. One that has none is found by its position, and so needs no entry.
    #[inline]
    pub fn set_id(&mut self, id: Option<Id<'_>>, position: u64, serial: u64) {
        let earlier = match id {
            Some(id) => self.names.set(Name::of_id(id.canonical()), serial),
            None if self.counters.unknown == 0 => None,
            None => self.names.replace(Name::of_id(Id::Number(position as i64)), serial),
        };
        if let Some(wanted) = earlier.filter(|earlier| earlier & WANTED != 0) {
            let count = (wanted - WANTED).min(self.counters.unknown);
            self.counters.unknown -= count;
            self.counters.late += count;
        }
    }
}

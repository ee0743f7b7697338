//! A view of the kernel at work, for profiles and explanations.

use crate::engine::{Call, Engine};
use crate::history::Id;
use crate::machine::Machine;
use crate::row::{EventView, Sink, Value};

pub struct Lent<'a, O>(pub(crate) &'a mut Machine<O>);

/// An event of a traced program, before any rule sees it.
#[derive(Clone, Copy)]
pub struct TracedEvent<'a> {
    pub serial: u64,
    /// Its position among the program's types.
    pub event_type: usize,
    pub time: i64,
    pub arrival: Arrival<'a>,
    pub fields: EventView<'a>,
}

#[derive(Clone, Copy)]
pub enum Arrival<'a> {
    Input {
        id: Option<Id<'a>>,
        position: u64,
    },
    /// `members` is the serial of an event or of a bundle, or zero. It is the last of the event's causes.
    Inserted {
        statement: usize,
        members: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    Where,
    Having,
}

/// Whose checks were tried.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// The filter that starts a rule, on the latest event.
    Start,
    /// The filter of a copy that is watched, on the latest event.
    Watch { ticket: usize },
    /// A definition of `match_recognize`, on the latest event, for a run that has these events.
    Variable { variable: u32, members: &'a [u64] },
    /// A clause, on a row that it turned down.
    Row { clause: Clause, time: i64, members: &'a [u64] },
}

/// A check that failed.
#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub check: usize,
    pub gap: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Examined {
    Done,
    /// Of each check that failed, in order.
    WantsReadings,
}

/// Is told of each move. The engine is generic over it, so the empty one, `()`, costs nothing.
///
/// Sites are numbered as in the tables, which are not a stable interface, and so neither is this.
pub trait Observer: Sized {
    /// With false, the kernel may take short cuts that skip the calls.
    const WATCHES: bool = true;

    /// The way into the generic kernel. `()` overrides it, so that the usual kernel is compiled once, in this crate.
    #[doc(hidden)]
    fn call(engine: &mut Engine<Self>, call: &Call<'_>, sink: &mut dyn Sink) {
        engine.run(call, sink);
    }

    /// Only a machine that has no observer runs native code.
    #[doc(hidden)]
    #[inline(always)]
    fn unobserved(_machine: Lent<'_, Self>) -> Option<Lent<'_, ()>> {
        None
    }

    /// The work that follows is one rule's, or with none is for all.
    #[inline(always)]
    fn works_for(&mut self, _rule: Option<u32>) {}

    /// A partial match began.
    #[inline(always)]
    fn started(&mut self, _rule: u32) {}

    /// A partial match moved on a filter or a timer.
    #[inline(always)]
    fn passed(&mut self, _rule: u32, _site: u32) {}

    /// A rule gave a row.
    #[inline(always)]
    fn matched(&mut self, _rule: u32) {}

    /// A running frame reports a match.
    #[inline(always)]
    fn reported(&mut self, _rule: u32, _node: u32, _frame: u32, _time: i64) {}

    #[inline(always)]
    fn stopped(&mut self, _rule: u32, _frame: u32, _time: i64) {}

    /// The next frames to stop are ended by `@DiscardPartialsOnMatch`, or else by a cap or with their partition.
    #[inline(always)]
    fn ending(&mut self, _rule: u32, _is_discard: bool) {}

    /// A bundle was made of these events and bundles.
    fn bundled(&mut self, _serial: u64, _parts: &mut dyn Iterator<Item = u64>) {}

    /// This and the rest are called only in a traced program.
    fn event(&mut self, _event: TracedEvent<'_>, _causes: &mut dyn Iterator<Item = u64>) {}

    /// A copy of a node began, with these events bound. With a ticket, its filter is watched while `keeps` says so.
    fn began(&mut self, _rule: u32, _node: u32, _frame: u32, _time: i64, _members: Vec<u64>) -> Option<usize> {
        None
    }

    /// A node turned down a match that has these events.
    fn dropped(&mut self, _rule: u32, _node: u32, _time: i64, _members: Vec<u64>) {}

    fn keeps(&mut self, _rule: u32, _ticket: usize) -> bool {
        false
    }

    /// Whether each event is to be tried on the filter that starts the rule.
    fn examines(&mut self, _rule: u32) -> bool {
        false
    }

    fn examined(&mut self, _rule: u32, _subject: Subject<'_>, _failures: &[Verdict]) -> Examined {
        Examined::Done
    }

    fn reading(&mut self, _value: Value<'_>) {}
}

impl Observer for () {
    const WATCHES: bool = false;

    #[inline(always)]
    fn unobserved(machine: Lent<'_, Self>) -> Option<Lent<'_, ()>> {
        Some(machine)
    }

    fn call(engine: &mut Engine, call: &Call<'_>, sink: &mut dyn Sink) {
        engine.run(call, sink);
    }
}

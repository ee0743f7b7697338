//! The engine: one program's state, and the calls that move it.

use std::sync::Arc;

use crate::batch::Records;
use crate::error::{RunError, SetupError};
use crate::layout::Layout;
use crate::machine::Machine;
use crate::observer::Observer;
use crate::program::Program;
use crate::row::Sink;
use crate::schema::EventType;
use crate::simd::Isa;
use crate::wiring::Wiring;

/// A bound, in bytes, on the state of all rules together. Three quarters of it hold partial matches; the rest is for
/// the key table and for the lists of one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// Reserved and touched at the start. From then on the engine allocates nothing.
    Fixed(usize),
    /// Taken from the system as it is needed.
    UpTo(usize),
}

/// What a call found, beside its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// A `@never` rule gave a row.
    pub violated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Records pushed.
    pub events: u64,
    /// Of those, the ones stamped earlier than the clock.
    pub late_events: u64,
    /// Of all rules, whether or not they reach the sink.
    pub rows: u64,
    /// The rows of `@never` rules, also of a call that ended in an error, and so gave no [`Outcome`].
    pub violations: u64,
    pub state_bytes: u64,
    /// The most that the state has needed.
    pub peak_state_bytes: u64,
}

/// The choices that are made before an engine starts.
#[derive(Clone, Debug)]
pub struct EngineBuilder {
    pub(crate) program: Program,
    pub(crate) layouts: Vec<Option<Layout>>,
    isa: Isa,
    memory: Memory,
}

impl EngineBuilder {
    /// By default, the best that the processor has.
    pub fn isa(self, isa: Isa) -> Self {
        Self { isa, ..self }
    }

    /// By default, up to 1 GB.
    pub fn memory(self, memory: Memory) -> Self {
        Self { memory, ..self }
    }

    /// Says where a type's fields lie in the records that will be pushed. By default, [`Layout::native`].
    ///
    /// # Panics
    /// If the event type is another program's.
    pub fn layout(mut self, event_type: EventType, layout: Layout) -> Self {
        self.layouts[event_type.index()] = Some(layout);
        self
    }

    pub fn build(self) -> Result<Engine, SetupError> {
        self.build_observed(())
    }

    #[doc(hidden)]
    pub fn build_observed<O: Observer>(self, observer: O) -> Result<Engine<O>, SetupError> {
        if !self.isa.is_available() {
            return Err(SetupError::Isa(self.isa));
        }
        let wiring = Arc::new(Wiring::new(&self.program, &self.layouts, self.isa)?);
        let (Memory::Fixed(budget_bytes) | Memory::UpTo(budget_bytes)) = self.memory;
        let machine = Machine::new(&wiring, budget_bytes, matches!(self.memory, Memory::Fixed(_)), observer);
        Ok(Engine {
            machine: Box::new(machine.map_err(|_| SetupError::Memory { budget_bytes })?),
            wiring,
            violations_seen: 0,
        })
    }
}

/// One of the calls that move an engine.
pub enum Call<'a> {
    Push(EventType, Records<'a>),
    PushBatch(EventType, Records<'a>),
    Advance(i64),
}

/// Runs a program over events, on the caller's thread. The clock starts, and so do the rules, at the first call that
/// gives a time.
pub struct Engine<O = ()> {
    pub(crate) wiring: Arc<Wiring>,
    machine: Box<Machine<O>>,
    violations_seen: u64,
}

impl Engine {
    pub fn builder(program: &Program) -> EngineBuilder {
        let layouts = vec![None; program.tables().types.len()];
        EngineBuilder { program: program.clone(), layouts, isa: Isa::best(), memory: Memory::UpTo(1 << 30) }
    }
}

impl<O: Observer> Engine<O> {
    pub fn program(&self) -> &Program {
        &self.wiring.program
    }

    /// Handles one record.
    #[inline]
    pub fn push<'a>(
        &mut self,
        event_type: EventType,
        record: impl Into<Records<'a>>,
        sink: &mut impl Sink,
    ) -> Result<Outcome, RunError> {
        O::call(self, &Call::Push(event_type, record.into()), sink);
        self.outcome()
    }

    /// Handles records of one type. It gives the rows that pushing each in turn would, and sooner.
    pub fn push_batch<'a>(
        &mut self,
        event_type: EventType,
        records: impl Into<Records<'a>>,
        sink: &mut impl Sink,
    ) -> Result<Outcome, RunError> {
        O::call(self, &Call::PushBatch(event_type, records.into()), sink);
        self.outcome()
    }

    /// Moves the clock on to `time`, in nanoseconds, and fires the timers due by then. An earlier time moves nothing.
    pub fn advance(&mut self, time: i64, sink: &mut impl Sink) -> Result<Outcome, RunError> {
        O::call(self, &Call::Advance(time), sink);
        self.outcome()
    }

    /// When the next timer falls due. No row can come before then, unless an event does.
    pub fn next_deadline(&mut self) -> Option<i64> {
        self.machine.next_deadline(&self.wiring)
    }

    #[inline(always)]
    pub(crate) fn run(&mut self, call: &Call<'_>, sink: &mut dyn Sink) {
        let (wiring, machine) = (&*self.wiring, &mut *self.machine);
        let (&Call::Push(event_type, records) | &Call::PushBatch(event_type, records)) = call else {
            if let Call::Advance(time) = call {
                machine.move_clock(wiring, *time, sink);
            }
            return;
        };
        let Some(port) = wiring.ports.get(event_type.index()) else {
            machine.fault = Some(RunError::UnknownType);
            return;
        };
        let bytes = records.bytes.len();
        if bytes == port.size {
            machine.feed_one(wiring, port, records, sink);
        } else if matches!(call, Call::PushBatch(..)) && bytes.is_multiple_of(port.size) {
            machine.feed_batch(wiring, port, records, sink);
        } else {
            machine.fault = Some(RunError::Size { bytes, record_bytes: port.size });
        }
    }

    #[inline(always)]
    fn outcome(&mut self) -> Result<Outcome, RunError> {
        let violated = std::mem::replace(&mut self.violations_seen, self.machine.violations) != self.machine.violations;
        if let Some(fault) = self.machine.fault {
            self.machine.fault = None;
            return Err(fault);
        }
        Ok(Outcome { violated })
    }

    pub fn counters(&self) -> Counters {
        let machine = &self.machine;
        Counters {
            events: machine.events,
            late_events: machine.late_events,
            rows: machine.rules.iter().map(|rule| rule.rows).sum(),
            violations: machine.violations,
            state_bytes: machine.arena.live_bytes(),
            peak_state_bytes: machine.arena.peak_bytes(),
        }
    }

    /// The rows that one rule has given.
    ///
    /// # Panics
    /// If the program has no such rule.
    pub fn rule_rows(&self, rule: usize) -> u64 {
        self.machine.rules[rule].rows
    }

    #[doc(hidden)]
    pub fn observer(&self) -> &O {
        &self.machine.observer
    }
}

impl<O> std::fmt::Debug for Engine<O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("clock", &self.machine.clock).finish_non_exhaustive()
    }
}

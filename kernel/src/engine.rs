//! The engine: one program's state, and the calls that move it.

use std::sync::Arc;

use crate::batch::Records;
use crate::builder::EngineBuilder;
use crate::error::{RunError, SetupError, SwapError, VariableError};
use crate::history::{CauseCounters, Id};
use crate::literal::Literal;
use crate::machine::{Entrance, Machine, Status};
use crate::observer::Observer;
use crate::program::Program;
use crate::remote::{Counters, Remote, RuleCounters, Shared};
use crate::row::Sink;
use crate::schema::EventType;
use crate::update::{Changes, Update};
use crate::wiring::Wiring;

/// What a call found, beside its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// A `@never` rule gave a row.
    pub violated: bool,
}

/// One of the calls that move an engine.
pub enum Call<'a> {
    /// With how far native code has taken it.
    Push(EventType, Records<'a>, Progress),
    PushBatch(EventType, Records<'a>),
    PushCaused(EventType, Records<'a>, &'a Links<'a>),
    Advance(i64),
}

/// An event's id, and a way to visit those of its causes.
pub struct Links<'a> {
    pub(crate) id: Option<Id<'a>>,
    pub(crate) causes: &'a dyn Fn(&mut IdVisitor<'_>),
}

type IdVisitor<'a> = dyn FnMut(Id<'_>) + 'a;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Progress(Status);

/// Runs a program over events, on the caller's thread. The clock starts, and so do the rules, at the first call that
/// gives a time.
pub struct Engine<O = ()> {
    pub(crate) wiring: Arc<Wiring>,
    pub(crate) machine: Box<Machine<O>>,
    shared: Arc<Shared>,
}

impl Engine {
    pub fn builder(program: &Program) -> EngineBuilder {
        EngineBuilder::new(program)
    }
}

impl<O: Observer> Engine<O> {
    pub(crate) fn new(wiring: Arc<Wiring>, machine: Box<Machine<O>>) -> Self {
        let mut engine = Self { shared: Arc::new(Shared::new(&wiring)), wiring, machine };
        engine.machine.publish_to(&engine.shared);
        engine.publish();
        engine
    }

    pub fn program(&self) -> &Program {
        &self.wiring.program
    }

    /// Whether it has written its usual steps as instructions for this processor. It does so on x86-64 Linux, unless it
    /// was built for [`Isa::Scalar`](crate::Isa::Scalar) or the system forbids it. The rows are the same either way.
    pub fn has_native_code(&self) -> bool {
        self.wiring.native.is_some()
    }

    /// Handles one record.
    #[inline]
    pub fn push<'a>(
        &mut self,
        event_type: EventType,
        record: impl Into<Records<'a>>,
        sink: &mut impl Sink,
    ) -> Result<Outcome, RunError> {
        let record = record.into();
        self.push_through(self.wiring.door(event_type, record.bytes.len()), event_type, record, sink)
    }

    /// The door is the one that the wiring has for this record.
    #[inline(always)]
    pub(crate) fn push_through(
        &mut self,
        door: Option<Entrance>,
        event_type: EventType,
        record: Records<'_>,
        sink: &mut impl Sink,
    ) -> Result<Outcome, RunError> {
        match self.machine.try_door(&self.wiring, door, record.bytes, sink) {
            status @ (Status::Done | Status::Violated) => Ok(Outcome { violated: status == Status::Violated }),
            status => self.finish_push(&Call::Push(event_type, record, Progress(status)), sink),
        }
    }

    #[inline(never)]
    pub(crate) fn finish_push(&mut self, call: &Call<'_>, sink: &mut dyn Sink) -> Result<Outcome, RunError> {
        O::call(self, call, sink);
        self.outcome()
    }

    /// Handles one record that has an id, or causes, which are the ids of earlier events. An event with no id is known
    /// by its position among all that were pushed, from 1. Unless the program [tracks causes](Program::tracks_causes),
    /// this is just `push`.
    pub fn push_caused<'a, 'i>(
        &mut self,
        event_type: EventType,
        record: impl Into<Records<'a>>,
        id: Option<Id<'_>>,
        causes: impl IntoIterator<Item = Id<'i>> + Clone,
        sink: &mut impl Sink,
    ) -> Result<Outcome, RunError> {
        if self.machine.lineage.is_none() {
            return self.push(event_type, record, sink);
        }
        let links = Links { id, causes: &|visit| causes.clone().into_iter().for_each(visit) };
        O::call(self, &Call::PushCaused(event_type, record.into(), &links), sink);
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

    /// Adds records to a table, as `insert into` would. It moves no clock, so it may come before the first event.
    ///
    /// A record whose key the table has is refused, and counts as [lost](RuleCounters::lost) by the
    /// [table's rule](Program::table_rule). A table that is off or halted takes no records.
    pub fn load<'a>(&mut self, table: EventType, records: impl Into<Records<'a>>) -> Result<(), RunError> {
        let index = self.program().position(table).ok_or(RunError::UnknownType)?;
        // That of a rule which halted as it started is kept for the next event.
        let earlier = self.machine.fault.take();
        self.machine.load_table(&self.wiring, index, records.into());
        let loaded = self.outcome().map(drop);
        self.machine.fault = earlier;
        self.machine.review_doors();
        loaded
    }

    /// When the next timer falls due. No row can come before then, unless an event does.
    pub fn next_deadline(&mut self) -> Option<i64> {
        self.machine.next_deadline(&self.wiring)
    }

    #[inline(always)]
    pub(crate) fn run(&mut self, call: &Call<'_>, sink: &mut dyn Sink) {
        let (wiring, machine) = (&*self.wiring, &mut *self.machine);
        machine.observer.works_for(None);
        if machine.lineage.is_some() {
            return machine.feed_caused(wiring, call, sink);
        }
        let (&Call::Push(event_type, records, _) | &Call::PushBatch(event_type, records)) = call else {
            if let Call::Advance(time) = call {
                machine.move_clock(wiring, *time, sink);
            }
            return;
        };
        let Some(port) = wiring.port(event_type) else {
            machine.fault = Some(RunError::UnknownType);
            return;
        };
        let bytes = records.bytes.len();
        if let &Call::Push(_, _, Progress(status)) = call
            && bytes == port.size
        {
            machine.finish_record((wiring, port), records, status, sink);
        } else if matches!(call, Call::PushBatch(..)) && bytes.is_multiple_of(port.size) {
            machine.feed_batch(wiring, port, records, sink);
        } else {
            machine.fault = Some(RunError::Size { bytes, record_bytes: port.size });
        }
    }

    #[inline(always)]
    fn outcome(&mut self) -> Result<Outcome, RunError> {
        if self.machine.has_remains() {
            self.machine.reap_some(&self.wiring, self.machine.events - self.shared.events.get());
        }
        let (fault, outcome) = (self.machine.fault.take(), self.publish());
        fault.map_or(Ok(outcome), Err)
    }

    #[inline(always)]
    fn publish(&mut self) -> Outcome {
        self.machine.review_doors();
        let (shared, machine) = (&*self.shared, &*self.machine);
        let violated = shared.violations.get() != machine.violations;
        shared.events.set(machine.events);
        shared.late_events.set(machine.late_events);
        shared.violations.set(machine.violations);
        shared.state_bytes.set(machine.arena.live_bytes());
        shared.peak_state_bytes.set(machine.arena.peak_bytes());
        Outcome { violated }
    }

    /// The time that the engine has reached, in nanoseconds, once some call has given one.
    pub fn clock(&self) -> Option<i64> {
        self.machine.started.then_some(self.machine.clock)
    }

    /// The records pushed so far. After an error in a batch, the last of them is the one at fault.
    pub fn events(&self) -> u64 {
        self.machine.events
    }

    /// It takes time in proportion to the number of rules. So a gateway reads them through a [`Remote`].
    pub fn counters(&self) -> Counters {
        self.shared.counters()
    }

    /// All zero, unless the program [tracks causes](Program::tracks_causes).
    pub fn cause_counters(&self) -> CauseCounters {
        self.machine.lineage.as_ref().map(|lineage| lineage.history.counters()).unwrap_or_default()
    }

    /// # Panics
    /// This and the other methods that take a rule panic if the program has no such rule.
    pub fn rule_counters(&self, rule: usize) -> RuleCounters {
        RuleCounters::of(&self.wiring.main_rule(rule).account)
    }

    /// The rows that one rule has given.
    pub fn rule_rows(&self, rule: usize) -> u64 {
        self.rule_counters(rule).rows
    }

    pub fn remote(&self) -> Remote {
        Remote(self.shared.clone())
    }

    /// Switches a rule off, or on. One that is off sees no event, and its state is freed a little at each call. One
    /// that is switched on, also after it has halted, starts with no state. A table or a named window takes the rules
    /// that read it off with it.
    pub fn set_enabled(&mut self, rule: usize, enabled: bool) {
        self.machine.set_enabled(&self.wiring, self.wiring.main_rule(rule), enabled);
        self.publish();
    }

    /// Gives a variable a value, which the next event sees.
    pub fn set_variable<'a>(&mut self, name: &str, value: impl Into<Literal<'a>>) -> Result<(), VariableError> {
        let variable = self.wiring.program.setting(name).ok_or(VariableError::Unknown)?;
        let set = self.machine.set_variable(variable, value.into());
        self.publish();
        set
    }

    /// Changes to the program that [`Remote::prepare`] has made ready, and says which rules keep their state.
    ///
    /// It allocates nothing, and takes time in proportion to the number of rules, not to their state. New rules start
    /// now. The state of those that are gone is freed a little at each later call. After an error, nothing has changed.
    pub fn swap<'u>(&mut self, update: &'u mut Update) -> Result<&'u Changes, SwapError> {
        if !Arc::ptr_eq(&update.base, &self.wiring) {
            return Err(SwapError::Stale);
        }
        self.machine.swap(update).map_err(|_| SwapError::Memory)?;
        self.wiring = update.next.clone();
        let mut shared_wiring = self.shared.wiring();
        *shared_wiring = update.next.clone();
        for account in update.ended.iter().map(|&statement| &update.base.main_rule(statement).account) {
            self.shared.earlier_rows.add(account.rows.get());
            self.shared.earlier_lost.add(account.lost.get());
        }
        drop(shared_wiring);
        self.publish();
        Ok(update.changes())
    }

    /// All the state, as bytes for [`EngineBuilder::restore`]. It allocates, and takes time in proportion to the state.
    pub fn snapshot(&self) -> Vec<u8> {
        self.machine.snapshot(&self.wiring, &self.shared)
    }

    pub(crate) fn restore(&mut self, snapshot: &[u8]) -> Result<Changes, SetupError> {
        let changes = self.machine.restore(&self.wiring, &self.shared, snapshot)?;
        self.publish();
        Ok(changes)
    }

    /// Numbers the coming steps from past `step`, so that the ages of matches compare between engines.
    #[doc(hidden)]
    #[inline]
    pub fn skip_to_step(&mut self, step: u64) {
        self.machine.skip_to_step(step);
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

//! The choices that are made before an engine starts.

use std::sync::Arc;

use crate::engine::Engine;
use crate::error::SetupError;
use crate::history::{DEFAULT_HORIZON, History};
use crate::layout::Layout;
use crate::machine::{Lineage, Machine};
use crate::observer::Observer;
use crate::program::Program;
use crate::schema::EventType;
use crate::simd::Isa;
use crate::update::Changes;
use crate::wiring::Wiring;

/// A bound, in bytes, on the state of all rules together. Three quarters of it hold the state; the rest is for the key
/// table and for the lists of one event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// Reserved and touched at the start, on huge pages where the system has them. From then on the engine allocates
    /// nothing.
    Fixed(usize),
    /// Taken from the system as it is needed.
    UpTo(usize),
    /// As `Fixed`, and locked, so that it is never paged out. `ulimit -l` must allow it.
    Locked(usize),
}

/// The choices that are made before an engine starts.
#[derive(Clone, Debug)]
pub struct EngineBuilder {
    pub(crate) program: Program,
    pub(crate) layouts: Vec<Option<Layout>>,
    isa: Isa,
    memory: Memory,
    horizon: usize,
}

impl EngineBuilder {
    pub(crate) fn new(program: &Program) -> Self {
        let layouts = vec![None; program.tables().types.len()];
        Self {
            program: program.clone(),
            layouts,
            isa: Isa::best(),
            memory: Memory::UpTo(1 << 30),
            horizon: DEFAULT_HORIZON,
        }
    }

    /// By default, the best that the processor has.
    pub fn isa(self, isa: Isa) -> Self {
        Self { isa, ..self }
    }

    /// By default, up to 1 GB.
    pub fn memory(self, memory: Memory) -> Self {
        Self { memory, ..self }
    }

    /// The input events within which ancestry is exact, if the program [tracks causes](Program::tracks_causes). By
    /// default, a million. Their history takes up to half of the memory, and is shorter where that is too little.
    pub fn horizon(self, horizon: usize) -> Self {
        Self { horizon, ..self }
    }

    /// The history that the program needs, and its bytes.
    pub(crate) fn lineage(&self, fixed: bool) -> Result<(Option<Box<Lineage>>, usize), SetupError> {
        let Some(causes) = &self.program.tables().causes else { return Ok((None, 0)) };
        let (Memory::Fixed(budget_bytes) | Memory::UpTo(budget_bytes) | Memory::Locked(budget_bytes)) = self.memory;
        let (horizon, bytes) = History::fit(causes, self.horizon, budget_bytes / 2);
        let history = History::new(causes, horizon, fixed).map_err(|_| SetupError::Memory { budget_bytes })?;
        Ok((Some(Lineage::new(history)), bytes.min(budget_bytes / 2)))
    }

    /// Says where a type's fields lie in the records that will be pushed. By default, [`Layout::native`].
    ///
    /// # Panics
    /// If the program has no such event type.
    pub fn layout(mut self, event_type: EventType, layout: Layout) -> Self {
        let index = self.program.position(event_type).expect("the event type is not one of this program's");
        self.layouts[index] = Some(layout);
        self
    }

    pub fn build(self) -> Result<Engine, SetupError> {
        self.build_observed(())
    }

    /// Builds an engine that goes on from a [snapshot](Engine::snapshot), with its clock, counters and variables.
    ///
    /// The program may differ from the one that was running, as in a swap. So may the layouts, the instruction set and
    /// the memory.
    pub fn restore(self, snapshot: &[u8]) -> Result<(Engine, Changes), SetupError> {
        let mut engine = self.build()?;
        let changes = engine.restore(snapshot)?;
        Ok((engine, changes))
    }

    #[doc(hidden)]
    pub fn build_observed<O: Observer>(self, observer: O) -> Result<Engine<O>, SetupError> {
        if !self.isa.is_available() {
            return Err(SetupError::Isa(self.isa));
        }
        let fixed = !matches!(self.memory, Memory::UpTo(_));
        let (lineage, history_bytes) = self.lineage(fixed)?;
        let wiring = Arc::new(Wiring::new(&self.program, self.layouts, self.isa, None)?);
        let (Memory::Fixed(budget_bytes) | Memory::UpTo(budget_bytes) | Memory::Locked(budget_bytes)) = self.memory;
        let machine = Machine::new(&wiring, budget_bytes - history_bytes, fixed, observer);
        let mut machine = Box::new(machine.map_err(|_| SetupError::Memory { budget_bytes })?);
        (machine.lineage, machine.budget_bytes) = (lineage, budget_bytes);
        if matches!(self.memory, Memory::Locked(_)) {
            machine.lock_pages().map_err(|error| SetupError::Lock { budget_bytes, cause: error.to_string() })?;
        }
        Ok(Engine::new(wiring, machine))
    }
}

//! The choices that are made before the threads start.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::{fmt, io};

use followby_kernel::{Engine, EventType, Isa, Layout, Memory, Program, Row, SetupError};

use crate::plan::Plan;
use crate::pool::Pool;
use crate::rows::Encoder;
use crate::shards::Shards;
use crate::worker::Worker;

type Cause = Box<dyn std::error::Error + Send + Sync>;
type Prepare<'a> = Box<dyn Fn(&mut Engine) -> Result<(), Cause> + 'a>;

/// The threads could not be started.
#[derive(Debug)]
#[non_exhaustive]
pub enum StartError {
    Setup(SetupError),
    /// What the closure of [`ShardsBuilder::prepare`] gave.
    Prepare(Cause),
    /// The system refused a thread.
    Thread(io::Error),
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setup(error) => error.fmt(f),
            Self::Prepare(error) => error.fmt(f),
            Self::Thread(error) => write!(f, "cannot start a thread: {error}"),
        }
    }
}

impl std::error::Error for StartError {}

/// The choices that are made before the threads start.
pub struct ShardsBuilder<'a> {
    program: Program,
    threads: NonZeroUsize,
    layouts: Vec<Layout>,
    isa: Isa,
    memory: Memory,
    cores: Option<Vec<usize>>,
    prepare: Prepare<'a>,
    needed: Vec<bool>,
    batch_max: NonZeroUsize,
    alone: Option<usize>,
}

impl<'a> ShardsBuilder<'a> {
    /// The caller's own thread counts as one of the `threads`.
    pub fn new(program: &Program, threads: NonZeroUsize) -> Self {
        Self {
            program: program.clone(),
            threads,
            layouts: Plan::native_layouts(program),
            isa: Isa::best(),
            memory: Memory::UpTo(1 << 30),
            cores: None,
            prepare: Box::new(|_| Ok(())),
            needed: vec![true; program.rules().len()],
            batch_max: NonZeroUsize::MAX,
            alone: None,
        }
    }

    /// By default, the best that the processor has.
    pub fn isa(self, isa: Isa) -> Self {
        Self { isa, ..self }
    }

    /// For all the engines together, each of which gets an equal share. By default, up to 1 GB.
    pub fn memory(self, memory: Memory) -> Self {
        Self { memory, ..self }
    }

    /// As [`EngineBuilder::layout`](followby_kernel::EngineBuilder::layout).
    ///
    /// # Panics
    /// If the program has no such event type.
    pub fn layout(mut self, event_type: EventType, layout: Layout) -> Self {
        let position = self.program.event_types().position(|own| own == event_type);
        self.layouts[position.expect("the event type is not one of this program's")] = layout;
        self
    }

    /// Pins the threads that are started to these cores, one each, and leaves any further ones free. By default they
    /// share out the cores that the caller may use, and leave it a share. The caller's thread is never pinned.
    pub fn cores(self, cores: impl IntoIterator<Item = usize>) -> Self {
        Self { cores: Some(cores.into_iter().collect()), ..self }
    }

    /// Sees each engine before it starts, to set variables, load tables or switch rules off. The rules that run
    /// elsewhere are off in it, and must stay so.
    pub fn prepare(self, prepare: impl Fn(&mut Engine) -> Result<(), Cause> + 'a) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    /// Runs only some rules, and pushes at most so many events in a call.
    #[doc(hidden)]
    pub fn restricted(self, needed: Vec<bool>, batch_max: NonZeroUsize) -> Self {
        Self { needed, batch_max, ..self }
    }

    /// Runs only what the thread at this position would, on the caller's thread and with all the memory. The others may
    /// run anywhere else, in the same version of followby.
    #[doc(hidden)]
    pub fn alone(self, position: usize) -> Self {
        Self { alone: Some(position), ..self }
    }

    /// Starts the threads. A row lasts only while its engine shows it, so `encode` sees each on that engine's thread,
    /// and appends what should stand for it: nothing, one value, or many, such as the bytes of a message.
    pub fn start<T: Send + 'static>(
        self,
        encode: impl Fn(Row<'_>, &mut Vec<T>) + Send + Sync + 'static,
    ) -> Result<Shards<T>, StartError> {
        let plan = self.plan()?;
        let workers = self.workers(&plan, Arc::new(encode))?;
        let own_core = |cores: &Vec<usize>, worker: usize| Vec::from_iter(cores.get(worker.wrapping_sub(1)).copied());
        let cores = self.cores.map(|cores| (0..plan.workers).map(|worker| own_core(&cores, worker)).collect());
        let pool = Pool::start(&plan, workers, cores, None).map_err(StartError::Thread)?;
        Ok(Shards::new(plan, pool))
    }

    #[doc(hidden)]
    pub fn plan(&self) -> Result<Arc<Plan>, StartError> {
        for (ty, layout) in self.program.event_types().zip(&self.layouts) {
            layout.check(self.program.schema(ty)).map_err(StartError::Setup)?;
        }
        let plan = Plan::new(&self.program, self.threads, &self.needed, self.layouts.clone());
        Ok(Arc::new(self.alone.into_iter().fold(plan, Plan::alone)))
    }

    #[doc(hidden)]
    pub fn workers<T>(&self, plan: &Arc<Plan>, encoder: Encoder<T>) -> Result<Vec<Worker<T>>, StartError> {
        (0..plan.workers).map(|position| self.worker(plan, position, encoder.clone())).collect()
    }

    /// One shard of the plan, to be run wherever the caller likes.
    #[doc(hidden)]
    pub fn worker<T>(&self, plan: &Arc<Plan>, position: usize, encoder: Encoder<T>) -> Result<Worker<T>, StartError> {
        let (total, kind): (usize, fn(usize) -> Memory) = match self.memory {
            Memory::Fixed(bytes) => (bytes, Memory::Fixed),
            Memory::Locked(bytes) => (bytes, Memory::Locked),
            Memory::UpTo(bytes) => (bytes, Memory::UpTo),
            _ => unreachable!("the kernel has no other kind of budget"),
        };
        let engine = |runs: &[bool]| {
            let builder = Engine::builder(&self.program).isa(self.isa).memory(kind(total / plan.engines()));
            let layouts = self.program.event_types().zip(self.layouts.iter().cloned());
            let built = layouts.fold(builder, |builder, (ty, layout)| builder.layout(ty, layout)).build();
            let mut engine = built.map_err(|error| match error {
                SetupError::Memory { .. } => StartError::Setup(SetupError::Memory { budget_bytes: total }),
                error => StartError::Setup(error),
            })?;
            (0..runs.len()).filter(|&rule| !runs[rule]).for_each(|rule| engine.set_enabled(rule, false));
            (self.prepare)(&mut engine).map_err(StartError::Prepare)?;
            Ok(engine)
        };
        let seats = plan.seats.iter().filter(|seat| seat.worker == position);
        let engines = seats.map(|seat| Ok((engine(&seat.runs)?, seat.part))).collect::<Result<_, _>>()?;
        Ok(Worker::new(plan, engines, encoder, self.batch_max, total))
    }
}

impl fmt::Debug for ShardsBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShardsBuilder").field("threads", &self.threads).finish_non_exhaustive()
    }
}

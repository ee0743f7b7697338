//! Follows a replay of a [traced](followby_compiler::traced) program: where each event and each row comes from, and
//! what becomes of each partial match. It remembers only the events within the engine's horizon.

mod focus;
mod funnel;
mod graph;
mod misses;
mod outline;
mod provenance;
mod story;
mod tally;
mod tracer;
mod warnings;

use std::cell::RefCell;

use followby_kernel::{Id, Memory, Row};

pub use self::focus::Focus;
pub use self::funnel::{Ending, EndingKind, Funnel, Step};
pub use self::graph::Members;
pub use self::misses::{FailedTest, Miss, Near};
pub use self::provenance::{OwnedId, Provenance};
pub use self::story::{Branch, Shown, Story};
use self::tracer::{State, TracedOutput, Tracer};
pub(crate) use self::warnings::cause_warnings;
use crate::error::ReplayError;
use crate::replay::{EngineOptions, Output, Replay, Summary};

/// Names an event of one replay. They ascend, with gaps, in the order of handling, so a cause is less than its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EventRef(pub u64);

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub at: EventRef,
    /// Only an input event has one.
    pub id: Option<Id<'a>>,
    pub type_name: &'a str,
    pub time: i64,
    /// A JSON object.
    pub fields: &'a str,
    /// The position, among the program's rules, of the one that inserted it.
    pub made_by: Option<usize>,
}

/// Is told of each event before any rule sees it, and of each row that is printed.
pub trait Witness {
    /// Its direct causes are `causes`, which came with it or from its schema, and its members.
    fn event(&mut self, event: Event<'_>, causes: &[EventRef], members: Members<'_>);

    fn row(&mut self, row: &Row<'_>, members: Members<'_>);
}

/// What `why` asks of a replay.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub focus: Focus,
    /// For each rule, whether it is asked about.
    pub rules: Vec<bool>,
    /// The most rows, and the most misses, to keep for each rule.
    pub examples: usize,
}

#[derive(Debug, Default)]
pub struct Answer {
    pub funnels: Vec<Funnel>,
    /// Of the first rows of each rule.
    pub stories: Vec<Story>,
    /// The input events that the focus names.
    pub focused_events: u64,
}

impl Replay {
    /// As `run`, for a traced program. The funnels are those of the events that were read, even if it then failed.
    pub fn witness(
        self,
        options: &EngineOptions,
        output: &mut impl Output,
        witness: &mut impl Witness,
    ) -> (Result<Summary, ReplayError>, Vec<Funnel>) {
        let question = Question { rules: vec![true; self.program.rules().len()], ..Question::default() };
        let (summary, answer) = self.trace(options, output, Some(witness), &question);
        (summary, answer.funnels)
    }

    /// As `run`, for a traced program.
    pub fn why(
        self,
        options: &EngineOptions,
        output: &mut impl Output,
        question: &Question,
    ) -> (Result<Summary, ReplayError>, Answer) {
        self.trace(options, output, None, question)
    }

    pub(crate) fn trace(
        self,
        options: &EngineOptions,
        output: &mut dyn Output,
        witness: Option<&mut (dyn Witness + '_)>,
        question: &Question,
    ) -> (Result<Summary, ReplayError>, Answer) {
        let (program, witness) = (self.program.clone(), witness.map(|witness| witness as &mut dyn Witness));
        let state = RefCell::new(State::new(&program, options, witness, question));
        let summary = self.summarise(options, &mut TracedOutput { state: &state, output }, |replay, output| {
            let builder = options.builder(&replay.program, Memory::UpTo(options.memory));
            let mut engine = builder.build_observed(Tracer(&state)).map_err(ReplayError::Setup)?;
            options.prepare(&mut engine)?;
            Ok(replay.play_through(&mut engine, options, output))
        });
        (summary, state.into_inner().finish())
    }
}

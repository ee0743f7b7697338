//! Feeds merged inputs to an engine.
//!
//! Every row made before an error reaches the output, and the output gets a chance to flush before any read that
//! may wait.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use followby_formats::{Catalog, Ids, Input, InputType, Merge, Piece, ReadOptions, Reader, Stop, Store, printable};
use followby_kernel::{
    CauseCounters, Counters, DEFAULT_HORIZON, Engine, EngineBuilder, EventType, Isa, Memory, Observer, Program, Row,
    RuleCounters, RunError, Sink,
};
use followby_shards::Encoder;

use crate::choices::Choices;
use crate::error::ReplayError;
use crate::load::{Load, loss};
use crate::memory::default_memory_cap;
use crate::run_on::run_on;
use crate::trace::{Provenance, Question};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EngineOptions {
    pub isa: Isa,
    /// The most events in one call to the engine.
    pub batch: NonZeroUsize,
    /// The cap on all rules' state together, in bytes.
    pub memory: usize,
    /// With more than one, a replay decodes its inputs beside the thread that matches.
    pub threads: NonZeroUsize,
    /// All the threads match, each its share of the keys or of the rules.
    pub is_sharded: bool,
    /// Of the threads that match, only the one at this position runs. The output must have an encoder.
    pub only_shard: Option<usize>,
    /// The input events within which ancestry is exact.
    pub horizon: usize,
    /// Rows go to `Output::traced_row`. The program must be traced.
    pub provenance: bool,
    /// After the input, the clock runs on until no timer is left. It is not for a sharded replay.
    pub runs_on: bool,
    /// Once this is asked, an interrupted output or a failed read ends the replay as the inputs' end would.
    pub stop: Stop,
    pub choices: Choices,
    /// What the tables start with.
    pub loads: Vec<Arc<Load>>,
}

impl Default for EngineOptions {
    fn default() -> Self {
        Self {
            isa: Isa::best(),
            batch: const { NonZeroUsize::new(4096).unwrap() },
            memory: default_memory_cap(),
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            is_sharded: false,
            only_shard: None,
            horizon: DEFAULT_HORIZON,
            provenance: false,
            runs_on: false,
            stop: Stop::default(),
            choices: Choices::default(),
            loads: Vec::new(),
        }
    }
}

impl EngineOptions {
    pub fn engine(&self, program: &Program, memory: Memory) -> Result<Engine, ReplayError> {
        let mut engine = self.builder(program, memory).build().map_err(ReplayError::Setup)?;
        self.prepare(&mut engine).map(|()| engine)
    }

    pub(crate) fn builder(&self, program: &Program, memory: Memory) -> EngineBuilder {
        Engine::builder(program).isa(self.isa).memory(memory).horizon(self.horizon)
    }

    pub(crate) fn prepare<O: Observer>(&self, engine: &mut Engine<O>) -> Result<(), ReplayError> {
        self.choices.apply(engine)?;
        self.loads.iter().try_for_each(|load| load.apply(engine))
    }

    pub(crate) fn was_stopped(&self, played: &Result<(), ReplayError>) -> bool {
        match played {
            Err(ReplayError::Output(error)) => error.kind() == io::ErrorKind::Interrupted && self.stop.is_asked(),
            Err(ReplayError::Input(_)) => self.stop.is_asked(),
            _ => false,
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.loads.iter().flat_map(|load| load.warnings())
    }
}

/// Takes all that a replay gives while it runs.
pub trait Output: Sink {
    fn warning(&mut self, text: &str);

    /// Takes a row in place of `row`, if its provenance was asked for.
    fn traced_row(&mut self, row: Row<'_>, _provenance: &Provenance) {
        self.row(row);
    }

    /// Called before each read, which may wait. An error stops the replay.
    fn pause(&mut self, progress: Progress) -> io::Result<()>;

    /// Called after the last row, however the replay ended.
    fn finish(&mut self) -> io::Result<()>;

    /// What turns a row into bytes for `encoded`, on any thread. An output with none is fed by one engine alone.
    fn encoder(&self) -> Option<Encoder<u8>> {
        None
    }

    /// Takes whole rows, in place of `row`.
    fn encoded(&mut self, _rows: &[u8]) {}
}

/// What the engines and the readers have counted.
pub(crate) struct Totals {
    pub counters: Counters,
    pub causes: CauseCounters,
    pub rules: Vec<RuleCounters>,
    pub unused_events: u64,
    pub skipped_records: u64,
    pub threads: usize,
}

impl Totals {
    pub(crate) fn of<O: Observer>(engine: &Engine<O>, merge: &Merge) -> Self {
        Self {
            counters: engine.counters(),
            causes: engine.cause_counters(),
            rules: engine.remote().rules(),
            unused_events: merge.unused_events(),
            skipped_records: merge.skipped_records(),
            threads: 1,
        }
    }
}

/// The totals, and how the replay ended.
pub(crate) type Played = (Totals, Result<(), ReplayError>);

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    pub events: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// All the inputs' events, late and unused ones among them.
    pub events: u64,
    pub late_events: u64,
    /// Events that only moved the clock, since no rule reads their type.
    pub unused_events: u64,
    /// Bad records that were passed over. They are not among the events.
    pub skipped_records: u64,
    /// For each of the program's rules, unless its rows weren't wanted.
    pub rules: Vec<Option<RuleCounters>>,
    /// A sentence for each rule that has lost something, whether or not its rows were wanted.
    pub losses: Vec<String>,
    /// A `@never` rule gave a row.
    pub is_violated: bool,
    /// It ended early, as `EngineOptions::stop` asked.
    pub was_stopped: bool,
    pub peak_state_bytes: u64,
    /// That matched.
    pub threads: usize,
    pub elapsed: Duration,
}

/// Inputs, opened for one program.
pub struct Replay {
    pub(crate) program: Program,
    /// The program's name for each of the catalog's types.
    pub(crate) types: Vec<EventType>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) readers: Vec<Reader>,
    pub(crate) warnings: Vec<String>,
}

impl Replay {
    pub fn open(program: &Program, inputs: Vec<Input>, options: &ReadOptions) -> Result<Self, ReplayError> {
        Self::open_each(program, inputs.into_iter().map(|input| (input, options)))
    }

    /// As `open`, where each input has its own options. The first one's say when the replay ends.
    pub fn open_each<'a>(
        program: &Program,
        inputs: impl Iterator<Item = (Input, &'a ReadOptions)>,
    ) -> Result<Self, ReplayError> {
        let types: Vec<EventType> = program.event_types().collect();
        let catalog = catalog(program);
        let readers = inputs.map(|(input, options)| Reader::new(input, &catalog, options));
        let readers = readers.collect::<Result<Vec<_>, _>>()?;
        let warnings = unsupplied_types(&catalog, &readers);
        Ok(Self { program: program.clone(), types, catalog, readers, warnings })
    }

    /// The inputs' size together, if all are plain files. Otherwise one of them may be live.
    pub fn size(&self) -> Option<u64> {
        self.readers.iter().map(Reader::size).sum()
    }

    pub fn run(self, options: &EngineOptions, output: &mut impl Output) -> Result<Summary, ReplayError> {
        if options.provenance {
            return self.trace(options, output, None, &Question::default()).0;
        }
        self.summarise(options, output, |replay, output| {
            match options.shards(&replay.program, Memory::UpTo(options.memory))?.zip(output.encoder()) {
                Some((builder, encoder)) => replay.play_sharded(builder, encoder, output),
                None => {
                    let mut engine = options.engine(&replay.program, Memory::UpTo(options.memory))?;
                    Ok(replay.play_through(&mut engine, options, output))
                }
            }
        })
    }

    /// Plays the inputs in some way, with the warnings before and the summary after.
    pub(crate) fn summarise<T: Output>(
        mut self,
        options: &EngineOptions,
        output: &mut T,
        play: impl FnOnce(&mut Self, &mut T) -> Result<Played, ReplayError>,
    ) -> Result<Summary, ReplayError> {
        let start = Instant::now();
        options.warnings().chain(&self.warnings).for_each(|warning| output.warning(warning));
        let (totals, played) = play(&mut self, output)?;
        let finished = output.finish().map_err(ReplayError::Output);
        let was_stopped = options.was_stopped(&played);
        finished.and(if was_stopped { Ok(()) } else { played })?;
        let wanted = options.choices.wanted(&self.program)?;
        let Totals { counters, causes, rules, unused_events, skipped_records, threads } = totals;
        let losers = rules.iter().enumerate().filter(|(_, counters)| counters.lost > 0);
        let losses = losers.map(|(rule, counters)| loss(&self.program, rule, counters.lost));
        let losses = losses.chain(crate::trace::cause_warnings(&causes, options.horizon, counters.events)).collect();
        let rules: Vec<_> = rules.into_iter().zip(wanted).map(|(rule, wanted)| wanted.then_some(rule)).collect();
        let is_violated = self
            .program
            .rules()
            .iter()
            .zip(&rules)
            .any(|(info, rule)| info.never && rule.is_some_and(|it| it.rows > 0));
        Ok(Summary {
            events: self.all_events(counters.events, unused_events),
            late_events: counters.late_events,
            unused_events,
            skipped_records,
            rules,
            losses,
            is_violated,
            was_stopped,
            peak_state_bytes: counters.peak_state_bytes,
            threads,
            elapsed: start.elapsed(),
        })
    }

    /// An engine that tracks causes is given the unused events too.
    fn all_events(&self, pushed: u64, unused: u64) -> u64 {
        if self.program.tracks_causes() { pushed } else { pushed + unused }
    }

    pub(crate) fn play_through<O: Observer>(
        &mut self,
        engine: &mut Engine<O>,
        options: &EngineOptions,
        output: &mut impl Output,
    ) -> Played {
        let mut merge = self.merge(options);
        let mut played = self.play(&mut merge, engine, options.batch, output);
        if options.runs_on {
            played = played.and_then(|()| run_on(engine, merge.bytes_decoded(), output));
        }
        (Totals::of(engine, &merge), played)
    }

    pub(crate) fn merge(&mut self, options: &EngineOptions) -> Merge {
        let start = if options.threads.get() > 1 { Merge::reading_ahead } else { Merge::new };
        start(std::mem::take(&mut self.readers), &self.catalog)
    }

    /// `pushed` counts the events that the engine has had.
    pub(crate) fn progress(&self, pushed: u64, merge: &Merge) -> Progress {
        Progress { events: self.all_events(pushed, merge.unused_events()), bytes: merge.bytes_decoded() }
    }

    fn play<O: Observer>(
        &self,
        merge: &mut Merge,
        engine: &mut Engine<O>,
        batch_max: NonZeroUsize,
        output: &mut impl Output,
    ) -> Result<(), ReplayError> {
        while let Some(piece) = merge.next_piece()? {
            let result = match piece {
                Piece::Events { ty, store, range } => push(engine, self.types[ty], store, range, batch_max, output),
                Piece::Clock(time) => engine.advance(time, output).map(drop),
                Piece::Warning(text) => {
                    output.warning(&text);
                    continue;
                }
                Piece::Pause => {
                    output.pause(self.progress(engine.events(), merge)).map_err(ReplayError::Output)?;
                    continue;
                }
            };
            result.map_err(|error| ReplayError::from_run(&error, &self.program))?;
        }
        Ok(())
    }
}

/// The program's types, in its order.
pub fn catalog(program: &Program) -> Arc<Catalog> {
    let types = program.event_types().map(|ty| InputType {
        schema: program.schema(ty).clone(),
        is_used: program.is_read(ty),
        is_derived: program.is_inserted(ty),
    });
    // Rules on a parent type read an heir's fields too.
    let is_heir = |ty: EventType| program.tables().types[ty.index()].parent.is_some();
    let read_fields = program.event_types().map(|ty| {
        (0..program.schema(ty).fields.len()).map(|field| is_heir(ty) || program.reads_field(ty, field)).collect()
    });
    Arc::new(Catalog::new(types).with_read_fields(read_fields.collect()))
}

/// Pushes records in calls of at most `batch_max`.
#[inline]
pub(crate) fn push<O: Observer>(
    engine: &mut Engine<O>,
    ty: EventType,
    store: &Store,
    range: Range<usize>,
    batch_max: NonZeroUsize,
    sink: &mut impl Sink,
) -> Result<(), RunError> {
    if !store.links.is_empty() {
        for index in range {
            let (id, causes) = Ids::split(store.links.get(index));
            engine.push_caused(ty, store.slice(index..index + 1), id, causes, sink)?;
        }
    } else if batch_max.get() == 1 || range.len() == 1 {
        for index in range {
            engine.push(ty, store.slice(index..index + 1), sink)?;
        }
    } else {
        for start in range.clone().step_by(batch_max.get()) {
            let end = range.end.min(start.saturating_add(batch_max.get()));
            engine.push_batch(ty, store.slice(start..end), sink)?;
        }
    }
    Ok(())
}

/// A warning for each type that rules wait for in vain.
fn unsupplied_types(catalog: &Catalog, readers: &[Reader]) -> Vec<String> {
    let mut formats: Vec<_> = readers.iter().filter_map(Reader::format).collect();
    formats.sort_unstable();
    formats.dedup();
    let formats = formats.join(" and ");
    let is_awaited = |&(index, ty): &(usize, &InputType)| {
        ty.is_used && !ty.is_derived && !readers.iter().any(|reader| reader.supplies(index))
    };
    let warning = |(_, ty): (usize, &InputType)| {
        format!("rules read `{}`, but the {formats} input has no events of that type", printable(&ty.schema.name))
    };
    catalog.types().iter().enumerate().filter(is_awaited).map(warning).collect()
}

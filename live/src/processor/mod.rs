//! A processor: one engine, on one thread, between its queue and its outlets.

mod outlets;
mod recorder;
mod rules;
mod watcher;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use followby_formats::{Chunk, Ids, Piece, Store, Translator};
use followby_kernel::{Engine, Memory, Outcome, Program, Remote, RuleCounters, RuleStatus, RunError};

use self::outlets::Outlets;
use self::recorder::Recorder;
pub use self::rules::{Rules, outputs, read};
use self::watcher::Swap;
pub use self::watcher::watch;
use crate::config::{self, Clock};
use crate::part::{Part, Signals, log_lines};
use crate::stream::{Events, Parcel, Stream, Taken};
use crate::{Error, lock};

/// The longest wait for events, after which a recording is flushed and the system's clock read again.
const IDLE_PERIOD: Duration = Duration::from_millis(250);

/// What other threads can see of an engine.
pub struct Gauges {
    pub remote: Remote,
    /// Held during a swap, which numbers the rules anew.
    numbering: Mutex<()>,
}

impl Gauges {
    pub fn new(engine: &Engine) -> Self {
        Self { remote: engine.remote(), numbering: Mutex::new(()) }
    }

    pub fn rules(&self) -> (Program, Vec<RuleCounters>) {
        let _numbering = lock(&self.numbering);
        (self.remote.program(), self.remote.rules())
    }
}

pub struct Context<'a> {
    pub config: &'a config::Processor,
    pub clock: Clock,
    pub zone: Option<&'a str>,
    pub part: &'a Part,
    pub gauges: &'a Gauges,
    pub input: &'a Stream,
    pub reader: usize,
    pub outputs: Vec<&'a Stream>,
    pub signals: &'a Signals,
}

/// Builds the engine, from a snapshot if there is one, and fills its tables.
pub fn start(
    config: &config::Processor,
    rules: &mut Rules,
    memory: usize,
    snapshot: Option<config::At<&[u8]>>,
    part: &Part,
) -> Result<Engine, Error> {
    let builder = rules.builder(config).memory(Memory::UpTo(config.memory.unwrap_or(memory)));
    let (mut engine, kept) = match snapshot {
        None => (builder.build().map_err(|error| Error::new(&config.name.place, error))?, Vec::new()),
        Some(snapshot) => {
            let refused = |error| Error::new(&snapshot.place, format!("{}: {error}", part.title()));
            let (engine, changes) = builder.restore(snapshot.value).map_err(refused)?;
            let (kept, all) = (changes.kept.len(), rules.program.rules().len());
            part.note(format_args!("goes on from the snapshot; rules that keep their state: {kept} of {all}"));
            (engine, changes.kept)
        }
    };
    prepare(&mut engine, rules, kept)?;
    rules::set_variables(config, &mut engine).map(|()| engine)
}

/// Gives halted rules a new start, and fills the tables that have no rows from before.
fn prepare(engine: &mut Engine, rules: &mut Rules, mut kept: Vec<usize>) -> Result<(), Error> {
    for rule in 0..rules.program.rules().len() {
        if engine.rule_counters(rule).status != RuleStatus::Running {
            engine.set_enabled(rule, true);
            kept.retain(|&it| it != rule);
        }
    }
    rules.load_tables(engine, &kept)
}

struct Processor<'a> {
    cx: &'a Context<'a>,
    engine: Engine,
    rules: Rules,
    outlets: Outlets<'a>,
    recorder: Recorder<'a>,
    /// From the types of the latest parcel, with a chunk for what it makes.
    translation: Option<(Translator, Chunk)>,
}

/// Runs until its stream has closed, and gives the engine back. Under the wall clock, the rules start at `now`.
pub fn run(cx: &Context<'_>, engine: Engine, rules: Rules, swaps: Receiver<Swap>, now: i64) -> Engine {
    let outlets = Outlets::new(cx.outputs.clone(), cx.part, &rules);
    let mut processor = Processor { cx, engine, rules, outlets, recorder: Recorder::new(cx.part), translation: None };
    processor.start_tape();
    if cx.clock == Clock::Wall {
        processor.advance(now);
    }
    while processor.step(&swaps) {}
    processor.recorder.finish();
    processor.outlets.close();
    processor.engine
}

impl Processor<'_> {
    fn start_tape(&mut self) {
        if let Some(path) = &self.cx.config.record {
            self.recorder.start(&path.value, &self.rules.catalog);
        }
    }

    /// `false` means that the stream has closed.
    fn step(&mut self, swaps: &Receiver<Swap>) -> bool {
        let (queues, is_wall, mut parcels) = (&self.cx.input.events, self.cx.clock == Clock::Wall, Vec::new());
        self.outlets.flush();
        self.recorder.flush();
        let deadline = if is_wall { self.engine.next_deadline() } else { None };
        let time_left = deadline.map(|time| Duration::from_nanos(time.saturating_sub(queues.now()).max(0) as u64));
        let taken = queues.take(self.cx.reader, &mut parcels, time_left.unwrap_or(IDLE_PERIOD).min(IDLE_PERIOD));
        parcels.into_iter().for_each(|parcel| self.unpack(&parcel));
        let swap = swaps.try_recv().ok();
        match taken {
            Taken::Nothing { now } if is_wall && (swap.is_some() || deadline.is_some_and(|time| time <= now)) => {
                self.advance(now);
            }
            Taken::Closed { now } if is_wall => self.advance(now),
            Taken::Some if !is_wall => self.engine.clock().into_iter().for_each(|time| self.outlets.pass_time(time)),
            _ => {}
        }
        swap.into_iter().for_each(|swap| self.swap(swap));
        !matches!(taken, Taken::Closed { .. })
    }

    fn unpack(&mut self, parcel: &Parcel<Events>) {
        let (from, own) = (&parcel.cargo.catalog, &self.rules.catalog);
        let known = self.translation.take().filter(|(translator, _)| translator.is_from(from));
        let (translator, mut translated) = known.unwrap_or_else(|| (Translator::new(from, own), Chunk::new(own)));
        if translator.is_needed() {
            translated.reset();
            translator.translate(parcel.cargo.chunk(), parcel.items.clone(), &mut translated);
            let (_, bad, warnings) = translated.take_remarks();
            self.cx.part.counters.bad.add(bad);
            warnings.iter().for_each(|warning| self.cx.part.warn(warning));
            self.play(&translated, 0..translated.items());
        } else {
            self.play(parcel.cargo.chunk(), parcel.items.clone());
        }
        self.translation = Some((translator, translated));
    }

    fn play(&mut self, chunk: &Chunk, items: Range<usize>) {
        if self.engine.clock().is_none() {
            // The rules downstream start when these do, however the events fall into parcels.
            chunk.first_time(items.clone()).into_iter().for_each(|time| self.outlets.pass_time(time));
        }
        for piece in chunk.pieces_in(items) {
            match piece {
                Piece::Events { ty, store, range } => self.push(ty, store, range),
                Piece::Clock(time) => self.advance(time),
                Piece::Warning(_) | Piece::Pause => {}
            }
        }
    }

    fn push(&mut self, ty: usize, store: &Store, mut range: Range<usize>) {
        self.recorder.write(|tape| tape.events(ty, store, range.clone()));
        let (ty, has_links) = (self.rules.types[ty], !store.links.is_empty());
        // An error ends a batch at the event that brought it, and the other rules must see the rest.
        while !range.is_empty() {
            let (before, first) = (self.engine.events(), store.slice(range.start..range.start + 1));
            let result = if has_links {
                let (id, causes) = Ids::split(store.links.get(range.start));
                self.engine.push_caused(ty, first, id, causes, &mut self.outlets)
            } else if range.len() == 1 {
                self.engine.push(ty, first, &mut self.outlets)
            } else {
                self.engine.push_batch(ty, store.slice(range.clone()), &mut self.outlets)
            };
            range.start += (self.engine.events() - before).max(1) as usize;
            self.report(result);
        }
    }

    fn advance(&mut self, time: i64) {
        self.recorder.write(|tape| tape.clock(time));
        let result = self.engine.advance(time, &mut self.outlets);
        self.report(result);
    }

    fn report(&self, result: Result<Outcome, RunError>) {
        if let Err(error) = result {
            self.cx.part.counters.errors.add(1);
            self.cx.part.warn(error.display(&self.rules.program));
        }
    }

    fn swap(&mut self, Swap { mut rules, mut update, stream_catalog, done }: Swap) {
        let numbering = lock(&self.cx.gauges.numbering);
        let swapped = self.engine.swap(&mut update).map(|changes| changes.kept.clone());
        drop(numbering);
        let kept = match swapped {
            Ok(kept) => kept,
            Err(error) => return drop(done.send(Err(Error::new(&self.cx.config.rules.place, error)))),
        };
        self.cx.input.types.set(stream_catalog);
        if let Err(error) = prepare(&mut self.engine, &mut rules, kept) {
            self.cx.part.counters.errors.add(1);
            log_lines(&error.0);
        }
        self.outlets.follow(&rules);
        let has_other_types = rules.catalog.types() != self.rules.catalog.types();
        (self.rules, self.translation) = (rules, None);
        if has_other_types {
            self.start_tape();
        }
        _ = done.send(Ok(update));
    }
}

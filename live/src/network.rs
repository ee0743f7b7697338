//! A network that has been checked, and has its engines, but has opened no socket and written nothing.

use std::path::Path;
use std::sync::Arc;

use followby_kernel::Engine;

use crate::config::{At, Config};
use crate::part::{Counter, Part, Signals, log};
use crate::processor::{self, Gauges, Rules};
use crate::snapshot::{self, Entry};
use crate::stream::{Stream, Types};
use crate::sys::Latch;
use crate::{Error, sink, source};

/// All that the threads share. Parts are in the order of the configuration's.
pub struct Plant {
    pub config: Config,
    pub signals: Arc<Signals>,
    pub streams: Vec<Stream>,
    pub sources: Vec<Arc<Part>>,
    pub processors: Vec<(Part, Gauges)>,
    pub sinks: Vec<Part>,
}

/// A processor's own: its engine, its rules, and the file that they came from.
pub type Works = (Engine, Rules, Vec<u8>);

pub struct Network {
    pub(crate) plant: Plant,
    pub(crate) works: Vec<Works>,
    /// Those of sources and sinks.
    pub(crate) saved: Vec<Entry>,
}

pub fn take_entry(saved: &mut Vec<Entry>, part: &Part) -> Option<Vec<u8>> {
    saved.iter().position(|(title, _)| *title == part.title()).map(|index| saved.swap_remove(index).1)
}

impl Network {
    /// Reads the file, and all that it names. Processors that state no `memory` share `memory` bytes.
    pub fn load(path: &Path, memory: usize) -> Result<Self, Error> {
        let config = Config::read(path)?;
        let files = config.processors.iter().map(|it| processor::read(&it.rules)).collect::<Result<Vec<_>, _>>()?;
        let rules =
            config.processors.iter().zip(&files).map(|(it, bytes)| Rules::new(it, bytes, config.zone.as_deref()));
        let rules = rules.collect::<Result<Vec<_>, _>>()?;
        let streams = streams(&config, &rules)?;

        let place = config.snapshot.as_ref().map(|file| format!("{}: {}", file.place, file.value.display()));
        let place = place.unwrap_or_default();
        let saved = config.snapshot.as_ref().map(|file| snapshot::read(&file.value)).transpose();
        let mut saved = saved.map_err(|cause| Error::new(&place, cause))?.unwrap_or_default();
        let (mut processors, mut works) = (Vec::new(), Vec::new());
        for ((processor, mut rules), file) in config.processors.iter().zip(rules).zip(files) {
            let part = Part::new("processor", &processor.name.value);
            let state = take_entry(&mut saved, &part);
            let state = state.as_deref().map(|value| At { value, place: place.clone() });
            let engine = processor::start(processor, &mut rules, memory / config.processors.len(), state, &part)?;
            processors.push((part, Gauges::new(&engine)));
            works.push((engine, rules, file));
        }

        let latch = || Latch::new().map_err(|error| Error::new("cannot start", error));
        let plant = Plant {
            signals: Arc::new(Signals { stop: latch()?, abandon: latch()?, hangups: Counter::default() }),
            sources: config.sources.iter().map(|it| Arc::new(Part::new("source", &it.name.value))).collect(),
            sinks: config.sinks.iter().map(|it| Part::new("sink", &it.name.value)).collect(),
            config,
            streams,
            processors,
        };
        plant.check_files()?;
        let is_known = |title: &str| plant.parts().any(|part| part.title() == title);
        for (title, _) in saved.iter().filter(|(title, _)| !is_known(title)) {
            log(format_args!("warning: the network has no {title}, so what the snapshot holds for it will be dropped"));
        }
        Ok(Self { plant, works, saved })
    }

    /// How many sources, streams, processors and sinks it has.
    pub fn size(&self) -> [usize; 4] {
        let plant = &self.plant;
        [plant.sources.len(), plant.streams.len(), plant.processors.len(), plant.sinks.len()]
    }
}

fn streams(config: &Config, rules: &[Rules]) -> Result<Vec<Stream>, Error> {
    let stream = |stream: &crate::config::Stream| {
        let readers = config.processors.iter().zip(rules).filter(|(it, _)| it.from.value == stream.name.value);
        let readers = readers.map(|(it, rules)| (it.name.value.clone(), rules.catalog.clone()));
        let sources = config.sources.iter().filter(|source| source.to.value == stream.name.value);
        let named = sources.filter_map(|source| Some((source.name.value.clone(), source.read.event_type.clone()?)));
        let types = Types::new(readers.collect(), named.collect());
        Ok(Stream::new(stream, config, types.map_err(|cause| Error::new(&stream.name.place, cause))?))
    };
    config.streams.iter().map(stream).collect()
}

impl Plant {
    fn check_files(&self) -> Result<(), Error> {
        (0..self.sources.len()).try_for_each(|index| source::check(&self.source(index)))?;
        self.config.sinks.iter().try_for_each(sink::check)?;
        self.config.processors.iter().filter_map(|processor| processor.record.as_ref()).try_for_each(|tape| {
            let refused = |error: std::io::Error| format!("cannot write {}: {}", tape.value.display(), error.kind());
            let tried = tempfile::tempfile_in(snapshot::folder_of(&tape.value));
            tried.map(drop).map_err(|error| Error::new(&tape.place, refused(error)))
        })
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        let sources = self.sources.iter().map(|part| &**part);
        sources.chain(self.processors.iter().map(|(part, _)| part)).chain(&self.sinks)
    }

    fn stream(&self, name: &str) -> &Stream {
        self.streams.iter().find(|stream| stream.name == name).expect("the graph has been checked")
    }

    pub fn source(&self, index: usize) -> source::Context<'_> {
        let (config, part) = (&self.config.sources[index], &self.sources[index]);
        let stream = self.stream(&config.to.value);
        source::Context { config, clock: self.config.clock, part, stream, signals: &self.signals }
    }

    pub fn processor(&self, index: usize) -> processor::Context<'_> {
        let (config, (part, gauges)) = (&self.config.processors[index], &self.processors[index]);
        let input = self.stream(&config.from.value);
        processor::Context {
            config,
            clock: self.config.clock,
            zone: self.config.zone.as_deref(),
            part,
            gauges,
            input,
            reader: position(&input.events.readers, part),
            outputs: processor::outputs(config).into_iter().map(|name| self.stream(name)).collect(),
            signals: &self.signals,
        }
    }

    pub fn sink(&self, index: usize) -> sink::Context<'_> {
        let (part, queues) = (&self.sinks[index], &self.stream(&self.config.sinks[index].from.value).rows);
        let (reader, can_save) = (position(&queues.readers, part), self.config.snapshot.is_some());
        sink::Context { part, queues, reader, signals: &self.signals, can_save }
    }
}

fn position(readers: &[String], part: &Part) -> usize {
    readers.iter().position(|name| *name == part.name).expect("a stream knows its readers")
}

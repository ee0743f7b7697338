//! Starts a network's threads, and waits for them to end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::listener::Listener;
use crate::network::{Network, Plant, take_entry};
use crate::part::{Part, Signals, log};
use crate::sink::Sink;
use crate::snapshot::{self, Entry};
use crate::source::Source;
use crate::{Error, http, metrics, processor};

/// What went wrong on the way, if anything. The log has said how.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ending {
    /// A `@never` rule gave a row.
    pub is_violated: bool,
    /// A file or standard input could not be read to its end.
    pub has_bad_input: bool,
    /// A rule is halted, or rows were dropped when the time to drain ran out.
    pub has_reached_limit: bool,
}

/// A network with a dead thread would hang, with its queues full and its health good, so a panic ends the process.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: String,
    work: impl FnOnce() -> T + Send + 'scope,
) -> ScopedJoinHandle<'scope, T> {
    let guarded = || catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| std::process::abort());
    thread::Builder::new().name(name).spawn_scoped(scope, guarded).unwrap_or_else(|error| {
        log(format_args!("error: cannot start a thread: {error}"));
        std::process::abort()
    })
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().expect("a panic ends the process")
}

fn obey(signal: i32, signals: &Signals) {
    if signal == SIGHUP {
        signals.hangups.add(1);
    } else if signals.stop.is_set() {
        signals.abandon.set();
    } else {
        signals.stop.set();
        log("draining; a second signal stops waiting for the sinks");
    }
}

impl Network {
    /// Runs until every source has ended or SIGTERM or SIGINT comes, then drains, and saves the snapshot.
    pub fn serve(self) -> Result<Ending, Error> {
        let Self { plant, works, mut saved } = self;
        let (plant, config, signals) = (&plant, &plant.config, &*plant.signals);
        let arrivals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGHUP]);
        let mut arrivals = arrivals.map_err(|error| Error::new("cannot handle signals", error))?;
        let source_contexts: Vec<_> = (0..plant.sources.len()).map(|index| plant.source(index)).collect();
        let processor_contexts: Vec<_> = (0..works.len()).map(|index| plant.processor(index)).collect();
        let sink_contexts: Vec<_> = (0..plant.sinks.len()).map(|index| plant.sink(index)).collect();
        let sources = source_contexts.iter().map(Source::open).collect::<Result<Vec<_>, _>>()?;
        let sinks = config.sinks.iter().zip(&plant.sinks).map(|(sink, part)| Sink::open(sink, part));
        let sinks = sinks.collect::<Result<Vec<_>, _>>()?;
        let monitor = Part::new("http", "server");
        let listener = config.http.as_ref().map(|listen| Listener::bind(listen, &monitor)).transpose()?;
        let finished = crate::sys::Latch::new().map_err(|error| Error::new("cannot start", error))?;
        let violations = || plant.processors.iter().map(|(_, it)| it.remote.counters().violations).sum::<u64>();
        let (earlier_violations, mut ending) = (violations(), Ending::default());

        let written = thread::scope(|scope| {
            let closer = arrivals.handle();
            spawn(scope, "signals".to_owned(), || arrivals.forever().for_each(|signal| obey(signal, signals)));
            spawn(scope, "drain".to_owned(), || {
                signals.stop.sleep(Duration::MAX);
                signals.abandon.sleep(config.drain_timeout);
                signals.abandon.set();
            });
            if let Some(listener) = listener {
                spawn(scope, monitor.title(), || http::serve(listener, &monitor, &finished, plant));
            }
            let sinks = Vec::from_iter(sinks.into_iter().zip(&sink_contexts).map(|(sink, cx)| {
                let unsent = take_entry(&mut saved, cx.part).unwrap_or_default();
                spawn(scope, cx.part.title(), move || sink.run(cx, unsent))
            }));
            // Read before anything is stamped.
            let starts = Vec::from_iter(processor_contexts.iter().map(|cx| cx.input.events.now()));
            let processors = works.into_iter().zip(&processor_contexts).zip(starts);
            let processors = Vec::from_iter(processors.map(|(((engine, rules, file), cx), now)| {
                let (to_processor, swaps) = mpsc::channel();
                spawn(scope, format!("watch {}", cx.part.name), move || processor::watch(cx, file, &to_processor));
                spawn(scope, cx.part.title(), move || processor::run(cx, engine, rules, swaps, now))
            }));
            let sources = Vec::from_iter(sources.into_iter().zip(&source_contexts).map(|(source, cx)| {
                let position = take_entry(&mut saved, cx.part);
                spawn(scope, cx.part.title(), move || {
                    let end = source.run(cx, position.as_deref());
                    cx.stream.close();
                    end
                })
            }));
            log("ready");

            let mut entries: Vec<Entry> = Vec::new();
            for (end, part) in sources.into_iter().map(join).zip(&plant.sources) {
                ending.has_bad_input |= end.has_failed;
                entries.extend(end.position.map(|position| (part.title(), position)));
            }
            for (engine, (part, _)) in processors.into_iter().map(join).zip(&plant.processors) {
                ending.has_reached_limit |= engine.counters().halted_rules > 0;
                entries.extend(config.snapshot.as_ref().map(|_| (part.title(), engine.snapshot())));
            }
            for (end, part) in sinks.into_iter().map(join).zip(&plant.sinks) {
                ending.has_reached_limit |= end.has_lost;
                entries.extend((!end.unsent.is_empty()).then(|| (part.title(), end.unsent)));
            }
            let written = save(plant, &entries);
            [&signals.stop, &signals.abandon, &finished].iter().for_each(|latch| latch.set());
            closer.close();
            written
        });
        log("stopped, with these totals:");
        crate::part::log_lines(&metrics::totals(plant));
        written.map(|()| Ending { is_violated: violations() > earlier_violations, ..ending })
    }
}

fn save(plant: &Plant, entries: &[Entry]) -> Result<(), Error> {
    let Some(file) = &plant.config.snapshot else { return Ok(()) };
    let name = file.value.display();
    let refused = |error| Error::new(&file.place, format!("cannot write the snapshot {name}: {error}"));
    snapshot::write(&file.value, entries).map(|()| log(format_args!("saved the snapshot {name}"))).map_err(refused)
}

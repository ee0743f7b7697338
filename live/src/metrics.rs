//! The counters, in Prometheus's text format, and the network's health. The names are public: docs/live.md lists them.

use std::fmt::{Display, Write};

use followby_formats::printable;
use followby_kernel::{RuleCounters, RuleStatus};

use crate::network::Plant;
use crate::part::{Counter, Counters, Part};

/// A name without its prefix, what it means, and how to read it. One that ends in `_total` only grows.
type Metric<Read> = (&'static str, &'static str, Read);
type OfPart = Metric<fn(&Counters) -> &Counter>;
type Reading<Of> = Metric<fn(&Of) -> u64>;

const SOURCES: &[OfPart] = &[
    ("source_events_total", "Events read.", |it| &it.passed),
    ("source_ignored_events_total", "Events read whose type no processor declares.", |it| &it.ignored),
    ("source_bad_records_total", "Records skipped as malformed, too long or cut short.", |it| &it.bad),
    ("source_missed_messages_total", "Gaps in the numbers of MoldUDP64 or JetStream, in messages.", |it| &it.missed),
    ("source_duplicate_messages_total", "MoldUDP64 messages that came again, and were left out.", |it| &it.duplicates),
    ("source_dropped_datagrams_total", "Datagrams for which the socket had no room.", |it| &it.dropped),
    ("source_connections", "Open connections.", |it| &it.connections),
    ("source_refused_connections_total", "Connections past the limit.", |it| &it.refused),
    ("source_disconnects_total", "Connections that it made, and lost.", |it| &it.disconnects),
    ("source_errors_total", "Inputs that ended in an error, and failed attempts to connect.", |it| &it.errors),
];

const PROCESSORS: &[OfPart] = &[
    ("processor_bad_records_total", "Rows or events that did not fit the type that reads them.", |it| &it.bad),
    ("processor_errors_total", "Limits that rules reached, and failures to record or to load.", |it| &it.errors),
    ("processor_swaps_total", "Rule files swapped in.", |it| &it.swaps),
    ("processor_refused_swaps_total", "Rule files that could not be used.", |it| &it.refused_swaps),
    ("processor_stale", "1 while the running rules are not those of the file.", |it| &it.is_stale),
];

const SINKS: &[OfPart] = &[
    ("sink_rows_total", "Rows sent.", |it| &it.passed),
    ("sink_resent_rows_total", "Rows that the broker had not confirmed when an attempt failed.", |it| &it.resent),
    ("sink_dropped_rows_total", "Rows too long to send, or left when the time to drain ran out.", |it| &it.dropped),
    ("sink_connections", "Open connections, files or pipes.", |it| &it.connections),
    ("sink_refused_connections_total", "Connections past the limit.", |it| &it.refused),
    ("sink_disconnects_total", "Connections that it lost.", |it| &it.disconnects),
    ("sink_errors_total", "Failed writes, and failed attempts to connect.", |it| &it.errors),
];

const ENGINES: &[Reading<followby_kernel::Counters>] = &[
    ("processor_events_total", "Events given to the rules.", |it| it.events),
    ("processor_late_events_total", "Events stamped before the clock, and handled at its time.", |it| it.late_events),
    ("processor_violations_total", "Rows of @never rules.", |it| it.violations),
    ("processor_state_bytes", "The state that the rules hold.", |it| it.state_bytes),
];

const RULES: &[Reading<RuleCounters>] = &[
    ("rule_rows_total", "Rows made.", |it| it.rows),
    ("rule_lost_total", "Partial matches, events, keys or rows lost to a cap or to a taken key.", |it| it.lost),
    ("rule_halted", "1 if it has reached a limit, and gives no more rows.", |it| {
        (it.status == RuleStatus::Halted).into()
    }),
];

struct Page(String);

impl Page {
    /// Each sample is its labels and its value.
    fn add<V: Display>(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, V)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        _ = writeln!(self.0, "# HELP followby_{name} {help}\n# TYPE followby_{name} {kind}");
        samples.into_iter().for_each(|(labels, value)| _ = writeln!(self.0, "followby_{name}{{{labels}}} {value}"));
    }

    fn add_parts(&mut self, plant: &Plant, kind: &str, metrics: &[OfPart]) {
        for (name, help, read) in metrics {
            let parts = plant.parts().filter(|part| part.kind == kind);
            self.add(name, help, parts.map(|part| (label(part), read(&part.counters).get())));
        }
    }

    fn add_streams(&mut self, plant: &Plant) {
        let (mut queues, mut streams) = (Vec::new(), Vec::new());
        for stream in &plant.streams {
            let ((events, waited), (rows, more)) = (stream.events.counts(), stream.rows.counts());
            let (label, readers) =
                (format!("stream=\"{}\"", stream.name), [&stream.events.readers, &stream.rows.readers]);
            let labels = readers.into_iter().flatten().map(|reader| format!("{label},reader=\"{reader}\""));
            queues.extend(labels.zip(events.into_iter().chain(rows)));
            streams.push((label, stream.events.capacity, (waited + more).as_secs_f64()));
        }
        self.add("stream_capacity", "The size of each reader's queue.", streams.iter().map(|it| (it.0.clone(), it.1)));
        let blocked = streams.into_iter().map(|(label, _, seconds)| (label, seconds));
        self.add("stream_blocked_seconds_total", "How long writers have waited for room.", blocked);
        self.add("stream_queued", "Events or rows that wait.", queues.iter().map(|it| (it.0.clone(), it.1.0)));
        let dropped = queues.into_iter().map(|(labels, (_, dropped))| (labels, dropped));
        self.add("stream_dropped_total", "Events or rows dropped from a full queue.", dropped);
    }

    fn add_engines(&mut self, plant: &Plant) {
        let engines = Vec::from_iter(plant.processors.iter().map(|(part, it)| (part, it.remote.counters())));
        for (name, help, read) in ENGINES {
            self.add(name, help, engines.iter().map(|(part, counters)| (label(part), read(counters))));
        }
        let mut rules = Vec::new();
        for (part, gauges) in &plant.processors {
            let (program, counters) = gauges.rules();
            let escaped = |name: &str| name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            let labels = program.rules().iter().map(|rule| format!("{},rule=\"{}\"", label(part), escaped(&rule.name)));
            rules.extend(labels.zip(counters));
        }
        for (name, help, read) in RULES {
            self.add(name, help, rules.iter().map(|(labels, counters)| (labels.clone(), read(counters))));
        }
    }
}

/// Parts' names need no escapes.
fn label(part: &Part) -> String {
    format!("{}=\"{}\"", part.kind, part.name)
}

pub fn page(plant: &Plant) -> String {
    let mut page = Page(String::new());
    page.add_parts(plant, "source", SOURCES);
    page.add_streams(plant);
    page.add_parts(plant, "processor", PROCESSORS);
    page.add_engines(plant);
    page.add_parts(plant, "sink", SINKS);
    page.0
}

/// The counters that are not zero, for the log. Rules' rows are left out, since there may be thousands.
pub fn totals(plant: &Plant) -> String {
    let is_shown = |line: &&str| {
        let name = line.split('{').next().unwrap_or_default();
        !line.starts_with('#')
            && name.ends_with("_total")
            && name != "followby_rule_rows_total"
            && !line.ends_with(" 0")
    };
    page(plant).lines().filter(is_shown).map(|line| format!("  {}\n", printable(line))).collect()
}

/// A line for each thing that keeps events from becoming rows, or rows from going out.
pub fn troubles(plant: &Plant) -> String {
    let mut lines = Vec::from_iter(plant.signals.stop.is_set().then(|| "the network is draining".to_owned()));
    lines.extend(plant.parts().filter_map(|part| Some(format!("{}: {}", part.title(), part.trouble()?))));
    for (part, gauges) in &plant.processors {
        let (program, counters) = gauges.rules();
        let halted = program.rules().iter().zip(counters).filter(|(_, it)| it.status == RuleStatus::Halted);
        lines.extend(halted.map(|(rule, _)| format!("{}: rule `{}` is halted", part.title(), rule.name)));
    }
    lines.iter().map(|line| format!("{}\n", printable(line))).collect()
}

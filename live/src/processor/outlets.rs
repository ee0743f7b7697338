//! Takes an engine's rows to the streams that its rules are routed to.
//!
//! Sinks get them as JSON lines. Processors get them as events, by decoding those same lines, so a rule's rows bind to
//! the type of its name just as they would if `followby run` had written them to a file.

use std::io::Write;

use followby_formats::{JsonMessages, JsonRows, OnError, ReadOptions};
use followby_kernel::{Row, Sink};

use super::rules::Rules;
use crate::part::Part;
use crate::stream::{Inlet, Rows, Stream};

const PARCEL_BYTES: usize = 64 << 10;

/// The way to a stream's processors.
struct Relay<'a> {
    inlet: Inlet<'a>,
    decoder: JsonMessages,
    options: ReadOptions,
    lines: Vec<u8>,
    /// The latest time that they have been told.
    clock: Option<i64>,
}

impl<'a> Relay<'a> {
    fn new(stream: &'a Stream, part: &'a Part) -> Self {
        let (inlet, mut options) = (Inlet::new(stream, part), ReadOptions::default());
        (options.text.type_field, options.on_error) = (Some("@rule".to_owned()), OnError::Skip);
        let name = format!("the rows for stream `{}`", stream.name);
        let decoder = JsonMessages::new(&name, &inlet.catalog, &options).expect("only a stated type can be wrong");
        Self { inlet, decoder, options, lines: Vec::new(), clock: None }
    }

    fn flush(&mut self) {
        if !self.lines.is_empty() {
            self.inlet.follow_types(|catalog| self.decoder.rebind(catalog, &self.options));
            self.decoder.decode(&self.lines, &mut self.inlet.chunk);
            self.lines.clear();
            self.inlet.send();
        }
    }
}

struct Outlet<'a> {
    stream: &'a Stream,
    has_sinks: bool,
    text: Vec<u8>,
    count: usize,
    relay: Option<Relay<'a>>,
}

impl Outlet<'_> {
    fn flush_rows(&mut self) {
        if let count @ 1.. = std::mem::take(&mut self.count) {
            // A copy is no longer than it must be, however long it waits.
            self.stream.rows.put(Rows { text: self.text.clone(), count }, 0..count, self.text.len());
            self.text.clear();
        }
    }
}

pub struct Outlets<'a> {
    outlets: Vec<Outlet<'a>>,
    json: JsonRows,
    routes: Vec<Vec<usize>>,
}

impl<'a> Outlets<'a> {
    pub fn new(streams: Vec<&'a Stream>, part: &'a Part, rules: &Rules) -> Self {
        let outlet = |stream: &'a Stream| Outlet {
            stream,
            has_sinks: !stream.rows.readers.is_empty(),
            text: Vec::new(),
            count: 0,
            relay: (!stream.events.readers.is_empty()).then(|| Relay::new(stream, part)),
        };
        let outlets = streams.into_iter().map(outlet).collect();
        Self { outlets, json: JsonRows::new(rules.program.rules()), routes: rules.routes.clone() }
    }

    pub fn follow(&mut self, rules: &Rules) {
        (self.json, self.routes) = (JsonRows::new(rules.program.rules()), rules.routes.clone());
    }

    /// Moves the clocks of the processors downstream, so that their timers need no row to fire.
    pub fn pass_time(&mut self, time: i64) {
        for relay in self.outlets.iter_mut().filter_map(|outlet| outlet.relay.as_mut()) {
            if relay.clock.replace(time) != Some(time) {
                _ = writeln!(relay.lines, "{{\"@time\":{time}}}");
            }
        }
    }

    pub fn flush(&mut self) {
        for outlet in &mut self.outlets {
            outlet.flush_rows();
            outlet.relay.iter_mut().for_each(Relay::flush);
        }
    }

    pub fn close(mut self) {
        self.flush();
        self.outlets.iter().for_each(|outlet| outlet.stream.close());
    }
}

impl Sink for Outlets<'_> {
    #[inline]
    fn row(&mut self, row: Row<'_>) {
        for &outlet in &self.routes[row.rule()] {
            let outlet = &mut self.outlets[outlet];
            if outlet.has_sinks {
                self.json.write(&mut outlet.text, &row);
                outlet.count += 1;
                if outlet.text.len() >= PARCEL_BYTES {
                    outlet.flush_rows();
                }
            }
            // As with `insert into`, a row that leaves a window is no event.
            if let Some(relay) = outlet.relay.as_mut().filter(|_| !row.is_removed()) {
                self.json.write(&mut relay.lines, &row);
                if relay.lines.len() >= PARCEL_BYTES {
                    relay.flush();
                }
            }
        }
    }
}

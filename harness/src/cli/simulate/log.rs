//! A simulation's events as they happen: JSON Lines that `run` can read, or on a terminal a line of text for each.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use console::{measure_text_width, style};
use followby::report::{Processes, Role, Stream};
use followby::trace::{Event, EventRef, Members, Witness};
use followby::{Output, Progress};
use followby_formats::printable;
use followby_kernel::{Id, Program, Row, Sink};
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::cli::table::clock;
use crate::cli::text::warn;

/// A terminal shows this many of an event's causes.
const CAUSES_SHOWN_MAX: usize = 8;
const NAME_WIDTH_MAX: usize = 32;

pub struct Log {
    processes: Processes,
    wanted: Vec<bool>,
    /// Set if the output is a terminal.
    zone: Option<TimeZone>,
    name_width: usize,
    /// The causes of each event that waits out a delay. It is shown only when it is sent.
    delayed: HashMap<EventRef, Vec<EventRef>>,
    out: BufWriter<StdoutLock<'static>>,
    /// A failed write waits here for the next pause.
    error: Option<io::Error>,
}

impl Log {
    pub fn new(program: &Program, wanted: &[bool], zone: TimeZone) -> Self {
        let processes = Processes::of(program);
        let widths =
            program.event_types().map(|ty| measure_text_width(&title(processes.stream(&program.schema(ty).name))));
        Self {
            name_width: widths.max().unwrap_or(0).min(NAME_WIDTH_MAX),
            processes,
            wanted: wanted.to_vec(),
            zone: io::stdout().is_terminal().then_some(zone),
            delayed: HashMap::new(),
            out: BufWriter::new(io::stdout().lock()),
            error: None,
        }
    }

    fn write(&mut self, line: &str) {
        if self.error.is_none() {
            self.error = writeln!(self.out, "{line}").err();
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.error.is_none() {
            self.error = self.out.flush().err();
        }
        self.error.as_ref().map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    fn event(&mut self, event: Event<'_>, mut causes: Vec<EventRef>) {
        let stream = self.processes.stream(event.type_name);
        if let Some(place) = causes.iter().position(|cause| self.delayed.contains_key(cause)) {
            let waited = causes.remove(place);
            causes.extend(self.delayed.remove(&waited).into_iter().flatten());
        }
        causes.sort_unstable();
        causes.dedup();
        if stream.role == Role::Delayed {
            self.delayed.insert(event.at, causes);
            return;
        }
        let numbers = |most: usize| causes.iter().take(most).map(|cause| cause.0.to_string()).collect::<Vec<_>>();
        let line = match &self.zone {
            None => json(event, &numbers(usize::MAX).join(",")),
            Some(zone) => {
                let more = if causes.len() > CAUSES_SHOWN_MAX { " ..." } else { "" };
                let causes = causes.first().map(|_| format!("  <- {}{more}", numbers(CAUSES_SHOWN_MAX).join(" ")));
                let (name, width) = (title(stream), self.name_width);
                let name = if stream.role == Role::Arrival { style(name).dim() } else { style(name).bold() };
                let (time, number) = (style(clock(event.time, zone)).dim(), style(event.at.0).cyan());
                format!(
                    "{time} {number:>4}  {name:width$}  {}{}",
                    printable(event.fields),
                    style(causes.unwrap_or_default()).cyan()
                )
            }
        };
        self.write(&line);
    }
}

fn title(Stream { process, name, role }: Stream<'_>) -> String {
    let verb = match role {
        Role::Sent | Role::Delayed => "sends",
        Role::Arrival => "gets",
        Role::Plain => "makes",
    };
    printable(&process.map_or_else(|| name.to_owned(), |process| format!("{process} {verb} {name}"))).into_owned()
}

fn json(Event { at, id, type_name, time, fields, .. }: Event<'_>, causes: &str) -> String {
    let given = id.map(|id| match id {
        Id::Number(number) => Value::from(number),
        text => Value::from(text.to_string()),
    });
    let given = given.map_or_else(String::new, |id| format!(r#","@input":{id}"#));
    let rest = if fields == "{}" { "}".to_owned() } else { fields.replacen('{', ",", 1) };
    format!(r#"{{"@type":{},"@time":{time},"@id":{},"@causes":[{causes}]{given}{rest}"#, Value::from(type_name), at.0)
}

/// The log is both a replay's output and its witness.
pub struct Shared<'a>(pub &'a RefCell<Log>);

impl Witness for Shared<'_> {
    fn event(&mut self, event: Event<'_>, causes: &[EventRef], members: Members<'_>) {
        self.0.borrow_mut().event(event, [causes, &members.all()].concat());
    }

    fn row(&mut self, row: &Row<'_>, _: Members<'_>) {
        let log = &mut *self.0.borrow_mut();
        if let Some(zone) = log.zone.as_ref().filter(|_| row.info().never && log.wanted[row.rule()]) {
            let violation = style(format!("violation of `{}`", printable(&row.info().name))).red().bold();
            log.write(&format!("{}       {violation}", style(clock(row.time(), zone)).dim()));
        }
    }
}

impl Sink for Shared<'_> {
    fn row(&mut self, _: Row<'_>) {}
}

impl Output for Shared<'_> {
    fn warning(&mut self, text: &str) {
        warn(text);
    }

    fn pause(&mut self, _: Progress) -> io::Result<()> {
        self.0.borrow_mut().flush()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.0.borrow_mut().flush()
    }
}

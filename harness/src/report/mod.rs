//! `--report`: one page about a run, which needs nothing but a browser.
//!
//! The report watches the run go by. It counts all, and keeps a window of the latest events and a sample of the rows,
//! so neither its memory nor its page grows with the input. The page says what it leaves out.

mod bars;
mod data;
mod graph;
mod page;
mod sample;
mod scenes;
mod streams;
#[cfg(test)]
mod tests;
mod values;
mod window;

use std::collections::HashMap;
use std::rc::Rc;

use followby_kernel::tables::OTHER_TYPE;
use followby_kernel::{Program, Row};

use self::bars::{Axis, Series};
use self::sample::Samples;
pub use self::streams::{Processes, Role, Stream};
use self::values::{FIELDS_MAX, Values, shown};
use self::window::{Arrival, CAUSES_MAX, Node, Window};
use crate::trace::{Event, EventRef, Funnel, Members, Witness};

/// The window of events grows to this, and then forgets its older half.
const WINDOW_BYTES_MAX: usize = 128 << 20;
/// A long run with no rows shows its first events.
const OPENING_MAX: usize = 200;

/// What the page says of a run, beside what the report saw.
pub struct About<'a> {
    pub title: &'a str,
    pub inputs: &'a [String],
    pub warnings: &'a [String],
    /// Why the run stopped early.
    pub error: Option<&'a str>,
    pub funnels: &'a [Funnel],
    /// The field that names an event's process.
    pub process_field: Option<&'a str>,
    /// Writes a time, with nine decimals.
    pub clock: &'a dyn Fn(i64) -> String,
}

/// A type of event, or the rows of a rule.
struct Kind {
    name: String,
    process: Option<String>,
    role: Role,
    is_row: bool,
    fields: Vec<String>,
}

pub struct Report {
    program: Program,
    /// For each rule, whether `--only` and `--skip` leave it in.
    wanted: Vec<bool>,
    processes: Processes,
    kinds: Vec<Kind>,
    kind_of_type: HashMap<String, usize>,
    kind_of_rule: HashMap<usize, usize>,
    window: Window,
    window_bytes_max: usize,
    opening: Vec<Rc<Node>>,
    samples: Samples,
    axis: Axis,
    inputs: Series,
    last_number: u64,
    input_count: u64,
    derived_count: u64,
    row_counts: Vec<u64>,
}

impl Report {
    pub fn new(program: &Program, wanted: &[bool]) -> Self {
        Self {
            program: program.clone(),
            wanted: wanted.to_vec(),
            processes: Processes::of(program),
            kinds: Vec::new(),
            kind_of_type: HashMap::new(),
            kind_of_rule: HashMap::new(),
            window: Window::default(),
            window_bytes_max: WINDOW_BYTES_MAX,
            opening: Vec::new(),
            samples: Samples::default(),
            axis: Axis::default(),
            inputs: Series::default(),
            last_number: 0,
            input_count: 0,
            derived_count: 0,
            row_counts: vec![0; program.rules().len()],
        }
    }

    /// The whole HTML document.
    pub fn page(mut self, about: &About<'_>) -> String {
        page::document(&data::write(&mut self, about))
    }

    fn prints(&self, rule: usize) -> bool {
        self.wanted[rule] && self.program.rules()[rule].outputs
    }

    fn is_model(&self) -> bool {
        !self.processes.is_empty()
    }

    fn kind_of_type(&mut self, type_name: &str) -> usize {
        if let Some(&kind) = self.kind_of_type.get(type_name) {
            return kind;
        }
        let Stream { process, name, role } = self.processes.stream(type_name);
        let name = if name == OTHER_TYPE { "(unused type)" } else { name };
        let schema = self.program.event_type(type_name).map(|ty| self.program.schema(ty));
        let fields = schema.iter().flat_map(|it| it.declared()).map(|(_, field)| field.name.clone());
        let fields = fields.take(FIELDS_MAX).collect();
        self.kinds.push(Kind { name: shown(name), process: process.map(shown), role, is_row: false, fields });
        self.kind_of_type.insert(type_name.to_owned(), self.kinds.len() - 1);
        self.kinds.len() - 1
    }

    fn kind_of_rule(&mut self, rule: usize) -> usize {
        *self.kind_of_rule.entry(rule).or_insert_with(|| {
            let info = &self.program.rules()[rule];
            let fields = info.columns.iter().take(FIELDS_MAX).map(|column| column.name.clone()).collect();
            self.kinds.push(Kind { name: shown(&info.name), process: None, role: Role::Plain, is_row: true, fields });
            self.kinds.len() - 1
        })
    }
}

impl Witness for Report {
    fn event(&mut self, event: Event<'_>, causes: &[EventRef], members: Members<'_>) {
        let members = members.latest(CAUSES_MAX + 1);
        let (number, kind, time) = (event.at.0, self.kind_of_type(event.type_name), self.axis.reach(event.time));
        let role = if event.made_by.is_some() { self.kinds[kind].role } else { Role::Plain };
        self.last_number = number;
        if event.made_by.is_none() {
            self.input_count += 1;
            self.axis.count(&mut self.inputs, time);
        }
        if let (Role::Arrival, [message]) = (role, &members[..])
            && self.window.add_arrival(message.0, Arrival { number, kind, time })
        {
            return;
        }
        self.derived_count += u64::from(event.made_by.is_some() && role != Role::Delayed);
        // What is sent after a delay takes the place of the event that waited.
        let waited = members.first().and_then(|member| self.window.hidden(member.0));
        let (causes, made) = match waited {
            Some(waited) => (waited.causes.clone(), waited.made),
            None => (self.window.causes(&members, causes), event.made_by.map(|rule| (rule, time))),
        };
        let (id, values) =
            (event.id.map(|id| shown(&id.to_string())), Values::new(event.fields, &self.kinds[kind].fields));
        let node = Rc::new(Node {
            number,
            kind,
            id,
            is_removed: false,
            time,
            values,
            causes,
            made,
            arrivals: Default::default(),
        });
        self.window.add(&node, role == Role::Delayed);
        self.opening.extend((self.opening.len() < OPENING_MAX && role != Role::Delayed).then_some(node));
        if self.window.bytes() > self.window_bytes_max {
            self.samples.copy_surroundings(&self.window);
            self.window.forget_down_to(self.window_bytes_max / 2);
        }
    }

    fn row(&mut self, row: &Row<'_>, members: Members<'_>) {
        let rule = row.rule();
        if !self.prints(rule) {
            return;
        }
        let time = self.axis.reach(row.time());
        self.row_counts[rule] += 1;
        let Some(rows) = self.samples.of_rule(rule, row.info().never) else { return };
        self.axis.count(&mut rows.series, time);
        if !rows.wants_next() {
            return;
        }
        let (kind, causes) = (self.kind_of_rule(rule), self.window.causes(&members.latest(CAUSES_MAX + 1), &[]));
        let (values, id) = (Values::of_row(row), None);
        let made = Some((rule, time));
        self.samples.keep(
            rule,
            Node {
                number: self.last_number,
                kind,
                id,
                is_removed: row.is_removed(),
                time,
                values,
                causes,
                made,
                arrivals: Default::default(),
            },
        );
    }
}

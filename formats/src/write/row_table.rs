//! Writes rules' rows as one table: `@rule`, `@time`, and then each rule's columns.
//!
//! A selected event is spread over columns such as `a.price`. A list, an array, a map or an object is JSON.

use std::io::{self, BufRead, Write};

use arrow_array::RecordBatch;
use followby_kernel::tables::Body;
use followby_kernel::{ColumnType, Contents, Program, Row, Schema, Sink, Value};

use super::OutputFormat;
use super::columns::{Cells, Columns, Kind};
use super::journal::{self, Journal};
use crate::columnar::write::BatchBuilder;
use crate::rows::{JsonRows, extend_line, write_json};

const BUFFER_LEN: usize = 64 << 10;

#[derive(Clone, Debug)]
enum Place {
    Plain(usize),
    Json(usize),
    /// The position and the place of each declared field.
    Event(Vec<(usize, Place)>),
}

struct Plan {
    /// For each of the program's rules from `first` on, the places of its columns, if it is in the table.
    rules: Vec<Option<Vec<Place>>>,
    first: usize,
    /// The column of the rules' names, if there is one.
    name: Option<usize>,
    time: usize,
    /// There only if some rule is an `irstream`.
    removed: Option<usize>,
    notes: Vec<usize>,
    json: Vec<u8>,
}

impl Plan {
    fn new(program: &Program, rules: &[usize], notes: &[&str], names_rules: bool) -> (Self, Columns) {
        let mut columns = Columns::default();
        let name = names_rules.then(|| columns.add("@rule", Kind::Text));
        let time = columns.add("@time", Kind::Long);
        let removed =
            rules.iter().any(|&rule| marks_removed(program, rule)).then(|| columns.add("@removed", Kind::Bool));
        let notes: Vec<_> = notes.iter().map(|name| columns.add(name, Kind::Json)).collect();
        let own = Vec::from_iter(0..columns.list.len());
        let first = rules.iter().copied().min().unwrap_or(0);
        let span = rules.iter().max().map_or(0, |last| last + 1 - first);
        let mut plan = Self { rules: vec![None; span], first, name, time, removed, notes, json: Vec::new() };
        for &rule in rules {
            let mut taken = own.clone();
            let mut add = |name: &str, kind| match columns.add_unique(name, kind, &mut taken) {
                column if kind == Kind::Json => Place::Json(column),
                column => Place::Plain(column),
            };
            let places = program.rules()[rule].columns.iter().map(|column| match column.ty {
                ColumnType::Value(ty) => add(&column.name, Kind::of(ty)),
                ColumnType::Event(ty) => spread(program, program.schema(ty), &column.name, &mut add),
                _ => add(&column.name, Kind::Json),
            });
            plan.rules[rule - first] = Some(places.collect());
        }
        (plan, columns)
    }

    #[inline]
    fn write(&mut self, cells: &mut (impl Cells + ?Sized), row: &Row<'_>, notes: &[Vec<u8>]) -> io::Result<()> {
        let Some(Some(places)) = self.rules.get(row.rule().wrapping_sub(self.first)) else { return Ok(()) };
        if let Some(column) = self.name {
            cells.set(column, Value::Text(row.info().name.as_str().into()));
        }
        cells.set(self.time, Value::Long(row.time()));
        if let Some(column) = self.removed {
            cells.set(column, Value::Bool(row.is_removed()));
        }
        places.iter().zip(row.values()).for_each(|(place, value)| put(cells, place, value, &mut self.json));
        self.notes.iter().zip(notes).for_each(|(&column, json)| cells.set_json(column, json));
        cells.end_row()
    }
}

fn marks_removed(program: &Program, rule: usize) -> bool {
    let tables = program.tables();
    let last = tables.parts().nth(rule).and_then(|(_, ids)| tables.rules[..ids.end as usize].last());
    last.is_some_and(|last| matches!(&last.body, Body::Query(query) if query.select.shows == [true; 2]))
}

fn spread(program: &Program, schema: &Schema, prefix: &str, add: &mut dyn FnMut(&str, Kind) -> Place) -> Place {
    let places = schema.declared().map(|(at, field)| {
        let name = format!("{prefix}.{}", field.name);
        let nested = match &field.contents {
            Contents::Event { event_type, .. } => program.event_type(event_type),
            _ => None,
        };
        (
            at,
            nested
                .map(|ty| spread(program, program.schema(ty), &name, add))
                .unwrap_or_else(|| add(&name, Kind::of(field.ty))),
        )
    });
    Place::Event(places.collect())
}

#[inline]
fn put(cells: &mut (impl Cells + ?Sized), place: &Place, value: Value<'_>, json: &mut Vec<u8>) {
    match (place, value) {
        (_, Value::Null) => {}
        (Place::Plain(column), _) => cells.set(*column, value),
        (Place::Json(column), _) => {
            json.clear();
            write_json(json, &value);
            cells.set_json(*column, json);
        }
        (Place::Event(places), Value::Event(event)) => {
            places.iter().for_each(|(field, place)| put(cells, place, event.get(*field), json));
        }
        (Place::Event(_), _) => unreachable!("a column of events holds events"),
    }
}

/// Gathers some rules' rows in memory, as an Arrow table for each, with no `@rule`. It ignores other rules' rows.
pub struct ArrowRows {
    /// For each of the program's rules.
    tables: Vec<Option<(Plan, BatchBuilder)>>,
}

impl ArrowRows {
    /// `rules` are positions in [`Program::rules`].
    pub fn new(program: &Program, rules: &[usize]) -> Self {
        let mut tables = Vec::from_iter(program.rules().iter().map(|_| None));
        for &rule in rules {
            let (plan, columns) = Plan::new(program, &[rule], &[], false);
            tables[rule] = Some((plan, BatchBuilder::new(&columns)));
        }
        Self { tables }
    }

    /// The batches that have filled up since the last call, each list after its rule.
    pub fn take_full(&mut self) -> Vec<(usize, Vec<RecordBatch>)> {
        self.take(BatchBuilder::take_full)
    }

    /// All the rows that are left. Each rule has a batch, though it may be empty.
    pub fn take_all(&mut self) -> Vec<(usize, Vec<RecordBatch>)> {
        self.take(BatchBuilder::take_all)
    }

    fn take(&mut self, take: fn(&mut BatchBuilder) -> Vec<RecordBatch>) -> Vec<(usize, Vec<RecordBatch>)> {
        let tables = self.tables.iter_mut().enumerate();
        let taken = tables.filter_map(|(rule, table)| Some((rule, take(&mut table.as_mut()?.1))));
        taken.filter(|(_, batches)| !batches.is_empty()).collect()
    }
}

impl Sink for ArrowRows {
    #[inline]
    fn row(&mut self, row: Row<'_>) {
        if let Some((plan, builder)) = &mut self.tables[row.rule()] {
            plan.write(builder, &row, &[]).expect("writing to memory cannot fail");
        }
    }
}

/// Writes some rules' rows to one file.
pub struct RowFile(Writer);

enum Writer {
    Lines { json: JsonRows, notes: &'static [&'static str], buffer: Vec<u8>, out: super::Out },
    Table(Plan, Box<dyn Cells>),
}

impl RowFile {
    /// `rules` are positions in [`Program::rules`].
    /// `notes` name more columns, whose JSON comes with each row.
    ///
    /// # Panics
    /// If the format is the tape, which holds only events.
    pub fn new(
        format: OutputFormat,
        program: &Program,
        rules: &[usize],
        notes: &'static [&'static str],
        out: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        if format == OutputFormat::JsonLines {
            return Ok(Self(Writer::Lines {
                json: JsonRows::new(program.rules()),
                notes,
                buffer: Vec::new(),
                out: Box::new(out),
            }));
        }
        let (plan, columns) = Plan::new(program, rules, notes, true);
        Ok(Self(Writer::Table(plan, format.cells(&columns, Box::new(out))?)))
    }

    /// As `new`, but what it writes is whole after any flush, so that another can add to it. For a format that can't
    /// grow, that is a journal. With `has_begun`, it adds to what another wrote.
    pub fn growing(
        format: OutputFormat,
        program: &Program,
        rules: &[usize],
        has_begun: bool,
        out: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        let mut file = if format.can_grow() {
            Self::new(format, program, rules, &[], out)?
        } else {
            let (plan, columns) = Plan::new(program, rules, &[], true);
            Self(Writer::Table(plan, Box::new(Journal::new(&columns, Box::new(out)))))
        };
        if let (Writer::Table(_, cells), true) = (&mut file.0, has_begun) {
            cells.omit_heading();
        }
        Ok(file)
    }

    /// Writes the very file that `new` would have made of a journal's rows.
    pub fn from_journal(
        format: OutputFormat,
        program: &Program,
        rules: &[usize],
        journal: impl BufRead,
        out: impl Write + Send + 'static,
    ) -> io::Result<()> {
        let (_, columns) = Plan::new(program, rules, &[], true);
        let mut cells = format.cells(&columns, Box::new(out))?;
        journal::copy(journal, &columns, &mut *cells)?;
        cells.finish()
    }

    pub fn write(&mut self, row: &Row<'_>, notes: &[Vec<u8>]) -> io::Result<()> {
        match &mut self.0 {
            Writer::Lines { json, notes: keys, buffer, .. } => {
                json.write(buffer, row);
                extend_line(buffer, keys, notes);
                if buffer.len() >= BUFFER_LEN { self.flush() } else { Ok(()) }
            }
            Writer::Table(plan, cells) => plan.write(&mut **cells, row, notes),
        }
    }

    /// Makes all so far readable, if the format can.
    pub fn flush(&mut self) -> io::Result<()> {
        match &mut self.0 {
            Writer::Lines { buffer, out, .. } => {
                out.write_all(buffer)?;
                buffer.clear();
                out.flush()
            }
            Writer::Table(_, cells) => cells.flush(),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        match &mut self.0 {
            Writer::Lines { .. } => self.flush(),
            Writer::Table(_, cells) => cells.finish(),
        }
    }
}

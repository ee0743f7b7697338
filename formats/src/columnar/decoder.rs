//! Turns record batches into events: a column at a time where a stretch of rows has one type, else cell by cell.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use followby_kernel::{Type, Value};

use super::cells::{cell, spelled};
use super::fill::Target;
use super::links::links;
use super::times::Times;
use super::{Batches, Extent, Table, guarded, is_json};
use crate::binding::{self, Binding, Cell, find};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{Fault, Position, list, quote};
use crate::jsonl::nested::is_nested;
use crate::reader::Decoder;
use crate::skip::Skips;
use crate::source::Source;

/// Few enough that their records stay in the first cache from one column to the next.
const STRETCH_ROWS: usize = 512;

/// Where a row's event type comes from.
#[derive(Clone, Copy, Debug)]
enum TypeFrom {
    Fixed(usize),
    Column(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RowKind {
    Event(usize),
    Unused,
    Clock,
}

/// Columns go by their position among those wanted.
pub(super) struct Plan {
    /// The table's columns that are read.
    pub wanted: Vec<usize>,
    type_from: TypeFrom,
    /// Reference data has none.
    times: Option<Times>,
    /// Those of `@id` and `@causes`, if they are there and are wanted.
    link_columns: [Option<usize>; 2],
    /// For each type that may come, its bindings, and warnings for when it first does.
    bindings: Vec<Option<(Vec<Binding>, Vec<String>)>>,
}

impl Plan {
    pub fn new(table: &Table, catalog: &Catalog, options: &ReadOptions) -> Result<Self, Fault> {
        let names = table.names();
        let mut times = options.reference.is_none().then(|| Times::new(table, options)).transpose()?;
        let no_type = |why| Fault::usage(format!("there is no `@type` column, and {why}"));
        let mut type_from = match (options.reference.or(catalog.chosen(options)?), type_column(table, options)?) {
            (Some(ty), _) => TypeFrom::Fixed(ty),
            (None, Some(column)) => TypeFrom::Column(column),
            (None, None) => TypeFrom::Fixed(catalog.only_candidate().map_err(no_type)?),
        };
        let bind = |ty: usize| {
            let may_come = if let TypeFrom::Fixed(only) = type_from { only == ty } else { true };
            let (is_read, mut warnings) = (catalog.types()[ty].is_used || options.reference.is_some(), Vec::new());
            let bindings = (may_come && is_read).then(|| binding::bind(&names, catalog, ty, &mut warnings));
            let bindings = bindings.transpose().map_err(Fault::whole)?;
            match warnings.first() {
                Some(warning) if options.reference.is_some() => Err(Fault::whole(warning.clone())),
                _ => Ok(bindings.map(|bindings| (bindings, warnings))),
            }
        };
        let mut bindings = (0..catalog.types().len()).map(bind).collect::<Result<Vec<_>, _>>()?;

        let link_column =
            |name| find(&names, name).map(|it| it.filter(|_| catalog.reads_links())).map_err(Fault::whole);
        let mut link_columns = [link_column("@id")?, link_column("@causes")?];

        let mut uses: Vec<&mut usize> = link_columns.iter_mut().flatten().collect();
        uses.extend(bindings.iter_mut().flatten().flat_map(|(bindings, _)| bindings).map(|it| &mut it.column));
        uses.extend(times.iter_mut().flat_map(|times| times.date_column.iter_mut().chain([&mut times.column])));
        if let TypeFrom::Column(column) = &mut type_from {
            uses.push(column);
        }
        let mut wanted: Vec<usize> = uses.iter().map(|column| **column).collect();
        wanted.sort_unstable();
        wanted.dedup();
        uses.into_iter().for_each(|column| *column = wanted.partition_point(|known| known < column));
        Ok(Self { wanted, type_from, times, link_columns, bindings })
    }
}

pub(super) fn type_column(table: &Table, options: &ReadOptions) -> Result<Option<usize>, Fault> {
    let (names, named) = (table.names(), options.text.type_field.as_deref());
    match (find(&names, named.unwrap_or("@type")).map_err(Fault::whole)?, named) {
        (None, Some(name)) => {
            Err(Fault::usage(format!("--type-field: there is no column {}, only {}", quote(name), list(&names))))
        }
        (found, _) => Ok(found),
    }
}

pub(super) struct BatchDecoder {
    format: &'static str,
    extent: Option<Extent>,
    catalog: Arc<Catalog>,
    plan: Plan,
    batch: Option<RecordBatch>,
    /// The next row of that batch.
    row: usize,
    /// Dropped after the batch, so that whoever lent the data knows when all of it is free.
    batches: Batches,
    earlier_rows: u64,
    earlier_batches: u64,
    times: Vec<i64>,
    scratch: String,
}

impl BatchDecoder {
    pub fn new(table: &Table, plan: Plan, batches: Batches, catalog: &Arc<Catalog>) -> Self {
        Self {
            format: table.name,
            extent: table.extent,
            catalog: Arc::clone(catalog),
            plan,
            batches,
            batch: None,
            row: 0,
            earlier_rows: 0,
            earlier_batches: 0,
            times: Vec::new(),
            scratch: String::new(),
        }
    }

    fn fault(&self, row: usize, cause: String) -> Fault {
        Fault::at(Position::Row(self.earlier_rows + row as u64 + 1), cause).skippable()
    }

    fn kind(&mut self, batch: &RecordBatch, row: usize) -> Result<RowKind, String> {
        let ty = match self.plan.type_from {
            TypeFrom::Fixed(ty) => self.plan.bindings[ty].as_ref().map(|_| ty),
            TypeFrom::Column(column) => match cell(batch.column(column), row, true, &mut self.scratch)? {
                Cell::Plain(Value::Text(name)) if !name.is_empty() => self.catalog.find_used(name.as_bytes()),
                Cell::Plain(Value::Null | Value::Text(_)) => {
                    let bindings = self.plan.bindings.iter().flatten().flat_map(|(bindings, _)| bindings);
                    let times = self.plan.times.as_ref();
                    let is_time =
                        |column| times.is_some_and(|it| it.column == column || it.date_column == Some(column));
                    for binding in bindings.filter(|binding| !is_time(binding.column)) {
                        if !spelled(batch.column(binding.column), row)?.is_empty() {
                            return Err("the row has values, but its `@type` is empty".to_owned());
                        }
                    }
                    return Ok(RowKind::Clock);
                }
                _ => return Err("`@type` must be text".to_owned()),
            },
        };
        Ok(ty.map_or(RowKind::Unused, RowKind::Event))
    }

    /// Takes some rows from `self.row` on. After a fault, it is past the bad one.
    fn take_rows(&mut self, batch: &RecordBatch, chunk: &mut Chunk) -> Result<(), Fault> {
        let first = self.row;
        self.row += 1;
        let kind = self.kind(batch, first).map_err(|cause| self.fault(first, cause))?;
        let mut end = batch.num_rows().min(first + STRETCH_ROWS);
        let links = links(batch, self.plan.link_columns, first).map_err(|cause| self.fault(first, cause))?;
        let is_named = kind == RowKind::Unused && self.catalog.reads_links();
        if self.plan.link_columns != [None; 2] || is_named {
            end = first + 1;
        } else if let TypeFrom::Column(_) = self.plan.type_from {
            end = (first + 1..end).find(|&row| self.kind(batch, row) != Ok(kind)).unwrap_or(end);
        }
        self.times.clear();
        let timed = match &mut self.plan.times {
            Some(times) => times.read(batch, (first, end), &mut self.times, &mut chunk.warnings),
            None => {
                self.times.extend((first..end).map(|row| self.earlier_rows as i64 + row as i64 + 1));
                Ok(())
            }
        };
        let rows = first..first + self.times.len();
        match kind {
            _ if rows.is_empty() => {}
            RowKind::Clock => self.times.iter().for_each(|&time| chunk.add_clock(time)),
            RowKind::Unused => {
                if let (true, TypeFrom::Column(column)) = (is_named, self.plan.type_from) {
                    chunk.unused_name = spelled(batch.column(column), first).unwrap_or_default();
                }
                self.times.iter().for_each(|&time| chunk.add_unused(time));
            }
            RowKind::Event(ty) => self.add_events(ty, batch, rows.clone(), chunk)?,
        }
        if !rows.is_empty() {
            chunk.link_last(&links);
        }
        self.row = rows.end + usize::from(timed.is_err());
        timed.map_err(|cause| self.fault(rows.end, cause))
    }

    fn add_events(
        &mut self,
        ty: usize,
        batch: &RecordBatch,
        rows: Range<usize>,
        chunk: &mut Chunk,
    ) -> Result<(), Fault> {
        let (bindings, warnings) = self.plan.bindings[ty].as_mut().expect("the type is used");
        chunk.warnings.append(warnings);
        let schema = self.catalog.schema(ty);
        let (start, shape) = (chunk.stores[ty].len(), Arc::clone(&chunk.stores[ty].shape));
        let (records, text) = chunk.stores[ty].built.parts_mut();
        records.resize((start + rows.len()) * shape.size, 0);
        let mut target =
            Target { records: &mut records[start * shape.size..], size: shape.size, text, rows: rows.clone() };
        for (record, time) in target.records.chunks_exact_mut(shape.size).zip(&self.times) {
            record[..8].copy_from_slice(&time.to_le_bytes());
        }
        let mut is_filled = |binding: &Binding| {
            let is_plain = binding.owners.is_empty() && !is_nested(&schema.fields[binding.field]);
            is_plain && target.fill(shape.slots[binding.field], batch.column(binding.column)).is_some()
        };
        let unfilled: Vec<&Binding> = bindings.iter().filter(|binding| !is_filled(binding)).collect();
        let (store, mut bad) = (&mut chunk.stores[ty], None);
        for (index, row) in (start..).zip(rows.clone()).take_while(|_| !unfilled.is_empty()) {
            let mut event = store.built.edit(index);
            let set = unfilled.iter().try_for_each(|binding| {
                let field = &schema.fields[binding.field];
                let cell = cell(batch.column(binding.column), row, field.ty == Type::Text, &mut self.scratch);
                let cell = cell.map_err(|cause| format!("field {}: {cause}", quote(&field.name)))?;
                let holds_json = is_nested(field) && is_json(batch.schema_ref().field(binding.column));
                let cell = match &cell {
                    Cell::Plain(Value::Text(json)) if holds_json => Cell::Json(json),
                    other => *other,
                };
                binding::set(&mut event, (&self.catalog, schema), binding, cell)
            });
            if let Err(cause) = set {
                store.built.truncate(index);
                bad = Some((row, cause));
                break;
            }
        }
        let end = store.len();
        chunk.add_run(ty, start..end);
        let Some((row, cause)) = bad else { return Ok(()) };
        self.row = row + 1;
        Err(self.fault(row, cause))
    }
}

impl Decoder for BatchDecoder {
    fn reads_for_itself(&self) -> bool {
        true
    }

    fn fill(&mut self, _: &mut Source, chunk: &mut Chunk, skips: &mut Skips) -> Result<(), Fault> {
        while !chunk.has_grown() {
            let Some(batch) = self.batch.take() else {
                self.batch = guarded(self.format, || self.batches.next().transpose())?;
                if self.batch.is_none() {
                    return Ok(());
                }
                continue;
            };
            while self.row < batch.num_rows() && !chunk.is_full() {
                self.take_rows(&batch, chunk).or_else(|fault| skips.pass(fault, chunk))?;
            }
            if self.row < batch.num_rows() {
                self.batch = Some(batch);
            } else {
                self.earlier_rows += std::mem::take(&mut self.row) as u64;
                self.earlier_batches += 1;
            }
        }
        Ok(())
    }

    fn progress(&self) -> Option<u64> {
        let (bytes, done, all) = match self.extent? {
            Extent::Rows { bytes, rows } => (bytes, self.earlier_rows, rows),
            Extent::Batches { bytes, batches } => (bytes, self.earlier_batches, batches),
        };
        Some((bytes as f64 * done as f64 / all.max(1) as f64) as u64)
    }

    fn supplies(&self, ty: usize) -> bool {
        self.plan.bindings[ty].is_some()
    }
}

//! Writes events as one table, with `@type`, `@time`, a column for each field, `@id` and `@causes`.
//! A nested value is JSON.

use std::io;

use followby_kernel::tables::OTHER_TYPE;
use followby_kernel::{Id, Schema, Value};
use jiff::Timestamp;

use super::columns::{Cells, Columns, Kind};
use super::jsonl::write_ids;
use super::{EventWriter, Out, OutputFormat, own_fields};
use crate::catalog::Catalog;
use crate::jsonl::nested::is_nested;
use crate::links::Ids;
use crate::record::Record;
use crate::timing::epoch_scale;

const TYPE: usize = 0;
const TIME: usize = 1;

pub(super) struct EventTable {
    cells: Box<dyn Cells>,
    /// For each type, the position and the column of each declared field.
    types: Vec<(Schema, Vec<(usize, usize)>)>,
    /// Those of `@id` and `@causes`.
    link_columns: [usize; 2],
    /// A CSV's first time settles its unit, so one that would pass for an epoch in another is spelled as a date.
    spells_dates: Option<bool>,
    json: Vec<u8>,
}

impl EventTable {
    pub fn new(format: OutputFormat, catalog: &Catalog, out: Out) -> io::Result<Self> {
        let mut columns = Columns::default();
        let own = vec![columns.add("@type", Kind::Text), columns.add("@time", Kind::Long)];
        let types = catalog.types().iter().map(|ty| {
            let mut taken = own.clone();
            let places = own_fields(&ty.schema).map(|(at, field)| {
                let kind = if is_nested(field) { Kind::Json } else { Kind::of(field.ty) };
                (at, columns.add_unique(&field.name, kind, &mut taken))
            });
            (ty.schema.clone(), places.collect())
        });
        let (types, spells_dates) = (types.collect(), (format != OutputFormat::Csv).then_some(false));
        let link_columns = [columns.add("@id", Kind::Text), columns.add("@causes", Kind::Json)];
        Ok(Self { cells: format.cells(&columns, out)?, types, link_columns, spells_dates, json: Vec::new() })
    }

    fn end_row(&mut self, time: i64) -> io::Result<()> {
        if *self.spells_dates.get_or_insert_with(|| epoch_scale(time).is_some_and(|scale| scale > 1)) {
            let date = Timestamp::from_nanosecond(time.into()).expect("any 64-bit time is a date");
            self.cells.set_json(TIME, date.to_string().as_bytes());
        } else {
            self.cells.set(TIME, Value::Long(time));
        }
        self.cells.end_row()
    }
}

impl EventWriter for EventTable {
    fn event(&mut self, ty: usize, record: Record<'_>, links: &[u8]) -> io::Result<()> {
        let (schema, places) = &self.types[ty];
        match record.type_name(schema) {
            OTHER_TYPE => self.cells.set_json(TYPE, OTHER_TYPE.as_bytes()),
            name => self.cells.set(TYPE, Value::Text(name.into())),
        }
        let (id, causes) = Ids::split(links);
        match id {
            Some(Id::Number(number)) => self.cells.set(self.link_columns[0], Value::Long(number)),
            Some(Id::Text(text)) => self.cells.set(self.link_columns[0], Value::Text(text.into())),
            _ => {}
        }
        if causes.clone().next().is_some() {
            self.json.clear();
            write_ids(&mut self.json, causes);
            self.cells.set_json(self.link_columns[1], &self.json);
        }
        for &(field, column) in places.iter().filter(|(field, _)| !record.is_null(&schema.fields, *field)) {
            if is_nested(&schema.fields[field]) {
                self.json.clear();
                record.write_json(&mut self.json, &schema.fields, field);
                self.cells.set_json(column, &self.json);
            } else {
                self.cells.set(column, record.value(field));
            }
        }
        self.end_row(record.time())
    }

    fn clock(&mut self, time: i64) -> io::Result<()> {
        self.end_row(time)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.cells.flush()
    }

    fn finish(mut self: Box<Self>) -> io::Result<Vec<String>> {
        self.cells.finish()?;
        let warning = |count| {
            format!(
                "{count} of the cells will not replay as they were: in CSV, empty text is null, and text that a \
                 spreadsheet would run has a `'` put before it; the other formats keep both"
            )
        };
        Ok(Some(self.cells.altered_cells()).filter(|&count| count > 0).map(warning).into_iter().collect())
    }
}

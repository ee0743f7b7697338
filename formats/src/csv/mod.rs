//! CSV with a header. Columns bind to fields by name, and an empty cell is null.

mod header;
pub(crate) mod split;
pub(crate) mod timeless;

use std::sync::Arc;

use followby_kernel::{RecordWriter, Schema, Type};

use self::header::{Binding, Bindings, Header};
use self::split::{Record, Splitter, refuse_rounded};
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::{Chunk, set_text_word};
use crate::error::{Fault, quote};
use crate::jsonl::nested;
use crate::number;
use crate::reader::Decoder;
use crate::source::Window;
use crate::time::TimeParser;

pub(crate) const NAME: &str = "CSV";

/// Where a row's event type comes from.
#[derive(Clone, Copy, Debug)]
enum TypeFrom {
    Fixed(usize),
    /// The file's one type is not used.
    Unused,
    Column(usize),
}

pub(crate) struct Csv {
    splitter: Splitter,
    columns: Columns,
}

impl Csv {
    pub fn new(splitter: Splitter, columns: Columns) -> Self {
        Self { splitter, columns }
    }
}

/// Turns records into events.
pub(crate) struct Columns {
    catalog: Arc<Catalog>,
    header: Header,
    type_from: TypeFrom,
    time_column: usize,
    date_column: Option<usize>,
    times: TimeParser,
    /// By event type, made when the type is first met.
    bindings: Vec<Option<Bindings>>,
}

impl Columns {
    pub fn new(header: Record<'_>, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<Self, Fault> {
        let header = Header::new(header);
        let time_column = header.time_column(options)?;
        let fixed = |ty: usize| if catalog.types()[ty].is_used { TypeFrom::Fixed(ty) } else { TypeFrom::Unused };
        let type_from = match (catalog.chosen(options)?, header.find("@type")?) {
            (Some(ty), _) => fixed(ty),
            (None, Some(column)) => TypeFrom::Column(column),
            (None, None) => fixed(
                catalog
                    .only_candidate()
                    .map_err(|why| Fault::usage(format!("there is no `@type` column, and {why}")))?,
            ),
        };
        Ok(Self {
            catalog: Arc::clone(catalog),
            type_from,
            time_column,
            date_column: header.find("date")?,
            times: TimeParser::new(options, header.names[time_column].as_bytes()),
            bindings: vec![None; catalog.types().len()],
            header,
        })
    }

    #[inline(always)]
    fn add(&mut self, record: Record<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        let is_regular = record.len() == self.header.names.len();
        let plain_time = if is_regular { self.times.plain(record.token(self.time_column)) } else { None };
        let time = match plain_time {
            Some(time) => time,
            None if record.is_blank_from(0) => return Ok(()),
            None => self.unusual_time(record, &mut chunk.warnings).map_err(|cause| Fault::line(record.line, cause))?,
        };
        let ty = match self.type_from {
            TypeFrom::Fixed(ty) => Some(ty),
            TypeFrom::Unused => None,
            TypeFrom::Column(column) if record.token(column).plain_text_word().is_some() => {
                self.catalog.find_used_token(record.token(column))
            }
            TypeFrom::Column(column) if record.trimmed(column).is_empty() => {
                return self.add_clock(record, time, chunk);
            }
            TypeFrom::Column(column) => {
                let name = record.text(column).map_err(|cause| Fault::line(record.line, cause))?;
                self.catalog.find_used(name.trim().as_bytes())
            }
        };
        let Some(ty) = ty else {
            chunk.add_unused(time);
            return Ok(());
        };
        let bindings = match &mut self.bindings[ty] {
            Some(bindings) => bindings,
            unbound => unbound.insert(self.header.bind(self.catalog.schema(ty), &mut chunk.warnings)?),
        };
        chunk.add(
            ty,
            time,
            #[inline(always)]
            |event| fill(event, &self.catalog, ty, bindings, record),
        )
    }

    /// A row with only a time moves the clock.
    fn add_clock(&self, record: Record<'_>, time: i64, chunk: &mut Chunk) -> Result<(), Fault> {
        let is_time = |column| column == self.time_column || Some(column) == self.date_column;
        if (0..record.len()).any(|column| !is_time(column) && !record.trimmed(column).is_empty()) {
            return Err(Fault::line(record.line, "the row has values, but its `@type` is empty"));
        }
        chunk.add_clock(time);
        Ok(())
    }

    /// Checks the row's width too, since a row of the wrong width has no plain time.
    #[inline(never)]
    fn unusual_time(&mut self, record: Record<'_>, warnings: &mut Vec<String>) -> Result<i64, String> {
        self.header.check_width(record)?;
        let mut parse = || {
            let text = record.text(self.time_column)?.trim();
            if text.is_empty() {
                return Err("the cell is empty".to_owned());
            }
            refuse_rounded(text)?;
            let day = self.date_column.map(|column| record.text(column)).transpose()?;
            self.times.parse(text, day.map(str::trim), warnings)
        };
        parse().map_err(|cause| format!("the time, in {}: {cause}", quote(&self.header.names[self.time_column])))
    }
}

#[inline(always)]
fn fill(
    event: &mut RecordWriter<'_>,
    catalog: &Catalog,
    ty: usize,
    bindings: &Bindings,
    record: Record<'_>,
) -> Result<(), Fault> {
    for &binding in &bindings.plain {
        if set_plain(event, binding, record).is_none() {
            set_unusual(event, binding, record).map_err(|cause| {
                let field = quote(&catalog.schema(ty).fields[binding.field].name);
                Fault::line(record.line, format!("field {field}: {cause}"))
            })?;
        }
    }
    if bindings.nested.is_empty() && bindings.owners.is_empty() {
        return Ok(());
    }
    set_nested(event, (catalog, catalog.schema(ty)), bindings, record)
}

#[inline(always)]
fn set_plain(event: &mut RecordWriter<'_>, Binding { column, field, ty }: Binding, record: Record<'_>) -> Option<()> {
    let token = record.token(column);
    match ty {
        Type::Long => event.set_long(field, token.plain_long()?),
        Type::Int => event.set_int(field, token.plain_long()?.try_into().ok()?),
        Type::Double => event.set_double(field, token.plain_double()?),
        Type::Text => set_text_word(event, field, token.plain_text_word()?),
        _ => return None,
    }
    Some(())
}

#[inline(never)]
fn set_nested(
    event: &mut RecordWriter<'_>,
    (catalog, schema): (&Catalog, &Schema),
    bindings: &Bindings,
    record: Record<'_>,
) -> Result<(), Fault> {
    let is_filled = |column: usize| !record.trimmed(column).is_empty();
    bindings.owners.iter().filter(|(column, _)| is_filled(*column)).for_each(|&(_, owner)| event.set_event(owner));
    for &Binding { column, field, .. } in bindings.nested.iter().filter(|binding| is_filled(binding.column)) {
        let set = record.text(column).and_then(|json| nested::set_from_text(catalog, event, (schema, field), json));
        set.map_err(|cause| Fault::line(record.line, format!("field {}: {cause}", quote(&schema.fields[field].name))))?;
    }
    Ok(())
}

#[inline(never)]
fn set_unusual(
    event: &mut RecordWriter<'_>,
    Binding { column, field, ty }: Binding,
    record: Record<'_>,
) -> Result<(), String> {
    let text = record.text(column)?;
    let text = if ty == Type::Text { text } else { text.trim() };
    let is_any = |words: [&str; 2]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match ty {
        _ if text.is_empty() => {}
        Type::Text => event.set_text(field, text).map_err(|error| error.to_string())?,
        Type::Long => event.set_long(field, record.whole(column, ty)?),
        Type::Int => event.set_int(field, record.whole(column, ty)? as i32),
        Type::Double => {
            event.set_double(field, number::double(text).map_err(|misfit| misfit.describe(text.as_bytes(), ty))?)
        }
        Type::Bool if is_any(["true", "1"]) => event.set_bool(field, true),
        Type::Bool if is_any(["false", "0"]) => event.set_bool(field, false),
        Type::Bool => return Err(format!("{} is not true, false, 1 or 0", quote(text))),
        _ => return Err(format!("{NAME} cannot hold the type {ty}")),
    }
    Ok(())
}

impl Decoder for Csv {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full()
            && let Some(record) = self.splitter.next(window)?
        {
            self.columns.add(record, chunk).map_err(Fault::skippable)?;
        }
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        match self.columns.type_from {
            TypeFrom::Fixed(fixed) => fixed == ty,
            TypeFrom::Unused => false,
            TypeFrom::Column(_) => true,
        }
    }
}

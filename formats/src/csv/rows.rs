//! Turns records into events.

use std::sync::Arc;

use followby_kernel::{Id, Type};

use super::asides::{self, Aside};
use super::bind::Bindings;
use super::bulk::Bulk;
use super::cells::Cells;
use super::header::{Header, Roles};
use super::split::Record;
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{Fault, quote};
use crate::jsonl::links::read_causes;
use crate::links::write_id;
use crate::source::Window;
use crate::text::numbers::Numbers;
use crate::text::types::TypeNames;
use crate::time::TimeParser;

/// Where a row's event type comes from.
#[derive(Clone, Copy, Debug)]
enum TypeFrom {
    Fixed(usize),
    /// The file's one type is not used.
    Unused,
    Column(usize),
}

#[derive(Clone)]
pub(super) struct Rows {
    catalog: Arc<Catalog>,
    pub header: Header,
    pub roles: Roles,
    type_from: TypeFrom,
    type_names: TypeNames,
    pub times: TimeParser,
    pub cells: Cells,
    /// By event type, made when the type is first met.
    bindings: Vec<Option<Bindings>>,
    separator: u8,
    /// Made with the bindings, if all rows have one type and its fields are plain.
    bulk: Option<Bulk>,
    /// Room for an event's `@id` and `@causes`, if those are wanted.
    links: Option<Vec<u8>>,
    has_begun: bool,
    /// A row that starts with `Total` is not yet known to be an event.
    pub suspects_totals: bool,
    /// The last fault was over a row that is this, if no data follows it.
    pub closing: Option<Aside>,
}

impl Rows {
    pub fn new(
        header: Header,
        (separator, is_live): (u8, bool),
        catalog: &Arc<Catalog>,
        options: &ReadOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Fault> {
        let chosen = options.reference.or(catalog.chosen(options)?);
        let only = chosen.map_or_else(|| catalog.only_candidate(), Ok);
        let roles = header.roles(options, only.as_ref().ok().map(|&ty| catalog.schema(ty)))?;
        let type_from = match roles.event_type.filter(|_| chosen.is_none()) {
            Some(column) => TypeFrom::Column(column),
            None => match only {
                Ok(ty) if catalog.types()[ty].is_used || options.reference.is_some() => TypeFrom::Fixed(ty),
                Ok(_) => TypeFrom::Unused,
                Err(why) => {
                    let cause = format!("there is no `@type` column, and {why}, or its column with --type-field");
                    return Err(Fault::usage(cause));
                }
            },
        };
        let mut bindings = vec![None; catalog.types().len()];
        if let Some(ty) = options.reference {
            bindings[ty] = Some(Bindings::new(&header, roles, (catalog, ty), warnings)?);
        }
        Ok(Self {
            catalog: Arc::clone(catalog),
            roles,
            type_from,
            type_names: TypeNames::new(options.text.type_field.is_some()),
            times: header.time_parser(roles, options, warnings).surveying_fractions(!is_live),
            cells: Cells::new(Numbers::new(options.text.decimal, separator), header.names.len()),
            bindings,
            separator,
            bulk: None,
            links: catalog.reads_links().then(Vec::new),
            has_begun: false,
            suspects_totals: true,
            closing: None,
            header,
        })
    }

    /// Goes on with the same header and times, for other types.
    pub fn rebind(&mut self, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(), Fault> {
        let fresh = Self::new(self.header.clone(), (self.separator, true), catalog, options, &mut Vec::new())?;
        *self = Self { times: self.times.clone(), cells: self.cells.clone(), has_begun: self.has_begun, ..fresh };
        Ok(())
    }

    pub fn supplies(&self, ty: usize) -> bool {
        match self.type_from {
            TypeFrom::Fixed(fixed) => fixed == ty,
            TypeFrom::Unused => false,
            TypeFrom::Column(_) => true,
        }
    }

    /// All that the rows so far have taught it.
    pub fn lessons(&self) -> impl PartialEq + use<> {
        (self.times.lessons(), self.cells.lessons(), self.has_begun, self.suspects_totals, self.has_events())
    }

    fn has_events(&self) -> bool {
        self.bindings.iter().any(Option::is_some)
    }

    /// What to say at the end of an input in which no event was used.
    pub fn all_unused(&mut self) -> Option<String> {
        self.type_names.all_unused().filter(|_| !self.has_events())
    }

    /// The columns that have filled a field with a number.
    pub fn numeric_columns(&self) -> Vec<usize> {
        let bound = self.bindings.iter().flatten().flat_map(|bindings| &bindings.plain);
        bound.filter(|it| matches!(it.ty, Type::Int | Type::Long | Type::Double)).map(|it| it.column).collect()
    }

    /// Adds any plain rows that come next. `false` means that the row after those is for `add`.
    #[inline(always)]
    pub fn add_bulk(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> bool {
        self.bulk.as_mut().is_some_and(|bulk| bulk.add(window, (self.roles, &self.times, self.cells.mark()), chunk))
    }

    #[cold]
    fn bind(&mut self, ty: usize, warnings: &mut Vec<String>) -> Result<(), Fault> {
        let bindings = Bindings::new(&self.header, self.roles, (&self.catalog, ty), warnings)?;
        let is_plain = bindings.nested.is_empty() && bindings.owners.is_empty() && !self.catalog.reads_links();
        if is_plain && matches!(self.type_from, TypeFrom::Fixed(_)) && self.separator != b' ' {
            let (schema, width) = (self.catalog.schema(ty), self.header.names.len());
            self.bulk = Some(Bulk::new((ty, schema), &bindings.plain, self.separator, width));
        }
        self.bindings[ty] = Some(bindings);
        Ok(())
    }

    #[inline(always)]
    pub fn add(&mut self, record: Record<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        if self.links.is_none() { self.add_event(record, chunk) } else { self.add_linked(record, chunk) }
    }

    #[inline(never)]
    fn add_linked(&mut self, record: Record<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        let mut links = self.links.take().unwrap_or_default();
        let read =
            read_links(record, self.roles, &mut links, &mut chunk.unused_name).map_err(|cause| bad_row(record, cause));
        let added = read.and_then(|()| chunk.add_linked(&links, |chunk| self.add_event(record, chunk)));
        self.links = Some(links);
        added
    }

    #[inline(always)]
    fn add_event(&mut self, record: Record<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        let is_regular =
            record.len() == self.header.names.len() && !asides::starts_with_total(record.token(0).first_word());
        let plain_time = self.roles.time.filter(|_| is_regular).and_then(|column| {
            let token = record.token(column);
            self.times.plain(token).or_else(|| self.time_in_minute(record, token.bytes()))
        });
        let time = match plain_time {
            Some(time) => time,
            None => match self.unusual_time(record, &mut chunk.warnings)? {
                Some(time) => time,
                None => return Ok(()),
            },
        };
        let ty = match self.type_from {
            TypeFrom::Fixed(ty) => Some(ty),
            TypeFrom::Unused => None,
            TypeFrom::Column(column) => match self.catalog.find_used_token(record.token(column)) {
                None if record.trimmed(column).is_empty() => return self.add_clock(record, column, time, chunk),
                None => {
                    let name = record.text(column).map_err(|cause| bad_row(record, cause))?;
                    self.type_names.find_used(name.trim().as_bytes(), &self.catalog, &mut chunk.warnings)
                }
                found => found,
            },
        };
        let Some(ty) = ty else {
            chunk.add_unused(time);
            return Ok(());
        };
        if self.bindings[ty].is_none() {
            self.bind(ty, &mut chunk.warnings)?;
        }
        let bindings = self.bindings[ty].as_ref().expect("they were just made");
        chunk.add(
            ty,
            time,
            #[inline(always)]
            |event| self.cells.fill(event, (&self.catalog, ty), bindings, record),
        )
    }

    #[inline(never)]
    fn time_in_minute(&self, record: Record<'_>, text: &[u8]) -> Option<i64> {
        self.times.in_minute(text, self.roles.day.map_or(&[], |column| record.token(column).bytes()))
    }

    /// A row with only a time moves the clock.
    fn add_clock(&self, record: Record<'_>, type_column: usize, time: i64, chunk: &mut Chunk) -> Result<(), Fault> {
        if (0..record.len()).any(|column| !self.roles.has(column) && !record.trimmed(column).is_empty()) {
            let name = quote(&self.header.names[type_column]);
            return Err(bad_row(record, format!("the row has values, but its {name} is empty")));
        }
        chunk.add_clock(time);
        Ok(())
    }

    /// `None` means that the row is no data. Reference data has its line in place of a time.
    #[inline(never)]
    fn unusual_time(&mut self, record: Record<'_>, warnings: &mut Vec<String>) -> Result<Option<i64>, Fault> {
        warnings.append(&mut self.cells.warnings);
        let time = self.header.check_width(record).and_then(|()| match self.roles.time {
            Some(column) => self.time(record, column, warnings),
            None => Ok(record.line as i64),
        });
        let is_summed =
            self.suspects_totals && asides::starts_with_total(record.token(0).first_word()) && asides::is_total(record);
        if let (Ok(time), Some(_), false) = (&time, self.roles.time, is_summed) {
            self.has_begun = true;
            return Ok(Some(*time));
        }
        match (Aside::of(record, &self.header, self.roles, !self.has_begun), time) {
            (Some(Aside::Closing), Err(cause)) => {
                self.closing = Some(Aside::Closing);
                Err(bad_row(record, cause))
            }
            (Some(aside), _) => {
                warnings.extend(aside.warning(record));
                Ok(None)
            }
            (None, _) if is_summed && self.has_begun && self.roles.time.is_some_and(|at| is_number(record, at)) => {
                self.closing = Some(Aside::Totals);
                Err(bad_row(record, "this looks like a row of totals".to_owned()))
            }
            (None, time) => {
                self.suspects_totals &= !is_summed;
                time.map(Some).map_err(|cause| bad_row(record, cause))
            }
        }
    }

    fn time(&mut self, record: Record<'_>, column: usize, warnings: &mut Vec<String>) -> Result<i64, String> {
        let mut parse = || {
            let text = record.text(column)?.trim();
            if text.is_empty() {
                return Err("the cell is empty".to_owned());
            }
            let day = self.roles.day.map(|column| record.text(column)).transpose()?;
            self.times.parse(text, day.map(str::trim), warnings)
        };
        parse().map_err(|cause| format!("the time, in {}: {cause}", quote(&self.header.names[column])))
    }
}

/// Causes are a JSON array, or ids with spaces or any separator between them.
fn read_links(record: Record<'_>, roles: Roles, out: &mut Vec<u8>, type_name: &mut String) -> Result<(), String> {
    let cell = |column: Option<usize>| column.filter(|&at| at < record.len()).map_or(Ok(""), |at| record.text(at));
    let (id, causes) = (cell(roles.id)?, cell(roles.causes)?.trim());
    cell(roles.event_type)?.clone_into(type_name);
    out.clear();
    write_id(out, (!id.is_empty()).then(|| Id::parse(id)));
    if causes.starts_with('[') {
        return read_causes(causes, out);
    }
    causes.split([' ', ';', '|', ',']).filter(|id| !id.is_empty()).for_each(|id| write_id(out, Some(Id::parse(id))));
    Ok(())
}

fn is_number(record: Record<'_>, column: usize) -> bool {
    record.text(column).is_ok_and(|text| text.parse::<f64>().is_ok())
}

fn bad_row(record: Record<'_>, cause: String) -> Fault {
    Fault::line(record.line, cause).skippable()
}

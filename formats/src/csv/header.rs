//! The names of a CSV file's columns, and which of them hold the time and the type.

use followby_kernel::Schema;

use super::split::Record;
use crate::catalog::ReadOptions;
use crate::error::{Fault, list, quote};
use crate::text::charset::lenient;
use crate::text::names::{field_name, is_day_name, loose, split_note, split_time_name, time_rank};
use crate::time::{self, Looks, TimeParser};

/// A name, in ever looser forms.
#[derive(Clone, Debug)]
pub(super) struct Forms([String; 4]);

impl Forms {
    pub fn new(name: &str) -> Self {
        Self([name.to_owned(), name.to_lowercase(), loose(name), loose(split_note(name).0)])
    }
}

#[derive(Clone, Debug)]
pub(super) struct Header {
    /// With no header, they are `c1`, `c2` and so on.
    pub names: Vec<String>,
    /// A name for each that a field can have, and that no other column has.
    pub field_names: Vec<String>,
    forms: Vec<Forms>,
    /// With no header, the first row's cells.
    pub first_row: Option<Vec<String>>,
    pub line: u64,
}

/// The columns that are more than fields.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Roles {
    pub is_reference: bool,
    /// Reference data has none, and nor have events that the caller will stamp.
    pub time: Option<usize>,
    pub day: Option<usize>,
    pub event_type: Option<usize>,
    pub id: Option<usize>,
    pub causes: Option<usize>,
}

impl Roles {
    pub fn has(self, column: usize) -> bool {
        [self.time, self.day, self.event_type, self.id, self.causes].contains(&Some(column))
    }
}

impl Header {
    /// From the header, or else the first row.
    pub fn new(record: Record<'_>, is_header: bool, options: &ReadOptions) -> Self {
        let cells: Vec<String> = (0..record.len()).map(|at| lenient(record.trimmed(at)).trim().to_owned()).collect();
        let (names, first_row) = if !options.text.columns.is_empty() {
            (options.text.columns.clone(), None)
        } else if is_header {
            let mut names = cells[..record.width()].to_vec();
            if let Some(first) = names.first_mut().filter(|name| name.len() > 1 && name.starts_with('#')) {
                *first = first[1..].trim_start().to_owned();
            }
            (names, None)
        } else {
            ((1..=cells.len()).map(|number| format!("c{number}")).collect(), Some(cells))
        };
        let forms = names.iter().map(|name| Forms::new(name)).collect();
        Self { field_names: unique(&names), forms, names, first_row, line: record.line }
    }

    /// How near a column's name is to a field's: 0 is the same.
    pub fn distance(&self, column: usize, field: &Forms) -> Option<usize> {
        let (own, [exact, lower, loosest, _]) = (&self.forms[column].0, &field.0);
        let is_near = [own[0] == *exact || self.field_names[column] == *exact, own[1] == *lower];
        // `@id` and its like are not fields.
        let is_loosely = |form: &String| !form.is_empty() && form == loosest && !own[0].starts_with('@');
        is_near.into_iter().chain(own[2..].iter().map(is_loosely)).position(|is_near| is_near)
    }

    /// The column whose name is nearest to this one, and how near.
    pub fn find(&self, name: &Forms) -> Result<Option<(usize, usize)>, Fault> {
        let near = (0..self.names.len()).filter_map(|column| Some((self.distance(column, name)?, column)));
        let mut near: Vec<_> = near.collect();
        near.sort_unstable();
        match near[..] {
            [(best, first), (next, second), ..] if best == next => {
                let cause = format!("columns {} and {} are both named {}", first + 1, second + 1, quote(&name.0[0]));
                Err(Fault::line(self.line, format!("{cause}; --columns gives them other names")))
            }
            _ => Ok(near.first().map(|&(distance, column)| (column, distance))),
        }
    }

    /// The column that an option names or numbers.
    fn given(&self, option: &str, name: &str) -> Result<usize, Fault> {
        let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < self.names.len());
        self.find(&Forms::new(name))?.map(|(column, _)| column).or_else(numbered).ok_or_else(|| {
            Fault::line(self.line, format!("{option} {} is none of the columns: {}", quote(name), list(&self.names)))
        })
    }

    /// `schema` is that of all the rows, if that is known.
    pub fn roles(&self, options: &ReadOptions, schema: Option<&Schema>) -> Result<Roles, Fault> {
        if options.reference.is_some() {
            return Ok(Roles { is_reference: true, ..Roles::default() });
        }
        let marked = |mark: &str| self.names.iter().position(|name| name.eq_ignore_ascii_case(mark));
        let event_type = match &options.text.type_field {
            Some(name) => Some(self.given("--type-field", name)?),
            None => marked("@type"),
        };
        let untimed = Roles { event_type, id: marked("@id"), causes: marked("@causes"), ..Roles::default() };
        if options.untimed_fields.is_some() {
            return Ok(untimed);
        }
        let wanted = options.time_column.as_deref();
        let (day, time) = match (wanted, schema.and_then(|schema| self.time_in_order(schema, wanted))) {
            (_, Some(found)) => found,
            (Some(name), None) => match (self.given("--time", name), name.split_once(',')) {
                (Err(_), Some((day, time))) => (Some(self.given("--time", day)?), self.given("--time", time)?),
                (time, _) => time.map(|time| (self.day_beside(time), time))?,
            },
            (None, None) => self.usual_time().map(|time| (self.day_beside(time), time))?,
        };
        Ok(Roles { time: Some(time), day, ..untimed })
    }

    /// With no header, and a field for every column, the fields' names say where the day and the time are.
    fn time_in_order(&self, schema: &Schema, wanted: Option<&str>) -> Option<(Option<usize>, usize)> {
        let names: Vec<&str> = schema.declared().map(|(_, field)| field.name.as_str()).collect();
        self.first_row.as_ref().filter(|_| self.could_have(names.len()))?;
        let rank = |name: &str| wanted.map_or(time_rank(name), |wanted| (name == wanted).then_some(0));
        let (_, time) = (0..names.len()).filter_map(|column| Some((rank(names[column])?, column))).min()?;
        Some(((0..names.len()).find(|&column| column != time && is_day_name(names[column])), time))
    }

    /// Whether a file with no header could have so many columns: empty cells at the end of a row may be nulls or not.
    pub fn could_have(&self, columns: usize) -> bool {
        self.first_row.as_ref().is_some_and(|row| row.get(columns..).is_some_and(|rest| rest.concat().is_empty()))
    }

    fn usual_time(&self) -> Result<usize, Fault> {
        let Some(row) = &self.first_row else {
            let best = self.names.iter().filter_map(|name| Some((time_rank(name)?, name))).min();
            return best.map_or_else(|| Err(self.no_time()), |(_, name)| self.given("--time", name));
        };
        let best = (0..row.len()).filter_map(|column| Some((time::looks(&row[column])?, column))).min();
        match best {
            // `20240131,093000`
            Some((Looks::Day, day)) if row.get(day + 1).is_some_and(|next| time::could_be_packed_clock(next)) => {
                let cause = format!("column {} could be the time of day, or a number", day + 2);
                let (both, one) = (format!("--time {},{}", day + 1, day + 2), format!("--time {}", day + 1));
                Err(Fault::line(self.line, format!("there is no header, and {cause}; give {both} or {one}")))
            }
            Some((_, column)) => Ok(column),
            None if row[0].parse::<f64>().is_ok() => Ok(0),
            None => Err(Fault::line(
                self.line,
                "there is no header, and no column looks like a time; give its number with --time, or name the \
                 columns with --columns",
            )),
        }
    }

    fn day_beside(&self, time: usize) -> Option<usize> {
        let is_day = |&column: &usize| match &self.first_row {
            Some(row) => column.abs_diff(time) == 1 && time::looks(&row[column]) == Some(Looks::Day),
            None => column != time && is_day_name(&self.names[column]),
        };
        (0..self.names.len()).filter(is_day).min_by_key(|&column| time_rank(&self.names[column]))
    }

    fn no_time(&self) -> Fault {
        let names = list(&self.names);
        let cause = if self.names.len() == 1 && self.names[0].contains(|c: char| !c.is_alphanumeric()) {
            format!(
                "expected a table, with a column for the time, but found {names}; --separator says what parts the cells"
            )
        } else {
            format!(
                "the header has no column `@time` or `time` or `timestamp`, only {names}; name the time's with --time"
            )
        };
        Fault::line(self.line, cause)
    }

    pub fn time_parser(&self, roles: Roles, options: &ReadOptions, warnings: &mut Vec<String>) -> TimeParser {
        let name = roles.time.filter(|_| self.first_row.is_none()).map_or("", |column| &self.names[column]);
        let note = split_time_name(name).1;
        let is_zone = note.ends_with('T') && note != "GMT" || note.contains('/') && !note.contains("dd");
        if is_zone && options.zone.is_none() {
            warnings
                .push(format!("the times in {} are read as UTC, unless they say otherwise; see --zone", quote(name)));
        }
        TimeParser::new(options, name.as_bytes())
    }

    pub fn check_width(&self, record: Record<'_>) -> Result<(), String> {
        let width = self.names.len();
        if record.len() >= width && record.is_blank_from(width) {
            return Ok(());
        }
        let model = if self.first_row.is_some() { "the first row has" } else { "the header names" };
        Err(format!("{model} {width} columns, but this row has {}", record.len()))
    }

    /// Files that were joined end to end each bring their own.
    pub fn is_repeated_in(&self, record: Record<'_>) -> bool {
        let is_same = |column: usize| loose(&lenient(record.trimmed(column))) == self.forms[column].0[2];
        self.first_row.is_none() && record.width() == self.names.len() && (0..self.names.len()).all(is_same)
    }
}

fn unique(names: &[String]) -> Vec<String> {
    let plain: Vec<String> = names.iter().map(|name| field_name(name)).collect();
    let mut counts = foldhash::HashMap::<&str, usize>::default();
    plain.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    let name = |column: usize| {
        let mut name = match &plain[column] {
            _ if names[column].is_empty() => format!("c{}", column + 1),
            only if counts[only.as_str()] == 1 => return only.clone(),
            shared => format!("{shared}_c{}", column + 1),
        };
        while counts.contains_key(name.as_str()) {
            name.push('_');
        }
        name
    };
    (0..names.len()).map(name).collect()
}

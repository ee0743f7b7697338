//! Finds what each column of a CSV file holds, by its name.

use followby_kernel::{Schema, Type};

use super::split::Record;
use crate::catalog::ReadOptions;
use crate::error::{Fault, list, quote};
use crate::jsonl::nested;

const TIME_NAMES: [&str; 3] = ["@time", "time", "timestamp"];

/// One column's way into one field.
#[derive(Clone, Copy, Debug)]
pub(super) struct Binding {
    pub column: usize,
    pub field: usize,
    pub ty: Type,
}

/// How a file's columns fill one event type.
#[derive(Clone, Debug, Default)]
pub(super) struct Bindings {
    pub plain: Vec<Binding>,
    /// The cells of these are JSON.
    pub nested: Vec<Binding>,
    /// A column, and a nested event that is there where that column isn't empty.
    pub owners: Vec<(usize, usize)>,
}

#[derive(Debug)]
pub(super) struct Header {
    pub names: Vec<String>,
    lowercase: Vec<String>,
    line: u64,
}

impl Header {
    pub fn new(record: Record<'_>) -> Self {
        let name = |column| String::from_utf8_lossy(record.trimmed(column)).trim().to_owned();
        let mut names: Vec<String> = (0..record.len()).map(name).collect();
        while names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        Self { lowercase: names.iter().map(|name| name.to_lowercase()).collect(), names, line: record.line }
    }

    /// The column with exactly this name, or else with this name in another letter case.
    pub fn find(&self, name: &str) -> Result<Option<usize>, Fault> {
        for (names, wanted) in [(&self.names, name), (&self.lowercase, &name.to_lowercase())] {
            let mut found = (0..names.len()).filter(|&column| names[column] == wanted);
            match (found.next(), found.next()) {
                (Some(first), Some(second)) => {
                    let cause = format!("columns {} and {} are both named {}", first + 1, second + 1, quote(name));
                    return Err(Fault::line(self.line, cause));
                }
                (Some(only), None) => return Ok(Some(only)),
                _ => {}
            }
        }
        Ok(None)
    }

    pub fn time_column(&self, options: &ReadOptions) -> Result<usize, Fault> {
        let wanted = options.time_column.as_deref().map_or(TIME_NAMES.to_vec(), |name| vec![name]);
        if let Some(found) = wanted.iter().find_map(|name| self.find(name).transpose()) {
            return found;
        }
        let (names, wanted) = (list(&self.names), wanted.iter().map(quote).collect::<Vec<_>>().join(" or "));
        let cause = if self.names.iter().any(|name| name.parse::<f64>().is_ok()) {
            format!("CSV needs a header that names its columns, but the first line holds values: {names}")
        } else if self.names.len() == 1 {
            format!("expected a CSV header, with commas, semicolons, tabs or bars between the names, but found {names}")
        } else {
            format!(
                "the header has no column {wanted}, only {names}; it must come first, and --time names the time column"
            )
        };
        Err(Fault::line(self.line, cause))
    }

    pub fn check_width(&self, record: Record<'_>) -> Result<(), String> {
        let width = self.names.len();
        if record.len() < width || !record.is_blank_from(width) {
            return Err(format!("the header names {width} columns, but this row has {}", record.len()));
        }
        Ok(())
    }

    pub fn bind(&self, schema: &Schema, warnings: &mut Vec<String>) -> Result<Bindings, Fault> {
        let (bindings, missing) = self.match_fields(schema)?;
        if !missing.is_empty() {
            let (fields, verb) = if missing.len() == 1 { ("field", "is") } else { ("fields", "are") };
            warnings.push(format!(
                "the {fields} {} of {} {verb} always null: the columns are {}",
                list(missing),
                quote(&schema.name),
                list(&self.names)
            ));
        }
        Ok(bindings)
    }

    pub fn bind_all(&self, schema: &Schema) -> Result<Bindings, Fault> {
        let (bindings, missing) = self.match_fields(schema)?;
        if missing.is_empty() {
            return Ok(bindings);
        }
        let (missing, owner, names) = (list(missing), quote(&schema.name), list(&self.names));
        Err(Fault::line(self.line, format!("the header has no column for {missing} of {owner}, only {names}")))
    }

    /// Also gives the fields that have no column.
    fn match_fields<'s>(&self, schema: &'s Schema) -> Result<(Bindings, Vec<&'s String>), Fault> {
        let (mut bindings, mut missing) = (Bindings::default(), Vec::new());
        let mut filled_until = 0;
        for (index, field) in schema.fields.iter().enumerate() {
            // A column that spells another field exactly is that field's alone.
            let is_free =
                |&column: &usize| self.names[column] == field.name || schema.field(&self.names[column]).is_none();
            match self.find(&field.name)?.filter(is_free) {
                Some(column) => {
                    let list = if nested::is_nested(field) { &mut bindings.nested } else { &mut bindings.plain };
                    list.push(Binding { column, field: index, ty: field.ty });
                    bindings.owners.extend(nested::owners(schema, index).into_iter().map(|owner| (column, owner)));
                    filled_until = filled_until.max(index + field.width());
                }
                None if field.width() > 1 || index < filled_until => {}
                None => missing.push(&field.name),
            }
        }
        Ok((bindings, missing))
    }
}

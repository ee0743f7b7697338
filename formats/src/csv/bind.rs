//! Which column fills which field: by name, or with no header, in order.

use followby_kernel::{Schema, Type};

use super::header::{Forms, Header, Roles};
use crate::catalog::Catalog;
use crate::error::{Fault, list, quote};
use crate::jsonl::nested;
use crate::text::names::time_rank;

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

impl Bindings {
    pub fn new(
        header: &Header,
        roles: Roles,
        (catalog, ty): (&Catalog, usize),
        warnings: &mut Vec<String>,
    ) -> Result<Self, Fault> {
        let schema = catalog.schema(ty);
        let mut columns = by_name(header, schema)?;
        if header.first_row.is_some() && columns.iter().all(Option::is_none) {
            columns = in_order(header, roles, schema, warnings)?;
        }
        let (bindings, missing) = Self::of(schema, &columns);
        let is_needed = |&field: &usize| roles.is_reference || catalog.is_field_read(ty, field);
        let missing: Vec<_> = missing.into_iter().filter(is_needed).map(|field| &schema.fields[field].name).collect();
        let (owner, names) = (quote(&schema.name), list(&header.names));
        if roles.is_reference && !missing.is_empty() {
            let missing = list(missing);
            return Err(Fault::line(
                header.line,
                format!("the header has no column for {missing} of {owner}, only {names}"),
            ));
        }
        if !missing.is_empty() {
            let (fields, verb) = if missing.len() == 1 { ("field", "is") } else { ("fields", "are") };
            warnings
                .push(format!("the {fields} {} of {owner} {verb} always null: the columns are {names}", list(missing)));
        }
        Ok(bindings)
    }

    /// Also gives the fields that have no column.
    fn of(schema: &Schema, columns: &[Option<usize>]) -> (Self, Vec<usize>) {
        let (mut bindings, mut missing) = (Self::default(), Vec::new());
        let mut filled_until = 0;
        for (index, field) in schema.fields.iter().enumerate() {
            match columns[index] {
                Some(column) => {
                    let list = if nested::is_nested(field) { &mut bindings.nested } else { &mut bindings.plain };
                    list.push(Binding { column, field: index, ty: field.ty });
                    bindings.owners.extend(nested::owners(schema, index).into_iter().map(|owner| (column, owner)));
                    filled_until = filled_until.max(index + field.width());
                }
                None if field.width() > 1 || index < filled_until => {}
                None => missing.push(index),
            }
        }
        (bindings, missing)
    }
}

/// Each field's column. A column belongs to the fields whose names are nearest to its own.
fn by_name(header: &Header, schema: &Schema) -> Result<Vec<Option<usize>>, Fault> {
    let names: Vec<Forms> = schema.fields.iter().map(|field| Forms::new(&field.name)).collect();
    let is_nearest = |&(column, distance): &(usize, usize)| {
        distance == 0 || names.iter().all(|other| header.distance(column, other).is_none_or(|other| other >= distance))
    };
    names.iter().map(|name| Ok(header.find(name)?.filter(is_nearest).map(|(column, _)| column))).collect()
}

/// The fields take the columns in order: all of them, or all but the time's and the type's.
fn in_order(
    header: &Header,
    roles: Roles,
    schema: &Schema,
    warnings: &mut Vec<String>,
) -> Result<Vec<Option<usize>>, Fault> {
    let fields: Vec<_> = schema.declared().collect();
    let all: Vec<usize> = (0..header.names.len()).collect();
    let others: Vec<usize> = all.iter().copied().filter(|&column| !roles.has(column)).collect();
    let fits = |columns: &[usize]| {
        columns.len() >= fields.len() && header.could_have(columns.get(fields.len()).copied().unwrap_or(all.len()))
    };
    let has_time_field = roles.time.and_then(|at| fields.get(at)).is_some_and(|(_, it)| time_rank(&it.name).is_some());
    let choices = if has_time_field { [&all, &others] } else { [&others, &all] };
    let Some(taken) = choices.into_iter().find(|columns| fits(columns)) else {
        let (owner, count, width) = (quote(&schema.name), fields.len(), others.len());
        let cause =
            format!("there is no header, and {owner} has {count} fields for the {width} columns beside the time");
        return Err(Fault::line(header.line, format!("{cause}; name the columns with --columns")));
    };
    let (mut columns, mut names) = (vec![None; schema.fields.len()], vec!["-"; all.len()]);
    for (column, role) in [(roles.time, "time"), (roles.day, "date"), (roles.event_type, "@type")] {
        column.into_iter().for_each(|column| names[column] = role);
    }
    for (&(index, field), &column) in fields.iter().zip(taken) {
        (columns[index], names[column]) = (Some(column), &field.name);
    }
    let (names, time) = (names.join(","), roles.time.map_or(0, |column| column + 1));
    warnings.push(format!("there is no header, so the columns are taken for {names}, with the time in column {time}"));
    Ok(columns)
}

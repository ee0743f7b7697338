//! Fills the rules' fields from columns that have names and types of their own, as a tape's and Arrow's do.
//!
//! Names bind as a CSV header's do. A value of another type than its field's is read as its text would be in a cell.

use followby_kernel::{RecordWriter, Schema, Type, Value};

use crate::catalog::Catalog;
use crate::error::{list, quote};
use crate::jsonl::nested;
use crate::number;
use crate::record::Record;
use crate::rows::write_json;

/// One column's way into one field.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub column: usize,
    pub field: usize,
    /// The nested events that the field belongs to, which are there where the column has a value.
    pub owners: Vec<usize>,
}

/// The column with exactly this name, or else the only one with this name in another letter case.
pub(crate) fn find(names: &[&str], wanted: &str) -> Result<Option<usize>, String> {
    let lowercase = wanted.to_lowercase();
    for is_exact in [true, false] {
        let fits = |name: &str| if is_exact { name == wanted } else { name.to_lowercase() == lowercase };
        let mut found = (0..names.len()).filter(|&column| fits(names[column]));
        match (found.next(), found.next()) {
            (Some(first), Some(second)) => {
                return Err(format!("columns {} and {} are both named {}", first + 1, second + 1, quote(wanted)));
            }
            (Some(only), None) => return Ok(Some(only)),
            _ => {}
        }
    }
    Ok(None)
}

/// Finds a column for each field, and warns of those that have none. A nested event's column fills all of it.
pub(crate) fn bind(
    names: &[&str],
    catalog: &Catalog,
    ty: usize,
    warnings: &mut Vec<String>,
) -> Result<Vec<Binding>, String> {
    let schema = catalog.schema(ty);
    let (mut bindings, mut missing, mut field) = (Vec::new(), Vec::new(), 0);
    while let Some(declared) = schema.fields.get(field) {
        // A column that spells another field exactly is that field's alone.
        let is_free = |&column: &usize| names[column] == declared.name || schema.field(names[column]).is_none();
        match find(names, &declared.name)?.filter(is_free) {
            Some(column) => {
                bindings.push(Binding { column, field, owners: nested::owners(schema, field) });
                field += declared.width() - 1;
            }
            None if declared.width() == 1 => missing.push(&declared.name),
            None => {}
        }
        field += 1;
    }
    if !missing.is_empty() {
        let (fields, verb) = if missing.len() == 1 { ("field", "is") } else { ("fields", "are") };
        let (missing, owner, names) = (list(missing), quote(&schema.name), list(names));
        warnings.push(format!("the {fields} {missing} of {owner} {verb} always null: the input has {names}"));
    }
    Ok(bindings)
}

/// A column's value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cell<'a> {
    Plain(Value<'a>),
    /// A number that no kind of `Value` holds exactly.
    Digits(&'a str),
    Json(&'a str),
}

pub(crate) fn set(
    event: &mut RecordWriter<'_>,
    (catalog, schema): (&Catalog, &Schema),
    binding: &Binding,
    cell: Cell<'_>,
) -> Result<(), String> {
    let (field, declared) = (binding.field, &schema.fields[binding.field]);
    let is_nested = nested::is_nested(declared);
    let mut spelling = Vec::new();
    let result = match cell {
        Cell::Plain(Value::Null) => return Ok(()),
        Cell::Plain(value) if !is_nested && set_exactly(event, field, declared.ty, value) => Ok(()),
        Cell::Plain(Value::Text(text)) if !is_nested => set_from_text(event, field, declared.ty, &text),
        // Text holds JSON, as a CSV cell does, unless the field takes text too.
        Cell::Plain(Value::Text(text)) if declared.type_name() != "object" => {
            nested::set_from_text(catalog, event, (schema, field), &text)
        }
        other => {
            let json = match other {
                Cell::Plain(value) => {
                    write_json(&mut spelling, &value);
                    str::from_utf8(&spelling).expect("JSON is UTF-8")
                }
                Cell::Digits(text) | Cell::Json(text) => text,
            };
            if is_nested {
                nested::set_from_text(catalog, event, (schema, field), json)
            } else {
                let unquoted = serde_json::from_str::<String>(json).ok();
                set_from_text(event, field, declared.ty, unquoted.as_deref().unwrap_or(json))
            }
        }
    };
    binding.owners.iter().for_each(|&owner| event.set_event(owner));
    result.map_err(|cause| format!("field {}: {cause}", quote(&declared.name)))
}

/// Fills an event of the catalog's type from a record of the type `own`, whose fields are the columns.
#[inline]
pub(crate) fn rebuild(
    event: &mut RecordWriter<'_>,
    (catalog, ty): (&Catalog, usize),
    bindings: &[Binding],
    own: &Schema,
    record: Record<'_>,
) -> Result<(), String> {
    let (schema, fields) = (catalog.schema(ty), &own.fields);
    for binding in bindings.iter().filter(|binding| !record.is_null(fields, binding.column)) {
        let (slot, wanted) = (record.shape.slots[binding.column], &schema.fields[binding.field]);
        let is_word = matches!(slot.ty, Type::Long | Type::Double) || slot.ty == Type::Text && record.text.is_empty();
        if is_word && slot.ty == wanted.ty && binding.owners.is_empty() {
            event.set_long(binding.field, i64::from_le_bytes(slot.get(record.bytes)));
        } else if nested::is_nested(&fields[binding.column]) {
            let mut json = Vec::new();
            record.write_json(&mut json, fields, binding.column);
            set(event, (catalog, schema), binding, Cell::Json(&String::from_utf8_lossy(&json)))?;
        } else {
            set(event, (catalog, schema), binding, Cell::Plain(record.value(binding.column)))?;
        }
    }
    Ok(())
}

#[inline]
fn set_exactly(event: &mut RecordWriter<'_>, field: usize, ty: Type, value: Value<'_>) -> bool {
    match (ty, value) {
        (Type::Bool, Value::Bool(value)) => event.set_bool(field, value),
        (Type::Int, Value::Int(value)) => event.set_int(field, value),
        (Type::Int, Value::Long(value)) if let Ok(value) = value.try_into() => event.set_int(field, value),
        (Type::Long, Value::Int(value)) => event.set_long(field, value.into()),
        (Type::Long, Value::Long(value)) => event.set_long(field, value),
        (Type::Double, Value::Int(value)) => event.set_double(field, value.into()),
        (Type::Double, Value::Long(value)) => event.set_double(field, value as f64),
        (Type::Double, Value::Double(value)) => event.set_double(field, value),
        _ => return false,
    }
    true
}

fn set_from_text(event: &mut RecordWriter<'_>, field: usize, ty: Type, text: &str) -> Result<(), String> {
    if ty == Type::Text {
        return event.set_text(field, text).map_err(|error| error.to_string());
    }
    let text = text.trim();
    let describe = |misfit: number::Misfit| misfit.describe(text.as_bytes(), ty);
    let is_any = |words: [&str; 2]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match ty {
        _ if text.is_empty() => {}
        Type::Long => event.set_long(field, number::long(text).map_err(describe)?),
        Type::Int => event.set_int(field, number::int(text).map_err(describe)?),
        Type::Double => event.set_double(field, number::double(text).map_err(describe)?),
        _ if is_any(["true", "1"]) => event.set_bool(field, true),
        _ if is_any(["false", "0"]) => event.set_bool(field, false),
        _ => return Err(format!("{} is not true, false, 1 or 0", quote(text))),
    }
    Ok(())
}

//! The event types that fit a table's columns.

use std::collections::BTreeMap;

use arrow_array::Array;
use arrow_schema::{DataType, FieldRef};
use followby_kernel::{Contents, Schema, Type};

use super::cells::spelled;
use super::decoder::type_column;
use super::times::time_column;
use super::{Table, guarded, is_json};
use crate::error::{Fault, quote};
use crate::format::Probe;

pub(super) fn schemas(table: &mut Table, probe: &mut Probe) -> Result<Vec<Schema>, Fault> {
    time_column(table, &probe.options).map_err(Fault::whole)?;
    let count = table.columns.fields().len();
    let types = match type_column(table, &probe.options)?.filter(|_| probe.options.event_type.is_none()) {
        Some(column) => filled_columns(table, column)?,
        None => BTreeMap::from([(probe.type_name().to_owned(), vec![true; count])]),
    };
    let mut schemas = Vec::new();
    for (name, is_filled) in types {
        let fields = table.columns.fields().iter().zip(is_filled).filter(|(_, is_filled)| *is_filled);
        let fields: Vec<_> =
            fields.map(|(field, _)| field.clone()).filter(|field| !is_envelope(field.name())).collect();
        declare(&name, &fields, &mut schemas).map_err(Fault::whole)?;
    }
    Ok(schemas)
}

fn is_envelope(name: &str) -> bool {
    matches!(name, "@type" | "@time" | "@id" | "@causes")
}

/// For each type that the rows name, the columns in which any of them has a value.
fn filled_columns(table: &mut Table, type_column: usize) -> Result<BTreeMap<String, Vec<bool>>, Fault> {
    let count = table.columns.fields().len();
    let (mut batches, mut types) = (table.read((0..count).collect())?, BTreeMap::new());
    while let Some(batch) = guarded(table.name, || batches.next().transpose())? {
        for row in 0..batch.num_rows() {
            let name = spelled(batch.column(type_column), row).map_err(Fault::whole)?;
            let is_filled = types.entry(name).or_insert_with(|| vec![false; count]);
            is_filled.iter_mut().zip(batch.columns()).for_each(|(is_filled, array)| *is_filled |= array.is_valid(row));
        }
    }
    types.remove("");
    Ok(types)
}

/// Appends the type, after those nested in it.
fn declare(name: &str, fields: &[FieldRef], schemas: &mut Vec<Schema>) -> Result<Schema, String> {
    let mut schema = Schema::new::<String>(name, []);
    for field in fields {
        let (own, inner) = (field.name(), format!("{name}_{}", field.name()));
        match (field.data_type(), element(field.data_type())) {
            _ if is_json(field) => schema.push(own, Type::Object, Contents::Value),
            (DataType::Struct(fields), _) => {
                schema.push_event(own, &declare(&inner, fields, schemas)?);
            }
            (_, Some(DataType::Struct(fields))) => {
                declare(&inner, fields, schemas)?;
                schema.push(own, Type::Object, Contents::Events { event_type: inner });
            }
            (_, Some(element)) => {
                schema.push(own, Type::Object, Contents::Array(plain(element).unwrap_or(Type::Object)))
            }
            (DataType::Map(..), _) => schema.push(own, Type::Object, Contents::Map),
            (other, _) => {
                let refusal = || format!("the column {} has the type {other}, which is not supported", quote(own));
                schema.push(own, plain(other).ok_or_else(refusal)?, Contents::Value);
            }
        }
    }
    schemas.push(schema.clone());
    Ok(schema)
}

fn element(data_type: &DataType) -> Option<&DataType> {
    use DataType::*;
    match data_type {
        List(field) | LargeList(field) | ListView(field) | LargeListView(field) | FixedSizeList(field, _) => {
            Some(field.data_type())
        }
        _ => None,
    }
}

fn plain(data_type: &DataType) -> Option<Type> {
    use DataType::*;
    Some(match data_type {
        Boolean => Type::Bool,
        Int8 | Int16 | Int32 | UInt8 | UInt16 => Type::Int,
        Int64 | UInt32 | UInt64 | Timestamp(..) | Duration(_) => Type::Long,
        Decimal32(_, 0) | Decimal64(_, 0) | Decimal128(_, 0) | Decimal256(_, 0) => Type::Long,
        _ if data_type.is_numeric() => Type::Double,
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) | Null => Type::Text,
        Date32 | Date64 | Time32(_) | Time64(_) => Type::Text,
        Dictionary(_, values) => return plain(values),
        _ => return None,
    })
}

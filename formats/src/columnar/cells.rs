//! Reads one cell of a column of any type. This is the slow way, for what `fill` has no loop for.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, TimeUnit};
use followby_kernel::Value;
use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;

use crate::binding::Cell;
use crate::rows::{write_json, write_text};

const DAY_NANOS: i64 = 86_400_000_000_000;

pub(super) fn unit_nanos(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// The number that a cell of a timestamp, a date, a time or a duration holds.
fn count(array: &dyn Array, row: usize) -> i64 {
    let data = array.to_data();
    if array.data_type().primitive_width() == Some(4) { data.buffer::<i32>(0)[row].into() } else { data.buffer(0)[row] }
}

fn nanos(array: &dyn Array, row: usize, unit_nanos: i64) -> Result<i64, String> {
    let nanos = count(array, row).checked_mul(unit_nanos);
    nanos.ok_or_else(|| "the time is outside the years 1678 to 2261, which the clock can hold".to_owned())
}

/// A timestamp, a date or a time of day is spelled as in ISO 8601 if `as_text`. Otherwise it is nanoseconds.
pub(super) fn cell<'a>(
    array: &'a dyn Array,
    row: usize,
    as_text: bool,
    scratch: &'a mut String,
) -> Result<Cell<'a>, String> {
    let plain = |value| Ok(Cell::Plain(value));
    let bytes = |bytes: &'a [u8]| {
        let text = str::from_utf8(bytes).map_err(|_| "its bytes are not UTF-8 text".to_owned())?;
        Ok(Cell::Plain(Value::Text(text.into())))
    };
    let instant = |nanos: i64| Timestamp::from_nanosecond(nanos.into()).expect("any 64-bit time is a date");
    let civil = |nanos: i64| TimeZone::UTC.to_datetime(instant(nanos));
    let (spelling, is_number) = match array.data_type() {
        DataType::Null => return plain(Value::Null),
        _ if array.is_null(row) => return plain(Value::Null),
        DataType::Boolean => return plain(Value::Bool(array.as_boolean().value(row))),
        DataType::Int8 => return plain(Value::Int(array.as_primitive::<Int8Type>().value(row).into())),
        DataType::Int16 => return plain(Value::Int(array.as_primitive::<Int16Type>().value(row).into())),
        DataType::Int32 => return plain(Value::Int(array.as_primitive::<Int32Type>().value(row))),
        DataType::Int64 => return plain(Value::Long(array.as_primitive::<Int64Type>().value(row))),
        DataType::UInt8 => return plain(Value::Int(array.as_primitive::<UInt8Type>().value(row).into())),
        DataType::UInt16 => return plain(Value::Int(array.as_primitive::<UInt16Type>().value(row).into())),
        DataType::UInt32 => return plain(Value::Long(array.as_primitive::<UInt32Type>().value(row).into())),
        DataType::UInt64 => (array.as_primitive::<UInt64Type>().value(row).to_string(), true),
        DataType::Float16 => return plain(Value::Double(array.as_primitive::<Float16Type>().value(row).to_f64())),
        DataType::Float32 => return plain(Value::Double(array.as_primitive::<Float32Type>().value(row).into())),
        DataType::Float64 => return plain(Value::Double(array.as_primitive::<Float64Type>().value(row))),
        DataType::Decimal32(..) => (array.as_primitive::<Decimal32Type>().value_as_string(row), true),
        DataType::Decimal64(..) => (array.as_primitive::<Decimal64Type>().value_as_string(row), true),
        DataType::Decimal128(..) => (array.as_primitive::<Decimal128Type>().value_as_string(row), true),
        DataType::Decimal256(..) => (array.as_primitive::<Decimal256Type>().value_as_string(row), true),
        DataType::Utf8 => return plain(Value::Text(array.as_string::<i32>().value(row).into())),
        DataType::LargeUtf8 => return plain(Value::Text(array.as_string::<i64>().value(row).into())),
        DataType::Utf8View => return plain(Value::Text(array.as_string_view().value(row).into())),
        DataType::Binary => return bytes(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => return bytes(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => return bytes(array.as_binary_view().value(row)),
        DataType::FixedSizeBinary(_) => return bytes(array.as_fixed_size_binary().value(row)),
        DataType::Duration(unit) => return plain(Value::Long(nanos(array, row, unit_nanos(*unit))?)),
        DataType::Timestamp(unit, zone) => match nanos(array, row, unit_nanos(*unit))? {
            nanos if !as_text => return plain(Value::Long(nanos)),
            nanos if zone.is_some() => (instant(nanos).to_string(), false),
            nanos => (civil(nanos).to_string(), false),
        },
        ty @ (DataType::Date32 | DataType::Date64) => {
            match nanos(array, row, if *ty == DataType::Date32 { DAY_NANOS } else { 1_000_000 })? {
                nanos if !as_text => return plain(Value::Long(nanos)),
                nanos => (civil(nanos).date().to_string(), false),
            }
        }
        DataType::Time32(unit) | DataType::Time64(unit) => match nanos(array, row, unit_nanos(*unit))? {
            nanos if !as_text => return plain(Value::Long(nanos)),
            nanos => (Time::from(civil(nanos)).to_string(), false),
        },
        DataType::Dictionary(..) => {
            let key = downcast_dictionary_array!(array => array.keys().value(row).as_usize(), _ => unreachable!());
            return cell(array.as_any_dictionary().values(), key, as_text, scratch);
        }
        _ => {
            let mut json = Vec::new();
            write_nested(&mut json, array, row)?;
            *scratch = String::from_utf8(json).expect("JSON is UTF-8");
            return Ok(Cell::Json(scratch));
        }
    };
    *scratch = spelling;
    Ok(if is_number { Cell::Digits(scratch) } else { Cell::Plain(Value::Text(scratch.as_str().into())) })
}

/// What a CSV file would hold for the cell. A null is empty.
pub(super) fn spelled(array: &dyn Array, row: usize) -> Result<String, String> {
    Ok(match cell(array, row, true, &mut String::new())? {
        Cell::Plain(Value::Null) => String::new(),
        Cell::Plain(Value::Text(text)) => text.to_string(),
        Cell::Plain(value) => {
            let mut json = Vec::new();
            write_json(&mut json, &value);
            String::from_utf8(json).expect("JSON is UTF-8")
        }
        Cell::Digits(text) | Cell::Json(text) => text.to_owned(),
    })
}

fn write_cell(out: &mut Vec<u8>, array: &dyn Array, row: usize) -> Result<(), String> {
    let is_stamp = matches!(array.data_type(), DataType::Timestamp(..));
    match cell(array, row, !is_stamp, &mut String::new())? {
        Cell::Plain(value) => write_json(out, &value),
        Cell::Digits(text) | Cell::Json(text) => out.extend_from_slice(text.as_bytes()),
    }
    Ok(())
}

fn write_nested(out: &mut Vec<u8>, array: &dyn Array, row: usize) -> Result<(), String> {
    let elements = match array.data_type() {
        DataType::Struct(fields) => {
            return write_all(out, *b"{}", fields.len(), |out, index| {
                write_text(out, fields[index].name());
                out.push(b':');
                write_cell(out, array.as_struct().column(index), row)
            });
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            return write_all(out, *b"{}", entries.len(), |out, index| {
                write_text(out, &spelled(entries.column(0), index)?);
                out.push(b':');
                write_cell(out, entries.column(1), index)
            });
        }
        DataType::List(_) => array.as_list::<i32>().value(row),
        DataType::LargeList(_) => array.as_list::<i64>().value(row),
        DataType::ListView(_) => array.as_list_view::<i32>().value(row),
        DataType::LargeListView(_) => array.as_list_view::<i64>().value(row),
        DataType::FixedSizeList(..) => array.as_fixed_size_list().value(row),
        other => return Err(format!("a column of the type {other} is not supported")),
    };
    write_all(out, *b"[]", elements.len(), |out, index| write_cell(out, &elements, index))
}

fn write_all(
    out: &mut Vec<u8>,
    [opening, closing]: [u8; 2],
    count: usize,
    write: impl Fn(&mut Vec<u8>, usize) -> Result<(), String>,
) -> Result<(), String> {
    out.push(opening);
    for index in 0..count {
        if index > 0 {
            out.push(b',');
        }
        write(out, index)?;
    }
    out.push(closing);
    Ok(())
}

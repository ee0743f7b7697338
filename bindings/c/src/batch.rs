//! Records in the native layout, written value by value.

use followby_kernel::limits::NESTING_MAX;
use followby_kernel::{Batch, Literal, RecordWriter, Schema, Type, ValueWriter};

use crate::event_type::fb_event_type;
use crate::handle::{self, Handle, Kind};
use crate::literal::*;
use crate::pointers::slice;
use crate::status::*;

/// Records of an event type that has no layout of the caller's, with text of any length. It grows as needed.
pub struct fb_batch {
    pub(crate) event_type: &'static fb_event_type,
    pub(crate) records: Batch,
}

impl Handle for fb_batch {
    const KIND: Kind = Kind::Batch;
}

unsafe fn write_object(writer: ValueWriter<'_>, value: &fb_literal, depth: usize) -> Result<(), Failed> {
    let wrong = |cause| Err(fail(FB_ERROR_ARGUMENT, cause));
    let items = || slice(value.items, value.item_count);
    match value.r#type {
        FB_ARRAY | FB_MAP if depth == NESTING_MAX => return wrong("arrays and maps nest too deep"),
        FB_ARRAY => {
            writer.array(|array| items()?.iter().try_for_each(|item| write_object(array.push(), item, depth + 1)))?
        }
        FB_MAP => writer.map(|map| {
            items()?.chunks(2).try_for_each(|entry| match (entry[0].read()?, entry.get(1)) {
                (Literal::Text(key), Some(item)) => write_object(map.entry(key), item, depth + 1),
                _ => wrong("a map needs a key that is text before each value"),
            })
        })?,
        FB_INT => {
            writer.int(value.integer.try_into().map_err(|_| fail(FB_ERROR_ARGUMENT, "an FB_INT is past 32 bits"))?)
        }
        _ => match value.read()? {
            Literal::Bool(value) => writer.bool(value),
            Literal::Long(value) => writer.long(value),
            Literal::Double(value) => writer.double(value),
            Literal::Text(value) => writer.text(value),
            _ => {}
        },
    }
    Ok(())
}

unsafe fn fill(mut record: RecordWriter<'_>, schema: &Schema, values: &[fb_literal]) -> Result<(), Failed> {
    for (index, (field, value)) in schema.fields.iter().zip(values).enumerate() {
        let misfit =
            || fail(FB_ERROR_ARGUMENT, format_args!("field `{}` takes values of type `{}`", field.name, field.ty));
        if field.ty == Type::Object {
            let written = record.set_object(index, |writer| write_object(writer, value, 0));
            written.map_err(|error| fail(FB_ERROR_ARGUMENT, error))??;
            continue;
        }
        match (value.read()?, field.ty) {
            (Literal::Null, _) => {}
            (Literal::Bool(value), Type::Bool) => record.set_bool(index, value),
            (Literal::Long(value), Type::Int) => record.set_int(index, value.try_into().map_err(|_| misfit())?),
            (Literal::Long(value), Type::Long) => record.set_long(index, value),
            (Literal::Double(value), Type::Double) => record.set_double(index, value),
            (Literal::Text(value), Type::Text) => {
                record.set_text(index, value).map_err(|error| fail(FB_ERROR_ARGUMENT, error))?;
            }
            _ => return Err(misfit()),
        }
    }
    Ok(())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_batch_new(event_type: *const fb_event_type, batch: *mut *mut fb_batch) -> fb_status {
    handle::create(batch, || {
        let event_type = handle::get(event_type)?;
        Ok(fb_batch { event_type, records: Batch::new(&event_type.schema) })
    })
}

/// Appends a record, with a value for each field in the schema's order. A nested event is an FB_BOOL that says whether
/// it is there, followed by its own fields. After an error, nothing has been added.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_batch_add(
    batch: *mut fb_batch,
    time: i64,
    values: *const fb_literal,
    count: usize,
) -> fb_status {
    guard(|| {
        handle::with(batch, |fb_batch { event_type, records }| {
            let (schema, values, len) = (&event_type.schema, slice(values, count)?, records.len());
            if count != schema.fields.len() {
                return Err(fail(
                    FB_ERROR_ARGUMENT,
                    format_args!("got {count} values for {} fields", schema.fields.len()),
                ));
            }
            fill(records.add(time), schema, values).inspect_err(|_| records.truncate(len))
        })
    })
}

/// Removes the records, and keeps their memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_batch_clear(batch: *mut fb_batch) -> fb_status {
    guard(|| {
        handle::with(batch, |batch| {
            batch.records.clear();
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_batch_free(batch: *mut fb_batch) -> fb_status {
    handle::free(batch)
}

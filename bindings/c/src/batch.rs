//! Records in the native layout, written value by value.

use followby_kernel::{Batch, Literal, RecordWriter, Schema, Type};

use crate::event_type::fb_event_type;
use crate::handle::{self, Handle, Kind};
use crate::literal::fb_literal;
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

unsafe fn fill(mut record: RecordWriter<'_>, schema: &Schema, values: &[fb_literal]) -> Result<(), Failed> {
    for (index, (field, value)) in schema.fields.iter().zip(values).enumerate() {
        let misfit =
            || fail(FB_ERROR_ARGUMENT, format_args!("field `{}` takes values of type `{}`", field.name, field.ty));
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

/// Appends a record, with a value for each field in the schema's order. After an error, nothing has been added.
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

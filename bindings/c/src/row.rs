//! Rows, and their values.

use std::ffi::{c_char, c_void};

use followby_kernel::{Row, Sink, Value};

use crate::buffer::fb_span;
use crate::handle::{self, Handle, Kind, Slot};
use crate::literal::*;
use crate::pointers::{given, item, put, slice};
use crate::status::*;

/// One row of one rule. It lasts until its callback returns, and so does the text in it.
pub struct fb_row<'a>(Row<'a>);

impl Handle for fb_row<'_> {
    const KIND: Kind = Kind::Row;
}

/// Takes each row, in order, with its rule's number in the running program.
pub type fb_on_row = Option<unsafe extern "C" fn(row: *const fb_row, rule: usize, context: *mut c_void)>;

pub(crate) struct Callback {
    pub slot: &'static Slot,
    pub on_row: fb_on_row,
    pub context: *mut c_void,
}

impl Sink for Callback {
    #[inline]
    fn row(&mut self, row: Row<'_>) {
        let Some(on_row) = self.on_row else { return };
        let (rule, mut row) = (row.rule(), fb_row(row));
        // SAFETY: the caller vouches for the callback and its context, and the slot is vacated before the row ends.
        unsafe { on_row(self.slot.fill(&raw mut row), rule, self.context) };
        self.slot.vacate();
    }
}

#[repr(C)]
pub struct fb_row_info {
    pub rule_name: fb_span,
    /// The clock when the row was made, in nanoseconds.
    pub time: i64,
    pub columns: usize,
    /// Whether it leaves a stream, as `select irstream` gives.
    pub is_removed: bool,
}

/// A value in a row.
#[repr(C)]
pub struct fb_value {
    pub r#type: fb_type,
    /// For FB_BOOL, FB_INT and FB_LONG.
    pub integer: i64,
    pub real: f64,
    /// The bytes of a text, or the items of an event, a list, an array or a map.
    pub len: usize,
    /// Of its column, its field or its entry. Empty in a list or an array.
    pub name: fb_span,
    /// Read these two through fb_value_text.
    pub long_text: *const c_char,
    pub short_text: [u8; 8],
}

impl fb_value {
    #[inline(always)]
    pub(crate) fn new(name: &str, value: Value<'_>) -> Self {
        let (name, long_text) = (fb_span::of(name), std::ptr::null());
        let null = Self { r#type: FB_NULL, integer: 0, real: 0.0, len: 0, name, long_text, short_text: [0; 8] };
        match value {
            Value::Null => null,
            Value::Bool(value) => Self { r#type: FB_BOOL, integer: value.into(), ..null },
            Value::Int(value) => Self { r#type: FB_INT, integer: value.into(), ..null },
            Value::Long(integer) => Self { r#type: FB_LONG, integer, ..null },
            Value::Double(real) => Self { r#type: FB_DOUBLE, real, ..null },
            Value::Text(text) => {
                let bytes = text.as_bytes();
                let mut value = Self { r#type: FB_TEXT, len: bytes.len(), ..null };
                // Short text may lie in `text` itself, which ends here.
                match value.short_text.get_mut(..bytes.len()) {
                    Some(short) => short.copy_from_slice(bytes),
                    None => value.long_text = bytes.as_ptr().cast(),
                }
                value
            }
            Value::Event(event) => Self { r#type: FB_EVENT, len: event.schema().declared().count(), ..null },
            Value::List(list) => Self { r#type: FB_LIST, len: list.len(), ..null },
            Value::Array(array) => Self { r#type: FB_ARRAY, len: array.len(), ..null },
            Value::Map(map) => Self { r#type: FB_MAP, len: map.len(), ..null },
            _ => Self { r#type: FB_OBJECT, ..null },
        }
    }
}

#[inline(always)]
fn name_of<'a>(row: &Row<'a>, column: usize) -> Result<&'a str, Failed> {
    Ok(&item(&row.info().columns, column, "column")?.name)
}

fn item_of(value: Value<'_>, index: usize) -> Option<(&str, Value<'_>)> {
    match value {
        Value::Event(event) => event.iter().nth(index),
        Value::Array(array) => Some(("", array.get(index)?)),
        Value::Map(map) => map.iter().nth(index),
        Value::List(list) if index < list.len() => Some(("", Value::Event(list.get(index)))),
        _ => None,
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_row_describe(row: *const fb_row, info: *mut fb_row_info) -> fb_status {
    guard(|| {
        let row = &handle::get(row)?.0;
        put(
            info,
            fb_row_info {
                rule_name: fb_span::of(&row.info().name),
                time: row.time(),
                columns: row.len(),
                is_removed: row.is_removed(),
            },
        )
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_row_value(row: *const fb_row, column: usize, value: *mut fb_value) -> fb_status {
    guard(|| {
        let row = &handle::get(row)?.0;
        put(value, fb_value::new(name_of(row, column)?, row.get(column)))
    })
}

/// A value inside another. `path` is a column, then the position of an item at each level below it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_row_nested_value(
    row: *const fb_row,
    path: *const usize,
    depth: usize,
    value: *mut fb_value,
) -> fb_status {
    guard(|| {
        let (&column, below) =
            slice(path, depth)?.split_first().ok_or_else(|| fail(FB_ERROR_ARGUMENT, "the path is empty"))?;
        let row = &handle::get(row)?.0;
        let (mut name, mut found) = (name_of(row, column)?, row.get(column));
        for (level, &index) in (1..).zip(below) {
            let missing = || fail(FB_ERROR_NOT_FOUND, format_args!("there is no item {index} at level {level}"));
            (name, found) = item_of(found, index).ok_or_else(missing)?;
        }
        put(value, fb_value::new(name, found))
    })
}

/// The bytes of an FB_TEXT. Short text lies in `*value` itself, so keep that while `*text` is in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_value_text(value: *const fb_value, text: *mut fb_span) -> fb_status {
    guard(|| {
        let value = given(value, "value")?;
        if value.r#type != FB_TEXT {
            return Err(fail(FB_ERROR_ARGUMENT, "the value is not text"));
        }
        let data = if value.long_text.is_null() { value.short_text.as_ptr().cast() } else { value.long_text };
        put(text, fb_span { data, len: value.len })
    })
}

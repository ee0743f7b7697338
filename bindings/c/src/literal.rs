//! The types of values, and the values that the caller gives.

use followby_kernel::{Literal, Type};

use crate::buffer::fb_span;
use crate::pointers::{slice, unknown};
use crate::status::*;

/// The type of a value, a field or a column.
pub type fb_type = u32;

pub const FB_NULL: fb_type = 0;
pub const FB_BOOL: fb_type = 1;
pub const FB_INT: fb_type = 2;
pub const FB_LONG: fb_type = 3;
pub const FB_DOUBLE: fb_type = 4;
pub const FB_TEXT: fb_type = 5;
pub const FB_EVENT: fb_type = 6;
/// The events of a repeat.
pub const FB_LIST: fb_type = 7;
pub const FB_ARRAY: fb_type = 8;
pub const FB_MAP: fb_type = 9;
/// A field or a column whose type only each value tells.
pub const FB_OBJECT: fb_type = 10;

pub(crate) fn type_code(ty: Type) -> fb_type {
    match ty {
        Type::Bool => FB_BOOL,
        Type::Int => FB_INT,
        Type::Long => FB_LONG,
        Type::Double => FB_DOUBLE,
        Type::Text => FB_TEXT,
        _ => FB_OBJECT,
    }
}

/// A value that the caller gives. Only the member that `type` names is read.
#[repr(C)]
pub struct fb_literal {
    /// From FB_NULL to FB_TEXT. A field of a batch may also be an FB_ARRAY or an FB_MAP.
    pub r#type: fb_type,
    /// For FB_BOOL, FB_INT and FB_LONG.
    pub integer: i64,
    pub real: f64,
    pub text: fb_span,
    /// An array's elements, or a map's keys and values in turn. Keys are text.
    pub items: *const fb_literal,
    pub item_count: usize,
}

impl fb_literal {
    pub(crate) fn empty(r#type: fb_type) -> Self {
        Self { r#type, integer: 0, real: 0.0, text: fb_span::of(""), items: std::ptr::null(), item_count: 0 }
    }

    pub(crate) unsafe fn read(&self) -> Result<Literal<'_>, Failed> {
        Ok(match self.r#type {
            FB_NULL => Literal::Null,
            FB_BOOL => Literal::Bool(self.integer != 0),
            FB_INT | FB_LONG => Literal::Long(self.integer),
            FB_DOUBLE => Literal::Double(self.real),
            FB_TEXT => {
                let text = str::from_utf8(slice(self.text.data.cast(), self.text.len)?);
                Literal::Text(text.map_err(|_| fail(FB_ERROR_ARGUMENT, "the text is not UTF-8"))?)
            }
            other => return Err(unknown("fb_type that suits here", other)),
        })
    }
}

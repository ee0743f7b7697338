//! Layouts, as plain structs in which zero is each member's default.

use std::ffi::c_char;

use followby_kernel::{ByteOrder, Encoding, Layout, Nulls, Place, Schema};

use crate::pointers::{slice, string, unknown};
use crate::status::*;

/// How a field's bytes give its value.
pub type fb_encoding = u32;

/// The record doesn't carry the field, which is always null.
pub const FB_ABSENT: fb_encoding = 0;
/// A whole number of 1 to 8 bytes. A `boolean` is true where it isn't zero.
pub const FB_SIGNED: fb_encoding = 1;
pub const FB_UNSIGNED: fb_encoding = 2;
/// A `double` stored as a whole number with implied decimals. It compares exactly. With more than 15 significant digits
/// it is malformed.
pub const FB_SIGNED_DECIMAL: fb_encoding = 3;
pub const FB_UNSIGNED_DECIMAL: fb_encoding = 4;
/// An IEEE 754 number of 4 or 8 bytes.
pub const FB_FLOAT: fb_encoding = 5;
/// Text, filled on the right with `pad`.
pub const FB_PADDED_TEXT: fb_encoding = 6;

pub type fb_byte_order = u32;

pub const FB_LITTLE_ENDIAN: fb_byte_order = 0;
pub const FB_BIG_ENDIAN: fb_byte_order = 1;

/// How a record shows that a field is null.
pub type fb_nulls = u32;

pub const FB_NULL_NEVER: fb_nulls = 0;
/// Where its bytes, read as an unsigned number, are `sentinel`. Padded text is null where it is all padding.
pub const FB_NULL_SENTINEL: fb_nulls = 1;
/// Unless bit `presence_bit` (0 is the lowest) of the byte at `presence_offset` is set.
pub const FB_NULL_PRESENCE_BIT: fb_nulls = 2;

/// The place of one field in a record.
#[repr(C)]
pub struct fb_place {
    /// The field's name in the schema. The time needs none.
    pub name: *const c_char,
    pub offset: usize,
    /// In bytes.
    pub width: usize,
    pub encoding: fb_encoding,
    pub order: fb_byte_order,
    pub decimals: u8,
    pub pad: u8,
    pub nulls: fb_nulls,
    pub sentinel: u64,
    pub presence_offset: usize,
    pub presence_bit: u8,
}

/// Where an event type's time and fields lie, in a struct or a wire message.
#[repr(C)]
pub struct fb_layout {
    /// The bytes in a record.
    pub size: usize,
    /// Each field of the schema needs a place of its name. Places with other names are left out.
    pub places: *const fb_place,
    pub place_count: usize,
    /// A whole number. With FB_ABSENT, events happen at the clock's time.
    pub time: fb_place,
    /// What the time counts. Zero means 1.
    pub time_unit_nanos: i64,
    /// What the time counts from, such as a midnight.
    pub time_origin_nanos: i64,
}

pub(crate) fn byte_order(order: fb_byte_order) -> Result<ByteOrder, Failed> {
    match order {
        FB_LITTLE_ENDIAN => Ok(ByteOrder::Little),
        FB_BIG_ENDIAN => Ok(ByteOrder::Big),
        other => Err(unknown("fb_byte_order", other)),
    }
}

impl fb_place {
    fn read(&self, name: &str) -> Result<Place, Failed> {
        let too_wide =
            |_| fail(FB_ERROR_SETUP, format_args!("the place of `{name}` cannot be {} bytes wide", self.width));
        let (order, width) = (byte_order(self.order)?, || u8::try_from(self.width).map_err(too_wide));
        let signed = matches!(self.encoding, FB_SIGNED | FB_SIGNED_DECIMAL);
        let encoding = match self.encoding {
            FB_SIGNED_DECIMAL | FB_UNSIGNED_DECIMAL => {
                Encoding::Decimal { width: width()?, signed, order, decimals: self.decimals }
            }
            _ if self.decimals != 0 => {
                return Err(fail(
                    FB_ERROR_SETUP,
                    format_args!("the place of `{name}` has decimals, but is no decimal"),
                ));
            }
            FB_ABSENT => Encoding::Absent,
            FB_SIGNED | FB_UNSIGNED => Encoding::Integer { width: width()?, signed, order },
            FB_FLOAT => Encoding::Float { width: width()?, order },
            FB_PADDED_TEXT => Encoding::PaddedText { width: self.width.try_into().map_err(too_wide)?, pad: self.pad },
            other => return Err(unknown("fb_encoding", other)),
        };
        if encoding == Encoding::Absent && self.width != 0 {
            return Err(fail(FB_ERROR_SETUP, format_args!("the place of `{name}` has a width, but no encoding")));
        }
        Ok(Place::new(self.offset, encoding).with_nulls(match self.nulls {
            FB_NULL_NEVER => Nulls::Never,
            FB_NULL_SENTINEL => Nulls::Sentinel(self.sentinel),
            FB_NULL_PRESENCE_BIT => Nulls::PresenceBit { offset: self.presence_offset, bit: self.presence_bit },
            other => return Err(unknown("fb_nulls", other)),
        }))
    }
}

impl fb_layout {
    pub(crate) unsafe fn read(&self, schema: &Schema) -> Result<Layout, Failed> {
        let places = slice(self.places, self.place_count)?.iter().map(|place| {
            let name = string(place.name, "name of a place")?;
            Ok((name, place.read(name)?))
        });
        let places = places.collect::<Result<Vec<_>, Failed>>()?;
        let layout = Layout::by_name(schema, self.size, self.time.read("the time")?, places)?;
        let unit_nanos = if self.time_unit_nanos == 0 { 1 } else { self.time_unit_nanos };
        Ok(layout.with_time_unit(unit_nanos).with_time_origin(self.time_origin_nanos))
    }
}

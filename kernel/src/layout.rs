//! Where an event type's fields lie in a record, and how their bytes read.

use crate::error::SetupError;
use crate::schema::{Schema, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

/// How a field's bytes give its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// A whole number of 1 to 8 bytes. A `boolean` field is true where it isn't zero.
    Integer { width: u8, signed: bool, order: ByteOrder },
    /// A `double` stored as a whole number with up to 18 implied decimals. It compares exactly with constants and with
    /// other such prices, of any scale. That holds to 15 significant digits, so a record with more is malformed: to
    /// use all the digits of a mantissa, read it as a `long`.
    Decimal { width: u8, signed: bool, order: ByteOrder, decimals: u8 },
    /// An IEEE 754 number of 4 or 8 bytes.
    Float { width: u8, order: ByteOrder },
    /// Text in `width` bytes, filled on the right with `pad`.
    PaddedText { width: u16, pad: u8 },
    /// Eight bytes that hold short text, or point to long text, as [`Batch`](crate::Batch) writes them.
    TextWord,
    /// The record doesn't carry the field, which is always null.
    Absent,
}

impl Encoding {
    pub const I32: Self = Self::Integer { width: 4, signed: true, order: ByteOrder::Little };
    pub const I64: Self = Self::Integer { width: 8, signed: true, order: ByteOrder::Little };
    pub const U8: Self = Self::Integer { width: 1, signed: false, order: ByteOrder::Little };
    pub const F64: Self = Self::Float { width: 8, order: ByteOrder::Little };

    pub const fn signed(width: u8, order: ByteOrder) -> Self {
        Self::Integer { width, signed: true, order }
    }

    pub const fn unsigned(width: u8, order: ByteOrder) -> Self {
        Self::Integer { width, signed: false, order }
    }

    pub(crate) fn width(self) -> usize {
        match self {
            Self::Integer { width, .. } | Self::Decimal { width, .. } | Self::Float { width, .. } => width.into(),
            Self::PaddedText { width, .. } => width.into(),
            Self::TextWord => 8,
            Self::Absent => 0,
        }
    }

    fn can_hold(self, ty: Type) -> bool {
        match (self, ty) {
            (Self::Integer { width, signed, .. }, Type::Int) => (1..=3).contains(&width) || width == 4 && signed,
            (Self::Integer { width, .. }, Type::Long | Type::Bool) => (1..=8).contains(&width),
            (Self::Decimal { width, decimals, .. }, Type::Double) => (1..=8).contains(&width) && decimals <= 18,
            (Self::Float { width, .. }, Type::Double) => width == 4 || width == 8,
            (Self::PaddedText { width, .. }, Type::Text) => width > 0,
            (Self::TextWord, Type::Text | Type::Object) | (Self::Absent, _) => true,
            _ => false,
        }
    }
}

/// How a record shows that a field is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nulls {
    Never,
    /// The field is null where its bytes, read as an unsigned number in its byte order, are this. Padded text is null
    /// where it is all padding, whatever the number.
    Sentinel(u64),
    /// The field has a value where this bit (0 is the lowest) of the byte at `offset` is set.
    PresenceBit {
        offset: usize,
        bit: u8,
    },
}

/// The place of one field in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    pub offset: usize,
    pub encoding: Encoding,
    pub nulls: Nulls,
}

impl Place {
    pub const ABSENT: Self = Self::new(0, Encoding::Absent);

    /// A field that is never null.
    pub const fn new(offset: usize, encoding: Encoding) -> Self {
        Self { offset, encoding, nulls: Nulls::Never }
    }

    pub const fn with_nulls(self, nulls: Nulls) -> Self {
        Self { nulls, ..self }
    }

    fn check(&self, ty: Type, size: usize) -> Result<(), String> {
        if !self.encoding.can_hold(ty) {
            return Err(format!("{:?} cannot be read as {ty}", self.encoding));
        }
        if self.offset.saturating_add(self.encoding.width()) > size {
            return Err(format!("it runs past the end of the {size}-byte record"));
        }
        let is_number = !matches!(self.encoding, Encoding::PaddedText { .. } | Encoding::Absent);
        match self.nulls {
            Nulls::Sentinel(raw) if is_number && raw.unbounded_shr(8 * self.encoding.width() as u32) != 0 => {
                Err(format!("its null, {raw:#x}, doesn't fit in {} bytes", self.encoding.width()))
            }
            Nulls::PresenceBit { offset, bit } if offset >= size || bit > 7 => {
                Err(format!("its presence bit lies outside the {size}-byte record"))
            }
            _ => Ok(()),
        }
    }
}

/// The places of an event type's time and fields, in records of one size.
///
/// ```
/// use followby_kernel::{ByteOrder::Big, Encoding, Layout, Place, Schema, Type};
///
/// let schema = Schema::new("Trade", [("sym", Type::Text), ("price", Type::Double)]);
/// let places = [
///     ("price", Place::new(12, Encoding::Decimal { width: 4, signed: false, order: Big, decimals: 4 })),
///     ("sym", Place::new(4, Encoding::PaddedText { width: 8, pad: b' ' })),
/// ];
/// let milliseconds = Place::new(0, Encoding::unsigned(4, Big));
/// let layout = Layout::by_name(&schema, 16, milliseconds, places)?.with_time_unit(1_000_000);
/// assert_eq!(layout.fields[0].offset, 4);
/// # Ok::<(), followby_kernel::SetupError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The bytes in a record, which is also the distance between the records of a batch.
    pub size: usize,
    /// The event's time, as a whole number. With [`Place::ABSENT`], events happen at the clock's time.
    pub time: Place,
    /// What the time counts. By default, 1.
    pub time_unit_nanos: i64,
    /// What the time counts from, such as a midnight. By default, 0.
    pub time_origin_nanos: i64,
    /// One place for each field of the schema, in its order.
    pub fields: Vec<Place>,
}

impl Layout {
    pub fn new(size: usize, time: Place, fields: impl IntoIterator<Item = Place>) -> Self {
        Self { size, time, time_unit_nanos: 1, time_origin_nanos: 0, fields: fields.into_iter().collect() }
    }

    /// Finds each of the schema's fields among named places, and checks the result. A place that the schema has no
    /// field for is left out, so one description of a message serves rules that declare any part of it.
    pub fn by_name<'a>(
        schema: &Schema,
        size: usize,
        time: Place,
        places: impl IntoIterator<Item = (&'a str, Place)>,
    ) -> Result<Self, SetupError> {
        let places: Vec<_> = places.into_iter().collect();
        let fault = |cause| SetupError::Layout { event_type: schema.name.clone(), cause };
        let fields = schema.fields.iter().map(|field| {
            let mut named = places.iter().filter(|(name, _)| *name == field.name);
            match (named.next(), named.next()) {
                (Some(&(_, place)), None) => Ok(place),
                (None, _) => Err(fault(format!("it has no place for field `{}`", field.name))),
                _ => Err(fault(format!("it has two places for field `{}`", field.name))),
            }
        });
        let layout = Self::new(size, time, fields.collect::<Result<Vec<_>, _>>()?);
        layout.check(schema).map(|()| layout)
    }

    pub fn with_time_unit(self, time_unit_nanos: i64) -> Self {
        Self { time_unit_nanos, ..self }
    }

    pub fn with_time_origin(self, time_origin_nanos: i64) -> Self {
        Self { time_origin_nanos, ..self }
    }

    /// The layout that [`Batch`](crate::Batch) writes, and that an engine expects unless told otherwise: the time,
    /// then the fields from widest to narrowest, then a presence bit for each, padded to a multiple of 8 bytes.
    pub fn native(schema: &Schema) -> Self {
        let encoding = |ty: Type| match ty {
            Type::Bool => Encoding::U8,
            Type::Int => Encoding::I32,
            Type::Long => Encoding::I64,
            Type::Double => Encoding::F64,
            Type::Text | Type::Object => Encoding::TextWord,
        };
        let mut fields: Vec<Place> = schema.fields.iter().map(|field| Place::new(0, encoding(field.ty))).collect();
        let mut end = 8;
        for width in [8, 4, 1] {
            for place in fields.iter_mut().filter(|place| place.encoding.width() == width) {
                place.offset = end;
                end += width;
            }
        }
        for (index, place) in fields.iter_mut().enumerate() {
            place.nulls = Nulls::PresenceBit { offset: end + index / 8, bit: (index % 8) as u8 };
        }
        Self::new((end + fields.len().div_ceil(8)).next_multiple_of(8), Place::new(0, Encoding::I64), fields)
    }

    #[doc(hidden)]
    pub fn check(&self, schema: &Schema) -> Result<(), SetupError> {
        let fault = |cause: String| SetupError::Layout { event_type: schema.name.clone(), cause };
        if self.size == 0 || self.size > crate::limits::TEXT_BYTES_MAX {
            return Err(fault(format!("a record cannot be {} bytes long", self.size)));
        }
        if self.fields.len() != schema.fields.len() {
            return Err(fault(format!("it places {} fields of {}", self.fields.len(), schema.fields.len())));
        }
        if self.time.nulls != Nulls::Never {
            return Err(fault("the time cannot be null".to_owned()));
        }
        if self.time_unit_nanos < 1 {
            return Err(fault(format!("the time cannot count in units of {} ns", self.time_unit_nanos)));
        }
        self.time.check(Type::Long, self.size).map_err(|cause| fault(format!("the time: {cause}")))?;
        self.fields.iter().zip(&schema.fields).try_for_each(|(place, field)| {
            place.check(field.ty, self.size).map_err(|cause| fault(format!("field `{}`: {cause}", field.name)))
        })
    }
}

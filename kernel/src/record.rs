//! Binds a `#[repr(C)]` struct to an event type, so that its bytes are the record.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::NoUninit;

use crate::builder::EngineBuilder;
use crate::engine::{Engine, Outcome};
use crate::error::{RunError, SetupError};
use crate::layout::{ByteOrder, Encoding, Layout, Nulls, Place};
use crate::row::Sink;
use crate::schema::{EventType, Schema};

/// A struct that an engine can read where it lies. [`record!`](crate::record) implements it.
///
/// Deriving [`bytemuck::NoUninit`] proves, when compiling, that the struct has a fixed layout and no hidden padding.
pub trait Record: NoUninit {
    fn members() -> Vec<Member>;
}

/// Implements [`Record`](crate::Record), given the members that rules may read. A member takes the
/// methods of [`Member`](crate::Member), which say what its type alone doesn't.
///
/// ```
/// #[repr(C)]
/// #[derive(Clone, Copy, bytemuck::NoUninit)]
/// struct Order {
///     sent: u64,
///     sym: [u8; 8],
///     price: i64,
///     qty: u32,
///     is_buy: bool,
///     padding: [u8; 3],
/// }
///
/// followby_kernel::record!(Order {
///     sent.time(),
///     sym.padded_with(b' '),
///     price.decimals(4).null_if(i64::MIN),
///     qty,
///     is_buy.named("buy"),
/// });
/// ```
///
/// A gap between members must be a member itself:
///
/// ```compile_fail,E0080
/// #[repr(C)]
/// #[derive(Clone, Copy, bytemuck::NoUninit)]
/// struct Order {
///     price: i64,
///     qty: u32,
/// }
/// ```
#[macro_export]
macro_rules! record {
    ($name:ty { $($member:ident $(.$method:ident($($argument:expr),*))*),* $(,)? }) => {
        impl $crate::Record for $name {
            fn members() -> ::std::vec::Vec<$crate::Member> {
                ::std::vec![$(
                    $crate::Member::of(
                        ::core::stringify!($member),
                        ::core::mem::offset_of!($name, $member),
                        |record: &$name| record.$member,
                    )$(.$method($($argument),*))*
                ),*]
            }
        }
    };
}

/// A type that a member may have: a whole number, `bool`, `f32`, `f64`, or `[u8; N]` for text.
pub trait MemberType: Copy {
    const ENCODING: Encoding;
}

macro_rules! member_types {
    ($encoding:ident: $($ty:ty),*) => {
        $(impl MemberType for $ty {
            const ENCODING: Encoding = Encoding::$encoding(size_of::<$ty>() as u8, ByteOrder::Little);
        })*
    };
}

member_types!(signed: i8, i16, i32, i64);
member_types!(unsigned: bool, u8, u16, u32, u64);

impl MemberType for f32 {
    const ENCODING: Encoding = Encoding::Float { width: 4, order: ByteOrder::Little };
}

impl MemberType for f64 {
    const ENCODING: Encoding = Encoding::F64;
}

impl<const N: usize> MemberType for [u8; N] {
    const ENCODING: Encoding = {
        assert!(N <= u16::MAX as usize, "padded text holds up to 65,535 bytes");
        Encoding::PaddedText { width: N as u16, pad: 0 }
    };
}

/// One member of a [`Record`]. A method that doesn't suit the member's type is reported when the struct is bound.
#[derive(Clone, Debug)]
pub struct Member {
    name: &'static str,
    place: Place,
    /// If it is the event's time, what it counts.
    time_unit_nanos: Option<i64>,
    misuse: Option<&'static str>,
}

impl Member {
    /// The member at `offset`, whose type is the one that `read` gives.
    pub fn of<R, T: MemberType>(name: &'static str, offset: usize, _read: fn(&R) -> T) -> Self {
        let name = name.strip_prefix("r#").unwrap_or(name);
        Self { name, place: Place::new(offset, T::ENCODING), time_unit_nanos: None, misuse: None }
    }

    /// The schema's name for it, where that isn't the struct's.
    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// It is the event's time, in nanoseconds. With no such member, events happen at the clock's time.
    pub fn time(self) -> Self {
        self.time_in(1)
    }

    /// It is the event's time, in units of this many nanoseconds.
    pub fn time_in(self, unit_nanos: i64) -> Self {
        Self { time_unit_nanos: Some(unit_nanos), ..self }
    }

    /// It is a `double` with implied decimals: see [`Encoding::Decimal`].
    pub fn decimals(self, decimals: u8) -> Self {
        match self.place.encoding {
            Encoding::Integer { width, signed, order } => {
                self.with(Encoding::Decimal { width, signed, order, decimals })
            }
            _ => self.misused("`decimals` needs a whole number"),
        }
    }

    pub fn big_endian(mut self) -> Self {
        match &mut self.place.encoding {
            Encoding::Integer { order, .. } | Encoding::Decimal { order, .. } | Encoding::Float { order, .. } => {
                *order = ByteOrder::Big;
                self
            }
            _ => self.misused("`big_endian` needs a number"),
        }
    }

    /// It is text, filled on the right with this byte rather than with zeros. A `u8` is then one character.
    pub fn padded_with(self, pad: u8) -> Self {
        match self.place.encoding {
            Encoding::PaddedText { width, .. } => self.with(Encoding::PaddedText { width, pad }),
            Encoding::U8 => self.with(Encoding::PaddedText { width: 1, pad }),
            _ => self.misused("`padded_with` needs a `[u8; N]` or a `u8`"),
        }
    }

    /// It is null where it holds this number, before any decimals are implied.
    pub fn null_if(self, value: impl Into<i128>) -> Self {
        let (Encoding::Integer { width, signed, .. } | Encoding::Decimal { width, signed, .. }) = self.place.encoding
        else {
            return self.misused("`null_if` needs a whole number");
        };
        let value = value.into();
        let raw = value as u64 & u64::MAX >> (64 - 8 * width);
        if crate::wire::extend(raw, width, signed) != value {
            return self.misused("its type can't hold the value of `null_if`");
        }
        self.with_nulls(Nulls::Sentinel(raw))
    }

    /// It is null where it is all padding, rather than empty.
    pub fn null_if_blank(self) -> Self {
        match self.place.encoding {
            Encoding::PaddedText { .. } => self.with_nulls(Nulls::Sentinel(0)),
            _ => self.misused("`null_if_blank` needs text"),
        }
    }

    /// It is null unless this bit (0 is the lowest) is set in the flags at `offset`, which `offset_of!` gives.
    pub fn present_if(self, offset: usize, bit: u8) -> Self {
        self.with_nulls(Nulls::PresenceBit { offset: offset.saturating_add(usize::from(bit / 8)), bit: bit % 8 })
    }

    fn with(mut self, encoding: Encoding) -> Self {
        self.place.encoding = encoding;
        self
    }

    fn with_nulls(self, nulls: Nulls) -> Self {
        match self.place.nulls {
            Nulls::Never => Self { place: self.place.with_nulls(nulls), ..self },
            _ => self.misused("it has two ways to be null"),
        }
    }

    fn misused(self, cause: &'static str) -> Self {
        Self { misuse: self.misuse.or(Some(cause)), ..self }
    }
}

impl Layout {
    /// The layout of a struct, whose members are matched to the schema's fields as [`Layout::by_name`] does.
    pub fn of<R: Record>(schema: &Schema) -> Result<Self, SetupError> {
        let members = R::members();
        let fault = |cause| Err(SetupError::Layout { event_type: schema.name.clone(), cause });
        if let Some((name, cause)) = members.iter().find_map(|member| Some((member.name, member.misuse?))) {
            return fault(format!("member `{name}`: {cause}"));
        }
        let mut times = members.iter().filter_map(|member| Some((member.place, member.time_unit_nanos?)));
        let (time, unit_nanos) = times.next().unwrap_or((Place::ABSENT, 1));
        if times.next().is_some() {
            return fault("two members are the time".to_owned());
        }
        let places = members.iter().map(|member| (member.name, member.place));
        let layout = Self::by_name(schema, size_of::<R>(), time, places)?.with_time_unit(unit_nanos);
        layout.check(schema).map(|()| layout)
    }
}

/// An event type whose records are `R`s. It is for the engines of the builder that gave it.
pub struct Binding<R> {
    event_type: EventType,
    record: PhantomData<fn(&R)>,
}

impl<R> Binding<R> {
    pub fn event_type(self) -> EventType {
        self.event_type
    }
}

impl<R> Clone for Binding<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Binding<R> {}

impl<R> fmt::Debug for Binding<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Binding").field(&self.event_type).field(&std::any::type_name::<R>()).finish()
    }
}

impl EngineBuilder {
    /// Makes `R` the record of the event type with this name, and checks its layout.
    pub fn bind<R: Record>(&mut self, name: &str) -> Result<Binding<R>, SetupError> {
        let fault = |cause: &str| SetupError::Layout { event_type: name.to_owned(), cause: cause.to_owned() };
        let event_type = self.program.event_type(name).ok_or_else(|| fault("the rules have no such event type"))?;
        let layout = Layout::of::<R>(self.program.schema(event_type))?;
        if *self.layouts[event_type.index()].get_or_insert_with(|| layout.clone()) != layout {
            return Err(fault("the type already has another layout"));
        }
        Ok(Binding { event_type, record: PhantomData })
    }
}

impl Engine {
    /// As [`push`](Self::push), for a struct.
    #[inline]
    pub fn push_record<R: Record>(
        &mut self,
        binding: Binding<R>,
        record: &R,
        sink: &mut impl Sink,
    ) -> Result<Outcome, RunError> {
        self.push(binding.event_type, bytemuck::bytes_of(record), sink)
    }

    /// As [`push_batch`](Self::push_batch), for structs.
    #[inline]
    pub fn push_records<R: Record>(
        &mut self,
        binding: Binding<R>,
        records: &[R],
        sink: &mut impl Sink,
    ) -> Result<Outcome, RunError> {
        self.push_batch(binding.event_type, bytemuck::cast_slice::<R, u8>(records), sink)
    }
}

//! One plain JSON value, as a value of a field's type.

use followby_kernel::{RecordWriter, Type, ValueWriter};

use super::scan::{self, Piece, Shape};
use super::{envelope, token};
use crate::error::quote;
use crate::number::{self, Misfit};
use crate::text::DecimalMark;
use crate::text::numbers::{Evidence, Spelled};

/// The key under which an XML element that also has attributes keeps its text.
pub(crate) const XML_TEXT: &str = "value";

/// How strictly values must fit their fields.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    /// Its author did not know the schema, so a number may fill a `string`, and `""` is no number.
    pub is_foreign: bool,
    /// One element may fill an array, and one with attributes a plain field.
    pub is_xml: bool,
    /// Of numbers in quotes.
    pub mark: Option<DecimalMark>,
}

impl Dialect {
    pub const NATIVE: Self = Self { is_foreign: false, is_xml: false, mark: None };
}

pub(super) enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    Text(&'a str),
}

impl Scalar<'_> {
    pub fn set(self, event: &mut RecordWriter<'_>, field: usize) -> Result<(), String> {
        match self {
            Self::Null => {}
            Self::Bool(value) => event.set_bool(field, value),
            Self::Int(value) => event.set_int(field, value),
            Self::Long(value) => event.set_long(field, value),
            Self::Double(value) => event.set_double(field, value),
            Self::Text(text) => event.set_text(field, text).map_err(|error| error.to_string())?,
        }
        Ok(())
    }

    pub fn write(self, out: ValueWriter<'_>) {
        match self {
            Self::Null => {}
            Self::Bool(value) => out.bool(value),
            Self::Int(value) => out.int(value),
            Self::Long(value) => out.long(value),
            Self::Double(value) => out.double(value),
            Self::Text(text) => out.text(text),
        }
    }
}

pub(super) fn read<'a>(
    ty: Type,
    value: &Piece,
    padded: &'a [u8],
    dialect: Dialect,
    scratch: &'a mut String,
) -> Result<Scalar<'a>, String> {
    if value.shape == Shape::Nested {
        let members = scan::inner_members(padded, value).filter(|_| dialect.is_xml);
        let own_text = members.and_then(|members| envelope::find(&members, padded, XML_TEXT));
        return read(ty, &own_text.ok_or_else(|| misfit(value, padded, &ty.to_string()))?, padded, dialect, scratch);
    }
    if ty == Type::Double
        && dialect.mark != Some(DecimalMark::Comma)
        && let Some(plain) = token(value, padded).plain_double()
    {
        return Ok(Scalar::Double(plain));
    }
    let (text, is_text) = (value.text(padded, scratch)?, value.is_text());
    let wrong = || misfit(value, padded, &ty.to_string());
    let is_either = |word: &str, digit: &str| {
        text == word || (is_text && text.eq_ignore_ascii_case(word)) || (dialect.is_foreign && text == digit)
    };
    match ty {
        _ if !is_text && text == "null" => Ok(Scalar::Null),
        Type::Text | Type::Object if is_text => Ok(Scalar::Text(text)),
        // No number can hold an id of twenty digits.
        Type::Text if dialect.is_foreign || is_past_long(text) => {
            check_ignored(value, padded).map(|()| Scalar::Text(text))
        }
        Type::Object if matches!(text, "true" | "false") => Ok(Scalar::Bool(text == "true")),
        Type::Object if text.contains(['.', 'e', 'E']) => {
            check_ignored(value, padded).and_then(|()| numeric(Type::Double, text))
        }
        Type::Object => numeric(Type::Int, text).or_else(|_| numeric(Type::Long, text)),
        _ if dialect.is_foreign && text.trim().is_empty() => Ok(Scalar::Null),
        Type::Bool if is_either("true", "1") => Ok(Scalar::Bool(true)),
        Type::Bool if is_either("false", "0") => Ok(Scalar::Bool(false)),
        Type::Int | Type::Long | Type::Double if is_text => match unquoted(text.trim(), dialect.mark)? {
            Some(plain) => numeric(ty, &plain),
            None => numeric(ty, text).map_err(|_| wrong()),
        },
        Type::Int | Type::Long | Type::Double => numeric(ty, text),
        _ => Err(wrong()),
    }
}

fn is_past_long(text: &str) -> bool {
    !text.contains(['.', 'e', 'E']) && number::long(text) == Err(Misfit::OutOfRange)
}

fn numeric(ty: Type, text: &str) -> Result<Scalar<'static>, String> {
    let read = match ty {
        Type::Int => number::int(text).map(Scalar::Int),
        Type::Long => number::long(text).map(Scalar::Long),
        _ => number::double(text).map(Scalar::Double),
    };
    read.map_err(|misfit| misfit.describe(text.as_bytes(), ty))
}

/// A number in quotes, as programs spell it. Its mark is a point unless the user says otherwise.
fn unquoted(text: &str, mark: Option<DecimalMark>) -> Result<Option<String>, String> {
    let spelled = Spelled::new(text);
    match (spelled.evidence(), mark) {
        _ if spelled.currency.is_some() => Ok(None),
        (Evidence::Either(DecimalMark::Comma) | Evidence::Says(DecimalMark::Comma), None) => Err(format!(
            "{} has a comma; say whether that is its decimal mark, with --decimal comma or --decimal point",
            quote(text)
        )),
        (_, mark) => Ok(spelled.plain(mark.unwrap_or(DecimalMark::Point))),
    }
}

pub(super) fn misfit(value: &Piece, padded: &[u8], wanted: &str) -> String {
    let kind = if value.is_text() { "the string " } else { "" };
    format!("{kind}{} does not fit the type {wanted}", quote(&padded[value.range.clone()]))
}

/// A value that nothing reads must still be JSON, or a damaged line could pass for a sound one.
pub(super) fn check_ignored(value: &Piece, padded: &[u8]) -> Result<(), String> {
    let token = token(value, padded);
    let is_sound = value.shape != Shape::Bare
        || token.plain_double().is_some()
        || matches!(token.bytes(), b"true" | b"false" | b"null")
        || str::from_utf8(token.bytes()).is_ok_and(|text| text.parse::<f64>().is_ok());
    if is_sound { Ok(()) } else { Err(format!("{} is not a JSON value", quote(token.bytes()))) }
}

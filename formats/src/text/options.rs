//! What the user says of a text file, where its content alone can't.

use std::str::FromStr;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TextOptions {
    /// The column, key or attribute that names each event's type, in place of `@type`.
    pub type_field: Option<String>,
    /// The names of a CSV file's columns, in place of any header.
    pub columns: Vec<String>,
    /// The XML elements that are events.
    pub elements: Vec<String>,
    pub separator: Option<Separator>,
    pub decimal: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    pub fractions: Option<Fractions>,
    pub encoding: Option<Encoding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Separator(pub(crate) u8);

impl FromStr for Separator {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.as_bytes() {
            b"tab" | b"\\t" | b"\t" => Ok(Self(b'\t')),
            b"space" | b" " => Ok(Self(b' ')),
            &[byte] if byte.is_ascii_punctuation() && byte != b'"' => Ok(Self(byte)),
            _ => Err("expected tab, space or one punctuation mark, such as ';'"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum DecimalMark {
    Point = b'.',
    Comma = b',',
}

impl DecimalMark {
    pub(crate) fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    pub(crate) fn char(self) -> char {
        char::from(self as u8)
    }

    pub(crate) fn name(self) -> &'static str {
        if self == Self::Point { "point" } else { "comma" }
    }
}

impl FromStr for DecimalMark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("the choices are point and comma"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

impl DateOrder {
    pub(crate) const ALL: [Self; 3] = [Self::DayFirst, Self::MonthFirst, Self::YearFirst];

    pub(crate) fn name(self) -> &'static str {
        ["dmy", "mdy", "ymd"][self as usize]
    }
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|order| order.name().eq_ignore_ascii_case(text));
        found.ok_or("the choices are dmy, mdy and ymd")
    }
}

/// What the one or two digits after a time's seconds mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fractions {
    /// `.29` is 290 ms.
    Decimal,
    /// `.29` is 29 ms.
    Millis,
}

impl FromStr for Fractions {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "decimal" => Ok(Self::Decimal),
            "ms" => Ok(Self::Millis),
            _ => Err("the choices are decimal and ms"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = &'static str;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        let found = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        found.map(Self).ok_or("expected an encoding, such as utf-8, windows-1251, shift_jis or gbk")
    }
}

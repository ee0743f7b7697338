//! Why an input could not be read, and where.

use std::borrow::Cow;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Position {
    Whole,
    /// Counted from 1.
    Line(u64),
    /// Counted from 0.
    Byte(u64),
    /// Of a table, counted from 1.
    Row(u64),
}

/// An error whose input is not yet named. It is boxed, so that the decoders' results fit in registers.
#[derive(Clone, Debug)]
pub(crate) struct Fault(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    position: Position,
    cause: String,
    is_usage: bool,
    is_skippable: bool,
}

impl Fault {
    #[cold]
    pub fn at(position: Position, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { position, cause: cause.into(), is_usage: false, is_skippable: false }))
    }

    pub fn line(line: u64, cause: impl Into<String>) -> Self {
        Self::at(Position::Line(line), cause)
    }

    pub fn whole(cause: impl Into<String>) -> Self {
        Self::at(Position::Whole, cause)
    }

    /// The input may be sound, but the rules or the options don't fit it.
    pub fn usage(cause: impl Into<String>) -> Self {
        Self(Box::new(Details { position: Position::Whole, cause: cause.into(), is_usage: true, is_skippable: false }))
    }

    /// How a decoder's fork hands back lines that would teach it something. No user sees it.
    pub fn lesson() -> Self {
        Self::whole("these lines must be read in order")
    }

    /// Says that only one record is bad, and that the decoder's window is past it, so `--on-error skip` can go on.
    #[cold]
    pub fn skippable(mut self) -> Self {
        self.0.is_skippable = !self.0.is_usage;
        self
    }

    /// Says that the records after it would fail in the same way.
    pub fn unskippable(mut self) -> Self {
        self.0.is_skippable = false;
        self
    }

    pub fn is_skippable(&self) -> bool {
        self.0.is_skippable
    }

    /// The place and the cause, for a warning.
    pub fn with_place(&self) -> String {
        let cause = &self.0.cause;
        match self.0.position {
            Position::Whole => format!("a record: {cause}"),
            Position::Line(line) => format!("line {line}: {cause}"),
            Position::Row(row) => format!("row {row}: {cause}"),
            Position::Byte(offset) => format!("the record at byte {offset}: {cause}"),
        }
    }

    pub fn named(self, input: &str) -> InputError {
        InputError { input: input.to_owned(), details: self.0 }
    }
}

/// Names the input, the line or byte offset, and the cause.
#[derive(Debug)]
pub struct InputError {
    input: String,
    details: Box<Details>,
}

impl InputError {
    /// Whether the rules or the options are at fault, rather than the input.
    pub fn is_usage(&self) -> bool {
        self.details.is_usage
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (input, cause) = (printable(&self.input), printable(&self.details.cause));
        match self.details.position {
            Position::Whole => write!(f, "{input}: {cause}"),
            Position::Line(line) => write!(f, "{input}, line {line}: {cause}"),
            Position::Row(row) => write!(f, "{input}, row {row}: {cause}"),
            Position::Byte(offset) => write!(f, "{input}, byte {offset}: {cause}"),
        }
    }
}

impl std::error::Error for InputError {}

/// Escapes the characters that would steer a terminal or reorder its text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if steers(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    Cow::Owned(escaped)
}

/// The start of a piece of input, in backquotes, for a message.
pub(crate) fn quote(bytes: impl AsRef<[u8]>) -> String {
    const SHOWN_MAX: usize = 60;
    let bytes = bytes.as_ref();
    let more = if bytes.len() > SHOWN_MAX { "..." } else { "" };
    format!("`{}{more}`", String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN_MAX)]))
}

/// The first few of some names, for a message.
pub(crate) fn list<N: AsRef<[u8]>>(names: impl IntoIterator<Item = N>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(10).map(quote).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

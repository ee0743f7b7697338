//! Rows that are no data: units, comments, totals and closing notes.
//!
//! Nothing here takes a row that could be a damaged event for anything else without a warning.

use super::header::{Header, Roles};
use super::split::Record;
use crate::error::quote;
use crate::text::charset::lenient;
use crate::text::names::loose;
use crate::time;

const TOTALS: [&str; 12] = [
    "total",
    "totals",
    "grandtotal",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
    "average",
    "mean",
    "count",
];
const TIME_UNITS: [&str; 12] = ["", "s", "sec", "seconds", "ms", "us", "µs", "ns", "utc", "hhmmss", "yyyymmdd", "unit"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aside {
    /// A blank row, a comment, or the header again.
    Silent,
    Units,
    Totals,
    /// It is no data if no data follows it.
    Closing,
}

impl Aside {
    pub fn of(record: Record<'_>, header: &Header, roles: Roles, is_first: bool) -> Option<Self> {
        let cell = |column: usize| lenient(if column < record.len() { record.trimmed(column) } else { b"" });
        let mut filled = (0..record.len()).map(cell).filter(|cell| !cell.trim().is_empty());
        let Some(first) = filled.next() else { return Some(Self::Silent) };
        let (is_alone, is_misshapen) = (filled.next().is_none(), header.check_width(record).is_err());
        // The last is how DOS ends a file.
        if is_alone && (first.starts_with("```") || first == "\u{1a}") {
            return Some(Self::Silent);
        }
        let Some(time) = roles.time.map(cell) else { return header.is_repeated_in(record).then_some(Self::Silent) };
        if !is_misshapen && (time::looks(&time).is_some() || time.parse::<f64>().is_ok()) {
            return None;
        }
        let is_remark = first.starts_with("# ") || first.starts_with("//") || (first.starts_with('#') && is_misshapen);
        if is_remark && (is_alone || is_misshapen) || header.is_repeated_in(record) {
            return Some(Self::Silent);
        }
        let has_digits = (0..record.len()).any(|column| record.trimmed(column).iter().any(u8::is_ascii_digit));
        if is_first && !has_digits && !is_misshapen && TIME_UNITS.contains(&loose(&time).as_str()) {
            return Some(Self::Units);
        }
        if is_total(record) {
            return Some(Self::Totals);
        }
        let has_word = first.split(' ').any(|word| word.chars().filter(|c| c.is_alphabetic()).count() >= 3);
        let is_prose = has_word && (first.contains(' ') || ["eof", "end"].contains(&loose(&first).as_str()));
        (is_prose && (is_alone || is_misshapen && time::looks(&time).is_none())).then_some(Self::Closing)
    }

    pub fn warning(self, record: Record<'_>) -> Option<String> {
        let what = match self {
            Self::Silent => return None,
            Self::Units => "units",
            Self::Totals => "totals",
            Self::Closing => "a closing note",
        };
        let first = (0..record.len()).map(|column| record.trimmed(column)).find(|cell| !cell.is_empty())?;
        Some(format!("line {}, which starts with {}, is taken for {what} and passed over", record.line, quote(first)))
    }
}

pub(super) fn is_total(record: Record<'_>) -> bool {
    let first = (0..record.len()).map(|column| record.trimmed(column)).find(|cell| !cell.is_empty());
    first.is_some_and(|cell| TOTALS.contains(&loose(&lenient(cell)).as_str()))
}

/// The cheap test for a row of totals in which the times were summed too, so that it looks like an event.
#[inline(always)]
pub(super) fn starts_with_total(first_word: u64) -> bool {
    const LETTERS: u64 = u64::from_le_bytes(*b"\xDF\xDF\xDF\xDF\xDF\0\0\0");
    first_word & LETTERS == u64::from_le_bytes(*b"TOTAL\0\0\0")
}

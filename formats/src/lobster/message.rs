//! A line of a message file: seconds after midnight, type, order id, size, price in ten-thousandths, and direction.
//! Some files have a seventh column, the market participant.

use followby_kernel::Type;

use super::NAME;
use crate::csv::split::Record;
use crate::error::quote;
use crate::number::{self, Misfit};
use crate::order::Kind;

pub(super) const COLUMNS: [&str; 6] = ["time", "type", "order id", "size", "price", "direction"];
/// What people call each column, in lower case, letters only.
const HEADINGS: [&[&str]; 6] = [
    &["time", "timesec", "seconds", "timestamp"],
    &["type", "eventtype", "event"],
    &["orderid", "id"],
    &["size"],
    &["price"],
    &["direction", "tradedirection"],
];
const DAY_NANOS: i64 = 86_400 * 1_000_000_000;

pub(super) struct Message {
    pub time: i64,
    pub code: i64,
    /// `None` for a cross trade or a halt.
    pub kind: Option<Kind>,
    pub oid: i64,
    pub size: i64,
    pub price_e4: i64,
    pub direction: i64,
}

pub(crate) fn is_header(record: Record<'_>) -> bool {
    let letters =
        |column| record.trimmed(column).iter().filter(|byte| byte.is_ascii_alphabetic()).map(u8::to_ascii_lowercase);
    let is_heading = |column: usize| HEADINGS[column].iter().any(|heading| heading.bytes().eq(letters(column)));
    has_width(record) && (0..COLUMNS.len()).all(is_heading)
}

pub(crate) fn is_message(record: Record<'_>) -> bool {
    parse(record).is_ok()
}

#[inline]
fn has_width(record: Record<'_>) -> bool {
    record.len() >= COLUMNS.len() && record.is_blank_from(COLUMNS.len() + 1)
}

#[cold]
pub(super) fn column_fault(column: usize, cause: String) -> String {
    format!("{NAME}'s {} column: {cause}", COLUMNS[column])
}

#[inline(always)]
fn whole(record: Record<'_>, column: usize) -> Result<i64, String> {
    match record.token(column).plain_long() {
        Some(value) => Ok(value),
        None => record.whole(column, Type::Long).map_err(|cause| column_fault(column, cause)),
    }
}

#[inline(always)]
pub(super) fn parse(record: Record<'_>) -> Result<Message, String> {
    if !has_width(record) {
        return Err(format!("a {NAME} message has {} cells, but this line has {}", COLUMNS.len(), record.len()));
    }
    let misfit =
        |column, expected| column_fault(column, format!("{} is not {expected}", quote(record.trimmed(column))));
    let exactly = || number::scaled(record.text(0).map_err(|_| Misfit::NotANumber)?, 9).map(|(nanos, _)| nanos);
    let time = record.token(0).plain_scaled(9).or_else(|| exactly().ok()).filter(|time| (0..=DAY_NANOS).contains(time));
    let time = time.ok_or_else(|| misfit(0, "a number of seconds within a day"))?;
    let code = whole(record, 1)?;
    let kind = match code {
        1 => Some(Kind::Added),
        2 | 3 => Some(Kind::Cancelled),
        4 => Some(Kind::Executed),
        5 => Some(Kind::Traded),
        6 | 7 => None,
        _ => return Err(misfit(1, "one of 1 to 7")),
    };
    let message = Message {
        time,
        code,
        kind,
        oid: whole(record, 2)?,
        size: whole(record, 3)?,
        price_e4: whole(record, 4)?,
        direction: whole(record, 5)?,
    };
    if kind.is_some() && message.direction.unsigned_abs() != 1 {
        return Err(misfit(5, "1 or -1"));
    }
    Ok(message)
}

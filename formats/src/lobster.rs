//! LOBSTER message files, seen as `OrderEvent`s: as delivered, or saved again with a header.
//!
//! The columns are seconds after midnight, type, order id, size, price in ten-thousandths, and direction. Some files
//! have a seventh, the market participant, which is ignored.

use std::path::Path;

use followby_kernel::{Type, word};
use jiff::civil::Date;

use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::csv::split::{Record, Splitter};
use crate::error::{Fault, quote};
use crate::number::{self, Misfit};
use crate::order::{self, Kind, OrderEvent, OrderWriter};
use crate::reader::Decoder;
use crate::source::Window;
use crate::time::feed_midnight;

pub(crate) const NAME: &str = "LOBSTER";
const COLUMNS: [&str; 6] = ["time", "type", "order id", "size", "price", "direction"];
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

struct Message {
    time: i64,
    /// `None` for a cross trade or a halt.
    kind: Option<Kind>,
    oid: i64,
    size: i64,
    price_e4: i64,
    direction: i64,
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
fn column_fault(column: usize, cause: String) -> String {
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
fn parse(record: Record<'_>) -> Result<Message, String> {
    if !has_width(record) {
        return Err(format!("a {NAME} message has {} cells, but this line has {}", COLUMNS.len(), record.len()));
    }
    let misfit =
        |column, expected| column_fault(column, format!("{} is not {expected}", quote(record.trimmed(column))));
    let exactly = || number::scaled(record.text(0).map_err(|_| Misfit::NotANumber)?, 9).map(|(nanos, _)| nanos);
    let time = record.token(0).plain_scaled(9).or_else(|| exactly().ok()).filter(|time| (0..=DAY_NANOS).contains(time));
    let time = time.ok_or_else(|| misfit(0, "a number of seconds within a day"))?;
    let kind = match whole(record, 1)? {
        1 => Some(Kind::Added),
        2 | 3 => Some(Kind::Cancelled),
        4 => Some(Kind::Executed),
        5 => Some(Kind::Traded),
        6 | 7 => None,
        _ => return Err(misfit(1, "one of 1 to 7")),
    };
    let message = Message {
        time,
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

/// The symbol in a file's name, and whether the name has LOBSTER's own form, `SYMBOL_DATE_...`.
fn symbol_in(path: &Path) -> Option<(String, bool)> {
    let stem = path.file_stem()?.to_string_lossy();
    let mut parts = stem.split('_');
    let symbol = parts.next().filter(|symbol| !symbol.is_empty())?;
    Some((symbol.to_owned(), parts.next().is_some_and(|date| date.parse::<Date>().is_ok())))
}

pub(crate) struct Lobster {
    splitter: Splitter,
    writer: OrderWriter,
    midnight: i64,
    symbol: Option<String>,
}

impl Lobster {
    pub fn new(
        splitter: Splitter,
        path: Option<&Path>,
        catalog: &Catalog,
        options: &ReadOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Fault> {
        let writer = OrderWriter::new(catalog, NAME)?;
        let found = path.and_then(symbol_in);
        if writer.writes_symbol() && !matches!(found, Some((_, true))) {
            let sym = found.as_ref().map_or("null, and equals nothing".to_owned(), |(symbol, _)| quote(symbol));
            warnings.push(format!(
                "{NAME}'s symbol comes from a file name such as AMZN_2012-06-21_message.csv; here `sym` is {sym}"
            ));
        }
        Ok(Self { splitter, writer, midnight: feed_midnight(options)?, symbol: found.map(|(symbol, _)| symbol) })
    }
}

impl Decoder for Lobster {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        let symbol = self.symbol.as_ref().and_then(|text| word::short_text(text.as_bytes()));
        let long_symbol = self.symbol.as_deref().filter(|_| symbol.is_none());
        while !chunk.is_full()
            && let Some(record) = self.splitter.next(window)?
        {
            let message = match parse(record) {
                Ok(message) => message,
                Err(_) if record.is_blank_from(0) => continue,
                Err(cause) => return Err(Fault::line(record.line, cause)),
            };
            let time = self.midnight + message.time;
            let Some(kind) = message.kind else {
                chunk.add_unused(time);
                continue;
            };
            let (price, qty, side) =
                (Some(order::price(message.price_e4)), Some(message.size), Some(message.direction as i32));
            let event = OrderEvent { time, symbol, kind, oid: message.oid, price, qty, side };
            match long_symbol {
                None => self.writer.write(chunk, event),
                Some(text) => self
                    .writer
                    .write_with_symbol(chunk, event, text)
                    .map_err(|error| Fault::whole(error.to_string()))?,
            }
        }
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        self.writer.supplies(ty)
    }
}

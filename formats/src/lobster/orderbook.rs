//! LOBSTER's orderbook file. A row has four cells for each level: the ask, its size, the bid and its size.

use std::sync::Arc;

use followby_kernel::{RecordWriter, Schema, Type};

use super::NAME;
use super::message::parse;
use super::names::{self, MESSAGE, ORDERBOOK};
use super::sibling::{self, Sibling};
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::csv::split::{Record, Splitter};
use crate::error::Fault;
use crate::feed::Declared;
use crate::format::{Format, Probe};
use crate::order::{SCALE_E4, Top};
use crate::reader::Decoder;
use crate::source::Window;
use crate::time::feed_midnight;

const CELLS: [(&str, Type); 4] =
    [("ask", Type::Double), ("ask_size", Type::Long), ("bid", Type::Double), ("bid_size", Type::Long)];
/// What the type has where no file is at hand.
pub(super) const USUAL_LEVELS: usize = 10;
const LEVELS_MAX: usize = 200;
/// With a sign, the price of a level that has no orders.
const EMPTY_PRICE: u64 = 9_999_999_999;

pub(super) fn schema(levels: usize) -> Schema {
    let cells = (1..=levels).flat_map(|level| CELLS.map(|(name, ty)| (format!("{name}_{level}"), ty)));
    Schema::new("LobsterBook", [("sym".to_owned(), Type::Text)].into_iter().chain(cells))
}

/// The price and the size that start at this column, unless the level is empty.
fn quote_at(record: Record<'_>, column: usize) -> Result<Option<(i64, i64)>, String> {
    let whole = |column: usize| {
        let exactly = || record.whole(column, Type::Long).map_err(|cause| format!("column {}: {cause}", column + 1));
        record.token(column).plain_long().map_or_else(exactly, Ok)
    };
    let quote = (whole(column)?, whole(column + 1)?);
    Ok((quote.0.unsigned_abs() != EMPTY_PRICE).then_some(quote))
}

fn check_width(record: Record<'_>, levels: usize) -> Result<(), String> {
    match levels * CELLS.len() {
        cells if record.len() < cells => {
            Err(format!("a row of the book has {cells} cells, but this has {}", record.len()))
        }
        _ => Ok(()),
    }
}

pub(super) fn top(record: Record<'_>) -> Result<Top, String> {
    check_width(record, 1)?;
    Ok(Top { ask: quote_at(record, 0)?, bid: quote_at(record, 2)? })
}

/// Rows of whole numbers could be anything, so the file's name must say what they are.
pub(crate) fn recognise(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    if !names::has(probe.path.as_deref(), ORDERBOOK)
        || probe.options.reference.is_some()
        || probe.options.event_type.is_some()
    {
        return Ok(None);
    }
    let found = probe.source.scan_until(|window| {
        let Some(separator) = sibling::separator(window) else { return Ok(None) };
        let mut splitter = Splitter::new(separator);
        let Ok(first) = splitter.next(&mut { *window }) else { return Ok(Some(None)) };
        Ok(first.map(|first| {
            let levels = first.len() / CELLS.len();
            let is_book = first.len() % CELLS.len() == 0
                && (1..=LEVELS_MAX).contains(&levels)
                && (0..first.len()).step_by(2).all(|column| quote_at(first, column).is_ok());
            is_book.then_some(OrderbookFile { separator, levels })
        }))
    })?;
    Ok(found.flatten().map(|file| Box::new(file) as _))
}

#[derive(Clone, Copy)]
struct OrderbookFile {
    separator: u8,
    levels: usize,
}

impl Format for OrderbookFile {
    fn name(&self) -> &'static str {
        "LOBSTER orderbook"
    }

    fn offered(&self) -> Vec<Schema> {
        vec![schema(self.levels)]
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        let path = probe.path.as_deref();
        let declared = Declared::find(catalog, NAME, &schema(LEVELS_MAX))?;
        let (symbol, doubt) = names::symbol(path);
        let reads_symbol = declared.iter().flat_map(Declared::read_fields).any(|(_, index)| index == 0);
        probe.warnings.extend(doubt.filter(|_| reads_symbol));
        let messages = names::sibling(path, ORDERBOOK, MESSAGE).map(|path| Sibling::open(&path)).transpose()?;
        if messages.is_none() {
            probe.warnings.push(format!(
                "its times are in the `{MESSAGE}` file of the same name, which is not beside it; \
                 each row's line stands for its time"
            ));
        }
        Ok(Box::new(Orderbook {
            splitter: Splitter::new(self.separator),
            levels: self.levels,
            declared,
            symbol,
            midnight: feed_midnight(&probe.options)?,
            messages,
        }))
    }
}

struct Orderbook {
    splitter: Splitter,
    levels: usize,
    declared: Option<Declared>,
    symbol: Option<String>,
    midnight: i64,
    messages: Option<Sibling>,
}

fn set_cell(event: &mut RecordWriter<'_>, position: usize, record: Record<'_>, column: usize) -> Result<(), String> {
    match quote_at(record, column & !1)? {
        Some((px, _)) if column.is_multiple_of(2) => event.set_double(position, px as f64 / SCALE_E4),
        Some((_, size)) => event.set_long(position, size),
        None => {}
    }
    Ok(())
}

impl Decoder for Orderbook {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() {
            let Some(record) = self.splitter.next(window)? else {
                self.messages.take_if(|_| window.is_last).into_iter().for_each(|it| it.finish(&mut chunk.warnings));
                break;
            };
            if record.is_blank_from(0) {
                continue;
            }
            let time = self.midnight
                + match &mut self.messages {
                    Some(messages) => messages.row(record.line, parse)?.time,
                    None => record.line as i64,
                };
            let fault = |cause| Fault::line(record.line, cause).skippable();
            check_width(record, self.levels).map_err(fault)?;
            let Some(declared) = &self.declared else {
                chunk.add_unused(time);
                continue;
            };
            let added = chunk.add(declared.ty, time, |event| {
                declared.read_fields().try_for_each(|(position, index)| match (index.checked_sub(1), &self.symbol) {
                    (None, Some(symbol)) => event.set_text(position, symbol).map_err(|error| error.to_string()),
                    (Some(column), _) if column < self.levels * CELLS.len() => {
                        set_cell(event, position, record, column)
                    }
                    _ => Ok(()),
                })
            });
            added.map_err(fault)?;
        }
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        self.declared.as_ref().is_some_and(|declared| declared.ty == ty)
    }
}

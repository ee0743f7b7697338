//! LOBSTER message files, as delivered or saved again with a header: `OrderEvent`s, cross trades and halts.

mod message;
mod names;
pub(crate) mod orderbook;
mod sibling;

use std::path::Path;

use foldhash::HashMap;
use followby_kernel::{Schema, Type, word};

use self::message::{COLUMNS, Message, column_fault, parse};
pub(crate) use self::message::{is_header, is_message};
pub(crate) use self::names::companion;
use self::sibling::Sibling;
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::csv::split::{Record, Splitter};
use crate::error::Fault;
use crate::feed::Declared;
use crate::order::{Details, Kind, OrderEvent, OrderWriter, SCALE_E4, Top, order_event_schema};
use crate::reader::Decoder;
use crate::source::Window;
use crate::time::feed_midnight;

pub(crate) const NAME: &str = "LOBSTER";
/// A file of no more levels than this leaves out much of the order flow.
const SHALLOW_LEVELS_MAX: u32 = 10;

const DELETED: i64 = 3;
const CROSS: i64 = 6;

pub(crate) fn schemas() -> Vec<Schema> {
    vec![order_event_schema(), cross_schema(), halt_schema()]
}

/// Those of the message file and of the orderbook file.
pub(crate) fn all_schemas() -> Vec<Schema> {
    [schemas(), vec![orderbook::schema(orderbook::USUAL_LEVELS)]].concat()
}

fn cross_schema() -> Schema {
    Schema::new("LobsterCross", [("sym", Type::Text), ("price", Type::Double), ("qty", Type::Long)])
}

fn halt_schema() -> Schema {
    Schema::new("LobsterHalt", [("sym", Type::Text), ("state", Type::Text)])
}

pub(crate) struct Lobster {
    splitter: Splitter,
    events: Events,
    /// Open only if a rule reads the best prices.
    orderbook: Option<Sibling>,
}

struct Events {
    writer: OrderWriter,
    crosses: Option<Declared>,
    halts: Option<Declared>,
    midnight: i64,
    symbol: Option<String>,
    /// The symbol's word, unless it is null or some text may be too long for one.
    symbol_word: Option<u64>,
    has_long_text: bool,
    /// The shares left of each order, if a rule reads them.
    remaining: HashMap<i64, i64>,
}

impl Lobster {
    pub fn new(
        splitter: Splitter,
        path: Option<&Path>,
        catalog: &Catalog,
        options: &ReadOptions,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Fault> {
        let writer = OrderWriter::new(catalog, NAME, SCALE_E4)?;
        let (symbol, doubt) = names::symbol(path);
        warnings.extend(doubt.filter(|_| writer.reads_symbol()));
        if let Some(levels @ ..=SHALLOW_LEVELS_MAX) = names::levels(path).filter(|_| writer.is_used()) {
            warnings.push(format!(
                "a level-{levels} {NAME} file omits orders away from the top of the book: \
                 an order may be cancelled or executed with no add, or added and never end"
            ));
        }
        let orderbook = names::sibling(path, names::MESSAGE, names::ORDERBOOK).filter(|_| writer.reads_top());
        if writer.reads_top() && orderbook.is_none() {
            warnings.push(format!(
                "`bid`, `ask` and their sizes are null: they come from the `{}` file of the same name, \
                 which is not beside this one",
                names::ORDERBOOK
            ));
        }
        let symbol_word = symbol.as_ref().and_then(|text| word::short_text(text.as_bytes()));
        let events = Events {
            writer,
            crosses: Declared::find(catalog, NAME, &cross_schema())?,
            halts: Declared::find(catalog, NAME, &halt_schema())?,
            midnight: feed_midnight(options)?,
            has_long_text: writer.reads_owner() || symbol.is_some() && symbol_word.is_none(),
            symbol,
            symbol_word,
            remaining: HashMap::default(),
        };
        Ok(Self { splitter, events, orderbook: orderbook.map(|path| Sibling::open(&path)).transpose()? })
    }
}

impl Events {
    #[inline(always)]
    fn take(&mut self, record: Record<'_>, top: &Top, chunk: &mut Chunk) -> Result<(), String> {
        let message = parse(record)?;
        let time = self.midnight + message.time;
        let Some(kind) = message.kind else { return self.write_other(message, time, chunk) };
        let (price, side) = (Some(self.writer.price(message.price_e4)), Some(message.direction as i32));
        let event = OrderEvent { time, kind, oid: message.oid, price, qty: Some(message.size), side };
        if !self.has_long_text && !self.writer.reads_details() {
            self.writer.write(chunk, self.symbol_word, event, None);
            return Ok(());
        }
        self.write_detailed(
            record,
            message.code,
            event,
            Details { px: Some(message.price_e4), top: *top, ..Details::default() },
            chunk,
        )
    }

    #[inline(never)]
    fn write_detailed(
        &mut self,
        record: Record<'_>,
        code: i64,
        event: OrderEvent,
        details: Details<'_>,
        chunk: &mut Chunk,
    ) -> Result<(), String> {
        let has_owner = self.writer.reads_owner() && record.len() > COLUMNS.len();
        let owner = has_owner.then(|| record.text(COLUMNS.len())).transpose()?.filter(|it| !["", "null"].contains(it));
        let remaining = if self.writer.reads_remaining() { self.remaining(code, event) } else { None };
        let details = Details { owner, remaining, ..details };
        if self.has_long_text {
            self.writer.write_with_text(chunk, self.symbol.as_deref(), event, &details);
        } else {
            self.writer.write(chunk, self.symbol_word, event, Some(&details));
        }
        Ok(())
    }

    fn remaining(&mut self, code: i64, event: OrderEvent) -> Option<i64> {
        let left = match event.kind {
            Kind::Traded => return None,
            Kind::Added => event.qty?,
            _ if code == DELETED => 0,
            _ => self.remaining.get(&event.oid)?.saturating_sub(event.qty?).max(0),
        };
        match left {
            0 => self.remaining.remove(&event.oid),
            _ => self.remaining.insert(event.oid, left),
        };
        Some(left)
    }

    #[cold]
    fn write_other(&self, message: Message, time: i64, chunk: &mut Chunk) -> Result<(), String> {
        let is_cross = message.code == CROSS;
        let Some(declared) = (if is_cross { &self.crosses } else { &self.halts }) else {
            chunk.add_unused(time);
            return Ok(());
        };
        let state = match message.price_e4 {
            _ if is_cross => None,
            -1 => Some("halted"),
            0 => Some("quoting"),
            1 => Some("trading"),
            other => return Err(column_fault(4, format!("`{other}` is not -1, 0 or 1, as a halt's must be"))),
        };
        chunk.add(declared.ty, time, |event| {
            for (position, index) in declared.read_fields() {
                match (index, if index == 0 { self.symbol.as_deref() } else { state }) {
                    (_, Some(text)) => event.set_text(position, text).map_err(|error| error.to_string())?,
                    (0, None) => {}
                    (1, None) => event.set_double(position, self.writer.price(message.price_e4)),
                    (_, None) => event.set_long(position, message.size),
                }
            }
            Ok(())
        })
    }
}

impl Decoder for Lobster {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        let mut top = Top::default();
        while !chunk.is_full() {
            let Some(record) = self.splitter.next(window)? else {
                self.orderbook.take_if(|_| window.is_last).into_iter().for_each(|it| it.finish(&mut chunk.warnings));
                break;
            };
            if let Some(orderbook) = self.orderbook.as_mut().filter(|_| !record.is_blank_from(0)) {
                top = orderbook.row(record.line, orderbook::top)?;
            }
            if let Err(cause) = self.events.take(record, &top, chunk)
                && !record.is_blank_from(0)
            {
                return Err(Fault::line(record.line, cause).skippable());
            }
        }
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        let Events { writer, crosses, halts, .. } = &self.events;
        writer.supplies(ty) || [crosses, halts].into_iter().flatten().any(|declared| declared.ty == ty)
    }
}

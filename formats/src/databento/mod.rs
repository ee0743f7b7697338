//! Databento's DBN, versions 1 to 3: each record as an event of its own type, and MBO records as `OrderEvent`s too.

mod records;
mod stream;
mod symbols;
mod view;

use std::mem::offset_of;
use std::sync::Arc;

use dbn::{InstrumentDefMsg, RType, RecordHeader, SymbolMappingMsg, rtype};
use followby_kernel::{ByteOrder, Schema};

pub(crate) use self::stream::starts;
use self::stream::{Item, Stream};
use self::symbols::Symbols;
use self::view::View;
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::{Fault, Position};
use crate::feed::Tally;
use crate::feed::wire::{MessageType, Messages, at, padded_text};
use crate::format::{Format, Probe};
use crate::order::{OrderWriter, order_event_schema};
use crate::reader::Decoder;
use crate::source::Window;

const NAME: &str = "DBN";
const SCALE: f64 = dbn::FIXED_PRICE_SCALE as f64;
/// Samples of the book. Their `ts_event` is that of the last trade, which may be long past.
const SAMPLED: [u8; 4] = [rtype::BBO_1S, rtype::BBO_1M, rtype::CBBO_1S, rtype::CBBO_1M];

fn schemas_of(is_wanted: impl Fn(u8) -> bool) -> Vec<Schema> {
    let types = records::types();
    let own = types.iter().filter(|ty| ty.codes.iter().any(|&code| is_wanted(code))).map(MessageType::schema);
    is_wanted(rtype::MBO).then(order_event_schema).into_iter().chain(own).collect()
}

pub(crate) fn schemas() -> Vec<Schema> {
    schemas_of(|_| true)
}

pub(crate) struct DbnFile;

impl Format for DbnFile {
    fn name(&self) -> &'static str {
        NAME
    }

    fn offered(&self) -> Vec<Schema> {
        schemas()
    }

    fn schemas(&mut self, probe: &mut Probe, sample_len: u64) -> Result<Vec<Schema>, Fault> {
        let (mut stream, mut is_seen) = (Stream::default(), [false; 256]);
        let scanned = probe.source.scan_until(|window| {
            loop {
                match stream.next(window) {
                    Ok(Some(Item::Record(record))) => is_seen[usize::from(record[1])] = true,
                    Ok(Some(Item::Metadata(metadata))) => {
                        metadata.schema.inspect(|&schema| is_seen[RType::from(schema) as usize] = true);
                    }
                    Ok(None) => return Ok((window.offset > sample_len).then_some(())),
                    Err(fault) if fault.is_skippable() => {}
                    Err(fault) => return Err(fault),
                }
            }
        });
        // Unless it hides the types, a fault can wait until the events before it have been read.
        let schemas = schemas_of(|code| is_seen[usize::from(code)]);
        if schemas.is_empty() { scanned.map(|_| schemas) } else { Ok(schemas) }
    }

    fn decoder(&mut self, _: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        let types = records::types();
        let mut received_offsets = [None; 256];
        for ty in &types {
            ty.codes.iter().for_each(|&code| received_offsets[usize::from(code)] = ty.offset_of("ts_recv"));
        }
        let events = Events {
            messages: Messages::new(catalog, NAME, &types, ByteOrder::Little)?,
            received_offsets,
            symbols: Symbols::default(),
            view: View::new(OrderWriter::new(catalog, NAME, SCALE)?),
            time: 0,
            has_written: false,
            unknown: Tally::default(),
        };
        Ok(Box::new(Dbn { stream: Stream::default(), events, schema: None }))
    }
}

struct Header {
    code: u8,
    publisher: u16,
    instrument: u32,
    time: i64,
    /// When Databento received the record, which is what its symbols go by.
    received: u64,
}

impl Header {
    fn is_mbo(&self) -> bool {
        self.code == rtype::MBO
    }
}

struct Events {
    messages: Messages,
    /// Where each type of record has its `ts_recv`.
    received_offsets: [Option<usize>; 256],
    symbols: Symbols,
    view: View,
    /// The last record's.
    time: i64,
    /// Some record was of a type that rules read.
    has_written: bool,
    unknown: Tally,
}

impl Events {
    fn header(&mut self, record: &[u8], is_known: bool) -> Header {
        let code = record[offset_of!(RecordHeader, rtype)];
        let stamp = |offset| i64::try_from(u64::from_le_bytes(at(record, offset))).ok();
        let happened = stamp(offset_of!(RecordHeader, ts_event));
        let received = self.received_offsets[usize::from(code)].filter(|_| is_known).and_then(stamp);
        let time = if SAMPLED.contains(&code) { received.or(happened) } else { happened.or(received) };
        self.time = time.filter(|_| is_known).unwrap_or(self.time);
        Header {
            code,
            publisher: u16::from_le_bytes(at(record, offset_of!(RecordHeader, publisher_id))),
            instrument: u32::from_le_bytes(at(record, offset_of!(RecordHeader, instrument_id))),
            time: self.time,
            received: received.unwrap_or(self.time) as u64,
        }
    }

    fn take(&mut self, record: &[u8], offset: u64, chunk: &mut Chunk) -> Result<(), String> {
        let code = record[offset_of!(RecordHeader, rtype)];
        let fault = |cause: &str| format!("in a record of type {code:#04x}, {cause}");
        let len = self.messages.len_of(code);
        if let Some(len) = len.filter(|&len| record.len() < len) {
            return Err(stream::too_short(record, len));
        }
        let header = self.header(record, len.is_some());
        self.view.settle(Some((&header, record)), chunk);
        let symbol_offset = match code {
            rtype::SYMBOL_MAPPING => Some(offset_of!(SymbolMappingMsg, stype_out_symbol)),
            rtype::INSTRUMENT_DEF if !self.symbols.is_mapped(header.instrument, header.received) => {
                Some(offset_of!(InstrumentDefMsg, raw_symbol))
            }
            _ => None,
        };
        if let Some(offset) = symbol_offset {
            let symbol = padded_text(&record[offset..][..dbn::SYMBOL_CSTR_LEN]);
            let symbol = symbol.map_err(|_| fault("its symbol is not ASCII"))?;
            symbol.inspect(|symbol| self.symbols.name(header.instrument, symbol));
        }
        let (writer, is_viewed) = (self.messages.writer(code), header.is_mbo() && self.view.writer.is_used());
        let mut is_used = writer.is_some();
        if is_used || is_viewed {
            self.has_written = true;
            let has_instrument = !matches!(code, rtype::SYSTEM | rtype::ERROR);
            let symbol = has_instrument.then(|| self.symbols.get(header.instrument, header.received));
            if let Some(writer) = writer {
                writer.write(chunk, header.time, record, symbol).map_err(|cause| fault(&cause))?;
            }
            is_used |= is_viewed && self.view.take(&header, record, symbol.unwrap_or_default(), chunk);
        }
        if len.is_none() {
            // Its time may be no time at all, so it leaves the clock alone.
            self.unknown.add(1, || format!("byte {offset}"));
        } else if !is_used {
            chunk.add_unused(header.time);
        }
        Ok(())
    }
}

struct Dbn {
    stream: Stream,
    events: Events,
    /// What the metadata says that the records are.
    schema: Option<dbn::Schema>,
}

impl Dbn {
    fn finish(&mut self, chunk: &mut Chunk) {
        let Events { messages, view, unknown, symbols, has_written, .. } = &mut self.events;
        view.settle(None, chunk);
        unknown.report("record", "of an unknown type passed over", &mut chunk.warnings);
        if let Some(instrument) = symbols.unnamed.take() {
            chunk
                .warnings
                .push(format!("the file gives no symbol for instrument {instrument}, so `sym` is that number"));
        }
        let is_awaited = view.writer.is_used() || messages.are_used();
        if let Some(schema) = self.schema.take().filter(|_| is_awaited && !*has_written) {
            chunk.warnings.push(format!("no record of this `{schema}` file is of a type that the rules read"));
        }
    }
}

impl Decoder for Dbn {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() {
            let offset = window.offset;
            let fault = |cause| Fault::at(Position::Byte(offset), cause);
            match self.stream.next(window)? {
                Some(Item::Record(record)) => {
                    self.events.take(record, offset, chunk).map_err(|cause| fault(cause).skippable())?;
                }
                Some(Item::Metadata(metadata)) => {
                    self.schema = metadata.schema;
                    self.events.symbols.reset(&metadata).map_err(Fault::whole)?;
                }
                None if window.is_last => {
                    self.finish(chunk);
                    break;
                }
                None => break,
            }
        }
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        self.events.view.writer.supplies(ty) || self.events.messages.supplies(ty)
    }
}

//! Fills chunks from an input.
//!
//! A reader waits for more bytes only when it has no whole record left. All that precedes a fault is delivered first.

mod live;

use std::sync::Arc;

use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{Fault, InputError, Position, printable};
use crate::format::Probe;
use crate::input::Input;
use crate::skip::Skips;
use crate::source::{Source, Window};
use crate::stop::Stop;
use crate::stretch::{self, Cutter, Joiner};
use crate::timing::{Calendar, Conductor, Direction, Stage};

/// One format's way from bytes to events.
pub(crate) trait Decoder: Send {
    /// Decodes whole records until the chunk is full or none is left. In the last window, part of a record is a fault.
    ///
    /// After a fault that is marked [`Fault::skippable`], this may be called again.
    fn decode(&mut self, _window: &mut Window<'_>, _chunk: &mut Chunk) -> Result<(), Fault> {
        unreachable!("a decoder takes windows unless it reads for itself")
    }

    /// Whether it has `fill` in place of `decode`, since it maps or seeks, or a library reads for it.
    fn reads_for_itself(&self) -> bool {
        false
    }

    /// Adds some events, unless the input has ended.
    fn fill(&mut self, _source: &mut Source, _chunk: &mut Chunk, _skips: &mut Skips) -> Result<(), Fault> {
        unreachable!("only a decoder that reads for itself is asked")
    }

    /// How many of the input's bytes it has decoded, unless the source knows.
    fn progress(&self) -> Option<u64> {
        None
    }

    /// Says that earlier events are not wanted, so that it may pass over them.
    fn skip_before(&mut self, _time: i64) {}

    /// Goes on with another catalog's types. After a fault, it is as it was.
    fn rebind(&mut self, _catalog: &Arc<Catalog>, _options: &ReadOptions) -> Result<(), Fault> {
        Err(Fault::usage("its format cannot take other types while it is open"))
    }

    /// Whether the input could hold events of this type.
    fn supplies(&self, ty: usize) -> bool;

    /// A decoder for any later run of whole lines, which this one then never sees. Where a line would teach it something,
    /// or needs something from an earlier line that it hasn't seen, it must fault or warn. See `stretch.rs`.
    fn fork(&self) -> Option<Box<dyn Decoder>> {
        None
    }
}

pub struct Reader {
    name: String,
    len: Option<u64>,
    /// An empty input has none.
    format: Option<&'static str>,
    input: Decoding,
    /// There only if the options pick or reorder events.
    stage: Option<Box<Stage>>,
    /// For the merge that this reader leads.
    pub(crate) conductor: Option<Box<Conductor>>,
    direction: Direction,
    warnings: Vec<String>,
    /// Held back until the events before it have been played.
    fault: Option<Fault>,
    has_ended: bool,
}

/// An input's events, in its own order.
pub(crate) struct Decoding {
    source: Source,
    decoder: Option<Box<dyn Decoder>>,
    skips: Skips,
    pub stop: Stop,
    /// `fill_at_hand` has found no whole record.
    is_starved: bool,
}

type Opened = (&'static str, Box<dyn Decoder>);

impl Reader {
    /// Reads as far as it takes to recognise the format.
    pub fn new(input: Input, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<Self, InputError> {
        let (name, len, stop) = (input.name.clone(), input.len, input.stop.clone());
        let (Probe { source, warnings, .. }, format) = open(input, catalog, options).map_err(|it| it.named(&name))?;
        let (format, decoder) = format.unzip();
        let (order, calendar) = (&options.order, Calendar::new(options, format.unwrap_or_default()));
        Ok(Self {
            name,
            len: len.filter(|_| order.speed.is_none()),
            format,
            input: Decoding { source, decoder, skips: Skips::new(options.on_error), stop, is_starved: false },
            stage: order.needs_stage().then(|| Box::new(Stage::new(order, calendar.clone(), catalog))),
            conductor: Conductor::new(order, calendar).map(Box::new),
            direction: Direction::default(),
            warnings,
            fault: None,
            has_ended: false,
        })
    }

    /// The name of the format, unless the input is empty.
    pub fn format(&self) -> Option<&'static str> {
        self.format
    }

    /// The input's size in bytes, if it is a plain file. One that is paced is as live as a pipe, and has none.
    pub fn size(&self) -> Option<u64> {
        self.len
    }

    /// Whether its events come by the wall clock.
    pub fn is_paced(&self) -> bool {
        self.conductor.as_ref().is_some_and(|conductor| conductor.is_paced())
    }

    pub fn bytes_decoded(&self) -> u64 {
        let own = self.input.decoder.as_ref().and_then(|decoder| decoder.progress());
        own.unwrap_or_else(|| self.input.source.progress())
    }

    /// Whether the input could hold events of the catalog's type at this position.
    pub fn supplies(&self, ty: usize) -> bool {
        self.input.decoder.as_ref().is_none_or(|decoder| decoder.supplies(ty))
    }

    /// Takes apart a reader that has given no events yet, if several threads can decode its input at once.
    pub fn split(self) -> Result<(Cutter, Joiner), Box<Self>> {
        match self.input.decoder {
            Some(decoder) if self.stage.is_none() && self.conductor.is_none() && decoder.fork().is_some() => {
                Ok(stretch::split(self.name, self.input.source, decoder, self.input.skips, self.warnings))
            }
            _ => Err(Box::new(self)),
        }
    }

    /// Adds the next events to the chunk. `false` means that there were none, and that the input has ended.
    /// Warnings that precede a fault come first, perhaps with no events.
    pub fn fill(&mut self, chunk: &mut Chunk) -> Result<bool, InputError> {
        chunk.begin_fill();
        let earlier_warnings = chunk.warnings.len();
        chunk.warnings.append(&mut self.warnings);
        if !self.has_ended {
            self.fault = self.decode(chunk).err();
            self.has_ended = self.fault.is_some() || !chunk.has_grown();
        }
        for warning in &mut chunk.warnings[earlier_warnings..] {
            *warning = printable(&format!("{}: {warning}", self.name)).into_owned();
        }
        if chunk.has_grown() || self.fault.is_some() && chunk.warnings.len() > earlier_warnings {
            return Ok(true);
        }
        self.fault.take().map_or(Ok(false), |fault| Err(fault.named(&self.name)))
    }

    fn decode(&mut self, chunk: &mut Chunk) -> Result<(), Fault> {
        if let Some(stage) = &mut self.stage {
            return stage.fill(&mut self.input, chunk);
        }
        if self.direction.is_settled() {
            return self.input.decode(chunk, true);
        }
        let seen = chunk.times().count();
        let result = self.input.decode(chunk, true);
        self.direction.watch(chunk.times().skip(seen));
        chunk.warnings.extend(self.direction.warning(!chunk.has_grown()));
        result
    }
}

impl Decoding {
    /// If it may wait, it adds nothing only once the input has ended.
    pub fn decode(&mut self, chunk: &mut Chunk, may_wait: bool) -> Result<(), Fault> {
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        if decoder.reads_for_itself() {
            return if may_wait { decoder.fill(&mut self.source, chunk, &mut self.skips) } else { Ok(()) };
        }
        loop {
            while let Err(fault) = self.source.scan(|window| decoder.decode(window, chunk)) {
                self.skips.pass(fault, chunk)?;
            }
            if chunk.has_grown() || self.source.has_ended() || !may_wait {
                return Ok(());
            }
            self.source.read_more()?;
        }
    }

    /// As `decode`, but for one record if the format allows it, whose place it then gives.
    pub fn decode_one(&mut self, chunk: &mut Chunk, may_wait: bool) -> (Result<(), Fault>, Position) {
        if self.decoder.as_ref().is_none_or(|decoder| decoder.reads_for_itself()) {
            return (self.decode(chunk, may_wait), Position::Whole);
        }
        let offset = self.source.scan(|window| window.offset);
        chunk.take_just_one();
        let result = self.decode(chunk, may_wait);
        let line = self.source.scan(|window| window.line);
        (result, if line > 1 { Position::Line(line - 1) } else { Position::Byte(offset) })
    }

    pub fn skip_before(&mut self, time: i64) {
        self.decoder.iter_mut().for_each(|decoder| decoder.skip_before(time));
    }
}

fn open(input: Input, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(Probe, Option<Opened>), Fault> {
    catalog.chosen(options)?;
    let (mut probe, format) = input.recognised(options)?;
    let Some(mut format) = format else { return Ok((probe, None)) };
    if options.reference.is_some() && !format.holds_tables() {
        return Err(Fault::whole(format!("this is {}, but a table's rows are CSV or JSON Lines", format.name())));
    }
    let decoder = format.decoder(&mut probe, catalog)?;
    Ok((probe, Some((format.name(), decoder))))
}

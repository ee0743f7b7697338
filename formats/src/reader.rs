//! Fills chunks from an input.
//!
//! A reader waits for more bytes only when it has no whole record left. All that precedes a fault is delivered first.

use std::sync::Arc;

use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{Fault, InputError, printable};
use crate::format::Probe;
use crate::input::Input;
use crate::skip::Skips;
use crate::source::{Source, Window};
use crate::stretch::{self, Cutter, Joiner};

/// One format's way from bytes to events.
pub(crate) trait Decoder: Send {
    /// Decodes whole records until the chunk is full or none is left. In the last window, part of a record is a fault.
    ///
    /// After a fault that is marked [`Fault::skippable`], this may be called again.
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault>;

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
    source: Source,
    /// The format's name and decoder. An empty input has none.
    format: Option<Opened>,
    warnings: Vec<String>,
    /// Held back until the events before it have been played.
    fault: Option<Fault>,
    skips: Skips,
    has_ended: bool,
}

type Opened = (&'static str, Box<dyn Decoder>);

impl Reader {
    /// Reads as far as it takes to recognise the format.
    pub fn new(input: Input, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<Self, InputError> {
        let (name, len) = (input.name.clone(), input.len);
        let (Probe { source, warnings, .. }, format) = open(input, catalog, options).map_err(|it| it.named(&name))?;
        Ok(Self {
            name,
            len,
            source,
            format,
            warnings,
            fault: None,
            skips: Skips::new(options.on_error),
            has_ended: false,
        })
    }

    /// The name of the format, unless the input is empty.
    pub fn format(&self) -> Option<&'static str> {
        self.format.as_ref().map(|(name, _)| *name)
    }

    /// The input's size in bytes, if it is a plain file.
    pub fn size(&self) -> Option<u64> {
        self.len
    }

    pub fn bytes_decoded(&self) -> u64 {
        self.source.progress()
    }

    /// Whether the input could hold events of the catalog's type at this position.
    pub fn supplies(&self, ty: usize) -> bool {
        self.format.as_ref().is_none_or(|(_, decoder)| decoder.supplies(ty))
    }

    /// Takes apart a reader that has given no events yet, if several threads can decode its input at once.
    pub fn split(self) -> Result<(Cutter, Joiner), Box<Self>> {
        match self.format {
            Some((_, decoder)) if decoder.fork().is_some() => {
                Ok(stretch::split(self.name, self.source, decoder, self.skips, self.warnings))
            }
            _ => Err(Box::new(self)),
        }
    }

    /// Adds the next events to the chunk. `false` means that there were none, and that the input has ended.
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
        if chunk.has_grown() {
            return Ok(true);
        }
        self.fault.take().map_or(Ok(false), |fault| Err(fault.named(&self.name)))
    }

    fn decode(&mut self, chunk: &mut Chunk) -> Result<(), Fault> {
        let Some((_, decoder)) = &mut self.format else { return Ok(()) };
        loop {
            while let Err(fault) = self.source.scan(|window| decoder.decode(window, chunk)) {
                self.skips.pass(fault, chunk)?;
            }
            if chunk.has_grown() || self.source.has_ended() {
                return Ok(());
            }
            self.source.read_more()?;
        }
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

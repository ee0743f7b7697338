//! Opens an input, picks its decoder, and fills chunks from it.
//!
//! A reader waits for more bytes only when it has no whole record left. All that precedes a fault is delivered first.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::csv::split::Splitter;
use crate::csv::timeless::Timeless;
use crate::csv::{self, Columns, Csv};
use crate::detect::{self, Family, TextFormat};
use crate::error::{Fault, InputError, printable};
use crate::itch::{self, Itch};
use crate::jsonl::{self, JsonLines};
use crate::lobster::{self, Lobster};
use crate::order::ORDER_EVENT;
use crate::source::{Source, Window};

/// One format's way from bytes to events.
pub(crate) trait Decoder: Send {
    /// Decodes whole records until the chunk is full or none is left. In the last window, part of a record is a fault.
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault>;

    /// Whether the input could hold events of this type.
    fn supplies(&self, ty: usize) -> bool;
}

/// A stream of bytes, with a name for messages.
pub struct Input {
    pub(crate) name: String,
    path: Option<PathBuf>,
    len: Option<u64>,
    stream: Box<dyn Read + Send>,
}

impl Input {
    /// Opens a file, or standard input if the path is `-`.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        if path == Path::new("-") {
            return Ok(Self::from_stream("standard input", io::stdin()));
        }
        let name = path.display().to_string();
        let fault = |cause: String| Fault::whole(cause).named(&name);
        let file = File::open(path).map_err(|error| fault(format!("cannot open it: {error}")))?;
        let metadata = file.metadata().map_err(|error| fault(format!("cannot open it: {error}")))?;
        if metadata.is_dir() {
            return Err(fault("this is a folder; name the files in it".to_owned()));
        }
        let len = metadata.is_file().then_some(metadata.len());
        Ok(Self { name, path: Some(path.to_owned()), len, stream: Box::new(file) })
    }

    pub fn from_stream(name: impl Into<String>, stream: impl Read + Send + 'static) -> Self {
        Self { name: name.into(), path: None, len: None, stream: Box::new(stream) }
    }
}

pub struct Reader {
    name: String,
    len: Option<u64>,
    source: Source,
    /// The format's name and decoder. An empty input has none.
    format: Option<Format>,
    warnings: Vec<String>,
    /// Held back until the events before it have been played.
    fault: Option<Fault>,
    has_ended: bool,
}

type Format = (&'static str, Box<dyn Decoder>);

impl Reader {
    /// Reads as far as it takes to recognise the format.
    pub fn new(input: Input, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<Self, InputError> {
        let Input { name, path, len, stream } = input;
        let (mut source, mut warnings) = (Source::new(stream), Vec::new());
        let format = recognise(&mut source, path.as_deref(), catalog, options, &mut warnings)
            .map_err(|fault| fault.named(&name))?;
        Ok(Self { name, len, source, format, warnings, fault: None, has_ended: false })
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
        self.source.offset()
    }

    /// Whether the input could hold events of the catalog's type at this position.
    pub fn supplies(&self, ty: usize) -> bool {
        self.format.as_ref().is_none_or(|(_, decoder)| decoder.supplies(ty))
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
            self.source.scan(|window| decoder.decode(window, chunk))?;
            if chunk.has_grown() || self.source.has_ended() {
                return Ok(());
            }
            self.source.read_more()?;
        }
    }
}

fn recognise(
    source: &mut Source,
    path: Option<&Path>,
    catalog: &Arc<Catalog>,
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Result<Option<Format>, Fault> {
    let chosen = catalog.chosen(options)?;
    if source.scan_until(detect::family)? == Some(Family::Itch) {
        if options.reference.is_some() {
            return Err(Fault::whole(format!("this is {}, but a table's rows are CSV or JSON Lines", itch::NAME)));
        }
        return Ok(Some((itch::NAME, Box::new(Itch::new(catalog, options)?))));
    }
    let separator = match source.scan_until(detect::text_format)? {
        None => return Ok(None),
        Some(TextFormat::JsonLines) => return Ok(Some((jsonl::NAME, Box::new(JsonLines::new(catalog, options)?)))),
        Some(TextFormat::Delimited { separator }) => separator,
    };
    // With a header, a LOBSTER file is also plain CSV, and is read as that by rules that have a type of their own.
    let wants_orders =
        catalog.find_used(ORDER_EVENT.as_bytes()).is_some_and(|ty| chosen.is_none_or(|chosen| chosen == ty));
    let mut splitter = Splitter::new(separator);
    source.scan_until(|window| {
        loop {
            let before = *window;
            let Some(first) = splitter.next(window)? else { return Ok(None) };
            if first.is_blank_from(0) {
                continue;
            }
            if let Some(ty) = options.reference {
                let rows = Timeless::new(Splitter::new(separator), first, catalog, ty)?;
                return Ok(Some::<Format>((csv::NAME, Box::new(rows))));
            }
            if lobster::is_message(first) {
                *window = before;
            } else if !(wants_orders && lobster::is_header(first)) {
                let columns = Columns::new(first, catalog, options)?;
                return Ok(Some((csv::NAME, Box::new(Csv::new(Splitter::new(separator), columns)))));
            }
            let decoder = Lobster::new(Splitter::new(separator), path, catalog, options, warnings)?;
            return Ok(Some((lobster::NAME, Box::new(decoder))));
        }
    })
}

//! Decodes one input of text on several threads at once.
//!
//! A `Cutter` cuts the bytes into stretches of whole lines. Any thread decodes one with a *fork* of the decoder, on the
//! guess that it starts with a record and holds nothing unusual. A `Joiner` takes them in order, and where the guess was
//! wrong, has the input's own decoder do the stretch again. So events, warnings and faults are those of a `Reader`.

use followby_kernel::limits::TEXT_BYTES_MAX;

use crate::chunk::{Chunk, Step};
use crate::error::{Fault, InputError, printable};
use crate::merge::Piece;
use crate::reader::Decoder;
use crate::skip::Skips;
use crate::source::{PADDING, Source, Window};

/// The longest line, and its CRLF.
const LINE_BYTES_MAX: usize = TEXT_BYTES_MAX + 2;

#[derive(Default)]
pub struct Stretch {
    /// With the padding.
    bytes: Vec<u8>,
    offset: u64,
    is_last: bool,
    /// How far into the input it reaches, as the input is stored.
    progress: u64,
    /// The read after it failed.
    fault: Option<Fault>,
    /// If a fork has decoded all of it: that fork's epoch, and the lines that it passed.
    decoded: Option<(u64, u64)>,
}

pub struct Fork {
    decoder: Box<dyn Decoder>,
    /// The joiner's, when it was made.
    epoch: u64,
}

pub struct Cutter {
    source: Source,
    has_ended: bool,
}

pub struct Joiner {
    name: String,
    decoder: Box<dyn Decoder>,
    skips: Skips,
    warnings: Vec<String>,
    line: u64,
    /// The start of a record that the last stretch didn't finish.
    carried: Vec<u8>,
    /// Counts the times that the decoder may have learnt something, which earlier forks don't know.
    epoch: u64,
}

pub(crate) fn split(
    name: String,
    mut source: Source,
    decoder: Box<dyn Decoder>,
    skips: Skips,
    warnings: Vec<String>,
) -> (Cutter, Joiner) {
    let line = source.scan(|window| window.line);
    (
        Cutter { source, has_ended: false },
        Joiner { name, decoder, skips, warnings, line, carried: Vec::new(), epoch: 0 },
    )
}

impl Cutter {
    /// The last stretch has been cut.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Fills the stretch with the next lines.
    pub fn cut(&mut self, stretch: &mut Stretch) {
        let needs_more = self.source.scan(|window| !window.is_last && !window.bytes().contains(&b'\n'));
        stretch.fault = if needs_more { self.source.read_more().err() } else { None };
        self.source.scan(|window| {
            let bytes = window.bytes();
            let line_end = bytes.iter().rposition(|&byte| byte == b'\n').filter(|_| !window.is_last);
            let len = line_end.map_or(bytes.len(), |end| end + 1);
            stretch.bytes.clear();
            stretch.bytes.extend_from_slice(&window.padded[..len + PADDING]);
            (stretch.offset, stretch.is_last) = (window.offset, window.is_last);
            window.advance(len, 0);
        });
        (stretch.progress, stretch.decoded) = (self.source.progress(), None);
        self.has_ended = stretch.is_last || stretch.fault.is_some();
    }
}

impl Stretch {
    /// Replaces the chunk's events with its own, and says whether that went as a fork may.
    pub fn decode(&mut self, mut fork: Fork, chunk: &mut Chunk) -> bool {
        chunk.clear();
        // Only the first line of an input is special.
        const SOME_LINE: u64 = 2;
        let mut window = Window { padded: &self.bytes, is_last: self.is_last, offset: self.offset, line: SOME_LINE };
        let is_usual = decode_all(&mut *fork.decoder, &mut window, chunk).is_ok()
            && window.len() == 0
            && chunk.warnings.is_empty();
        self.decoded = is_usual.then_some((fork.epoch, window.line - SOME_LINE));
        is_usual
    }

    pub fn progress(&self) -> u64 {
        self.progress
    }

    pub fn is_last(&self) -> bool {
        self.is_last
    }
}

fn decode_all(decoder: &mut dyn Decoder, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
    loop {
        chunk.begin_fill();
        decoder.decode(window, chunk)?;
        if !chunk.has_grown() {
            return Ok(());
        }
    }
}

impl Joiner {
    pub fn fork(&self) -> Option<Fork> {
        Some(Fork { decoder: self.decoder.fork()?, epoch: self.epoch })
    }

    /// Takes the next stretch, if what its fork decoded stands. Otherwise it must be [redone](Self::redo).
    pub fn accept(&mut self, stretch: &mut Stretch) -> bool {
        let is_usual = self.carried.is_empty() && stretch.fault.is_none() && self.warnings.is_empty();
        let decoded = stretch.decoded.take_if(|(epoch, _)| is_usual && *epoch == self.epoch);
        decoded.map(|(_, lines)| self.line += lines).is_some()
    }

    /// Takes the next stretch, and replaces the chunk's events with its own. A fault comes after those events.
    pub fn redo(&mut self, stretch: &mut Stretch, chunk: &mut Chunk) -> Result<(), InputError> {
        // A fork that was merely out of date would have failed had there been anything to learn.
        self.epoch += u64::from(stretch.decoded.is_none() || !self.carried.is_empty());
        chunk.clear();
        chunk.warnings.append(&mut self.warnings);
        let decoded = self.decode(stretch, chunk);
        for warning in &mut chunk.warnings {
            *warning = printable(&format!("{}: {warning}", self.name)).into_owned();
        }
        decoded.and(stretch.fault.take().map_or(Ok(()), Err)).map_err(|fault| fault.named(&self.name))
    }

    fn decode(&mut self, stretch: &Stretch, chunk: &mut Chunk) -> Result<(), Fault> {
        let mut rest = &stretch.bytes[..stretch.bytes.len() - PADDING];
        let mut offset = stretch.offset - self.carried.len() as u64;
        loop {
            let taken;
            (taken, rest) = rest.split_at(rest.len().min(LINE_BYTES_MAX - self.carried.len()));
            self.carried.extend_from_slice(taken);
            let len = self.carried.len();
            self.carried.resize(len + PADDING, 0);
            let mut window =
                Window { padded: &self.carried, is_last: stretch.is_last && rest.is_empty(), offset, line: self.line };
            while let Err(fault) = decode_all(&mut *self.decoder, &mut window, chunk) {
                self.skips.pass(fault, chunk)?;
            }
            let passed = len - window.len();
            (offset, self.line) = (window.offset, window.line);
            self.carried.truncate(len);
            self.carried.drain(..passed);
            if self.carried.len() == LINE_BYTES_MAX {
                return Err(Fault::line(
                    self.line,
                    format!("the line is past the limit of {} MB", TEXT_BYTES_MAX >> 20),
                ));
            }
            if rest.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Chunk {
    /// Its events and its moves of the clock.
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        self.steps.iter().map(|step| match *step {
            Step::Events { ty, start, end } => Piece::Events { ty, store: &self.stores[ty], range: start..end },
            Step::Clock(time) => Piece::Clock(time),
        })
    }

    /// Its warnings, its events of unused types, and the bad records that it passed over.
    pub fn remarks(&self) -> (&[String], u64, u64) {
        (&self.warnings, self.unused_events, self.skipped_records)
    }
}

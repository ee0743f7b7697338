//! Writes a merge's pieces as a file that replays as they would have.

use std::io::{self, Write};
use std::ops::Range;

use super::event_table::EventTable;
use super::jsonl::JsonEvents;
use super::{EventWriter, OutputFormat};
use crate::catalog::Catalog;
use crate::store::Store;
use crate::tape::TapeWriter;

pub struct Converter {
    writer: Box<dyn EventWriter>,
    /// The latest time so far.
    clock: Option<i64>,
    /// The clock has moved there, and no event has yet implied it.
    is_move_held: bool,
}

impl Converter {
    pub fn new(format: OutputFormat, catalog: &Catalog, out: impl Write + Send + 'static) -> io::Result<Self> {
        let writer: Box<dyn EventWriter> = match format {
            OutputFormat::JsonLines => Box::new(JsonEvents::new(catalog, out)),
            OutputFormat::Tape => Box::new(TapeWriter::new(out, catalog)?),
            table => Box::new(EventTable::new(table, catalog, Box::new(out))?),
        };
        Ok(Self { writer, clock: None, is_move_held: false })
    }

    pub fn events(&mut self, ty: usize, store: &Store, range: Range<usize>) -> io::Result<()> {
        for index in range {
            let record = store.record(index);
            let time = Some(record.time());
            if self.is_move_held && time < self.clock {
                self.write_move()?;
            }
            (self.clock, self.is_move_held) = (self.clock.max(time), false);
            self.writer.event(ty, record, store.links.get(index))?;
        }
        Ok(())
    }

    /// Only the moves that can be seen are written: the first, which starts the rules, and those that no event implies.
    pub fn clock(&mut self, time: i64) -> io::Result<()> {
        if self.clock.is_none() {
            self.writer.clock(time)?;
        } else if Some(time) > self.clock {
            self.is_move_held = true;
        }
        self.clock = self.clock.max(Some(time));
        Ok(())
    }

    fn write_move(&mut self) -> io::Result<()> {
        self.clock.filter(|_| std::mem::take(&mut self.is_move_held)).map_or(Ok(()), |time| self.writer.clock(time))
    }

    /// Makes all so far readable, if the format can.
    pub fn flush(&mut self) -> io::Result<()> {
        self.write_move()?;
        self.writer.flush()
    }

    /// Gives warnings of what the format could not hold.
    pub fn finish(mut self) -> io::Result<Vec<String>> {
        self.write_move()?;
        self.writer.finish()
    }
}

//! Writes a tape, front to back. Nothing is ever written twice, so a tape can be read while it grows.

use std::io::{self, Write};

use super::block::{CLOCK, EVENTS, FILE_HEADER_LEN, Header, INDEX, TYPES, VERSION, file_header, pad};
use super::events::{self, Run, SECTIONS_MAX, Section};
use super::index::Index;
use super::types::{self, TapeType};
use crate::catalog::Catalog;
use crate::record::{Record, Shape};
use crate::write::{EventWriter, listed_types};

/// A block is closed when its events reach this size: it is what a torn tail can lose, and it fits in a core's cache.
const BLOCK_LEN: usize = 256 << 10;

struct Lane {
    ty: TapeType,
    /// Its number in the tape, once a block has declared it.
    number: Option<u32>,
    /// For each byte of a record, the bits that mean something. The others may be stale.
    mask: Vec<u8>,
}

pub(crate) struct TapeWriter<W> {
    out: W,
    offset: u64,
    index: Index,
    /// One for each of the catalog's types.
    lanes: Vec<Lane>,
    declared: usize,
    /// For each lane, and then the clock, its section in the open block.
    open: Vec<Option<u16>>,
    sections: Vec<Section<Vec<u8>>>,
    runs: Vec<Run>,
    held_len: usize,
    times: (i64, i64),
    body: Vec<u8>,
}

const NO_TIMES: (i64, i64) = (i64::MAX, i64::MIN);

impl<W: Write> TapeWriter<W> {
    pub fn new(mut out: W, catalog: &Catalog) -> io::Result<Self> {
        out.write_all(&file_header(VERSION))?;
        let lanes = catalog.types().iter().map(|ty| {
            let shape = Shape::native(&ty.schema);
            Lane { mask: mask(&shape), ty: TapeType { schema: ty.schema.clone(), shape }, number: None }
        });
        let mut writer = Self {
            out,
            offset: FILE_HEADER_LEN as u64,
            index: Index::default(),
            lanes: lanes.collect(),
            declared: 0,
            open: vec![None; catalog.types().len() + 1],
            sections: Vec::new(),
            runs: Vec::new(),
            held_len: 0,
            times: NO_TIMES,
            body: Vec::new(),
        };
        writer.declare(&listed_types(catalog))?;
        Ok(writer)
    }

    fn declare(&mut self, lanes: &[usize]) -> io::Result<()> {
        self.body = types::write(self.declared, &lanes.iter().map(|&lane| &self.lanes[lane].ty).collect::<Vec<_>>());
        for &lane in lanes {
            self.lanes[lane].number = Some(self.declared as u32);
            self.declared += 1;
        }
        self.write_block(TYPES, (0, 0))
    }

    fn write_block(&mut self, kind: u8, (earliest, latest): (i64, i64)) -> io::Result<()> {
        pad(&mut self.body);
        let body_len = self.body.len().try_into().map_err(|_| io::Error::other("an event is past 4 GB"))?;
        let body_crc = crc32fast::hash(&self.body);
        let header = Header { kind, body_len, offset: self.offset, earliest, latest, body_crc };
        self.out.write_all(&header.to_bytes())?;
        self.out.write_all(&self.body)?;
        self.body.clear();
        self.index.add(header);
        self.offset = header.end();
        Ok(())
    }

    /// Writes the events that are held, however few.
    pub fn close_block(&mut self) -> io::Result<()> {
        if self.runs.is_empty() {
            return Ok(());
        }
        events::write(&mut self.body, &self.sections, &self.runs);
        self.sections.clear();
        self.runs.clear();
        self.open.fill(None);
        self.held_len = 0;
        let times = std::mem::replace(&mut self.times, NO_TIMES);
        self.write_block(EVENTS, times)
    }

    /// Counts one more record of a lane, for the caller to append to the section.
    fn add(&mut self, lane: usize, number: u32, time: i64) -> io::Result<usize> {
        if self.held_len >= BLOCK_LEN || self.sections.len() == SECTIONS_MAX {
            self.close_block()?;
        }
        let section = *self.open[lane].get_or_insert_with(|| {
            self.sections.push(Section { ty: number, ..Section::default() });
            (self.sections.len() - 1) as u16
        });
        match self.runs.last_mut() {
            Some(run) if run.section == section && run.count < u16::MAX => run.count += 1,
            _ => self.runs.push(Run { section, count: 1 }),
        }
        self.times = (self.times.0.min(time), self.times.1.max(time));
        self.sections[usize::from(section)].count += 1;
        Ok(section.into())
    }
}

impl<W: Write> EventWriter for TapeWriter<W> {
    fn event(&mut self, ty: usize, record: Record<'_>, links: &[u8]) -> io::Result<()> {
        if self.lanes[ty].number.is_none() {
            self.declare(&[ty])?;
        }
        let section = self.add(ty, self.lanes[ty].number.expect("it has been declared"), record.time())?;
        let section = &mut self.sections[section];
        let (start, text_len) = (section.records.len(), section.text.len());
        record.copy_to(&mut section.records, &mut section.text);
        section.records[start..].iter_mut().zip(&self.lanes[ty].mask).for_each(|(byte, mask)| *byte &= mask);
        section.add_links(links);
        self.held_len += record.bytes.len() + section.text.len() - text_len + links.len();
        Ok(())
    }

    fn clock(&mut self, time: i64) -> io::Result<()> {
        let section = self.add(self.lanes.len(), CLOCK, time)?;
        self.sections[section].records.extend(time.to_le_bytes());
        self.held_len += 8;
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.close_block()?;
        self.out.flush()
    }

    fn finish(mut self: Box<Self>) -> io::Result<Vec<String>> {
        self.close_block()?;
        self.body = self.index.write(self.offset);
        self.write_block(INDEX, (0, 0))?;
        self.out.flush().map(|()| Vec::new())
    }
}

fn mask(shape: &Shape) -> Vec<u8> {
    let mut mask = vec![0; shape.size];
    mask[..8].fill(0xFF);
    for slot in &shape.slots {
        mask[slot.offset..][..slot.width()].fill(0xFF);
        mask[slot.bit / 8] |= 1 << (slot.bit % 8);
    }
    mask
}

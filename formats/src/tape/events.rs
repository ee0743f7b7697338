//! The body of a block of events: a section of records for each type, and the runs that give their order.

use bytes::Bytes;

use super::block::{CLOCK, Cursor, pad, put_count};
use super::types::TapeType;
use crate::links::Ids;

const RUN_LEN: usize = 4;
/// A run names its section in 16 bits.
pub(super) const SECTIONS_MAX: usize = 1 << 16;

/// The records of one type in one block.
#[derive(Debug, Default)]
pub(super) struct Section<B> {
    pub ty: u32,
    pub count: usize,
    pub records: B,
    pub text: B,
    /// Empty, or where each record's links end.
    pub link_ends: B,
    pub links: B,
}

impl Section<Bytes> {
    /// One record's `@id` and `@causes`.
    pub fn links(&self, index: usize) -> &[u8] {
        self.checked_links(index).unwrap_or_default()
    }

    fn checked_links(&self, index: usize) -> Option<&[u8]> {
        let end = |index: usize| Cursor(self.link_ends.get(4 * index..)?).count();
        self.links.get(index.checked_sub(1).map_or(Some(0), end)?..end(index)?)
    }
}

impl Section<Vec<u8>> {
    /// Gives links to the last record.
    pub fn add_links(&mut self, links: &[u8]) {
        if !links.is_empty() || !self.links.is_empty() {
            self.link_ends.resize(4 * (self.count - 1), 0);
            self.links.extend_from_slice(links);
            put_count(&mut self.link_ends, self.links.len());
        }
    }
}

/// So many of a section's next records.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub section: u16,
    pub count: u16,
}

pub(super) fn write(body: &mut Vec<u8>, sections: &[Section<Vec<u8>>], runs: &[Run]) {
    put_count(body, sections.len());
    put_count(body, runs.len());
    for section in sections {
        let counts = [section.ty as usize, section.count, section.text.len(), section.links.len()];
        counts.into_iter().for_each(|count| put_count(body, count));
    }
    body.extend(runs.iter().flat_map(|run| [run.section.to_le_bytes(), run.count.to_le_bytes()]).flatten());
    pad(body);
    for part in sections.iter().flat_map(|it| [&it.records, &it.text, &it.link_ends, &it.links]) {
        body.extend_from_slice(part);
        pad(body);
    }
}

pub(super) struct Events {
    pub sections: Vec<Section<Bytes>>,
    runs: Bytes,
}

impl Events {
    /// `None` means that the body is malformed.
    pub fn read(body: &Bytes, types: &[TapeType]) -> Option<Self> {
        let mut table = Cursor(body);
        let (section_count, run_count) = (table.count().filter(|&count| count <= SECTIONS_MAX)?, table.count()?);
        let mut next = 8 + 16 * section_count;
        let mut part = |len: usize| {
            let range = next..next.checked_add(len).filter(|&end| end <= body.len())?;
            next = range.end.next_multiple_of(8);
            Some(body.slice(range))
        };
        let runs = part(run_count.checked_mul(RUN_LEN)?)?;
        let sections = (0..section_count).map(|_| {
            let (ty, count, text_len, links_len) = (table.u32()?, table.count()?, table.count()?, table.count()?);
            let size = if ty == CLOCK { 8 } else { types.get(ty as usize)?.shape.size };
            let (records, text) = (part(count.checked_mul(size)?)?, part(text_len)?);
            let (link_ends, links) = (part(if links_len == 0 { 0 } else { 4 * count })?, part(links_len)?);
            let section = Section { ty, count, records, text, link_ends, links };
            let are_sound = |index| section.checked_links(index).is_some_and(Ids::are_sound);
            (links_len == 0 || (0..count).all(are_sound)).then_some(section)
        });
        let events = Self { sections: sections.collect::<Option<_>>()?, runs };
        let mut left: Vec<usize> = events.sections.iter().map(|section| section.count).collect();
        for run in events.runs() {
            let left = left.get_mut(usize::from(run.section)).filter(|_| run.count > 0)?;
            *left = left.checked_sub(run.count.into())?;
        }
        left.iter().all(|&left| left == 0).then_some(events)
    }

    pub fn runs(&self) -> impl Iterator<Item = Run> {
        let run = |&[a, b, c, d]: &[u8; RUN_LEN]| Run {
            section: u16::from_le_bytes([a, b]),
            count: u16::from_le_bytes([c, d]),
        };
        self.runs.as_chunks().0.iter().map(run)
    }
}

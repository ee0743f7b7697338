//! The time index, which also lists the blocks of types.
//!
//! It only saves work: the blocks' headers say the same, and stand in for it in a tape that was never closed.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use super::block::{Cursor, EVENTS, FILE_HEADER_LEN, HEADER_LEN, Header, INDEX, TYPES, put_count};

/// The least distance between two marks.
const MARK_SPACING: u64 = 4 << 20;

#[derive(Debug, Default)]
pub(super) struct Index {
    pub type_blocks: Vec<u64>,
    /// Where a block of events starts, and the latest time in all the blocks before it.
    marks: Vec<(u64, i64)>,
    latest: Option<i64>,
}

impl Index {
    pub fn add(&mut self, header: Header) {
        match header.kind {
            TYPES => self.type_blocks.push(header.offset),
            EVENTS => {
                if header.offset >= self.marks.last().map_or(0, |mark| mark.0) + MARK_SPACING {
                    self.marks.extend(self.latest.map(|latest| (header.offset, latest)));
                }
                self.latest = self.latest.max(Some(header.latest));
            }
            _ => {}
        }
    }

    /// A block that only earlier times come before.
    pub fn start_for(&self, time: i64) -> Option<u64> {
        self.marks.iter().take_while(|&&(_, latest)| latest < time).last().map(|&(offset, _)| offset)
    }

    /// The body of the index's block, which is to start at `offset`.
    pub fn write(&self, offset: u64) -> Vec<u8> {
        let mut body = Vec::new();
        put_count(&mut body, self.type_blocks.len());
        put_count(&mut body, self.marks.len());
        body.extend(self.type_blocks.iter().flat_map(|offset| offset.to_le_bytes()));
        body.extend(
            self.marks.iter().flat_map(|(offset, latest)| [offset.to_le_bytes(), latest.to_le_bytes()]).flatten(),
        );
        body.extend(offset.to_le_bytes());
        body
    }

    /// Damage only makes it shorter. Whoever reads on to there reports it.
    pub fn of_file(file: &File, len: u64) -> Self {
        Self::stored(file, len).unwrap_or_else(|| {
            let (mut index, mut offset) = (Self::default(), FILE_HEADER_LEN as u64);
            while let Some(header) = header_at(file, offset).filter(|header| header.end() <= len) {
                index.add(header);
                offset = header.end();
            }
            index
        })
    }

    fn stored(file: &File, len: u64) -> Option<Self> {
        let offset = Cursor(&bytes_at(file, len.checked_sub(8)?, 8)?).u64().filter(|&offset| offset < len)?;
        header_at(file, offset).filter(|header| header.kind == INDEX && header.end() == len)?;
        let body = body_at(file, offset)?;
        let mut cursor = Cursor(&body);
        let (type_blocks, marks) = (cursor.count()?, cursor.count()?);
        let type_blocks = (0..type_blocks).map(|_| cursor.u64()).collect::<Option<_>>()?;
        let marks = (0..marks).map(|_| cursor.u64().filter(|&at| at < len).zip(cursor.i64())).collect::<Option<_>>()?;
        Some(Self { type_blocks, marks, latest: None })
    }
}

fn bytes_at(mut file: &File, offset: u64, len: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len.min(1 << 20));
    file.seek(SeekFrom::Start(offset)).ok()?;
    file.take(len as u64).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn header_at(file: &File, offset: u64) -> Option<Header> {
    Header::parse(&bytes_at(file, offset, HEADER_LEN)?).filter(|header| header.offset == offset)
}

pub(super) fn body_at(file: &File, offset: u64) -> Option<Vec<u8>> {
    let header = header_at(file, offset)?;
    bytes_at(file, offset + HEADER_LEN as u64, header.body_len as usize).filter(|body| header.fits(body))
}

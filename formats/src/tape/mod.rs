//! The native tape: records as the engine takes them, in checked blocks. docs/tape.md is its specification.

mod block;
mod blocks;
mod decoder;
mod events;
mod index;
mod types;
mod writer;

use std::fs::File;
use std::sync::Arc;

use followby_kernel::Schema;
use followby_kernel::tables::OTHER_TYPE;

use self::block::{Cursor, FILE_HEADER_LEN, MAGIC, TYPES, VERSION, file_header};
use self::blocks::{Blocks, Mapped};
use self::decoder::TapeDecoder;
use self::index::Index;
use self::types::TapeType;
pub(crate) use self::writer::TapeWriter;
use crate::catalog::Catalog;
use crate::error::{Fault, Position};
use crate::format::{Format, Probe};
use crate::reader::Decoder;

/// A tape, past its first block.
struct Tape {
    blocks: Blocks,
    index: Index,
    /// Of a file, all the types. Of a stream, those of the first block.
    types: Vec<TapeType>,
}

pub(crate) fn recognise(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    if probe.peek(MAGIC.len())? != MAGIC {
        return Ok(None);
    }
    check_version(&probe.peek(FILE_HEADER_LEN)?)?;
    let (mut index, mut types, mut mapped) = (Index::default(), Vec::new(), None);
    if let Some(path) = probe.plain_file() {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (len, file) = opened.map_err(|error| Fault::whole(format!("cannot open it: {error}")))?;
        index = Index::of_file(&file, len);
        let read = |&offset: &u64| types::read(&index::body_at(&file, offset)?, &mut types);
        if index.type_blocks.iter().try_for_each(read).is_none() {
            // With no index, reading meets the damage in its place.
            index = Index::default();
        }
        mapped = Some(Mapped::new(file, len));
    }
    let mut blocks = Blocks::new(mapped);
    blocks.body_len_max = probe.options.block_bytes_max.unwrap_or(usize::MAX);
    blocks.take(&mut probe.source, FILE_HEADER_LEN)?;
    if let Some((header, body)) = blocks.next(&mut probe.source, &mut probe.warnings)?
        && (header.kind != TYPES || types::read(&body, &mut types).is_none())
    {
        return Err(Fault::at(Position::Byte(header.offset), "the tape is damaged: it does not start with its types"));
    }
    Ok(Some(Box::new(Tape { blocks, index, types })))
}

fn check_version(header: &[u8]) -> Result<(), Fault> {
    match Cursor(&header[MAGIC.len()..]).u32().filter(|&version| file_header(version) == header) {
        Some(VERSION) => Ok(()),
        Some(version) if version > VERSION => Err(Fault::whole(format!(
            "this tape has format version {version}, and this followby reads up to version {VERSION}; use a newer one"
        ))),
        _ => {
            Err(Fault::at(Position::Byte(0), "the tape is damaged: its header is cut short, or its checksum is wrong"))
        }
    }
}

impl Format for Tape {
    fn name(&self) -> &'static str {
        "tape"
    }

    /// Of types that share a name, the last.
    fn offered(&self) -> Vec<Schema> {
        let mut names = foldhash::HashSet::default();
        let last = self.types.iter().rev().filter(|ty| ty.schema.name != OTHER_TYPE && names.insert(&ty.schema.name));
        let mut schemas: Vec<_> = last.map(|ty| ty.schema.clone()).collect();
        schemas.reverse();
        schemas
    }

    fn schemas(&mut self, _: &mut Probe, _: u64) -> Result<Vec<Schema>, Fault> {
        Ok(self.offered())
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        let blocks = std::mem::replace(&mut self.blocks, Blocks::new(None));
        let parts = (blocks, std::mem::take(&mut self.index), std::mem::take(&mut self.types));
        Ok(Box::new(TapeDecoder::new(parts, catalog, &probe.options)?))
    }
}

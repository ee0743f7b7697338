//! Cuts a DBN stream into its metadata and its records.
//!
//! The `dbn` crate decodes the metadata, and upgrades the few kinds of record whose layout has changed since version 1.
//! The rest are read where they lie.

use dbn::decode::dbn::fsm::{DbnFsm, ProcessResult};
use dbn::{Metadata, RecordHeader, rtype, v1, v2};

use crate::error::{Fault, Position};
use crate::feed::wire::at;
use crate::source::Window;

/// The magic, the version, and the length of the metadata.
const PRELUDE_LEN: usize = 8;
/// Room for the symbols of every listed option, many times over.
const METADATA_LEN_MAX: usize = 1 << 30;

/// No record starts so, and no text has such a version.
pub(crate) fn starts(bytes: &[u8]) -> bool {
    matches!(bytes, [b'D', b'B', b'N', 1..=8, ..])
}

/// The length of a record that needs an upgrade from this version.
fn old_len(version: u8, code: u8) -> Option<usize> {
    Some(match (version, code) {
        (1, rtype::INSTRUMENT_DEF) => size_of::<v1::InstrumentDefMsg>(),
        (2, rtype::INSTRUMENT_DEF) => size_of::<v2::InstrumentDefMsg>(),
        (1 | 2, rtype::STATISTICS) => size_of::<v1::StatMsg>(),
        (1, rtype::SYMBOL_MAPPING) => size_of::<v1::SymbolMappingMsg>(),
        (1, rtype::SYSTEM) => size_of::<v1::SystemMsg>(),
        (1, rtype::ERROR) => size_of::<v1::ErrorMsg>(),
        _ => return None,
    })
}

pub(super) fn too_short(record: &[u8], len: usize) -> String {
    format!("a record of type {:#04x} has {len} bytes, but this has {}", record[1], record.len())
}

pub(super) enum Item<'a> {
    Metadata(Box<Metadata>),
    /// In the layout of version 3.
    Record(&'a [u8]),
}

#[derive(Default)]
pub(super) struct Stream {
    /// A new one for each metadata, of which files that were joined end to end have several.
    decoder: Option<DbnFsm>,
    /// The metadata that has come so far, and its whole length.
    metadata: Option<(Vec<u8>, usize)>,
    version: u8,
    upgraded: Vec<u8>,
}

impl Stream {
    /// Passes the next item. `None` means that the window has no whole one.
    #[inline]
    pub fn next<'a, 'w: 'a>(&'a mut self, window: &mut Window<'w>) -> Result<Option<Item<'a>>, Fault> {
        let (bytes, position) = (window.bytes(), Position::Byte(window.offset));
        if self.metadata.is_some() || starts(bytes) {
            let gathered = self.metadata.as_ref().map_or(0, |(gathered, _)| gathered.len());
            let start = Position::Byte(window.offset - gathered as u64);
            return self.read_metadata(window).map_err(|cause| Fault::at(start, cause));
        }
        let len = bytes.first().map_or(0, |&words| usize::from(words) * RecordHeader::LENGTH_MULTIPLIER);
        if bytes.len() < size_of::<RecordHeader>() || (bytes.len() < len && len % 8 == 0) {
            if bytes.is_empty() || !window.is_last {
                return Ok(None);
            }
            window.advance(bytes.len(), 0);
            let cause = format!("the input is cut short, {} bytes into a record", bytes.len());
            return Err(Fault::at(position, cause).skippable());
        }
        if len < size_of::<RecordHeader>() || len % 8 != 0 {
            return Err(Fault::at(position, format!("a DBN record cannot have {len} bytes")));
        }
        let record = &bytes[..len];
        window.advance(len, 0);
        let (Some(old_len), Some(decoder)) = (old_len(self.version, record[1]), &mut self.decoder) else {
            return Ok(Some(Item::Record(record)));
        };
        // The crate would panic.
        let old_len = old_len + if decoder.ts_out() { size_of::<u64>() } else { 0 };
        if len < old_len {
            return Err(Fault::at(position, too_short(record, old_len)).skippable());
        }
        decoder.write_all(record);
        if let ProcessResult::Err(error) = decoder.process() {
            decoder.skip(len);
            return Err(Fault::at(position, error.to_string()).skippable());
        }
        self.upgraded.clear();
        self.upgraded.extend_from_slice(decoder.last_record().as_ref().map_or(record, AsRef::as_ref));
        Ok(Some(Item::Record(&self.upgraded)))
    }

    /// Gathers the metadata, which may be larger than any window.
    #[cold]
    fn read_metadata(&mut self, window: &mut Window<'_>) -> Result<Option<Item<'static>>, String> {
        let (bytes, is_last) = (window.bytes(), window.is_last);
        let wait = || if is_last { Err("the input is cut short, inside DBN's metadata".to_owned()) } else { Ok(None) };
        let (gathered, len) = match &mut self.metadata {
            Some(started) => started,
            None if bytes.len() < PRELUDE_LEN => return wait(),
            None => match (bytes[3], PRELUDE_LEN + u32::from_le_bytes(at(bytes, 4)) as usize) {
                (version @ 4.., _) => return Err(format!("this is DBN version {version}; versions 1 to 3 are read")),
                (_, len @ ..METADATA_LEN_MAX) => self.metadata.insert((Vec::new(), len)),
                (_, len) => return Err(format!("DBN's metadata cannot have {len} bytes")),
            },
        };
        let taken = bytes.len().min(*len - gathered.len());
        gathered.extend_from_slice(&bytes[..taken]);
        window.advance(taken, 0);
        if gathered.len() < *len {
            return wait();
        }
        let decoder = self.decoder.insert(DbnFsm::new(DbnFsm::DEFAULT_BUF_SIZE, 0));
        decoder.write_all(gathered);
        (self.version, self.metadata) = (gathered[3], None);
        match decoder.process() {
            ProcessResult::Metadata(metadata) => Ok(Some(Item::Metadata(Box::new(metadata)))),
            ProcessResult::Err(error) => Err(format!("DBN's metadata is damaged: {error}")),
            ProcessResult::ReadMore(_) | ProcessResult::Record(()) => Err("DBN's metadata is damaged".to_owned()),
        }
    }
}

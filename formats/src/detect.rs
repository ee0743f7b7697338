//! Tells an input's format from its first bytes.
//!
//! The answer depends on the content alone, never on how the bytes were split among reads, and comes as soon as the
//! first line has, so that a slow pipe is not kept waiting.

pub(crate) mod feeds;
mod text;

use crate::error::Fault;
use crate::format::{Format, Probe};
use crate::{columnar, tape};

/// Gives the format, if the input is in one of its own. Otherwise it leaves the input to those after it: as it was,
/// or with a wrapping such as compression taken off.
type Recogniser = fn(&mut Probe) -> Result<Option<Box<dyn Format>>, Fault>;

/// Tried in order. Text comes last, since it takes whatever is left.
const RECOGNISERS: &[Recogniser] =
    &[text::unwrap, tape::recognise, columnar::recognise, feeds::recognise, refuse_known, text::recognise];

/// Enough to tell any binary format.
pub(crate) const SIGNATURE_LEN: usize = 8;
const FORMATS: &str = "the formats are JSON, CSV, XML, Parquet, Arrow, LOBSTER, ITCH 5.0, pcap, DBN, FIX and the tape";

/// How formats that are known, but not read, begin; and what to do about them.
const SIGNATURES: &[(&[u8], &str)] = &[
    (b"\xFD7zXZ\0", "xz data; unpack it with `xz -dc FILE | followby run RULES -`"),
    (b"BZh91AY&", "bzip2 data; unpack it with `bzip2 -dc FILE | followby run RULES -`"),
    (b"\x04\x22\x4D\x18", "lz4 data; unpack it with `lz4 -dc FILE | followby run RULES -`"),
    (b"7z\xBC\xAF", "a 7z archive; unpack it first"),
    (b"PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or save it as CSV"),
    (b"\xD0\xCF\x11\xE0", "an Excel workbook; save it as CSV"),
    (b"FEA1", "a Feather file of version 1; save it again, as version 2"),
    (b"\x89HDF", "HDF5"),
    (b"SQLite f", "an SQLite database"),
    (b"\xFF\xFE\0\0", "UTF-32 text; save it as UTF-8"),
    (b"\0\0\xFE\xFF", "UTF-32 text; save it as UTF-8"),
];

/// `None` means that the input is empty.
pub(crate) fn recognise(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    RECOGNISERS.iter().find_map(|recogniser| recogniser(probe).transpose()).transpose()
}

fn unsupported(what: &str) -> Fault {
    let (format, advice) = what.split_once("; ").unwrap_or((what, FORMATS));
    Fault::whole(format!("this is {format}, which is not supported; {advice}"))
}

fn refuse_known(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    let bytes = probe.peek(SIGNATURE_LEN)?;
    if let Some((_, what)) = SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature)) {
        return Err(unsupported(what));
    }
    Ok(None)
}

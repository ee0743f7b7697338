//! The file that a network leaves when it stops, and goes on from when it starts.
//!
//! Version 1 is `MAGIC`, a `u32` version, entries, and the CRC-32 of all before it. An entry is a part's title, such as
//! `source east`, and its contents, each after its `u64` length. Numbers are little-endian.
//!
//! | Part | Contents |
//! |---|---|
//! | A processor | Its engine's snapshot |
//! | A source | Its position, as JSON |
//! | A sink | The rows that it has yet to send, as JSON Lines |

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use tempfile::NamedTempFile;

const MAGIC: &[u8; 8] = b"\x89FBYNET\n";
const VERSION: u32 = 1;

pub type Entry = (String, Vec<u8>);

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file that is not there has no entries. It fails now if none could be written later.
pub fn read(path: &Path) -> Result<Vec<Entry>, String> {
    NamedTempFile::new_in(folder_of(path)).map_err(|error| format!("cannot write in its folder: {}", error.kind()))?;
    match fs::read(path) {
        Ok(bytes) => parse(&bytes),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(format!("cannot read it: {error}")),
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Entry>, String> {
    let damaged = || "this snapshot is damaged; remove it to start with no state".to_owned();
    let body = bytes.strip_prefix(MAGIC).ok_or("this is not a snapshot of `followby serve`")?;
    let (&version, body) = body.split_first_chunk().ok_or_else(damaged)?;
    let (mut body, &sum) = body.split_last_chunk().ok_or_else(damaged)?;
    if crc32fast::hash(&bytes[..bytes.len() - sum.len()]) != u32::from_le_bytes(sum) {
        return Err(damaged());
    }
    if let version @ (0 | 2..) = u32::from_le_bytes(version) {
        return Err(format!("this snapshot has format version {version}, which needs a newer followby"));
    }
    let mut entries = Vec::new();
    while !body.is_empty() {
        let mut next = || {
            let len = u64::from_le_bytes(body.split_off(..8)?.try_into().ok()?);
            Some(body.split_off(..usize::try_from(len).ok()?)?.to_vec())
        };
        entries.push(next().and_then(|title| String::from_utf8(title).ok()).zip(next()).ok_or_else(damaged)?);
    }
    Ok(entries)
}

/// The file is replaced whole, or not at all.
pub fn write(path: &Path, entries: &[Entry]) -> io::Result<()> {
    let file = NamedTempFile::new_in(folder_of(path))?;
    encode(BufWriter::new(file.as_file()), entries)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder_of(path))?.sync_all()
}

fn encode(mut out: impl Write, entries: &[Entry]) -> io::Result<()> {
    let mut sum = crc32fast::Hasher::new();
    let mut put = |bytes: &[u8]| out.write_all(bytes).map(|()| sum.update(bytes));
    put(MAGIC)?;
    put(&VERSION.to_le_bytes())?;
    for bytes in entries.iter().flat_map(|(title, contents)| [title.as_bytes(), contents]) {
        put(&(bytes.len() as u64).to_le_bytes())?;
        put(bytes)?;
    }
    out.write_all(&sum.finalize().to_le_bytes())?;
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &[u8] = b"\x89FBYNET\n\x01\0\0\0\x06\0\0\0\0\0\0\0sink a\x03\0\0\0\0\0\0\0{}\n\xD6\x64\x6E\x85";

    #[test]
    fn version_1_is_written_and_read() {
        let (entries, mut bytes) = (vec![("sink a".to_owned(), b"{}\n".to_vec())], Vec::new());
        encode(&mut bytes, &entries).unwrap();
        assert_eq!(bytes, VERSION_1);
        assert_eq!(parse(VERSION_1), Ok(entries));
    }

    #[test]
    fn any_cut_or_changed_byte_is_refused() {
        for at in 0..VERSION_1.len() {
            let mut changed = VERSION_1.to_vec();
            changed[at] ^= 4;
            assert!(parse(&changed).is_err() && parse(&VERSION_1[..at]).is_err(), "{at}");
        }
    }
}

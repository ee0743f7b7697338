//! Gives a tape's blocks one by one, checked, from a mapped file or a stream.
//!
//! A file is mapped a window at a time, and a window goes when the last of its records has been played. So the pages
//! that count as the process's memory stay few.

use std::fs::File;

use bytes::Bytes;
use memmap2::MmapOptions;

use super::block::{EVENTS, HEADER_LEN, Header, INDEX, MAGIC};
use crate::error::{Fault, Position};
use crate::source::Source;

const WINDOW_LEN: usize = 4 << 20;

pub(super) struct Mapped {
    file: File,
    len: u64,
    window: Bytes,
    window_offset: u64,
}

impl Mapped {
    pub fn new(file: File, len: u64) -> Self {
        Self { file, len, window: Bytes::new(), window_offset: 0 }
    }

    fn get(&mut self, offset: u64, len: usize) -> std::io::Result<Bytes> {
        let left = usize::try_from(self.len.saturating_sub(offset)).unwrap_or(usize::MAX);
        let len = len.min(left);
        if len == 0 {
            return Ok(Bytes::new());
        }
        if offset + len as u64 > self.window_offset + self.window.len() as u64 {
            let mut options = MmapOptions::new();
            options.offset(offset).len(len.max(WINDOW_LEN).min(left)).populate();
            // SAFETY: the window lies within the length that the file had when it was opened, and is only read as
            // bytes. A tape is only ever appended to; the manual says that it must not be cut while it is read.
            #[allow(unsafe_code)]
            let map = unsafe { options.map(&self.file)? };
            (self.window, self.window_offset) = (Bytes::from_owner(map), offset);
        }
        let start = (offset - self.window_offset) as usize;
        Ok(self.window.slice(start..start + len))
    }
}

pub(super) struct Blocks {
    /// With none, the bytes come from the source.
    pub mapped: Option<Mapped>,
    /// Only grows.
    pub offset: u64,
    /// Blocks whose events are all earlier are passed over, unchecked.
    pub from: i64,
    pub body_len_max: usize,
    last_kind: u8,
    has_ended: bool,
}

impl Blocks {
    pub fn new(mapped: Option<Mapped>) -> Self {
        Self { mapped, offset: 0, from: i64::MIN, body_len_max: usize::MAX, last_kind: 0, has_ended: false }
    }

    /// The next `len` bytes, or all that are left.
    pub fn take(&mut self, source: &mut Source, len: usize) -> Result<Bytes, Fault> {
        let bytes = match &mut self.mapped {
            Some(mapped) => mapped
                .get(self.offset, len)
                .map_err(|error| Fault::at(Position::Byte(self.offset), format!("cannot map it: {error}")))?,
            None => {
                let mut bytes = Vec::with_capacity(len.min(WINDOW_LEN));
                source.scan_until(|window| {
                    let count = window.len().min(len - bytes.len());
                    bytes.extend_from_slice(&window.bytes()[..count]);
                    window.advance(count, 0);
                    Ok((bytes.len() == len).then_some(()))
                })?;
                bytes.into()
            }
        };
        self.offset += bytes.len() as u64;
        Ok(bytes)
    }

    /// `None` means that the tape has ended, whole or torn.
    pub fn next(&mut self, source: &mut Source, warnings: &mut Vec<String>) -> Result<Option<(Header, Bytes)>, Fault> {
        while !self.has_ended {
            let offset = self.offset;
            let damage = |cause: &str| Fault::at(Position::Byte(offset), format!("the tape is damaged: {cause}"));
            let bytes = self.take(source, HEADER_LEN)?;
            let cause = match Header::parse(&bytes) {
                Some(header) if header.offset != offset => {
                    return Err(damage(&format!("the block here was written at byte {}", header.offset)));
                }
                Some(header) if header.body_len as usize > self.body_len_max => {
                    let cause = format!("a block of the tape is past the limit of {} bytes", self.body_len_max);
                    return Err(Fault::at(Position::Byte(offset), cause));
                }
                Some(header) => {
                    let body = self.take(source, header.body_len as usize)?;
                    self.last_kind = header.kind;
                    if header.kind == EVENTS && header.latest < self.from && self.offset == header.end() {
                        continue;
                    }
                    if header.fits(&body) {
                        return Ok(Some((header, body)));
                    }
                    "a block's checksum is wrong"
                }
                None if bytes.is_empty() => {
                    if self.last_kind != INDEX {
                        warnings
                            .push("the tape was not closed: it is still being written, or was cut short".to_owned());
                    }
                    break;
                }
                None if bytes.starts_with(MAGIC) => {
                    let cause = "another tape starts here; name the tapes one by one, and they are merged";
                    return Err(Fault::at(Position::Byte(offset), cause));
                }
                None => "no block starts here",
            };
            if !self.is_only_zeros_left(source)? {
                return Err(damage(cause));
            }
            warnings.push(format!("the tape's last block, at byte {offset}, is torn, and is left out"));
            break;
        }
        self.has_ended = true;
        Ok(None)
    }

    /// After a crash, a file may be longer than what reached the disk.
    fn is_only_zeros_left(&mut self, source: &mut Source) -> Result<bool, Fault> {
        loop {
            let bytes = self.take(source, 64 << 10)?;
            if bytes.is_empty() || bytes.iter().any(|&byte| byte != 0) {
                return Ok(bytes.is_empty());
            }
        }
    }
}

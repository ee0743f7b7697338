//! A buffer over a byte stream, which holds at least one whole record at a time. It unpacks gzip and zstd.
//!
//! It grows only for a long line, and never past the line limit. `PADDING` readable bytes of no meaning follow the
//! data, so that decoders can load whole words and vectors without minding the end.

use std::io::{ErrorKind, Read};

use encoding_rs::Encoding;
use followby_kernel::limits::TEXT_BYTES_MAX;

use crate::error::{Fault, Position};
use crate::unpack::Unpacked;

pub(crate) const PADDING: usize = 64;
const INITIAL_CAPACITY: usize = 128 << 10;
/// The longest line, and its CRLF.
const CAPACITY_MAX: usize = TEXT_BYTES_MAX + 2;

/// The bytes at hand, and a decoder's place in them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window<'a> {
    /// The bytes not yet decoded, and then the padding.
    pub padded: &'a [u8],
    /// No more bytes will come.
    pub is_last: bool,
    /// The position of the first byte in the input.
    pub offset: u64,
    /// The line of the first byte. Only decoders of text keep it.
    pub line: u64,
}

impl<'a> Window<'a> {
    /// A window on all of a text, which has the padding after it.
    pub fn whole(padded: &'a [u8], line: u64) -> Self {
        Self { padded, is_last: true, offset: 0, line }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.padded.len() - PADDING
    }

    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        &self.padded[..self.len()]
    }

    /// The first line, and its length with its LF, CRLF or CR. `None` means that no whole one is at hand.
    #[inline]
    pub fn first_line(&self) -> Option<(&'a [u8], usize)> {
        let bytes = self.bytes();
        let end = memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len());
        let ending = match bytes[end..] {
            [b'\n', ..] => 1,
            [b'\r', b'\n', ..] => 2,
            [] | [_] if !self.is_last => return None,
            [] if end == 0 => return None,
            [] => 0,
            _ => 1,
        };
        Some((&bytes[..end], end + ending))
    }

    #[inline]
    pub fn advance(&mut self, bytes: usize, lines: u64) {
        self.padded = &self.padded[bytes..];
        self.offset += bytes as u64;
        self.line += lines;
    }
}

pub(crate) struct Source {
    stream: Unpacked,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    has_ended: bool,
    offset: u64,
    line: u64,
}

impl Source {
    pub fn new(stream: Box<dyn Read + Send>) -> Self {
        Self {
            stream: Unpacked::new(stream),
            buffer: vec![0; INITIAL_CAPACITY + PADDING],
            start: 0,
            end: 0,
            has_ended: false,
            offset: 0,
            line: 1,
        }
    }

    /// How many of the input's own bytes have been decoded, packed or not.
    pub fn progress(&self) -> u64 {
        self.stream.packed_offset().unwrap_or(self.offset)
    }

    /// Whether the bytes are the input's own. This is known once any have been read.
    pub fn is_plain(&self) -> bool {
        self.stream.packed_offset().is_none()
    }

    /// Turns all that is not yet decoded from this encoding into UTF-8.
    pub fn transcode(&mut self, encoding: &'static Encoding) {
        self.stream.transcode(self.buffer[self.start..self.end].to_vec(), self.has_ended, encoding);
        (self.start, self.end, self.has_ended) = (0, 0, false);
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Shows `decode` the bytes at hand, and drops those that it passes.
    pub fn scan<T>(&mut self, decode: impl FnOnce(&mut Window<'_>) -> T) -> T {
        let padded = &self.buffer[self.start..self.end + PADDING];
        let mut window = Window { padded, is_last: self.has_ended, offset: self.offset, line: self.line };
        let result = decode(&mut window);
        self.start += (window.offset - self.offset) as usize;
        (self.offset, self.line) = (window.offset, window.line);
        result
    }

    /// Reads until `decode` finds what it wants. `None` means that the input ended first.
    pub fn scan_until<T>(
        &mut self,
        mut decode: impl FnMut(&mut Window<'_>) -> Result<Option<T>, Fault>,
    ) -> Result<Option<T>, Fault> {
        loop {
            let found = self.scan(&mut decode)?;
            if found.is_some() || self.has_ended {
                return Ok(found);
            }
            self.read_more()?;
        }
    }

    /// Reads until `look` has seen enough. A read that fails only ends the sample: a decoder will meet it in its turn.
    pub fn sample(&mut self, mut look: impl FnMut(&mut Window<'_>) -> Result<bool, Fault>) -> Result<(), Fault> {
        while !self.scan(&mut look)? && !self.has_ended && self.read_more().is_ok() {}
        Ok(())
    }

    /// Reads once, so that it waits no longer than the stream's next bytes take.
    pub fn read_more(&mut self) -> Result<(), Fault> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == CAPACITY_MAX {
            return Err(Fault::line(self.line, format!("the line is past the limit of {} MB", TEXT_BYTES_MAX >> 20)));
        }
        if self.end + PADDING == self.buffer.len() {
            self.buffer.resize((2 * self.end).min(CAPACITY_MAX) + PADDING, 0);
        }
        // A buffer that a long line has grown would outrun the cache.
        let capacity = (self.buffer.len() - PADDING).min(self.end + self.end.max(INITIAL_CAPACITY));
        loop {
            match self.stream.read(&mut self.buffer[self.end..capacity]) {
                Ok(count) => {
                    self.end += count;
                    self.has_ended = count == 0;
                    return Ok(());
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => {
                    let (read, cause) = (self.offset + self.end as u64, self.stream.explain(&error));
                    return Err(match self.stream.packed_offset() {
                        Some(at) => Fault::at(Position::Byte(at), format!("{cause}, after {read} unpacked bytes")),
                        None => Fault::at(Position::Byte(read), cause),
                    });
                }
            }
        }
    }
}

//! The frame of a tape: its header, and the header of each block. This is a stored format; see docs/tape.md.

pub(super) const MAGIC: &[u8; 8] = b"\x89FBYTAP\n";
pub(super) const VERSION: u32 = 1;
pub(super) const FILE_HEADER_LEN: usize = 16;
pub(super) const HEADER_LEN: usize = 40;
const MARKER: &[u8; 3] = b"BLK";

/// A reader must know each kind that is a capital letter, and passes over any other that it doesn't.
pub(super) const TYPES: u8 = b'T';
pub(super) const EVENTS: u8 = b'E';
pub(super) const INDEX: u8 = b'i';

/// The type of a section whose records are bare times, which move the clock.
pub(super) const CLOCK: u32 = u32::MAX;

pub(super) fn file_header(version: u32) -> Vec<u8> {
    let mut bytes = [&MAGIC[..], &version.to_le_bytes()].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub kind: u8,
    pub body_len: u32,
    /// Where the block starts in the tape, which shows up blocks that were lost or moved.
    pub offset: u64,
    pub earliest: i64,
    pub latest: i64,
    pub body_crc: u32,
}

impl Header {
    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = [&MARKER[..], &[self.kind], &self.body_len.to_le_bytes(), &self.offset.to_le_bytes()].concat();
        bytes.extend([self.earliest, self.latest].into_iter().flat_map(i64::to_le_bytes));
        bytes.extend(self.body_crc.to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// `None` unless the bytes start with a whole and sound header.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut cursor = Cursor(bytes.strip_prefix(MARKER)?);
        let header = Self {
            kind: cursor.array::<1>()?[0],
            body_len: cursor.u32()?,
            offset: cursor.u64()?,
            earliest: cursor.i64()?,
            latest: cursor.i64()?,
            body_crc: cursor.u32()?,
        };
        (cursor.u32()? == crc32fast::hash(&bytes[..HEADER_LEN - 4])).then_some(header)
    }

    pub fn end(self) -> u64 {
        self.offset + HEADER_LEN as u64 + u64::from(self.body_len)
    }

    pub fn fits(self, body: &[u8]) -> bool {
        body.len() == self.body_len as usize && crc32fast::hash(body) == self.body_crc
    }
}

/// Takes little-endian numbers from the front of some bytes.
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn count(&mut self) -> Option<usize> {
        self.u32().map(|count| count as usize)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn i64(&mut self) -> Option<i64> {
        self.array().map(i64::from_le_bytes)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        let len = self.count()?;
        str::from_utf8(self.take(len)?).ok()
    }
}

/// A count that doesn't fit makes its block too long, which the writer refuses.
pub(super) fn put_count(bytes: &mut Vec<u8>, count: usize) {
    bytes.extend((count as u32).to_le_bytes());
}

pub(super) fn put_text(bytes: &mut Vec<u8>, text: &str) {
    put_count(bytes, text.len());
    bytes.extend(text.as_bytes());
}

pub(super) fn pad(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(8), 0);
}

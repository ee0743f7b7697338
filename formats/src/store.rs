//! The records of one event type, in the native layout.
//!
//! Text formats build each record field by field. A feed of fixed messages packs a whole record at once, which takes
//! half the time but cannot hold long text. One input uses only one of the two ways for a type.

use std::ops::Range;

use followby_kernel::{Batch, Layout, Records, Schema};

/// The room that a record is packed into. What lies past the record's size is scratch.
pub(crate) const SLOT_LEN: usize = 136;

#[derive(Debug)]
pub struct Store {
    pub(crate) built: Batch,
    pub links: crate::Links,
    record_size: usize,
    /// Only grows, so that a slot is nearly always there already.
    packed: Vec<u8>,
    packed_len: usize,
}

impl Store {
    pub(crate) fn new(schema: &Schema) -> Self {
        Self {
            built: Batch::new(schema),
            links: Default::default(),
            record_size: Layout::native(schema).size,
            packed: Vec::new(),
            packed_len: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.built.len() + self.packed_len / self.record_size
    }

    pub(crate) fn clear(&mut self) {
        self.built.clear();
        self.links.clear();
        self.packed_len = 0;
    }

    /// Appends a record whose bytes are stale: the caller writes every field, and the presence bits.
    #[inline(always)]
    pub(crate) fn slot(&mut self) -> &mut [u8; SLOT_LEN] {
        let start = self.packed_len;
        if self.packed.len() < start + SLOT_LEN {
            self.grow();
        }
        self.packed_len += self.record_size;
        self.packed[start..].first_chunk_mut().expect("there is room")
    }

    #[cold]
    fn grow(&mut self) {
        self.packed.resize(self.packed_len + 64 * SLOT_LEN, 0);
    }

    /// The time of the record at `index`.
    #[inline]
    pub(crate) fn time(&self, index: usize) -> i64 {
        match self.packed[..self.packed_len].get(index * self.record_size..).and_then(<[u8]>::first_chunk) {
            Some(&time) => i64::from_le_bytes(time),
            None => self.built.time(index),
        }
    }

    /// The records at these positions.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Records<'_> {
        if self.packed_len == 0 {
            return self.built.slice(range);
        }
        Records::from(&self.packed[range.start * self.record_size..range.end * self.record_size])
    }
}

//! The records of one event type, in the native layout.
//!
//! Text formats build each record field by field. A feed of fixed messages packs a whole record at once, which takes
//! half the time but cannot hold long text. One input uses only one of the two ways for a type. A tape lends its
//! records instead, where they lie.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use followby_kernel::{Batch, Records, Schema};

use crate::record::{Record, Shape};

/// The room that a record is packed into. What lies past the record's size is scratch.
pub(crate) const SLOT_LEN: usize = 136;

#[derive(Debug)]
pub struct Store {
    pub(crate) built: Batch,
    pub links: crate::Links,
    pub(crate) shape: Arc<Shape>,
    record_size: usize,
    /// Only grows, so that a slot is nearly always there already.
    packed: Vec<u8>,
    packed_len: usize,
    /// Records and their long text. With these, the store has no others.
    lent: Option<Box<(Bytes, Bytes)>>,
}

impl Store {
    pub(crate) fn new(schema: &Schema) -> Self {
        let shape = Arc::new(Shape::native(schema));
        Self {
            built: Batch::new(schema),
            record_size: shape.size,
            shape,
            packed: Vec::new(),
            packed_len: 0,
            lent: None,
            links: Default::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.built.len() + self.packed_len / self.record_size
    }

    pub(crate) fn clear(&mut self) {
        self.built.clear();
        self.links.clear();
        self.packed_len = 0;
        self.lent = None;
    }

    pub(crate) fn borrow(&mut self, records: Bytes, text: Bytes) {
        self.lent = Some(Box::new((records, text)));
    }

    /// Copies what was lent, so that more can be added.
    pub(crate) fn own(&mut self) {
        if let Some(lent) = self.lent.take() {
            let (records, text) = self.built.parts_mut();
            (*records, *text) = (lent.0.to_vec(), lent.1.to_vec());
        }
    }

    /// Gives every record this time.
    pub(crate) fn stamp(&mut self, time: i64) {
        self.own();
        for records in [&mut self.built.parts_mut().0[..], &mut self.packed[..self.packed_len]] {
            records.chunks_exact_mut(self.record_size).for_each(|it| it[..8].copy_from_slice(&time.to_le_bytes()));
        }
    }

    /// About how much memory it holds, used or not.
    pub(crate) fn held_bytes(&mut self) -> usize {
        let lent = self.lent.as_ref().map_or(0, |lent| lent.0.len() + lent.1.len());
        let (records, text) = self.built.parts_mut();
        let own = size_of::<Self>() + 64 * self.shape.slots.len() + self.links.held_bytes();
        own + lent + records.capacity() + text.capacity() + self.packed.capacity()
    }

    /// Appends a copy of a record of this type, and of the long text that it points to.
    #[inline]
    pub(crate) fn add_copy(&mut self, bytes: &[u8], text: &[u8]) {
        let (records, own_text) = self.built.parts_mut();
        Record { shape: &self.shape, bytes, text }.copy_to(records, own_text);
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

    /// All the records, and their long text.
    #[inline]
    fn parts(&self) -> (&[u8], &[u8]) {
        match &self.lent {
            Some(lent) => (&lent.0, &lent.1),
            None if self.packed_len == 0 => self.built.records().parts(),
            None => (&self.packed[..self.packed_len], &[]),
        }
    }

    #[inline]
    pub(crate) fn record(&self, index: usize) -> Record<'_> {
        let (bytes, text) = self.slice(index..index + 1).parts();
        Record { shape: &self.shape, bytes, text }
    }

    /// The time of the record at `index`.
    #[inline]
    pub(crate) fn time(&self, index: usize) -> i64 {
        i64::from_le_bytes(*self.parts().0[index * self.record_size..].first_chunk().expect("there is such a record"))
    }

    /// The records at these positions.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Records<'_> {
        let (records, text) = self.parts();
        Records::from_parts(&records[range.start * self.record_size..range.end * self.record_size], text)
    }
}

//! Records as the engine takes them, and a buffer that writes them in the native layout.

use std::ops::Range;

use crate::layout::{Layout, Nulls};
use crate::limits::TEXT_BYTES_MAX;
use crate::packed::{Node, ValueWriter};
use crate::row::Value;
use crate::schema::Schema;
use crate::word;

/// Borrowed records of one event type, back to back. The engine reads them where they lie.
#[derive(Clone, Copy, Debug)]
pub struct Records<'a> {
    pub(crate) bytes: &'a [u8],
    /// The long text that the records' text words point into.
    pub(crate) text: &'a [u8],
}

#[doc(hidden)]
impl<'a> Records<'a> {
    #[inline]
    pub fn from_parts(bytes: &'a [u8], text: &'a [u8]) -> Self {
        Self { bytes, text }
    }

    /// The records, and their long text.
    #[inline]
    pub fn parts(self) -> (&'a [u8], &'a [u8]) {
        (self.bytes, self.text)
    }
}

impl<'a> From<&'a [u8]> for Records<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { bytes, text: &[] }
    }
}

/// A text value is past [`TEXT_BYTES_MAX`], or a batch holds 4 GB of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextTooLong;

impl std::fmt::Display for TextTooLong {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the text is past the limit of {} MB", TEXT_BYTES_MAX >> 20)
    }
}

impl std::error::Error for TextTooLong {}

#[derive(Clone, Copy, Debug)]
struct Target {
    offset: u32,
    presence_offset: u32,
    presence_mask: u8,
}

/// Owns records of one event type, in [`Layout::native`].
#[derive(Clone, Debug)]
pub struct Batch {
    record_size: usize,
    targets: Vec<Target>,
    bytes: Vec<u8>,
    text: Vec<u8>,
}

impl Batch {
    pub fn new(schema: &Schema) -> Self {
        let layout = Layout::native(schema);
        let targets = layout.fields.iter().map(|place| {
            let Nulls::PresenceBit { offset, bit } = place.nulls else { unreachable!("native fields have a bit each") };
            Target { offset: place.offset as u32, presence_offset: offset as u32, presence_mask: 1 << bit }
        });
        Self { record_size: layout.size, targets: targets.collect(), bytes: Vec::new(), text: Vec::new() }
    }

    /// Appends a record whose fields are all null, to be filled in.
    #[inline]
    pub fn add(&mut self, time: i64) -> RecordWriter<'_> {
        let start = self.bytes.len();
        self.bytes.resize(start + self.record_size, 0);
        let mut writer =
            RecordWriter { targets: &self.targets, record: &mut self.bytes[start..], text: &mut self.text };
        writer.set_time(time);
        writer
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.record_size
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The bytes that the records and their long text take.
    pub fn byte_len(&self) -> usize {
        self.bytes.len() + self.text.len()
    }

    /// Keeps the first `len` records.
    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(len * self.record_size);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.text.clear();
    }

    /// The time of the record at `index`.
    #[inline]
    pub fn time(&self, index: usize) -> i64 {
        bytemuck::pod_read_unaligned::<i64>(&self.bytes[index * self.record_size..][..8]).to_le()
    }

    pub fn records(&self) -> Records<'_> {
        Records { bytes: &self.bytes, text: &self.text }
    }

    /// The records at these positions.
    #[inline]
    pub fn slice(&self, range: Range<usize>) -> Records<'_> {
        Records { bytes: &self.bytes[range.start * self.record_size..range.end * self.record_size], text: &self.text }
    }
}

#[doc(hidden)]
impl Batch {
    /// The records, which must stay whole, and their long text.
    #[inline]
    pub fn parts_mut(&mut self) -> (&mut Vec<u8>, &mut Vec<u8>) {
        (&mut self.bytes, &mut self.text)
    }

    /// Goes back to the record at `index`.
    #[inline]
    pub fn edit(&mut self, index: usize) -> RecordWriter<'_> {
        let record = &mut self.bytes[index * self.record_size..][..self.record_size];
        RecordWriter { targets: &self.targets, record, text: &mut self.text }
    }
}

impl<'a> From<&'a Batch> for Records<'a> {
    fn from(batch: &'a Batch) -> Self {
        batch.records()
    }
}

/// Fills in one record. Fields go by their position in the schema, and each takes the setter of its own type.
#[derive(Debug)]
pub struct RecordWriter<'a> {
    targets: &'a [Target],
    record: &'a mut [u8],
    text: &'a mut Vec<u8>,
}

impl RecordWriter<'_> {
    #[inline]
    fn set<const N: usize>(&mut self, field: usize, bytes: [u8; N]) {
        let target = self.targets[field];
        self.record[target.offset as usize..][..N].copy_from_slice(&bytes);
        self.record[target.presence_offset as usize] |= target.presence_mask;
    }

    #[inline]
    pub fn set_time(&mut self, time: i64) {
        self.record[..8].copy_from_slice(&time.to_le_bytes());
    }

    #[inline]
    pub fn set_bool(&mut self, field: usize, value: bool) {
        self.set(field, [u8::from(value)]);
    }

    #[inline]
    pub fn set_int(&mut self, field: usize, value: i32) {
        self.set(field, value.to_le_bytes());
    }

    #[inline]
    pub fn set_long(&mut self, field: usize, value: i64) {
        self.set(field, value.to_le_bytes());
    }

    #[inline]
    pub fn set_double(&mut self, field: usize, value: f64) {
        self.set(field, value.to_le_bytes());
    }

    /// Says that this field has a nested event, whose own fields are set one by one.
    #[inline]
    pub fn set_event(&mut self, field: usize) {
        self.set_bool(field, true);
    }

    /// Sets an array, a map or an `object` to what `write` writes, and gives what that gives. To a rule, an element
    /// that isn't of its array's type is null.
    pub fn set_object<T>(&mut self, field: usize, write: impl FnOnce(ValueWriter<'_>) -> T) -> Result<T, TextTooLong> {
        let start = self.text.len();
        let offset = u32::try_from(start).map_err(|_| TextTooLong)?;
        let result = write(ValueWriter::new(self.text));
        let len = self.text.len() - start;
        if len > TEXT_BYTES_MAX {
            self.text.truncate(start);
            return Err(TextTooLong);
        }
        if !Node::at(&self.text[start..]).is_some_and(|node| matches!(node.value(), Value::Null)) {
            self.set(field, word::span(offset, len).to_le_bytes());
        }
        Ok(result)
    }

    #[inline]
    pub fn set_text(&mut self, field: usize, value: &str) -> Result<(), TextTooLong> {
        let word = match word::short_text(value.as_bytes()) {
            Some(word) => word,
            None if value.len() > TEXT_BYTES_MAX => return Err(TextTooLong),
            None => {
                let offset = u32::try_from(self.text.len()).map_err(|_| TextTooLong)?;
                self.text.extend_from_slice(value.as_bytes());
                word::span(offset, value.len())
            }
        };
        self.set(field, word.to_le_bytes());
        Ok(())
    }
}

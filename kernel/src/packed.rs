//! Arrays, maps and values of no declared type, packed into bytes that describe themselves. The engine holds such
//! bytes as it holds long text.
//!
//! A node is a tag byte and a little-endian word, so none fits in a text word. The word is a number or a boolean, or
//! else the length of the bytes that follow, with a count of entries in its upper half. A map's nodes are each key and
//! then its value. Tapes store these bytes, so their form must never change.

use std::fmt;

use crate::row::{Text, Value};
use crate::schema::Type;
use crate::word;

pub(crate) const HEADER: usize = 9;

pub(crate) const NULL: u8 = 0;
const BOOL: u8 = 1;
const INT: u8 = 2;
const LONG: u8 = 3;
const DOUBLE: u8 = 4;
pub(crate) const TEXT: u8 = 5;
pub(crate) const ARRAY: u8 = 6;
pub(crate) const MAP: u8 = 7;

/// The tag of a number or a boolean.
pub(crate) fn tag(ty: Type) -> u8 {
    match ty {
        Type::Bool => BOOL,
        Type::Int => INT,
        Type::Long => LONG,
        Type::Double => DOUBLE,
        Type::Text | Type::Object => NULL,
    }
}

pub(crate) fn header(tag: u8, word: u64) -> [u8; HEADER] {
    let mut header = [tag; HEADER];
    header[1..].copy_from_slice(&word.to_le_bytes());
    header
}

/// The bytes of one whole node.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a>(&'a [u8]);

impl<'a> Node<'a> {
    /// The node that these bytes start with.
    pub fn at(bytes: &'a [u8]) -> Option<Self> {
        let header = Self(bytes.get(..HEADER)?);
        let body = if header.0[0] >= TEXT { header.word() as u32 as usize } else { 0 };
        bytes.get(..HEADER + body).map(Self)
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    fn word(self) -> u64 {
        bytemuck::pod_read_unaligned(&self.0[1..HEADER])
    }

    fn count(self) -> usize {
        (self.word() >> 32) as usize
    }

    fn children(self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let mut rest = &self.0[HEADER..];
        std::iter::from_fn(move || Node::at(rest).inspect(|node| rest = &rest[node.0.len()..]))
    }

    fn entries(self) -> impl Iterator<Item = (&'a [u8], Node<'a>)> + use<'a> {
        let mut children = self.children();
        std::iter::from_fn(move || Some((&children.next()?.0[HEADER..], children.next()?)))
    }

    pub fn size(self) -> Option<usize> {
        matches!(self.0[0], ARRAY | MAP).then(|| self.count())
    }

    pub fn element(self, index: usize) -> Option<Self> {
        (self.0[0] == ARRAY).then(|| self.children().nth(index))?
    }

    pub fn entry(self, key: &[u8]) -> Option<Self> {
        (self.0[0] == MAP).then(|| self.entries().find(|(known, _)| *known == key).map(|(_, value)| value))?
    }

    pub fn value(self) -> Value<'a> {
        match self.0[0] {
            BOOL => Value::Bool(self.word() != 0),
            INT => Value::Int(self.word() as i32),
            LONG => Value::Long(self.word() as i64),
            DOUBLE => Value::Double(f64::from_bits(self.word())),
            TEXT => Value::Text(Text::borrowed(&self.0[HEADER..])),
            ARRAY => Value::Array(ArrayView(self)),
            MAP => Value::Map(MapView(self)),
            _ => Value::Null,
        }
    }
}

impl<'a> Value<'a> {
    /// The value that a record's `object` field points to.
    #[doc(hidden)]
    pub fn unpack(bytes: &'a [u8]) -> Self {
        Node::at(bytes).map_or(Self::Null, Node::value)
    }
}

/// An array. Where its elements are events, each is a [`MapView`] of the event's fields.
#[derive(Clone, Copy)]
pub struct ArrayView<'a>(Node<'a>);

impl<'a> ArrayView<'a> {
    pub fn len(&self) -> usize {
        self.0.count()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes time in proportion to `index`.
    pub fn get(&self, index: usize) -> Option<Value<'a>> {
        self.0.element(index).map(Node::value)
    }

    pub fn iter(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        self.0.children().map(Node::value)
    }
}

impl fmt::Debug for ArrayView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// A map from text to values, in the order in which it was written.
#[derive(Clone, Copy)]
pub struct MapView<'a>(Node<'a>);

impl<'a> MapView<'a> {
    pub fn len(&self) -> usize {
        self.0.count()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes time in proportion to the map's size.
    pub fn get(&self, key: &str) -> Option<Value<'a>> {
        self.0.entry(key.as_bytes()).map(Node::value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        self.0.entries().map(|(key, value)| (str::from_utf8(key).unwrap_or("\u{FFFD}"), value.value()))
    }
}

impl fmt::Debug for MapView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// Writes one value of an array, a map or an `object` field. One that is dropped unused writes a null.
#[derive(Debug)]
pub struct ValueWriter<'a> {
    bytes: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> ValueWriter<'a> {
    pub(crate) fn new(bytes: &'a mut Vec<u8>) -> Self {
        let start = bytes.len();
        bytes.extend([NULL; HEADER]);
        Self { bytes, start }
    }

    fn finish(self, tag: u8, word: u64) {
        self.bytes[self.start..][..HEADER].copy_from_slice(&header(tag, word));
    }

    fn close(self, tag: u8, count: u64) {
        let len = self.bytes.len() - self.start - HEADER;
        self.finish(tag, count << 32 | u64::from(len as u32));
    }

    pub fn bool(self, value: bool) {
        self.finish(BOOL, value.into());
    }

    pub fn int(self, value: i32) {
        self.finish(INT, i64::from(value) as u64);
    }

    pub fn long(self, value: i64) {
        self.finish(LONG, value as u64);
    }

    pub fn double(self, value: f64) {
        self.finish(DOUBLE, word::from_double(value));
    }

    pub fn text(self, value: &str) {
        self.bytes.extend_from_slice(value.as_bytes());
        self.close(TEXT, 0);
    }

    /// Gives what `fill` gives.
    pub fn array<T>(self, fill: impl FnOnce(&mut ArrayWriter<'_>) -> T) -> T {
        let mut array = ArrayWriter { bytes: self.bytes, count: 0 };
        let (result, count) = (fill(&mut array), array.count);
        self.close(ARRAY, count);
        result
    }

    /// Writes a map, or an event inside an array as the map of its fields. Gives what `fill` gives.
    pub fn map<T>(self, fill: impl FnOnce(&mut MapWriter<'_>) -> T) -> T {
        let mut map = MapWriter { bytes: self.bytes, count: 0 };
        let (result, count) = (fill(&mut map), map.count);
        self.close(MAP, count);
        result
    }
}

#[derive(Debug)]
pub struct ArrayWriter<'a> {
    bytes: &'a mut Vec<u8>,
    count: u64,
}

impl ArrayWriter<'_> {
    /// Appends an element.
    pub fn push(&mut self) -> ValueWriter<'_> {
        self.count += 1;
        ValueWriter::new(self.bytes)
    }
}

#[derive(Debug)]
pub struct MapWriter<'a> {
    bytes: &'a mut Vec<u8>,
    count: u64,
}

impl MapWriter<'_> {
    /// Appends an entry. Rules see only the first with each key.
    pub fn entry(&mut self, key: &str) -> ValueWriter<'_> {
        self.count += 1;
        ValueWriter::new(self.bytes).text(key);
        ValueWriter::new(self.bytes)
    }
}

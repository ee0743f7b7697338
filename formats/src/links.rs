//! The `@id` and `@causes` of events, which travel beside their records.
//!
//! One event's are a run of ids, its own first. Each starts with a byte: 0 for an event with no id of its own, 1 before
//! a whole number, and 2 before the length of a text and the text. Numbers take 8 bytes and lengths 4, little-endian.
//! Tapes store these bytes, so their form must never change.

use followby_kernel::Id;

const NONE: u8 = 0;
const NUMBER: u8 = 1;
const TEXT: u8 = 2;

/// Appends the event's own id, or else one of its causes.
pub(crate) fn write_id(out: &mut Vec<u8>, id: Option<Id<'_>>) {
    match id {
        Some(Id::Number(number)) => out.extend([NUMBER].into_iter().chain(number.to_le_bytes())),
        Some(Id::Text(text)) => {
            out.extend([TEXT].into_iter().chain((text.len() as u32).to_le_bytes()));
            out.extend_from_slice(text.as_bytes());
        }
        _ => out.push(NONE),
    }
}

/// The ids that are left of one event's.
#[derive(Clone, Debug)]
pub struct Ids<'a>(&'a [u8]);

impl<'a> Ids<'a> {
    /// The event's own id, and its causes.
    pub fn split(links: &'a [u8]) -> (Option<Id<'a>>, Self) {
        let mut ids = Self(links);
        (ids.next(), ids)
    }

    /// Whether these bytes are one event's links, from end to end.
    pub fn are_sound(links: &[u8]) -> bool {
        let mut ids = Ids(links.strip_prefix(&[NONE]).unwrap_or(links));
        std::iter::from_fn(|| (!ids.0.is_empty()).then(|| ids.next())).all(|id| id.is_some())
    }
}

impl<'a> Iterator for Ids<'a> {
    type Item = Id<'a>;

    fn next(&mut self) -> Option<Id<'a>> {
        match *self.0.split_off_first()? {
            NUMBER => Some(Id::Number(i64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?))),
            TEXT => {
                let len = u32::from_le_bytes(self.0.split_off(..4)?.try_into().ok()?);
                str::from_utf8(self.0.split_off(..len as usize)?).ok().map(Id::Text)
            }
            _ => None,
        }
    }
}

/// Those of the records of one store. Where no record has any, it takes no room.
#[derive(Debug, Default)]
pub struct Links {
    bytes: Vec<u8>,
    /// For each record up to the last that has some, where they end.
    ends: Vec<usize>,
}

impl Links {
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.bytes.capacity() + self.ends.capacity() * size_of::<usize>()
    }

    /// Empty for a record that has none.
    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).and_then(|before| self.ends.get(before));
        self.ends.get(index).map_or(&[], |&end| &self.bytes[start.copied().unwrap_or(0)..end])
    }

    /// Records get theirs in order.
    pub fn set(&mut self, index: usize, links: &[u8]) {
        if !matches!(links, [] | [NONE]) {
            assert!(index >= self.ends.len(), "a later record already has its links");
            self.ends.resize(index, self.bytes.len());
            self.bytes.extend_from_slice(links);
            self.ends.push(self.bytes.len());
        }
    }
}

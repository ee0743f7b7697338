//! One step of an input, which can be packed into bytes that stand alone, to wait for its turn.

use crate::chunk::{Chunk, Step};
use crate::record::Record;

const CLOCK: u32 = u32::MAX;
const UNUSED: u32 = u32::MAX - 1;

#[derive(Clone, Copy, Debug)]
pub(super) enum Item<'a> {
    Clock,
    /// An event that only moves the clock, since its type is not used.
    Unused,
    Event {
        ty: usize,
        record: Record<'a>,
        links: &'a [u8],
    },
}

impl<'a> Item<'a> {
    /// Each item of a chunk that keeps every step, after its time.
    pub fn all(chunk: &'a Chunk) -> impl Iterator<Item = (i64, Self)> {
        chunk.steps.iter().enumerate().flat_map(move |(position, &step)| {
            let range = if let Step::Events { start, end, .. } = step { start..end } else { 0..1 };
            range.map(move |index| match step {
                Step::Events { ty, .. } => {
                    let record = chunk.stores[ty].record(index);
                    (record.time(), Self::Event { ty, record, links: chunk.stores[ty].links.get(index) })
                }
                Step::Clock(time) if chunk.is_unused_event(position) => (time, Self::Unused),
                Step::Clock(time) => (time, Self::Clock),
            })
        })
    }

    pub fn is_used_event(self, chunk: &Chunk) -> bool {
        matches!(self, Self::Event { ty, .. } if !chunk.is_other(ty))
    }

    pub fn play(self, time: i64, chunk: &mut Chunk) {
        match self {
            Self::Clock => chunk.add_clock(time),
            Self::Unused => chunk.add_unused(time),
            Self::Event { ty, record, links } => {
                chunk.add_copy(ty, record);
                chunk.link_last(links);
            }
        }
    }

    /// Appends the type, and then an event's record, the length of its links, its links and its long text.
    pub fn pack(self, bytes: &mut Vec<u8>, scratch: &mut Vec<u8>) {
        match self {
            Self::Clock => bytes.extend(CLOCK.to_le_bytes()),
            Self::Unused => bytes.extend(UNUSED.to_le_bytes()),
            Self::Event { ty, record, links } => {
                bytes.extend((ty as u32).to_le_bytes());
                scratch.clear();
                record.copy_to(bytes, scratch);
                bytes.extend((links.len() as u32).to_le_bytes());
                bytes.extend_from_slice(links);
                bytes.extend_from_slice(scratch);
            }
        }
    }

    /// Plays what one call of `pack` wrote.
    pub fn play_packed(bytes: &[u8], time: i64, chunk: &mut Chunk) {
        match split_count(bytes) {
            (CLOCK, _) => chunk.add_clock(time),
            (UNUSED, _) => chunk.add_unused(time),
            (ty, rest) => {
                let (record, rest) = rest.split_at(chunk.stores[ty as usize].shape.size);
                let (links_len, rest) = split_count(rest);
                let (links, text) = rest.split_at(links_len as usize);
                chunk.add_bytes(ty as usize, record, text);
                chunk.link_last(links);
            }
        }
    }
}

fn split_count(bytes: &[u8]) -> (u32, &[u8]) {
    let (count, rest) = bytes.split_first_chunk().expect("an item is whole");
    (u32::from_le_bytes(*count), rest)
}

//! Holds items for a bounded delay, and lets them go in order of time. Those of one time keep their order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::item::Item;
use crate::chunk::Chunk;

/// The time, the order of arrival, and the packed item.
type Held = (i64, u64, Vec<u8>);

#[derive(Debug, Default)]
pub(super) struct Reorder {
    /// Those that came in order, which most do.
    queue: VecDeque<Held>,
    strays: BinaryHeap<Reverse<Held>>,
    arrivals: u64,
    held_bytes: usize,
    spare: Vec<Vec<u8>>,
    scratch: Vec<u8>,
}

impl Reorder {
    pub fn hold(&mut self, time: i64, item: Item<'_>) {
        let mut bytes = self.spare.pop().unwrap_or_default();
        item.pack(&mut bytes, &mut self.scratch);
        self.arrivals += 1;
        self.held_bytes += size_of::<Held>() + bytes.len();
        if self.queue.back().is_none_or(|last| last.0 <= time) {
            self.queue.push_back((time, self.arrivals, bytes));
        } else {
            self.strays.push(Reverse((time, self.arrivals, bytes)));
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Plays the earliest item, unless it is after `time`.
    pub fn release_one(&mut self, time: i64, chunk: &mut Chunk) -> bool {
        let key = |held: &Held| (held.0, held.1);
        let stray = self.strays.peek().map(|stray| key(&stray.0));
        let held = match (self.queue.front().map(key), stray) {
            (Some(first), _) if first.0 <= time && stray.is_none_or(|stray| first < stray) => self.queue.pop_front(),
            (_, Some(stray)) if stray.0 <= time => self.strays.pop().map(|stray| stray.0),
            _ => None,
        };
        let Some((time, _, mut bytes)) = held else { return false };
        Item::play_packed(&bytes, time, chunk);
        self.held_bytes -= size_of::<Held>() + bytes.len();
        bytes.clear();
        // Or every spare would in time grow to the longest text.
        bytes.shrink_to(1024);
        self.spare.push(bytes);
        true
    }
}

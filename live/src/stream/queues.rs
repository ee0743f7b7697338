//! A bounded queue for each reader of a stream. Readers share the cargo, and each has its own range of it.
//!
//! Under the wall clock, cargo is stamped under the queues' lock, and a reader learns the time under it too. So the
//! stamps in a queue never go back, and none is earlier than a time that its reader was told.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::config::WhenFull;
use crate::lock;

/// Bounds a queue of long lines, whatever its capacity.
const BYTES_MAX: usize = 256 << 20;
/// A reader takes whole parcels until it has so many items, or so many bytes.
const TAKEN_ITEMS: usize = 2048;
const TAKEN_BYTES: usize = 1 << 20;
/// How often a writer that is held up adds to the time that the metrics show.
const BLOCKED_STEP: Duration = Duration::from_millis(100);

pub trait Cargo {
    /// How many of these items are events or rows.
    fn count(&self, items: Range<usize>) -> u64;

    fn stamp(&mut self, _time: i64) {}
}

pub struct Parcel<C> {
    pub cargo: Arc<C>,
    pub items: Range<usize>,
    /// Of all the cargo, which any part of it keeps in memory.
    bytes: usize,
}

struct Queue<C> {
    parcels: VecDeque<Parcel<C>>,
    items: usize,
    bytes: usize,
    dropped: u64,
    /// Its reader has something else to attend to.
    is_poked: bool,
}

impl<C: Cargo> Queue<C> {
    fn push(&mut self, parcel: Parcel<C>) {
        if !parcel.items.is_empty() {
            (self.items, self.bytes) = (self.items + parcel.items.len(), self.bytes + parcel.bytes);
            self.parcels.push_back(parcel);
        }
    }

    fn pop(&mut self) -> Option<Parcel<C>> {
        let parcel = self.parcels.pop_front()?;
        (self.items, self.bytes) = (self.items - parcel.items.len(), self.bytes - parcel.bytes);
        Some(parcel)
    }

    fn room(&self, capacity: usize) -> usize {
        if self.bytes < BYTES_MAX { capacity.saturating_sub(self.items) } else { 0 }
    }

    fn push_what_fits(&mut self, mut parcel: Parcel<C>, capacity: usize) {
        let end = parcel.items.end.min(parcel.items.start + self.room(capacity));
        self.dropped += parcel.cargo.count(end..parcel.items.end);
        parcel.items.end = end;
        self.push(parcel);
    }

    fn drop_oldest(&mut self, capacity: usize) {
        while let [excess, count] = [self.items.saturating_sub(capacity), self.parcels.len()]
            && let Some(oldest) = self.parcels.front_mut()
        {
            let Range { start, end } = oldest.items;
            if excess < end - start && (self.bytes <= BYTES_MAX || count == 1) {
                self.dropped += if excess > 0 { oldest.cargo.count(start..start + excess) } else { 0 };
                (oldest.items.start, self.items) = (start + excess, self.items - excess);
                return;
            }
            self.dropped += oldest.cargo.count(start..end);
            self.pop();
        }
    }
}

struct State<C> {
    queues: Vec<Queue<C>>,
    writers: usize,
    /// The latest reading of the wall clock, which stands while the system's clock is behind it.
    now: i64,
    blocked: Duration,
}

impl<C> State<C> {
    fn now(&mut self) -> i64 {
        self.now = self.now.max(jiff::Timestamp::now().as_nanosecond() as i64);
        self.now
    }
}

pub enum Taken {
    Some,
    /// Whatever comes later is stamped no earlier than this.
    Nothing {
        now: i64,
    },
    /// The queue is empty, and its writers have ended.
    Closed {
        now: i64,
    },
}

pub struct Queues<C> {
    state: Mutex<State<C>>,
    has_room: Condvar,
    has_news: Condvar,
    pub readers: Vec<String>,
    pub capacity: usize,
    when_full: WhenFull,
    stamps: bool,
}

impl<C: Cargo> Queues<C> {
    pub fn new(readers: Vec<String>, writers: usize, (capacity, when_full): (usize, WhenFull), stamps: bool) -> Self {
        let queue = |_| Queue { parcels: VecDeque::new(), items: 0, bytes: 0, dropped: 0, is_poked: false };
        let state = State { queues: readers.iter().map(queue).collect(), writers, now: 0, blocked: Duration::ZERO };
        let (has_room, has_news) = Default::default();
        Self { state: Mutex::new(state), has_room, has_news, readers, capacity, when_full, stamps }
    }

    /// Under `block`, it waits until no queue is full, and then adds all the items, even past the capacity.
    pub fn put(&self, mut cargo: C, items: Range<usize>, bytes: usize) {
        let mut state = lock(&self.state);
        while self.when_full == WhenFull::Block && state.queues.iter().any(|queue| queue.room(self.capacity) == 0) {
            let start = Instant::now();
            state = self.has_room.wait_timeout(state, BLOCKED_STEP).unwrap_or_else(PoisonError::into_inner).0;
            state.blocked += start.elapsed();
        }
        if self.stamps {
            cargo.stamp(state.now());
        }
        let cargo = Arc::new(cargo);
        for queue in &mut state.queues {
            let parcel = Parcel { cargo: Arc::clone(&cargo), items: items.clone(), bytes };
            match self.when_full {
                WhenFull::Block => queue.push(parcel),
                WhenFull::DropNewest => queue.push_what_fits(parcel, self.capacity),
                WhenFull::DropOldest => {
                    queue.push(parcel);
                    queue.drop_oldest(self.capacity);
                }
            }
        }
        drop(state);
        self.has_news.notify_all();
    }

    /// Adds the oldest parcels to `taken`, waiting up to this long for one.
    pub fn take(&self, reader: usize, taken: &mut Vec<Parcel<C>>, time: Duration) -> Taken {
        let is_quiet = |state: &mut State<C>| {
            state.writers > 0 && state.queues[reader].items == 0 && !state.queues[reader].is_poked
        };
        let waited = self.has_news.wait_timeout_while(lock(&self.state), time, is_quiet);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        let queue = &mut state.queues[reader];
        queue.is_poked = false;
        let (items, bytes) = (queue.items, queue.bytes);
        if items == 0 {
            let now = state.now();
            return if state.writers == 0 { Taken::Closed { now } } else { Taken::Nothing { now } };
        }
        while items - queue.items < TAKEN_ITEMS
            && bytes - queue.bytes < TAKEN_BYTES
            && let Some(parcel) = queue.pop()
        {
            taken.push(parcel);
        }
        drop(state);
        self.has_room.notify_all();
        Taken::Some
    }

    /// Ends this reader's wait, or its next.
    pub fn poke(&self, reader: usize) {
        lock(&self.state).queues[reader].is_poked = true;
        self.has_news.notify_all();
    }

    /// Says that one of the writers has ended.
    pub fn close(&self) {
        lock(&self.state).writers -= 1;
        self.has_news.notify_all();
    }

    pub fn is_finished(&self, reader: usize) -> bool {
        let state = lock(&self.state);
        state.writers == 0 && state.queues[reader].items == 0
    }

    pub fn now(&self) -> i64 {
        lock(&self.state).now()
    }

    /// For each reader, the items that wait and those that were dropped; and how long writers have been held up.
    pub fn counts(&self) -> (Vec<(usize, u64)>, Duration) {
        let state = lock(&self.state);
        (state.queues.iter().map(|queue| (queue.items, queue.dropped)).collect(), state.blocked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Cargo for Vec<u64> {
        fn count(&self, items: Range<usize>) -> u64 {
            items.len() as u64
        }
    }

    #[test]
    fn each_reader_gets_what_a_queue_of_single_items_would_give() {
        let mut random = fastrand::Rng::with_seed(9);
        for when_full in [WhenFull::DropOldest, WhenFull::DropNewest].repeat(50) {
            let capacity = random.usize(1..20);
            let queues = Queues::<Vec<u64>>::new(vec![String::new(); 2], 1, (capacity, when_full), false);
            let (mut models, mut numbers) = ([(VecDeque::<u64>::new(), 0), (VecDeque::new(), 0)], 0..);
            for _ in 0..100 {
                let cargo: Vec<u64> = numbers.by_ref().take(random.usize(1..30)).collect();
                let items = random.usize(..cargo.len())..cargo.len();
                for (model, dropped) in &mut models {
                    model.extend(&cargo[items.clone()]);
                    while model.len() > capacity {
                        _ = if when_full == WhenFull::DropOldest { model.pop_front() } else { model.pop_back() };
                        *dropped += 1;
                    }
                }
                queues.put(cargo, items, 1);
                assert_eq!(queues.counts().0, Vec::from_iter(models.iter().map(|it| (it.0.len(), it.1))));
                if let reader @ 0..2 = random.usize(..5) {
                    let mut taken = Vec::new();
                    queues.take(reader, &mut taken, Duration::ZERO);
                    let items: Vec<u64> = taken.iter().flat_map(|it| it.cargo[it.items.clone()].to_vec()).collect();
                    assert_eq!(items, Vec::from_iter(models[reader].0.drain(..)));
                }
            }
        }
    }

    #[test]
    fn long_items_fill_a_queue_before_its_capacity() {
        for (when_full, first) in [(WhenFull::DropOldest, 6), (WhenFull::DropNewest, 0)] {
            let queues = Queues::new(vec![String::new()], 1, (1000, when_full), false);
            (0..10).for_each(|number| queues.put(vec![number], 0..1, BYTES_MAX / 4));
            assert_eq!(queues.counts().0, [(4, 6)]);
            let mut taken = Vec::new();
            queues.take(0, &mut taken, Duration::ZERO);
            assert_eq!(taken[0].cargo[0], first);
        }
    }
}

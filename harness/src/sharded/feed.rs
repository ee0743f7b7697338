//! Turns files into dealt blocks, on whichever threads have the time.
//!
//! One file of text is decoded by many threads at once. Other inputs are decoded by one thread at a time, and that duty
//! passes round. A fixed number of parcels go round too, so memory is bounded.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use followby_formats::{Catalog, Chunk, Cutter, InputError, Joiner, Merge, Piece, Reader, Stretch};
use followby_shards::{Block, Plan};

/// What came with a block, besides its events.
#[derive(Default)]
pub struct News {
    pub warnings: Vec<String>,
    pub unused_events: u64,
    pub skipped_records: u64,
    /// How far into the inputs it reaches.
    pub bytes: u64,
    /// How the inputs end, if they end here.
    pub end: Option<Result<(), InputError>>,
}

pub struct Parcel {
    pub block: Arc<Block>,
    pub news: News,
    stretch: Stretch,
}

/// Gives out the parcels' numbers, in the inputs' order.
struct Turns<S> {
    source: S,
    taken: u64,
}

struct Merging {
    merge: Merge,
    clock: Option<i64>,
    has_ended: bool,
}

enum Source {
    Merged(Mutex<Turns<Merging>>),
    /// With a chunk for each thread, which stays in that thread's cache.
    Cut {
        cutter: Mutex<Turns<Cutter>>,
        joiner: Mutex<Joiner>,
        chunks: Vec<Mutex<Chunk>>,
    },
}

#[derive(Default)]
struct Decoded {
    parcels: BTreeMap<u64, Parcel>,
    next: u64,
    /// Where the parcels before the next leave the clock.
    clock: Option<i64>,
    has_ended: bool,
}

pub struct Feed {
    plan: Arc<Plan>,
    source: Source,
    empty: Mutex<Vec<Parcel>>,
    decoded: Mutex<Decoded>,
}

/// A thread that panics ends the replay, so no one relies on what it left.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Parcel {
    fn block(&mut self) -> &mut Block {
        Arc::get_mut(&mut self.block).expect("no worker has a block that is being filled")
    }

    fn add(&mut self, plan: &Plan, piece: Piece<'_>) {
        match piece {
            Piece::Events { ty, store, range } => self.block().add_records(plan, ty, store.slice(range)),
            Piece::Clock(time) => self.block().add_clock(plan, time),
            Piece::Warning(text) => self.news.warnings.push(text),
            Piece::Pause => {}
        }
    }

    fn deal(&mut self, plan: &Plan, chunk: &Chunk, clock: Option<i64>) {
        self.block().restart(clock);
        chunk.pieces().for_each(|piece| self.add(plan, piece));
        let (warnings, unused_events, skipped_records) = chunk.remarks();
        let (bytes, end) = (self.stretch.progress(), self.stretch.is_last().then_some(Ok(())));
        self.news = News { warnings: warnings.to_vec(), unused_events, skipped_records, bytes, end };
    }
}

impl Merging {
    fn fill(&mut self, plan: &Plan, parcel: &mut Parcel) {
        let before = (self.merge.unused_events(), self.merge.skipped_records());
        parcel.block().restart(self.clock);
        let mut is_full = false;
        while !is_full && parcel.news.end.is_none() {
            match self.merge.next_piece() {
                Ok(Some(piece)) => parcel.add(plan, piece),
                ended => parcel.news.end = Some(ended.map(drop)),
            }
            is_full = parcel.block.room() == 0;
        }
        (self.clock, self.has_ended) = (parcel.block.clock(), parcel.news.end.is_some());
        parcel.news.unused_events = self.merge.unused_events() - before.0;
        parcel.news.skipped_records = self.merge.skipped_records() - before.1;
        parcel.news.bytes = self.merge.bytes_decoded();
    }
}

impl Feed {
    pub fn new(mut readers: Vec<Reader>, catalog: &Catalog, plan: &Arc<Plan>) -> Self {
        let merged = |readers| {
            let source = Merging { merge: Merge::new(readers, catalog), clock: None, has_ended: false };
            Source::Merged(Mutex::new(Turns { source, taken: 0 }))
        };
        let source = match (readers.len() == 1).then(|| readers.remove(0).split()) {
            Some(Ok((source, joiner))) => Source::Cut {
                cutter: Mutex::new(Turns { source, taken: 0 }),
                joiner: Mutex::new(joiner),
                chunks: (0..plan.workers()).map(|_| Mutex::new(Chunk::new(catalog))).collect(),
            },
            Some(Err(reader)) => merged(vec![*reader]),
            None => merged(readers),
        };
        let parcel =
            |_| Parcel { block: Arc::new(Block::new(plan)), news: News::default(), stretch: Stretch::default() };
        Self {
            plan: plan.clone(),
            source,
            empty: Mutex::new((0..plan.depth()).map(parcel).collect()),
            decoded: Mutex::default(),
        }
    }

    /// Fills one parcel, unless none is empty, another thread is in the way, or the inputs have ended.
    pub fn decode(&self, worker: usize) -> bool {
        let Some((number, parcel)) = self.fill(worker) else { return false };
        lock(&self.decoded).parcels.insert(number, parcel);
        true
    }

    fn fill(&self, worker: usize) -> Option<(u64, Parcel)> {
        match &self.source {
            Source::Merged(turns) => {
                let mut turns = turns.try_lock().ok().filter(|turns| !turns.source.has_ended)?;
                let mut parcel = lock(&self.empty).pop()?;
                turns.source.fill(&self.plan, &mut parcel);
                turns.taken += 1;
                Some((turns.taken - 1, parcel))
            }
            Source::Cut { cutter, joiner, chunks } => {
                let mut turns = cutter.try_lock().ok().filter(|turns| !turns.source.has_ended())?;
                let mut parcel = lock(&self.empty).pop()?;
                turns.source.cut(&mut parcel.stretch);
                turns.taken += 1;
                let number = turns.taken - 1;
                drop(turns);
                let fork = lock(joiner).fork();
                let mut chunk = lock(&chunks[worker]);
                if fork.is_some_and(|fork| parcel.stretch.decode(fork, &mut chunk)) {
                    parcel.deal(&self.plan, &chunk, None);
                }
                Some((number, parcel))
            }
        }
    }

    /// For the first worker: the next parcel, if it has been filled.
    pub fn next_in_order(&self) -> Option<Parcel> {
        let (mut parcel, clock) = {
            let Decoded { parcels, next, clock, has_ended } = &mut *lock(&self.decoded);
            (parcels.remove(next).filter(|_| !*has_ended)?, *clock)
        };
        if let Source::Cut { joiner, chunks, .. } = &self.source {
            let mut joiner = lock(joiner);
            if !(parcel.block.can_follow(clock) && joiner.accept(&mut parcel.stretch)) {
                let mut chunk = lock(&chunks[0]);
                let decoded = joiner.redo(&mut parcel.stretch, &mut chunk);
                drop(joiner);
                parcel.deal(&self.plan, &chunk, clock);
                parcel.news.end = decoded.err().map(Err).or(parcel.news.end);
            }
        }
        let mut decoded = lock(&self.decoded);
        (decoded.next, decoded.clock) = (decoded.next + 1, parcel.block.clock().max(clock));
        decoded.has_ended = parcel.news.end.is_some();
        Some(parcel)
    }

    pub fn recycle(&self, parcel: Parcel) {
        lock(&self.empty).push(parcel);
    }
}

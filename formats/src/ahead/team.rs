//! Decodes one file of text on a second thread, and on the player's own whenever that would have to wait.
//!
//! So a replay that is bound by decoding uses both cores for it. Chunks come in the input's order, with the events,
//! warnings and faults of a `Reader`.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::InputError;
use crate::stretch::{Cutter, Joiner, Stretch};

const PARCELS: usize = 8;
/// A helper that is ahead sleeps until so many are empty, so that waking it costs little beside decoding them.
const EMPTY_TO_WAKE: usize = PARCELS / 2;

type Parcel = (Stretch, Chunk);

struct Shelves {
    empty: Vec<Parcel>,
    /// By their places in the input.
    decoded: BTreeMap<u64, Parcel>,
    /// The input has all been cut, or the player has gone.
    is_over: bool,
}

struct Shared {
    /// With the count of its stretches.
    cutter: Mutex<(Cutter, u64)>,
    joiner: Mutex<Joiner>,
    shelves: Mutex<Shelves>,
    changed: Condvar,
}

pub(crate) struct Team {
    shared: Arc<Shared>,
    next: u64,
    pub bytes_decoded: u64,
    /// How the input ends, once its last events have been given.
    end: Option<Result<(), InputError>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no decoder panics")
}

impl Shared {
    fn decode(&self, (mut stretch, mut chunk): Parcel) {
        let mut guard = lock(&self.cutter);
        let (cutter, count) = &mut *guard;
        if cutter.has_ended() {
            lock(&self.shelves).is_over = true;
            return;
        }
        cutter.cut(&mut stretch);
        let place = std::mem::replace(count, *count + 1);
        drop(guard);
        let fork = lock(&self.joiner).fork();
        fork.into_iter().for_each(|fork| _ = stretch.decode(fork, &mut chunk));
        lock(&self.shelves).decoded.insert(place, (stretch, chunk));
        self.changed.notify_all();
    }

    fn help(&self) {
        loop {
            let waited = self.changed.wait_while(lock(&self.shelves), |it| it.empty.is_empty() && !it.is_over);
            let parcel = waited.ok().filter(|shelves| !shelves.is_over).and_then(|mut shelves| shelves.empty.pop());
            let Some(parcel) = parcel else { return };
            self.decode(parcel);
        }
    }

    fn take(&self, place: u64) -> Parcel {
        let mut shelves = lock(&self.shelves);
        loop {
            if let Some(parcel) = shelves.decoded.remove(&place) {
                return parcel;
            }
            shelves = match shelves.empty.pop() {
                Some(parcel) => {
                    drop(shelves);
                    self.decode(parcel);
                    lock(&self.shelves)
                }
                None => self.changed.wait(shelves).expect("no decoder panics"),
            };
        }
    }
}

impl Team {
    /// If the system refuses a thread, the player does all the decoding.
    pub fn start(cutter: Cutter, joiner: Joiner, catalog: &Catalog) -> Self {
        let empty = (0..PARCELS).map(|_| (Stretch::default(), Chunk::new(catalog))).collect();
        let shelves = Mutex::new(Shelves { empty, decoded: BTreeMap::new(), is_over: false });
        let (cutter, joiner) = (Mutex::new((cutter, 0)), Mutex::new(joiner));
        let shared = Arc::new(Shared { cutter, joiner, shelves, changed: Condvar::new() });
        let helper = shared.clone();
        _ = thread::Builder::new().name("decode".to_owned()).spawn(move || helper.help());
        Self { shared, next: 0, bytes_decoded: 0, end: None }
    }

    /// Replaces the chunk's events with the next ones. It is left with none if the input has ended.
    pub fn refill(&mut self, chunk: &mut Chunk) -> Result<(), InputError> {
        // What a stretch with no events has to say waits for the next.
        let (mut warnings, mut skipped_records) = (Vec::new(), 0);
        chunk.clear();
        while self.end.is_none() && chunk.steps.is_empty() {
            warnings.append(&mut chunk.warnings);
            skipped_records += chunk.skipped_records;
            self.take_next(chunk);
        }
        chunk.warnings.splice(..0, warnings);
        chunk.skipped_records += skipped_records;
        if chunk.steps.is_empty() { self.end.replace(Ok(())).unwrap_or(Ok(())) } else { Ok(()) }
    }

    fn take_next(&mut self, chunk: &mut Chunk) {
        let (mut stretch, mut own) = self.shared.take(self.next);
        let mut joiner = lock(&self.shared.joiner);
        let joined = if joiner.accept(&mut stretch) { Ok(()) } else { joiner.redo(&mut stretch, &mut own) };
        drop(joiner);
        std::mem::swap(chunk, &mut own);
        (self.next, self.bytes_decoded) = (self.next + 1, stretch.progress());
        self.end = (joined.is_err() || stretch.is_last()).then_some(joined);
        let mut shelves = lock(&self.shared.shelves);
        shelves.empty.push((stretch, own));
        if shelves.empty.len() >= EMPTY_TO_WAKE {
            self.shared.changed.notify_all();
        }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.shared.shelves.lock().into_iter().for_each(|mut shelves| shelves.is_over = true);
        self.shared.changed.notify_all();
    }
}

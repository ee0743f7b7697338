//! One decoder's way into a stream. It counts what the decoder found, and follows the stream's types.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use followby_formats::{Catalog, Chunk, InputError};

use super::Stream;
use super::queues::Cargo;
use crate::lock;
use crate::part::Part;

const SPARE_CHUNKS_MAX: usize = 4;

type Spares = Arc<Mutex<Vec<Chunk>>>;

/// A chunk on its way, which goes back to its inlet when every reader is done with it.
pub struct Events {
    chunk: Option<Chunk>,
    pub catalog: Arc<Catalog>,
    spares: Spares,
}

impl Events {
    pub fn chunk(&self) -> &Chunk {
        self.chunk.as_ref().expect("only `drop` takes it")
    }
}

impl Cargo for Events {
    fn count(&self, items: Range<usize>) -> u64 {
        self.chunk().used_events(items)
    }

    fn stamp(&mut self, time: i64) {
        self.chunk.iter_mut().for_each(|chunk| chunk.stamp(time));
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        let mut spares = lock(&self.spares);
        if spares.len() < SPARE_CHUNKS_MAX {
            spares.extend(self.chunk.take());
        }
    }
}

pub struct Inlet<'a> {
    stream: &'a Stream,
    part: &'a Part,
    /// What the decoder is bound to.
    pub catalog: Arc<Catalog>,
    /// The stream's types when they were last looked at.
    seen: Arc<Catalog>,
    pub chunk: Chunk,
    spares: Spares,
}

impl<'a> Inlet<'a> {
    pub fn new(stream: &'a Stream, part: &'a Part) -> Self {
        let catalog = stream.types.current();
        Self { stream, part, chunk: Chunk::new(&catalog), seen: catalog.clone(), catalog, spares: Spares::default() }
    }

    /// If a swap has changed the stream's types, has the decoder take them. The chunk must be empty.
    pub fn follow_types(&mut self, rebind: impl FnOnce(&Arc<Catalog>) -> Result<(), InputError>) {
        let current = self.stream.types.current();
        if Arc::ptr_eq(&current, &self.seen) {
            return;
        }
        self.seen = current.clone();
        match rebind(&current) {
            Ok(()) => (self.chunk, self.catalog, self.spares) = (Chunk::new(&current), current, Spares::default()),
            Err(error) => {
                self.part.counters.errors.add(1);
                self.part.alert(format_args!("{error}; it keeps the earlier types, and so new fields are null"));
            }
        }
    }

    /// Puts the chunk in the stream, and starts another.
    pub fn send(&mut self) {
        let (ignored, bad, warnings) = self.chunk.take_remarks();
        warnings.iter().for_each(|warning| self.part.warn(warning));
        let events = self.put(0);
        let counters = &self.part.counters;
        counters.ignored.add(ignored);
        counters.bad.add(bad);
        counters.passed.add(events + ignored);
    }

    /// As `send`, where the first items were sent before a restart. What the decoder had to say was said then.
    pub fn send_from(&mut self, first: usize) {
        self.chunk.take_remarks();
        self.part.counters.passed.add(self.put(first));
    }

    fn put(&mut self, first: usize) -> u64 {
        let items = first..self.chunk.items();
        let events = self.chunk.used_events(items.clone());
        if !items.is_empty() {
            let spare = lock(&self.spares).pop().unwrap_or_else(|| Chunk::new(&self.catalog));
            let (bytes, chunk) = (self.chunk.held_bytes(), Some(std::mem::replace(&mut self.chunk, spare)));
            let cargo = Events { chunk, catalog: self.catalog.clone(), spares: self.spares.clone() };
            self.stream.events.put(cargo, items, bytes);
        }
        self.chunk.reset();
        events
    }
}

//! A stream. Its processors get events, and its sinks rows, so it has a set of queues for each.

mod inlet;
mod queues;
mod types;

use std::ops::Range;

pub use self::inlet::{Events, Inlet};
use self::queues::Cargo;
pub use self::queues::{Parcel, Queues, Taken};
pub use self::types::{Types, catalog_of};
use crate::config::{self, Clock, Config};

pub struct Stream {
    pub name: String,
    pub events: Queues<Events>,
    pub rows: Queues<Rows>,
    pub types: Types,
}

impl Stream {
    pub fn new(stream: &config::Stream, config: &Config, types: Types) -> Self {
        let (name, bound) = (stream.name.value.clone(), (stream.capacity, stream.when_full));
        let processors = config.processors.iter().filter(|it| it.from.value == name).map(|it| it.name.value.clone());
        let sinks = config.sinks.iter().filter(|it| it.from.value == name).map(|it| it.name.value.clone());
        let writers = config.sources.iter().filter(|source| source.to.value == name).count()
            + config.processors.iter().filter(|it| it.outputs().any(|(output, _)| output == name)).count();
        Self {
            events: Queues::new(processors.collect(), writers, bound, config.clock == Clock::Wall),
            rows: Queues::new(sinks.collect(), writers, bound, false),
            name,
            types,
        }
    }

    /// Says that one of the writers has ended.
    pub fn close(&self) {
        self.events.close();
        self.rows.close();
    }
}

/// JSON lines, each with its end.
pub struct Rows {
    pub text: Vec<u8>,
    pub count: usize,
}

impl Rows {
    pub fn lines(&self, items: Range<usize>) -> &[u8] {
        let start_of = |row: usize| match row {
            0 => 0,
            _ if row == self.count => self.text.len(),
            _ => memchr::memchr_iter(b'\n', &self.text).nth(row - 1).map_or(self.text.len(), |end| end + 1),
        };
        &self.text[start_of(items.start)..start_of(items.end)]
    }
}

impl Cargo for Rows {
    fn count(&self, items: Range<usize>) -> u64 {
        items.len() as u64
    }
}

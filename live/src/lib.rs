//! Runs an event processing network: sources, streams, processors and sinks. docs/live.md is its manual.
//!
//! This crate serves the `followby serve` command. **Its API is not stable.** It logs to standard error.
//!
//! Every source, connection, processor and sink has a thread, and they meet only in the streams' bounded queues.
//! Whatever is given up on the way is counted. A network stops from the front: a stream closes when its last writer
//! has ended, and its readers end when they have emptied their queues.

#![cfg(unix)]

mod config;
mod http;
mod listener;
mod metrics;
mod nats;
mod network;
mod part;
mod processor;
mod serve;
mod sink;
mod snapshot;
mod source;
mod stream;
mod sys;

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::network::Network;
pub use self::serve::Ending;

/// Why a network cannot start, or a rule file be swapped in. It is whole lines, ready for a terminal.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    fn new(place: &str, cause: impl fmt::Display) -> Self {
        Self(format!("error: {}\n", followby_formats::printable(&format!("{place}: {cause}"))))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A connection's panic ends only that connection, and nothing that it locks can be left half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Names in backquotes, for a message.
fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN_MAX: usize = 24;
    let mut names = names.into_iter();
    let shown = Vec::from_iter(names.by_ref().take(SHOWN_MAX).map(|name| format!("`{name}`"))).join(", ");
    match names.count() {
        0 if shown.is_empty() => "none".to_owned(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

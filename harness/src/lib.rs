//! Replays tick files through compiled rules: the library under the `followby` command.
//!
//! It serves the command and the bindings. **Its API is not stable.** It prints nothing: rows, warnings and progress
//! go to the caller's `Output`.

mod bench;
mod choices;
mod error;
mod load;
mod memory;
mod profile;
mod replay;
#[doc(hidden)]
pub mod report;
mod resume;
mod run_on;
mod sharded;
#[doc(hidden)]
pub mod trace;

#[doc(hidden)]
pub use {
    bench::{Latencies, Measurement, Paced, measure},
    choices::{Choices, unknown},
    error::ReplayError,
    followby_shards::Encoder,
    load::{Load, loss},
    memory::default_memory_cap,
    profile::{Profile, RuleProfile},
    replay::{EngineOptions, Output, Progress, Replay, Summary, catalog},
    resume::{Keeper, Saved},
};

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct EmbeddingManual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/threads.md")]
struct ThreadsManual;

//! Runs a compiled program on several threads, and gives its rows in the order that one [`Engine`] would.
//!
//! [`Shards`] takes records as an engine does. It deals them out by the keys that the compiler has proved, to engines
//! that share nothing, and merges their rows. This crate links neither the compiler nor any reader of files.
//!
//! What the documentation hides is shared with followby's other crates, and may change in any version. It has the
//! stages one by one, with no threads: a `Plan` deals records into a `Block`, each `Worker` turns its part of that into
//! `Rows`, and `merge` puts those in order. So one process can run just one shard of many.
//!
//! [`Engine`]: followby_kernel::Engine

mod block;
mod builder;
mod cores;
mod fields;
mod plan;
mod pool;
mod rows;
mod shards;
mod worker;

pub use builder::{ShardsBuilder, StartError};
pub use plan::{Placement, placement};
pub use shards::Shards;
#[doc(hidden)]
pub use {
    block::Block,
    cores::Pinned,
    plan::Plan,
    pool::{Chore, Pool},
    rows::{Encoder, Merged, Rows, merge},
    worker::Worker,
};

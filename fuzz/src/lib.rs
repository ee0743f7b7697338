//! The bodies of the fuzz targets, in one library, so that what they share is compiled once.

#![cfg(feature = "libfuzzer")]
// The tests' modules have more than the targets use.
#![allow(dead_code)]

pub mod compile;
pub mod feeds;
pub mod image;
pub mod rules;
pub mod snapshot;
pub mod tape;
pub mod text;

mod readers;
mod specimens;

#[path = "../../harness/tests/differential/engine.rs"]
mod engine;
#[path = "../../harness/tests/differential/generate/mod.rs"]
mod generate;
#[path = "../../harness/tests/differential/print.rs"]
mod print;
#[path = "../../harness/tests/differential/reference/mod.rs"]
mod reference;
#[path = "../../harness/tests/differential/shrink.rs"]
mod shrink;
#[path = "../../harness/tests/differential/simulation/mod.rs"]
mod simulation;
#[path = "../../harness/tests/differential/syntax.rs"]
mod syntax;
#[path = "../../harness/tests/differential/value.rs"]
mod value;
#[path = "../../harness/tests/differential/verdict.rs"]
mod verdict;

#[path = "../../harness/tests/queries/aggregates.rs"]
mod aggregates;
#[path = "../../harness/tests/queries/joins.rs"]
mod joins;
#[path = "../../harness/tests/queries/rig.rs"]
mod rig;

#[path = "../../harness/tests/engine/spread/mod.rs"]
mod spread;

use rig::{Rig, sorted};

/// Images and snapshots both have a checksum, here, of all that follows it.
const CHECKSUM: std::ops::Range<usize> = 12..16;

fn repair_checksum(bytes: &mut [u8]) {
    let checksum = crc32fast::hash(&bytes[CHECKSUM.end..]);
    bytes[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
}

/// Shows what an input stands for, if `FOLLOWBY_SHOW` is set.
fn show(text: impl FnOnce() -> String) {
    if std::env::var_os("FOLLOWBY_SHOW").is_some() {
        eprintln!("{}", text());
    }
}

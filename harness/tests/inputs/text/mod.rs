//! Text files as they are really saved and shipped.

mod bulk;
mod damaged;
mod foreign;
mod inferred;
mod layouts;
mod links;
mod numbers;
mod packed;
mod skipping;
mod times;
mod xml;

use followby_formats::{Input, ReadOptions};

use crate::{Seen, replay};

const QTY: &str = "create schema T(qty long); @name('t') select qty from T;";

/// Reads it as a plain file, which unlike a pipe is looked ahead in freely.
fn read_file(rules: &str, bytes: impl AsRef<[u8]>) -> Seen {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    replay(rules, vec![Input::open(file.path()).unwrap()], &ReadOptions::default())
}

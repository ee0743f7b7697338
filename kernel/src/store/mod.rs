//! The data structures that all state is built from. They know nothing of rules.

pub mod agenda;
pub mod arena;
pub mod chain;
pub mod exact;
pub mod heap;
pub mod keys;
pub mod pages;
pub mod scratch;
pub mod tree;

/// The memory budget has no room for what was asked. Nothing was changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

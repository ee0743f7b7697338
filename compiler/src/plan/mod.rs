//! Decides how a checked rule will run: its keys and thresholds, the ranges of its constant tests, and its automata.

pub mod filter;
pub mod join;
pub mod ranges;
pub mod region;
pub mod row_dfa;
pub mod search;
pub mod split;

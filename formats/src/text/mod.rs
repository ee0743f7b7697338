//! What CSV, JSON Lines and XML share: the spellings of names, numbers and text, and looking ahead.

pub(crate) mod charset;
pub(crate) mod kinds;
pub(crate) mod names;
pub(crate) mod numbers;
mod options;
pub(crate) mod start;
pub(crate) mod survey;
pub(crate) mod types;

pub use options::{DateOrder, DecimalMark, Encoding, Fractions, Separator, TextOptions};

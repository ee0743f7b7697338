//! Runs compiled event patterns over fixed-layout records.

mod batch;
#[doc(hidden)]
pub mod calendar;
mod error;
mod layout;
pub mod limits;
mod schema;
#[doc(hidden)]
pub mod word;

pub use batch::{Batch, RecordWriter, Records, TextTooLong};
pub use error::SetupError;
pub use layout::{ByteOrder, Encoding, Layout, Nulls, Place};
pub use schema::{EventType, Field, Schema, Type};

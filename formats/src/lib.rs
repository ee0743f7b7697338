//! Reads tick files into followby records, and writes events and rows to files.
//!
//! This crate serves the `followby` command and the bindings. **Its API is not stable.**
//!
//! A `Reader` recognises its input by content and decodes it into `Chunk`s, and a `Merge` plays several in time
//! order. They know event types from a `Catalog`, and nothing of rules. To add a format, implement `Format` and
//! `Decoder`, and add its recogniser to `detect.rs`.

mod ahead;
mod binding;
mod capture;
mod catalog;
mod chunk;
mod columnar;
mod csv;
mod databento;
mod detect;
mod error;
mod feed;
mod fix;
mod format;
mod iex;
mod input;
mod itch;
mod jsonl;
mod links;
mod live;
mod lobster;
mod merge;
mod names;
mod number;
mod order;
mod reader;
mod record;
mod reference;
mod rows;
mod size;
mod skip;
mod source;
mod stop;
mod store;
mod stretch;
mod tape;
mod text;
mod time;
mod timing;
mod unpack;
mod write;
mod xml;

#[doc(hidden)]
pub use {
    capture::MoldFeed,
    catalog::{Catalog, InputType, ReadOptions},
    chunk::Chunk,
    detect::feeds::feed_schemas,
    error::{InputError, printable},
    format::UNNAMED_TYPE,
    input::Input,
    jsonl::single::JsonEvents,
    links::{Ids, Links},
    live::{JsonMessages, Translator},
    merge::{Merge, Piece, Preloaded},
    order::order_event_schema,
    reader::Reader,
    reference::ReferenceData,
    rows::{JsonRows, extend_line, write_json},
    size::size_bytes,
    skip::OnError,
    stop::Stop,
    store::Store,
    stretch::{Cutter, Fork, Joiner, Stretch},
    text::{DateOrder, DecimalMark, Encoding, Fractions, Separator, TextOptions},
    time::{FEED_ZONE, TimeUnit},
    timing::{Late, Moment, OrderCounts, TimeOrder, duration_nanos},
    write::{ArrowRows, Converter, OutputFormat, RowFile},
};

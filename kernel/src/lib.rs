//! Runs compiled event patterns over fixed-layout records.
//!
//! A [`Program`] is immutable tables. An [`Engine`] holds one program's state in an arena, takes records where they
//! lie, and hands each [`Row`] to a [`Sink`]. The kernel knows no compiler, no I/O and no wall clock, and with
//! [`Memory::Fixed`] it allocates nothing after start-up.
//!
//! What the documentation hides is shared with followby's other crates, and may change in any version.

#[cfg(target_endian = "big")]
compile_error!("followby keeps short text in little-endian words");

mod account;
mod batch;
mod builder;
#[doc(hidden)]
pub mod builtins;
#[doc(hidden)]
pub mod calendar;
mod decimal;
mod engine;
mod error;
mod framing;
mod functions;
mod history;
#[doc(hidden)]
pub mod image;
mod layout;
pub mod limits;
mod literal;
mod machine;
#[doc(hidden)]
pub mod observer;
#[doc(hidden)]
pub mod ops;
mod packed;
mod port;
mod program;
mod record;
mod remote;
mod router;
mod row;
mod schema;
mod shape;
#[doc(hidden)]
pub mod shortcut;
mod simd;
mod store;
#[doc(hidden)]
pub mod tables;
mod turn;
mod update;
mod verify;
mod wire;
mod wiring;
#[doc(hidden)]
pub mod word;

pub use account::RuleStatus;
pub use batch::{Batch, RecordWriter, Records, TextTooLong};
pub use builder::{EngineBuilder, Memory};
pub use engine::{Engine, Outcome};
pub use error::{ImageError, RunError, SetupError, SnapshotError, SwapError, VariableError};
pub use framing::Framing;
pub use functions::{Aggregate, Functions, Scalar};
pub use history::{CauseCounters, DEFAULT_HORIZON, Id};
pub use layout::{ByteOrder, Encoding, Layout, Nulls, Place};
pub use literal::Literal;
#[doc(hidden)]
pub use observer::Observer;
pub use packed::{ArrayView, ArrayWriter, MapView, MapWriter, ValueWriter};
pub use program::{Column, ColumnType, Program, RuleInfo};
pub use record::{Binding, Member, MemberType, Record};
pub use remote::{Counters, Remote, RuleCounters};
pub use router::{MessageError, Router, RouterCounters};
pub use row::{EventView, ListView, Row, Sink, Text, Value};
pub use schema::{Contents, EventType, Field, Schema, Type};
pub use simd::Isa;
#[doc(hidden)]
pub use turn::Turn;
pub use update::{Changes, Update};

//! The C library: a thin layer over the Rust API. `include/followby.h` is generated from this crate.
//!
//! No panic crosses it. The calls that move an engine add no allocation, lock or system call, even when they fail.
#![expect(unsafe_code, reason = "a C interface takes raw pointers")]
#![expect(non_camel_case_types, reason = "types have the names that C sees")]
#![expect(
    unsafe_op_in_unsafe_fn,
    clippy::missing_safety_doc,
    reason = "the calls share one contract, which is at the top of the header"
)]

pub mod batch;
pub mod buffer;
pub mod builder;
pub mod causes;
#[cfg(feature = "compiler")]
pub mod compile;
pub mod engine;
pub mod event_type;
pub mod functions;
mod handle;
pub mod layout;
pub mod literal;
mod pointers;
pub mod program;
pub mod remote;
pub mod router;
pub mod row;
mod shortcuts;
pub mod status;
pub mod update;

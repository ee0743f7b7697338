//! EPL text to tables for the kernel.

mod diagnostic;
mod syntax;

pub use diagnostic::{Diagnostic, Diagnostics};

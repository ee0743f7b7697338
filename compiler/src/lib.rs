//! EPL text to tables for the kernel.

mod cron;
mod diagnostic;
mod syntax;

pub use diagnostic::{Diagnostic, Diagnostics};

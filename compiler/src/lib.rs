//! EPL text to tables for the kernel.

mod cron;
mod diagnostic;
mod lint;
mod syntax;

pub use diagnostic::{Diagnostic, Diagnostics};

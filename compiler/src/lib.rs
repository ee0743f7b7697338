//! EPL text to tables for the kernel.

mod syntax;

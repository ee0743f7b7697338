//! `followby._native`, which the Python package wraps. None of it is public, and `_native.pyi` declares all of it.

#![cfg(feature = "extension")]

mod arrow;
mod engine;
mod errors;
mod program;
mod replay;
mod source;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        arrow::Batches,
        engine::Engine,
        program::{Program, Setup},
        replay::replay,
        source::Source,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

//! Reference data: rows of one type that have no time, read whole.

use std::sync::Arc;

use followby_kernel::Records;

use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::InputError;
use crate::input::Input;
use crate::reader::Reader;
use crate::store::Store;

#[derive(Debug)]
pub struct ReferenceData {
    input: String,
    /// Each record has its line in place of a time.
    store: Store,
    warnings: Vec<String>,
}

impl ReferenceData {
    /// Reads CSV or JSON Lines as rows of the catalog's type at this position. CSV needs a column for every field.
    pub fn read(input: Input, catalog: &Arc<Catalog>, ty: usize) -> Result<Self, InputError> {
        let (name, options) = (input.name.clone(), ReadOptions { reference: Some(ty), ..ReadOptions::default() });
        let (mut reader, mut chunk) = (Reader::new(input, catalog, &options)?, Chunk::new(catalog));
        while reader.fill(&mut chunk)? {}
        Ok(Self { input: name, store: chunk.stores.swap_remove(ty), warnings: chunk.warnings })
    }

    /// Each row, after its line.
    pub fn rows(&self) -> impl Iterator<Item = (u64, Records<'_>)> {
        (0..self.store.len()).map(|index| (self.store.time(index) as u64, self.store.slice(index..index + 1)))
    }

    /// The input's name.
    pub fn input(&self) -> &str {
        &self.input
    }

    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

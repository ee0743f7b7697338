//! CSV as reference data: it has one type, a column for every field, and no time.

use std::sync::Arc;

use super::fill;
use super::header::{Bindings, Header};
use super::split::{Record, Splitter};
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::Fault;
use crate::reader::Decoder;
use crate::source::Window;

pub(crate) struct Timeless {
    splitter: Splitter,
    catalog: Arc<Catalog>,
    ty: usize,
    header: Header,
    bindings: Bindings,
}

impl Timeless {
    pub fn new(splitter: Splitter, header: Record<'_>, catalog: &Arc<Catalog>, ty: usize) -> Result<Self, Fault> {
        let header = Header::new(header);
        Ok(Self { splitter, catalog: Arc::clone(catalog), ty, bindings: header.bind_all(catalog.schema(ty))?, header })
    }
}

impl Decoder for Timeless {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full()
            && let Some(record) = self.splitter.next(window)?
        {
            if !record.is_blank_from(0) {
                self.header.check_width(record).map_err(|cause| Fault::line(record.line, cause))?;
                chunk.add(self.ty, record.line as i64, |row| {
                    fill(row, &self.catalog, self.ty, &self.bindings, record)
                })?;
            }
        }
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        ty == self.ty
    }
}

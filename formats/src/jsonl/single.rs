//! Events that a caller hands over one at a time, each as the JSON object of a line.

use std::sync::Arc;

use super::frame::Frame;
use super::objects::Objects;
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::InputError;
use crate::merge::{Piece, piece};
use crate::source::PADDING;

pub struct JsonEvents {
    objects: Objects,
    chunk: Chunk,
    padded: Vec<u8>,
}

impl JsonEvents {
    pub fn new(catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<Self, InputError> {
        let objects = Objects::new(catalog, options, false, true).map_err(|fault| fault.named("the events"))?;
        Ok(Self { objects, chunk: Chunk::new(catalog), padded: Vec::new() })
    }

    /// The object's warnings, and then its event or its move of the clock. A bad object leaves no trace.
    pub fn decode(&mut self, object: &str) -> Result<Vec<Piece<'_>>, String> {
        self.chunk.clear();
        self.chunk.begin_fill();
        self.padded.clear();
        self.padded.extend_from_slice(object.as_bytes());
        self.padded.resize(object.len() + PADDING, 0);
        let frame = Frame { padded: &self.padded, len: object.len(), line: 1, prefix: &[] };
        self.objects.add(frame, None, &mut self.chunk)?;
        let warnings = std::mem::take(&mut self.chunk.warnings).into_iter().map(Piece::Warning);
        Ok(warnings.chain(self.chunk.steps.iter().map(|&step| piece(&self.chunk, step))).collect())
    }
}

//! Reads a feed that goes on: waiting and decoding are apart, and the types can change between them.

use std::sync::Arc;

use super::Reader;
use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::{InputError, printable};

impl Reader {
    /// Reads once, if no whole record is at hand. A fault is kept for `fill_at_hand`.
    pub fn wait(&mut self) {
        let input = &mut self.input;
        let is_starved = match &input.decoder {
            Some(decoder) if decoder.reads_for_itself() => input.source.scan(|window| window.len() == 0),
            _ => input.is_starved,
        };
        if is_starved && !self.has_ended && !input.source.has_ended() {
            self.fault = input.source.read_more().err();
            self.has_ended = self.fault.is_some();
        }
    }

    /// As `fill`, with no regard for the options on time order. It waits only for the rest of a block, so it may add no
    /// event, and bad records are told of at once.
    pub fn fill_at_hand(&mut self, chunk: &mut Chunk) -> Result<bool, InputError> {
        if self.has_ended {
            return self.fault.take().map_or(Ok(false), |fault| Err(fault.named(&self.name)));
        }
        chunk.begin_fill();
        let earlier_warnings = chunk.warnings.len();
        chunk.warnings.append(&mut self.warnings);
        let takes_windows = self.input.decoder.as_ref().is_some_and(|decoder| !decoder.reads_for_itself());
        self.fault = self.input.decode(chunk, !takes_windows).err();
        self.input.is_starved = !chunk.has_grown();
        let is_dry = !takes_windows || self.input.source.has_ended();
        self.has_ended = self.fault.is_some() || self.input.is_starved && is_dry;
        for warning in &mut chunk.warnings[earlier_warnings..] {
            *warning = printable(&format!("{}: {warning}", self.name)).into_owned();
        }
        Ok(true)
    }

    /// Goes on with another catalog's types, and its chunks. After an error, it is as it was.
    pub fn rebind(&mut self, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(), InputError> {
        let rebound = self.input.decoder.as_mut().map_or(Ok(()), |decoder| decoder.rebind(catalog, options));
        rebound.map_err(|fault| fault.named(&self.name))
    }
}

//! Decodes JSON Lines that come in messages, such as datagrams. A message holds whole lines, and its last needs no end.

use std::sync::Arc;

use crate::catalog::{Catalog, ReadOptions};
use crate::chunk::Chunk;
use crate::error::InputError;
use crate::format::Probe;
use crate::jsonl::JsonLines;
use crate::jsonl::frame::Framing;
use crate::reader::Decoder;
use crate::source::{PADDING, Source, Window};

pub struct JsonMessages {
    name: String,
    decoder: JsonLines,
    padded: Vec<u8>,
}

impl JsonMessages {
    pub fn new(name: &str, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<Self, InputError> {
        let source = Source::new(Box::new(std::io::empty()));
        let mut probe =
            Probe { source, path: None, is_plain_file: false, options: options.clone(), warnings: Vec::new() };
        let decoder = JsonLines::new(&mut probe, Framing::Lines, catalog).map_err(|fault| fault.named(name))?;
        Ok(Self { name: name.to_owned(), decoder, padded: Vec::new() })
    }

    /// Goes on with another catalog's types, and its chunks. After an error, it is as it was.
    pub fn rebind(&mut self, catalog: &Arc<Catalog>, options: &ReadOptions) -> Result<(), InputError> {
        self.decoder.rebind(catalog, options).map_err(|fault| fault.named(&self.name))
    }

    /// Adds all the message's events. A bad line is skipped, and counted.
    pub fn decode(&mut self, message: &[u8], chunk: &mut Chunk) {
        self.padded.clear();
        self.padded.extend_from_slice(message);
        self.padded.resize(message.len() + PADDING, 0);
        let mut window = Window::whole(&self.padded, 1);
        while window.len() > 0 {
            chunk.begin_fill();
            let Err(fault) = self.decoder.decode(&mut window, chunk) else { continue };
            if !fault.is_skippable() {
                // The decoder has gone back to the line that it could not make sense of.
                window.advance(window.first_line().map_or(0, |(_, len)| len), 1);
            }
            chunk.skip(|| format!("in {}, skipped {}", self.name, fault.with_place()));
        }
    }
}

//! What every format offers between being recognised and being decoded: its name, its event types and its decoder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use followby_kernel::Schema;

use crate::catalog::{Catalog, ReadOptions};
use crate::error::Fault;
use crate::reader::Decoder;
use crate::source::Source;

/// The type of an input that has no name for its events, unless `--type` gives one.
pub const UNNAMED_TYPE: &str = "Event";

/// A recognised input, which may hold what its recogniser learnt: a separator, say, or a header.
pub(crate) trait Format: Send {
    /// For messages. It is asked again after `decoder`.
    fn name(&self) -> &'static str;

    /// The types that the format or the input's header fixes. Rules may use them without declaring them.
    fn offered(&self) -> Vec<Schema> {
        Vec::new()
    }

    /// The types that fit the input, each after those nested in it: what `schema` prints and `convert` writes.
    ///
    /// A format that must infer them reads on from where its recogniser stopped, until the source ends or its offset
    /// passes `sample_len`. The input is then opened and recognised afresh, even if it is a pipe.
    fn schemas(&mut self, _probe: &mut Probe, _sample_len: u64) -> Result<Vec<Schema>, Fault> {
        match self.offered() {
            none if none.is_empty() => Err(Fault::usage(format!("{} has no types of its own", self.name()))),
            offered => Ok(offered),
        }
    }

    /// Whether it can hold rows with no time, to fill a table.
    fn holds_tables(&self) -> bool {
        false
    }

    /// The decoder goes on from wherever this leaves the source.
    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault>;
}

/// An input that is being opened.
pub(crate) struct Probe {
    pub source: Source,
    /// The name that it was opened by, unless it is a stream.
    pub path: Option<PathBuf>,
    /// The source's bytes are those of a plain file. Whatever takes a wrapping off the source clears this.
    pub is_plain_file: bool,
    pub options: ReadOptions,
    pub warnings: Vec<String>,
}

impl Probe {
    /// The next `len` bytes, or all that are left. They stay in the source.
    pub fn peek(&mut self, len: usize) -> Result<Vec<u8>, Fault> {
        let bytes = self.source.scan_until(|window| {
            Ok((window.len() >= len || window.is_last).then(|| window.bytes()[..len.min(window.len())].to_vec()))
        })?;
        Ok(bytes.unwrap_or_default())
    }

    /// A name for the input's one type: `--type`, or else `Event`.
    pub fn type_name(&self) -> &str {
        self.options.event_type.as_deref().unwrap_or(UNNAMED_TYPE)
    }

    /// The file to map or to seek in, if there is one.
    pub fn plain_file(&self) -> Option<&Path> {
        self.path.as_deref().filter(|_| self.is_plain_file)
    }
}

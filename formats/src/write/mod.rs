//! Writes events and rows to files.

pub(crate) mod columns;
mod convert;
mod csv;
mod event_table;
mod journal;
mod jsonl;
mod row_table;

use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use followby_kernel::tables::OTHER_TYPE;
use followby_kernel::{Field, Schema};

use self::columns::{Cells, Columns};
pub use self::convert::Converter;
pub use self::row_table::{ArrowRows, RowFile};
use crate::catalog::Catalog;
use crate::columnar::write::BatchFile;
use crate::record::Record;

pub(crate) type Out = Box<dyn Write + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    JsonLines,
    Csv,
    Parquet,
    Arrow,
    Tape,
}

impl OutputFormat {
    /// The format that a file's ending names.
    pub fn of_path(path: &Path) -> Option<Self> {
        path.extension()?.to_str()?.parse().ok()
    }

    /// Whether a file that is still being written can be read.
    pub fn can_grow(self) -> bool {
        !matches!(self, Self::Parquet | Self::Arrow)
    }

    /// A writer of one table.
    fn cells(self, columns: &Columns, out: Out) -> io::Result<Box<dyn Cells>> {
        Ok(match self {
            Self::Csv => Box::new(csv::CsvCells::new(columns, out)),
            Self::Parquet => Box::new(BatchFile::parquet(columns, out)?),
            Self::Arrow => Box::new(BatchFile::arrow(columns, out)?),
            Self::JsonLines | Self::Tape => unreachable!("these are not tables"),
        })
    }
}

impl FromStr for OutputFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "jsonl" | "ndjson" => Ok(Self::JsonLines),
            "csv" => Ok(Self::Csv),
            "parquet" | "pq" => Ok(Self::Parquet),
            "arrow" | "feather" => Ok(Self::Arrow),
            "tape" => Ok(Self::Tape),
            _ => Err("the formats are jsonl, tape, csv, parquet and arrow"),
        }
    }
}

/// One format's way from events to bytes. Types go by their position in the catalog.
pub(crate) trait EventWriter {
    fn event(&mut self, ty: usize, record: Record<'_>, links: &[u8]) -> io::Result<()>;

    fn clock(&mut self, time: i64) -> io::Result<()>;

    /// Makes all so far readable, if the format can.
    fn flush(&mut self) -> io::Result<()>;

    /// Gives warnings of what the format could not hold.
    fn finish(self: Box<Self>) -> io::Result<Vec<String>>;
}

/// The types that an input is expected to hold, and those nested in any.
pub(crate) fn listed_types(catalog: &Catalog) -> Vec<usize> {
    let nested = catalog.nested_types();
    (0..catalog.types().len()).filter(|ty| !catalog.types()[*ty].is_derived || nested.contains(ty)).collect()
}

/// The declared fields that an event is written with. One that stands for an event of an unused type has none.
fn own_fields(schema: &Schema) -> impl Iterator<Item = (usize, &Field)> {
    schema.declared().filter(|_| schema.name != OTHER_TYPE)
}

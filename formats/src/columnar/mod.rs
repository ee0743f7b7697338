//! Parquet, Arrow files and streams, and record batches that are already in memory.

mod cells;
mod decoder;
mod files;
mod fill;
mod infer;
mod links;
mod times;
pub(crate) mod write;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Field, SchemaRef};
use followby_kernel::Schema;

use self::decoder::{BatchDecoder, Plan};
pub(crate) use self::files::recognise;
use crate::catalog::Catalog;
use crate::error::Fault;
use crate::format::{Format, Probe};
use crate::reader::Decoder;

const EXTENSION_KEY: &str = "ARROW:extension:name";
/// Marks a column of text that is JSON.
const JSON_EXTENSION: &str = "arrow.json";

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;
/// Starts reading. The batches hold just these columns, in the file's order.
type Start = Box<dyn FnOnce(Vec<usize>) -> Result<Batches, String> + Send>;

/// A table whose columns are known, and whose rows are yet to be read.
pub(crate) struct Table {
    name: &'static str,
    columns: SchemaRef,
    start: Option<Start>,
    /// Of a plain file, where they are known: its bytes and its rows, or its batches if it is an Arrow file.
    extent: Option<Extent>,
}

#[derive(Clone, Copy, Debug)]
enum Extent {
    Rows { bytes: u64, rows: u64 },
    Batches { bytes: u64, batches: u64 },
}

impl Table {
    pub fn of_reader(name: &'static str, reader: impl RecordBatchReader + Send + 'static) -> Self {
        let columns = reader.schema();
        let start = |wanted: Vec<usize>| Ok::<Batches, _>(Box::new(reader.map(move |batch| batch?.project(&wanted))));
        Self { name, columns, start: Some(Box::new(start)), extent: None }
    }

    fn names(&self) -> Vec<&str> {
        self.columns.fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn read(&mut self, wanted: Vec<usize>) -> Result<Batches, Fault> {
        let start = self.start.take().ok_or_else(|| Fault::usage("record batches can be read only once"))?;
        guarded(self.name, || start(wanted))
    }
}

fn is_json(column: &Field) -> bool {
    column.metadata().get(EXTENSION_KEY).is_some_and(|name| name == JSON_EXTENSION)
}

/// The libraries panic on some malformed files.
fn guarded<T, E: ToString>(format: &str, read: impl FnOnce() -> Result<T, E>) -> Result<T, Fault> {
    let cause = match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its parts contradict each other".to_owned(),
    };
    Err(Fault::whole(format!("this {format} data is damaged or cut short: {cause}")))
}

impl Format for Table {
    fn name(&self) -> &'static str {
        self.name
    }

    fn schemas(&mut self, probe: &mut Probe, _sample_len: u64) -> Result<Vec<Schema>, Fault> {
        infer::schemas(self, probe)
    }

    fn holds_tables(&self) -> bool {
        true
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        let plan = Plan::new(self, catalog, &probe.options)?;
        let batches = self.read(plan.wanted.clone())?;
        Ok(Box::new(BatchDecoder::new(self, plan, batches, catalog)))
    }
}

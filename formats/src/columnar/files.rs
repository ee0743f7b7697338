//! Opens Parquet and Arrow data. Both kinds of file keep their table of contents last, so a pipe is first spooled.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use arrow_ipc::reader::{FileReader, StreamReader};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{Batches, Extent, Table, guarded};
use crate::error::Fault;
use crate::format::{Format, Probe};
use crate::source::Source;

const PARQUET: &str = "Parquet";
const ARROW: &str = "Arrow";
const BATCH_ROWS: usize = 8192;

pub(crate) fn recognise(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    let table = match probe.peek(8)?[..] {
        // The first page's header follows, or the table of contents. A CSV's header has a printable byte there.
        [b'P', b'A', b'R', b'1', next, ..] if next < b' ' && !next.is_ascii_whitespace() => parquet(seekable(probe)?)?,
        [b'P', b'A', b'R', b'E', next, ..] if !next.is_ascii() || next < b'\t' => {
            return Err(Fault::whole("this is encrypted Parquet, which is not supported; decrypt it first"));
        }
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0] => arrow_file(seekable(probe)?)?,
        [0xFF, 0xFF, 0xFF, 0xFF, ..] => {
            let stream = Rest::of(probe);
            Table::of_reader(ARROW, guarded(ARROW, || StreamReader::try_new(stream, None))?)
        }
        _ => return Ok(None),
    };
    Ok(Some(Box::new(Table { extent: table.extent.filter(|_| probe.plain_file().is_some()), ..table })))
}

fn parquet((file, bytes): (File, u64)) -> Result<Table, Fault> {
    let builder = guarded(PARQUET, || ParquetRecordBatchReaderBuilder::try_new(file))?;
    let extent = Extent::Rows { bytes, rows: builder.metadata().file_metadata().num_rows() as u64 };
    let columns = builder.schema().clone();
    let start = |wanted: Vec<usize>| {
        let mask = ProjectionMask::roots(builder.parquet_schema(), wanted);
        let reader = builder.with_projection(mask).with_batch_size(BATCH_ROWS).build();
        Ok::<Batches, _>(Box::new(reader.map_err(|error| error.to_string())?))
    };
    Ok(Table { name: PARQUET, columns, start: Some(Box::new(start)), extent: Some(extent) })
}

fn arrow_file((file, bytes): (File, u64)) -> Result<Table, Fault> {
    let reader = guarded(ARROW, || FileReader::try_new(BufReader::new(file), None))?;
    let extent = Extent::Batches { bytes, batches: reader.num_batches() as u64 };
    Ok(Table { extent: Some(extent), ..Table::of_reader(ARROW, reader) })
}

/// The input as a file, and its length.
fn seekable(probe: &mut Probe) -> Result<(File, u64), Fault> {
    if let Some(path) = probe.plain_file() {
        let opened = File::open(path).and_then(|file| file.metadata().map(|it| (file, it.len())));
        return opened.map_err(|error| Fault::whole(format!("cannot open it: {error}")));
    }
    let mut stream = Rest::of(probe);
    let mut spool = || {
        let mut file = tempfile::tempfile()?;
        let len = io::copy(&mut stream, &mut file)?;
        file.rewind().map(|()| (file, len))
    };
    spool().map_err(|error| Fault::whole(format!("cannot copy it to a temporary file: {error}")))
}

/// What is left of a source.
struct Rest(Source);

impl Rest {
    fn of(probe: &mut Probe) -> Self {
        probe.is_plain_file = false;
        Self(std::mem::replace(&mut probe.source, Source::new(Box::new(io::empty()))))
    }
}

impl Read for Rest {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.scan_until(|window| {
            let count = window.len().min(buffer.len());
            buffer[..count].copy_from_slice(&window.bytes()[..count]);
            window.advance(count, 0);
            Ok((count > 0 || buffer.is_empty()).then_some(count))
        });
        count.map(Option::unwrap_or_default).map_err(|fault| io::Error::other(fault.with_place()))
    }
}

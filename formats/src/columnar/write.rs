//! Builds Arrow record batches cell by cell, and writes them as Parquet or as an Arrow file.

use std::collections::HashMap;
use std::io::{self, BufWriter};
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, BinaryBuilder, BooleanBuilder, Float64Builder, Int32Builder, Int64Builder};
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use followby_kernel::Value;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use super::{EXTENSION_KEY, JSON_EXTENSION};
use crate::rows::write_json;
use crate::write::Out;
use crate::write::columns::{Cells, Columns, Kind};

const BATCH_ROWS: usize = 16 << 10;
/// Far below the 2 GB that a column's offsets can reach.
const BATCH_TEXT_LEN: usize = 64 << 20;
/// Parquet holds a group of rows in memory until it is whole.
const GROUP_LEN: usize = 16 << 20;

enum Builder {
    Bool(BooleanBuilder),
    Int(Int32Builder),
    Long(Int64Builder),
    Double(Float64Builder),
    /// Checked to be UTF-8 once for each batch.
    Text(BinaryBuilder),
}

/// Gives the builder, once it has a null for each of the rows that did not set it.
macro_rules! at_row {
    ($builder:expr, $rows:expr) => {{
        if $builder.len() < $rows {
            $builder.append_nulls($rows - $builder.len());
        }
        $builder
    }};
}

pub(crate) struct BatchBuilder {
    schema: SchemaRef,
    builders: Vec<Builder>,
    rows: usize,
    text_len: usize,
    full: Vec<RecordBatch>,
}

impl BatchBuilder {
    pub fn new(columns: &Columns) -> Self {
        let column = |(name, kind): &(String, Kind)| {
            let (data_type, builder) = match kind {
                Kind::Bool => (DataType::Boolean, Builder::Bool(BooleanBuilder::new())),
                Kind::Int => (DataType::Int32, Builder::Int(Int32Builder::new())),
                Kind::Long => (DataType::Int64, Builder::Long(Int64Builder::new())),
                Kind::Double => (DataType::Float64, Builder::Double(Float64Builder::new())),
                Kind::Text | Kind::Json => (DataType::Utf8, Builder::Text(BinaryBuilder::new())),
            };
            let json = (*kind == Kind::Json).then(|| (EXTENSION_KEY.to_owned(), JSON_EXTENSION.to_owned()));
            (Field::new(name, data_type, true).with_metadata(json.into_iter().collect::<HashMap<_, _>>()), builder)
        };
        let (fields, builders): (Vec<_>, _) = columns.list.iter().map(column).unzip();
        Self { schema: Arc::new(Schema::new(fields)), builders, rows: 0, text_len: 0, full: Vec::new() }
    }

    pub fn take_all(&mut self) -> Vec<RecordBatch> {
        if self.rows > 0 || self.full.is_empty() {
            self.close_batch();
        }
        self.take_full()
    }

    pub fn take_full(&mut self) -> Vec<RecordBatch> {
        std::mem::take(&mut self.full)
    }

    fn close_batch(&mut self) {
        let rows = self.rows;
        let arrays = self.builders.iter_mut().map(|builder| -> ArrayRef {
            match builder {
                Builder::Bool(builder) => Arc::new(at_row!(builder, rows).finish()),
                Builder::Int(builder) => Arc::new(at_row!(builder, rows).finish()),
                Builder::Long(builder) => Arc::new(at_row!(builder, rows).finish()),
                Builder::Double(builder) => Arc::new(at_row!(builder, rows).finish()),
                Builder::Text(builder) => {
                    let bytes = at_row!(builder, rows).finish();
                    let mended = || bytes.iter().map(|text| text.map(String::from_utf8_lossy)).collect();
                    Arc::new(StringArray::try_from_binary(bytes.clone()).unwrap_or_else(|_| mended()))
                }
            }
        });
        let arrays: Vec<_> = arrays.collect();
        debug_assert!(arrays.iter().all(|array| array.len() == rows));
        self.full.push(RecordBatch::try_new(Arc::clone(&self.schema), arrays).expect("the columns fit their schema"));
        (self.rows, self.text_len) = (0, 0);
    }

    #[cold]
    fn set_spelled(&mut self, column: usize, value: Value<'_>) {
        let mut json = Vec::new();
        write_json(&mut json, &value);
        json.retain(|&byte| byte != b'"');
        self.set_json(column, &json);
    }
}

impl Cells for BatchBuilder {
    #[inline(always)]
    fn set(&mut self, column: usize, value: Value<'_>) {
        let rows = self.rows;
        match (&mut self.builders[column], value) {
            (_, Value::Null) => {}
            (Builder::Bool(builder), Value::Bool(value)) => at_row!(builder, rows).append_value(value),
            (Builder::Int(builder), Value::Int(value)) => at_row!(builder, rows).append_value(value),
            (Builder::Long(builder), Value::Int(value)) => at_row!(builder, rows).append_value(value.into()),
            (Builder::Long(builder), Value::Long(value)) => at_row!(builder, rows).append_value(value),
            (Builder::Double(builder), Value::Int(value)) => at_row!(builder, rows).append_value(value.into()),
            (Builder::Double(builder), Value::Double(value)) => at_row!(builder, rows).append_value(value),
            (_, Value::Text(text)) => self.set_json(column, text.as_bytes()),
            _ => self.set_spelled(column, value),
        }
    }

    #[inline]
    fn set_json(&mut self, column: usize, json: &[u8]) {
        let Builder::Text(builder) = &mut self.builders[column] else { unreachable!("a column fits all its values") };
        at_row!(builder, self.rows).append_value(json);
        self.text_len += json.len();
    }

    #[inline]
    fn end_row(&mut self) -> io::Result<()> {
        self.rows += 1;
        if self.rows == BATCH_ROWS || self.text_len >= BATCH_TEXT_LEN {
            self.close_batch();
        }
        Ok(())
    }
}

enum Encoder {
    Parquet(Box<ArrowWriter<Out>>),
    Arrow(Box<FileWriter<BufWriter<Out>>>),
}

pub(crate) struct BatchFile {
    builder: BatchBuilder,
    encoder: Encoder,
}

impl BatchFile {
    pub fn parquet(columns: &Columns, out: Out) -> io::Result<Self> {
        let builder = BatchBuilder::new(columns);
        let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default())).build();
        let writer = ArrowWriter::try_new(out, Arc::clone(&builder.schema), Some(properties)).map_err(of_parquet)?;
        Ok(Self { builder, encoder: Encoder::Parquet(Box::new(writer)) })
    }

    pub fn arrow(columns: &Columns, out: Out) -> io::Result<Self> {
        let builder = BatchBuilder::new(columns);
        let writer = FileWriter::try_new_buffered(out, &builder.schema).map_err(of_arrow)?;
        Ok(Self { builder, encoder: Encoder::Arrow(Box::new(writer)) })
    }

    fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        match &mut self.encoder {
            Encoder::Parquet(writer) => {
                writer.write(batch).map_err(of_parquet)?;
                if writer.in_progress_size() >= GROUP_LEN { writer.flush().map_err(of_parquet) } else { Ok(()) }
            }
            Encoder::Arrow(writer) => writer.write(batch).map_err(of_arrow),
        }
    }
}

impl Cells for BatchFile {
    fn set(&mut self, column: usize, value: Value<'_>) {
        self.builder.set(column, value);
    }

    fn set_json(&mut self, column: usize, json: &[u8]) {
        self.builder.set_json(column, json);
    }

    fn end_row(&mut self) -> io::Result<()> {
        self.builder.end_row()?;
        self.builder.full.pop().map_or(Ok(()), |batch| self.write(&batch))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.builder.take_all().iter().try_for_each(|batch| self.write(batch))?;
        match &mut self.encoder {
            Encoder::Parquet(writer) => writer.finish().map(drop).map_err(of_parquet),
            Encoder::Arrow(writer) => writer.finish().map_err(of_arrow),
        }
    }
}

/// Keeps the kind of a failed write, since a closed pipe is no error.
fn of_parquet(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(inner) => inner.downcast().map_or_else(io::Error::other, |error| *error),
        other => io::Error::other(other),
    }
}

fn of_arrow(error: ArrowError) -> io::Error {
    match error {
        ArrowError::IoError(_, error) => error,
        other => io::Error::other(other),
    }
}

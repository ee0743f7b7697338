//! Writes a table as CSV: RFC 4180, UTF-8, with line feeds. A null is an empty cell.

use std::io::{self, Write};
use std::ops::Range;

use followby_kernel::Value;

use super::Out;
use super::columns::{Cells, Columns};
use crate::rows::write_json;

const BUFFER_LEN: usize = 64 << 10;
/// Readers look for these names as they are, and no user's text is in them.
const OWN_NAMES: [&str; 8] = ["@rule", "@type", "@time", "@removed", "@id", "@causes", "@events", "@roots"];

pub(super) struct CsvCells {
    out: Out,
    buffer: Vec<u8>,
    /// The open row's cells, in the order in which they were set, and where each column's lies.
    row: Vec<u8>,
    places: Vec<Range<usize>>,
    altered_cells: u64,
}

impl CsvCells {
    pub fn new(columns: &Columns, out: Out) -> Self {
        let places = vec![0..0; columns.list.len()];
        let mut cells = Self { out, buffer: Vec::new(), row: Vec::new(), places, altered_cells: 0 };
        for (column, (name, _)) in columns.list.iter().enumerate() {
            if OWN_NAMES.contains(&name.as_str()) {
                cells.set_json(column, name.as_bytes());
            } else {
                cells.set(column, Value::Text(name.as_str().into()));
            }
        }
        cells.join_row();
        cells
    }

    fn join_row(&mut self) {
        for place in &mut self.places {
            self.buffer.extend_from_slice(&self.row[std::mem::take(place)]);
            self.buffer.push(b',');
        }
        self.buffer.pop();
        self.buffer.push(b'\n');
        self.row.clear();
    }

    fn put_text(&mut self, prefix: &[u8], text: &[u8]) {
        // Some spreadsheets cut cells at semicolons or tabs, and some readers trim them.
        let is_special = |byte: &u8| matches!(byte, b',' | b'"' | b';' | b'|' | ..b' ');
        if !text.is_empty() && !text.iter().any(is_special) && text.trim_ascii() == text {
            self.row.extend_from_slice(prefix);
            return self.row.extend_from_slice(text);
        }
        self.row.push(b'"');
        self.row.extend_from_slice(prefix);
        for &byte in text {
            self.row.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
        }
        self.row.push(b'"');
    }
}

fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

impl Cells for CsvCells {
    fn set(&mut self, column: usize, value: Value<'_>) {
        let start = self.row.len();
        match value {
            Value::Null => {}
            Value::Text(text) => {
                let is_formula = is_formula(&text);
                self.altered_cells += u64::from(is_formula || text.is_empty());
                self.put_text(if is_formula { b"'" } else { b"" }, text.as_bytes());
            }
            _ => write_json(&mut self.row, &value),
        }
        self.places[column] = start..self.row.len();
    }

    fn set_json(&mut self, column: usize, json: &[u8]) {
        let start = self.row.len();
        self.put_text(b"", json);
        self.places[column] = start..self.row.len();
    }

    fn end_row(&mut self) -> io::Result<()> {
        self.join_row();
        if self.buffer.len() >= BUFFER_LEN { self.flush() } else { Ok(()) }
    }

    fn omit_heading(&mut self) {
        self.buffer.clear();
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.write_all(&self.buffer)?;
        self.buffer.clear();
        self.out.flush()
    }

    fn altered_cells(&self) -> u64 {
        self.altered_cells
    }
}

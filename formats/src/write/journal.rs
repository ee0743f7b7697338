//! A table's cells in the order in which they were set. It stands in for a file that can't be added to.
//!
//! It is part of a checkpoint, whose version and checksum cover it, so this is a stored format. Numbers are
//! little-endian, and a text is its length in 8 bytes and then its bytes. It starts with the columns' names, as texts.
//! Each cell is a tag, its column in 4 bytes, and its value. A row ends with a tag alone.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use followby_kernel::Value;

use super::Out;
use super::columns::{Cells, Columns, Kind};
use crate::rows::write_json;

const BUFFER_LEN: usize = 64 << 10;

const END_OF_ROW: u8 = 0;
const BOOL: u8 = 1;
const INT: u8 = 2;
const LONG: u8 = 3;
const DOUBLE: u8 = 4;
const TEXT: u8 = 5;

pub(super) struct Journal {
    out: Out,
    buffer: Vec<u8>,
}

fn heading(columns: &Columns) -> Vec<u8> {
    columns.list.iter().flat_map(|(name, _)| [&(name.len() as u64).to_le_bytes(), name.as_bytes()].concat()).collect()
}

impl Journal {
    pub fn new(columns: &Columns, out: Out) -> Self {
        Self { out, buffer: heading(columns) }
    }

    fn put(&mut self, tag: u8, column: usize, value: &[u8]) {
        self.buffer.push(tag);
        self.buffer.extend_from_slice(&(column as u32).to_le_bytes());
        self.buffer.extend_from_slice(value);
    }
}

impl Cells for Journal {
    fn set(&mut self, column: usize, value: Value<'_>) {
        match value {
            Value::Null => {}
            Value::Bool(value) => self.put(BOOL, column, &[value.into()]),
            Value::Int(value) => self.put(INT, column, &value.to_le_bytes()),
            Value::Long(value) => self.put(LONG, column, &value.to_le_bytes()),
            Value::Double(value) => self.put(DOUBLE, column, &value.to_le_bytes()),
            Value::Text(text) => self.set_json(column, text.as_bytes()),
            nested => {
                let mut json = Vec::new();
                write_json(&mut json, &nested);
                self.set_json(column, &json);
            }
        }
    }

    fn set_json(&mut self, column: usize, json: &[u8]) {
        self.put(TEXT, column, &(json.len() as u64).to_le_bytes());
        self.buffer.extend_from_slice(json);
    }

    fn end_row(&mut self) -> io::Result<()> {
        self.buffer.push(END_OF_ROW);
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
}

fn take<const N: usize>(journal: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    journal.read_exact(&mut bytes).map(|()| bytes)
}

fn require(holds: bool) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::new(ErrorKind::InvalidData, "its journal holds another table")) }
}

/// Sets the cells again, in a table that takes text and JSON alike.
pub(super) fn copy(mut journal: impl BufRead, columns: &Columns, cells: &mut dyn Cells) -> io::Result<()> {
    let (heading, mut text) = (heading(columns), Vec::new());
    journal.by_ref().take(heading.len() as u64).read_to_end(&mut text)?;
    require(text == heading)?;
    let mut is_set = vec![false; columns.list.len()];
    while !journal.fill_buf()?.is_empty() {
        let [tag] = take(&mut journal)?;
        if tag == END_OF_ROW {
            is_set.fill(false);
            cells.end_row()?;
            continue;
        }
        let column = u32::from_le_bytes(take(&mut journal)?) as usize;
        require(is_set.get_mut(column).is_some_and(|is_set| !std::mem::replace(is_set, true)))?;
        let (kind, value) = match tag {
            BOOL => (Kind::Bool, Some(Value::Bool(take(&mut journal)? != [0]))),
            INT => (Kind::Int, Some(Value::Int(i32::from_le_bytes(take(&mut journal)?)))),
            LONG => (Kind::Long, Some(Value::Long(i64::from_le_bytes(take(&mut journal)?)))),
            DOUBLE => (Kind::Double, Some(Value::Double(f64::from_le_bytes(take(&mut journal)?)))),
            _ => {
                let len = u64::from_le_bytes(take(&mut journal)?);
                text.clear();
                require(tag == TEXT && journal.by_ref().take(len).read_to_end(&mut text)? as u64 == len)?;
                (Kind::Text, None)
            }
        };
        let own = columns.list[column].1;
        require(own == Kind::Json || own.or(kind) == own)?;
        match value {
            Some(value) => cells.set(column, value),
            None => cells.set_json(column, &text),
        }
    }
    require(!is_set.contains(&true))
}

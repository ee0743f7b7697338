//! The columns of a table that holds several rules' rows, or several types' events. They share those of one name.

use std::io;

use foldhash::HashMap;
use followby_kernel::{Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Int,
    Long,
    Double,
    Text,
    /// Text that spells a nested value.
    Json,
}

impl Kind {
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            Type::Int => Self::Int,
            Type::Long => Self::Long,
            Type::Double => Self::Double,
            Type::Text => Self::Text,
            _ => Self::Json,
        }
    }

    /// The kind that holds all values of both exactly.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Int, wider @ (Self::Long | Self::Double)) | (wider @ (Self::Long | Self::Double), Self::Int) => {
                wider
            }
            _ => Self::Text,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Columns {
    pub list: Vec<(String, Kind)>,
    by_name: HashMap<String, usize>,
}

impl Columns {
    /// The position of the column with this name, which is added or widened.
    pub fn add(&mut self, name: &str, kind: Kind) -> usize {
        let column = *self.by_name.entry(name.to_owned()).or_insert_with(|| {
            self.list.push((name.to_owned(), kind));
            self.list.len() - 1
        });
        self.list[column].1 = self.list[column].1.or(kind);
        column
    }

    /// As `add`, but a name that is among those `taken` gets a number.
    pub fn add_unique(&mut self, name: &str, kind: Kind, taken: &mut Vec<usize>) -> usize {
        let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
        let free = names.find(|name| self.by_name.get(name).is_none_or(|column| !taken.contains(column)));
        let column = self.add(&free.expect("the numbers don't end"), kind);
        taken.push(column);
        column
    }
}

/// Takes a table row by row. A row sets each cell at most once, in any order, and the rest are null.
pub(crate) trait Cells: Send {
    /// The value is plain, and fits the column's kind.
    fn set(&mut self, column: usize, value: Value<'_>);

    fn set_json(&mut self, column: usize, json: &[u8]);

    fn end_row(&mut self) -> io::Result<()>;

    /// Before any row: leaves out what comes before the first, since the file has that already.
    fn omit_heading(&mut self) {}

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.flush()
    }

    /// How many cells will not read back as they were.
    fn altered_cells(&self) -> u64 {
        0
    }
}

//! Reads runs of plain rows a column at a time, which takes a third of the work of a row at a time.
//!
//! It learns nothing and reports nothing. A run ends before the first row with anything unusual, which is left to `Rows`.

use followby_kernel::{Batch, Layout, Nulls, RecordWriter, Schema, Type};

use super::asides::starts_with_total;
use super::bind::Binding;
use super::grid::{Grid, Starts};
use super::header::Roles;
use crate::chunk::Chunk;
use crate::number::{self, Token};
use crate::source::Window;
use crate::time::TimeParser;

/// So many cells, with their text and their records, stay in the first-level cache.
const CELLS_MAX: usize = 1024;
/// A shorter run costs more than it saves.
const RUN_MIN: usize = 4;
const PAUSE_MAX: usize = 1024;

/// A column, and where its field lies in a record.
#[derive(Clone, Copy, Debug)]
struct Lane {
    binding: Binding,
    offset: usize,
    presence_offset: usize,
    presence_mask: u8,
}

#[derive(Clone, Debug)]
pub(super) struct Bulk {
    ty: usize,
    separator: u8,
    width: usize,
    lanes: Vec<Lane>,
    record_size: usize,
    starts: Starts,
    /// How many rows to try next: twice as many as last time's run.
    reach: usize,
    /// How many rows to leave to `Rows` before that, and how many were left last time.
    pause: (usize, usize),
}

impl Bulk {
    pub fn new((ty, schema): (usize, &Schema), bindings: &[Binding], separator: u8, width: usize) -> Self {
        let layout = Layout::native(schema);
        let lane = |&binding: &Binding| {
            let place = &layout.fields[binding.field];
            let Nulls::PresenceBit { offset, bit } = place.nulls else { unreachable!("native fields have a bit each") };
            Lane { binding, offset: place.offset, presence_offset: offset, presence_mask: 1 << bit }
        };
        let (lanes, starts) = (bindings.iter().map(lane).collect(), Starts::default());
        Self { ty, separator, width, lanes, record_size: layout.size, starts, reach: RUN_MIN, pause: (0, 0) }
    }

    /// `false` means that the next row is for `Rows`. `mark` is the decimal mark.
    #[inline]
    pub fn add(
        &mut self,
        window: &mut Window<'_>,
        (roles, times, mark): (Roles, &TimeParser, u8),
        chunk: &mut Chunk,
    ) -> bool {
        if self.pause.0 > 0 {
            self.pause.0 -= 1;
            return false;
        }
        if chunk.room_left() < RUN_MIN {
            return false;
        }
        self.reach = self.reach.min(chunk.room_left());
        let (reach, rows) = (self.reach, self.add_run(window, (roles, times, mark), chunk));
        self.reach = (2 * rows).min(CELLS_MAX / self.width).max(RUN_MIN);
        let pause = if rows < RUN_MIN { (2 * self.pause.1 + 1).min(PAUSE_MAX) } else { 0 };
        self.pause = (pause / 2, pause);
        rows == reach
    }

    #[inline(never)]
    fn add_run(
        &mut self,
        window: &mut Window<'_>,
        (roles, times, mark): (Roles, &TimeParser, u8),
        chunk: &mut Chunk,
    ) -> usize {
        let Some(time_column) = roles.time else { return 0 };
        let mut grid = Grid::new(window, self.separator, self.width, self.reach, &mut self.starts);
        if time_column != 0 {
            grid.rows = grid.column(0, 0).take_while(|cell| !starts_with_total(cell.first_word())).count();
        }
        let batch = &mut chunk.stores[self.ty].built;
        let (first, size) = (batch.len(), self.record_size);
        let records = batch.parts_mut().0;
        records.resize((first + grid.rows) * size, 0);
        grid.rows = fill_times(grid, (time_column, roles.day), times, &mut records[first * size..], size);
        for &lane in &self.lanes {
            grid.rows = fill_lane(grid, lane, mark, (batch, first), size);
        }
        batch.truncate(first + grid.rows);
        chunk.add_run(self.ty, first..first + grid.rows);
        window.advance(grid.text().len(), grid.rows as u64);
        grid.rows
    }
}

/// Gives the number of rows that have a plain time.
fn fill_times(
    grid: Grid<'_>,
    (column, day): (usize, Option<usize>),
    times: &TimeParser,
    records: &mut [u8],
    size: usize,
) -> usize {
    let mut row = 0;
    for (cell, record) in grid.column(column, 0).zip(records.chunks_exact_mut(size)) {
        let in_minute = || times.in_minute(cell.bytes(), day.map_or(&[], |day| grid.cell(row, day).bytes()));
        let Some(time) = times.plain(cell).or_else(in_minute) else { break };
        record[..8].copy_from_slice(&time.to_le_bytes());
        row += 1;
    }
    row
}

/// Gives the number of rows that have a plain value or none.
fn fill_lane(grid: Grid<'_>, lane: Lane, mark: u8, (batch, first): (&mut Batch, usize), size: usize) -> usize {
    let mut row = 0;
    loop {
        let place = (grid, row, lane, &mut batch.parts_mut().0[(first + row) * size..], size);
        row += match lane.binding.ty {
            Type::Long => fill(place, |cell| cell.plain_long().map(i64::to_le_bytes)),
            Type::Int => fill(place, |cell| i32::try_from(cell.plain_long()?).ok().map(i32::to_le_bytes)),
            Type::Double => fill(place, |cell| cell.plain_double_with(mark).map(f64::to_le_bytes)),
            Type::Text => {
                fill(place, |cell| cell.plain_text_word().filter(|&word| word as u8 != b'=').map(u64::to_le_bytes))
            }
            Type::Bool => fill(place, |cell| match cell.bytes() {
                b"true" | b"True" | b"TRUE" | b"1" => Some([1]),
                b"false" | b"False" | b"FALSE" | b"0" => Some([0]),
                _ => None,
            }),
            _ => 0,
        };
        if row == grid.rows {
            return row;
        }
        if set_long(&mut batch.edit(first + row), lane.binding, grid.cell(row, lane.binding.column), mark).is_none() {
            return row;
        }
        row += 1;
    }
}

#[inline(never)]
fn fill<const N: usize>(
    (grid, from, lane, records, size): (Grid<'_>, usize, Lane, &mut [u8], usize),
    read: impl Fn(Token<'_>) -> Option<[u8; N]>,
) -> usize {
    assert!(size >= N && lane.offset <= size - N && lane.presence_offset < size, "the field lies in the record");
    let mut filled = 0;
    for (cell, record) in grid.column(lane.binding.column, from).zip(records.chunks_exact_mut(size)) {
        match read(cell) {
            Some(bytes) => {
                record[lane.offset..][..N].copy_from_slice(&bytes);
                record[lane.presence_offset] |= lane.presence_mask;
            }
            None if cell.bytes().is_empty() => {}
            None => break,
        }
        filled += 1;
    }
    filled
}

/// Text, or a double, that is plain but for its length.
fn set_long(event: &mut RecordWriter<'_>, Binding { field, ty, .. }: Binding, cell: Token<'_>, mark: u8) -> Option<()> {
    let text = str::from_utf8(cell.bytes()).ok()?;
    match ty {
        Type::Text if text.trim().len() == text.len() && !text.starts_with('=') => event.set_text(field, text).ok(),
        Type::Double if mark == b'.' => number::double(text).ok().map(|value| event.set_double(field, value)),
        _ => None,
    }
}

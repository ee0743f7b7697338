//! Rows: blocks of columns, with room for the links of whatever holds them.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::Qx;
use crate::machine::{Cell, Cx, Machine, text_bytes};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, Arena, NONE, Pair, words_in};
use crate::tables::{Comparison, Load, SortKey};
use crate::word;

/// The columns follow, then the presence bits of those past the first few, then the words of windows and indexes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    link: Pair,
    /// In a row that waits to go out, its place in the order.
    pub pane: Addr,
    /// The presence bits of the first columns, and the flags.
    pub marks: u32,
}

pub const HEADER_WORDS: u32 = words_in::<Row>();
const MARKED_COLUMNS: u32 = 29;
pub const ENTERING: u32 = 1 << 29;
pub const LEAVING: u32 = 1 << 30;
/// It is in a batch that has yet to enter.
pub const PENDING: u32 = 1 << 31;

#[derive(Clone, PartialEq)]
pub struct RowShape {
    pub words: u32,
    pub columns: u32,
    /// Which columns hold text.
    pub counted: Box<[bool]>,
    /// Where a row has the number of its arrival, and the first of its index entries. Zero where it has none.
    pub serial_at: u32,
    pub entries_at: u32,
}

impl RowShape {
    pub fn new<'a>(loads: impl Iterator<Item = &'a Load>) -> Self {
        let counted: Box<[bool]> = loads.map(|load| load.counted).collect();
        let columns = counted.len() as u32;
        let words = HEADER_WORDS + columns + columns.saturating_sub(MARKED_COLUMNS).div_ceil(64);
        Self { words, columns, counted, serial_at: 0, entries_at: 0 }
    }

    pub fn add_words(&mut self, words: u32) -> u32 {
        self.words += words;
        self.words - words
    }

    #[inline(always)]
    pub fn cell(&self, arena: &Arena, row: Addr, column: u32) -> Cell {
        let present = match column.checked_sub(MARKED_COLUMNS) {
            None => arena.at::<Row>(row).marks >> column & 1 != 0,
            Some(later) => arena.get(row + HEADER_WORDS + self.columns + later / 64) >> (later % 64) & 1 != 0,
        };
        Cell { word: arena.get(row + HEADER_WORDS + column), present }
    }

    /// Fills in a column that is null, and counts no reference.
    #[inline(always)]
    pub fn fill(&self, arena: &mut Arena, row: Addr, column: u32, cell: Cell) {
        arena.set(row + HEADER_WORDS + column, cell.word);
        match column.checked_sub(MARKED_COLUMNS) {
            None => arena.at_mut::<Row>(row).marks |= u32::from(cell.present) << column,
            Some(later) => {
                *arena.at_mut::<u64>(row + HEADER_WORDS + self.columns + later / 64) |=
                    u64::from(cell.present) << (later % 64)
            }
        }
    }

    pub fn serial(&self, arena: &Arena, row: Addr) -> u64 {
        if self.serial_at == 0 || row == NONE { 0 } else { arena.get(row + self.serial_at) }
    }

    pub fn compare(&self, arena: &Arena, order: &[SortKey], a: Addr, b: Addr) -> Ordering {
        let by = |key: &SortKey| {
            let ordering = key.comparison.of(arena, self.cell(arena, a, key.column), self.cell(arena, b, key.column));
            if key.is_descending { ordering.reverse() } else { ordering }
        };
        order.iter().map(by).find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }
}

impl Comparison {
    #[inline(always)]
    pub(super) fn of(self, arena: &Arena, a: Cell, b: Cell) -> Ordering {
        match self {
            _ if !(a.present & b.present) => a.present.cmp(&b.present),
            Self::Whole => (a.word as i64).cmp(&(b.word as i64)),
            Self::Double => word::double_rank(a.word).cmp(&word::double_rank(b.word)),
            Self::Text => text_bytes(arena, &a.word).cmp(text_bytes(arena, &b.word)),
        }
    }
}

impl<O: Observer> Machine<O> {
    /// A row of nulls.
    #[inline(always)]
    pub(super) fn blank_row(&mut self, cx: &Cx, shape: &RowShape) -> Result<Addr, Full> {
        let row = self.alloc_for(cx, shape.words)?;
        self.arena.clear(row, shape.words);
        Ok(row)
    }

    #[inline(always)]
    pub(super) fn fill_column(&mut self, shape: &RowShape, row: Addr, column: u32, cell: Cell) {
        shape.fill(&mut self.arena, row, column, cell);
        if self.held != 0 && shape.counted[column as usize] {
            self.retain(cell.word);
        }
    }

    /// A row of the cells that a rule has just worked out, from `first` on.
    #[inline(always)]
    pub(super) fn new_row(&mut self, cx: &Cx, shape: &RowShape, first: usize) -> Result<Addr, Full> {
        let row = self.blank_row(cx, shape)?;
        for column in 0..shape.columns {
            self.fill_column(shape, row, column, self.row[first + column as usize]);
        }
        if shape.serial_at != 0 {
            self.serial += 1;
            self.arena.set(row + shape.serial_at, self.serial);
        }
        Ok(row)
    }

    /// Frees a row that nothing links to.
    #[inline(always)]
    pub(super) fn free_columns(&mut self, cx: &Cx, shape: &RowShape, row: Addr) {
        if self.held != 0 {
            self.release_columns(shape, row);
        }
        self.free_for(cx, row, shape.words);
    }

    #[inline(never)]
    fn release_columns(&mut self, shape: &RowShape, row: Addr) {
        for column in (0..shape.columns).filter(|&column| shape.counted[column as usize]) {
            self.release(shape.cell(&self.arena, row, column).word);
        }
    }

    #[inline(always)]
    pub(super) fn marks(&mut self, row: Addr) -> &mut u32 {
        &mut self.arena.at_mut::<Row>(row).marks
    }

    #[inline(always)]
    pub(in crate::machine) fn set_register(&mut self, load: Load, cell: Cell) {
        let old = std::mem::replace(&mut self.regs[load.reg as usize], cell);
        if self.held != 0 && load.counted {
            self.retain(cell.word);
            self.release(old.word);
        }
    }

    /// With no row, the view's registers are null.
    #[inline(always)]
    pub(super) fn load_row(&mut self, q: Qx<'_>, view: usize, row: Addr) {
        let shape = &q.plan.views[view].shape;
        for &(column, load) in &q.table.views[view].loads {
            self.set_register(load, if row == NONE { Cell::NULL } else { shape.cell(&self.arena, row, column) });
        }
    }
}

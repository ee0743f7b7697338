//! Finds the cells of many rows at once, as far as the rows are regular: one width, one kind of line end, and no
//! quotes but those round a whole cell.

use wide::u8x16;

use crate::number::Token;
use crate::source::Window;

const BLOCK: usize = 64;

/// Room for a `Grid`.
#[derive(Clone, Debug, Default)]
pub(super) struct Starts(Vec<u32>);

#[derive(Clone, Copy)]
pub(super) struct Grid<'a> {
    padded: &'a [u8],
    /// Where each cell starts, row after row, and where one more would.
    starts: &'a [u32],
    width: usize,
    has_returns: bool,
    has_quotes: bool,
    pub rows: usize,
}

impl<'a> Grid<'a> {
    pub fn new(window: &Window<'a>, separator: u8, width: usize, rows_max: usize, room: &'a mut Starts) -> Self {
        let starts = room.find(window, separator, width * rows_max);
        let rows = ((starts.len() - 1) / width).min(rows_max);
        let mut grid = Self { padded: window.padded, starts, width, has_returns: false, has_quotes: false, rows };
        grid.keep_while(|line| line.ends_with(b"\n"));
        grid.keep_those_with_one(b'\n');
        if memchr::memchr2(b'\r', b'"', grid.text()).is_none() {
            return grid;
        }
        grid.has_returns = memchr::memchr(b'\r', grid.text()).is_some();
        if grid.has_returns {
            grid.keep_while(|line| line.ends_with(b"\r\n"));
            grid.keep_those_with_one(b'\r');
        }
        grid.has_quotes = memchr::memchr(b'"', grid.text()).is_some();
        if grid.has_quotes {
            let bare = Self { has_quotes: false, ..grid };
            let is_quoted = |cell: Token<'_>| matches!(cell.bytes(), [b'"', .., b'"']);
            let quoted = |row| (0..width).filter(|&column| is_quoted(bare.cell(row, column))).count();
            grid.rows = (0..grid.rows).take_while(|&row| count(b'"', bare.line(row)) == 2 * quoted(row)).count();
        }
        grid
    }

    /// The text of all the rows.
    pub fn text(self) -> &'a [u8] {
        &self.padded[..self.starts[self.rows * self.width] as usize]
    }

    #[inline(always)]
    fn line(self, row: usize) -> &'a [u8] {
        &self.padded[self.starts[row * self.width] as usize..self.starts[(row + 1) * self.width] as usize]
    }

    #[inline(always)]
    fn keep_while(&mut self, is_regular: impl Fn(&[u8]) -> bool) {
        self.rows = (0..self.rows).take_while(|&row| is_regular(self.line(row))).count();
    }

    /// Each row has at least one.
    fn keep_those_with_one(&mut self, byte: u8) {
        if count(byte, self.text()) != self.rows {
            self.keep_while(|line| count(byte, line) == 1);
        }
    }

    /// Less its quotes.
    #[inline(always)]
    pub fn cell(self, row: usize, column: usize) -> Token<'a> {
        let index = row * self.width + column;
        self.token(self.starts[index], self.starts[index + 1], self.tail_len(column))
    }

    /// The cells of one column, from this row on.
    #[inline(always)]
    pub fn column(self, column: usize, from: usize) -> impl Iterator<Item = Token<'a>> {
        let (starts, tail_len) = (&self.starts[..=self.rows * self.width], self.tail_len(column));
        let mut index = from * self.width + column;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let &[start, next] = starts.get(index..)?.first_chunk()?;
                index += self.width;
                Some(self.token(start, next, tail_len))
            },
        )
    }

    /// What lies between a cell and the next.
    #[inline(always)]
    fn tail_len(self, column: usize) -> usize {
        1 + usize::from(self.has_returns && column + 1 == self.width)
    }

    #[inline(always)]
    fn token(self, start: u32, next: u32, tail_len: usize) -> Token<'a> {
        let (start, end) = (start as usize, next as usize - tail_len);
        if self.has_quotes && self.padded[start] == b'"' {
            return Token::new(self.padded, start + 1, end - 1);
        }
        Token::new(self.padded, start, end)
    }
}

fn count(byte: u8, text: &[u8]) -> usize {
    memchr::memchr_iter(byte, text).count()
}

impl Starts {
    /// Notes where cells start, until it has passed `cells` of them or the window's end.
    fn find(&mut self, window: &Window<'_>, separator: u8, cells: usize) -> &[u32] {
        if self.0.len() < cells + 1 + BLOCK {
            self.0.resize(cells + 1 + BLOCK, 0);
        }
        let (mut base, mut found) = (0, 1);
        while base < window.len() && found <= cells {
            let block: &[u8; BLOCK] = window.padded[base..].first_chunk().expect("the padding is a block long");
            let mut ends = 0;
            for (index, &lanes) in block.as_chunks::<16>().0.iter().enumerate() {
                let is = |byte: u8| u8x16::new(lanes).simd_eq(u8x16::splat(byte));
                ends |= u64::from((is(separator) | is(b'\n')).to_bitmask()) << (16 * index);
            }
            if window.len() - base < BLOCK {
                ends &= (1 << (window.len() - base)) - 1;
            }
            let slots: &mut [u32; BLOCK] = self.0[found..].first_chunk_mut().expect("there is room for a block");
            found += ends.count_ones() as usize;
            // Four at a time, so that the loop's end is seldom mispredicted. The extra ones are written over.
            for four in slots.as_chunks_mut::<4>().0 {
                for slot in four {
                    *slot = base as u32 + ends.trailing_zeros() + 1;
                    ends &= ends.wrapping_sub(1);
                }
                if ends == 0 {
                    break;
                }
            }
            base += BLOCK;
        }
        &self.0[..found]
    }
}

//! Cuts delimited text into records and cells.
//!
//! A record with no quote is cut 64 bytes at a time and read where it lies. One with quotes follows RFC 4180, and is
//! copied without them. Lines end with LF, CRLF or CR. Where spaces part the cells, a run of them counts as one.

use followby_kernel::Type;
use followby_kernel::limits::TEXT_BYTES_MAX;
use wide::u8x16;

use crate::error::{Fault, quote};
use crate::number::{self, Token};
use crate::source::{PADDING, Window};
use crate::text::charset::not_utf8;
use crate::text::numbers::refuse_rounded;

/// In a tie the first wins, since a comma may also lie inside a number. Spaces count only where no other does.
pub(crate) const SEPARATORS: [u8; 4] = *b";\t|,";
const BLOCK: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    padded: &'a [u8],
    /// Where each cell starts, and where one more would. One byte lies between neighbours.
    starts: &'a [u32],
    /// The spaces round the cells are gone already, and those that remain were inside quotes.
    is_trimmed: bool,
    separator: u8,
    pub line: u64,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn len(self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn token(self, column: usize) -> Token<'a> {
        let end = self.starts[column + 1] as usize - 1;
        Token::new(self.padded, self.starts[column] as usize, end)
    }

    pub fn trimmed(self, column: usize) -> &'a [u8] {
        self.token(column).bytes().trim_ascii()
    }

    #[inline]
    pub fn is_blank_from(self, column: usize) -> bool {
        (column..self.len()).all(|column| self.trimmed(column).is_empty())
    }

    /// How many cells it has, less the empty ones at its end.
    pub fn width(self) -> usize {
        (0..self.len()).rposition(|column| !self.trimmed(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// A cell's text, less the spaces round it that no quotes protect.
    pub fn text(self, column: usize) -> Result<&'a str, String> {
        let bytes = self.token(column).bytes();
        let text = str::from_utf8(bytes).map_err(|_| not_utf8(bytes))?;
        let text = if self.is_trimmed { text } else { text.trim() };
        // Exports write `="007"` so that a spreadsheet keeps the zeros.
        let guarded = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
        Ok(guarded.filter(|inner| !inner.contains('"')).unwrap_or(text))
    }

    /// A whole number in any spelling that can be trusted.
    pub fn whole(self, column: usize, ty: Type) -> Result<i64, String> {
        let text = self.text(column)?.trim();
        let value = if ty == Type::Int { number::int(text).map(i64::from) } else { number::long(text) };
        let value = value.map_err(|misfit| misfit.describe(text.as_bytes(), ty))?;
        refuse_rounded(text)?;
        if self.separator != b',' && text.ends_with(".000") && (1..1000).contains(&value.unsigned_abs()) {
            return Err(format!("{} could be {value} or {value}000; write it with no point", quote(text)));
        }
        Ok(value)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Splitter {
    separator: u8,
    starts: Vec<u32>,
    unquoted: Vec<u8>,
}

impl Splitter {
    pub fn new(separator: u8) -> Self {
        Self { separator, starts: Vec::new(), unquoted: Vec::new() }
    }

    /// The next record, or `None` if no whole one is at hand. After a fault, the window is at the next line.
    #[inline(always)]
    pub fn next<'a, 'w: 'a>(&'a mut self, window: &mut Window<'w>) -> Result<Option<Record<'a>>, Fault> {
        let (padded, line) = (window.padded, window.line);
        let mut end = self.split_plain(window);
        let has_quotes = (padded[end] == b'"' && end < window.len()) || self.separator == b' ';
        let mut lines = 1;
        if has_quotes {
            end = match self.split_quoted(window) {
                Ok(Some(end)) => end,
                Err(cause) if pass_line(window) => return Err(Fault::line(line, cause).skippable()),
                _ => return Ok(None),
            };
            lines += memchr::memchr_iter(b'\n', &padded[..end]).count() as u64;
        }
        let ending = match window.bytes()[end..] {
            [b'\n', ..] => 1,
            [b'\r', b'\n', ..] => 2,
            [] | [_] if !window.is_last => return Ok(None),
            [] if end == 0 => return Ok(None),
            [] => 0,
            _ => 1,
        };
        window.advance(end + ending, lines);
        let padded = if has_quotes { &self.unquoted } else { padded };
        Ok(Some(Record { padded, starts: &self.starts, is_trimmed: has_quotes, separator: self.separator, line }))
    }

    /// Notes the cells up to the first line end or quote, and gives its position, or else the window's length.
    #[inline(always)]
    fn split_plain(&mut self, window: &Window<'_>) -> usize {
        self.starts.clear();
        self.starts.push(0);
        let mut base = 0;
        loop {
            let block = window.padded[base..].first_chunk().expect("the padding is a block long");
            let (mut separators, mut stops) = classify(block, self.separator);
            if window.len() - base < BLOCK {
                stops |= 1 << (window.len() - base);
            }
            separators &= stops.wrapping_sub(1) & !stops;
            while separators != 0 {
                self.starts.push(base as u32 + separators.trailing_zeros() + 1);
                separators &= separators - 1;
            }
            if stops != 0 {
                let end = base + stops.trailing_zeros() as usize;
                self.starts.push(end as u32 + 1);
                return end;
            }
            base += BLOCK;
        }
    }

    /// Copies the record's cells to `unquoted`, and gives the position of its end.
    #[inline(never)]
    fn split_quoted(&mut self, window: &Window<'_>) -> Result<Option<usize>, String> {
        let (bytes, separator) = (window.bytes(), self.separator);
        self.starts.truncate(1);
        self.unquoted.clear();
        let mut at = 0;
        loop {
            at += bytes[at..].iter().take_while(|&&byte| byte == b' ' || (byte == b'\t' && byte != separator)).count();
            let is_quoted = bytes.get(at) == Some(&b'"');
            if is_quoted {
                match self.copy_quoted(bytes, at + 1) {
                    Some(after) => at = after,
                    None if window.is_last || bytes.len() > TEXT_BYTES_MAX => {
                        return Err("a quote opens a cell and is never closed".to_owned());
                    }
                    None => return Ok(None),
                }
            }
            let end = memchr::memchr3(separator, b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |len| at + len);
            let bare =
                str::from_utf8(&bytes[at..end]).map_or(bytes[at..end].trim_ascii(), |text| text.trim().as_bytes());
            if end == bytes.len() && !window.is_last {
                return Ok(None);
            }
            if is_quoted && !bare.is_empty() {
                return Err(format!("{} follows a closing quote; a quote inside a cell must be doubled", quote(bare)));
            }
            self.unquoted.extend_from_slice(bare);
            self.unquoted.push(separator);
            self.starts.push(self.unquoted.len() as u32);
            if bytes.get(end) != Some(&separator) {
                self.unquoted.extend_from_slice(&[0; PADDING]);
                return Ok(Some(end));
            }
            at = end + 1;
        }
    }

    /// Copies up to the closing quote, and gives the position after it.
    fn copy_quoted(&mut self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            let end = at + memchr::memchr(b'"', &bytes[at..])?;
            self.unquoted.extend_from_slice(&bytes[at..end]);
            if bytes.get(end + 1) != Some(&b'"') {
                return Some(end + 1);
            }
            self.unquoted.push(b'"');
            at = end + 2;
        }
    }
}

/// Moves to the next line, if this one has all come.
#[cold]
fn pass_line(window: &mut Window<'_>) -> bool {
    window.first_line().map(|(_, len)| window.advance(len, 1)).is_some()
}

/// A bit for each separator, and a bit for each line end or quote.
#[inline(always)]
fn classify(block: &[u8; BLOCK], separator: u8) -> (u64, u64) {
    let (mut separators, mut stops) = (0, 0);
    for (index, &lanes) in block.as_chunks::<16>().0.iter().enumerate() {
        let is = |byte: u8| u8x16::new(lanes).simd_eq(u8x16::splat(byte));
        separators |= u64::from(is(separator).to_bitmask()) << (16 * index);
        stops |= u64::from((is(b'\n') | is(b'\r') | is(b'"')).to_bitmask()) << (16 * index);
    }
    (separators, stops)
}

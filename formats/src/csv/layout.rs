//! Finds the table in a text: its separator, its header if it has one, and the titles above them.
//!
//! A header that names the time is taken as soon as it comes. Anything else must be borne out by the rows after it.

use super::split::{SEPARATORS, Splitter};
use crate::catalog::ReadOptions;
use crate::lobster;
use crate::source::{PADDING, Window};
use crate::text::charset::lenient;
use crate::text::names::{loose, time_rank};
use crate::text::numbers::{Evidence, Spelled};
use crate::time;

/// Rows of values that must agree. Details such as `Exported,2024-01-31` come in pairs, so pairs need more.
const RUN_MIN: usize = 3;
const RUN_OF_PAIRS_MIN: usize = 20;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub separator: u8,
    pub has_header: bool,
    /// The offset and the line of the header, or else of the first row.
    pub start: (u64, u64),
    /// The first line above the start that might have been data.
    pub doubtful_line: Option<u64>,
}

impl Layout {
    pub fn warning(&self) -> Option<String> {
        let start = self.start.1;
        self.doubtful_line
            .map(|line| format!("the table starts at line {start}; line {line} has values, but is passed over"))
    }
}

/// A line, as one separator cuts it.
#[derive(Debug)]
struct Cut {
    separator: u8,
    /// For each cell, whether it is a number or a time.
    is_value: Vec<bool>,
    values: usize,
    filled: usize,
    /// The cells that have a letter and are no value.
    words: usize,
    /// The first cell with a name that the header is expected to have.
    anchor: Option<usize>,
    /// The cells up to the last that is filled.
    width: usize,
    is_lobster: bool,
}

impl Cut {
    fn len(&self) -> usize {
        self.is_value.len()
    }

    fn could_head(&self, row: &Self) -> bool {
        (row.width..=row.len()).contains(&self.width) || self.len() == row.len()
    }
}

#[derive(Debug)]
struct Line {
    start: (u64, u64),
    is_comment: bool,
    cuts: Vec<Cut>,
}

impl Line {
    fn cut(&self, separator: u8) -> Option<&Cut> {
        self.cuts.iter().find(|cut| cut.separator == separator)
    }

    fn best_by<K: Ord>(&self, key: impl Fn(&Cut) -> K) -> Option<&Cut> {
        let is_parted = self.cuts.iter().any(|cut| cut.separator != b' ' && cut.len() > 1);
        self.cuts.iter().filter(|cut| !is_parted || cut.separator != b' ').rev().max_by_key(|cut| key(cut))
    }

    /// How it is cut if it is a row of values.
    fn as_row(&self) -> Option<&Cut> {
        self.best_by(|cut| (cut.values, cut.len() > 1)).filter(|cut| cut.values > 0 && !self.is_comment)
    }

    fn as_header(&self) -> Option<&Cut> {
        self.best_by(|cut| {
            (cut.anchor.is_some() && cut.len() > 1 && cut.separator != b' ', cut.len(), cut.separator == b',')
        })
    }
}

/// Takes the first lines of a text one by one, until they show where the table is.
pub(crate) struct Finder {
    separators: Vec<u8>,
    /// In loose form. With none, the usual names of the time.
    anchors: Vec<String>,
    columns: usize,
    lines: Vec<Line>,
}

impl Finder {
    /// `fields` are those of the table that the text is to fill, if it has no time.
    pub fn new(options: &ReadOptions, separator: Option<u8>, fields: &[&str]) -> Self {
        let time = options.time_column.iter().flat_map(|names| names.split(',').chain([names.as_str()]));
        let is_name = |name: &&str| name.parse::<usize>().is_err();
        let space: &[u8] = if fields.is_empty() { b" " } else { b"" };
        Self {
            separators: separator.map_or([&SEPARATORS, space].concat(), |separator| vec![separator]),
            anchors: time.filter(is_name).chain(fields.iter().copied()).map(loose).collect(),
            columns: options.text.columns.len(),
            lines: Vec::new(),
        }
    }

    /// How many lines it has taken that are not blank.
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn add(&mut self, text: &[u8], start: (u64, u64)) -> Option<Layout> {
        if text.iter().all(|byte| b"\" ".contains(byte) || self.separators.contains(byte)) {
            return None;
        }
        let cuts = self.separators.iter().filter_map(|&separator| self.cut(text, separator)).collect();
        self.lines.push(Line { start, is_comment: text.starts_with(b"#") || text.starts_with(b"//"), cuts });
        let (last, line) = (self.lines.len() - 1, self.lines.last()?);
        if let Some(cut) = line.as_header().filter(|cut| cut.anchor.is_some() && cut.values == 0 && !line.is_comment)
            && cut.separator != b' '
            && (cut.filled > 2 || (cut.filled == 2 && last == 0))
        {
            return Some(self.layout(last, cut.separator, true));
        }
        let row = line.as_row()?;
        if let Some(above) = self.lines[..last].last().and_then(|line| line.cut(row.separator))
            && above.anchor.is_some_and(|column| row.is_value.get(column) == Some(&true))
            && above.could_head(row)
        {
            return Some(self.layout(last - 1, row.separator, true));
        }
        let needed = match row.filled {
            _ if (row.is_lobster && last == 0) || row.len() == self.columns => 1,
            0..=2 => RUN_OF_PAIRS_MIN,
            _ => RUN_MIN,
        };
        (self.run_len(last) >= needed).then(|| self.layout_of_run(last)).flatten()
    }

    /// The best guess, where no more lines will be looked at. `None` means that all were blank.
    pub fn finish(&self) -> Option<Layout> {
        let indices = || 0..self.lines.len();
        let size = |&index: &usize| self.run_len(index) * self.lines[index].as_row().map_or(0, |row| row.values);
        indices().max_by_key(size).and_then(|end| self.layout_of_run(end)).or_else(|| {
            let key = |&index: &usize| self.lines[index].as_header().map(|cut| (cut.anchor.is_some(), cut.filled));
            let header = indices().rev().max_by_key(key)?;
            let separator = self.lines[header].as_header().map(|cut| cut.separator);
            let is_meant = |&separator: &u8| separator != b' ' || self.separators.len() == 1;
            Some(self.layout(header, separator.filter(is_meant).unwrap_or(b','), true))
        })
    }

    /// How many rows of values of one shape end with this line.
    fn run_len(&self, end: usize) -> usize {
        let shape = |line: &Line| line.as_row().map(|row| (row.separator, row.len()));
        let last = shape(&self.lines[end]);
        self.lines[..=end].iter().rev().take_while(|line| last.is_some() && shape(line) == last).count()
    }

    fn layout_of_run(&self, end: usize) -> Option<Layout> {
        let row = self.lines[end].as_row()?;
        let above = || self.lines[..=end].iter().enumerate();
        let cuts = above().filter_map(|(index, line)| Some((index, line.is_comment, line.cut(row.separator)?)));
        let headers = cuts.filter(|&(_, is_comment, cut)| {
            let is_named = cut.anchor.is_some() || (cut.values == 0 && !is_comment && cut.could_head(row));
            is_named && cut.values < row.values && 2 * cut.filled > row.width
        });
        if let Some((index, ..)) = headers.rev().max_by_key(|(.., cut)| (cut.anchor.is_some(), cut.words)) {
            return Some(self.layout(index, row.separator, true));
        }
        let is_like =
            |line: &Line| line.as_row().is_some_and(|cut| (cut.separator, cut.len()) == (row.separator, row.len()));
        above().find(|(_, line)| is_like(line)).map(|(first, _)| self.layout(first, row.separator, false))
    }

    fn layout(&self, first: usize, separator: u8, has_header: bool) -> Layout {
        let width = self.lines[first].cut(separator).map_or(0, |cut| cut.width);
        let is_doubtful = |line: &&Line| {
            line.as_row().is_some_and(|row| !has_header || (row.separator == separator && row.width == width))
        };
        let doubtful_line = self.lines[..first].iter().find(is_doubtful).map(|line| line.start.1);
        Layout { separator, has_header, start: self.lines[first].start, doubtful_line }
    }

    fn cut(&self, text: &[u8], separator: u8) -> Option<Cut> {
        let mut splitter = Splitter::new(separator);
        let mut padded = [text, &[0; PADDING]].concat();
        if splitter.next(&mut Window::whole(&padded, 0)).is_err() {
            // A quoted cell may go on in the next line.
            padded.insert(text.len(), b'"');
        }
        let record = splitter.next(&mut Window::whole(&padded, 0)).ok()??;
        let cells: Vec<_> = (0..record.len()).map(|column| lenient(record.trimmed(column))).collect();
        let is_value: Vec<bool> = cells.iter().map(|cell| is_value(cell)).collect();
        let is_anchor = |name: &str| {
            if self.anchors.is_empty() { time_rank(name).is_some() } else { self.anchors.contains(&loose(name)) }
        };
        Some(Cut {
            separator,
            values: is_value.iter().filter(|&&is_value| is_value).count(),
            filled: cells.iter().filter(|cell| !cell.is_empty()).count(),
            words: cells.iter().zip(&is_value).filter(|(cell, is)| !**is && cell.contains(char::is_alphabetic)).count(),
            anchor: cells.iter().position(|cell| is_anchor(cell)),
            width: record.width(),
            is_lobster: lobster::is_message(record),
            is_value,
        })
    }
}

/// Spaces inside would make one number of a row that spaces part.
fn is_value(cell: &str) -> bool {
    (!cell.contains(' ') && Spelled::new(cell).evidence() != Evidence::NotANumber) || time::looks(cell).is_some()
}

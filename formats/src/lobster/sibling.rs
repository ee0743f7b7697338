//! The other file of a pair, read in step: row n of the orderbook file is the book after message n.

use std::path::Path;

use crate::catalog::ReadOptions;
use crate::csv::split::{Record, SEPARATORS, Splitter};
use crate::error::{Fault, Position};
use crate::input::Input;
use crate::source::{Source, Window};

/// The separator of the first line, which holds only numbers or headings. `None` asks for more bytes.
pub(super) fn separator(window: &Window<'_>) -> Option<u8> {
    let mut line = window.bytes().trim_ascii_start().iter().take_while(|&&byte| byte != b'\n');
    let found = line.find(|byte| SEPARATORS.contains(byte)).copied();
    found.or((window.is_last || window.bytes().trim_ascii_start().contains(&b'\n')).then_some(SEPARATORS[0]))
}

pub(super) fn is_header(record: Record<'_>) -> bool {
    record.line == 1 && record.trimmed(0).iter().any(u8::is_ascii_alphabetic)
}

pub(super) struct Sibling {
    name: String,
    source: Source,
    splitter: Splitter,
}

impl Sibling {
    pub fn open(path: &Path) -> Result<Self, Fault> {
        let name = path.display().to_string();
        let open = || {
            let input = Input::open(path).map_err(|error| error.to_string())?;
            let named = |fault: Fault| fault.named(&name).to_string();
            let mut source = input.recognised(&ReadOptions::default()).map_err(named)?.0.source;
            let separator = source.scan_until(|window| Ok(separator(window))).map_err(named)?;
            Ok((source, Splitter::new(separator.unwrap_or(SEPARATORS[0]))))
        };
        let (source, splitter) = open().map_err(|cause: String| Fault::whole(cause))?;
        Ok(Self { name, source, splitter })
    }

    /// Reads the next row, if there is one.
    fn next<T>(&mut self, read: impl Fn(Record<'_>) -> Result<T, String>) -> Result<Option<T>, String> {
        let row = self.source.scan_until(|window| {
            while let Some(record) = self.splitter.next(window)? {
                if !record.is_blank_from(0) && !is_header(record) {
                    return read(record).map(Some).map_err(|cause| Fault::line(record.line, cause));
                }
            }
            Ok(None)
        });
        row.map_err(|fault| fault.named(&self.name).to_string())
    }

    /// Reads the row that goes with this line of the input.
    pub fn row<T>(&mut self, line: u64, read: impl Fn(Record<'_>) -> Result<T, String>) -> Result<T, Fault> {
        let row = self.next(read).map_err(|cause| Fault::line(line, format!("its row in {cause}")).skippable())?;
        row.ok_or_else(|| Fault::at(Position::Line(line), format!("{} has no row to go with this one", self.name)))
    }

    /// Warns if rows are left, since the files can't then be a pair.
    pub fn finish(mut self, warnings: &mut Vec<String>) {
        if self.next(|_| Ok(())) != Ok(None) {
            warnings.push(format!("{} has more rows than this file, so their rows may not go together", self.name));
        }
    }
}

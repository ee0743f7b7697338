//! Recognises the text formats.

use std::sync::Arc;

use followby_kernel::Schema;

use super::{FORMATS, SIGNATURE_LEN, unsupported};
use crate::catalog::Catalog;
use crate::csv::split::{SEPARATORS, Splitter};
use crate::csv::timeless::Timeless;
use crate::csv::{self, Columns, Csv};
use crate::error::{Fault, Position};
use crate::format::{Format, Probe};
use crate::jsonl::{self, JsonLines};
use crate::lobster::{self, Lobster};
use crate::order::ORDER_EVENT;
use crate::reader::Decoder;
use crate::source::Window;

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TextFormat {
    JsonLines,
    Delimited { separator: u8 },
}

/// The source has taken off any compression. This takes off UTF-16, so that all after it see plain bytes.
pub(super) fn unwrap(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    let encoding = match probe.peek(SIGNATURE_LEN)?[..] {
        [0xFF, 0xFE, 0, 0, ..] => None,
        [0xFF, 0xFE, ..] | [9..=126, 0, 9..=126, 0, 9..=126, 0, 9..=126, 0] => Some(encoding_rs::UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 9..=126, 0, 9..=126, 0, 9..=126, 0, 9..=126] => Some(encoding_rs::UTF_16BE),
        _ => None,
    };
    if let Some(encoding) = encoding {
        probe.source.transcode(encoding);
    }
    probe.is_plain_file &= probe.source.is_plain();
    Ok(None)
}

pub(super) fn recognise(probe: &mut Probe) -> Result<Option<Box<dyn Format>>, Fault> {
    if probe.peek(UTF8_MARK.len())? == UTF8_MARK {
        probe.source.scan(|window| window.advance(UTF8_MARK.len(), 0));
    }
    let separator = match probe.source.scan_until(text_format)? {
        None => return Ok(None),
        Some(TextFormat::JsonLines) => return Ok(Some(Box::new(JsonLinesFile))),
        Some(TextFormat::Delimited { separator }) => separator,
    };
    let mut splitter = Splitter::new(separator);
    let is_timed = probe.options.reference.is_none();
    probe.source.scan_until(|window| {
        loop {
            let before = *window;
            let Some(first) = splitter.next(window)? else { return Ok(None) };
            if !first.is_blank_from(0) {
                *window = before;
                let is_lobster = is_timed && (lobster::is_message(first) || lobster::is_header(first));
                return Ok(Some::<Box<dyn Format>>(Box::new(Delimited { separator, is_lobster })));
            }
        }
    })
}

struct JsonLinesFile;

impl Format for JsonLinesFile {
    fn name(&self) -> &'static str {
        jsonl::NAME
    }

    fn holds_tables(&self) -> bool {
        true
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        Ok(Box::new(JsonLines::new(catalog, &probe.options)?))
    }
}

/// CSV or LOBSTER, at its first record.
struct Delimited {
    separator: u8,
    is_lobster: bool,
}

impl Format for Delimited {
    fn name(&self) -> &'static str {
        if self.is_lobster { lobster::NAME } else { csv::NAME }
    }

    fn holds_tables(&self) -> bool {
        true
    }

    fn offered(&self) -> Vec<Schema> {
        if self.is_lobster { lobster::schemas() } else { Vec::new() }
    }

    fn decoder(&mut self, probe: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        let Probe { source, path, options, warnings, .. } = probe;
        let chosen = catalog.chosen(options)?;
        // With a header, a LOBSTER file is also plain CSV, and is read as that by rules that have a type of their own.
        let wants_orders =
            catalog.find_used(ORDER_EVENT.as_bytes()).is_some_and(|ty| chosen.is_none_or(|chosen| chosen == ty));
        let splitter = || Splitter::new(self.separator);
        source.scan(|window| -> Result<Box<dyn Decoder>, Fault> {
            let (before, mut head) = (*window, splitter());
            let first = head.next(window)?.expect("it was there when the format was recognised");
            if let Some(ty) = options.reference {
                return Ok(Box::new(Timeless::new(splitter(), first, catalog, ty)?));
            }
            if lobster::is_message(first) {
                *window = before;
            } else if !(wants_orders && self.is_lobster) {
                self.is_lobster = false;
                return Ok(Box::new(Csv::new(splitter(), Columns::new(first, catalog, options)?)));
            }
            Ok(Box::new(Lobster::new(splitter(), path.as_deref(), catalog, options, warnings)?))
        })
    }
}

/// Tells the text formats apart by the first line that is not blank. `None` asks for more bytes.
fn text_format(window: &mut Window<'_>) -> Result<Option<TextFormat>, Fault> {
    while let Some(end) = memchr::memchr(b'\n', window.bytes())
        && window.bytes()[..end].trim_ascii().is_empty()
    {
        window.advance(end + 1, 1);
    }
    let text = window.bytes().trim_ascii_start();
    let end = memchr::memchr2(b'\n', b'\r', text);
    let line = &text[..end.unwrap_or(text.len())];
    let binary = line.iter().position(|&byte| byte < b' ' && byte != b'\t');
    let is_fix = memchr::memmem::find(&line[..binary.unwrap_or(line.len())], b"8=FIX").is_some();
    match line {
        [] => Ok(None),
        [b'{', ..] => Ok(Some(TextFormat::JsonLines)),
        _ if is_fix => Err(unsupported("a FIX log")),
        _ if binary.is_some() => {
            Err(Fault::at(Position::Byte(window.offset), format!("this is binary data in no known format; {FORMATS}")))
        }
        [b'<', second, ..] if *second == b'?' || *second == b'!' => Err(unsupported("XML")),
        _ if end.is_none() && !window.is_last => Ok(None),
        // Some vendors' CSV headers look like `<TICKER>,<TIME>`.
        [b'<', ..]
            if !line.windows(3).any(|three| matches!(three, [b'>', between, b'<'] if SEPARATORS.contains(between))) =>
        {
            Err(unsupported("XML"))
        }
        [b'[', rest @ ..] if matches!(rest.trim_ascii(), [] | [b'{' | b']', ..]) => {
            Err(unsupported("a JSON array; write one object on each line, as `jq -c '.[]'` does"))
        }
        _ => Ok(separator(window).map(|separator| TextFormat::Delimited { separator })),
    }
}

/// The separator that cuts the first record into the most cells.
fn separator(window: &Window<'_>) -> Option<u8> {
    let mut best = (0, SEPARATORS[0]);
    for separator in SEPARATORS {
        match Splitter::new(separator).next(&mut { *window }) {
            Ok(Some(record)) if record.len() > best.0 => best = (record.len(), separator),
            Ok(None) => return None,
            _ => {}
        }
    }
    Some(best.1)
}

//! FIX logs: an event for each message, one for each entry of market data, and `OrderEvent`s for execution reports.

mod frame;
mod report;
mod tags;
mod values;
mod view;

use std::ops::Range;
use std::sync::Arc;

use followby_kernel::Schema;
use memchr::memmem::{self, Finder};

use self::frame::{Found, Frame, START};
use self::report::Report;
use self::tags::{ENTRY, MESSAGE, MSG_TYPE, NO_MD_ENTRIES, SENDING_TIME, SESSION, SYMBOL, TRANSACT_TIME};
use self::values::{TagWriter, Tags};
use self::view::View;
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::{Fault, Position};
use crate::feed::Tally;
use crate::format::{Format, Probe};
use crate::order::{OrderWriter, order_event_schema};
use crate::reader::Decoder;
use crate::source::Window;

const NAME: &str = "FIX";
/// How far into a log its first message is looked for.
const PREAMBLE_LEN_MAX: usize = 64 << 10;
const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(crate) fn schemas() -> Vec<Schema> {
    let schema = |name| tags::schema(name, tags::of(name).into_iter().map(|(_, name, form)| (name, form)));
    vec![order_event_schema(), schema(MESSAGE), schema(ENTRY)]
}

/// Whether the input is a log, or `None` if that takes more bytes. Where it may be live, the search stops at the first
/// line that could be CSV, so that no event is kept waiting.
pub(crate) fn is_log(window: &Window<'_>, may_be_live: bool) -> Option<bool> {
    let bytes = &window.bytes()[..window.len().min(PREAMBLE_LEN_MAX)];
    let is_all = window.is_last || bytes.len() == PREAMBLE_LEN_MAX;
    if is_all && !may_be_live && memmem::find(bytes, START).is_none() {
        return Some(false);
    }
    let mut is_first = true;
    for line in bytes.strip_prefix(UTF8_MARK).unwrap_or(bytes).split_inclusive(|&byte| byte == b'\n') {
        let (start, is_whole) = (memmem::find(line, START), is_all || line.ends_with(b"\n"));
        let prefix = line[..start.unwrap_or(line.len())].trim_ascii_start();
        let is_binary = prefix.iter().any(|byte| *byte < b' ' && !b"\t\r\n\x1B".contains(byte));
        if is_binary || prefix.starts_with(b"{") || prefix.starts_with(b"<?") {
            return Some(false);
        }
        if let Some(start) = start {
            // After a header, it is the cell of a table. In quotes or tags, it is a value.
            let is_embedded = !is_first && prefix.last().is_some_and(|byte| b",;\t>".contains(byte));
            let is_message = frame::separator(&line[start..]).is_some();
            if is_message || is_whole {
                return Some(is_message && !is_embedded && !prefix.ends_with(b"\""));
            }
        } else if !prefix.is_empty() && !prefix.starts_with(b"#") {
            is_first = false;
            if may_be_live
                && (is_whole || prefix.contains(&b'\r'))
                && prefix.iter().any(|byte| b",;\t|<".contains(byte))
            {
                return Some(false);
            }
        }
    }
    is_all.then_some(false)
}

pub(crate) struct FixLog;

impl Format for FixLog {
    fn name(&self) -> &'static str {
        NAME
    }

    fn offered(&self) -> Vec<Schema> {
        schemas()
    }

    fn decoder(&mut self, _: &mut Probe, catalog: &Arc<Catalog>) -> Result<Box<dyn Decoder>, Fault> {
        Ok(Box::new(Fix {
            start: Finder::new(START),
            messages: TagWriter::new(catalog, MESSAGE)?,
            entries: TagWriter::new(catalog, ENTRY)?,
            view: View::new(OrderWriter::new(catalog, NAME, 1e9)?),
            fields: Vec::new(),
            entry_fields: Vec::new(),
            line_has_message: false,
            time: None,
            flaws: Flaws::default(),
        }))
    }
}

#[derive(Default)]
struct Flaws {
    checksums: Tally,
    lengths: Tally,
    untimed: Tally,
    fractions: Tally,
    other_lines: Tally,
}

impl Flaws {
    fn report(&mut self, warnings: &mut Vec<String>) {
        self.checksums.report("message", "with a wrong checksum", warnings);
        self.lengths.report("message", "with a wrong body length", warnings);
        self.untimed.report("message", "with no time (tag 52 or 60) took the time before", warnings);
        let what = "with a fraction of a unit, for which `OrderEvent`'s `qty` or `remaining` is null";
        self.fractions.report("execution report", what, warnings);
        self.other_lines.report("line", "with no FIX message passed over", warnings);
    }
}

struct Fix {
    start: Finder<'static>,
    messages: Option<TagWriter>,
    entries: Option<TagWriter>,
    view: View,
    fields: Vec<(u32, Range<usize>)>,
    entry_fields: Vec<(u32, Range<usize>)>,
    line_has_message: bool,
    /// The last message's.
    time: Option<i64>,
    flaws: Flaws,
}

fn shown(position: Position) -> String {
    match position {
        Position::Line(line) => format!("line {line}"),
        Position::Byte(offset) => format!("byte {offset}"),
        Position::Whole | Position::Row(_) => "the start".to_owned(),
    }
}

impl Fix {
    /// Passes the lines before the next message, and gives where on its line that starts.
    fn seek(&mut self, window: &mut Window<'_>) -> Option<usize> {
        let start = self.start.find(window.bytes());
        let mut before = &window.bytes()[..start.unwrap_or(window.len())];
        let is_rest = start.is_none() && window.is_last;
        while let Some(end) = memchr::memchr(b'\n', before).or(before.len().checked_sub(1).filter(|_| is_rest)) {
            let line = before[..=end].strip_prefix(UTF8_MARK).unwrap_or(&before[..=end]).trim_ascii();
            if !std::mem::take(&mut self.line_has_message) && !line.is_empty() && !line.starts_with(b"#") {
                self.flaws.other_lines.add(1, || format!("line {}", window.line));
            }
            before = &before[end + 1..];
            window.advance(end + 1, 1);
        }
        start.map(|_| before.len())
    }

    fn take(&mut self, frame: Frame<'_>, position: Position, chunk: &mut Chunk) -> Result<(), String> {
        let place = || shown(position);
        if !frame.has_right_checksum {
            self.flaws.checksums.add(1, place);
        }
        if !frame.has_right_length {
            self.flaws.lengths.add(1, place);
        }
        frame.split(&mut self.fields);
        self.entry_fields.clear();
        if let Some(count) = self.fields.iter().position(|(tag, _)| *tag == NO_MD_ENTRIES) {
            self.entry_fields.extend(self.fields.extract_if(count + 1.., |(tag, _)| !SESSION.contains(tag)));
        }
        let message = Tags { bytes: frame.tags, fields: &self.fields };
        let stamp =
            [SENDING_TIME, TRANSACT_TIME].into_iter().find_map(|tag| Some(values::time(tag, message.get(tag)?)));
        if stamp.is_none() && self.time.is_some() {
            self.flaws.untimed.add(1, place);
        }
        let time = stamp.transpose()?.or(self.time).ok_or("the message has no time: neither tag 52 nor tag 60")?;
        self.time = Some(time);
        let mut is_used = self.messages.is_some();
        if let Some(writer) = &mut self.messages {
            writer.write(chunk, time, message, std::iter::empty())?;
        }
        if let (Some(writer), Some((first, _))) = (&mut self.entries, self.entry_fields.first()) {
            // The first tag of the first entry starts each of them. One with no symbol has that of the one before.
            let mut symbol = None;
            for fields in self.entry_fields.chunk_by(|_, (next, _)| next != first) {
                let entry = Tags { fields, ..message };
                symbol = entry.get(SYMBOL).or(symbol);
                writer.write(chunk, time, entry, message.iter().chain(symbol.map(|symbol| (SYMBOL, symbol))))?;
            }
            is_used = true;
        }
        if self.view.writer.is_used() && message.get(MSG_TYPE) == Some(b"8") {
            is_used |= self.view.take(&Report::new(message), time, chunk)?;
            if std::mem::take(&mut self.view.met_fraction) {
                self.flaws.fractions.add(1, place);
            }
        }
        if !is_used {
            chunk.add_unused(time);
        }
        Ok(())
    }
}

impl Decoder for Fix {
    fn decode(&mut self, window: &mut Window<'_>, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() {
            let Some(start) = self.seek(window) else {
                if window.is_last {
                    self.flaws.report(&mut chunk.warnings);
                }
                break;
            };
            // Many logs have no line ends.
            let is_first = !self.line_has_message;
            let position =
                if is_first { Position::Line(window.line) } else { Position::Byte(window.offset + start as u64) };
            let bytes = &window.bytes()[start..];
            let found = frame::find(bytes, window.is_last);
            let len = match &found {
                Found::Unfinished => break,
                Found::Nothing => START.len(),
                Found::Torn(len) => *len,
                Found::Message(frame) => frame.len,
            };
            window.advance(start + len, memchr::memchr_iter(b'\n', &bytes[..len]).count() as u64);
            self.line_has_message |= !matches!(found, Found::Nothing);
            let taken = match found {
                Found::Message(frame) => self.take(frame, position, chunk),
                Found::Torn(_) if window.is_last && window.bytes().trim_ascii().is_empty() => {
                    chunk.warnings.push(format!("the last message, at {}, is cut short and left out", shown(position)));
                    Ok(())
                }
                Found::Torn(_) => Err("the message is cut short: it ends inside a tag, with no checksum".to_owned()),
                Found::Unfinished | Found::Nothing => Ok(()),
            };
            taken.map_err(|cause| Fault::at(position, cause).skippable())?;
        }
        Ok(())
    }

    fn supplies(&self, ty: usize) -> bool {
        self.view.writer.supplies(ty) || [&self.messages, &self.entries].into_iter().flatten().any(|it| it.ty == ty)
    }
}

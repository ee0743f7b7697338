//! Tells the text formats apart by their first lines, and finds where the data starts.

use super::survey::{Sight, Survey};
use crate::csv::layout::{Finder, Layout};
use crate::csv::split::SEPARATORS;
use crate::error::Fault;
use crate::format::Probe;
use crate::jsonl::frame::{Framing, is_remark, message_start};
use crate::source::Window;

/// Titles, notes and a header must lie within so many.
const HEAD_LINES_MAX: usize = 1000;

pub(crate) enum Start {
    Json(Framing),
    Xml,
    Table(Layout),
    /// At this offset.
    Binary(u64),
}

struct Head {
    table: Finder,
    /// Every line so far is blank or a comment.
    is_bare: bool,
}

/// Leaves the source at the data's start. `None` means that there is none. `fields` are those of the table that the
/// text is to fill, if it has no times.
pub(crate) fn find(probe: &mut Probe, fields: &[&str]) -> Result<Option<Start>, Fault> {
    let Some(first) = probe.source.scan_until(|window| Ok(first_line(window)))? else { return Ok(None) };
    let separator = match first {
        First::Decisive(start) => return Ok(Some(start)),
        First::Separator(separator) => Some(separator),
        First::Other => None,
    };
    let separator = probe.options.text.separator.map(|stated| stated.0).or(separator);
    let mut head = Head { table: Finder::new(&probe.options, separator, fields), is_bare: true };
    let (mut survey, mut found) = (Survey::default(), None);
    probe.source.scan_until(|window| {
        let is_done = survey.run(window, |ahead| {
            let Some((text, len)) = ahead.first_line() else { return Sight::Nothing };
            found = head.add(text, (ahead.offset, ahead.line));
            ahead.advance(len, 1);
            if found.is_some() || head.table.len() == HEAD_LINES_MAX { Sight::Enough } else { Sight::More }
        });
        Ok(is_done.then_some(()))
    })?;
    let found = found.or_else(|| head.table.finish().map(Start::Table));
    if let Some(Start::Table(Layout { start: (offset, line), .. })) = found {
        probe.source.scan(|window| window.advance((offset - window.offset) as usize, line - window.line));
    }
    Ok(found)
}

impl Head {
    fn add(&mut self, text: &[u8], start: (u64, u64)) -> Option<Start> {
        let bare = text.trim_ascii();
        if let Some(framing) = json(bare).filter(|_| self.is_bare || bare.starts_with(b"{\"")) {
            return Some(Start::Json(framing));
        }
        if message_start(bare).is_some() && bare.ends_with(b"}") {
            return Some(Start::Json(Framing::Logged));
        }
        let lines_before = self.table.len();
        let layout = self.table.add(text, start);
        if self.table.len() > lines_before {
            self.is_bare &= is_remark(bare);
        }
        layout.map(Start::Table)
    }
}

fn json(line: &[u8]) -> Option<Framing> {
    match line {
        [b'{'] => Some(Framing::Spread { depth: 0 }),
        [b'{', ..] => Some(Framing::Lines),
        [b'[', rest @ ..] if matches!(rest.trim_ascii(), [] | [b'{' | b']', ..]) => Some(Framing::Spread { depth: 0 }),
        _ => None,
    }
}

enum First {
    Decisive(Start),
    /// `sep=;`, which tells a spreadsheet how to cut the rest.
    Separator(u8),
    Other,
}

/// Passes blank lines, and looks at the next. XML and JSON arrays need not have line ends. `None` asks for more bytes.
fn first_line(window: &mut Window<'_>) -> Option<First> {
    while let Some((text, len)) = window.first_line()
        && text.trim_ascii().is_empty()
    {
        window.advance(len, 1);
    }
    let whole = window.first_line();
    let line = whole.map_or(window.bytes(), |(text, _)| text).trim_ascii_start();
    let is_xml = || {
        // Some vendors' CSV headers look like `<TICKER>,<TIME>`.
        let after_tag = &line[memchr::memchr(b'>', line).map_or(line.len(), |end| end + 1)..];
        let is_header = matches!(after_tag, [between, b'<' | b' ', ..] if SEPARATORS.contains(between));
        (whole.is_some() || after_tag.len() > 1).then_some(!is_header)
    };
    match line {
        [b'<', ..] if is_xml()? => Some(First::Decisive(Start::Xml)),
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            json(line).map(|it| First::Decisive(Start::Json(it)))
        }
        [b'{', ..] => whole.map(|_| First::Other),
        _ if line.iter().any(|&byte| byte < b' ' && !matches!(byte, b'\t' | b'\r')) => {
            Some(First::Decisive(Start::Binary(window.offset)))
        }
        _ => match (line.strip_prefix(b"\"").unwrap_or(line), whole?) {
            ([b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, rest @ ..], (_, len))
                if separator.is_ascii()
                    && *separator != b'"'
                    && rest.iter().all(|byte| byte == separator || *byte == b'"') =>
            {
                window.advance(len, 1);
                Some(First::Separator(*separator))
            }
            _ => Some(First::Other),
        },
    }
}

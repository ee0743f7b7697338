//! Finds each JSON object in a text: on a line of its own, after a log's prefix, or spread over lines or an array.

use crate::error::{Fault, quote};
use crate::source::Window;
use crate::text::charset::UTF8_MARK;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    Lines,
    /// Each message follows the time at which it was logged. Other lines are the logger's own.
    Logged,
    /// Indented objects, or arrays of them, of which so many are open.
    Spread {
        depth: usize,
    },
}

/// What should be one object.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame<'a> {
    /// Its text, and then at least the padding.
    pub padded: &'a [u8],
    pub len: usize,
    pub line: u64,
    /// What a log has before it.
    pub prefix: &'a [u8],
}

pub(super) enum Found<'a> {
    Object(Frame<'a>),
    /// The line of a log that is no message.
    Chatter(&'a [u8], u64),
    Nothing,
}

impl Framing {
    #[inline(always)]
    pub(super) fn next<'a>(&mut self, window: &mut Window<'a>) -> Result<Found<'a>, Fault> {
        if let Self::Spread { depth } = self {
            return spread(depth, window);
        }
        loop {
            let Some((text, len)) = window.first_line() else { return Ok(Found::Nothing) };
            let Window { padded, line, .. } = *window;
            window.advance(len, 1);
            let frame =
                |start: usize, prefix| Frame { padded: &padded[start..], len: text.len() - start, line, prefix };
            if text.first() == Some(&b'{') {
                return Ok(Found::Object(frame(0, &[])));
            }
            // Files that were joined end to end each bring their own mark.
            let bare = text.strip_prefix(UTF8_MARK).unwrap_or(text).trim_ascii_start();
            match message_start(text) {
                _ if is_remark(bare) => {}
                _ if *self == Self::Lines || bare[0] == b'{' => {
                    return Ok(Found::Object(frame(text.len() - bare.len(), &[])));
                }
                Some(start) => return Ok(Found::Object(frame(start, &text[..start]))),
                None => return Ok(Found::Chatter(text, line)),
            }
        }
    }
}

/// A blank line, a comment, or the fence that a text was copied with.
pub(crate) fn is_remark(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [] | [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..] | [0x1A])
}

/// Where the object starts, in a line that starts with a time.
pub(crate) fn message_start(line: &[u8]) -> Option<usize> {
    let is_timed = matches!(line, [b'0'..=b'9', ..] | [b'[', b'0'..=b'9', ..]);
    memchr::memmem::find(line, b"{\"").filter(|&start| is_timed && line[start - 1] != b'"')
}

fn spread<'a>(depth: &mut usize, window: &mut Window<'a>) -> Result<Found<'a>, Fault> {
    loop {
        match *window.bytes() {
            [] if window.is_last && *depth > 0 => {
                return Err(Fault::line(window.line, "the JSON is cut short: expected `]`, but the input ends"));
            }
            [] => return Ok(Found::Nothing),
            [b'{', ..] => break,
            [b'\n', ..] => window.advance(1, 1),
            [b' ' | b'\t' | b'\r' | b',', ..] => window.advance(1, 0),
            [bracket @ (b'[' | b']'), ..] => {
                *depth = if bracket == b'[' { *depth + 1 } else { depth.saturating_sub(1) };
                window.advance(1, 0);
            }
            _ => {
                let (Some((text, len)), line) = (window.first_line(), window.line) else { return Ok(Found::Nothing) };
                window.advance(len, 1);
                if !is_remark(text) {
                    return Err(Fault::line(line, format!("expected a JSON object, but found {}", quote(text))));
                }
            }
        }
    }
    let Some(len) = object_len(window.bytes()).or(window.is_last.then_some(window.len())) else {
        return Ok(Found::Nothing);
    };
    let frame = Frame { padded: window.padded, len, line: window.line, prefix: &[] };
    window.advance(len, memchr::memchr_iter(b'\n', &frame.padded[..len]).count() as u64);
    Ok(Found::Object(frame))
}

/// Only counts braces: the scanner checks the rest.
fn object_len(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        at += memchr::memchr3(b'{', b'}', b'"', bytes.get(at..)?)? + 1;
        match bytes[at - 1] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ => loop {
                at += memchr::memchr3(b'"', b'\\', b'\n', bytes.get(at..)?)? + 1;
                if bytes[at - 1] != b'\\' {
                    break;
                }
                at += 1;
            },
        }
    }
}

//! Finds the members of the JSON object on one line, without building anything.
//!
//! Keys and values are ranges of the line. Nested values are checked by `serde_json`, and passed over until a field asks for them.

use std::ops::Range;

use serde::de::IgnoredAny;
use wide::u8x16;

use crate::error::quote;
use crate::text::charset::not_utf8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// A string with no escape. The range leaves out its quotes.
    Text,
    EscapedText,
    /// What should be a number, `true`, `false` or `null`. It has not been checked.
    Bare,
    Nested,
}

#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub shape: Shape,
    pub range: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub key: Piece,
    pub value: Piece,
}

/// Lists the members of the object in `padded[..len]`. A blank line gives `false`.
#[inline]
pub(super) fn members(padded: &[u8], len: usize, members: &mut Vec<Member>) -> Result<bool, String> {
    let mut scanner = Scanner { padded, line: &padded[..len], at: 0 };
    members.clear();
    if scanner.peek().is_none() {
        return Ok(false);
    }
    scanner.object(members).map_err(|expected| scanner.complaint(expected))?;
    Ok(true)
}

/// The members of a value, if it is an object.
pub(super) fn inner_members(padded: &[u8], value: &Piece) -> Option<Vec<Member>> {
    let mut members = Vec::new();
    Scanner::inside(padded, value)?.object(&mut members).ok()?;
    Some(members)
}

/// The elements of a value, if it is an array.
pub(super) fn elements(padded: &[u8], value: &Piece) -> Option<Vec<Piece>> {
    let mut scanner = Scanner::inside(padded, value)?;
    scanner.expect(b'[', "`[`").ok()?;
    scanner.line = scanner.line.strip_suffix(b"]")?;
    let mut elements = Vec::new();
    while scanner.peek().is_some() && (elements.is_empty() || scanner.take(b',')) {
        elements.push(scanner.value().ok()?);
    }
    scanner.peek().is_none().then_some(elements)
}

struct Scanner<'a> {
    padded: &'a [u8],
    line: &'a [u8],
    at: usize,
}

/// What should have come at the scanner's position.
type Expected = &'static str;

impl<'a> Scanner<'a> {
    fn inside(padded: &'a [u8], value: &Piece) -> Option<Self> {
        (value.shape == Shape::Nested).then(|| Self { padded, line: &padded[..value.range.end], at: value.range.start })
    }

    #[cold]
    fn complaint(&self, expected: Expected) -> String {
        match self.line.get(self.at..).map(<[u8]>::trim_ascii_end) {
            None | Some([]) => format!("the JSON is cut short: expected {expected}, but the line ends"),
            Some(rest) => format!("bad JSON at column {}: expected {expected}, but found {}", self.at + 1, quote(rest)),
        }
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.line.get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let is_there = self.line.get(self.at) == Some(&byte) || self.peek() == Some(byte);
        if is_there {
            self.at += 1;
        }
        is_there
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8, expected: Expected) -> Result<(), Expected> {
        if self.take(byte) { Ok(()) } else { Err(expected) }
    }

    /// Moves to the first control character, or byte among `wanted`, or else to the line's end.
    #[inline(always)]
    fn seek<const N: usize>(&mut self, wanted: [u8; N]) {
        while self.at < self.line.len() {
            let lanes = u8x16::new(*self.padded[self.at..].first_chunk().expect("padding follows the line"));
            let controls = lanes.min(u8x16::splat(0x1F)).simd_eq(lanes);
            let found =
                wanted.iter().fold(controls, |found, &byte| found | lanes.simd_eq(u8x16::splat(byte))).to_bitmask();
            if found != 0 {
                self.at += found.trailing_zeros() as usize;
                break;
            }
            self.at += 16;
        }
        self.at = self.at.min(self.line.len());
    }

    #[inline(always)]
    fn object(&mut self, members: &mut Vec<Member>) -> Result<(), Expected> {
        self.expect(b'{', "`{`")?;
        if !self.take(b'}') {
            loop {
                self.expect(b'"', "a key in double quotes")?;
                let key = self.rest_of_string()?;
                self.expect(b':', "`:`")?;
                members.push(Member { key, value: self.value()? });
                // People leave a comma after the last.
                if !self.take(b',') || self.peek() == Some(b'}') {
                    break;
                }
            }
            self.expect(b'}', "`,` or `}`")?;
        }
        self.take(b',');
        self.peek().map_or(Ok(()), |_| Err("one object on the line, and no more"))
    }

    #[inline(always)]
    fn rest_of_string(&mut self) -> Result<Piece, Expected> {
        let (start, mut shape) = (self.at, Shape::Text);
        loop {
            self.seek([b'"', b'\\']);
            match self.line.get(self.at) {
                Some(b'"') => break,
                Some(b'\\') => (self.at, shape) = (self.at + 2, Shape::EscapedText),
                _ => return Err("a closing quote"),
            }
        }
        self.at += 1;
        Ok(Piece { shape, range: start..self.at - 1 })
    }

    #[inline(always)]
    fn value(&mut self) -> Result<Piece, Expected> {
        if self.take(b'"') {
            return self.rest_of_string();
        }
        let start = self.at;
        if let Some(b'{' | b'[') = self.line.get(start) {
            let mut values = serde_json::Deserializer::from_slice(&self.line[start..]).into_iter::<IgnoredAny>();
            values.next().and_then(Result::ok).ok_or("a well-formed object or array")?;
            self.at += values.byte_offset();
            return Ok(Piece { shape: Shape::Nested, range: start..self.at });
        }
        self.seek([b',', b'}', b' ']);
        if self.at == start { Err("a value") } else { Ok(Piece { shape: Shape::Bare, range: start..self.at }) }
    }
}

impl Piece {
    pub fn is_text(&self) -> bool {
        matches!(self.shape, Shape::Text | Shape::EscapedText)
    }

    pub fn is_null(&self, padded: &[u8]) -> bool {
        self.shape == Shape::Bare && &padded[self.range.clone()] == b"null"
    }

    /// The text, with its escapes undone in `scratch` if it has any.
    #[inline]
    pub fn text<'a>(&self, line: &'a [u8], scratch: &'a mut String) -> Result<&'a str, String> {
        let bytes = &line[self.range.clone()];
        let text = str::from_utf8(bytes).map_err(|_| not_utf8(bytes))?;
        if self.shape != Shape::EscapedText {
            return Ok(text);
        }
        unescape(text, scratch).ok_or_else(|| format!("{} has a malformed escape", quote(bytes)))?;
        Ok(scratch)
    }
}

fn unescape(mut text: &str, out: &mut String) -> Option<()> {
    fn code_unit(text: &str) -> Option<(u16, &str)> {
        let (digits, rest) = text.split_at_checked(4).filter(|(digits, _)| !digits.starts_with('+'))?;
        Some((u16::from_str_radix(digits, 16).ok()?, rest))
    }
    out.clear();
    while let Some((before, after)) = text.split_once('\\') {
        out.push_str(before);
        let (letter, rest) = after.split_at_checked(1)?;
        text = rest;
        out.push(match letter.as_bytes()[0] {
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => {
                let (first, mut second);
                ((first, text), second) = (code_unit(text)?, 0);
                if (0xD800..0xDC00).contains(&first) {
                    (second, text) = code_unit(text.strip_prefix("\\u")?)?;
                }
                char::decode_utf16([first, second]).next()?.ok()?
            }
            _ => return None,
        });
    }
    out.push_str(text);
    Some(())
}

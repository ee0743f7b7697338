//! Finds the messages in a log, among whatever else it holds, and cuts them into tags.
//!
//! Logs mask fields, swap the separator and drop the last one, so a message's length and checksum are checked but not
//! relied on.

use std::ops::Range;

use memchr::memmem;

use super::tags::is_data_length;

pub(super) const START: &[u8] = b"8=FIX";
/// Enough for the version, a separator as long as `<SOH>`, the length and another separator.
const HEAD_LEN: usize = 40;
const SEPARATOR_LEN_MAX: usize = 6;
/// A longer length is not waited for.
const BODY_LEN_MAX: usize = 1 << 20;
/// `10=` and three digits.
const TRAILER_LEN: usize = 6;
const SOH: u8 = 1;

/// What follows a `8=FIX`.
pub(super) enum Found<'a> {
    /// More bytes are needed to tell.
    Unfinished,
    /// It is only text.
    Nothing,
    /// A message that stops in the middle, after so many bytes.
    Torn(usize),
    Message(Frame<'a>),
}

#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    /// All the tags before the checksum, with their last separator.
    pub tags: &'a [u8],
    pub separator: &'a [u8],
    /// With the checksum.
    pub len: usize,
    pub has_right_length: bool,
    pub has_right_checksum: bool,
}

fn digits(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().take_while(|byte| byte.is_ascii_digit()).count()]
}

/// The number that these bytes start with, and the bytes after it.
#[inline]
fn number(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (mut number, mut len) = (0u32, 0);
    while let Some(digit @ b'0'..=b'9') = bytes.get(len) {
        (number, len) = (number.wrapping_mul(10).wrapping_add(u32::from(digit - b'0')), len + 1);
    }
    (1..=9).contains(&len).then(|| (number, &bytes[len..]))
}

/// The tag that these bytes start with, and how long it is with its `=`.
#[inline]
fn tag(bytes: &[u8]) -> Option<(u32, usize)> {
    let (tag, rest) = number(bytes)?;
    (rest.first() == Some(&b'=')).then(|| (tag, bytes.len() - rest.len() + 1))
}

/// Where the separator is, after the version that these bytes start with.
pub(super) fn separator(bytes: &[u8]) -> Option<Range<usize>> {
    let head = &bytes[..bytes.len().min(HEAD_LEN)];
    let version = head[START.len()..].iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'.');
    let start = START.len() + version.count();
    let len = match &head[start..] {
        [SOH | b'|', after @ ..] if tag(after).is_some() => 1,
        rest => (1..=SEPARATOR_LEN_MAX.min(rest.len()))
            .find(|&len| rest[len..].starts_with(b"9="))
            .filter(|&len| !rest[..len].iter().any(|byte| b"=\r\n".contains(byte)))?,
    };
    Some(start..start + len)
}

/// Where the next message starts. One that a digit precedes is some other tag's value.
fn next_start(bytes: &[u8]) -> Option<usize> {
    let is_start = |&at: &usize| at > 0 && !bytes[at - 1].is_ascii_digit() && separator(&bytes[at..]).is_some();
    memmem::find_iter(bytes, START).find(is_start)
}

/// The sum may have been taken before or after the separators were swapped.
fn is_checksum(digits: &[u8], tags: &[u8], separator: &[u8]) -> bool {
    let sum = |bytes: &[u8]| bytes.iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte));
    let as_it_stands = sum(tags);
    let with_soh = || {
        let separators = memmem::find_iter(tags, separator).count() as u8;
        as_it_stands.wrapping_sub(sum(separator).wrapping_sub(SOH).wrapping_mul(separators))
    };
    number(digits).is_some_and(|(stated, _)| stated == u32::from(as_it_stands) || stated == u32::from(with_soh()))
}

/// `bytes` start with `START`.
pub(super) fn find(bytes: &[u8], is_last: bool) -> Found<'_> {
    if bytes.len() < HEAD_LEN && !is_last && !bytes.contains(&b'\n') {
        return Found::Unfinished;
    }
    let Some(range) = separator(bytes) else {
        let is_cut = bytes.len() < HEAD_LEN && !bytes.contains(&b'\n');
        return if is_cut { Found::Torn(bytes.len()) } else { Found::Nothing };
    };
    let (separator, after) = (&bytes[range.clone()], &bytes[range.end..]);
    let is_trailer = |at: usize| bytes[at..].starts_with(b"10=") && bytes[..at].ends_with(separator);
    let stated = after.strip_prefix(b"9=").and_then(number).and_then(|(len, rest)| {
        let body = rest.strip_prefix(separator).filter(|_| len as usize <= BODY_LEN_MAX)?;
        Some(bytes.len() - body.len() + len as usize)
    });
    if stated.is_some_and(|at| bytes.len() < at + TRAILER_LEN) && !is_last {
        return Found::Unfinished;
    }
    let ending_at = |trailer: usize, has_right_length| {
        let (tags, checksum) = (&bytes[..trailer], digits(&bytes[trailer + 3..bytes.len().min(trailer + TRAILER_LEN)]));
        let (len, has_right_checksum) = (trailer + 3 + checksum.len(), is_checksum(checksum, tags, separator));
        Frame { tags, separator, len, has_right_length, has_right_checksum }
    };
    // A wrong length may lead to the end of a later message. A right one may span a message that this one carries.
    if let Some(frame) = stated.filter(|&at| at < bytes.len() && is_trailer(at)).map(|at| ending_at(at, true))
        && (frame.has_right_checksum || next_start(frame.tags).is_none())
    {
        return Found::Message(frame);
    }
    let next = next_start(bytes);
    let (region, is_whole) = (&bytes[..next.unwrap_or(bytes.len())], next.is_some() || is_last);
    match memmem::find_iter(region, b"10=").find(|&at| is_trailer(at)) {
        // A longer separator has changed the length, so that can't be checked.
        Some(at) if is_whole || at + TRAILER_LEN <= region.len() => Found::Message(ending_at(at, separator.len() > 1)),
        _ if !is_whole => Found::Unfinished,
        // A line that ends between two tags has lost no part of a value.
        _ => match memchr::memchr2(b'\n', b'\r', region) {
            Some(len) if region[..len].ends_with(separator) => {
                let tags = &region[..len];
                Found::Message(Frame { tags, separator, len, has_right_length: false, has_right_checksum: false })
            }
            end => Found::Torn(end.unwrap_or(region.len())),
        },
    }
}

impl Frame<'_> {
    #[inline]
    fn find_separator(&self, from: usize) -> Option<usize> {
        let rest = &self.tags[from..];
        let found = if let [only] = *self.separator {
            rest.iter().position(|&byte| byte == only)
        } else {
            memmem::find(rest, self.separator)
        };
        found.map(|at| from + at)
    }

    /// Each tag, and where its value is in `tags`. A separator that no tag follows is part of a value.
    pub fn split(&self, fields: &mut Vec<(u32, Range<usize>)>) {
        let (bytes, gap) = (self.tags, self.separator.len());
        let (mut at, mut data_len, mut next) = (0, 0, tag(bytes));
        fields.clear();
        while let Some((number, len)) = next {
            let start = at + len;
            let is_data =
                data_len > 0 && bytes.get(start + data_len..).is_some_and(|it| it.starts_with(self.separator));
            at = if is_data { start + data_len } else { start };
            let end = loop {
                let end = self.find_separator(at).unwrap_or(bytes.len());
                at = end + gap;
                next = bytes.get(at..).and_then(tag);
                if next.is_some() || at >= bytes.len() {
                    break end;
                }
            };
            let length = is_data_length(number).then(|| self::number(&bytes[start..end])).flatten();
            data_len = length.map_or(0, |(len, _)| len as usize);
            fields.push((number, start..end));
        }
    }
}

//! Tells an input's format from its first bytes.
//!
//! The answer depends on the content alone, never on how the bytes were split among reads, and comes as soon as the
//! first line has, so that a slow pipe is not kept waiting.

use crate::csv::split::{SEPARATORS, Splitter};
use crate::error::{Fault, Position};
use crate::itch;
use crate::source::Window;

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";
/// Enough to tell any binary format.
const SIGNATURE_LEN: usize = 8;

/// How formats that are known, but not read, begin; and what to do about them.
const SIGNATURES: [(&[u8], &str); 25] = [
    (b"\x1F\x8B", "gzip data; unpack it with `gzip -dc FILE | followby run RULES -`"),
    (b"\x28\xB5\x2F\xFD", "zstd data; unpack it with `zstd -dc FILE | followby run RULES -`"),
    (b"\x50\x2A\x4D\x18", "zstd data; unpack it with `zstd -dc FILE | followby run RULES -`"),
    (b"\xFD7zXZ\0", "xz data; unpack it with `xz -dc FILE | followby run RULES -`"),
    (b"BZh91AY&", "bzip2 data; unpack it with `bzip2 -dc FILE | followby run RULES -`"),
    (b"\x04\x22\x4D\x18", "lz4 data; unpack it with `lz4 -dc FILE | followby run RULES -`"),
    (b"7z\xBC\xAF", "a 7z archive; unpack it first"),
    (b"PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or save it as CSV"),
    (b"\xD0\xCF\x11\xE0", "an Excel workbook; save it as CSV"),
    (b"\xD4\xC3\xB2\xA1", "a pcap capture"),
    (b"\xA1\xB2\xC3\xD4", "a pcap capture"),
    (b"\x4D\x3C\xB2\xA1", "a pcap capture"),
    (b"\xA1\xB2\x3C\x4D", "a pcap capture"),
    (b"\n\r\r\n", "a pcapng capture"),
    (b"PAR1", "Parquet"),
    (b"ARROW1", "Arrow"),
    (b"\xFF\xFF\xFF\xFF", "an Arrow stream"),
    (b"DBN\x01", "Databento DBN"),
    (b"DBN\x02", "Databento DBN"),
    (b"DBN\x03", "Databento DBN"),
    (b"\x89HDF", "HDF5"),
    (b"SQLite f", "an SQLite database"),
    (b"\xFF\xFE", UTF16),
    (b"\xFE\xFF", UTF16),
    (b"\0\0\xFE\xFF", "UTF-32 text; save it as UTF-8"),
];
const UTF16: &str = "UTF-16 text; save it as UTF-8";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Itch,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TextFormat {
    JsonLines,
    Delimited { separator: u8 },
}

fn unsupported(what: &str) -> Fault {
    let (format, advice) =
        what.split_once("; ").unwrap_or((what, "the formats are JSON Lines, CSV, LOBSTER and ITCH 5.0"));
    Fault::whole(format!("this is {format}, which is not supported; {advice}"))
}

/// Tells binary formats from text, and passes over a byte-order mark. `None` asks for more bytes.
pub(crate) fn family(window: &mut Window<'_>) -> Result<Option<Family>, Fault> {
    let bytes = window.bytes();
    if bytes.len() < SIGNATURE_LEN && !window.is_last {
        return Ok(None);
    }
    if itch::starts(bytes) {
        return Ok(Some(Family::Itch));
    }
    if let Some((_, what)) = SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature)) {
        return Err(unsupported(what));
    }
    if let [1..=127, 0, 1..=127, 0, 1..=127, 0, ..] | [0, 1..=127, 0, 1..=127, 0, 1..=127, ..] = bytes {
        return Err(unsupported(UTF16));
    }
    if bytes.starts_with(UTF8_MARK) {
        window.advance(UTF8_MARK.len(), 0);
    }
    Ok(Some(Family::Text))
}

/// Tells the text formats apart by the first line that is not blank. `None` asks for more bytes.
pub(crate) fn text_format(window: &mut Window<'_>) -> Result<Option<TextFormat>, Fault> {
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
        _ if binary.is_some() => Err(Fault::at(
            Position::Byte(window.offset),
            "this is binary data in no known format; the formats are JSON Lines, CSV, LOBSTER and ITCH 5.0",
        )),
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

//! Arbitrary bytes after the start of each feed, read with every field of every feed's type: no panic, and an end.
//!
//! The first byte of an input picks what comes before the rest, so that the fuzzer need not find a valid header.

use std::io::Cursor;
use std::sync::{Arc, LazyLock};

use followby_formats::{Catalog, Chunk, Input, InputType, OnError, ReadOptions, Reader, feed_schemas};

static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
    let types = feed_schemas().into_iter().map(|schema| InputType { schema, is_used: true, is_derived: false });
    Arc::new(Catalog::new(types))
});

const PCAP: &[u8] = b"\xD4\xC3\xB2\xA1\x02\0\x04\0\0\0\0\0\0\0\0\0\xFF\xFF\0\0\x65\0\0\0";
const PCAPNG: &[u8] = b"\n\r\r\n\x1C\0\0\0\x4D\x3C\x2B\x1A\x01\0\0\0\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x1C\0\0\0";
/// The types and lengths of some messages.
const ITCH: [(u8, usize); 8] =
    [(b'A', 36), (b'F', 40), (b'C', 36), (b'X', 23), (b'D', 19), (b'U', 35), (b'P', 44), (b'R', 39)];
const DEEP_PLUS: [(u8, usize); 8] =
    [(b'a', 38), (b'M', 38), (b'R', 26), (b'L', 46), (b'T', 38), (b'C', 18), (b'A', 80), (b'Q', 9)];

/// Metadata with no symbols.
fn dbn(version: u8) -> Vec<u8> {
    let mut start = [b"DBN", &[version, 120, 0, 0, 0][..], &[0; 120]].concat();
    start[53] = if version == 1 { 0 } else { 71 };
    start
}

/// A packet of one message for each piece, whose first bytes give its line, its number, its stamp and its type.
fn capture(pieces: &[u8], is_iex: bool) -> Vec<u8> {
    let mut file = PCAP.to_vec();
    for &[port, number, seconds, ty, ref body @ ..] in pieces.as_chunks::<44>().0 {
        let (code, len) = if is_iex { DEEP_PLUS } else { ITCH }[usize::from(ty % 8)];
        let mut message = [&[code][..], body].concat();
        message.resize(len, 0);
        let len = len as u8;
        let header = match is_iex {
            true => {
                [&[1, 0, 5, 0x80][..], &[0; 8], &[len + 2, 0, 1, 0], &[0; 8], &[number], &[0; 15], &[len, 0]].concat()
            }
            false => [&[0; 17][..], &[number, 0, 1, 0, len]].concat(),
        };
        let udp_len = 8 + header.len() as u8 + len;
        let frame_len = 20 + udp_len;
        file.extend([seconds % 2, 0, frame_len, frame_len].map(|it| u32::from(it).to_le_bytes()).concat());
        file.extend(
            [&[0x45, 0, 0, frame_len, 0, 0, 0, 0, 64, 17][..], &[0; 13], &[port % 3, 0, udp_len, 0, 0]].concat(),
        );
        file.extend([header, message].concat());
    }
    file
}

pub fn run(input: &[u8]) {
    let Some((&choice, rest)) = input.split_first() else { return };
    let bytes = match choice % 10 {
        0 => [b"\0\x0CS\0\0\0\0\0\0\0\0\0\0O", rest].concat(),
        1 => [PCAP, rest].concat(),
        2 => [PCAPNG, rest].concat(),
        3 => capture(rest, false),
        4 => capture(rest, true),
        5 => [&dbn(1 + choice / 10 % 3), rest].concat(),
        6 => [&dbn(1 + choice / 10 % 3)[..108], rest].concat(),
        7 => [b"8=FIX.4.4|9=5|35=8|52=20240131-12:00:00|", rest].concat(),
        8 => [b"34200.5,1,7,100,2238100,1\n", rest].concat(),
        _ => rest.to_vec(),
    };
    let mut options = ReadOptions::default();
    options.on_error = OnError::Skip;
    let Ok(mut reader) = Reader::new(Input::from_stream("fuzz", Cursor::new(bytes)), &CATALOG, &options) else {
        return;
    };
    let mut chunk = Chunk::new(&CATALOG);
    while reader.fill(&mut chunk).is_ok_and(|has_grown| has_grown) {
        chunk.clear();
    }
}

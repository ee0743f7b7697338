//! Damaged tapes behind right checksums, as a file and as a stream: no panic in reading, matching or converting them.
//!
//! An input is a byte that picks the tape and the types to read it as, a byte that picks the options, and then four
//! for each change.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use followby_compiler::Compiler;
use followby_formats::{Catalog, Input, OnError, OutputFormat, ReadOptions};

use crate::readers::{RULES, convert, pipe, replay, with_catalog};
use crate::show;

const FILE_HEADER_LEN: usize = 16;
const BLOCK_HEADER_LEN: usize = 40;
const TICKS: &str = r#"{"@time":0}
{"@type":"Tick","@time":1,"sym":"IBM","price":1.5,"qty":7,"side":-1,"open":true,"@id":"first"}
{"@type":"Tick","@time":2,"sym":"a symbol that is long, é","@id":7,"@causes":["first",3]}
{"@time":9}
{"@type":"Other","@time":5}
"#;
const ORDERS: &str = r#"{"@type":"Order","@time":10,"id":"a","best":{"qty":1,"venue":"a venue far away"},"@causes":[7]}
{"@type":"Order","@time":11,"fill":[{"qty":2},{"venue":"X"}],"tags":["t",null],"more":{"a":[1.5],"b":{}},"any":true}
"#;

/// One for each of the rules.
static TAPES: LazyLock<[Vec<u8>; 4]> = LazyLock::new(|| {
    RULES.each_ref().map(|(_, catalog)| {
        let lines = pipe([TICKS, ORDERS].concat().as_bytes(), usize::MAX);
        let (tape, fault) = convert(lines, catalog, &ReadOptions::default(), false, OutputFormat::Tape);
        assert_eq!(fault, None);
        tape
    })
});

pub fn run(input: &[u8]) {
    let [choice, way, ref changes @ ..] = *input else { return };
    let mut tape = TAPES[usize::from(choice % 4)].clone();
    changes.as_chunks().0.iter().for_each(|&bytes| change(&mut tape, bytes));
    repair_checksums(&mut tape);
    let mut options = ReadOptions::default();
    options.on_error = if way & 1 == 0 { OnError::Stop } else { OnError::Skip };
    options.order.from = "6".parse().ok().filter(|_| way & 6 == 6);
    options.order.sort = way & 24 == 24;
    show(|| format!("{}\n{options:?}", tape.escape_ascii()));
    let file = (way & 32 != 0).then(|| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(&tape).unwrap();
        file
    });
    let open = || file.as_ref().map_or_else(|| pipe(&tape, usize::MAX), |file| Input::open(file.path()).unwrap());
    let format = [OutputFormat::JsonLines, OutputFormat::Tape][usize::from(way >> 7)];
    if let Some(rules) = RULES.get(usize::from(choice / 4 % 6)) {
        let is_taken = replay(open(), rules, &options);
        let (_, fault) = convert(open(), &rules.1, &options, false, format);
        assert!(changes.len() >= 4 || is_taken && fault.is_none(), "{fault:?}");
    } else if let Ok(schemas) = open().schemas(&options) {
        convert(open(), &Arc::new(Catalog::fitting(schemas.clone())), &options, false, format);
        // Rules may use the tape's own types.
        let rules: String = schemas.iter().map(|schema| format!("select * from `{}`;", schema.name)).collect();
        if let Ok(compiled) = schemas.into_iter().fold(Compiler::new(), Compiler::schema).compile(&rules) {
            replay(open(), &with_catalog(compiled.program), &options);
        }
    }
}

fn change(tape: &mut Vec<u8>, [kind, low, high, byte]: [u8; 4]) {
    let Some(at) = usize::from(u16::from_le_bytes([low, high])).checked_rem(tape.len() - FILE_HEADER_LEN) else {
        return;
    };
    let rest = &mut tape[FILE_HEADER_LEN + at..];
    let len = rest.len();
    match kind % 16 {
        0..7 => rest[0] = byte,
        7..10 => rest[0] = byte % 8,
        10..13 => rest[0] = rest[0].wrapping_add_signed(byte as i8 >> 4),
        13 => rest[..len.min(4)].fill(byte),
        14 => rest[..len.min(8)].fill(byte),
        _ => tape.truncate(FILE_HEADER_LEN + at),
    }
}

fn repair_checksums(tape: &mut [u8]) {
    let mut rest = &mut tape[FILE_HEADER_LEN..];
    while let Some((header, after)) = rest.split_first_chunk_mut::<BLOCK_HEADER_LEN>() {
        let len = u32::from_le_bytes(header.as_chunks().0[1]) as usize;
        let body;
        (body, rest) = after.split_at_mut(len.min(after.len()));
        header[32..36].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
        let checksum = crc32fast::hash(&header[..36]);
        header[36..].copy_from_slice(&checksum.to_le_bytes());
    }
}

use std::path::Path;
use std::sync::Arc;

use followby_formats::{Catalog, Converter, Input, Merge, OutputFormat, Piece, ReadOptions, Reader};

use super::{Seen, read, replay, stream};

/// The golden tape was converted from these, by these rules.
pub const EVENTS: &str = include_str!("golden/version-1.jsonl");
pub const RULES: &str = include_str!("golden/version-1.epl");
const GOLDEN: &[u8] = include_bytes!("golden/version-1.tape");
const COUNTS: &str = "create schema N(n long, text string); @name('n') select n from N;";

pub fn convert(rules: &str, input: Input, format: OutputFormat) -> Vec<u8> {
    let program = followby_compiler::compile(rules).unwrap().program;
    let catalog = Catalog::whole(program.event_types().map(|ty| (program.schema(ty).clone(), program.is_inserted(ty))));
    let (catalog, file) = (Arc::new(catalog), tempfile::NamedTempFile::new().unwrap());
    let mut merge = Merge::new(vec![Reader::new(input, &catalog, &ReadOptions::default()).unwrap()], &catalog);
    let mut converter = Converter::new(format, &catalog, file.reopen().unwrap()).unwrap();
    while let Some(piece) = merge.next_piece().unwrap() {
        match piece {
            Piece::Events { ty, store, range } => converter.events(ty, store, range).unwrap(),
            Piece::Clock(time) => converter.clock(time).unwrap(),
            Piece::Warning(_) | Piece::Pause => {}
        }
    }
    converter.finish().unwrap();
    std::fs::read(file).unwrap()
}

/// Reads the bytes as a file and as a stream, which must make no difference.
#[track_caller]
pub fn read_both(rules: &str, bytes: &[u8], options: &ReadOptions) -> Seen {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in");
    std::fs::write(&path, bytes).unwrap();
    let mut mapped = replay(rules, vec![Input::open(&path).unwrap()], options);
    let piped = replay(rules, vec![stream(bytes, 1000)], options);
    let prefix = folder.path().join(Path::new("")).display().to_string();
    mapped.warnings.iter_mut().chain(&mut mapped.error).for_each(|text| *text = text.replace(&prefix, ""));
    assert_eq!((&mapped.rows, &mapped.warnings, &mapped.error), (&piped.rows, &piped.warnings, &piped.error));
    mapped
}

/// A tape of several blocks, whose events count from 0.
fn counting(count: usize, text_len: usize) -> Vec<u8> {
    let text = "x".repeat(text_len);
    let lines: String = (0..count).map(|n| format!("{n},{n},{text}\n")).collect();
    convert(COUNTS, stream(format!("time,n,text\n{lines}"), usize::MAX), OutputFormat::Tape)
}

fn block_starts(tape: &[u8]) -> Vec<usize> {
    let next = |&at: &usize| Some(at + 40 + u32::from_le_bytes(tape.get(at + 4..at + 8)?.try_into().unwrap()) as usize);
    std::iter::successors(Some(16), next).collect()
}

#[test]
fn the_golden_tape_of_version_1_opens() {
    let expected = read(RULES, EVENTS);
    assert_eq!((expected.rows.len(), &expected.error), (11, &None));
    let seen = read_both(RULES, GOLDEN, &ReadOptions::default());
    assert_eq!((seen.rows, seen.warnings, seen.error), (expected.rows, Vec::new(), None));
}

#[test]
fn the_same_events_make_the_same_tape() {
    assert!(convert(RULES, stream(EVENTS, 7), OutputFormat::Tape) == GOLDEN);
}

#[test]
fn rules_may_declare_other_fields_than_the_tape_has() {
    let rules = "create schema Who(age long);
        create schema Tick(QTY double, side string, who Who, gone int, note string);
        @name('t') select QTY, side, who.age, gone, note from Tick;";
    read(rules, GOLDEN)
        .gives(&[
            r#"[1000,100.0,"-1",41,null,"longer than a word: ünïcode"]"#,
            "[2000,null,null,null,null,null]",
            r#"[5000,-9.223372036854776e+18,"2147483647",null,null,"=1+1, \"quoted\"\n"]"#,
        ])
        .warns("the field `gone` of `Tick` is always null");
    read("create schema Tick(qty int); select * from Tick;", GOLDEN)
        .fails(2, "the `Tick` at time 3000: field `qty`: `-9223372036854775808`");
}

#[test]
fn a_torn_tail_loses_only_its_last_block() {
    let tape = counting(600, 1000);
    let starts = block_starts(&tape);
    let [_, _, _, last, index, end] = starts[..] else { panic!("{starts:?}") };
    let read = |bytes: &[u8]| read_both(COUNTS, bytes, &ReadOptions::default());
    assert!(read(&tape).warnings.is_empty());
    let whole_blocks = read(&tape[..last]);
    whole_blocks.warns("the tape was not closed");
    assert!((500..600).contains(&whole_blocks.rows.len()));
    for cut in [last + 1, last + 39, last + 40, index - 1] {
        for zeros in [0, 100_000] {
            // A body that ends in a zero is whole without it.
            let seen = read(&[&tape[..cut.min(index - 16)], &vec![0; zeros]].concat());
            seen.warns(&format!("last block, at byte {last}, is torn"));
            assert_eq!((&seen.rows, seen.error), (&whole_blocks.rows, None));
        }
    }
    assert_eq!(read(&tape[..end - 1]).rows.len(), 600);
}

#[test]
fn damage_before_the_tail_is_an_error() {
    let tape = counting(600, 1000);
    let starts = block_starts(&tape);
    let read = |bytes: &[u8]| read_both(COUNTS, bytes, &ReadOptions::default());
    let rows_before = read(&tape[..starts[2]]).rows.len();
    for (offset, cause) in [(9, "no block starts here"), (5000, "a block's checksum is wrong")] {
        let mut damaged = tape.clone();
        damaged[starts[2] + offset] ^= 1;
        read(&damaged).fails(rows_before, &format!("in, byte {}: the tape is damaged: {cause}", starts[2]));
    }
    read(&[&tape[..starts[2]], &tape[starts[3]..]].concat()).fails(rows_before, "the block here was written at byte");
    read(&tape.repeat(2)).fails(600, "another tape starts here");
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let mut tape = GOLDEN.to_vec();
    tape[8] = 2;
    read(RULES, &tape).fails(0, "checksum is wrong");
    let crc = crc32fast::hash(&tape[..12]);
    tape[12..16].copy_from_slice(&crc.to_le_bytes());
    read(RULES, &tape).fails(0, "this tape has format version 2, and this followby reads up to version 1");
}

fn seal(tape: &mut [u8], start: usize, end: usize) {
    let body_crc = crc32fast::hash(&tape[start + 40..end]);
    tape[start + 8..start + 16].copy_from_slice(&(start as u64).to_le_bytes());
    tape[start + 32..start + 36].copy_from_slice(&body_crc.to_le_bytes());
    let crc = crc32fast::hash(&tape[start..start + 36]);
    tape[start + 36..start + 40].copy_from_slice(&crc.to_le_bytes());
}

#[test]
fn a_closed_tape_may_be_appended_to_with_blocks_of_new_kinds() {
    let tape = counting(3, 0);
    let starts = block_starts(&tape);
    let appended = |kind: u8| {
        let mut longer = [&tape[..], &tape[starts[1]..starts[2]]].concat();
        let end = longer.len();
        longer[tape.len() + 3] = kind;
        seal(&mut longer, tape.len(), end);
        read_both(COUNTS, &longer, &ReadOptions::default())
    };
    assert_eq!([b'E', b'x'].map(|kind| appended(kind).rows.len()), [6, 3]);
    appended(b'X').fails(3, "a block of the kind `X` needs a newer followby");
}

#[test]
fn a_span_is_found_without_reading_what_is_before_it() {
    let mut tape = counting(100, 100_000);
    let mut options = ReadOptions::default();
    (options.order.from, options.order.to) = ("95".parse().ok(), "97".parse().ok());
    let starts = block_starts(&tape);
    tape[starts[5] + 100] ^= 1;
    read_both(COUNTS, &tape, &options).gives(&["[95,95]", "[96,96]"]);
    // Only the index gets past a bad header.
    tape[starts[6]] ^= 1;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &tape).unwrap();
    replay(COUNTS, vec![Input::open(file.path()).unwrap()], &options).gives(&["[95,95]", "[96,96]"]);
}

#[test]
fn malformed_blocks_with_sound_checksums_give_rows_or_an_error() {
    let (starts, mut random, mut errors) = (block_starts(GOLDEN), fastrand::Rng::with_seed(1), 0);
    // A time may become any other, so there are no timers.
    let same = RULES.split("@name('beats')").next().unwrap();
    let other = "create schema Tick(sym string, who Object, tags Object, note string); select * from Tick;";
    for round in 0..400 {
        let (mut tape, block) = (GOLDEN.to_vec(), random.usize(..starts.len() - 2));
        let at = random.usize(starts[block] + 40..starts[block + 1]);
        tape[at] = if random.bool() { random.u8(..) } else { random.u8(..8) };
        seal(&mut tape, starts[block], starts[block + 1]);
        let seen = replay([same, other][round % 2], vec![stream(tape, usize::MAX)], &ReadOptions::default());
        errors += usize::from(seen.error.is_some());
    }
    assert!((40..400).contains(&errors), "{errors}");
}

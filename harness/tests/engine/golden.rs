//! Images and snapshots that version 1 wrote, which every later version must open. See docs/compatibility.md.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use followby_compiler::Compiler;
use followby_formats::{Catalog, Ids, Input, InputType, JsonRows, Merge, Piece, ReadOptions, Reader};
use followby_kernel::{
    Engine, ImageError, Program, Row, RuleStatus, RunError, Schema, SetupError, SnapshotError, Type,
};

use crate::spread::{self, MILLISECOND};

const NAMES: [&str; 3] = ["plain", "causal", "embedded"];
/// The snapshots were taken before the first event at this time.
const MIDDLE: i64 = 60 * MILLISECOND;
const VERSION_AT: usize = 8;
const CHECKSUM_AT: usize = 12;
const FORM_AT: usize = 16;

fn path(name: &str, ending: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/version-1/{name}.{ending}"))
}

fn read(name: &str, ending: &str) -> Vec<u8> {
    fs::read(path(name, ending)).unwrap()
}

#[track_caller]
fn compile(compiler: Compiler, source: &str) -> Program {
    let compiled = compiler.functions(spread::functions()).compile(source);
    compiled.unwrap_or_else(|errors| panic!("{}", errors.render("rules", source, false))).program
}

fn from_source(name: &str) -> Program {
    let types = [Type::Text, Type::Double, Type::Bool, Type::Int, Type::Long, Type::Object];
    let offered = Schema::new("N", ["k", "price", "ok", "age", "count", "any"].into_iter().zip(types));
    let compiler =
        if name == "embedded" { Compiler::new().schema(offered).zone("Asia/Tokyo") } else { Compiler::new() };
    compile(compiler, str::from_utf8(&read(name, "epl")).unwrap())
}

fn recompiled(image: &[u8]) -> Program {
    let (compiler, source) = Compiler::of_image(image).unwrap();
    compile(compiler, &source)
}

fn start(program: &Program) -> Engine {
    let mut engine = Engine::builder(program).horizon(1000).build().unwrap();
    program
        .rules()
        .iter()
        .position(|rule| rule.name == "off")
        .into_iter()
        .for_each(|rule| engine.set_enabled(rule, false));
    engine
}

/// Plays the events, on the engine that `in_the_middle` leaves. Gives a line for each rule, with its rows' number and CRC.
fn play(program: &Program, in_the_middle: impl FnOnce(&mut Engine)) -> String {
    let types: Vec<_> = program.event_types().collect();
    let catalog = Arc::new(Catalog::new(types.iter().map(|&ty| InputType {
        schema: program.schema(ty).clone(),
        is_used: program.is_read(ty),
        is_derived: program.is_inserted(ty),
    })));
    let reader = Reader::new(Input::open(&path("events", "jsonl")).unwrap(), &catalog, &ReadOptions::default());
    let events = Merge::preload(vec![reader.unwrap()], &catalog).unwrap();
    let (json, mut rows) = (JsonRows::new(program.rules()), BTreeMap::<String, Vec<u8>>::new());
    let mut sink = |row: Row<'_>| json.write(rows.entry(row.info().name.clone()).or_default(), &row);
    let (mut engine, mut in_the_middle) = (start(program), Some(in_the_middle));
    let time = |record: &[u8]| i64::from_le_bytes(*record.first_chunk().unwrap());
    for piece in events.pieces() {
        match piece {
            Piece::Events { ty, store, range } => range.for_each(|at| {
                let (record, (id, causes)) = (store.slice(at..at + 1), Ids::split(store.links.get(at)));
                in_the_middle.take_if(|_| time(record.parts().0) >= MIDDLE).into_iter().for_each(|it| it(&mut engine));
                let pushed = engine.push_caused(types[ty], record, id, causes, &mut sink);
                assert!(matches!(pushed, Ok(_) | Err(RunError::Cap { .. })), "{pushed:?}");
            }),
            Piece::Clock(time) => _ = engine.advance(time, &mut sink).unwrap(),
            Piece::Warning(_) | Piece::Pause => {}
        }
    }
    assert!(in_the_middle.is_none());
    let count = |rows: &[u8]| rows.iter().filter(|&&byte| byte == b'\n').count();
    let counted = program.rules().iter().enumerate().filter(|(_, rule)| rule.outputs).map(|(position, rule)| {
        let (rows, counters) = (rows.remove(&rule.name).unwrap_or_default(), engine.rule_counters(position));
        assert_eq!(counters.rows, count(&rows) as u64, "{}", rule.name);
        assert_eq!(counters.status == RuleStatus::Running, !["off", "halted"].contains(&&*rule.name), "{}", rule.name);
        format!("{} {} {:08x}\n", rule.name, count(&rows), crc32fast::hash(&rows))
    });
    counted.collect()
}

#[track_caller]
fn must_give_its_rows(name: &str, found: &str) {
    let expected = String::from_utf8(read(name, "rows")).unwrap();
    let wrong: Vec<_> = found.lines().zip(expected.lines()).filter(|(found, expected)| found != expected).collect();
    assert!(found == expected, "{name}: these rules' rows are not version 1's: {wrong:?}");
}

#[test]
fn images_of_version_1_give_their_rows() {
    for name in NAMES {
        let image = read(name, "image");
        must_give_its_rows(name, &play(&recompiled(&image), |_| {}));
        match Program::from_image_with(&image, &spread::functions()) {
            Ok(program) => must_give_its_rows(name, &play(&program, |_| {})),
            Err(error) => assert_eq!(error, ImageError::OtherTables, "{name}: raise TABLES_FORM"),
        }
    }
}

#[test]
fn snapshots_of_version_1_keep_every_rule_and_give_the_rest_of_its_rows() {
    for name in NAMES {
        let program = from_source(name);
        let rows = play(&program, |engine| {
            let restored = Engine::builder(&program).horizon(1000).restore(&read(name, "snapshot"));
            let (restored, changes) = restored.unwrap_or_else(|error| panic!("{name}: {error}"));
            assert_eq!(changes.kept.len(), program.rules().len(), "{name}: fingerprints have changed: {changes:?}");
            assert_eq!((restored.clock(), restored.events()), (engine.clock(), engine.events()));
            *engine = restored;
        });
        must_give_its_rows(name, &rows);
    }
}

#[test]
fn later_versions_of_them_are_refused_by_name() {
    let later = |ending| {
        let mut bytes = read("causal", ending);
        assert_eq!(bytes[VERSION_AT..CHECKSUM_AT], 1u32.to_le_bytes());
        bytes[VERSION_AT] = 200;
        bytes
    };
    assert_eq!(Program::from_image(&later("image")).unwrap_err(), ImageError::Newer { version: 200 });
    assert_eq!(Compiler::of_image(&later("image")).unwrap_err(), ImageError::Newer { version: 200 });
    let error = Engine::builder(&from_source("causal")).restore(&later("snapshot")).unwrap_err();
    assert_eq!(error.to_string(), "this snapshot has format version 200, which needs a newer followby");
}

#[test]
fn a_rule_that_is_planned_otherwise_is_named_and_can_start_afresh() {
    let rules = |name: &str| {
        spread::compile(&format!("create schema A(n long); @name('{name}') select * from pattern [every a=A -> A];"))
    };
    let mut snapshot = Engine::builder(&rules("pairs")).build().unwrap().snapshot();
    // After the name come the fingerprint and the shape, whose first byte holds its lowest bits.
    let fingerprint = snapshot.windows(5).position(|bytes| bytes == b"pairs").unwrap() + 5;
    let shape = fingerprint + snapshot[fingerprint..].iter().position(|&byte| byte < 0x80).unwrap() + 1;
    snapshot[shape] ^= 1;
    let checksum = crc32fast::hash(&snapshot[FORM_AT..]);
    snapshot[CHECKSUM_AT..FORM_AT].copy_from_slice(&checksum.to_le_bytes());
    let error = Engine::builder(&rules("pairs")).restore(&snapshot).unwrap_err();
    assert!(matches!(error, SetupError::Snapshot(SnapshotError::OtherForm { rule }) if rule == "pairs"));
    assert_eq!(Engine::builder(&rules("renamed")).restore(&snapshot).unwrap().1.added, [0]);
}

#[test]
#[ignore = "it writes to the source tree"]
fn write_the_golden_files_that_are_missing() {
    for name in NAMES {
        let (program, mut snapshot) = (from_source(name), Vec::new());
        let rows = play(&program, |engine| snapshot = engine.snapshot());
        for (ending, bytes) in [("image", program.to_image()), ("snapshot", snapshot), ("rows", rows.into())] {
            if !path(name, ending).exists() {
                fs::write(path(name, ending), bytes).unwrap();
            }
        }
    }
}

//! Replays conformance cases with a restore, and with a swap, after each event. Neither may change a row.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `FOLLOWBY_CASE_FILES` | The files of cases, separated as in `PATH`. Tick files lie in `../data` from them. |
//! | `FOLLOWBY_TICK_STRIDE` | In a tick file, the events between two interruptions. By default, 1. |

use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use followby_compiler::Compiler;
use followby_formats::{
    Catalog, Ids, Input, InputType, Merge, Piece, Preloaded, ReadOptions, Reader, order_event_schema,
};
use followby_kernel::{Engine, Program, Row};
use serde_json::Value;

/// The start of the names of the rules that a swap adds.
const ADDED: &str = "added ";

fn compile(source: &str) -> Option<Program> {
    Compiler::new().schema(order_event_schema()).compile(source).ok().map(|compiled| compiled.program)
}

/// The statements, each with its `;` and with no comment.
fn statements(mut source: &str) -> Vec<String> {
    let mut statements = vec![String::new()];
    while let Some(first) = source.chars().next() {
        let through =
            |end: &str, from: usize| source[from..].find(end).map_or(source.len(), |at| from + at + end.len());
        let (len, is_comment) = match first {
            '/' if source.starts_with("//") => (through("\n", 2), true),
            '/' if source.starts_with("/*") => (through("*/", 2), true),
            '\'' | '"' | '`' => {
                let mut is_escaped = false;
                let is_end = |letter| {
                    !std::mem::replace(&mut is_escaped, false) && {
                        is_escaped = letter == '\\';
                        letter == first
                    }
                };
                (source[1..].find(is_end).map_or(source.len(), |at| at + 2), false)
            }
            _ => (first.len_utf8(), false),
        };
        statements.last_mut().unwrap().push_str(if is_comment { " " } else { &source[..len] });
        statements.extend((first == ';').then(String::new));
        source = &source[len..];
    }
    statements
}

/// Puts a twin, which has the same keys, in front of each named `select`, and a keyed rule in front of them all.
fn with_rules_in_front(source: &str) -> String {
    let mut larger = format!(
        "create schema InFront(k long); @name('{ADDED}first') select * from pattern [every a=InFront -> InFront(k = a.k)];"
    );
    for statement in statements(source) {
        let lower = statement.to_ascii_lowercase();
        let only_reads =
            !["insert ", "create ", "delete", "update ", "merge ", " set "].iter().any(|word| lower.contains(word));
        if let Some(at) = lower.find("@name(").filter(|_| only_reads) {
            larger += &format!("{}{ADDED}{};", &statement[..at + 7], &statement[at + 7..]);
        }
        larger += &statement;
    }
    larger
}

fn load(case: &Value, program: &Program, data: &Path) -> Preloaded {
    let catalog = Arc::new(Catalog::new(program.event_types().map(|ty| InputType {
        schema: program.schema(ty).clone(),
        is_used: program.is_read(ty),
        is_derived: program.is_inserted(ty),
    })));
    let inputs: Vec<Input> = match case["input"].as_array() {
        Some(names) => names.iter().map(|name| Input::open(&data.join(name.as_str().unwrap())).unwrap()).collect(),
        None => {
            let lines: String = case["events"].as_array().unwrap().iter().map(|event| format!("{event}\n")).collect();
            vec![Input::from_stream("events.jsonl", Cursor::new(lines))]
        }
    };
    let readers = inputs.into_iter().map(|input| Reader::new(input, &catalog, &ReadOptions::default()).unwrap());
    Merge::preload(readers.collect(), &catalog).unwrap()
}

fn play(program: &Program, events: &Preloaded, stride: usize, mut between: impl FnMut(&mut Engine)) -> Vec<String> {
    let (mut engine, mut rows, mut count) = (Engine::builder(program).build().unwrap(), Vec::new(), 0);
    let types: Vec<_> = program.event_types().collect();
    let mut sink = |row: Row<'_>| rows.extend((!row.info().name.starts_with(ADDED)).then(|| format!("{row:?}")));
    let mut moved = |engine: &mut Engine| {
        count += 1;
        if count % stride == 0 {
            between(engine);
        }
    };
    for piece in events.pieces() {
        match piece {
            Piece::Events { ty, store, range } => range.for_each(|at| {
                let (id, causes) = Ids::split(store.links.get(at));
                engine.push_caused(types[ty], store.slice(at..at + 1), id, causes, &mut sink).unwrap();
                moved(&mut engine);
            }),
            Piece::Clock(time) => {
                engine.advance(time, &mut sink).unwrap();
                moved(&mut engine);
            }
            _ => {}
        }
    }
    rows
}

/// Gives the number of rows compared, or `None` if the compiler refuses the rules.
fn check(case: &Value, data: &Path, tick_stride: usize) -> Option<usize> {
    let source = case["rules"].as_str().unwrap();
    let rows = check_rules(case, source, data, tick_stride)?;
    // One causal rule makes every statement that inserts keep its rows' members.
    if source.contains("insert") && !case["input"].is_array() {
        let causal = format!(
            "{source}\n;create schema Caused(k long); @name('{ADDED}causal') select * from pattern [Caused => Caused];"
        );
        let with_members = check_rules(case, &causal, data, tick_stride);
        assert!(
            !source.contains("@name") || with_members.as_ref() == Some(&rows),
            "{}: members changed the rows",
            case["id"]
        );
    }
    Some(rows.len())
}

fn check_rules(case: &Value, source: &str, data: &Path, tick_stride: usize) -> Option<Vec<String>> {
    let id = &case["id"];
    let program = compile(source)?;
    // The kernel verifies an image, so this shows that it accepts all that the compiler writes.
    let program = Program::from_image(&program.to_image()).unwrap_or_else(|error| panic!("{id}: {error}"));
    let larger = compile(&with_rules_in_front(source)).unwrap_or_else(|| panic!("{id}: the twins don't compile"));
    let (events, stride) = (load(case, &program, data), if case["input"].is_array() { tick_stride } else { 1 });
    let expected = play(&program, &events, stride, |_| {});
    let restore = |engine: &mut Engine| *engine = Engine::builder(&program).restore(&engine.snapshot()).unwrap().0;
    assert!(play(&program, &events, stride, restore) == expected, "{id}: a restore changed the rows");
    let mut turns = [&larger, &larger, &program].into_iter().cycle();
    let swap = |engine: &mut Engine| {
        let mut update = engine.remote().prepare(Engine::builder(turns.next().unwrap())).unwrap();
        assert!(engine.swap(&mut update).unwrap().reset.is_empty(), "{id}: a swap reset a rule");
    };
    assert!(play(&program, &events, stride, swap) == expected, "{id}: a swap changed the rows");
    Some(expected)
}

#[test]
#[ignore = "it needs files of cases"]
fn restores_and_swaps_change_no_row() {
    let stride = std::env::var("FOLLOWBY_TICK_STRIDE").map_or(1, |stride| stride.parse().unwrap());
    let mut all_rows = 0;
    for file in std::env::split_paths(&std::env::var_os("FOLLOWBY_CASE_FILES").expect("FOLLOWBY_CASE_FILES is set")) {
        let cases: Vec<Value> =
            std::fs::read_to_string(&file).unwrap().lines().map(|line| line.parse().unwrap()).collect();
        let data = file.with_file_name("../data");
        let rows: Vec<usize> = cases.iter().filter_map(|case| check(case, &data, stride)).collect();
        let (name, sum) = (file.file_stem().unwrap().display(), rows.iter().sum::<usize>());
        println!("{name}: {} of {} cases run, with {sum} rows unchanged", rows.len(), cases.len());
        all_rows += sum;
    }
    assert!(all_rows > 0);
}

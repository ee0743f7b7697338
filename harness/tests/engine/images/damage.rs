//! Damaged tables behind a right checksum are refused, or run without a panic and come to an end.
//!
//! `FOLLOWBY_DAMAGES` sets how many damaged copies of each image are tried, and `FOLLOWBY_SEED` the first seed.

use std::panic::catch_unwind;

use fastrand::Rng;
use followby_kernel::tables::{Body, Due, Global, Node, NodeKind, OpKind, Operand, RowAction, Site, Tables, Target};
use followby_kernel::{Engine, ImageError, Memory, Program, word};

use super::{FORM_AT, repair_checksum};
use crate::spread::damage::{damage, events, program, programs};
use crate::{Rows, spread};

/// Goes on past a limit, so that halted rules are freed too. Gives the number of rows.
fn run(program: &Program, gap: i64, random: &mut Rng) -> usize {
    let budget = Memory::Fixed([6 << 10, 64 << 10][random.usize(..2)]);
    let Ok(mut engine) = Engine::builder(program).memory(budget).build() else { return 0 };
    let (mut rows, mut now) = (Rows::default(), 0);
    for count in [1, 17, 2, 17] {
        for event_type in program.event_types() {
            let batch = events(program.schema(event_type), (now..now + count).map(|step| step * gap), random);
            let pushed = engine.push_batch(event_type, &batch, &mut rows);
            assert!(pushed.err().is_none_or(|error| error.is_limit() && !error.describe(program).is_empty()));
            now += count;
        }
    }
    _ = engine.advance((now + 600) * gap, &mut rows);
    rows.0.len()
}

fn load(image: &[u8]) -> Result<Program, ImageError> {
    Program::from_image_with(image, &spread::functions())
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

#[test]
fn whatever_loads_runs_to_its_end() {
    let first_seed = setting("FOLLOWBY_SEED", 0);
    let (mut refused, mut gave_rows, mut tried) = (0, 0, 0);
    for (program, gap) in programs() {
        let image = program.to_image();
        assert_eq!(load(&image).err(), None, "{}", program.source());
        // The form, the source, and the lengths of it, of no zone and of no schemas.
        let tables_at = FORM_AT + 4 + program.source().len() + 3 * 8;
        for seed in first_seed..first_seed + setting("FOLLOWBY_DAMAGES", 300) {
            let (mut image, mut random) = (image.clone(), Rng::with_seed(seed));
            (0..[1, 1, 2, 3][random.usize(..4)]).for_each(|_| damage(&mut image[tables_at..], &mut random));
            repair_checksum(&mut image);
            let rows = catch_unwind(move || load(&image).map(|loaded| run(&loaded, gap, &mut random)));
            match rows.unwrap_or_else(|_| panic!("seed {seed} of {}", program.source())) {
                Ok(rows) => gave_rows += u64::from(rows > 0),
                Err(ImageError::Damaged { cause }) => refused += u64::from(cause != "its tables are malformed"),
                Err(ImageError::Function { .. }) => {}
                Err(error) => panic!("seed {seed} of {}: {error}", program.source()),
            }
            tried += 1;
        }
    }
    println!("of {tried} damaged images, the verifier refused {refused}, and {gave_rows} gave rows");
    assert!(refused > tried / 10 && gave_rows > tried / 10);
}

#[track_caller]
fn refused(statements: &str, change: impl FnOnce(&mut Tables), cause: &'static str) {
    let mut tables = program(statements).tables().clone();
    change(&mut tables);
    let image = Program::from_tables(tables).to_image();
    assert_eq!(Program::from_image(&image).err(), Some(ImageError::Damaged { cause }));
}

#[test]
fn loops_with_no_event_are_refused() {
    let negate = |tables: &mut Tables| {
        let node = &mut tables.rules[0].nodes[1];
        assert!(matches!(node.kind, NodeKind::Every { .. }));
        node.kind = NodeKind::Not;
    };
    let nested = "select * from pattern [every (every (every a=A -> B))]";
    refused(nested, negate, "an `every` or a repeat loops with no event");
    let adopt_parent = |tables: &mut Tables| tables.rules[0].nodes[1].children[0] = 0;
    refused(nested, adopt_parent, "a pattern's nodes don't form a tree");

    let stay = |tables: &mut Tables| {
        let NodeKind::Automaton(automaton) = &mut tables.rules[0].nodes[0].kind else { unreachable!() };
        automaton.moves[0].to = Target::State(0);
    };
    refused("select * from pattern [every a=A -> B(k = a.k)]", stay, "a move doesn't end the wait that made it");

    let go_back = |tables: &mut Tables| {
        let Site::Timer(timer) = &mut tables.rules[0].sites[0] else { unreachable!() };
        timer.due = Due::After(-1);
    };
    refused("select * from pattern [every timer:interval(1 sec)]", go_back, "a timer's period is negative");
}

#[test]
fn starts_that_would_overflow_the_stack_are_refused() {
    let chain = |step: &str| format!("select * from pattern [{} -> A]", [step; 100].join(" -> "));
    let guarded = chain("((not A) while (true)) while (true)");
    assert_eq!(Program::from_image(&program(&guarded).to_image()).err(), None);
    // Each step gets more operators between its root and its `not`.
    let deepen = |tables: &mut Tables| {
        let nodes = &mut tables.rules[0].nodes;
        for id in (0..nodes.len()).filter(|&id| nodes[id].kind == NodeKind::Not).collect::<Vec<_>>() {
            let (not, filter) = (nodes[id].clone(), nodes[id].children[0] as usize);
            let (filter_node, mut parent) = (nodes[filter].clone(), id);
            nodes[filter] = not.clone();
            for (child, depth) in [filter, nodes.len(), nodes.len() + 1].into_iter().zip(not.depth + 1..) {
                nodes.resize(nodes.len().max(child + 1), not.clone());
                (nodes[parent].children, nodes[child].depth, parent) = (vec![child as u32], depth, child);
            }
            nodes[parent] = Node { depth: nodes[parent].depth, ..filter_node };
        }
    };
    refused(&guarded, deepen, "a pattern has too many parts in a row that match as they start");
}

#[test]
fn references_that_are_forged_or_uncounted_are_refused() {
    let joined = "select note || 'x' as text from A";
    let forge = |tables: &mut Tables| tables.globals[0] = Global::Word(word::held_text(9));
    refused(joined, forge, "a value is taken for text that isn't");
    let add = |tables: &mut Tables| {
        let Operand::Code { ops, .. } = &mut tables.rules[0].output.cells[0].value else { unreachable!() };
        ops[0].kind = OpKind::Add;
    };
    refused(joined, add, "a value is taken for text that isn't");
    let read_stale = |tables: &mut Tables| tables.rules[0].output.cells[0].value = Operand::Reg(1);
    refused(joined, read_stale, "code reads a field that isn't loaded");

    let uncount = |tables: &mut Tables| tables.rules[0].env.counted.clear();
    refused("select a.note as note from pattern [every a=A -> B]", uncount, "a slot is given values of two kinds");

    let leave_open = |tables: &mut Tables| {
        let Body::Recognize(recognizer) = &mut tables.rules[0].body else { unreachable!() };
        for step in &mut recognizer.dfa.as_mut().unwrap().moves {
            step.actions.retain(|action| !matches!(action, RowAction::Close { .. }));
        }
    };
    let rows = "select * from A match_recognize (measures X.note as x pattern (X Y) define Y as Y.v > 1)";
    refused(rows, leave_open, "a row automaton doesn't open and close its runs in turn");
}

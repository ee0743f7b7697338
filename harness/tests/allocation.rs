//! With a fixed budget, the engine never calls the allocator after start-up.

#[expect(dead_code, reason = "the engine's tests use the rest")]
#[path = "engine/spread/mod.rs"]
mod spread;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use followby_kernel::{Engine, Id, Isa, Memory, Row, Sink, Value};

use crate::spread::{Case, MILLISECOND};

thread_local! {
    /// Each thread has its own, since tests run side by side.
    static CALLS: Cell<u64> = const { Cell::new(0) };
}

/// Counts allocations and frees. Growing a block is one of each.
struct Counting;

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: Every request goes to `System` unchanged, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.set(CALLS.get() + 1);
        // SAFETY: The caller's duties are the same as `System`'s.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        CALLS.set(CALLS.get() + 1);
        // SAFETY: The block came from `System`, through `alloc`, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Reads every value of every row, down to the fields of a list's events.
struct Reading;

fn read(value: Value<'_>) {
    match value {
        Value::Text(text) => _ = black_box(&*text),
        Value::Event(event) => (0..event.schema().fields.len()).for_each(|field| read(event.get(field))),
        Value::List(list) => list.iter().map(Value::Event).for_each(read),
        other => _ = black_box(other),
    }
}

impl Sink for Reading {
    fn row(&mut self, row: Row<'_>) {
        row.values().for_each(read);
    }
}

struct Played {
    allocator_calls: u64,
    errors: usize,
    rows: u64,
}

/// Feeds events one at a time, then in batches, then moves the clock, and goes on after any error.
fn play(case: &Case, isa: Isa, memory: Memory) -> Played {
    let events = case.events(0, 600);
    let mut engine = Engine::builder(&case.program).isa(isa).memory(memory).build().unwrap();
    let (before, mut errors) = (CALLS.get(), 0);
    for at in 0..150 {
        errors += usize::from(engine.push(case.ty, events.slice(at..at + 1), &mut Reading).is_err());
    }
    for range in [150..157, 157..300, 300..600] {
        errors += usize::from(engine.push_batch(case.ty, events.slice(range), &mut Reading).is_err());
        black_box(engine.next_deadline());
    }
    for time in [605, 630, 5000] {
        errors += usize::from(engine.advance(time * MILLISECOND, &mut Reading).is_err());
    }
    let rows = engine.counters().rows - engine.rule_rows(case.program.rules().len() - 1);
    Played { allocator_calls: CALLS.get() - before, errors, rows }
}

#[test]
fn nothing_is_allocated_under_a_fixed_budget() {
    for case in spread::cases("") {
        for isa in [Isa::Scalar, Isa::best()] {
            let played = play(&case, isa, Memory::Fixed(1 << 20));
            assert_eq!((played.allocator_calls, played.errors), (0, 0), "{isa}: {}", case.text);
            assert!(played.rows > 0, "{}", case.text);
        }
    }
}

#[test]
fn nothing_is_allocated_when_the_budget_runs_out() {
    for case in spread::cases("") {
        let mut errors = 0;
        for bytes in (256..8192).step_by(448) {
            let played = play(&case, Isa::best(), Memory::Fixed(bytes));
            assert_eq!(played.allocator_calls, 0, "{bytes} bytes: {}", case.text);
            errors += played.errors;
        }
        assert!(errors > 0, "{} never ran out", case.text);
    }
}

#[test]
fn nothing_is_allocated_by_a_swap_a_switch_or_a_cap() {
    for (case, capped) in spread::cases("")
        .into_iter()
        .zip(spread::cases("@cap(1 KB, drop_oldest) select * from pattern [every a=A -> A(v < 0)]"))
    {
        let events = case.events(0, 300);
        let mut engine = Engine::builder(&case.program).memory(Memory::Fixed(1 << 20)).build().unwrap();
        for (start, program) in [(0, &capped.program), (100, &case.program)] {
            let mut update = engine.remote().prepare(Engine::builder(program)).unwrap();
            let before = CALLS.get();
            engine.swap(&mut update).unwrap();
            for rule in 0..case.program.rules().len() {
                engine.set_enabled(rule, false);
                engine.set_enabled(rule, true);
            }
            engine.push_batch(case.ty, events.slice(start..start + 100), &mut Reading).unwrap();
            assert_eq!(CALLS.get(), before, "{}", case.text);
        }
        assert!(engine.counters().lost > 0);
    }
}

#[test]
fn nothing_is_allocated_by_any_policy_of_a_cap() {
    for case in spread::cases("") {
        for policy in ["stop", "drop_oldest", "refuse_newest"] {
            let source = case.program.source().replace("@name(", &format!("@cap(1 KB, {policy}) @name("));
            let capped = Case { program: spread::compile(&source), text: source, ..case };
            assert_eq!(play(&capped, Isa::best(), Memory::Fixed(1 << 18)).allocator_calls, 0, "{}", capped.text);
        }
    }
}

#[test]
fn nothing_is_allocated_by_causes_even_past_the_horizon() {
    let caused = "@name('caused') select a.id from pattern [every a=A => (Out || A) where timer:within(5 msec)];";
    for case in spread::cases("").into_iter().filter(|case| case.text.starts_with("@name('q') select")) {
        let source = case.program.source().replacen("@name('q') select", "@name('q') insert into Out select", 1);
        let source = source.replacen(';', " caused by A on k;", 1) + caused;
        let (program, events) = (spread::compile(&source), case.events(0, 200));
        let mut engine = Engine::builder(&program).memory(Memory::Fixed(1 << 20)).horizon(50).build().unwrap();
        let before = CALLS.get();
        for at in 0..200 {
            let causes = [Id::Number(at as i64 - 1), Id::Text("an id that no event has")];
            let id = Some(Id::Number(at as i64));
            engine.push_caused(case.ty, events.slice(at..at + 1), id, causes, &mut Reading).unwrap();
        }
        assert_eq!(CALLS.get(), before, "{}", case.text);
        assert!(engine.cause_counters().unknown >= 200);
    }
}

#[test]
fn the_count_shows_a_budget_that_grows() {
    assert!(play(&spread::cases("")[0], Isa::best(), Memory::UpTo(1 << 20)).allocator_calls > 0);
}

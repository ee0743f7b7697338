//! Running out of memory at every point, and giving memory back.

use followby_kernel::{Batch, Engine, Memory, RunError, SetupError};

use crate::spread::{self, Case, MILLISECOND};
use crate::swaps::leaked_bytes;
use crate::{Rows, SECOND, compile};

const EVENTS: usize = 48;
/// The budget is shared out in 64ths, so a finer step changes nothing.
const BUDGET_STEP: usize = 64;
const BUDGET_MAX: usize = 1 << 20;

/// What each call gave: a push of each event, and then a move of the clock past every deadline.
fn calls(engine: &mut Engine, case: &Case, events: &Batch) -> Vec<(Rows, Option<RunError>)> {
    let call = |index| {
        let mut rows = Rows::default();
        let result = if index < events.len() {
            engine.push(case.ty, events.slice(index..index + 1), &mut rows)
        } else {
            engine.advance(events.time(index - 1) + 2 * SECOND, &mut rows)
        };
        (rows, result.err())
    };
    (0..=events.len()).map(call).collect()
}

fn rows_of<'a>(rule: &str, calls: &'a [(Rows, Option<RunError>)]) -> Vec<&'a str> {
    calls.iter().flat_map(|(rows, _)| rows.of(rule)).collect()
}

/// Says whether the budget was enough.
fn check_budget(case: &Case, events: &Batch, unlimited: &[(Rows, Option<RunError>)], memory: Memory) -> bool {
    let context = format!("{memory:?} for {}", case.text);
    let mut engine = match Engine::builder(&case.program).memory(memory).build() {
        Ok(engine) => engine,
        Err(error) => {
            assert!(matches!(error, SetupError::Memory { .. }), "{error}: {context}");
            return false;
        }
    };
    let idle_bytes = engine.counters().state_bytes;
    let calls = calls(&mut engine, case, events);
    let first_fault = calls.iter().position(|(_, error)| error.is_some()).unwrap_or(calls.len());
    assert_eq!(calls[..first_fault], unlimited[..first_fault], "{context}");
    assert_eq!(engine.counters().events, EVENTS as u64, "{context}");

    let mut has_lost_an_event = false;
    for (at, error) in calls.iter().enumerate().filter_map(|(at, (_, error))| Some((at, (*error)?))) {
        let (RunError::Memory { rule, budget_bytes, .. }, true) = (error, error.is_limit()) else {
            panic!("{error}: {context}");
        };
        assert!([Memory::Fixed(budget_bytes), Memory::UpTo(budget_bytes)].contains(&memory), "{context}");
        let Some(rule) = rule else {
            has_lost_an_event = true;
            continue;
        };
        let name = &case.program.rules()[rule].name;
        assert!(error.describe(&case.program).starts_with(&format!("rule `{name}` reached the memory limit")));
        assert_eq!(rows_of(name, &calls[at + 1..]), [""; 0], "`{name}` was halted: {context}");
        if !has_lost_an_event && (case.is_passing || at == first_fault) {
            assert!(rows_of(name, unlimited).starts_with(&rows_of(name, &calls)), "`{name}` went wrong: {context}");
        }
        if case.is_passing && name == "q" {
            assert_eq!(engine.counters().state_bytes, idle_bytes, "the halted rule still holds state: {context}");
        }
    }
    assert_eq!(leaked_bytes(engine), 0, "{context}");
    first_fault == calls.len()
}

#[test]
fn running_out_at_any_point_halts_a_rule_and_spoils_nothing() {
    for case in spread::cases("") {
        let events = case.events(0, EVENTS as i64);
        let unlimited = calls(&mut Engine::builder(&case.program).build().unwrap(), &case, &events);
        assert!(!rows_of("q", &unlimited).is_empty(), "no rows from {}", case.text);
        let mut budgets = (0..BUDGET_MAX).step_by(BUDGET_STEP);
        let enough = budgets.find(|&bytes| check_budget(&case, &events, &unlimited, Memory::Fixed(bytes)));
        let enough = enough.unwrap_or_else(|| panic!("no budget is enough for {}", case.text));
        assert!(enough > 0, "{} never ran out", case.text);
        assert!(check_budget(&case, &events, &unlimited, Memory::UpTo(enough)), "{}", case.text);
        check_budget(&case, &events, &unlimited, Memory::UpTo(enough / 2));
    }
}

#[test]
fn a_rule_with_no_state_outlives_one_that_runs_out() {
    for case in spread::cases("") {
        let events = case.events(0, EVENTS as i64);
        let unlimited = calls(&mut Engine::builder(&case.program).build().unwrap(), &case, &events);
        for bytes in (1024..16_384).step_by(3 * BUDGET_STEP) {
            let mut engine = Engine::builder(&case.program).memory(Memory::Fixed(bytes)).build().unwrap();
            for (at, (rows, error)) in calls(&mut engine, &case, &events).into_iter().enumerate() {
                if !matches!(error, Some(RunError::Memory { rule: None, .. })) {
                    let context = format!("event {at}, {error:?}, {bytes} bytes for {}", case.text);
                    assert_eq!(rows.of("steady"), unlimited[at].0.of("steady"), "{context}");
                }
            }
        }
    }
}

#[test]
fn a_rule_with_no_state_outlives_one_that_matches_too_much_at_once() {
    let program = compile(
        "create schema A(n long);
         @name('flood') select a.n as n from pattern [every a=A(n > 0) -> A(n = 0)];
         @name('steady') select n from A;",
    );
    let ty = program.event_type("A").unwrap();
    let mut floods = 0;
    for runs in 1..200 {
        let mut events = Batch::new(program.schema(ty));
        (0..=runs).rev().for_each(|n| events.add(0).set_long(0, n));
        let mut engine = Engine::builder(&program).memory(Memory::Fixed(8 << 10)).build().unwrap();
        let pushed = engine.push_batch(ty, &events, &mut Rows::default());
        let events = engine.counters().events;
        assert_eq!(engine.rule_rows(1), events, "{runs} runs: {pushed:?}");
        floods += usize::from(pushed.is_err() && events == runs as u64 + 1);
    }
    assert!(floods > 0);
}

#[test]
fn a_batch_runs_out_where_single_events_do() {
    for case in spread::cases("") {
        let events = case.events(0, 200);
        for bytes in (1024..8192).step_by(7 * BUDGET_STEP) {
            let build = || Engine::builder(&case.program).memory(Memory::Fixed(bytes)).build().unwrap();
            let (mut single, mut batched, mut expected, mut rows) =
                (build(), build(), Rows::default(), Rows::default());
            let pushed = (0..events.len())
                .try_for_each(|at| single.push(case.ty, events.slice(at..at + 1), &mut expected).map(drop));
            let context = format!("{bytes} bytes for {}", case.text);
            assert_eq!(batched.push_batch(case.ty, &events, &mut rows).map(drop), pushed, "{context}");
            assert_eq!(batched.counters().events, single.counters().events, "{context}");
            rows.must_equal(&expected, format_args!("{context}"));
        }
    }
}

/// Expired runs may lie about until their room is wanted. Halting any rule sweeps them all up.
#[test]
fn nothing_is_left_once_every_partial_match_has_ended() {
    let endless = "create schema Loop(n long); insert into Loop select n from Loop;";
    for case in spread::cases(endless).iter().filter(|case| case.is_passing) {
        let state_after = |count| {
            // A running `every` may keep the text of the last event that it took, so the last one has none.
            let mut events = case.events(0, count);
            events.add(5 * SECOND).set_long(0, 0);
            let (mut engine, mut rows) = (Engine::builder(&case.program).build().unwrap(), Rows::default());
            engine.advance(0, &mut rows).unwrap();
            engine.push_batch(case.ty, &events, &mut rows).unwrap();
            let ty = case.program.event_type("Loop").unwrap();
            let mut halting = Batch::new(case.program.schema(ty));
            halting.add(10 * SECOND);
            assert!(matches!(engine.push(ty, &halting, &mut rows), Err(RunError::Cascade { .. })));
            assert_eq!(engine.next_deadline(), None, "{}", case.text);
            engine.counters().state_bytes
        };
        // A window keeps its empty pane, once it has had a row.
        assert_eq!(state_after(1000), state_after(if case.text.contains("#time") { 60 } else { 0 }), "{}", case.text);
    }
}

#[test]
fn a_budget_that_holds_one_burst_holds_any_number_of_them() {
    for case in spread::cases("").iter().filter(|case| case.is_passing) {
        let play = |bytes, bursts: i64| {
            let (mut engine, mut rows) =
                (Engine::builder(&case.program).memory(Memory::Fixed(bytes)).build().unwrap(), Rows::default());
            let mut starts = (0..bursts).map(|burst| (1000 + 2 * burst) * SECOND);
            starts.try_for_each(|start| engine.push_batch(case.ty, &case.events(start, 60), &mut rows).map(drop))
        };
        let enough = (10..20).map(|power| 1 << power).find(|&bytes| play(bytes, 1).is_ok()).unwrap();
        assert_eq!(play(2 * enough, 100), Ok(()), "{}", case.text);
    }
}

#[test]
fn expired_runs_make_room_before_the_limit_is_declared() {
    const BUDGET: usize = 32 << 10;
    for key in ["id = a.id + 0, k = 'never'", "id = a.id", "k = a.k"] {
        let program = compile(&format!(
            "create schema A(id long, k string);
             @name('q') select a.k as k from pattern [every a=A -> A({key}) where timer:within(20 msec)];"
        ));
        let ty = program.event_type("A").unwrap();
        let mut events = Batch::new(program.schema(ty));
        for id in 0..BUDGET as i64 / 8 {
            let mut record = events.add(id * MILLISECOND);
            record.set_long(0, id);
            record.set_text(1, &format!("a key that comes once: {id}")).unwrap();
        }
        let mut engine = Engine::builder(&program).memory(Memory::Fixed(BUDGET)).build().unwrap();
        assert_eq!(engine.push_batch(ty, &events, &mut Rows::default()).map(drop), Ok(()), "{key}");
        assert!((1..=BUDGET as u64).contains(&engine.counters().peak_state_bytes));
    }
}

#[test]
fn keys_that_never_recur_leave_a_small_budget_its_large_blocks() {
    const BUDGET: usize = 1 << 20;
    let program = compile(
        "create schema A(id long, k long);
         @name('once') select a.id as id from pattern [every a=A -> A(id = a.id) where timer:within(20 msec)];
         @name('late') select a.id as id from pattern [every a=A(k > 0) -> A(k = a.k, id < a.id) where timer:within(1 sec)];",
    );
    let ty = program.event_type("A").unwrap();
    let mut events = Batch::new(program.schema(ty));
    for id in 0..30_000 {
        let mut record = events.add(id * MILLISECOND);
        record.set_long(0, id);
        record.set_long(1, i64::from(id >= 29_800));
    }
    let mut engine = Engine::builder(&program).memory(Memory::Fixed(BUDGET)).build().unwrap();
    assert_eq!(engine.push_batch(ty, &events, &mut Rows::default()).map(drop), Ok(()));
    assert!(engine.counters().peak_state_bytes < BUDGET as u64 / 2);
}

#[test]
fn the_error_names_the_rule_that_holds_the_most() {
    let program = compile(
        "create schema A(n long); create schema B(n long);
         @name('hoarder') select a.n as n from pattern [every a=A -> A(n = -a.n)];
         @name('latecomer') select b.n as n from pattern [every b=B -> B(n = -b.n)];",
    );
    let mut engine = Engine::builder(&program).memory(Memory::Fixed(64 << 10)).build().unwrap();
    let push = |engine: &mut Engine, name, n| {
        let ty = program.event_type(name).unwrap();
        let mut batch = Batch::new(program.schema(ty));
        batch.add(0).set_long(0, n);
        engine.push(ty, &batch, &mut Rows::default())
    };
    for n in 1..10_000 {
        if engine.counters().state_bytes < 36 << 10 {
            push(&mut engine, "A", n).unwrap();
        }
    }
    let error = (1..10_000).find_map(|n| push(&mut engine, "B", n).err()).unwrap();
    assert_eq!(
        error.describe(&program),
        "rule `latecomer` reached the memory limit of 64K; rule `hoarder` holds the most"
    );
    push(&mut engine, "A", -1).unwrap();
    assert_eq!(engine.rule_rows(0), 1);
}

//! Native code against the tables, on streams long enough for state to be found, to fill up and to leave the cache.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use followby_kernel::{Batch, Engine, Isa, Memory, Program, Row, RunError};

use crate::spread::native::{events, over_events, program};
use crate::{Rig, Rows};

/// The rows, and the counts that don't depend on when expired state is freed.
fn run(program: &Program, events: &Batch, isa: Isa, batch_max: usize) -> (Rows, [u64; 3]) {
    let (mut engine, mut rows) = (Engine::builder(program).isa(isa).build().unwrap(), Rows::default());
    let ty = program.event_type("T").unwrap();
    for start in (0..events.len()).step_by(batch_max) {
        let records = events.slice(start..events.len().min(start + batch_max));
        let pushed = if batch_max == 1 {
            engine.push(ty, records, &mut rows)
        } else {
            engine.push_batch(ty, records, &mut rows)
        };
        pushed.unwrap();
    }
    let counters = engine.counters();
    (0..program.rules().len()).for_each(|rule| engine.set_enabled(rule, false));
    (0..program.rules().len()).for_each(|rule| engine.set_enabled(rule, true));
    (0..program.rules().len()).for_each(|rule| assert!(engine.rule_counters(rule).state_bytes < 1024, "it leaks"));
    (rows, [counters.events, counters.late_events, counters.rows])
}

fn compare(program: &Program, events: &Batch, seed: u64) -> usize {
    let (expected, counts) = run(program, events, Isa::Scalar, 1);
    for batch_max in [1, 1000] {
        let (rows, native_counts) = run(program, events, Isa::best(), batch_max);
        rows.must_equal(&expected, format_args!("seed {seed}, batches of {batch_max}"));
        assert_eq!(native_counts, counts, "seed {seed}");
    }
    expected.0.len()
}

#[test]
fn mixed_rules_give_the_rows_of_the_tables() {
    let cases = std::env::var("FOLLOWBY_CASES").map_or(100, |cases| cases.parse().unwrap());
    let with_rows = (0..cases).filter(|&seed| {
        let mut random = Rng::with_seed(seed);
        let program = program(&mut random);
        compare(&program, &events(&mut random, &program, 3000), seed) > 0
    });
    assert!(with_rows.count() as u64 * 2 > cases);
}

#[test]
fn state_that_is_fetched_ahead_gives_the_rows_of_the_tables() {
    let by_value: String = (0..50).map(|id| format!("select sum(x) from T(id = {id})#length(500);")).collect();
    let rules = [
        "select id, max(x), sum(n) from T#time(100 sec) group by id",
        "select a.id from pattern [every a=T -> (timer:interval(9 sec) and not T(id = a.id, n = 0, x < 1))]",
        "select a.id, b.id from pattern [every a=T -> b=T(k = a.k, x > a.x + 9.7) where timer:within(100 sec)]",
        &by_value,
    ];
    for (seed, rules) in (0..).zip(rules) {
        let program = over_events(rules);
        let mut events = Batch::new(program.schema(program.event_type("T").unwrap()));
        let mut random = Rng::with_seed(seed);
        for time in 0..if seed == 2 { 90_000 } else { 30_000 } {
            let mut record = events.add(time * 400_000);
            record.set_text(0, &format!("k{}", random.u32(..20_000))).unwrap();
            record.set_long(1, random.i64(0..52));
            record.set_int(2, random.i32(0..100));
            record.set_double(3, f64::from(random.u32(..100)) / 10.0);
        }
        assert!(compare(&program, &events, seed) > 0, "{rules}");
    }
}

/// Expired state is freed at other times, so memory runs out at another event. Up to there, the rows are right.
#[test]
fn running_out_of_memory_gives_an_error_and_no_wrong_row() {
    let mut faults = 0;
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let program = program(&mut random);
        let (events, ty) = (events(&mut random, &program, 1500), program.event_type("T").unwrap());
        let expected = run(&program, &events, Isa::Scalar, 1).0;
        let mut engine =
            Engine::builder(&program).memory(Memory::Fixed(random.usize(8 << 10..40 << 10))).build().unwrap();
        let (mut rows, mut sure) = (Rows::default(), None);
        for index in 0..events.len() {
            let before = rows.0.len();
            if let Err(error) = engine.push(ty, events.slice(index..index + 1), &mut rows) {
                assert!(matches!(error, RunError::Memory { .. }), "seed {seed}: {error:?}");
                sure.get_or_insert(before);
            }
        }
        faults += usize::from(sure.is_some());
        let sure = sure.unwrap_or(expected.0.len());
        assert_eq!(rows.0.get(..sure), expected.0.get(..sure), "seed {seed}");
    }
    assert!(faults > 10);
}

#[test]
fn each_push_publishes_its_verdict_and_its_counters() {
    let rules = [
        "@never select n from T(x > 9)",
        "@never select a.id from pattern [every a=T(x > 8) -> (timer:interval(5 msec) and not T(x > 9))]",
        "@never select a.id from pattern [every a=T(x > 8) -> T(x > 8, id = a.id) where timer:within(1 sec)]",
        "@never select sum(n) from T(x > 8)#time(20 msec) having count(*) > 1",
    ];
    for (seed, rules) in (0..).zip(rules) {
        let program = over_events(rules);
        let (events, ty) = (events(&mut Rng::with_seed(seed), &program, 2000), program.event_type("T").unwrap());
        let (mut engine, mut rows) = (Engine::builder(&program).build().unwrap(), Rows::default());
        for index in 0..events.len() {
            let before = rows.0.len();
            let outcome = engine.push(ty, events.slice(index..index + 1), &mut rows).unwrap();
            let published = engine.counters();
            assert_eq!(outcome.violated, rows.0.len() > before, "{rules}: event {index}");
            assert_eq!([published.events, published.violations], [index as u64 + 1, rows.0.len() as u64]);
            // This changes nothing, and publishes in the general way.
            engine.set_enabled(0, true);
            assert_eq!(engine.counters(), published, "{rules}: event {index}");
        }
        assert!(!rows.0.is_empty(), "{rules}");
    }
}

#[test]
fn the_panic_of_a_sink_reaches_the_caller() {
    let mut rig = Rig::new("@name('q') select n from A");
    rig.send("A", [(0, 1)]).unwrap();
    let ty = rig.engine.program().event_type("A").unwrap();
    let mut batch = Batch::new(rig.engine.program().schema(ty));
    batch.add(1).set_long(0, 2);
    let pushed = catch_unwind(AssertUnwindSafe(|| rig.engine.push(ty, &batch, &mut |_: Row<'_>| panic!("full"))));
    assert_eq!(pushed.unwrap_err().downcast_ref(), Some(&"full"));
    rig.send("A", [(2, 3)]).unwrap();
    assert_eq!(rig.rows.0, ["q at 0: [Long(1)]", "q at 2: [Long(3)]"]);
}

#[test]
fn only_the_vector_sets_have_native_code() {
    let program = over_events("select n from T");
    for isa in crate::available_isas() {
        let is_expected = isa != Isa::Scalar && cfg!(all(target_arch = "x86_64", target_os = "linux"));
        assert_eq!(Engine::builder(&program).isa(isa).build().unwrap().has_native_code(), is_expected);
    }
}

//! Native code against the tables, on streams long enough for state to be found, to fill up and to leave the cache.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use followby_kernel::{Batch, Engine, Isa, Memory, Program, Row, RunError};

use crate::spread::compile;
use crate::{Rig, Rows};

/// `{}` is a number that differs between copies.
const RULES: [&str; 24] = [
    "select a.id, b.id from pattern [every a=T(n > {}) -> b=T(k = a.k, x > a.x + 1.5) where timer:within(90 msec)]",
    "select a.k, c.x from pattern [every a=T(n > 3) -> ((T(k = a.k, n > 3) and not T(k = a.k, n < {})) -> c=T(k = a.k, n > 3)) where timer:within(50 msec)]",
    "select a.id, b.id, c.id from pattern [every a=T(n = {}) -> (b=T(k = a.k, x < a.x) where timer:within(40 msec)) -> (c=T(k = a.k, x < b.x * 0.9) where timer:within(30 msec))]",
    "select a.id, b.n, c.k from pattern [every a=T(n < {}) -> (b=T(k = a.k, n = 7) or c=T(k = a.k, n = 8)) where timer:within(60 msec)]",
    "select a.id, b.x - a.x from pattern [every a=T(x between {} and 9) -> b=T(k = a.k, n != a.n, n * x >= a.n + a.x) where timer:within(20 msec)] where b.id > a.id",
    "select a.id from pattern [every a=T(n >= {}) -> (timer:interval(70 msec) and not T(id = a.id))]",
    "select a.k, b.id from pattern [every a=T(n = {}) -> b=T(id = a.id) -> (timer:interval(5 msec) and not T(k = b.k, n = 1))]",
    "select a.id, b.id from pattern [every a=T(n < 8) -> b=T(n = {}, x > a.x + 8.5) where timer:within(900 msec)]",
    "select a.id from pattern [every a=T(n = {}) -> timer:interval(a.n * 0.001) -> T(k = a.k) where timer:within(9 msec)]",
    "select a.id from pattern [every a=T(n = {}, x < 1) -> timer:interval(0 msec)]",
    "select a.id, b.id from pattern [every (a=T(n = {}) -> b=T(k = a.k))]",
    "insert into U select a.k as k, b.n as n from pattern [every a=T(n = {}) -> b=T(k = a.k) where timer:within(9 msec)]",
    "select a.k, b.n from pattern [every a=U(n > {}) -> b=U(k = a.k) where timer:within(200 msec)]",
    "select * from T(n != {}) match_recognize (partition by k measures A.id as a, C.k as c pattern (A B+ C) define B as B.x < prev(B.x), C as C.x > prev(C.x, 2))",
    "select * from T match_recognize (partition by id measures A.x as a, B.n as b after match skip to next row pattern (A B) define A as A.n > {}, B as B.n < 5)",
    "select * from T(x < 2) match_recognize (measures A.id as a, C.id as c all matches pattern (A B? C) define A as A.n = {}, C as C.n > 6)",
    "select k, sum(n), max(x), min(n), avg(x) from T(n != {})#time(700 msec) group by k",
    "select id, count(*), sum(x) from T(n < {})#length(900) group by id having count(*) > 2",
    "select average from T(n = {})#length(70)#weighted_avg(x, id)",
    "insert into U select k, max(n) as n from T(n = {})#time(30 msec) group by k",
    "select k, -x, Math.abs(x - n), Math.sqrt(x - 1), x / n, min(id, n), id * n, coalesce(n, id), id & n from T(n = {}, x < 3)",
    "select k || '!', id from T(n in (1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21), x < {} / 9) where k like 'k1%' or x < 0.1",
    "select id from T(n * id = {} + 2)",
    "select count(*) from T(n = {})#time_batch(100 msec)",
];

/// Many copies of one rule, so that they share their code and are found through an index.
const FAMILIES: [&str; 4] = [
    "select a.id, b.id from pattern [every a=T(x between {} / 4 and {} / 4 + 0.4, n >= 2) -> b=T(k = a.k, n > a.n) where timer:within(1{} msec)]",
    "select a.id from pattern [every a=T(id = {}) -> (timer:interval({} msec) and not T(k = a.k, n = 0))]",
    "select sum(x), max(n) from T(k = 'k{}')#length(40 + {})",
    "select id from T(x > 9.5 + {} / 100)",
];

fn program(random: &mut Rng) -> Program {
    let mut rules = String::new();
    let mut add = |rule: &str, number: usize| rules += &format!("{};\n", rule.replace("{}", &number.to_string()));
    if random.u8(..3) == 0 {
        let family = FAMILIES[random.usize(..FAMILIES.len())];
        (1..random.usize(20..45)).for_each(|number| add(family, number));
    }
    (0..random.usize(..5)).for_each(|_| add(RULES[random.usize(..RULES.len())], random.usize(1..9)));
    over_events(&(rules + "select k from U(n = 9)"))
}

/// Most streams are plain, since anything else takes the general routines.
fn events(random: &mut Rng, program: &Program, count: usize) -> Batch {
    let mut batch = Batch::new(program.schema(program.event_type("T").unwrap()));
    let (keys, ids) = ([3, 40, 3000][random.usize(..3)], [50, 5000][random.usize(..2)]);
    let odd_in = [u32::MAX, u32::MAX, 400, 12][random.usize(..4)];
    let (mut time, gap) = (0, [30_000, 900_000][random.usize(..2)]);
    for _ in 0..count {
        let [is_late, is_long, is_null, is_special] = [(); 4].map(|()| random.u32(..odd_in) == 0);
        time += random.i64(0..4) * gap;
        let mut record = batch.add(if is_late { time - 5 * gap } else { time });
        record.set_text(0, &format!("k{}{}", random.u32(..keys), if is_long { " and more" } else { "" })).unwrap();
        record.set_long(1, random.i64(0..ids));
        if !is_null {
            record.set_int(2, random.i32(0..10));
        }
        let special = [f64::NAN, -0.0, f64::INFINITY, 1e-200][random.usize(..4)];
        record.set_double(3, if is_special { special } else { f64::from(random.u32(..100)) / 10.0 });
    }
    batch
}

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

fn over_events(rules: &str) -> Program {
    compile(&format!("create schema T(k string, id long, n int, x double); create schema U(k string, n int); {rules}"))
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

//! `@expires` and `@late`: the rows of a join that keeps everything, from state that stays small.

use serde_json::json;

use crate::{Rig, sorted};

const LATE: i64 = 7;
const EVENTS: i64 = 600;

/// A start and an end.
type Interval = [i64; 2];
type Relation = fn(Interval, Interval) -> bool;

fn schemas(annotation: &str) -> String {
    let schema =
        |name| format!("{annotation} create schema {name}(id long, s long, e long) starttimestamp s endtimestamp e;");
    ["A", "B", "C"].map(schema).concat()
}

/// Events whose starts are up to `LATE` behind the clock, and often just that much.
fn events(seed: u64, types: &[&'static str]) -> Vec<(i64, &'static str, Interval)> {
    let (mut random, mut now) = (fastrand::Rng::with_seed(seed), 100);
    let event = |_| {
        now += random.i64(0..3);
        let start = now - random.i64(0..LATE * 2).min(LATE);
        (now, types[random.usize(..types.len())], [start, start + random.i64(0..6)])
    };
    (0..EVENTS).map(event).collect()
}

/// Gives the most state that was held.
fn play(rig: &mut Rig, events: &[(i64, &str, Interval)]) -> u64 {
    let send = |(id, &(time, name, [start, end])): (usize, &(i64, &str, Interval))| {
        rig.send(time, name, json!([id, start, end]));
        rig.state_bytes()
    };
    events.iter().enumerate().map(send).max().unwrap()
}

#[test]
fn late_bounds_a_join_and_loses_no_row() {
    let relations: [(&str, Relation); 12] = [
        ("a.after(b, 1 msec, 9 msec)", |a, b| (1..=9).contains(&(a[0] - b[1]))),
        ("a.before(b, 0, 4)", |a, b| (0..=4).contains(&(b[0] - a[1]))),
        ("a.coincides(b, 2 msec)", |a, b| (a[0] - b[0]).abs() <= 2 && (a[1] - b[1]).abs() <= 2),
        ("a.during(b)", |a, b| b[0] < a[0] && a[1] < b[1]),
        ("a.includes(b)", |a, b| a[0] < b[0] && b[1] < a[1]),
        ("a.finishes(b)", |a, b| b[0] < a[0] && a[1] == b[1]),
        ("a.starts(b)", |a, b| a[0] == b[0] && a[1] < b[1]),
        ("a.meets(b)", |a, b| a[1] == b[0]),
        ("a.metBy(b, 1 msec)", |a, b| (a[0] - b[1]).abs() <= 1),
        ("a.overlaps(b)", |a, b| a[0] < b[0] && b[0] < a[1] && a[1] < b[1]),
        ("a.s >= b.s and a.s - 5 < b.s", |a, b| (0..5).contains(&(a[0] - b[0]))),
        ("a.s between b.s - 3 and b.s + 3", |a, b| (a[0] - b[0]).abs() <= 3),
    ];
    for (seed, (test, holds)) in (0..).zip(relations) {
        let events = events(seed, &["A", "B"]);
        let of = |name| events.iter().enumerate().filter(move |(_, event)| event.1 == name);
        let pairs = of("A").flat_map(|a| of("B").map(move |b| (a, b))).filter(|((_, a), (_, b))| holds(a.2, b.2));
        let expected = sorted(pairs.map(|((i, a), (j, b))| json!([a.0.max(b.0), i, j])));
        assert!(expected.len() > 20, "{test}");
        let run = |annotation: &str, window: &str| {
            let rule = format!("@name('q') select a.id, b.id from A{window} a, B{window} b where {test}");
            let mut rig = Rig::new(&(schemas(annotation) + &rule));
            let bytes = play(&mut rig, &events);
            assert_eq!(sorted(rig.take("q")), expected, "{annotation} {rule}");
            bytes
        };
        let (late, unbounded) = (format!("@late({LATE} msec)"), run("", "#keepall"));
        for window in ["", "#keepall"] {
            let bytes = run(&late, window);
            assert!(bytes * 8 < unbounded, "{test} holds {bytes} bytes, against {unbounded}");
        }
    }
}

#[test]
fn bounds_carry_through_a_third_source_a_self_join_and_a_trigger() {
    let joins = [
        "c.id from A$ a, B$ b, C$ c where b.after(a, 0, 3) and c.coincides(b, 2) and a.s >= b.s - 8",
        "0 from A$ a, A$ b where a.meets(b)",
        "0 from A a unidirectional, B$ b where a.after(b, 0, 5)",
    ];
    for (seed, join) in (0..).zip(joins) {
        let run = |annotation: &str, window: &str| {
            let rule = format!("@name('q') select a.id, b.id, {}", join.replace('$', window));
            let mut rig = Rig::new(&(schemas(annotation) + &rule));
            (play(&mut rig, &events(seed, &["A", "B", "C"])), sorted(rig.take("q")))
        };
        let ((bytes, rows), (unbounded, expected)) = (run(&format!("@late({LATE} msec)"), ""), run("", "#keepall"));
        assert!(expected.len() > 20, "{join}");
        assert_eq!(rows, expected, "{join}");
        assert!(bytes * 5 < unbounded, "{join} holds {bytes} bytes, against {unbounded}");
    }
}

#[test]
fn nothing_is_dropped_where_a_row_would_show_it() {
    for query in [
        "count(*) from A#keepall a, B#keepall b where a.meets(b)",
        "irstream a.id, b.id from A#time(50 msec) a, B#time(50 msec) b where a.meets(b)",
        "a.id, b.id from A#keepall a full outer join B#keepall b on a.e = b.s",
        "a.id, b.id from A#length(3) a, B#firstlength(40) b where a.meets(b)",
        "a.id, b.id from A#keepall a, B#keepall b where a.after(b) and a.id % 50 = 0",
        "a.id, b.id from A#keepall a, B#keepall b where a.meets(b) output snapshot every 200 msec",
    ] {
        let [rows, expected] = [&format!("@late({LATE} msec)"), ""].map(|annotation| {
            let mut rig = Rig::new(&format!("{} @name('q') select {query}", schemas(annotation)));
            play(&mut rig, &events(1, &["A", "B"]));
            sorted(rig.take("q"))
        });
        assert!(!expected.is_empty(), "{query}");
        assert_eq!(rows, expected, "{query}");
    }
}

#[test]
fn expires_is_the_window_of_a_join_or_a_subquery_that_has_none() {
    let mut rig = Rig::new(
        "@expires(10 msec) create schema A(n int); create schema Heir() inherits A; create schema B(n int);
        @name('join') select a.n, b.n from A a, B#lastevent b;
        @name('all') select a.n from B unidirectional, A#keepall a;
        @name('heir') select h.n from B unidirectional, Heir h;
        @name('count') select (select count(*) from A) from B;
        @name('own') select a.n from B unidirectional, A#time(1 sec) a;
        @name('lone') select count(*) from A",
    );
    rig.play(json!([[1, "A", 1], [5, "Heir", 2], [10, "B", 3], [11, "B", 4], [15, "B", 5], [16, "A", 6]]))
        .gives("join", json!([[10, 1, 3], [10, 2, 3], [11, 2, 4], [16, 6, 5]]))
        .gives("all", json!([[10, 1], [10, 2], [11, 2]]))
        .gives("heir", json!([[10, 2], [11, 2]]))
        .gives("count", json!([[10, 2], [11, 1], [15, 0]]))
        .gives("own", json!([[10, 1], [10, 2], [11, 1], [11, 2], [15, 1], [15, 2]]))
        .gives("lone", json!([[1, 1], [5, 2], [16, 3]]));
}

#[test]
fn an_heir_keeps_the_annotation_that_it_does_not_restate() {
    Rig::new(
        "@expires(10 msec) create schema A(s long) starttimestamp s; @late(1 msec) create schema Heir() inherits A;
        create schema B(n int); @name('q') select h.s from B unidirectional, Heir h",
    )
    .play(json!([[1, "Heir", 1], [10, "B", 0], [11, "B", 0]]))
    .gives("q", json!([[10, 1]]));
}

#[test]
fn an_heir_may_not_be_later_than_its_parent() {
    let rules = "@late(5 msec) create schema A(s long) starttimestamp s; @late(6 msec) create schema Slow() inherits A";
    assert!(followby_compiler::compile(rules).unwrap_err().to_string().contains("can't be later"));
    assert!(followby_compiler::compile(&rules.replace('6', "5")).is_ok());
}

#[test]
fn events_with_no_timestamp_do_not_pile_up() {
    let mut rig = Rig::new(&(schemas("@late(1 msec)") + "@name('q') select a.id from A a, B b where a.meets(b)"));
    let mut bytes_after = |times: std::ops::Range<i64>| {
        times.for_each(|time| rig.send(time, "A", json!([time, null, null])));
        rig.state_bytes()
    };
    assert_eq!(bytes_after(0..100), bytes_after(100..1000));
}

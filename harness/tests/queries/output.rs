//! The `output` clause, by counts of events, and beside the clauses that follow it.

use serde_json::{Value as Json, json};

use crate::Rig;

/// The events have `n` from 1 to 7, each at that millisecond, and `k` is `n % 2`.
#[track_caller]
fn check(select: &str, rows: Json) {
    let mut rig = Rig::new(&format!("create schema A(k int, n int); @name('q') select {select}"));
    (1..=7).for_each(|n| rig.send(n, "A", json!([n % 2, n])));
    rig.gives("q", rows);
}

#[test]
fn every_so_many_events() {
    check("n from A output every 3 events", json!([[3, 1], [3, 2], [3, 3], [6, 4], [6, 5], [6, 6]]));
    check("sum(n) from A output last every 3 events", json!([[3, 6], [6, 21]]));
    check("n from A output first every 3 events", json!([[1, 1], [4, 4], [7, 7]]));
    check("n from A#length(2) output snapshot every 3 events", json!([[3, 2], [3, 3], [6, 5], [6, 6]]));
    check("n from A where k = 1 output last every 2 events", json!([[3, 3], [7, 7]]));
    check("sum(n) from A having sum(n) > 6 output last every 3 events", json!([[6, 21]]));
}

#[test]
fn groups_every_so_many_events() {
    let select = "k, sum(n) from A where n != 2 and n != 4 group by k output";
    check(&format!("{select} last every 2 events order by k"), json!([[3, 1, 4], [6, 0, 6], [6, 1, 9]]));
    check(
        &format!("{select} all every 1 events order by k limit 1"),
        json!([[1, 1, 1], [3, 1, 4], [5, 1, 9], [6, 0, 6], [7, 0, 6]]),
    );
    check(
        "k, sum(n) from A group by k output first every 2 events",
        json!([[1, 1, 1], [2, 0, 2], [5, 1, 9], [6, 0, 12]]),
    );
}

#[test]
fn after_a_count_or_a_period() {
    check("sum(n) from A output after 5 events", json!([[6, 21], [7, 28]]));
    check("n from A output after 2 events last every 2 events", json!([[4, 4], [6, 6]]));
    check("n from A output after 2 msec last every 2 msec", json!([[4, 3], [6, 5]]));
}

#[test]
fn a_period_ends_at_the_next_clause() {
    check("n from A output every 3 msec limit 1", json!([[4, 1], [7, 4]]));
    check("n from A output every 3 msec order by n desc limit 1", json!([[4, 3], [7, 6]]));
}

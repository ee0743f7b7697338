//! Where docs/esper.md says that a query's rows differ from Esper's.

use serde_json::json;

use crate::Rig;

fn played(statements: &str) -> Rig {
    let mut rig =
        Rig::new(&format!("create schema A(k string, n int); create schema B(k string, n int); {statements}"));
    rig.play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", null, 4], [4, "B", null, 8], [5, "B", "x", 16]]));
    rig
}

#[test]
fn null_keys_match_nothing() {
    played(
        "@name('outer') select a.n, b.n from A#lastevent a right outer join B#lastevent b on a.k = b.k;
        @name('trigger') select a.n, b.n from B b unidirectional inner join A#unique(k) a on a.k = b.k;
        create table T(k string primary key, n int); insert into T select k, n from A(n > 1);
        @name('table') select T[k].n from B",
    )
    .gives("outer", json!([[4, null, 8], [5, null, 16]]))
    .gives("trigger", json!([[5, 2, 16]]))
    .gives("table", json!([[4, null], [5, 2]]));
}

#[test]
fn a_pattern_on_a_named_window_sees_insert_into_but_not_merge() {
    played(
        "create window W#keepall as A; insert into W select * from A(n = 1); on B(n = 8) merge W insert select k, n;
        @name('pattern') select w.n from pattern [every w=W]; @name('window') select n from W",
    )
    .gives("pattern", json!([[1, 1]]))
    .gives("window", json!([[1, 1], [4, 8]]));
}

#[test]
fn faults_are_not_copied() {
    played(
        "@name('limit') select k, sum(n) from A group by k limit 1 offset 1;
        @name('first') select irstream k, sum(n) from A(k = 'x') group by k having count(*) > 0 output first every 1 msec;
        @name('after') select sum(n) from A output after 2 msec every 2 msec;
        @name('duplicate') select irstream n from A#firstunique(k)#length(2)",
    )
    .gives("limit", json!([]))
    .gives("first", json!([[1, "x", 1], [2, "x", 3], [2, "-", "x", 1]]))
    .gives("after", json!([[4, 3], [4, 7]]))
    .gives("duplicate", json!([[1, 1], [3, 4]]));
}

#[test]
fn each_action_of_a_merge_sees_the_one_before() {
    played(
        "create window W#keepall as A; insert into W select * from A(n = 1);
        on B(n = 8) merge W w when matched then update set n = w.n + 10 then update set n = w.n * 2;
        on B(n = 16) merge W w when matched then delete then delete then update set n = 0;
        @name('q') select count(*), sum(n) from W",
    )
    .gives("q", json!([[1, 1, 1], [4, 1, 22], [5, 0, null]]));
}

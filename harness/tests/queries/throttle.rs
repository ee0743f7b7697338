//! `@throttle(keys..., period)`

use serde_json::json;

use crate::Rig;

const LONG_NAME: &str = "a name past eight bytes";

fn rig(statements: &str) -> Rig {
    Rig::new(&format!("create schema A(k string, n int); create schema B(k string, n int); {statements}"))
}

#[test]
fn a_key_is_quiet_for_the_period_after_each_row_that_passes() {
    rig("@name('q') @throttle(k, 10 msec) select n from A")
        .play(json!([[1, "A", "x", 1], [1, "A", "x", 2], [5, "A", LONG_NAME, 3], [10, "A", "x", 4], [11, "A", "x", 5]]))
        .play(json!([[14, "A", LONG_NAME, 6], [15, "A", LONG_NAME, 7], [20, "A", "x", 8], [99, "A", "x", 9]]))
        .gives("q", json!([[1, 1], [5, 3], [11, 5], [15, 7], [99, 9]]));
}

#[test]
fn keys_may_be_none_several_computed_or_null() {
    rig("@name('none') @throttle(1 sec) select n from A;
        @name('two') @throttle(k, n % 2, 1 sec) select n from A;
        @name('column') @throttle(size, 1 sec) select k.length() as size from A")
    .play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", "x", 3], [4, "A", "y", 5]]))
    .play(json!([[5, "A", null, 7], [6, "A", null, 9], [7, "A", "", 11]]))
    .gives("none", json!([[1, 1]]))
    .gives("two", json!([[1, 1], [2, 2], [4, 5], [5, 7], [7, 11]]))
    .gives("column", json!([[1, 1], [5, null], [7, 0]]));
}

#[test]
fn a_row_that_fails_where_starts_no_period() {
    rig("@name('q') @throttle(k, 1 sec) select n from A where n > 1")
        .play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", "x", 3]]))
        .gives("q", json!([[2, 2]]));
}

#[test]
fn a_pattern_gives_its_oldest_match() {
    rig("@name('q') @throttle(a.k, 10 msec) select a.n, b.n from pattern [every a=A -> b=B(k = a.k)];
        @name('whole') @throttle(10 msec) select * from pattern [every a=A -> b=B(k = a.k)];
        @name('timer') @throttle(a.k, 10 msec) select a.n from pattern [every a=A -> timer:interval(2 msec)]")
    .play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", "y", 3], [4, "B", "x", 4], [5, "B", "y", 5]]))
    .play(json!([[6, "A", "x", 6], [7, "B", "x", 7], [11, "A", "x", 8], [14, "B", "x", 9]]))
    .gives("q", json!([[4, 1, 4], [5, 3, 5], [14, 8, 9]]))
    .gives("whole", json!([[4, ["x", 1], ["x", 4]], [14, ["x", 8], ["x", 9]]]))
    .gives("timer", json!([[3, 1], [5, 3], [13, 8]]));
}

#[test]
fn repeats_and_measures_can_be_throttled() {
    rig("@name('repeat') @throttle(a[0].k, 10 msec) select a.sumOf(x => x.n) from pattern [every [2] a=A];
        @name('rows') @throttle(k, 10 msec) select * from A
          match_recognize (partition by k measures X.k as k, Y.n as n pattern (X Y))")
    .play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", "x", 3], [4, "A", "x", 4]]))
    .play(json!([[11, "A", "x", 5], [12, "A", "x", 6]]))
    .gives("repeat", json!([[2, 3], [12, 11]]))
    .gives("rows", json!([[2, "x", 2], [12, "x", 6]]));
}

#[test]
fn aggregates_go_on_counting_while_their_rows_are_held_back() {
    rig("@name('q') @throttle(k, 10 msec) select k, sum(n) from A#length(3) group by k having sum(n) > 2")
        .play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", "x", 3], [4, "A", "y", 4], [12, "A", "x", 5]]))
        .gives("q", json!([[2, "x", 3], [4, "y", 4], [12, "x", 8]]));
}

#[test]
fn it_acts_after_output_and_order_by() {
    rig("@name('q') @throttle(k, 15 msec) select n from A output every 10 msec order by n desc")
        .play(json!([[0, "A", "x", 1], [1, "A", "x", 3], [2, "A", "y", 2], [11, "A", "x", 4], [12, "A", "z", 5]]))
        .play(json!([[21, "A", "x", 6]]))
        .advance(30)
        .gives("q", json!([[10, 3], [10, 2], [20, 5], [30, 6]]));
}

#[test]
fn it_holds_back_inserted_events_and_violations() {
    let mut rig = rig("@throttle(k, 1 sec) insert into B select k, n from A; @name('q') select n from B;
        @never @name('never') @throttle(1 sec) select n from A");
    rig.play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", "y", 3]])).gives("q", json!([[1, 1], [3, 3]]));
    assert_eq!(rig.engine.counters().violations, 1);
}

#[test]
fn removed_rows_are_throttled_only_where_they_are_all_that_is_selected() {
    rig("@name('both') @throttle(1 sec) select irstream n from A#lastevent;
        @name('old') @throttle(1 sec) select rstream n from A#lastevent")
    .play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", "x", 3]]))
    .gives("both", json!([[1, 1], [2, "-", 1], [3, "-", 2]]))
    .gives("old", json!([[2, 1]]));
}

#[test]
fn each_partition_of_a_context_has_its_own_periods() {
    rig("create context C partition by k from A; @name('q') @throttle(1 sec) context C select n from A")
        .play(json!([[1, "A", "x", 1], [2, "A", "y", 2], [3, "A", "x", 3]]))
        .gives("q", json!([[1, 1], [2, 2]]));
}

#[test]
fn joins_and_triggers_can_be_throttled() {
    rig("create window W#keepall as A; insert into W select * from A;
        @name('join') @throttle(a.k, 1 sec) select a.n, b.n from A#keepall a, B#keepall b where a.k = b.k;
        @name('on') @throttle(w.k, 1 sec) on B as b select w.n from W as w where w.k = b.k")
    .play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", "y", 3], [4, "B", "x", 4], [5, "B", "y", 5]]))
    .gives("join", json!([[4, 1, 4], [5, 3, 5]]))
    .gives("on", json!([[4, 1], [5, 3]]));
}

#[test]
fn keys_whose_period_is_over_are_forgotten() {
    let mut rig = rig("@name('q') @throttle(k, 10 msec) select n from A");
    let mut bytes_after = |times: std::ops::Range<i64>| {
        times.for_each(|time| rig.send(time, "A", json!([format!("{LONG_NAME} {time:05}"), 0])));
        rig.state_bytes()
    };
    assert_eq!(bytes_after(0..100), bytes_after(100..5000));
    assert_eq!(rig.take("q").len(), 5000);
}

#[test]
fn a_trigger_makes_every_change_and_gives_fewer_rows() {
    rig("create variable int total = 0; create table T(k string primary key, n int);
        @name('set') @throttle(k, 1 sec) on A set total = total + n;
        @name('merge') @throttle(a.k, 1 sec) on A as a merge T as t where t.k = a.k
            when not matched then insert select k, n when matched then update set n = t.n + a.n;
        @name('rest') @throttle(k, 1 sec) on A insert into C select n where n = 4;
        @name('q') select total, T['x'].n from B")
    .play(json!([[1, "A", "x", 1], [2, "A", "x", 2], [3, "A", "y", 4], [4, "B", "x", 0]]))
    .gives("set", json!([[1, 1], [3, 7]]))
    .gives("rest", json!([[1, "x", 1]]))
    .gives("merge", json!([[1, "x", 1], [2, "-", "x", 1], [3, "y", 4]]))
    .gives("q", json!([[4, 7, 3]]));
}

#[test]
fn a_repeat_keeps_its_list() {
    rig("@name('q') @throttle(a[0].k, 1 sec) select a, a[1].n from pattern [every [2] a=A]")
        .play(json!([[1, "A", "x", 1], [2, "A", LONG_NAME, 2], [3, "A", "x", 3], [4, "A", "y", 4]]))
        .gives("q", json!([[2, [["x", 1], [LONG_NAME, 2]], 2]]));
}

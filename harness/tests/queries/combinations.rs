//! Features that meet: each of these has a way of its own through the compiler.

use serde_json::json;

use crate::Rig;

fn rig(statements: &str) -> Rig {
    Rig::new(&format!("create schema A(k int, n int); create schema B(k int); {statements}"))
}

#[test]
fn an_output_period_of_zero_waits_for_a_better_one() {
    rig("create variable int p = 2; on B set p = k; @name('q') select count(*) from A output snapshot every p msec")
        .play(json!([[1, "A", 0, 0], [2, "B", 0], [10, "A", 0, 0], [20, "B", 5], [21, "A", 0, 0]]))
        .advance(29)
        .gives("q", json!([[3, 1], [23, 3], [28, 3]]));
}

#[test]
fn the_missing_side_of_an_outer_join_is_null_before_anything_is_made_of_it() {
    rig("@name('list') select coalesce(a[0].n, -1), a.countOf() from pattern [every [2] a=A]#length(2) p
            right outer join B#length(1) b on a[0].k = b.k where a[1].n is null or b.k = 7;
        @name('prev') select coalesce(a.n, -1), prev(0, coalesce(a.n, -1)) from A#length(2) a
            right outer join B#length(1) b on a.k = b.k")
    .play(json!([[1, "B", 5], [2, "A", 7, 3], [3, "A", 8, 4], [4, "B", 7]]))
    .gives("list", json!([[1, -1, null], [4, 3, 2]]))
    .gives("prev", json!([[1, -1, null], [4, 3, 4]]));
}

#[test]
fn a_named_window_keeps_nested_events() {
    rig("create window W#keepall as (k int, a A);
        insert into W select k, a from A as a;
        on B(k = 1) update W set k = 9;
        @name('q') select irstream * from W;
        @name('gone') on B(k = 2) delete from W")
    .play(json!([[1, "A", 5, 6], [2, "B", 1], [3, "B", 2]]))
    .gives("q", json!([[1, 5, [5, 6]], [2, 9, [5, 6]], [2, "-", 5, [5, 6]], [3, "-", 9, [5, 6]]]))
    .gives("gone", json!([[3, 9, [5, 6]]]));
}

#[test]
fn distinct_takes_any_expression() {
    rig("@name('q') select count(distinct 2 * k), sum(distinct -k) from A")
        .play(json!([[1, "A", 1, 0], [2, "A", 1, 0], [3, "A", 2, 0]]))
        .gives("q", json!([[1, 1, -1], [2, 1, -1], [3, 2, -3]]));
}

#[test]
fn a_table_is_read_by_its_key_inside_a_subquery_of_itself() {
    rig("create table T(k int primary key, n int); insert into T select k, n from A;
        @name('q') select (select count(*) from T where n > T[b.k].n) from B as b")
    .play(json!([[1, "A", 1, 10], [2, "A", 2, 20], [3, "A", 3, 30], [4, "B", 1], [5, "B", 3]]))
    .gives("q", json!([[4, 2], [5, 0]]));
}

#[test]
fn a_subquery_stands_in_the_filter_of_a_pattern() {
    rig("@name('q') select a.n from pattern [every a=A(exists (select * from B#lastevent b where b.k = a.k)) -> B(k = 0)]")
        .play(json!([[1, "B", 1], [2, "A", 1, 5], [3, "A", 2, 6], [4, "B", 0]]))
        .gives("q", json!([[4, 5]]));
}

#[test]
fn rows_that_expire_at_a_tick_go_out_at_it() {
    rig("@name('q') select irstream n from A#time(4 msec) output every 1 msec")
        .play(json!([[1, "A", 0, 5]]))
        .advance(9)
        .gives("q", json!([[2, 5], [5, "-", 5]]));
}

//! Remove streams.

use serde_json::json;

use crate::Rig;

fn played(statements: &str) -> Rig {
    let mut rig = Rig::new(&format!("create schema A(k string, n int); {statements}"));
    rig.play(json!([[1, "A", "x", 1], [2, "A", "y", 2], [3, "A", "x", 4]])).advance(100);
    rig
}

#[test]
fn rows_are_marked_removed_only_beside_new_ones() {
    played("@name('both') select irstream n from A#unique(k); @name('old') select rstream n from A#time(10 msec)")
        .gives("both", json!([[1, 1], [2, 2], [3, 4], [3, "-", 1]]))
        .gives("old", json!([[11, 1], [12, 2], [13, 4]]));
}

#[test]
fn a_removed_row_of_a_group_has_its_values_before_the_update() {
    played("@name('q') select irstream k, sum(n) from A group by k").gives(
        "q",
        json!([[1, "-", "x", null], [1, "x", 1], [2, "-", "y", null], [2, "y", 2], [3, "-", "x", 1], [3, "x", 5]]),
    );
}

#[test]
fn insert_chooses_its_stream_apart_from_select() {
    played(
        "@name('shown') insert rstream into Gone select n from A#length(2); @name('gone') select n from Gone;
        insert irstream into Moved select n from A#length(2); @name('moved') select n from Moved",
    )
    .gives("shown", json!([[1, 1], [2, 2], [3, 4]]))
    .gives("gone", json!([[3, 1]]))
    .gives("moved", json!([[1, 1], [2, 2], [3, 4], [3, 1]]));
}

#[test]
fn readers_of_a_named_window_see_deletes_and_expiry() {
    played(
        "create window W#time(10 msec) as A; insert into W select * from A;
        on A(n = 4) delete from W where W.k = 'y'; @name('q') select rstream n from W",
    )
    .gives("q", json!([[3, 2], [11, 1], [13, 4]]));
}

#[test]
fn a_second_row_for_a_primary_key_is_lost_and_counted() {
    let mut rig = played(
        "create table T(k string primary key, n int); insert into T select k, n from A;
        @name('q') select T['x'].n from pattern [timer:interval(50 msec)]",
    );
    rig.gives("q", json!([[50, 1]]));
    assert_eq!(rig.engine.counters().lost, 1);
}

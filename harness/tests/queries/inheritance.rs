//! A statement that reads a type also sees the events of its heirs.

use serde_json::json;

use crate::Rig;

fn played(statements: &str) -> Rig {
    let mut rig = Rig::new(&format!(
        "create schema Order(id int, k string); create schema Priced(price double) inherits Order;
        create schema Iceberg(shown int) inherits Priced; create schema Copy() copyfrom Order; {statements}"
    ));
    rig.play(json!([
        [1, "Order", 1, "x"],
        [2, "Priced", 2, "x", 2.5],
        [3, "Copy", 3, "x"],
        [4, "Iceberg", 4, "y", 3.5, 9]
    ]))
    .play(json!([[5, "Iceberg", 5, "x", 4.5, 9]]));
    rig
}

#[test]
fn streams_see_heirs_once_and_neither_parents_nor_copies() {
    played("@name('order') select * from Order(k = 'x'); @name('priced') select id, price from Priced")
        .gives("order", json!([[1, 1, "x"], [2, 2, "x"], [5, 5, "x"]]))
        .gives("priced", json!([[2, 2, 2.5], [4, 4, 3.5], [5, 5, 4.5]]));
}

#[test]
fn patterns_see_heirs() {
    played(
        "@name('next') select a.id, b.id from pattern [every a=Order -> b=Order(k = a.k)];
        @name('mixed') select a.id, b.id from pattern [every a=Order -> b=Priced];
        @name('both') select a.id, b.id from pattern [every (a=Priced and b=Iceberg)];
        @name('not') select a.id from pattern [every a=Order -> (timer:interval(2 msec) and not Order(k = a.k))];
        @name('rows') select * from Order match_recognize (measures X.id as x, Y.id as y pattern (X Y))",
    )
    .gives("next", json!([[2, 1, 2], [5, 2, 5]]))
    .gives("mixed", json!([[2, 1, 2], [4, 2, 4], [5, 4, 5]]))
    .gives("both", json!([[4, 2, 4], [5, 5, 5]]))
    .gives("not", json!([[4, 2]]))
    .gives("rows", json!([[2, 1, 2], [5, 4, 5]]));
}

#[test]
fn windows_joins_subqueries_and_contexts_see_heirs() {
    played(
        "@name('window') select sum(id) from Order#length(2);
        @name('join') select o.id, i.id from Order#keepall o, Iceberg#lastevent i where o.k = i.k order by o.id;
        @name('subquery') select (select count(*) from Order#keepall) from Iceberg;
        create context ByKey partition by k from Order;
        @name('context') context ByKey select count(*) from Order;
        @name('heir') context ByKey select count(*) from Priced",
    )
    .gives("window", json!([[1, 1], [2, 3], [4, 6], [5, 9]]))
    .gives("join", json!([[4, 4, 4], [5, 1, 5], [5, 2, 5], [5, 5, 5]]))
    .gives("subquery", json!([[4, 3], [5, 4]]))
    .gives("context", json!([[1, 1], [2, 2], [4, 1], [5, 3]]))
    .gives("heir", json!([[2, 1], [4, 1], [5, 2]]));
}

#[test]
fn inserted_heirs_and_heirs_declared_later_are_seen() {
    Rig::new(
        "create schema Order(id int); create schema Raw(n int); @name('q') select count(*), last(id) from Order;
        create schema Priced(price double) inherits Order; insert into Priced select n as id from Raw",
    )
    .play(json!([[1, "Raw", 7], [2, "Priced", 8, 1.5]]))
    .gives("q", json!([[1, 1, 7], [2, 2, 8]]));
}

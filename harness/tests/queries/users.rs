//! Users' aggregates, registered from Rust.

use followby_kernel::{Aggregate, Engine, Functions, Type, Value};
use serde_json::json;

use crate::Rig;

/// The mean of prices, weighted by size.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Vwap {
    notional: f64,
    size: i64,
}

impl Vwap {
    fn change(&mut self, arguments: &[Value<'_>], sign: i64) {
        if let [Value::Double(price), Value::Long(size)] = *arguments {
            self.notional += price * (size * sign) as f64;
            self.size += size * sign;
        }
    }
}

impl Aggregate for Vwap {
    type Output = f64;

    fn enter(&mut self, arguments: &[Value<'_>]) {
        self.change(arguments, 1);
    }

    fn leave(&mut self, arguments: &[Value<'_>]) {
        self.change(arguments, -1);
    }

    fn value(&self) -> Option<f64> {
        (self.size != 0).then(|| self.notional / self.size as f64)
    }
}

/// The bytes of all the texts, with 100 for a null.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Bytes(i32);

fn bytes(arguments: &[Value<'_>]) -> i32 {
    match arguments {
        [Value::Text(text)] => text.len() as i32,
        [Value::Null] => 100,
        _ => panic!("not one text: {arguments:?}"),
    }
}

impl Aggregate for Bytes {
    type Output = i32;

    fn enter(&mut self, arguments: &[Value<'_>]) {
        self.0 += bytes(arguments);
    }

    fn leave(&mut self, arguments: &[Value<'_>]) {
        self.0 -= bytes(arguments);
    }

    fn value(&self) -> Option<i32> {
        Some(self.0)
    }
}

fn rig(statements: &str) -> Rig {
    let functions = Functions::new()
        .aggregate::<Vwap>("vwap", &[Type::Double, Type::Long])
        .aggregate::<Bytes>("bytes", &[Type::Text]);
    Rig::with(
        &format!("create schema T(k string, price double, size int); create schema Ask(k string); {statements}"),
        &functions,
    )
}

#[test]
fn rows_enter_and_leave_their_groups() {
    rig("@name('q') select k, vwap(price, size), count(*) from T#time(10 msec) group by k")
        .play(json!([[1, "T", "x", 10, 1], [2, "T", "y", 5, 2], [3, "T", "x", 20, 3], [4, "T", "x", null, 9]]))
        .advance(20)
        .gives(
            "q",
            json!([
                [1, "x", 10.0, 1],
                [2, "y", 5.0, 1],
                [3, "x", 17.5, 2],
                [4, "x", 17.5, 3],
                [11, "x", 20.0, 2],
                [12, "y", null, 0],
                [13, "x", null, 1],
                [14, "x", null, 0]
            ]),
        );
}

#[test]
fn they_take_text_nulls_filters_and_distinct() {
    let long = "twelve bytes";
    rig("@name('q') select BYTES(k), bytes(distinct k), bytes(k, filter: size > 1), bytes(k || k) from T#length(2)")
        .play(json!([[1, "T", long, 0, 1], [2, "T", long, 0, 2], [3, "T", null, 0, 1], [4, "T", "x", 0, 2]]))
        .gives("q", json!([[1, 12, 12, 0, 24], [2, 24, 12, 12, 48], [3, 112, 112, 12, 124], [4, 101, 101, 1, 102]]));
}

#[test]
fn they_work_in_batches_subqueries_joins_and_having() {
    rig("@name('batch') select vwap(price, size) from T#length_batch(2);
        @name('ever') select size from T having vwap(price, size) > 15;
        @name('keyed') select (select vwap(price, size) from T#length(3) t where t.k = a.k) from Ask a;
        @name('ranged') select (select vwap(price, size) from T#length(3) t where t.k > a.k) from Ask a;
        @name('join') select vwap(price, size) from Ask a unidirectional, T#keepall t where t.k = a.k")
    .play(json!([
        [1, "T", "x", 10, 1],
        [2, "T", "x", 20, 3],
        [3, "T", "y", 2, 4],
        [4, "T", "x", 4, 4],
        [5, "Ask", "x"]
    ]))
    .gives("batch", json!([[2, 17.5], [4, 3.0]]))
    .gives("ever", json!([[2, 3]]))
    .gives("keyed", json!([[5, 76.0 / 7.0]]))
    .gives("ranged", json!([[5, 2.0]]))
    .gives("join", json!([[5, 10.75]]));
}

#[test]
fn their_state_outlasts_a_snapshot() {
    let mut rig = rig("@name('q') select vwap(price, size) from T#length(2)");
    rig.play(json!([[1, "T", "x", 10, 1], [2, "T", "x", 20, 3]])).take("q");
    rig.engine = Engine::builder(rig.engine.program()).restore(&rig.engine.snapshot()).unwrap().0;
    rig.play(json!([[3, "T", "x", 40, 1]])).gives("q", json!([[3, 25.0]]));
}

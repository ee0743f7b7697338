//! A sliding sum of doubles is the exact sum of its window, rounded once.

use serde_json::json;

use crate::Rig;

fn rig(select: &str) -> Rig {
    Rig::new(&format!("create schema A(v double); @name('q') select {select}"))
}

#[test]
fn huge_and_tiny_values_leave_no_trace() {
    const LENGTH: usize = 5;
    // Each value is a whole number of units, so an `i128` sums them exactly, and its cast rounds to nearest.
    for (seed, unit) in [(1, 2f64.powi(-60)), (2, 2f64.powi(-1000)), (3, 2f64.powi(880))] {
        let (mut random, mut rig) = (fastrand::Rng::with_seed(seed), rig(&format!("sum(v) from A#length({LENGTH})")));
        let mut units: Vec<i128> = Vec::new();
        for _ in 0..10_000 {
            let fresh = i128::from(random.i64(-(1 << 53)..1 << 53) >> random.u32(..53)) << random.u32(..70);
            let next = if random.u8(..4) == 0 { units.last().map_or(0, |last| -last) } else { fresh };
            units.push(next);
            rig.send(0, "A", json!([next as f64 * unit]));
            let exact: i128 = units.iter().rev().take(LENGTH).sum();
            assert_eq!(rig.take("q")[0][1].as_f64(), Some(exact as f64 * unit), "seed {seed}, event {}", units.len());
        }
    }
}

#[test]
fn the_whole_range_of_doubles_can_pass_through() {
    let mut rig = rig("sum(v) from A#length(3)");
    let values = json!([1e308, 5e-324, -1e308, 1e308, 1e308, 0.5, 0.25, "inf", "-inf", "NaN", 1.0, 2.0, 4.0]);
    values.as_array().unwrap().iter().for_each(|value| rig.send(0, "A", json!([value])));
    assert_eq!(
        rig.take("q").iter().map(|row| row[1].clone()).collect::<serde_json::Value>(),
        json!([1e308, 1e308, 5e-324, 5e-324, 1e308, "inf", 1e308, "inf", "NaN", "NaN", "NaN", "NaN", 7.0])
    );
}

#[test]
fn equal_values_have_no_deviation_whatever_came_before() {
    let mut rig = rig("stddev(v), avg(v) from A#length(4)");
    [1e15, 0.3, 1e200, -7e-9, 0.1, 0.1, 0.1, 0.1].into_iter().for_each(|value| rig.send(0, "A", json!([value])));
    assert_eq!(rig.take("q").last(), Some(&json!([0, 0.0, 0.1])));
}

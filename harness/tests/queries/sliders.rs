//! The flat routine for sliding aggregates against the usual one, which any statement with a cap takes.

use fastrand::Rng;
use followby_kernel::{Batch, Row};
use serde_json::Value as Json;

use crate::{MILLISECOND, Rig, describe};

const KEYS: [&str; 5] = ["a", "b", "c", "a key that is long text", "another such key"];
const SELECTS: [&str; 9] = [
    "select count(*), count(n), sum(n), min(n), max(x), avg(x) from A{source}",
    "select k, sum(x * n) / sum(n), min(x), max(n) from A{source} group by k",
    "select k, n, sum(x), max(k), first(n), last(k) from A{source} group by k",
    "select k, x, median(x), stddev(x), maxever(n) from A{source}",
    "select n, k || '!', count(*) + 1 from A{source} group by n having count(*) > 1",
    "select k || ', and more', min(k || k) from A{source} group by k || ', and more'",
    "select average from A{source}#weighted_avg(x, n)",
    "select * from A{source}#uni(x, k)",
    "insert into B select k, sum(n) as total from A{source} group by k",
];

/// The rules wake by class, by value, or beside a rule of another kind.
fn rules(random: &mut Rng, cap: &str) -> String {
    let by_value = random.bool();
    let mut rules = "create schema A(k string, id long, n long, x double); create schema B(k string, total long);
        @name('q') select * from B;"
        .to_owned();
    for id in 0..if by_value { 40 } else { random.usize(1..4) } {
        let filter = if by_value { format!("(id = {id})") } else { ["", "(id < 30)"][random.usize(..2)].to_owned() };
        let window = format!("{}({})", ["#length", "#time"][id % 2], random.u32(1..9));
        let window = if id % 2 == random.usize(..2) { window } else { format!("#time({} msec)", random.u32(1..200)) };
        let select = SELECTS[random.usize(..SELECTS.len())].replace("{source}", &(filter + &window));
        rules += &format!("@name('q{id}') {cap} {select};\n");
    }
    rules + ["", "", "@name('p') select * from pattern [every A(id = 3) -> timer:interval(7 msec)];"][random.usize(..3)]
}

fn run(seed: u64, cap: &str, batch_max: usize) -> (Vec<(String, Json)>, Vec<u64>) {
    let mut random = Rng::with_seed(seed);
    let (mut rig, mut time, mut held) = (Rig::new(&rules(&mut random, cap)), 0, Vec::new());
    let ty = rig.engine.program().event_type("A").unwrap();
    let is_plain = random.bool();
    for _ in 0..600 / batch_max {
        let mut batch = Batch::new(rig.engine.program().schema(ty));
        for _ in 0..batch_max {
            time += random.i64(0..3) * MILLISECOND;
            let mut record = batch.add(time);
            record.set_text(0, KEYS[random.usize(..if is_plain { 3 } else { KEYS.len() })]).unwrap();
            record.set_long(1, random.i64(0..42));
            if is_plain || random.u8(..6) > 0 {
                record.set_long(2, random.i64(-2..4));
            }
            record.set_double(3, [0.1, -2.5, 7.0, 1e200, f64::NAN, 0.0, -0.0][random.usize(..7)]);
        }
        rig.engine.push_batch(ty, &batch, &mut |row: Row<'_>| rig.rows.push(describe(row))).unwrap();
        if rig.engine.events().is_multiple_of(200) {
            let rules = 0..rig.engine.program().rules().len();
            held.push(rules.map(|rule| rig.engine.rule_counters(rule).state_bytes).sum());
        }
    }
    rig.advance(time / MILLISECOND + 10_000);
    (rig.rows, held)
}

#[test]
fn sliders_give_the_same_rows_in_the_same_order_from_the_same_state() {
    for seed in 0..60 {
        let usual = run(seed, "@cap(64 MB, stop)", 1);
        assert!(!usual.0.is_empty());
        for batch_max in [1, 200] {
            let (rows, held) = run(seed, "", batch_max);
            let differing = rows.iter().zip(&usual.0).find(|(row, usual)| row != usual);
            assert_eq!((differing, rows.len(), &held), (None, usual.0.len(), &usual.1), "seed {seed}");
        }
    }
}

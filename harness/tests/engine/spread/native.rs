//! Mixes of rules that native code runs, and streams for them.

use fastrand::Rng;
use followby_kernel::{Batch, Program};

use super::compile;

/// `{}` is a number that differs between copies.
const RULES: [&str; 24] = [
    "select a.id, b.id from pattern [every a=T(n > {}) -> b=T(k = a.k, x > a.x + 1.5) where timer:within(90 msec)]",
    "select a.k, c.x from pattern [every a=T(n > 3) -> ((T(k = a.k, n > 3) and not T(k = a.k, n < {})) -> c=T(k = a.k, n > 3)) where timer:within(50 msec)]",
    "select a.id, b.id, c.id from pattern [every a=T(n = {}) -> (b=T(k = a.k, x < a.x) where timer:within(40 msec)) -> (c=T(k = a.k, x < b.x * 0.9) where timer:within(30 msec))]",
    "select a.id, b.n, c.k from pattern [every a=T(n < {}) -> (b=T(k = a.k, n = 7) or c=T(k = a.k, n = 8)) where timer:within(60 msec)]",
    "select a.id, b.x - a.x from pattern [every a=T(x between {} and 9) -> b=T(k = a.k, n != a.n, n * x >= a.n + a.x) where timer:within(20 msec)] where b.id > a.id",
    "select a.id from pattern [every a=T(n >= {}) -> (timer:interval(70 msec) and not T(id = a.id))]",
    "select a.k, b.id from pattern [every a=T(n = {}) -> b=T(id = a.id) -> (timer:interval(5 msec) and not T(k = b.k, n = 1))]",
    "select a.id, b.id from pattern [every a=T(n < 8) -> b=T(n = {}, x > a.x + 8.5) where timer:within(900 msec)]",
    "select a.id from pattern [every a=T(n = {}) -> timer:interval(a.n * 0.001) -> T(k = a.k) where timer:within(9 msec)]",
    "select a.id from pattern [every a=T(n = {}, x < 1) -> timer:interval(0 msec)]",
    "select a.id, b.id from pattern [every (a=T(n = {}) -> b=T(k = a.k))]",
    "insert into U select a.k as k, b.n as n from pattern [every a=T(n = {}) -> b=T(k = a.k) where timer:within(9 msec)]",
    "select a.k, b.n from pattern [every a=U(n > {}) -> b=U(k = a.k) where timer:within(200 msec)]",
    "select * from T(n != {}) match_recognize (partition by k measures A.id as a, C.k as c pattern (A B+ C) define B as B.x < prev(B.x), C as C.x > prev(C.x, 2))",
    "select * from T match_recognize (partition by id measures A.x as a, B.n as b after match skip to next row pattern (A B) define A as A.n > {}, B as B.n < 5)",
    "select * from T(x < 2) match_recognize (measures A.id as a, C.id as c all matches pattern (A B? C) define A as A.n = {}, C as C.n > 6)",
    "select k, sum(n), max(x), min(n), avg(x) from T(n != {})#time(700 msec) group by k",
    "select id, count(*), sum(x) from T(n < {})#length(900) group by id having count(*) > 2",
    "select average from T(n = {})#length(70)#weighted_avg(x, id)",
    "insert into U select k, max(n) as n from T(n = {})#time(30 msec) group by k",
    "select k, -x, Math.abs(x - n), Math.sqrt(x - 1), x / n, min(id, n), id * n, coalesce(n, id), id & n from T(n = {}, x < 3)",
    "select k || '!', id from T(n in (1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21), x < {} / 9) where k like 'k1%' or x < 0.1",
    "select id from T(n * id = {} + 2)",
    "select count(*) from T(n = {})#time_batch(100 msec)",
];

/// Many copies of one rule, so that they share their code and are found through an index.
const FAMILIES: [&str; 4] = [
    "select a.id, b.id from pattern [every a=T(x between {} / 4 and {} / 4 + 0.4, n >= 2) -> b=T(k = a.k, n > a.n) where timer:within(1{} msec)]",
    "select a.id from pattern [every a=T(id = {}) -> (timer:interval({} msec) and not T(k = a.k, n = 0))]",
    "select sum(x), max(n) from T(k = 'k{}')#length(40 + {})",
    "select id from T(x > 9.5 + {} / 100)",
];

pub fn program(random: &mut Rng) -> Program {
    let mut rules = String::new();
    let mut add = |rule: &str, number: usize| rules += &format!("{};\n", rule.replace("{}", &number.to_string()));
    if random.u8(..3) == 0 {
        let family = FAMILIES[random.usize(..FAMILIES.len())];
        (1..random.usize(20..45)).for_each(|number| add(family, number));
    }
    (0..random.usize(..5)).for_each(|_| add(RULES[random.usize(..RULES.len())], random.usize(1..9)));
    over_events(&(rules + "select k from U(n = 9)"))
}

/// Most streams are plain, since anything else takes the general routines.
pub fn events(random: &mut Rng, program: &Program, count: usize) -> Batch {
    let mut batch = Batch::new(program.schema(program.event_type("T").unwrap()));
    let (keys, ids) = ([3, 40, 3000][random.usize(..3)], [50, 5000][random.usize(..2)]);
    let odd_in = [u32::MAX, u32::MAX, 400, 12][random.usize(..4)];
    let (mut time, gap) = (0, [30_000, 900_000][random.usize(..2)]);
    for _ in 0..count {
        let [is_late, is_long, is_null, is_special] = [(); 4].map(|()| random.u32(..odd_in) == 0);
        time += random.i64(0..4) * gap;
        let mut record = batch.add(if is_late { time - 5 * gap } else { time });
        record.set_text(0, &format!("k{}{}", random.u32(..keys), if is_long { " and more" } else { "" })).unwrap();
        record.set_long(1, random.i64(0..ids));
        if !is_null {
            record.set_int(2, random.i32(0..10));
        }
        let special = [f64::NAN, -0.0, f64::INFINITY, 1e-200][random.usize(..4)];
        record.set_double(3, if is_special { special } else { f64::from(random.u32(..100)) / 10.0 });
    }
    batch
}

pub fn over_events(rules: &str) -> Program {
    compile(&format!("create schema T(k string, id long, n int, x double); create schema U(k string, n int); {rules}"))
}

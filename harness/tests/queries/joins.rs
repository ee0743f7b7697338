//! Joins against nested loops: an event gives the rows of the SQL join that hold it, as it enters and as it leaves.

use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::{Rig, sorted};

#[derive(Clone, Copy, PartialEq)]
struct Event {
    id: i64,
    time: i64,
    k: Option<i64>,
    v: Option<i64>,
}

type Test = (&'static str, fn(Event, Event) -> bool);

/// `L` and `R` stand for the two sources. The field `d` is `v` as a double, and `t` is `k` as long text.
const TESTS: [Test; 9] = [
    ("L.k = R.k", |l, r| l.k.is_some() && l.k == r.k),
    ("L.t = R.t and R.v = L.v", |l, r| l.k.is_some() && l.k == r.k && l.v.is_some() && l.v == r.v),
    ("L.v < R.v", |l, r| l.v.zip(r.v).is_some_and(|(l, r)| l < r)),
    ("L.d >= R.d + 1", |l, r| l.v.zip(r.v).is_some_and(|(l, r)| l > r)),
    ("L.v = R.d", |l, r| l.v.is_some() && l.v == r.v),
    ("L.k = R.k and R.v between L.v - 1 and L.v + 2", |l, r| {
        l.k.is_some() && l.k == r.k && l.v.zip(r.v).is_some_and(|(l, r)| (l - 1..=l + 2).contains(&r))
    }),
    ("L.v > R.d - 2 and L.v <= R.d", |l, r| l.v.zip(r.v).is_some_and(|(l, r)| l > r - 2 && l <= r)),
    ("R.v between L.k and L.v", |l, r| {
        l.k.zip(l.v).zip(r.v).is_some_and(|((a, b), v)| (a.min(b)..=a.max(b)).contains(&v))
    }),
    ("(L.k = R.k or L.v > R.v)", |l, r| l.k.is_some() && l.k == r.k || l.v.zip(r.v).is_some_and(|(l, r)| l > r)),
];

/// The words, and whether the left and the right give rows with no partner.
const JOINS: [(&str, [bool; 2]); 4] = [
    ("inner", [false, false]),
    ("left outer", [true, false]),
    ("right outer", [false, true]),
    ("full outer", [true, true]),
];

#[derive(Clone, Copy)]
enum Window {
    Length(usize),
    Time(i64),
    Unique,
}

struct Source {
    name: &'static str,
    window: Window,
    join: (&'static str, [bool; 2]),
    /// The earlier source that its test reads.
    partner: usize,
    test: Test,
}

fn text(sources: &[Source]) -> String {
    let source = |(at, source): (usize, &Source)| {
        let stream = match source.window {
            Window::Length(length) => format!("{}#length({length}) s{at}", source.name),
            Window::Time(period) => format!("{}#time({period} msec) s{at}", source.name),
            Window::Unique => format!("{}#unique(v) s{at}", source.name),
        };
        let test = source.test.0.replace('L', &format!("s{}", source.partner)).replace('R', &format!("s{at}"));
        if at == 0 { stream } else { format!(" {} join {stream} on {test}", source.join.0) }
    };
    let columns: Vec<_> = (0..sources.len()).map(|at| format!("s{at}.id")).collect();
    format!(
        "select irstream {} from {}",
        columns.join(", "),
        sources.iter().enumerate().map(source).collect::<String>()
    )
}

fn sql_join(sources: &[Source], tables: &[Vec<Event>]) -> Vec<Vec<Option<Event>>> {
    let mut rows: Vec<_> = tables[0].iter().map(|&event| vec![Some(event)]).collect();
    for (at, (source, table)) in sources.iter().zip(tables).enumerate().skip(1) {
        let fits = |row: &[Option<Event>], right| row[source.partner].is_some_and(|left| source.test.1(left, right));
        let mut joined = Vec::new();
        for row in &rows {
            let partners: Vec<_> = table.iter().copied().filter(|&right| fits(row, right)).map(Some).collect();
            let padding = (partners.is_empty() && source.join.1[0]).then_some(None);
            joined.extend(partners.into_iter().chain(padding).map(|right| [&row[..], &[right]].concat()));
        }
        let lonely = table.iter().filter(|&&right| source.join.1[1] && !rows.iter().any(|row| fits(row, right)));
        joined.extend(lonely.map(|&right| [vec![None; at], vec![Some(right)]].concat()));
        rows = joined;
    }
    rows
}

/// The rows of the join of `tables` that hold an event which `others` lack.
fn rows_only_in(sources: &[Source], tables: &[Vec<Event>], others: &[Vec<Event>], head: &[Json]) -> Vec<Json> {
    let has_changed = |row: &Vec<Option<Event>>| {
        row.iter().zip(others).any(|(event, other)| event.is_some_and(|event| !other.contains(&event)))
    };
    let ids = |row: Vec<Option<Event>>| row.into_iter().map(|event| json!(event.map(|event| event.id)));
    let rows = sql_join(sources, tables).into_iter().filter(has_changed);
    rows.map(|row| head.iter().cloned().chain(ids(row)).collect()).collect()
}

/// Gives the number of rows compared.
pub fn check(seed: u64) -> usize {
    let mut random = Rng::with_seed(seed);
    let source = |at: usize| Source {
        name: ["A", "B", "C"][random.usize(..3)],
        window: [Window::Length(random.usize(1..5)), Window::Time(random.i64(1..12)), Window::Unique]
            [random.usize(..3)],
        join: JOINS[if seed.is_multiple_of(3) { 0 } else { random.usize(..4) }],
        partner: random.usize(..at.max(1)),
        test: TESTS[random.usize(..TESTS.len())],
    };
    let sources: Vec<_> = (0..2 + seed as usize % 4 / 2 + usize::from(seed % 8 == 7)).map(source).collect();
    let schemas =
        ["A", "B", "C"].map(|name| format!("create schema {name}(id long, k int, t string, v long, d double);"));
    let rule = text(&sources);
    let (mut rig, mut tables) =
        (Rig::new(&format!("{} @name('q') {rule}", schemas.concat())), vec![Vec::new(); sources.len()]);
    let (mut time, mut count) = (0, 0);
    for id in 0..120 {
        let before = tables.clone();
        if random.u8(..3) == 0 {
            time += 1;
            rig.advance(time);
            for (source, table) in sources.iter().zip(&mut tables) {
                table.retain(|old: &Event| !matches!(source.window, Window::Time(period) if old.time + period <= time));
            }
        } else {
            let mut value = |range| Some(random.i64(range)).filter(|_| random.u8(..10) > 0);
            let event = Event { id, time, k: value(0..3), v: value(-3..4) };
            let name = ["A", "B", "C"][random.usize(..3)];
            rig.send(
                time,
                name,
                json!([id, event.k, event.k.map(|k| format!("the key number {k}")), event.v, event.v]),
            );
            for (source, table) in sources.iter().zip(&mut tables).filter(|(source, _)| source.name == name) {
                match source.window {
                    Window::Length(length) if table.len() == length => _ = table.remove(0),
                    Window::Unique => table.retain(|old| old.v != event.v),
                    _ => {}
                }
                table.push(event);
            }
        }
        let mut expected = rows_only_in(&sources, &tables, &before, &[json!(time)]);
        expected.extend(rows_only_in(&sources, &before, &tables, &[json!(time), json!("-")]));
        count += expected.len();
        assert_eq!(sorted(rig.take("q")), sorted(expected), "seed {seed}, step {id}: {rule}");
    }
    count
}

#[test]
fn joins_give_the_rows_of_nested_loops() {
    assert!((0..300).map(check).sum::<usize>() > 10_000);
}

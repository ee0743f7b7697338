//! Aggregates against a recount of the window, for each way in which rows can leave it.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::Rig;

#[derive(Clone, Copy)]
pub struct Event {
    id: i64,
    time: i64,
    k: i64,
    j: i64,
    v: Option<i64>,
}

/// Drops what has left, after the clock has moved or an event has been added.
type Prune = fn(&mut Vec<Event>, i64);

fn keep_newest(events: &mut Vec<Event>, count: usize, key: fn(&Event) -> i64) {
    let all = events.clone();
    events.retain(|event| all.iter().filter(|it| key(it) == key(event) && it.id > event.id).count() < count);
}

pub const WINDOWS: [(&str, Prune); 9] = [
    ("#keepall", |_, _| {}),
    ("#firstlength(9)", |events, _| events.truncate(9)),
    ("#length(6)", |events, _| keep_newest(events, 6, |_| 0)),
    ("#time(4 msec)", |events, now| events.retain(|event| event.time + 4 > now)),
    ("#unique(j)", |events, _| keep_newest(events, 1, |event| event.j)),
    ("#groupwin(k)#length(3)", |events, _| keep_newest(events, 3, |event| event.k)),
    ("#groupwin(j)#length(2)", |events, _| keep_newest(events, 2, |event| event.j)),
    ("#time(6 msec)#unique(j)", |events, now| {
        events.retain(|event| event.time + 6 > now);
        keep_newest(events, 1, |event| event.j);
    }),
    ("#sort(5, j desc, id desc)", |events, _| {
        let last = events.iter().map(|event| (event.j, event.id)).min().filter(|_| events.len() > 5);
        events.retain(|event| Some((event.j, event.id)) != last);
    }),
];

const COLUMNS: &str = "count(*), count(distinct v), sum(v), sum(distinct v), avg(v), median(v), min(v), max(v * 0.5),
    max(t), fmin(v, j > 2), first(v), last(v), first(t, 1), last(v, 2), last(v, filter: j > 2), minby(j).id, maxby(j).id";

fn text(v: i64) -> String {
    format!("the value number {}", v + 5)
}

fn recount(events: &[Event]) -> Json {
    let values = || events.iter().filter_map(|event| event.v);
    let mut ordered: Vec<i64> = values().collect();
    ordered.sort_unstable();
    let (count, mut distinct) = (ordered.len(), ordered.clone());
    distinct.dedup();
    let filtered = || events.iter().filter(|event| event.j > 2);
    json!([
        events.len(),
        distinct.len(),
        (count > 0).then(|| values().sum::<i64>()),
        (count > 0).then(|| distinct.iter().sum::<i64>()),
        (count > 0).then(|| values().sum::<i64>() as f64 / count as f64),
        (count > 0).then(|| (ordered[(count - 1) / 2] + ordered[count / 2]) as f64 / 2.0),
        values().min(),
        values().max().map(|v| v as f64 * 0.5),
        values().map(text).max(),
        filtered().filter_map(|event| event.v).min(),
        events.first().and_then(|event| event.v),
        events.last().and_then(|event| event.v),
        events.get(1).and_then(|event| event.v).map(text),
        events.iter().nth_back(2).and_then(|event| event.v),
        filtered().next_back().and_then(|event| event.v),
        events.iter().min_by_key(|event| event.j).map(|event| event.id),
        events.iter().min_by_key(|event| -event.j).map(|event| event.id),
    ])
}

/// After each step, the latest row of each group must describe the window.
fn check(seed: u64, statements: &str, prune: Prune, is_grouped: bool) {
    let mut rig = Rig::new(&format!("create schema A(id long, k long, j long, v long, t string); {statements}"));
    let (mut random, mut events, mut latest, mut time) = (Rng::with_seed(seed), Vec::new(), BTreeMap::new(), 0);
    for id in 0..400 {
        if random.u8(..3) == 0 {
            time += random.i64(1..3);
            rig.advance(time);
        } else {
            let v = Some(random.i64(-5..8)).filter(|_| random.u8(..8) > 0);
            let event = Event { id, time, k: random.i64(0..3), j: random.i64(0..7), v };
            rig.send(time, "A", json!([id, event.k, event.j, v, v.map(text)]));
            events.push(event);
        }
        prune(&mut events, time);
        for row in rig.take("q") {
            latest.insert(row[1].as_i64().unwrap(), Json::from(&row.as_array().unwrap()[2..]));
        }
        for group in 0..if is_grouped { 3 } else { 1 } {
            let own: Vec<_> = events.iter().copied().filter(|event| !is_grouped || event.k == group).collect();
            let found = latest.get(&group).cloned().unwrap_or_else(|| recount(&[]));
            assert_eq!(found.to_string(), recount(&own).to_string(), "seed {seed}, step {id}: {statements}");
        }
    }
}

pub fn check_stream(seed: u64, (window, prune): (&str, Prune)) {
    check(seed, &format!("@name('q') select 0, {COLUMNS} from A{window}"), prune, false);
    check(seed, &format!("@name('q') select k, {COLUMNS} from A{window} group by k"), prune, true);
}

pub fn check_named_window(seed: u64, (window, prune): (&str, Prune)) {
    let statements = format!(
        "create window W{window} as A; insert into W select * from A;
        @name('q') select k, {COLUMNS} from W group by k"
    );
    check(seed, &statements, prune, true);
}

#[test]
fn aggregates_match_a_recount_of_the_window() {
    (0..).zip(WINDOWS).for_each(|(seed, window)| check_stream(seed, window));
}

#[test]
fn they_do_so_over_a_named_window() {
    (100..).zip(WINDOWS).for_each(|(seed, window)| check_named_window(seed, window));
}

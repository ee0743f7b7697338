//! A replay that goes on from any state that it saved gives the rest of its rows, however the input then arrives.

use std::io;

use followby::{EngineOptions, Keeper, Output, Progress, Replay, Saved};
use followby_formats::{JsonRows, Late, OnError, OutputFormat, ReadOptions};
use followby_kernel::{Program, Row, Sink};

use crate::{Collector, Seen, feeds, program, stream, tape};

/// Keeps the state at every pause, with the number of rows before it.
struct Hoard(Collector, Vec<(usize, Saved)>);

impl Sink for Hoard {
    fn row(&mut self, row: Row<'_>) {
        self.0.row(row);
    }
}

impl Output for Hoard {
    fn warning(&mut self, text: &str) {
        self.0.warning(text);
    }

    fn pause(&mut self, _: Progress) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Keeper for Hoard {
    fn is_due(&self) -> bool {
        true
    }

    fn keep(&mut self, save: impl FnOnce() -> Saved) -> io::Result<()> {
        self.1.push((self.0.seen.rows.len(), save()));
        Ok(())
    }
}

fn resume(program: &Program, inputs: &[&[u8]], read_max: usize, options: &ReadOptions, saved: Option<Saved>) -> Hoard {
    let mut hoard = Hoard(Collector { json: JsonRows::new(program.rules()), seen: Seen::default() }, Vec::new());
    let replay = Replay::open(program, inputs.iter().map(|bytes| stream(bytes, read_max)).collect(), options).unwrap();
    let mut engine_options = EngineOptions::default();
    engine_options.horizon = 1000;
    hoard.0.seen.summary = Some(replay.resume(&engine_options, saved, &mut hoard).unwrap());
    hoard
}

fn counts(seen: &Seen) -> impl PartialEq + std::fmt::Debug {
    let it = seen.summary.as_ref().unwrap();
    let rows: Vec<_> = it.rules.iter().map(|rule| rule.map(|rule| rule.rows)).collect();
    ([it.events, it.late_events, it.unused_events, it.skipped_records], rows, it.losses.clone(), it.is_violated)
}

/// Gives the number of states that it went on from.
#[track_caller]
fn check(rules: &str, inputs: &[&[u8]], options: &ReadOptions) -> usize {
    let program = program(rules);
    let expected = crate::replay_program(&program, inputs.iter().map(|it| stream(it, usize::MAX)).collect(), options);
    let Hoard(first, states) = resume(&program, inputs, 11, options, None);
    assert!(!expected.rows.is_empty() && !states.is_empty(), "{expected:?}");
    assert_eq!((&first.seen.rows, counts(&first.seen)), (&expected.rows, counts(&expected)));
    for (turn, (rows_before, saved)) in states.iter().enumerate() {
        let Hoard(rest, _) = resume(&program, inputs, [usize::MAX, 5, 100][turn % 3], options, Some(saved.clone()));
        assert_eq!(rest.seen.rows, expected.rows[*rows_before..], "state {turn}");
        assert_eq!(counts(&rest.seen), counts(&expected), "state {turn}");
    }
    states.len()
}

#[test]
fn every_feed_goes_on_with_its_book_and_its_sequence() {
    let rules = "@name('o') select sym, kind, oid, price, qty, count(*) as n from OrderEvent;
        @name('f') select count(*) as n from FixMessage;";
    let states: usize = feeds::samples().iter().map(|sample| check(rules, &[sample], &ReadOptions::default())).sum();
    assert!(states >= 20, "{states}");
}

#[test]
fn text_tables_and_tapes_go_on() {
    use OutputFormat::{Arrow, Csv, JsonLines, Parquet, Tape};
    for format in [JsonLines, Csv, Parquet, Arrow, Tape] {
        let bytes = tape::convert(tape::RULES, stream(tape::EVENTS, usize::MAX), format);
        check(tape::RULES, &[&bytes], &ReadOptions::default());
    }
    let xml: String = (0..400).map(|time| format!("<T time='{time}' qty='{}'/>\n", time % 7)).collect();
    let mut options = ReadOptions::default();
    options.order.from = "380".parse().ok();
    check("create schema T(qty long); @name('t') select sum(qty) as total from T;", &[xml.as_bytes()], &options);
}

#[test]
fn merged_inputs_go_on_in_any_order_that_the_options_give() {
    const RULES: &str = "create schema T(n long); create schema U(n long);
        @name('sum') select irstream sum(n) as total from T#time(9 nsec);
        @name('at-once') select a.n from pattern [every a=U -> timer:interval(0 sec)];
        @never @name('alone') select a.n from pattern [every a=T -> (timer:interval(3 nsec) and not U)];";
    let mut random = fastrand::Rng::with_seed(3);
    let mut input = || -> String {
        let line = |n: i64| match (n + random.i64(-4..3), random.u8(..12)) {
            (time, 0) => format!("{{\"@time\":{time}}}\n"),
            (time, 1) => format!("{{\"@type\":\"T\",\"@time\":{time},\"n\":\"bad\"}}\n"),
            (time, ty) => {
                let ty = ["T", "U", "Unread"][usize::from(ty % 3)];
                format!("{{\"@type\":\"{ty}\",\"@time\":{time},\"n\":{n},\"@causes\":[{n}]}}\n")
            }
        };
        (10..40).map(line).collect()
    };
    let orders: [fn(&mut ReadOptions); 5] = [
        |_| {},
        |options| options.order.reorder_nanos = 3,
        |options| (options.order.reorder_nanos, options.order.late) = (2, Late::Drop),
        |options| (options.order.sort, options.order.until) = (true, "+20ns".parse().ok()),
        |options| (options.order.from, options.order.to) = ("15".parse().ok(), "33".parse().ok()),
    ];
    let causal = format!("{RULES} @name('caused') select a.n, b.n from pattern [every a=T => b=U];");
    let mut states = 0;
    for (order, rules) in orders.into_iter().flat_map(|order| [(order, RULES), (order, &causal)]) {
        let mut options = ReadOptions::default();
        options.on_error = OnError::Skip;
        order(&mut options);
        // Whether a bad record past the span is counted depends on how far the reader had got.
        let mended = |text: String| if options.order.to.is_some() { text.replace("\"bad\"", "0") } else { text };
        states += check(rules, &[mended(input()).as_bytes(), mended(input()).as_bytes()], &options);
    }
    assert!(states > 100, "{states}");
}

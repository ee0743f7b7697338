use followby_formats::{Late, ReadOptions, TimeOrder};

use super::{Seen, read, read_with, replay, stream};

const ECHO: &str = "create schema T(n long, text string); @name('t') select n from T;";
const BEATS: &str = "create schema T(n long); @name('t') select n from T;
    @name('beat') select 0 as n from pattern [every timer:interval(1 sec)];";

/// Each event's `n` is its position.
fn events(times: &[i64]) -> String {
    times.iter().enumerate().fold("@time,n\n".to_owned(), |text, (n, time)| text + &format!("{time},{n}\n"))
}

fn ordered(rules: &str, text: &str, set: impl FnOnce(&mut TimeOrder)) -> Seen {
    let rules = rules.replace(", text string", "");
    read_with(&rules, text, |options| set(&mut options.order))
}

#[test]
fn reorder_waits_just_so_long() {
    let text = events(&[10, 14, 9, 14, 20, 15, 14, 21]);
    let with = |late| ordered(ECHO, &text, |order| (order.reorder_nanos, order.late) = (5, late));
    let kept = with(Late::Keep);
    kept.gives(&["[9,2]", "[10,0]", "[14,1]", "[14,3]", "[15,5]", "[15,6]", "[20,4]", "[21,7]"]);
    assert_eq!(kept.summary.unwrap().late_events, 1);
    with(Late::Drop).gives(&["[9,2]", "[10,0]", "[14,1]", "[14,3]", "[15,5]", "[20,4]", "[21,7]"]);
    with(Late::Fail).fails(6, "in, line 8: the event is late: its time, 14, is 6 ns before");
}

#[test]
fn an_event_of_an_unused_type_makes_others_late() {
    let text = "@type,@time,n\nT,1,0\nOther,9,\nT,5,1\nOther,2,\nT,9,2\n";
    let seen = ordered(ECHO, text, |order| order.late = Late::Drop);
    assert_eq!(seen.gives(&["[1,0]", "[9,2]"]).summary.as_ref().unwrap().unused_events, 2);
}

#[test]
fn an_input_that_runs_newest_first_is_recognised_and_sorted() {
    let text = events(&[30, 20, 20, 10]);
    read(&ECHO.replace(", text string", ""), &text)
        .warns("it runs newest first, so nearly every event is late; --sort");
    let sorted = ordered(ECHO, &text, |order| order.sort = true);
    assert!(sorted.gives(&["[10,3]", "[20,2]", "[20,1]", "[30,0]"]).warnings.is_empty());
    assert!(ordered(ECHO, &events(&[30, 20, 40, 10]), |_| {}).warnings.is_empty());
}

#[test]
fn sorting_on_disk_and_reordering_agree_with_a_stable_sort() {
    let rules = "create schema T(n long, text string); @name('t') select n, text from T;";
    let mut random = fastrand::Rng::with_seed(1);
    for is_newest_first in [false, true] {
        let time = |n: i64| if is_newest_first { (3000 - n) / 7 } else { n / 7 + random.i64(..50).rem_euclid(50) };
        let text = |n: usize| "x".repeat(if n == 1500 { 70_000 } else { 1 + n % 20 });
        let mut all: Vec<(i64, usize)> = (0..3000).map(time).zip(0..).collect();
        let lines: String = all.iter().map(|&(time, n)| format!("{time},{n},{}\n", text(n))).collect();
        if is_newest_first {
            all.reverse();
        }
        all.sort_by_key(|&(time, _)| time);
        let expected: Vec<_> = all.iter().map(|&(time, n)| format!("[{time},{n},\"{}\"]", text(n))).collect();
        for (sort_bytes, reorder_nanos) in [(None, 0), (Some(20_000), 0), (None, 50)] {
            if is_newest_first && reorder_nanos > 0 {
                continue;
            }
            let mut options = ReadOptions::default();
            let order = &mut options.order;
            (order.sort, order.sort_bytes, order.reorder_nanos) = (reorder_nanos == 0, sort_bytes, reorder_nanos);
            let seen = replay(rules, vec![stream(format!("@time,n,text\n{lines}"), 5000)], &options);
            assert!(seen.rows == expected && seen.error.is_none(), "{sort_bytes:?} {reorder_nanos}");
        }
    }
}

#[test]
fn a_span_takes_its_start_and_leaves_its_end() {
    let spanned = |text: &str, from: &str, to: &str| {
        ordered(ECHO, text, |order| (order.from, order.to) = (Some(from.parse().unwrap()), Some(to.parse().unwrap())))
    };
    let numbers =
        |seen: Seen| seen.rows.iter().map(|row| row.split(',').nth(1).unwrap().to_owned()).collect::<String>();
    let dated =
        "time,n\n2024-01-31 09:29:59,0\n2024-01-31 09:30:00,1\n2024-01-31 09:30:01,2\n2024-01-31 09:31:00,3\nbad\n";
    for (from, to) in [
        ("9:30", "09:31:00"),
        ("2024-01-31T09:30", "2024-01-31 04:31:00-05:00"),
        ("1706693400", "1706693460000"),
        ("+1s", "+1.01m"),
    ] {
        let seen = spanned(dated, from, to);
        assert_eq!(seen.error, None);
        assert_eq!(numbers(seen), "1]2]", "{from}");
    }
    let undated = dated.replace("2024-01-31 ", "");
    assert_eq!(numbers(spanned(&undated, "09:30", "34260s")), "1]2]");
    spanned(&undated, "2024-01-31", "2025-01-01").fails(0, "--from 2024-01-31: the input's times have no date");
    spanned(dated, "5s", "+1h").fails(0, "put `+` in front");
    spanned(dated, "10:00", "09:00").fails(0, "--from is after --to");
}

#[test]
fn until_runs_the_clock_on() {
    let until = |moment: &str| ordered(BEATS, &events(&[0, 500]), |order| order.until = moment.parse().ok());
    for moment in ["2s", "+2s", "2000000000", "00:00:02.5"] {
        until(moment).gives(&["[0,0]", "[500,1]", "[1000000000,0]", "[2000000000,0]"]);
    }
    until("400").gives(&["[0,0]", "[500,1]"]).warns("before the input's last time");
}

#[test]
fn pacing_takes_its_time_and_changes_no_row() {
    let text = events(&[0, 1_000_000_000, 500, 3_000_000_000]);
    let with = |speed| ordered(BEATS, &text, |order| (order.speed, order.until) = (speed, "+2s".parse().ok()));
    let (paced, unpaced) = (with(Some(100.0)), with(None));
    assert_eq!((paced.rows.len(), &paced.rows), (9, &unpaced.rows));
    assert!(paced.summary.unwrap().elapsed.as_millis() >= 50);
}

//! Time, and what a call reports beside its rows.

use followby_kernel::{Encoding, Engine, Layout, Place};

use crate::{Rig, Rows, SECOND, compile};

const UNANSWERED: &str =
    "@name('q') select a.n as n from pattern [every a=A -> (timer:interval(10 nsec) and not B(n = a.n))];";

#[test]
fn the_next_deadline_is_that_of_a_timer_that_is_still_set() {
    let mut rig = Rig::new(UNANSWERED);
    assert_eq!(rig.engine.next_deadline(), None);
    rig.send("A", [(1, 1), (3, 2), (5, 3)]).unwrap();
    assert_eq!(rig.engine.next_deadline(), Some(11));
    rig.send("B", [(6, 1)]).unwrap();
    assert_eq!(rig.engine.next_deadline(), Some(13));
    rig.advance(12).unwrap();
    assert!(rig.rows.0.is_empty());
    rig.advance(13).unwrap();
    assert_eq!(rig.rows.0, ["q at 13: [Long(2)]"]);
    assert_eq!(rig.engine.next_deadline(), Some(15));
    rig.send("B", [(14, 3)]).unwrap();
    assert_eq!(rig.engine.next_deadline(), None);
}

#[test]
fn following_the_deadlines_gives_each_row_at_its_own_time() {
    let mut rig = Rig::new("@name('q') select a.n as n from pattern [every a=A -> timer:interval(a.n sec)];");
    rig.send("A", [(0, 5), (0, 2), (0, 9), (0, 3)]).unwrap();
    let mut deadlines = Vec::new();
    while let Some(deadline) = rig.engine.next_deadline() {
        rig.advance(deadline).unwrap();
        deadlines.push(deadline / SECOND);
        assert_eq!(rig.rows.0.len(), deadlines.len());
    }
    assert_eq!(deadlines, [2, 3, 5, 9]);
}

#[test]
fn a_late_event_is_handled_at_the_clock_and_counted() {
    let mut rig = Rig::new(UNANSWERED);
    rig.advance(100).unwrap();
    rig.advance(50).unwrap();
    rig.send("A", [(7, 1), (100, 2)]).unwrap();
    rig.advance(200).unwrap();
    assert_eq!(rig.rows.0, ["q at 110: [Long(1)]", "q at 110: [Long(2)]"]);
    let counters = rig.engine.counters();
    assert_eq!((counters.events, counters.late_events, counters.rows, rig.engine.rule_rows(0)), (2, 1, 2, 2));
}

#[test]
fn the_clock_runs_from_the_least_time_to_the_greatest() {
    let mut rig = Rig::new(UNANSWERED);
    rig.send("A", [(i64::MIN, 1), (-10, 2), (i64::MAX - 11, 3), (i64::MAX - 5, 4), (i64::MAX, 5)]).unwrap();
    let row = |time: i64, n| format!("q at {time}: [Long({n})]");
    assert_eq!(rig.rows.0, [row(i64::MIN + 10, 1), row(0, 2), row(i64::MAX - 1, 3)]);
    assert_eq!(rig.engine.next_deadline(), None);
}

#[test]
fn records_with_no_time_happen_at_the_clock() {
    let program = compile("create schema A(n long); @name('q') select n from A(n > 0);");
    let (ty, mut rows) = (program.event_type("A").unwrap(), Rows::default());
    let layout = Layout::new(1, Place::ABSENT, [Place::new(0, Encoding::U8)]);
    let mut engine = Engine::builder(&program).layout(ty, layout).build().unwrap();
    engine.advance(-4, &mut rows).unwrap();
    engine.push_batch(ty, &[1, 0][..], &mut rows).unwrap();
    engine.advance(9, &mut rows).unwrap();
    engine.push(ty, &[2][..], &mut rows).unwrap();
    assert_eq!(rows.0, ["q at -4: [Long(1)]", "q at 9: [Long(2)]"]);
}

#[test]
fn a_violation_is_reported_by_the_call_that_found_it_and_no_other() {
    let mut rig =
        Rig::new(&format!("@name('echo') select n from A; @never select n from B(n < 0); @never {UNANSWERED}"));
    assert!(!rig.send("A", [(0, 1)]).unwrap().violated);
    assert!(rig.advance(10).unwrap().violated);
    assert!(!rig.advance(10).unwrap().violated);
    assert!(rig.send("B", (0..200).map(|n| (20, if n == 70 { -1 } else { n }))).unwrap().violated);
    assert!(!rig.send("B", (0..200).map(|n| (20, n))).unwrap().violated);
    rig.send("A", [(30, 1)]).unwrap();
    assert!(rig.send("B", [(40, 1)]).unwrap().violated, "the timer fires before the event of its instant");
}

//! Loops that take no time are stopped, and the other rules go on.

use followby_kernel::RunError;
use followby_kernel::limits::CASCADE_MAX;

use crate::{Rig, SECOND};

const COUNTDOWN: &str = "@name('down') insert into A select n - 1 as n from A(n > 0); @name('echo') select n from B;";

#[test]
fn each_event_may_start_a_cascade_as_deep_as_the_limit() {
    let mut rig = Rig::new(COUNTDOWN);
    rig.send("A", [(0, CASCADE_MAX.into()); 3]).unwrap();
    assert_eq!(rig.engine.rule_rows(0), 3 * u64::from(CASCADE_MAX));
}

#[test]
fn a_deeper_cascade_halts_its_rule_and_ends_the_batch() {
    let mut rig = Rig::new(COUNTDOWN);
    let error = rig.send("A", [(0, 0), (1, i64::from(CASCADE_MAX) + 1), (2, 0)]).unwrap_err();
    assert!(matches!(error, RunError::Cascade { rule: 0, .. }) && error.is_limit());
    assert_eq!(
        error.describe(rig.engine.program()),
        "rule `down` reached the limit of 1000 steps in a cascade of `insert into`"
    );
    assert_eq!(rig.engine.counters().events, 2);
    rig.send("A", [(3, 5)]).unwrap();
    rig.send("B", [(4, 5)]).unwrap();
    assert_eq!(rig.engine.rule_rows(0), u64::from(CASCADE_MAX));
    assert_eq!(rig.rows.of("echo"), ["echo at 4: [Long(5)]"]);
}

#[test]
fn a_timer_that_restarts_at_once_halts_its_rule_alone() {
    let mut rig = Rig::new(
        "@name('later') select a.n as n from pattern [every a=A -> timer:interval(5 nsec)];
         @name('spin') select a.n as n from pattern [every a=A -> every timer:interval(a.n nsec)];",
    );
    let error = rig.send("A", [(0, 0)]).unwrap_err();
    assert!(matches!(error, RunError::TimerLoop { rule: 1, .. }) && error.is_limit());
    assert_eq!(
        error.describe(rig.engine.program()),
        "rule `spin` reached the limit of 1000 rounds of timers at one instant"
    );
    rig.advance(9).unwrap();
    assert_eq!(rig.rows.of("spin").len(), CASCADE_MAX as usize);
    assert_eq!(rig.rows.of("later"), ["later at 5: [Long(0)]"]);
    assert_eq!(rig.engine.next_deadline(), None);
}

#[test]
fn a_loop_through_a_timer_and_an_insert_is_stopped() {
    let mut rig = Rig::new("insert into A select a.n as n from pattern [every a=A -> timer:interval(a.n nsec)];");
    assert!(rig.send("A", [(0, 0)]).unwrap_err().is_limit());
    rig.send("A", [(1, 0)]).unwrap();
}

#[test]
fn timers_at_different_instants_are_no_loop() {
    let mut rig = Rig::new("insert into A select a.n as n from pattern [every a=A -> timer:interval(a.n nsec)];");
    rig.send("A", [(0, 1)]).unwrap();
    rig.advance(3 * i64::from(CASCADE_MAX)).unwrap();
    assert_eq!(rig.engine.rule_rows(0), 3 * u64::from(CASCADE_MAX));
}

#[test]
fn a_batch_ends_at_the_event_whose_time_brought_the_fault() {
    let rules = "@name('spin') select 1 as one from pattern [
        a=A(n = 0) -> timer:interval(100 nsec) -> every timer:interval(a.n nsec)];";
    let events = || (0..300).map(|n| (n, n));
    let (mut single, mut batched) = (Rig::new(rules), Rig::new(rules));
    let pushed = events().try_for_each(|event| single.send("A", [event]).map(drop));
    assert!(matches!(pushed, Err(RunError::TimerLoop { .. })));
    assert_eq!(batched.send("A", events()).map(drop), pushed);
    assert_eq!([&single, &batched].map(|rig| rig.engine.counters().events), [101, 101]);
}

#[test]
fn a_jump_of_the_clock_halts_the_rule_whose_timer_would_never_catch_up() {
    let mut rig = Rig::new(
        "@name('yearly') select 1 as one from pattern [every timer:interval(365 days)];
         @name('spin') select 1 as one from pattern [every (A where timer:within(1 msec))];",
    );
    rig.advance(0).unwrap();
    let error = rig.advance(10 * 365 * 86_400 * SECOND).unwrap_err();
    assert!(matches!(error, RunError::ClockJump { rule: 1, .. }) && error.is_limit());
    assert_eq!(
        error.describe(rig.engine.program()),
        "rule `spin` would pass the limit of 1000000000 timers in one move of the clock"
    );
    assert_eq!(rig.rows.of("yearly").len(), 10);
}

#[test]
fn millions_of_timers_in_one_move_are_within_the_limit() {
    let mut rig = Rig::new("@name('spin') select a.n from pattern [every (a=A where timer:within(1 msec))];");
    rig.send("A", [(0, 1), (2_200 * SECOND, 2)]).unwrap();
    assert_eq!(rig.rows.of("spin").len(), 2);
}

#[test]
fn a_rule_that_halts_as_it_starts_costs_the_others_no_event() {
    let wide = vec!["(A -> B)"; 40].join(" and ");
    for causal in ["", "select * from pattern [B => B];"] {
        let rules = format!("@name('echo') select n from A; @cap(1 KB, stop) select 1 as one from pattern [{wide}];");
        let mut rig = Rig::new(&(rules + causal));
        for first in [0, 100] {
            let error = rig.send("A", (first..first + 100).map(|n| (n, n))).unwrap_err();
            assert!(matches!(error, RunError::Cap { rule: 1, .. }));
            assert_eq!(rig.rows.of("echo").len() as u64, rig.engine.events());
            assert_eq!(rig.engine.events() as i64, 1 + first / 100);
            rig.engine.set_enabled(1, true);
        }
    }
}

//! A rule's own cap, and what each policy gives up.

use followby_kernel::{Engine, Memory, RuleStatus, SetupError};

use crate::snapshots::{play, restored};
use crate::spread::{self, Case};
use crate::{Rig, compile};

const PAIRS: &str = "select a.n from pattern [every a=A -> B]";

/// The values of the partial matches that are left after a hundred have started, and how many were lost.
fn survivors(policy: &str, rule: &str) -> (Vec<i64>, u64) {
    let mut rig = Rig::new(&format!("@cap(2 KB, {policy}) @name('q') {rule}"));
    for n in 0..100 {
        rig.send("A", [(n, n)]).unwrap();
        assert!(rig.engine.rule_counters(0).state_bytes <= 2048);
    }
    rig.send("B", [(100, 0)]).unwrap();
    let value = |row: &String| row.trim_start_matches("q at 100: [Long(").trim_end_matches(")]").parse().unwrap();
    (rig.rows.0.iter().map(value).collect(), rig.engine.counters().lost)
}

#[test]
fn the_oldest_or_the_newest_are_lost_and_counted() {
    let nested = "select b.n from pattern [a=A -> every b=A -> B]";
    for (rule, first) in [(PAIRS, 0), (nested, 1)] {
        let (left, lost) = survivors("drop_oldest", rule);
        assert!(left.len() > 5 && lost > 50);
        assert_eq!(left, Vec::from_iter(first + lost as i64..100));
        let (left, lost) = survivors("refuse_newest", rule);
        assert_eq!(left, Vec::from_iter(first..100 - lost as i64));
    }
}

#[test]
fn a_rule_that_stops_leaves_the_others_their_memory() {
    let program = compile(&format!(
        "create schema A(n long); create schema B(n long);
         @cap(4 KB) @name('runaway') {PAIRS}; @name('modest') select a.n from pattern [every a=A(n % 100 = 0) -> B]"
    ));
    let mut rig =
        Rig { engine: Engine::builder(&program).memory(Memory::Fixed(1 << 15)).build().unwrap(), ..Rig::new("") };
    let errors: Vec<_> =
        (0..5000).filter_map(|n| rig.send("A", [(n, n)]).err()).map(|it| it.describe(&program)).collect();
    assert_eq!(errors, ["rule `runaway` reached its own memory limit of 4K"]);
    let stopped = rig.engine.remote().rules()[0];
    assert_eq!((stopped.status, stopped.state_bytes, rig.engine.counters().halted_rules), (RuleStatus::Halted, 0, 1));
    rig.engine.set_enabled(0, true);
    rig.send("A", [(5000, 1)]).unwrap();
    rig.send("B", [(5000, 0)]).unwrap();
    assert_eq!((rig.rows.of("runaway").len(), rig.rows.of("modest").len()), (1, 50));
}

#[test]
fn lists_keys_and_remembered_matches_are_held_to_the_cap_too() {
    let patterns = ["every (a=A until B)", "every-distinct(a.n) a=A", "every (every a=A and B(n < 0))"];
    for pattern in patterns {
        let mut rig = Rig::new(&format!("@cap(2 KB, drop_oldest) select * from pattern [{pattern}]"));
        rig.send("A", (0..3000).map(|n| (n, n))).unwrap();
        let counters = rig.engine.rule_counters(0);
        assert!(counters.lost > 10 && counters.state_bytes <= 2048, "{pattern}: {counters:?}");
    }
}

#[test]
fn every_kind_of_state_keeps_to_its_cap_and_loses_the_same_after_a_restore() {
    let mut lost = 0;
    for (case, policy) in spread::cases("").into_iter().zip(["drop_oldest", "refuse_newest"].into_iter().cycle()) {
        let program =
            compile(&case.program.source().replace("@name('q')", &format!("@cap(1500 B, {policy}) @name('q')")));
        let (q, case) = (program.rules().len() - 2, Case { program, ..case });
        let (expected, engine) =
            play(&case, |engine, _| assert!(engine.rule_counters(q).state_bytes <= 1500, "{}", case.text));
        play(&case, |engine, _| *engine = restored(engine)).0.must_equal(&expected, format_args!("{}", case.text));
        lost += engine.counters().lost.min(1);
    }
    assert!(lost > 12, "only {lost} rules reached their caps");
}

#[test]
fn locked_memory_runs_or_says_why_it_was_refused() {
    let mut rig = Rig::new(&format!("@name('q') {PAIRS}"));
    match Engine::builder(rig.engine.program()).memory(Memory::Locked(1 << 15)).build() {
        Ok(engine) => rig.engine = engine,
        Err(error) => return assert!(matches!(error, SetupError::Lock { .. }), "{error}"),
    }
    rig.send("A", [(0, 1)]).unwrap();
    rig.send("B", [(1, 1)]).unwrap();
    assert_eq!(rig.rows.0, ["q at 1: [Long(1)]"]);
    if let Ok(status) = std::fs::read_to_string("/proc/self/status") {
        let locked = status.lines().find_map(|line| line.strip_prefix("VmLck:"));
        assert!(locked.is_none_or(|locked| locked.trim() != "0 kB"));
    }
}

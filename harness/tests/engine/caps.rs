//! A rule's own cap, and what each policy gives up.

use followby_kernel::{Engine, Memory, RuleStatus, RunError, SetupError};

use crate::snapshots::restored;
use crate::spread::{self, Case};
use crate::swaps::leaked_bytes;
use crate::{Rig, Rows, compile};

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

/// Plays a case in which one rule has a cap, and gives the engine as the last event left it.
fn play_capped(case: &Case, rule: usize, cap_bytes: u64, mut between: impl FnMut(&mut Engine)) -> (Rows, Engine) {
    let (events, mut rows) = (case.events(0, 80), Rows::default());
    let mut engine = Engine::builder(&case.program).build().unwrap();
    for at in 0..events.len() {
        let fault = engine.push(case.ty, events.slice(at..at + 1), &mut rows).err();
        assert!(
            fault.is_none_or(|fault| matches!(fault, RunError::Cap { rule: at_fault, .. } if at_fault == rule)),
            "{fault:?}"
        );
        let counters = engine.rule_counters(rule);
        assert!(
            counters.state_bytes <= cap_bytes || counters.status == RuleStatus::Halted,
            "{}",
            case.program.source()
        );
        between(&mut engine);
    }
    (rows, engine)
}

#[test]
fn every_kind_of_state_keeps_to_its_cap_and_loses_the_same_after_a_restore() {
    let mut outcomes = [0; 2];
    for case in spread::cases("") {
        for (rule, name) in case.program.rules().iter().map(|rule| format!("@name('{}')", rule.name)).enumerate() {
            let with_cap = |bytes: u64, policy: &str| {
                let source = case.program.source().replace(&name, &format!("@cap({bytes} B, {policy}) {name}"));
                Case { program: compile(&source), text: source, ..case }
            };
            let (roomy, mut peak) = (1 << 20, 0);
            play_capped(&with_cap(roomy, "stop"), rule, roomy, |it| {
                peak = peak.max(it.rule_counters(rule).state_bytes)
            });
            if peak == 0 || !case.text.contains(&name) {
                continue;
            }
            for (policy, cap_bytes) in
                [("stop", peak / 2), ("drop_oldest", peak * 2 / 3), ("refuse_newest", peak * 2 / 3)]
            {
                let capped = with_cap(cap_bytes, policy);
                let source = &capped.text;
                let (expected, engine) = play_capped(&capped, rule, cap_bytes, |_| {});
                let (rows, other) = play_capped(&capped, rule, cap_bytes, |engine| *engine = restored(engine));
                rows.must_equal(&expected, format_args!("{source}"));
                let [counters, others] = [&engine, &other].map(|engine| engine.rule_counters(rule));
                assert_eq!((counters.lost, counters.status), (others.lost, others.status), "{source}");
                let has_halted = counters.status == RuleStatus::Halted;
                assert!(has_halted || counters.lost > 0 && policy != "stop", "{counters:?}: {source}");
                outcomes[usize::from(has_halted)] += u32::from(policy != "stop");
                assert_eq!(leaked_bytes(engine), 0, "{source}");
            }
        }
    }
    // A rule halts whatever its policy if it can't do with less: its index of a table, say, must have every row.
    let [went_on, halted] = outcomes;
    assert!(went_on > 3 * halted, "{went_on} rules went on, and {halted} halted");
}

#[test]
fn a_query_gives_up_what_it_has_the_most_of() {
    // Each has a runaway part, and a window of three rows.
    let queries = [
        "select (select sum(n) from A#length(3)) from A group by n having count(*) > 0",
        "@throttle(n, 1 hour) select sum(n) from A#length(3)",
        "select irstream (select sum(n) from A#length(3)) from A#time(1 hour)",
    ];
    for query in queries {
        let mut rig = Rig::new(&format!("@cap(4 KB, drop_oldest) @name('q') {query}"));
        rig.send("A", (0..500).map(|n| (n, n))).unwrap();
        assert!(rig.engine.counters().lost > 300, "{query}");
        assert_eq!(rig.rows.0.last().unwrap(), "q at 499: [Long(1494)]", "{query}");
    }
}

#[test]
fn the_aggregates_of_a_capped_window_are_those_of_the_rows_that_are_left() {
    for policy in ["drop_oldest", "refuse_newest"] {
        let mut rig = Rig::new(&format!(
            "@cap(4 KB, {policy}) @name('q') select count(*), min(a.n), max(a.n) from B unidirectional, A#keepall a"
        ));
        rig.send("A", (0..500).map(|n| (n, n))).unwrap();
        let lost = rig.engine.counters().lost;
        rig.send("B", [(500, 0)]).unwrap();
        let (least, greatest) = if policy == "drop_oldest" { (lost, 499) } else { (0, 499 - lost) };
        assert!(lost > 300);
        assert_eq!(rig.rows.0, [format!("q at 500: [Long({}), Long({least}), Long({greatest})]", 500 - lost)]);
    }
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

//! A restored engine goes on as the first would have, and no damage to a snapshot makes one misbehave.

use followby_kernel::{Engine, Memory, RuleStatus, SetupError, SnapshotError};

use crate::spread::{self, Case, MILLISECOND};
use crate::{Rig, Rows, SECOND, compile};

const EVENTS: usize = 150;

/// Calls `between` after each event.
pub fn play(case: &Case, mut between: impl FnMut(&mut Engine, usize)) -> (Rows, Engine) {
    let (events, mut rows) = (case.events(0, EVENTS as i64), Rows::default());
    let mut engine = Engine::builder(&case.program).build().unwrap();
    for at in 0..EVENTS {
        engine.push(case.ty, events.slice(at..at + 1), &mut rows).unwrap();
        between(&mut engine, at);
    }
    engine.advance(3000 * MILLISECOND, &mut rows).unwrap();
    (rows, engine)
}

pub fn restored(engine: &Engine) -> Engine {
    let (restored, changes) = Engine::builder(engine.program()).restore(&engine.snapshot()).unwrap();
    assert_eq!(changes.kept.len(), engine.program().rules().len());
    restored
}

#[test]
fn a_restore_after_each_event_changes_no_row_and_no_counter() {
    for case in spread::cases("") {
        let (expected, plain) = play(&case, |_, _| {});
        let (rows, engine) = play(&case, |engine, _| *engine = restored(engine));
        rows.must_equal(&expected, format_args!("{}", case.text));
        let counts = |engine: &Engine| (engine.counters().events, engine.counters().rows, engine.clock());
        assert_eq!(counts(&engine), counts(&plain));
    }
}

#[test]
fn a_snapshot_from_before_the_first_event_starts_the_rules_later() {
    let mut rig = Rig::new("@name('q') select * from pattern [timer:interval(1 sec)]");
    rig.engine = restored(&rig.engine);
    rig.advance(5 * SECOND).unwrap();
    rig.advance(9 * SECOND).unwrap();
    assert_eq!(rig.rows.0, ["q at 6000000000: []"]);
}

#[test]
fn another_program_takes_the_state_of_the_rules_that_it_shares() {
    let pair = |name, test| format!("@name('{name}') select a.n from pattern [every a=A -> B(n {test} a.n)];");
    let mut rig = Rig::new(&[pair("same", "="), pair("edited", "="), pair("gone", "="), pair("off", "=")].concat());
    rig.send("A", [(0, 1)]).unwrap();
    rig.engine.set_enabled(3, false);
    let next = Rig::new(&[pair("new", "="), pair("edited", ">="), pair("same", "="), pair("off", "=")].concat());
    let changes;
    (rig.engine, changes) = Engine::builder(next.engine.program()).restore(&rig.engine.snapshot()).unwrap();
    assert_eq!((changes.added, changes.reset, changes.kept), (vec![0], vec![1], vec![2, 3]));
    assert_eq!(changes.removed, ["gone"]);
    assert_eq!(rig.engine.rule_counters(3).status, RuleStatus::Off);
    rig.send("B", [(1, 1)]).unwrap();
    assert_eq!(rig.rows.0, ["same at 1: [Long(1)]"]);
}

#[test]
fn what_is_no_good_snapshot_is_refused_by_name() {
    let mut rig = Rig::new("select * from pattern [every a=A -> B(n = a.n)]");
    rig.send("A", (0..2000).map(|n| (n, n))).unwrap();
    let (snapshot, builder) = (rig.engine.snapshot(), Engine::builder(rig.engine.program()));
    let error = |bytes: &[u8]| builder.clone().restore(bytes).unwrap_err();
    assert_eq!(error(&compile("").to_image()), SetupError::Snapshot(SnapshotError::NotASnapshot));
    let newer = [&snapshot[..8], &[9], &snapshot[9..]].concat();
    assert_eq!(error(&newer), SetupError::Snapshot(SnapshotError::Newer { version: 9 }));
    assert_eq!(error(&snapshot[..snapshot.len() - 1]).to_string(), "this snapshot is damaged: its checksum is wrong");
    let too_small = builder.memory(Memory::Fixed(4096)).restore(&snapshot).unwrap_err();
    assert_eq!(too_small, SetupError::Memory { budget_bytes: 4096 });
}

#[test]
fn damage_behind_a_right_checksum_is_refused_or_harmless() {
    let (mut random, mut refused, mut accepted) = (fastrand::Rng::with_seed(1), 0, 0);
    for case in spread::cases("") {
        let events = case.events(0, 90);
        let mut engine = Engine::builder(&case.program).build().unwrap();
        engine.push_batch(case.ty, events.slice(0..50), &mut Rows::default()).unwrap();
        let snapshot = engine.snapshot();
        for _ in 0..150 {
            let mut bytes = snapshot.clone();
            for _ in 0..random.usize(1..3) {
                let at = random.usize(16..bytes.len());
                bytes[at] = [random.u8(..), random.u8(0..4), bytes[at].wrapping_add(1)][random.usize(0..3)];
            }
            let checksum = crc32fast::hash(&bytes[16..]);
            bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
            let Ok((mut engine, _)) = Engine::builder(&case.program).memory(Memory::UpTo(1 << 22)).restore(&bytes)
            else {
                refused += 1;
                continue;
            };
            accepted += 1;
            // A clock that damage has set far back would fire a timer for each period since.
            if engine.clock().is_none_or(|clock| clock >= 0) {
                _ = engine.push_batch(case.ty, events.slice(50..90), &mut Rows::default());
                _ = engine.advance(SECOND, &mut Rows::default());
            }
        }
    }
    assert!(refused > 500 && accepted > 500, "{refused} were refused, and {accepted} accepted");
}

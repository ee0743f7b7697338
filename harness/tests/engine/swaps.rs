//! Changing the program, switching rules off and on, and setting variables, all between two events.

use std::sync::LazyLock;

use followby_kernel::{
    Changes, Encoding, Engine, Layout, Literal, Place, Program, RuleStatus, RunError, SwapError, Type, VariableError,
};

use crate::snapshots::{play, restored};
use crate::{Rig, Rows, SECOND, compile, spread};

/// They shift every number in the tables, and wait under the keys that the cases use, written the other way round.
const IN_FRONT: &str = "create schema Other(x string); create variable string v0 = 'a variable with long text';
    @name('f0') select * from pattern [every a=Other -> Other(x = a.x)];
    create schema A(id long, k string, v int, note string);
    @name('f1') select b[0].note, b[0].v from pattern [every a=A -> [2] b=A(note = a.note, v = a.v, k = a.k)];
    @name('f2') select a.note from pattern [every a=A -> A(k = a.k, v = 9) where timer:within(1 sec)];
    @name('f3') select * from A match_recognize (partition by k measures X.note as x pattern (X Y Z));";

pub fn swap(engine: &mut Engine, program: &Program) -> Changes {
    let mut update = engine.remote().prepare(Engine::builder(program)).unwrap();
    engine.swap(&mut update).unwrap().clone()
}

/// The bytes that are still held once every rule has been swapped out and freed.
pub fn leaked_bytes(mut engine: Engine) -> u64 {
    static EMPTY: LazyLock<Program> = LazyLock::new(|| compile(""));
    swap(&mut engine, &EMPTY);
    for _ in 0..4000 {
        if engine.counters().state_bytes > 0 {
            engine.advance(0, &mut Rows::default()).unwrap();
        }
    }
    engine.counters().state_bytes
}

impl Rig {
    pub fn swap(&mut self, statements: &str) -> Changes {
        swap(&mut self.engine, Rig::new(statements).engine.program())
    }
}

#[test]
fn adding_and_removing_rules_in_front_changes_no_row() {
    for case in spread::cases("") {
        let larger = compile(&format!("{IN_FRONT} {}", case.program.source()));
        let (expected, _) = play(&case, |_, _| {});
        for period in [1, 7] {
            let (mut rows, _) = play(&case, |engine, at| {
                if at % period == 0 {
                    let changes = swap(engine, if at / period % 2 == 0 { &larger } else { &case.program });
                    assert_eq!(changes.kept.len(), case.program.rules().len(), "{}", case.text);
                }
            });
            rows.0.retain(|row| !row.starts_with('f'));
            rows.must_equal(&expected, format_args!("{}", case.text));
        }
    }
}

#[test]
fn the_state_of_a_rule_that_is_gone_is_freed_over_later_calls() {
    for case in spread::cases("") {
        let (_, mut engine) = play(&case, |_, _| {});
        let events = case.events(4 * SECOND, 100);
        engine.push_batch(case.ty, &events, &mut Rows::default()).unwrap();
        assert_eq!(leaked_bytes(restored(&engine)), 0, "after a restore: {}", case.text);
        assert_eq!(leaked_bytes(engine), 0, "{}", case.text);
    }
}

#[test]
fn a_swap_frees_nothing_itself() {
    let mut rig = Rig::new("select * from pattern [every a=A -> (timer:interval(9 sec) and not B(n = a.n))]");
    rig.send("A", (0..5000).map(|n| (n, n))).unwrap();
    let held = rig.engine.counters().state_bytes;
    rig.swap("");
    assert_eq!(rig.engine.counters().state_bytes, held);
    rig.advance(20 * SECOND).unwrap();
    assert!((held * 9 / 10..held).contains(&rig.engine.counters().state_bytes));
    assert_eq!((rig.rows.0.len(), rig.engine.next_deadline()), (0, None));
}

#[test]
fn a_rule_is_reset_by_a_change_to_itself_or_upstream() {
    let rules = |feed: &str, other: &str| {
        format!(
            "create constant variable int c = {other}; @name('feed') insert into C select n from A({feed});
             @name('reads') select * from pattern [every c=C -> B];
             @name('constant') select * from pattern [every A(n > c) -> B];
             @name('alone') select * from pattern [every a=A /* {other} */ -> B];"
        )
    };
    let mut rig = Rig::new(&rules("n > 0", "1"));
    let changes = rig.swap(&rules("n > 1", "1"));
    assert_eq!((changes.reset, changes.kept), (vec![0, 1], vec![2, 3]));
    let changes = rig.swap(&rules("n>1", "2"));
    assert_eq!((changes.reset, changes.kept), (vec![1, 2], vec![0, 3]));
}

#[test]
fn a_new_rule_starts_at_the_swap() {
    let mut rig = Rig::new("");
    rig.advance(SECOND).unwrap();
    assert_eq!(rig.swap("@name('q') select * from pattern [timer:interval(2 sec)]").added, [0]);
    assert_eq!(rig.engine.next_deadline(), Some(3 * SECOND));
}

#[test]
fn an_update_suits_only_the_program_that_it_was_prepared_after() {
    let mut rig = Rig::new("");
    let prepare = |engine: &Engine| engine.remote().prepare(Engine::builder(engine.program())).unwrap();
    let (mut first, mut second) = (prepare(&rig.engine), prepare(&rig.engine));
    rig.engine.swap(&mut first).unwrap();
    assert_eq!(rig.engine.swap(&mut first), Err(SwapError::Stale));
    assert_eq!(rig.engine.swap(&mut second), Err(SwapError::Stale));
}

#[test]
fn an_event_type_and_its_layout_outlast_a_swap_unless_its_fields_change() {
    let program = compile("create schema A(n long);");
    let (ty, mut rows) = (program.event_type("A").unwrap(), Rows::default());
    let layout = Layout::new(8, Place::ABSENT, [Place::new(0, Encoding::I64)]);
    let mut engine = Engine::builder(&program).layout(ty, layout).build().unwrap();
    swap(&mut engine, &compile("create schema Z(n long); create schema A(n long); @name('q') select n from A"));
    engine.push(ty, &7i64.to_le_bytes()[..], &mut rows).unwrap();
    engine.push(ty, &8i64.to_le_bytes()[..], &mut rows).unwrap();
    assert_eq!((&rows.0[..], engine.events()), (&["q at 0: [Long(7)]", "q at 0: [Long(8)]"].map(String::from)[..], 2));
    let error = engine.remote().prepare(Engine::builder(&compile("create schema A(m long);"))).unwrap_err();
    assert_eq!(error.to_string(), "the layout of `A` is wrong: its fields have changed, so it needs a new one");
    swap(&mut engine, &compile("create schema Z(n long);"));
    assert_eq!(engine.push(ty, &7i64.to_le_bytes()[..], &mut rows), Err(RunError::UnknownType));
}

#[test]
fn another_thread_compiles_and_counts_while_events_flow() {
    let mut rig = Rig::new("@name('old') select n from A");
    let remote = rig.engine.remote();
    let preparing = std::thread::spawn(move || {
        while remote.counters().events < 10 {
            std::thread::yield_now();
        }
        remote.prepare(Engine::builder(Rig::new("@name('new') select n from A").engine.program())).unwrap()
    });
    rig.send("A", (0..10).map(|n| (n, n))).unwrap();
    rig.engine.swap(&mut preparing.join().unwrap()).unwrap();
    rig.send("A", [(10, 10)]).unwrap();
    let remote = rig.engine.remote();
    assert_eq!((remote.counters().rows, remote.rules()[0].rows, &*remote.program().rules()[0].name), (11, 1, "new"));
}

#[test]
fn a_rule_that_is_switched_off_and_on_starts_afresh() {
    for case in spread::cases("").into_iter().filter(|case| case.is_passing) {
        let (events, mut rows, mut expected) = (case.events(0, 200), Rows::default(), Rows::default());
        let [mut engine, mut fresh] = [(); 2].map(|()| Engine::builder(&case.program).build().unwrap());
        engine.push_batch(case.ty, events.slice(0..99), &mut Rows::default()).unwrap();
        engine.set_enabled(0, false);
        engine.push(case.ty, events.slice(99..100), &mut rows).unwrap();
        assert_eq!((rows.of("q").len(), engine.rule_counters(0).status), (0, RuleStatus::Off));
        engine.set_enabled(0, true);
        fresh.advance(events.time(99), &mut expected).unwrap();
        engine.push_batch(case.ty, events.slice(100..200), &mut rows).unwrap();
        fresh.push_batch(case.ty, events.slice(100..200), &mut expected).unwrap();
        assert_eq!(rows.of("q"), expected.of("q"), "{}", case.text);
    }
}

#[test]
fn a_variable_is_set_while_running_and_outlasts_a_swap() {
    let variables = "create variable int least = 5; create variable string note; create constant variable int c = 1;";
    let mut rig = Rig::new(variables);
    rig.engine.set_variable("least", 2).unwrap();
    rig.engine.set_variable("note", "text that is long").unwrap();
    assert_eq!(rig.engine.set_variable("least", 1i64 << 40), Err(VariableError::Type(Type::Int)));
    assert_eq!(rig.engine.set_variable("c", Literal::Null), Err(VariableError::Unknown));
    rig.swap(&format!("create variable int other; {variables} @name('q') select note from A(n > least)"));
    rig.send("A", [(0, 2), (1, 3)]).unwrap();
    assert_eq!(rig.rows.0, [r#"q at 1: [Text("text that is long")]"#]);
}

/// The key table takes many events to sweep, and each swap comes long before that is over.
#[test]
fn frequent_swaps_leave_time_to_free_the_rules_that_go() {
    const KEPT: &str = "select count(*) from B group by n;";
    const ADDED: &str = "select a.n from pattern [every a=A -> A(n = a.n) where timer:within(1 sec)];";
    let (mut rig, statements) = (Rig::new(KEPT), [KEPT, &format!("{KEPT} {ADDED}")]);
    rig.send("B", (0..500).map(|key| (0, key))).unwrap();
    let [early_bytes, late_bytes] = [0..1200, 1200..3600].map(|keys| {
        for key in keys {
            if key % 3 == 0 {
                rig.swap(statements[key as usize % 2]);
            }
            rig.send("A", [(0, key)]).unwrap();
        }
        rig.engine.counters().peak_state_bytes
    });
    assert!(late_bytes < early_bytes + early_bytes / 4, "{early_bytes} bytes have grown to {late_bytes}");
}

#[test]
fn a_timer_that_is_due_as_its_rule_is_switched_on_fires_before_a_late_event() {
    let mut rig = Rig::new("@name('all') select n from A; @name('now') select 0 from pattern [timer:interval(0 sec)];");
    rig.send("A", [(5, 1)]).unwrap();
    rig.rows.0.clear();
    [false, true].into_iter().for_each(|is_on| rig.engine.set_enabled(1, is_on));
    rig.send("A", [(4, 2)]).unwrap();
    assert_eq!(rig.rows.0, ["now at 5: [Int(0)]", "all at 5: [Long(2)]"]);
}

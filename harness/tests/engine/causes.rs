//! Causes through the Rust API: declared keys, the horizon, and programs that come and go.

use followby_kernel::{Batch, Engine, Id, Memory};

use crate::spread::{self, compile};
use crate::{Rig, Rows};

const FOLLOWS: &str = "@name('q') select a.n, b.n from pattern [every a=A => b=B];";

fn send(rig: &mut Rig, name: &str, n: i64, id: Option<Id<'_>>, causes: &[Id<'_>]) {
    let ty = rig.engine.program().event_type(name).unwrap();
    let mut batch = Batch::new(rig.engine.program().schema(ty));
    batch.add(0).set_long(0, n);
    rig.engine.push_caused(ty, &batch, id, causes.iter().copied(), &mut rig.rows).unwrap();
}

#[test]
fn an_event_is_known_by_its_id_or_else_by_its_position() {
    let mut rig = Rig::new(&format!("create schema Unread(n long); {FOLLOWS}"));
    rig.send("A", [(0, 1), (0, 2)]).unwrap();
    send(&mut rig, "A", 3, Some(Id::Text("a third, with a long id")), &[]);
    send(&mut rig, "Unread", 0, Some(Id::Number(77)), &[Id::Number(2), Id::Text("a third, with a long id")]);
    send(&mut rig, "B", 4, None, &[Id::Text("77"), Id::Number(3)]);
    assert_eq!(rig.rows.0, ["q at 0: [Long(2), Long(4)]", "q at 0: [Long(3), Long(4)]"]);
    assert_eq!(rig.engine.cause_counters().unknown, 1);
}

#[test]
fn rules_that_test_no_cause_keep_no_history() {
    let closed = "create schema O(n long, k int) caused only by O(k = 0) on n;";
    let tracks = |statement: &str| compile(&format!("{closed} {statement}")).tracks_causes();
    assert!(!tracks("insert into S select * from O;") && !tracks("select * from pattern [every a=O(k = 0) => O];"));
    assert!(tracks("select * from pattern [every a=O => O]; insert into O select * from O(k = 9);"));
    assert!(tracks("select * from pattern [every a=O -> b=O] where a.causes(b);"));
}

#[test]
fn a_proved_key_gives_the_tables_of_the_keyed_rule() {
    let rules = |pattern: &str| {
        let schema = "create schema O(n long, k int) caused only by O(k = 0) on n;";
        compile(&format!("{schema} select a.n from pattern [{pattern}];")).tables().rules.clone()
    };
    let causal = rules("every a=O(k = 0) => (O(k = 1) and not O(k = 2)) where timer:within(1 sec)");
    assert_eq!(
        causal,
        rules("every a=O(k = 0) -> (O(k = 1, n = a.n) and not O(k = 2, n = a.n)) where timer:within(1 sec)")
    );
}

#[test]
fn a_key_of_several_fields_links_the_latest_source_of_any_of_its_types() {
    let program = compile(
        "create schema Step(host string, pid long); create schema Start() inherits Step;
         create schema Log(machine string, pid int) caused by Start or Log2 on machine = host, pid;
         create schema Log2(host string, pid int);
         @name('q') select s.pid from pattern [every s=Step => Log];",
    );
    let (mut engine, mut rows) = (Engine::builder(&program).build().unwrap(), Rows::default());
    let hosts = ["a host with a long name", "a host with a long name too"];
    for (name, host, pid) in [("Start", 0, 1), ("Start", 1, 2), ("Start", 1, 3), ("Step", 1, 1), ("Log2", 1, 3)]
        .into_iter()
        .chain([("Log", 1, 1), ("Log", 1, 3), ("Log", 1, 2)])
    {
        let ty = program.event_type(name).unwrap();
        let mut batch = Batch::new(program.schema(ty));
        let mut record = batch.add(0);
        record.set_text(0, hosts[host]).unwrap();
        if name.starts_with("St") {
            record.set_long(1, pid.into())
        } else {
            record.set_int(1, pid)
        }
        engine.push(ty, &batch, &mut rows).unwrap();
    }
    assert_eq!(rows.0, ["q at 0: [Long(2)]"]);
}

#[test]
fn the_history_outlasts_a_swap_and_a_restore_and_comes_with_the_first_causal_rule() {
    let mut rig = Rig::new("@name('other') select * from B(n < 0);");
    rig.send("A", [(0, 1)]).unwrap();
    for (n, more) in [(2, ""), (3, "select * from A;")] {
        let program = compile(&format!("create schema A(n long); create schema B(n long); {more} {FOLLOWS}"));
        let mut update = rig.engine.remote().prepare(Engine::builder(&program).horizon(100)).unwrap();
        rig.engine.swap(&mut update).unwrap();
        send(&mut rig, "A", n, Some(Id::Number(10 * n)), &[Id::Number(10 * n - 10)]);
        rig.engine = Engine::builder(&program).horizon(100).restore(&rig.engine.snapshot()).unwrap().0;
    }
    send(&mut rig, "B", 4, None, &[Id::Number(30)]);
    assert_eq!(rig.rows.0, ["q at 0: [Long(2), Long(4)]", "q at 0: [Long(3), Long(4)]"]);
}

#[test]
fn the_horizon_is_cut_to_half_the_memory() {
    let program = compile(&format!("create schema A(n long); create schema B(n long); {FOLLOWS}"));
    let horizon = |memory| Engine::builder(&program).memory(memory).build().unwrap().cause_counters().horizon;
    assert_eq!(horizon(Memory::UpTo(1 << 30)), 1_000_000);
    assert!((1000..4096).contains(&horizon(Memory::Fixed(1 << 20))));
}

/// Members take state and code in every kind of statement that inserts.
#[test]
fn keeping_members_changes_no_row() {
    let caused = "@name('caused') select a.id from pattern [every a=A => Out where timer:within(1 nsec)];";
    let mut compared = 0;
    for case in spread::cases("").into_iter().filter(|case| case.text.starts_with("@name('q') select")) {
        let source = case.program.source().replacen("@name('q') select", "@name('q') insert into Out select", 1);
        let [plain, causal] = [String::new(), caused.to_owned()].map(|more| {
            let program = followby_kernel::Program::from_image_with(
                &compile(&(source.clone() + &more)).to_image(),
                &spread::functions(),
            );
            let builder = || Engine::builder(program.as_ref().unwrap()).horizon(500);
            let (mut engine, mut rows, events) = (builder().build().unwrap(), Rows::default(), case.events(0, 60));
            for start in [0, 30] {
                engine.push_batch(case.ty, events.slice(start..start + 30), &mut rows).unwrap();
                engine = builder().restore(&engine.snapshot()).unwrap().0;
            }
            rows
        });
        assert_eq!(plain.of("q"), causal.of("q"), "{}", case.text);
        compared += causal.of("caused").len();
    }
    assert!(compared > 500, "{compared}");
}

#[test]
fn a_repeat_that_ends_at_its_count_needs_no_cause_from_its_until() {
    let mut rig = Rig::new("@name('q') select b.n from pattern [[2] A(n > 0) until A(n = 0) => b=B];");
    rig.send("A", [(0, 1), (0, 2)]).unwrap();
    send(&mut rig, "B", 3, None, &[Id::Number(1)]);
    send(&mut rig, "B", 4, None, &[Id::Number(1), Id::Number(2)]);
    assert_eq!(rig.rows.0, ["q at 0: [Long(4)]"]);
}

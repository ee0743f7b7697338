//! Tables and named windows, while the rules that read them come and go.

use followby_kernel::{Batch, Engine, RuleStatus};

use crate::snapshots::restored;
use crate::spread::{self, MILLISECOND};
use crate::swaps::{leaked_bytes, swap};
use crate::{Rig, Rows, compile};

/// `A(n)` adds the row `n`, and `A(-n)` deletes it. The store is rule 0.
const STORES: [&str; 2] =
    ["create table S(n long primary key, parity string);", "create window S#keepall() (n long, parity string);"];
const WRITERS: &str = "insert into S select n, 'its remainder is ' || cast(n % 2, string) as parity from A(n > 0);
    on A(n < 0) a delete from S s where s.n = -a.n;";
const FIRST_READER: usize = 3;

/// Each answers `B(n)` in its own way: by a summary, a hash index or a range index.
const COUNT: &str = "@name('count') select (select count(*) from S) from B;";
const ALIKE: &str = "@name('alike') select s.n from B b unidirectional, S s
    where s.parity = 'its remainder is ' || cast(b.n % 2, string);";
const ABOVE: &str = "@name('above') on B b select sum(s.n) from S s where s.n > b.n;";

fn rules(store: &str, readers: &[&str]) -> String {
    [&[store, WRITERS], readers].concat().concat()
}

impl Rig {
    fn write(&mut self, numbers: impl IntoIterator<Item = i64>) {
        self.send("A", numbers.into_iter().map(|n| (0, n))).unwrap();
    }

    /// The readers' answers, as `rule number`.
    fn ask(&mut self, n: i64) -> Vec<String> {
        self.rows.0.clear();
        self.send("B", [(0, n)]).unwrap();
        self.rows.0.iter().map(|row| row.replace("at 0: [Long(", "").replace(")]", "")).collect()
    }

    fn statuses(&self) -> Vec<RuleStatus> {
        self.engine.remote().rules().iter().map(|rule| rule.status).collect()
    }
}

#[test]
fn a_store_outlasts_its_readers_and_new_ones_index_the_rows_that_it_has() {
    for store in STORES {
        for by_restore in [false, true] {
            let change = |rig: &mut Rig, readers: &[&str]| {
                let next = Rig::new(&rules(store, readers)).engine;
                let changes = if by_restore {
                    let changes;
                    (rig.engine, changes) = Engine::builder(next.program()).restore(&rig.engine.snapshot()).unwrap();
                    changes
                } else {
                    swap(&mut rig.engine, next.program())
                };
                (changes.kept, changes.added)
            };
            let mut rig = Rig::new(&rules(store, &[COUNT]));
            rig.write(1..=5);
            assert_eq!(change(&mut rig, &[ALIKE, ABOVE, COUNT]), (vec![0, 1, 2, 5], vec![3, 4]));
            assert_eq!(rig.ask(3), ["alike 1", "alike 3", "alike 5", "above 9", "count 5"]);
            rig.write([-3, 7]);
            assert_eq!(change(&mut rig, &[ALIKE]), (vec![0, 1, 2, 3], vec![]));
            rig.write([-5, 9]);
            assert_eq!(change(&mut rig, &[COUNT, ABOVE, ALIKE]), (vec![0, 1, 2, 5], vec![3, 4]));
            assert_eq!(rig.ask(3), ["count 5", "above 20", "alike 1", "alike 7", "alike 9"]);
            assert_eq!(leaked_bytes(rig.engine), 0);
        }
    }
}

#[test]
fn rows_leave_while_the_index_of_a_reader_that_is_gone_is_still_being_freed() {
    for store in STORES {
        let mut rig = Rig::new(&rules(store, &[ALIKE, ABOVE]));
        rig.write(1..=2000);
        for (round, readers) in (0..).zip([&[ABOVE][..], &[ALIKE], &[COUNT], &[ABOVE, COUNT]]) {
            rig.swap(&rules(store, readers));
            (1..=10).for_each(|n| rig.write([-(10 * round + n), -(2001 - 10 * round - n)]));
        }
        assert_eq!(rig.ask(1958), ["above 3919", "count 1920"]);
        assert_eq!(leaked_bytes(rig.engine), 0);
    }
}

#[test]
fn a_store_that_is_declared_otherwise_starts_empty_and_so_do_its_readers() {
    let mut rig = Rig::new(&rules(STORES[1], &[ALIKE, COUNT]));
    rig.write(1..=500);
    assert!(rig.swap(&rules(&STORES[1].replace("keepall()", "length(2)"), &[ALIKE, COUNT])).kept.is_empty());
    rig.write([1, 2, 3]);
    assert_eq!(rig.ask(1), ["alike 3", "count 2"]);
    assert_eq!(leaked_bytes(rig.engine), 0);
}

#[test]
fn a_new_aggregate_of_a_named_window_counts_the_rows_that_it_has() {
    let mut rig = Rig::new(&rules(STORES[1], &[]));
    rig.write(1..=4);
    rig.swap(&rules(STORES[1], &["@name('q') select sum(n), max(n) from S(n > 1)"]));
    rig.write([-4]);
    assert_eq!(rig.rows.of("q"), ["q at 0: [Long(5), Long(3)]"]);
}

#[test]
fn a_reader_that_is_switched_on_again_sees_the_store_as_it_is() {
    for store in STORES {
        let mut rig = Rig::new(&rules(store, &[ALIKE, COUNT]));
        rig.write((1..=1000).map(|n| 2 * n).chain([1, 3]));
        (FIRST_READER..FIRST_READER + 2).for_each(|reader| rig.engine.set_enabled(reader, false));
        rig.write([-1, -2, 5]);
        assert_eq!(rig.ask(1), [""; 0]);
        (FIRST_READER..FIRST_READER + 2).for_each(|reader| rig.engine.set_enabled(reader, true));
        assert_eq!(rig.ask(1), ["alike 3", "alike 5", "count 1001"]);
        assert_eq!(leaked_bytes(rig.engine), 0);
    }
}

#[test]
fn a_store_that_is_switched_off_takes_its_readers_along_and_comes_back_empty() {
    use RuleStatus::{Off, Running};
    for store in STORES {
        // Each order of switching them on again, with a restore between any two steps.
        for (order, restores) in [[0, 2, 3, 4], [4, 3, 2, 0]].into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let mut rig = Rig::new(&rules(store, &[ALIKE, COUNT]));
            rig.write(1..=1000);
            rig.engine.set_enabled(0, false);
            assert_eq!(rig.statuses(), [Off, Running, Off, Off, Off]);
            rig.write([1001]);
            for rule in order {
                rig.engine.set_enabled(rule, true);
                if restores {
                    rig.engine = restored(&rig.engine);
                }
            }
            rig.write([1, 2, 3, -1]);
            assert_eq!(rig.ask(1), ["alike 3", "count 2"]);
            assert_eq!(leaked_bytes(rig.engine), 0);
        }
    }
}

#[test]
fn a_table_that_is_loaded_before_the_clock_starts_outlasts_a_restore_and_a_swap() {
    let mut rig = Rig::new(&rules(STORES[0], &[COUNT]));
    let table = rig.engine.program().event_type("S").unwrap();
    let mut batch = Batch::new(rig.engine.program().schema(table));
    (1..=3).for_each(|n| batch.add(0).set_long(0, n));
    rig.engine.load(table, &batch).unwrap();
    rig.engine = restored(&rig.engine);
    rig.swap(&rules(STORES[0], &[ABOVE, COUNT]));
    assert_eq!(rig.engine.clock(), None);
    assert_eq!(rig.ask(1), ["above 5", "count 3"]);
}

#[test]
fn any_rules_may_be_switched_and_swapped_at_any_time_and_a_restore_still_changes_no_row() {
    for case in spread::cases("").into_iter().filter(|case| case.program.rules().len() > 2) {
        let events = case.events(0, 150);
        let without_q = case.program.source().replace("@name('q')", "@name('edited')");
        let programs = [case.program.clone(), compile(&without_q)];
        for seed in 0..4 {
            let play = |restores: bool| {
                let (mut random, mut rows) = (fastrand::Rng::with_seed(seed), Rows::default());
                let mut engine = Engine::builder(&case.program).build().unwrap();
                for at in 0..events.len() {
                    let rule = random.usize(..case.program.rules().len());
                    match random.u32(..20) {
                        0 => engine.set_enabled(rule, false),
                        1 => _ = swap(&mut engine, &programs[random.usize(..2)]),
                        2..10 => engine.set_enabled(rule, true),
                        _ => {}
                    }
                    if restores {
                        engine = restored(&engine);
                    }
                    engine.push(case.ty, events.slice(at..at + 1), &mut rows).unwrap();
                }
                engine.advance(200 * MILLISECOND, &mut rows).unwrap();
                assert_eq!(leaked_bytes(engine), 0, "seed {seed} of {}", case.text);
                rows
            };
            play(true).must_equal(&play(false), format_args!("seed {seed} of {}", case.text));
        }
    }
}

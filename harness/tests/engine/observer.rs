//! An observer is told of each move, and changes none.

use followby_kernel::{Batch, Engine, Observer};

use crate::{Rows, compile, spread};

/// Counts for each rule.
#[derive(Debug, Default)]
struct Tally {
    started: [u64; 16],
    passed: [u64; 16],
    matched: [u64; 16],
}

impl Observer for Tally {
    fn started(&mut self, rule: u32) {
        self.started[rule as usize] += 1;
    }

    fn passed(&mut self, rule: u32, _site: u32) {
        self.passed[rule as usize] += 1;
    }

    fn matched(&mut self, rule: u32) {
        self.matched[rule as usize] += 1;
    }
}

#[test]
fn it_sees_runs_start_move_and_match() {
    let program = compile(
        "create schema A(n long);
         @name('steps') select a.n as n from pattern [every a=A(n < 10) -> A(n = a.n + 10) -> A(n = a.n + 20)];
         @name('keyed') select a.n as n from pattern [every a=A(n < 10) -> A(n = a.n) where timer:within(1 sec)];",
    );
    let ty = program.event_type("A").unwrap();
    let mut batch = Batch::new(program.schema(ty));
    [1, 2, 3, 11, 12, 21, 3].into_iter().for_each(|n| batch.add(0).set_long(0, n));
    let mut engine = Engine::builder(&program).build_observed(Tally::default()).unwrap();
    engine.push_batch(ty, &batch, &mut Rows::default()).unwrap();
    let tally = engine.observer();
    assert_eq!([&tally.started[..3], &tally.passed[..3], &tally.matched[..3]], [[4, 4, 0], [3, 1, 0], [1, 1, 0]]);
}

#[test]
fn it_sees_every_row_and_changes_none() {
    for case in spread::cases("") {
        let (events, mut expected, mut rows) = (case.events(0, 200), Rows::default(), Rows::default());
        Engine::builder(&case.program).build().unwrap().push_batch(case.ty, &events, &mut expected).unwrap();
        let mut engine = Engine::builder(&case.program).build_observed(Tally::default()).unwrap();
        engine.push_batch(case.ty, &events, &mut rows).unwrap();
        rows.must_equal(&expected, format_args!("{}", case.text));
        for (rule, (_, parts)) in case.program.tables().parts().enumerate() {
            assert_eq!(engine.observer().matched[parts.end as usize - 1], engine.rule_rows(rule), "{}", case.text);
        }
    }
}

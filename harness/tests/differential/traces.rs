//! A traced replay gives the same rows, each with the reference's provenance, and funnels that add up.

use std::io::{self, Cursor};

use followby::trace::{OwnedId, Provenance, Question};
use followby::{EngineOptions, Output, Progress, Replay};
use followby_formats::{Input, ReadOptions};
use followby_kernel::{Row, Sink};

use crate::generate::{Generator, scenarios};
use crate::syntax::Case;
use crate::value::joined;
use crate::{engine, reference, setting};

#[derive(Default)]
struct Rows(Vec<(String, [Vec<i64>; 2])>);

impl Sink for Rows {
    fn row(&mut self, _: Row<'_>) {
        panic!("a row came with no provenance");
    }
}

impl Output for Rows {
    fn traced_row(&mut self, row: Row<'_>, provenance: &Provenance) {
        let number = |id: &OwnedId| id.to_string().parse().expect("the ids are numbers");
        self.0.push((
            engine::text(row),
            [&provenance.events, &provenance.roots].map(|ids| ids.iter().map(number).collect()),
        ));
    }

    fn warning(&mut self, _: &str) {}

    fn pause(&mut self, _: Progress) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Gives the number of rows compared.
fn check(case: &Case, seed: u64) -> usize {
    let (rules, lines) = (case.rules(), joined(&case.inputs, "\n"));
    let Some((answer, provenance)) = reference::trace(case) else { return 0 };
    let program = followby_compiler::traced(&followby_compiler::compile(&rules).unwrap().program).unwrap();
    let input = Input::from_stream("events.jsonl", Cursor::new(lines.clone()));
    let (mut options, mut rows) = (EngineOptions::default(), Rows::default());
    (options.provenance, options.horizon, options.threads) = (true, 1 << 12, 1.try_into().unwrap());
    let question = Question { rules: vec![true; program.rules().len()], examples: 2, ..Question::default() };
    let (summary, why) =
        Replay::open(&program, vec![input], &ReadOptions::default()).unwrap().why(&options, &mut rows, &question);
    let shown = format!("{rules}\n{lines}\nTo repeat it: FOLLOWBY_SEED={seed} FOLLOWBY_CASES=1");
    summary.unwrap_or_else(|error| panic!("{error}\n{shown}"));
    let expected: Vec<_> = answer.rows.into_iter().zip(provenance).collect();
    let same = expected.iter().zip(&rows.0).take_while(|(a, b)| a == b).count();
    assert_eq!(rows.0.get(same), expected.get(same), "row {same} of\n{shown}");
    for funnel in &why.funnels {
        let name = format!("{} ", program.rules()[funnel.rule].name);
        let given = expected.iter().filter(|(row, _)| row.starts_with(&name)).count() as u64;
        assert_eq!(funnel.rows, given, "{funnel:?}\n{shown}");
        let is_explained = |ending: &followby::trace::Ending| ending.kind != followby::trace::EndingKind::Stopped;
        assert!(funnel.steps.iter().flat_map(|step| &step.endings).all(is_explained), "{funnel:?}\n{shown}");
        assert!(funnel.matches >= given, "{funnel:?}\n{shown}");
    }
    expected.len()
}

#[test]
fn traced_rows_and_their_provenance() {
    let all: [scenarios::Scenario; 5] = [
        scenarios::causal_patterns,
        scenarios::causal_networks,
        scenarios::networks,
        scenarios::row_patterns,
        scenarios::keyed_chains,
    ];
    let (first_seed, cases) = (setting("FOLLOWBY_SEED").unwrap_or(0), setting("FOLLOWBY_CASES"));
    for scenario in all {
        let case = |seed| check(&scenario(&mut Generator::new(seed).binding_tags_once()), seed);
        let rows: usize = (first_seed..first_seed + cases.unwrap_or(100)).map(case).sum();
        assert!(cases.is_some() || rows > 100, "only {rows} rows were compared");
    }
}

//! Makes a `match_recognize` deterministic, by doing at compile time what its NFA would do for each class of row.
//!
//! It needs definitions that read no earlier variable, so that a row's class is the same for every run.

use std::collections::HashMap;

use followby_kernel::tables::{Recognizer, RowAction, RowDfa, RowMove, RowState, Skip};

pub const TESTS_MAX: usize = 10;
const RUNS_MAX: usize = 16;
const STATES_MAX: usize = 1024;
const TABLE_MAX: usize = 1 << 15;

/// Why a recognizer stays an NFA.
#[derive(Clone, Copy)]
pub enum NoDfa {
    /// This variable's definition reads an earlier variable.
    LooksBack(u32),
    Interval,
    TooManyTests,
    TooManyRuns,
    TooManyStates,
    /// Choosing between two matches takes counting their rows.
    CountsRows,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Run {
    position: u32,
    /// Runs with the same first row have the same group. Older groups are lower.
    group: u32,
    env: u32,
}

/// A run that has taken the row.
struct Successor {
    /// The environment that it comes from. A run that starts with this row has none.
    from: Option<u32>,
    run: Run,
    gives_row: bool,
    goes_on: bool,
}

struct Builder<'r> {
    recognizer: &'r Recognizer,
    tests: Vec<u32>,
    /// Closing an environment is needed only if it can hold a reference.
    needs_closing: bool,
    states: Vec<Vec<Run>>,
    numbers: HashMap<Vec<Run>, u32>,
    environments: u32,
}

impl Builder<'_> {
    fn state(&mut self, mut runs: Vec<Run>) -> Result<u32, NoDfa> {
        let mut groups: Vec<u32> = runs.iter().map(|run| run.group).collect();
        groups.dedup();
        runs.iter_mut().for_each(|run| run.group = groups.partition_point(|&group| group < run.group) as u32);
        let number = *self.numbers.entry(runs).or_insert_with_key(|runs| {
            self.states.push(runs.clone());
            self.states.len() as u32 - 1
        });
        (self.states.len() <= STATES_MAX && self.states.len() << self.tests.len() <= TABLE_MAX)
            .then_some(number)
            .ok_or(NoDfa::TooManyStates)
    }

    fn successors(&self, runs: &[Run], class: usize) -> Result<Vec<Successor>, NoDfa> {
        let recognizer = self.recognizer;
        let old =
            runs.iter().map(|run| (Some(run.env), run.group, &recognizer.positions[run.position as usize].follow));
        let mut successors: Vec<Successor> = Vec::new();
        for (from, group, follow) in old.chain([(None, u32::MAX, &recognizer.first)]) {
            for &number in follow {
                let position = &recognizer.positions[number as usize];
                let fails = self
                    .tests
                    .iter()
                    .position(|&tested| tested == position.variable)
                    .is_some_and(|bit| class >> bit & 1 == 0);
                let earlier = successors.iter().rfind(|earlier| earlier.run.position == number);
                if !fails && !earlier.is_some_and(|earlier| recognizer.merge.drops(earlier.run.group == group)) {
                    let run = Run { position: number, group, env: 0 };
                    successors.push(Successor {
                        from,
                        run,
                        gives_row: position.last,
                        goes_on: !position.follow.is_empty(),
                    });
                }
                if successors.len() > RUNS_MAX {
                    return Err(NoDfa::TooManyRuns);
                }
            }
        }
        Ok(successors)
    }

    /// Picks the matches that come out, and skips.
    fn choose(&self, successors: &mut Vec<Successor>) -> Result<(), NoDfa> {
        let recognizer = self.recognizer;
        let mut latest = None;
        for successor in successors.iter_mut().filter(|successor| successor.gives_row) {
            let is_tie = latest == Some(successor.run.group);
            if is_tie && !recognizer.counters.is_empty() {
                return Err(NoDfa::CountsRows);
            }
            successor.gives_row =
                recognizer.all_matches || !is_tie && (latest.is_none() || recognizer.skip != Skip::PastLastRow);
            latest = if successor.gives_row { Some(successor.run.group) } else { latest };
        }
        for successor in successors.iter_mut() {
            successor.goes_on &= latest.is_none_or(|latest| match recognizer.skip {
                Skip::PastLastRow => false,
                Skip::ToNextRow => successor.run.group > latest,
                Skip::ToCurrentRow => true,
            });
        }
        successors.retain(|successor| successor.gives_row || successor.goes_on);
        Ok(())
    }

    fn step(&mut self, runs: &[Run], class: usize) -> Result<RowMove, NoDfa> {
        let mut successors = self.successors(runs, class)?;
        self.choose(&mut successors)?;
        let mut in_use: Vec<u32> = successors.iter().filter_map(|successor| successor.from).collect();
        let mut actions: Vec<_> =
            runs.iter().filter(|run| !in_use.contains(&run.env)).map(|run| RowAction::Close { env: run.env }).collect();
        let mut inherited = Vec::new();
        for Successor { from, run, .. } in &mut successors {
            if let Some(env) = from.filter(|from| !inherited.contains(from)) {
                inherited.push(env);
                run.env = env;
                continue;
            }
            let env = (0..).find(|env| !in_use.contains(env)).ok_or(NoDfa::TooManyRuns)?;
            in_use.push(env);
            self.environments = self.environments.max(env + 1);
            actions.push(from.map_or(RowAction::Open { env }, |from| RowAction::Fork { from, env }));
            run.env = env;
        }
        for &Successor { run: Run { position, env, .. }, gives_row, goes_on, .. } in &successors {
            let variable = self.recognizer.positions[position as usize].variable;
            let keeps = !self.recognizer.variables[variable as usize].captures.is_empty();
            actions.extend(keeps.then_some(RowAction::Take { env, variable }));
            actions.extend(gives_row.then_some(RowAction::Complete { env }));
            actions.extend((!goes_on).then_some(RowAction::Close { env }));
        }
        actions.retain(|action| self.needs_closing || !matches!(action, RowAction::Close { .. }));
        let to = self
            .state(successors.iter().filter(|successor| successor.goes_on).map(|successor| successor.run).collect())?;
        Ok(RowMove { to, actions })
    }
}

pub fn build(recognizer: &Recognizer, needs_closing: bool) -> Result<RowDfa, NoDfa> {
    let tests: Vec<u32> = (0..)
        .zip(&recognizer.variables)
        .filter(|(_, variable)| variable.test.is_some())
        .map(|(number, _)| number)
        .collect();
    if tests.len() > TESTS_MAX {
        return Err(NoDfa::TooManyTests);
    }
    let mut builder =
        Builder { recognizer, tests, needs_closing, states: Vec::new(), numbers: HashMap::new(), environments: 0 };
    builder.state(Vec::new())?;
    let (mut states, mut table, mut moves, mut move_numbers) = (Vec::new(), Vec::new(), Vec::new(), HashMap::new());
    while let Some(runs) = builder.states.get(states.len()).cloned() {
        for class in 0..1 << builder.tests.len() {
            table.push(*move_numbers.entry(builder.step(&runs, class)?).or_insert_with_key(|step| {
                moves.push(step.clone());
                moves.len() as u32 - 1
            }));
        }
        let without_oldest = builder.state(runs.iter().skip(1).copied().collect())?;
        states.push(RowState { runs: runs.iter().map(|run| run.env).collect(), without_oldest });
    }
    Ok(RowDfa { tests: builder.tests, environments: builder.environments, states, table, moves })
}

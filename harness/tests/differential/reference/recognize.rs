//! Runs `match_recognize` by keeping every way in which the rows so far fit the pattern.
//!
//! Runs are never merged, and each holds all its rows.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::expr::{Scope, Tags, World};
use super::positions::{self, Ends, Position};
use crate::syntax::{Recognize, Skip, Window};
use crate::value::Event;

/// Past this many runs in one partition, a case is given up as too large.
const RUNS_MAX: usize = 400;

#[derive(Clone)]
struct Run {
    tags: Tags,
    /// The position that took each row.
    path: Vec<usize>,
    /// Rows are numbered across all partitions.
    first_row: usize,
    last_row: usize,
    first_time: i64,
}

#[derive(Default)]
struct Partition {
    history: Vec<Rc<Event>>,
    /// Each with the position at which it waits.
    runs: Vec<(Run, usize)>,
    /// Complete runs that wait for the interval.
    held: Vec<Run>,
}

pub struct Recognizer<'r> {
    rule: &'r Recognize,
    positions: Vec<Position>,
    ends: Ends,
    interval: i64,
    partitions: BTreeMap<String, Partition>,
    rows: usize,
}

impl<'r> Recognizer<'r> {
    pub fn new(rule: &'r Recognize, world: &World) -> Self {
        let mut positions = Vec::new();
        let ends = positions::build(&rule.pattern, &mut positions);
        let interval = rule.interval.as_ref().and_then(|period| world.scope(&[]).nanoseconds(period)).unwrap_or(0);
        Self { rule, positions, ends, interval, partitions: BTreeMap::new(), rows: 0 }
    }

    pub fn is_too_large(&self) -> bool {
        self.partitions.values().any(|partition| partition.runs.len() + partition.held.len() > RUNS_MAX)
    }

    pub fn next_deadline(&self) -> Option<i64> {
        self.partitions.values().flat_map(|partition| &partition.held).map(|run| run.first_time + self.interval).min()
    }

    /// The matches whose interval has ended.
    pub fn release_due(&mut self, now: i64) -> Vec<Tags> {
        let mut partitions = std::mem::take(&mut self.partitions);
        let mut released: Vec<Run> = partitions.values_mut().flat_map(|it| self.release(it, now)).collect();
        self.partitions = partitions;
        released.sort_by_key(|run| run.first_row);
        released.into_iter().map(|run| run.tags).collect()
    }

    /// The matches that come out at this row.
    pub fn take_row(&mut self, event: &Rc<Event>, world: &World) -> Vec<Tags> {
        self.rows += 1;
        let key = world.scope(&[]).testing(event, None).group(&self.rule.partition_by);
        let mut partition = self.partitions.remove(&key).unwrap_or_default();
        partition.history.push(event.clone());

        let new = Run { tags: Vec::new(), path: Vec::new(), first_row: self.rows, last_row: 0, first_time: world.now };
        let mut runs = std::mem::take(&mut partition.runs);
        runs.retain(|(run, _)| self.is_in_window(run, world));
        runs.extend(self.ends.first.iter().map(|&position| (new.clone(), position)));
        for (mut run, position) in runs {
            let Position { tag, follow, .. } = &self.positions[position];
            let scope = Scope { history: &partition.history, ..world.scope(&run.tags) }.testing(event, Some(*tag));
            if self.rule.definitions.iter().all(|(defined, test)| defined != tag || scope.holds(test)) {
                run.tags.push((*tag, event.clone()));
                run.path.push(position);
                run.last_row = self.rows;
                partition.runs.extend(follow.iter().map(|&next| (run.clone(), next)));
                if self.ends.last.contains(&position) {
                    partition.held.push(run);
                }
            }
        }
        let released = self.release(&mut partition, world.now);
        self.partitions.insert(key, partition);
        released.into_iter().map(|run| run.tags).collect()
    }

    fn is_in_window(&self, run: &Run, world: &World) -> bool {
        match &self.rule.window {
            None => true,
            Some(Window::Length(rows)) => self.rows - run.first_row < *rows,
            Some(Window::Time(period)) => Some(world.now - run.first_time) < world.scope(&[]).nanoseconds(period),
        }
    }

    /// Chooses among the complete runs that wait no longer, and skips.
    fn release(&self, partition: &mut Partition, now: i64) -> Vec<Run> {
        let Partition { runs, held, .. } = partition;
        let is_terminated = |complete: &Run| runs.iter().all(|(run, _)| run.first_row != complete.first_row);
        let is_ready =
            |run: &mut Run| run.first_time + self.interval <= now || (self.rule.or_terminated && is_terminated(run));
        let mut ready: Vec<Run> = held.extract_if(.., is_ready).collect();
        ready.sort_by_key(|run| run.first_row);
        let chosen = if self.rule.all_matches { ready } else { self.choose(&ready) };

        let skipped_to = match self.rule.skip {
            Skip::PastLast => chosen.iter().map(|run| run.last_row).max(),
            Skip::ToNext => chosen.iter().map(|run| run.first_row).max(),
            Skip::ToCurrent => None,
        };
        runs.retain(|(run, _)| Some(run.first_row) > skipped_to);
        held.retain(|run| Some(run.first_row) > skipped_to);
        chosen
    }

    fn choose(&self, ready: &[Run]) -> Vec<Run> {
        let mut chosen: Vec<Run> = Vec::new();
        for rivals in ready.chunk_by(|a, b| a.first_row == b.first_row) {
            let best = rivals.iter().fold(&rivals[0], |best, run| if self.is_better(run, best) { run } else { best });
            let overlaps = chosen.last().is_some_and(|before| best.first_row <= before.last_row);
            if !(overlaps && self.rule.skip == Skip::PastLast) {
                chosen.push(best.clone());
            }
        }
        chosen
    }

    fn is_better(&self, run: &Run, best: &Run) -> bool {
        if run.last_row != best.last_row {
            return run.last_row > best.last_row;
        }
        let rows_at = |run: &Run, position: usize| run.path.iter().filter(|&&taken| taken == position).count();
        (0..self.positions.len()).any(|at| self.positions[at].is_greedy && rows_at(run, at) > rows_at(best, at))
    }
}

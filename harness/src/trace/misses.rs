//! The partial matches that came nearest to giving a row.

use std::cmp::{Ordering, Reverse};
use std::rc::Rc;

use followby_kernel::observer::Verdict;
use followby_kernel::tables::Check;

use super::funnel::Ending;
use super::story::Shown;

#[derive(Debug)]
pub struct Miss {
    /// Its place among the funnel's steps. One past them is a match that was turned down.
    pub step: usize,
    /// The latest of the events that it had.
    pub members: Vec<Rc<Shown>>,
    /// When it began to wait at that step.
    pub since: i64,
    /// What ended it, and when. With none, it was still waiting.
    pub ending: Option<(Ending, i64)>,
    /// The event that ended it.
    pub ended_by: Option<Rc<Shown>>,
    pub near: Option<Near>,
}

/// What came nearest to passing a step or a clause.
#[derive(Debug)]
pub struct Near {
    /// A clause has none.
    pub event: Option<Rc<Shown>>,
    /// With none, it would have passed, but came after the end.
    pub failed: Vec<FailedTest>,
    pub(super) distance: Distance,
}

#[derive(Debug)]
pub struct FailedTest {
    pub text: String,
    /// Each part of the test that isn't constant, with its value.
    pub readings: Vec<(String, String)>,
}

/// How many keys failed, how many tests in all, and by how much.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Distance(pub usize, pub usize, pub f64);

impl Distance {
    pub fn of(checks: &[Check], failures: &[Verdict]) -> Self {
        let keys = failures.iter().filter(|failure| checks[failure.check].is_key).count();
        let gap = |failure: &Verdict| failure.gap.filter(|gap| !gap.is_nan()).unwrap_or(f64::INFINITY);
        Self(keys, failures.len(), failures.iter().map(gap).sum())
    }
}

/// The nearer is the less.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Rank(Reverse<usize>, Distance, bool, Reverse<i64>);

impl Rank {
    /// Of those that no event came near, the nearest is the one that lasted longest before it ended.
    pub fn new(step: usize, distance: Option<Distance>, lasted: Option<i64>) -> Self {
        let far = Distance(usize::MAX, 0, 0.0);
        Self(Reverse(step), distance.unwrap_or(far), lasted.is_none(), Reverse(lasted.unwrap_or(0)))
    }
}

impl Near {
    /// The readings are yet to come.
    pub(super) fn new(event: Option<Rc<Shown>>, checks: &[Check], failures: &[Verdict], distance: Distance) -> Self {
        let failed = |failure: &Verdict| {
            let check = &checks[failure.check];
            let readings = check.readings.iter().map(|reading| (reading.text.clone(), String::new()));
            FailedTest { text: check.text.clone(), readings: readings.collect() }
        };
        Self { event, failed: failures.iter().map(failed).collect(), distance }
    }

    pub(super) fn read(&mut self, value: String) {
        let mut readings = self.failed.iter_mut().flat_map(|test| &mut test.readings);
        readings.find(|(_, known)| known.is_empty()).into_iter().for_each(|(_, known)| known.clone_from(&value));
    }
}

impl Miss {
    pub(super) fn rank(&self) -> Rank {
        let lasted = self.ending.as_ref().map(|(_, time)| time.saturating_sub(self.since));
        Rank::new(self.step, self.near.as_ref().map(|near| near.distance), lasted)
    }
}

/// The nearest few, and of equals the earliest.
#[derive(Default)]
pub struct Nearest {
    pub misses: Vec<Miss>,
    pub most: usize,
}

impl Nearest {
    fn place(&self, rank: Rank) -> usize {
        self.misses.partition_point(|known| known.rank().partial_cmp(&rank) != Some(Ordering::Greater))
    }

    pub fn wants(&self, rank: Rank) -> bool {
        self.place(rank) < self.most
    }

    /// Gives its place, if it is kept.
    pub fn offer(&mut self, miss: Miss) -> Option<usize> {
        let place = Some(self.place(miss.rank())).filter(|&place| place < self.most)?;
        self.misses.insert(place, miss);
        self.misses.truncate(self.most);
        Some(place)
    }
}

//! A chunk as a queue sees it: a run of *items*, each an event or a move of the clock, of which any part can be played.

use std::ops::Range;

use crate::chunk::{Chunk, Step};
use crate::merge::Piece;

const WARNINGS_MAX: usize = 10;

impl Step {
    fn items(self) -> usize {
        if let Self::Events { start, end, .. } = self { end - start } else { 1 }
    }
}

impl Chunk {
    pub fn items(&self) -> usize {
        self.steps.iter().map(|step| step.items()).sum()
    }

    pub(super) fn steps_in(&self, items: Range<usize>) -> impl Iterator<Item = Step> {
        let mut next = 0;
        self.steps.iter().filter_map(move |&step| {
            let first = next;
            next += step.items();
            let (from, to) = (items.start.max(first), items.end.min(next));
            (from < to).then(|| match step {
                Step::Events { ty, start, .. } => {
                    Step::Events { ty, start: start + from - first, end: start + to - first }
                }
                clock => clock,
            })
        })
    }

    /// The events and the moves of the clock among these items.
    pub fn pieces_in(&self, items: Range<usize>) -> impl Iterator<Item = Piece<'_>> {
        self.steps_in(items).map(|step| match step {
            Step::Events { ty, start, end } => Piece::Events { ty, store: &self.stores[ty], range: start..end },
            Step::Clock(time) => Piece::Clock(time),
        })
    }

    /// The time of the first of these items.
    pub fn first_time(&self, items: Range<usize>) -> Option<i64> {
        self.steps_in(items).next().map(|step| match step {
            Step::Events { ty, start, .. } => self.stores[ty].time(start),
            Step::Clock(time) => time,
        })
    }

    /// How many of these items are events of used types.
    pub fn used_events(&self, items: Range<usize>) -> u64 {
        let is_used = |step: &Step| matches!(*step, Step::Events { ty, .. } if !self.is_other(ty));
        self.steps_in(items).filter(is_used).map(|step| step.items() as u64).sum()
    }

    /// Counts a bad record, and describes the first few.
    pub(crate) fn skip(&mut self, describe: impl FnOnce() -> String) {
        self.skipped_records += 1;
        if self.warnings.len() < WARNINGS_MAX {
            self.warnings.push(describe());
        }
    }

    /// Takes the counts of unused events and of skipped records, and the warnings.
    pub fn take_remarks(&mut self) -> (u64, u64, Vec<String>) {
        use std::mem::take;
        (take(&mut self.unused_events), take(&mut self.skipped_records), take(&mut self.warnings))
    }

    /// Gives every item this time.
    pub fn stamp(&mut self, time: i64) {
        self.stores.iter_mut().for_each(|store| store.stamp(time));
        for step in &mut self.steps {
            if let Step::Clock(clock) = step {
                *clock = time;
            }
        }
    }

    /// About how much memory it holds, used or not.
    pub fn held_bytes(&mut self) -> usize {
        self.stores.iter_mut().map(|store| store.held_bytes()).sum::<usize>()
            + self.steps.capacity() * size_of::<Step>()
    }

    /// As `clear`, but it also drops the text that bad records have left in stores with no events.
    pub fn reset(&mut self) {
        self.clear();
        self.stores.iter_mut().for_each(|store| store.clear());
    }
}

//! Each rule's rows: all are counted, and an evenly spaced few are kept with the events round them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::bars::Series;
use super::window::{Node, Window};

/// Rules whose rows are charted and sampled, and how many more there may be of `@never`.
pub const RULES_MAX: usize = 300;
const CONSTRAINTS_MAX: usize = 200;
const ROWS_MAX: usize = 1500;
/// Events that are kept round one row.
pub const SURROUNDINGS_MAX: usize = 60;

pub struct Sample {
    pub row: Rc<Node>,
    /// Copied before the window forgets them.
    pub events: Option<Vec<Rc<Node>>>,
}

#[derive(Default)]
pub struct RuleRows {
    pub series: Series,
    pub samples: Vec<Sample>,
    seen: u64,
    /// One row in two to this power is kept.
    halvings: u32,
}

#[derive(Default)]
pub struct Samples {
    pub rules: BTreeMap<usize, RuleRows>,
    count: usize,
}

impl RuleRows {
    /// Counts a row, and says whether to keep it.
    pub fn wants_next(&mut self) -> bool {
        self.seen += 1;
        (self.seen - 1).trailing_zeros() >= self.halvings
    }
}

impl Samples {
    pub fn of_rule(&mut self, rule: usize, is_constraint: bool) -> Option<&mut RuleRows> {
        let has_room = self.rules.len() < RULES_MAX + if is_constraint { CONSTRAINTS_MAX } else { 0 };
        if has_room { Some(self.rules.entry(rule).or_default()) } else { self.rules.get_mut(&rule) }
    }

    pub fn keep(&mut self, rule: usize, row: Node) {
        self.rules.entry(rule).or_default().samples.push(Sample { row: Rc::new(row), events: None });
        self.count += 1;
        if self.count > ROWS_MAX {
            self.halve();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Sample> {
        self.rules.values().flat_map(|rule| &rule.samples)
    }

    /// Thins the rule that has the most, so that a rare rule keeps all of its own. Fails if none has two.
    fn halve(&mut self) -> bool {
        let largest = self.rules.values_mut().max_by_key(|rule| rule.samples.len());
        let Some(rule) = largest.filter(|rule| rule.samples.len() > 1) else { return false };
        self.count -= rule.samples.len() / 2;
        rule.samples = std::mem::take(&mut rule.samples).into_iter().step_by(2).collect();
        rule.halvings += 1;
        true
    }

    pub fn copy_surroundings(&mut self, window: &Window) {
        for Sample { row, events } in self.rules.values_mut().flat_map(|rule| &mut rule.samples) {
            events.get_or_insert_with(|| window.surroundings(&row.causes.numbers, SURROUNDINGS_MAX));
        }
    }

    /// Drops rows, and then their furthest events, until about so many events are left.
    pub fn shrink_to(&mut self, events_max: usize) {
        while self.iter().flat_map(|sample| &sample.events).map(Vec::len).sum::<usize>() > events_max {
            if !self.halve() {
                let samples = self.rules.values_mut().flat_map(|rule| &mut rule.samples);
                return samples
                    .flat_map(|sample| &mut sample.events)
                    .for_each(|it| it.truncate(events_max / self.count));
            }
        }
    }
}

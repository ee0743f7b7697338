//! Runs a pattern as a tree of started copies, each of which reports matches or a failure to its parent.
//!
//! A report is handled at once, depth first. A stopped copy reports nothing. Copies are never reused, so a smaller
//! index means an older copy. Nothing is indexed: each event walks the whole tree.

use std::rc::Rc;

use super::expr::{Tags, UNTAGGED, World, events};
use crate::syntax::{Bounds, Expr, Pattern, Unit};
use crate::value::Event;

const SECOND: i64 = Unit::Second as i64;

const REPEATED: usize = 0;
const UNTIL: usize = 1;

#[derive(Clone, Debug)]
pub struct Match {
    /// What the sub-pattern itself bound.
    pub tags: Tags,
    /// The earliest step at which a filter or a timer of this match fired.
    pub birth: u64,
}

impl Match {
    const EMPTY: Match = Match { tags: Vec::new(), birth: u64::MAX };

    fn then(&self, later: &Match) -> Match {
        Match { tags: rebind(&self.tags, &later.tags), birth: self.birth.min(later.birth) }
    }
}

fn rebind(earlier: &Tags, later: &Tags) -> Tags {
    let kept = earlier.iter().filter(|(tag, _)| *tag == UNTAGGED || later.iter().all(|(other, _)| other != tag));
    kept.chain(later).cloned().collect()
}

pub fn shares_event(left: &Tags, right: &Tags) -> bool {
    left.iter().any(|(x, a)| right.iter().any(|(y, b)| Rc::ptr_eq(a, b) && *x != UNTAGGED && *y != UNTAGGED))
}

/// What a parent keeps for one of its children.
#[derive(Clone, Default)]
struct Baggage {
    /// Under `->`: the match of the steps before.
    before: Option<Match>,
    /// After `=>`: the events of the step just before.
    causes: Vec<Rc<Event>>,
    /// Under `every-distinct`: the keys passed on, each with the time when it is new again.
    seen: Vec<(String, Option<i64>)>,
}

struct Started<'p> {
    pattern: &'p Pattern,
    parent: Option<usize>,
    /// Which operand of the parent this is a copy of.
    operand: usize,
    baggage: Baggage,
    /// The tags bound before it started.
    scope: Tags,
    /// Its filters take only events that all of these have caused.
    causes: Vec<Rc<Event>>,
    running: bool,
    /// Those still running, oldest first.
    children: Vec<usize>,
    deadline: Option<i64>,
    /// The matches that came from below, each with its operand. `and`, `withinmax` and repeats keep them.
    remembered: Vec<(usize, Match)>,
    /// Of an `or`: the operands that have failed.
    failures: usize,
    /// Of a repeat.
    low: Option<i64>,
    high: Option<i64>,
}

pub struct Tree<'p> {
    copies: Vec<Started<'p>>,
    matches: Vec<Match>,
    /// How many more copies and matches there may be before the case is given up.
    work_left: usize,
}

impl<'p> Tree<'p> {
    pub fn new(pattern: &'p Pattern, work_max: usize, world: &World) -> Self {
        let mut tree = Tree { copies: Vec::new(), matches: Vec::new(), work_left: work_max };
        tree.start(pattern, None, 0, Baggage::default(), world);
        // A match made while the statement starts gives no row.
        tree.matches.clear();
        tree
    }

    pub fn is_too_large(&self) -> bool {
        self.work_left == 0
    }

    /// The filters that this event passes, in tree order.
    pub fn filters_passed(&self, event: &Rc<Event>, world: &World) -> Vec<usize> {
        self.select(|copy| {
            matches!(copy.pattern, Pattern::Filter(it) if world.scope(&copy.scope).passes(it, event))
                && copy.causes.iter().all(|cause| world.history.causes(cause, event))
        })
    }

    pub fn next_deadline(&self) -> Option<i64> {
        self.select(|copy| copy.deadline.is_some()).into_iter().filter_map(|id| self.copies[id].deadline).min()
    }

    /// The timers that are due: guards first, and each lot in tree order.
    pub fn timers_due(&self, now: i64) -> Vec<usize> {
        let mut due = self.select(|copy| copy.deadline.is_some_and(|deadline| deadline <= now));
        due.sort_by_key(|&id| !matches!(self.copies[id].pattern, Pattern::Within { .. }));
        due
    }

    /// Fires these filters or timers, and gives the pattern's matches in the order of their rows.
    pub fn fire(&mut self, ready: &[usize], event: Option<&Rc<Event>>, world: &World) -> Vec<Match> {
        for &id in ready {
            let tags = match self.copies[id].pattern {
                Pattern::Filter(filter) => filter.tag.or(Some(UNTAGGED)).zip(event.cloned()).into_iter().collect(),
                Pattern::Interval(_) | Pattern::At(_) => Vec::new(),
                _ => {
                    self.fail(id, world);
                    continue;
                }
            };
            self.report(id, Match { tags, birth: world.step }, true, world);
        }
        self.matches.sort_by_key(|found| found.birth);
        std::mem::take(&mut self.matches)
    }

    /// Fails the copies that hold any of these events.
    pub fn discard_partials(&mut self, consumed: &Tags, world: &World) {
        let mut holders = Vec::new();
        let mut pending = vec![0];
        while let Some(id) = pending.pop() {
            let copy = &self.copies[id];
            let collects = matches!(copy.pattern, Pattern::And(_) | Pattern::Independent(_) | Pattern::Repeat { .. });
            let collected = collects && copy.remembered.iter().any(|(_, found)| shares_event(&found.tags, consumed));
            if collected || shares_event(&copy.scope, consumed) {
                holders.push(id);
            } else if !matches!(copy.pattern, Pattern::Not(_)) {
                pending.extend(self.children_in_order(id).into_iter().rev());
            }
        }
        holders.into_iter().for_each(|id| self.fail(id, world));
    }

    fn select(&self, wanted: impl Fn(&Started) -> bool) -> Vec<usize> {
        let mut found = Vec::new();
        let mut pending = if self.copies[0].running { vec![0] } else { Vec::new() };
        while let Some(id) = pending.pop() {
            if wanted(&self.copies[id]) {
                found.push(id);
            }
            pending.extend(self.children_in_order(id).into_iter().rev());
        }
        found
    }

    fn children_in_order(&self, id: usize) -> Vec<usize> {
        let mut children = self.copies[id].children.clone();
        match self.copies[id].pattern {
            Pattern::FollowedBy(_) | Pattern::Repeat { .. } => {
                children.sort_by_key(|&child| std::cmp::Reverse(self.copies[child].operand));
            }
            Pattern::And(_) | Pattern::Independent(_) | Pattern::Or(_) => {
                children.sort_by_key(|&child| !self.is_not(child))
            }
            _ => {}
        }
        children
    }

    fn is_not(&self, id: usize) -> bool {
        matches!(self.copies[id].pattern, Pattern::Not(_))
    }

    fn start_operand(&mut self, parent: usize, operand: usize, baggage: Baggage, world: &World) {
        if self.copies[parent].running && !self.is_too_large() {
            self.start(self.copies[parent].pattern.operands()[operand], Some(parent), operand, baggage, world);
        }
    }

    fn start(&mut self, pattern: &'p Pattern, parent: Option<usize>, operand: usize, baggage: Baggage, world: &World) {
        let id = self.copies.len();
        let outer = parent.map_or(Vec::new(), |parent| self.copies[parent].scope.clone());
        let scope = baggage.before.as_ref().map_or(outer.clone(), |before| rebind(&outer, &before.tags));
        let inherited = parent.map_or(&[][..], |parent| &self.copies[parent].causes);
        let causes = [inherited, if matches!(pattern, Pattern::Caused(_)) { &baggage.causes } else { &[] }].concat();
        let deadline = match pattern {
            Pattern::Interval(period) | Pattern::Within { period, .. } => world.scope(&scope).deadline(period),
            // The fraction of a second carries over.
            Pattern::At(seconds) => Some(world.now + (seconds - world.now / SECOND % seconds) * SECOND),
            _ => None,
        };
        let bound = |bound: Option<&Expr>| bound.and_then(|bound| world.scope(&scope).eval(bound).whole());
        let (low, high) = match pattern {
            Pattern::Repeat { bounds: Bounds::Exactly(count), .. } => (bound(Some(count)), bound(Some(count))),
            Pattern::Repeat { bounds: Bounds::Range(low, high), .. } => (bound(low.as_ref()), bound(high.as_ref())),
            _ => (None, None),
        };
        self.work_left = self.work_left.saturating_sub(1);
        self.copies.push(Started {
            pattern,
            parent,
            operand,
            baggage,
            scope,
            causes,
            running: true,
            children: Vec::new(),
            deadline,
            remembered: Vec::new(),
            failures: 0,
            low,
            high,
        });
        if let Some(parent) = parent {
            self.copies[parent].children.push(id);
        }
        let operands = match pattern {
            Pattern::FollowedBy(_) => vec![0],
            Pattern::Repeat { until, .. } => {
                let repeated = high.is_none_or(|high| high > 0).then_some(REPEATED);
                until.as_ref().map(|_| UNTIL).into_iter().chain(repeated).collect()
            }
            _ => (0..pattern.operands().len()).collect(),
        };
        for operand in operands {
            self.start_operand(id, operand, Baggage::default(), world);
        }
        if self.is_not(id) {
            self.report(id, Match::EMPTY, false, world);
        }
    }

    fn stop(&mut self, id: usize) {
        self.copies[id].running = false;
        for child in std::mem::take(&mut self.copies[id].children) {
            self.stop(child);
        }
        if let Some(parent) = self.copies[id].parent {
            self.copies[parent].children.retain(|&child| child != id);
        }
    }

    /// Copy `id` fails.
    fn fail(&mut self, id: usize, world: &World) {
        if !self.copies[id].running {
            return;
        }
        self.stop(id);
        let Some(parent) = self.copies[id].parent else { return };
        match self.copies[parent].pattern {
            Pattern::Not(_) => {}
            Pattern::Every(_) | Pattern::EveryDistinct { .. } => {
                self.start_operand(parent, 0, Baggage::default(), world);
            }
            Pattern::FollowedBy(_) if !self.copies[parent].children.is_empty() => {}
            Pattern::Or(operands) if self.copies[parent].failures + 1 < operands.len() => {
                self.copies[parent].failures += 1;
            }
            _ => self.fail(parent, world),
        }
    }

    /// Copy `id` has a match.
    fn report(&mut self, id: usize, found: Match, last: bool, world: &World) {
        self.work_left = self.work_left.saturating_sub(1);
        if !self.copies[id].running || self.is_too_large() {
            return;
        }
        if last {
            self.stop(id);
        }
        let Some(parent) = self.copies[id].parent else { return self.matches.push(found) };
        let operand = self.copies[id].operand;
        let visible = rebind(&self.copies[parent].scope, &found.tags);
        match self.copies[parent].pattern {
            Pattern::Filter(_) | Pattern::Interval(_) | Pattern::At(_) => unreachable!("a leaf has no children"),
            Pattern::Or(_) | Pattern::Caused(_) => self.report(parent, found, last, world),
            Pattern::Not(_) if last => self.fail(parent, world),
            Pattern::Not(_) => {}
            Pattern::While { test, .. } if world.scope(&visible).holds(test) => self.report(parent, found, last, world),
            Pattern::While { .. } => self.fail(parent, world),
            Pattern::Within { max, .. } if *max == Some(self.copies[parent].remembered.len()) => {
                self.fail(parent, world)
            }
            Pattern::Within { .. } => {
                self.copies[parent].remembered.push((operand, found.clone()));
                self.report(parent, found, last, world);
            }
            Pattern::Every(_) => {
                self.start_operand(parent, 0, Baggage::default(), world);
                self.report(parent, found, false, world);
            }
            Pattern::EveryDistinct { keys, expiry, .. } => {
                let key = world.scope(&visible).group(keys);
                let seen = &mut self.copies[id].baggage.seen;
                seen.retain(|(_, until)| until.is_none_or(|until| until > world.now));
                let is_new = seen.iter().all(|(known, _)| *known != key);
                if is_new {
                    seen.push((key, expiry.as_ref().and_then(|period| world.scope(&[]).deadline(period))));
                }
                self.start_operand(parent, 0, self.copies[id].baggage.clone(), world);
                if is_new {
                    self.report(parent, found, false, world);
                }
            }
            Pattern::FollowedBy(steps) => {
                let so_far = self.copies[id].baggage.before.as_ref().unwrap_or(&Match::EMPTY).then(&found);
                match steps.get(operand + 1) {
                    None => self.report(parent, so_far, self.copies[parent].children.is_empty(), world),
                    Some((Some(limit), _)) if self.is_full(parent, operand + 1, limit, world) => {}
                    Some(_) => {
                        let baggage = Baggage { before: Some(so_far), causes: events(&found.tags), seen: Vec::new() };
                        self.start_operand(parent, operand + 1, baggage, world);
                    }
                }
            }
            Pattern::And(operands) | Pattern::Independent(operands) => {
                self.pair(parent, operands.len(), operand, found, world)
            }
            Pattern::Repeat { .. } => self.collect(parent, id, found, last, world),
        }
    }

    fn is_full(&self, chain: usize, step: usize, limit: &Expr, world: &World) -> bool {
        let running = self.copies[chain].children.iter().filter(|&&child| self.copies[child].operand == step).count();
        world.scope(&[]).eval(limit).whole().is_some_and(|limit| limit >= 0 && running as i64 >= limit)
    }

    /// Pairs a new match of one operand of an `and` with the remembered matches of the others.
    fn pair(&mut self, and: usize, operands: usize, operand: usize, found: Match, world: &World) {
        let must_be_independent = matches!(self.copies[and].pattern, Pattern::Independent(_));
        let are_apart = |a: &Match, b: &Match| {
            !must_be_independent
                || a.tags.iter().all(|(_, a)| b.tags.iter().all(|(_, b)| world.history.are_independent(a, b)))
        };
        // Each with whether it is kept.
        let mut pairs = vec![(Match::EMPTY, true)];
        for other in 0..operands {
            let remembered = self.copies[and].remembered.iter().filter(|(from, _)| *from == other).map(|(_, it)| it);
            let choices: Vec<&Match> = if other == operand { vec![&found] } else { remembered.collect() };
            let longer = pairs.iter().flat_map(|(pair, is_kept)| {
                choices.iter().map(|choice| (pair.then(choice), *is_kept && are_apart(pair, choice)))
            });
            pairs = longer.take(self.work_left).collect();
        }
        // A match that nothing can pair with later is not kept, which `discard_partials` can tell.
        if pairs.is_empty() || self.copies[and].children.iter().any(|&child| self.copies[child].operand != operand) {
            self.copies[and].remembered.push((operand, found));
        }
        let ends = self.copies[and].children.iter().all(|&child| self.is_not(child));
        let count = pairs.len();
        for (index, (pair, is_kept)) in pairs.into_iter().enumerate() {
            match (is_kept, ends && index + 1 == count) {
                (true, last) => self.report(and, pair, last, world),
                (false, true) => self.fail(and, world),
                (false, false) => {}
            }
        }
    }

    fn collect(&mut self, repeat: usize, child: usize, found: Match, last: bool, world: &World) {
        let operand = self.copies[child].operand;
        self.copies[repeat].remembered.push((operand, found));
        let Started { remembered, low, high, .. } = &self.copies[repeat];
        let rounds = remembered.iter().filter(|(from, _)| *from == REPEATED).count() as i64;
        let is_full = *high == Some(rounds);
        if operand == UNTIL && low.is_some_and(|low| rounds < low) {
            self.fail(repeat, world);
        } else if operand == UNTIL || (is_full && low == high) {
            let tags = remembered.iter().flat_map(|(_, round)| round.tags.clone()).collect();
            let birth = remembered.iter().fold(u64::MAX, |birth, (_, round)| birth.min(round.birth));
            self.report(repeat, Match { tags, birth }, true, world);
        } else if is_full {
            self.stop(child);
        } else if last {
            self.start_operand(repeat, REPEATED, Baggage::default(), world);
        }
    }
}

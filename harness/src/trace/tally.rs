//! Counts what becomes of one rule's partial matches, and keeps its nearest misses.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;

use followby_kernel::observer::{Clause, Verdict};
use followby_kernel::tables::{Check, Part};

use super::focus::{Focus, Marks};
use super::funnel::{Ending, EndingKind, Funnel, Step};
use super::graph::Graph;
use super::misses::{Distance, Miss, Near, Nearest, Rank};
use super::outline::{Cause, Tree};
use super::story::Shown;

/// Each event is tried on the filters of so many copies that wait at one step, and of so many that have ended.
const WATCHED_MAX: usize = 64;
const MEMBERS_SHOWN_MAX: usize = 4;

/// What every tally can see.
pub struct Scene<'a> {
    pub graph: Graph,
    pub focus: &'a Focus,
    /// The serial of the latest event, and its time.
    pub latest: u64,
    pub time: i64,
}

impl Scene<'_> {
    fn latest_event(&self) -> Option<Rc<Shown>> {
        self.graph.shown(self.latest).cloned()
    }

    fn events(&self, serials: &[u64]) -> Vec<Rc<Shown>> {
        let events = self.graph.unfold(serials, false).filter_map(|serial| self.graph.shown(serial).cloned());
        events.take(MEMBERS_SHOWN_MAX).collect::<Vec<_>>().into_iter().rev().collect()
    }

    pub fn takes_latest(&self) -> bool {
        self.focus.takes(self.graph.marks(&[self.latest]), self.time, self.time)
    }
}

/// A copy of a step.
struct Copy {
    step: usize,
    since: i64,
    members: Vec<u64>,
    marks: Marks,
    watch: Option<usize>,
}

struct Watch {
    node: u32,
    miss: Miss,
    /// It has no event yet, so the focus goes by the event that is tried.
    is_first: bool,
}

#[derive(Default)]
struct Counts {
    node: u32,
    passed: u64,
    endings: BTreeMap<Cause, u64>,
    watched: usize,
}

/// The events that were tried on a step that no copy waits at.
struct Trials<'a> {
    part: &'a Part,
    passed: u64,
    /// For each check, those that failed it first.
    failed: Vec<u64>,
}

/// Where the readings that come next belong.
#[derive(Clone, Copy)]
enum Reading {
    Watch(usize),
    Miss(usize),
}

pub struct Tally<'a> {
    pub tree: Tree<'a>,
    pub funnel: Funnel,
    /// Without the filter that starts the rule.
    steps: Vec<Counts>,
    step_of_node: HashMap<u32, usize>,
    /// The filter that starts the rule, and then each variable of a `match_recognize`.
    trials: Vec<Trials<'a>>,
    /// For each check of each clause.
    refused: [Vec<u64>; 2],
    drops: BTreeMap<u32, u64>,
    copies: HashMap<u32, Copy>,
    pub cause: Cause,
    /// The copy that last passed its step was in focus.
    is_moving: bool,
    watches: HashMap<usize, Watch>,
    ended_watches: VecDeque<usize>,
    nearest: Nearest,
    reading: Option<Reading>,
}

impl<'a> Tally<'a> {
    pub fn new(tree: Tree<'a>, rule: usize, misses: usize) -> Self {
        let (nodes, outline) = (tree.steps(), tree.outline);
        let variables = outline.parts.iter().filter(|part| part.name.is_some());
        Self {
            funnel: Funnel { rule, absences: tree.absences(), ..Funnel::default() },
            steps: nodes.iter().map(|&node| Counts { node, ..Counts::default() }).collect(),
            step_of_node: nodes.into_iter().zip(0..).collect(),
            trials: outline
                .start
                .iter()
                .chain(variables)
                .map(|part| Trials { part, passed: 0, failed: vec![0; part.checks.len()] })
                .collect(),
            refused: outline.clauses.each_ref().map(|checks| vec![0; checks.len()]),
            drops: BTreeMap::new(),
            copies: HashMap::new(),
            cause: Cause::Outside,
            is_moving: false,
            watches: HashMap::new(),
            ended_watches: VecDeque::new(),
            nearest: Nearest { misses: Vec::new(), most: misses },
            reading: None,
            tree,
        }
    }

    /// A step's place in the funnel.
    fn place(&self, step: usize) -> usize {
        step + self.trials.len()
    }

    fn miss(&self, scene: &Scene<'_>, copy: &Copy) -> Miss {
        let (step, members) = (self.place(copy.step), scene.events(&copy.members));
        Miss { step, members, since: copy.since, ending: None, ended_by: None, near: None }
    }

    /// Says whether the copy is to be watched, under this ticket.
    pub fn began(
        &mut self,
        scene: &Scene<'_>,
        [node, frame]: [u32; 2],
        since: i64,
        members: Vec<u64>,
        ticket: usize,
    ) -> bool {
        let Some(&step) = self.step_of_node.get(&node) else { return false };
        let mut copy = Copy { step, since, marks: scene.graph.marks(&members), members, watch: None };
        let is_filter = self.tree.outline.parts[node as usize].event_type.is_some();
        let is_first = copy.members.is_empty();
        if self.nearest.most > 0 && is_filter && (is_first || scene.focus.takes(copy.marks, since, i64::MAX)) {
            if self.steps[step].watched < WATCHED_MAX {
                self.watches.insert(ticket, Watch { node, miss: self.miss(scene, &copy), is_first });
                self.steps[step].watched += 1;
                copy.watch = Some(ticket);
            } else {
                self.funnel.unwatched += 1;
            }
        }
        let is_watched = copy.watch.is_some();
        self.copies.insert(frame, copy);
        is_watched
    }

    /// Takes a copy's watch from it.
    fn unwatch(&mut self, copy: &Copy) -> Option<(usize, Watch)> {
        self.steps[copy.step].watched -= usize::from(copy.watch.is_some());
        self.watches.remove_entry(&copy.watch?)
    }

    pub fn matched(&mut self, scene: &Scene<'_>, node: u32, frame: u32, time: i64) {
        if let Some(copy) = self.copies.remove(&frame) {
            let own = if self.tree.is_event(self.cause) { scene.graph.marks(&[scene.latest]) } else { 0 };
            self.is_moving = scene.focus.takes(copy.marks | own, copy.since, time);
            self.steps[copy.step].passed += u64::from(self.is_moving);
            self.unwatch(&copy);
        }
        self.funnel.matches +=
            u64::from((self.is_moving || !scene.focus.is_narrow()) && self.tree.root() == Some(node));
    }

    pub fn stopped(&mut self, scene: &Scene<'_>, frame: u32, time: i64) {
        let Some(copy) = self.copies.remove(&frame) else { return };
        let watch = self.unwatch(&copy);
        if !scene.focus.takes(copy.marks, copy.since, time) {
            return;
        }
        *self.steps[copy.step].endings.entry(self.cause).or_default() += 1;
        let rank = Rank::new(self.place(copy.step), None, Some(time.saturating_sub(copy.since)));
        if watch.is_none() && !self.nearest.wants(rank) {
            return;
        }
        let (kind, text) = self.tree.ending(self.steps[copy.step].node, self.cause);
        // The match went on without it.
        if matches!(kind, EndingKind::Or | EndingKind::Needless | EndingKind::Until) {
            return;
        }
        let ending = Some((Ending { kind, text, count: 1 }, time));
        let ended_by = self.tree.is_event(self.cause).then(|| scene.latest_event()).flatten();
        let Some((ticket, watch)) = watch else {
            self.nearest.offer(Miss { ending, ended_by, ..self.miss(scene, &copy) });
            return;
        };
        self.watches.insert(ticket, Watch { miss: Miss { ending, ended_by, ..watch.miss }, ..watch });
        self.ended_watches.push_back(ticket);
        if self.ended_watches.len() > WATCHED_MAX {
            let oldest = self.ended_watches.pop_front().and_then(|ticket| self.watches.remove(&ticket));
            oldest.into_iter().for_each(|watch| _ = self.nearest.offer(watch.miss));
        }
    }

    pub fn keeps(&self, ticket: usize) -> bool {
        self.watches.contains_key(&ticket)
    }

    pub fn dropped(&mut self, scene: &Scene<'_>, node: u32, time: i64, members: &[u64]) {
        self.cause = Cause::Drop(node);
        if !scene.focus.takes(scene.graph.marks(members), time, time) {
            return;
        }
        *self.drops.entry(node).or_default() += 1;
        let step = self.place(self.tree.steps_within(node));
        if self.nearest.wants(Rank::new(step, None, Some(0))) {
            let (kind, text) = self.tree.drop_of(node);
            let (members, ending) = (scene.events(members), Some((Ending { kind, text, count: 1 }, time)));
            self.nearest.offer(Miss { step, members, since: time, ending, ended_by: None, near: None });
        }
    }

    /// This and the next two say whether readings are wanted.
    pub fn tried(&mut self, scene: &Scene<'_>, step: usize, members: &[u64], failures: &[Verdict]) -> bool {
        let (trials, marks) = (&mut self.trials[step], scene.graph.marks(members) | scene.graph.marks(&[scene.latest]));
        let is_taken = scene.focus.takes(marks, scene.time, scene.time);
        let Some(first) = failures.first().filter(|_| is_taken) else {
            trials.passed += u64::from(is_taken);
            return false;
        };
        trials.failed[first.check] += 1;
        let (checks, mut kept) = (&trials.part.checks, None);
        let distance = Distance::of(checks, failures);
        if self.nearest.wants(Rank::new(step, Some(distance), None)) {
            let (members, near) =
                (scene.events(members), Some(Near::new(scene.latest_event(), checks, failures, distance)));
            kept = self.nearest.offer(Miss { step, members, since: scene.time, ending: None, ended_by: None, near });
        }
        self.reading = kept.map(Reading::Miss);
        kept.is_some()
    }

    pub fn watch_examined(&mut self, scene: &Scene<'_>, ticket: usize, failures: &[Verdict]) -> bool {
        let Some(Watch { node, miss, is_first }) = self.watches.get_mut(&ticket) else { return false };
        let checks = &self.tree.outline.parts[*node as usize].checks;
        let distance = match &miss.ending {
            Some((_, end)) if failures.is_empty() => Distance(0, 0, scene.time.saturating_sub(*end) as f64),
            None if !failures.is_empty() && (!*is_first || scene.takes_latest()) => Distance::of(checks, failures),
            _ => return false,
        };
        // An event that is about something else is near only if that is all that is wrong with it.
        let is_nearer =
            miss.near.as_ref().is_none_or(|near| distance < near.distance) && (distance.0 == 0 || distance.1 == 1);
        if is_nearer {
            miss.near = Some(Near::new(scene.latest_event(), checks, failures, distance));
            self.reading = Some(Reading::Watch(ticket));
        }
        is_nearer
    }

    pub fn row_examined(
        &mut self,
        scene: &Scene<'_>,
        (clause, time, members): (Clause, i64, &[u64]),
        failures: &[Verdict],
    ) -> bool {
        let Some(first) = failures.first().filter(|_| scene.focus.takes(scene.graph.marks(members), time, time)) else {
            return false;
        };
        self.refused[clause as usize][first.check] += 1;
        let checks = &self.tree.outline.clauses[clause as usize];
        let distance = Distance::of(checks, failures);
        // It got further than any partial match, of whichever source.
        let step = usize::MAX - 1 + clause as usize;
        self.reading = self
            .nearest
            .wants(Rank::new(step, Some(distance), Some(0)))
            .then(|| {
                let ending =
                    Some((Ending { kind: kind_of(clause), text: checks[first.check].text.clone(), count: 1 }, time));
                let near = Some(Near::new(None, checks, failures, distance));
                let miss = Miss { step, members: scene.events(members), since: time, ending, ended_by: None, near };
                self.nearest.offer(miss).map(Reading::Miss)
            })
            .flatten();
        self.reading.is_some()
    }

    pub fn read(&mut self, value: String) {
        let miss = match self.reading {
            Some(Reading::Watch(ticket)) => self.watches.get_mut(&ticket).map(|watch| &mut watch.miss),
            Some(Reading::Miss(place)) => self.nearest.misses.get_mut(place),
            None => None,
        };
        if let Some(near) = miss.and_then(|miss| miss.near.as_mut()) {
            near.read(value);
        }
    }

    pub fn finish(mut self, scene: &Scene<'_>) -> Funnel {
        let mut waiting = vec![0; self.steps.len()];
        let mut copies: Vec<Copy> = std::mem::take(&mut self.copies).into_values().collect();
        copies.sort_unstable_by(|a, b| (a.since, a.step, &a.members).cmp(&(b.since, b.step, &b.members)));
        let ended = std::mem::take(&mut self.ended_watches).into_iter().filter_map(|it| self.watches.remove(&it));
        ended.for_each(|watch| _ = self.nearest.offer(watch.miss));
        for copy in copies {
            let is_taken = scene.focus.takes(copy.marks, copy.since, i64::MAX);
            waiting[copy.step] += u64::from(is_taken);
            let watched = self.unwatch(&copy).map(|(_, watch)| watch.miss).filter(|miss| miss.near.is_some());
            if watched.is_some() || is_taken && !copy.members.is_empty() {
                self.nearest.offer(watched.unwrap_or_else(|| self.miss(scene, &copy)));
            }
        }

        let (tree, mut funnel) = (&self.tree, self.funnel);
        let by_check = |kind, checks: &[Check], counts: &[u64]| {
            checks.iter().zip(counts).map(|(check, &count)| ((kind, check.text.clone()), count)).collect::<Vec<_>>()
        };
        for Trials { part, passed, failed } in &self.trials {
            let endings = endings(by_check(EndingKind::Filter, &part.checks, failed));
            let text = match (&part.name, tree.quote(part.span[0] as usize..part.span[1] as usize)) {
                (Some(name), test) if test.is_empty() => name.clone(),
                (Some(name), test) => format!("{name} as {test}"),
                (None, filter) => filter,
            };
            funnel.steps.push(Step { is_start: true, ..step(text, *passed, 0, endings) });
            funnel.matches += if tree.root().is_none() { *passed } else { 0 };
        }
        for (counts, waiting) in self.steps.iter().zip(waiting) {
            let ended = counts.endings.iter().map(|(&cause, &count)| (tree.ending(counts.node, cause), count));
            funnel.steps.push(step(tree.text(counts.node), counts.passed, waiting, endings(ended)));
        }
        let refused = [Clause::Where, Clause::Having].into_iter().flat_map(|clause| {
            by_check(kind_of(clause), &tree.outline.clauses[clause as usize], &self.refused[clause as usize])
        });
        funnel.drops = endings(self.drops.iter().map(|(&node, &count)| (tree.drop_of(node), count)).chain(refused));
        Funnel { misses: self.nearest.misses, ..funnel }
    }
}

fn kind_of(clause: Clause) -> EndingKind {
    if clause == Clause::Where { EndingKind::Where } else { EndingKind::Having }
}

fn step(text: String, passed: u64, waiting: u64, endings: Vec<Ending>) -> Step {
    let reached = passed + waiting + endings.iter().map(|ending| ending.count).sum::<u64>();
    Step { text, is_start: false, reached, passed, waiting, endings }
}

/// Sums those that read the same, and puts the commonest first.
fn endings(counted: impl IntoIterator<Item = ((EndingKind, String), u64)>) -> Vec<Ending> {
    let mut sums = BTreeMap::new();
    counted.into_iter().filter(|(_, count)| *count > 0).for_each(|(key, count)| *sums.entry(key).or_insert(0) += count);
    let mut endings: Vec<Ending> = sums.into_iter().map(|((kind, text), count)| Ending { kind, text, count }).collect();
    endings.sort_by_key(|ending| std::cmp::Reverse(ending.count));
    endings
}

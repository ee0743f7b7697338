//! Which engine runs which statements, on which thread, and which events it sees.
//!
//! Groups whose keys agree share a *lane*, which has an engine on every thread, and gives each event to one of them.
//! The groups that run whole are spread over the threads, and their engines see every event.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;

use followby_kernel::tables::Split;
use followby_kernel::{EventType, Layout, Place, Program};

use crate::fields::Form;

/// Each lane classifies every event again, so past this many, a group with yet another key runs whole.
const LANES_MAX: usize = 4;

/// How a rule's work can be shared out between threads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement<'p> {
    /// By the value of one field of each of these types. Events of the other types may go to any thread.
    Sharded(Vec<(EventType, usize)>),
    /// One thread must see all its events. The reason is for people, and its wording may change in any version.
    Whole(&'p str),
}

/// What the compiler has proved of the rule at this position in [`Program::rules`].
///
/// # Panics
/// If the program has no such rule.
pub fn placement(program: &Program, rule: usize) -> Placement<'_> {
    let mut groups = program.tables().groups.iter();
    let group = groups.find(|group| group.statements.binary_search(&(rule as u32)).is_ok());
    match &group.expect("the rule is not one of this program's").split {
        Split::Whole { reason } => Placement::Whole(reason),
        Split::Keyed { keys, .. } => {
            let types: Vec<EventType> = program.event_types().collect();
            Placement::Sharded(keys.iter().map(|key| (types[key.event_type as usize], key.field as usize)).collect())
        }
    }
}

pub(crate) struct Lane {
    /// For each event type.
    pub keys: Vec<Option<Place>>,
    /// Its shards among the parts of a block.
    pub parts: Range<usize>,
    pub numbers_each_event: bool,
    /// Events with no key are spread over so many of its shards.
    pub spread: u32,
}

/// One engine's place.
pub(crate) struct Seat {
    pub worker: usize,
    pub part: usize,
    /// For each rule.
    pub runs: Vec<bool>,
}

pub struct Plan {
    pub(crate) program: Program,
    pub(crate) types: Vec<EventType>,
    pub(crate) forms: Vec<Form>,
    pub(crate) lanes: Vec<Lane>,
    pub(crate) seats: Vec<Seat>,
    pub(crate) workers: usize,
}

#[derive(Default)]
struct Draft {
    keys: BTreeMap<u32, u32>,
    statements: Vec<u32>,
    numbers_each_event: bool,
}

impl Plan {
    /// `needed` leaves rules out, and `layouts` has one for each of the program's types.
    pub fn new(program: &Program, workers: NonZeroUsize, needed: &[bool], layouts: Vec<Layout>) -> Self {
        let workers = workers.get();
        let (mut drafts, mut whole) = (Vec::<Draft>::new(), vec![Vec::new(); workers]);
        for group in &program.tables().groups {
            let statements = group.statements.iter().filter(|&&statement| needed[statement as usize]);
            if statements.clone().next().is_none() {
                continue;
            }
            if let (Split::Keyed { keys, numbers_each_event }, 2..) = (&group.split, workers) {
                let agrees = |draft: &Draft| {
                    keys.iter().all(|key| draft.keys.get(&key.event_type).is_none_or(|&it| it == key.field))
                };
                let lane = drafts.iter().position(agrees).unwrap_or(drafts.len());
                if lane < LANES_MAX {
                    drafts.resize_with(drafts.len().max(lane + 1), Draft::default);
                    drafts[lane].keys.extend(keys.iter().map(|key| (key.event_type, key.field)));
                    drafts[lane].statements.extend(statements);
                    drafts[lane].numbers_each_event |= numbers_each_event;
                    continue;
                }
            }
            // The first worker also merges, so it comes last.
            whole.iter_mut().rev().min_by_key(|own| own.len()).expect("there is a worker").extend(statements);
        }

        let runs = |statements: &[u32]| {
            let mut runs = vec![false; needed.len()];
            statements.iter().for_each(|&statement| runs[statement as usize] = true);
            runs
        };
        let (mut lanes, mut seats) = (Vec::new(), Vec::new());
        for Draft { keys, statements, numbers_each_event } in drafts {
            let first = lanes.len() * workers;
            seats.extend((0..workers).map(|worker| Seat { worker, part: first + worker, runs: runs(&statements) }));
            let key = |(ty, layout): (u32, &Layout)| keys.get(&ty).map(|&field| layout.fields[field as usize]);
            let keys = (0..).zip(&layouts).map(key).collect();
            lanes.push(Lane { keys, parts: first..first + workers, numbers_each_event, spread: workers as u32 });
        }
        let part = lanes.len() * workers;
        let busy = whole.iter().enumerate().filter(|(_, own)| !own.is_empty());
        seats.extend(busy.map(|(worker, own)| Seat { worker, part, runs: runs(own) }));
        if seats.is_empty() {
            // Even with no rule, there are events to count and a clock to keep.
            seats.push(Seat { worker: 0, part, runs: runs(&[]) });
        }
        if seats.last().is_some_and(|seat| seat.part == part) {
            let keys = vec![None; layouts.len()];
            lanes.push(Lane { keys, parts: part..part + 1, numbers_each_event: false, spread: 1 });
        }
        let (types, forms) = (program.event_types().collect(), layouts.into_iter().map(Form::new).collect());
        Self { program: program.clone(), types, forms, lanes, seats, workers }
    }

    /// One worker's share, for a process that reads the input by itself.
    ///
    /// Two such processes need not cut their blocks alike, so the events with no key all go to the first worker.
    pub(crate) fn alone(mut self, worker: usize) -> Self {
        self.seats.retain_mut(|seat| std::mem::take(&mut seat.worker) == worker);
        if self.seats.is_empty() {
            self.seats.push(Seat { worker: 0, part: 0, runs: vec![false; self.program.rules().len()] });
        }
        self.lanes.iter_mut().for_each(|lane| lane.spread = 1);
        Self { workers: 1, ..self }
    }

    /// Whether several engines run the rule, each on its own events.
    pub fn shares_out(&self, rule: usize) -> bool {
        self.seats.iter().filter(|seat| seat.runs[rule]).count() > 1
    }

    pub fn native_layouts(program: &Program) -> Vec<Layout> {
        program.event_types().map(|ty| Layout::native(program.schema(ty))).collect()
    }

    pub fn engines(&self) -> usize {
        self.seats.len()
    }

    /// The worker with the only engine, if there is nothing to share out.
    pub fn sole_worker(&self) -> Option<usize> {
        (self.seats.len() == 1).then(|| self.seats[0].worker)
    }

    pub fn workers(&self) -> usize {
        self.workers
    }
}

//! Why a row was given: its members, through each `insert into`, and the causes behind them.

use std::collections::{BinaryHeap, HashSet};
use std::rc::Rc;

use super::graph::{Graph, Node};
use super::provenance::{Origins, OwnedId};

/// How much of a story is told: the members of one event, those of all, the causes, and the roots.
const MEMBERS_MAX: usize = 8;
const BRANCHES_MAX: usize = 48;
const CAUSES_MAX: usize = 12;
const ROOTS_MAX: usize = 8;

/// Each is `None` if it has been forgotten.
type DirectCauses = Vec<Option<Rc<Shown>>>;

/// An event, kept so that it can be shown.
#[derive(Debug)]
pub struct Shown {
    pub serial: u64,
    /// Only an input event has one.
    pub id: Option<OwnedId>,
    pub type_name: Rc<str>,
    pub time: i64,
    /// Each field that isn't null, as `name=value`.
    pub fields: Box<str>,
    pub made_by: Option<usize>,
    /// Beside its members.
    pub(super) causes: Box<[u64]>,
}

#[derive(Debug)]
pub struct Branch {
    pub event: Rc<Shown>,
    /// An earlier branch has its members.
    pub is_repeated: bool,
    pub members: Vec<Branch>,
    /// The members that are left out, which are the earliest.
    pub more: usize,
}

#[derive(Debug)]
pub struct Story {
    /// Its position among the program's rules.
    pub rule: usize,
    pub time: i64,
    pub is_removed: bool,
    /// As the fields of an event.
    pub columns: String,
    pub members: Vec<Branch>,
    pub more_members: usize,
    /// The latest events of its history that have a cause, members too, each with its direct causes. The earliest first.
    pub causes: Vec<(Rc<Shown>, DirectCauses)>,
    pub has_more_causes: bool,
    /// The first few, each with its event unless that is forgotten.
    pub roots: Vec<(OwnedId, Option<Rc<Shown>>)>,
    pub more_roots: usize,
    /// Each input event that it was made from is a root.
    pub is_uncaused: bool,
}

struct Teller<'a> {
    graph: &'a Graph,
    told: HashSet<u64>,
}

impl Teller<'_> {
    /// Also gives how many are left out.
    fn branches(&mut self, members: u64) -> (Vec<Branch>, usize) {
        let all: Vec<u64> = self.graph.unfold(&[members], false).collect();
        let most = MEMBERS_MAX.min(BRANCHES_MAX.saturating_sub(self.told.len()));
        let events: Vec<_> = all.iter().filter_map(|&serial| self.graph.shown(serial)).take(most).collect();
        let are_new: Vec<bool> = events.iter().map(|event| self.told.insert(event.serial)).collect();
        let branch = |(event, is_new): (&&Rc<Shown>, bool)| {
            let (members, more) = match self.graph.node(event.serial) {
                &Node::Inserted(members) if is_new => self.branches(members),
                _ => (Vec::new(), 0),
            };
            Branch { event: Rc::clone(event), is_repeated: !is_new, members, more }
        };
        let branches: Vec<Branch> = events.iter().zip(are_new).rev().map(branch).collect();
        let more = all.len() - branches.len();
        (branches, more)
    }
}

impl Story {
    pub(super) fn new(
        graph: &Graph,
        origins: &Origins,
        (rule, time, is_removed): (usize, i64, bool),
        columns: String,
        members: u64,
    ) -> Self {
        let mut teller = Teller { graph, told: HashSet::new() };
        let (branches, more_members) = teller.branches(members);
        let inputs: Vec<u64> = graph.unfold(&[members], true).collect();
        let roots = origins.roots(&inputs);

        let (mut waiting, mut last, mut causes) = (BinaryHeap::from_iter(teller.told), 0, Vec::new());
        while causes.len() <= CAUSES_MAX
            && let Some(serial) = waiting.pop()
        {
            let is_new = std::mem::replace(&mut last, serial) != serial;
            if let Some(event) = graph.shown(serial).filter(|event| is_new && !event.causes.is_empty()) {
                waiting.extend(&event.causes);
                causes.push((event.clone(), event.causes.iter().map(|&cause| graph.shown(cause).cloned()).collect()));
            }
        }
        let has_more_causes = causes.len() > CAUSES_MAX;
        causes.truncate(CAUSES_MAX);
        causes.reverse();
        let is_uncaused = roots.keys().eq(inputs.iter().rev());
        let more_roots = roots.len().saturating_sub(ROOTS_MAX);
        let roots = roots.into_iter().take(ROOTS_MAX).map(|(serial, id)| (id, graph.shown(serial).cloned())).collect();
        Self {
            rule,
            time,
            is_removed,
            columns,
            members: branches,
            more_members,
            causes,
            has_more_causes,
            roots,
            more_roots,
            is_uncaused,
        }
    }
}

//! The input events that a row was made from, and the roots of their history.
//!
//! An event with few roots has the list of them, which it mostly shares with its cause. So a long chain is not walked
//! for each row, and its roots outlast the horizon.

use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::fmt;
use std::rc::Rc;

use followby_kernel::Id;

use super::graph::{Graph, Window};

const LISTED_ROOTS_MAX: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OwnedId {
    Number(i64),
    Text(Rc<str>),
    /// It lies too far beyond the horizon.
    Forgotten,
}

impl From<Id<'_>> for OwnedId {
    fn from(id: Id<'_>) -> Self {
        match id {
            Id::Number(number) => Self::Number(number),
            Id::Text(text) => Self::Text(text.into()),
            other => Self::Text(other.to_string().into()),
        }
    }
}

impl fmt::Display for OwnedId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.pad(text),
            Self::Forgotten => f.pad("?"),
        }
    }
}

/// Both are in input order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    pub events: Vec<OwnedId>,
    pub roots: Vec<OwnedId>,
}

impl Provenance {
    pub const KEYS: [&str; 2] = ["@events", "@roots"];

    /// The value of each of `KEYS`.
    pub fn to_json(&self) -> [Vec<u8>; 2] {
        [&self.events, &self.roots].map(|ids| {
            let mut out = vec![b'['];
            for (index, id) in ids.iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                let value = match id {
                    OwnedId::Number(number) => followby_kernel::Value::Long(*number),
                    OwnedId::Text(text) => followby_kernel::Value::Text((**text).into()),
                    OwnedId::Forgotten => followby_kernel::Value::Null,
                };
                followby_formats::write_json(&mut out, &value);
            }
            out.push(b']');
            out
        })
    }

    /// Adds `@events` and `@roots` to the JSON line that `out` ends with.
    pub fn add_to_line(&self, out: &mut Vec<u8>) {
        followby_formats::extend_line(out, &Self::KEYS, &self.to_json());
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |ids: &[OwnedId]| ids.iter().map(OwnedId::to_string).collect::<Vec<_>>().join(", ");
        write!(f, "from [{}], roots [{}]", list(&self.events), list(&self.roots))
    }
}

type Root = (u64, OwnedId);

enum Roots {
    /// It is an input event with no cause.
    Own,
    /// In ascending order.
    Listed(Rc<[Root]>),
    /// They are those of these causes.
    OfCauses(Box<[u64]>),
}

struct Entry {
    id: OwnedId,
    roots: Roots,
}

/// Input events with consecutive serials, whose ids are their positions.
struct Run {
    serial: u64,
    position: u64,
    len: u64,
}

pub struct Origins {
    entries: Window<Entry>,
    /// They take less room than entries, and so reach much further back.
    runs: VecDeque<Run>,
    runs_max: usize,
    none: Rc<[Root]>,
}

impl Origins {
    pub fn new(len_max: usize) -> Self {
        Self { entries: Window::new(len_max), runs: VecDeque::new(), runs_max: len_max, none: Rc::new([]) }
    }

    pub fn add_input(&mut self, serial: u64, id: Option<Id<'_>>, position: u64, causes: &[u64]) {
        match self.runs.back_mut() {
            _ if id.is_some() => {}
            Some(run) if (run.serial + run.len, run.position + run.len) == (serial, position) => run.len += 1,
            _ => self.runs.push_back(Run { serial, position, len: 1 }),
        }
        if self.runs.len() > self.runs_max {
            self.runs.pop_front();
        }
        let roots = if causes.is_empty() { Roots::Own } else { self.inherited(causes) };
        self.entries.push(Entry { id: id.map_or(OwnedId::Number(position as i64), OwnedId::from), roots });
    }

    /// An inserted event, or a bundle.
    pub fn add_made(&mut self, causes: &[u64]) {
        let roots = self.inherited(causes);
        self.entries.push(Entry { id: OwnedId::Forgotten, roots });
    }

    pub fn id(&self, serial: u64) -> OwnedId {
        self.entries.get(serial).map(|entry| entry.id.clone()).unwrap_or_else(|| {
            let run = self.runs.partition_point(|run| run.serial <= serial).checked_sub(1).map(|at| &self.runs[at]);
            let run = run.filter(|run| serial - run.serial < run.len);
            run.map_or(OwnedId::Forgotten, |run| OwnedId::Number((run.position + serial - run.serial) as i64))
        })
    }

    /// One that is forgotten is taken for a root.
    fn roots_of(&self, serial: u64) -> &Roots {
        self.entries.get(serial).map_or(&Roots::Own, |entry| &entry.roots)
    }

    fn inherited(&self, causes: &[u64]) -> Roots {
        let (mut widest, mut all) = (&self.none, Vec::new());
        for &cause in causes {
            match self.roots_of(cause) {
                Roots::Own => all.push((cause, self.id(cause))),
                Roots::Listed(roots) if Rc::ptr_eq(roots, widest) => {}
                Roots::Listed(roots) if roots.len() > widest.len() => {
                    all.extend_from_slice(widest);
                    widest = roots;
                }
                Roots::Listed(roots) => all.extend_from_slice(roots),
                Roots::OfCauses(_) => return Roots::OfCauses(causes.into()),
            }
        }
        all.retain(|(root, _)| widest.binary_search_by_key(root, |(known, _)| *known).is_err());
        if all.is_empty() {
            return Roots::Listed(widest.clone());
        }
        all.extend_from_slice(widest);
        all.sort_unstable_by_key(|(root, _)| *root);
        all.dedup_by_key(|(root, _)| *root);
        if all.len() <= LISTED_ROOTS_MAX { Roots::Listed(all.into()) } else { Roots::OfCauses(causes.into()) }
    }

    /// In ascending order.
    pub fn roots(&self, events: &[u64]) -> BTreeMap<u64, OwnedId> {
        let (mut found, mut waiting, mut last) = (BTreeMap::new(), BinaryHeap::from(events.to_vec()), 0);
        while let Some(serial) = waiting.pop() {
            match self.roots_of(serial) {
                _ if std::mem::replace(&mut last, serial) == serial => {}
                Roots::Own => _ = found.entry(serial).or_insert_with(|| self.id(serial)),
                Roots::Listed(roots) => found.extend(roots.iter().cloned()),
                Roots::OfCauses(causes) => waiting.extend(causes),
            }
        }
        found
    }

    pub fn provenance(&self, graph: &Graph, members: u64) -> Provenance {
        let events: Vec<u64> = graph.unfold(&[members], true).collect();
        Provenance {
            events: events.iter().rev().map(|&serial| self.id(serial)).collect(),
            roots: self.roots(&events).into_values().collect(),
        }
    }
}

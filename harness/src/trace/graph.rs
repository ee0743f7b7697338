//! The latest events and bundles, by their serials.

use std::collections::{BinaryHeap, VecDeque};
use std::rc::Rc;

use super::EventRef;
use super::focus::Marks;
use super::story::Shown;

/// A sliding window's rows each have a bundle of all its events. Past so many parts, the oldest large ones are let go.
const LARGE_PARTS_MAX: usize = 1 << 24;
const LARGE: usize = 64;

/// The last so many of a run of items that are numbered from 1.
pub struct Window<T> {
    items: VecDeque<T>,
    first: u64,
    len_max: usize,
}

impl<T> Window<T> {
    pub fn new(len_max: usize) -> Self {
        Self { items: VecDeque::new(), first: 1, len_max }
    }

    /// Gives the item that it lets go.
    pub fn push(&mut self, item: T) -> Option<T> {
        let oldest = (self.items.len() >= self.len_max).then(|| self.items.pop_front()).flatten();
        self.first += u64::from(oldest.is_some());
        self.items.push_back(item);
        oldest
    }

    pub fn get(&self, serial: u64) -> Option<&T> {
        self.items.get(usize::try_from(serial.checked_sub(self.first)?).ok()?)
    }

    fn get_mut(&mut self, serial: u64) -> Option<&mut T> {
        self.items.get_mut(usize::try_from(serial.checked_sub(self.first)?).ok()?)
    }
}

pub enum Node {
    Input,
    /// With the serial of its members, or zero.
    Inserted(u64),
    Bundle(Box<[u64]>),
    Forgotten,
}

struct Entry {
    node: Node,
    marks: Marks,
    shown: Option<Rc<Shown>>,
}

pub struct Graph {
    entries: Window<Entry>,
    /// The large bundles, each with its number of parts.
    large: VecDeque<(u64, usize)>,
    large_parts: usize,
}

impl Graph {
    pub fn new(len_max: usize) -> Self {
        Self { entries: Window::new(len_max), large: VecDeque::new(), large_parts: 0 }
    }

    /// Serials come in order, with no gap.
    pub fn add(&mut self, serial: u64, node: Node, marks: Marks, shown: Option<Rc<Shown>>) {
        if let Node::Bundle(parts) = &node
            && parts.len() > LARGE
        {
            while self.large_parts + parts.len() > LARGE_PARTS_MAX
                && let Some((oldest, len)) = self.large.pop_front()
            {
                self.large_parts -= len;
                self.entries.get_mut(oldest).into_iter().for_each(|entry| entry.node = Node::Forgotten);
            }
            self.large.push_back((serial, parts.len()));
            self.large_parts += parts.len();
        }
        self.entries.push(Entry { node, marks, shown });
    }

    pub fn node(&self, serial: u64) -> &Node {
        self.entries.get(serial).map_or(&Node::Forgotten, |entry| &entry.node)
    }

    pub fn shown(&self, serial: u64) -> Option<&Rc<Shown>> {
        self.entries.get(serial)?.shown.as_ref()
    }

    pub fn marks(&self, serials: &[u64]) -> Marks {
        serials.iter().filter_map(|&serial| self.entries.get(serial)).fold(0, |marks, entry| marks | entry.marks)
    }

    /// Visits what some serials stand for, each once and the latest first. It looks into bundles, and with
    /// `to_inputs` into inserted events too.
    pub fn unfold(&self, serials: &[u64], to_inputs: bool) -> impl Iterator<Item = u64> + use<'_> {
        let (mut waiting, mut last) = (BinaryHeap::from(serials.to_vec()), 0);
        std::iter::from_fn(move || {
            loop {
                let serial = waiting.pop()?;
                match self.node(serial) {
                    _ if serial == 0 || std::mem::replace(&mut last, serial) == serial => {}
                    Node::Bundle(parts) => waiting.extend(parts),
                    Node::Inserted(members) if to_inputs => waiting.push(*members),
                    _ => return Some(serial),
                }
            }
        })
    }
}

/// The events that a row or an inserted event was made from. Those beyond the horizon are left out.
#[derive(Clone, Copy)]
pub struct Members<'a> {
    pub(super) graph: &'a Graph,
    pub(super) serial: u64,
}

impl Members<'_> {
    /// The latest few, in ascending order.
    pub fn latest(self, most: usize) -> Vec<EventRef> {
        let events = self.graph.unfold(&[self.serial], false);
        let known = events.filter(|&serial| !matches!(self.graph.node(serial), Node::Forgotten));
        let mut found: Vec<EventRef> = known.take(most).map(EventRef).collect();
        found.reverse();
        found
    }

    pub fn all(self) -> Vec<EventRef> {
        self.latest(usize::MAX)
    }
}

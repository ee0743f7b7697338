//! The latest events, in bounded memory, linked both ways so that a row's surroundings can be copied out.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use super::values::Values;
use crate::trace::EventRef;

/// The direct causes that are kept of a node, and the direct effects that are followed.
pub const CAUSES_MAX: usize = 24;
const EFFECTS_MAX: usize = 8;
const ARRIVALS_MAX: usize = 16;
/// What the allocator and the links take for each event.
const OVERHEAD_BYTES: usize = size_of::<Node>() + size_of::<Slot>() + 128;

/// An event or a row. Events are known by their numbers, which ascend in the order of handling.
pub struct Node {
    /// A row has that of the last event before it.
    pub number: u64,
    pub kind: usize,
    pub id: Option<String>,
    /// It is a row that leaves its stream.
    pub is_removed: bool,
    pub time: i64,
    pub values: Values,
    pub causes: Causes,
    /// The rule that made it, and when. A delay sends it later.
    pub made: Option<(usize, i64)>,
    pub arrivals: RefCell<Vec<Arrival>>,
}

#[derive(Clone)]
pub struct Causes {
    /// The members come first.
    pub numbers: Box<[u64]>,
    pub members: usize,
    pub has_more: bool,
}

/// A message's copy at the end of a connector.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub number: u64,
    pub kind: usize,
    pub time: i64,
}

struct Slot {
    number: u64,
    /// An arrival shares its message's.
    node: Rc<Node>,
    /// A delayed event isn't shown until it is sent.
    is_hidden: bool,
    effects: Vec<u64>,
}

#[derive(Default)]
pub struct Window {
    slots: VecDeque<Slot>,
    bytes: usize,
    pub has_forgotten: bool,
}

impl Slot {
    fn bytes(&self) -> usize {
        let Node { values, causes, id, .. } = &*self.node;
        OVERHEAD_BYTES + values.bytes() + size_of_val(&*causes.numbers) + id.as_ref().map_or(0, String::len)
    }

    fn is_shown(&self) -> bool {
        !self.is_hidden && self.number == self.node.number
    }
}

impl Window {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn place(&self, number: u64) -> Option<usize> {
        self.slots.binary_search_by_key(&number, |slot| slot.number).ok()
    }

    fn slot(&self, number: u64) -> Option<&Slot> {
        self.place(number).map(|place| &self.slots[place])
    }

    /// The delayed event with this number.
    pub fn hidden(&self, number: u64) -> Option<&Node> {
        self.slot(number).filter(|slot| slot.is_hidden).map(|slot| &*slot.node)
    }

    pub fn shown(&self) -> impl Iterator<Item = &Rc<Node>> {
        self.slots.iter().filter(|slot| slot.is_shown()).map(|slot| &slot.node)
    }

    /// An arrival counts as its message.
    pub fn causes(&self, members: &[EventRef], others: &[EventRef]) -> Causes {
        let (mut numbers, mut member_count) = (Vec::new(), 0);
        let latest = &members[members.len().saturating_sub(CAUSES_MAX)..];
        for (place, &EventRef(number)) in latest.iter().chain(others).take(CAUSES_MAX).enumerate() {
            let number = self.slot(number).map_or(number, |slot| slot.node.number);
            numbers.extend((!numbers.contains(&number)).then_some(number));
            member_count = if place < latest.len() { numbers.len() } else { member_count };
        }
        Causes { numbers: numbers.into(), members: member_count, has_more: members.len() + others.len() > CAUSES_MAX }
    }

    pub fn add(&mut self, node: &Rc<Node>, is_hidden: bool) {
        for &cause in node.causes.numbers.iter().filter(|_| !is_hidden) {
            let effects = self.place(cause).map(|place| &mut self.slots[place].effects);
            effects.filter(|effects| effects.len() < EFFECTS_MAX).into_iter().for_each(|it| it.push(node.number));
        }
        self.push(Slot { number: node.number, node: node.clone(), is_hidden, effects: Vec::new() });
    }

    /// Fails if the message has been forgotten, or has arrived too often.
    pub fn add_arrival(&mut self, message: u64, arrival: Arrival) -> bool {
        let node = self.slot(message).map(|slot| slot.node.clone());
        let Some(node) = node.filter(|node| node.arrivals.borrow().len() < ARRIVALS_MAX) else { return false };
        node.arrivals.borrow_mut().push(arrival);
        self.push(Slot { number: arrival.number, node, is_hidden: false, effects: Vec::new() });
        true
    }

    fn push(&mut self, slot: Slot) {
        self.bytes += slot.bytes();
        self.slots.push_back(slot);
    }

    pub fn forget_down_to(&mut self, bytes: usize) {
        while self.bytes > bytes
            && let Some(slot) = self.slots.pop_front()
        {
            self.bytes -= slot.bytes();
            self.has_forgotten = true;
        }
    }

    /// The history of these events, nearest first. If there is room, then what else that history caused.
    pub fn surroundings(&self, start: &[u64], count_max: usize) -> Vec<Rc<Node>> {
        let (mut found, mut seen) = (Vec::<&Slot>::new(), HashSet::new());
        let mut visit = |numbers: &[u64], found: &mut Vec<_>| {
            let slots = numbers.iter().filter(|&&number| seen.insert(number)).filter_map(|&number| self.slot(number));
            found.extend(slots.filter(|slot| slot.is_shown()).take(count_max - found.len()));
        };
        visit(start, &mut found);
        for follows_effects in [false, true] {
            let mut next = 0;
            while let Some(&slot) = found.get(next) {
                visit(&slot.node.causes.numbers, &mut found);
                visit(if follows_effects { &slot.effects } else { &[] }, &mut found);
                next += 1;
            }
        }
        found.into_iter().map(|slot| slot.node.clone()).collect()
    }
}

//! The graph of causes, and the test of ancestry.
//!
//! Three things answer a test, each tried only if those before it can't: the roots of the two events, the later one's
//! vector clock (`clocks.rs`), and a sweep back through the edges (`sweep.rs`).

use bytemuck::Zeroable;

use super::clocks::Tick;
use super::ring::Ring;
use super::sweep::Sweep;
use crate::store::Full;
use crate::store::pages::Pages;

/// Where events have more causes than this on average, the horizon is shorter.
const EDGES_PER_NODE: usize = 8;

/// How a node came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Zeroable)]
#[repr(u8)]
pub enum Origin {
    /// An input event whose id is its position.
    Unnamed = 0,
    Named,
    /// An event from `insert into`, or a bundle.
    Made,
}

/// The events in a node's history that have no cause, as long as there are at most two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Zeroable)]
pub struct Roots {
    pub first: u64,
    /// Zero, a root, or [`Roots::MANY`].
    pub second: u64,
}

impl Roots {
    pub const MANY: u64 = u64::MAX;

    fn only(root: u64) -> Self {
        Self { first: root, second: 0 }
    }

    pub fn are_many(self) -> bool {
        self.second == Self::MANY
    }

    fn has(self, root: u64) -> bool {
        root == self.first || root == self.second
    }

    fn and(mut self, other: Self) -> Self {
        for root in [other.first, other.second] {
            if root != 0 && !self.has(root) {
                self.second = if self.second == 0 { root } else { Self::MANY };
            }
        }
        self
    }
}

#[derive(Clone, Copy, Zeroable)]
pub struct Node {
    pub roots: Roots,
    /// Of the latest input event: itself, if it is one.
    pub position: u64,
    /// Its edges end where the next node's begin.
    first_edge: u64,
    /// The first node of a chain of causes that it continues.
    pub strand: u64,
    pub first_tick: u64,
    /// Its clock may leave out ancestors up to this serial.
    pub floor: u64,
    pub ticks: u8,
    pub origin: Origin,
    /// A later node continues its strand.
    pub is_continued: bool,
    has_effects: bool,
}

pub struct Graph {
    pub horizon: u64,
    pub inexact_tests: u64,
    /// The serials of the nodes that are remembered are `oldest..next`.
    pub(super) oldest: u64,
    pub(super) next: u64,
    pub(super) nodes: Ring<Node>,
    /// How far back each cause lies from its effect. Those from `open_edge` on are the next node's.
    edges: Ring<u32>,
    open_edge: u64,
    next_edge: u64,
    pub(super) ticks: Ring<Tick>,
    pub(super) next_tick: u64,
    pub(super) sweep: Sweep,
}

impl Graph {
    pub fn bytes(nodes: usize) -> usize {
        nodes * (size_of::<Node>() + EDGES_PER_NODE * size_of::<u32>() + size_of::<Tick>()) + nodes / 8
    }

    pub fn new(horizon: u64, nodes: usize, fixed: bool) -> Result<Self, Full> {
        Ok(Self {
            horizon,
            inexact_tests: 0,
            oldest: 1,
            next: 1,
            nodes: Ring::new(nodes, fixed)?,
            edges: Ring::new(nodes * EDGES_PER_NODE, fixed)?,
            open_edge: 0,
            next_edge: 0,
            ticks: Ring::new(nodes, fixed)?,
            next_tick: 0,
            sweep: Sweep::new(nodes, fixed)?,
        })
    }

    pub fn pages(&self) -> [Pages; 4] {
        [self.nodes.pages(), self.edges.pages(), self.ticks.pages(), self.sweep.pages()]
    }

    #[inline(always)]
    pub(super) fn node(&self, serial: u64) -> Option<&Node> {
        (self.oldest..self.next).contains(&serial).then(|| &self.nodes[serial])
    }

    /// One that is forgotten is taken for a root.
    #[inline]
    pub fn roots(&self, serial: u64) -> Roots {
        self.node(serial).map_or(Roots::only(serial), |node| node.roots)
    }

    #[inline(always)]
    pub(super) fn edges_of(&self, serial: u64) -> std::ops::Range<u64> {
        let first = |serial| if serial == self.next { self.open_edge } else { self.nodes[serial].first_edge };
        first(serial)..if serial == self.next { self.next_edge } else { first(serial + 1) }
    }

    #[inline(always)]
    pub(super) fn cause_at(&self, effect: u64, edge: u64) -> u64 {
        effect - u64::from(self.edges[edge])
    }

    /// The direct causes of a node that is remembered, or of the next.
    #[inline]
    pub fn causes_of(&self, serial: u64) -> impl Iterator<Item = u64> + Clone {
        self.edges_of(serial).map(move |edge| self.cause_at(serial, edge))
    }

    /// Gives the next node a cause. Says whether that is remembered.
    #[inline]
    pub fn link(&mut self, cause: u64) -> bool {
        let distance = u32::try_from(self.next.wrapping_sub(cause)).ok().filter(|&distance| distance > 0 && cause > 0);
        let Some(distance) = distance.filter(|_| self.next_edge - self.open_edge < self.edges.len()) else {
            return false;
        };
        while self.oldest < self.next && self.next_edge - self.nodes[self.oldest].first_edge >= self.edges.len() {
            self.oldest += 1;
        }
        self.edges[self.next_edge] = distance;
        self.next_edge += 1;
        if cause >= self.oldest {
            self.nodes[cause].has_effects = true;
        }
        cause >= self.oldest
    }

    /// Adds the node that has been given its causes.
    #[inline]
    pub fn add(&mut self, origin: Origin, position: u64) -> u64 {
        let serial = self.next;
        let roots = self.causes_of(serial).map(|cause| self.roots(cause)).reduce(Roots::and);
        let roots = roots.unwrap_or(Roots::only(serial));
        let mut node = Node { roots, position, first_edge: self.open_edge, strand: serial, origin, ..Node::zeroed() };
        if self.next_edge > self.open_edge {
            self.set_clock(&mut node);
        }
        self.oldest = self.oldest.max((serial + 1).saturating_sub(self.nodes.len()));
        self.nodes[serial] = node;
        (self.next, self.open_edge) = (serial + 1, self.next_edge);
        while self.nodes[self.oldest].position.saturating_add(self.horizon) < position {
            self.oldest += 1;
        }
        serial
    }

    /// The input event at this position, if it has no other id.
    pub fn unnamed_at(&self, position: u64) -> Option<u64> {
        let latest = self.node(self.next - 1)?.position;
        // Only nodes that were made put it further back than this.
        let (mut low, mut high) = (self.oldest, (self.next - 1).checked_sub(latest.checked_sub(position)?)?);
        let is_it = |serial| self.node(serial).is_some_and(|it| it.position == position && it.origin != Origin::Made);
        if !is_it(high) {
            high = self.next - 1;
            while low < high {
                let middle = low.midpoint(high);
                (low, high) = if self.nodes[middle].position < position { (middle + 1, high) } else { (low, middle) };
            }
        }
        (is_it(high) && self.nodes[high].origin == Origin::Unnamed).then_some(high)
    }

    /// Whether the input event at this position lies before all that is remembered.
    pub fn has_forgotten(&self, position: u64) -> bool {
        self.node(self.oldest).is_none_or(|node| position < node.position + u64::from(node.origin == Origin::Made))
    }

    /// Whether a chain of causes leads from `cause` to `effect`.
    #[inline]
    pub fn leads(&mut self, cause: u64, effect: u64) -> bool {
        if cause >= effect || effect >= self.next {
            return false;
        }
        let (Some(earlier), Some(later)) = (self.node(cause), self.node(effect)) else {
            return self.leads_from_forgotten(cause, effect);
        };
        if later.roots.has(cause) {
            return true;
        }
        let has_other_roots = later.roots.and(earlier.roots) != later.roots;
        if !earlier.has_effects || has_other_roots {
            return false;
        }
        self.by_clock(cause, earlier, later).unwrap_or_else(|| self.sweep_back(cause, effect))
    }

    #[cold]
    fn leads_from_forgotten(&mut self, cause: u64, effect: u64) -> bool {
        let Some(later) = self.node(effect) else {
            self.inexact_tests += 1;
            return false;
        };
        let leads = later.roots.has(cause) || self.causes_of(effect).any(|direct| direct == cause);
        let is_all_later = !later.roots.are_many()
            && [later.roots.first, later.roots.second.wrapping_sub(1)].iter().all(|&root| root > cause);
        self.inexact_tests += u64::from(!leads && !is_all_later);
        leads
    }
}

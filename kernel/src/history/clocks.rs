//! Vector clocks of a bounded size, which answer most tests of ancestry at once.
//!
//! Nodes are dealt into *strands*, each a chain of causes. A node's clock has its latest ancestor in each other strand.
//! Where there are too many, the oldest are left out, and the node's *floor* says how far up the clock is in doubt.
//! Clocks are only a cache: their ring may be written over, and a snapshot leaves them out.

use bytemuck::Zeroable;

use super::graph::{Graph, Node, Origin};

const TICKS_MAX: usize = 16;

#[derive(Clone, Copy, Zeroable)]
pub struct Tick {
    strand: u64,
    serial: u64,
}

struct Clock {
    ticks: [Tick; TICKS_MAX],
    len: usize,
    floor: u64,
}

impl Clock {
    #[inline]
    fn add(&mut self, tick: Tick) {
        if let Some(known) = self.ticks[..self.len].iter_mut().find(|known| known.strand == tick.strand) {
            known.serial = known.serial.max(tick.serial);
        } else if self.len < TICKS_MAX {
            self.ticks[self.len] = tick;
            self.len += 1;
        } else if let Some(oldest) = self.ticks.iter_mut().min_by_key(|known| known.serial) {
            let dropped = if oldest.serial < tick.serial { std::mem::replace(oldest, tick) } else { tick };
            self.floor = self.floor.max(dropped.serial);
        }
    }
}

impl Graph {
    #[inline]
    fn clock_of(&self, node: &Node) -> Option<impl Iterator<Item = Tick> + use<'_>> {
        let is_whole = node.ticks == 0 || self.next_tick - node.first_tick <= self.ticks.len();
        is_whole.then_some((node.first_tick..node.first_tick + u64::from(node.ticks)).map(|at| self.ticks[at]))
    }

    /// Gives the next node its strand and its clock.
    pub(super) fn set_clock(&mut self, node: &mut Node) {
        let mut clock = Clock { ticks: [Tick::zeroed(); TICKS_MAX], len: 0, floor: 0 };
        for (count, cause) in self.causes_of(self.next).enumerate() {
            let Some(earlier) = self.node(cause) else { continue };
            let ticks = self.clock_of(earlier).filter(|_| count < TICKS_MAX);
            clock.floor = clock.floor.max(if ticks.is_some() { earlier.floor } else { cause });
            if let Some(ticks) = ticks {
                clock.add(Tick { strand: earlier.strand, serial: cause });
                ticks.for_each(|tick| clock.add(tick));
            }
        }
        // What rules make must not take a strand from the process whose events it is made of.
        let is_made = node.origin == Origin::Made;
        let is_free = |end: &Node| !end.is_continued && (end.origin == Origin::Made) == is_made;
        let continued = clock.ticks[..clock.len].iter().position(|tick| self.node(tick.serial).is_some_and(is_free));
        node.first_tick = self.next_tick;
        for (at, &tick) in clock.ticks[..clock.len].iter().enumerate() {
            if continued == Some(at) {
                (node.strand, self.nodes[tick.serial].is_continued) = (tick.strand, true);
            } else {
                self.ticks[self.next_tick] = tick;
                self.next_tick += 1;
            }
        }
        (node.ticks, node.floor) = ((self.next_tick - node.first_tick) as u8, clock.floor);
    }

    /// Whether the earlier node, which is `cause`, is an ancestor of the later, if the clock can tell.
    #[inline]
    pub(super) fn by_clock(&self, cause: u64, earlier: &Node, later: &Node) -> Option<bool> {
        let leads = earlier.strand == later.strand
            || self.clock_of(later)?.any(|tick| tick.strand == earlier.strand && tick.serial >= cause);
        (leads || cause > later.floor).then_some(leads)
    }
}

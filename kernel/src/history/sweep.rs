//! Marks the ancestors of one node, from the latest back, and only as far as has been asked.
//!
//! All the partial matches that test one event share its sweep, which takes time in proportion to its ancestors since
//! the oldest of them.

use super::graph::Graph;
use super::ring::Ring;
use crate::store::Full;
use crate::store::pages::Pages;

pub struct Sweep {
    /// A bit for each node. Twice as many, so that the oldest and the newest never share a word.
    marks: Ring<u64>,
    effect: u64,
    /// The marks from this serial up are final.
    reached: u64,
    lowest_mark: u64,
}

impl Sweep {
    pub fn new(nodes: usize, fixed: bool) -> Result<Self, Full> {
        Ok(Self { marks: Ring::new(nodes / 32, fixed)?, effect: 0, reached: 0, lowest_mark: 0 })
    }

    pub fn pages(&self) -> Pages {
        self.marks.pages()
    }

    fn mark(&mut self, serial: u64) {
        self.marks[serial / 64] |= 1 << (serial % 64);
        self.lowest_mark = self.lowest_mark.min(serial);
    }

    fn restart(&mut self, effect: u64) {
        (self.lowest_mark / 64..=self.effect / 64).for_each(|word| self.marks[word] = 0);
        (self.effect, self.reached, self.lowest_mark) = (effect, effect, effect);
        self.mark(effect);
    }
}

impl Graph {
    /// Both nodes are remembered, and `cause` is the earlier.
    #[inline(never)]
    pub(super) fn sweep_back(&mut self, cause: u64, effect: u64) -> bool {
        if self.sweep.effect != effect {
            self.sweep.restart(effect);
        }
        let is_marked = |sweep: &Sweep| sweep.marks[cause / 64] >> (cause % 64) & 1 != 0;
        while self.sweep.reached > cause.max(self.sweep.lowest_mark - 1) && !is_marked(&self.sweep) {
            let at = self.sweep.reached;
            let below = self.sweep.marks[at / 64] << (63 - at % 64);
            if below >> 63 == 0 {
                self.sweep.reached = at.saturating_sub(u64::from(below.leading_zeros()).min(at % 64 + 1));
                continue;
            }
            for edge in self.edges_of(at) {
                let earlier = self.cause_at(at, edge);
                if earlier >= self.oldest {
                    self.sweep.mark(earlier);
                }
            }
            self.sweep.reached = at - 1;
        }
        is_marked(&self.sweep)
    }
}

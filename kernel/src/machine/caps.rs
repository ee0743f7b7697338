//! Brings a rule back under its cap when a step ends, by its policy.
//!
//! The compiler packs no capped rule, so its state is all frames or partitions, and none of it has expired.

use super::frames::Frame;
use super::query::Qx;
use super::{Cx, Machine};
use crate::error::RunError;
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{Body, Head, NodeKind, PatternBody, Policy};
use crate::wiring::Wiring;

impl Cx {
    fn cap_fault(&self) -> RunError {
        RunError::Cap { rule: self.statement as usize, cap_bytes: self.account.cap.map_or(0, |cap| cap.bytes as usize) }
    }
}

impl<O: Observer> Machine<O> {
    /// Notes that a rule is past its cap, and halts it if it is far past.
    #[cold]
    #[inline(never)]
    pub(super) fn overdraw(&mut self, cx: &Cx) -> Result<(), Full> {
        if cx.account.is_past_overdraft() {
            self.halt(cx, cx.cap_fault());
            return Err(Full);
        }
        if !std::mem::replace(&mut self.rules[cx.id as usize].is_overdrawn, true) {
            self.overdrawn.push(cx.id);
        }
        (self.is_at_limit, self.unsettled) = (true, true);
        Ok(())
    }

    /// Ends a step in which a rule halted or passed its cap.
    #[cold]
    #[inline(never)]
    pub(super) fn enforce_limits(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        while let Some(rule) = self.overdrawn.pop() {
            let cx = wiring.cx(rule);
            while !self.rules[rule as usize].halted && cx.account.is_over_cap() {
                // A context gives up whole partitions. Else the part that grew goes first.
                let main = cx.parts.end - 1;
                let first = if matches!(&wiring.cx(main).rule.body, Body::Query(query) if query.context.is_some()) {
                    main
                } else {
                    rule
                };
                let mut parts =
                    [first].into_iter().chain(cx.parts.clone()).filter(|_| cx.account.policy() != Policy::Stop);
                match parts.find_map(|part| self.shed(wiring, wiring.cx(part), sink)) {
                    Some(shed) => _ = self.or_halt(cx, shed).map(|()| cx.account.lost.add(1u64)),
                    None => self.halt(cx, cx.cap_fault()),
                }
                self.deliver(wiring, u32::MAX, sink);
                self.finish_queries(wiring, sink);
                self.empty_graveyard(wiring, NONE);
                self.repay_loans(0);
            }
            self.rules[rule as usize].is_overdrawn = false;
        }
        // A cap is there to spare the other rules, so it brings no pause.
        if self.fault.is_some_and(|fault| !matches!(fault, RunError::Cap { .. })) {
            self.reap(wiring, u64::MAX);
            self.sweep_all(wiring);
            self.unload_registers(wiring.tables());
        }
        self.is_at_limit = false;
    }

    /// Drops one partial match, if the rule has one that it can do without.
    fn shed(&mut self, wiring: &Wiring, cx: &Cx, sink: &mut dyn Sink) -> Option<Result<(), Full>> {
        let state = self.rules[cx.id as usize];
        match &cx.rule.body {
            Body::Recognize(recognizer) if state.roots != NONE => {
                self.shed_partition(cx, recognizer, [state.oldest_partition, state.roots]);
                Some(Ok(()))
            }
            Body::Pattern(pattern) => self.shed_among(cx, pattern, NONE, state.roots),
            _ => self.shed_from_query(Qx::of(wiring, cx)?, sink),
        }
    }

    /// Whether a frame is one of several copies that its parent may start, so that the pattern goes on without it.
    fn is_copy(&self, cx: &Cx, pattern: &PatternBody, frame: Addr) -> bool {
        let Frame { node, parent, previous, .. } = *self.frame(frame);
        if parent == NONE {
            return matches!(pattern.head, Head::Filter { .. } | Head::Node(_)) && pattern.tail == Some(node);
        }
        let has_siblings = previous != frame;
        match cx.node(self.frame(parent).node).kind {
            NodeKind::Sequence { .. } => {
                // The oldest is what starts the others, unless it has a twin.
                let is_oldest = self.frame(frame).next == NONE;
                has_siblings && cx.node(node).position > 0 && (!is_oldest || self.frame(previous).node == node)
            }
            NodeKind::Every { .. } => has_siblings,
            _ => false,
        }
    }

    /// The victim is the oldest or the newest copy, at the highest place in the tree that has several.
    fn shed_among(&mut self, cx: &Cx, pattern: &PatternBody, parent: Addr, newest: Addr) -> Option<Result<(), Full>> {
        let from_oldest = cx.account.policy() == Policy::DropOldest;
        let following = |machine: &Self, frame: Addr| match from_oldest {
            true => (frame != newest).then(|| machine.frame(frame).previous),
            false => Some(machine.frame(frame).next).filter(|&next| next != NONE),
        };
        let first = (newest != NONE).then(|| if from_oldest { self.frame(newest).previous } else { newest });
        let siblings = std::iter::successors(first, |&frame| following(self, frame));
        let mut copies = siblings.filter(|&frame| self.is_copy(cx, pattern, frame));
        let (copy, has_several) = (copies.next(), copies.next().is_some());
        let mut sibling = first.filter(|_| !has_several);
        while let Some(frame) = sibling {
            if let Some(shed) = self.shed_within(cx, pattern, frame) {
                return Some(shed);
            }
            sibling = following(self, frame);
        }
        let copy = copy?;
        self.observer.ending(cx.id, false);
        // `every` would start a failed copy again.
        if parent != NONE && matches!(cx.node(self.frame(parent).node).kind, NodeKind::Every { .. }) {
            self.stop(cx, copy);
            return Some(Ok(()));
        }
        Some(self.failed(cx, copy))
    }

    fn shed_within(&mut self, cx: &Cx, pattern: &PatternBody, frame: Addr) -> Option<Result<(), Full>> {
        let node = cx.node(self.frame(frame).node);
        if node.keeps_keys && self.shed_key(cx, node, frame) {
            return Some(Ok(()));
        }
        self.shed_among(cx, pattern, frame, self.frame(frame).child).or_else(|| {
            let has_grown = match &node.kind {
                NodeKind::Repeat { lists, .. } => !lists.is_empty() && self.arena.get(cx.own(frame)) > 0,
                NodeKind::And { operands } => self.remembered(cx, operands.len(), frame).next().is_some(),
                _ => false,
            };
            self.observer.ending(cx.id, false);
            has_grown.then(|| self.failed(cx, frame))
        })
    }
}

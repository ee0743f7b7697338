//! The nodes that have children: how each starts, and what it does when a child matches or fails.
//!
//! A report is handled at once, depth first, and may stop the frame that made it. So whatever goes on after a start or
//! a report first checks that its frame still runs.

use super::frames::{Frame, env_of};
use super::{Cx, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{Body, Head, Node, NodeKind, Operand, PatternBody, TIMER_WORDS};

impl<O: Observer> Machine<O> {
    /// Starts a copy of a node, which sees the tags in `env`.
    pub(super) fn start(&mut self, cx: &Cx, node: u32, parent: Addr, env: Addr) -> Result<(), Full> {
        let frame = self.new_frame(cx, node, parent, env)?;
        self.begin(cx, cx.node(node), frame)
    }

    pub(super) fn start_child(&mut self, cx: &Cx, node: &Node, position: usize, frame: Addr) -> Result<(), Full> {
        if self.is_running(frame) { self.start(cx, node.children[position], frame, env_of(frame)) } else { Ok(()) }
    }

    /// Sets a new frame going.
    #[inline(always)]
    pub(super) fn begin(&mut self, cx: &Cx, node: &Node, frame: Addr) -> Result<(), Full> {
        self.note_begun(cx, frame);
        match &node.kind {
            NodeKind::Automaton(automaton) => self.enter(cx, automaton, frame, automaton.states[0]),
            _ => self.begin_operator(cx, node, frame),
        }
    }

    fn begin_operator(&mut self, cx: &Cx, node: &Node, frame: Addr) -> Result<(), Full> {
        match &node.kind {
            NodeKind::Or => {
                (0..node.children.len()).try_for_each(|position| self.start_child(cx, node, position, frame))
            }
            NodeKind::And { operands } => self.begin_and(cx, node, operands, frame),
            NodeKind::Not => {
                self.start_child(cx, node, 0, frame)?;
                if self.is_running(frame) { self.matched(cx, frame, env_of(frame), false) } else { Ok(()) }
            }
            NodeKind::Guard { timer, .. } => {
                self.enter_site(cx, *timer, frame)?;
                self.start_child(cx, node, 0, frame)
            }
            NodeKind::Repeat { low, high, lists, .. } => self.begin_repeat(cx, node, [low, high], lists, frame),
            _ => self.start_child(cx, node, 0, frame),
        }
    }

    /// Reports a match of a running frame.
    pub(super) fn matched(&mut self, cx: &Cx, frame: Addr, env: Addr, last: bool) -> Result<(), Full> {
        let Frame { node, parent, .. } = *self.frame(frame);
        self.observer.reported(cx.id, node, frame, self.clock);
        if last {
            self.stop(cx, frame);
        }
        if parent != NONE {
            return self.child_matched(cx, parent, frame, env, last);
        }
        match cx.rule.body {
            Body::Pattern(PatternBody { head: Head::Node(head), tail: Some(tail), .. }) if head == node => {
                self.observer.started(cx.id);
                self.start(cx, tail, NONE, env)
            }
            _ => self.add_match(cx, env, cx.rule.env.words),
        }
    }

    /// Reports the failure of a running frame.
    #[inline(always)]
    pub(super) fn failed(&mut self, cx: &Cx, frame: Addr) -> Result<(), Full> {
        let parent = self.frame(frame).parent;
        self.stop(cx, frame);
        if parent == NONE { Ok(()) } else { self.child_failed(cx, parent, frame) }
    }

    fn position(&self, cx: &Cx, frame: Addr) -> usize {
        cx.node(self.frame(frame).node).position as usize
    }

    /// Adds to one of a frame's counters, and gives the sum.
    fn tally(&mut self, counter: Addr, change: i64) -> i64 {
        let sum = self.arena.get(counter) as i64 + change;
        self.arena.set(counter, sum as u64);
        sum
    }

    fn child_matched(&mut self, cx: &Cx, frame: Addr, child: Addr, env: Addr, last: bool) -> Result<(), Full> {
        let (node, position) = (cx.node(self.frame(frame).node), self.position(cx, child));
        match &node.kind {
            NodeKind::Sequence { limits } => {
                if last && !limits.is_empty() {
                    self.tally(cx.own(frame) + position as u32, -1);
                }
                match node.children.get(position + 1) {
                    Some(&next) if self.takes_a_place(cx, limits, position + 1, frame)? => {
                        self.start(cx, next, frame, env)
                    }
                    Some(_) => {
                        self.note_dropped(cx, frame, env);
                        Ok(())
                    }
                    None => self.matched(cx, frame, env, self.frame(frame).child == NONE),
                }
            }
            NodeKind::And { operands } => self.operand_matched(cx, operands, frame, position, env, last),
            NodeKind::Not if last => self.failed(cx, frame),
            NodeKind::Not => Ok(()),
            NodeKind::Hold => self.matched(cx, frame, env, false),
            NodeKind::Every { distinct: Some(distinct) } => self.distinct_matched(cx, distinct, frame, child, env),
            NodeKind::Every { distinct: None } => {
                self.start_child(cx, node, 0, frame)?;
                if self.is_running(frame) { self.matched(cx, frame, env, false) } else { Ok(()) }
            }
            NodeKind::Guard { max: max @ Some(_), .. } => {
                let matches = self.tally(cx.own(frame) + TIMER_WORDS, 1);
                if self.count(max.as_ref(), env_of(frame))?.is_some_and(|max| matches > max) {
                    self.note_dropped(cx, frame, env);
                    return self.failed(cx, frame);
                }
                self.matched(cx, frame, env, last)
            }
            NodeKind::While { test } if !self.holds(Some(test), env)? => {
                self.note_dropped(cx, frame, env);
                self.failed(cx, frame)
            }
            NodeKind::Repeat { lists, .. } if position == 0 => self.round_matched(cx, node, lists, frame, env, last),
            NodeKind::Repeat { ending, .. } => self.until_matched(cx, ending, frame, env),
            _ => self.matched(cx, frame, env, last),
        }
    }

    /// Whether `-[n]>` lets one more copy of a step start, which is then counted.
    fn takes_a_place(
        &mut self,
        cx: &Cx,
        limits: &[Option<Operand>],
        position: usize,
        frame: Addr,
    ) -> Result<bool, Full> {
        let Some(limit) = limits.get(position) else { return Ok(true) };
        let running = cx.own(frame) + position as u32;
        let limit = self.count(limit.as_ref(), env_of(frame))?;
        let allowed = limit.is_none_or(|limit| limit < 0 || (self.arena.get(running) as i64) < limit);
        self.tally(running, allowed.into());
        Ok(allowed)
    }

    fn child_failed(&mut self, cx: &Cx, frame: Addr, child: Addr) -> Result<(), Full> {
        let (node, position) = (cx.node(self.frame(frame).node), self.position(cx, child));
        let fails = match &node.kind {
            NodeKind::Sequence { limits } => {
                if !limits.is_empty() {
                    self.tally(cx.own(frame) + position as u32, -1);
                }
                self.frame(frame).child == NONE
            }
            NodeKind::Or => self.tally(cx.own(frame), 1) == node.children.len() as i64,
            NodeKind::And { operands } => !operands[position].negated,
            NodeKind::Not | NodeKind::Hold => false,
            NodeKind::Every { .. } => return self.start_child(cx, node, 0, frame),
            _ => true,
        };
        if fails { self.failed(cx, frame) } else { Ok(()) }
    }
}

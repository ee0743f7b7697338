//! Frames: one for each running copy of a node, linked to the frame that started it.
//!
//! A stopped frame leaves its waits and timers at once, but its words stay until the step ends. So a match can be read
//! from the frame that made it, and a hit on a stopped frame is seen for what it is.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::waits::BUCKET_WORDS;
use super::{Cx, Machine, bits, env};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, Arena, NONE};
use crate::tables::{Due, FRAME_HEADER_WORDS, Node, NodeKind, Rule, Site, Timer};
use crate::wiring::Wiring;

const STOPPED: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Frame {
    pub node: u32,
    /// An automaton's state, or [`STOPPED`].
    pub state: u32,
    /// The next newer sibling, or after the newest the oldest. In the graveyard, the rule.
    pub previous: Addr,
    pub next: Addr,
    pub parent: Addr,
    /// The newest child.
    pub child: Addr,
    pub serial: u64,
}

const _: () = assert!(size_of::<Frame>() == FRAME_HEADER_WORDS as usize * 8);

#[inline(always)]
pub fn env_of(frame: Addr) -> Addr {
    frame + FRAME_HEADER_WORDS
}

impl Cx {
    /// The first of the words that a frame keeps for its node.
    #[inline(always)]
    pub(super) fn own(&self, frame: Addr) -> Addr {
        env_of(frame) + self.rule.env.words
    }

    #[inline(always)]
    pub(super) fn node(&self, node: u32) -> &Node {
        &self.rule.nodes[node as usize]
    }
}

/// For each node, the words of a frame and of the most buckets that it can wait in. So what a rule is charged doesn't
/// depend on how its keys fall, or on the history of its heaps.
pub fn frame_charges(rule: &Rule) -> Box<[u32]> {
    let needs_bucket = |site: &Site| !matches!(site, Site::Timer(Timer { due: Due::After(_), .. }));
    let buckets = |node: &Node| match &node.kind {
        NodeKind::Automaton(automaton) => {
            let sites = &rule.sites[automaton.first_site as usize..];
            let of_state = |&state: &u64| bits(state).filter(|&input| needs_bucket(&sites[input as usize])).count();
            automaton.states.iter().map(of_state).max().unwrap_or(0) as u32
        }
        NodeKind::Guard { timer, .. } => needs_bucket(&rule.sites[*timer as usize]).into(),
        _ => 0,
    };
    rule.nodes.iter().map(|node| node.frame_words + buckets(node) * BUCKET_WORDS).collect()
}

/// The order of two frames of one rule in the pattern's tree: by node, older copies first, a frame before its children.
pub fn tree_order(arena: &Arena, nodes: &[Node], a: Addr, b: Addr) -> Ordering {
    if a == b {
        return Ordering::Equal;
    }
    let (mut a, mut b) = (arena.at::<Frame>(a), arena.at::<Frame>(b));
    let (depth_a, depth_b) = (nodes[a.node as usize].depth, nodes[b.node as usize].depth);
    (depth_b..depth_a).for_each(|_| a = arena.at(a.parent));
    (depth_a..depth_b).for_each(|_| b = arena.at(b.parent));
    while a.parent != b.parent {
        (a, b) = (arena.at(a.parent), arena.at(b.parent));
    }
    (a.node, a.serial, depth_a).cmp(&(b.node, b.serial, depth_b))
}

impl<O: Observer> Machine<O> {
    #[inline(always)]
    pub(super) fn frame(&self, frame: Addr) -> &Frame {
        self.arena.at(frame)
    }

    #[inline(always)]
    pub(super) fn is_running(&self, frame: Addr) -> bool {
        self.frame(frame).state != STOPPED
    }

    #[inline(always)]
    fn newest_child(&mut self, cx: &Cx, parent: Addr) -> &mut Addr {
        match parent {
            NONE => &mut self.rules[cx.id as usize].roots,
            _ => &mut self.arena.at_mut::<Frame>(parent).child,
        }
    }

    /// A frame that waits for nothing yet, with a copy of the environment at `from`, or an empty one.
    #[inline(always)]
    pub(super) fn new_frame(&mut self, cx: &Cx, node: u32, parent: Addr, from: Addr) -> Result<Addr, Full> {
        let words = cx.node(node).frame_words;
        let frame = self.alloc_charged(cx, words, cx.charges[node as usize])?;
        let next = std::mem::replace(self.newest_child(cx, parent), frame);
        let oldest = std::mem::replace(&mut self.arena.at_mut::<Frame>(next).previous, frame);
        let previous = if next == NONE { frame } else { oldest };
        self.serial += 1;
        *self.arena.at_mut(frame) = Frame { node, previous, next, parent, serial: self.serial, ..Frame::zeroed() };
        match from {
            NONE => env::init(&mut self.arena, env_of(frame), &cx.rule.env),
            _ => self.clone_env(&cx.rule.env, from, env_of(frame)),
        }
        self.arena.clear(cx.own(frame), frame + words - cx.own(frame));
        Ok(frame)
    }

    /// Stops a running frame and all under it, and tells no one.
    pub(super) fn stop(&mut self, cx: &Cx, frame: Addr) {
        while let child = self.frame(frame).child
            && child != NONE
        {
            self.stop(cx, child);
        }
        let Frame { node, state, previous, next, parent, .. } = *self.frame(frame);
        self.observer.stopped(cx.id, frame, self.clock);
        match &cx.node(node).kind {
            NodeKind::Automaton(automaton) => self.leave(cx, automaton, frame, automaton.states[state as usize]),
            NodeKind::Guard { timer, .. } => self.leave_site(cx, *timer, frame),
            _ => {}
        }
        let mut newest = *self.newest_child(cx, parent);
        if newest == frame {
            (*self.newest_child(cx, parent), newest) = (next, next);
        } else {
            self.arena.at_mut::<Frame>(previous).next = next;
        }
        self.arena.at_mut::<Frame>(if next == NONE { newest } else { next }).previous = previous;
        let header = self.arena.at_mut::<Frame>(frame);
        (header.state, header.previous, header.next) = (STOPPED, cx.id, self.graveyard);
        self.graveyard = frame;
        self.unsettled = true;
    }

    /// Frees the frames that were stopped after `kept` was.
    #[inline(always)]
    pub(super) fn empty_graveyard(&mut self, wiring: &Wiring, kept: Addr) {
        while self.graveyard != kept {
            let frame = self.graveyard;
            let Frame { node, previous: rule, next, .. } = *self.frame(frame);
            let cx = wiring.cx(rule);
            cx.account.words.subtract(cx.charges[node as usize]);
            let node = cx.node(node);
            if let NodeKind::And { operands } = &node.kind {
                self.forget_matches(cx, operands, frame);
            }
            if node.keeps_keys {
                self.forget_keys(cx, node, frame);
            }
            self.release_env(&cx.rule.env, env_of(frame));
            self.arena.free(frame, node.frame_words);
            self.graveyard = next;
        }
    }
}

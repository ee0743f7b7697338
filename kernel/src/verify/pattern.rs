//! A pattern's tree: its form, its frames, and that starting it comes to an end.
//!
//! A node comes before its children, so one pass from the last node to the first sees children first.

use super::code::Scope;
use super::slots::Kind;
use super::{RuleVerifier, Verdict, item, require};
use crate::limits::{NESTING_MAX, STACKED_STARTS_MAX};
use crate::tables::{FRAME_HEADER_WORDS, Head, Identity, Node, NodeKind, Overlap, PatternBody, Site};

/// A context puts one more node on top.
const DEPTH_MAX: u32 = NESTING_MAX as u32 + 1;
const NO_TREE: &str = "a pattern's nodes don't form a tree";

/// What a node may do before its start returns. A timer of no length doesn't count: the machine bounds those rounds.
#[derive(Clone, Copy, Default)]
struct AtOnce {
    matches: bool,
    fails: bool,
}

impl AtOnce {
    fn negated(self) -> Self {
        Self { matches: true, fails: self.matches }
    }

    /// The node has as many children as its kind needs.
    fn of(kind: &NodeKind, children: &[Self]) -> Verdict<Self> {
        if let NodeKind::Every { .. } | NodeKind::Repeat { .. } = kind {
            require(!children[0].matches && !children[0].fails, "an `every` or a repeat loops with no event")?;
        }
        Ok(match kind {
            NodeKind::Automaton(_) | NodeKind::Every { .. } => Self::default(),
            NodeKind::Sequence { .. } => {
                let reached = 1 + children.iter().take_while(|step| step.matches).count();
                Self { matches: reached > children.len(), fails: children.iter().take(reached).any(|step| step.fails) }
            }
            NodeKind::Or => Self {
                matches: children.iter().any(|child| child.matches),
                fails: children.iter().all(|child| child.fails),
            },
            NodeKind::And { operands } => {
                let sides =
                    || children.iter().zip(operands).map(|(&it, of)| if of.negated { it.negated() } else { it });
                let all = Self { matches: sides().all(|side| side.matches), fails: sides().any(|side| side.fails) };
                if operands.iter().any(|operand| operand.test.is_some()) { all.refusable() } else { all }
            }
            NodeKind::Not => children[0].negated(),
            NodeKind::Hold | NodeKind::Guard { max: None, .. } => children[0],
            NodeKind::Guard { .. } | NodeKind::While { .. } => children[0].refusable(),
            NodeKind::Repeat { .. } => children.get(1).copied().unwrap_or_default().refusable(),
        })
    }

    /// Under something that may turn a match into a failure.
    fn refusable(self) -> Self {
        Self { fails: self.fails || self.matches, ..self }
    }
}

fn has_its_children(node: &Node) -> bool {
    let children = node.children.len();
    match &node.kind {
        NodeKind::Automaton(_) => children == 0,
        NodeKind::Sequence { limits } => children > 0 && (limits.is_empty() || limits.len() == children),
        NodeKind::Or => children > 0,
        NodeKind::And { operands } => children > 0 && operands.len() == children,
        NodeKind::Not | NodeKind::Hold | NodeKind::Every { .. } | NodeKind::Guard { .. } | NodeKind::While { .. } => {
            children == 1
        }
        NodeKind::Repeat { .. } => matches!(children, 1 | 2),
    }
}

fn verify_tree(nodes: &[Node], roots: impl Iterator<Item = u32>) -> Verdict {
    let mut placed = vec![false; nodes.len()];
    let mut place = |id: u32, depth: u32, position: u32, keeps_keys: bool| {
        let node = item(nodes, id, NO_TREE)?;
        require(!std::mem::replace(&mut placed[id as usize], true), NO_TREE)?;
        let is_right = (node.depth, node.position, node.keeps_keys) == (depth, position, keeps_keys);
        require(is_right, "a node is wrong about its place in the tree")
    };
    for root in roots {
        place(root, 0, 0, false)?;
    }
    for (id, node) in (0..).zip(nodes) {
        require(node.depth <= DEPTH_MAX, "a pattern nests deeper than the limit")?;
        require(has_its_children(node), "a node has too many or too few children")?;
        for (position, &child) in (0..).zip(&node.children) {
            require(child > id, NO_TREE)?;
            place(child, node.depth + 1, position, matches!(node.kind, NodeKind::Every { distinct: Some(_) }))?;
        }
    }
    require(!placed.contains(&false), NO_TREE)
}

fn verify_starts(nodes: &[Node]) -> Verdict {
    let (mut at_once, mut stacked) = (vec![AtOnce::default(); nodes.len()], vec![0; nodes.len()]);
    for (id, node) in nodes.iter().enumerate().rev() {
        let children: Vec<AtOnce> = node.children.iter().map(|&child| at_once[child as usize]).collect();
        at_once[id] = AtOnce::of(&node.kind, &children)?;
        // A match at a start is handled before the start returns, so the steps of a `->` that make one pile up.
        let below = node.children.iter().map(|&child| stacked[child as usize]);
        let below = if let NodeKind::Sequence { .. } = node.kind { below.sum() } else { below.max().unwrap_or(0) };
        stacked[id] = below + usize::from(at_once[id].matches);
        // A tail is a chain of its own, which is one more part than the rule had.
        require(
            stacked[id] <= STACKED_STARTS_MAX + 1,
            "a pattern has too many parts in a row that match as they start",
        )?;
    }
    Ok(())
}

impl<'a> RuleVerifier<'a> {
    /// `start` is the scope of the event that starts a partial match, if one does.
    pub(super) fn pattern(&mut self, pattern: &PatternBody, start: Scope<'a>) -> Verdict {
        let rule = self.rule;
        let head = if let Head::Node(head) = pattern.head { Some(head) } else { None };
        verify_tree(&rule.nodes, head.into_iter().chain(pattern.tail))?;
        verify_starts(&rule.nodes)?;
        let is_linked = rule.nodes.iter().any(|node| !node.children.is_empty());
        require(pattern.linked == is_linked, "a pattern is wrong about having a tree")?;
        // A site names its one owner, so none is counted twice.
        let mut owned_sites = 0;
        for (id, node) in (0..).zip(&rule.nodes) {
            owned_sites += self.node(id, node)?;
        }
        if let Head::Partition { captures } = &pattern.head {
            let root = pattern.tail.map(|tail| &rule.nodes[tail as usize].kind);
            require(root == Some(&NodeKind::Hold), "a partition's pattern can end by itself")?;
            self.captures(captures, self.opening_scope())?;
        }
        if let Head::Filter { captures, packed } = &pattern.head {
            self.captures(captures, start)?;
            if let Some(site) = *packed {
                self.packed(site, pattern, start)?;
                owned_sites += 1;
            }
        }
        require(owned_sites == rule.sites.len(), "a site belongs to no node")?;
        pattern.overlap.iter().try_for_each(|overlap| self.overlap(overlap))
    }

    /// Gives the number of the node's sites.
    fn node(&mut self, id: u32, node: &Node) -> Verdict<usize> {
        const WRONG_SIZE: &str = "a frame has the wrong size";
        let (tags, env_words) = (self.tags(), self.rule.env.words);
        let own_start = FRAME_HEADER_WORDS + env_words;
        let own_words = node.frame_words.checked_sub(own_start + u32::from(node.keeps_keys)).ok_or(WRONG_SIZE)?;
        let is_automaton = matches!(node.kind, NodeKind::Automaton(_));
        require(is_automaton || own_words == node.kind.own_words(env_words), WRONG_SIZE)?;
        match &node.kind {
            NodeKind::Automaton(automaton) => {
                self.automaton(id, automaton, own_start..own_start + own_words)?;
                return Ok(automaton.inputs as usize);
            }
            NodeKind::Guard { timer, max } => {
                match self.rule.sites.get(*timer as usize) {
                    Some(Site::Timer(timer)) if timer.node == id && timer.offset == own_start => self.timer(timer)?,
                    _ => return Err("a guard has no timer of its own"),
                }
                self.words(max, tags)?;
                return Ok(1);
            }
            NodeKind::Or | NodeKind::Not | NodeKind::Hold | NodeKind::Every { distinct: None } => {}
            NodeKind::Sequence { limits } => self.words(limits.iter().flatten(), tags)?,
            NodeKind::And { operands } => {
                operands.iter().try_for_each(|it| self.env.verify_slots(&it.slots))?;
                self.words(operands.iter().flat_map(|it| &it.test), tags)?;
            }
            NodeKind::Every { distinct: Some(distinct) } => {
                self.words(&distinct.expiry, tags)?;
                for key in &distinct.keys {
                    let can_count = matches!(self.value(&key.value, tags)?, Kind::Null | Kind::Text | Kind::List(_));
                    require(can_count || !key.counted, "a key is counted that is no reference")?;
                }
            }
            NodeKind::While { test } => self.words([test], tags)?,
            NodeKind::Repeat { low, high, ending, .. } => {
                self.words(low.iter().chain(high), tags)?;
                self.env.verify_slots(ending)?;
            }
        }
        Ok(0)
    }

    fn overlap(&self, overlap: &Overlap) -> Verdict {
        overlap.tags.iter().try_for_each(|tag| match *tag {
            Identity::Event { slot } => self.env.kind(slot).map(drop),
            Identity::List { slot, item_slot } => {
                self.env.item_kind(self.env.kind(slot)?.element()?, item_slot).map(drop)
            }
        })
    }
}

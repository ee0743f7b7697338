//! `@SuppressOverlappingMatches` and `@DiscardPartialsOnMatch`, which both ask whether a match holds an event that one
//! of this step's rows has taken.

use super::env::read_slot;
use super::frames::{Frame, env_of};
use super::lists::list_item;
use super::{Cx, Hit, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, Arena, NONE};
use crate::tables::{Body, Identity, NodeKind, Overlap, PatternBody};
use crate::word;

pub(super) fn tagged_events(arena: &Arena, tags: &[Identity], env: Addr) -> impl Iterator<Item = u64> {
    tags.iter().flat_map(move |tag| {
        let (single, list, item_slot) = match *tag {
            Identity::Event { slot } => (read_slot(arena, env, slot).long(), 0, 0),
            Identity::List { slot, item_slot } => (None, read_slot(arena, env, slot).word, item_slot),
        };
        let items =
            (0..word::list_len(list)).map(move |index| read_slot(arena, list_item(arena, list, index), item_slot).word);
        single.map(|id| id as u64).into_iter().chain(items)
    })
}

impl Cx {
    pub(super) fn discards(&self) -> bool {
        matches!(self.rule.body, Body::Pattern(PatternBody { overlap: Some(Overlap { discard: true, .. }), .. }))
    }
}

impl<O: Observer> Machine<O> {
    fn overlaps(&self, overlap: &Overlap, env: Addr) -> bool {
        tagged_events(&self.arena, &overlap.tags, env).any(|id| self.taken.binary_search(&id).is_ok())
    }

    /// Takes the match's events, and says whether it gives a row.
    pub(super) fn take_events(&mut self, overlap: &Overlap, env: Addr) -> Result<bool, Full> {
        let suppressed = overlap.suppress && self.overlaps(overlap, env);
        for id in tagged_events(&self.arena, &overlap.tags, env) {
            if !suppressed {
                if let Err(place) = self.taken.binary_search(&id) {
                    self.taken.push(id)?;
                    self.taken[place..].rotate_right(1);
                }
            } else if overlap.discard {
                self.spoiled.push(id)?;
            }
        }
        Ok(!suppressed)
    }

    /// Once a rule's rows of the step are out, fails the copies that hold one of their events, if the rule asks for
    /// that.
    pub(super) fn discard_partials(&mut self, cx: &Cx) -> Result<(), Full> {
        let first = self.hits.len();
        let result = match &cx.rule.body {
            Body::Pattern(PatternBody { overlap: Some(overlap), .. }) if overlap.discard => {
                self.fail_overlapping(cx, overlap, first)
            }
            _ => Ok(()),
        };
        self.hits.truncate(first);
        self.taken.truncate(0);
        self.spoiled.truncate(0);
        result
    }

    fn fail_overlapping(&mut self, cx: &Cx, overlap: &Overlap, first: usize) -> Result<(), Full> {
        self.spoiled.iter().try_for_each(|&id| self.taken.push(id))?;
        self.taken.sort_unstable();
        self.find_overlapping(cx, overlap, self.rules[cx.id as usize].roots)?;
        self.sort_by_tree(cx, first..self.hits.len());
        for index in first..self.hits.len() {
            let frame = self.hits[index].frame;
            if self.is_running(frame) {
                self.observer.ending(cx.id, true);
                self.failed(cx, frame)?;
            }
        }
        Ok(())
    }

    fn find_overlapping(&mut self, cx: &Cx, overlap: &Overlap, mut frame: Addr) -> Result<(), Full> {
        while frame != NONE {
            let Frame { node, parent, child, next, .. } = *self.frame(frame);
            let node = cx.node(node);
            let parent_kind = (parent != NONE).then(|| &cx.node(self.frame(parent).node).kind);
            let negated = match parent_kind {
                Some(NodeKind::And { operands }) => operands[node.position as usize].negated,
                other => matches!(other, Some(NodeKind::Not)),
            };
            let operands = if let NodeKind::And { operands } = &node.kind { operands.len() } else { 0 };
            if negated {
                // What a `not` has seen is no part of a match.
            } else if node.kind != NodeKind::Hold
                && self.remembered(cx, operands, frame).chain([env_of(frame)]).any(|env| self.overlaps(overlap, env))
            {
                self.hits.push(Hit { rule: cx.id, site: 0, frame })?;
            } else {
                self.find_overlapping(cx, overlap, child)?;
            }
            frame = next;
        }
        Ok(())
    }
}

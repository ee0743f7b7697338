//! A pattern's body: the head that starts partial matches, and the tail that each of them runs.

use followby_kernel::tables::{self, FRAME_HEADER_WORDS, Identity, Node, NodeKind, OpKind, Overlap, PatternBody};

use super::nodes::Place;
use super::{Emitter, Notes};
use crate::causes::HIDDEN;
use crate::plan::split::{Head, split};
use crate::rule::{Bound, Pattern};
use crate::term::{Kind, LONG, TagId, Term};

impl Emitter<'_> {
    pub(super) fn pattern_body(
        &mut self,
        pattern: &Pattern,
        suppress: bool,
        discard: bool,
        partition: Option<&[TagId]>,
    ) -> PatternBody {
        let overlap = (suppress || discard).then(|| {
            let is_written = |(tag, _): &Bound| !self.rule.tags[*tag as usize].name.starts_with(HIDDEN);
            let binds: Vec<Bound> = pattern.binds.iter().copied().filter(is_written).collect();
            let id = self.terms.add(Kind::Reading(OpKind::EventId), LONG);
            Overlap { suppress, discard, tags: self.identities(&binds, id) }
        });
        let flattens = !discard && !self.is_traced();
        if let Some(tags) = partition {
            let head = self.held(pattern, tags, flattens);
            return PatternBody { head, tail: Some(0), linked: true, overlap };
        }
        let (head, tail) = split(pattern);
        let packing = match (&head, &tail) {
            (Head::Filter { tag, filter }, Some(tail)) if flattens && self.rule.cap.is_none() => {
                self.plan_packing(*tag, filter.event_type, tail)
            }
            _ => None,
        };
        let root = Place { depth: 0, position: 0, dated: false, keeps_keys: false, flattens };
        let emit_nodes = |emitter: &mut Self| {
            (emitter.nodes, emitter.sites, emitter.notes) = Default::default();
            let tail =
                tail.as_ref().map(|tail| emitter.node(tail, Place { dated: !matches!(head, Head::Once), ..root }));
            (if let Head::Every(every) = head { Some(emitter.node(every, root)) } else { None }, tail)
        };
        // A filter's captures, and a frame's size, depend on what later filters read. So a first pass only finds the
        // slots.
        emit_nodes(self);
        self.slots.complete_lists(self.terms);
        let (head_node, tail) = emit_nodes(self);
        let head = match (head, head_node) {
            (Head::Filter { tag, filter }, _) => {
                self.start_on(filter);
                let captures = self.captures(tag);
                let packed = packing.zip(tail).map(|(packing, tail)| self.packed_site(packing, tail, &captures));
                tables::Head::Filter { captures, packed }
            }
            (_, Some(node)) => tables::Head::Node(node),
            (_, None) => tables::Head::Once,
        };
        PatternBody { head, tail, linked: self.nodes.iter().any(|node| !node.children.is_empty()), overlap }
    }

    /// A partition must be able to stop its pattern, so all of the pattern hangs from one frame.
    fn held(&mut self, pattern: &Pattern, tags: &[TagId], flattens: bool) -> tables::Head {
        let emit_nodes = |emitter: &mut Self| {
            let frame_words = FRAME_HEADER_WORDS + emitter.slots.env.words();
            let root =
                Node { kind: NodeKind::Hold, children: vec![1], position: 0, depth: 0, frame_words, keeps_keys: false };
            (emitter.nodes, emitter.sites) = (vec![root], Vec::new());
            emitter.notes = Notes { nodes: vec![pattern.span], ..Notes::default() };
            emitter.node(pattern, Place { depth: 1, position: 0, dated: false, keeps_keys: false, flattens });
        };
        emit_nodes(self);
        self.slots.complete_lists(self.terms);
        emit_nodes(self);
        tables::Head::Partition { captures: tags.iter().flat_map(|&tag| self.captures(Some(tag))).collect() }
    }

    /// The slots that have this value of each of the tags' events.
    pub(super) fn identities(&mut self, binds: &[Bound], id: Term) -> Vec<Identity> {
        let mut identities = Vec::new();
        for &(tag, depth) in binds {
            identities.push(Identity::Event { slot: self.slots.value(tag, id, self.terms) });
            for depth in 1..=depth {
                identities.push(Identity::List {
                    slot: self.slots.list(tag, depth),
                    item_slot: self.slots.item(tag, id, self.terms),
                });
            }
        }
        identities
    }
}

//! A pattern's nodes and sites: an automaton for each region, and an operator wherever the pattern forks.

use followby_kernel::tables::{
    self, AndOperand, Automaton, Due, FRAME_HEADER_WORDS, Identity, Move, Node, NodeKind, OpKind, Operand, Overlap,
    PatternBody, Site, TIMER_WORDS, Target, Threshold, Timer, WAIT_WORDS, Wait,
};

use super::Emitter;
use crate::plan::filter;
use crate::plan::region::{Flattener, Input, InputKind, Region};
use crate::plan::split::{Head, split};
use crate::rule::{Bound, Pattern, PatternKind};
use crate::term::{Kind, LONG, Term};

/// Where a node stands in the tree.
#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    position: u32,
    /// An earlier step has already given the match its birth.
    dated: bool,
    keeps_keys: bool,
    /// `@DiscardPartialsOnMatch` fails single steps, so each needs a frame of its own.
    flattens: bool,
}

impl Emitter<'_> {
    pub(super) fn pattern_body(&mut self, pattern: &Pattern, suppress: bool, discard: bool) -> PatternBody {
        let overlap =
            (suppress || discard).then(|| Overlap { suppress, discard, tags: self.identities(&pattern.binds) });
        let (head, tail) = split(pattern);
        let packing = match (&head, &tail) {
            (Head::Filter { tag, filter }, Some(tail)) if !discard => self.plan_packing(*tag, filter.event_type, tail),
            _ => None,
        };
        let root = Place { depth: 0, position: 0, dated: false, keeps_keys: false, flattens: !discard };
        let emit_nodes = |emitter: &mut Self| {
            (emitter.nodes, emitter.sites) = (Vec::new(), Vec::new());
            let tail =
                tail.as_ref().map(|tail| emitter.node(tail, Place { dated: !matches!(head, Head::Once), ..root }));
            (if let Head::Every(every) = head { Some(emitter.node(every, root)) } else { None }, tail)
        };
        // A filter's captures, and a frame's size, depend on what later filters read. So a first pass only finds the slots.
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

    fn identities(&mut self, binds: &[Bound]) -> Vec<Identity> {
        let id = self.terms.add(Kind::Reading(OpKind::EventId), LONG);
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

    fn region<'p>(&self, pattern: &'p Pattern, place: Place) -> Option<Region<'p>> {
        let flatten = |pattern| Flattener::flatten(self.terms, &self.rule.tags, pattern, place.dated);
        match &pattern.kind {
            PatternKind::Filter { .. } | PatternKind::Interval(_) | PatternKind::At { .. } => flatten(pattern),
            _ if !place.flattens => None,
            PatternKind::Every { inner, distinct: None } if matches!(inner.kind, PatternKind::Filter { .. }) => {
                let region = flatten(inner).filter(|region| region.inputs.len() == 1)?;
                Some(Region { moves: vec![(Target::MatchAgain, Vec::new())], ..region })
            }
            _ => flatten(pattern),
        }
    }

    /// Numbers a node before those under it, and those in the order in which ties are settled.
    fn node(&mut self, pattern: &Pattern, place: Place) -> u32 {
        let id = self.nodes.len() as u32;
        let Place { depth, position, keeps_keys, .. } = place;
        self.nodes.push(Node { kind: NodeKind::Or, children: Vec::new(), position, depth, frame_words: 0, keeps_keys });
        let own_start = FRAME_HEADER_WORDS + self.slots.env.words();
        let (kind, own_words) = match self.region(pattern, place) {
            Some(region) => self.automaton(&region, id, own_start),
            None => {
                self.nodes[id as usize].children = self.children(pattern, place);
                let kind = self.operator(pattern, id, own_start);
                let own_words = kind.own_words(self.slots.env.words());
                (kind, own_words)
            }
        };
        let node = &mut self.nodes[id as usize];
        (node.kind, node.frame_words) = (kind, own_start + own_words + u32::from(keeps_keys));
        id
    }

    fn children(&mut self, pattern: &Pattern, place: Place) -> Vec<u32> {
        let mut below = Place { depth: place.depth + 1, keeps_keys: false, ..place };
        // Each child with its turn in a tie, the lowest first.
        let children: Vec<(&Pattern, i64)> = match &pattern.kind {
            PatternKind::Sequence { steps, .. } => steps.iter().zip((0..).map(|step| -step)).collect(),
            PatternKind::Or(operands) => {
                operands.iter().map(|operand| (operand, if operand.as_operand().1 { 0 } else { 1 })).collect()
            }
            PatternKind::And(operands) => operands
                .iter()
                .map(Pattern::as_operand)
                .map(|(operand, negated)| (operand, i64::from(!negated)))
                .collect(),
            PatternKind::Repeat { inner, until, .. } => {
                [(&**inner, 1)].into_iter().chain(until.as_deref().map(|until| (until, 0))).collect()
            }
            PatternKind::Every { inner, distinct } => {
                below.keeps_keys = distinct.is_some();
                vec![(inner, 0)]
            }
            PatternKind::Not(inner) | PatternKind::Within { inner, .. } | PatternKind::While { inner, .. } => {
                vec![(inner, 0)]
            }
            PatternKind::Filter { .. } | PatternKind::Interval(_) | PatternKind::At { .. } => Vec::new(),
        };
        let first_dated = match &pattern.kind {
            PatternKind::Sequence { steps, .. } => {
                steps.iter().position(|step| !step.traits.matches_at_once).map(|step| step + 1)
            }
            _ => None,
        };
        let mut turns: Vec<usize> = (0..children.len()).collect();
        turns.sort_by_key(|&position| children[position].1);
        let mut ids = vec![0; children.len()];
        for position in turns {
            let dated = below.dated || first_dated.is_some_and(|first| position >= first);
            ids[position] = self.node(children[position].0, Place { position: position as u32, dated, ..below });
        }
        ids
    }

    fn tags_operand(&mut self, term: Option<Term>) -> Option<Operand> {
        term.map(|term| self.operand(term, None))
    }

    fn operator(&mut self, pattern: &Pattern, node: u32, own_start: u32) -> NodeKind {
        match &pattern.kind {
            PatternKind::Sequence { limits, .. } => {
                NodeKind::Sequence { limits: limits.iter().map(|limit| self.tags_operand(*limit)).collect() }
            }
            PatternKind::And(operands) => {
                let operand = |operand: &Pattern| AndOperand {
                    negated: operand.as_operand().1,
                    slots: self.slots.of(&operand.binds),
                };
                NodeKind::And { operands: operands.iter().map(operand).collect() }
            }
            PatternKind::Not(_) => NodeKind::Not,
            PatternKind::Every { distinct, .. } => NodeKind::Every {
                distinct: distinct.as_ref().map(|distinct| tables::Distinct {
                    keys: distinct.keys.iter().map(|&key| self.typed(key, None)).collect(),
                    expiry: self.tags_operand(distinct.expiry),
                }),
            },
            PatternKind::Within { period, max, .. } => {
                let due = self.due(*period);
                self.sites.push(Site::Timer(Timer { node, offset: own_start, due, guard: true, negated: false }));
                NodeKind::Guard { timer: self.sites.len() as u32 - 1, max: self.tags_operand(*max) }
            }
            PatternKind::While { test, .. } => NodeKind::While { test: self.operand(*test, None) },
            PatternKind::Repeat { low, high, inner, until } => NodeKind::Repeat {
                low: self.tags_operand(*low),
                high: self.tags_operand(*high),
                lists: inner.binds.iter().filter_map(|&bound| self.slots.gather(bound, self.terms)).collect(),
                ending: until.as_ref().map(|until| self.slots.of(&until.binds)).unwrap_or_default(),
            },
            PatternKind::Or(_) | PatternKind::Filter { .. } | PatternKind::Interval(_) | PatternKind::At { .. } => {
                NodeKind::Or
            }
        }
    }

    fn due(&mut self, period: Term) -> Due {
        match self.terms.word(period) {
            Some(period) => Due::After((period as i64).max(0)),
            None => Due::Computed(self.operand(period, None)),
        }
    }

    fn automaton(&mut self, region: &Region<'_>, node: u32, own_start: u32) -> (NodeKind, u32) {
        let first_site = self.sites.len() as u32;
        let (offsets, own_words) = link_offsets(region);
        for (input, offset) in region.inputs.iter().zip(offsets) {
            let site = self.site(input, node, own_start + offset);
            self.sites.push(site);
        }
        let mut clears: Vec<Vec<u32>> = Vec::new();
        let mut step = |(to, unbound): &(Target, Vec<u32>)| {
            let slots = self.slots.of(&unbound.iter().map(|&tag| (tag, 0)).collect::<Vec<_>>());
            if !slots.is_empty() && !clears.contains(&slots) {
                clears.push(slots.clone());
            }
            Move { to: *to, clear: clears.iter().position(|known| *known == slots).map(|index| index as u16) }
        };
        let moves = region.moves.iter().map(&mut step).collect();
        let automaton =
            Automaton { first_site, inputs: region.inputs.len() as u32, states: region.states.clone(), moves, clears };
        (NodeKind::Automaton(automaton), own_words)
    }

    fn site(&mut self, input: &Input<'_>, node: u32, offset: u32) -> Site {
        let negated = input.negated;
        let timer = |due, guard| Site::Timer(Timer { node, offset, due, guard, negated });
        match &input.kind {
            InputKind::Guard(period) => timer(self.due(*period), true),
            InputKind::Interval(period) => timer(self.due(*period), false),
            InputKind::At(cron, zone) => timer(Due::At { cron: Box::new((*cron).clone()), zone: *zone }, false),
            InputKind::Filter { tag, filter } => {
                let (plan, event_type) = (filter::plan(self.terms, filter), filter.event_type);
                Site::Wait(Wait {
                    node,
                    offset,
                    event_type,
                    condition: self.condition(event_type, &plan.condition),
                    key: plan.key.map(|key| self.wait_key(event_type, key, key.earlier, None)),
                    threshold: plan.threshold.map(|(sides, order)| Threshold {
                        value: self.operand(sides.event, Some(event_type)),
                        bound: self.operand(sides.earlier, None),
                        order,
                    }),
                    test: plan.rest.map(|rest| self.operand(rest, Some(event_type))),
                    captures: self.captures(*tag),
                    negated,
                })
            }
        }
    }
}

/// Where each input keeps its link in the frame, and the words of all. Inputs that never wait together share a place.
fn link_offsets(region: &Region<'_>) -> (Vec<u32>, u32) {
    // Each place's offset and size, and the inputs that wait together with one of its own.
    let mut places: Vec<(u32, u32, u64)> = Vec::new();
    let mut words = 0;
    let mut offset_of = |(bit, input): (usize, &Input<'_>)| {
        let size = if matches!(input.kind, InputKind::Filter { .. }) { WAIT_WORDS } else { TIMER_WORDS };
        let index =
            places.iter().position(|&(_, known, busy)| known == size && busy >> bit & 1 == 0).unwrap_or_else(|| {
                places.push((words, size, 0));
                words += size;
                places.len() - 1
            });
        places[index].2 |=
            region.states.iter().filter(|&state| state >> bit & 1 != 0).fold(0, |all, state| all | state);
        places[index].0
    };
    (region.inputs.iter().enumerate().map(&mut offset_of).collect(), words)
}

//! A pattern's tree of nodes: an automaton for each region, and an operator wherever the pattern forks.

use followby_kernel::tables::{self, AndOperand, FRAME_HEADER_WORDS, Node, NodeKind, Operand, Site, Target, Timer};

use super::{Awaited, Emitter};
use crate::plan::region::{Flattener, Region};
use crate::rule::{Pattern, PatternKind};
use crate::term::Term;

/// Where a node stands in the tree.
#[derive(Clone, Copy)]
pub struct Place {
    pub depth: u32,
    pub position: u32,
    /// An earlier step has already given the match its birth.
    pub dated: bool,
    pub keeps_keys: bool,
    /// `@DiscardPartialsOnMatch` fails single steps, and a trace counts them, so there each needs a frame of its own.
    pub flattens: bool,
}

impl Emitter<'_> {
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
    pub(super) fn node(&mut self, pattern: &Pattern, place: Place) -> u32 {
        let id = self.nodes.len() as u32;
        let Place { depth, position, keeps_keys, .. } = place;
        self.outline_node(pattern);
        self.nodes.push(Node { kind: NodeKind::Or, children: Vec::new(), position, depth, frame_words: 0, keeps_keys });
        self.notes.nodes.push(pattern.span);
        let own_start = FRAME_HEADER_WORDS + self.slots.env.words();
        let (kind, own_words) = match self.region(pattern, place) {
            Some(region) => self.automaton(region, id, own_start),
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
                    test: None,
                };
                let mut operands: Vec<_> = operands.iter().map(operand).collect();
                let test = self.tags_operand(pattern.pairing);
                operands.last_mut().into_iter().for_each(|last| last.test = test.clone());
                NodeKind::And { operands }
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
                self.notes.sites.push(Awaited::Period(*period));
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
}

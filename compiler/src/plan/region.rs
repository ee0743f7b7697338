//! Flattens a sub-pattern that matches at most once into a DFA over its filters and timers.
//!
//! Each part of such a region starts at most once, and a part that runs always waits for something. So the set of
//! inputs being waited for says all there is to know, and is the DFA's state. No two states have the same set, so the
//! DFA is minimal.

use std::collections::HashMap;

use followby_kernel::tables::{ComputedField, Cron, INPUTS_MAX, OpKind, Target};

use super::filter::as_key;
use crate::rule::{Filter, Pattern, PatternKind, Tag};
use crate::syntax::ast::Span;
use crate::term::{Kind, TagId, Term, Terms};

/// Past this, a region is split into linked frames.
pub const STATES_MAX: usize = 256;
/// The most keys that one filter is stored under.
const ALTERNATIVE_KEYS_MAX: usize = 8;

pub enum InputKind<'p> {
    Filter { tag: Option<TagId>, filter: Filter },
    Interval(Term),
    At(&'p Cron, &'p [(ComputedField, Term)], u32, Span),
    Guard(Term),
}

pub struct Input<'p> {
    pub kind: InputKind<'p>,
    pub negated: bool,
}

pub struct Region<'p> {
    /// Guards first, and each lot in the order of the tree.
    pub inputs: Vec<Input<'p>>,
    /// The inputs of each state.
    pub states: Vec<u64>,
    /// At `state * inputs + input`, with the tags that the move unbinds.
    pub moves: Vec<(Target, Vec<TagId>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Leaf,
    Guard,
    Sequence,
    Or,
    And,
}

struct Part {
    shape: Shape,
    parent: Option<usize>,
    children: Vec<usize>,
    negated: bool,
    /// The index of its own input, in the order of the tree.
    input: Option<usize>,
    /// All the inputs under it, and those that it starts with.
    all: u64,
    first: u64,
    tags: Vec<TagId>,
    /// It matches on the first input that isn't a failure, so until then it has bound nothing.
    one_step: bool,
}

pub struct Flattener<'a, 'p> {
    terms: &'a Terms,
    tags: &'a [Tag],
    /// Some earlier step has already given the match its birth.
    dated: bool,
    parts: Vec<Part>,
    inputs: Vec<Input<'p>>,
}

/// `k in (a.k, b.k)` is no key, but it is an `or` of filters that each have one.
fn alternatives(terms: &Terms, filter: &Filter) -> Option<Vec<Filter>> {
    if filter.tests.iter().any(|&test| as_key(terms, test).is_some()) {
        return None;
    }
    filter.tests.iter().enumerate().find_map(|(index, &test)| {
        let Kind::Chain(OpKind::Or, choices) = terms.kind(test) else { return None };
        let with = |&choice: &Term| {
            let mut alternative = filter.clone();
            alternative.tests[index] = choice;
            alternative
        };
        let is_key = |&choice: &Term| as_key(terms, choice).is_some() || terms.is_many_roots(choice);
        let are_keys = choices.len() <= ALTERNATIVE_KEYS_MAX && choices.iter().all(is_key);
        are_keys.then(|| choices.iter().map(with).collect())
    })
}

impl<'a, 'p> Flattener<'a, 'p> {
    /// Gives `None` if the pattern forks, or is too large, or needs its parts' tags kept apart.
    pub fn flatten(terms: &'a Terms, tags: &'a [Tag], pattern: &'p Pattern, dated: bool) -> Option<Region<'p>> {
        let mut flattener = Self { terms, tags, dated, parts: Vec::new(), inputs: Vec::new() };
        flattener.add(pattern, None, false)?;
        flattener.build()
    }

    fn new_part(&mut self, shape: Shape, parent: Option<usize>, input: Option<Input<'p>>) -> Option<usize> {
        let tags = if let Some(Input { kind: InputKind::Filter { tag, .. }, .. }) = &input {
            Vec::from_iter(*tag)
        } else {
            Vec::new()
        };
        let input = input.map(|input| {
            self.inputs.push(input);
            self.inputs.len() - 1
        });
        self.parts.push(Part {
            shape,
            parent,
            children: Vec::new(),
            negated: false,
            input,
            all: 0,
            first: 0,
            tags,
            one_step: true,
        });
        (self.inputs.len() <= INPUTS_MAX).then_some(self.parts.len() - 1)
    }

    fn add_filter(
        &mut self,
        tag: Option<TagId>,
        filter: &Filter,
        parent: Option<usize>,
        negated: bool,
    ) -> Option<usize> {
        let input = |filter: Filter| Some(Input { kind: InputKind::Filter { tag, filter }, negated });
        let Some(alternatives) = alternatives(self.terms, filter) else {
            return self.new_part(Shape::Leaf, parent, input(filter.clone()));
        };
        let part = self.new_part(Shape::Or, parent, None)?;
        let children = alternatives.into_iter().map(|filter| self.new_part(Shape::Leaf, Some(part), input(filter)));
        self.parts[part].children = children.collect::<Option<_>>()?;
        self.parts[part].tags.extend(tag);
        Some(part)
    }

    /// Adds parts in the order in which ties are settled.
    fn add(&mut self, pattern: &'p Pattern, parent: Option<usize>, negated: bool) -> Option<usize> {
        let (shape, input, mut operands): (_, _, Vec<(&Pattern, bool)>) = match &pattern.kind {
            PatternKind::Filter { tag, filter } => return self.add_filter(*tag, filter, parent, negated),
            PatternKind::Interval(period) => (Shape::Leaf, Some(InputKind::Interval(*period)), Vec::new()),
            PatternKind::At { cron, computed, zone } => {
                (Shape::Leaf, Some(InputKind::At(cron, computed, *zone, pattern.span)), Vec::new())
            }
            PatternKind::Within { inner, period, max: None } => {
                (Shape::Guard, Some(InputKind::Guard(*period)), vec![(inner, false)])
            }
            PatternKind::Sequence { steps, limits } if limits.is_empty() => {
                (Shape::Sequence, None, steps.iter().map(|step| (step, false)).collect())
            }
            PatternKind::Or(operands) => (Shape::Or, None, operands.iter().map(|operand| (operand, false)).collect()),
            PatternKind::And(operands) if pattern.pairing.is_none() => {
                (Shape::And, None, operands.iter().map(Pattern::as_operand).collect())
            }
            _ => return None,
        };
        operands.sort_by_key(|(_, under_not)| !under_not);
        let positives = operands.iter().filter(|(_, under_not)| !under_not).count();
        let part = self.new_part(shape, parent, input.map(|kind| Input { kind, negated }))?;
        for (operand, under_not) in operands {
            let child = self.add(operand, Some(part), negated || under_not)?;
            self.parts[child].negated = under_not;
            let (tags, one_step) = (self.parts[child].tags.clone(), self.parts[child].one_step);
            // Operands share one environment, so none may overwrite what another reads, or leave its birth behind.
            let runs_beside_others = shape == Shape::And || shape == Shape::Or && !one_step;
            if runs_beside_others && tags.iter().any(|&tag| self.tags[tag as usize].bindings > 1)
                || shape == Shape::Or && !one_step && !self.dated && !negated
            {
                return None;
            }
            let own = &mut self.parts[part];
            own.children.push(child);
            own.tags.extend(tags);
            own.one_step &= under_not || one_step && (shape == Shape::Or || positives == 1);
        }
        (shape != Shape::And || positives > 0).then_some(part)
    }

    /// Gives each input its bit, and each part its masks. Gives the part of each bit.
    fn number_inputs(&mut self) -> Vec<usize> {
        let mut owners: Vec<usize> = (0..self.parts.len()).filter(|&part| self.parts[part].input.is_some()).collect();
        owners.sort_by_key(|&part| self.parts[part].shape != Shape::Guard);
        self.inputs.sort_by_key(|input| !matches!(input.kind, InputKind::Guard(_)));
        for (bit, &part) in owners.iter().enumerate() {
            (self.parts[part].all, self.parts[part].first) = (1 << bit, 1 << bit);
        }
        for child in (1..self.parts.len()).rev() {
            let Part { parent: Some(parent), all, first, .. } = self.parts[child] else { continue };
            let parent = &mut self.parts[parent];
            parent.all |= all;
            parent.first |= if parent.shape != Shape::Sequence || parent.children[0] == child { first } else { 0 };
        }
        owners
    }

    /// What an input does to a state: a new set of inputs, or the end of the region, and the tags that it unbinds.
    fn step(&self, mut waiting: u64, mut at: usize) -> (Result<u64, Target>, Vec<TagId>) {
        let (mut matched, mut unbound) = (self.parts[at].shape != Shape::Guard, Vec::new());
        loop {
            waiting &= !self.parts[at].all;
            let Some(above) = self.parts[at].parent else {
                return (Err(if matched { Target::Match } else { Target::Fail }), unbound);
            };
            let parent = &self.parts[above];
            let siblings = || parent.children.iter().filter(|&&child| child != at).map(|&child| &self.parts[child]);
            let goes_on = match parent.shape {
                Shape::Sequence if matched && let Some(&next) = parent.children.iter().find(|&&child| child > at) => {
                    waiting |= self.parts[next].first;
                    true
                }
                Shape::Or if matched => {
                    unbound.extend(siblings().filter(|sibling| !sibling.one_step).flat_map(|sibling| &sibling.tags));
                    false
                }
                Shape::Or => waiting & parent.all != 0,
                Shape::And if self.parts[at].negated => !std::mem::take(&mut matched),
                Shape::And => matched && siblings().any(|sibling| !sibling.negated && waiting & sibling.all != 0),
                _ => false,
            };
            if goes_on {
                return (Ok(waiting), unbound);
            }
            at = above;
        }
    }

    fn build(mut self) -> Option<Region<'p>> {
        let owners = self.number_inputs();
        let mut states = vec![self.parts[0].first];
        let mut numbers = HashMap::from([(states[0], 0)]);
        let mut moves = Vec::new();
        while let Some(&waiting) = states.get(moves.len() / owners.len()) {
            for (bit, &owner) in owners.iter().enumerate() {
                let (next, unbound) =
                    if waiting >> bit & 1 != 0 { self.step(waiting, owner) } else { (Err(Target::Fail), Vec::new()) };
                let number = |next| {
                    *numbers.entry(next).or_insert_with(|| {
                        states.push(next);
                        states.len() as u16 - 1
                    })
                };
                moves.push((next.map(number).map_or_else(|end| end, Target::State), unbound));
            }
            if states.len() > STATES_MAX {
                return None;
            }
        }
        Some(Region { inputs: self.inputs, states, moves })
    }
}

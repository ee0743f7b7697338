//! Decides whether a tail's runs can be packed under their key, and writes the site that holds them.
//!
//! They can if the tail is one automaton whose filters all wait for one type under one key of the head's event, with at
//! most one threshold and one guard at a time, and no other timer.

use followby_kernel::tables::{
    Capture, Gate, NodeKind, Order, PACKED_ENV_WORDS_MAX, PACKED_INPUTS_MAX, Packed, PackedFilter, Site, Target,
};

use super::Emitter;
use crate::plan::filter::{self, Sides};
use crate::plan::region::{Flattener, InputKind};
use crate::rule::Pattern;
use crate::term::{Kind, TagId, Term};

pub struct Packing {
    head_type: u32,
    event_type: u32,
    /// With the stored side as it reads from the head's event.
    key: Option<(Sides, Term)>,
    gate: Option<(Term, Order)>,
    first_bound: Option<Term>,
    first_period: i64,
    guards: u32,
    gated: u32,
    env_words: u32,
}

impl Emitter<'_> {
    /// Must come before anything else of the pattern is given a slot: what only frames need is left out of a run.
    pub(super) fn plan_packing(&mut self, head: Option<TagId>, head_type: u32, tail: &Pattern) -> Option<Packing> {
        let region = Flattener::flatten(self.terms, &self.rule.tags, tail, true)?;
        if region.inputs.len() > PACKED_INPUTS_MAX as usize
            || head.is_some_and(|head| self.rule.tags[head as usize].bindings > 1)
        {
            return None;
        }
        let (mut shared, mut gate, mut first_bound, mut first_period) = (None, None, None, i64::MAX);
        let (mut guards, mut gated, mut kept) = (0u32, 0u32, Vec::new());
        for (bit, input) in region.inputs.iter().enumerate() {
            let is_first = region.states[0] >> bit & 1 != 0;
            match &input.kind {
                InputKind::Guard(period) => {
                    let period = (self.terms.word(*period)? as i64).max(0);
                    first_period = if is_first { period } else { first_period };
                    guards |= 1 << bit;
                    region
                        .moves
                        .iter()
                        .skip(bit)
                        .step_by(region.inputs.len())
                        .all(|(to, _)| *to == Target::Fail)
                        .then_some(())?;
                }
                InputKind::Filter { filter, .. } => {
                    let plan = filter::plan(self.terms, filter);
                    (*shared.get_or_insert((filter.event_type, plan.key)) == (filter.event_type, plan.key))
                        .then_some(())?;
                    kept.extend(plan.rest);
                    if let Some((sides, order)) = plan.threshold {
                        (*gate.get_or_insert((sides.event, order)) == (sides.event, order)).then_some(())?;
                        gated |= 1 << bit;
                        if is_first {
                            first_bound = Some(self.of_head(head, sides.earlier)?)
                        } else {
                            kept.push(sides.earlier)
                        }
                    }
                }
                InputKind::Interval(_) | InputKind::At(..) => return None,
            }
        }
        let one_at_a_time = |inputs: u32| region.states.iter().all(|&state| (state as u32 & inputs).count_ones() <= 1);
        let (event_type, key) = shared.filter(|_| one_at_a_time(guards) && one_at_a_time(gated))?;
        let key = match key {
            Some(key) => Some((key, self.of_head(head, key.earlier)?)),
            None => None,
        };
        kept.into_iter().for_each(|term| _ = self.operand(term, Some(event_type)));
        let env_words = self.slots.env.words();
        // The key and the first bound are yet to get their slots.
        (env_words + 2 <= PACKED_ENV_WORDS_MAX).then_some(Packing {
            head_type,
            event_type,
            key,
            gate,
            first_bound,
            first_period,
            guards,
            gated,
            env_words,
        })
    }

    /// The term as it reads from the head's event, if it is a value of that tag.
    fn of_head(&self, head: Option<TagId>, term: Term) -> Option<Term> {
        match *self.terms.kind(term) {
            Kind::Tagged { tag, value } if Some(tag) == head => Some(value),
            _ => None,
        }
    }

    pub(super) fn packed_site(&mut self, packing: Packing, node: u32, head_captures: &[Capture]) -> u32 {
        let Packing { head_type, event_type, first_period, guards, gated, env_words, .. } = packing;
        let mut packed = Packed {
            node,
            event_type,
            key: packing.key.map(|(key, value)| self.wait_key(event_type, key, value, Some(head_type))),
            captures: head_captures.iter().filter(|capture| capture.slot < env_words).cloned().collect(),
            env_words,
            filters: Vec::new(),
            guards,
            gated,
            gate: packing.gate.map(|(value, order)| Gate {
                value: self.operand(value, Some(event_type)),
                order,
                first_bound: packing.first_bound.map(|bound| self.operand(bound, Some(head_type))),
            }),
            tested: 0,
            capturing: 0,
            first_period,
            first_waiting: 0,
        };
        if let NodeKind::Automaton(automaton) = &self.nodes[node as usize].kind {
            packed.first_waiting = automaton.states[0] as u32;
            for (input, site) in (0..automaton.inputs).zip(&self.sites[automaton.first_site as usize..]) {
                let Site::Wait(wait) = site else { continue };
                let clears = automaton
                    .moves
                    .iter()
                    .skip(input as usize)
                    .step_by(automaton.inputs as usize)
                    .any(|step| step.clear.is_some());
                packed.filters.push(PackedFilter { input, condition: wait.condition });
                packed.tested |= u32::from(wait.test.is_some()) << input;
                packed.capturing |= u32::from(clears || !wait.captures.is_empty()) << input;
            }
        }
        self.sites.push(Site::Packed(packed));
        self.sites.len() as u32 - 1
    }
}

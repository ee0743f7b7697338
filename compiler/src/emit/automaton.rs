//! A region's DFA, and the sites at which it waits for events and for timers.

use followby_kernel::tables::{
    Automaton, Due, Move, NodeKind, Site, TIMER_WORDS, Target, Threshold, Timer, WAIT_WORDS, Wait,
};

use super::{Awaited, Emitter};
use crate::plan::filter;
use crate::plan::region::{Input, InputKind, Region};
use crate::term::Term;

impl Emitter<'_> {
    pub(super) fn due(&mut self, period: Term) -> Due {
        match self.terms.word(period) {
            Some(period) => Due::After((period as i64).max(0)),
            None => Due::Computed(self.operand(period, None)),
        }
    }

    pub(super) fn automaton(&mut self, region: Region<'_>, node: u32, own_start: u32) -> (NodeKind, u32) {
        let first_site = self.sites.len() as u32;
        let (offsets, own_words) = link_offsets(&region);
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
            Automaton { first_site, inputs: region.inputs.len() as u32, states: region.states, moves, clears };
        self.notes.sites.extend(region.inputs.into_iter().map(|input| Awaited::from(input.kind)));
        (NodeKind::Automaton(automaton), own_words)
    }

    fn site(&mut self, input: &Input<'_>, node: u32, offset: u32) -> Site {
        let negated = input.negated;
        let timer = |due, guard| Site::Timer(Timer { node, offset, due, guard, negated });
        match &input.kind {
            InputKind::Guard(period) => timer(self.due(*period), true),
            InputKind::Interval(period) => timer(self.due(*period), false),
            InputKind::At(cron, computed, zone, _) => {
                let computed = computed.iter().map(|&(field, value)| (field, self.operand(value, None))).collect();
                timer(Due::At { cron: Box::new((*cron).clone()), computed, zone: *zone }, false)
            }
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

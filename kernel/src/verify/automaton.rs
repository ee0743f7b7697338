//! A region's DFA, its sites, and its packed form.

use std::ops::Range;

use super::code::Scope;
use super::{RuleVerifier, Verdict, event_table, item, require};
use crate::machine::bits;
use crate::tables::{
    Automaton, Capture, Due, ENV_HEADER_WORDS, INPUTS_MAX, Node, NodeKind, PACKED_ENV_WORDS_MAX, PACKED_INPUTS_MAX,
    Packed, PackedFilter, PatternBody, Site, TIMER_WORDS, Target, Timer, WAIT_WORDS, Wait, WaitKey,
};

const DISAGREES: &str = "packed runs disagree with their automaton";

fn verify_moves(Automaton { inputs, states, moves, clears, .. }: &Automaton) -> Verdict {
    let inputs = *inputs as usize;
    let is_whole = (1..=INPUTS_MAX).contains(&inputs)
        && !states.is_empty()
        && Some(moves.len()) == states.len().checked_mul(inputs)
        && states.iter().all(|state| state >> (inputs - 1) <= 1);
    require(is_whole, "an automaton's states, inputs and moves don't fit together")?;
    for (waiting, moves) in states.iter().zip(moves.chunks_exact(inputs)) {
        for (input, step) in moves.iter().enumerate() {
            let has_clear = step.clear.is_none_or(|clear| usize::from(clear) < clears.len());
            require(has_clear, "a move clears a set of slots that isn't there")?;
            if let Target::State(next) = step.to {
                let next = item(states, next.into(), "a move leads to a state that isn't there")?;
                // So one event makes no more moves than there are inputs.
                require((waiting & next) >> input & 1 == 0, "a move doesn't end the wait that made it")?;
            }
        }
    }
    Ok(())
}

/// Inputs may take turns at a place. They never share part of one, since a link leaves only its first word zero.
fn verify_links(links: &[Range<u32>], states: &[u64]) -> Verdict {
    const OVERLAP: &str = "two links of a frame overlap";
    for (input, link) in links.iter().enumerate() {
        let mut sharers = 0u64;
        for (earlier, other) in links[..input].iter().enumerate() {
            require(link == other || link.end <= other.start || other.end <= link.start, OVERLAP)?;
            sharers |= u64::from(link == other) << earlier;
        }
        require(states.iter().all(|state| state >> input & 1 == 0 || state & sharers == 0), OVERLAP)?;
    }
    Ok(())
}

impl<'a> RuleVerifier<'a> {
    fn inputs(&self, automaton: &Automaton) -> Verdict<&'a [Site]> {
        let sites = self.rule.sites.get(automaton.first_site as usize..);
        sites.and_then(|sites| sites.get(..automaton.inputs as usize)).ok_or("an automaton's sites aren't there")
    }

    /// `own` is the words of the frame that are for links.
    pub(super) fn automaton(&mut self, id: u32, automaton: &Automaton, own: Range<u32>) -> Verdict {
        verify_moves(automaton)?;
        require(own.len() <= (automaton.inputs * TIMER_WORDS) as usize, "a frame is larger than its links")?;
        automaton.clears.iter().try_for_each(|slots| self.env.verify_slots(slots))?;
        let mut links = Vec::new();
        for site in self.inputs(automaton)? {
            let (offset, words) = match site {
                Site::Wait(wait) if wait.node == id => self.wait(wait).and(Ok((wait.offset, WAIT_WORDS)))?,
                Site::Timer(timer) if timer.node == id => self.timer(timer).and(Ok((timer.offset, TIMER_WORDS)))?,
                _ => return Err("an automaton has a site that isn't its own"),
            };
            require(own.contains(&offset) && offset + words <= own.end, "a link lies outside its frame")?;
            links.push(offset..offset + words);
        }
        verify_links(&links, &automaton.states)
    }

    fn wait(&mut self, wait: &Wait) -> Verdict {
        let (table, tags) = (event_table(self.tables, wait.event_type)?, self.tags());
        item(&table.network.conditions, wait.condition, "a site waits for a condition that isn't there")?;
        self.key(wait.key.as_ref(), wait.event_type, tags)?;
        if let Some(threshold) = &wait.threshold {
            self.words([&threshold.value], Scope::of_event(table))?;
            self.words([&threshold.bound], tags)?;
        }
        let both = Scope { event: Some(table), ..tags };
        self.words(&wait.test, both)?;
        self.captures(&wait.captures, both)
    }

    fn key(&mut self, key: Option<&WaitKey>, event_type: u32, scope: Scope<'_>) -> Verdict {
        let Some(key) = key else { return Ok(()) };
        let is_probed = self.routes.probing_types.get(key.space as usize) == Some(&Some(event_type));
        require(is_probed, "a site waits in a key space that isn't its event type's")?;
        self.kept(&key.value, key.text, scope)
    }

    pub(super) fn timer(&mut self, timer: &Timer) -> Verdict {
        match &timer.due {
            Due::After(period) => require(*period >= 0, "a timer's period is negative"),
            Due::Computed(period) => self.words([period], self.tags()),
            Due::At { zone, computed, .. } => {
                item(&self.tables.zones, *zone, "a timer's zone isn't there")?;
                self.words(computed.iter().map(|(_, value)| value), self.tags())
            }
            Due::Partition => Err("a pattern has the timer of a partition"),
        }
    }

    /// The nodes have been checked. `start` is the scope of the event that starts a run.
    pub(super) fn packed(&mut self, site: u32, pattern: &PatternBody, start: Scope<'_>) -> Verdict {
        let rule = self.rule;
        let (Some(Site::Packed(packed)), [Node { kind: NodeKind::Automaton(automaton), .. }]) =
            (rule.sites.get(site as usize), &rule.nodes[..])
        else {
            return Err("a pattern is packed that isn't one automaton");
        };
        let discards = pattern.overlap.as_ref().is_some_and(|overlap| overlap.discard);
        require(packed.node == 0 && automaton.inputs <= PACKED_INPUTS_MAX && !discards, DISAGREES)?;
        let inputs = self.inputs(automaton)?;
        verify_packed_env(packed, automaton, inputs, rule.env.words)?;
        verify_packed_inputs(packed, automaton, inputs)?;
        let table = event_table(self.tables, packed.event_type)?;
        self.key(packed.key.as_ref(), packed.event_type, start)?;
        if let Some(gate) = &packed.gate {
            self.words([&gate.value], Scope::of_event(table))?;
            self.words(&gate.first_bound, start)?;
        }
        self.captures(&packed.captures, start)
    }
}

/// A run keeps only the first words of an environment. It reads the rest as null, by its one word of presence bits.
fn verify_packed_env(packed: &Packed, automaton: &Automaton, inputs: &[Site], env_words: u32) -> Verdict {
    let fit = |captures: &[Capture]| captures.iter().all(|capture| capture.slot < packed.env_words);
    let holds_all = env_words <= PACKED_ENV_WORDS_MAX
        && (ENV_HEADER_WORDS..=env_words).contains(&packed.env_words)
        && fit(&packed.captures)
        && inputs.iter().all(|site| if let Site::Wait(wait) = site { fit(&wait.captures) } else { true })
        && automaton.clears.iter().flatten().all(|&slot| slot < packed.env_words);
    require(holds_all, "a packed run has no room for its slots")
}

fn verify_packed_inputs(packed: &Packed, automaton: &Automaton, inputs: &[Site]) -> Verdict {
    let space = |key: &Option<WaitKey>| key.as_ref().map(|key| key.space);
    let (mut filters, mut guards, mut gated, mut tested, mut capturing) = (Vec::new(), 0, 0, 0, 0);
    for (input, site) in (0..).zip(inputs) {
        let mut moves = automaton.moves.iter().skip(input as usize).step_by(inputs.len());
        match site {
            Site::Wait(wait) if wait.event_type == packed.event_type && space(&wait.key) == space(&packed.key) => {
                filters.push(PackedFilter { input, condition: wait.condition });
                gated |= u32::from(wait.threshold.is_some()) << input;
                tested |= u32::from(wait.test.is_some()) << input;
                capturing |= u32::from(!wait.captures.is_empty() || moves.any(|step| step.clear.is_some())) << input;
            }
            Site::Timer(Timer { due: Due::After(_), .. }) if moves.all(|step| step.to == Target::Fail) => {
                guards |= 1 << input;
            }
            _ => return Err(DISAGREES),
        }
    }
    let one_at_a_time = |inputs: u32| automaton.states.iter().all(|&state| (state as u32 & inputs).count_ones() <= 1);
    let first_waiting = automaton.states[0] as u32;
    let first_period = bits(first_waiting & guards).find_map(|input| match inputs[input as usize] {
        Site::Timer(Timer { due: Due::After(period), .. }) => Some(period),
        _ => None,
    });
    let agrees = packed.filters == filters
        && [packed.guards, packed.gated, packed.tested, packed.capturing] == [guards, gated, tested, capturing]
        && (packed.first_waiting, packed.first_period) == (first_waiting, first_period.unwrap_or(i64::MAX))
        && packed.gate.is_some() == (gated != 0)
        && one_at_a_time(guards)
        && one_at_a_time(gated);
    require(agrees, DISAGREES)
}

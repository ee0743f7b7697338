//! Packed runs: the common `every a=A -> ...` whose steps all wait under one key.
//!
//! Such runs need no links and no timers. They lie side by side in their key's bucket, behind a summary that lets most
//! events pass them by, and they step through the same DFA as frames do. A run whose guard has expired is dropped when
//! it is next seen, since nothing can tell. A key with too many runs to scan starts the rest as frames.

use std::sync::Arc;

use super::packed_buckets::{Bucket, Run, Visit};
use super::{Cx, Machine, bits};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::agenda::NEVER;
use crate::store::arena::{Addr, NONE};
use crate::tables::{
    Automaton, BIRTH, Capture, Due, Network, NodeKind, Operand, Packed, PackedFilter, RUN_HEADER_WORDS, Reg, Site,
    Target, Timer, Wait,
};

/// A move of the DFA, with what a packed run needs to know of it.
#[derive(Clone, Copy)]
pub(super) struct Step {
    /// The next state's first move, or [`MATCH`] or [`FAIL`].
    pub to: u32,
    /// The inputs that go on waiting, and those that start.
    pub kept: u32,
    pub entered: u32,
    /// It captures, or changes the guard or the threshold.
    pub has_effects: bool,
}

pub(super) const MATCH: u32 = u32::MAX - 1;
pub(super) const FAIL: u32 = u32::MAX;

/// A [`Packed`] site, laid out for stepping.
pub struct PackedSite {
    pub cx: Arc<Cx>,
    /// Among the machine's sites.
    pub(super) id: u32,
    pub(super) table: Packed,
    pub(super) run_words: u32,
    pub(super) automaton: Automaton,
    pub(super) steps: Box<[Step]>,
    /// The first two conditions with a class bit, as that bit and the inputs that it passes.
    classed: [[u32; 2]; 2],
    other_filters: Box<[PackedFilter]>,
    /// The captures that only copy a register, as a slot and that register.
    copies: Box<[(u32, Reg)]>,
    computed: Box<[Capture]>,
}

impl PackedSite {
    pub fn new(cx: &Arc<Cx>, site: u32, table: &Packed) -> Self {
        let NodeKind::Automaton(automaton) = &cx.node(table.node).kind else {
            unreachable!("only automata are packed")
        };
        let steps = (0..).zip(&automaton.moves).map(|(index, step)| {
            let before = automaton.states[(index / automaton.inputs) as usize] as u32;
            let (to, after) = match step.to {
                Target::State(next) => (u32::from(next) * automaton.inputs, automaton.states[usize::from(next)] as u32),
                Target::Fail => (FAIL, before),
                Target::Match | Target::MatchAgain => (MATCH, before),
            };
            let captures = to != FAIL && table.capturing >> (index % automaton.inputs) & 1 != 0;
            let has_effects = captures || (before ^ after) & (table.guards | table.gated) != 0;
            Step { to, kept: before & after, entered: after & !before, has_effects }
        });
        let bits_in_class = cx.program.tables().types[table.event_type as usize].network.classed;
        let (mut classed, mut other_filters) = ([[0; 2]; 2], Vec::new());
        for filter in &table.filters {
            let bit = (filter.condition < bits_in_class).then(|| 1 << filter.condition);
            match bit.and_then(|bit| Some((bit, classed.iter_mut().find(|known| known[0] == bit || known[0] == 0)?))) {
                Some((bit, known)) => *known = [bit, known[1] | 1 << filter.input],
                None => other_filters.push(*filter),
            }
        }
        let copied =
            |capture: &Capture| if let Operand::Reg(reg) = capture.value { Some((capture.slot, reg)) } else { None };
        Self {
            cx: cx.clone(),
            id: cx.first_site + site,
            table: table.clone(),
            run_words: RUN_HEADER_WORDS + table.env_words,
            automaton: automaton.clone(),
            steps: steps.collect(),
            classed,
            other_filters: other_filters.into(),
            copies: table.captures.iter().filter_map(copied).collect(),
            computed: table.captures.iter().filter(|capture| copied(capture).is_none()).cloned().collect(),
        }
    }

    /// The class bits of the events that end every run that they meet, whatever its state and its values.
    pub(super) fn fatal_classes(&self) -> u32 {
        let (table, automaton) = (&self.table, &self.automaton);
        let is_fatal = |inputs: u32| {
            (0..).zip(&automaton.states).all(|(state, &waiting)| {
                let first = (waiting as u32 & !table.guards).trailing_zeros();
                (inputs & !table.tested & !table.gated).checked_shr(first).is_some_and(|bits| bits & 1 != 0)
                    && automaton.move_on(state, first).to == Target::Fail
            })
        };
        self.classed.iter().filter(|[_, inputs]| is_fatal(*inputs)).map(|[bit, _]| bit).sum()
    }

    #[inline(always)]
    fn classed_inputs(&self, class: u32) -> u32 {
        let inputs = |[bit, inputs]: [u32; 2]| std::hint::select_unpredictable(class & bit != 0, inputs, 0);
        inputs(self.classed[0]) | inputs(self.classed[1])
    }
}

/// The inputs whose conditions an event passes, and the highest rank that its value passes.
#[derive(Clone, Copy)]
struct Passed {
    inputs: u32,
    limit: i64,
}

impl Passed {
    #[inline(always)]
    fn apply_gate(&mut self, site: &PackedSite, limit: Option<i64>, floor: i64) {
        match limit {
            Some(limit) if limit >= floor => self.limit = limit,
            _ => self.inputs &= !site.table.gated,
        }
    }
}

impl Visit for Passed {
    #[inline(always)]
    fn keeps<O: Observer>(self, machine: &mut Machine<O>, site: &PackedSite, at: Addr) -> bool {
        let run = machine.arena.at::<Run>(at);
        let hits = run.waiting & if run.rank <= self.limit { self.inputs } else { self.inputs & !site.table.gated };
        hits == 0 || machine.step_run(site, at, hits)
    }
}

impl Run {
    #[inline(always)]
    fn set_rank(&mut self, gated: u32, rank: Option<i64>) {
        self.rank = rank.unwrap_or(i64::MAX);
        self.waiting &= if rank.is_some() { !0 } else { !gated };
    }
}

impl<O: Observer> Machine<O> {
    /// Starts a run from the current event. Gives false if it must start as a frame instead.
    #[inline(always)]
    pub(super) fn start_packed(&mut self, site: &PackedSite) -> Result<bool, Full> {
        let table = &site.table;
        let mut key = 0;
        if let Some(operand) = &table.key {
            let cell = self.value(&operand.value, NONE)?;
            if !cell.present {
                // No event can move it, and no timer can make it match.
                return Ok(true);
            }
            key = cell.word;
        }
        let Some(bucket) = self.bucket_with_room(site, key)? else { return Ok(false) };
        self.pinned = bucket;
        let started = self.fill_run(site, bucket);
        self.pinned = NONE;
        started.map(|()| true)
    }

    /// Adds a run to a bucket that has room and is pinned, from the event in the registers.
    #[inline(always)]
    fn fill_run(&mut self, site: &PackedSite, bucket: Addr) -> Result<(), Full> {
        let mut run = self.first_run(site);
        if let Some(gate) = &site.table.gate
            && let Some(bound) = &gate.first_bound
        {
            run.set_rank(site.table.gated, gate.order.rank(self.value(bound, NONE)?));
        }
        let (env, mut presence) = (self.append_run(site, bucket, run) + RUN_HEADER_WORDS, 0);
        for &(slot, reg) in &site.copies {
            let cell = self.regs[reg as usize];
            self.arena.set(env + slot, cell.word);
            presence |= u64::from(cell.present) << (slot % 64);
        }
        self.open_env(env, presence);
        if (self.held != 0) | !site.computed.is_empty() { self.finish_captures(site, env) } else { Ok(()) }
    }

    #[inline(always)]
    fn first_run(&self, site: &PackedSite) -> Run {
        Run {
            last_moment: self.last_moment(site.table.first_period),
            rank: i64::MAX,
            state: 0,
            waiting: site.table.first_waiting,
        }
    }

    #[inline(always)]
    fn open_env(&mut self, env: Addr, presence: u64) {
        const { assert!(BIRTH == 1) };
        *self.arena.at_mut(env) = [presence, self.step];
    }

    #[inline(never)]
    fn finish_captures(&mut self, site: &PackedSite, env: Addr) -> Result<(), Full> {
        self.retain_env(&site.cx.rule.env, env);
        self.capture(&site.computed, env)
    }

    /// The last time at which a guard that starts now still holds.
    #[inline(always)]
    fn last_moment(&self, period: i64) -> i64 {
        match self.clock.checked_add(period - 1) {
            Some(last) if last < NEVER - 1 && period != NEVER => last,
            // Deadlines saturate, and one that has done so never comes.
            _ if period > 0 => NEVER,
            _ => self.clock.saturating_sub(1),
        }
    }

    /// Moves the runs of the event's key.
    #[inline(always)]
    pub(super) fn step_packed(
        &mut self,
        site: &PackedSite,
        bucket: Addr,
        network: &Network,
        class: u32,
    ) -> Result<(), Full> {
        let mut inputs = site.classed_inputs(class);
        if !site.other_filters.is_empty() {
            inputs |= self.other_inputs(site, network, class)?;
        }
        let Bucket { waiting, floor, .. } = *self.arena.at(bucket);
        let mut passed = Passed { inputs: inputs & waiting, limit: i64::MAX };
        if let Some(gate) = &site.table.gate {
            passed.apply_gate(site, gate.order.limit(self.value(&gate.value, NONE)?), floor);
        }
        if passed.inputs != 0 {
            self.step_runs(site, bucket, passed);
        }
        Ok(())
    }

    #[inline(never)]
    fn other_inputs(&mut self, site: &PackedSite, network: &Network, class: u32) -> Result<u32, Full> {
        let passes = |passed, filter: &PackedFilter| {
            Ok(passed | u32::from(self.passes(network, filter.condition, class)?) << filter.input)
        };
        site.other_filters.iter().try_fold(0, passes)
    }

    #[inline(never)]
    fn step_runs(&mut self, site: &PackedSite, bucket: Addr, passed: Passed) {
        self.retain_runs(site, bucket, passed);
    }

    /// Makes the moves of these inputs, in their order, and says whether the run goes on.
    #[inline(always)]
    fn step_run(&mut self, site: &PackedSite, at: Addr, mut hits: u32) -> bool {
        if hits & site.table.tested != 0 {
            hits = self.test_inputs(site, at, hits);
        }
        while hits != 0 {
            let input = hits.trailing_zeros();
            let step = &site.steps[(self.arena.at::<Run>(at).state + input) as usize];
            self.observer.passed(site.cx.id, site.automaton.first_site + input);
            if step.to == FAIL || step.has_effects && !self.apply_effects(site, at, input, step) {
                return false;
            }
            if step.to == MATCH {
                self.packed_match(site, at);
                return false;
            }
            let run = self.arena.at_mut::<Run>(at);
            run.state = step.to;
            run.waiting = if step.has_effects { run.waiting } else { run.waiting & step.kept | step.entered };
            hits &= step.kept;
        }
        true
    }

    /// Takes out the inputs whose tests fail.
    #[inline(never)]
    fn test_inputs(&mut self, site: &PackedSite, at: Addr, mut hits: u32) -> u32 {
        for input in bits(hits & site.table.tested) {
            if let Site::Wait(wait) = site.cx.site(site.automaton.first_site + input) {
                let holds = self.holds(wait.test.as_ref(), at + RUN_HEADER_WORDS);
                hits &= !(u32::from(self.or_halt(&site.cx, holds) != Some(true)) << input);
            }
        }
        hits
    }

    #[inline(always)]
    fn packed_match(&mut self, site: &PackedSite, at: Addr) {
        let added = self.add_match(&site.cx, at + RUN_HEADER_WORDS, site.table.env_words);
        self.or_halt(&site.cx, added);
    }

    /// Makes a move's captures, and gives the run its new state's guard, threshold and waits. Gives false if memory ran
    /// out.
    #[inline(never)]
    fn apply_effects(&mut self, site: &PackedSite, at: Addr, input: u32, step: &Step) -> bool {
        let (cx, automaton, table) = (&*site.cx, &site.automaton, &site.table);
        let (env, mut run) = (at + RUN_HEADER_WORDS, *self.arena.at::<Run>(at));
        let moved = automaton.moves[(run.state + input) as usize];
        let mut result = self.record_move(cx, automaton, automaton.first_site + input, moved, env);
        if step.to != MATCH {
            run.waiting = run.waiting & step.kept | step.entered;
            run.last_moment = if step.kept & table.guards == 0 { NEVER } else { run.last_moment };
            run.rank = if step.kept & table.gated == 0 { i64::MAX } else { run.rank };
            for input in bits(step.entered & (table.guards | table.gated)) {
                match cx.site(automaton.first_site + input) {
                    Site::Timer(Timer { due: Due::After(period), .. }) => run.last_moment = self.last_moment(*period),
                    Site::Wait(Wait { threshold: Some(threshold), .. }) => {
                        let bound = self.value(&threshold.bound, env);
                        result = result.and(bound.map(|bound| run.set_rank(table.gated, threshold.order.rank(bound))));
                    }
                    _ => {}
                }
            }
            *self.arena.at_mut(at) = run;
        }
        self.or_halt(cx, result).is_some()
    }
}

//! One event, from its class to the rules that it moves.

use std::ops::Range;

use super::frames::{env_of, tree_order};
use super::{Cx, Hit, Machine, bits, env};
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::keys::Keyed;
use crate::tables::{ALWAYS, BIRTH, Body, Condition, Head, Index, NO_LIST, Network, PatternBody, Probe, Site, Timer};
use crate::wiring::{Port, Wiring};
use crate::word;

/// The site of a hit that starts something. It sorts after the rule's other hits.
const START: u32 = u32::MAX;

impl<O: Observer> Machine<O> {
    /// Starts the clock and the rules. What matches right now gives no row, as in Esper.
    #[cold]
    pub(crate) fn start_rules(&mut self, wiring: &Wiring, time: i64, sink: &mut dyn Sink) {
        self.clock = time;
        for (id, rule) in (0..).zip(&wiring.tables().rules) {
            if let Body::Pattern(
                PatternBody { head: Head::Node(root), .. } | PatternBody { head: Head::Once, tail: Some(root), .. },
            ) = rule.body
            {
                let cx = wiring.cx(id);
                let started = self.start(&cx, root, NONE, NONE);
                self.or_halt(&cx, started);
            }
        }
        self.settle(wiring, sink);
        self.started = true;
    }

    /// The class of the event in the registers, going by the atoms alone.
    #[inline(always)]
    pub(crate) fn classify(&self, port: &Port) -> u32 {
        let mut class = port.all_classes;
        for atom in &port.atoms {
            class &= if atom.holds(self.regs[atom.field as usize]) { !0 } else { !atom.needed_by };
        }
        class
    }

    /// Whether the event passes a condition.
    #[inline(always)]
    pub(super) fn passes(&mut self, network: &Network, condition: u32, class: u32) -> Result<bool, Full> {
        if condition < network.classed {
            Ok(class >> condition & 1 != 0)
        } else {
            self.passes_in_full(network, condition)
        }
    }

    fn passes_in_full(&mut self, network: &Network, condition: u32) -> Result<bool, Full> {
        let condition = &network.conditions[condition as usize];
        let atoms_hold = condition.atoms.iter().all(|&atom| {
            let atom = &network.atoms[atom as usize];
            atom.holds(self.regs[atom.field as usize])
        });
        Ok(atoms_hold && self.holds(condition.test.as_ref(), NONE)?)
    }

    /// Handles an input event in the registers, with all that follows from it at this instant.
    #[inline(always)]
    pub(crate) fn handle_input(&mut self, wiring: &Wiring, port: &Port, class: u32, sink: &mut dyn Sink) {
        self.handle(wiring, port, class, sink);
        if !self.queue.is_empty() {
            self.run_queue(wiring, sink);
        }
        self.advance(wiring, self.clock, sink);
    }

    #[inline(never)]
    pub(super) fn handle(&mut self, wiring: &Wiring, port: &Port, mut class: u32, sink: &mut dyn Sink) {
        let network = &port.network;
        self.step += 1;
        if port.is_intricate {
            class = self.finish_classifying(wiring, port, network, class);
        }
        for probe in &network.probes {
            if (class | ALWAYS) & probe.class != 0 {
                self.probe(wiring, network, probe, class);
            }
        }
        for condition in bits(class & port.with_waits) {
            self.offer_unkeyed(wiring, network, &network.conditions[condition as usize], class);
        }
        if port.is_intricate {
            self.wake_the_rest(wiring, port, network, class);
            class = 0;
        }
        if !self.hits.is_empty() {
            self.apply_hits(wiring, sink);
        }
        for condition in bits(class & port.with_starts) {
            for &rule in &network.conditions[condition as usize].starts {
                self.start_on_event(&wiring.cx(rule));
            }
        }
        self.settle(wiring, sink);
    }

    /// Runs the tests that aren't atoms, and finds the conditions with no class bit that the event passes.
    fn finish_classifying(&mut self, wiring: &Wiring, port: &Port, network: &Network, mut class: u32) -> u32 {
        for condition in bits(class & port.with_tests) {
            let holds = self.holds(network.conditions[condition as usize].test.as_ref(), NONE);
            class &= !(u32::from(!self.or_report(wiring, holds)) << condition);
        }
        self.passed.clear();
        for index in &network.indexes {
            let mut list = self.first_list(index);
            while let Some(found) = index.chain.get(list as usize) {
                self.note_passed(wiring, network, &found.conditions);
                list = found.next;
            }
        }
        self.note_passed(wiring, network, &network.unindexed);
        class
    }

    fn first_list(&self, index: &Index) -> u32 {
        let cell = self.regs[index.field as usize];
        let rank = if index.double { word::double_rank(cell.word) } else { cell.word as i64 };
        if cell.present { index.lists[index.starts.partition_point(|&start| start <= rank) - 1] } else { NO_LIST }
    }

    #[inline(always)]
    fn note_passed(&mut self, wiring: &Wiring, network: &Network, conditions: &[u32]) {
        for &condition in conditions {
            let passes = self.passes_in_full(network, condition);
            if self.or_report(wiring, passes) {
                self.passed.push(condition);
            }
        }
    }

    /// A shared test that runs out of memory is no one rule's fault.
    #[inline(always)]
    fn or_report<T: Default>(&mut self, wiring: &Wiring, result: Result<T, Full>) -> T {
        result.unwrap_or_else(|Full| {
            self.out_of_memory(wiring, None);
            T::default()
        })
    }

    /// Offers the event to the conditions with no class bit, and notes every start as a hit, to be taken in order.
    fn wake_the_rest(&mut self, wiring: &Wiring, port: &Port, network: &Network, class: u32) {
        for index in 0..self.passed.len() {
            let condition = &network.conditions[self.passed[index] as usize];
            self.offer_unkeyed(wiring, network, condition, class);
            self.note_starts(wiring, condition);
        }
        bits(class & port.with_starts)
            .for_each(|condition| self.note_starts(wiring, &network.conditions[condition as usize]));
    }

    fn note_starts(&mut self, wiring: &Wiring, condition: &Condition) {
        for &rule in &condition.starts {
            if self.hits.push(Hit { rule, site: START, frame: NONE }).is_err() {
                self.out_of_memory(wiring, Some(rule));
            }
        }
    }

    #[inline(always)]
    fn probe(&mut self, wiring: &Wiring, network: &Network, probe: &Probe, class: u32) {
        let key = self.value(&probe.key, NONE);
        let key = self.or_report(wiring, key);
        if !key.present {
            return;
        }
        self.located[probe.space as usize] = Some(key.word);
        let mut block = self.keys.chain(probe.space, key.word);
        while block != NONE {
            let keyed = self.arena.at::<Keyed>(block);
            if keyed.key == key.word && keyed.space == probe.space {
                let state = &mut self.sites[keyed.owner as usize];
                (state.bucket, state.key) = (block, key.word);
                let (cx, site) = (wiring.cx(state.rule), state.local);
                self.offer(&cx, site, block, network, class);
            }
            block = self.arena.at::<Keyed>(block).next;
        }
    }

    fn offer_unkeyed(&mut self, wiring: &Wiring, network: &Network, condition: &Condition, class: u32) {
        for waiting in &condition.waits {
            let cx = wiring.cx(waiting.rule);
            let state = &mut self.sites[(cx.first_site + waiting.site) as usize];
            // Packed runs listen to several conditions, and must see an event once.
            if state.bucket != NONE && std::mem::replace(&mut state.offered_at, self.step) != self.step {
                let bucket = state.bucket;
                self.offer(&cx, waiting.site, bucket, network, class);
            }
        }
    }

    #[inline(always)]
    fn offer(&mut self, cx: &Cx, site: u32, bucket: Addr, network: &Network, class: u32) {
        self.pinned = bucket;
        let offered = match cx.site(site) {
            Site::Packed(packed) => self.step_packed(cx, packed, bucket, network, class),
            Site::Wait(wait) => self
                .passes(network, wait.condition, class)
                .and_then(|passes| if passes { self.collect(cx, site, wait, bucket) } else { Ok(()) }),
            _ => Ok(()),
        };
        self.pinned = NONE;
        self.or_halt(cx, offered);
    }

    /// Guards go first, then the rest, each lot in the order of the tree.
    pub(super) fn sort_by_tree(&mut self, cx: &Cx, hits: Range<usize>) {
        let lot =
            |hit: &Hit| !matches!(cx.rule.sites.get(hit.site as usize), Some(Site::Timer(Timer { guard: true, .. })));
        self.hits[hits].sort_unstable_by(|a, b| {
            let by_tree = || tree_order(&self.arena, &cx.rule.nodes, a.frame, b.frame);
            lot(a).cmp(&lot(b)).then_with(by_tree).then(a.site.cmp(&b.site))
        });
    }

    pub(super) fn apply_hits(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        let len = self.hits.len();
        if len > 1 {
            self.hits.sort_unstable_by_key(|hit| u64::from(hit.rule) << 32 | u64::from(hit.site));
        }
        let mut first = 0;
        while first < len {
            let cx = wiring.cx(self.hits[first].rule);
            if wiring.sets_variables && cx.id > 0 {
                self.deliver(wiring, cx.id - 1, sink);
            }
            let mut end = first + 1;
            while end < len && self.hits[end].rule == cx.id && self.hits[end].site != START {
                end += 1;
            }
            if end > first + 1 && matches!(cx.rule.body, Body::Pattern(PatternBody { linked: true, .. })) {
                self.sort_by_tree(&cx, first..end);
            }
            for index in first..end {
                self.apply_hit(&cx, self.hits[index]);
            }
            first = end;
        }
        self.hits.truncate(0);
    }

    #[inline(always)]
    fn apply_hit(&mut self, cx: &Cx, hit: Hit) {
        if hit.site == START {
            self.start_on_event(cx);
        } else if !self.rules[cx.id as usize].halted {
            let moved = match &cx.rule.body {
                Body::Recognize(recognizer) => self.partition_due(cx, recognizer, hit.frame),
                _ => self.advance_frame(cx, hit.site, hit.frame),
            };
            self.or_halt(cx, moved);
        }
    }

    #[inline(always)]
    fn start_on_event(&mut self, cx: &Cx) {
        if self.rules[cx.id as usize].halted {
            return;
        }
        self.observer.started(cx.id);
        let started = match &cx.rule.body {
            Body::Pattern(pattern) => self.start_run(cx, pattern),
            Body::Stream => self.own_match(cx, NONE),
            Body::Recognize(recognizer) => self.recognize(cx, recognizer),
        };
        self.or_halt(cx, started);
    }

    #[inline(always)]
    fn start_run(&mut self, cx: &Cx, pattern: &PatternBody) -> Result<(), Full> {
        if let Head::Filter { packed: Some(site), .. } = pattern.head
            && let Site::Packed(packed) = cx.site(site)
            && self.start_packed(cx, site, packed)?
        {
            return Ok(());
        }
        self.start_unpacked(cx, pattern)
    }

    fn start_unpacked(&mut self, cx: &Cx, pattern: &PatternBody) -> Result<(), Full> {
        let Head::Filter { captures, .. } = &pattern.head else { return Ok(()) };
        let Some(tail) = pattern.tail else {
            let env = self.alloc(cx.rule.env.words)?;
            env::init(&mut self.arena, env, &cx.rule.env);
            self.arena.set(env + BIRTH, self.step);
            self.own_match(cx, env)?;
            return self.capture(captures, env);
        };
        let frame = self.new_frame(cx, tail, NONE, NONE)?;
        self.arena.set(env_of(frame) + BIRTH, self.step);
        self.capture(captures, env_of(frame))?;
        self.begin(cx, cx.node(tail), frame)
    }
}

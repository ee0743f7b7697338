//! One event, from its class to the rules that it moves. Waits see it first, so it never feeds a copy that it starts.

use std::ops::Range;

use super::frames::{env_of, tree_order};
use super::query::Qx;
use super::{Cx, Hit, Located, Machine, PackedSite, bits, env};
use crate::observer::Observer;
use crate::port::Port;
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::keys::Keyed;
use crate::tables::{ALWAYS, BIRTH, Body, Head, Network, PatternBody, Probe, Site, Timer};
use crate::wiring::{Listener, Wakes, Wiring};

/// The site of a hit that starts something. It sorts after the rule's other hits.
const START: u32 = u32::MAX;

impl<O: Observer> Machine<O> {
    /// Starts the clock and the rules.
    #[cold]
    #[inline(never)]
    pub(crate) fn start_clock(&mut self, wiring: &Wiring, time: i64, sink: &mut dyn Sink) {
        self.clock = time;
        self.start_rules(wiring, wiring.live_rules(), sink);
    }

    /// What matches right now gives no row, as in Esper.
    pub(super) fn start_rules<'w>(
        &mut self,
        wiring: &Wiring,
        rules: impl Iterator<Item = &'w Cx>,
        sink: &mut dyn Sink,
    ) {
        for cx in rules {
            if let Body::Pattern(
                PatternBody { head: Head::Node(root), .. } | PatternBody { head: Head::Once, tail: Some(root), .. },
            ) = cx.rule.body
                && !self.is_halted(cx)
            {
                let started = self.start(cx, root, NONE, NONE);
                self.or_halt(cx, started);
            } else if let Some(query) = Qx::of(wiring, cx).filter(|_| !self.is_halted(cx)) {
                let started = self.start_query(query, sink);
                self.or_halt(cx, started);
            }
        }
        self.settle(wiring, sink);
        self.started = true;
    }

    /// Handles an input event in the registers, with all that follows from it at this instant.
    #[inline(always)]
    pub(crate) fn handle_input(&mut self, wiring: &Wiring, port: &Port, class: u32, sink: &mut dyn Sink) {
        if self.try_registers(wiring, port, sink) {
        } else if port.is_intricate {
            if !port.sliders.as_ref().is_some_and(|sliders| self.feed_sliders(wiring, sliders, class, sink)) {
                self.dispatch(wiring, port, class, sink);
            }
        } else {
            self.step += 1;
            self.offer_to_waits(wiring, port, class);
            if !self.hits.is_empty() {
                self.apply_hits(wiring, sink);
            }
            self.start_classed(port, class);
        }
        self.end_input(wiring, sink);
    }

    #[inline(always)]
    pub(super) fn end_input(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        if self.unsettled | (self.agenda.next_due() <= self.clock) {
            self.finish_instant(wiring, sink);
        }
    }

    #[inline(never)]
    fn finish_instant(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        self.deliver_and_tidy(wiring, sink);
        if self.has_queued {
            self.run_queue(wiring, sink);
        }
        self.advance(wiring, self.clock, sink);
    }

    /// Moves the rules for any event, whatever its port needs.
    #[inline(never)]
    pub(super) fn dispatch(&mut self, wiring: &Wiring, port: &Port, class: u32, sink: &mut dyn Sink) {
        self.step += 1;
        // Hits put the starts in the order of the rules, and after the waits of all the event's types.
        let starts_by_hits = wiring.sets_variables || port.parent.is_some();
        let ancestors = || {
            std::iter::successors(port.parent, |&parent| wiring.ports[parent].parent)
                .map(|parent| &wiring.ports[parent])
        };
        for ancestor in ancestors().filter(|ancestor| !ancestor.openers.is_empty()) {
            let class = self.finish_classifying(ancestor, self.classify(ancestor));
            self.open_early(wiring, ancestor, class, sink);
        }
        let class = self.finish_classifying(port, class);
        self.open_early(wiring, port, class, sink);
        self.offer_and_start(wiring, port, class, starts_by_hits, sink);
        for ancestor in ancestors() {
            let class = self.finish_classifying(ancestor, self.classify(ancestor));
            self.offer_and_start(wiring, ancestor, class, true, sink);
        }
        if starts_by_hits {
            self.apply_hits(wiring, sink);
        }
    }

    /// The patterns of a context start with the event that opens their partition, and see it.
    #[inline(always)]
    fn open_early(&mut self, wiring: &Wiring, port: &Port, class: u32, sink: &mut dyn Sink) {
        for &(rule, condition) in &port.openers {
            self.open_if_passed(wiring, wiring.cx(rule), (&port.network, condition, class), sink);
        }
    }

    #[inline(never)]
    fn open_if_passed(
        &mut self,
        wiring: &Wiring,
        cx: &Cx,
        (network, condition, class): (&Network, u32, u32),
        sink: &mut dyn Sink,
    ) {
        let opened = self.passes(network, condition, class).and_then(|passes| match passes && !self.is_halted(cx) {
            true => self.output_row(wiring, cx, NONE, None, true, sink),
            false => Ok(()),
        });
        self.or_halt(cx, opened);
    }

    #[inline(always)]
    fn offer_and_start(&mut self, wiring: &Wiring, port: &Port, class: u32, starts_by_hits: bool, sink: &mut dyn Sink) {
        self.offer_to_waits(wiring, port, class);
        for index in 0..self.passed.len() {
            self.offer_unkeyed(wiring, &port.network, &port.wakes[self.passed[index] as usize], class);
        }
        self.passed.extend(bits(class & port.with_starts));
        if !starts_by_hits && !self.hits.is_empty() {
            self.apply_hits(wiring, sink);
        }
        for index in 0..self.passed.len() {
            for starter in &port.wakes[self.passed[index] as usize].starters {
                if starts_by_hits {
                    self.note_hit(Hit { rule: starter.cx.id, site: START, frame: NONE });
                } else {
                    self.start_on_event(&starter.cx, starter.packed.as_deref());
                }
            }
        }
    }

    #[inline(always)]
    fn offer_to_waits(&mut self, wiring: &Wiring, port: &Port, class: u32) {
        for probe in &port.network.probes {
            if (class | ALWAYS) & probe.class != 0 {
                self.probe(wiring, &port.network, probe, class);
            }
        }
        for condition in bits(class & port.with_waits) {
            self.offer_unkeyed(wiring, &port.network, &port.wakes[condition as usize], class);
        }
    }

    #[inline(always)]
    fn start_classed(&mut self, port: &Port, class: u32) {
        for condition in bits(class & port.with_starts) {
            for starter in &port.wakes[condition as usize].starters {
                self.start_on_event(&starter.cx, starter.packed.as_deref());
            }
        }
    }

    #[inline(always)]
    fn probe(&mut self, wiring: &Wiring, network: &Network, probe: &Probe, class: u32) {
        let key = self.value(&probe.key, NONE);
        let key = self.or_report(key);
        if !key.present {
            return;
        }
        self.located[probe.space as usize] = Located { key: key.word, step: self.step };
        let mut block = self.keys.chain(probe.space, key.word);
        while block != NONE {
            let keyed = self.arena.at::<Keyed>(block);
            if keyed.key == key.word && keyed.space == probe.space {
                let site = keyed.owner;
                let state = &mut self.sites[site as usize];
                (state.bucket, state.key) = (block, key.word);
                self.offer(&wiring.listeners[site as usize], block, network, class);
            }
            block = self.arena.at::<Keyed>(block).next;
        }
    }

    #[inline(never)]
    fn offer_unkeyed(&mut self, wiring: &Wiring, network: &Network, wakes: &Wakes, class: u32) {
        for &site in &wakes.sites {
            let state = &mut self.sites[site as usize];
            // Packed runs listen to several conditions, and must see an event once.
            if state.bucket != NONE && std::mem::replace(&mut state.offered_at, self.step) != self.step {
                let bucket = state.bucket;
                self.offer(&wiring.listeners[site as usize], bucket, network, class);
            }
        }
    }

    #[inline(always)]
    pub(super) fn offer(&mut self, listener: &Listener, bucket: Addr, network: &Network, class: u32) {
        match listener {
            Listener::Packed(site) if !self.is_halted(&site.cx) => {
                self.observer.works_for(Some(site.cx.id));
                self.pinned = bucket;
                let stepped = self.step_packed(site, bucket, network, class);
                self.pinned = NONE;
                self.or_halt(&site.cx, stepped);
            }
            Listener::Wait { cx, site, wait } if !self.is_halted(cx) => {
                self.observer.works_for(Some(cx.id));
                self.collect(cx, *site, wait, bucket, network, class)
            }
            _ => {}
        }
        self.observer.works_for(None);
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

    #[inline(never)]
    pub(super) fn apply_hits(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        let len = self.hits.len();
        if len > 1 {
            self.hits.sort_unstable_by_key(|hit| u64::from(hit.rule) << 32 | u64::from(hit.site));
        }
        let mut sorted_to = 0;
        for index in 0..len {
            let cx = wiring.cx(self.hits[index].rule);
            if wiring.sets_variables && cx.id > 0 && index >= sorted_to {
                self.deliver(wiring, cx.id - 1, sink);
            }
            self.observer.works_for(Some(cx.id));
            if index >= sorted_to && len > 1 {
                sorted_to = index + self.hits[index..].partition_point(|hit| hit.rule == cx.id && hit.site != START);
                if sorted_to > index + 1 && matches!(cx.rule.body, Body::Pattern(PatternBody { linked: true, .. })) {
                    self.sort_by_tree(cx, index..sorted_to);
                }
            }
            let Hit { site, frame, .. } = self.hits[index];
            if site == START {
                self.start_apart(cx, wiring.packed_start(cx.id).map(|site| &**site));
            } else if !self.rules[cx.id as usize].halted {
                let moved = match &cx.rule.body {
                    Body::Recognize(recognizer) => self.partition_due(cx, recognizer, frame),
                    // A query looks at its alarms when its turn comes to give rows.
                    Body::Query(_) => self.own_match(cx, NONE),
                    _ => self.advance_frame(cx, site, frame),
                };
                self.or_halt(cx, moved);
            }
        }
        self.hits.truncate(0);
        self.observer.works_for(None);
    }

    /// `start_on_event`, for the paths that are too rare to have a copy of it.
    #[inline(never)]
    pub(super) fn start_apart(&mut self, cx: &Cx, packed: Option<&PackedSite>) {
        self.start_on_event(cx, packed);
    }

    #[inline(always)]
    fn start_on_event(&mut self, cx: &Cx, packed: Option<&PackedSite>) {
        if self.is_halted(cx) {
            return;
        }
        self.observer.works_for(Some(cx.id));
        self.observer.started(cx.id);
        let started = match if let Some(site) = packed { self.start_packed(site) } else { Ok(false) } {
            Ok(true) => return self.observer.works_for(None),
            Err(full) => Err(full),
            Ok(false) => match &cx.rule.body {
                Body::Pattern(pattern) => self.start_frame(cx, pattern),
                Body::Stream | Body::Query(_) => self.stream_match(cx),
                Body::Recognize(recognizer) => self.recognize(cx, recognizer),
            },
        };
        self.or_halt(cx, started);
        self.observer.works_for(None);
    }

    #[inline(never)]
    fn stream_match(&mut self, cx: &Cx) -> Result<(), Full> {
        self.own_match(cx, NONE)
    }

    #[inline(never)]
    fn start_frame(&mut self, cx: &Cx, pattern: &PatternBody) -> Result<(), Full> {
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

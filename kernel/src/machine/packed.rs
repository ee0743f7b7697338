//! Packed runs: the common `every a=A -> ...` whose steps all wait under one key.
//!
//! Such runs need no links and no timers. They lie side by side in their key's bucket, behind a summary that lets most
//! events pass them by, and they step through the same DFA as frames do. A run whose guard has expired is dropped when
//! it is next seen, since nothing can tell. A key with too many runs to scan starts the rest as frames.

use bytemuck::{Pod, Zeroable};

use super::{Cell, Cx, Machine, bits};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::agenda::NEVER;
use crate::store::arena::{Addr, NONE, words_in};
use crate::store::keys::Keyed;
use crate::tables::{Automaton, BIRTH, Due, Network, NodeKind, Packed, RUN_HEADER_WORDS, Site, Target, Timer, Wait};
use crate::wiring::Wiring;

const FIRST_CAPACITY: u32 = 2;
const RUNS_MAX: u32 = 256;
/// How many runs a full bucket turns away before it looks for expired ones again.
const SPILLS_FOR_EACH_PURGE: u16 = RUNS_MAX as u16 / 4;
/// Idle buckets are left alone until there are this many, so that a set of keys that recur costs no sweeping.
const BUCKETS_UNSWEPT: usize = 2048;
const SLOTS_SWEPT_FOR_EACH_BUCKET: usize = 24;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bucket {
    keyed: Keyed,
    len: u32,
    /// The inputs that some run may wait for.
    waiting: u32,
    /// No run's rank is lower.
    floor: i64,
    runs: Addr,
    capacity: u16,
    spills: u16,
}

const BUCKET_WORDS: u32 = words_in::<Bucket>();

/// Its environment follows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Run {
    deadline: i64,
    /// Of the threshold that it waits for, or `i64::MAX`.
    rank: i64,
    state: u32,
    /// The state's inputs, less a threshold that nothing can pass.
    waiting: u32,
}

const _: () = assert!(words_in::<Run>() == RUN_HEADER_WORDS);

impl Run {
    #[inline(always)]
    fn has_expired(&self, clock: i64) -> bool {
        self.deadline <= clock.min(NEVER - 1)
    }

    #[inline(always)]
    fn set_rank(&mut self, packed: &Packed, rank: Option<i64>) {
        self.rank = rank.unwrap_or(i64::MAX);
        self.waiting &= if rank.is_some() { !0 } else { !packed.gated };
    }
}

/// Frees the buckets of keys that have gone quiet, a few for each new one.
#[derive(Default)]
pub(super) struct Sweeper {
    buckets: usize,
    slot: usize,
}

impl Packed {
    #[inline(always)]
    fn run_words(&self) -> u32 {
        RUN_HEADER_WORDS + self.env_words
    }

    #[inline(always)]
    fn automaton<'w>(&self, cx: &Cx<'w>) -> &'w Automaton {
        let NodeKind::Automaton(automaton) = &cx.node(self.node).kind else { unreachable!("only automata are packed") };
        automaton
    }
}

impl<O: Observer> Machine<O> {
    /// Starts a run from the current event. Gives false if it must start as a frame instead.
    #[inline(always)]
    pub(super) fn start_packed(&mut self, cx: &Cx, site: u32, packed: &Packed) -> Result<bool, Full> {
        let key = match &packed.key {
            Some(key) => self.value(&key.value, NONE)?,
            None => Cell::of(0),
        };
        if !key.present {
            // No event can move it, and no timer can make it match.
            return Ok(true);
        }
        let site = cx.first_site + site;
        let mut bucket = self.find_bucket(site, packed.key.as_ref().map(|key| key.space), key.word);
        if bucket == NONE {
            bucket = self.new_packed_bucket(cx, site, packed, key.word)?;
        }
        self.pinned = bucket;
        let started = self.add_run(cx, packed, bucket);
        self.pinned = NONE;
        started
    }

    #[inline(always)]
    fn add_run(&mut self, cx: &Cx, packed: &Packed, bucket: Addr) -> Result<bool, Full> {
        let header = self.arena.at::<Bucket>(bucket);
        if header.len == u32::from(header.capacity) && !self.make_room(cx, packed, bucket)? {
            return Ok(false);
        }
        let deadline =
            if packed.first_period == NEVER { NEVER } else { self.clock.saturating_add(packed.first_period) };
        let mut run = Run { deadline, rank: i64::MAX, state: 0, waiting: packed.first_waiting };
        if let Some(gate) = &packed.gate
            && let Some(bound) = &gate.first_bound
        {
            run.set_rank(packed, gate.order.rank(self.value(bound, NONE)?));
        }
        let header = self.arena.at_mut::<Bucket>(bucket);
        let at = header.runs + header.len * packed.run_words();
        header.len += 1;
        header.waiting |= run.waiting;
        header.floor = header.floor.min(run.rank);
        *self.arena.at_mut(at) = run;
        let env = at + RUN_HEADER_WORDS;
        self.arena.set(env, 0);
        self.arena.set(env + BIRTH, self.step);
        self.capture(&packed.captures, env).map(|()| true)
    }

    fn new_packed_bucket(&mut self, cx: &Cx, site: u32, packed: &Packed, key: u64) -> Result<Addr, Full> {
        if self.sweeper.buckets >= BUCKETS_UNSWEPT {
            for _ in 0..SLOTS_SWEPT_FOR_EACH_BUCKET {
                self.sweeper.slot = (self.sweeper.slot + 1) % self.keys.slots().len();
                self.sweep_chain(cx.wiring, self.sweeper.slot);
            }
        }
        let bucket = self.new_bucket(site, packed.key.as_ref(), key, BUCKET_WORDS)?;
        let header = self.arena.at_mut::<Bucket>(bucket);
        *header = Bucket { keyed: header.keyed, floor: i64::MAX, ..Bucket::zeroed() };
        self.sweeper.buckets += 1;
        Ok(bucket)
    }

    /// Drops expired runs, and grows the bucket unless that freed half of it. Says whether there is room now.
    fn make_room(&mut self, cx: &Cx, packed: &Packed, bucket: Addr) -> Result<bool, Full> {
        let header = self.arena.at_mut::<Bucket>(bucket);
        if header.spills > 0 {
            header.spills -= 1;
            return Ok(false);
        }
        self.purge(cx, packed, bucket, |run, clock| run.has_expired(clock));
        let Bucket { len, runs, capacity, .. } = *self.arena.at(bucket);
        let (capacity, words) = (u32::from(capacity), packed.run_words());
        if capacity == RUNS_MAX {
            let is_tight = len + u32::from(SPILLS_FOR_EACH_PURGE) > capacity;
            self.arena.at_mut::<Bucket>(bucket).spills = if is_tight { SPILLS_FOR_EACH_PURGE } else { 0 };
            return Ok(len < capacity);
        }
        if len * 2 >= capacity {
            let larger = (capacity * 2).max(FIRST_CAPACITY);
            let block = self.alloc(larger * words)?;
            if capacity > 0 {
                self.arena.copy_large(runs, block, len * words);
                self.arena.free(runs, capacity * words);
            }
            let header = self.arena.at_mut::<Bucket>(bucket);
            (header.runs, header.capacity) = (block, larger as u16);
        }
        Ok(true)
    }

    /// Keeps the runs for which `keep` holds, in any order, and renews the summary.
    #[inline(always)]
    fn retain_runs(&mut self, cx: &Cx, packed: &Packed, bucket: Addr, mut keep: impl FnMut(&mut Self, Addr) -> bool) {
        let Bucket { mut len, runs, .. } = *self.arena.at(bucket);
        let words = packed.run_words();
        let (mut waiting, mut floor) = (0, i64::MAX);
        let (mut at, mut end) = (runs, runs + len * words);
        while at < end {
            if keep(self, at) {
                let run = self.arena.at::<Run>(at);
                waiting |= run.waiting;
                floor = floor.min(run.rank);
                at += words;
            } else {
                self.release_env(&cx.rule.env, at + RUN_HEADER_WORDS);
                (len, end) = (len - 1, end - words);
                self.arena.copy(end, at, words);
            }
        }
        let header = self.arena.at_mut::<Bucket>(bucket);
        (header.len, header.waiting, header.floor) = (len, waiting, floor);
    }

    fn purge(&mut self, cx: &Cx, packed: &Packed, bucket: Addr, drops: impl Fn(&Run, i64) -> bool) {
        self.retain_runs(cx, packed, bucket, |machine, at| !drops(machine.arena.at(at), machine.clock));
    }

    /// Moves the runs of the event's key.
    #[inline(always)]
    pub(super) fn step_packed(
        &mut self,
        cx: &Cx,
        packed: &Packed,
        bucket: Addr,
        network: &Network,
        class: u32,
    ) -> Result<(), Full> {
        let mut passed = 0;
        for filter in &packed.filters {
            passed |= u32::from(self.passes(network, filter.condition, class)?) << filter.input;
        }
        let Bucket { waiting, floor, .. } = *self.arena.at(bucket);
        let mut limit = i64::MIN;
        if let Some(gate) = &packed.gate {
            match gate.order.limit(self.value(&gate.value, NONE)?) {
                Some(found) if found >= floor => limit = found,
                _ => passed &= !packed.gated,
            }
        }
        if passed & waiting != 0 {
            self.step_runs(cx, packed, bucket, passed, limit);
        }
        Ok(())
    }

    fn step_runs(&mut self, cx: &Cx, packed: &Packed, bucket: Addr, passed: u32, limit: i64) {
        let automaton = packed.automaton(cx);
        self.retain_runs(cx, packed, bucket, |machine, at| {
            let run = machine.arena.at::<Run>(at);
            let hits = passed & run.waiting & if run.rank <= limit { !0 } else { !packed.gated };
            if run.has_expired(machine.clock) {
                return false;
            }
            hits == 0 || {
                let goes_on = machine.step_run(cx, packed, automaton, at, hits);
                machine.or_halt(cx, goes_on).unwrap_or(false)
            }
        });
    }

    /// Says whether the run goes on.
    #[inline(always)]
    fn step_run(
        &mut self,
        cx: &Cx,
        packed: &Packed,
        automaton: &Automaton,
        at: Addr,
        mut hits: u32,
    ) -> Result<bool, Full> {
        let env = at + RUN_HEADER_WORDS;
        for input in bits(hits & packed.tested) {
            if let Site::Wait(wait) = cx.site(automaton.first_site + input) {
                hits &= !(u32::from(!self.holds(wait.test.as_ref(), env)?) << input);
            }
        }
        let mut run = *self.arena.at::<Run>(at);
        while hits != 0 {
            let input = hits.trailing_zeros();
            let step = automaton.move_on(run.state, input);
            self.observer.passed(cx.id, automaton.first_site + input);
            if step.to == Target::Fail {
                return Ok(false);
            }
            if packed.capturing >> input & 1 != 0 {
                self.record_move(cx, automaton, automaton.first_site + input, step, env)?;
            }
            let Target::State(next) = step.to else {
                return self.add_match(cx, env, packed.env_words).map(|()| false);
            };
            let (before, after) =
                (automaton.states[run.state as usize] as u32, automaton.states[usize::from(next)] as u32);
            hits &= after;
            run.state = next.into();
            run.waiting = run.waiting & after | after & !before;
            if (before ^ after) & (packed.guards | packed.gated) != 0 {
                self.renew_run(cx, packed, automaton, &mut run, [before, after], env)?;
            }
        }
        *self.arena.at_mut(at) = run;
        Ok(true)
    }

    /// Gives a run the deadline and the rank of its new state.
    fn renew_run(
        &mut self,
        cx: &Cx,
        packed: &Packed,
        automaton: &Automaton,
        run: &mut Run,
        [before, after]: [u32; 2],
        env: Addr,
    ) -> Result<(), Full> {
        if after & packed.guards == 0 {
            run.deadline = NEVER;
        }
        if after & packed.gated == 0 {
            run.rank = i64::MAX;
        }
        for input in bits(after & !before & (packed.guards | packed.gated)) {
            match cx.site(automaton.first_site + input) {
                Site::Timer(Timer { due: Due::After(period), .. }) => run.deadline = self.clock.saturating_add(*period),
                Site::Wait(Wait { threshold: Some(threshold), .. }) => {
                    run.set_rank(packed, threshold.order.rank(self.value(&threshold.bound, env)?));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn sweep_chain(&mut self, wiring: &Wiring, slot: usize) {
        // Freeing a bucket may free text on the same chain, so the walk goes on from the last bucket kept.
        let (mut block, mut kept) = (self.keys.slots()[slot], NONE);
        while block != NONE {
            let freed = self.site_of(block).map(|site| self.sweep_bucket(wiring, site, block));
            block = match freed {
                Some(true) if kept == NONE => self.keys.slots()[slot],
                Some(true) => self.arena.at::<Keyed>(kept).next,
                Some(false) => {
                    kept = block;
                    self.arena.at::<Keyed>(block).next
                }
                None => self.arena.at::<Keyed>(block).next,
            };
        }
    }

    /// Drops a packed bucket's expired runs, or all of them if its rule is halted, and frees it if none is left.
    fn sweep_bucket(&mut self, wiring: &Wiring, site: u32, bucket: Addr) -> bool {
        let state = self.sites[site as usize];
        let cx = wiring.cx(state.rule);
        let Site::Packed(packed) = cx.site(state.local) else { return false };
        if bucket == self.pinned {
            return false;
        }
        let halted = self.rules[cx.id as usize].halted;
        self.purge(&cx, packed, bucket, |run, clock| halted || run.has_expired(clock));
        let Bucket { len, runs, capacity, .. } = *self.arena.at(bucket);
        if len == 0 {
            if capacity > 0 {
                self.arena.free(runs, u32::from(capacity) * packed.run_words());
            }
            self.free_bucket(site, packed.key.as_ref(), bucket, BUCKET_WORDS);
            self.sweeper.buckets -= 1;
        }
        len == 0
    }

    /// Sweeps every packed bucket. It takes as long as the state is large, so it is for when memory has run out.
    #[cold]
    pub(super) fn sweep_all(&mut self, wiring: &Wiring) {
        for slot in 0..self.keys.slots().len() {
            self.sweep_chain(wiring, slot);
        }
        for site in 0..self.sites.len() as u32 {
            let bucket = self.sites[site as usize].bucket;
            if bucket != NONE {
                self.sweep_bucket(wiring, site, bucket);
            }
        }
    }

    pub(super) fn packed_words(&self, packed: &Packed, bucket: Addr) -> u32 {
        BUCKET_WORDS + u32::from(self.arena.at::<Bucket>(bucket).capacity) * packed.run_words()
    }
}

//! The buckets of packed runs: how they grow, and how expired runs and idle keys give their memory back.

use bytemuck::{Pod, Zeroable};

use super::Machine;
use super::packed::PackedSite;
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE, words_in};
use crate::store::keys::Keyed;
use crate::tables::RUN_HEADER_WORDS;
use crate::wiring::{Listener, Wiring};

const FIRST_CAPACITY: u32 = 2;
const RUNS_MAX: u32 = 256;
/// How many runs a full bucket turns away before it looks for expired ones again: if it found some, and if none.
const SPILLS_AFTER_SOME: u16 = RUNS_MAX as u16 / 4;
const SPILLS_AFTER_NONE: u16 = RUNS_MAX as u16 * 8;
/// Idle buckets are left alone until there are this many, so that a set of keys that recur costs no sweeping.
const BUCKETS_UNSWEPT: usize = 1 << 14;
/// Or until the state takes one of so many parts of the budget, since what they have used can serve no larger block.
const PARTS_OF_BUDGET_UNSWEPT: u64 = 4;
const SLOTS_SWEPT_FOR_EACH_BUCKET: usize = 24;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Bucket {
    pub keyed: Keyed,
    pub len: u16,
    /// The events that have found it empty since its last run began. Only native code counts them.
    pub idle_visits: u16,
    /// The inputs that some run may wait for.
    pub waiting: u32,
    /// No run's rank is lower.
    pub floor: i64,
    pub runs: Addr,
    pub capacity: u16,
    pub spills: u16,
}

impl Bucket {
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.len < self.capacity
    }
}

const BUCKET_WORDS: u32 = words_in::<Bucket>();

/// Its environment follows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Run {
    /// After this time, its guard has expired.
    pub last_moment: i64,
    /// Of the threshold that it waits for, or `i64::MAX`.
    pub rank: i64,
    /// The first of its state's moves.
    pub state: u32,
    /// The state's inputs, less a threshold that nothing can pass.
    pub waiting: u32,
}

const _: () = assert!(words_in::<Run>() == RUN_HEADER_WORDS);

/// What is done to each run of a bucket. It is no closure, since those can't be made to inline.
pub(super) trait Visit: Copy {
    fn keeps<O: Observer>(self, machine: &mut Machine<O>, site: &PackedSite, run: Addr) -> bool;
}

/// Keeps all runs, or none.
impl Visit for bool {
    #[inline(always)]
    fn keeps<O: Observer>(self, _: &mut Machine<O>, _: &PackedSite, _: Addr) -> bool {
        self
    }
}

/// Frees the buckets of keys that have gone quiet, a few for each new one.
#[derive(Default)]
pub(super) struct Sweeper {
    buckets: usize,
    slot: usize,
}

impl<O: Observer> Machine<O> {
    /// The key's bucket, with room for one more run, or `None` if it is as full as a bucket may be.
    #[inline(always)]
    pub(super) fn bucket_with_room(&mut self, site: &PackedSite, key: u64) -> Result<Option<Addr>, Full> {
        let state = &self.sites[site.id as usize];
        let header = self.arena.at::<Bucket>(state.bucket);
        if (state.key == key) & (state.bucket != NONE) & header.has_room() {
            return Ok(Some(state.bucket));
        }
        let found = self.find_room(site, key);
        self.pinned = NONE;
        found
    }

    /// Adds a run to a bucket that has room, and gives its address.
    #[inline(always)]
    pub(super) fn append_run(&mut self, site: &PackedSite, bucket: Addr, run: Run) -> Addr {
        let header = self.arena.at_mut::<Bucket>(bucket);
        let at = header.runs + u32::from(header.len) * site.run_words;
        header.len += 1;
        header.waiting |= run.waiting;
        header.floor = header.floor.min(run.rank);
        *self.arena.at_mut(at) = run;
        at
    }

    /// Drops expired runs from a full bucket, and grows it unless that freed half of it.
    #[inline(never)]
    fn find_room(&mut self, site: &PackedSite, key: u64) -> Result<Option<Addr>, Full> {
        let bucket = match self.find_bucket(site.id, site.table.key.as_ref().map(|key| key.space), key) {
            NONE => self.new_packed_bucket(site, key)?,
            bucket => bucket,
        };
        let header = self.arena.at_mut::<Bucket>(bucket);
        if header.has_room() {
            return Ok(Some(bucket));
        }
        if header.spills > 0 {
            header.spills -= 1;
            return Ok(None);
        }
        self.retain_runs(site, bucket, true);
        let Bucket { len, runs, capacity, .. } = *self.arena.at(bucket);
        let (len, capacity) = (u32::from(len), u32::from(capacity));
        if capacity == RUNS_MAX {
            self.arena.at_mut::<Bucket>(bucket).spills = match capacity - len {
                0 => SPILLS_AFTER_NONE,
                freed if freed < SPILLS_AFTER_SOME.into() => SPILLS_AFTER_SOME,
                _ => 0,
            };
        } else if len * 2 >= capacity {
            let larger = (capacity * 2).max(FIRST_CAPACITY);
            self.pinned = bucket;
            let block = self.alloc_for(&site.cx, larger * site.run_words)?;
            if capacity > 0 {
                self.arena.copy_large(runs, block, len * site.run_words);
                self.free_for(&site.cx, runs, capacity * site.run_words);
            }
            let header = self.arena.at_mut::<Bucket>(bucket);
            (header.runs, header.capacity) = (block, larger as u16);
        }
        Ok((len < RUNS_MAX).then_some(bucket))
    }

    fn new_packed_bucket(&mut self, site: &PackedSite, key: u64) -> Result<Addr, Full> {
        let is_tight = self.arena.live_bytes() > self.budget_bytes as u64 / PARTS_OF_BUDGET_UNSWEPT;
        if (is_tight || self.sweeper.buckets >= BUCKETS_UNSWEPT)
            && let Some(wiring) = self.wiring.upgrade()
        {
            for _ in 0..SLOTS_SWEPT_FOR_EACH_BUCKET {
                self.sweeper.slot =
                    if self.sweeper.slot + 1 < self.keys.slots().len() { self.sweeper.slot + 1 } else { 0 };
                self.sweep_chain(&wiring, self.sweeper.slot);
            }
        }
        let bucket = self.new_bucket(site.id, site.table.key.as_ref(), key, BUCKET_WORDS)?;
        let header = self.arena.at_mut::<Bucket>(bucket);
        *header = Bucket { keyed: header.keyed, floor: i64::MAX, ..Bucket::zeroed() };
        self.sweeper.buckets += 1;
        site.cx.account.words.add(BUCKET_WORDS);
        Ok(bucket)
    }

    /// Keeps the runs that haven't expired and that `visit` keeps, in any order, and renews the summary.
    #[inline(always)]
    pub(super) fn retain_runs(&mut self, site: &PackedSite, bucket: Addr, visit: impl Visit) {
        let Bucket { len, runs, .. } = *self.arena.at(bucket);
        let (mut waiting, mut floor, mut dropped) = (0, i64::MAX, 0);
        let mut end = runs + u32::from(len) * site.run_words;
        let mut at = end;
        while at > runs {
            at -= site.run_words;
            if self.arena.at::<Run>(at).last_moment >= self.clock && visit.keeps(self, site, at) {
                let run = self.arena.at::<Run>(at);
                waiting |= run.waiting;
                floor = floor.min(run.rank);
            } else {
                self.release_env(&site.cx.rule.env, at + RUN_HEADER_WORDS);
                (dropped, end) = (dropped + 1, end - site.run_words);
                if end != at {
                    self.arena.copy(end, at, site.run_words);
                }
            }
        }
        let header = self.arena.at_mut::<Bucket>(bucket);
        (header.len, header.waiting, header.floor) = (len - dropped, waiting, floor);
    }

    #[inline(always)]
    pub(super) fn sweep_chain(&mut self, wiring: &Wiring, slot: usize) {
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
    pub(super) fn sweep_bucket(&mut self, wiring: &Wiring, site: u32, bucket: Addr) -> bool {
        let (Listener::Packed(site) | Listener::Retired(site)) = &wiring.listeners[site as usize] else { return false };
        if bucket == self.pinned {
            return false;
        }
        let halted = self.rules[site.cx.id as usize].halted;
        self.retain_runs(site, bucket, !halted);
        let Bucket { len, runs, capacity, .. } = *self.arena.at(bucket);
        if len == 0 {
            if capacity > 0 {
                self.free_for(&site.cx, runs, u32::from(capacity) * site.run_words);
            }
            self.free_bucket(site.id, site.table.key.as_ref(), bucket, BUCKET_WORDS);
            self.sweeper.buckets -= 1;
            site.cx.account.words.subtract(BUCKET_WORDS);
        }
        len == 0
    }

    /// Sweeps every packed bucket. It takes as long as the state is large, so it is for when memory has run out.
    #[cold]
    pub(super) fn sweep_all(&mut self, wiring: &Wiring) {
        for slot in 0..self.keys.slots().len() {
            self.sweep_chain(wiring, slot);
        }
        (0..self.sites.len() as u32).for_each(|site| self.sweep_last_bucket(wiring, site));
    }

    /// The one bucket of a site with no key is in no chain.
    pub(super) fn sweep_last_bucket(&mut self, wiring: &Wiring, site: u32) {
        let bucket = self.sites[site as usize].bucket;
        if bucket != NONE {
            self.sweep_bucket(wiring, site, bucket);
        }
    }
}

//! The partitions of a `match_recognize`: finding a row's, its `prev` values, its window, and freeing it when idle.
//!
//! A partition is freed as soon as it has no run and no held match, unless `prev` may read it later.

use bytemuck::{Pod, Zeroable};

use super::env::{self, read_slot, write_slot};
use super::{Cell, Cx, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::agenda::NEVER;
use crate::store::arena::{Addr, NONE, Pair, words_in};
use crate::store::heap::Entry;
use crate::store::keys::{Keyed, mix};
use crate::tables::{
    BIRTH, History, PARTITION_TIMER_OFFSET, PARTITION_TIMER_SITE, PARTITIONS_SITE, PartitionKey, Policy, Recognizer,
    Variable,
};

const HASHED_KEY_SPACE: u32 = u32::MAX - 2;
pub const PLAIN_KEY_SPACE: u32 = u32::MAX - 3;
const COUNT_LINK_OFFSET: u32 = PARTITION_TIMER_OFFSET + 1;

/// Its memory follows, and then the environments of a DFA's runs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Partition {
    keyed: Keyed,
    timer_link: Pair,
    count_link: Pair,
    /// The next newer partition.
    pub previous: Addr,
    next: Addr,
    /// A DFA's state, or the first of an NFA's runs. Either way, 0 if there is no run.
    pub runs: u32,
    /// The first of the matches that wait for their interval.
    pub held: Addr,
    /// A held match near the end of the list, from which to look for the next one's place, or `NONE`.
    pub recently_held: Addr,
    spare: u32,
}

const _: () = assert!(words_in::<Keyed>() == PARTITION_TIMER_OFFSET);

pub fn memory_of(partition: Addr) -> Addr {
    partition + words_in::<Partition>()
}

/// One value is its own hash, with nothing more to compare.
#[inline(always)]
pub fn plain_key(site: u32, word: u64) -> Keyed {
    Keyed::new(PLAIN_KEY_SPACE, word ^ u64::from(site).rotate_right(20), site)
}

impl Recognizer {
    #[inline(always)]
    pub(super) fn environment(&self, cx: &Cx, partition: Addr, number: u32) -> Addr {
        memory_of(partition) + self.memory.words + number * cx.rule.env.words
    }

    pub(super) fn partition_words(&self, cx: &Cx) -> u32 {
        self.environment(cx, 0, self.dfa.as_ref().map_or(0, |dfa| dfa.environments))
    }
}

impl<O: Observer> Machine<O> {
    /// Gives the current event to its partition.
    #[inline(never)]
    pub(super) fn recognize(&mut self, cx: &Cx, recognizer: &Recognizer) -> Result<(), Full> {
        self.rules[cx.id as usize].rows_in += 1;
        if recognizer.window.is_some_and(|window| !window.timed) {
            while let Some(entry) = self.least_entry(cx.first_site + PARTITIONS_SITE)
                && entry.rank <= self.rules[cx.id as usize].rows_in
            {
                self.leave_heap(cx.first_site + PARTITIONS_SITE, None, entry.link);
                self.partition_due(cx, recognizer, entry.frame)?;
            }
        }
        let partition = self.partition(cx, recognizer)?;
        for history in &recognizer.history {
            self.shift_history(history, memory_of(partition))?;
        }
        match &recognizer.dfa {
            Some(dfa) => self.step_dfa(cx, recognizer, dfa, partition)?,
            None => self.step_nfa(cx, recognizer, partition)?,
        }
        self.rest(cx, recognizer, partition)
    }

    /// Puts a field's earlier values in their registers, and keeps the current one as the newest.
    #[inline(always)]
    fn shift_history(&mut self, history: &History, memory: Addr) -> Result<(), Full> {
        let newest = self.value(&history.value.value, NONE)?;
        let mut value = newest;
        for &[slot, reg] in &history.places {
            value = env::swap_slot(&mut self.arena, memory, slot, value);
            self.regs[reg as usize] = value;
        }
        if self.held != 0 && history.value.counted {
            self.retain(newest.word);
            self.lend(value.word)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn partition(&mut self, cx: &Cx, recognizer: &Recognizer) -> Result<Addr, Full> {
        let site = cx.first_site + PARTITIONS_SITE;
        let is_ours = |machine: &Self, partition| machine.arena.at::<Keyed>(partition).owner == site;
        let (keyed, found);
        if let [key] = &recognizer.keys[..]
            && let cell = self.value(&key.part.value, NONE)?
            && cell.present
        {
            keyed = plain_key(site, cell.word);
            found = self.keys.find(&self.arena, keyed.space, keyed.key, |partition| is_ours(self, partition));
        } else {
            let mut hash = site.into();
            for key in &recognizer.keys {
                let cell = self.value(&key.part.value, NONE)?;
                self.regs[key.reg as usize] = cell;
                hash = mix(hash, cell.word);
            }
            let has_key = |partition| {
                recognizer
                    .keys
                    .iter()
                    .all(|key| read_slot(&self.arena, memory_of(partition), key.slot) == self.regs[key.reg as usize])
            };
            keyed = Keyed::new(HASHED_KEY_SPACE, hash, site);
            found = self
                .keys
                .find(&self.arena, keyed.space, hash, |partition| is_ours(self, partition) && has_key(partition));
        }
        found.map_or_else(|| self.new_partition(cx, recognizer, keyed), Ok)
    }

    #[inline(never)]
    fn new_partition(&mut self, cx: &Cx, recognizer: &Recognizer, keyed: Keyed) -> Result<Addr, Full> {
        let partition = self.add_partition(cx, recognizer)?;
        self.insert_keyed(partition, keyed);
        for key in &recognizer.keys {
            let cell = self.value(&key.part.value, NONE)?;
            self.store(memory_of(partition), key.slot, cell, key.part.counted);
        }
        Ok(partition)
    }

    /// A partition that is yet to be given its key.
    pub(super) fn add_partition(&mut self, cx: &Cx, recognizer: &Recognizer) -> Result<Addr, Full> {
        let partition = self.alloc_for(cx, recognizer.partition_words(cx))?;
        let state = &mut self.rules[cx.id as usize];
        let next = std::mem::replace(&mut state.roots, partition);
        state.oldest_partition = if next == NONE { partition } else { state.oldest_partition };
        self.arena.at_mut::<Partition>(next).previous = partition;
        *self.arena.at_mut(partition) = Partition { next, ..Partition::zeroed() };
        env::init(&mut self.arena, memory_of(partition), &recognizer.memory);
        Ok(partition)
    }

    /// Puts a partition in the key table, under the key in its memory.
    pub(super) fn file_partition(&mut self, cx: &Cx, recognizer: &Recognizer, partition: Addr) {
        let site = cx.first_site + PARTITIONS_SITE;
        let part = |key: &PartitionKey| read_slot(&self.arena, memory_of(partition), key.slot);
        let keyed = match &recognizer.keys[..] {
            [key] if part(key).present => plain_key(site, part(key).word),
            keys => {
                Keyed::new(HASHED_KEY_SPACE, keys.iter().fold(site.into(), |hash, key| mix(hash, part(key).word)), site)
            }
        };
        self.insert_keyed(partition, keyed);
    }

    /// Makes fresh words the environment of a run that starts with the current row.
    #[inline(always)]
    pub(super) fn open_run(&mut self, cx: &Cx, recognizer: &Recognizer, env: Addr) {
        env::clear_presence(&mut self.arena, env, cx.rule.env.words);
        self.arena.set(env + BIRTH, self.step);
        if recognizer.window.is_some() | recognizer.interval.is_some() {
            self.set_deadlines(cx, recognizer, env);
        }
    }

    #[inline(never)]
    fn set_deadlines(&mut self, cx: &Cx, recognizer: &Recognizer, env: Addr) {
        if let Some(window) = recognizer.window {
            let leaves = self.window_now(cx, window.timed).saturating_add(window.size);
            write_slot(&mut self.arena, env, window.slot, Cell::of(leaves as u64));
        }
        if let Some(interval) = recognizer.interval {
            write_slot(
                &mut self.arena,
                env,
                interval.slot,
                Cell::of(self.clock.saturating_add(interval.period) as u64),
            );
        }
    }

    #[inline(always)]
    pub(super) fn take_row(&mut self, cx: &Cx, variable: &Variable, env: Addr) -> Result<(), Full> {
        self.capture(&variable.captures, env)?;
        variable.gather.as_ref().map_or(Ok(()), |gather| self.gather(cx, gather, env, env))
    }

    fn window_now(&self, cx: &Cx, timed: bool) -> i64 {
        if timed { self.clock } else { self.rules[cx.id as usize].rows_in }
    }

    fn oldest_run(&self, cx: &Cx, recognizer: &Recognizer, partition: Addr) -> Option<Addr> {
        let runs = self.arena.at::<Partition>(partition).runs;
        match &recognizer.dfa {
            Some(dfa) => {
                dfa.states[runs as usize].runs.first().map(|&number| recognizer.environment(cx, partition, number))
            }
            None => (runs != NONE).then(|| super::recognize_nfa::env_of(runs)),
        }
    }

    fn drop_oldest_run(&mut self, cx: &Cx, recognizer: &Recognizer, partition: Addr, env: Addr) {
        let runs = self.arena.at::<Partition>(partition).runs;
        self.arena.at_mut::<Partition>(partition).runs = match &recognizer.dfa {
            Some(dfa) => {
                self.release_env(&cx.rule.env, env);
                dfa.states[runs as usize].without_oldest
            }
            None => self.free_run(cx, runs),
        };
    }

    /// A window may have dropped runs of the partition, or an interval may have ended.
    #[inline(never)]
    pub(super) fn partition_due(&mut self, cx: &Cx, recognizer: &Recognizer, partition: Addr) -> Result<(), Full> {
        while let Some(window) = recognizer.window
            && let Some(env) = self.oldest_run(cx, recognizer, partition)
            && self.arena.get(env + window.slot) as i64 <= self.window_now(cx, window.timed)
        {
            self.drop_oldest_run(cx, recognizer, partition, env);
        }
        self.release_matches(cx, recognizer, partition, false)?;
        self.rest(cx, recognizer, partition)
    }

    /// Frees the partition if it is idle, and else makes sure that it is looked at when it next changes by itself.
    #[inline(always)]
    fn rest(&mut self, cx: &Cx, recognizer: &Recognizer, partition: Addr) -> Result<(), Full> {
        let Partition { runs, held, .. } = *self.arena.at(partition);
        if recognizer.history.is_empty() && runs == 0 && held == NONE {
            self.free_partition(cx, recognizer, partition);
            return Ok(());
        }
        if recognizer.window.is_none() && recognizer.interval.is_none() {
            Ok(())
        } else {
            self.set_reminders(cx, recognizer, partition)
        }
    }

    #[inline(never)]
    pub(super) fn set_reminders(&mut self, cx: &Cx, recognizer: &Recognizer, partition: Addr) -> Result<(), Full> {
        let held = self.arena.at::<Partition>(partition).held;
        let mut due = NEVER;
        if let Some(interval) = recognizer.interval.filter(|_| held != NONE) {
            due = self.arena.get(super::recognize_nfa::env_of(held) + interval.slot) as i64;
        }
        if let (Some(window), Some(env)) = (recognizer.window, self.oldest_run(cx, recognizer, partition)) {
            let leaves = self.arena.get(env + window.slot) as i64;
            if window.timed {
                due = due.min(leaves);
            } else {
                self.remind(cx.first_site + PARTITIONS_SITE, partition, COUNT_LINK_OFFSET, leaves)?;
            }
        }
        if due != NEVER {
            let due = due.max(self.clock);
            self.remind(cx.first_site + PARTITION_TIMER_SITE, partition, PARTITION_TIMER_OFFSET, due)?;
            self.agenda.bring_forward(cx.first_site + PARTITION_TIMER_SITE, due);
        }
        Ok(())
    }

    /// A reminder that is too early does no harm, so one that is set stays unless this one is earlier.
    pub(super) fn remind(&mut self, site: u32, partition: Addr, offset: u32, rank: i64) -> Result<(), Full> {
        let link = partition + offset;
        if self.rank_in_heap(link).is_some_and(|set| set <= rank) {
            return Ok(());
        }
        self.leave_heap(site, None, link);
        self.join_heap(site, None, 0, Entry { rank, frame: partition, link })
    }

    pub(super) fn free_partition(&mut self, cx: &Cx, recognizer: &Recognizer, partition: Addr) {
        while let Some(env) = self.oldest_run(cx, recognizer, partition) {
            self.drop_oldest_run(cx, recognizer, partition, env);
        }
        let Partition { previous, next, mut held, .. } = *self.arena.at(partition);
        while held != NONE {
            held = self.free_run(cx, held);
        }
        self.leave_heap(cx.first_site + PARTITION_TIMER_SITE, None, partition + PARTITION_TIMER_OFFSET);
        self.leave_heap(cx.first_site + PARTITIONS_SITE, None, partition + COUNT_LINK_OFFSET);
        match next {
            NONE => self.rules[cx.id as usize].oldest_partition = previous,
            _ => self.arena.at_mut::<Partition>(next).previous = previous,
        }
        match previous {
            NONE => self.rules[cx.id as usize].roots = next,
            _ => self.arena.at_mut::<Partition>(previous).next = next,
        }
        self.keys.remove(&mut self.arena, partition);
        self.release_env(&recognizer.memory, memory_of(partition));
        self.free_for(cx, partition, recognizer.partition_words(cx));
    }

    /// Drops the oldest or the newest partition, or of a lone one its oldest run.
    pub(super) fn shed_partition(&mut self, cx: &Cx, recognizer: &Recognizer, [oldest, newest]: [Addr; 2]) {
        let drops_oldest = cx.account.policy() == Policy::DropOldest;
        match self.oldest_run(cx, recognizer, oldest) {
            Some(env) if oldest == newest && drops_oldest && recognizer.dfa.is_none() => {
                self.drop_oldest_run(cx, recognizer, oldest, env);
            }
            _ => self.free_partition(cx, recognizer, if drops_oldest { oldest } else { newest }),
        }
    }
}

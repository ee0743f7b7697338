//! Fetches the state that a block of records will need, before any of them is handled.
//!
//! One event's state is a chain of cache misses: a slot, a bucket, its runs. Each pass here takes one link for every
//! record, so the misses of a block overlap. It changes nothing, and only guesses: it compares no key.

use super::Workshop;
use super::emit::{Emitter, Event, MACHINE, at, field, of_machine};
use super::link::Block;
use super::x86::{Gpr, Mem, R8, R9, R15, RAX, RCX, RDI, RDX, ZERO};
use crate::machine::packed_buckets::Bucket;
use crate::machine::partitions::{PLAIN_KEY_SPACE, plain_key};
use crate::machine::waits::{BUCKET_WORDS, HEAP};
use crate::machine::{Cx, Machine, bits};
use crate::port::Port;
use crate::store::arena::words_in;
use crate::store::heap::{self, Heap};
use crate::store::keys::Keyed;
use crate::tables::{Body, PARTITIONS_SITE, Probe};
use crate::wiring::Listener;

/// The bits of the block's records, and those that a pass has yet to take.
const WANTED: Gpr = R15;
const LEFT: Gpr = R8;
/// The record's place in the block, and how far its trail has been followed.
const INDEX: Gpr = R9;
const TRAIL: Gpr = RDI;

const LINE_WORDS: u32 = 8;
const LINES_MAX: u32 = 4;
/// Frames and sliders take several links, and packed runs and partitions one or two.
const BYTES_FOR_LONG_TRAILS: u64 = 512 << 10;
const BYTES_FOR_SHORT_TRAILS: u64 = 4 << 20;
/// The state of more keys than this would push that of the first out of the cache.
const KEYS_MAX: usize = 4;

impl<'a> Workshop<'a> {
    /// It takes what the port's entry for records does. Also gives the least state for which it pays.
    pub(super) fn entry_for_fetching(&'a self, port: &'a Port) -> Option<(Block, u64)> {
        let mut keys = 0;
        let entry = self.entry(Event::InRecord(port), |code| {
            code.mov(of_machine!(desk.first), super::emit::RECORD);
            code.mov(WANTED, R8);
            let starters = bits(port.with_starts).flat_map(|condition| &port.wakes[condition as usize].starters);
            let of_probes = port.network.probes.iter().filter_map(|probe| code.fetch_buckets(probe));
            let of_starters = starters.filter_map(|starter| code.fetch_for_start(&starter.cx));
            keys = code.fetch_by_value(port).into_iter().chain(of_probes).chain(of_starters).take(KEYS_MAX).count();
        });
        let has_long_trails = |cx: &Cx| {
            let is_framed = matches!(cx.rule.body, Body::Pattern(_)) && self.wiring.packed_start(cx.id).is_none();
            is_framed || self.wiring.slider(cx.first_site).is_some()
        };
        let is_long = port.wakes.iter().flat_map(|wakes| &wakes.starters).any(|starter| has_long_trails(&starter.cx));
        (keys > 0).then_some((entry, if is_long { BYTES_FOR_LONG_TRAILS } else { BYTES_FOR_SHORT_TRAILS }))
    }
}

impl Emitter<'_> {
    /// One pass. `take` gets a register with the record's trail, and leaves the next there. It may use `R10` and `R11`.
    pub fn follow_trails(&self, take: impl FnOnce(Gpr)) {
        let trail = Mem::item(MACHINE, INDEX, 8).field(field!(Machine<()>, desk.trails)).word(0);
        self.mov(LEFT, WANTED);
        let next = self.place(self.label());
        self.trailing_zeros(INDEX, LEFT);
        self.mov(TRAIL, trail);
        take(TRAIL);
        self.mov(trail, TRAIL);
        self.lea(RAX, Mem::at(LEFT, -1));
        self.and(LEFT, RAX);
        self.jump_if(!ZERO, next);
    }

    /// A pass that starts each trail at a place that `find` works out from the record.
    fn start_trails(&self, find: impl FnOnce() -> Mem) {
        let Event::InRecord(port) = self.event else { return };
        self.follow_trails(|trail| {
            self.find_record(port, LEFT);
            self.lea(trail, find());
            self.prefetch(Mem::at(trail, 0));
        });
    }

    pub fn fetch_words(&self, block: Gpr, words: u32) {
        let last = words.clamp(1, LINES_MAX * LINE_WORDS) - 1;
        (0..last).step_by(LINE_WORDS as usize).chain([last]).for_each(|word| self.prefetch(at(block).word(word)));
    }

    /// Takes the trails to the first block in the chain of each record's slot.
    pub fn fetch_keyed(&self, words: u32, slot: impl FnOnce() -> Mem) {
        self.start_trails(slot);
        self.follow_trails(|trail| {
            self.mov(trail, Mem::at(trail, 0).field(super::x86::Field { offset: 0, ..field!(Keyed, next) }));
            self.fetch_words(trail, words);
        });
    }

    fn fetch_buckets(&self, probe: &Probe) -> Option<()> {
        let (key, sites) = (self.as_field(&probe.key)?, self.shop.sites_keyed_in(probe.space));
        let packed = sites.iter().find_map(|&site| match &self.shop.wiring.listeners[site as usize] {
            Listener::Packed(packed) => Some(packed),
            _ => None,
        });
        self.fetch_keyed(if packed.is_some() { words_in::<Bucket>() } else { BUCKET_WORDS }, || {
            self.load_field(TRAIL, key);
            self.slot(probe.space, TRAIL)
        });
        // The arena has room past its end for all that this reads, even if the block is another's.
        self.follow_trails(|bucket| match packed {
            Some(packed) => {
                self.mov(RAX, at(bucket).field(field!(Bucket, runs)));
                self.mov(RCX, at(bucket).field(field!(Bucket, len)));
                self.multiply(RCX, packed.run_words);
                self.add(RCX, RAX);
                self.prefetch(at(RAX));
                self.fetch_words(RCX, packed.run_words);
                self.mov(RDX, at(bucket).field(field!(Keyed, next)));
                self.prefetch(at(RDX));
            }
            None => {
                let first = at(bucket).word(HEAP + words_in::<Heap>() - heap::ENTRY_WORDS);
                self.mov(RAX, first.field(field!(heap::Entry, frame)));
                self.fetch_words(RAX, 2 * LINE_WORDS);
            }
        });
        Some(())
    }

    fn fetch_for_start(&self, cx: &Cx) -> Option<()> {
        if let Some(slider) = self.shop.wiring.slider(cx.first_site) {
            return self.fetch_groups(cx, slider);
        }
        let Body::Recognize(recognizer) = &cx.rule.body else { return None };
        let [key] = &recognizer.keys[..] else { return None };
        let key = self.as_field(&key.part.value)?;
        self.fetch_keyed(recognizer.partition_words(cx), || {
            self.load_field(TRAIL, key);
            self.xor(TRAIL, self.constant(plain_key(cx.first_site + PARTITIONS_SITE, 0).key));
            self.slot(PLAIN_KEY_SPACE, TRAIL)
        });
        Some(())
    }

    /// Where each value of a field has its own slider.
    fn fetch_by_value(&self, port: &Port) -> Option<()> {
        let table = self.shop.last_table.get().filter(|_| port.sliders.is_some())?;
        let any = port.wakes.iter().flat_map(|wakes| &wakes.starters).next()?;
        let slider = self.shop.wiring.slider(any.cx.first_site)?;
        self.start_trails(|| {
            self.field_rank(table.field, table.double);
            self.home_slot(table)
        });
        self.follow_trails(|trail| {
            let slot = Mem::at(trail, 0);
            self.mov(RAX, slot.word(1));
            [0, LINE_WORDS].into_iter().for_each(|word| self.prefetch(Mem::at(RAX, 0).word(word)));
            self.mov(RAX, slot.word(3));
            self.prefetch(Mem::at(RAX, 0).field(field!(crate::account::Account, rows)));
            self.mov(trail, slot.word(2));
            self.add(trail, of_machine!(desk.rules));
            self.prefetch(Mem::at(trail, 0).field(field!(crate::machine::RuleState, pane)));
        });
        self.fetch_sliders(slider);
        Some(())
    }
}

//! Takes records in: one at a time, or a block at a time behind the sieve. Both ways give the same rows.

use super::{Machine, bits};
use crate::batch::Records;
use crate::error::RunError;
use crate::observer::Observer;
use crate::row::Sink;
use crate::simd::{BLOCK_RECORDS, BLOCK_STEP, Sifted};
use crate::wiring::{Port, Wiring};

impl<O: Observer> Machine<O> {
    /// Moves the clock as an input line does: the first time starts the rules, and an earlier time moves nothing.
    #[inline(always)]
    pub(crate) fn move_clock(&mut self, wiring: &Wiring, time: i64, sink: &mut dyn Sink) {
        if !self.started {
            self.start_rules(wiring, time, sink);
        }
        self.advance(wiring, time.max(self.clock), sink);
    }

    #[inline(never)]
    pub(crate) fn feed_one(&mut self, wiring: &Wiring, port: &Port, record: Records<'_>, sink: &mut dyn Sink) {
        let Some(time) = port.time(record.bytes, if self.started { self.clock } else { 0 }) else {
            self.fault.get_or_insert(RunError::Record { field: None, cause: "its value is too large for a `long`" });
            return;
        };
        self.events += 1;
        self.late_events += u64::from(time < self.clock);
        self.move_clock(wiring, time, sink);
        if self.load(wiring, &port.loaders, record.bytes, record.text).is_some() {
            let class = self.classify(port);
            if (class != 0) | port.wakes_always {
                return self.handle_input(wiring, port, class, sink);
            }
        }
        self.settle(wiring, sink);
    }

    /// Stops after the first event that brings a fault.
    #[inline(never)]
    pub(crate) fn feed_batch(&mut self, wiring: &Wiring, port: &Port, records: Records<'_>, sink: &mut dyn Sink) {
        let mut sifted = Sifted::default();
        let mut rest = records.bytes;
        while !rest.is_empty() && self.fault.is_none() {
            let is_full = rest.len() >= BLOCK_RECORDS * port.size;
            let count = if is_full { BLOCK_RECORDS } else { rest.len() / port.size / BLOCK_STEP * BLOCK_STEP };
            let (block, ahead) = (rest, if count == 0 { &[] } else { &rest[count * port.size..] });
            let block = Records { bytes: &block[..block.len() - ahead.len()], ..records };
            if count > 0
                && self.started
                && let Some(sieve) = &port.sieve
                && port.time(block.bytes, self.clock).is_some_and(|first| first >= self.clock)
                && sieve.sift(rest, count, &mut sifted)
            {
                self.feed_sifted(wiring, port, block, count, &sifted, sink);
            } else {
                for bytes in block.bytes.chunks_exact(port.size) {
                    if self.fault.is_none() {
                        self.feed_one(wiring, port, Records { bytes, ..block }, sink);
                    }
                }
            }
            rest = ahead;
        }
    }

    /// Handles a block that is in time order. The records that wake no rule only move the clock, and can do so later.
    #[inline(always)]
    fn feed_sifted(&mut self, wiring: &Wiring, port: &Port, block: Records<'_>, count: usize, sifted: &Sifted, sink: &mut dyn Sink) {
        let record = |index: usize| &block.bytes[index * port.size..][..port.size];
        let woken = if port.wakes_always { u64::MAX >> (64 - count) } else { sifted.any };
        for index in bits(woken) {
            let record = record(index as usize);
            self.advance(wiring, port.sorted_time(record, self.clock), sink);
            match self.load(wiring, &port.loaders, record, block.text) {
                Some(plain) => {
                    let class = if plain { sifted.class(index) } else { self.classify(port) };
                    self.handle_input(wiring, port, class, sink);
                }
                None => self.settle(wiring, sink),
            }
            if self.fault.is_some() {
                self.events += u64::from(index) + 1;
                return;
            }
        }
        self.events += count as u64;
        self.advance(wiring, port.sorted_time(record(count - 1), self.clock), sink);
    }
}

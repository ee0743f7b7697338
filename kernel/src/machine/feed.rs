//! Takes records in: one at a time, or a block at a time behind the sieve. Both ways give the same rows.

use super::{Express, Machine, bits};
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

    #[inline(always)]
    pub(crate) fn feed_one(&mut self, wiring: &Wiring, port: &Port, record: Records<'_>, sink: &mut dyn Sink) {
        let Some(time) = port.time(record.bytes, if self.started { self.clock } else { 0 }) else {
            self.fault.get_or_insert(RunError::Record { field: None, cause: "its value is too large for a `long`" });
            return;
        };
        self.events += 1;
        self.late_events += u64::from(time < self.clock);
        self.move_clock(wiring, time, sink);
        self.handle_record(wiring, port, record, sink);
    }

    #[inline(never)]
    fn handle_record(&mut self, wiring: &Wiring, port: &Port, record: Records<'_>, sink: &mut dyn Sink) {
        if self.load(&port.loaders, record.bytes, record.text).is_some() {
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
                && port.time(&block.bytes[..port.size], self.clock).is_some_and(|first| first >= self.clock)
                && sieve.sift(rest, count, &mut sifted)
            {
                let handled = match &port.express {
                    _ if sifted.woken == 0 => Ok(()),
                    Some(express) => self.feed_express(wiring, port, express, block, &sifted, sink),
                    None => self.feed_woken(wiring, port, block, &sifted, sink),
                };
                self.events += handled.err().unwrap_or(count) as u64;
                if handled.is_ok() {
                    // The records that woke no rule only move the clock, which they may do late.
                    self.move_clock_to(wiring, port, &block.bytes[(count - 1) * port.size..], sink);
                }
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

    #[inline(always)]
    fn move_clock_to(&mut self, wiring: &Wiring, port: &Port, record: &[u8], sink: &mut dyn Sink) {
        self.advance(wiring, port.time(record, self.clock).unwrap_or(self.clock), sink);
    }

    /// Handles the woken records of a block that is in time order. At a fault, gives the number of records handled.
    #[inline(never)]
    fn feed_woken(&mut self, wiring: &Wiring, port: &Port, block: Records<'_>, sifted: &Sifted, sink: &mut dyn Sink) -> Result<(), usize> {
        for index in bits(sifted.woken) {
            let bytes = &block.bytes[index as usize * port.size..][..port.size];
            self.move_clock_to(wiring, port, bytes, sink);
            if sifted.plain >> index & 1 != 0 {
                self.load_classed(&port.loaders, bytes);
                self.handle_input(wiring, port, sifted.class(index), sink);
            } else {
                self.handle_record(wiring, port, Records { bytes, ..block }, sink);
            }
            if self.fault.is_some() {
                return Err(index as usize + 1);
            }
        }
        Ok(())
    }

    /// As `feed_woken`.
    #[inline(never)]
    fn feed_express(&mut self, wiring: &Wiring, port: &Port, express: &Express, block: Records<'_>, sifted: &Sifted, sink: &mut dyn Sink) -> Result<(), usize> {
        for index in bits(sifted.woken) {
            let bytes = &block.bytes[index as usize * port.size..][..port.size];
            self.move_clock_to(wiring, port, bytes, sink);
            if sifted.plain >> index & 1 != 0 && self.step_express(port, express, bytes, sifted.class(index)) {
                self.end_input(wiring, sink);
            } else {
                self.handle_record(wiring, port, Records { bytes, ..block }, sink);
            }
            if self.fault.is_some() {
                return Err(index as usize + 1);
            }
        }
        Ok(())
    }
}

//! Takes records in: one at a time, or a block at a time behind the sieve. Both ways give the same rows.

use super::{Machine, bits};
use crate::batch::Records;
use crate::error::RunError;
use crate::observer::Observer;
use crate::port::Port;
use crate::row::Sink;
use crate::simd::{Block, Shape, Sifted};
use crate::wiring::Wiring;

/// A block that skips the sieve: few enough that the state fetched for the first is still in the nearest cache.
const UNSIFTED_RECORDS: usize = 32;

/// Records of one type. Those that wake no rule are in time order.
#[derive(Clone, Copy)]
pub(super) struct Sorted<'a> {
    pub wiring: &'a Wiring,
    pub port: &'a Port,
    pub records: Records<'a>,
}

/// The records of a block that native code is to look at.
#[derive(Clone, Copy)]
pub(super) enum Picked {
    /// Those that the sieve woke.
    Woken(u64),
    /// So many, from 1 to 64, which the sieve has not seen.
    First(usize),
}

impl<'a> Sorted<'a> {
    #[inline(always)]
    pub fn record(self, index: usize) -> Records<'a> {
        Records { bytes: &self.records.bytes[index * self.port.size..][..self.port.size], ..self.records }
    }
}

impl<O: Observer> Machine<O> {
    /// Moves the clock as an input line does: the first time starts the rules, and an earlier time moves nothing.
    #[inline(always)]
    pub(crate) fn move_clock(&mut self, wiring: &Wiring, time: i64, sink: &mut dyn Sink) {
        if !self.started {
            self.start_clock(wiring, time, sink);
        }
        self.advance(wiring, time.max(self.clock), sink);
    }

    #[inline(always)]
    pub(super) fn time_or_fault(&mut self, port: &Port, record: &[u8]) -> Option<i64> {
        let time = port.time(record, if self.started { self.clock } else { 0 });
        if time.is_none() {
            self.fault.get_or_insert(RunError::Record { field: None, cause: "its value is too large for a `long`" });
        }
        time
    }

    #[inline(always)]
    pub(crate) fn feed_one(&mut self, wiring: &Wiring, port: &Port, record: Records<'_>, sink: &mut dyn Sink) {
        self.events += 1;
        let Some(time) = self.time_or_fault(port, record.bytes) else { return };
        self.late_events += u64::from(time < self.clock);
        self.move_clock(wiring, time, sink);
        self.handle_record(wiring, port, record, sink);
    }

    #[inline(never)]
    pub(super) fn handle_record(&mut self, wiring: &Wiring, port: &Port, record: Records<'_>, sink: &mut dyn Sink) {
        match self.load(port, record) {
            Some(class) => self.handle_input(wiring, port, class, sink),
            None => self.settle(wiring, sink),
        }
    }

    /// Stops after the first event that brings a fault.
    #[inline(never)]
    pub(crate) fn feed_batch(&mut self, wiring: &Wiring, port: &Port, records: Records<'_>, sink: &mut dyn Sink) {
        let (mut sifted, is_native) = (Sifted::default(), !O::WATCHES && port.has_native_code());
        let (mut rest, mut left, mut skips_sieve) = (records.bytes, records.bytes.len() / port.size, false);
        // A rule may halt as it starts, and the batch must still end with an event that the others have seen.
        if left > 0 && (self.fault.is_some() || !self.started) {
            let bytes;
            ((bytes, rest), left) = (rest.split_at(port.size), left - 1);
            self.feed_one(wiring, port, Records { bytes, ..records }, sink);
        }
        while left > 0 && self.fault.is_none() {
            let sifting = Shape::within(left).zip(port.sieve.as_ref()).filter(|_| !skips_sieve);
            let count = sifting.map_or(left.min(UNSIFTED_RECORDS), |(shape, _)| shape.len());
            let bytes;
            ((bytes, rest), left) = (rest.split_at(count * port.size), left - count);
            let records = Records { bytes, ..records };
            if let Some((shape, sieve)) = sifting
                && port.time(&bytes[..port.size], self.clock).is_some_and(|time| time >= self.clock)
                && sieve.sift(bytes, shape, &mut sifted)
            {
                self.events += self.feed_sifted(wiring, port, records, shape, &sifted, sink) as u64;
                // Where nearly all records wake a rule, native code is quicker without the sieve.
                skips_sieve = is_native && sifted.wakes_nearly_all(shape);
            } else if is_native && sifting.is_none() {
                let fed = self.feed_natively(Sorted { wiring, port, records }, 0, Picked::First(count), sink);
                self.events += fed.err().map_or(count, |at_fault| at_fault + 1) as u64;
            } else {
                for bytes in bytes.chunks_exact(port.size) {
                    if self.fault.is_none() {
                        self.feed_one(wiring, port, Records { bytes, ..records }, sink);
                    }
                }
            }
        }
    }

    /// Handles records that are in time order, and gives how many: all, unless there is a fault.
    #[inline(always)]
    fn feed_sifted(
        &mut self,
        wiring: &Wiring,
        port: &Port,
        records: Records<'_>,
        shape: Shape,
        sifted: &Sifted,
        sink: &mut dyn Sink,
    ) -> usize {
        let (sorted, last) = (Sorted { wiring, port, records }, shape.len() - 1);
        for block in (0..shape.blocks).filter(|&block| sifted.block(block).woken != 0) {
            let (first, block) = (block * shape.records, sifted.block(block));
            let handled = match &port.sliders {
                _ if !O::WATCHES && port.has_native_code() => {
                    self.feed_natively(sorted, first, Picked::Woken(block.woken), sink)
                }
                Some(sliders) => self.feed_slider_block(sorted, sliders, first, block, sink),
                None => self.feed_woken(sorted, first, block, sink),
            };
            if let Err(at_fault) = handled {
                return at_fault + 1;
            }
        }
        self.move_clock_to(sorted, last, sink).err().unwrap_or(last) + 1
    }

    /// Gives the record at `index`, with the clock at its time. The records that woke no rule only move the clock,
    /// which they may do late. Gives the index of the one that brought a fault, if one did.
    #[inline(always)]
    pub(super) fn move_clock_to<'a>(
        &mut self,
        sorted: Sorted<'a>,
        index: usize,
        sink: &mut dyn Sink,
    ) -> Result<Records<'a>, usize> {
        let record = sorted.record(index);
        let time = sorted.port.time(record.bytes, self.clock).unwrap_or(self.clock);
        if self.agenda.next_due() <= time {
            self.fire_through(sorted, index, time, sink)?;
        }
        self.clock = time;
        Ok(record)
    }

    #[inline(never)]
    fn fire_through(&mut self, sorted: Sorted<'_>, index: usize, time: i64, sink: &mut dyn Sink) -> Result<(), usize> {
        let clock = self.clock;
        let time_of = |index: usize| sorted.port.time(sorted.record(index).bytes, clock).unwrap_or(clock);
        let mut skipped = index;
        while skipped > 0 && time_of(skipped - 1) >= self.agenda.next_due().max(clock.saturating_add(1)) {
            skipped -= 1;
        }
        for skipped in skipped..index {
            self.advance(sorted.wiring, time_of(skipped), sink);
            if self.fault.is_some() {
                return Err(skipped);
            }
        }
        self.advance(sorted.wiring, time, sink);
        Ok(())
    }

    /// Handles the woken records of the block that starts at `first`. At a fault, gives the index of its record.
    #[inline(never)]
    fn feed_woken(
        &mut self,
        sorted: Sorted<'_>,
        first: usize,
        block: Block<'_>,
        sink: &mut dyn Sink,
    ) -> Result<(), usize> {
        let Sorted { wiring, port, .. } = sorted;
        for index in bits(block.woken) {
            let record = self.move_clock_to(sorted, first + index as usize, sink)?;
            if let Some(class) = block.class(index) {
                self.load_classed(&port.loaders, record.bytes);
                self.handle_input(wiring, port, class, sink);
            } else {
                self.handle_record(wiring, port, record, sink);
            }
            if self.fault.is_some() {
                return Err(first + index as usize);
            }
        }
        Ok(())
    }
}

//! The step routine for a port whose events concern one packed site, under one key that is a plain field.
//!
//! It finds the buckets of a whole block first, so that their cache misses overlap. It reads a plain record where it
//! lies, and loads the registers only when code must run. It moves runs with the same routines as the general path, to
//! which it leaves every record that needs more.

use std::sync::Arc;

use super::feed::Sorted;
use super::load::QuickField;
use super::packed::{PackedSite, Passed};
use super::packed_buckets::{Bucket, Run};
use super::{Cell, Machine, bits};
use crate::observer::Observer;
use crate::port::Port;
use crate::row::Sink;
use crate::simd::Block;
use crate::store::arena::{Addr, NONE};
use crate::store::keys::Keyed;
use crate::tables::{Operand, Order, RUN_HEADER_WORDS};
use crate::wiring::Wiring;

pub struct Express {
    site: Arc<PackedSite>,
    space: u32,
    key: QuickField,
    /// The class bit of the events that start a run.
    starts: u32,
    fatal: u32,
    gate: Option<(QuickField, Order)>,
    /// The captures that only copy a field, each with its slot, and the presence bits of those slots.
    copies: Box<[(u32, QuickField)]>,
    presence: u64,
    steps_with_code: bool,
    starts_with_code: bool,
    /// It has no threshold and no code, and the loop is compiled without them.
    pub is_lean: bool,
}

impl Express {
    pub fn new(port: &Port, wiring: &Wiring) -> Option<Self> {
        let ([probe], false, 0) = (&port.network.probes[..], port.is_intricate, port.with_waits) else { return None };
        let mut starters = port.wakes.iter().flat_map(|wakes| &wakes.starters);
        let (Some(starter), None) = (starters.next(), starters.next()) else { return None };
        let site = starter.packed.clone()?;
        let key = site.table.key.as_ref().filter(|key| key.space == probe.space && key.value == probe.key)?;
        let field =
            |operand: &Operand| if let Operand::Reg(reg) = operand { port.loaders.quick_field(*reg) } else { None };
        let gate = match &site.table.gate {
            Some(gate) => Some((field(&gate.value)?, gate.order)),
            None => None,
        };
        let copies: Option<Box<[_]>> =
            site.copies.iter().map(|&(slot, reg)| Some((slot, port.loaders.quick_field(reg)?))).collect();
        let has_bound = site.table.gate.as_ref().is_some_and(|gate| gate.first_bound.is_some());
        let steps_with_code = site.has_effects() || site.table.tested != 0;
        let starts_with_code = has_bound || !site.computed.is_empty();
        (site.other_filters.is_empty() && wiring.rules_keyed_in(probe.space) == 1).then_some(Self {
            space: probe.space,
            key: field(&key.value)?,
            starts: port.with_starts,
            fatal: site.fatal_classes(),
            gate,
            presence: site.copies.iter().fold(0, |presence, (slot, _)| presence | 1 << slot),
            steps_with_code,
            starts_with_code,
            is_lean: gate.is_none() && !steps_with_code && !starts_with_code,
            copies: copies?,
            site,
        })
    }
}

impl<O: Observer> Machine<O> {
    /// As `feed_woken`.
    #[inline(never)]
    pub(super) fn feed_express<const LEAN: bool>(
        &mut self,
        sorted: Sorted<'_>,
        express: &Express,
        first: usize,
        block: Block<'_>,
        sink: &mut dyn Sink,
    ) -> Result<(), usize> {
        let Sorted { wiring, port, .. } = sorted;
        let (mut buckets, mut left) = ([NONE; 64], block.woken);
        let found_at = self.find_buckets(sorted, express, first, block, &mut buckets);
        while left != 0 {
            let index = left.trailing_zeros();
            left &= left - 1;
            let record = sorted.record(first + index as usize);
            let time = port.time(record.bytes, self.clock).unwrap_or(self.clock);
            let bucket = buckets[index as usize % 64];
            if bucket == NONE || self.agenda.next_due() <= time {
                self.feed_woken(sorted, first, Block { woken: 1 << index, ..block }, sink)?;
            } else {
                (self.clock, self.step) = (time, self.step + 1);
                let class = block.plain_class(index);
                // With no reference to count and no one watching, runs that all end need no look.
                if class & express.fatal != 0 && self.held == 0 && !O::WATCHES {
                    let header = self.arena.at_mut::<Bucket>(bucket);
                    (header.len, header.waiting, header.floor) = (0, 0, i64::MAX);
                } else {
                    self.move_express::<LEAN>(port, express, record.bytes, class, bucket);
                }
                let is_done =
                    class & express.starts == 0 || self.start_express::<LEAN>(port, express, record.bytes, bucket);
                if is_done
                    && (LEAN || self.keys.changes() == found_at)
                    && (!self.unsettled || self.settle_lone_match(&express.site.cx, sink))
                {
                    continue;
                }
                self.end_input(wiring, sink);
                if self.fault.is_some() {
                    return Err(first + index as usize);
                }
            }
            if self.keys.changes() != found_at {
                return self.feed_woken(sorted, first, Block { woken: left, ..block }, sink);
            }
        }
        Ok(())
    }

    /// Finds each plain record's bucket, if its key has one and no frames. Says which state of the table that holds
    /// for.
    #[inline(never)]
    fn find_buckets(
        &self,
        sorted: Sorted<'_>,
        express: &Express,
        first: usize,
        block: Block<'_>,
        buckets: &mut [Addr; 64],
    ) -> u64 {
        let (space, site, size) = (express.space, express.site.id, sorted.port.size);
        let wanted = if self.has_remains() { 0 } else { block.woken & block.plain };
        let has_frames = self.rules[express.site.cx.id as usize].roots != NONE;
        if wanted == u64::MAX && !has_frames {
            // With no frames, a key has no other block.
            for (record, bucket) in sorted.records.bytes[first * size..].chunks_exact(size).zip(buckets) {
                *bucket = self.keys.find(&self.arena, space, express.key.read(record), |_| true).unwrap_or(NONE);
            }
            return self.keys.changes();
        }
        for index in bits(wanted) {
            let key = express.key.read(sorted.record(first + index as usize).bytes);
            let is_own = |block| self.arena.at::<Keyed>(block).owner == site;
            if !has_frames || self.keys.find(&self.arena, space, key, |block| !is_own(block)).is_none() {
                buckets[index as usize % 64] = self.keys.find(&self.arena, space, key, is_own).unwrap_or(NONE);
            }
        }
        self.keys.changes()
    }

    #[inline(always)]
    fn move_express<const LEAN: bool>(
        &mut self,
        port: &Port,
        express: &Express,
        record: &[u8],
        class: u32,
        bucket: Addr,
    ) {
        let site = &*express.site;
        let Bucket { waiting, floor, .. } = *self.arena.at(bucket);
        let mut passed = Passed::<LEAN> { inputs: site.classed_inputs(class) & waiting, limit: i64::MAX };
        if !LEAN && let Some((value, order)) = express.gate {
            passed.apply_gate(site, order.limit(Cell::of(value.read(record))), floor);
        }
        if passed.inputs != 0 {
            if !LEAN && express.steps_with_code {
                self.load_classed(&port.loaders, record);
            }
            self.pinned = bucket;
            self.retain_runs(site, bucket, passed);
            self.pinned = NONE;
        }
    }

    /// Gives false if it took the general path, which may have set a timer or changed the key table.
    #[inline(always)]
    fn start_express<const LEAN: bool>(&mut self, port: &Port, express: &Express, record: &[u8], bucket: Addr) -> bool {
        let site = &*express.site;
        if !self.arena.at::<Bucket>(bucket).has_room() {
            self.load_classed(&port.loaders, record);
            self.start_apart(&site.cx, Some(site));
            return false;
        }
        if !LEAN && express.starts_with_code {
            self.load_classed(&port.loaders, record);
            self.start_with_code(site, bucket);
            return true;
        }
        self.observer.started(site.cx.id);
        let run: Run = self.first_run(site);
        let env = self.append_run(site, bucket, run) + RUN_HEADER_WORDS;
        self.open_env(env, express.presence);
        for (slot, field) in &express.copies {
            self.arena.set(env + slot, field.read(record));
        }
        true
    }

    #[inline(never)]
    fn start_with_code(&mut self, site: &PackedSite, bucket: Addr) {
        self.observer.started(site.cx.id);
        self.pinned = bucket;
        let started = self.fill_run(site, bucket);
        self.pinned = NONE;
        self.or_halt(&site.cx, started);
    }
}

//! The step routine for a port whose events concern one packed site, under one key that is a plain field.
//!
//! It reads a plain record where it lies, probes once for both the waits and the start, and loads the registers only
//! when code must run. It moves runs with the same routines as the general path, to which it leaves every record that
//! needs more.

use std::sync::Arc;

use super::load::QuickField;
use super::packed::{PackedSite, Passed};
use super::packed_buckets::{Bucket, Run};
use super::{Cell, Machine};
use crate::observer::Observer;
use crate::store::arena::{Addr, NONE};
use crate::store::keys::Keyed;
use crate::tables::{Operand, Order, RUN_HEADER_WORDS};
use crate::wiring::{Port, Wiring};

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
        (site.other_filters.is_empty() && wiring.rules_keyed_in(probe.space) == 1).then_some(Self {
            space: probe.space,
            key: field(&key.value)?,
            starts: port.with_starts,
            fatal: site.fatal_classes(),
            gate,
            presence: site.copies.iter().fold(0, |presence, (slot, _)| presence | 1 << slot),
            steps_with_code: site.has_effects() || site.table.tested != 0,
            starts_with_code: has_bound || !site.computed.is_empty(),
            copies: copies?,
            site,
        })
    }
}

impl<O: Observer> Machine<O> {
    /// The key's bucket, if it has one and no frames.
    #[inline(always)]
    fn sole_bucket(&self, express: &Express, key: u64) -> Option<Addr> {
        let (mut block, mut found) = (self.keys.chain(express.space, key), None);
        while block != NONE {
            let keyed = self.arena.at::<Keyed>(block);
            if keyed.key == key && keyed.space == express.space {
                if keyed.owner != express.site.id {
                    return None;
                }
                found = Some(block);
            }
            block = keyed.next;
        }
        found
    }

    /// Moves the runs for a plain record, and starts one. Gives false, with nothing done, if it takes the general path.
    #[inline(always)]
    pub(super) fn step_express(&mut self, port: &Port, express: &Express, record: &[u8], class: u32) -> bool {
        let site = &*express.site;
        let Some(bucket) = self.sole_bucket(express, express.key.read(record)) else { return false };
        self.step += 1;
        // With no reference to count and no one watching, runs that all end need no look.
        if class & express.fatal != 0 && self.held == 0 && !O::WATCHES {
            let header = self.arena.at_mut::<Bucket>(bucket);
            (header.len, header.waiting, header.floor) = (0, 0, i64::MAX);
        } else {
            self.move_express(port, express, record, class, bucket);
        }
        if class & express.starts != 0 && !self.start_express(port, express, record, bucket) {
            self.load_classed(&port.loaders, record);
            self.start_apart(&site.cx, Some(site));
        }
        true
    }

    #[inline(always)]
    fn move_express(&mut self, port: &Port, express: &Express, record: &[u8], class: u32, bucket: Addr) {
        let site = &*express.site;
        let Bucket { waiting, floor, .. } = *self.arena.at(bucket);
        let mut passed = Passed { inputs: site.classed_inputs(class) & waiting, limit: i64::MAX };
        if let Some((value, order)) = express.gate {
            passed.apply_gate(site, order.limit(Cell::of(value.read(record))), floor);
        }
        if passed.inputs != 0 {
            if express.steps_with_code {
                self.load_classed(&port.loaders, record);
            }
            self.pinned = bucket;
            self.retain_runs(site, bucket, passed);
            self.pinned = NONE;
        }
    }

    /// Gives false, with nothing done, if the bucket is full or some rule has been halted.
    #[inline(always)]
    fn start_express(&mut self, port: &Port, express: &Express, record: &[u8], bucket: Addr) -> bool {
        let site = &*express.site;
        if !self.arena.at::<Bucket>(bucket).has_room() || self.any_halted {
            return false;
        }
        if express.starts_with_code {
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

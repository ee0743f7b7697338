//! A query's base, and its instances: how the partitions of a context open and close.

use bytemuck::{Pod, Zeroable};

use super::Qx;
use super::maps::{self, Key};
use crate::machine::frames::env_of;
use crate::machine::{Cell, Machine};
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE, Pair, words_in};
use crate::store::chain::Chain;
use crate::tables::{Body, Context, Head, PatternBody, Size};

/// The query's sizes follow, and then the maps of its trackers of shared rows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Base {
    instances: Chain,
    pub opened: u64,
}

/// The parts that the plan lays out follow.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Instance {
    pub head: InstanceHead,
    pub pace: super::rate::Pace,
    staged: [Chain; 2],
    throttled: Chain,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct InstanceHead {
    alarm: Pair,
    groups: Chain,
    pub id: u64,
    /// The step and the time at which it opened.
    pub born: u64,
    pub opened_at: i64,
    /// When idle groups are next looked for.
    pub next_sweep: i64,
}

const fn word_of(offset: usize) -> u32 {
    offset as u32 / 8
}

pub const GROUPS: u32 = word_of(std::mem::offset_of!(InstanceHead, groups));
pub const NEXT_SWEEP: u32 = word_of(std::mem::offset_of!(InstanceHead, next_sweep));
pub const PACE: u32 = word_of(std::mem::offset_of!(Instance, pace));
pub const STAGED: [u32; 2] = {
    let first = word_of(std::mem::offset_of!(Instance, staged));
    [first, first + words_in::<Chain>()]
};
pub const THROTTLED: u32 = word_of(std::mem::offset_of!(Instance, throttled));

impl<O: Observer> Machine<O> {
    /// `NONE` until the query starts.
    #[inline(always)]
    pub(super) fn base(&self, q: Qx<'_>) -> Addr {
        self.rules[q.cx.id as usize].roots
    }

    /// The instance at work, or outside a context the only one.
    #[inline(always)]
    pub(super) fn instance(&self, q: Qx<'_>) -> Addr {
        self.rules[q.cx.id as usize].instance
    }

    #[inline(always)]
    pub(super) fn size(&self, q: Qx<'_>, size: Size) -> i64 {
        self.arena.get(self.base(q) + words_in::<Base>() + size) as i64
    }

    /// A count or a period, which is at least one.
    #[inline(always)]
    pub(super) fn extent(&self, q: Qx<'_>, size: Size) -> i64 {
        self.size(q, size).max(1)
    }

    pub(super) fn add_base(&mut self, q: Qx<'_>) -> Result<Addr, Full> {
        let base = self.alloc_for(q.cx, q.plan.base_words)?;
        self.arena.clear(base, q.plan.base_words);
        let state = &mut self.rules[q.cx.id as usize];
        (state.roots, state.pane, state.group) = (base, NONE, NONE);
        Ok(base)
    }

    /// Does nothing to a query that has started, as a table that was loaded has.
    pub(in crate::machine) fn start_query(&mut self, q: Qx<'_>, sink: &mut dyn Sink) -> Result<(), Full> {
        if self.base(q) != NONE {
            return Ok(());
        }
        let base = self.add_base(q)?;
        for (at, size) in (base + words_in::<Base>()..).zip(&q.table.sizes) {
            let word = self.value(size, NONE)?.word;
            self.arena.set(at, word);
        }
        if q.table.context.is_none() {
            let instance = self.add_instance(q, &Key::default())?;
            self.start_eager_batches(q, instance)?;
        }
        self.preload(q, sink)
    }

    pub(super) fn add_instance(&mut self, q: Qx<'_>, key: &Key) -> Result<Addr, Full> {
        let base = self.base(q);
        let instance = self.add_entry(q.cx, base, key, q.plan.instance_words)?;
        let id = self.arena.at::<Base>(base).opened;
        self.arena.at_mut::<Base>(base).opened += 1;
        let head = self.arena.at_mut::<InstanceHead>(instance);
        (head.id, head.born, head.opened_at, head.next_sweep) = (id, self.step, self.clock, i64::MIN);
        for (_, view) in q.table.views.iter().zip(&q.plan.views).filter(|(view, _)| view.store().is_some()) {
            self.arena.set(instance + view.at + words_in::<Chain>(), i64::MIN as u64);
        }
        self.rules[q.cx.id as usize].instance = instance;
        Ok(instance)
    }

    /// Makes an instance the one at work, and loads its key.
    #[inline(always)]
    pub(super) fn enter_instance(&mut self, q: Qx<'_>, instance: Addr) {
        if let Some(context) = &q.table.context {
            self.enter_partition(q, context, instance);
        }
    }

    fn enter_partition(&mut self, q: Qx<'_>, context: &Context, instance: Addr) {
        self.rules[q.cx.id as usize].instance = instance;
        self.regs[context.id as usize] = Cell::of(self.arena.at::<InstanceHead>(instance).id);
        for (part, &load) in context.keys.iter().enumerate() {
            let cell = maps::key_of(&self.arena, instance).nth(part).map_or(Cell::NULL, |(cell, _)| cell);
            self.set_register(load, cell);
        }
    }

    /// The key that the row being fed starts with.
    pub(super) fn fed_key(&self, context: &Context) -> Key {
        let mut key = Key::default();
        context.keys.iter().zip(&self.row).for_each(|(load, &cell)| key.push(cell, load.counted));
        key
    }

    pub(super) fn open_partition(&mut self, q: Qx<'_>, context: &Context) -> Result<(), Full> {
        let key = self.fed_key(context);
        if self.find_entry(self.base(q), &key).is_some() {
            return Ok(());
        }
        let instance = self.add_instance(q, &key)?;
        self.enter_instance(q, instance);
        self.start_eager_batches(q, instance)?;
        for (at, &rule) in (instance + q.plan.frames_at..).zip(&context.patterns) {
            let cx = q.wiring.cx(rule);
            if let Body::Pattern(PatternBody { head: Head::Partition { captures }, tail: Some(root), .. }) =
                &cx.rule.body
            {
                let frame = self.new_frame(cx, *root, NONE, NONE)?;
                self.arena.set(at, frame.into());
                self.capture(captures, env_of(frame))?;
                self.begin(cx, cx.node(*root), frame)?;
            }
        }
        Ok(())
    }

    /// The event that opened a partition doesn't close it.
    pub(super) fn close_partition(&mut self, q: Qx<'_>, context: &Context, sink: &mut dyn Sink) -> Result<(), Full> {
        let found = self.find_entry(self.base(q), &self.fed_key(context));
        let Some(instance) = found.filter(|&it| self.arena.at::<InstanceHead>(it).born != self.step) else {
            return Ok(());
        };
        self.finish_join(q.wiring, sink);
        if q.table.select.rate.as_ref().is_some_and(|rate| rate.at_end) && !self.is_halted(q.cx) {
            self.enter_instance(q, instance);
            self.tick(q, instance, sink)?;
        }
        self.end_instance(q, instance);
        Ok(())
    }

    pub(super) fn end_instance(&mut self, q: Qx<'_>, instance: Addr) {
        let patterns = q.table.context.iter().flat_map(|context| &context.patterns);
        for (at, &rule) in (instance + q.plan.frames_at..).zip(patterns) {
            if let frame @ 1.. = self.arena.get(at) as Addr {
                self.observer.ending(rule, false);
                self.stop(q.wiring.cx(rule), frame);
            }
        }
        while self.free_piece(q, instance) {}
    }
}

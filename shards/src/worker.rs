//! The engines of one thread. Each follows the global clock, and notes where each of its rows belongs.

use std::num::NonZeroUsize;
use std::sync::Arc;

use followby_kernel::{Engine, EventType, Records, Row, RunError, Sink, Turn};

use crate::block::{Block, Call, FIRST_AT_ITS_TIME, Part};
use crate::plan::Plan;
use crate::rows::{Encoder, Order, Rows};

/// An item's steps are numbered from its position times this, which leaves room for its timers and inserted events.
const STEPS_PER_ITEM: u64 = 1 << 20;

pub struct Worker<T> {
    plan: Arc<Plan>,
    /// Each with its part of a block.
    pub(crate) engines: Vec<(Engine, usize)>,
    encoder: Encoder<T>,
    batch_max: usize,
    /// Of all engines together. Errors name it, and it also bounds the rows that wait to be merged.
    budget_bytes: usize,
    /// In the blocks so far.
    items: u64,
}

struct Collector<'a, T> {
    rows: &'a mut Rows<T>,
    encoder: &'a Encoder<T>,
    budget_bytes: usize,
    /// Of the first record of the call in hand.
    clock: i64,
    rank: u32,
    is_full: bool,
}

impl<T> Collector<'_, T> {
    #[inline]
    fn rank_at(&self, time: i64) -> u32 {
        if time == self.clock { self.rank } else { FIRST_AT_ITS_TIME }
    }

    #[cold]
    fn note(&mut self, engine: &Engine, mut fault: RunError) {
        if let RunError::Memory { budget_bytes, .. } = &mut fault {
            *budget_bytes = self.budget_bytes;
        }
        let time = engine.clock().map_or(self.clock, |clock| clock.max(self.clock));
        self.rows.add_fault(Order::of_fault(time, self.rank_at(time)), fault);
    }

    #[inline]
    fn advance(&mut self, engine: &mut Engine) {
        if let Err(fault) = engine.advance(self.clock, self) {
            self.note(engine, fault);
        }
    }
}

impl<T> Sink for Collector<'_, T> {
    #[inline]
    fn row(&mut self, row: Row<'_>) {
        let (time, Turn { stage, birth }) = (row.time(), row.turn());
        let rank = if stage < Turn::EVENT { 0 } else { self.rank_at(time) };
        let order = Order { time, rank, stage, rule: row.rule() as u32, birth };
        if self.rows.bytes() > self.budget_bytes {
            if !std::mem::replace(&mut self.is_full, true) {
                self.rows.add_fault(Order::of_fault(time, rank), RunError::backlog(row.rule(), self.budget_bytes));
            }
            return;
        }
        let start = self.rows.items.len();
        (self.encoder)(row, &mut self.rows.items);
        if self.rows.items.len() > start {
            self.rows.marks.push((order, self.rows.items.len()));
        }
    }
}

impl<T> Worker<T> {
    pub(crate) fn new(
        plan: &Arc<Plan>,
        engines: Vec<(Engine, usize)>,
        encoder: Encoder<T>,
        batch_max: NonZeroUsize,
        budget_bytes: usize,
    ) -> Self {
        Self { plan: plan.clone(), engines, encoder, batch_max: batch_max.get(), budget_bytes, items: 0 }
    }

    /// Runs the next block, and leaves each engine's rows in one of `all`.
    pub fn run(&mut self, block: &Block, all: &mut Vec<Rows<T>>) {
        all.resize_with(self.engines.len(), Rows::default);
        all.iter_mut().for_each(Rows::clear);
        let (Some(first_clock), Some(last_clock)) = (block.tally.first_clock, block.tally.clock) else { return };
        for ((engine, part), rows) in self.engines.iter_mut().zip(all) {
            let (encoder, budget_bytes) = (&self.encoder, self.budget_bytes);
            let mut collector = Collector { rows, encoder, budget_bytes, clock: first_clock, rank: 0, is_full: false };
            // The rules of every engine start together.
            if engine.clock().is_none() {
                collector.advance(engine);
            }
            let Part { bytes, text, calls, .. } = &block.parts[*part];
            for (index, &Call { event_type, start, position, rank, clock, is_late }) in calls.iter().enumerate() {
                (collector.clock, collector.rank) = (clock, rank);
                engine.skip_to_step((self.items + u64::from(position)).wrapping_mul(STEPS_PER_ITEM));
                if is_late || event_type.is_none() {
                    collector.advance(engine);
                }
                let Some(ty) = event_type.map(|ty| ty as usize) else { continue };
                let (ty, form) = (self.plan.types[ty], &self.plan.forms[ty]);
                if form.plain_time.is_none() && engine.clock() < Some(clock) {
                    // A record with no time of its own takes the engine's.
                    collector.advance(engine);
                }
                let own = &bytes[start..calls.get(index + 1).map_or(bytes.len(), |next| next.start)];
                push(engine, ty, (own, text), (form.layout.size, self.batch_max), &mut collector);
            }
            (collector.clock, collector.rank) = (last_clock, u32::MAX);
            collector.advance(engine);
        }
        self.items += u64::from(block.tally.items);
    }
}

/// Goes on after a fault, as the caller of one engine may.
#[inline]
fn push<T>(
    engine: &mut Engine,
    ty: EventType,
    (mut bytes, text): (&[u8], &[u8]),
    (size, batch_max): (usize, usize),
    collector: &mut Collector<'_, T>,
) {
    while !bytes.is_empty() {
        let (len, before) = (bytes.len().min(size.saturating_mul(batch_max)), engine.events());
        let records = Records::from_parts(&bytes[..len], text);
        let pushed =
            if len == size { engine.push(ty, records, collector) } else { engine.push_batch(ty, records, collector) };
        bytes = match pushed {
            Ok(_) => &bytes[len..],
            Err(fault) => {
                collector.note(engine, fault);
                &bytes[(engine.events() - before).max(1) as usize * size..]
            }
        };
    }
}

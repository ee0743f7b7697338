//! The calls that an embedder makes.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use followby_kernel::{Counters, EventType, Program, Records, RuleCounters, RunError};

use crate::block::Block;
use crate::plan::Plan;
use crate::pool::Pool;
use crate::rows::Merged;

/// Runs a program on several threads, the caller's among them. A [`ShardsBuilder`](crate::ShardsBuilder) starts it.
///
/// Events gather in blocks of a few thousand, so rows come during later calls, and [`flush`](Self::flush) brings the
/// rest. Each call takes a sink, which gets what the builder's `encode` made of the rows, in one engine's order.
///
/// An error is that of an earlier event. The engines go on after it as one engine would, and the call has taken all its
/// events, so a caller may go on too. Each error is returned once, the oldest first. Dropping it ends the threads, and
/// drops the rows that haven't been flushed.
pub struct Shards<T> {
    plan: Arc<Plan>,
    pool: Pool<T>,
    positions: HashMap<EventType, usize>,
    open: Arc<Block>,
    spare: Vec<Arc<Block>>,
    faults: VecDeque<RunError>,
    stops_at_fault: bool,
}

impl<T> Shards<T> {
    pub(crate) fn new(plan: Arc<Plan>, pool: Pool<T>) -> Self {
        let (positions, open) = (plan.types.iter().copied().zip(0..).collect(), Arc::new(Block::new(&plan)));
        Self { plan, pool, positions, open, spare: Vec::new(), faults: VecDeque::new(), stops_at_fault: false }
    }

    pub fn program(&self) -> &Program {
        &self.plan.program
    }

    /// Takes any number of records of one type, and copies them.
    pub fn push<'a>(
        &mut self,
        event_type: EventType,
        records: impl Into<Records<'a>>,
        sink: &mut impl FnMut(&[T]),
    ) -> Result<(), RunError> {
        let position = match self.plan.types.get(event_type.index()) {
            Some(&own) if own == event_type => event_type.index(),
            _ => *self.positions.get(&event_type).ok_or(RunError::UnknownType)?,
        };
        let ((mut bytes, text), size) = (records.into().parts(), self.plan.forms[position].layout.size);
        if !bytes.len().is_multiple_of(size) {
            return Err(RunError::size(bytes.len(), size));
        }
        while !bytes.is_empty() {
            let own;
            (own, bytes) = bytes.split_at(bytes.len().min(self.open.room() * size));
            unshared(&mut self.open).add_records(&self.plan, position, Records::from_parts(own, text));
            self.send_if_full(sink);
        }
        self.outcome()
    }

    /// Moves the clock on to `time`, in nanoseconds. An earlier time moves nothing.
    pub fn advance(&mut self, time: i64, sink: &mut impl FnMut(&[T])) -> Result<(), RunError> {
        unshared(&mut self.open).add_clock(&self.plan, time);
        self.send_if_full(sink);
        self.outcome()
    }

    /// Waits until every engine has seen all that was pushed, and gives the last of the rows.
    pub fn flush(&mut self, sink: &mut impl FnMut(&[T])) -> Result<(), RunError> {
        if !self.open.is_empty() {
            self.send();
        }
        self.work_down_to(0, sink);
        self.outcome()
    }

    /// The engines' counters together, which are exact after a flush. The peak of the state is the sum of their peaks.
    pub fn counters(&self) -> Counters {
        self.pool.counters()
    }

    /// For each rule. One that has halted in any engine counts as halted, though it goes on for the keys of the others.
    pub fn rules(&self) -> Vec<RuleCounters> {
        self.pool.rules()
    }

    /// From now on, no row that follows an error reaches a sink.
    #[doc(hidden)]
    pub fn stop_at_fault(&mut self) {
        self.stops_at_fault = true;
    }

    #[doc(hidden)]
    pub fn pool(&self) -> &Pool<T> {
        &self.pool
    }

    fn outcome(&mut self) -> Result<(), RunError> {
        let fault = if self.stops_at_fault { self.faults.front().copied() } else { self.faults.pop_front() };
        fault.map_or(Ok(()), Err)
    }

    #[inline]
    fn send_if_full(&mut self, sink: &mut impl FnMut(&[T])) {
        if self.open.room() == 0 {
            self.send();
            self.work_down_to(self.plan.depth() - 1, sink);
        }
    }

    fn send(&mut self) {
        let mut next = self.spare.pop().unwrap_or_else(|| Arc::new(Block::new(&self.plan)));
        unshared(&mut next).restart(self.open.clock());
        self.pool.submit(std::mem::replace(&mut self.open, next));
    }

    /// Does the caller's share, delivers what is ready, and waits until at most so many blocks are under way.
    fn work_down_to(&mut self, blocks: usize, sink: &mut impl FnMut(&[T])) {
        while self.pool.work() {}
        loop {
            let (faults, stops) = (&mut self.faults, self.stops_at_fault);
            let take = |merged: Merged<'_, T>| {
                match merged {
                    _ if stops && !faults.is_empty() => return ControlFlow::Break(()),
                    Merged::Rows(items) => sink(items),
                    Merged::Fault(fault) => faults.push_back(fault),
                }
                ControlFlow::Continue(())
            };
            match self.pool.deliver(take) {
                Some(block) => self.spare.push(block),
                None if self.pool.blocks_under_way() > blocks => self.pool.wait(),
                None => return,
            }
        }
    }
}

fn unshared(block: &mut Arc<Block>) -> &mut Block {
    Arc::get_mut(block).expect("workers let go of a block before they give its rows")
}

impl<T> fmt::Debug for Shards<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shards").field("threads", &self.plan.workers).finish_non_exhaustive()
    }
}

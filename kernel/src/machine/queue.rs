//! Events made by `insert into`. They wait until every statement has seen the current one.

use super::{Cell, Cx, Machine};
use crate::error::RunError;
use crate::limits::CASCADE_MAX;
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::tables::Stored;
use crate::wiring::Wiring;

impl<O: Observer> Machine<O> {
    /// Queues the cells that have been worked out.
    pub(super) fn enqueue(&mut self, cx: &Cx, event_type: u32) -> Result<(), Full> {
        if self.generation >= CASCADE_MAX {
            self.halt(cx, RunError::Cascade { rule: cx.statement as usize });
            return Err(Full);
        }
        let table = &cx.program.tables().types[event_type as usize];
        let queue = &mut self.queues[usize::from(!matches!(table.stored, Some(Stored::Window(_))))];
        let start = queue.len();
        let header = Cell::of(u64::from(self.generation + 1) << 32 | u64::from(event_type));
        let fields = table.network.fields.iter().map(|&field| self.row[field as usize]);
        let queued = std::iter::once(header).chain(fields).try_for_each(|cell| queue.push(cell));
        queued.inspect_err(|_| queue.truncate(start))?;
        if self.lineage.is_some() {
            let origin = [self.row[table.schema.fields.len()], Cell::of(cx.statement.into())];
            origin.into_iter().try_for_each(|cell| queue.push(cell)).inspect_err(|_| queue.truncate(start))?;
        }
        for &field in table.network.fields.iter().filter(|&&field| table.schema.fields[field as usize].ty.is_counted())
        {
            self.retain(self.row[field as usize].word);
        }
        self.has_queued = true;
        Ok(())
    }

    /// Handles the inserted events in order, and those that they insert.
    pub(crate) fn run_queue(&mut self, wiring: &Wiring, sink: &mut dyn Sink) {
        let (mut taken, stage) = ([0; 2], self.arena.turn.begin_tail());
        while let Some(queue) = (0..2).find(|&queue| taken[queue] < self.queues[queue].len()) {
            let next = &mut taken[queue];
            let header = self.queues[queue][*next].word;
            let event_type = header as u32 as usize;
            let table = &wiring.tables().types[event_type];
            self.generation = (header >> 32) as u32;
            let mut loaded = true;
            for &field in &table.network.fields {
                *next += 1;
                self.regs[field as usize] = self.queues[queue][*next];
                if table.schema.fields[field as usize].ty.is_counted() {
                    loaded &= self.lend(self.regs[field as usize].word).is_ok();
                }
            }
            *next += 1;
            let origin = self.lineage.is_some().then(|| {
                *next += 2;
                [2, 1].map(|back| self.queues[queue][*next - back].word)
            });
            if *next * 2 >= self.queues[queue].len() {
                self.queues[queue].drop_first(std::mem::take(next));
            }
            if loaded {
                if let Some([members, statement]) = origin {
                    self.admit_inserted(wiring, event_type, members, statement as usize);
                }
                let port = &wiring.ports[event_type];
                if !self.try_registers(wiring, port, sink) {
                    self.dispatch(wiring, port, self.classify(port), sink);
                }
                self.settle(wiring, sink);
            } else {
                self.out_of_memory(None);
            }
        }
        (self.generation, self.has_queued) = (0, false);
        self.forget_current();
        self.settle(wiring, sink);
        self.arena.turn.stage = stage;
    }
}

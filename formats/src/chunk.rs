//! A stretch of one input, decoded: the records of each type, and the order in which to play them.
//!
//! A chunk is reused, so decoding allocates nothing once it has grown. It owns its data and can go to another thread.
//! A move of the clock is left out only where the next step implies it, and never at the start, since the first step
//! of a replay starts the rules.

use std::ops::Range;

use bytes::Bytes;
use followby_kernel::RecordWriter;

use crate::catalog::Catalog;
use crate::record::Record;
use crate::store::{SLOT_LEN, Store};

/// Few enough that the records are still in cache when the engine reads them.
const RECORDS_PER_FILL: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Events { ty: usize, start: usize, end: usize },
    Clock(i64),
}

#[derive(Debug)]
pub struct Chunk {
    pub(crate) stores: Vec<Store>,
    pub(crate) steps: Vec<Step>,
    pub(crate) warnings: Vec<String>,
    /// Events that only moved the clock, since their type is not used.
    pub(crate) unused_events: u64,
    /// Bad records that `--on-error skip` passed.
    pub(crate) skipped_records: u64,
    /// An unused event is kept as one of this type, since it has a position and may be a cause.
    other_type: Option<usize>,
    /// The type that the next unused event names.
    pub(crate) unused_name: String,
    /// Records taken since `begin_fill`.
    taken: usize,
    /// So many fill it.
    room: usize,
    /// Some store has borrowed its records.
    has_borrowed: bool,
    /// If no step is left out or merged: the positions of those that are events of unused types.
    unused_steps: Option<Vec<usize>>,
}

impl Chunk {
    pub fn new(catalog: &Catalog) -> Self {
        let stores = catalog.types().iter().map(|ty| Store::new(&ty.schema)).collect();
        Self {
            stores,
            steps: Vec::new(),
            warnings: Vec::new(),
            unused_events: 0,
            skipped_records: 0,
            taken: 0,
            other_type: catalog.other_type(),
            unused_name: String::new(),
            room: RECORDS_PER_FILL,
            has_borrowed: false,
            unused_steps: None,
        }
    }

    /// For events that are yet to be picked or reordered, so that no step implies another.
    pub(crate) fn keeping_every_step(catalog: &Catalog) -> Self {
        Self { unused_steps: Some(Vec::new()), ..Self::new(catalog) }
    }

    pub fn clear(&mut self) {
        for step in self.steps.drain(..) {
            if let Step::Events { ty, .. } = step {
                self.stores[ty].clear();
            }
        }
        self.warnings.clear();
        self.unused_events = 0;
        self.skipped_records = 0;
        self.has_borrowed = false;
        self.unused_steps.iter_mut().for_each(Vec::clear);
    }

    pub(crate) fn begin_fill(&mut self) {
        self.taken = 0;
        self.room = RECORDS_PER_FILL;
        if std::mem::take(&mut self.has_borrowed) {
            self.stores.iter_mut().for_each(Store::own);
        }
    }

    /// Until the next `begin_fill`, one record fills it.
    pub(crate) fn take_just_one(&mut self) {
        self.room = 1;
    }

    /// If so, filling it further would cost a copy.
    pub(crate) fn has_borrowed(&self) -> bool {
        self.has_borrowed
    }

    /// Gives an empty store its records, which `add_run` then plays.
    pub(crate) fn lend(&mut self, ty: usize, records: Bytes, text: Bytes) {
        self.stores[ty].borrow(records, text);
        self.has_borrowed = true;
    }

    /// Takes over all of another chunk but its events.
    pub(crate) fn take_notes(&mut self, other: &mut Self) {
        self.warnings.append(&mut other.warnings);
        self.skipped_records += std::mem::take(&mut other.skipped_records);
    }

    /// The time of each event and of each move of the clock.
    pub(crate) fn times(&self) -> impl Iterator<Item = i64> {
        self.steps.iter().flat_map(move |step| {
            let range = if let Step::Events { start, end, .. } = *step { start..end } else { 0..1 };
            range.map(move |index| match *step {
                Step::Events { ty, .. } => self.stores[ty].time(index),
                Step::Clock(time) => time,
            })
        })
    }

    pub(crate) fn is_unused_event(&self, step: usize) -> bool {
        self.unused_steps.as_ref().is_some_and(|steps| steps.binary_search(&step).is_ok())
    }

    pub(crate) fn has_grown(&self) -> bool {
        self.taken > 0
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.taken >= self.room
    }

    /// How many more records fill it.
    pub(crate) fn room_left(&self) -> usize {
        self.room.saturating_sub(self.taken)
    }

    /// Adds an event. If `fill` fails, the chunk is as it was.
    #[inline(always)]
    pub(crate) fn add<E>(
        &mut self,
        ty: usize,
        time: i64,
        fill: impl FnOnce(&mut RecordWriter<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let batch = &mut self.stores[ty].built;
        if let Err(error) = fill(&mut batch.add(time)) {
            // Clearing also frees the long text, which a flood of skipped records would pile up.
            if batch.len() == 1 {
                batch.clear()
            } else {
                batch.truncate(batch.len() - 1)
            }
            return Err(error);
        }
        self.taken += 1;
        if !self.extend_run(ty) {
            self.start_run(ty, time, self.stores[ty].len() - 1);
        }
        Ok(())
    }

    /// Adds an event, and gives its record. Only the time has been written: the other bytes are stale.
    #[inline(always)]
    pub(crate) fn add_packed(&mut self, ty: usize, time: i64) -> &mut [u8; SLOT_LEN] {
        self.taken += 1;
        if !self.extend_run(ty) {
            self.start_run(ty, time, self.stores[ty].len());
        }
        let slot = self.stores[ty].slot();
        slot[..8].copy_from_slice(&time.to_le_bytes());
        slot
    }

    /// Adds a copy of a record of this type.
    #[inline]
    pub(crate) fn add_copy(&mut self, ty: usize, record: Record<'_>) {
        self.add_bytes(ty, record.bytes, record.text);
    }

    #[inline]
    pub(crate) fn add_bytes(&mut self, ty: usize, record: &[u8], text: &[u8]) {
        self.stores[ty].add_copy(record, text);
        self.unused_events += u64::from(self.is_other(ty));
        self.taken += 1;
        if !self.extend_run(ty) {
            let index = self.stores[ty].len() - 1;
            self.start_run(ty, self.stores[ty].time(index), index);
        }
    }

    /// Gives these links to the event that was just added, unless it only moved the clock.
    #[inline]
    pub(crate) fn link_last(&mut self, links: &[u8]) {
        if let (false, Some(&Step::Events { ty, end, .. })) = (links.is_empty(), self.steps.last()) {
            self.stores[ty].links.set(end - 1, links);
        }
    }

    /// Whether the type stands for the unused ones.
    pub(crate) fn is_other(&self, ty: usize) -> bool {
        self.other_type == Some(ty)
    }

    /// Adds the next events of a store that already holds them.
    #[inline]
    pub(crate) fn add_run(&mut self, ty: usize, range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        self.taken += range.len();
        if !self.extend_run(ty) {
            self.start_run(ty, self.stores[ty].time(range.start), range.start);
        }
        if let Some(Step::Events { end, .. }) = self.steps.last_mut() {
            *end = range.end;
        }
    }

    #[inline]
    fn extend_run(&mut self, ty: usize) -> bool {
        match self.steps.last_mut() {
            Some(Step::Events { ty: last, end, .. }) if *last == ty => {
                *end += 1;
                true
            }
            _ => false,
        }
    }

    fn start_run(&mut self, ty: usize, time: i64, index: usize) {
        if matches!(self.steps[..], [_, .., Step::Clock(clock)] if clock <= time) && self.unused_steps.is_none() {
            self.steps.pop();
        }
        if !self.extend_run(ty) {
            self.steps.push(Step::Events { ty, start: index, end: index + 1 });
        }
    }

    pub(crate) fn add_clock(&mut self, time: i64) {
        self.taken += 1;
        match &mut self.steps[..] {
            [_, .., Step::Clock(clock)] if self.unused_steps.is_none() => *clock = time.max(*clock),
            _ => self.steps.push(Step::Clock(time)),
        }
    }

    pub(crate) fn add_unused(&mut self, time: i64) {
        self.unused_events += 1;
        match self.other_type {
            None => {
                self.unused_steps.iter_mut().for_each(|steps| steps.push(self.steps.len()));
                self.add_clock(time);
            }
            Some(ty) => self.add_other(ty, time),
        }
    }

    #[inline(never)]
    fn add_other(&mut self, ty: usize, time: i64) {
        let name = std::mem::take(&mut self.unused_name);
        // A name that doesn't fit is left out.
        let Ok(()) = self.add(ty, time, |event| {
            _ = (!name.is_empty()).then(|| event.set_text(0, &name));
            Ok::<_, std::convert::Infallible>(())
        });
    }

    /// Runs `add`, and gives these links to the event that it adds, if it adds one.
    pub(crate) fn add_linked<E>(
        &mut self,
        links: &[u8],
        add: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let taken = self.taken;
        add(self)?;
        if self.taken > taken {
            self.link_last(links);
        }
        Ok(())
    }
}

/// Stores short text that is already in the kernel's form, which a record holds as it holds a `long`.
#[inline(always)]
pub(crate) fn set_text_word(record: &mut RecordWriter<'_>, field: usize, word: u64) {
    record.set_long(field, word as i64);
}

#[cfg(test)]
mod tests {
    use followby_kernel::{Schema, Type};

    use super::*;
    use crate::catalog::InputType;

    #[test]
    fn records_that_fail_leave_no_text_behind() {
        let schema = Schema::new("Note", [("text", Type::Text)]);
        let mut chunk = Chunk::new(&Catalog::new([InputType { schema, is_used: true, is_derived: false }]));
        let failed = chunk.add(0, 1, |event| {
            event.set_text(0, "longer than a word").unwrap();
            Err("a later field is bad")
        });
        assert!(failed.is_err());
        assert_eq!(chunk.stores[0].built.byte_len(), 0);
    }
}

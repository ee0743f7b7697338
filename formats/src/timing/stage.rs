//! Stands between one input's decoder and its chunks, picks its span, and puts its events in order.
//!
//! What it plays depends only on the input's events, never on how they were split among reads.

use std::io;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering;

use super::item::Item;
use super::reorder::Reorder;
use super::sort::Sorter;
use super::{Calendar, Direction, Late, TimeOrder};
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::{Fault, Position};
use crate::reader::Decoding;

/// The most that `--reorder` holds of one input.
const HELD_BYTES_MAX: usize = 1 << 30;

pub(crate) struct Stage {
    /// The events as they come.
    raw: Chunk,
    gate: Gate,
    /// Nothing more is to be read.
    has_ended: bool,
    /// Held back until the events before it have been played.
    fault: Option<Fault>,
}

struct Gate {
    order: TimeOrder,
    calendar: Calendar,
    /// Settled by the first time.
    span: Option<RangeInclusive<i64>>,
    /// The latest time in the span so far.
    latest: Option<i64>,
    is_past_span: bool,
    direction: Direction,
    reorder: Reorder,
    sorter: Option<Sorter>,
}

impl Stage {
    pub fn new(order: &TimeOrder, calendar: Calendar, catalog: &Catalog) -> Self {
        let gate = Gate {
            order: order.clone(),
            calendar,
            span: None,
            latest: None,
            is_past_span: false,
            direction: Direction::default(),
            reorder: Reorder::default(),
            sorter: order.sort.then(|| Sorter::new(order.sort_bytes)),
        };
        Self { raw: Chunk::keeping_every_step(catalog), gate, has_ended: false, fault: None }
    }

    /// Adds nothing to the chunk only if the input has ended.
    pub fn fill(&mut self, input: &mut Decoding, chunk: &mut Chunk) -> Result<(), Fault> {
        // A late event's place is known only if it is decoded alone.
        let is_one_by_one = self.gate.order.late == Late::Fail && self.gate.sorter.is_none();
        while !self.has_ended && !chunk.is_full() {
            let may_wait = !chunk.has_grown();
            self.raw.clear();
            self.raw.begin_fill();
            let (result, position) = match is_one_by_one {
                true => input.decode_one(&mut self.raw, may_wait),
                false => (input.decode(&mut self.raw, may_wait), Position::Whole),
            };
            // What is held must not be played, since earlier events may be among those that were not read.
            input.stop.check().map_err(|error| Fault::whole(error.to_string()))?;
            chunk.take_notes(&mut self.raw);
            self.gate.direction.watch(self.raw.times());
            let had_span = self.gate.span.is_some();
            let admitted = self.admit_all(position, chunk);
            if let Some(span) = self.gate.span.as_ref().filter(|_| !had_span) {
                input.skip_before(*span.start());
            }
            self.has_ended |= may_wait && !self.raw.has_grown() || admitted.is_err() || result.is_err();
            self.fault = admitted.err().or(result.err().filter(|_| !self.gate.is_past_span));
            if self.gate.sorter.is_none() {
                chunk.warnings.extend(self.gate.direction.warning(self.has_ended));
            }
            if !self.raw.has_grown() {
                break;
            }
        }
        if self.has_ended {
            self.gate.release_rest(chunk)?;
        }
        if chunk.has_grown() { Ok(()) } else { self.fault.take().map_or(Ok(()), Err) }
    }

    fn admit_all(&mut self, position: Position, chunk: &mut Chunk) -> Result<(), Fault> {
        for (time, item) in Item::all(&self.raw) {
            self.gate.admit(time, item, position, chunk)?;
            if self.gate.is_past_span {
                self.has_ended = true;
                break;
            }
        }
        Ok(())
    }
}

impl Gate {
    fn resolve_span(&self, first: i64) -> Result<RangeInclusive<i64>, String> {
        let resolve = |option, moment: &Option<_>| moment.as_ref().map(|it| self.calendar.resolve(option, it, first));
        let (from, to) =
            (resolve("--from", &self.order.from).transpose()?, resolve("--to", &self.order.to).transpose()?);
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            return Err("--from is after --to".to_owned());
        }
        Ok(from.unwrap_or(i64::MIN)..=to.map_or(i64::MAX, |to| to.saturating_sub(1)))
    }

    fn admit(&mut self, time: i64, item: Item<'_>, position: Position, chunk: &mut Chunk) -> Result<(), Fault> {
        let span = match &self.span {
            Some(span) => span,
            None => self.span.insert(self.resolve_span(time).map_err(Fault::usage)?),
        };
        let delay = self.order.reorder_nanos;
        if !span.contains(&time) {
            // Whatever follows would be late, and so be handled after the span.
            self.is_past_span = self.sorter.is_none() && time.saturating_sub(delay) > *span.end();
            return Ok(());
        }
        let latest = self.latest.map_or(time, |latest| latest.max(time));
        self.latest = Some(latest);
        let clock = latest.saturating_sub(delay);
        let is_event = item.is_used_event(chunk);
        if self.sorter.is_none() && time < clock {
            return self.admit_late(time, item, clock, position, chunk);
        }
        if is_event && time < latest {
            self.order.counts.reordered.fetch_add(1, Ordering::Relaxed);
        }
        match &mut self.sorter {
            Some(sorter) => return sorter.hold(time, item, self.direction.is_newest_first()).map_err(cannot_spill),
            None if delay == 0 => item.play(time, chunk),
            None => {
                self.reorder.hold(time, item);
                while self.reorder.release_one(clock, chunk) {}
            }
        }
        if self.reorder.held_bytes() > HELD_BYTES_MAX {
            let limit = HELD_BYTES_MAX >> 30;
            return Err(Fault::usage(format!(
                "--reorder holds more than {limit} GB of it; shorten the delay, or use --sort"
            )));
        }
        Ok(())
    }

    fn admit_late(
        &mut self,
        time: i64,
        item: Item<'_>,
        clock: i64,
        position: Position,
        chunk: &mut Chunk,
    ) -> Result<(), Fault> {
        match self.order.late {
            _ if !item.is_used_event(chunk) => item.play(clock, chunk),
            Late::Keep => {
                chunk.add_clock(clock);
                item.play(time, chunk);
            }
            Late::Drop => _ = self.order.counts.dropped.fetch_add(1, Ordering::Relaxed),
            Late::Fail => {
                let latest = clock.saturating_add(self.order.reorder_nanos);
                let cause = format!(
                    "the event is late: its time, {time}, is {} ns before an earlier event's; \
                     --reorder or --sort puts it in order, and --late keep or drop goes on",
                    latest.abs_diff(time)
                );
                return Err(Fault::at(position, cause));
            }
        }
        Ok(())
    }

    fn release_rest(&mut self, chunk: &mut Chunk) -> Result<(), Fault> {
        while !chunk.is_full() && self.reorder.release_one(i64::MAX, chunk) {}
        let is_newest_first = self.direction.is_newest_first();
        self.sorter.as_mut().map_or(Ok(()), |sorter| sorter.release(chunk, is_newest_first).map_err(cannot_spill))
    }
}

fn cannot_spill(error: io::Error) -> Fault {
    let folder = std::env::temp_dir();
    Fault::usage(format!("--sort cannot use a temporary file in {}, which TMPDIR names: {error}", folder.display()))
}

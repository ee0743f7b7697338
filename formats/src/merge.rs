//! Plays several inputs as one, in order of time.
//!
//! Each input keeps its own order. The next piece comes from the input whose next record is earliest, and from the
//! first such input in a tie. Pieces are slices of the inputs' own chunks, so merging copies nothing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::ahead::{self, Supply};
use crate::catalog::Catalog;
use crate::chunk::{Chunk, Step};
use crate::error::InputError;
use crate::reader::Reader;
use crate::store::Store;
use crate::timing::{Conductor, Cue};

#[derive(Debug)]
pub enum Piece<'a> {
    /// Consecutive events of the catalog's type at position `ty`.
    Events {
        ty: usize,
        store: &'a Store,
        range: Range<usize>,
    },
    Clock(i64),
    Warning(String),
    /// The next piece needs a read, which may wait: now is the time to show what has been found.
    Pause,
}

struct Lane {
    supply: Supply,
    chunk: Chunk,
    step: usize,
    /// The records of that step that have been played.
    played: usize,
}

impl Lane {
    fn next_time(&self) -> Option<i64> {
        self.chunk.steps.get(self.step).map(|step| match *step {
            Step::Events { ty, start, .. } => self.chunk.stores[ty].time(start + self.played),
            Step::Clock(time) => time,
        })
    }
}

pub struct Merge {
    lanes: Vec<Lane>,
    /// The lanes with something to play, by its time.
    ready: BinaryHeap<Reverse<(i64, usize)>>,
    /// The lanes that must read before anything more is played.
    hungry: Vec<usize>,
    has_paused: bool,
    warnings: Vec<String>,
    unused_events: u64,
    skipped_records: u64,
    conductor: Option<Box<Conductor>>,
    /// The time to run on to, once the inputs have ended.
    end: Option<i64>,
}

impl Merge {
    pub fn new(readers: Vec<Reader>, catalog: &Catalog) -> Self {
        Self::of(readers, catalog, |readers, _| readers.into_iter().map(|it| Supply::InPlace(Box::new(it))).collect())
    }

    /// Gives the same events and faults as `new`, but decodes them on another thread.
    pub fn reading_ahead(readers: Vec<Reader>, catalog: &Catalog) -> Self {
        Self::of(readers, catalog, ahead::start)
    }

    fn of(mut readers: Vec<Reader>, catalog: &Catalog, start: fn(Vec<Reader>, &Catalog) -> Vec<Supply>) -> Self {
        let conductor = readers.first_mut().and_then(|reader| reader.conductor.take());
        let supplies = start(readers, catalog);
        let hungry = (0..supplies.len()).rev().collect();
        let lanes = supplies.into_iter().map(|supply| Lane { supply, chunk: Chunk::new(catalog), step: 0, played: 0 });
        Self {
            lanes: lanes.collect(),
            ready: BinaryHeap::new(),
            hungry,
            has_paused: false,
            warnings: Vec::new(),
            unused_events: 0,
            skipped_records: 0,
            conductor,
            end: None,
        }
    }

    /// Starts any pace at this time, and plays what comes before it at once.
    pub fn rush_to(&mut self, time: i64) {
        self.conductor.iter_mut().for_each(|conductor| conductor.rushed = Some(time));
    }

    pub fn bytes_decoded(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.supply.bytes_decoded()).sum()
    }

    /// The events read so far that only moved the clock, since their type is not used.
    pub fn unused_events(&self) -> u64 {
        self.unused_events
    }

    /// The bad records passed so far.
    pub fn skipped_records(&self) -> u64 {
        self.skipped_records
    }

    /// Decodes all the inputs into memory, in place of playing them.
    pub fn preload(readers: Vec<Reader>, catalog: &Catalog) -> Result<Preloaded, InputError> {
        let (mut merge, mut warnings) = (Self::new(readers, catalog), Vec::new());
        for (index, lane) in merge.lanes.iter_mut().enumerate() {
            while let Supply::InPlace(reader) = &mut lane.supply
                && reader.fill(&mut lane.chunk)?
            {}
            warnings.append(&mut lane.chunk.warnings);
            merge.conductor.iter_mut().for_each(|conductor| conductor.see(&lane.chunk));
            merge.ready.extend(lane.next_time().map(|time| Reverse((time, index))));
        }
        let mut order: Vec<_> = std::iter::from_fn(|| merge.take_earliest(None)).collect();
        if let Some(conductor) = &mut merge.conductor {
            order.extend(conductor.take_end(&mut warnings)?.map(|end| (0, Step::Clock(end))));
        }
        Ok(Preloaded { chunks: merge.lanes.into_iter().map(|lane| lane.chunk).collect(), order, warnings })
    }

    /// The next piece, or `None` when every input has ended.
    #[inline]
    pub fn next_piece(&mut self) -> Result<Option<Piece<'_>>, InputError> {
        while let Some(&index) = self.hungry.last().filter(|_| self.warnings.is_empty()) {
            if !std::mem::replace(&mut self.has_paused, true) {
                return Ok(Some(Piece::Pause));
            }
            self.refill(index)?;
        }
        if let Some(warning) = self.warnings.pop() {
            return Ok(Some(Piece::Warning(warning)));
        }
        if self.conductor.is_some() {
            return self.conducted_piece();
        }
        Ok(self.take_earliest(None).map(|(index, step)| piece(&self.lanes[index].chunk, step)))
    }

    #[inline(never)]
    fn conducted_piece(&mut self) -> Result<Option<Piece<'_>>, InputError> {
        let conductor = self.conductor.as_mut().expect("the caller saw it");
        let next = self.ready.peek().map(|&Reverse((time, _))| time);
        if next.is_none() && self.end.is_none() {
            self.end = conductor.take_end(&mut self.warnings)?;
        }
        let Some(time) = next.or(self.end) else { return Ok(self.warnings.pop().map(Piece::Warning)) };
        Ok(match conductor.cue(time) {
            Cue::Pause => Some(Piece::Pause),
            Cue::Clock(now) => Some(Piece::Clock(now)),
            Cue::Play(_) if next.is_none() => self.end.take().map(Piece::Clock),
            Cue::Play(now) => self.take_earliest(Some(now)).map(|(index, step)| piece(&self.lanes[index].chunk, step)),
        })
    }

    fn refill(&mut self, index: usize) -> Result<(), InputError> {
        self.hungry.pop();
        self.has_paused = false;
        let lane = &mut self.lanes[index];
        lane.step = 0;
        lane.supply.refill(&mut lane.chunk)?;
        self.conductor.iter_mut().for_each(|conductor| conductor.see(&lane.chunk));
        self.unused_events += lane.chunk.unused_events;
        self.skipped_records += lane.chunk.skipped_records;
        // Only a chunk with nothing at all says that the input has ended: a fault may follow warnings.
        if lane.chunk.steps.is_empty() && !lane.chunk.warnings.is_empty() {
            self.hungry.push(index);
        }
        self.warnings.splice(..0, lane.chunk.warnings.drain(..).rev());
        self.ready.extend(lane.next_time().map(|time| Reverse((time, index))));
        Ok(())
    }

    /// Takes from the earliest lane all that comes before the other lanes' next records, as far as the end of its step,
    /// and no later than `limit`.
    #[inline]
    fn take_earliest(&mut self, limit: Option<i64>) -> Option<(usize, Step)> {
        let Reverse((_, index)) = self.ready.pop()?;
        let lane = &mut self.lanes[index];
        let mut step = lane.chunk.steps[lane.step];
        let mut is_finished = true;
        if let Step::Events { ty, start, end } = &mut step {
            let (store, first) = (&lane.chunk.stores[*ty], *start + lane.played);
            let rivals = self.ready.peek().map(|rival| rival.0).into_iter().chain(limit.map(|time| (time, usize::MAX)));
            if let Some(rival) = rivals.min()
                && let Some(stop) = (first + 1..*end).find(|&record| (store.time(record), index) > rival)
            {
                (lane.played, *end, is_finished) = (stop - *start, stop, false);
            }
            *start = first;
        }
        if is_finished {
            (lane.step, lane.played) = (lane.step + 1, 0);
        }
        match lane.next_time() {
            Some(time) => self.ready.push(Reverse((time, index))),
            None => self.hungry.push(index),
        }
        Some((index, step))
    }
}

#[inline]
pub(crate) fn piece(chunk: &Chunk, step: Step) -> Piece<'_> {
    match step {
        Step::Events { ty, start, end } => Piece::Events { ty, store: &chunk.stores[ty], range: start..end },
        Step::Clock(time) => Piece::Clock(time),
    }
}

/// Merged inputs in memory, to be played any number of times.
pub struct Preloaded {
    chunks: Vec<Chunk>,
    order: Vec<(usize, Step)>,
    warnings: Vec<String>,
}

impl Preloaded {
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The events and the moves of the clock.
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        self.order.iter().map(|&(index, step)| piece(&self.chunks[index], step))
    }
}

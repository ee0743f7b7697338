//! A replay on several engines at once. Its rows, warnings and errors are those of a replay on one.
//!
//! From files, every thread matches its own shard and decodes when it has time to spare, so the load evens out. From a
//! pipe, or at a set pace, all that has been read is matched and shown before the next read, which may wait.

mod feed;

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;

use feed::{Feed, Parcel};
use followby_formats::{Merge, Piece, Reader};
use followby_kernel::{Memory, Program, RunError};
use followby_shards::{Encoder, Merged, Placement, Plan, Pool, ShardsBuilder, StartError, placement};

use crate::error::ReplayError;
use crate::replay::{EngineOptions, Output, Played, Progress, Replay, Totals};

impl From<StartError> for ReplayError {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Setup(error) => Self::Setup(error),
            StartError::Prepare(error) => {
                error.downcast().map_or_else(|other| Self::Usage(other.to_string()), |own| *own)
            }
            other => Self::Usage(format!("--threads: {other}")),
        }
    }
}

impl EngineOptions {
    /// `None` unless the rules are to be shared out, and there is more than one engine's work in them.
    pub(crate) fn shards(&self, program: &Program, memory: Memory) -> Result<Option<ShardsBuilder<'_>>, ReplayError> {
        if !self.is_sharded || self.threads.get() == 1 {
            return Ok(None);
        }
        let builder = ShardsBuilder::new(program, self.threads).isa(self.isa).memory(memory);
        let builder =
            builder.restricted(self.choices.needed(program)?, self.batch).prepare(|engine| Ok(self.prepare(engine)?));
        // A sole engine is fed directly, which is also the only way that an event's causes reach it.
        Ok(match (self.only_shard, builder.plan()?.sole_worker()) {
            (Some(position), sole) if sole != Some(position) => Some(builder.alone(position)),
            (None, None) => Some(builder),
            _ => None,
        })
    }

    /// For each rule that runs, and gains nothing from `only_shard`, why not.
    pub fn unsharded<'p>(&self, program: &'p Program) -> Result<Vec<(usize, &'p str)>, ReplayError> {
        let (needed, two) = (self.choices.needed(program)?, const { NonZeroUsize::new(2).unwrap() });
        let plan = Plan::new(program, two, &needed, Plan::native_layouts(program));
        let placed = (0..needed.len()).filter(|&rule| needed[rule]).map(|rule| (rule, placement(program, rule)));
        let placed: Vec<_> = placed.collect();
        let has_keys = placed.iter().any(|(_, place)| matches!(place, Placement::Sharded(keys) if !keys.is_empty()));
        let reasons = placed.into_iter().filter_map(|(rule, place)| match place {
            Placement::Whole(reason) => Some((rule, reason)),
            _ if !has_keys => Some((rule, "it has no key, and every shard would have to read every event")),
            _ => (!plan.shares_out(rule)).then_some((rule, "the other rules already go by too many different keys")),
        });
        Ok(reasons.collect())
    }
}

impl Replay {
    pub(crate) fn play_sharded(
        &mut self,
        builder: ShardsBuilder<'_>,
        encoder: Encoder<u8>,
        output: &mut impl Output,
    ) -> Result<Played, ReplayError> {
        let is_live = self.size().is_none() || self.readers.iter().any(Reader::is_paced);
        let readers = std::mem::take(&mut self.readers);
        if is_live {
            return self.play_pipes(readers, builder, encoder, output);
        }
        let plan = builder.plan()?;
        let feed = Arc::new(Feed::new(readers, &self.catalog, &plan));
        let chore = Arc::new({
            let feed = feed.clone();
            move |worker| feed.decode(worker)
        });
        let mut pool =
            Pool::start(&plan, builder.workers(&plan, encoder)?, None, Some(chore)).map_err(StartError::Thread)?;
        let _pinned = pool.pin_caller();
        let mut read = Read::default();
        let played = self.play_files(&feed, &mut pool, &mut read, output);
        Ok((totals(&pool, &plan, read), played))
    }

    fn play_files(
        &self,
        feed: &Feed,
        pool: &mut Pool<u8>,
        read: &mut Read,
        output: &mut impl Output,
    ) -> Result<(), ReplayError> {
        let mut under_way: VecDeque<Parcel> = VecDeque::new();
        // The blocks under way are finished first, so that the engines' counts are those of the rows given.
        let mut interruption = None;
        loop {
            if let Some(error) = interruption.take_if(|_| under_way.is_empty()) {
                return Err(ReplayError::Output(error));
            }
            while interruption.is_none()
                && let Some(parcel) = feed.next_in_order()
            {
                pool.submit(parcel.block.clone());
                under_way.push_back(parcel);
            }
            let mut fault = None;
            let take = |merged: Merged<'_, u8>| match merged {
                Merged::Rows(bytes) => {
                    output.encoded(bytes);
                    ControlFlow::Continue(())
                }
                Merged::Fault(error) => {
                    fault = Some(error);
                    ControlFlow::Break(())
                }
            };
            if pool.deliver(take).is_none() {
                if !pool.work() {
                    pool.wait();
                }
                continue;
            }
            let mut parcel = under_way.pop_front().expect("each block has its parcel");
            let news = std::mem::take(&mut parcel.news);
            feed.recycle(parcel);
            pool.wake_workers();
            news.warnings.iter().for_each(|warning| output.warning(warning));
            fault.map_or(Ok(()), |fault| Err(self.failure(&fault)))?;
            read.unused_events += news.unused_events;
            read.skipped_records += news.skipped_records;
            let progress = Progress { events: pool.events() + read.unused_events, bytes: news.bytes };
            match output.pause(progress) {
                Err(error) if error.kind() == ErrorKind::Interrupted => interruption = Some(error),
                paused => paused.map_err(ReplayError::Output)?,
            }
            if let Some(end) = news.end {
                return Ok(end?);
            }
        }
    }

    fn play_pipes(
        &self,
        readers: Vec<Reader>,
        builder: ShardsBuilder<'_>,
        encoder: Encoder<u8>,
        output: &mut impl Output,
    ) -> Result<Played, ReplayError> {
        let plan = builder.plan()?;
        let (mut merge, mut shards) =
            (Merge::reading_ahead(readers, &self.catalog), builder.start(move |row, out| encoder(row, out))?);
        shards.stop_at_fault();
        let mut play = || loop {
            let mut sink = |bytes: &[u8]| output.encoded(bytes);
            let piece = merge.next_piece();
            match piece {
                Ok(Some(Piece::Events { ty, store, ref range })) => {
                    shards.push(self.types[ty], store.slice(range.clone()), &mut sink)
                }
                Ok(Some(Piece::Clock(time))) => shards.advance(time, &mut sink),
                _ => shards.flush(&mut sink),
            }
            .map_err(|fault| self.failure(&fault))?;
            match piece? {
                None => return Ok(()),
                Some(Piece::Warning(text)) => output.warning(&text),
                Some(Piece::Pause) => {
                    let events = shards.pool().events() + merge.unused_events();
                    output.pause(Progress { events, bytes: merge.bytes_decoded() }).map_err(ReplayError::Output)?;
                }
                Some(_) => {}
            }
        };
        let played = play();
        let read = Read { unused_events: merge.unused_events(), skipped_records: merge.skipped_records() };
        Ok((totals(shards.pool(), &plan, read), played))
    }

    fn failure(&self, fault: &RunError) -> ReplayError {
        ReplayError::from_run(fault, &self.program)
    }
}

/// What the inputs held that no engine saw.
#[derive(Default)]
struct Read {
    unused_events: u64,
    skipped_records: u64,
}

fn totals(pool: &Pool<u8>, plan: &Plan, Read { unused_events, skipped_records }: Read) -> Totals {
    Totals {
        causes: Default::default(),
        counters: pool.counters(),
        rules: pool.rules(),
        unused_events,
        skipped_records,
        threads: plan.workers(),
    }
}

//! Times several threads, through the calls that an embedder makes.

use std::hint::black_box;
use std::time::{Duration, Instant};

use followby_formats::Piece;
use followby_kernel::Memory;
use followby_shards::ShardsBuilder;

use super::{Bench, PASSES_MIN};
use crate::error::ReplayError;

impl Bench<'_> {
    /// The best time of the passes, and the rows of one. `None` if one engine would have all the work.
    pub(super) fn best_sharded_time(&self, budget_bytes: usize) -> Result<Option<(Duration, u64)>, ReplayError> {
        let mut best: Option<(Duration, u64)> = None;
        for _ in 0..PASSES_MIN {
            let Some(builder) = self.options.shards(&self.program, Memory::UpTo(self.options.memory))? else { break };
            // However the keys fall, no engine needs more than one that had them all.
            let bytes = budget_bytes.saturating_mul(builder.plan()?.engines()).min(self.options.memory);
            let pass = self.sharded_pass(builder.memory(Memory::Fixed(bytes)))?;
            best = Some(best.map_or(pass, |best| best.min(pass)));
        }
        Ok(best)
    }

    fn sharded_pass(&self, builder: ShardsBuilder<'_>) -> Result<(Duration, u64), ReplayError> {
        let mut shards = builder.start(|row, out| out.push(_ = black_box(&row)))?;
        let _pinned = shards.pool().pin_caller();
        let (start, mut rows) = (Instant::now(), 0);
        let mut sink = |own: &[()]| rows += own.len() as u64;
        let mut pieces = self.input.pieces();
        let pushed = pieces.try_for_each(|piece| match piece {
            Piece::Events { ty, store, range } => shards.push(self.types[ty], store.slice(range), &mut sink),
            Piece::Clock(time) => shards.advance(time, &mut sink),
            Piece::Warning(_) | Piece::Pause => Ok(()),
        });
        pushed.and_then(|()| shards.flush(&mut sink)).map_err(|error| ReplayError::from_run(&error, &self.program))?;
        Ok((start.elapsed(), rows))
    }
}

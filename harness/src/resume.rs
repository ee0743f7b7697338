//! A replay that saves its state as it goes, and can go on from any that it saved.
//!
//! Only the engine's state is saved. The readers' is made again, by decoding the inputs from their start and passing
//! over as many events as the engine has had. So this works for every format, and for any order that the options give.

use std::io;

use followby_formats::{Merge, Piece};
use followby_kernel::{Engine, Memory};

use crate::error::ReplayError;
use crate::replay::{EngineOptions, Output, Replay, Summary, Totals, push};

/// Where a replay stood, between two events.
#[derive(Clone, Debug)]
pub struct Saved {
    pub snapshot: Vec<u8>,
    pub peak_state_bytes: u64,
}

/// An output that keeps what a replay saves.
pub trait Keeper: Output {
    /// It is asked at each pause.
    fn is_due(&self) -> bool;

    /// It has been given just the rows that come before this state, which `save` then works out.
    fn keep(&mut self, save: impl FnOnce() -> Saved) -> io::Result<()>;
}

struct Resumed {
    engine: Engine,
    earlier_peak_bytes: u64,
    /// The events that the engine has had, and the inputs are yet to give.
    behind: u64,
    /// The events and the clock of the last state that was kept.
    kept: (u64, Option<i64>),
}

impl Resumed {
    fn new(replay: &Replay, options: &EngineOptions, saved: Option<Saved>) -> Result<Self, ReplayError> {
        let (program, memory) = (&replay.program, Memory::UpTo(options.memory));
        let engine = match &saved {
            None => options.engine(program, memory)?,
            Some(saved) => {
                let restored = options.builder(program, memory).restore(&saved.snapshot);
                let (engine, changes) = restored.map_err(ReplayError::Setup)?;
                if changes.kept.len() != program.rules().len() || !changes.removed.is_empty() {
                    return Err(ReplayError::Usage("the checkpoint holds the state of other rules".to_owned()));
                }
                engine
            }
        };
        let earlier_peak_bytes = saved.map_or(0, |saved| saved.peak_state_bytes);
        Ok(Self { earlier_peak_bytes, behind: engine.events(), kept: (engine.events(), engine.clock()), engine })
    }

    fn peak_state_bytes(&self) -> u64 {
        self.engine.counters().peak_state_bytes.max(self.earlier_peak_bytes)
    }

    fn save(&mut self, keeper: &mut impl Keeper) -> Result<(), ReplayError> {
        let reached = (self.engine.events(), self.engine.clock());
        if std::mem::replace(&mut self.kept, reached) == reached {
            return Ok(());
        }
        let save = || Saved { snapshot: self.engine.snapshot(), peak_state_bytes: self.peak_state_bytes() };
        keeper.keep(save).map_err(ReplayError::Output)
    }

    fn play(
        &mut self,
        replay: &Replay,
        merge: &mut Merge,
        options: &EngineOptions,
        keeper: &mut impl Keeper,
    ) -> Result<(), ReplayError> {
        while let Some(piece) = merge.next_piece()? {
            let moved = match piece {
                Piece::Events { ty, store, mut range } => {
                    let passed = self.behind.min(range.len() as u64);
                    (self.behind, range.start) = (self.behind - passed, range.start + passed as usize);
                    push(&mut self.engine, replay.types[ty], store, range, options.batch, keeper)
                }
                // Those that follow the last of the engine's events may come twice, which moves nothing.
                Piece::Clock(time) if self.behind == 0 => self.engine.advance(time, keeper).map(drop),
                Piece::Clock(_) => continue,
                Piece::Warning(text) => {
                    keeper.warning(&text);
                    continue;
                }
                Piece::Pause => {
                    let progress = replay.progress(self.engine.events() - self.behind, merge);
                    keeper.pause(progress).map_err(ReplayError::Output)?;
                    if keeper.is_due() {
                        self.save(keeper)?;
                    }
                    continue;
                }
            };
            moved.map_err(|error| ReplayError::from_run(&error, &replay.program))?;
        }
        match self.behind {
            0 => Ok(()),
            _ => Err(ReplayError::Usage("the inputs end before the checkpoint's place in them".to_owned())),
        }
    }
}

impl Replay {
    /// As `run`, on one engine. With a saved state, the program, the inputs and the options that decide the rows must be
    /// those of the replay that saved it. The keeper gets the rows that follow it, and the summary covers all.
    pub fn resume(
        self,
        options: &EngineOptions,
        saved: Option<Saved>,
        keeper: &mut impl Keeper,
    ) -> Result<Summary, ReplayError> {
        self.summarise(options, keeper, |replay, keeper| {
            let (mut resumed, mut merge) = (Resumed::new(replay, options, saved)?, replay.merge(options));
            resumed.engine.clock().into_iter().for_each(|clock| merge.rush_to(clock));
            let mut played = resumed.play(replay, &mut merge, options, keeper);
            if options.was_stopped(&played) {
                played = resumed.save(keeper).and(played);
            }
            let mut totals = Totals::of(&resumed.engine, &merge);
            totals.counters.peak_state_bytes = resumed.peak_state_bytes();
            Ok((totals, played))
        })
    }
}

//! The partitions of a `match_recognize`, oldest first. Their timers follow from their runs.

use super::{Loader, Restored, Saver};
use crate::machine::Cx;
use crate::machine::partitions::{Partition, memory_of};
use crate::machine::recognize_nfa::{Run, env_of};
use crate::observer::Observer;
use crate::store::arena::{Addr, NONE};
use crate::tables::Recognizer;

impl<O: Observer> Saver<'_, O> {
    pub fn partitions(&mut self, cx: &Cx, recognizer: &Recognizer) {
        let state = &self.machine.rules[cx.id as usize];
        self.out.word(state.rows_in as u64);
        let mut partition = state.oldest_partition;
        while partition != NONE {
            let Partition { previous, runs, held, .. } = *self.machine.arena.at(partition);
            self.out.word(true);
            self.plain_env(&recognizer.memory, memory_of(partition));
            if let Some(dfa) = &recognizer.dfa {
                self.out.word(runs);
                for &number in &dfa.states[runs as usize].runs {
                    self.env(cx, recognizer.environment(cx, partition, number), cx.rule.env.words);
                }
            } else {
                [runs, held].into_iter().for_each(|first| self.row_runs(cx, first));
            }
            partition = previous;
        }
        self.out.word(false);
    }

    fn row_runs(&mut self, cx: &Cx, first: Addr) {
        let machine = self.machine;
        self.out.word(machine.runs_from(first).count() as u64);
        for run in machine.runs_from(first) {
            let Run { position, last_row, .. } = *machine.arena.at(run);
            self.out.word(position);
            self.out.word(last_row);
            self.env(cx, env_of(run), cx.rule.env.words);
        }
    }
}

impl<O: Observer> Loader<'_, O> {
    pub fn partitions(&mut self, cx: &Cx, recognizer: &Recognizer) -> Restored {
        self.machine.rules[cx.id as usize].rows_in = self.input.count()? as i64;
        while self.input.flag()? {
            let partition = self.machine.add_partition(cx, recognizer)?;
            self.plain_env(&recognizer.memory, memory_of(partition))?;
            self.machine.file_partition(cx, recognizer, partition);
            let (runs, held) = match &recognizer.dfa {
                Some(dfa) => {
                    let state = self.input.below(dfa.states.len())?;
                    for &number in &dfa.states[state as usize].runs {
                        self.env(cx, recognizer.environment(cx, partition, number), cx.rule.env.words)?;
                    }
                    (state, NONE)
                }
                None => (self.row_runs(cx, recognizer)?, self.row_runs(cx, recognizer)?),
            };
            let header = self.machine.arena.at_mut::<Partition>(partition);
            (header.runs, header.held) = (runs, held);
            self.machine.set_reminders(cx, recognizer, partition)?;
        }
        Ok(())
    }

    /// Gives the first of a list.
    fn row_runs(&mut self, cx: &Cx, recognizer: &Recognizer) -> Restored<Addr> {
        let (mut first, mut last) = (NONE, NONE);
        for _ in 0..self.input.count()? {
            let (position, last_row) = (self.input.below(recognizer.positions.len())?, self.input.count()?);
            let run = self.machine.alloc_for(cx, env_of(cx.rule.env.words))?;
            *self.machine.arena.at_mut(run) = Run { next: NONE, position, last_row };
            self.env(cx, env_of(run), cx.rule.env.words)?;
            match std::mem::replace(&mut last, run) {
                NONE => first = run,
                before => self.machine.arena.at_mut::<Run>(before).next = run,
            }
        }
        Ok(first)
    }
}

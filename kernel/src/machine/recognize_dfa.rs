//! `match_recognize` as a DFA: one look-up moves all the runs of a partition.

use super::partitions::Partition;
use super::{Cx, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::Addr;
use crate::tables::{Recognizer, RowAction, RowDfa};

impl<O: Observer> Machine<O> {
    #[inline(always)]
    pub(super) fn step_dfa(
        &mut self,
        cx: &Cx,
        recognizer: &Recognizer,
        dfa: &RowDfa,
        partition: Addr,
    ) -> Result<(), Full> {
        let mut index = self.arena.at::<Partition>(partition).runs as usize;
        for &variable in dfa.tests.iter().rev() {
            index = index * 2 + usize::from(self.holds_in_line(recognizer.variables[variable as usize].test.as_ref())?);
        }
        let step = &dfa.moves[dfa.table[index] as usize];
        self.arena.at_mut::<Partition>(partition).runs = step.to;
        let at = |number| recognizer.environment(cx, partition, number);
        // Every action runs, even after one has failed, so that the environments in use are those of the new state.
        let mut result = Ok(());
        for action in &step.actions {
            match *action {
                RowAction::Open { env } => self.open_run(cx, recognizer, at(env)),
                RowAction::Fork { from, env } => self.fork_run(cx, at(from), at(env)),
                RowAction::Take { env, variable } => {
                    result = result.and(self.take_row(cx, &recognizer.variables[variable as usize], at(env)))
                }
                RowAction::Complete { env } => result = result.and(self.complete_run(cx, at(env))),
                RowAction::Close { env } => self.release_env(&cx.rule.env, at(env)),
            }
        }
        result
    }

    // These two are rare, and out of line they leave the loop its registers.
    #[inline(never)]
    fn complete_run(&mut self, cx: &Cx, env: Addr) -> Result<(), Full> {
        self.add_match(cx, env, cx.rule.env.words)
    }

    #[inline(never)]
    fn fork_run(&mut self, cx: &Cx, from: Addr, to: Addr) {
        self.clone_env(&cx.rule.env, from, to);
    }
}

//! `match_recognize` as an NFA, for definitions that read earlier rows, for intervals, and where a DFA is too large.
//!
//! A partition has two lists of runs, each in the order of their first rows: those that go on, and the matches that are
//! held. With no interval, a match is held only until its row has been given to every run.

use bytemuck::{Pod, Zeroable};

use super::env::{read_slot, write_slot};
use super::partitions::Partition;
use super::{Cell, Cx, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE, words_in};
use crate::tables::{BIRTH, Recognizer, Skip};

/// Its environment follows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Run {
    pub next: Addr,
    /// The position that took its last row, and the step of that row.
    pub position: u32,
    pub last_row: u64,
}

pub fn env_of(run: Addr) -> Addr {
    run + words_in::<Run>()
}

/// The lists that a row is building.
struct Lists {
    partition: Addr,
    last_run: Addr,
    /// Where the search for the next match's place may start.
    last_held: Addr,
}

impl<O: Observer> Machine<O> {
    fn run_at(&self, run: Addr) -> Run {
        *self.arena.at(run)
    }

    fn first_row(&self, run: Addr) -> u64 {
        self.arena.get(env_of(run) + BIRTH)
    }

    /// Gives the next run of its list.
    pub(super) fn free_run(&mut self, cx: &Cx, run: Addr) -> Addr {
        let next = self.run_at(run).next;
        self.release_env(&cx.rule.env, env_of(run));
        self.free_for(cx, run, env_of(cx.rule.env.words));
        next
    }

    pub(super) fn runs_from(&self, first: Addr) -> impl Iterator<Item = Addr> + Clone {
        std::iter::successors(Some(first), |&run| Some(self.run_at(run).next)).take_while(|&run| run != NONE)
    }

    #[inline(never)]
    pub(super) fn step_nfa(&mut self, cx: &Cx, recognizer: &Recognizer, partition: Addr) -> Result<(), Full> {
        let mut run = std::mem::take(&mut self.arena.at_mut::<Partition>(partition).runs);
        let mut lists = Lists { partition, last_run: NONE, last_held: NONE };
        let mut result = Ok(());
        while run != NONE {
            let follow = &recognizer.positions[self.run_at(run).position as usize].follow;
            result = result.and_then(|()| self.follow(cx, recognizer, run, follow, &mut lists));
            run = self.free_run(cx, run);
        }
        result?;
        let fresh = self.alloc_for(cx, env_of(cx.rule.env.words))?;
        self.open_run(cx, recognizer, env_of(fresh));
        result = self.follow(cx, recognizer, fresh, &recognizer.first, &mut lists);
        self.free_run(cx, fresh);
        result?;
        self.release_matches(cx, recognizer, partition, true)
    }

    /// Continues a run at each of these positions that takes the row.
    fn follow(
        &mut self,
        cx: &Cx,
        recognizer: &Recognizer,
        run: Addr,
        positions: &[u32],
        lists: &mut Lists,
    ) -> Result<(), Full> {
        let first_row = self.first_row(run);
        for &number in positions {
            let position = &recognizer.positions[number as usize];
            let variable = &recognizer.variables[position.variable as usize];
            let (step, start) = self.reached[number as usize];
            let is_needless = step == self.serial_of_row(cx) && recognizer.merge.drops(start == first_row);
            if !is_needless {
                self.note_tried(cx, position.variable, env_of(run));
            }
            if is_needless || !self.holds(variable.test.as_ref(), env_of(run))? {
                continue;
            }
            self.reached[number as usize] = (self.serial_of_row(cx), first_row);
            let next = self.fork(cx, run, number)?;
            if position.follow.is_empty() {
                self.hold(cx, recognizer, next, lists);
            } else {
                match std::mem::replace(&mut lists.last_run, next) {
                    NONE => self.arena.at_mut::<Partition>(lists.partition).runs = next,
                    last => self.arena.at_mut::<Run>(last).next = next,
                }
            }
            self.take_row(cx, variable, env_of(next))?;
            if let Some(slot) = position.counter {
                let rows = read_slot(&self.arena, env_of(next), slot).word + 1;
                write_slot(&mut self.arena, env_of(next), slot, Cell::of(rows));
            }
            if position.last && !position.follow.is_empty() {
                let complete = self.fork(cx, next, number)?;
                self.hold(cx, recognizer, complete, lists);
            }
        }
        Ok(())
    }

    /// Tells this rule's turn at this event from every other.
    fn serial_of_row(&self, cx: &Cx) -> u64 {
        self.step.wrapping_mul(self.rules.len() as u64).wrapping_add(cx.id.into())
    }

    fn fork(&mut self, cx: &Cx, run: Addr, position: u32) -> Result<Addr, Full> {
        let copy = self.alloc_for(cx, env_of(cx.rule.env.words))?;
        *self.arena.at_mut(copy) = Run { next: NONE, position, last_row: self.step };
        self.clone_env(&cx.rule.env, env_of(run), env_of(copy));
        Ok(copy)
    }

    /// The held match after this one, or the first after `NONE`.
    fn held_after(&mut self, partition: Addr, run: Addr) -> &mut Addr {
        match run {
            NONE => &mut self.arena.at_mut::<Partition>(partition).held,
            _ => &mut self.arena.at_mut::<Run>(run).next,
        }
    }

    fn hold(&mut self, cx: &Cx, recognizer: &Recognizer, run: Addr, lists: &mut Lists) {
        let (first_row, recent) = (self.first_row(run), self.arena.at::<Partition>(lists.partition).recently_held);
        if lists.last_held == NONE
            && recent != NONE
            && self.first_row(recent) < first_row + u64::from(recognizer.all_matches)
        {
            lists.last_held = recent;
        }
        while let next = *self.held_after(lists.partition, lists.last_held)
            && next != NONE
            && self.first_row(next) <= first_row
        {
            if !recognizer.all_matches && self.first_row(next) == first_row && self.run_at(next).last_row < self.step {
                // The new match is longer, so this one can never come out.
                *self.held_after(lists.partition, lists.last_held) = self.free_run(cx, next);
            } else {
                lists.last_held = next;
            }
        }
        let next = std::mem::replace(self.held_after(lists.partition, lists.last_held), run);
        self.arena.at_mut::<Run>(run).next = next;
        self.arena.at_mut::<Partition>(lists.partition).recently_held = run;
    }

    /// Frees the held matches from `run` on that start at or before `row`, and gives the rest.
    fn drop_held(&mut self, cx: &Cx, partition: Addr, mut run: Addr, row: u64) -> Addr {
        while run != NONE && self.first_row(run) <= row {
            let recent = &mut self.arena.at_mut::<Partition>(partition).recently_held;
            *recent = if *recent == run { NONE } else { *recent };
            run = self.free_run(cx, run);
        }
        run
    }

    /// Of two matches with the same first row, whether the later is preferred: it is longer, or greedier somewhere.
    fn is_preferred(&self, recognizer: &Recognizer, later: Addr, best: Addr) -> bool {
        let rows = |run, slot| read_slot(&self.arena, env_of(run), slot).word;
        self.run_at(later).last_row > self.run_at(best).last_row
            || recognizer.counters.iter().any(|&slot| rows(later, slot) > rows(best, slot))
    }

    /// Gives out the held matches whose time has come, and then skips.
    pub(super) fn release_matches(
        &mut self,
        cx: &Cx,
        recognizer: &Recognizer,
        partition: Addr,
        after_row: bool,
    ) -> Result<(), Full> {
        let (mut kept, mut skipped_to) = (NONE, 0);
        let mut live = if recognizer.dfa.is_none() { self.arena.at::<Partition>(partition).runs } else { NONE };
        while let first = *self.held_after(partition, kept)
            && first != NONE
        {
            let first_row = self.first_row(first);
            if let Some(interval) = recognizer.interval
                && self.arena.get(env_of(first) + interval.slot) as i64 > self.clock
            {
                if !(interval.or_terminated && after_row) {
                    break;
                }
                while live != NONE && self.first_row(live) < first_row {
                    live = self.run_at(live).next;
                }
                if live != NONE && self.first_row(live) == first_row {
                    kept = first;
                    continue;
                }
            }
            let (mut run, mut best) = (first, first);
            while run != NONE && self.first_row(run) == first_row {
                if recognizer.all_matches {
                    skipped_to = skipped_to.max(self.give_out(cx, recognizer, run)?);
                } else if self.is_preferred(recognizer, run, best) {
                    best = run;
                }
                run = self.run_at(run).next;
            }
            if !recognizer.all_matches && first_row > skipped_to {
                skipped_to = skipped_to.max(self.give_out(cx, recognizer, best)?);
            }
            *self.held_after(partition, kept) = self.drop_held(cx, partition, first, first_row);
        }
        if skipped_to > 0 {
            let Partition { runs, held, .. } = *self.arena.at(partition);
            self.arena.at_mut::<Partition>(partition).runs = self.drop_through(cx, runs, skipped_to);
            self.arena.at_mut::<Partition>(partition).held = self.drop_held(cx, partition, held, skipped_to);
        }
        Ok(())
    }

    /// Gives the last row that no later match may start at, or 0.
    fn give_out(&mut self, cx: &Cx, recognizer: &Recognizer, run: Addr) -> Result<u64, Full> {
        self.add_match(cx, env_of(run), cx.rule.env.words)?;
        Ok(match recognizer.skip {
            Skip::PastLastRow => self.run_at(run).last_row,
            Skip::ToNextRow => self.first_row(run),
            Skip::ToCurrentRow => 0,
        })
    }

    /// Frees the runs that start at or before `row`, and gives the rest.
    fn drop_through(&mut self, cx: &Cx, mut run: Addr, row: u64) -> Addr {
        while run != NONE && self.first_row(run) <= row {
            run = self.free_run(cx, run);
        }
        run
    }
}

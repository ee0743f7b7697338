//! Steps a region's DFA. A state is the set of inputs that it waits for, so a move needs no list of actions: it leaves
//! the inputs that only the old state has, and enters those that only the new one has.

use super::frames::{Frame, env_of};
use super::{Cell, Cx, Machine, bits, env};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::Addr;
use crate::tables::{Automaton, BIRTH, Move, NodeKind, Site, Target};

impl Automaton {
    #[inline(always)]
    pub(super) fn move_on(&self, state: u32, input: u32) -> Move {
        self.moves[(state * self.inputs + input) as usize]
    }
}

impl Cx {
    #[inline(always)]
    pub(super) fn site(&self, site: u32) -> &Site {
        &self.rule.sites[site as usize]
    }
}

impl<O: Observer> Machine<O> {
    #[inline(never)]
    pub(super) fn enter(&mut self, cx: &Cx, automaton: &Automaton, frame: Addr, inputs: u64) -> Result<(), Full> {
        for input in bits(inputs) {
            self.enter_site(cx, automaton.first_site + input, frame)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn enter_site(&mut self, cx: &Cx, site: u32, frame: Addr) -> Result<(), Full> {
        match cx.site(site) {
            Site::Wait(wait) => self.start_waiting(cx.first_site + site, wait, frame),
            Site::Timer(timer) => self.set_timer(cx, cx.first_site + site, timer, frame),
            _ => Ok(()),
        }
    }

    #[inline(never)]
    pub(super) fn leave(&mut self, cx: &Cx, automaton: &Automaton, frame: Addr, inputs: u64) {
        for input in bits(inputs) {
            self.leave_site(cx, automaton.first_site + input, frame);
        }
    }

    #[inline(always)]
    pub(super) fn leave_site(&mut self, cx: &Cx, site: u32, frame: Addr) {
        match cx.site(site) {
            Site::Wait(wait) => self.stop_waiting(cx.first_site + site, wait, frame),
            Site::Timer(timer) => self.cancel_timer(cx.first_site + site, &timer.due, frame + timer.offset),
            _ => {}
        }
    }

    /// Moves a frame whose wait or timer the step passed, unless an earlier hit has ended that wait.
    #[inline(always)]
    pub(super) fn advance_frame(&mut self, cx: &Cx, site: u32, frame: Addr) -> Result<(), Full> {
        if !self.is_running(frame) {
            return Ok(());
        }
        let Frame { node, state, .. } = *self.frame(frame);
        let NodeKind::Automaton(automaton) = &cx.node(node).kind else {
            self.observer.passed(cx.id, site);
            return self.failed(cx, frame);
        };
        let (input, waiting) = (site - automaton.first_site, automaton.states[state as usize]);
        if waiting >> input & 1 == 0 {
            return Ok(());
        }
        self.observer.passed(cx.id, site);
        let step = automaton.move_on(state, input);
        if step.to != Target::Fail {
            self.record_move(cx, automaton, site, step, env_of(frame))?;
        }
        match step.to {
            Target::State(next) => {
                let next_waiting = automaton.states[usize::from(next)];
                self.leave(cx, automaton, frame, waiting & !next_waiting);
                self.arena.at_mut::<Frame>(frame).state = next.into();
                self.enter(cx, automaton, frame, next_waiting & !waiting)
            }
            Target::Match => self.matched(cx, frame, env_of(frame), true),
            Target::MatchAgain => self.match_again(cx, frame),
            Target::Fail => self.failed(cx, frame),
        }
    }

    /// Each match of `every filter` is a new copy's, and as old as the `every`'s start makes it.
    fn match_again(&mut self, cx: &Cx, frame: Addr) -> Result<(), Full> {
        let birth = self.arena.get(env_of(frame) + BIRTH);
        self.matched(cx, frame, env_of(frame), false)?;
        if birth == self.step {
            self.arena.set(env_of(frame) + BIRTH, env::UNBORN);
        }
        Ok(())
    }

    /// Writes what a move means for the environment.
    #[inline(always)]
    pub(super) fn record_move(
        &mut self,
        cx: &Cx,
        automaton: &Automaton,
        site: u32,
        step: Move,
        env: Addr,
    ) -> Result<(), Full> {
        let negated = match cx.site(site) {
            Site::Wait(wait) => {
                self.capture(&wait.captures, env)?;
                wait.negated
            }
            Site::Timer(timer) => timer.negated || timer.guard,
            _ => true,
        };
        if !negated {
            env::date(&mut self.arena, env, self.step);
        }
        if let Some(clear) = step.clear {
            automaton.clears[usize::from(clear)]
                .iter()
                .for_each(|&slot| self.store_in(&cx.rule.env, env, slot, Cell::NULL));
        }
        Ok(())
    }
}

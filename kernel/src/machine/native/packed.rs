//! Native twins of the routines that start and step packed runs.

use super::Reply;
use super::emit::{CLASS, Emitter, Env, at, field, of_machine};
use super::offers::SITES_IN_LINE_MAX;
use super::steps::TABLE_BITS_MAX;
use super::values::Scope;
use super::x86::{
    ABOVE, BELOW, EQUAL, GREATER, Gpr, LESS, Label, Mem, OVERFLOW, R8, R9, R10, R11, R15, RAX, RDI, RSI, ZERO,
};
use crate::machine::packed::{FAIL, MATCH};
use crate::machine::packed_buckets::{Bucket, Run};
use crate::machine::{Cell, PackedSite, SiteState, bits};
use crate::port::Port;
use crate::store::agenda::NEVER;
use crate::store::keys::Keyed;
use crate::tables::{Due, RUN_HEADER_WORDS, Site, Timer, Wait};

const BUCKET: Gpr = RDI;
const RUN: Gpr = RSI;
const ENV: Env = Env(RUN, RUN_HEADER_WORDS);
/// The inputs whose conditions the event passes, and the highest rank that its value does.
const INPUTS: Gpr = R8;
const LIMIT: Gpr = R9;
/// Past the bucket's last run.
const END: Gpr = R10;
const FLOOR: Gpr = R11;
/// The inputs that move the run.
const HITS: Gpr = R15;

const MOVES_MAX: usize = 256;
/// With more moves than this, a table of jumps is quicker than comparisons.
const MOVES_COMPARED_MAX: usize = 4;
/// An empty bucket lets this many events pass, so that a rule that starts often doesn't make it again each time.
const IDLE_VISITS: u32 = 12;

fn bucket(field: super::x86::Field) -> Mem {
    at(BUCKET).field(field)
}

fn run(field: super::x86::Field) -> Mem {
    at(RUN).field(field)
}

impl PackedSite {
    pub(super) fn suits_native_code(&self) -> bool {
        let is_empty_guard = |site: &Site| matches!(site, Site::Timer(Timer { due: Due::After(..=0), .. }));
        self.steps.len() <= MOVES_MAX && self.table.first_period > 0 && !self.cx.rule.sites.iter().any(is_empty_guard)
    }

    fn input(&self, input: u32) -> &Site {
        self.cx.site(self.automaton.first_site + input)
    }
}

impl Emitter<'_> {
    /// As `last_moment`, into the run.
    fn set_last_moment(&self, period: i64) {
        if period == NEVER {
            return self.copy(run(field!(Run, last_moment)), NEVER);
        }
        self.block(|known| {
            let never = self.detour(known, || self.mov(RAX, NEVER));
            self.mov(RAX, of_machine!(clock));
            self.add(RAX, self.constant(period - 1));
            self.jump_if(OVERFLOW, never);
            self.cmp(RAX, -2);
            self.jump_if(OVERFLOW, never);
        });
        self.mov(run(field!(Run, last_moment)), RAX);
    }

    pub fn start_packed(&self, site: &PackedSite, general: Label) {
        let (cx, table, key) = (&*site.cx, &site.table, R8);
        self.block(|done| {
            if let Some(operand) = &table.key {
                self.value_into(key, &operand.value, Scope::of(cx, None), done);
            }
            let state = self.site_state(RAX, site.id);
            self.mov(BUCKET, state.field(field!(SiteState, bucket)));
            self.block(|found| {
                let Some(operand) = &table.key else { return self.jump_if_none(BUCKET, general) };
                let sought = self.detour(found, || self.find(BUCKET, (operand.space, key), site.id, general));
                self.cmp(key, state.field(field!(SiteState, key)));
                self.jump_if(!EQUAL, sought);
                self.jump_if_none(BUCKET, sought);
            });
            self.mov(RUN, bucket(field!(Bucket, len)));
            self.mov(RAX, bucket(field!(Bucket, capacity)));
            self.cmp(RUN, RAX);
            self.jump_if(!BELOW, self.detour(done, || self.spill(site, general)));
            self.fill_run(site);
        });
    }

    /// A full bucket turns some runs away, which start as frames.
    fn spill(&self, site: &PackedSite, general: Label) {
        if !self.shop.has_frame_code(&site.cx) {
            return self.jump(general);
        }
        self.cmp(bucket(field!(Bucket, spills)), 0);
        self.jump_if(EQUAL, general);
        self.sub(bucket(field!(Bucket, spills)), 1);
        self.start_frame(&site.cx, general);
    }

    /// `RUN` has the number of the new run.
    fn fill_run(&self, site: &PackedSite) {
        let (cx, table, rank, waiting) = (&*site.cx, &site.table, R9, R10);
        self.pinned.set(Some(BUCKET));
        if self.shares_its_key_widely(site) {
            self.mov(bucket(field!(Bucket, idle_visits)), 0);
        }
        self.mov(waiting, table.first_waiting);
        self.block(|known| match &table.gate {
            Some(gate) if let Some(bound) = &gate.first_bound => {
                let none = self.detour(known, || {
                    self.mov(rank, i64::MAX);
                    self.and(waiting, !table.gated);
                });
                self.rank(bound, gate.order, Scope::of(cx, None), none);
                self.mov(rank, RAX);
                self.cmp(RAX, bucket(field!(Bucket, floor)));
                self.mov_if(GREATER, RAX, bucket(field!(Bucket, floor)));
                self.mov(bucket(field!(Bucket, floor)), RAX);
            }
            _ => self.mov(rank, i64::MAX),
        });
        self.multiply(RUN, site.run_words);
        self.add(RUN, bucket(field!(Bucket, runs)));
        self.add(bucket(field!(Bucket, len)), 1);
        self.or(bucket(field!(Bucket, waiting)), waiting);
        self.set_last_moment(table.first_period);
        self.mov(run(field!(Run, rank)), rank);
        self.mov(run(field!(Run, state)), 0);
        self.mov(run(field!(Run, waiting)), waiting);
        self.open_env(cx, &table.captures, ENV);
        self.pinned.set(None);
    }

    /// Moves the runs of the bucket in `RDI`.
    pub fn step_packed(&self, port: &Port, site: &PackedSite) {
        let (cx, table) = (&*site.cx, &site.table);
        self.block(|done| {
            if self.shares_its_key_widely(site) {
                self.cmp(bucket(field!(Bucket, len)), 0);
                self.when(EQUAL, || self.count_idle_visit(site, done));
            }
            self.pinned.set(Some(BUCKET));
            self.block(|unpin| {
                if let fatal @ 1.. = site.fatal_classes() {
                    self.end_all_runs(site, fatal, unpin);
                }
                self.find_inputs(port, site);
                self.and(INPUTS, bucket(field!(Bucket, waiting)));
                if let Some(gate) = &table.gate {
                    self.block(|known| {
                        let none = self.detour(known, || self.and(INPUTS, !table.gated));
                        self.limit(&gate.value, gate.order, Scope::of(cx, None), none);
                        self.mov(LIMIT, RAX);
                        self.keep_if_within_limit(INPUTS, bucket(field!(Bucket, floor)), table.gated);
                    });
                }
                self.jump_if_none(INPUTS, unpin);
                self.step_runs(site);
            });
            self.pinned.set(None);
        });
    }

    fn shares_its_key_widely(&self, site: &PackedSite) -> bool {
        site.table.key.as_ref().is_some_and(|key| self.shop.sites_keyed_in(key.space).len() > SITES_IN_LINE_MAX)
    }

    /// Where many sites share a key, an event would walk past many empty buckets, so these are freed. It ends the site's
    /// routine.
    fn count_idle_visit(&self, site: &PackedSite, done: Label) {
        self.add(bucket(field!(Bucket, idle_visits)), 1);
        self.cmp(bucket(field!(Bucket, idle_visits)), IDLE_VISITS);
        self.jump_if(BELOW, done);
        self.help(&[self.shared(site.id).into(), BUCKET.into()], |aid, site, bucket, _| {
            // The event's own key is short or lent, so the next block stays.
            let next = aid.machine.arena.at::<Keyed>(bucket as u32).next;
            aid.machine.sweep_bucket(aid.visit.wiring, site as u32, bucket as u32);
            Reply::of(Cell::of(next.into()))
        });
        self.mov(BUCKET, RAX);
        self.ret();
    }

    fn end_all_runs(&self, site: &PackedSite, fatal: u32, done: Label) {
        self.test(CLASS, fatal);
        self.when(!ZERO, || {
            self.block(|counted| {
                self.when_holding(!site.cx.rule.env.counted.is_empty(), || self.jump(counted));
                self.mov(bucket(field!(Bucket, len)), 0);
                self.mov(bucket(field!(Bucket, waiting)), 0);
                self.copy(bucket(field!(Bucket, floor)), i64::MAX);
                self.jump(done);
            });
        });
    }

    fn find_inputs(&self, port: &Port, site: &PackedSite) {
        let is_sure = |condition: u32| port.network.conditions[condition as usize].always_holds();
        let filters = || site.table.filters.iter();
        let inputs_of = |wanted: &dyn Fn(u32) -> bool| {
            filters().filter(|filter| wanted(filter.condition)).fold(0u32, |inputs, filter| inputs | 1 << filter.input)
        };
        let is_classed = filters().all(|filter| filter.condition < port.network.classed);
        if is_classed && port.network.classed <= TABLE_BITS_MAX && !filters().all(|filter| is_sure(filter.condition)) {
            let inputs = (0..=port.all_classes).map(|class| inputs_of(&|condition| class >> condition & 1 != 0));
            return self.mov(INPUTS, self.table(inputs, CLASS));
        }
        self.mov(INPUTS, inputs_of(&is_sure));
        let others: std::collections::BTreeSet<u32> =
            filters().map(|it| it.condition).filter(|&it| !is_sure(it)).collect();
        for condition in others {
            let inputs = inputs_of(&|other| other == condition);
            if condition < port.network.classed {
                self.test_bit(CLASS, condition);
                self.sbb(RAX, RAX);
                self.and(RAX, inputs);
                self.or(INPUTS, RAX);
            } else {
                self.block(|fails| {
                    self.require_condition(&port.network, condition, &site.cx, fails);
                    self.or(INPUTS, inputs);
                });
            }
        }
    }

    fn keep_if_within_limit(&self, inputs: Gpr, rank: Mem, gated: u32) {
        self.mov(RAX, inputs);
        self.and(RAX, !gated);
        self.cmp(rank, LIMIT);
        self.mov_if(GREATER, inputs, RAX);
    }

    /// As `retain_runs`. The bucket has a run, since it waits for something.
    fn step_runs(&self, site: &PackedSite) {
        let (cx, table) = (&*site.cx, &site.table);
        let [next, keep, drop, step, done] = [(); 5].map(|()| self.label());
        self.mov(END, bucket(field!(Bucket, len)));
        self.multiply(END, site.run_words);
        self.add(END, bucket(field!(Bucket, runs)));
        self.mov(RUN, END);
        self.mov(bucket(field!(Bucket, waiting)), 0);
        self.mov(FLOOR, i64::MAX);

        self.place(next);
        self.sub(RUN, site.run_words);
        self.mov(RAX, of_machine!(clock));
        self.cmp(run(field!(Run, last_moment)), RAX);
        self.jump_if(LESS, drop);
        self.mov(HITS, run(field!(Run, waiting)));
        self.and(HITS, INPUTS);
        if table.gate.is_some() {
            self.keep_if_within_limit(HITS, run(field!(Run, rank)), table.gated);
        }
        for input in bits(table.tested) {
            let Site::Wait(wait) = site.input(input) else { continue };
            self.test(HITS, 1u32 << input);
            self.when(!ZERO, || {
                self.block(|holds| {
                    let fails = self.detour(holds, || self.xor(HITS, 1u32 << input));
                    self.require(wait.test.as_ref(), Scope::of(cx, Some(ENV)), fails);
                });
            });
        }
        if table.gate.is_some() || table.tested != 0 {
            self.test(HITS, HITS);
        }
        self.jump_if(!ZERO, step);

        self.place(keep);
        self.mov(RAX, run(field!(Run, waiting)));
        self.or(bucket(field!(Bucket, waiting)), RAX);
        if table.gate.is_some() {
            self.cmp(FLOOR, run(field!(Run, rank)));
            self.mov_if(GREATER, FLOOR, run(field!(Run, rank)));
        }
        self.cmp(RUN, bucket(field!(Bucket, runs)));
        self.jump_if(ABOVE, next);
        self.jump(done);

        self.place(step);
        self.step_run(site, [step, keep, drop]);

        self.place(drop);
        self.release_env(cx, ENV);
        self.sub(END, site.run_words);
        self.sub(bucket(field!(Bucket, len)), 1);
        self.copy_words(at(RUN), at(END), site.run_words);
        self.cmp(RUN, bucket(field!(Bucket, runs)));
        self.jump_if(ABOVE, next);

        self.place(done);
        self.mov(bucket(field!(Bucket, floor)), FLOOR);
    }

    /// Makes the move of the first of the hits.
    fn step_run(&self, site: &PackedSite, labels @ [_, _, drop]: [Label; 3]) {
        let inputs = site.automaton.inputs;
        let filters = site.table.filters.iter().fold(0u64, |filters, filter| filters | 1 << filter.input);
        let of_state =
            |(state, &waiting): (u32, &u64)| bits(waiting & filters).map(move |input| state * inputs + input);
        let moves = (0..).zip(&site.automaton.states).flat_map(of_state);
        let (failing, moves): (Vec<u32>, Vec<u32>) = moves.partition(|&index| site.steps[index as usize].to == FAIL);
        if moves.len() + failing.len() > 1 {
            self.trailing_zeros(RAX, HITS);
            self.add(RAX, run(field!(Run, state)));
        }
        let mut targets = vec![drop; site.steps.len()];
        moves.iter().for_each(|&index| targets[index as usize] = self.label());
        if moves.len() > MOVES_COMPARED_MAX {
            self.switch(&targets);
        } else {
            // Where no move fails, the first needs no comparison.
            for &index in moves.iter().skip(failing.is_empty().into()) {
                self.cmp(RAX, index);
                self.jump_if(EQUAL, targets[index as usize]);
            }
            if !failing.is_empty() || moves.is_empty() {
                self.jump(drop);
            }
        }
        for index in moves {
            self.place(targets[index as usize]);
            self.move_run(site, index, labels);
        }
    }

    fn move_run(&self, site: &PackedSite, index: u32, [step_again, keep, drop]: [Label; 3]) {
        let (cx, table, automaton, step) = (&*site.cx, &site.table, &site.automaton, site.steps[index as usize]);
        if step.has_effects {
            self.record_move(cx, automaton, index % automaton.inputs, automaton.moves[index as usize], ENV);
        }
        if step.to == MATCH {
            self.add_match(cx, ENV, table.env_words);
            return self.jump(drop);
        }
        self.mov(run(field!(Run, state)), step.to);
        if step.kept & table.gated == 0 {
            self.mov(run(field!(Run, waiting)), step.kept | step.entered);
        } else {
            self.and(run(field!(Run, waiting)), step.kept as i32);
            self.or(run(field!(Run, waiting)), step.entered as i32);
        }
        if step.has_effects {
            if step.kept & table.guards == 0 {
                self.set_last_moment(NEVER);
            }
            if step.kept & table.gated == 0 {
                self.copy(run(field!(Run, rank)), i64::MAX);
            }
            for input in bits(step.entered & (table.guards | table.gated)) {
                match site.input(input) {
                    Site::Timer(Timer { due: Due::After(period), .. }) => self.set_last_moment(*period),
                    Site::Wait(Wait { threshold: Some(threshold), .. }) => self.block(|known| {
                        let none = self.detour(known, || self.and(run(field!(Run, waiting)), !table.gated as i32));
                        self.rank(&threshold.bound, threshold.order, Scope::of(cx, Some(ENV)), none);
                        self.mov(run(field!(Run, rank)), RAX);
                    }),
                    _ => {}
                }
            }
        }
        if step.kept & !table.guards != 0 {
            self.and(HITS, step.kept);
            self.jump_if(!ZERO, step_again);
        }
        self.jump(keep);
    }
}

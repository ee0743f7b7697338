//! Native twins of the routines that start and move frames, for `every a=A -> ...` where the rest is one automaton.
//! Such frames have no parent and no child, so each can be moved by itself.

use super::Reply;
use super::emit::{Emitter, Env, at, field, of_machine};
use super::link::Word;
use super::values::Scope;
use super::x86::{BELOW, EQUAL, GREATER, Gpr, Label, Mem, OVERFLOW, R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI, ZERO};
use crate::machine::frames::Frame;
use crate::machine::timers::Queued;
use crate::machine::waits::{BUCKET_WORDS, HEAP};
use crate::machine::{Cell, Cx, Located, RuleState, SiteState, bits};
use crate::port::Port;
use crate::store::agenda::NEVER;
use crate::store::arena::{EXACT_WORDS_MAX, NONE, Pair, words_in};
use crate::store::heap::{ENTRY_WORDS, Entry, Heap};
use crate::tables::{
    Automaton, Body, Capture, Due, FRAME_HEADER_WORDS, Head, Move, NodeKind, PatternBody, Site, Target, Timer, Wait,
};

const FRAME: Gpr = RDI;
const ENV: Env = Env(FRAME, FRAME_HEADER_WORDS);
const MOVES_MAX: usize = 128;

pub(super) struct Tail<'a> {
    node: u32,
    automaton: &'a Automaton,
    captures: &'a [Capture],
}

impl Cx {
    pub(super) fn native_tail(&self) -> Option<Tail<'_>> {
        let Body::Pattern(PatternBody { head: Head::Filter { captures, .. }, tail: Some(node), overlap: None, .. }) =
            &self.rule.body
        else {
            return None;
        };
        let table = self.node(*node);
        let NodeKind::Automaton(automaton) = &table.kind else { return None };
        let is_small = table.frame_words <= EXACT_WORDS_MAX && automaton.moves.len() <= MOVES_MAX;
        let ends_with_match = automaton.moves.iter().all(|step| step.to != Target::MatchAgain);
        (is_small && ends_with_match && !table.keeps_keys && self.account.cap.is_none()).then_some(Tail {
            node: *node,
            automaton,
            captures,
        })
    }
}

fn frame(field: super::x86::Field) -> Mem {
    at(FRAME).field(field)
}

impl Emitter<'_> {
    pub fn start_frame(&self, cx: &Cx, general: Label) {
        let Some(Tail { node, automaton, captures }) = cx.native_tail() else { return self.jump(general) };
        let (words, previous) = (cx.node(node).frame_words, field!(Frame, previous));
        self.alloc(FRAME, words, general);
        self.charge(cx, cx.charges[node as usize].into());
        let newest = self.rule_state(RAX, cx.id).field(field!(RuleState, roots));
        self.mov(RCX, newest);
        self.mov(newest, FRAME);
        self.mov(RDX, at(RCX).field(previous));
        self.mov(at(RCX).field(previous), FRAME);
        self.test(RCX, RCX);
        self.mov_if(ZERO, RDX, FRAME);
        self.mov(frame(previous), RDX);
        self.mov(frame(field!(Frame, next)), RCX);
        for (field, value) in [(field!(Frame, node), node), (field!(Frame, state), 0)] {
            self.mov(frame(field), value);
        }
        [field!(Frame, parent), field!(Frame, child)].into_iter().for_each(|link| self.mov(frame(link), NONE));
        self.add(of_machine!(serial), 1);
        self.copy(frame(field!(Frame, serial)), of_machine!(serial));
        (cx.own(0)..words).for_each(|word| self.mov(at(FRAME).word(word), 0));
        self.open_env(cx, captures, ENV);
        self.enter(cx, automaton, automaton.states[0]);
    }

    /// It stops at the first input that finds no memory.
    fn enter(&self, cx: &Cx, automaton: &Automaton, inputs: u64) {
        self.block(|halted| {
            for site in bits(inputs).map(|input| automaton.first_site + input) {
                self.block(|done| {
                    let general = self.detour(done, || {
                        self.help(&[self.rule(cx), site.into(), FRAME.into()], |aid, rule, site, frame| {
                            let entered = aid.machine.enter_site(aid.cx(rule), site as u32, frame as u32);
                            Reply::of(Cell::new(0, aid.machine.or_halt(aid.cx(rule), entered).is_some()))
                        });
                        self.jump_if_none(RDX, halted);
                    });
                    match cx.site(site) {
                        Site::Wait(wait) => self.start_waiting(cx, cx.first_site + site, wait, [done, general]),
                        Site::Timer(Timer { due: Due::After(period), offset, .. }) => {
                            self.enqueue_timer(cx.first_site + site, *period, *offset, general);
                        }
                        _ => self.jump(general),
                    }
                });
            }
        });
    }

    /// The first timer of a queue goes on the agenda, which the general routine sees to.
    fn enqueue_timer(&self, site: u32, period: i64, offset: u32, general: Label) {
        let (link, newest) = (at(FRAME).word(offset), self.site_state(RSI, site).field(field!(SiteState, newest)));
        self.mov(RDX, newest);
        self.jump_if_none(RDX, general);
        self.mov(RAX, of_machine!(clock));
        self.add(RAX, self.constant(period));
        self.jump_if(OVERFLOW, general);
        self.mov(RCX, NEVER);
        self.sub(RCX, RAX);
        self.jump_if(ZERO, general);
        self.mov(link.field(field!(Queued, lead)), RCX);
        self.mov(link.field(field!(Queued, older)), RDX);
        self.mov(link.field(field!(Queued, newer)), NONE);
        self.lea(RAX, Mem::at(FRAME, offset as i32));
        self.mov(newest, RAX);
        self.mov(at(RDX).field(field!(Queued, newer)), RAX);
    }

    fn start_waiting(&self, cx: &Cx, site: u32, wait: &Wait, [done, general]: [Label; 2]) {
        let (scope, bucket, key, rank) = (Scope::of(cx, Some(ENV)), RSI, R8, R9);
        if let Some(table) = &wait.key {
            self.value(&table.value, scope, done);
            self.mov(key, RAX);
        }
        match &wait.threshold {
            Some(threshold) => {
                self.rank(&threshold.bound, threshold.order, scope, done);
                self.mov(rank, RAX);
            }
            None => self.mov(rank, 0),
        }
        let missing = self.label();
        match &wait.key {
            Some(table) => self.find(bucket, (table.space, key), site, missing),
            None => {
                self.mov(bucket, self.site_state(RAX, site).field(field!(SiteState, bucket)));
                self.jump_if_none(bucket, general);
            }
        }
        self.add(bucket, HEAP);
        self.mov(RAX, at(bucket).field(field!(Heap, len)));
        self.cmp(RAX, at(bucket).field(field!(Heap, capacity)));
        self.jump_if(!BELOW, general);
        self.join_heap(bucket, rank, (FRAME, wait.offset), R10);
        let Some(table) = &wait.key else { return };
        self.jump(done);

        self.place(missing);
        self.when_holding(table.text, || self.jump(general));
        self.alloc(bucket, BUCKET_WORDS, general);
        self.insert_keyed(bucket, (table.space, key), site);
        self.mov(self.located(RAX, table.space).field(field!(Located, step)), -1);
        let (heap, first) = (at(bucket).word(HEAP), HEAP + words_in::<Heap>() - ENTRY_WORDS);
        [field!(Heap, len), field!(Heap, capacity)].into_iter().for_each(|count| self.mov(heap.field(count), 1));
        self.lea(RAX, Mem::at(bucket, first as i32));
        self.mov(heap.field(field!(Heap, entries)), RAX);
        self.put_entry(at(bucket).word(first), rank, (FRAME, wait.offset));
        self.lea(RAX, Mem::at(bucket, HEAP as i32));
        self.mov(at(FRAME).word(wait.offset), RAX);
    }

    fn leave(&self, cx: &Cx, automaton: &Automaton, inputs: u64) {
        for site in bits(inputs).map(|input| automaton.first_site + input) {
            self.block(|done| {
                let general = self.detour(done, || {
                    self.help(&[self.rule(cx), site.into(), FRAME.into()], |aid, rule, site, frame| {
                        aid.machine.leave_site(aid.cx(rule), site as u32, frame as u32);
                        Reply::default()
                    });
                });
                match cx.site(site) {
                    Site::Wait(wait) if wait.key.is_some() => self.stop_waiting(cx.first_site + site, wait, general),
                    Site::Timer(Timer { due: Due::After(_), offset, .. }) => {
                        self.dequeue_timer(cx.first_site + site, at(FRAME).word(*offset), done);
                    }
                    _ => self.jump(general),
                }
            });
        }
    }

    fn dequeue_timer(&self, site: u32, link: Mem, done: Label) {
        self.cmp(link.field(field!(Queued, lead)), 0);
        self.jump_if(EQUAL, done);
        self.mov(link.field(field!(Queued, lead)), 0);
        self.mov(RAX, link.field(field!(Queued, older)));
        self.mov(RDX, link.field(field!(Queued, newer)));
        self.mov(at(RAX).field(field!(Queued, newer)), RDX);
        self.mov(at(RDX).field(field!(Queued, older)), RAX);
        let state = self.site_state(RSI, site);
        self.close_gap([field!(SiteState, oldest), field!(SiteState, newest)].map(|end| state.field(end)));
    }

    /// Frees a bucket that has never had a second frame.
    fn stop_waiting(&self, site: u32, wait: &Wait, general: Label) {
        let (Some(key), bucket, link) = (&wait.key, RSI, at(FRAME).word(wait.offset)) else { return };
        self.mov(bucket, link.field(field!(Pair, 0)));
        self.jump_if_none(bucket, general);
        self.cmp(at(bucket).field(field!(Heap, capacity)), 1);
        self.jump_if(!EQUAL, general);
        self.when_holding(key.text, || self.jump(general));
        self.mov(link, 0);
        self.sub(bucket, HEAP);
        self.remove_keyed(bucket, key.space, R8);
        let remembered = self.site_state(RCX, site).field(field!(SiteState, bucket));
        self.mov(RAX, NONE);
        self.cmp(remembered, bucket);
        self.mov_if(!EQUAL, RAX, remembered);
        self.mov(remembered, RAX);
        self.free(bucket, BUCKET_WORDS);
    }

    /// As `collect`, for the bucket in `RDI`. It notes the step's first hit, if that is the bucket's only frame.
    pub fn collect(&self, port: &Port, cx: &Cx, site: u32, wait: &Wait, general: Label) {
        let (heap, entries, found) = (at(RDI).word(HEAP), RSI, R11);
        self.block(|done| {
            self.require_condition(&port.network, wait.condition, cx, done);
            self.mov(entries, heap.field(field!(Heap, entries)));
            if let Some(threshold) = &wait.threshold {
                self.limit(&threshold.value, threshold.order, Scope::of(cx, None), done);
                self.cmp(at(entries).field(field!(Entry, rank)), RAX);
                self.jump_if(GREATER, done);
            }
            self.cmp(heap.field(field!(Heap, len)), 1);
            self.jump_if(!EQUAL, general);
            self.cmp(of_machine!(desk.hits), 0);
            self.jump_if(!EQUAL, general);
            self.mov(found, at(entries).field(field!(Entry, frame)));
            self.require(wait.test.as_ref(), Scope::of(cx, Some(Env(found, FRAME_HEADER_WORDS))), done);
            self.mov(of_machine!(desk.hits), found);
            self.copy(of_machine!(desk.lone_site), self.shared(cx.first_site + site));
            let routine = self.shop.routine(self.event, |code| code.advance_frame(cx, site));
            self.copy(of_machine!(desk.lone_routine), self.parameter(Word::Block(routine)));
        });
    }

    /// Moves the frame in `RDI`, which waits at this site and has no other hit in the step.
    pub fn advance_frame(&self, cx: &Cx, site: u32) {
        let Some(Tail { node, automaton, .. }) = cx.native_tail() else { return };
        let input = site - automaton.first_site;
        let states: Vec<(u32, &u64)> = (0..).zip(&automaton.states).filter(|(_, it)| *it >> input & 1 != 0).collect();
        self.block(|done| {
            for (index, &(state, &waiting)) in states.iter().enumerate() {
                self.block(|other| {
                    if index + 1 < states.len() {
                        self.cmp(frame(field!(Frame, state)), state);
                        self.jump_if(!EQUAL, other);
                    }
                    self.move_frame(cx, (node, automaton), input, waiting, automaton.move_on(state, input));
                    self.jump(done);
                });
            }
        });
    }

    fn move_frame(&self, cx: &Cx, (node, automaton): (u32, &Automaton), input: u32, waiting: u64, step: Move) {
        if step.to != Target::Fail {
            self.record_move(cx, automaton, input, step, ENV);
        }
        if let Target::State(next) = step.to {
            let next_waiting = automaton.states[usize::from(next)];
            self.leave(cx, automaton, waiting & !next_waiting);
            self.mov(frame(field!(Frame, state)), u32::from(next));
            return self.enter(cx, automaton, next_waiting & !waiting);
        }
        if step.to == Target::Match {
            self.add_match(cx, ENV, cx.rule.env.words);
        }
        self.leave(cx, automaton, waiting);
        self.unlink_root(cx);
        self.release_env(cx, ENV);
        self.charge(cx, -i64::from(cx.charges[node as usize]));
        self.free(FRAME, cx.node(node).frame_words);
    }

    fn unlink_root(&self, cx: &Cx) {
        let (previous, next, roots) = (RAX, RDX, self.rule_state(RSI, cx.id).field(field!(RuleState, roots)));
        self.mov(previous, frame(field!(Frame, previous)));
        self.mov(next, frame(field!(Frame, next)));
        // The newest frame's `previous` is the oldest, whose `next` stays as it is: that write goes to the spare words.
        self.mov(RCX, roots);
        self.mov(R8, NONE);
        self.cmp(RCX, FRAME);
        self.mov_if(EQUAL, RCX, next);
        self.mov_if(!EQUAL, R8, previous);
        self.mov(roots, RCX);
        self.mov(at(R8).field(field!(Frame, next)), next);
        self.test(next, next);
        self.mov_if(!ZERO, RCX, next);
        self.mov(at(RCX).field(field!(Frame, previous)), previous);
    }

    /// As `record_move`, for a match that has been born.
    pub fn record_move(&self, cx: &Cx, automaton: &Automaton, input: u32, step: Move, env: Env) {
        if let Site::Wait(wait) = cx.site(automaton.first_site + input) {
            self.capture(cx, &wait.captures, env);
        }
        for &slot in step.clear.iter().flat_map(|&clear| &automaton.clears[usize::from(clear)]) {
            self.clear_slot(env, slot, cx.rule.env.counted.contains(&slot));
        }
    }
}

//! The native twin of the way from matches to rows, for the rules whose rows only go to the sink.
//!
//! Their matches wait on the desk. If the step has any other work left, the machine's list adopts them.

use bytemuck::{Pod, Zeroable};

use super::emit::{Emitter, Env, Event, MACHINE, at, field, of_machine};
use super::link::Word;
use super::values::Scope;
use super::x86::{ABOVE, BELOW, EQUAL, Gpr, Label, Mem, R15, RAX, RCX, RDI, RDX};
use super::{Aid, Reply};
use crate::account::Account;
use crate::machine::{Cell, Cx, RuleState};
use crate::store::arena::{Addr, EXACT_WORDS_MAX};
use crate::tables::{BIRTH, Body, Effect, Operand, PatternBody};

pub const FOUND_MAX: usize = 32;
const FOUND_BYTES: u32 = size_of::<Found>() as u32;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Found {
    birth: u64,
    rule: u32,
    env: Addr,
    routine: u64,
}

impl Cx {
    fn has_native_rows(&self) -> bool {
        let has_overlap = matches!(self.rule.body, Body::Pattern(PatternBody { overlap: Some(_), .. }));
        self.rule.output.effect == Effect::None
            && self.parts.len() == 1
            && self.rule.env.words <= EXACT_WORDS_MAX
            && !has_overlap
    }
}

impl Aid<'_, '_> {
    fn adopt_found(&mut self) {
        for index in 0..std::mem::take(&mut self.machine.desk.found_bytes) / size_of::<Found>() {
            let Found { rule, env, .. } = self.machine.desk.found[index];
            let cx = self.cx(rule.into());
            let owned = self.machine.own_match(cx, env);
            self.machine.or_halt(cx, owned);
        }
    }
}

/// The match that lies so many bytes into the desk's list.
fn found(bytes: Gpr) -> Mem {
    Mem::item(MACHINE, bytes, 1).field(field!(crate::machine::Machine<()>, desk.found))
}

impl Emitter<'_> {
    /// Notes a match, with a copy of the first words of its environment.
    pub fn add_match(&self, cx: &Cx, from: Env, words: u32) {
        let (bytes, env) = (of_machine!(desk.found_bytes), RDX);
        self.block(|done| {
            let general = self.detour(done, || {
                self.help(&[self.rule(cx), from.address(), words.into()], |mut aid, rule, env, words| {
                    aid.adopt_found();
                    let added = aid.machine.add_match(aid.cx(rule), env as u32, words as u32);
                    aid.machine.or_halt(aid.cx(rule), added);
                    Reply::default()
                });
            });
            if !cx.has_native_rows() {
                return self.jump(general);
            }
            self.mov(RCX, bytes);
            self.cmp(RCX, FOUND_MAX as u32 * FOUND_BYTES);
            self.jump_if(!BELOW, general);
            self.alloc(env, cx.rule.env.words, general);
            self.add(bytes, FOUND_BYTES);
            (0..words).for_each(|word| self.copy(at(env).word(word), from.word(word)));
            self.copy(found(RCX).field(field!(Found, birth)), from.word(BIRTH));
            self.copy(found(RCX).field(field!(Found, rule)), self.shared(cx.id));
            self.mov(found(RCX).field(field!(Found, env)), env);
            self.copy(found(RCX).field(field!(Found, routine)), self.parameter(self.row_routine(cx)));
            self.retain_env(cx, Env(env, 0));
        });
    }

    /// It takes the match's environment in `RDI`, and keeps `R15`.
    fn row_routine(&self, cx: &Cx) -> Word {
        let known = self.shop.row_routines.borrow().get(&cx.id).copied();
        let routine = known.unwrap_or_else(|| {
            self.shop.routine(Event::None, |code| {
                code.copy(of_machine!(arena.turn.birth), at(RDI).word(BIRTH));
                code.select(cx, Some(Env(RDI, 0)));
                code.release_env(cx, Env(RDI, 0));
                code.free(RDI, cx.rule.env.words);
            })
        });
        self.shop.row_routines.borrow_mut().insert(cx.id, routine);
        Word::Block(routine)
    }

    /// It uses every local.
    pub fn deliver_found(&self) {
        let (bytes, given) = (of_machine!(desk.found_bytes), R15);
        self.cmp(bytes, 0);
        self.when_rarely(!EQUAL, || {
            self.block(|done| {
                self.cmp(of_machine!(unsettled), 0);
                self.jump_if(
                    !EQUAL,
                    self.detour(done, || {
                        self.help(&[], |mut aid, _, _, _| {
                            aid.adopt_found();
                            Reply::default()
                        })
                    }),
                );
                self.cmp(bytes, FOUND_BYTES);
                self.when(ABOVE, || {
                    self.help_in_line(&[], &[], |aid, _, _, _| {
                        sort(aid);
                        Reply::default()
                    })
                });
                self.mov(given, 0);
                let next = self.place(self.label());
                self.mov(RDI, found(given).field(field!(Found, env)));
                self.call_routine(found(given).field(field!(Found, routine)));
                self.add(given, FOUND_BYTES);
                self.cmp(given, bytes);
                self.jump_if(BELOW, next);
                self.mov(bytes, 0);
            });
        });
    }

    /// Gives the rows of the rules before this one.
    pub fn deliver_before(&self, rule: u32) {
        let Some(earlier) = rule.checked_sub(1) else { return };
        self.mov(RAX, of_machine!(unsettled));
        self.or(RAX, of_machine!(desk.found_bytes));
        self.when_rarely(!EQUAL, || {
            self.help(&[self.shared(earlier).into()], |aid, earlier, _, _| {
                let mut aid = aid.with_event();
                aid.adopt_found();
                aid.machine.deliver(aid.visit.wiring, earlier as u32, aid.visit.sink);
                Reply::default()
            });
        });
    }

    /// Gives the row of a match, or of a stream's event, if it passes `where`.
    pub fn select(&self, cx: &Cx, env: Option<Env>) {
        self.block(|done| {
            self.require(cx.rule.output.test.as_ref(), Scope::of(cx, env), done);
            let cells = cx.rule.output.cells.iter().map(|cell| &cell.value);
            self.fill_row(cells, |operand| self.cell(operand, Scope::of(cx, env)));
            self.give_row(cx, &[RDI], done);
        });
    }

    pub fn fill_row<'o>(&self, cells: impl Iterator<Item = &'o Operand>, work_out: impl Fn(&Operand)) {
        for (index, operand) in cells.enumerate() {
            work_out(operand);
            self.mov(RCX, of_machine!(desk.row));
            self.put_cell(Mem::at(RCX, (index * size_of::<Cell>()) as i32));
        }
    }

    /// Keeps only these locals. Goes to `halted` if the rule ran out of memory while its cells were worked out.
    pub fn give_row(&self, cx: &Cx, locals: &[Gpr], halted: Label) {
        self.cmp(of_machine!(is_at_limit), 0);
        self.when_rarely(!EQUAL, || {
            self.cmp(self.rule_state(RAX, cx.id).field(field!(RuleState, halted)), 0);
            self.jump_if(!EQUAL, halted);
        });
        self.add(self.account(RAX, cx).field(field!(Account, rows)), 1);
        if cx.rule.never {
            self.add(of_machine!(violations), 1);
        }
        if cx.rule.output.prints {
            self.help_in_line(locals, &[self.rule(cx)], |aid, rule, _, _| {
                aid.machine.show_row(aid.cx(rule), false, aid.visit.sink);
                Reply::default()
            });
        }
    }
}

/// By rule and age. It is stable and allocates nothing. Runs are found from the newest, so most need only turning round.
fn sort(aid: Aid<'_, '_>) {
    let desk = &mut aid.machine.desk;
    let (found, order) = (&mut desk.found[..desk.found_bytes / size_of::<Found>()], |it: &Found| (it.rule, it.birth));
    if found.is_sorted_by(|a, b| order(a) > order(b)) {
        return found.reverse();
    }
    for next in 1..found.len() {
        let (moved, mut place) = (found[next], next);
        while place > 0 && order(&found[place - 1]) > order(&moved) {
            found[place] = found[place - 1];
            place -= 1;
        }
        found[place] = moved;
    }
}

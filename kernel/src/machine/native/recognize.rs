//! The native twin of `match_recognize` as a DFA, with no window and no interval, for a partition that exists.

use super::Reply;
use super::emit::{Emitter, Env, at, field, of_machine};
use super::values::Scope;
use super::x86::{EQUAL, Gpr, Label, R8, R9, R10, RAX, RCX, RDI, RDX, RSI};
use crate::machine::partitions::{PLAIN_KEY_SPACE, Partition, memory_of, plain_key};
use crate::machine::{Cx, RuleState};
use crate::tables::{BIRTH, History, PARTITIONS_SITE, Recognizer, RowAction};

const PARTITION: Gpr = RDI;
const TABLE_MAX: usize = 4096;
const ACTIONS_MAX: usize = 1024;

impl Recognizer {
    pub(super) fn suits_native_code(&self, cx: &Cx) -> bool {
        let is_small = self.dfa.as_ref().is_some_and(|dfa| {
            let actions: usize = dfa.moves.iter().map(|step| step.actions.len()).sum();
            dfa.table.len() <= TABLE_MAX && actions <= ACTIONS_MAX && dfa.environments as usize <= ACTIONS_MAX
        });
        is_small
            && self.keys.len() <= 1
            && self.window.is_none()
            && self.interval.is_none()
            && self.variables.iter().all(|variable| variable.gather.is_none())
            && self.history.iter().all(|history| !history.value.counted)
            && self.memory.words.max(cx.rule.env.words) <= 31
    }
}

impl Emitter<'_> {
    pub fn recognize(&self, cx: &Cx, recognizer: &Recognizer, general: Label) {
        let Some(dfa) = &recognizer.dfa else { return self.jump(general) };
        let (scope, index, state) = (Scope::of(cx, None), RSI, at(PARTITION).field(field!(Partition, runs)));
        self.find_partition(cx, recognizer, general);
        self.add(self.rule_state(RAX, cx.id).field(field!(RuleState, rows_in)), 1);
        recognizer.history.iter().for_each(|history| self.shift_history(history, scope));
        self.mov(index, state);
        for &variable in dfa.tests.iter().rev() {
            self.truth(recognizer.variables[variable as usize].test.as_ref(), scope);
            self.lea(index, super::x86::Mem::item(RAX, index, 2));
        }
        let moves: Vec<Label> = dfa.moves.iter().map(|_| self.label()).collect();
        self.mov(RAX, index);
        self.switch(&dfa.table.iter().map(|&step| moves[step as usize]).collect::<Vec<_>>());
        self.block(|done| {
            for (step, label) in dfa.moves.iter().zip(moves) {
                self.place(label);
                self.mov(state, step.to);
                step.actions.iter().for_each(|&action| self.act(cx, recognizer, action));
                if step.to == 0 && recognizer.history.is_empty() {
                    self.help(&[self.rule(cx), PARTITION.into()], |aid, rule, partition, _| {
                        let cx = aid.cx(rule);
                        let crate::tables::Body::Recognize(recognizer) = &cx.rule.body else { return Reply::default() };
                        aid.machine.free_partition(cx, recognizer, partition as u32);
                        Reply::default()
                    });
                }
                self.jump(done);
            }
        });
    }

    fn find_partition(&self, cx: &Cx, recognizer: &Recognizer, missing: Label) {
        let (site, key) = (cx.first_site + PARTITIONS_SITE, R8);
        let [table] = &recognizer.keys[..] else {
            self.mov(PARTITION, self.rule_state(RAX, cx.id).field(field!(RuleState, roots)));
            return self.jump_if_none(PARTITION, missing);
        };
        self.value(&table.part.value, Scope::of(cx, None), missing);
        self.mov(key, self.constant(plain_key(site, 0).key));
        self.xor(key, RAX);
        self.find(PARTITION, (PLAIN_KEY_SPACE, key), site, missing);
    }

    fn shift_history(&self, history: &History, scope: Scope<'_>) {
        let (memory, [word, present]) = (Env(PARTITION, memory_of(0)), [R9, R10]);
        self.cell(&history.value.value, scope);
        for &[slot, reg] in &history.places {
            self.mov(word, RAX);
            self.mov(present, RDX);
            self.mov(RCX, memory.word(0));
            self.mov(RDX, RCX);
            self.shr(RDX, slot);
            self.and(RDX, 1);
            self.xor(present, RDX);
            self.shl(present, slot);
            self.xor(RCX, present);
            self.mov(memory.word(0), RCX);
            self.mov(RAX, RDX);
            self.test(RAX, RAX);
            self.mov_if(!EQUAL, RAX, memory.word(slot));
            self.mov(memory.word(slot), word);
            self.put_cell(self.register(RCX, reg));
        }
    }

    fn act(&self, cx: &Cx, recognizer: &Recognizer, action: RowAction) {
        let env = |number| Env(PARTITION, recognizer.environment(cx, 0, number));
        match action {
            RowAction::Open { env: number } => {
                self.mov(env(number).word(0), 0);
                self.copy(env(number).word(BIRTH), of_machine!(step));
            }
            RowAction::Fork { from, env: number } => {
                (0..cx.rule.env.words).for_each(|word| self.copy(env(number).word(word), env(from).word(word)));
                self.retain_env(cx, env(number));
            }
            RowAction::Take { env: number, variable } => {
                self.capture(cx, &recognizer.variables[variable as usize].captures, env(number));
            }
            RowAction::Complete { env: number } => self.add_match(cx, env(number), cx.rule.env.words),
            RowAction::Close { env: number } => self.release_env(cx, env(number)),
        }
    }
}

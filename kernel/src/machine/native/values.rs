//! Register code, conditions and captures, as native code.
//!
//! Code is written for values that are neither null nor NaN. It has no effects, so where it meets one, or has an op
//! that isn't written here, the general routine works it out.

use super::emit::{CLASS, Emitter, Env, Event, field, of_machine};
use super::link::Word;
use super::x86::{
    ABOVE, Arithmetic, BELOW, EQUAL, Field, GREATER, Gpr, LESS, Label, Mem, OVERFLOW, RAX, RCX, RDX, UNORDERED, Xmm,
    ZERO,
};
use super::{NO_RULE, Reply, TEMPORARIES};
use crate::machine::{Cell, Cx};
use crate::port::spans;
use crate::store::arena::NONE;
use crate::tables::{Atom, Capture, MathFunction, Network, Op, OpKind, Operand, Order, Reg};

/// An atom with more is searched.
const RANGES_MAX: usize = 8;

/// Whom code is run for. Work that all rules share has no rule.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    pub cx: Option<&'a Cx>,
    pub env: Option<Env>,
}

impl<'a> Scope<'a> {
    pub fn of(cx: &'a Cx, env: Option<Env>) -> Self {
        Self { cx: Some(cx), env }
    }
}

#[derive(Clone, Copy)]
enum Place {
    Reg(Reg),
    Slot(u32),
    Temporary(usize),
}

fn is_written_here(kind: OpKind) -> bool {
    use OpKind::*;
    kind.is_common()
        || matches!(kind, Slot | BitAnd | BitOr | BitXor | Min | Max | ExactAdd | ExactSubtract | ExactMultiply)
        || matches!(kind, Is | Coalesce | NegateDouble | Math(MathFunction::Abs | MathFunction::Sqrt))
}

/// The bit of a slot, in the byte that has it.
fn presence(env: Env, slot: u32) -> (Mem, u32) {
    (env.word(slot & !63).field(Field { offset: slot as usize % 64 / 8, bytes: 1 }), 1 << (slot % 8))
}

impl Emitter<'_> {
    fn fetch(&self, to: Gpr, place: Place, env: Option<Env>, null: Label) {
        match (place, env) {
            (Place::Temporary(index), _) => self.mov(to, of_machine!(desk.temporaries).word(index as u32)),
            (Place::Slot(slot), Some(env)) => {
                let (byte, bit) = presence(env, slot);
                self.test(byte, bit);
                self.jump_if(ZERO, null);
                self.mov(to, env.word(slot));
            }
            (Place::Slot(_), None) => self.jump(null),
            (Place::Reg(reg), _) if self.load_field(to, reg) => {}
            (Place::Reg(reg), _) if let Some(word) = self.shop.constant(reg) => self.mov(to, self.constant(word)),
            (Place::Reg(reg), _) => {
                let cell = self.register(to, reg);
                self.cmp(cell.field(field!(Cell, present)), 0);
                self.jump_if(EQUAL, null);
                self.mov(to, cell.field(field!(Cell, word)));
            }
        }
    }

    /// Puts a value in `RAX`, or goes to `null`.
    pub fn value(&self, operand: &Operand, scope: Scope<'_>, null: Label) {
        self.work_out(operand, scope, null, |aid, operand, rule, env| {
            let (operand, aid) = (aid.operand(operand), aid.with_event());
            let value = aid.machine.value(operand, env as u32);
            Reply::of(aid.or_halt_any(rule, value))
        });
    }

    pub fn value_into(&self, to: Gpr, operand: &Operand, scope: Scope<'_>, null: Label) {
        if !matches!(operand, Operand::Reg(reg) if self.load_field(to, *reg)) {
            self.value(operand, scope, null);
            self.mov(to, RAX);
        }
    }

    /// Puts a cell's word in `RAX`, and its presence in `RDX`.
    pub fn cell(&self, operand: &Operand, scope: Scope<'_>) {
        self.block(|known| {
            let null = self.detour(known, || [RAX, RDX].into_iter().for_each(|part| self.mov(part, 0)));
            self.value(operand, scope, null);
            self.mov(RDX, 1);
        });
    }

    /// Stores what `cell` gives.
    pub fn put_cell(&self, cell: Mem) {
        self.mov(cell.field(field!(Cell, word)), RAX);
        // With its padding, which a copy of the cell would wait for.
        self.mov(cell.word(1), RDX);
    }

    /// Puts one in `RAX` if the test is true, and else zero. One that is absent is true.
    pub fn truth(&self, test: Option<&Operand>, scope: Scope<'_>) {
        let Some(test) = test else { return self.mov(RAX, 1) };
        self.block(|known| self.work_out_test(test, scope, self.detour(known, || self.mov(RAX, 0))));
        // A damaged image could give any word, and this one picks from a table.
        self.and(RAX, 1);
    }

    /// Goes to `fails` unless the test is true.
    pub fn require(&self, test: Option<&Operand>, scope: Scope<'_>, fails: Label) {
        let Some(test) = test else { return };
        self.work_out_test(test, scope, fails);
        self.jump_if_none(RAX, fails);
    }

    fn work_out_test(&self, test: &Operand, scope: Scope<'_>, null: Label) {
        self.work_out(test, scope, null, |aid, test, rule, env| {
            let (test, aid) = (aid.operand(test), aid.with_event());
            let holds = aid.machine.holds(Some(test), env as u32);
            Reply::of(Cell::of(aid.or_halt_any(rule, holds).into()))
        });
    }

    pub fn as_field(&self, operand: &Operand) -> Option<Reg> {
        if let &Operand::Reg(reg) = operand { self.is_field(reg).then_some(reg) } else { None }
    }

    fn work_out(&self, operand: &Operand, scope: Scope<'_>, null: Label, helper: impl super::Helper) {
        let (ops, result) = match operand {
            Operand::Reg(reg) => return self.fetch(RAX, Place::Reg(*reg), scope.env, null),
            Operand::Slot(slot) => return self.fetch(RAX, Place::Slot(*slot), scope.env, null),
            Operand::Code { ops, result } => (ops, *result),
        };
        let generally = || {
            let rule = self.shared(scope.cx.map_or(NO_RULE, |cx| cx.id));
            let env = scope.env.map_or(NONE.into(), Env::address);
            self.help(&[self.constant(self.shop.keep(operand)).into(), rule.into(), env], helper);
            self.jump_if_none(RDX, null);
        };
        if ops.len() > TEMPORARIES || !ops.iter().all(|op| is_written_here(op.kind)) {
            return generally();
        }
        self.block(|done| {
            let odd = self.label();
            self.ops(ops, result, scope.env, odd);
            self.aside(odd, || {
                generally();
                self.jump(done);
            });
        });
    }

    fn ops(&self, ops: &[Op], result: Reg, env: Option<Env>, odd: Label) {
        let place = |reg: Reg, before: usize| match ops[..before].iter().rposition(|op| op.to == reg) {
            Some(index) if ops[index].kind == OpKind::Slot => Place::Slot(ops[index].a),
            Some(index) => Place::Temporary(index),
            None => Place::Reg(reg),
        };
        let computed = || ops.iter().enumerate().filter(|(_, op)| op.kind != OpKind::Slot);
        let mut in_hand = None;
        let fetch = |to: Gpr, place: Place, in_hand: Option<usize>| match place {
            Place::Temporary(index) if in_hand == Some(index) => self.mov(to, RAX),
            _ => self.fetch(to, place, env, odd),
        };
        for (index, op) in computed() {
            if op.a != op.b {
                fetch(RCX, place(op.b, index), in_hand);
            }
            fetch(RAX, place(op.a, index), in_hand);
            if op.a == op.b && op.kind != OpKind::ToDouble {
                self.mov(RCX, RAX);
            }
            self.op(op.kind, odd);
            in_hand = Some(index);
            let later = || computed().filter(|&(later, _)| later > index);
            if later().skip(1).any(|(_, later)| later.a == op.to || later.b == op.to)
                || op.to == result && later().next().is_some()
            {
                self.mov(of_machine!(desk.temporaries).word(index as u32), RAX);
            }
        }
        fetch(RAX, place(result, ops.len()), in_hand);
    }

    /// `RAX = kind(RAX, RCX)`.
    fn op(&self, kind: OpKind, odd: Label) {
        let (a, b) = (Xmm(0), Xmm(1));
        let to_vectors = || [(a, RAX), (b, RCX)].into_iter().for_each(|(vector, word)| self.to_vector(vector, word));
        let doubles = |arithmetic| {
            to_vectors();
            self.doubles(arithmetic, a, a, b);
            self.cmp_doubles(a, a);
            self.jump_if(UNORDERED, odd);
            self.out_of_vector(RAX, a);
        };
        let compare = |flags| {
            self.cmp(RAX, RCX);
            self.set_if(flags, RAX);
        };
        match kind {
            OpKind::Add | OpKind::ExactAdd => self.add(RAX, RCX),
            OpKind::Subtract | OpKind::ExactSubtract => self.sub(RAX, RCX),
            OpKind::Multiply | OpKind::ExactMultiply => self.multiply(RAX, RCX),
            OpKind::And | OpKind::BitAnd => self.and(RAX, RCX),
            OpKind::Or | OpKind::BitOr => self.or(RAX, RCX),
            OpKind::BitXor => self.xor(RAX, RCX),
            OpKind::Mix => self.mix(RCX),
            OpKind::ToInt => {
                self.shl(RAX, 32);
                self.sar(RAX, 32);
            }
            OpKind::Min | OpKind::Max => {
                self.cmp(RAX, RCX);
                self.mov_if(if kind == OpKind::Min { GREATER } else { LESS }, RAX, RCX);
            }
            OpKind::AddDouble => doubles(Arithmetic::Add),
            OpKind::SubtractDouble => doubles(Arithmetic::Subtract),
            OpKind::MultiplyDouble => doubles(Arithmetic::Multiply),
            OpKind::DivideDouble => doubles(Arithmetic::Divide),
            OpKind::Average => {
                self.lea(RDX, Mem::item(RCX, RCX, 1));
                self.jump_if_none(RDX, odd);
                doubles(Arithmetic::Divide);
            }
            OpKind::Math(MathFunction::Sqrt) => {
                self.mov(RCX, RAX);
                doubles(Arithmetic::Root);
            }
            OpKind::Math(MathFunction::Abs) => {
                self.shl(RAX, 1);
                self.shr(RAX, 1);
            }
            OpKind::NegateDouble => {
                self.mov(RCX, (-1.0f64).to_bits() as i64);
                doubles(Arithmetic::Multiply);
            }
            OpKind::ToDouble => {
                self.long_to_double(a, RAX);
                self.out_of_vector(RAX, a);
            }
            OpKind::Equal | OpKind::Is => compare(EQUAL),
            OpKind::NotEqual => compare(!EQUAL),
            OpKind::Less => compare(LESS),
            OpKind::LessOrEqual => compare(!GREATER),
            OpKind::LessDouble | OpKind::LessOrEqualDouble => {
                to_vectors();
                self.cmp_doubles(b, a);
                self.set_if(if kind == OpKind::LessDouble { ABOVE } else { !BELOW }, RAX);
            }
            OpKind::Not => {
                self.test(RAX, RAX);
                self.set_if(ZERO, RAX);
            }
            OpKind::Copy | OpKind::WherePresent | OpKind::Coalesce => {}
            _ => self.jump(odd),
        }
        if matches!(kind, OpKind::ExactAdd | OpKind::ExactSubtract | OpKind::ExactMultiply) {
            self.jump_if(OVERFLOW, odd);
        }
    }

    /// As `word::double_rank`.
    pub fn rank_double(&self, word: Gpr, spare: Gpr) {
        self.mov(spare, word);
        self.sar(spare, 63);
        self.shr(spare, 1);
        self.xor(word, spare);
    }

    /// As `Order::rank`, of a value, into `RAX`.
    pub fn rank(&self, operand: &Operand, order: Order, scope: Scope<'_>, none: Label) {
        self.value(operand, scope, none);
        if order.double {
            self.to_vector(Xmm(0), RAX);
            self.clear_vector(Xmm(1));
            self.cmp_doubles(Xmm(0), Xmm(1));
            self.jump_if(UNORDERED, none);
            self.when_rarely(EQUAL, || self.mov(RAX, 0));
            self.rank_double(RAX, RCX);
        }
        if order.below {
            self.not(RAX);
        }
    }

    /// As `Order::limit`.
    pub fn limit(&self, operand: &Operand, order: Order, scope: Scope<'_>, none: Label) {
        self.rank(operand, order, scope, none);
        if order.strict {
            self.sub(RAX, 1);
            self.jump_if(OVERFLOW, none);
        }
    }

    /// Puts a field's rank in `RAX`.
    pub fn field_rank(&self, field: Reg, double: bool) {
        if !self.load_field(RAX, field) {
            self.mov(RAX, 0);
        }
        if double {
            self.rank_double(RAX, RCX);
        }
    }

    /// Leaves the flags saying `BELOW` just if the atom fails.
    pub fn test_atom(&self, atom: &Atom) {
        self.field_rank(atom.field, atom.double);
        match spans(&atom.ranges)[..] {
            [(low, span)] => {
                self.sub(RAX, self.constant(low));
                self.cmp(self.constant(span), RAX);
                return;
            }
            ref spans if spans.len() <= RANGES_MAX => {
                self.mov(RDX, -1);
                for &(low, span) in spans {
                    self.mov(RCX, RAX);
                    self.sub(RCX, self.constant(low));
                    self.cmp(self.constant(span), RCX);
                    self.sbb(RCX, RCX);
                    self.and(RDX, RCX);
                }
            }
            _ => {
                let [starts, ends] = [0, 1].map(|end| atom.ranges.iter().map(move |range| range[end]));
                let ends = self.search(starts.collect(), ends.map(|end| Word::Plain(end as u64)).collect());
                // Before the first range, the search also finds the first.
                self.cmp(RAX, ends);
                self.set_if(GREATER, RDX);
                self.cmp(RAX, self.constant(atom.ranges[0][0]));
                self.set_if(LESS, RCX);
                self.or(RDX, RCX);
            }
        }
        self.test_bit(RDX, 0);
    }

    /// Goes to `fails` unless the event passes a condition.
    pub fn require_condition(&self, network: &Network, condition: u32, cx: &Cx, fails: Label) {
        let table = &network.conditions[condition as usize];
        if condition >= network.classed {
            self.require_atoms(table.atoms.iter().map(|&atom| &network.atoms[atom as usize]), fails);
            self.require(table.test.as_ref(), Scope::of(cx, None), fails);
        } else if !table.always_holds() {
            self.test(CLASS, 1 << condition);
            self.jump_if(ZERO, fails);
        }
    }

    pub fn require_atoms<'n>(&self, atoms: impl Iterator<Item = &'n Atom>, fails: Label) {
        for atom in atoms {
            self.test_atom(atom);
            self.jump_if(BELOW, fails);
        }
    }

    /// Writes what must be done only while there is long text or a list.
    pub fn when_holding(&self, is_counted: bool, write: impl FnOnce()) {
        if is_counted {
            self.cmp(of_machine!(held), 0);
            self.when_rarely(!EQUAL, write);
        }
    }

    pub fn retain_env(&self, cx: &Cx, env: Env) {
        self.when_holding(!cx.rule.env.counted.is_empty(), || {
            self.help(&[self.rule(cx), env.address()], |aid, rule, env, _| {
                aid.machine.retain_env(&aid.cx(rule).rule.env, env as u32);
                Reply::default()
            });
        });
    }

    pub fn release_env(&self, cx: &Cx, env: Env) {
        self.when_holding(!cx.rule.env.counted.is_empty(), || {
            self.help(&[self.rule(cx), env.address()], |aid, rule, env, _| {
                aid.machine.release_env(&aid.cx(rule).rule.env, env as u32);
                Reply::default()
            });
        });
    }

    fn replace(&self, env: Env, slot: u32, is_counted: bool) {
        self.when_holding(is_counted, || {
            self.help(&[RAX.into(), env.address(), slot.into()], |aid, word, env, slot| {
                aid.machine.count_replacement(env as u32, slot as u32, word);
                Reply::of(Cell::of(word))
            });
        });
        self.mov(env.word(slot), RAX);
    }

    pub fn clear_slot(&self, env: Env, slot: u32, is_counted: bool) {
        let (byte, bit) = presence(env, slot);
        self.mov(RAX, 0);
        self.replace(env, slot, is_counted);
        self.and(byte, !bit & 0xFF);
    }

    pub fn capture<'c>(&self, cx: &Cx, captures: impl IntoIterator<Item = &'c Capture>, env: Env) {
        for capture in captures {
            self.block(|done| {
                let (null, (byte, bit)) = (self.label(), presence(env, capture.slot));
                self.value(&capture.value, Scope::of(cx, Some(env)), null);
                self.replace(env, capture.slot, capture.counted);
                // A whole word is written where it can be, since a later read of it would wait for a byte.
                if capture.slot < 31 {
                    self.or(env.word(0), 1 << capture.slot)
                } else {
                    self.or(byte, bit)
                }
                self.aside(null, || {
                    self.clear_slot(env, capture.slot, capture.counted);
                    self.jump(done);
                });
            });
        }
    }

    /// Makes fresh words, 64 at most, the environment of a match that starts with this event.
    pub fn open_env(&self, cx: &Cx, captures: &[Capture], env: Env) {
        let copied = |capture: &Capture| self.as_field(&capture.value);
        let mut presence = 0u64;
        for (slot, reg) in captures.iter().filter_map(|capture| Some((capture.slot, copied(capture)?))) {
            self.load_field(RAX, reg);
            self.mov(env.word(slot), RAX);
            presence |= 1 << slot;
        }
        match i32::try_from(presence) {
            Ok(small) => self.mov(env.word(0), small),
            Err(_) => self.copy(env.word(0), presence as i64),
        }
        self.copy(env.word(crate::tables::BIRTH), of_machine!(step));
        if !matches!(self.event, Event::InRecord(_)) {
            self.retain_env(cx, env);
        }
        self.capture(cx, captures.iter().filter(|capture| copied(capture).is_none()), env);
    }
}

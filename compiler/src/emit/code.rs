//! Terms to register code. A term that is used twice is worked out once.

use std::collections::HashMap;

use followby_kernel::tables::{CausalOp, Op, OpKind, Operand, Reg, Typed};

use super::Emitter;
use crate::term::{Kind, LONG, TagId, Term};

#[derive(Default)]
struct Code {
    /// The type of the current event, whose fields the code may read.
    event_type: Option<u32>,
    ops: Vec<Op>,
    temporaries: usize,
    known: HashMap<Term, Reg>,
    /// The keys of `known`, in the order that they came.
    learned: Vec<Term>,
}

impl Code {
    fn push(&mut self, kind: OpKind, to: Reg, a: Reg, b: Reg) -> Reg {
        self.ops.push(Op { kind, to, a, b });
        to
    }

    fn learn(&mut self, term: Term, reg: Reg) -> Reg {
        self.known.insert(term, reg);
        self.learned.push(term);
        reg
    }
}

impl Emitter<'_> {
    pub(super) fn operand(&mut self, term: Term, event_type: Option<u32>) -> Operand {
        let mut code = Code { event_type, ..Code::default() };
        let result = self.reg(term, &mut code);
        match code.ops[..] {
            [] => Operand::Reg(result),
            [Op { kind: OpKind::Slot, a: slot, .. }] => Operand::Slot(slot),
            _ => Operand::Code { ops: code.ops.into(), result },
        }
    }

    pub(super) fn typed(&mut self, term: Term, event_type: Option<u32>) -> Typed {
        Typed { value: self.operand(term, event_type), counted: self.terms.is_counted(term) }
    }

    pub(super) fn all_typed(&mut self, terms: &[Term]) -> Vec<Typed> {
        terms.iter().map(|&term| self.typed(term, None)).collect()
    }

    pub(super) fn all_tests(&mut self, tests: Vec<Term>) -> Option<Operand> {
        self.terms.all(tests).map(|test| self.operand(test, None))
    }

    fn temporary(&mut self, code: &mut Code) -> Reg {
        code.temporaries += 1;
        self.registers.temporary(self.depth, code.temporaries - 1)
    }

    fn compute(&mut self, kind: OpKind, a: Reg, b: Reg, code: &mut Code) -> Reg {
        let to = self.temporary(code);
        code.push(kind, to, a, b)
    }

    fn reg(&mut self, term: Term, code: &mut Code) -> Reg {
        if let Some(&reg) = code.known.get(&term) {
            return reg;
        }
        if let Some(term) = self.query.and_then(|query| self.of_shared_fields(query, term)) {
            return self.reg(term, code);
        }
        if let Some(reg) = self.query.and_then(|query| self.loaded_reg(query, term)) {
            return reg;
        }
        let reg = match *self.terms.kind(term) {
            Kind::Null | Kind::Word(_) | Kind::LongText(_) | Kind::Local(_) => {
                self.registers.constant(self.terms, term)
            }
            Kind::Field(field) => {
                code.event_type.into_iter().for_each(|event_type| self.networks.read(event_type, field));
                field
            }
            Kind::Register(reg) => reg,
            Kind::Reading(kind) => self.compute(kind, 0, 0, code),
            Kind::Tagged { tag, value } => {
                let slot = self.slots.value(tag, value, self.terms);
                self.compute(OpKind::Slot, slot, 0, code)
            }
            Kind::List { tag, depth } => {
                let slot = self.slots.list(tag, depth);
                self.compute(OpKind::Slot, slot, 0, code)
            }
            Kind::Item { tag, element, value } => {
                let (element, slot) = (self.reg(element, code), self.slots.item(tag, value, self.terms));
                self.compute(OpKind::ItemSlot, element, slot, code)
            }
            Kind::Lookup { index, ref passes, .. } => self.look_up(index, &passes.clone(), code),
            Kind::Prior { .. } => unreachable!("only a query has `prior`, which is one of its columns"),
            Kind::Op(kind, a, b) => {
                let (a, b) = (self.reg(a, code), self.reg(b, code));
                self.compute(kind, a, b, code)
            }
            Kind::Chain(kind, ref terms) => self.chain(kind, &terms.clone(), code),
            Kind::Call(kind, ref terms) => self.call(kind, &terms.clone(), code),
            Kind::Packed { tag, list, ref fields } => {
                let kind = match self.terms.ty(term) {
                    LONG => OpKind::Causal(CausalOp::BundleList),
                    _ => OpKind::PackList(self.rule.tags[tag as usize].event_type),
                };
                self.pack(kind, tag, list, &fields.clone(), code)
            }
            Kind::Choose { ref arms, otherwise } => self.choose(&arms.clone(), otherwise, code),
            Kind::Fold { list, element, result, first, next } => self.fold([list, element, result, first, next], code),
        };
        code.learn(term, reg)
    }

    fn look_up(&mut self, index: u32, passes: &[(Reg, Term)], code: &mut Code) -> Reg {
        let values: Vec<Reg> = passes.iter().map(|&(_, term)| self.reg(term, code)).collect();
        for (&(to, term), value) in passes.iter().zip(values) {
            code.push(OpKind::Pass { counted: self.terms.is_counted(term) }, to, value, value);
        }
        self.compute(OpKind::Lookup, self.last_id, index, code)
    }

    fn chain(&mut self, kind: OpKind, terms: &[Term], code: &mut Code) -> Reg {
        let (first, to) = (self.reg(terms[0], code), self.temporary(code));
        terms[1..].iter().fold(first, |so_far, &term| {
            let next = self.reg(term, code);
            code.push(kind, to, so_far, next)
        })
    }

    fn call(&mut self, kind: OpKind, terms: &[Term], code: &mut Code) -> Reg {
        let arguments: Vec<Reg> = terms.iter().map(|&term| self.reg(term, code)).collect();
        let to = self.compute(kind, 0, arguments.len() as u32, code);
        code.ops.extend(arguments.into_iter().map(|a| Op { kind: OpKind::Argument, to: 0, a, b: 0 }));
        to
    }

    fn pack(&mut self, kind: OpKind, tag: TagId, list: Term, fields: &[Term], code: &mut Code) -> Reg {
        let list = self.reg(list, code);
        let to = self.compute(kind, list, fields.len() as u32, code);
        for &field in fields {
            code.push(OpKind::Argument, 0, self.slots.item(tag, field, self.terms), 0);
        }
        to
    }

    /// Every op is total, so all arms are worked out, with no branch, and the first true one is copied last.
    fn choose(&mut self, arms: &[[Term; 2]], otherwise: Term, code: &mut Code) -> Reg {
        let otherwise = self.reg(otherwise, code);
        let to = self.compute(OpKind::Copy, otherwise, otherwise, code);
        for &[test, value] in arms.iter().rev() {
            let (test, value) = (self.reg(test, code), self.reg(value, code));
            code.push(OpKind::CopyIf, to, value, test);
        }
        to
    }

    fn fold(&mut self, [list, element, result, first, next]: [Term; 5], code: &mut Code) -> Reg {
        let (list, first) = (self.reg(list, code), self.reg(first, code));
        let to = self.compute(OpKind::Copy, first, first, code);
        let (header, learned) = (code.ops.len(), code.learned.len());
        let element_reg = self.compute(OpKind::ForEach, list, 0, code);
        code.learn(element, element_reg);
        code.learn(result, to);
        let next = self.reg(next, code);
        code.push(OpKind::Copy, to, next, next);
        code.ops[header].b = (code.ops.len() - header - 1) as u32;
        // The body may not run at all, so nothing after it can use its values.
        code.learned.split_off(learned).iter().for_each(|term| _ = code.known.remove(term));
        to
    }
}

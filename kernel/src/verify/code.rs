//! Follows the kinds of values through register code.
//!
//! Code reads only what its scope has and what it has itself written, so it never meets a reference that has been let
//! go. A loop is a fold: of the temporaries from before it, it writes just one, with its last op.

use super::registers::{Registers, Written};
use super::slots::{Env, Kind};
use super::{Verdict, item, require};
use crate::schema::Type;
use crate::tables::{CausalOp, EventTable, FIRST_GLOBAL, Load, Op, OpKind, Operand, Reg};

/// An aggregate, and the lambdas that may nest in it.
const LOOPS_MAX: usize = 5;

/// What is at hand when a value is worked out.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    pub event: Option<&'a EventTable>,
    pub env: Option<&'a Env<'a>>,
    /// The rule whose `prev` values are loaded.
    pub history: Option<u32>,
}

impl<'a> Scope<'a> {
    pub fn of_event(event: &'a EventTable) -> Self {
        Self { event: Some(event), ..Self::default() }
    }

    pub fn env(self) -> Verdict<&'a Env<'a>> {
        self.env.ok_or("code reads a slot where there is no partial match")
    }

    fn field(self, field: u32) -> Verdict<Kind> {
        let EventTable { schema, network, .. } = self.event.ok_or("code reads a field where there is no event")?;
        let is_loaded =
            network.fields.binary_search(&field).is_ok() && network.tested_only.binary_search(&field).is_err();
        require(is_loaded, "code reads a field that isn't loaded")?;
        Ok(Kind::text_if(schema.fields[field as usize].ty.is_counted()))
    }
}

impl Registers {
    pub fn operand(&mut self, operand: &Operand, scope: Scope<'_>) -> Verdict<Kind> {
        match operand {
            Operand::Reg(reg) => self.kind(*reg, scope),
            Operand::Slot(slot) => scope.env()?.kind(*slot),
            Operand::Code { ops, result } => self.scoped(|registers| {
                // The machine may take a lone op's value for the result, and never write it.
                require(ops.len() != 1 || ops[0].to == *result, "an op's value is not its code's result")?;
                registers.code(ops, scope, 0)?;
                registers.kind(*result, scope)
            }),
        }
    }

    fn kind(&mut self, reg: Reg, scope: Scope<'_>) -> Verdict<Kind> {
        if reg < FIRST_GLOBAL { scope.field(reg) } else { self.read(reg, scope.history) }
    }

    fn code(&mut self, mut code: &[Op], scope: Scope<'_>, loops: usize) -> Verdict {
        while let Some(op) = code.split_off_first() {
            if op.kind == OpKind::ForEach {
                let body = code.split_off(..op.b as usize).ok_or("a loop runs past the end of its code")?;
                self.fold(op, body, scope, loops)?;
            } else if let OpKind::Builtin(_) | OpKind::Function(_) | OpKind::PackList(_) = op.kind {
                let arguments = code.split_off(..op.b as usize).ok_or("a call runs past the end of its code")?;
                let kind = match op.kind {
                    OpKind::PackList(event_type) => self.pack_list(op.a, event_type, arguments, scope)?,
                    callee => self.call(callee, arguments, scope)?,
                };
                self.assign(op.to, kind, loops)?;
            } else if let OpKind::Causal(kind @ (CausalOp::Bundle | CausalOp::BundleList)) = op.kind {
                let arguments = code.split_off(..op.b as usize).ok_or("a call runs past the end of its code")?;
                self.bundle(kind, op.a, arguments, scope)?;
                self.assign(op.to, Kind::Word, loops)?;
            } else if let OpKind::Pass { counted } = op.kind {
                self.load(Load { reg: op.to, counted })?;
                let kind = self.kind(op.a, scope)?;
                if counted {
                    kind.must_be_text()?
                }
            } else {
                let kind = self.result(op, scope)?;
                self.assign(op.to, kind, loops)?;
            }
        }
        Ok(())
    }

    fn call(&mut self, callee: OpKind, arguments: &[Op], scope: Scope<'_>) -> Verdict<Kind> {
        const MISFIT: &str = "a call doesn't fit its function";
        let (parameters, result): (Vec<Type>, Type) = match callee {
            OpKind::Builtin(function) => function.signature(|parameters, result| (parameters.to_vec(), result)),
            OpKind::Function(function) => {
                let signature = item(&self.signatures, function, "code calls a function that it doesn't list")?;
                require(signature.state_words.is_none(), MISFIT)?;
                (signature.parameters.clone(), signature.result)
            }
            _ => return Err(MISFIT),
        };
        require(arguments.len() == parameters.len(), MISFIT)?;
        for (argument, ty) in arguments.iter().zip(parameters) {
            require(argument.kind == OpKind::Argument, MISFIT)?;
            let kind = self.kind(argument.a, scope)?;
            if ty.is_counted() {
                kind.must_be_text()?;
            }
        }
        Ok(Kind::text_if(result.is_counted()))
    }

    fn pack_list(&mut self, list: Reg, event_type: u32, slots: &[Op], scope: Scope<'_>) -> Verdict<Kind> {
        const MISFIT: &str = "a list doesn't fit the array that it is packed into";
        let element = self.kind(list, scope)?.element()?;
        let fields = item(&self.counted_fields, event_type, MISFIT)?;
        require(slots.len() == fields.len(), MISFIT)?;
        for (slot, &is_counted) in slots.iter().zip(fields) {
            require(slot.kind == OpKind::Argument, MISFIT)?;
            let kind = scope.env()?.item_kind(element, slot.a)?;
            if is_counted {
                kind.must_be_text()?;
            }
        }
        Ok(Kind::Text)
    }

    fn bundle(&mut self, kind: CausalOp, list: Reg, arguments: &[Op], scope: Scope<'_>) -> Verdict {
        match (kind, arguments) {
            (CausalOp::Bundle, _) => arguments.iter().try_for_each(|argument| self.kind(argument.a, scope).map(drop)),
            (_, [slot]) => scope.env()?.item_kind(self.kind(list, scope)?.element()?, slot.a).map(drop),
            _ => Err("a bundle of a list needs one slot"),
        }
    }

    fn assign(&mut self, reg: Reg, kind: Kind, loops: usize) -> Verdict {
        let is_own = self.written(reg)?.is_none_or(|written| written.loops == loops);
        require(is_own, "a loop overwrites a value from before it")?;
        self.write(reg, Written { kind, loops })
    }

    fn fold(&mut self, header: &Op, body: &[Op], scope: Scope<'_>, loops: usize) -> Verdict {
        const NO_FOLD: &str = "a loop is not a fold";
        require(loops < LOOPS_MAX, "its loops nest deeper than the limit")?;
        let element = self.kind(header.a, scope)?.element()?;
        let [steps @ .., last @ Op { kind: OpKind::Copy, .. }] = body else { return Err(NO_FOLD) };
        let mut so_far = self.written(last.to)?.ok_or(NO_FOLD)?.kind;
        // The first round may widen the result's kind, as from null to text. The second must leave it be.
        for _ in 0..2 {
            let next = self.scoped(|registers| {
                registers.assign(header.to, element, loops + 1)?;
                registers.code(steps, scope, loops + 1)?;
                registers.result(last, scope)
            })?;
            let widened = so_far.or(next);
            self.assign(last.to, widened, loops)?;
            if std::mem::replace(&mut so_far, widened) == widened {
                return Ok(());
            }
        }
        Err("a loop's result keeps changing its kind")
    }

    fn result(&mut self, op: &Op, scope: Scope<'_>) -> Verdict<Kind> {
        match op.kind {
            OpKind::Slot => return scope.env()?.kind(op.a),
            OpKind::Lookup => {
                const NO_LOOKUP: &str = "code names a lookup that it can't have";
                let &(depth, counted) = item(item(&self.lookups, op.a, NO_LOOKUP)?, op.b, NO_LOOKUP)?;
                return require(depth > self.depth, NO_LOOKUP).map(|()| Kind::text_if(counted));
            }
            OpKind::ItemSlot => {
                let element = self.kind(op.a, scope)?;
                return if element == Kind::Null { Ok(element) } else { scope.env()?.item_kind(element, op.b) };
            }
            OpKind::Causal(CausalOp::Leads) => {}
            OpKind::NowMillis | OpKind::NowNanos | OpKind::EventId | OpKind::Causal(_) => {
                return require([op.a, op.b] == [0; 2], "an op that takes no operand has one").map(|()| Kind::Word);
            }
            _ => {}
        }
        let (a, b) = (self.kind(op.a, scope)?, self.kind(op.b, scope)?);
        match op.kind {
            OpKind::Copy => Ok(a),
            OpKind::CopyIf => Ok(a.or(self.kind(op.to, scope)?)),
            OpKind::Coalesce => Ok(a.or(b)),
            OpKind::ListLen => a.element().and(Ok(Kind::Word)),
            OpKind::ListItem => a.element(),
            OpKind::Concat => a.or(b).must_be_text().and(Ok(Kind::Text)),
            OpKind::LessText | OpKind::LessOrEqualText | OpKind::Like { .. } | OpKind::TextHash => {
                a.or(b).must_be_text().and(Ok(Kind::Word))
            }
            OpKind::Regexp(regexp) => {
                require((regexp as usize) < self.regexps, "code names a regular expression that it doesn't have")?;
                a.or(b).must_be_text().and(Ok(Kind::Word))
            }
            OpKind::Is | OpKind::And | OpKind::Or | OpKind::Average | OpKind::Causal(_) => Ok(Kind::Word),
            kind => require(kind.is_plain(), "it has an op of no known kind").map(|()| Kind::Word),
        }
    }
}

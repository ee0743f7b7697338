//! A value against several: `any`, `some` and `all`, and `in` an array.

use followby_kernel::Type;
use followby_kernel::tables::{Builtin, OpKind};

use super::names::Meaning;
use super::properties::Items;
use super::{Checked, Checker};
use crate::syntax::ast::{BinaryOp, Expr, ExprKind};
use crate::term::{BOOL, INT, Kind, Term, Ty};

/// Whether it is only names and dots, and so costs nothing to check twice.
fn is_path(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Member { base, .. } => is_path(base),
        kind => matches!(kind, ExprKind::Name(_)),
    }
}

impl Checker<'_> {
    pub(super) fn quantified(&mut self, op: BinaryOp, value: &Expr, items: &[Expr], all: bool) -> Checked<Term> {
        if let (BinaryOp::Equal, false) | (BinaryOp::NotEqual, true) = (op, all) {
            return self.membership(value, items, all);
        }
        let is_equality = matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
        let operand = |expr: &Expr| Ok((if is_equality { self.value(expr) } else { self.ordered(expr) }?, expr.span));
        let values = std::iter::once(value).chain(items).map(operand).collect::<Checked<Vec<_>>>()?;
        let (terms, _) = self.unify(&values)?;
        let compare = |(&term, item): (&Term, &Expr)| self.apply(op, [(terms[0], value.span), (term, item.span)]);
        let mut tests: Vec<Term> = terms[1..].iter().zip(items).map(compare).collect::<Checked<_>>()?;
        if all && !is_equality {
            // As in Esper, the first test that isn't true is the answer, even a null before a false.
            let yes = self.terms.truth(true);
            let arm = |test: Term| {
                let is_true = self.terms.op(OpKind::Is, test, yes, BOOL);
                [self.terms.not(is_true), test]
            };
            let arms = tests.into_iter().map(arm).collect();
            return Ok(self.terms.add(Kind::Choose { arms, otherwise: yes }, BOOL));
        }
        let joined = self.terms.chain(if all { OpKind::And } else { OpKind::Or }, tests.clone(), BOOL);
        if is_equality {
            return Ok(joined);
        }
        // As in Esper, an order with `any` passes over nulls, unless there is nothing else.
        tests.insert(0, joined);
        Ok(self.terms.chain(OpKind::Coalesce, tests, BOOL))
    }

    /// `value in (array)`, if the one item is an array of plain values.
    pub(super) fn in_array(&mut self, value: &Expr, items: &[Expr]) -> Checked<Option<Term>> {
        let (Some(item), 1) = (items.first().filter(|item| is_path(item)), items.len()) else { return Ok(None) };
        let Meaning::Array { array, items: Items::Values(ty) } = self.meaning(item)? else { return Ok(None) };
        let values = [(self.terms.null(Ty::Value(ty)), item.span), (self.value(value)?, value.span)];
        let (terms, ty) = self.unify(&values)?;
        let ty = if let Ty::Value(ty) = ty { ty } else { Type::Object };
        let (size, zero) = (self.terms.builtin(Builtin::Size, &[array]), self.terms.whole(0, INT));
        let (has_elements, no) = (self.less(zero, size, false), self.terms.truth(false));
        let holds = self.terms.builtin(Builtin::Holds(ty), &[array, terms[1]]);
        Ok(Some(self.terms.choose(has_elements, holds, no)))
    }
}

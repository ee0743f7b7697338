//! Order, `in`, `between` and `like`.

use followby_kernel::tables::OpKind;

use super::{Checked, Checker};
use crate::syntax::ast::Expr;
use crate::term::{BOOL, DOUBLE, TEXT, Term};

impl Checker<'_> {
    /// Compares two values of one type.
    pub(super) fn less(&mut self, a: Term, b: Term, or_equal: bool) -> Term {
        let ops = match self.terms.ty(a) {
            DOUBLE => [OpKind::LessDouble, OpKind::LessOrEqualDouble],
            TEXT => [OpKind::LessText, OpKind::LessOrEqualText],
            _ => [OpKind::Less, OpKind::LessOrEqual],
        };
        self.terms.op(ops[usize::from(or_equal)], a, b, BOOL)
    }

    fn negated_if(&mut self, test: Term, negated: bool) -> Term {
        if negated { self.terms.not(test) } else { test }
    }

    pub(super) fn membership(&mut self, value: &Expr, items: &[Expr], negated: bool) -> Checked<Term> {
        if let Some(found) = self.in_array(value, items)? {
            return Ok(self.negated_if(found, negated));
        }
        let values = self.values(std::iter::once(value).chain(items))?;
        let (terms, _) = self.unify(&values)?;
        let mut tests: Vec<Term> =
            terms[1..].iter().map(|&item| self.terms.op(OpKind::Equal, terms[0], item, BOOL)).collect();
        if tests.is_empty() {
            tests.push(self.terms.truth(false));
        }
        let any = self.terms.chain(OpKind::Or, tests, BOOL);
        Ok(self.negated_if(any, negated))
    }

    /// As in Esper, the ends may come in either order, and the answer is never null.
    pub(super) fn range(&mut self, exprs: [&Expr; 3], includes: [bool; 2], negated: bool) -> Checked<Term> {
        let values = exprs.iter().map(|expr| Ok((self.ordered(expr)?, expr.span))).collect::<Checked<Vec<_>>>()?;
        let (terms, _) = self.unify(&values)?;
        let (value, first, second) = (terms[0], terms[1], terms[2]);
        let reversed = self.less(second, first, false);
        let (low, high) = match self.terms.word(reversed) {
            Some(0) => (first, second),
            Some(_) => (second, first),
            None => (self.terms.choose(reversed, second, first), self.terms.choose(reversed, first, second)),
        };
        let ends = vec![self.less(low, value, includes[0]), self.less(value, high, includes[1])];
        let inside = self.terms.chain(OpKind::And, ends, BOOL);
        let inside = self.terms.or_false(inside);
        if !negated {
            return Ok(inside);
        }
        let outside = vec![self.terms.is_present(value), self.terms.not(inside)];
        Ok(self.terms.chain(OpKind::And, outside, BOOL))
    }

    pub(super) fn like(&mut self, value: &Expr, pattern: &Expr, escape: Option<char>, negated: bool) -> Checked<Term> {
        let value = self.typed(value, &[TEXT], "`like` matches text")?;
        let pattern = self.typed(pattern, &[TEXT], "the pattern of `like` is text")?;
        let test = self.terms.op(OpKind::Like { escape: escape.or(Some('\\')) }, value, pattern, BOOL);
        Ok(self.negated_if(test, negated))
    }
}

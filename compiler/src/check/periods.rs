//! Periods of time, which the kernel takes in whole nanoseconds.

use followby_kernel::tables::OpKind;

use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Expr, ExprKind};
use crate::term::{DOUBLE, LONG, Term};

const SECOND: i64 = 1_000_000_000;

impl Checker<'_> {
    /// A plain number counts seconds.
    pub(super) fn period(&mut self, expr: &Expr) -> Checked<Term> {
        let parts = match &expr.kind {
            ExprKind::Period(parts) => {
                parts.iter().map(|(amount, unit)| self.nanoseconds(amount, *unit)).collect::<Checked<_>>()?
            }
            _ => vec![self.nanoseconds(expr, SECOND)?],
        };
        let period = self.terms.chain(OpKind::SaturatingAdd, parts, LONG);
        Ok(self.placed(period, expr))
    }

    fn nanoseconds(&mut self, amount: &Expr, unit: i64) -> Checked<Term> {
        let amount = self.number(amount)?;
        if self.terms.ty(amount) != DOUBLE {
            let unit = self.terms.whole(unit, LONG);
            return Ok(self.terms.op(OpKind::SaturatingMultiply, amount, unit, LONG));
        }
        let unit = self.terms.double(unit as f64);
        let scaled = self.terms.op(OpKind::MultiplyDouble, amount, unit, DOUBLE);
        Ok(self.terms.unary(OpKind::Round, scaled, LONG))
    }

    /// As a value, a period is its seconds.
    pub(super) fn period_in_seconds(&mut self, expr: &Expr) -> Checked<Term> {
        let nanoseconds = self.period(expr)?;
        let (nanoseconds, second) = (self.terms.widen(nanoseconds, DOUBLE), self.terms.double(SECOND as f64));
        Ok(self.terms.op(OpKind::DivideDouble, nanoseconds, second, DOUBLE))
    }

    /// The value of a term that must be a constant above zero.
    pub(super) fn positive_constant(&self, term: Term, expr: &Expr, what: &str) -> Checked<i64> {
        match self.terms.word(term).map(|word| word as i64) {
            Some(value) if value > 0 => Ok(value),
            Some(_) => Err(Diagnostic::error(format!("{what} must be more than zero"), expr.span)),
            None => Err(Diagnostic::error(format!("{what} must be a constant"), expr.span)),
        }
    }
}

//! Literals, arithmetic, logic and `case`.

use followby_kernel::tables::OpKind;

use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind, Span};
use crate::term::{BOOL, DOUBLE, INT, Kind, LONG, OBJECT, TEXT, Term, Ty};

impl Checker<'_> {
    pub(super) fn operation(&mut self, expr: &Expr) -> Checked<Term> {
        match &expr.kind {
            ExprKind::Null => Ok(self.terms.null(Ty::Null)),
            ExprKind::Bool(value) => Ok(self.terms.truth(*value)),
            ExprKind::Int(value) => Ok(self.terms.whole((*value).into(), INT)),
            ExprKind::Long(value) => Ok(self.terms.whole(*value, LONG)),
            ExprKind::Double(value) => Ok(self.terms.double(*value)),
            ExprKind::Text(text) => Ok(self.terms.text(text)),
            ExprKind::Period(_) => self.period_in_seconds(expr),
            ExprKind::Negate(operand) => self.negate(operand),
            ExprKind::Not(operand) => self.test(operand).map(|test| self.terms.not(test)),
            ExprKind::And(tests) => self.connect(OpKind::And, tests),
            ExprKind::Or(tests) => self.connect(OpKind::Or, tests),
            ExprKind::Binary { op, left, right } => self.binary(*op, left, right),
            ExprKind::In { value, items, negated }
                if let [Expr { kind: ExprKind::Subquery(select), .. }] = &items[..] =>
            {
                self.compare_with_subquery(
                    if *negated { BinaryOp::NotEqual } else { BinaryOp::Equal },
                    value,
                    select,
                    *negated,
                )
            }
            ExprKind::Quantified { op, value, items, all }
                if let [Expr { kind: ExprKind::Subquery(select), .. }] = &items[..] =>
            {
                self.compare_with_subquery(*op, value, select, *all)
            }
            ExprKind::Distinct(_) | ExprKind::Filter(_) => {
                Err(Diagnostic::error("`distinct` and `filter:` belong in an aggregate over a stream", expr.span))
            }
            ExprKind::In { value, items, negated } => self.membership(value, items, *negated),
            ExprKind::Range { value, low, high, includes, negated } => {
                self.range([value, low, high], *includes, *negated)
            }
            ExprKind::Like { value, pattern, escape, negated } => self.like(value, pattern, *escape, *negated),
            ExprKind::Case { subject, arms, otherwise } => self.case(subject.as_deref(), arms, otherwise.as_deref()),
            ExprKind::Cast { value, ty } => self.value(value).and_then(|term| self.convert(term, *ty, expr.span)),
            ExprKind::Regexp { value, pattern, negated } => self.regexp(value, pattern, *negated),
            ExprKind::Quantified { op, value, items, all } => self.quantified(*op, value, items, *all),
            ExprKind::Star => Err(Diagnostic::error("`*` is not a value", expr.span)),
            ExprKind::Lambda { .. } => {
                Err(Diagnostic::error("a lambda belongs in a method of a list, such as `sumOf`", expr.span))
            }
            ExprKind::Name(_)
            | ExprKind::Member { .. }
            | ExprKind::Index { .. }
            | ExprKind::Call { .. }
            | ExprKind::Subquery(_)
            | ExprKind::Dynamic(_) => self.value(expr),
        }
    }

    fn connect(&mut self, op: OpKind, tests: &[Expr]) -> Checked<Term> {
        let tests = tests.iter().map(|test| self.test(test)).collect::<Checked<_>>()?;
        Ok(self.terms.chain(op, tests, BOOL))
    }

    /// Applies the op for whole numbers or the one for doubles. An `int` wraps at 32 bits.
    pub(super) fn arithmetic(&mut self, [whole, double]: [OpKind; 2], a: Term, b: Term) -> Term {
        match self.terms.ty(a) {
            DOUBLE => self.terms.op(double, a, b, DOUBLE),
            LONG => self.terms.op(whole, a, b, LONG),
            _ => {
                let wide = self.terms.op(whole, a, b, LONG);
                self.terms.unary(OpKind::ToInt, wide, INT)
            }
        }
    }

    fn negate(&mut self, operand: &Expr) -> Checked<Term> {
        let term = self.number(operand)?;
        if self.terms.ty(term) == DOUBLE {
            return Ok(self.terms.unary(OpKind::NegateDouble, term, DOUBLE));
        }
        let zero = self.terms.whole(0, self.terms.ty(term));
        Ok(self.arithmetic([OpKind::Subtract, OpKind::SubtractDouble], zero, term))
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> Checked<Term> {
        use BinaryOp::*;
        let mut operand = |expr: &Expr| match op {
            Add | Subtract | Multiply | Divide | Remainder => self.number(expr),
            BitAnd | BitOr | BitXor => self.typed(expr, &[INT, LONG, BOOL], "a bit operator needs whole numbers"),
            Concat => self.typed(expr, &[TEXT], "`||` joins text"),
            Less | LessOrEqual | Greater | GreaterOrEqual => self.ordered(expr),
            Is | IsNot if matches!(right.kind, ExprKind::Null) => {
                self.meaning(expr).map(|meaning| self.presence(meaning))
            }
            Equal | NotEqual | Is | IsNot => self.value(expr),
        };
        let values = [(operand(left)?, left.span), (operand(right)?, right.span)];
        self.apply(op, values)
    }

    pub(super) fn ordered(&mut self, expr: &Expr) -> Checked<Term> {
        let term = self.value(expr)?;
        if self.terms.ty(term) == OBJECT {
            Err(Diagnostic::error("an object has no order", expr.span).help("`cast` it to a number or to `string`"))
        } else if self.terms.ty(term) == BOOL {
            Err(Diagnostic::error("true and false have no order", expr.span))
        } else {
            Ok(term)
        }
    }

    pub(super) fn apply(&mut self, op: BinaryOp, values: [(Term, Span); 2]) -> Checked<Term> {
        let (terms, ty) = self.unify(&values)?;
        let (a, b) = (terms[0], terms[1]);
        if ty != OBJECT
            && values.iter().any(|&(term, _)| self.terms.ty(term) == OBJECT)
            && matches!(op, BinaryOp::Equal | BinaryOp::NotEqual)
        {
            let equal = self.object_equals(values.map(|(term, _)| term), [a, b]);
            return Ok(if op == BinaryOp::Equal { equal } else { self.terms.not(equal) });
        }
        Ok(match op {
            BinaryOp::Add => self.arithmetic([OpKind::Add, OpKind::AddDouble], a, b),
            BinaryOp::Subtract => self.arithmetic([OpKind::Subtract, OpKind::SubtractDouble], a, b),
            BinaryOp::Multiply => self.arithmetic([OpKind::Multiply, OpKind::MultiplyDouble], a, b),
            BinaryOp::Remainder => self.arithmetic([OpKind::Remainder, OpKind::RemainderDouble], a, b),
            BinaryOp::Divide => {
                let [a, b] = [a, b].map(|term| self.terms.widen(term, DOUBLE));
                self.terms.op(OpKind::DivideDouble, a, b, DOUBLE)
            }
            BinaryOp::Concat => self.terms.op(OpKind::Concat, a, b, TEXT),
            BinaryOp::BitAnd => self.terms.op(OpKind::BitAnd, a, b, ty),
            BinaryOp::BitOr => self.terms.op(OpKind::BitOr, a, b, ty),
            BinaryOp::BitXor => self.terms.op(OpKind::BitXor, a, b, ty),
            BinaryOp::Equal => self.terms.op(OpKind::Equal, a, b, BOOL),
            BinaryOp::NotEqual => self.terms.op(OpKind::NotEqual, a, b, BOOL),
            BinaryOp::Is => self.terms.op(OpKind::Is, a, b, BOOL),
            BinaryOp::IsNot => {
                let is = self.terms.op(OpKind::Is, a, b, BOOL);
                self.terms.not(is)
            }
            BinaryOp::Less => self.less(a, b, false),
            BinaryOp::LessOrEqual => self.less(a, b, true),
            BinaryOp::Greater => self.less(b, a, false),
            BinaryOp::GreaterOrEqual => self.less(b, a, true),
        })
    }

    /// An object of another type than the value unpacks to null, but is just unequal to it.
    fn object_equals(&mut self, written: [Term; 2], [a, b]: [Term; 2]) -> Term {
        let [first, second] = written.map(|term| self.terms.op(OpKind::NotEqual, term, term, BOOL));
        let (equal, no) =
            (self.terms.op(OpKind::Equal, a, b, BOOL), self.terms.op(OpKind::BitAnd, first, second, BOOL));
        self.terms.op(OpKind::Coalesce, equal, no, BOOL)
    }

    fn case(&mut self, subject: Option<&Expr>, arms: &[(Expr, Expr)], otherwise: Option<&Expr>) -> Checked<Term> {
        let whens = arms.iter().map(|(when, _)| when);
        let tests: Vec<Term> = match subject {
            None => whens.map(|when| self.test(when)).collect::<Checked<_>>()?,
            Some(subject) => {
                let values = self.values(std::iter::once(subject).chain(whens))?;
                let (terms, _) = self.unify(&values)?;
                terms[1..].iter().map(|&when| self.terms.op(OpKind::Is, terms[0], when, BOOL)).collect()
            }
        };
        let values = self.values(arms.iter().map(|(_, then)| then).chain(otherwise))?;
        let (values, ty) = self.unify(&values)?;
        let otherwise = values.get(arms.len()).copied().unwrap_or_else(|| self.terms.null(ty));
        let arms = tests.into_iter().zip(values).map(|(test, value)| [test, value]).collect();
        Ok(self.terms.add(Kind::Choose { arms, otherwise }, ty))
    }
}

//! Operators, and the rules of types: numbers widen from `int` to `long` to `double`, and nothing else converts.

use followby_kernel::Type;
use followby_kernel::tables::OpKind;

use super::names::Meaning;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind, Span};
use crate::term::{BOOL, DOUBLE, INT, Kind, LONG, TEXT, Term, Ty};

pub fn describe(ty: Ty) -> String {
    match ty {
        Ty::Value(Type::Int) => "an `int`".to_owned(),
        Ty::Value(ty) => format!("a `{ty}`"),
        Ty::Null => "null".to_owned(),
        Ty::List => "a list".to_owned(),
        Ty::Element => "an event".to_owned(),
    }
}

/// The type that both can take.
fn common(a: Ty, b: Ty) -> Option<Ty> {
    match (a, b) {
        _ if a == b => Some(a),
        (Ty::Null, other) | (other, Ty::Null) => Some(other),
        (INT | LONG, DOUBLE) | (DOUBLE, INT | LONG) => Some(DOUBLE),
        (INT, LONG) | (LONG, INT) => Some(LONG),
        _ => None,
    }
}

impl Checker<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Checked<Term> {
        match self.meaning(expr)? {
            Meaning::Value(term) => Ok(term),
            other => Err(self.not_a_value(other, expr.span)),
        }
    }

    pub(super) fn not_a_value(&self, meaning: Meaning, span: Span) -> Diagnostic {
        let text = span.text(self.source);
        match meaning {
            Meaning::Event(event) => {
                let field = self.catalog.schema(event.event_type).fields.first().map_or("field", |field| &field.name);
                Diagnostic::error("a value is needed here, not a whole event", span)
                    .help(format!("name a field, as in `{text}.{field}`"))
            }
            _ => Diagnostic::error("a value is needed here, not a list", span)
                .help(format!("`{text}.countOf()` is its length")),
        }
    }

    pub(super) fn constant(&mut self, expr: &Expr, what: &str) -> Checked<Term> {
        let term = self.value(expr)?;
        if self.terms.is_constant(term) {
            Ok(term)
        } else {
            Err(Diagnostic::error(format!("{what} must be a constant"), expr.span))
        }
    }

    /// A value of one of these types. A null takes the first.
    pub(super) fn typed(&mut self, expr: &Expr, types: &[Ty], needs: &str) -> Checked<Term> {
        let term = self.value(expr)?;
        match self.terms.ty(term) {
            Ty::Null => Ok(self.terms.null(types[0])),
            ty if types.contains(&ty) => Ok(term),
            ty => Err(Diagnostic::error(needs, expr.span).label(format!("this is {}", describe(ty)))),
        }
    }

    pub(super) fn test(&mut self, expr: &Expr) -> Checked<Term> {
        self.typed(expr, &[BOOL], "a test must be true or false")
    }

    pub(super) fn number(&mut self, expr: &Expr) -> Checked<Term> {
        self.typed(expr, &[INT, LONG, DOUBLE], "a number is needed here")
    }

    pub(super) fn whole_number(&mut self, expr: &Expr, what: &str) -> Checked<Term> {
        self.typed(expr, &[INT, LONG], &format!("{what} must be a whole number"))
    }

    /// Widens a value to the type of what it is stored in.
    pub(super) fn assigned(&mut self, term: Term, ty: Ty, target: &str, span: Span) -> Checked<Term> {
        let found = self.terms.ty(term);
        if common(found, ty) == Some(ty) {
            return Ok(self.terms.widen(term, ty));
        }
        let error =
            Diagnostic::error(format!("{target} is {}, and can't take {}", describe(ty), describe(found)), span);
        Err(match (common(found, ty), ty) {
            (Some(_), Ty::Value(ty)) => error.help(format!("to narrow a number, write `cast(..., {ty})`")),
            _ => error,
        })
    }

    /// Brings values to one type. Nulls alone count as `int`s.
    pub(super) fn unify(&mut self, values: &[(Term, Span)]) -> Checked<(Vec<Term>, Ty)> {
        let mut ty = Ty::Null;
        for &(term, span) in values {
            let found = self.terms.ty(term);
            ty = common(ty, found).ok_or_else(|| self.mismatch(ty, term, span))?;
        }
        let ty = if ty == Ty::Null { INT } else { ty };
        Ok((values.iter().map(|&(term, _)| self.terms.widen(term, ty)).collect(), ty))
    }

    fn mismatch(&self, expected: Ty, term: Term, span: Span) -> Diagnostic {
        let (found, text) = (self.terms.ty(term), span.text(self.source));
        let error = Diagnostic::error(format!("{} doesn't go with {}", describe(found), describe(expected)), span);
        match self.terms.constant_text(term) {
            Some(quoted)
                if expected != BOOL
                    && quoted.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
                    && quoted.parse::<f64>().is_ok() =>
            {
                error.label("a number has no quotes").fix(span, quoted)
            }
            None if expected == TEXT && self.terms.is_constant(term) && !text.contains('\'') => {
                error.label("text is written in quotes").fix(span, format!("'{text}'"))
            }
            _ => error.label(format!("this is {}", describe(found))),
        }
    }

    pub(super) fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Checked<Vec<(Term, Span)>> {
        exprs.into_iter().map(|expr| Ok((self.value(expr)?, expr.span))).collect()
    }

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
            ExprKind::In { value, items, negated } => self.membership(value, items, *negated),
            ExprKind::Range { value, low, high, includes, negated } => {
                self.range([value, low, high], *includes, *negated)
            }
            ExprKind::Like { value, pattern, escape, negated } => self.like(value, pattern, *escape, *negated),
            ExprKind::Case { subject, arms, otherwise } => self.case(subject.as_deref(), arms, otherwise.as_deref()),
            ExprKind::Cast { value, ty } => self.cast(value, *ty, expr.span),
            ExprKind::Regexp { .. } => Err(Diagnostic::unsupported("`regexp`", expr.span)),
            ExprKind::Star => Err(Diagnostic::error("`*` is not a value", expr.span)),
            ExprKind::Lambda { .. } => {
                Err(Diagnostic::error("a lambda belongs in a method of a list, such as `sumOf`", expr.span))
            }
            ExprKind::Name(_) | ExprKind::Member { .. } | ExprKind::Index { .. } | ExprKind::Call { .. } => {
                self.value(expr)
            }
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
        if self.terms.ty(term) == BOOL {
            Err(Diagnostic::error("true and false have no order", expr.span))
        } else {
            Ok(term)
        }
    }

    pub(super) fn apply(&mut self, op: BinaryOp, values: [(Term, Span); 2]) -> Checked<Term> {
        let (terms, ty) = self.unify(&values)?;
        let (a, b) = (terms[0], terms[1]);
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

    fn membership(&mut self, value: &Expr, items: &[Expr], negated: bool) -> Checked<Term> {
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
    fn range(&mut self, exprs: [&Expr; 3], includes: [bool; 2], negated: bool) -> Checked<Term> {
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

    fn like(&mut self, value: &Expr, pattern: &Expr, escape: Option<char>, negated: bool) -> Checked<Term> {
        let value = self.typed(value, &[TEXT], "`like` matches text")?;
        let pattern = self.typed(pattern, &[TEXT], "the pattern of `like` is text")?;
        let test = self.terms.op(OpKind::Like { escape: escape.or(Some('\\')) }, value, pattern, BOOL);
        Ok(self.negated_if(test, negated))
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

    fn cast(&mut self, value: &Expr, to: Type, span: Span) -> Checked<Term> {
        let (term, to) = (self.value(value)?, Ty::Value(to));
        Ok(match (self.terms.ty(term), to) {
            (from, _) if common(from, to) == Some(to) => self.terms.widen(term, to),
            (LONG, INT) => self.terms.unary(OpKind::ToInt, term, to),
            (DOUBLE, INT) => self.terms.unary(OpKind::DoubleToInt, term, to),
            (DOUBLE, LONG) => self.terms.unary(OpKind::DoubleToLong, term, to),
            (from, _) => {
                return Err(Diagnostic::unsupported(
                    &format!("a cast from {} to {}", describe(from), describe(to)),
                    span,
                ));
            }
        })
    }
}

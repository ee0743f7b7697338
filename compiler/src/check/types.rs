//! The rules of types: numbers widen from `int` to `long` to `double`, and nothing else converts without a `cast`.

use followby_kernel::Type;

use super::names::Meaning;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Expr, Span};
use crate::term::{BOOL, DOUBLE, INT, LONG, OBJECT, TEXT, Term, Ty};

pub fn describe(ty: Ty) -> String {
    match ty {
        Ty::Value(Type::Int) => "an `int`".to_owned(),
        OBJECT => "an `object`".to_owned(),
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
        (OBJECT, INT | LONG | DOUBLE) | (INT | LONG | DOUBLE, OBJECT) => Some(DOUBLE),
        (OBJECT, plain @ (TEXT | BOOL)) | (plain @ (TEXT | BOOL), OBJECT) => Some(plain),
        _ => None,
    }
}

impl Checker<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Checked<Term> {
        match self.meaning(expr)? {
            Meaning::Value(term) => Ok(self.placed(term, expr)),
            other => Err(self.not_a_value(other, expr.span)),
        }
    }

    pub(super) fn value_or_array(&mut self, expr: &Expr) -> Checked<Term> {
        match self.meaning(expr)? {
            Meaning::Value(term) | Meaning::Array { array: term, .. } => Ok(self.placed(term, expr)),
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
            Meaning::Array { .. } => Diagnostic::error("a value is needed here, not an array", span)
                .help(format!("`{text}[0]` is its first element, and `{text}.size()` its length")),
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
            OBJECT => {
                Err(Diagnostic::error(needs, expr.span).label("this is an `object`").help("say its type with `cast`"))
            }
            ty => Err(Diagnostic::error(needs, expr.span).label(format!("this is {}", describe(ty)))),
        }
    }

    pub(super) fn optional_test(&mut self, test: Option<&Expr>) -> Checked<Option<Term>> {
        test.map(|test| self.test(test)).transpose()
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
        if common(found, ty) == Some(ty) && (found != OBJECT || ty == OBJECT) {
            return Ok(self.terms.widen(term, ty));
        }
        let error =
            Diagnostic::error(format!("{target} is {}, and can't take {}", describe(ty), describe(found)), span);
        Err(match (common(found, ty), ty) {
            _ if ty == OBJECT => error,
            (_, Ty::Value(ty)) if found == OBJECT => error.help(format!("write `cast(..., {ty})`")),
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
}

//! The methods of text and numbers, `regexp`, and casts.

use followby_kernel::Type;
use followby_kernel::tables::{Builtin, OpKind};

use super::functions::expect_arguments;
use super::names::suggest;
use super::types::describe;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Expr, Name, Span};
use crate::term::{BOOL, DOUBLE, INT, LONG, OBJECT, TEXT, Term, Ty};

/// The methods of text that are one built-in function, with the same arguments.
const PLAIN: [(&str, Builtin); 14] = [
    ("length", Builtin::Length),
    ("contains", Builtin::Contains),
    ("startsWith", Builtin::StartsWith),
    ("endsWith", Builtin::EndsWith),
    ("compareTo", Builtin::CompareTo),
    ("compareToIgnoreCase", Builtin::CompareToIgnoreCase),
    ("toUpperCase", Builtin::UpperCase),
    ("toLowerCase", Builtin::LowerCase),
    ("trim", Builtin::Trim),
    ("strip", Builtin::Strip),
    ("replace", Builtin::Replace),
    ("repeat", Builtin::Repeat),
    ("hashCode", Builtin::HashCode),
    ("substring", Builtin::Substring),
];

const COMPOSED: [&str; 10] = [
    "isEmpty",
    "isBlank",
    "charAt",
    "indexOf",
    "lastIndexOf",
    "equals",
    "equalsIgnoreCase",
    "concat",
    "matches",
    "toString",
];

fn text_methods() -> impl Iterator<Item = &'static str> {
    PLAIN.iter().map(|(name, _)| *name).chain(COMPOSED)
}

pub fn is_method(name: &str) -> bool {
    text_methods().chain(["containsKey", "containsValue", "replaceAll", "split"]).any(|known| known == name)
}

impl Checker<'_> {
    /// The values for these parameters.
    pub(super) fn arguments(
        &mut self,
        name: &Name,
        args: &[Expr],
        parameters: &[Type],
        span: Span,
    ) -> Checked<Vec<Term>> {
        if args.len() != parameters.len() {
            let types: Vec<String> = parameters.iter().map(Type::to_string).collect();
            let takes = if types.is_empty() { "no argument".to_owned() } else { format!("({})", types.join(", ")) };
            return Err(Diagnostic::error(format!("`{}` takes {takes}", name.text), span));
        }
        let argument = |(arg, &ty): (&Expr, &Type)| {
            let term = if ty == Type::Object { self.value_or_array(arg)? } else { self.value(arg)? };
            self.assigned(term, Ty::Value(ty), &format!("this parameter of `{}`", name.text), arg.span)
        };
        args.iter().zip(parameters).map(argument).collect()
    }

    pub(super) fn value_method(&mut self, value: Term, name: &Name, args: &[Expr], span: Span) -> Checked<Term> {
        let ty = self.terms.ty(value);
        let conversions = [
            ("toString", Type::Text),
            ("intValue", Type::Int),
            ("longValue", Type::Long),
            ("doubleValue", Type::Double),
        ];
        let is_number = matches!(ty, INT | LONG | DOUBLE);
        match name.text.as_str() {
            method
                if let Some(&(_, to)) = conversions.iter().find(|(known, _)| *known == method)
                    && (is_number || to == Type::Text) =>
            {
                expect_arguments::<0>(name, args, span)?;
                self.convert(value, to, span)
            }
            "equals" => {
                let other = self.value(&expect_arguments::<1>(name, args, span)?[0])?;
                // In Java, values of two classes are never equal.
                let other = if self.terms.ty(other) == ty { other } else { self.terms.null(ty) };
                let equal = self.terms.op(OpKind::Equal, value, other, BOOL);
                Ok(self.false_unless_null(value, equal))
            }
            test @ ("isNaN" | "isInfinite") if ty == DOUBLE => {
                expect_arguments::<0>(name, args, span).map(|_| self.classify_double(test, value))
            }
            _ if ty == TEXT => self.text_method(value, name, args, span),
            method => Err(Diagnostic::unsupported(&format!("the method `{method}` of {}", describe(ty)), name.span)),
        }
    }

    /// A test that is false for a null argument, and null only for a null `subject`.
    fn false_unless_null(&mut self, subject: Term, test: Term) -> Term {
        let no = self.terms.op(OpKind::NotEqual, subject, subject, BOOL);
        self.terms.op(OpKind::Coalesce, test, no, BOOL)
    }

    fn text_method(&mut self, text: Term, name: &Name, args: &[Expr], span: Span) -> Checked<Term> {
        let call = |checker: &mut Self, function: Builtin| -> Checked<Term> {
            let rest = function.signature(|parameters, _| checker.arguments(name, args, &parameters[1..], span))?;
            Ok(checker.terms.builtin(function, &[&[text], &rest[..]].concat()))
        };
        let search = if name.text == "indexOf" { Builtin::IndexOf } else { Builtin::LastIndexOf };
        Ok(match (name.text.as_str(), args.len()) {
            ("substring", 1) => call(self, Builtin::Suffix)?,
            ("indexOf" | "lastIndexOf", 2) => call(self, search)?,
            ("indexOf" | "lastIndexOf", _) => {
                let wanted = self.arguments(name, args, &[Type::Text], span)?[0];
                let from = self.terms.whole(if search == Builtin::IndexOf { 0 } else { i32::MAX.into() }, INT);
                self.terms.builtin(search, &[text, wanted, from])
            }
            ("isEmpty" | "isBlank", _) => {
                let stripped = call(self, Builtin::Strip)?;
                let empty = self.terms.text("");
                self.terms.op(OpKind::Equal, if name.text == "isBlank" { stripped } else { text }, empty, BOOL)
            }
            ("charAt", _) => {
                let (at, one) = (self.arguments(name, args, &[Type::Int], span)?[0], self.terms.whole(1, INT));
                let end = self.arithmetic([OpKind::Add, OpKind::AddDouble], at, one);
                self.terms.builtin(Builtin::Substring, &[text, at, end])
            }
            ("equalsIgnoreCase", _) => {
                let equal = call(self, Builtin::EqualsIgnoreCase)?;
                self.false_unless_null(text, equal)
            }
            ("concat", _) => {
                let tail = self.arguments(name, args, &[Type::Text], span)?[0];
                self.terms.op(OpKind::Concat, text, tail, TEXT)
            }
            ("matches", _) => self.matches(text, &expect_arguments::<1>(name, args, span)?[0])?,
            (method, _) if let Some(&(_, function)) = PLAIN.iter().find(|(known, _)| *known == method) => {
                call(self, function)?
            }
            (method, _) => {
                let error = Diagnostic::unsupported(&format!("the method `{method}` of text"), name.span);
                return Err(suggest(error, name, text_methods()));
            }
        })
    }

    /// As in Esper, a number is matched as it is spelt.
    pub(super) fn regexp(&mut self, value: &Expr, pattern: &Expr, negated: bool) -> Checked<Term> {
        let term = self.typed(value, &[TEXT, INT, LONG, DOUBLE], "`regexp` matches text")?;
        let text = self.convert(term, Type::Text, value.span)?;
        let test = self.matches(text, pattern)?;
        Ok(if negated { self.terms.not(test) } else { test })
    }

    fn matches(&mut self, text: Term, pattern: &Expr) -> Checked<Term> {
        let term = self.typed(pattern, &[TEXT], "a regular expression is text")?;
        if self.terms.is_null(term) {
            return Ok(self.terms.null(BOOL));
        }
        let Some(written) = self.terms.constant_text(term) else {
            return Err(Diagnostic::unsupported("a computed regular expression", pattern.span)
                .help("it is compiled with the rules, so it must be a constant; the pattern of `like` need not be"));
        };
        let regexp = self.catalog.regexp(written, pattern.span)?;
        Ok(match self.terms.constant_text(text) {
            Some(text) => self.terms.truth(self.catalog.library.regexps[regexp as usize].matches(text.as_bytes())),
            None => self.terms.unary(OpKind::Regexp(regexp), text, BOOL),
        })
    }

    pub(super) fn convert(&mut self, term: Term, to: Type, span: Span) -> Checked<Term> {
        let target = Ty::Value(to);
        Ok(match (self.terms.ty(term), target) {
            (from, _) if from == target => term,
            (Ty::Null, _) | (INT, LONG) | (INT | LONG, DOUBLE) => self.terms.widen(term, target),
            (LONG, INT) => self.terms.unary(OpKind::ToInt, term, target),
            (DOUBLE, INT) => self.terms.unary(OpKind::DoubleToInt, term, target),
            (DOUBLE, LONG) => self.terms.unary(OpKind::DoubleToLong, term, target),
            (from @ Ty::Value(ty), _) if matches!(from, TEXT | OBJECT) || target == TEXT => {
                self.terms.builtin(Builtin::Cast(ty, to), &[term])
            }
            (from, _) => {
                let what = format!("a cast from {} to {}", describe(from), describe(target));
                return Err(Diagnostic::unsupported(&what, span));
            }
        })
    }
}

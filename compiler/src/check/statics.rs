//! The static methods of Java's classes: `Math.*`, `Integer.parseInt` and their kin.

use followby_kernel::Type;
use followby_kernel::tables::{Builtin, MathFunction, OpKind};

use super::functions::expect_arguments;
use super::names::suggest;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Expr, Name, Span};
use crate::term::{BOOL, DOUBLE, INT, LONG, TEXT, Term, Ty};

/// The functions of doubles, and how many they take.
const MATH: [(&str, MathFunction, usize); 28] = [
    ("signum", MathFunction::Signum, 1),
    ("floor", MathFunction::Floor, 1),
    ("ceil", MathFunction::Ceil, 1),
    ("rint", MathFunction::Rint, 1),
    ("sqrt", MathFunction::Sqrt, 1),
    ("exp", MathFunction::Exp, 1),
    ("log", MathFunction::Log, 1),
    ("log10", MathFunction::Log10, 1),
    ("pow", MathFunction::Pow, 2),
    ("sin", MathFunction::Sin, 1),
    ("cos", MathFunction::Cos, 1),
    ("tan", MathFunction::Tan, 1),
    ("asin", MathFunction::Asin, 1),
    ("acos", MathFunction::Acos, 1),
    ("atan", MathFunction::Atan, 1),
    ("atan2", MathFunction::Atan2, 2),
    ("sinh", MathFunction::Sinh, 1),
    ("cosh", MathFunction::Cosh, 1),
    ("tanh", MathFunction::Tanh, 1),
    ("cbrt", MathFunction::Cbrt, 1),
    ("hypot", MathFunction::Hypot, 2),
    ("log1p", MathFunction::Log1p, 1),
    ("expm1", MathFunction::Expm1, 1),
    ("copySign", MathFunction::CopySign, 2),
    ("IEEEremainder", MathFunction::IeeeRemainder, 2),
    ("nextUp", MathFunction::NextUp, 1),
    ("nextDown", MathFunction::NextDown, 1),
    ("ulp", MathFunction::Ulp, 1),
];

/// The functions of two whole numbers.
const WHOLE: [(&str, OpKind); 5] = [
    ("floorDiv", OpKind::FloorDivide),
    ("floorMod", OpKind::FloorModulo),
    ("addExact", OpKind::ExactAdd),
    ("subtractExact", OpKind::ExactSubtract),
    ("multiplyExact", OpKind::ExactMultiply),
];

pub fn math_names() -> impl Iterator<Item = &'static str> {
    let others = ["abs", "min", "max", "round", "toRadians", "toDegrees", "toIntExact"];
    others.into_iter().chain(MATH.map(|(name, ..)| name)).chain(WHOLE.map(|(name, _)| name))
}

impl Checker<'_> {
    /// `whole` covers the class and the method's name.
    pub(super) fn static_method(
        &mut self,
        (class, whole): (&str, Span),
        name: &Name,
        args: &[Expr],
        span: Span,
    ) -> Checked<Term> {
        let unsupported = || Diagnostic::unsupported(&format!("`{class}.{}`", name.text), whole);
        let (ty, parser) = match class {
            "Math" | "StrictMath" => return self.math(name, args, span),
            "Integer" => (Type::Int, "parseInt"),
            "Long" => (Type::Long, "parseLong"),
            "Double" => (Type::Double, "parseDouble"),
            "Boolean" => (Type::Bool, "parseBoolean"),
            "String" => (Type::Text, ""),
            _ => return Err(unsupported()),
        };
        let is_number = matches!(ty, Type::Int | Type::Long | Type::Double);
        match (name.text.as_str(), args) {
            ("valueOf", [value]) if ty == Type::Text => {
                let value = self.value(value)?;
                let (text, none) = (self.convert(value, ty, span)?, self.terms.text("null"));
                Ok(self.terms.op(OpKind::Coalesce, text, none, TEXT))
            }
            (method, [value]) if method == parser || method == "valueOf" => {
                let term = self.value(value)?;
                if method == "valueOf" && self.terms.ty(term) != TEXT {
                    return self.assigned(term, Ty::Value(ty), "this parameter of `valueOf`", value.span);
                }
                let text = self.assigned(term, TEXT, &format!("this parameter of `{method}`"), value.span)?;
                let parsed = self.terms.builtin(Builtin::Parse(ty), &[text]);
                Ok(if ty == Type::Bool { self.terms.or_false(parsed) } else { parsed })
            }
            ("toString", [_]) => {
                let value = self.arguments(name, args, &[ty], span)?[0];
                self.convert(value, Type::Text, span)
            }
            (test @ ("isNaN" | "isInfinite" | "isFinite"), _) if ty == Type::Double => {
                let value = self.arguments(name, args, &[ty], span)?[0];
                Ok(self.classify_double(test, value))
            }
            (method @ ("min" | "max"), _) if is_number => {
                let values = self.arguments(name, args, &[ty; 2], span)?;
                let ops = if ty == Type::Double {
                    [OpKind::MinDouble, OpKind::MaxDouble]
                } else {
                    [OpKind::Min, OpKind::Max]
                };
                Ok(self.terms.op(ops[usize::from(method == "max")], values[0], values[1], Ty::Value(ty)))
            }
            _ => Err(unsupported()),
        }
    }

    pub(super) fn classify_double(&mut self, test: &str, value: Term) -> Term {
        let size = self.terms.unary(OpKind::Math(MathFunction::Abs), value, DOUBLE);
        let (nan, infinity) = (self.terms.double(f64::NAN), self.terms.double(f64::INFINITY));
        match test {
            "isNaN" => self.terms.op(OpKind::Equal, value, nan, BOOL),
            "isInfinite" => self.terms.op(OpKind::Equal, size, infinity, BOOL),
            _ => self.terms.op(OpKind::LessDouble, size, infinity, BOOL),
        }
    }

    /// A `long` as an `int`, or null if it doesn't fit.
    fn exact_int(&mut self, wide: Term) -> Term {
        let (narrow, none) = (self.terms.unary(OpKind::ToInt, wide, INT), self.terms.null(INT));
        let fits = self.terms.op(OpKind::Equal, narrow, wide, BOOL);
        self.terms.choose(fits, narrow, none)
    }

    fn math(&mut self, name: &Name, args: &[Expr], span: Span) -> Checked<Term> {
        Ok(match name.text.as_str() {
            "min" | "max" => self.extreme(name.text == "max", expect_arguments::<2>(name, args, span)?)?,
            "abs" => {
                let value = self.number(&expect_arguments::<1>(name, args, span)?[0])?;
                self.arithmetic([OpKind::Abs, OpKind::Math(MathFunction::Abs)], value, value)
            }
            "round" => {
                let value = self.double(&expect_arguments::<1>(name, args, span)?[0])?;
                self.terms.unary(OpKind::Round, value, LONG)
            }
            method @ ("toRadians" | "toDegrees") => {
                let value = self.double(&expect_arguments::<1>(name, args, span)?[0])?;
                let scale =
                    self.terms.double(if method == "toRadians" { 1f64.to_radians() } else { 1f64.to_degrees() });
                self.terms.op(OpKind::MultiplyDouble, value, scale, DOUBLE)
            }
            "toIntExact" => {
                let value = self.arguments(name, args, &[Type::Long], span)?[0];
                self.exact_int(value)
            }
            method if let Some(&(_, op)) = WHOLE.iter().find(|(known, _)| *known == method) => {
                let [a, b] = expect_arguments(name, args, span)?;
                let (a, b) = (self.whole_number(a, "each argument")?, self.whole_number(b, "each argument")?);
                let wide = self.terms.op(op, a, b, LONG);
                match (op, self.terms.ty(a), self.terms.ty(b)) {
                    (OpKind::FloorModulo, _, INT) | (OpKind::FloorDivide, INT, INT) => {
                        self.terms.unary(OpKind::ToInt, wide, INT)
                    }
                    (_, INT, INT) => self.exact_int(wide),
                    _ => wide,
                }
            }
            method if let Some(&(_, function, count)) = MATH.iter().find(|(known, ..)| *known == method) => {
                let args: &[Expr] = match count {
                    1 => expect_arguments::<1>(name, args, span)?,
                    _ => expect_arguments::<2>(name, args, span)?,
                };
                let values = args.iter().map(|arg| self.double(arg)).collect::<Checked<Vec<_>>>()?;
                self.terms.op(OpKind::Math(function), values[0], values[count - 1], DOUBLE)
            }
            method => {
                return Err(suggest(
                    Diagnostic::unsupported(&format!("`Math.{method}`"), name.span),
                    name,
                    math_names(),
                ));
            }
        })
    }

    fn double(&mut self, expr: &Expr) -> Checked<Term> {
        self.number(expr).map(|number| self.terms.widen(number, DOUBLE))
    }
}

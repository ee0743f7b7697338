//! Calls: the built-in functions, `Math`, `prev`, and the methods of events.

use followby_kernel::tables::{MathFunction, OpKind};

use super::aggregates::{Aggregate, without_filters};
use super::names::{Clause, Event, Holder, Meaning, suggest};
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Expr, ExprKind, Name, Span};
use crate::term::{DOUBLE, Kind, LONG, Term};

/// How many rows back `prev` can look.
const PREV_MAX: i64 = 1024;

const MATH: [(&str, MathFunction); 9] = [
    ("signum", MathFunction::Signum),
    ("floor", MathFunction::Floor),
    ("ceil", MathFunction::Ceil),
    ("rint", MathFunction::Rint),
    ("sqrt", MathFunction::Sqrt),
    ("exp", MathFunction::Exp),
    ("log", MathFunction::Log),
    ("log10", MathFunction::Log10),
    ("pow", MathFunction::Pow),
];

/// Esper has these, so they aren't spelling mistakes.
const UNSUPPORTED: [&str; 20] = [
    "avedev",
    "countever",
    "exists",
    "firstever",
    "grouping",
    "instanceof",
    "istream",
    "lastever",
    "leaving",
    "maxby",
    "median",
    "minby",
    "nth",
    "prevcount",
    "prevtail",
    "prior",
    "rate",
    "stddev",
    "typeof",
    "window",
];

pub fn expect_arguments<'e, const N: usize>(name: &Name, args: &'e [Expr], span: Span) -> Checked<&'e [Expr; N]> {
    args.try_into().map_err(|_| {
        let takes = ["no argument", "one argument", "two arguments"][N];
        Diagnostic::error(format!("`{}` takes {takes}", name.text), span)
    })
}

impl Checker<'_> {
    pub(super) fn call(&mut self, base: Option<&Expr>, name: &Name, args: &[Expr], span: Span) -> Checked<Meaning> {
        let Some(base) = base else { return self.function(name, args, span).map(Meaning::Value) };
        match self.class(base) {
            Some("Math") => return self.math(name, args, span).map(Meaning::Value),
            Some(class) => {
                return Err(Diagnostic::unsupported(&format!("`{class}.{}`", name.text), base.span.to(name.span)));
            }
            None => {}
        }
        let (base, filters) = without_filters(base);
        match self.base(base)? {
            Meaning::List { tag, list } => self.list_method((tag, list), &filters, name, args, span),
            _ if !filters.is_empty() => Err(Diagnostic::error("`where` needs a list, and this is none", base.span)
                .help("a tag is a list after its repeat has ended")),
            Meaning::Event(event) if name.text == "nanos" => {
                expect_arguments::<0>(name, args, span)?;
                let now = self.terms.add(Kind::Reading(OpKind::NowNanos), LONG);
                Ok(Meaning::Value(self.of_event(event, now)))
            }
            Meaning::Event(_) => {
                Err(Diagnostic::unsupported(&format!("the method `{}` of an event", name.text), name.span)
                    .help("the methods of lists, such as `countOf`, work on a tag after its repeat has ended"))
            }
            Meaning::Value(_) => {
                Err(Diagnostic::unsupported(&format!("the method `{}` of a value", name.text), name.span))
            }
        }
    }

    fn function(&mut self, name: &Name, args: &[Expr], span: Span) -> Checked<Term> {
        let lower = name.text.to_ascii_lowercase();
        match lower.as_str() {
            "coalesce" if args.len() > 1 => {
                let values = self.values(args)?;
                let (terms, ty) = self.unify(&values)?;
                Ok(self.terms.chain(OpKind::Coalesce, terms, ty))
            }
            "coalesce" => Err(Diagnostic::error("`coalesce` takes two or more arguments", span)),
            "min" | "max" if args.len() > 1 => self.extreme(lower == "max", args),
            "prev" => self.prev(args, span),
            _ if let Some(aggregate) = Aggregate::named(&lower) => self.aggregate(aggregate, name, args, span),
            _ if let Some(now) = self.clock(&lower) => expect_arguments::<0>(name, args, span).map(|_| now),
            _ if UNSUPPORTED.contains(&lower.as_str()) => {
                Err(Diagnostic::unsupported(&format!("the function `{lower}`"), name.span))
            }
            _ => {
                let error = Diagnostic::error(format!("there is no function `{}`", name.text), name.span);
                let is_math =
                    ["abs", "round"].into_iter().chain(MATH.map(|(name, _)| name)).any(|known| known == lower);
                Err(if is_math {
                    error.fix(name.span, format!("Math.{lower}"))
                } else {
                    suggest(error, name, ["coalesce", "min", "max", "cast"])
                })
            }
        }
    }

    fn extreme(&mut self, largest: bool, args: &[Expr]) -> Checked<Term> {
        let values = args.iter().map(|arg| Ok((self.number(arg)?, arg.span))).collect::<Checked<Vec<_>>>()?;
        let (terms, ty) = self.unify(&values)?;
        let ops = if ty == DOUBLE { [OpKind::MinDouble, OpKind::MaxDouble] } else { [OpKind::Min, OpKind::Max] };
        Ok(self.terms.chain(ops[usize::from(largest)], terms, ty))
    }

    fn math(&mut self, name: &Name, args: &[Expr], span: Span) -> Checked<Term> {
        let function = MATH.iter().find(|(known, _)| *known == name.text).map(|(_, function)| *function);
        match (name.text.as_str(), function) {
            ("min" | "max", _) => self.extreme(name.text == "max", expect_arguments::<2>(name, args, span)?),
            ("abs", _) => {
                let value = self.number(&expect_arguments::<1>(name, args, span)?[0])?;
                Ok(self.arithmetic([OpKind::Abs, OpKind::Math(MathFunction::Abs)], value, value))
            }
            ("round", _) => {
                let value = self.double(&expect_arguments::<1>(name, args, span)?[0])?;
                Ok(self.terms.unary(OpKind::Round, value, LONG))
            }
            (_, Some(MathFunction::Pow)) => {
                let [base, power] = expect_arguments(name, args, span)?;
                let (base, power) = (self.double(base)?, self.double(power)?);
                Ok(self.terms.op(OpKind::Math(MathFunction::Pow), base, power, DOUBLE))
            }
            (_, Some(function)) => {
                let value = self.double(&expect_arguments::<1>(name, args, span)?[0])?;
                Ok(self.terms.unary(OpKind::Math(function), value, DOUBLE))
            }
            (_, None) => {
                let error = Diagnostic::unsupported(&format!("`Math.{}`", name.text), name.span);
                Err(suggest(error, name, ["abs", "min", "max", "round"].into_iter().chain(MATH.map(|(name, _)| name))))
            }
        }
    }

    fn double(&mut self, expr: &Expr) -> Checked<Term> {
        self.number(expr).map(|number| self.terms.widen(number, DOUBLE))
    }

    /// As in Esper, the rows are the partition's, whichever variable the argument names.
    fn prev(&mut self, args: &[Expr], span: Span) -> Checked<Term> {
        let (Clause::Define(_), Some((event_type, _))) = (&self.scope.clause, &self.scope.event) else {
            return Err(Diagnostic::unsupported("`prev` outside the `define` of a `match_recognize`", span));
        };
        let event = Event { event_type: *event_type, holder: Holder::Current };
        let field_in = |expr: &Expr| match &expr.kind {
            ExprKind::Name(name) => self.catalog.schema(event.event_type).field(&name.text),
            ExprKind::Member { base, name } if matches!(&base.kind, ExprKind::Name(tag) if self.scope.tag_ids.contains_key(&tag.text)) => {
                self.catalog.schema(event.event_type).field(&name.text)
            }
            _ => None,
        };
        let (field, back) = match args {
            [value] if let Some(field) = field_in(value) => (field, None),
            [value, back] | [back, value] if let Some(field) = field_in(value) => (field, Some(back)),
            _ => {
                self.values(args)?;
                return Err(Diagnostic::error("`prev` takes a field, and how many rows back", span)
                    .help("write `prev(A.price)` or `prev(A.price, 2)`"));
            }
        };
        let rows = back.map(|back| self.whole_number(back, "the number of rows back")).transpose()?;
        let rows = rows.map_or(Some(1), |rows| self.terms.word(rows)).map(|rows| rows as i64);
        let Some(rows @ 0..=PREV_MAX) = rows else {
            return Err(Diagnostic::error(
                format!("`prev` looks back a constant number of rows, from 0 to the limit of {PREV_MAX}"),
                span,
            ));
        };
        let field = self.field(event, field);
        let Clause::Define(history) = &mut self.scope.clause else { return Ok(field) };
        if rows == 0 {
            return Ok(field);
        }
        let index = history.iter().position(|(known, _)| *known == field).unwrap_or_else(|| {
            history.push((field, Vec::new()));
            history.len() - 1
        });
        let regs = &mut history[index].1;
        regs.resize_with(regs.len().max(rows as usize), || self.registers.fresh());
        Ok(self.terms.add(Kind::Register(regs[rows as usize - 1]), self.terms.ty(field)))
    }
}

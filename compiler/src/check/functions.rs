//! Calls: the built-in functions, `prev`, and the methods of events.

use followby_kernel::tables::OpKind;

use super::aggregates::{Aggregate, without_filters};
use super::names::{Clause, Event, Holder, Meaning, suggest};
use super::statics::math_names;
use super::{Checked, Checker, causes, intervals};
use crate::diagnostic::{Diagnostic, closest};
use crate::syntax::ast::{Expr, ExprKind, Name, Span};
use crate::term::{DOUBLE, Kind, LONG, OBJECT, Term};

/// How many rows back `prev` can look.
const PREV_MAX: i64 = 1024;

/// Esper has these, so they aren't spelling mistakes.
const UNSUPPORTED: [&str; 15] = [
    "current_evaluation_context",
    "event_identity_equals",
    "grouping_id",
    "transpose",
    "grouping",
    "instanceof",
    "istream",
    "leaving",
    "nth",
    "prevwindow",
    "rate",
    "sorted",
    "typeof",
    "window",
    "countminsketch",
];

pub fn expect_arguments<'e, const N: usize>(name: &Name, args: &'e [Expr], span: Span) -> Checked<&'e [Expr; N]> {
    args.try_into().map_err(|_| {
        let takes = ["no argument", "one argument", "two arguments"][N];
        Diagnostic::error(format!("`{}` takes {takes}", name.text), span)
    })
}

impl Checker<'_> {
    pub(super) fn call(&mut self, base: Option<&Expr>, name: &Name, args: &[Expr], span: Span) -> Checked<Meaning> {
        let Some(base) = base else {
            let event = self.current_event().or_else(|| self.only_stream());
            let mapped = event
                .and_then(|event| self.mapped_property(event, name, args))
                .or_else(|| self.stream_function(name, args, span));
            return mapped.unwrap_or_else(|| self.function(name, args, span).map(Meaning::Value));
        };
        if let Some(class) = self.class(base) {
            return self.static_method((class, base.span.to(name.span)), name, args, span).map(Meaning::Value);
        }
        let (base, filters) = without_filters(base);
        match self.base(base)? {
            subject @ Meaning::List { .. } if causes::METHODS.contains(&name.text.as_str()) => {
                self.causal_method((subject, base), name, args, span).map(Meaning::Value)
            }
            Meaning::List { tag, list } => self.list_method((tag, list), &filters, name, args, span),
            Meaning::Array { .. } if !filters.is_empty() => Err(Diagnostic::unsupported("`where` on an array", span)),
            _ if !filters.is_empty() => Err(Diagnostic::error("`where` needs a list, and this is none", base.span)
                .help("a tag is a list after its repeat has ended")),
            Meaning::Array { array, items } => self.array_method((array, items), name, args, span),
            Meaning::Event(event) if let Some(mapped) = self.mapped_property(event, name, args) => mapped,
            subject if causes::METHODS.contains(&name.text.as_str()) => {
                self.causal_method((subject, base), name, args, span).map(Meaning::Value)
            }
            subject if intervals::is_relation(name) => {
                self.relation((subject, base), name, args, span).map(Meaning::Value)
            }
            Meaning::Event(event @ Event { offset: 0, holder, .. })
                if name.text == "nanos" && !matches!(holder, Holder::Packed(_) | Holder::Made(_)) =>
            {
                expect_arguments::<0>(name, args, span)?;
                let now = self.terms.add(Kind::Reading(OpKind::NowNanos), LONG);
                Ok(Meaning::Value(self.of_event(event, now)))
            }
            Meaning::Event(_) if closest(&name.text, causes::METHODS).is_some() => {
                let error = Diagnostic::error(format!("an event has no method `{}`", name.text), name.span);
                Err(suggest(error, name, causes::METHODS))
            }
            Meaning::Event(_) => {
                Err(Diagnostic::unsupported(&format!("the method `{}` of an event", name.text), name.span)
                    .help("the methods of lists, such as `countOf`, work on a tag after its repeat has ended"))
            }
            Meaning::Value(object) if self.terms.ty(object) == OBJECT && name.text != "toString" => {
                self.object_method(object, name, args)
            }
            Meaning::Value(value) => self.value_method(value, name, args, span).map(Meaning::Value),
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
            _ if let Some(call) = self.user_function(name, args, span) => call,
            _ if let Some(refusal) = self.store_as_value(&self.as_written(name)) => Err(refusal),
            _ if UNSUPPORTED.contains(&lower.as_str()) => {
                Err(Diagnostic::unsupported(&format!("the function `{lower}`"), name.span))
            }
            _ => {
                let error = Diagnostic::error(format!("there is no function `{}`", name.text), name.span);
                Err(match math_names().find(|known| known.eq_ignore_ascii_case(&lower)) {
                    Some(known) => error.fix(name.span, format!("Math.{known}")),
                    None => suggest(
                        error,
                        name,
                        ["coalesce", "min", "max", "cast"].into_iter().chain(self.catalog.functions.names()),
                    ),
                })
            }
        }
    }

    pub(super) fn extreme(&mut self, largest: bool, args: &[Expr]) -> Checked<Term> {
        let values = args.iter().map(|arg| Ok((self.number(arg)?, arg.span))).collect::<Checked<Vec<_>>>()?;
        let (terms, ty) = self.unify(&values)?;
        let ops = if ty == DOUBLE { [OpKind::MinDouble, OpKind::MaxDouble] } else { [OpKind::Min, OpKind::Max] };
        Ok(self.terms.chain(ops[usize::from(largest)], terms, ty))
    }

    /// As in Esper, the rows are the partition's, whichever variable the argument names.
    fn prev(&mut self, args: &[Expr], span: Span) -> Checked<Term> {
        let (Clause::Define(_), Some((event_type, _))) = (&self.scope.clause, &self.scope.event) else {
            return Err(Diagnostic::unsupported("`prev` outside the `define` of a `match_recognize`", span));
        };
        let event = Event::whole(*event_type, Holder::Current);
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
        if self.catalog.schema(event.event_type).fields[field].width() > 1 {
            return Err(Diagnostic::unsupported("`prev` of a nested event", span));
        }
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

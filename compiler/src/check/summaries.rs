//! Aggregates over a stream. Each is a register, which the kernel loads for the group at hand.

use followby_kernel::tables::{MathFunction, OpKind};

use super::names::{Clause, Event, Holder, Meaning};
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::query::{Aggregate, Function};
use crate::syntax::ast::{Expr, ExprKind, Name, Span};
use crate::term::{DOUBLE, INT, Kind, LONG, TEXT, Term, Ty};

const NAMES: [&str; 23] = [
    "count",
    "countever",
    "sum",
    "avg",
    "median",
    "stddev",
    "avedev",
    "min",
    "max",
    "fmin",
    "fmax",
    "minever",
    "maxever",
    "fminever",
    "fmaxever",
    "first",
    "last",
    "firstever",
    "lastever",
    "minby",
    "maxby",
    "minbyever",
    "maxbyever",
];

/// A call's arguments, less `distinct` and `filter:`.
struct Arguments<'e> {
    plain: Vec<&'e Expr>,
    distinct: bool,
    filter: Option<&'e Expr>,
}

fn split(args: &[Expr]) -> Arguments<'_> {
    let mut split = Arguments { plain: Vec::new(), distinct: false, filter: None };
    for arg in args {
        match &arg.kind {
            ExprKind::Filter(test) if split.filter.is_none() => split.filter = Some(test),
            ExprKind::Distinct(value) if split.plain.is_empty() => {
                (split.plain, split.distinct) = (vec![&**value], true)
            }
            _ => split.plain.push(arg),
        }
    }
    split
}

impl Checker<'_> {
    /// A call of a function that only a query has, if this is one.
    pub(super) fn stream_function(&mut self, name: &Name, args: &[Expr], span: Span) -> Option<Checked<Meaning>> {
        let lower = name.text.to_ascii_lowercase();
        if let ("exists", [Expr { kind: ExprKind::Subquery(select), .. }]) = (lower.as_str(), args) {
            return Some(self.exists(select).map(Meaning::Value));
        }
        if !matches!(self.scope.clause, Clause::Other) {
            return None;
        }
        if let Some(previous) = self.look_back(&lower, args, span) {
            return Some(previous.map(Meaning::Value));
        }
        let arguments = split(args);
        let is_built_in =
            NAMES.contains(&lower.as_str()) && !(matches!(lower.as_str(), "min" | "max") && arguments.plain.len() > 1);
        let is_users = || self.catalog.functions.find(&lower).is_some_and(|function| function.aggregate().is_some());
        (is_built_in || is_users()).then(|| {
            self.need_query(span)?;
            let Some(outer) = self.draft.aggregates.take() else {
                let help = match self.query.select.is_derived {
                    true => "`insert into` a stream from the statistical view, and aggregate that",
                    false => "aggregates go in `select`, `having` and `order by`, and not inside one another",
                };
                return Err(Diagnostic::error("an aggregate can't stand here", span).help(help));
            };
            let mut found = Vec::new();
            let meaning = if is_built_in {
                self.built_in(&lower, arguments, &mut found, span)
            } else {
                self.users(name, arguments, &mut found, span)
            };
            self.draft.aggregates = Some(outer);
            let results: Vec<Term> =
                found.into_iter().map(|(aggregate, ty)| self.add_aggregate(aggregate, ty)).collect();
            meaning.map(|finish| finish(self, &results))
        })
    }

    /// Shares an aggregate that the `select` already has.
    fn add_aggregate(&mut self, mut aggregate: Aggregate, ty: Ty) -> Term {
        let aggregates = self.draft.aggregates.get_or_insert_default();
        let known = aggregates.iter().find(|known| **known == Aggregate { result: known.result, ..aggregate.clone() });
        aggregate.result = known.map_or_else(
            || self.registers.loaded(matches!(ty, Ty::Value(ty) if ty.is_counted())),
            |known| known.result,
        );
        let reg = aggregate.result.reg;
        if known.is_none() {
            aggregates.push(aggregate);
        }
        self.terms.add(Kind::Register(reg), ty)
    }

    pub(super) fn plain_aggregate(&mut self, function: Function, value: Term, ty: Ty) -> Term {
        self.add_aggregate(Aggregate::new(function, vec![value]), ty)
    }

    /// The value for the latest event to enter.
    pub(super) fn latest(&mut self, value: Term) -> Term {
        let last = Aggregate {
            skips_nulls: false,
            is_ever: true,
            ..Aggregate::new(Function::Nth { from_end: true, index: 0 }, vec![value])
        };
        self.add_aggregate(last, self.terms.ty(value))
    }

    fn users(
        &mut self,
        name: &Name,
        arguments: Arguments<'_>,
        found: &mut Vec<(Aggregate, Ty)>,
        span: Span,
    ) -> Checked<Finish> {
        let (function, signature) = self.catalog.user_aggregate(&name.text).expect("the caller has found it");
        if arguments.distinct && arguments.plain.len() > 1 {
            return Err(Diagnostic::unsupported("`distinct` in an aggregate of several arguments", span));
        }
        let args: Vec<Expr> = arguments.plain.into_iter().cloned().collect();
        let terms = self.arguments(&self.as_written(name), &args, &signature.parameters, span)?;
        let filter = self.optional_test(arguments.filter)?;
        let function = Function::User { function, words: signature.state_words.unwrap_or(0) };
        found.push((
            Aggregate { filter, skips_nulls: false, distinct: arguments.distinct, ..Aggregate::new(function, terms) },
            Ty::Value(signature.result),
        ));
        Ok(Box::new(|_, results| Meaning::Value(results[0])))
    }

    fn built_in(
        &mut self,
        name: &str,
        arguments: Arguments<'_>,
        found: &mut Vec<(Aggregate, Ty)>,
        span: Span,
    ) -> Checked<Finish> {
        let (stem, is_ever) = name.strip_suffix("ever").map_or((name, false), |stem| (stem, true));
        let Arguments { mut plain, distinct, mut filter } = arguments;
        let takes_index = matches!(name, "first" | "last");
        if plain.len() == 2 && !takes_index && filter.is_none() {
            filter = plain.pop();
        }
        let is_test = |own: &mut Self, key| own.value(key).map_or(true, |it| own.terms.ty(it) == crate::term::BOOL);
        if let ("minby" | "maxby", Some(key)) = (stem, filter)
            && !is_test(self, key)
        {
            return Err(Diagnostic::unsupported(&format!("a second key of `{name}`"), key.span));
        }
        if takes_index && plain.is_empty() {
            return Err(Diagnostic::unsupported(&format!("`{name}` of a whole event"), span).help("name a field"));
        }
        let filter = self.optional_test(filter)?;
        let index = if takes_index && plain.len() == 2 { plain.pop() } else { None };
        let (value, is_star) = match plain[..] {
            [value] => (value, matches!(value.kind, ExprKind::Star)),
            _ => return Err(Diagnostic::error(format!("`{name}` takes a value, and then a filter if any"), span)),
        };
        let mut add = |function, arguments, ty, skips_nulls| {
            found.push((
                Aggregate { filter, skips_nulls, distinct, is_ever, ..Aggregate::new(function, arguments) },
                ty,
            ));
        };
        let mut finish: Finish = Box::new(|_, results| Meaning::Value(results[0]));
        match stem {
            "count" if is_star => add(Function::Count, Vec::new(), LONG, false),
            "count" => {
                add(Function::Count, vec![self.meaning(value).map(|meaning| self.presence(meaning))?], LONG, true)
            }
            "sum" => {
                let value = self.number(value)?;
                let ty = self.terms.ty(value);
                add(Function::Sum, vec![value], if ty == INT { LONG } else { ty }, true);
                if ty == INT {
                    finish = Box::new(|checker, results| {
                        Meaning::Value(checker.terms.unary(OpKind::ToInt, results[0], INT))
                    });
                }
            }
            "avg" | "median" | "stddev" | "avedev" => {
                let function = match stem {
                    "avg" => Function::Mean,
                    "median" => Function::Median,
                    "avedev" => Function::MeanDeviation,
                    _ => Function::Variance { of_sample: true },
                };
                add(function, vec![self.number(value).map(|number| self.terms.widen(number, DOUBLE))?], DOUBLE, true);
                if stem == "stddev" {
                    finish = Box::new(|checker, results| {
                        Meaning::Value(checker.terms.unary(OpKind::Math(MathFunction::Sqrt), results[0], DOUBLE))
                    });
                }
            }
            "min" | "max" | "fmin" | "fmax" => {
                let value = self.typed(
                    value,
                    &[INT, LONG, DOUBLE, TEXT, crate::term::BOOL],
                    "a value with an order is needed here",
                )?;
                add(Function::Extreme { is_greatest: stem.ends_with("max") }, vec![value], self.terms.ty(value), true);
            }
            "first" | "last" if !is_star => {
                let index = index.map(|index| self.whole_number(index, "an index")).transpose()?;
                let index = index.map_or(Some(0), |index| u32::try_from(self.terms.word(index)?).ok());
                let index = index.ok_or_else(|| {
                    Diagnostic::error(format!("the index of `{name}` is a constant, and not negative"), span)
                })?;
                let value = match self.meaning(value)? {
                    Meaning::Value(term) => term,
                    Meaning::Event(_) => {
                        let error = Diagnostic::unsupported(&format!("`{name}` of a whole event"), value.span);
                        return Err(error.help("name a field"));
                    }
                    _ => self.value(value)?,
                };
                add(Function::Nth { from_end: stem == "last", index }, vec![value], self.terms.ty(value), is_ever);
            }
            "minby" | "maxby" => {
                let (key, event) = (self.ordered(value)?, self.only_stream().filter(|_| !distinct));
                let event = event.ok_or_else(|| {
                    Diagnostic::unsupported(&format!("`{name}` with `distinct`, in a join or over a pattern"), span)
                })?;
                let values = [self.event_presence(event)].into_iter().chain(self.fields(event)).collect::<Vec<_>>();
                values.into_iter().for_each(|it| {
                    add(Function::Extreme { is_greatest: stem == "maxby" }, vec![it, key], self.terms.ty(it), false)
                });
                finish = Box::new(move |checker, results| checker.event_of(event.event_type, results));
            }
            _ => return Err(Diagnostic::unsupported(&format!("`{name}(*)`"), span).help("name a field")),
        }
        Ok(finish)
    }

    /// An event made of values: whether it is there, and then its fields.
    fn event_of(&mut self, event_type: u32, values: &[Term]) -> Meaning {
        self.scope.made.push(values.to_vec());
        Meaning::Event(Event::whole(event_type, Holder::Made(self.scope.made.len() - 1)))
    }
}

/// Makes a call's meaning from the results of its aggregates.
type Finish = Box<dyn FnOnce(&mut Checker<'_>, &[Term]) -> Meaning>;

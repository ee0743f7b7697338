//! What runs over a list: its methods, and the aggregates of `measures`. Each becomes a fold.

use followby_kernel::tables::OpKind;

use super::functions::expect_arguments;
use super::names::{Clause, Meaning, suggest};
use super::types::describe;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{Expr, ExprKind, Name, Span};
use crate::term::{BOOL, DOUBLE, INT, Kind, LONG, TEXT, TagId, Term, Ty};

const METHODS: [&str; 10] =
    ["countOf", "size", "sumOf", "average", "min", "max", "firstOf", "lastOf", "anyOf", "allOf"];

/// Each level multiplies the work by the list's length, and `average` also doubles the code.
const LAMBDA_NESTING_MAX: usize = 4;

/// All skip nulls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aggregate {
    Count,
    Sum,
    Average,
    Min,
    Max,
    First,
    Last,
}

impl Aggregate {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "count" => Self::Count,
            "sum" => Self::Sum,
            "avg" => Self::Average,
            "min" => Self::Min,
            "max" => Self::Max,
            "first" => Self::First,
            "last" => Self::Last,
            _ => return None,
        })
    }
}

/// A list, and the local that stands for each of its elements in turn.
#[derive(Clone, Copy)]
struct Over {
    list: Term,
    element: Term,
}

fn method_named(name: &Name) -> Checked<&'static str> {
    METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(&name.text)).ok_or_else(|| {
        if name.text.eq_ignore_ascii_case("where") {
            return Diagnostic::unsupported("a filtered list as a value", name.span)
                .help("follow it with a method, such as `.countOf()`");
        }
        suggest(Diagnostic::unsupported(&format!("the list method `{}`", name.text), name.span), name, METHODS)
    })
}

/// Splits `list.where(f).where(g)` into the list and its lambdas, in the order of writing.
pub fn without_filters(mut list: &Expr) -> (&Expr, Vec<&Expr>) {
    let mut filters = Vec::new();
    while let ExprKind::Call { base: Some(base), name, args } = &list.kind
        && let [filter] = &args[..]
        && name.text.eq_ignore_ascii_case("where")
    {
        filters.insert(0, filter);
        list = base;
    }
    (list, filters)
}

impl Checker<'_> {
    fn fold(&mut self, over: Over, first: Term, next: impl FnOnce(&mut Self, Term) -> Term) -> Term {
        let ty = self.terms.ty(first);
        let result = self.terms.local(ty);
        let next = next(self, result);
        self.terms.add(Kind::Fold { list: over.list, element: over.element, result, first, next }, ty)
    }

    fn count_where(&mut self, over: Over, test: Term, ty: Ty) -> Term {
        let (zero, passes) = (self.terms.whole(0, ty), self.terms.or_false(test));
        self.fold(over, zero, |checker, count| checker.terms.op(OpKind::Add, count, passes, ty))
    }

    fn summarise(&mut self, aggregate: Aggregate, over: Over, value: Term, span: Span) -> Checked<Term> {
        let ty = self.terms.ty(value);
        let allowed: &[Ty] = match aggregate {
            Aggregate::Sum | Aggregate::Average => &[INT, LONG, DOUBLE],
            Aggregate::Min | Aggregate::Max => &[INT, LONG, DOUBLE, TEXT],
            _ => &[],
        };
        if !allowed.is_empty() && !allowed.contains(&ty) {
            return Err(Diagnostic::error("a number is needed here", span).label(format!("this is {}", describe(ty))));
        }
        match aggregate {
            Aggregate::Count => {
                let present = self.terms.is_present(value);
                return Ok(self.count_where(over, present, LONG));
            }
            Aggregate::Average => {
                let value = self.terms.widen(value, DOUBLE);
                let (sum, count) = (
                    self.summarise(Aggregate::Sum, over, value, span)?,
                    self.summarise(Aggregate::Count, over, value, span)?,
                );
                let count = self.terms.widen(count, DOUBLE);
                return Ok(self.terms.op(OpKind::DivideDouble, sum, count, DOUBLE));
            }
            _ => {}
        }
        let none = self.terms.null(ty);
        Ok(self.fold(over, none, |checker, so_far| {
            let both = match aggregate {
                Aggregate::Sum => checker.arithmetic([OpKind::Add, OpKind::AddDouble], so_far, value),
                Aggregate::Min | Aggregate::Max => {
                    let (low, high) = if aggregate == Aggregate::Min { (value, so_far) } else { (so_far, value) };
                    let is_beyond = checker.less(low, high, false);
                    checker.terms.choose(is_beyond, value, so_far)
                }
                Aggregate::Last => value,
                _ => so_far,
            };
            checker.terms.chain(OpKind::Coalesce, vec![both, so_far, value], ty)
        }))
    }

    /// `sum(B.qty)` and the like, in `measures`.
    pub(super) fn aggregate(&mut self, aggregate: Aggregate, name: &Name, args: &[Expr], span: Span) -> Checked<Term> {
        match self.scope.clause {
            Clause::Measures => {}
            _ => {
                return Err(Diagnostic::error("an aggregate can't stand here", span)
                    .help("the methods of lists can, as in `B.sumOf(b => b.qty)`"));
            }
        }
        if let [_, second] = args {
            return Err(Diagnostic::unsupported(&format!("a second argument of `{}`", name.text), second.span));
        }
        let [argument] = expect_arguments(name, args, span)?;
        let element = self.terms.local(Ty::Element);
        self.scope.clause = Clause::Aggregate { element, over: None };
        let value = if matches!(argument.kind, ExprKind::Star) { None } else { Some(self.value(argument)?) };
        match (std::mem::replace(&mut self.scope.clause, Clause::Measures), value) {
            (Clause::Aggregate { over: Some((_, list)), .. }, Some(value)) => {
                self.summarise(aggregate, Over { list, element }, value, argument.span)
            }
            _ => Err(Diagnostic::error(
                format!("`{}` needs a field of a variable that repeats", name.text),
                argument.span,
            )
            .help("with `pattern (A B+)`, write `count(B.id)` or `sum(B.qty)`")),
        }
    }

    /// Checks a method's `x => body`.
    fn lambda(&mut self, tag: TagId, over: Over, lambda: &Expr, is_test: bool) -> Checked<Term> {
        let ExprKind::Lambda { parameter, body } = &lambda.kind else {
            return Err(Diagnostic::error("a lambda is needed here", lambda.span)
                .help("write `x => x.field`, where `x` is each event in turn"));
        };
        if self.scope.lambdas == LAMBDA_NESTING_MAX {
            let message = format!("lambdas nest deeper here than the limit of {LAMBDA_NESTING_MAX}");
            return Err(Diagnostic::error(message, parameter.span));
        }
        self.scope.lambdas += 1;
        self.scope.named.push((parameter.text.clone(), Meaning::Event(self.element_of(tag, over.element))));
        let body = if is_test { self.test(body) } else { self.value(body) };
        self.scope.named.pop();
        self.scope.lambdas -= 1;
        body
    }

    /// Whether an element passes all the lambdas of the `where`s, if there are any.
    fn kept(&mut self, tag: TagId, over: Over, filters: &[&Expr]) -> Checked<Option<Term>> {
        let tests = filters.iter().map(|filter| self.lambda(tag, over, filter, true)).collect::<Checked<_>>()?;
        Ok(self.terms.all(tests).map(|test| self.terms.or_false(test)))
    }

    /// `list.where(filter)...name(args)`
    pub(super) fn list_method(
        &mut self,
        (tag, list): (TagId, Term),
        filters: &[&Expr],
        name: &Name,
        args: &[Expr],
        span: Span,
    ) -> Checked<Meaning> {
        let method = method_named(name)?;
        if method == "size" {
            expect_arguments::<0>(name, args, span)?;
        }
        let len = self.terms.unary(OpKind::ListLen, list, INT);
        let takes_all = args.is_empty() && matches!(method, "countOf" | "size" | "firstOf" | "lastOf");
        if takes_all && filters.is_empty() {
            let (zero, one) = (self.terms.whole(0, INT), self.terms.whole(1, INT));
            let index = if method == "firstOf" { zero } else { self.terms.op(OpKind::Subtract, len, one, INT) };
            let element = self.terms.op(OpKind::ListItem, list, index, Ty::Element);
            return Ok(if matches!(method, "countOf" | "size") {
                Meaning::Value(len)
            } else {
                Meaning::Event(self.element_of(tag, element))
            });
        }
        let over = Over { list, element: self.terms.local(Ty::Element) };
        let kept = self.kept(tag, over, filters)?;
        let summaries = [
            ("sumOf", Aggregate::Sum),
            ("average", Aggregate::Average),
            ("min", Aggregate::Min),
            ("max", Aggregate::Max),
        ];
        if let Some((_, aggregate)) = summaries.into_iter().find(|(known, _)| *known == method) {
            let [lambda] = expect_arguments(name, args, span)?;
            let mut value = self.lambda(tag, over, lambda, false)?;
            if let Some(kept) = kept {
                let none = self.terms.null(self.terms.ty(value));
                value = self.terms.choose(kept, value, none);
            }
            return self.summarise(aggregate, over, value, lambda.span).map(Meaning::Value);
        }
        let mut test = match takes_all {
            true => self.terms.truth(true),
            false => self.lambda(tag, over, &expect_arguments::<1>(name, args, span)?[0], true)?,
        };
        if let Some(kept) = kept {
            let (op, other) = if method == "allOf" { (OpKind::Or, self.terms.not(kept)) } else { (OpKind::And, kept) };
            test = self.terms.chain(op, vec![other, test], BOOL);
        }
        if matches!(method, "firstOf" | "lastOf") {
            let none = self.terms.null(Ty::Element);
            let passing = self.terms.choose(test, over.element, none);
            let element = self.summarise(
                if method == "firstOf" { Aggregate::First } else { Aggregate::Last },
                over,
                passing,
                span,
            )?;
            return Ok(Meaning::Event(self.element_of(tag, element)));
        }
        // As in Esper, an empty list is null, and so is all that is asked of it.
        let count = self.count_where(over, test, INT);
        let count = self.terms.op(OpKind::Min, count, len, INT);
        let zero = self.terms.whole(0, INT);
        Ok(Meaning::Value(match method {
            "anyOf" => self.terms.op(OpKind::Less, zero, count, BOOL),
            "allOf" => self.terms.op(OpKind::Equal, count, len, BOOL),
            _ => count,
        }))
    }
}

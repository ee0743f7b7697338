//! The mistakes in expressions: `=` on computed doubles, and a backslash that escapes nothing.

use std::collections::{HashMap, HashSet};

use followby_kernel::{Schema, Type};

use super::shape::children;
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{
    BinaryOp, Expr, ExprKind, Filter, Name, Pattern, PatternKind, Select, SelectItem, Source, Span, Statement,
    StatementKind, Trigger, TriggerAction,
};
use crate::syntax::{after, before};

/// Which variables and fields hold doubles.
pub(super) struct Declarations<'a> {
    variables: HashSet<&'a str>,
    /// Every field, after its event type, and whether it is a double.
    fields: HashMap<(&'a str, &'a str), bool>,
}

impl<'a> Declarations<'a> {
    pub fn new(statements: &'a [Statement], schemas: &'a [Schema]) -> Self {
        let variables = statements.iter().filter_map(|statement| match &statement.kind {
            StatementKind::Variable { name, ty: Type::Double, .. } => Some(name.text.as_str()),
            _ => None,
        });
        let fields = schemas.iter().flat_map(|schema| {
            schema.fields.iter().map(|field| ((&*schema.name, &*field.name), field.ty == Type::Double))
        });
        Self { variables: variables.collect(), fields: fields.collect() }
    }
}

/// Event types go by their names.
struct Lints<'a> {
    source: &'a str,
    declarations: &'a Declarations<'a>,
    tags: HashMap<&'a str, &'a str>,
    /// The types whose fields need no tag. The innermost is last, and is that of every other alias.
    streams: Vec<&'a str>,
    warnings: &'a mut Vec<Diagnostic>,
}

pub(super) fn check(
    source: &str,
    statement: &Statement,
    declarations: &Declarations<'_>,
    warnings: &mut Vec<Diagnostic>,
) {
    let mut lints = Lints { source, declarations, tags: HashMap::new(), streams: Vec::new(), warnings };
    match &statement.kind {
        StatementKind::Select(select) => lints.select(select),
        StatementKind::Set { source, assignments } => {
            lints.event_source(source);
            assignments.iter().for_each(|(_, value)| lints.expr(value));
        }
        StatementKind::Variable { value, .. } => value.iter().for_each(|value| lints.expr(value)),
        StatementKind::On(trigger) => lints.trigger(trigger),
        StatementKind::Schema(_) | StatementKind::Store(_) | StatementKind::Context(_) | StatementKind::Index(..) => {}
    }
}

impl<'a> Lints<'a> {
    /// It leaves the scope as it was, since it may be a subquery.
    fn select(&mut self, select: &'a Select) {
        let outer = (self.tags.clone(), self.streams.clone());
        select.from.iter().for_each(|stream| self.event_source(&stream.source));
        let columns = select.items.iter().filter_map(|item| match item {
            SelectItem::Column { value, .. } => Some(value),
            _ => None,
        });
        let tests = select.from.iter().flat_map(|stream| &stream.on).chain(&select.test).chain(&select.having);
        columns.chain(tests).chain(&select.group_by).for_each(|expr| self.expr(expr));
        (self.tags, self.streams) = outer;
    }

    fn trigger(&mut self, trigger: &'a Trigger) {
        self.event_source(&trigger.source.source);
        match &trigger.action {
            TriggerAction::Select { select, .. } => self.select(select),
            TriggerAction::Split { branches, .. } => branches.iter().for_each(|branch| self.select(branch)),
            TriggerAction::Merge { target, test, clauses, .. } => {
                self.event_source(&target.source);
                let of_actions = clauses.iter().flat_map(|clause| &clause.actions).flat_map(|(_, test)| test);
                let tests = test.iter().chain(clauses.iter().flat_map(|clause| &clause.test)).chain(of_actions);
                tests.for_each(|test| self.expr(test));
            }
        }
    }

    fn event_source(&mut self, source: &'a Source) {
        match source {
            Source::Stream { filter, alias } => {
                let ty = &*filter.event_type.text;
                self.tags.insert(alias.as_ref().map_or(ty, |alias| &alias.text), ty);
                self.filter(filter);
            }
            Source::Pattern { pattern, .. } => self.pattern(pattern),
            Source::Recognize(recognize) => {
                self.filter(&recognize.filter);
                recognize.measures.iter().for_each(|(value, _)| self.expr(value));
                recognize.definitions.iter().for_each(|(_, test)| self.expr(test));
            }
        }
    }

    fn filter(&mut self, filter: &'a Filter) {
        self.streams.push(&filter.event_type.text);
        filter.tests.iter().for_each(|test| self.expr(test));
    }

    fn pattern(&mut self, pattern: &'a Pattern) {
        children(pattern).for_each(|child| self.pattern(child));
        match &pattern.kind {
            PatternKind::Filter { tag, filter } => {
                self.tags.extend(tag.as_ref().map(|tag| (&*tag.text, &*filter.event_type.text)));
                self.filter(filter);
                self.streams.pop();
            }
            PatternKind::While { test, .. } => self.expr(test),
            _ => {}
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Binary { op: op @ (BinaryOp::Equal | BinaryOp::NotEqual), left, right } => {
                self.equality(*op, left, right)
            }
            ExprKind::Text(_) => self.text(expr.span),
            ExprKind::Subquery(select) => self.select(select),
            _ => {}
        }
        operands(expr).into_iter().for_each(|operand| self.expr(operand));
    }

    fn equality(&mut self, op: BinaryOp, left: &Expr, right: &Expr) {
        // A difference or a product is zero when it should be.
        let is_zero = |side: &Expr| {
            matches!(side.kind, ExprKind::Int(0) | ExprKind::Long(0) | ExprKind::Double(0.0) | ExprKind::Null)
        };
        let is_rounded = |side: &&Expr| is_arithmetic(side) && self.is_double(side);
        let Some(rounded) = [left, right].into_iter().find(is_rounded).filter(|_| !is_zero(left) && !is_zero(right))
        else {
            return;
        };
        let (symbol, test) = if op == BinaryOp::Equal { ("=", "<") } else { ("!=", ">=") };
        let (open, close) = if is_arithmetic(right) { ("(", ")") } else { ("", "") };
        let warning =
            Diagnostic::warning(format!("`{symbol}` on a computed double is at the mercy of rounding"), rounded.span)
                .label("inexact, as 0.1 + 0.2 is not 0.3")
                .help("allow a tolerance, well below the smallest step that matters")
                .fix(before(left.span), "Math.abs(")
                .fix(after(left.span).to(before(right.span)), format!(" - {open}"))
                .fix(after(right.span), format!("{close}) {test} 1e-9"));
        self.warnings.push(warning);
    }

    /// Whether a value is surely a double that came from doubles. A quotient of whole numbers is left alone.
    fn is_double(&self, expr: &Expr) -> bool {
        let field = |ty: &str, field: &Name| self.declarations.fields.get(&(ty, &*field.text)).copied();
        match &expr.kind {
            ExprKind::Double(_) => true,
            ExprKind::Name(name) => {
                let of_stream = self.streams.iter().rev().find_map(|ty| field(ty, name));
                of_stream.unwrap_or_else(|| self.declarations.variables.contains(&*name.text))
            }
            ExprKind::Member { base, name } => self.event_type(base).and_then(|ty| field(ty, name)) == Some(true),
            ExprKind::Negate(inner) => self.is_double(inner),
            ExprKind::Binary { left, right, .. } => {
                is_arithmetic(expr) && (self.is_double(left) || self.is_double(right))
            }
            ExprKind::Call { base: None, name, args } if name.text == "prev" => {
                args.iter().any(|arg| self.is_double(arg))
            }
            _ => false,
        }
    }

    fn event_type(&self, event: &Expr) -> Option<&'a str> {
        match &event.kind {
            ExprKind::Name(tag) | ExprKind::Member { name: tag, .. } => {
                self.tags.get(&*tag.text).or(self.streams.last()).copied()
            }
            ExprKind::Index { base, .. } | ExprKind::Call { base: Some(base), .. } => self.event_type(base),
            _ => None,
        }
    }

    /// As in Esper, `'\d'` is just `d`, which in a regular expression is never what was meant.
    fn text(&mut self, span: Span) {
        let mut bytes = span.text(self.source).bytes().zip(span.start..);
        let mut idle = Vec::new();
        while let Some((_, start)) = bytes.find(|&(byte, _)| byte == b'\\') {
            if bytes.next().is_some_and(|(next, _)| next.is_ascii_graphic() && !b"\\'\"u".contains(&next)) {
                idle.push(Span { start, end: start + 2 });
            }
        }
        let Some(&first) = idle.first() else { return };
        let written = first.text(self.source);
        let warning = Diagnostic::warning(format!("in a text, `{written}` is a plain `{}`", &written[1..]), first)
            .help("to keep a backslash, write two");
        self.warnings.push(idle.into_iter().fold(warning, |warning, escape| warning.fix(before(escape), "\\")));
    }
}

fn is_arithmetic(expr: &Expr) -> bool {
    use BinaryOp::{Add, Divide, Multiply, Subtract};
    matches!(expr.kind, ExprKind::Binary { op: Add | Subtract | Multiply | Divide, .. })
}

fn operands(expr: &Expr) -> Vec<&Expr> {
    use ExprKind::*;
    match &expr.kind {
        Null | Bool(_) | Int(_) | Long(_) | Double(_) | Text(_) | Name(_) | Star | Period(_) | Subquery(_) => {
            Vec::new()
        }
        Member { base: only, .. }
        | Lambda { body: only, .. }
        | Negate(only)
        | Not(only)
        | Dynamic(only)
        | Distinct(only)
        | Filter(only)
        | Cast { value: only, .. } => {
            vec![only]
        }
        Index { base: left, index: right } | Binary { left, right, .. } => vec![left, right],
        Like { value, pattern, .. } | Regexp { value, pattern, .. } => vec![value, pattern],
        Range { value, low, high, .. } => vec![value, low, high],
        And(operands) | Or(operands) => operands.iter().collect(),
        In { value, items, .. } | Quantified { value, items, .. } => [&**value].into_iter().chain(items).collect(),
        Call { base, args, .. } => base.as_deref().into_iter().chain(args).collect(),
        Case { subject, arms, otherwise } => {
            let arms = arms.iter().flat_map(|(condition, value)| [condition, value]);
            subject.as_deref().into_iter().chain(arms).chain(otherwise.as_deref()).collect()
        }
    }
}

//! The guards and timers of patterns.

use followby_kernel::limits::OPERANDS_MAX;

use super::ast::{CronField, CronItem, Expr, Pattern, PatternKind, Span};
use super::mistakes::{after, before, suggest};
use super::parser::{Parsed, Parser};
use crate::diagnostic::{Diagnostic, closest};

impl Parser<'_> {
    #[inline(never)]
    pub fn guard(&mut self, inner: Box<Pattern>) -> Parsed<Box<Pattern>> {
        self.deepen()?;
        let start = inner.span;
        let kind = if self.bump().is("while") {
            PatternKind::While { inner, test: self.root(|parser| parser.parenthesized(Self::expr))? }
        } else {
            let has_max = self.guard_name()? == "withinmax";
            let opening = self.peek();
            self.expect("(")?;
            let period = self.whole_period()?;
            let max = has_max.then(|| self.expect(",").and_then(|()| self.whole_expr())).transpose()?;
            self.close(opening, ")")?;
            PatternKind::Within { inner, period, max }
        };
        Ok(self.node(kind, start))
    }

    fn guard_name(&mut self) -> Parsed<&'static str> {
        let token = self.peek();
        if token.is_any(&["within", "withinmax"]) {
            return Err(self.misplaced_guard(token.span(), "timer:"));
        }
        if !self.ahead(1).is(":") && !self.at_all(&["timer", "."]) {
            let help = "a condition goes in the event's parentheses, as in `b=B(price > a.price)`, or after the `]`";
            return Err(self.expected("`timer:within(...)` after `where` in a pattern", &[]).help(help));
        }
        self.timer_name(&["within", "withinmax"], "guard")
    }

    /// `timer:name`, for one of `names`.
    fn timer_name(&mut self, names: &[&'static str], role: &str) -> Parsed<&'static str> {
        let (span, name) = (self.next_span(3), self.ahead(2));
        if let Some(name) = names.iter().find(|name| self.eat_all(&["timer", ":", name])) {
            return Ok(name);
        }
        let written = span.text(self.source);
        let intended = closest(name.text, names.iter().copied());
        Err(if intended.is_some() {
            let error = Diagnostic::error(format!("there is no `{written}`"), span);
            suggest(error, span, intended.map(|name| format!("timer:{name}")).as_deref())
        } else if name.is_any(&["within", "withinmax"]) {
            Diagnostic::error(format!("`{written}` limits a pattern, and can't stand alone"), span)
                .help("write `P where timer:within(...)` to limit P, or `timer:interval(...)` to wait")
        } else if name.is_any(&["interval", "at"]) {
            Diagnostic::error(format!("`{written}` is a step of its own, and can't follow `where`"), span)
                .help("to limit the time that a pattern may take, use `timer:within`")
        } else {
            Diagnostic::unsupported(&format!("the {role} `{written}`"), span)
        })
    }

    /// The error for a time limit that lacks `missing` before `word`, and perhaps its parentheses too.
    pub fn misplaced_guard(&self, word: Span, missing: &str) -> Diagnostic {
        let error = Diagnostic::error("a time limit is written `where timer:within(...)`", word);
        match self.ahead(1).text {
            "(" | ":" => error.fix(before(word), missing),
            _ if self.ahead(2).is_name() && self.ahead(3).is_any(&[")", "]", "->"]) => error
                .fix(word.to(before(self.ahead(1).span())), format!("{missing}within("))
                .fix(after(self.ahead(2).span()), ")"),
            _ => error,
        }
    }

    pub fn timer(&mut self) -> Parsed<PatternKind> {
        // An event type is told from the name of an observer by its capital.
        if !self.at("timer") && self.ahead(2).text.starts_with(char::is_uppercase) {
            let colon = self.ahead(1).span();
            let error = Diagnostic::error("a tag is joined to its event type with `=`", colon);
            return Err(suggest(error, colon, Some("=")));
        }
        if self.timer_name(&["interval", "at"], "observer")? == "at" {
            return self.cron_fields().map(PatternKind::At);
        }
        let opening = self.peek();
        self.expect("(")?;
        let period = self.whole_period()?;
        self.close(opening, ")")?;
        Ok(PatternKind::Interval(period))
    }

    pub fn whole_period(&mut self) -> Parsed<Expr> {
        self.root(Self::expr_or_period)
    }

    pub(super) fn cron_fields(&mut self) -> Parsed<Vec<CronField>> {
        self.arguments(Self::cron_field)
    }

    fn cron_field(&mut self) -> Parsed<CronField> {
        let opening = self.peek();
        let items = if self.eat("[") {
            let items = self.list("operands", OPERANDS_MAX, Self::cron_item)?;
            self.close(opening, "]")?;
            items
        } else {
            vec![self.cron_item()?]
        };
        Ok(CronField { items, span: self.since(opening.span()) })
    }

    fn cron_item(&mut self) -> Parsed<CronItem> {
        if self.eat_all(&["*", "/"]) {
            return self.whole_expr().map(CronItem::Step);
        }
        let words = [("*", CronItem::Any), ("last", CronItem::Last(None)), ("lastweekday", CronItem::LastWeekday)];
        if let Some((_, item)) = words.into_iter().find(|(word, _)| !self.ahead(1).is(".") && self.eat(word)) {
            return Ok(item);
        }
        let value = self.whole_expr()?;
        Ok(if self.eat(":") {
            CronItem::Range(value, self.whole_expr()?)
        } else if self.eat("last") {
            CronItem::Last(Some(value))
        } else if self.eat("weekday") {
            CronItem::Weekday(value)
        } else {
            CronItem::Value(value)
        })
    }
}

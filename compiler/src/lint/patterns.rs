//! The five mistakes in the shape of a pattern.

use super::shape::{
    children, contains, has_end, is_every, is_filter, is_negative, is_parenthesized, repeats, stops_children,
};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind, Name, Pattern, PatternKind, Span};
use crate::syntax::{after, before, find};

/// Where a sub-pattern stands.
#[derive(Clone, Copy)]
struct Place {
    /// It starts once, with the rule.
    starts_once: bool,
    /// Something above it stops its copies.
    is_stopped: bool,
    /// A `not` here has a partner, or has been warned of.
    allows_not: bool,
    /// It is an operand of `and` or `or`, which bind more tightly than `->`.
    is_operand: bool,
}

struct Lints<'a> {
    source: &'a str,
    warnings: &'a mut Vec<Diagnostic>,
}

/// What a statement does to its patterns.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    /// It is in no context, whose every partition would start a copy.
    pub starts_once: bool,
    /// It has a cap, or its partitions end.
    pub is_stopped: bool,
}

pub(super) fn check(source: &str, pattern: &Pattern, setting: Setting, warnings: &mut Vec<Diagnostic>) {
    let (mut lints, Setting { starts_once, is_stopped }) = (Lints { source, warnings }, setting);
    if starts_once {
        lints.missing_every(pattern);
    }
    lints.walk(pattern, None, Place { starts_once, is_stopped, allows_not: false, is_operand: false });
}

impl Lints<'_> {
    /// `next` is the step after this one, if a plain `->` leads to it.
    fn walk(&mut self, pattern: &Pattern, next: Option<&Pattern>, place: Place) {
        let is_lonely = !place.allows_not && is_negative(pattern) && !matches!(pattern.kind, PatternKind::Or(_));
        if is_lonely {
            self.lonely_not(pattern, next);
        }
        let mut inside = Place {
            is_stopped: place.is_stopped || stops_children(pattern),
            allows_not: place.allows_not || is_lonely,
            is_operand: matches!(pattern.kind, PatternKind::And(_) | PatternKind::Or(_)),
            ..place
        };
        match &pattern.kind {
            PatternKind::FollowedBy { steps, limits } => {
                inside.is_stopped = inside.is_stopped || self.endless_steps(steps, limits);
                for (position, step) in steps.iter().enumerate() {
                    let next = steps.get(position + 1).filter(|_| limits[position].is_none());
                    self.walk(
                        step,
                        next,
                        Place { starts_once: place.starts_once && position == 0, allows_not: false, ..inside },
                    );
                }
                return;
            }
            PatternKind::And(_) => inside.allows_not = true,
            PatternKind::Within { inner, period, max: None } if place.starts_once && repeats(inner) => {
                self.guard_around_every(pattern, inner, period, place);
            }
            PatternKind::Every(inner) | PatternKind::EveryDistinct { inner, .. } => {
                if repeats(inner) {
                    self.nested_every(pattern, inner);
                }
                (inside.starts_once, inside.allows_not) = (false, false);
            }
            PatternKind::Not(_) | PatternKind::Repeat { .. } => {
                (inside.starts_once, inside.allows_not) = (false, false)
            }
            _ => {}
        }
        children(pattern).for_each(|child| self.walk(child, None, inside));
    }

    /// A pattern of timers alone is left alone: that is how to do something once.
    fn missing_every(&mut self, pattern: &Pattern) {
        let mut first = pattern;
        while let PatternKind::FollowedBy { steps, .. } = &first.kind {
            first = steps.iter().find(|step| contains(step, is_filter)).unwrap_or(&steps[0]);
        }
        if contains(pattern, is_every) || !contains(first, is_filter) || is_negative(first) {
            return;
        }
        let warning = Diagnostic::warning("this pattern has no `every`, so it matches at most once", first.span)
            .label("only the first of these starts a match")
            .help("start a match at each one");
        let binds_tightly = !matches!(
            first.kind,
            PatternKind::And(_) | PatternKind::Or(_) | PatternKind::Repeat { until: Some(_), .. }
        );
        self.warnings.push(if binds_tightly || is_parenthesized(self.source, first) {
            warning.fix(before(first.span), "every ")
        } else {
            warning.fix(before(first.span), "every (").fix(after(first.span), ")")
        });
    }

    fn guard_around_every(&mut self, guarded: &Pattern, inner: &Pattern, period: &Expr, place: Place) {
        let guard = self.guard_span(inner, period);
        let marked = Span { start: guard.end - guard.text(self.source).trim_start().len(), end: guard.end };
        let warning = Diagnostic::warning("this time limit is around `every`, so it ends the rule for good", marked)
            .label("counted once, from the start of the rule");
        // Moving the opening parenthesis past the `every` leaves the guard on what follows it.
        let moved = match &inner.kind {
            PatternKind::FollowedBy { steps, .. } if repeats(&steps[0]) => Some((steps[0].span, &steps[1])),
            PatternKind::Every(body) | PatternKind::EveryDistinct { inner: body, .. } if !repeats(body) => {
                Some((self.every_span(inner, body), &**body))
            }
            _ => None,
        };
        let Some((every, rest)) = moved else {
            return self
                .warnings
                .push(warning.help("take it off, or put it on a step after the `every`").fix(guard, ""));
        };
        let opening = before(inner.span).to(before(every));
        let (left, right) = if place.is_operand { ("(", ")") } else { ("", "") };
        let warning = warning
            .help("limit each match instead")
            .fix(opening, left)
            .fix(before(rest.span), opening.text(self.source));
        self.warnings.push(if place.is_operand { warning.fix(after(guarded.span), right) } else { warning });
    }

    fn lonely_not(&mut self, pattern: &Pattern, next: Option<&Pattern>) {
        let warning = Diagnostic::warning("a `not` with no partner matches at once", pattern.span)
            .label("true from the start, before any event could come");
        let guarded = if let PatternKind::Not(inner) = &pattern.kind { inner } else { pattern };
        let is_partner = |next: &&Pattern| !is_negative(next) && !matches!(next.kind, PatternKind::Or(_));
        let wait = "to wait for an absence, pair it with a timer";
        self.warnings.push(match (&guarded.kind, next.filter(is_partner)) {
            (PatternKind::Within { inner, period, max: None }, _) => warning
                .help(wait)
                .fix(before(pattern.span), format!("(timer:interval({}) and ", period.span.text(self.source)))
                .fix(self.guard_span(inner, period), ")"),
            (_, Some(next)) => warning
                .help("to rule it out until the next step, pair it with that step")
                .fix(after(pattern.span).to(before(next.span)), " and "),
            _ => warning
                .help(wait)
                .fix(before(pattern.span), "(timer:interval(1 sec) and ")
                .fix(after(pattern.span), ")"),
        });
    }

    /// Warns of the steps that are started again and again, and wait for ever. Says whether there are any.
    fn endless_steps(&mut self, steps: &[Pattern], limits: &[Option<Expr>]) -> bool {
        let Some(opener) = steps.iter().position(repeats) else { return false };
        let is_endless = |&position: &usize| {
            limits[position - 1].is_none()
                && !has_end(&steps[position])
                && !ends_at_next(&steps[opener], &steps[position])
        };
        let endless: Vec<_> = (opener + 1..steps.len()).filter(is_endless).map(|position| &steps[position]).collect();
        let Some(first) = endless.first() else { return false };
        let label =
            if repeats(first) { "each of them stays here for ever" } else { "they pile up while this doesn't come" };
        let warning = Diagnostic::warning(
            "nothing limits how long partial matches wait, so memory can grow without bound",
            first.span,
        )
        .label(label)
        .help("give the wait a time limit, or cap the partial matches with `-[1000]>`");
        self.warnings.push(endless.iter().fold(warning, |warning, step| {
            if is_filter(step) || is_parenthesized(self.source, step) {
                warning.fix(after(step.span), " where timer:within(1 min)")
            } else {
                warning.fix(before(step.span), "(").fix(after(step.span), ") where timer:within(1 min)")
            }
        }));
        true
    }

    fn nested_every(&mut self, outer: &Pattern, body: &Pattern) {
        let mut inner = Vec::new();
        self.repeating_everys(body, &mut inner);
        let warning = Diagnostic::warning("an `every` inside an `every` multiplies the matches", inner[0])
            .label("each match of this starts another copy, and the old one goes on")
            .help("keep one of them");
        let opens_body = matches!(&body.kind, PatternKind::FollowedBy { steps, .. } if repeats(&steps[0]));
        let removed = if opens_body && matches!(outer.kind, PatternKind::Every(_)) {
            vec![self.every_span(outer, body)]
        } else {
            inner
        };
        let with_space = |span: Span| {
            let rest = &self.source[span.end..];
            Span { end: span.end + rest.len() - rest.trim_start().len(), ..span }
        };
        self.warnings.push(removed.into_iter().fold(warning, |warning, every| warning.fix(with_space(every), "")));
    }

    /// Finds the `every` keywords that let `pattern` match more than once.
    fn repeating_everys(&self, pattern: &Pattern, found: &mut Vec<Span>) {
        for child in
            children(pattern).filter(|_| !matches!(pattern.kind, PatternKind::Not(_) | PatternKind::Repeat { .. }))
        {
            if is_every(pattern) {
                found.push(self.every_span(pattern, child));
            }
            self.repeating_everys(child, found);
        }
    }

    /// The `every` or `every-distinct(...)` itself.
    fn every_span(&self, every: &Pattern, body: &Pattern) -> Span {
        let head = before(every.span).to(before(body.span));
        let start = find(self.source, head, "every").map_or(head.start, |keyword| keyword.start);
        Span { start, end: head.start + head.text(self.source).trim_end().len() }
    }

    /// From the end of `inner` to the end of its `where timer:within(period)`.
    fn guard_span(&self, inner: &Pattern, period: &Expr) -> Span {
        let rest = Span { start: period.span.end, end: self.source.len() };
        after(inner.span).to(find(self.source, rest, ")").unwrap_or(period.span))
    }
}

/// Whether the event that starts the next partial match of a key ends this one, as in `every a=A -> A(k = a.k)`.
fn ends_at_next(opener: &Pattern, step: &Pattern) -> bool {
    let opener = if is_every(opener) { children(opener).next().unwrap_or(opener) } else { opener };
    let (PatternKind::Filter { filter: first, tag }, PatternKind::Filter { filter: second, .. }) =
        (&opener.kind, &step.kind)
    else {
        return false;
    };
    first.event_type.text == second.event_type.text && second.tests.iter().all(|test| is_same_key(test, tag.as_ref()))
}

fn is_same_key(test: &Expr, tag: Option<&Name>) -> bool {
    let is_pair = |own: &Expr, captured: &Expr| match (&own.kind, &captured.kind, tag) {
        (ExprKind::Name(own), ExprKind::Member { base, name }, Some(tag)) => {
            own.text == name.text && matches!(&base.kind, ExprKind::Name(base) if base.text == tag.text)
        }
        _ => false,
    };
    match &test.kind {
        ExprKind::And(tests) => tests.iter().all(|test| is_same_key(test, tag)),
        ExprKind::Binary { op: BinaryOp::Equal, left, right } => is_pair(left, right) || is_pair(right, left),
        _ => false,
    }
}

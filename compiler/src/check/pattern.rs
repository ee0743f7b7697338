//! Patterns: which tags each part sees and binds, and the loops that must be refused.

use std::collections::{BTreeMap, BTreeSet};

use followby_kernel::limits::{REPEAT_MAX, STACKED_STARTS_MAX};
use followby_kernel::tables::{ComputedField, Cron};

use super::{Checked, Checker, traits};
use crate::causes::Stand;
use crate::cron::{self, CronValue};
use crate::diagnostic::Diagnostic;
use crate::rule::{Bound, Distinct, Filter, Pattern, PatternKind};
use crate::syntax::ast::{self, CronField, Expr, Name, Span};
use crate::term::{INT, LONG, Term};

/// A pattern's parts, and what it binds.
type Parts = Checked<(PatternKind, Vec<Bound>)>;

/// A calendar, its computed fields, and its zone.
type Schedule = (Box<Cron>, Vec<(ComputedField, Term)>, u32);

/// Later bindings of a tag replace earlier ones.
fn union<'p>(patterns: impl IntoIterator<Item = &'p Pattern>) -> Vec<Bound> {
    let binds: BTreeMap<_, _> = patterns.into_iter().flat_map(|pattern| pattern.binds.iter().copied()).collect();
    binds.into_iter().collect()
}

impl Checker<'_> {
    pub(super) fn filter(&mut self, filter: &ast::Filter, own_name: Option<&Name>) -> Checked<Filter> {
        let event_type = self.catalog.event_type(&filter.event_type)?;
        if self.catalog.stores.get(&event_type).is_some_and(|store| store.is_table) {
            let error =
                Diagnostic::error(format!("`{}` is a table, and has no events", filter.event_type.text), filter.span);
            return Err(error.help("read it in a join, in a subquery or with `on ... select`"));
        }
        self.filter_of(event_type, filter, own_name)
    }

    pub(super) fn filter_of(
        &mut self,
        event_type: u32,
        filter: &ast::Filter,
        own_name: Option<&Name>,
    ) -> Checked<Filter> {
        self.scope.enter_event(event_type, own_name);
        let mut tests = Vec::new();
        for written in &filter.tests {
            let test = self.test(written)?;
            self.note_written(Stand::Filter(filter.span), Some(written));
            self.terms.conjuncts(test, &mut tests);
        }
        self.scope.event = None;
        Ok(Filter { event_type, tests, span: filter.span })
    }

    /// Leaves the scope as it was, except that the pattern's tags can be named.
    pub(super) fn pattern(&mut self, pattern: &ast::Pattern) -> Checked<Pattern> {
        use ast::PatternKind as Written;
        let span = pattern.span;
        let (kind, binds) = match &pattern.kind {
            Written::Filter { tag, filter } => self.tagged_filter(tag.as_ref(), filter),
            Written::Interval(period) => self.period(period).map(|period| (PatternKind::Interval(period), Vec::new())),
            Written::At(fields) => self.timer_at(fields, span),
            Written::FollowedBy { steps, limits } => self.sequence(steps, limits),
            Written::Or(operands) => self.alternatives(operands),
            Written::And(operands) => self.conjunction(operands, pattern.is_independent),
            Written::Not(inner) => self.pattern(inner).map(|inner| (PatternKind::Not(Box::new(inner)), Vec::new())),
            Written::Every(inner) => self.every(inner, None),
            Written::EveryDistinct { keys, expiry, inner } => self.every(inner, Some((keys, expiry.as_ref()))),
            Written::Within { inner, period, max } => self.within(inner, period, max.as_ref()),
            Written::While { inner, test } => self.guard_while(inner, test),
            Written::Repeat { low, high, inner, until } => {
                self.repeat([low.as_ref(), high.as_ref()], inner, until.as_deref(), span)
            }
        }?;
        self.scope.mention(&binds);
        let mut traits = traits::of(&kind, self.terms);
        let pairing = match &kind {
            PatternKind::And(operands) if pattern.is_independent => self.all_independent(operands, span)?,
            _ => None,
        };
        traits.fails_at_once |= pairing.is_some() && traits.matches_at_once;
        if traits.stacked_starts > STACKED_STARTS_MAX {
            let message = format!("more parts in a row match as they start than the limit of {STACKED_STARTS_MAX}");
            return Err(Diagnostic::error(message, span).help("a `not` with no positive partner matches at once"));
        }
        Ok(Pattern { traits, kind, span, binds, pairing, is_caused: pattern.is_caused })
    }

    /// Checks something that sees a match of `pattern`.
    fn after<T>(&mut self, pattern: &Pattern, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let views = self.scope.bind(&pattern.binds);
        let checked = check(self);
        self.scope.restore(views);
        checked
    }

    fn tagged_filter(&mut self, name: Option<&Name>, filter: &ast::Filter) -> Parts {
        let mut filter = self.filter(filter, name)?;
        self.look_up_by_roots(&mut filter);
        let Some(name) = name else {
            let tag = self.hidden_tag(filter.event_type);
            return Ok((PatternKind::Filter { tag, filter }, tag.map(|tag| (tag, 0)).into_iter().collect()));
        };
        let tag = self.scope.add_tag(&name.text, filter.event_type);
        if self.query.view_of_tag.contains_key(&tag) {
            return Err(
                Diagnostic::unsupported("one tag in two sources", name.span).help("give this filter a tag of its own")
            );
        }
        self.scope.written.push(tag);
        let known = &mut self.scope.tags[tag as usize];
        known.bindings += 1;
        if known.event_type != filter.event_type {
            let message = format!(
                "the tag `{}` already holds events of type `{}`",
                name.text,
                self.catalog.schema(known.event_type).name
            );
            return Err(Diagnostic::error(message, name.span).help("give this filter a tag of its own"));
        }
        Ok((PatternKind::Filter { tag: Some(tag), filter }, vec![(tag, 0)]))
    }

    fn timer_at(&mut self, fields: &[CronField], span: Span) -> Parts {
        let (cron, computed, zone) = self.schedule(fields, span)?;
        Ok((PatternKind::At { cron, computed, zone }, Vec::new()))
    }

    pub(super) fn schedule(&mut self, fields: &[CronField], span: Span) -> Checked<Schedule> {
        let mut computed = Vec::new();
        let mut constant = |expr: &Expr| {
            let term = self.value(expr)?;
            if !self.terms.is_constant(term)
                && let Some(field) = cron::computed_field(fields, expr)
            {
                computed.push((field, self.whole_number(expr, "a field of `timer:at`")?));
                // Every field can be 1, which stands in until the timer starts.
                return Ok(CronValue::Number(1));
            }
            match (self.terms.constant_text(term), self.terms.word(term), self.terms.ty(term)) {
                _ if !self.terms.is_constant(term) => Err(Diagnostic::unsupported(
                    "a computed value in this part of `timer:at`",
                    expr.span,
                )
                .help(
                    "it can be the whole of one of the first six fields, or follow `*/` in any of them but the days",
                )),
                (Some(text), ..) => Ok(CronValue::Text(text)),
                (_, Some(number), INT | LONG) => Ok(CronValue::Number(number as i64)),
                (_, None, _) => Ok(CronValue::Null),
                _ => Err(Diagnostic::error("a field of `timer:at` is a whole number", expr.span)),
            }
        };
        let (cron, zone) = cron::compile(fields, span, &mut constant)?;
        Ok((Box::new(cron), computed, self.catalog.zone(zone, span)?))
    }

    fn sequence(&mut self, written: &[ast::Pattern], written_limits: &[Option<Expr>]) -> Parts {
        let mut limits = Vec::new();
        if written_limits.iter().any(Option::is_some) {
            limits.push(None);
        }
        let (mut steps, mut views) = (Vec::new(), Vec::new());
        for (index, step) in written.iter().enumerate() {
            let (is_cause, is_caused) = (written.get(index + 1).is_some_and(|next| next.is_caused), step.is_caused);
            let mut step = self.with_all_tags(is_cause, |checker| checker.pattern(step))?;
            if let Some(cause) = steps.last().filter(|_| is_caused) {
                self.require_cause(cause, &mut step)?;
            }
            views.extend(self.scope.bind(&step.binds));
            steps.push(step);
            if let Some(limit) = written_limits.get(index).filter(|_| !limits.is_empty()) {
                limits.push(limit.as_ref().map(|limit| self.limit(limit)).transpose()?);
            }
        }
        self.scope.restore(views);
        let binds = union(&steps);
        Ok((PatternKind::Sequence { steps, limits }, binds))
    }

    fn limit(&mut self, limit: &Expr) -> Checked<Term> {
        let term = self.whole_number(limit, "the limit of `-[n]>`")?;
        if self.terms.reads(term).tags {
            return Err(Diagnostic::error("the limit of `-[n]>` can't read a tag", limit.span)
                .help("all the partial matches share it"));
        }
        Ok(term)
    }

    /// Checks operands that start together, and refuses a tag that two of them bind where `clashes` says so.
    fn operands(
        &mut self,
        written: &[ast::Pattern],
        clashes: fn(u32, u32) -> Option<&'static str>,
    ) -> Checked<Vec<Pattern>> {
        let (mut operands, mut depths) = (Vec::new(), BTreeMap::new());
        for operand in written {
            let operand = self.pattern(operand)?;
            for &(tag, depth) in &operand.binds {
                if let Some(clash) = depths.insert(tag, depth).and_then(|earlier| clashes(earlier, depth)) {
                    let error = Diagnostic::error(
                        format!("the tag `{}` is {clash}", self.scope.tags[tag as usize].name),
                        operand.span,
                    );
                    return Err(error.help("give one of them another tag"));
                }
            }
            operands.push(operand);
        }
        Ok(operands)
    }

    fn alternatives(&mut self, written: &[ast::Pattern]) -> Parts {
        let operands =
            self.operands(written, |a, b| (a != b).then_some("repeated differently in two operands of `or`"))?;
        let binds = union(&operands);
        Ok((PatternKind::Or(operands), binds))
    }

    fn conjunction(&mut self, written: &[ast::Pattern], is_independent: bool) -> Parts {
        let operands = self.with_all_tags(is_independent, |checker| {
            checker.operands(written, |_, _| Some("bound in two operands of `and`"))
        })?;
        let binds = union(&operands);
        Ok((PatternKind::And(operands), binds))
    }

    /// Checks a pattern that is started again whenever it ends.
    fn looped(&mut self, inner: &ast::Pattern, looper: &str) -> Checked<Pattern> {
        let inner = self.pattern(inner)?;
        if !(inner.traits.matches_at_once || inner.traits.fails_at_once) {
            return Ok(inner);
        }
        let ends = if inner.traits.matches_at_once { "match" } else { "fail" };
        Err(Diagnostic::error(format!("{looper} would loop for ever with no time passing"), inner.span)
            .label(format!("this can {ends} as soon as it starts"))
            .help("make it wait for an event or for some time, as in `timer:interval(1 sec) and not A`"))
    }

    fn every(&mut self, inner: &ast::Pattern, distinct: Option<(&[Expr], Option<&Expr>)>) -> Parts {
        let inner = self.looped(inner, "`every`")?;
        let mut check = |(keys, expiry): (&[Expr], Option<&Expr>)| {
            self.after(&inner, |checker| {
                let keys = keys.iter().map(|key| checker.value(key)).collect::<Checked<_>>()?;
                Ok(Distinct { keys, expiry: expiry.map(|expiry| checker.period(expiry)).transpose()? })
            })
        };
        let (distinct, binds) = (distinct.map(&mut check).transpose()?, inner.binds.clone());
        Ok((PatternKind::Every { inner: Box::new(inner), distinct }, binds))
    }

    fn within(&mut self, inner: &ast::Pattern, period: &Expr, max: Option<&Expr>) -> Parts {
        let inner = self.pattern(inner)?;
        let period = self.period(period)?;
        let max = max.map(|max| self.whole_number(max, "the count of `timer:withinmax`")).transpose()?;
        let binds = inner.binds.clone();
        Ok((PatternKind::Within { inner: Box::new(inner), period, max }, binds))
    }

    fn guard_while(&mut self, inner: &ast::Pattern, test: &Expr) -> Parts {
        let inner = self.pattern(inner)?;
        let test = self.after(&inner, |checker| checker.test(test))?;
        let binds = inner.binds.clone();
        Ok((PatternKind::While { inner: Box::new(inner), test }, binds))
    }

    fn bound(&mut self, bound: Option<&Expr>, least: i64) -> Checked<Option<Term>> {
        let Some(bound) = bound else { return Ok(None) };
        let term = self.whole_number(bound, "the count of a repeat")?;
        match self.terms.word(term).map(|count| count as i64) {
            Some(count) if count < least => {
                Err(Diagnostic::error(format!("this count of a repeat must be at least {least}"), bound.span))
            }
            Some(count) if count > REPEAT_MAX.into() => {
                Err(Diagnostic::error(format!("this repeat is past the limit of {REPEAT_MAX}"), bound.span))
            }
            _ => Ok(Some(term)),
        }
    }

    fn repeat(
        &mut self,
        [low, high]: [Option<&Expr>; 2],
        inner: &ast::Pattern,
        until: Option<&ast::Pattern>,
        span: Span,
    ) -> Parts {
        let (high, low) = (self.bound(high, 1)?, self.bound(low, 0)?);
        let constant = |bound: Option<Term>| self.terms.word(bound?);
        if constant(low).zip(constant(high)).is_some_and(|(low, high)| low > high) {
            return Err(Diagnostic::error("this repeat's lower bound is above its upper bound", span));
        }
        let is_exact = low.is_some() && (low == high || constant(low).is_some() && constant(low) == constant(high));
        if until.is_none() && !is_exact {
            return Err(Diagnostic::error("a range of repeats needs `until`, to say when it ends", span)
                .help("write `[1:5] a=A until B`, or `[5] a=A` for an exact count"));
        }
        let first_written = self.scope.written.len();
        let inner = self.looped(inner, "this repeat")?;
        self.scope.repeat_written(first_written);
        let mut binds: Vec<Bound> = inner.binds.iter().map(|&(tag, depth)| (tag, depth + 1)).collect();
        self.scope.mention(&binds);
        let until = until.map(|until| self.pattern(until)).transpose()?;
        if let Some(until) = &until {
            let repeated: BTreeSet<_> = inner.binds.iter().map(|(tag, _)| tag).collect();
            if let Some(&(tag, _)) = until.binds.iter().find(|(tag, _)| repeated.contains(tag)) {
                let message =
                    format!("the tag `{}` is bound on both sides of `until`", self.scope.tags[tag as usize].name);
                return Err(Diagnostic::error(message, until.span).help("give one of them another tag"));
            }
            binds.extend(&until.binds);
        }
        Ok((PatternKind::Repeat { low, high, inner: Box::new(inner), until: until.map(Box::new) }, binds))
    }
}

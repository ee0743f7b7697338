//! `causes`, `causedBy` and `independent`, and the operators `=>` and `||`, which become tests of the same kind.

use followby_kernel::limits::OPERANDS_MAX;
use followby_kernel::tables::{CausalOp, OpKind};

use super::functions::expect_arguments;
use super::names::{Event, Holder, Meaning};
use super::{Checked, Checker};
use crate::causes::{HIDDEN, Stand, Tracking, WrittenTest};
use crate::diagnostic::Diagnostic;
use crate::plan::filter::as_key;
use crate::rule::{Bound, Filter, Pattern, PatternKind};
use crate::syntax::ast::{Expr, Name, Span};
use crate::syntax::one_line;
use crate::term::{BOOL, Kind, LONG, TagId, Term, Ty};

pub const METHODS: [&str; 3] = ["causes", "causedBy", "independent"];

impl Pattern {
    /// The filter that binds the tag in every match, if there is one.
    fn sure_filter(&self, wanted: TagId) -> Option<&Filter> {
        match &self.kind {
            PatternKind::Filter { tag, filter } => (*tag == Some(wanted)).then_some(filter),
            PatternKind::Sequence { steps: parts, .. } | PatternKind::And(parts) => {
                parts.iter().find_map(|part| part.sure_filter(wanted))
            }
            PatternKind::Every { inner, .. } | PatternKind::Within { inner, .. } | PatternKind::While { inner, .. } => {
                inner.sure_filter(wanted)
            }
            // With both bounds, they may be equal, and then it can match at its count, with no `until`.
            PatternKind::Repeat { low, high, until, .. } if low.is_none() || high.is_none() => {
                until.as_ref()?.sure_filter(wanted)
            }
            _ => None,
        }
    }
}

fn check_pairs(pairs: usize, operator: &str, span: Span) -> Checked<()> {
    let message = format!("this `{operator}` relates more pairs of events than the limit of {OPERANDS_MAX}");
    if pairs > OPERANDS_MAX { Err(Diagnostic::error(message, span)) } else { Ok(()) }
}

impl Checker<'_> {
    /// Checks a pattern. If `is_read`, each of its filters gets a tag, so that all the events of a match are known.
    pub(super) fn with_all_tags<T>(&mut self, is_read: bool, check: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.scope.tags_all;
        self.scope.tags_all |= is_read;
        let checked = check(self);
        self.scope.tags_all = before;
        checked
    }

    pub(super) fn hidden_tag(&mut self, event_type: u32) -> Option<TagId> {
        let name = self.scope.tags_all.then(|| format!("{HIDDEN}step{}", self.scope.tags.len()))?;
        let tag = self.scope.add_tag(&name, event_type);
        self.scope.tags[tag as usize].bindings = 1;
        Some(tag)
    }

    fn leads_to(&mut self, cause: Term, effect: Term) -> Term {
        self.catalog.causality.is_needed = true;
        self.terms.op(OpKind::Causal(CausalOp::Leads), cause, effect, BOOL)
    }

    fn independent(&mut self, a: Term, b: Term) -> Term {
        let related = vec![self.terms.op(OpKind::Equal, a, b, BOOL), self.leads_to(a, b), self.leads_to(b, a)];
        let related = self.terms.chain(OpKind::Or, related, BOOL);
        self.terms.not(related)
    }

    fn serial(&mut self, meaning: Meaning, name: &Name, written: &Expr) -> Checked<Term> {
        match meaning {
            Meaning::Event(event @ Event { offset: 0, holder, .. }) if !matches!(holder, Holder::Packed(_)) => {
                let serial = self.terms.causal_reading(CausalOp::Serial);
                Ok(self.of_event(event, serial))
            }
            Meaning::Event(_) => {
                Err(Diagnostic::error("a nested event is only a copy, and has no causes", written.span)
                    .help("test the event that holds it"))
            }
            Meaning::List { .. } => {
                let help = format!("test its events, as in `list.allOf(x => x.{}(b))`", name.text);
                Err(Diagnostic::error(format!("`{}` needs one event, and this is a list", name.text), written.span)
                    .help(help))
            }
            _ => {
                Err(Diagnostic::error(format!("`{}` needs an event, by its tag or its alias", name.text), written.span))
            }
        }
    }

    /// One of [`METHODS`].
    pub(super) fn causal_method(
        &mut self,
        (subject, base): (Meaning, &Expr),
        name: &Name,
        args: &[Expr],
        span: Span,
    ) -> Checked<Term> {
        let [argument] = expect_arguments(name, args, span)?;
        let (own, other) = (self.serial(subject, name, base)?, self.base(argument)?);
        let other = self.serial(other, name, argument)?;
        Ok(match name.text.as_str() {
            "causes" => self.leads_to(own, other),
            "causedBy" => self.leads_to(other, own),
            _ => self.independent(own, other),
        })
    }

    /// Whether the test holds for each event that a tag has, which may be none. It is given the event's serial.
    fn of_each(&mut self, (tag, depth): Bound, test: impl FnOnce(&mut Self, Term) -> Term) -> Term {
        let yes = self.terms.truth(true);
        if depth == 0 {
            let serial = self.terms.serial_of(tag);
            let test = test(self, serial);
            return self.terms.op(OpKind::Coalesce, test, yes, BOOL);
        }
        let (element, result) = (self.terms.local(Ty::Element), self.terms.local(BOOL));
        let value = self.terms.causal_reading(CausalOp::Serial);
        let serial = self.terms.add(Kind::Item { tag, element, value }, LONG);
        let tests = vec![result, test(self, serial)];
        let (list, next) =
            (self.terms.add(Kind::List { tag, depth }, Ty::List), self.terms.chain(OpKind::And, tests, BOOL));
        self.terms.add(Kind::Fold { list, element, result, first: yes, next }, BOOL)
    }

    /// The test of `||`.
    pub(super) fn all_independent(&mut self, operands: &[Pattern], span: Span) -> Checked<Option<Term>> {
        let (mut tests, mut earlier) = (Vec::new(), Vec::new());
        for operand in operands {
            check_pairs(tests.len() + earlier.len() * operand.binds.len(), "||", span)?;
            for (&left, &right) in earlier.iter().flat_map(|left| operand.binds.iter().map(move |right| (left, right)))
            {
                tests.push(self.of_each(left, |own, a| own.of_each(right, |own, b| own.independent(a, b))));
            }
            earlier.extend(operand.binds.iter().copied());
        }
        Ok(self.terms.all(tests))
    }

    /// `cause => effect`
    pub(super) fn require_cause(&mut self, cause: &Pattern, effect: &mut Pattern) -> Checked<()> {
        let span = cause.span.to(effect.span);
        let rebound = effect.binds.iter().find(|(tag, _)| cause.binds.iter().any(|(other, _)| other == tag)).copied();
        let is_one_step = matches!(effect.kind, PatternKind::Filter { .. });
        if let Some((tag, _)) = rebound.filter(|_| !is_one_step) {
            let message = format!("the tag `{}` is bound on both sides of `=>`", self.scope.tags[tag as usize].name);
            return Err(Diagnostic::error(message, span).help("give one of them another tag"));
        }
        let mut pairs = 0;
        effect.filters_mut(&mut |_| pairs += cause.binds.len());
        check_pairs(pairs, "=>", span)?;
        effect.filters_mut(&mut |filter| {
            for &bound in &cause.binds {
                let tests = self.caused_by(cause, bound, filter.event_type);
                self.note_caused(cause, bound.0, filter.span, &tests);
                filter.tests.extend(tests);
            }
            self.look_up_by_roots(filter);
        });
        Ok(())
    }

    /// The tests that the current event is caused by a tag of `cause`.
    fn caused_by(&mut self, cause: &Pattern, (tag, depth): Bound, event_type: u32) -> Vec<Term> {
        let effect = self.terms.causal_reading(CausalOp::Serial);
        let Some(filter) = cause.sure_filter(tag).filter(|_| depth == 0) else {
            return vec![self.of_each((tag, depth), |own, serial| own.leads_to(serial, effect))];
        };
        self.caused_by_key(tag, filter, event_type).unwrap_or_else(|| {
            let serial = self.terms.serial_of(tag);
            vec![self.leads_to(serial, effect)]
        })
    }

    /// In a closed type, the keys must be equal and the tag's event must be a source. No history is needed for that.
    fn caused_by_key(&mut self, tag: TagId, tagged: &Filter, event_type: u32) -> Option<Vec<Term>> {
        let clause = self.catalog.causality.closed.get(&self.catalog.schema(event_type).name)?.clone();
        (tagged.event_type == event_type).then_some(())?;
        let source = self.cause_source(&clause.sources[0], &clause, &[]).ok()?;
        let is_known = |test: &Term| self.scope.tags[tag as usize].bindings == 1 && tagged.tests.contains(test);
        let unknown: Vec<Term> = source.tests.into_iter().filter(|test| !is_known(test)).collect();
        let mut tests: Vec<Term> = unknown.into_iter().map(|test| self.terms.through_tag(test, tag)).collect();
        for part in source.key {
            let earlier = self.terms.through_tag(part, tag);
            tests.push(self.terms.op(OpKind::Equal, part, earlier, BOOL));
        }
        Some(tests)
    }

    fn note_caused(&mut self, cause: &Pattern, tag: TagId, filter: Span, tests: &[Term]) {
        let (Tracking::Trace, Some(test)) = (self.catalog.causality.tracking, self.terms.all(tests.to_vec())) else {
            return;
        };
        let name = Some(self.scope.tags[tag as usize].name.clone()).filter(|name| !name.starts_with(HIDDEN));
        let text = format!("caused by {}", name.unwrap_or_else(|| one_line(self.source, cause.span).collect()));
        let stand = Stand::Filter(filter);
        self.scope.tests.push(WrittenTest { stand, text, test, is_key: true, readings: Vec::new(), gap: None });
    }

    /// An effect has all the roots of its cause. So a filter with no other key waits under one root of the cause, and
    /// only an event with more than two roots is tested against every partial match.
    pub(super) fn look_up_by_roots(&mut self, filter: &mut Filter) {
        let terms = &mut *self.terms;
        let is_look_up = |test: Term| terms.walk([test], |_| true).into_iter().any(|part| terms.is_many_roots(part));
        let cause = filter.tests.iter().rev().find_map(|&test| match *terms.kind(test) {
            Kind::Op(OpKind::Causal(CausalOp::Leads), cause, effect) if terms.is_serial(effect) => {
                if let Kind::Tagged { tag, .. } = *terms.kind(cause) {
                    Some(tag)
                } else {
                    None
                }
            }
            _ => None,
        });
        let Some(tag) = cause.filter(|_| !filter.tests.iter().any(|&it| as_key(terms, it).is_some() || is_look_up(it)))
        else {
            return;
        };
        let (value, null) = (terms.causal_reading(CausalOp::AnyRoot), terms.null(LONG));
        let wanted = terms.add(Kind::Tagged { tag, value }, LONG);
        let roots = [false, true].map(|is_second| terms.causal_reading(CausalOp::Root { is_second }));
        let mut choices = Vec::from(roots.map(|root| terms.op(OpKind::Equal, root, wanted, BOOL)));
        choices.push(terms.op(OpKind::Is, roots[0], null, BOOL));
        filter.tests.push(terms.chain(OpKind::Or, choices, BOOL));
    }
}

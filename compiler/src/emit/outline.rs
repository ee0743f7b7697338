//! The outline of a traced rule: where each part of it is written, and the code of each test by itself.

use followby_kernel::tables::{CausalOp, Check, Part, Reading};

use super::Emitter;
use crate::causes::{Stand, WrittenTest};
use crate::rule::{Bound, Filter, Pattern, PatternKind, Recognize, Source};
use crate::syntax::ast::Span;
use crate::term::Ty;

impl Emitter<'_> {
    fn part(&mut self, span: Span, filter: Option<&Filter>) -> Part {
        let checks = filter.map(|filter| self.checks(Stand::Filter(filter.span), Some(filter.event_type)));
        let event_type = filter.map(|filter| filter.event_type);
        Part { span: [span.start as u32, span.end as u32], name: None, event_type, checks: checks.unwrap_or_default() }
    }

    /// The pattern is that of the next node. A partition's filters have tests that no one wrote, so they get no checks.
    pub(super) fn outline_node(&mut self, pattern: &Pattern) {
        if self.is_traced() {
            let is_held = matches!(self.rule.source, Source::Pattern { partition: Some(_), .. });
            let filter = if let PatternKind::Filter { filter, .. } = &pattern.kind { Some(filter) } else { None };
            let part = self.part(pattern.span, filter.filter(|_| !is_held));
            // Nodes are written twice over, and a partition's first has no pattern of its own.
            self.outline
                .parts
                .resize(self.nodes.len(), Part { name: None, event_type: None, checks: Vec::new(), ..part });
            self.outline.parts.push(part);
        }
    }

    pub(super) fn outline_start(&mut self, filter: &Filter) {
        if self.is_traced() {
            let tagged =
                if let Source::Pattern { pattern, .. } = &self.rule.source { first_step(pattern) } else { filter.span };
            self.outline.start = Some(self.part(tagged, Some(filter)));
        }
    }

    /// This and the next must come before the slots of lists are completed.
    pub(super) fn outline_variables(&mut self, rule: &Recognize) {
        if !self.is_traced() {
            return;
        }
        for (variable, tag) in rule.variables.iter().zip(&self.rule.tags) {
            let span = variable.test.map_or(Span::default(), |_| variable.span);
            let part = self.part(span, Some(&Filter { event_type: rule.filter.event_type, tests: Vec::new(), span }));
            self.outline.parts.push(Part { name: Some(tag.name.clone()), ..part });
        }
    }

    pub(super) fn outline_clauses(&mut self) {
        if !self.is_traced() {
            return;
        }
        let (event_type, binds): (_, Vec<Bound>) = match &self.rule.source {
            Source::Stream(filter) => (Some(filter.event_type), Vec::new()),
            Source::Query(_) => (None, Vec::new()),
            source => (None, source.binds()),
        };
        let serial = self.terms.causal_reading(CausalOp::Serial);
        self.outline.tags = self.identities(&binds, serial);
        if self.query.is_some() {
            self.outline.loaded = self.member_terms().into_iter().map(|term| self.operand(term, None)).collect();
        }
        if !self.rule.is_feeder {
            self.outline.clauses = [Stand::Where, Stand::Having].map(|stand| self.checks(stand, event_type));
        }
    }

    fn checks(&mut self, stand: Stand, event_type: Option<u32>) -> Vec<Check> {
        let written = self.rule.tests.iter().filter(|test| test.stand == stand);
        written.filter_map(|test| self.check(test, event_type)).collect()
    }

    /// Gives none for a test that can't be worked out by itself.
    fn check(&mut self, written: &WrittenTest, event_type: Option<u32>) -> Option<Check> {
        let earlier_error = self.error.take();
        let mut reading = |(text, term): &(String, _)| {
            let Ty::Value(ty) = self.terms.ty(*term) else { return None };
            Some(Reading { text: text.clone(), value: self.operand(*term, event_type), ty })
        };
        let check = Check {
            readings: written.readings.iter().filter_map(&mut reading).collect(),
            text: written.text.clone(),
            test: self.operand(written.test, event_type),
            is_key: written.is_key,
            gap: written.gap.map(|gap| self.operand(gap, event_type)),
        };
        std::mem::replace(&mut self.error, earlier_error).is_none().then_some(check)
    }
}

/// The filter that a pattern's head repeats, with its tag.
fn first_step(pattern: &Pattern) -> Span {
    match &pattern.kind {
        PatternKind::Sequence { steps, .. } => first_step(&steps[0]),
        PatternKind::Every { inner, .. } => inner.span,
        _ => pattern.span,
    }
}

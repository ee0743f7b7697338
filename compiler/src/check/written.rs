//! In a traced program, keeps each test as it was written, with the values that would show why it failed.

use std::collections::HashMap;

use followby_kernel::tables::OpKind;

use super::Checker;
use crate::causes::{Stand, Tracking, WrittenTest};
use crate::plan::filter::as_key;
use crate::rule::Source;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind};
use crate::syntax::one_line;
use crate::term::{DOUBLE, INT, Kind, LONG, Term, Ty};

/// The operands whose values are worth showing.
fn operands(test: &Expr) -> Vec<&Expr> {
    match &test.kind {
        ExprKind::Binary { left, right, .. } => vec![left, right],
        ExprKind::Range { value, low, high, .. } => vec![value, low, high],
        ExprKind::In { value, items, .. } | ExprKind::Quantified { value, items, .. } => {
            [&**value].into_iter().chain(items).collect()
        }
        ExprKind::Like { value, .. } | ExprKind::Regexp { value, .. } => vec![value],
        ExprKind::Not(inner) => operands(inner),
        ExprKind::And(tests) | ExprKind::Or(tests) => tests.iter().flat_map(operands).collect(),
        ExprKind::Name(_) | ExprKind::Member { .. } => vec![test],
        _ => Vec::new(),
    }
}

impl Checker<'_> {
    /// The test has just been checked.
    pub(super) fn note_written(&mut self, stand: Stand, written: Option<&Expr>) {
        let Some(written) = written.filter(|_| self.catalog.causality.tracking == Tracking::Trace) else { return };
        if let ExprKind::And(tests) = &written.kind {
            return tests.iter().for_each(|test| self.note_written(stand, Some(test)));
        }
        let Some(test) = self.term_of(written) else { return };
        let text = |expr: &Expr| one_line(self.source, expr.span).collect::<String>();
        let is_shown = |&term: &Term| !self.terms.is_constant(term) && matches!(self.terms.ty(term), Ty::Value(_));
        let reading = |operand: &Expr| Some((text(operand), self.term_of(operand).filter(is_shown)?));
        let mut readings: Vec<_> = operands(written).into_iter().filter_map(reading).collect();
        readings.dedup();
        let (text, is_key, gap) = (text(written), as_key(self.terms, test).is_some(), self.gap(written));
        self.scope.tests.push(WrittenTest { stand, text, test, is_key, readings, gap });
    }

    fn term_of(&self, expr: &Expr) -> Option<Term> {
        self.scope.places.iter().rfind(|(_, span)| *span == expr.span).map(|&(term, _)| term)
    }

    fn gap(&mut self, test: &Expr) -> Option<Term> {
        use BinaryOp::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
        let ExprKind::Binary { op: Equal | Less | LessOrEqual | Greater | GreaterOrEqual, left, right } = &test.kind
        else {
            return None;
        };
        let sides = [self.term_of(left)?, self.term_of(right)?];
        sides.iter().all(|&side| matches!(self.terms.ty(side), INT | LONG | DOUBLE)).then(|| {
            let [left, right] = sides.map(|side| self.terms.widen(side, DOUBLE));
            self.terms.op(OpKind::SubtractDouble, left, right, DOUBLE)
        })
    }

    /// Follows a `where` that has become the filter of the query's one stream.
    pub(super) fn note_where_as_filter(&mut self) {
        let ([(_, Source::Stream(filter), _)], true) = (&self.draft.feeders[..], self.query.select.tests.is_empty())
        else {
            return;
        };
        let untag = |terms: &mut crate::term::Terms, part: Term| match *terms.kind(part) {
            Kind::Tagged { value, .. } => Some(value),
            _ => None,
        };
        let is_moved = |test: &&mut WrittenTest| test.stand == Stand::Where && self.query.views.len() == 1;
        for written in self.scope.tests.iter_mut().filter(is_moved) {
            written.stand = Stand::Filter(filter.span);
            let readings = written.readings.iter_mut().map(|(_, term)| term);
            for term in readings.chain([&mut written.test]).chain(&mut written.gap) {
                *term = self.terms.substitute(*term, &mut HashMap::new(), untag);
            }
        }
    }
}

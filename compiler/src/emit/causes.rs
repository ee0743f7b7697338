//! The members of rows, and the keys by which types declare their causes.

use followby_kernel::tables::{self, AggregateKind, CausalKey, CausalOp, Effect, Kinship, OpKind};

use super::Emitter;
use super::aggregates::Leaving;
use crate::causes::{KeyedEvents, Tracking};
use crate::check::Catalog;
use crate::query::Query;
use crate::rule::{Bound, Source};
use crate::term::{Kind, LONG, Term, Ty};

impl Emitter<'_> {
    pub(super) fn is_traced(&self) -> bool {
        self.tracking == Tracking::Trace
    }

    pub(super) fn has_members(&self) -> bool {
        let is_inserted = matches!(self.rule.effect, Effect::Insert { .. } | Effect::Feed { .. });
        !self.rule.is_feeder && (self.is_traced() || self.tracking == Tracking::Causes && is_inserted)
    }

    fn tag_members(&mut self, (tag, depth): Bound) -> Term {
        if depth == 0 {
            return self.terms.serial_of(tag);
        }
        let (list, serial) =
            (self.terms.add(Kind::List { tag, depth }, Ty::List), self.terms.causal_reading(CausalOp::Serial));
        self.terms.add(Kind::Packed { tag, list, fields: vec![serial] }, LONG)
    }

    fn bundle(&mut self, members: Vec<Term>) -> Term {
        match members[..] {
            [] => self.terms.null(LONG),
            [only] => only,
            _ => self.terms.add(Kind::Call(OpKind::Causal(CausalOp::Bundle), members), LONG),
        }
    }

    /// One serial for the events of a match, or of the loaded rows of a query.
    pub(super) fn members(&mut self) -> Term {
        let members = self.member_terms();
        self.bundle(members)
    }

    pub(super) fn member_terms(&mut self) -> Vec<Term> {
        match &self.rule.source {
            Source::Stream(_) => vec![self.terms.causal_reading(CausalOp::Serial)],
            source => source.binds().into_iter().map(|bound| self.tag_members(bound)).collect(),
        }
    }

    /// The aggregate of a group's members, and the members of a row that is made from the group.
    pub(super) fn group_members(&mut self, leaving: Leaving, is_per_group: bool) -> (tables::Aggregate, Term) {
        let mut members = self.member_terms();
        let aggregate = tables::Aggregate {
            kind: AggregateKind::Members,
            arguments: self.all_typed(&members),
            filter: None,
            skips_nulls: false,
            distinct: false,
            is_ever: matches!(leaving, Leaving::NoWindow | Leaving::Never),
            result: self.registers.loaded(false),
        };
        // An event that leaves is no longer of the group, but its own row shows it.
        members.truncate(if is_per_group { 0 } else { members.len() });
        members.push(self.terms.causal_reading(CausalOp::BundleGroup));
        (aggregate, self.bundle(members))
    }

    /// The last column of a table or a named window.
    pub(super) fn stored_members(&mut self, query: &Query) -> Option<Term> {
        let tag = query.views[0].tag.filter(|_| query.is_shared && self.tracking != Tracking::None)?;
        Some(self.terms.serial_of(tag))
    }

    /// For each type.
    pub(super) fn kinships(&mut self, catalog: &Catalog) -> Vec<Kinship> {
        (0..catalog.types.len() as u32).map(|event_type| self.kinship(catalog, event_type)).collect()
    }

    fn kinship(&mut self, catalog: &Catalog, event_type: u32) -> Kinship {
        let (mut kinship, applies) =
            (Kinship::default(), |events: &&KeyedEvents| catalog.is_a(event_type, events.event_type));
        for link in &catalog.causality.links {
            let mut key = |events: &KeyedEvents| CausalKey {
                space: link.space,
                test: self.terms.all(events.tests.clone()).map(|test| self.operand(test, Some(event_type))),
                parts: events.key.iter().map(|&part| self.typed(part, Some(event_type))).collect(),
            };
            kinship.caused_by.extend(Some(&link.effect).filter(applies).map(&mut key));
            kinship.sources.extend(link.sources.iter().filter(applies).map(&mut key));
            kinship.is_closed |= link.is_only && applies(&&link.effect);
        }
        if self.is_traced() {
            (0..catalog.types[event_type as usize].fields.len() as u32)
                .for_each(|field| self.networks.read(event_type, field));
        }
        // An event's fields are loaded only if it passes some condition.
        if self.is_traced() || !kinship.caused_by.is_empty() || !kinship.sources.is_empty() {
            self.condition(event_type, &[]);
        }
        kinship
    }
}

impl Source {
    /// The tags that hold the events of a row. Those of subqueries and contexts are left out.
    pub fn binds(&self) -> Vec<Bound> {
        match self {
            Self::Stream(_) => Vec::new(),
            Self::Pattern { pattern, .. } => pattern.binds.clone(),
            Self::Recognize(recognize) => {
                (0..).zip(&recognize.variables).map(|(tag, it)| (tag, it.is_list.into())).collect()
            }
            Self::Query(query) => {
                let sources = query.views[..query.sources].iter();
                sources.flat_map(|view| view.tag.map(|tag| (tag, 0)).into_iter().chain(view.binds.clone())).collect()
            }
        }
    }
}

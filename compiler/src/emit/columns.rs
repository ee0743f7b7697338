//! Gives a column to each value that a query reads from a row, when it is first read. So only what is read gets kept.

use std::collections::HashMap;

use followby_kernel::tables::{CausalOp, Load, OpKind, Prior, Reg};

use super::Emitter;
use crate::diagnostic::Diagnostic;
use crate::query::{Query, Rows};
use crate::term::{BOOL, Kind, Term, Terms, Ty};

#[derive(Default)]
pub struct Columns {
    pub loads: Vec<(u32, Load)>,
    /// What its feeder puts in each.
    pub values: Vec<Term>,
    pub priors: Vec<Prior>,
    /// An `int` and the same as a `long` share a column, so types don't count.
    places: HashMap<Kind, usize>,
}

impl<'a> Emitter<'a> {
    /// The register of a term of a query's code, if a row or a partition loads it.
    pub(super) fn loaded_reg(&mut self, query: &'a Query, term: Term) -> Option<Reg> {
        let is_worked_out =
            matches!(self.terms.kind(term), Kind::Op(..) | Kind::Chain(..) | Kind::Call(..) | Kind::Choose { .. });
        // In an outer join, its column is null for a missing row, where the term may not be.
        if is_worked_out
            && !query.is_outer()
            && let Some(&place) = self.columns[0].places.get(self.terms.kind(term))
        {
            return Some(self.columns[0].loads[place].1.reg);
        }
        let view = match *self.terms.kind(term) {
            Kind::Tagged { tag, value } => match (query.view_of_tag.get(&tag), self.terms.kind(value)) {
                (None, &Kind::Register(reg)) => return Some(reg),
                (Some(&view), Kind::Word(_)) if !query.is_outer() && query.views[view as usize].tag == Some(tag) => {
                    return Some(self.registers.constant(self.terms, value));
                }
                (view, _) => *view?,
            },
            Kind::Prior { value, .. } => query.views_read(self.terms, value).pop_first()?,
            Kind::Item { .. } if let Some(view) = self.view_of_list(query, term) => view,
            Kind::List { .. } | Kind::Item { .. } => {
                self.refuse("in a stream query, a lambda or an index over a repeat that reads anything else");
                return Some(self.registers.fresh());
            }
            _ => self.view_of_list(query, term)?,
        };
        Some(self.column(query, view, term).1.reg)
    }

    /// The rows of a shared store have only its fields, so anything else of one is worked out from those.
    pub(super) fn of_shared_fields(&mut self, query: &Query, term: Term) -> Option<Term> {
        let &Kind::Tagged { tag, value } = self.terms.kind(term) else { return None };
        let is_shared = query.is_shared || query.views[*query.view_of_tag.get(&tag)? as usize].store().is_none();
        let is_column = matches!(self.terms.kind(value), Kind::Field(_) | Kind::Word(1)) || self.terms.is_serial(value);
        (is_shared && !is_column && !self.terms.reads(value).volatile).then(|| {
            let (truth, null) = (self.terms.truth(true), self.terms.null(self.terms.ty(term)));
            let (is_there, value) =
                (self.terms.add(Kind::Tagged { tag, value: truth }, BOOL), self.terms.through_tag(value, tag));
            self.terms.choose(is_there, value, null)
        })
    }

    /// Has the feeder of a lone stream work these out where it can: once, and not again when the row leaves.
    pub(super) fn keep_as_columns(&mut self, query: &'a Query, terms: impl Iterator<Item = Term>) {
        if query.sources > 1 || query.views[0].tag.is_none() || query.views[0].store().is_none() {
            return;
        }
        for term in terms {
            let has_prior = self.terms.contains(term, |kind| matches!(kind, Kind::Prior { .. }));
            if self.terms.reads(term).tags && query.is_of_row(self.terms, term, 0) && !has_prior {
                self.column(query, 0, term);
            }
        }
    }

    /// Rows hold no lists, so the feeder works out each value that is made from one.
    fn view_of_list(&self, query: &Query, term: Term) -> Option<u32> {
        if !self.terms.reads(term).tags || query.feeders.iter().all(|feeder| feeder.is_stream) {
            return None;
        }
        // For a row that an outer join lacks, only what comes straight from a list is sure to be null.
        let mut kind = self.terms.kind(term).clone();
        let is_direct = !matches!(kind, Kind::Op(OpKind::Is, ..))
            && kind.parts_mut().into_iter().any(|part| matches!(self.terms.ty(*part), Ty::List | Ty::Element));
        if query.is_outer() && !is_direct {
            return None;
        }
        let has = |is_it: fn(&Kind) -> bool| self.terms.contains(term, is_it);
        let is_value = matches!(self.terms.ty(term), Ty::Value(_));
        let view = query.views_read(self.terms, term).pop_first()?;
        let reads_list =
            has(|kind| matches!(kind, Kind::List { .. })) && !has(|kind| matches!(kind, Kind::Prior { .. }));
        (is_value && reads_list && query.is_of_row(self.terms, term, view)).then_some(view)
    }

    pub(super) fn column(&mut self, query: &'a Query, view: u32, term: Term) -> (u32, Load) {
        let kind = self.terms.kind(term).clone();
        if let Some(&place) = self.columns[view as usize].places.get(&kind) {
            return self.columns[view as usize].loads[place];
        }
        let prior = if let Kind::Prior { depth, value } = kind {
            Some((depth, self.column(query, view, value).0))
        } else {
            None
        };
        let column = match query.views[view as usize].rows {
            Rows::Shared { fields, .. } => self.shared_column(&kind, fields),
            Rows::Own(_) => self.columns[view as usize].loads.len() as u32,
        };
        let load = self.registers.loaded(self.terms.is_counted(term));
        let value = if prior.is_some() { self.terms.null(self.terms.ty(term)) } else { term };
        let columns = &mut self.columns[view as usize];
        columns.priors.extend(prior.map(|(depth, from)| Prior { from, to: column, depth }));
        columns.places.insert(kind, columns.loads.len());
        columns.loads.push((column, load));
        columns.values.push(value);
        (column, load)
    }

    fn shared_column(&mut self, kind: &Kind, fields: u32) -> u32 {
        match if let Kind::Tagged { value, .. } = kind { self.terms.kind(*value) } else { kind } {
            Kind::Field(field) => return *field,
            Kind::Word(1) => {}
            Kind::Reading(OpKind::Causal(CausalOp::Serial)) => return fields + 1,
            _ => self.refuse("the arrival time or the id of a row of a table or a named window"),
        }
        fields
    }

    /// The values of a view's columns, as its feeder works them out.
    pub(super) fn fed_values(&mut self, query: &Query, view: u32) -> Vec<Term> {
        let (tag, mut done) = (query.views[view as usize].tag, HashMap::new());
        let mut untag = |terms: &mut Terms, part: Term| match *terms.kind(part) {
            Kind::Tagged { tag: read, value } if Some(read) == tag => Ok(Some(value)),
            Kind::Prior { .. } => Err("`prior` inside `prior` or `prev`"),
            ref kind if tag.is_some() && kind.tag().is_some() => {
                Err("a property of a context inside `prior` or `prev`")
            }
            _ => Ok(None),
        };
        let values = self.columns[view as usize].values.iter();
        let values: Result<_, _> = values.map(|&value| self.terms.rewrite(value, &mut done, &mut untag)).collect();
        values.inspect_err(|what| self.refuse(what)).unwrap_or_default()
    }

    pub(super) fn refuse(&mut self, what: &str) {
        self.fail(Diagnostic::unsupported(what, self.rule.span));
    }

    /// The rule's tables are then of no use.
    pub(super) fn fail(&mut self, error: Diagnostic) {
        self.error.get_or_insert(error);
    }
}

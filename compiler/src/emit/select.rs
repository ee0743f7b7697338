//! A query's `select`: which of Esper's forms it has, and what its rows keep while they wait to go out.

use std::collections::{HashMap, HashSet};

use followby_kernel::tables::{self, Grouping, Load, RateMode, SortKey, Staging, Throttle, Ticks};

use super::aggregates::Leaving;
use super::{Emitter, Registers};
use crate::query::{Amount, Query, Select};
use crate::term::{Kind, Term, Terms};

/// The values of a row that waits.
#[derive(Default)]
struct Staged {
    values: Vec<(Term, Load)>,
}

impl Staged {
    fn column(&mut self, terms: &Terms, registers: &mut Registers, term: Term) -> usize {
        self.values.iter().position(|&(known, _)| known == term).unwrap_or_else(|| {
            self.values.push((term, registers.loaded(terms.is_counted(term))));
            self.values.len() - 1
        })
    }
}

impl Select {
    fn mode(&self) -> Option<RateMode> {
        self.rate.as_ref().map(|rate| rate.mode)
    }

    fn is_aggregated(&self) -> bool {
        !self.aggregates.is_empty() || !self.group_by.is_empty()
    }

    /// Whether the term reads the clock, a variable or a subquery.
    fn reads_state(&self, terms: &Terms, term: Term) -> bool {
        let is_whole =
            |part: Term| matches!(terms.kind(part), Kind::Fold { .. } | Kind::Lookup { reads_row: true, .. });
        terms.walk([term], |part| !is_whole(part)).into_iter().any(|part| match terms.kind(part) {
            Kind::Register(reg) => self.aggregates.iter().all(|aggregate| aggregate.result.reg != *reg),
            Kind::Reading(_) | Kind::Lookup { reads_row: false, .. } => true,
            _ => false,
        })
    }
}

impl<'a> Emitter<'a> {
    /// Rewrites the cells, if they are to be worked out from a row that has waited, and adds that of the members.
    pub(super) fn select(&mut self, query: &'a Query, last_tests: Vec<Term>, cells: &mut Vec<Term>) -> tables::Select {
        let select = &query.select;
        let mut members = self.has_members().then(|| self.members());
        let grouping = self.grouping(query, cells, &mut members);
        let mut throttle = select.throttle.clone();
        let throttle_keys = throttle.as_mut().map_or(&mut [][..], |(keys, _)| keys);
        let staging = self.staging(
            select,
            grouping.as_ref().is_some_and(|it| it.is_per_group),
            cells,
            throttle_keys,
            &mut members,
        );
        cells.extend(members);
        let rate = select.rate.as_ref().map(|rate| {
            let ticks = match (rate.every, rate.at.clone()) {
                (Some(every), _) => Ticks::Every(self.amount(every)),
                (_, Some((cron, zone))) => Ticks::At { cron, zone },
                _ => Ticks::Never,
            };
            tables::Rate { mode: rate.mode, ticks, at_end: rate.at_end }
        });
        tables::Select {
            test: self.all_tests(last_tests),
            grouping,
            having: select.having.map(|having| self.operand(having, None)),
            shows: select.shows,
            acts: select.acts,
            answers_always: select.answers_always,
            deletes: select.deletes,
            staging,
            after: select.after.map(|after| self.amount(after)),
            rate,
            throttle: throttle
                .map(|(keys, period)| Throttle { keys: self.all_typed(&keys), period: self.operand(period, None) }),
        }
    }

    fn amount(&mut self, amount: Amount) -> tables::Span {
        match amount {
            Amount::Nanos(term) => tables::Span::Nanos(self.operand(term, None)),
            Amount::Events(term) => tables::Span::Events(self.operand(term, None)),
        }
    }

    /// Whether these terms read nothing of an event but what `group by` reads.
    fn reads_keys_only(&self, query: &Query, read: Vec<Term>) -> bool {
        let (terms, keys) = (&*self.terms, &query.select.group_by);
        let of_keys: HashSet<&Kind> =
            terms.walk(keys.iter().copied(), |_| true).into_iter().map(|part| terms.kind(part)).collect();
        terms.walk(read, |_| true).into_iter().map(|part| terms.kind(part)).filter(|kind| !of_keys.contains(kind)).all(
            |kind| {
                let is_of_event = kind.tag().is_some_and(|tag| query.view_of_tag.contains_key(&tag));
                !is_of_event && !matches!(kind, Kind::Prior { .. } | Kind::Lookup { reads_row: true, .. })
            },
        )
    }

    fn grouping(&mut self, query: &'a Query, cells: &[Term], members: &mut Option<Term>) -> Option<Grouping> {
        let select = &query.select;
        // The last row is kept by the one group.
        if !select.is_aggregated() && select.mode() != Some(RateMode::Last) {
            return None;
        }
        let ordered = select.order_by.iter().map(|(key, _)| *key).filter(|_| !select.group_by.is_empty());
        let read = cells.iter().copied().chain(select.having).chain(ordered).collect();
        let is_per_group = select.is_derived || select.is_aggregated() && self.reads_keys_only(query, read);
        let is_steady = select.reclaim.is_none()
            && select.tests.iter().chain(&select.group_by).all(|&it| !self.terms.reads(it).volatile);
        let leaving = match self.leaving(query, 0, &select.group_by) {
            _ if query.sources > 1 => {
                if query.trigger.is_some() {
                    Leaving::Never
                } else {
                    Leaving::Anyhow
                }
            }
            Leaving::InOrder if !is_steady => Leaving::Anyhow,
            leaving => leaving,
        };
        let arguments = select.aggregates.iter().flat_map(|aggregate| &aggregate.arguments);
        self.keep_as_columns(query, select.group_by.iter().chain(arguments).copied());
        let (keys, mut aggregates) = (self.all_typed(&select.group_by), self.aggregates(&select.aggregates, leaving));
        if let Some(members) = members.as_mut().filter(|_| select.is_aggregated()) {
            let aggregate;
            (aggregate, *members) = self.group_members(leaving, is_per_group);
            aggregates.push(aggregate);
        }
        let reclaim = select.reclaim.filter(|_| !keys.is_empty());
        Some(Grouping { keys, aggregates, is_per_group, sample: Vec::new(), reclaim })
    }

    /// It comes last, when all the columns are known.
    pub(super) fn add_sample(&self, query: &Query, select: &mut tables::Select) {
        let mode = select.mode();
        let Some(grouping) = select.grouping.as_mut().filter(|grouping| !grouping.keys.is_empty()) else { return };
        if mode == Some(RateMode::All)
            || grouping.is_per_group && matches!(mode, Some(RateMode::Last | RateMode::Snapshot))
        {
            grouping.sample =
                self.columns[..query.sources].iter().flat_map(|it| &it.loads).map(|&(_, load)| load).collect();
        }
    }

    fn staging(
        &mut self,
        select: &Select,
        is_per_group: bool,
        cells: &mut [Term],
        throttle_keys: &mut [Term],
        members: &mut Option<Term>,
    ) -> Option<Staging> {
        let is_counted = matches!(select.after, Some(Amount::Events(_)));
        if select.rate.is_none()
            && !is_counted
            && select.order_by.is_empty()
            && select.limit.is_none()
            && !select.is_distinct
        {
            return None;
        }
        // As in Esper, these forms read the clock, variables and subqueries when their rows go out.
        let reads_late = !select.is_distinct
            && match select.mode() {
                Some(RateMode::Each) => true,
                Some(RateMode::All) => !select.is_aggregated() || is_per_group && !select.group_by.is_empty(),
                Some(RateMode::Last) => !select.is_aggregated() || is_per_group,
                _ => false,
            };
        let (mut staged, mut done) = (Staged::default(), HashMap::new());
        let mut stage = |emitter: &mut Self, staged: &mut Staged, cell: &mut Term| {
            *cell = emitter.terms.substitute(*cell, &mut done, |terms, part| {
                let is_kept = !(terms.is_constant(part) || reads_late && select.reads_state(terms, part));
                let column = is_kept.then(|| staged.column(terms, emitter.registers, part));
                column.map(|column| terms.add(Kind::Register(staged.values[column].1.reg), terms.ty(part)))
            });
        };
        cells.iter_mut().for_each(|cell| stage(self, &mut staged, cell));
        let distinct = select.is_distinct.then_some(staged.values.len() as u32);
        throttle_keys.iter_mut().for_each(|key| stage(self, &mut staged, key));
        // The members are those of the moment when the row was made, and don't make it distinct.
        if let Some(members) = members {
            let column = staged.column(self.terms, self.registers, *members);
            *members = self.terms.add(Kind::Register(staged.values[column].1.reg), self.terms.ty(*members));
        }
        let sort_key = |&(key, is_descending): &(Term, bool)| SortKey {
            column: staged.column(self.terms, self.registers, key) as u32,
            comparison: self.comparison(key),
            is_descending,
        };
        let order = select.order_by.iter().map(sort_key).collect();
        let values = staged.values.into_iter().map(|(term, load)| (self.operand(term, None), load)).collect();
        let [offset, limit] = [select.offset, select.limit].map(|count| count.map(|count| self.operand(count, None)));
        Some(Staging { values, order, offset, limit, distinct })
    }
}

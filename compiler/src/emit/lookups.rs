//! Searches of a view's rows, for joins and subqueries, and the indexes and summaries that they need.

use followby_kernel::tables::{self, OpKind, Search, Tracker, Tracking};

use super::Emitter;
use super::aggregates::Leaving;
use crate::diagnostic::Diagnostic;
use crate::plan::search::{Key, SearchPlan};
use crate::query::{Aggregate, Function, Lookup, LookupKind, Query, Rows};
use crate::term::{BOOL, Kind, LONG, Term};

impl<'a> Emitter<'a> {
    /// A tracker's code runs as rows change, never within a lookup.
    pub(super) fn tracker(&mut self, view: u32, keys: &[Term], kind: impl FnOnce(&mut Self) -> Tracking) -> u32 {
        let depth = std::mem::take(&mut self.depth);
        let tracker = Tracker { view, keys: self.all_typed(keys), kind: kind(self) };
        self.depth = depth;
        self.trackers.iter().position(|known| *known == tracker).unwrap_or_else(|| {
            self.trackers.push(tracker);
            self.trackers.len() - 1
        }) as u32
    }

    /// The keys in the order of a table's primary key, if they cover it.
    fn primary_keys(&self, query: &Query, view: u32, keys: &[Key]) -> Option<Vec<Key>> {
        let Rows::Shared { primary_key: Some(fields), filter: None, .. } = &query.views[view as usize].rows else {
            return None;
        };
        let is_field = |key: &Key, field: u32| matches!(self.terms.kind(key.own), Kind::Tagged { value, .. } if *self.terms.kind(*value) == Kind::Field(field));
        fields.iter().map(|&field| keys.iter().find(|key| is_field(key, field)).copied()).collect()
    }

    pub(super) fn search(&mut self, query: &'a Query, view: u32, plan: SearchPlan) -> Search {
        let SearchPlan { mut keys, mut range, mut rest } = plan;
        let tracker = match self.primary_keys(query, view, &keys) {
            Some(primary) => {
                rest.extend(keys.iter().map(|key| key.test).filter(|&test| primary.iter().all(|key| key.test != test)));
                (keys, range) = (primary, None);
                None
            }
            None => {
                Some(self.tracker(view, &Vec::from_iter(keys.iter().map(|key| key.own)), |emitter| Tracking::Index {
                    rank: range.map(|range| emitter.operand(range.own, None)),
                    double: range.is_some_and(|range| range.double),
                }))
            }
        };
        let [low, high] = range.map_or([None; 2], |range| range.ends).map(|end| end.map(|end| self.operand(end, None)));
        let keys = keys.iter().map(|key| self.operand(key.sought, None)).collect();
        Search { view, tracker, keys, low, high, test: self.all_tests(rest) }
    }

    pub(super) fn lookup(&mut self, query: &'a Query, lookup: &Lookup) -> tables::Lookup {
        let Lookup { view, depth, ref tests, ref kind, span } = *lookup;
        self.depth = depth;
        if let Some(summary) = self.summary(query, lookup) {
            return summary;
        }
        if query.views[view as usize].store().is_some_and(|store| !store.keeps_rows) {
            let error =
                Diagnostic::error("this subquery needs a data window, which says how long it keeps its events", span);
            self.fail(error.help("add one, such as `#lastevent` or `#time(1 min)`"));
        }
        let mut plan = query.plan_search(self.terms, view, tests);
        match kind {
            LookupKind::Exists => tables::Lookup::Exists(self.search(query, view, plan)),
            LookupKind::Only(value) => {
                tables::Lookup::Only { search: self.search(query, view, plan), value: self.typed(*value, None) }
            }
            LookupKind::Aggregated(aggregates, value) => {
                // A range gives its rows in the order of their values.
                let goes_by_arrival = |it: &Aggregate| {
                    matches!(it.function, Function::Nth { .. } | Function::User { .. }) || it.arguments.len() > 1
                };
                plan.range = plan.range.filter(|_| !aggregates.iter().any(goes_by_arrival));
                let (search, aggregates) =
                    (self.search(query, view, plan), self.aggregates(aggregates, Leaving::Never));
                tables::Lookup::Fold { search, aggregates, value: self.typed(*value, None) }
            }
            &LookupKind::Previous { value, index, from_tail } => tables::Lookup::Previous {
                view,
                column: self.column(query, view, value).0,
                index: self.operand(index, None),
                from_tail,
            },
            LookupKind::PreviousCount => tables::Lookup::PreviousCount { view },
        }
    }

    /// Keeps the answer up to date for each key, where the subquery depends on its statement through keys alone.
    fn summary(
        &mut self,
        query: &'a Query,
        &Lookup { view, ref tests, ref kind, .. }: &Lookup,
    ) -> Option<tables::Lookup> {
        let (own, others): (Vec<Term>, Vec<Term>) =
            tests.iter().partition(|&&test| query.is_of_row(self.terms, test, view));
        let SearchPlan { keys, rest, .. } = query.plan_search(self.terms, view, &others);
        let filter = if let Rows::Shared { filter, .. } = query.views[view as usize].rows { filter } else { None };
        let given = if let LookupKind::Aggregated(aggregates, _) = kind { &aggregates[..] } else { &[] };
        let mut read =
            given.iter().flat_map(|aggregate| aggregate.arguments.iter().chain(&aggregate.filter)).chain(&filter);
        if !rest.is_empty()
            || !read.all(|&term| query.is_of_row(self.terms, term, view))
            || self.primary_keys(query, view, &keys).is_some()
        {
            return None;
        }
        let (aggregates, value) = match kind {
            LookupKind::Aggregated(aggregates, value) => (aggregates.clone(), *value),
            LookupKind::Exists => {
                let count = Aggregate {
                    skips_nulls: false,
                    result: self.registers.loaded(false),
                    ..Aggregate::new(Function::Count, Vec::new())
                };
                let (zero, rows) = (self.terms.whole(0, LONG), self.terms.add(Kind::Register(count.result.reg), LONG));
                (vec![count], self.terms.op(OpKind::Less, zero, rows, BOOL))
            }
            _ => return None,
        };
        let own_keys: Vec<Term> = keys.iter().map(|key| key.own).collect();
        let leaving = self.leaving(query, view, &own_keys);
        let tracker = self.tracker(view, &own_keys, |emitter| Tracking::Summary {
            test: emitter.all_tests(own),
            aggregates: emitter.aggregates(&aggregates, leaving),
        });
        let keys = keys.iter().map(|key| self.operand(key.sought, None)).collect();
        Some(tables::Lookup::Summary { tracker, keys, value: self.typed(value, None) })
    }
}

//! A query's tables, and the cells that its feeders give it.

use followby_kernel::limits::{FIELDS_MAX, KEY_PARTS_MAX, PRIOR_MAX};
use followby_kernel::tables::{self, Due, Input, JoinStep, Output, Site, SortKey, Timer, Tracking};

use super::Emitter;
use crate::diagnostic::Diagnostic;
use crate::plan::join::{JoinPlan, Step};
use crate::query::{Action, Clause, Query, Rows, Store, Window};
use crate::term::Term;

impl<'a> Emitter<'a> {
    pub(super) fn query(&mut self, query: &'a Query) -> (tables::Query, Output) {
        self.query = Some(query);
        self.columns.resize_with(query.views.len(), Default::default);
        let alarm = Site::Timer(Timer { node: 0, offset: 0, due: Due::Partition, guard: false, negated: false });
        self.sites = vec![alarm; 2];
        for (view, own) in (0..).zip(&query.views) {
            own.columns.iter().for_each(|&term| _ = self.column(query, view, term));
        }
        if let Some(members) = self.stored_members(query) {
            self.column(query, 0, members);
        }
        if let Some(keys) = query.primary_key() {
            self.tracker(0, keys, |_| Tracking::Index { rank: None, double: false });
        }
        let no_plan = || JoinPlan { steps: Vec::new(), last_tests: Vec::new() };
        let plan = query.plan_joins(self.terms).map_err(|error| self.fail(error)).unwrap_or_else(|()| no_plan());
        let mut join = |steps: Vec<Step>| steps.into_iter().map(|step| self.join_step(query, step)).collect();
        let joins = plan.steps.into_iter().map(|steps| steps.map(&mut join)).collect();
        let lookups = query.lookups.iter().map(|lookup| self.lookup(query, lookup)).collect();
        self.depth = 0;
        let mut cells = self.cells();
        let mut select = self.select(query, plan.last_tests, &mut cells);
        self.outline_clauses();
        let output = self.output(cells, None);
        let merge = query.merge.iter().map(|clause| self.clause(clause)).collect();
        let rows: Vec<_> = (0..query.views.len() as u32).map(|view| self.rows(query, view)).collect();
        self.add_sample(query, &mut select);
        let first_rule = self.id - query.feeders.len() as u32;
        let held = (first_rule..).zip(&query.feeders).filter(|(_, feeder)| feeder.is_held).map(|(id, _)| id);
        let table = tables::Query {
            context: query.context.as_ref().map(|it| tables::Context {
                keys: it.keys.clone(),
                id: it.id,
                patterns: held.collect(),
            }),
            sizes: query.sizes.iter().map(|&size| self.operand(size, None)).collect(),
            views: rows
                .into_iter()
                .zip(&self.columns)
                .map(|(rows, columns)| tables::View { loads: columns.loads.clone(), rows })
                .collect(),
            sources: query.sources as u32,
            trackers: std::mem::take(&mut self.trackers),
            joins,
            trigger: query.trigger,
            lookups,
            depths: query.lookups.iter().map(|lookup| lookup.depth).collect(),
            select,
            merge,
            is_shared: query.is_shared,
        };
        self.check_limits(query, &table);
        (table, output)
    }

    fn check_limits(&mut self, query: &Query, table: &tables::Query) {
        let priors = self.columns.iter().flat_map(|columns| &columns.priors).map(|prior| prior.depth as usize).sum();
        let keys = [query.select.group_by.len(), table.context.as_ref().map_or(0, |context| context.keys.len())];
        let throttled = query.select.throttle.iter().map(|(keys, _)| keys.len());
        let aggregates = query.select.aggregates.len();
        let limits = [
            (priors, PRIOR_MAX as usize, "events that `prior` remembers"),
            (keys.into_iter().chain(throttled).max().unwrap_or(0), KEY_PARTS_MAX, "parts in a key"),
            (table.trackers.len().max(table.sizes.len()), FIELDS_MAX, "indexes or windows"),
            (aggregates, 4 * FIELDS_MAX, "aggregates"),
        ];
        if let Some((_, limit, what)) = limits.into_iter().find(|(count, limit, _)| count > limit) {
            self.fail(Diagnostic::error(
                format!("this statement has more {what} than the limit of {limit}"),
                self.rule.span,
            ));
        }
    }

    /// For each feeder.
    pub(super) fn fed_cells(&mut self, query: &Query) -> Vec<Vec<Term>> {
        let cells = |feeder: &crate::query::Feeder| match feeder.input {
            Input::Row { view, .. } => [feeder.key.clone(), self.fed_values(query, view)].concat(),
            Input::Open { .. } | Input::Close => feeder.key.clone(),
        };
        query.feeders.iter().map(cells).collect()
    }

    fn join_step(&mut self, query: &'a Query, Step { view, tests, optional }: Step) -> JoinStep {
        let plan = query.plan_search(self.terms, view, &tests);
        JoinStep { search: self.search(query, view, plan), optional }
    }

    fn clause(&mut self, clause: &Clause) -> tables::Clause {
        let action = |Action { test, cells, kind }: &Action| {
            let makes_row = !matches!(kind, tables::ActionKind::Delete | tables::ActionKind::Show);
            let members = (makes_row && self.tracking != crate::causes::Tracking::None).then(|| self.members());
            let cells = self.all_typed(&[&cells[..], members.as_slice()].concat());
            tables::Action { test: test.map(|test| self.operand(test, None)), cells, kind: kind.clone() }
        };
        let actions = clause.actions.iter().map(action).collect();
        tables::Clause {
            is_matched: clause.is_matched,
            test: clause.test.map(|test| self.operand(test, None)),
            actions,
        }
    }

    fn rows(&mut self, query: &'a Query, view: u32) -> tables::Rows {
        match query.views[view as usize].rows {
            Rows::Own(ref store) => tables::Rows::Own(self.store(query, view, store)),
            Rows::Shared { rule, filter, is_deferred, .. } => {
                tables::Rows::Shared { rule, filter: filter.map(|filter| self.operand(filter, None)), is_deferred }
            }
        }
    }

    fn key_columns(&mut self, query: &'a Query, view: u32, keys: &[Term]) -> Vec<u32> {
        if keys.len() > KEY_PARTS_MAX {
            let span = query.views[view as usize].span;
            self.fail(Diagnostic::error(format!("this key has more parts than the limit of {KEY_PARTS_MAX}"), span));
        }
        keys.iter().map(|&key| self.column(query, view, key).0).collect()
    }

    fn store(&mut self, query: &'a Query, view: u32, store: &Store) -> tables::Store {
        let batching = store.batching.as_ref().map(|(batching, stamp)| tables::Batching {
            stamp: stamp.map(|stamp| self.column(query, view, stamp).0),
            ..batching.clone()
        });
        tables::Store {
            keeps_rows: store.keeps_rows,
            pane_key: self.key_columns(query, view, &store.pane_key),
            reclaim: store.reclaim,
            windows: store.windows.iter().map(|window| self.window(query, view, window)).collect(),
            batching,
            priors: self.columns[view as usize].priors.clone(),
        }
    }

    fn window(&mut self, query: &'a Query, view: u32, window: &Window) -> tables::Window {
        match *window {
            Window::Length(size) => tables::Window::Length(size),
            Window::Time(size) => tables::Window::Time(size),
            Window::Accumulate(size) => tables::Window::Accumulate(size),
            Window::FirstLength(size) => tables::Window::FirstLength(size),
            Window::FirstTime(size) => tables::Window::FirstTime(size),
            Window::Stamped(stamp, period) => {
                tables::Window::Stamped { column: self.column(query, view, stamp).0, period }
            }
            Window::Until(stamp, period) => tables::Window::Until { column: self.column(query, view, stamp).0, period },
            Window::Unique(ref keys) => tables::Window::Unique(self.key_columns(query, view, keys)),
            Window::FirstUnique { ref keys, is_primary } => {
                tables::Window::FirstUnique { columns: self.key_columns(query, view, keys), is_primary }
            }
            Window::Sort { size, ref order, is_ranking } => {
                let sort_key = |&(key, is_descending): &(Term, bool)| SortKey {
                    column: self.column(query, view, key).0,
                    comparison: self.comparison(key),
                    is_descending,
                };
                tables::Window::Sort { size, order: order.iter().map(sort_key).collect(), is_ranking }
            }
        }
    }
}

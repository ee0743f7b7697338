//! How joins and subqueries find their rows.

use followby_kernel::tables::{self, Search};

use super::QueryView;
use crate::explain::outline::{Line, count, list};
use crate::plan::join::Step;
use crate::plan::search::SearchPlan;
use crate::query::{LookupKind, Query};
use crate::term::{Term, Terms};

/// The plans that a query's searches were written from.
pub struct Plans {
    /// For each source, the steps of its join.
    joins: Vec<Vec<SearchPlan>>,
    lookups: Vec<SearchPlan>,
    pub(super) last_tests: Vec<Term>,
}

impl Plans {
    pub fn new(query: &Query, terms: &mut Terms) -> Option<Self> {
        let plan = query.plan_joins(terms).ok()?;
        let mut step = |step: Step| query.plan_search(terms, step.view, &step.tests);
        let joins = plan.steps.into_iter().map(|steps| steps.into_iter().flatten().map(&mut step).collect()).collect();
        let lookups = query.lookups.iter().map(|it| query.plan_search(terms, it.view, &it.tests)).collect();
        Some(Self { joins, lookups, last_tests: plan.last_tests })
    }
}

impl QueryView<'_> {
    pub(super) fn joins(&self) -> Line {
        let joins =
            self.table.joins.iter().zip(&self.plans.joins).enumerate().filter_map(|(source, (steps, plans))| {
                let steps = steps.as_ref().filter(|steps| !steps.is_empty())?;
                let step = |(index, (step, plan)): (usize, (&tables::JoinStep, _))| {
                    let (name, way) = (self.view_name(step.search.view as usize), self.way(&step.search, plan));
                    let mut line = Line::new(format!("{}. {name}, {way}", index + 1));
                    let tests = self.quote_all(&self.tests_left(&step.search, plan));
                    line.under
                        .extend((!tests.is_empty()).then(|| Line::new(format!("tested for each row found: {tests}"))));
                    line.under.extend(step.optional.map(|_| Line::new("with no row found, it goes on with nulls")));
                    line
                };
                let title = format!("A row of {} is joined to:", self.view_name(source));
                Some(Line::over(title, steps.iter().zip(plans).enumerate().map(step)))
            });
        Line::over("Joins", joins)
    }

    /// The index that a search uses.
    fn way(&self, search: &Search, plan: &SearchPlan) -> String {
        let keys = list(plan.keys.iter().map(|key| self.quote(key.own)));
        let range = plan.range.filter(|_| search.low.is_some() || search.high.is_some());
        match (range.map(|range| self.quote(range.own)), keys.is_empty()) {
            _ if search.tracker.is_none() => "by the table's primary key: O(1)".to_owned(),
            (None, true) => "by a SCAN of all its rows: O(n)".to_owned(),
            (None, false) => format!("by a hash index on {keys}"),
            (Some(rank), true) => format!("by a range index on {rank}"),
            (Some(rank), false) => format!("by a hash index on {keys}, and under each key a range index on {rank}"),
        }
    }

    /// A primary key leaves the other keys to be tested, and it alone doesn't say which those are.
    fn tests_left(&self, search: &Search, plan: &SearchPlan) -> Vec<Term> {
        let has_spare_keys = search.keys.len() < plan.keys.len();
        plan.keys.iter().filter(|_| has_spare_keys).map(|key| key.test).chain(plan.rest.iter().copied()).collect()
    }

    pub(super) fn subqueries(&self) -> Line {
        let subquery = |view: usize| {
            let mut line = self.view(view);
            let lookups = (0..self.query.lookups.len()).filter(|&id| self.query.lookups[id].view as usize == view);
            let mut answers: Vec<Line> = lookups.filter_map(|id| self.answer(id)).collect();
            // `in`, `any` and `all` ask several questions, for the sake of nulls.
            answers.dedup_by(|a, b| a.text == b.text);
            line.under.extend(answers);
            line
        };
        Line::over("Subqueries", (self.query.sources..self.query.views.len()).map(subquery))
    }

    fn answer(&self, id: usize) -> Option<Line> {
        let (lookup, plan) = (&self.query.lookups[id], &self.plans.lookups[id]);
        let written = if let LookupKind::Aggregated(aggregates, _) = &lookup.kind { &aggregates[..] } else { &[] };
        let (search, then) = match &self.table.lookups[id] {
            tables::Lookup::Summary { tracker, .. } => {
                let is_outer = |test| !self.query.is_of_row(&self.main.study.terms, test, lookup.view);
                let keys = list(plan.keys.iter().filter(|key| is_outer(key.test)).map(|key| self.quote(key.own)));
                let each = if keys.is_empty() { keys } else { format!(" for each {keys}") };
                let costs = written.iter().zip(self.summary(*tracker as usize)).map(|(it, table)| self.cost(it, table));
                return Some(Line::over(format!("answered by one look-up, in a summary that is kept{each}"), costs));
            }
            tables::Lookup::Exists(search) => (search, "it stops at the first"),
            tables::Lookup::Only { search, .. } => (search, "it stops at the second"),
            tables::Lookup::Fold { search, .. } => (search, "it aggregates all that it finds, each time"),
            tables::Lookup::Previous { .. } | tables::Lookup::PreviousCount { .. } => return None,
        };
        let tests = match self.tests_left(search, plan).len() {
            0 => String::new(),
            tests => format!(", with {} for each row found", count(tests, "test")),
        };
        let then = if search.tracker.is_none() { String::new() } else { format!("; {then}") };
        Some(Line::new(format!("searched {}{tests}{then}", self.way(search, plan))))
    }

    /// A tracker's aggregates. An index has none.
    pub(super) fn summary(&self, tracker: usize) -> &[tables::Aggregate] {
        match &self.table.trackers[tracker].kind {
            tables::Tracking::Summary { aggregates, .. } => aggregates,
            tables::Tracking::Index { .. } => &[],
        }
    }
}

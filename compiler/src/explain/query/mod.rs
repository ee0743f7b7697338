//! The account of a stream query: its feeders and its query, as the one statement that the user wrote.

mod aggregates;
mod bounds;
mod diagram;
mod memory;
mod output;
mod searches;
mod sources;

use followby_kernel::tables::{self, Body, Input, QuerySizes};
pub use searches::Plans;

use super::outline::{Line, count, list};
use super::quote;
use super::study::{RuleView, StatementView};
use crate::query::{Feeder, Query, Rows};
use crate::rule::{Column, Source};
use crate::term::Term;

pub struct QueryView<'v> {
    main: &'v RuleView<'v>,
    feeders: &'v [RuleView<'v>],
    query: &'v Query,
    table: &'v tables::Query,
    plans: &'v Plans,
    sizes: QuerySizes,
}

impl<'v> QueryView<'v> {
    pub fn of(StatementView { feeders, main }: &'v StatementView<'v>) -> Option<Self> {
        let (Source::Query(query), Body::Query(table)) = (&main.rule.source, &main.table.body) else { return None };
        let sizes = QuerySizes::of(&main.study.tables, table);
        Some(Self { main, feeders, query, table, plans: main.plans?, sizes })
    }

    pub fn sections(&self) -> Vec<Line> {
        let sections = [
            self.partitions(),
            self.sources(),
            self.joins(),
            self.subqueries(),
            self.aggregates(),
            self.output(),
            self.memory(),
        ];
        sections.into_iter().filter(|section| !section.under.is_empty()).collect()
    }

    pub fn brief(&self) -> String {
        let (query, subqueries) = (self.query, self.query.views.len() - self.query.sources);
        let parts = [
            Some(if query.is_shared { self.store_name(0) } else { count(query.sources, "source") }),
            query.context.as_ref().map(|_| "in partitions".to_owned()),
            (subqueries > 0).then(|| format!("{subqueries} in subqueries")),
            (!query.select.aggregates.is_empty()).then(|| count(query.select.aggregates.len(), "aggregate")),
        ];
        format!("{}; {}", list(parts.into_iter().flatten()), self.memory_in_brief())
    }

    fn fed(&self) -> impl Iterator<Item = (&'v Feeder, &'v RuleView<'v>)> {
        self.query.feeders.iter().zip(self.feeders)
    }

    /// A view of a table or a named window has none.
    fn feeder(&self, view: usize) -> Option<&'v RuleView<'v>> {
        let feeds = |feeder: &Feeder| matches!(feeder.input, Input::Row { view: fed, .. } if fed as usize == view);
        self.fed().find(|(feeder, _)| feeds(feeder)).map(|(_, rule)| rule)
    }

    /// The pattern that ends a partition.
    fn closer(&self) -> Option<&'v RuleView<'v>> {
        self.fed().find(|(feeder, _)| matches!(feeder.input, Input::Close)).map(|(_, rule)| rule)
    }

    fn view_name(&self, view: usize) -> String {
        match view.checked_sub(self.query.sources) {
            _ if self.query.is_shared => self.store_name(view),
            None => format!("source {}", view + 1),
            Some(subquery) => format!("subquery {}", subquery + 1),
        }
    }

    /// Of a view that is, or reads, a table or a named window.
    fn store_name(&self, view: usize) -> String {
        let view = &self.query.views[view];
        let event_type = view.tag.map_or(0, |tag| self.main.rule.tags[tag as usize].event_type);
        let is_table = match &view.rows {
            Rows::Shared { primary_key, .. } => primary_key.is_some(),
            Rows::Own(_) => self.query.primary_key().is_some(),
        };
        format!("the {} {}", if is_table { "table" } else { "named window" }, self.main.study.type_name(event_type))
    }

    fn keeps_rows(&self, view: usize) -> bool {
        self.query.views[view].store().is_none_or(|store| store.keeps_rows)
    }

    fn quote(&self, term: Term) -> String {
        self.main.quote_term(term, self.main.rule.span)
    }

    /// A key may name a column, whose expression then has no place of its own.
    fn quote_key(&self, key: Term) -> String {
        let is_it = |(_, column): &&(String, Column)| matches!(column, Column::Value(term, _) if *term == key);
        self.main.rule.columns.iter().find(is_it).map_or_else(|| self.quote(key), |(name, _)| quote::name(name))
    }

    fn quote_all(&self, terms: &[Term]) -> String {
        list(terms.iter().map(|&term| self.quote(term)))
    }

    fn quote_order(&self, order: &[(Term, bool)], quote: fn(&Self, Term) -> String) -> String {
        list(
            order.iter().map(|&(key, is_descending)| quote(self, key) + if is_descending { " descending" } else { "" }),
        )
    }

    fn length(&self, size: tables::Size) -> String {
        self.main.amount(self.query.sizes[size as usize])
    }

    fn period(&self, size: tables::Size) -> String {
        self.main.period(self.query.sizes[size as usize])
    }
}

//! What each aggregate costs for a row that enters or leaves.

use followby_kernel::tables::{self, AggregateKind};

use super::QueryView;
use crate::explain::outline::Line;
use crate::query::{Aggregate, Function};
use crate::term::{Kind, Term};

impl<'v> QueryView<'v> {
    pub(super) fn aggregates(&self) -> Line {
        let mut section = Line::new("Aggregates");
        if !self.query.select.group_by.is_empty() {
            let keys = self.quote_all(&self.query.select.group_by);
            section.add(format!("One hash look-up finds a row's group, by {keys}."));
        }
        if self.query.trigger.is_some() && !self.query.select.aggregates.is_empty() {
            section.add("They start afresh for each event, and cover the rows that it joins.");
        }
        section.under.extend(self.own_aggregates().map(|(written, table)| self.cost(written, table)));
        section
    }

    pub(super) fn own_aggregates(&self) -> impl Iterator<Item = (&'v Aggregate, &'v tables::Aggregate)> {
        self.query.select.aggregates.iter().zip(self.table.select.grouping.iter().flat_map(|it| &it.aggregates))
    }

    /// As it is written, or else from its parts: a variance is only a part of `stddev`.
    pub(super) fn aggregate_name(&self, aggregate: &Aggregate) -> String {
        let result = Kind::Register(aggregate.result.reg);
        if let Some((_, span)) =
            self.main.rule.places.iter().find(|(term, _)| *self.main.study.terms.kind(*term) == result)
        {
            return self.main.quote(*span);
        }
        let name = match aggregate.function {
            Function::Count => "count",
            Function::Sum => "sum",
            Function::Mean => "avg",
            Function::Variance { .. } => "variance",
            Function::Median => "median",
            Function::MeanDeviation => "avedev",
            Function::Extreme { is_greatest } => ["min", "max"][usize::from(is_greatest)],
            Function::Nth { index: 1.., .. } => "nth",
            Function::Nth { from_end, .. } => ["first", "last"][usize::from(from_end)],
            Function::User { .. } => "aggregate",
        };
        let text = |term: Term| self.main.term(term, self.main.rule.span);
        let (ever, distinct) =
            (if aggregate.is_ever { "ever" } else { "" }, if aggregate.distinct { "distinct " } else { "" });
        let argument = aggregate.arguments.last().map_or_else(|| "*".to_owned(), |&last| text(last));
        let filter = aggregate.filter.map(|filter| format!(", filter: {}", text(filter))).unwrap_or_default();
        format!("`{name}{ever}({distinct}{argument}{filter})`")
    }

    pub(super) fn cost(&self, written: &Aggregate, table: &tables::Aggregate) -> Line {
        let cost = match table.kind {
            AggregateKind::Count => "O(1), a count",
            AggregateKind::Sum => "O(1), a running sum",
            AggregateKind::SumDouble | AggregateKind::Mean => "O(1), an exact sum that doesn't drift",
            AggregateKind::Variance { .. } => "O(1), two exact sums that don't drift",
            AggregateKind::Best(_) => "O(1), one value",
            AggregateKind::Queue(_) => "O(1) amortised, a queue of candidates, since rows leave in order",
            AggregateKind::Ranked(..) | AggregateKind::Median => "O(log n), a tree of its values",
            AggregateKind::MeanDeviation => "O(n) for each result, from a tree of its values",
            AggregateKind::Members => "O(log n), a tree of the events that its rows were made from",
            AggregateKind::User { .. } => "one call of a user's aggregate",
        };
        let distinct = if table.distinct { ", behind a hash map of distinct values" } else { "" };
        Line::new(format!("{}: {cost}{distinct}", self.aggregate_name(written)))
    }
}

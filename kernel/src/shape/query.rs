//! The shape of a query's state.

use super::Shape;
use crate::tables::{Aggregate, AggregateKind, Pick, Query, Rows, SortKey, Store, Tracking, Typed, Window};

impl Shape {
    pub(super) fn query(&mut self, query: &Query, id: u32) {
        self.list([3, query.sizes.len() as u32, query.sources, query.is_shared.into()]);
        if let Some(context) = &query.context {
            self.list(context.keys.iter().map(|key| key.counted));
            self.list(context.patterns.iter().map(|pattern| id.wrapping_sub(*pattern)));
        }
        for view in &query.views {
            self.list(view.loads.iter().map(|(column, load)| u64::from(*column) << 1 | u64::from(load.counted)));
            match &view.rows {
                Rows::Own(store) => self.store(store),
                Rows::Shared { is_deferred, .. } => self.list([*is_deferred]),
            }
        }
        for tracker in &query.trackers {
            self.typed(tracker.view, &tracker.keys);
            match &tracker.kind {
                Tracking::Index { double, .. } => self.list([*double]),
                Tracking::Summary { aggregates, .. } => self.aggregates(aggregates),
            }
        }
        let select = &query.select;
        if let Some(grouping) = &select.grouping {
            self.typed(0, &grouping.keys);
            self.aggregates(&grouping.aggregates);
            self.list(grouping.sample.iter().map(|load| load.counted));
        }
        select.staging.iter().for_each(|staging| self.list(staging.values.iter().map(|(_, load)| load.counted)));
        select.throttle.iter().for_each(|throttle| self.typed(1, &throttle.keys));
        self.list(select.mode().map(|mode| mode as u8));
    }

    fn typed(&mut self, label: u32, values: &[Typed]) {
        self.list([label].into_iter().chain(values.iter().map(|value| value.counted.into())));
    }

    fn store(&mut self, store: &Store) {
        self.list([store.keeps_rows.into(), 2].iter().chain(&store.pane_key).copied());
        self.list(store.batching.as_ref().map(|batching| batching.period.is_some()));
        self.list(store.priors.iter().flat_map(|prior| [prior.from, prior.to, prior.depth]));
        let sort_key = |key: &SortKey| [key.column, key.comparison as u32, key.is_descending.into()];
        for window in &store.windows {
            match window {
                Window::Length(_) => self.list([0u8]),
                Window::Time(_) => self.list([1u8]),
                Window::Accumulate(_) => self.list([2u8]),
                Window::Stamped { .. } => self.list([3u8]),
                Window::Until { column, .. } => self.list([4, *column]),
                Window::Unique(columns) => self.list([5].iter().chain(columns).copied()),
                Window::Sort { order, .. } => self.list([6].into_iter().chain(order.iter().flat_map(sort_key))),
                Window::FirstLength(_) => self.list([7u8]),
                Window::FirstTime(_) => self.list([8u8]),
                Window::FirstUnique { columns, .. } => self.list([9].iter().chain(columns).copied()),
            }
        }
    }

    fn aggregates(&mut self, aggregates: &[Aggregate]) {
        let of_pick = |pick: Pick| {
            pick.order.map_or(3, |order| order as u32) << 2
                | u32::from(pick.from_end) << 1
                | u32::from(pick.tells_rows_apart)
        };
        self.list([aggregates.len() as u64]);
        for aggregate in aggregates {
            self.list(match aggregate.kind {
                AggregateKind::Count => [0, 0],
                AggregateKind::Sum => [1, 0],
                AggregateKind::SumDouble | AggregateKind::Mean => [2, 0],
                AggregateKind::Variance { .. } => [3, 0],
                AggregateKind::Best(pick) => [4, of_pick(pick)],
                AggregateKind::Queue(pick) => [5, of_pick(pick)],
                AggregateKind::Ranked(pick, _) => [6, of_pick(pick)],
                AggregateKind::Median | AggregateKind::MeanDeviation => [7, 0],
                AggregateKind::User { words, .. } => [8, words],
                AggregateKind::Members => [9, 0],
            });
            self.typed(aggregate.distinct.into(), &aggregate.arguments);
        }
    }
}

//! The bytes of each piece of a query's state.

use followby_kernel::tables::{self, AggregateKind, Grouping, QuerySizes, Tracking};

use super::QueryView;
use crate::explain::bounds::Bound;
use crate::explain::memory::{self, bytes};
use crate::explain::outline::{Line, count};
use crate::query::{Aggregate, LookupKind, Store, Window};

// The kernel's own blocks. `tests/explain_queries.rs` compares them with what an engine holds.
/// Of any map's entry. Its payload and the parts of its key come on top.
const ENTRY_WORDS: usize = 5;
const PANE_WORDS: usize = 13;
const PANE_WORDS_FOR_A_WINDOW: usize = 2;
const TIMER_WORDS: u32 = 2;
const INDEX_KEY_WORDS: usize = 2;
const QUEUED_WORDS: u32 = 4;
const RANKED_WORDS: u32 = 5;
const IDENTITY_WORDS: u32 = 2;

fn entry(payload_words: usize, key_parts: usize) -> String {
    bytes((ENTRY_WORDS + payload_words + key_parts) as u32)
}

fn exactly(bytes: u32) -> String {
    count(bytes as usize, "byte")
}

/// What an aggregate holds outside its group.
pub fn value_size(aggregate: &tables::Aggregate) -> Option<String> {
    let held = match aggregate.kind {
        AggregateKind::Queue(_) => Some((QUEUED_WORDS, "candidate")),
        AggregateKind::Ranked(pick, _) if pick.tells_rows_apart => Some((RANKED_WORDS + IDENTITY_WORDS, "value")),
        AggregateKind::Ranked(..) | AggregateKind::Median | AggregateKind::MeanDeviation => {
            Some((RANKED_WORDS, "value"))
        }
        _ => None,
    };
    let held = held.map(|(words, what)| format!("{} for each {what}", bytes(words)));
    let distinct = aggregate.distinct.then(|| format!("{} for each distinct value", entry(1, 1)));
    held.into_iter().chain(distinct).reduce(|held, distinct| format!("{held}, and {distinct}"))
}

impl<'v> QueryView<'v> {
    pub(super) fn memory(&self) -> Line {
        let mut sizes = Vec::new();
        if self.query.context.is_some() {
            sizes
                .push(format!("{} for each partition, and all that follows is for each", exactly(self.sizes.instance)));
        }
        for (name, feeder) in self.patterns() {
            sizes.extend(memory::sizes(feeder).into_iter().map(|size| format!("{name}: {size}")));
        }
        for (view, store) in self.stores() {
            sizes.push(format!("{}: {}", self.view_name(view), self.store_sizes(view, store)));
        }
        sizes.extend(self.table.trackers.iter().map(|tracker| self.tracker_size(tracker)));
        if self.table.select.grouping.as_ref().is_some_and(|grouping| !grouping.keys.is_empty()) {
            sizes.push(format!("{} for each group", exactly(self.sizes.group)));
        }
        for (_, written, table) in self.lasting_aggregates() {
            sizes.extend(value_size(table).map(|size| format!("{}: {size}", self.aggregate_name(written))));
        }
        if self.table.select.staging.is_some() {
            sizes.push(format!("{} for each result that waits to go out", exactly(self.sizes.staged_row)));
        }
        if let Some((keys, _)) = &self.query.select.throttle {
            sizes.push(format!("{} for each key of `@throttle`", entry(1, keys.len())));
        }
        if sizes.is_empty() {
            return Line::over("Memory", [Line::new("A fixed amount: nothing grows with the events.")]);
        }
        memory::bounded(sizes, self.main.rule.cap, self.growths())
    }

    pub(super) fn memory_in_brief(&self) -> String {
        let is_unbounded =
            self.main.rule.cap.is_none() && self.growths().iter().any(|growth| matches!(growth.bound, Bound::None(_)));
        let widest = self.stores().map(|(view, _)| self.sizes.rows[view]).max();
        let up_to = if self.stores().count() > 1 { "up to " } else { "" };
        let rows =
            widest.map_or_else(|| "no rows kept".to_owned(), |widest| format!("{up_to}{} a row", exactly(widest)));
        format!("{rows}, {}", if is_unbounded { "UNBOUNDED" } else { "bounded" })
    }

    /// Its own views that keep rows.
    pub(super) fn stores(&self) -> impl Iterator<Item = (usize, &'v Store)> {
        self.query
            .views
            .iter()
            .enumerate()
            .filter_map(|(id, view)| Some((id, view.store().filter(|it| it.keeps_rows)?)))
    }

    /// Those that outlast an event, each after the subquery whose summary has it.
    pub(super) fn lasting_aggregates(&self) -> Vec<(Option<usize>, &Aggregate, &tables::Aggregate)> {
        let own = self.own_aggregates().filter(|_| self.query.trigger.is_none());
        let mut all: Vec<_> = own.map(|(written, table)| (None, written, table)).collect();
        for (lookup, table) in self.query.lookups.iter().zip(&self.table.lookups) {
            if let (LookupKind::Aggregated(written, _), tables::Lookup::Summary { tracker, .. }) = (&lookup.kind, table)
            {
                let pairs = written.iter().zip(self.summary(*tracker as usize));
                all.extend(pairs.map(|(written, table)| (Some(lookup.view as usize), written, table)));
            }
        }
        all
    }

    fn store_sizes(&self, view: usize, store: &Store) -> String {
        let mut sizes = format!("{} for each row", exactly(self.sizes.rows[view]));
        for window in &store.windows {
            if let Window::Unique(keys) | Window::FirstUnique { keys, .. } = window {
                sizes += &format!(", {} for its unique key", entry(1, keys.len()));
            }
        }
        if !store.pane_key.is_empty() {
            let pane = entry(PANE_WORDS + PANE_WORDS_FOR_A_WINDOW * store.windows.len(), store.pane_key.len());
            sizes += &format!(", and {pane} for each window of `groupwin`");
            let is_timed = |it: &Window| matches!(it, Window::Time(_) | Window::Accumulate(_) | Window::Until(..));
            let has_periods = store.batching.as_ref().is_some_and(|(it, stamp)| it.period.is_some() && stamp.is_none());
            if has_periods || store.windows.iter().any(is_timed) {
                sizes += &format!(", with {} for its timer", bytes(TIMER_WORDS));
            }
        }
        sizes
    }

    fn tracker_size(&self, tracker: &tables::Tracker) -> String {
        let (name, parts) = (self.view_name(tracker.view as usize), tracker.keys.len());
        match &tracker.kind {
            Tracking::Index { .. } => {
                let key = entry(INDEX_KEY_WORDS, parts);
                let keys = if parts == 0 { String::new() } else { format!(", and {key} for each key") };
                format!("an index of {name}: {} for each entry{keys}", exactly(self.sizes.index_entry))
            }
            Tracking::Summary { aggregates, .. } => {
                let words = (self.group_bytes(aggregates) - self.group_bytes(&[])) as usize / 8;
                let each = if parts == 0 { "" } else { " for each key" };
                format!("a summary of {name}: {}{each}", entry(1 + words, parts))
            }
        }
    }

    /// Of a group with these aggregates and no key.
    fn group_bytes(&self, aggregates: &[tables::Aggregate]) -> u32 {
        let (keys, sample, reclaim) = Default::default();
        let mut query = tables::Query::default();
        query.select.grouping =
            Some(Grouping { keys, aggregates: aggregates.to_vec(), is_per_group: true, sample, reclaim });
        QuerySizes::of(&self.main.study.tables, &query).group
    }
}

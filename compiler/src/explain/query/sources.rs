//! Where a query's rows come from, how long each stays, and what it holds.

use followby_kernel::tables::{Batching, Input};

use super::QueryView;
use crate::explain::outline::{Line, count, list};
use crate::explain::study::RuleView;
use crate::explain::{automata, filters, meaning};
use crate::query::{Aggregate, LookupKind, Rows, Store, Window};
use crate::rule::Source;
use crate::syntax::{period_text, pieces};
use crate::term::{Kind, Term};

/// The tests of a stream, or the whole account of a pattern.
fn feeding(feeder: &RuleView) -> Vec<Line> {
    match feeder.rule.source {
        Source::Stream(_) => feeder.filters.iter().flat_map(|it| filters::costs(feeder, it)).map(Line::new).collect(),
        _ => [meaning::section, filters::section, automata::section].map(|section| section(feeder)).into(),
    }
}

impl QueryView<'_> {
    /// For each stream that opens partitions, its key and its filter.
    pub(super) fn partition_keys(&self) -> Vec<String> {
        let openers = self.fed().filter(|(feeder, _)| matches!(feeder.input, Input::Open { .. }));
        let keys = openers.filter_map(|(feeder, rule)| {
            let Source::Stream(filter) = &rule.rule.source else { return None };
            let key = list(feeder.key.iter().map(|&part| rule.quote_term(part, filter.span)));
            Some(format!("{key} of {}", rule.quote_filter(None, filter)))
        });
        keys.collect()
    }

    pub(super) fn partitions(&self) -> Line {
        let opened = |key| Line::new(format!("All that follows runs once for each {key}."));
        let mut section = Line::over("Partitions", self.partition_keys().into_iter().map(opened));
        section.under.extend(self.closer().map(|closer| Line::over("This pattern ends a partition:", feeding(closer))));
        section
    }

    pub(super) fn sources(&self) -> Line {
        if self.query.is_shared {
            return Line::over("Rows", [Line::over(self.store_name(0), self.view_lines(0))]);
        }
        Line::over("Sources", (0..self.query.sources).map(|view| self.view(view)))
    }

    pub(super) fn view_title(&self, view: usize) -> String {
        let written = match self.feeder(view).map(|feeder| &feeder.rule.source) {
            Some(Source::Pattern { .. }) => "a pattern".to_owned(),
            Some(Source::Recognize(_)) => "`match_recognize`".to_owned(),
            // The source of an `on ... set` has the span of its whole statement.
            Some(Source::Stream(filter)) if self.query.views[view].span == self.main.rule.span => {
                self.main.quote(filter.span)
            }
            _ => self.main.quote(self.query.views[view].span),
        };
        format!("{}: {written}", self.view_name(view))
    }

    pub(super) fn view(&self, view: usize) -> Line {
        Line::over(self.view_title(view), self.view_lines(view))
    }

    fn view_lines(&self, view: usize) -> Vec<Line> {
        let mut lines = self.feeder(view).map(feeding).unwrap_or_default();
        lines.extend(self.keeping(view).into_iter().map(Line::new));
        if let Some(store) = self.query.views[view].store().filter(|store| store.keeps_rows) {
            let (columns, read) = (self.table.views[view].loads.len(), self.values_read(view, store));
            lines.push(Line::new(match columns {
                _ if self.query.is_shared => "a row holds every field".to_owned(),
                0 => "a row holds no values, since none is read".to_owned(),
                _ if read.is_empty() => format!("a row holds {}", count(columns, "value")),
                _ => format!("a row holds {}, for {}", count(columns, "value"), self.quote_all(&read)),
            }));
        }
        lines.extend(self.previous(view).map(Line::new));
        lines
    }

    /// Which rows a view has.
    pub(super) fn keeping(&self, view: usize) -> Vec<String> {
        let store = match &self.query.views[view].rows {
            Rows::Shared { filter, .. } => {
                let passing = if filter.is_some() { " that pass its filter" } else { "" };
                return vec![format!("reads the rows of {}{passing}, with no copy", self.store_name(view))];
            }
            Rows::Own(store) if !store.keeps_rows => return vec!["keeps no rows".to_owned()],
            Rows::Own(store) => store,
        };
        let mut lines: Vec<String> = store.windows.iter().map(|window| self.window(view, window)).collect();
        lines.extend(store.batching.as_ref().map(|(batching, stamp)| self.batches(batching, *stamp)));
        if lines.is_empty() {
            lines.push("keeps every row".to_owned());
        }
        if !store.pane_key.is_empty() {
            let idle = store.reclaim.map(|it| format!(", dropped once it is idle for {}", period_text(it.age_ns)));
            let keys = self.quote_all(&store.pane_key);
            lines.push(format!("in a separate window for each {keys}{}", idle.unwrap_or_default()));
        }
        lines
    }

    /// Whether the text gives the view a window of one of these names. The compiler adds some of its own.
    fn is_written(&self, view: usize, names: &[&str]) -> bool {
        let span = self.query.views[view].span;
        let words: Vec<_> = pieces(self.main.study.source, span).map(|piece| piece.text).collect();
        let is_one =
            |pair: &[&str]| matches!(pair[0], "#" | ":") && names.iter().any(|name| name.eq_ignore_ascii_case(pair[1]));
        self.query.is_shared || words.windows(2).any(is_one)
    }

    fn window(&self, view: usize, window: &Window) -> String {
        match *window {
            Window::Length(size) => format!("keeps the last {}", self.length(size)),
            Window::Time(size) if self.is_written(view, &["time"]) => {
                format!("keeps each row for {}", self.period(size))
            }
            Window::Time(size) => format!("keeps each row for {}, by its type's `@expires`", self.period(size)),
            Window::Accumulate(size) => format!("keeps all until none has come for {}", self.period(size)),
            Window::Stamped(stamp, size) => {
                format!("keeps each row until another's {} is {} later", self.quote(stamp), self.period(size))
            }
            Window::Until(stamp, size) if self.is_written(view, &["time_order", "timetolive"]) => {
                format!("keeps each row until {}", self.past(stamp, size))
            }
            Window::Until(stamp, size) => format!(
                "keeps each row until {}: by `@late` and the join's tests, no later event can match it",
                self.past(stamp, size)
            ),
            Window::Unique(ref keys) => format!("keeps the last row for each {}", self.quote_all(keys)),
            Window::Sort { size, ref order, .. } => {
                format!(
                    "keeps the first {} in order of {}, in a tree",
                    self.length(size),
                    self.quote_order(order, Self::quote)
                )
            }
            Window::FirstLength(size) => format!("keeps the first {}, and takes no more", self.length(size)),
            Window::FirstTime(size) => format!("keeps those of the first {}, and takes no more", self.period(size)),
            Window::FirstUnique { ref keys, is_primary: false } => {
                format!("keeps the first row for each {}", self.quote_all(keys))
            }
            Window::FirstUnique { ref keys, .. } => {
                let each = if keys.is_empty() { String::new() } else { format!(" for each {}", self.quote_all(keys)) };
                format!("keeps one row{each}; a second is refused, and counted as lost")
            }
        }
    }

    /// The time that is a period after a stamp. A worked-out period can be negative.
    pub(super) fn past(&self, stamp: Term, size: u32) -> String {
        match self.main.study.terms.word(self.query.sizes[size as usize]).map(|nanos| nanos as i64) {
            Some(0) => format!("its {}", self.quote(stamp)),
            Some(nanos @ ..0) => format!("{} before its {}", period_text(nanos.saturating_neg()), self.quote(stamp)),
            _ => format!("{} after its {}", self.period(size), self.quote(stamp)),
        }
    }

    fn batches(&self, batching: &Batching, stamp: Option<Term>) -> String {
        let by = stamp.map(|stamp| format!(" of {}", self.quote(stamp))).unwrap_or_default();
        let ends = [batching.length.map(|it| self.length(it)), batching.period.map(|it| self.period(it) + &by)];
        let ends: Vec<String> = ends.into_iter().flatten().collect();
        format!("rows enter in batches of {}, and the batch before then leaves", ends.join(" or "))
    }

    /// What the statement reads from the rows of a view, in the order of the text where it can.
    fn values_read(&self, view: usize, store: &Store) -> Vec<Term> {
        let (query, select, terms) = (self.query, &self.query.select, &self.main.study.terms);
        let of_aggregates = |aggregates: &[Aggregate]| -> Vec<Term> {
            aggregates.iter().flat_map(|it| it.arguments.iter().copied().chain(it.filter)).collect()
        };
        let mut read: Vec<Term> = self.main.rule.columns.iter().flat_map(|(_, column)| column.cells()).collect();
        read.extend(of_aggregates(&select.aggregates).into_iter().chain(store.columns()));
        read.extend(query.views.iter().flat_map(|it| &it.on).chain(&select.tests).chain(&select.group_by));
        read.extend(select.having.iter().chain(select.order_by.iter().map(|(key, _)| key)));
        read.extend(select.throttle.iter().flat_map(|(keys, _)| keys));
        for lookup in &query.lookups {
            read.extend(&lookup.tests);
            match &lookup.kind {
                LookupKind::Only(value) | LookupKind::Previous { value, .. } => read.push(*value),
                LookupKind::Aggregated(aggregates, _) => read.extend(of_aggregates(aggregates)),
                LookupKind::Exists | LookupKind::PreviousCount => {}
            }
        }
        let is_read = |&part: &Term| match *terms.kind(part) {
            // It only says that the event is there.
            Kind::Tagged { value, .. } if terms.is_constant(value) => false,
            Kind::Prior { value, .. } => query.views_read(terms, value).contains(&(view as u32)),
            ref kind => kind.tag().is_some_and(|tag| query.view_of_tag.get(&tag) == Some(&(view as u32))),
        };
        let mut seen = std::collections::HashSet::new();
        terms.walk(read, |_| true).into_iter().filter(is_read).filter(|&part| seen.insert(terms.kind(part))).collect()
    }

    /// What `prev` costs.
    fn previous(&self, view: usize) -> Option<&'static str> {
        let store = self.query.views[view].store()?;
        let mut lookups = self.query.lookups.iter().filter(|lookup| lookup.view as usize == view);
        lookups.find(|lookup| matches!(lookup.kind, LookupKind::Previous { .. }))?;
        let is_sorted = store.windows.iter().any(|window| matches!(window, Window::Sort { .. } | Window::Until(..)));
        Some(match is_sorted && store.batching.is_none() {
            true => "`prev` finds its row in the window's tree: O(log n)",
            false => "`prev` walks along the window to its row, so a far one costs more",
        })
    }
}

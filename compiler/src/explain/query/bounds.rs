//! What makes a query's state grow, and what stops it. In a context, each bound is that of one partition.

use followby_kernel::tables::{Batching, RateMode, Reclaim, Tracking};

use super::QueryView;
use super::memory::value_size;
use crate::explain::bounds::{Bound, Growth, growths};
use crate::explain::outline::{count, number};
use crate::explain::study::RuleView;
use crate::query::{Store, Window};
use crate::rule::{Pattern, PatternKind, Source};
use crate::syntax::period_text;
use crate::term::Term;

/// How many rows one window of a store can have. The tighter comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Extent {
    Rows(usize),
    /// In words.
    Limited(String),
}

fn reclaimed(Reclaim { age_ns, every_ns }: Reclaim) -> Bound {
    Bound::By(format!("at most as many as have an event in {}", period_text(age_ns.saturating_add(every_ns))))
}

impl<'v> QueryView<'v> {
    /// The feeders that keep state, by name.
    pub(super) fn patterns(&self) -> Vec<(String, &'v RuleView<'v>)> {
        let sources = (0..self.query.sources).filter_map(|view| Some((self.view_name(view), self.feeder(view)?)));
        let closer = self.closer().map(|closer| ("the end of a partition".to_owned(), closer));
        sources.chain(closer).filter(|(_, feeder)| !matches!(feeder.rule.source, Source::Stream(_))).collect()
    }

    pub(super) fn growths(&self) -> Vec<Growth> {
        let mut all = Vec::new();
        let mut add = |what: String, bound: Option<Bound>| all.extend(bound.map(|bound| Growth { what, bound }));
        add("partitions".to_owned(), self.query.context.as_ref().map(|_| self.partitions_bound()));
        for (name, feeder) in self.patterns() {
            growths(feeder).into_iter().for_each(|Growth { what, bound }| add(format!("{name}, {what}"), Some(bound)));
        }
        for (view, store) in self.stores() {
            add(format!("rows of {}", self.view_name(view)), Some(self.rows_bound(view, store)));
            add(format!("windows of {}", self.view_name(view)), self.panes_bound(store));
        }
        for tracker in &self.table.trackers {
            let (view, is_index) = (tracker.view as usize, matches!(tracker.kind, Tracking::Index { .. }));
            let what = format!("{} of {}", if is_index { "an index" } else { "a summary" }, self.view_name(view));
            // One of its own rows has just had its bound.
            let is_shared = self.query.views[view].store().is_none();
            let grows = is_index || !tracker.keys.is_empty();
            add(what, (grows && (is_shared || !self.keeps_rows(view))).then(|| self.as_rows(Some(view), "key")));
        }
        add("groups".to_owned(), self.groups_bound());
        for (view, written, _) in self.lasting_aggregates().into_iter().filter(|it| value_size(it.2).is_some()) {
            let bound = match written.is_ever {
                true => Bound::None("it never forgets one".to_owned()),
                false => self.as_rows(view, "value"),
            };
            add(format!("values of {}", self.aggregate_name(written)), Some(bound));
        }
        add("results that wait".to_owned(), self.waiting_bound());
        let throttled = |period| Bound::By(format!("about as many as have a result in {}", self.main.period(period)));
        add(
            "keys of `@throttle`".to_owned(),
            self.query.select.throttle.as_ref().map(|(_, period)| throttled(*period)),
        );
        if let Some(life) = self.partition_life() {
            for growth in all.iter_mut().filter(|growth| matches!(growth.bound, Bound::None(_))) {
                growth.bound = Bound::By(format!("at most as many as arise in a partition's {life}"));
            }
        }
        all
    }

    /// The period of `terminated after`.
    fn partition_life(&self) -> Option<String> {
        match &self.closer()?.rule.source {
            Source::Pattern { pattern: Pattern { kind: PatternKind::Interval(period), .. }, .. } => {
                Some(self.main.period(*period))
            }
            _ => None,
        }
    }

    fn partitions_bound(&self) -> Bound {
        match (self.partition_life(), self.closer()) {
            (Some(life), _) => Bound::By(format!("at most as many as open in {life}")),
            (_, Some(_)) => Bound::None("one for each key, until the pattern that ends it matches".to_owned()),
            _ => Bound::None("one for each key, and the context has no `terminated`".to_owned()),
        }
    }

    /// For what lasts as long as some row of a view, or with none of the sources.
    fn as_rows(&self, view: Option<usize>, what: &str) -> Bound {
        match view.or((self.query.sources == 1).then_some(0)) {
            None => Bound::By("no more than the joined rows".to_owned()),
            Some(view) if !self.keeps_rows(view) => {
                Bound::None(format!("{} has no window, so no {what} ever leaves", self.view_name(view)))
            }
            Some(view) if self.query.views[view].store().is_none() => {
                Bound::By(format!("no more than the rows of {}", self.store_name(view)))
            }
            Some(view) => Bound::By(format!("no more than the rows of {}", self.view_name(view))),
        }
    }

    fn counted(&self, size: u32, times: usize) -> Extent {
        match self.main.study.terms.word(self.query.sizes[size as usize]) {
            Some(rows) => Extent::Rows((rows as usize).saturating_mul(times)),
            None => Extent::Limited(format!("{}{}", if times > 1 { "twice " } else { "" }, self.length(size))),
        }
    }

    /// With batches, a window limits both the one that waits and the one before it.
    fn extent(&self, window: &Window, batches: usize) -> Option<Extent> {
        let limited = |words: String| Some(Extent::Limited(if batches > 1 { format!("twice {words}") } else { words }));
        match *window {
            Window::Length(size) | Window::FirstLength(size) | Window::Sort { size, .. } => {
                Some(self.counted(size, batches))
            }
            Window::Time(size) | Window::FirstTime(size) => {
                limited(format!("as many as arrive in {}", self.period(size)))
            }
            Window::Stamped(stamp, size) => {
                limited(format!("as many as lie within {} of {}", self.period(size), self.quote(stamp)))
            }
            Window::Until(stamp, size) => limited(format!("as many as come, each until {}", self.past(stamp, size))),
            Window::FirstUnique { ref keys, .. } if keys.is_empty() => Some(Extent::Rows(1)),
            Window::Accumulate(_) | Window::Unique(_) | Window::FirstUnique { .. } => None,
        }
    }

    fn batch_extent(&self, (batching, stamp): &(Batching, Option<Term>)) -> Option<Extent> {
        let by = stamp.map(|stamp| format!(" of {}", self.quote(stamp))).unwrap_or_default();
        let timed = |size| Extent::Limited(format!("as many as come in two periods of {}{by}", self.period(size)));
        batching.length.map(|size| self.counted(size, 2)).or_else(|| batching.period.map(timed))
    }

    fn rows_bound(&self, view: usize, store: &Store) -> Bound {
        let batches = 1 + usize::from(store.batching.is_some());
        let extents = store.windows.iter().filter_map(|window| self.extent(window, batches));
        let each = if store.pane_key.is_empty() { "" } else { " in each window" };
        let deleted = if self.query.is_shared { ", unless a statement deletes it" } else { "" };
        match extents.chain(store.batching.as_ref().and_then(|it| self.batch_extent(it))).min() {
            Some(Extent::Rows(rows)) => {
                let bytes = count(rows.saturating_mul(self.sizes.rows[view] as usize), "byte");
                Bound::By(format!("at most {}{each}, of {bytes} together", number(rows)))
            }
            Some(Extent::Limited(words)) => Bound::By(format!("at most {words}{each}")),
            None => Bound::None(match store.windows.first() {
                Some(Window::Unique(keys) | Window::FirstUnique { keys, .. }) => {
                    format!("one stays for each {}{deleted}", self.quote_all(keys))
                }
                Some(&Window::Accumulate(size)) => format!("none leaves until a pause of {}", self.period(size)),
                _ => format!("each stays for ever{deleted}"),
            }),
        }
    }

    fn panes_bound(&self, store: &Store) -> Option<Bound> {
        let has = |test: fn(&Window) -> bool| store.windows.iter().any(test);
        let empties = match &store.batching {
            // A window that has set its own grid, or that reports empty batches, outlasts its rows.
            Some((it, stamp)) => it.period.is_some() && it.origin.is_some() && !it.is_forced && stamp.is_none(),
            None => has(|it| matches!(it, Window::Time(_) | Window::Until(..) | Window::Accumulate(_))),
        };
        Some(match store.reclaim {
            _ if store.pane_key.is_empty() => return None,
            _ if empties && !has(|it| matches!(it, Window::FirstTime(_))) => {
                Bound::By("time empties each, and it is then freed".to_owned())
            }
            Some(reclaim) => reclaimed(reclaim),
            None => Bound::None(format!("one stays for each {}", self.quote_all(&store.pane_key))),
        })
    }

    fn groups_bound(&self) -> Option<Bound> {
        let grouping = self.table.select.grouping.as_ref().filter(|grouping| !grouping.keys.is_empty())?;
        let keys = self.quote_all(&self.query.select.group_by);
        Some(match (self.table.select.mode(), grouping.reclaim) {
            (None, _) if self.query.trigger.is_some() => Bound::By("those of one event".to_owned()),
            (_, Some(reclaim)) => reclaimed(reclaim),
            (Some(RateMode::All | RateMode::First), _) => {
                Bound::None(format!("`output all` and `output first` remember each {keys}"))
            }
            _ if self.query.trigger.is_some() => Bound::None(format!("with `output`, one can stay for each {keys}")),
            _ => self.as_rows(None, "group"),
        })
    }

    fn waiting_bound(&self) -> Option<Bound> {
        let rate = self.query.select.rate.as_ref()?;
        Some(match (rate.mode, rate.every) {
            (RateMode::First | RateMode::Snapshot, _) => return None,
            (RateMode::Last, _) => Bound::By("at most two for each group".to_owned()),
            (_, Some(every)) => Bound::By(format!("at most as many as arise in {}", self.span(every))),
            _ if rate.at.is_some() => Bound::By("at most as many as arise between the calendar's times".to_owned()),
            _ => Bound::None("they wait until the partition ends".to_owned()),
        })
    }
}

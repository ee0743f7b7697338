//! Queries: their columns and registers hold what they are taken for, and no query can reach itself.

use std::collections::HashSet;

use super::code::Scope;
use super::slots::Kind;
use super::{RuleVerifier, Verdict, item, require};
use crate::limits::{FIELDS_MAX, KEY_PARTS_MAX, PRIOR_MAX, SOURCES_MAX, SUBQUERY_NESTING_MAX};
use crate::tables::{
    ActionKind, Aggregate, AggregateKind, Body, Comparison, Due, Effect, Head, Input, Lookup, Operand, PatternBody,
    Query, Rows, Rule, Search, Select, Site, SortKey, Span, Store, Tables, Ticks, Timer, Tracking, Typed, View, Window,
};

const MISFIT: &str = "the parts of a query don't fit together";
const NOT_TEXT: &str = "a column is taken for text that isn't";

fn query_of(rule: &Rule) -> Option<&Query> {
    if let Body::Query(query) = &rule.body { Some(query) } else { None }
}

/// The one view of a table or a named window, and its query.
pub fn shared(tables: &Tables, rule: u32) -> Verdict<(&View, &Query)> {
    let query = query_of(item(&tables.rules, rule, MISFIT)?).filter(|query| query.is_shared).ok_or(MISFIT)?;
    Ok((item(&query.views, 0, MISFIT)?, query))
}

pub fn lookups(rule: &Rule) -> Vec<(u32, bool)> {
    let Some(query) = query_of(rule) else { return Vec::new() };
    let is_counted = |lookup: &Lookup| match lookup {
        Lookup::Only { value, .. } | Lookup::Summary { value, .. } | Lookup::Fold { value, .. } => value.counted,
        Lookup::Previous { view, column, .. } => {
            query.views.get(*view as usize).is_some_and(|view| holds_text(view, *column) == Ok(true))
        }
        Lookup::Exists(_) | Lookup::PreviousCount { .. } => false,
    };
    query.depths.iter().copied().zip(query.lookups.iter().map(is_counted)).collect()
}

/// Of a view of a query's own.
fn holds_text(view: &View, column: u32) -> Verdict<bool> {
    Ok(item(&view.loads, column, "a query names a column that it doesn't have")?.1.counted)
}

fn fits(kinds: &[Kind], mut counted: impl Iterator<Item = bool>) -> Verdict {
    let mut kinds = kinds.iter();
    counted.try_for_each(|counted| {
        kinds.next().map_or(Err(MISFIT), |kind| if counted { kind.must_be_text() } else { Ok(()) })
    })
}

fn columns(view: &View) -> impl Iterator<Item = bool> {
    view.loads.iter().map(|(_, load)| load.counted)
}

fn verify_order(order: &[SortKey], holds_text: impl Fn(u32) -> Verdict<bool>) -> Verdict {
    order.iter().try_for_each(|key| require(holds_text(key.column)? || key.comparison != Comparison::Text, NOT_TEXT))
}

fn verify_store(query: &Query, view: &View, store: &Store) -> Verdict {
    let key = |columns: &[u32]| {
        require(columns.len() <= KEY_PARTS_MAX, MISFIT)?;
        columns.iter().try_for_each(|&column| holds_text(view, column).map(drop))
    };
    let size = |size: u32| item(&query.sizes, size, MISFIT).map(drop);
    require(view.loads.iter().zip(0..).all(|((column, _), index)| *column == index), MISFIT)?;
    require(store.windows.len() <= FIELDS_MAX && (store.keeps_rows || store.batching.is_none()), MISFIT)?;
    key(&store.pane_key)?;
    for window in &store.windows {
        match window {
            Window::Length(at)
            | Window::Time(at)
            | Window::Accumulate(at)
            | Window::FirstLength(at)
            | Window::FirstTime(at) => size(*at)?,
            Window::Stamped { column, period } | Window::Until { column, period } => {
                key(&[*column]).and(size(*period))?
            }
            Window::Unique(columns) | Window::FirstUnique { columns, .. } => key(columns)?,
            Window::Sort { size: at, order, .. } => {
                size(*at).and(verify_order(order, |column| holds_text(view, column)))?
            }
        }
    }
    if let Some(batching) = &store.batching {
        [batching.length, batching.period, batching.origin].into_iter().flatten().try_for_each(size)?;
        key(batching.stamp.as_slice())?;
    }
    store.priors.iter().try_for_each(|prior| {
        require(prior.depth > 0 && holds_text(view, prior.from)? == holds_text(view, prior.to)?, MISFIT)
    })
}

impl<'a> RuleVerifier<'a> {
    fn plain<'o>(&mut self, operands: impl IntoIterator<Item = &'o Operand>) -> Verdict {
        self.words(operands, Scope::default())
    }

    fn typed<'o>(&mut self, values: impl IntoIterator<Item = &'o Typed>) -> Verdict {
        values.into_iter().try_for_each(|value| self.kept(&value.value, value.counted, Scope::default()))
    }

    fn key_parts(&mut self, parts: &[Typed]) -> Verdict {
        require(parts.len() <= KEY_PARTS_MAX, "a key has more parts than the limit").and(self.typed(parts))
    }

    /// The patterns of a context start with an event at hand, whose type is known if just one type opens it.
    pub(super) fn opening_scope(&self) -> Scope<'a> {
        let opens = |&id: &u32| {
            matches!(self.tables.rules[id as usize].output.effect, Effect::Feed { input: Input::Open { .. }, .. })
        };
        let types: HashSet<_> =
            self.parts.clone().filter(opens).map(|id| self.routes.starting_types[id as usize]).collect();
        let only = types.iter().next().filter(|_| types.len() == 1).copied().flatten();
        Scope { event: only.map(|ty| &self.tables.types[ty as usize]), ..Scope::default() }
    }

    /// A query is fed by the other rules of its statement, and a shared one by later statements too.
    pub(super) fn feeding(&self, target: u32, input: Input, kinds: &[Kind]) -> Verdict {
        let query = query_of(item(&self.tables.rules, target, MISFIT)?).ok_or(MISFIT)?;
        let is_own = target + 1 == self.parts.end && target != self.id;
        require(is_own || query.is_shared && target < self.parts.start, "a rule feeds a query that isn't its to feed")?;
        let key = query.context.iter().flat_map(|context| &context.keys).map(|key| key.counted);
        match input {
            Input::Row { view, has_key } => {
                let view = item(&query.views, view, MISFIT)?;
                require(matches!(view.rows, Rows::Own(_)), MISFIT)?;
                fits(kinds, key.filter(|_| has_key).chain(columns(view)))
            }
            Input::Open { .. } => require(self.rule.body == Body::Stream && is_own, MISFIT).and(fits(kinds, key)),
            Input::Close => fits(kinds, key),
        }
    }

    pub(super) fn query(&mut self, query: &'a Query) -> Verdict {
        let is_alarm = |site: &Site| matches!(site, Site::Timer(Timer { offset: 0, due: Due::Partition, .. }));
        let has_its_sites =
            self.rule.sites.len() == 2 && self.rule.sites.iter().all(is_alarm) && self.rule.nodes.is_empty();
        require(has_its_sites && self.id + 1 == self.parts.end, MISFIT)?;
        let lengths = [query.views.len(), query.trackers.len(), query.sizes.len()];
        require(lengths.iter().all(|&len| len <= FIELDS_MAX), "a query is larger than the limit")?;
        let sources = query.sources as usize;
        require((1..=SOURCES_MAX.min(query.views.len())).contains(&sources) && query.joins.len() == sources, MISFIT)?;
        self.plain(&query.sizes)?;
        self.context(query)?;
        self.views(query)?;
        for tracker in &query.trackers {
            let view = item(&query.views, tracker.view, MISFIT)?;
            self.key_parts(&tracker.keys)?;
            match &tracker.kind {
                Tracking::Index { rank, .. } => {
                    require(!matches!(view.rows, Rows::Own(Store { keeps_rows: false, .. })), MISFIT)
                        .and(self.plain(rank))?
                }
                Tracking::Summary { test, aggregates } => self.plain(test).and(self.aggregates(aggregates))?,
            }
        }
        for (source, steps) in (0..).zip(&query.joins).filter_map(|(source, steps)| Some((source, steps.as_ref()?))) {
            require(steps.len() + 1 == sources && query.trigger.is_none_or(|trigger| trigger == source), MISFIT)?;
            for (at, step) in steps.iter().enumerate() {
                let is_within = step.optional.is_none_or(|more| at + (more as usize) < steps.len());
                require(is_within && step.search.view < query.sources && step.search.view != source, MISFIT)?;
                self.search(query, &step.search)?;
            }
        }
        require(query.trigger.is_none_or(|trigger| trigger < query.sources), MISFIT)?;
        self.lookups(query)?;
        self.select(&query.select)?;
        self.merge(query)
    }

    fn context(&mut self, query: &Query) -> Verdict {
        let Some(context) = &query.context else { return Ok(()) };
        require(context.keys.len() <= KEY_PARTS_MAX && context.patterns.is_sorted_by(|a, b| a < b), MISFIT)?;
        context.keys.iter().try_for_each(|&key| self.registers.load(key))?;
        self.registers.load(crate::tables::Load { reg: context.id, counted: false })?;
        let is_held = |id: &u32| {
            self.parts.contains(id)
                && matches!(
                    self.tables.rules[*id as usize].body,
                    Body::Pattern(PatternBody { head: Head::Partition { .. }, .. })
                )
        };
        require(context.patterns.iter().all(is_held), MISFIT)
    }

    fn views(&mut self, query: &Query) -> Verdict {
        let mut looked_back = 0;
        for (index, view) in (0..).zip(&query.views) {
            require(view.loads.len() <= 64 * FIELDS_MAX, "a query is larger than the limit")?;
            view.loads.iter().try_for_each(|&(_, load)| self.registers.load(load))?;
            match &view.rows {
                Rows::Own(store) => {
                    verify_store(query, view, store)?;
                    looked_back += store.priors.iter().map(|prior| u64::from(prior.depth)).sum::<u64>();
                }
                Rows::Shared { rule, filter, is_deferred } => {
                    let (owner, _) = shared(self.tables, *rule)?;
                    let is_updated = *is_deferred && index < query.sources;
                    require(*rule < self.parts.start && !(is_updated && query.context.is_some()), MISFIT)?;
                    view.loads.iter().try_for_each(|&(column, load)| {
                        require(holds_text(owner, column)? == load.counted, NOT_TEXT)
                    })?;
                    self.plain(filter)?;
                }
            }
        }
        require(looked_back <= PRIOR_MAX.into(), "`prior` looks back further than the limit")?;
        // A shared store is changed in the middle of others' work, so it must do nothing but keep and show rows.
        let keeps =
            matches!(&query.views[..], [View { rows: Rows::Own(Store { keeps_rows: true, reclaim: None, .. }), .. }]);
        let is_idle =
            Select { shows: [false; 2], ..query.select.clone() } == Select::default() && query.merge.is_empty();
        let is_simple =
            keeps && is_idle && query.context.is_none() && query.lookups.is_empty() && query.trigger.is_none();
        require(!query.is_shared || is_simple, "a table or a named window does more than keep rows")
    }

    fn search(&mut self, query: &Query, search: &Search) -> Verdict {
        let tracker = match (search.tracker, &item(&query.views, search.view, MISFIT)?.rows) {
            (Some(tracker), _) => Some(item(&query.trackers, tracker, MISFIT)?).filter(|it| it.view == search.view),
            (None, Rows::Shared { rule, .. }) => shared(self.tables, *rule)?.1.trackers.first(),
            (None, Rows::Own(_)) => None,
        };
        require(
            tracker.is_some_and(|it| matches!(it.kind, Tracking::Index { .. }) && it.keys.len() == search.keys.len()),
            MISFIT,
        )?;
        self.plain(search.keys.iter().chain(&search.low).chain(&search.high).chain(&search.test))
    }

    fn lookups(&mut self, query: &Query) -> Verdict {
        require(query.depths.len() == query.lookups.len(), MISFIT)?;
        for (lookup, &depth) in query.lookups.iter().zip(&query.depths) {
            require((1..=SUBQUERY_NESTING_MAX + 1).contains(&depth), "subqueries nest deeper than the limit")?;
            self.registers.depth = depth;
            let source = |view: u32| {
                let view = query.views[..query.sources as usize].get(view as usize);
                view.filter(|view| matches!(view.rows, Rows::Own(_))).ok_or(MISFIT)
            };
            match lookup {
                Lookup::Exists(search) => self.search(query, search)?,
                Lookup::Only { search, value } => self.search(query, search).and(self.typed([value]))?,
                Lookup::Fold { search, aggregates, value } => {
                    self.search(query, search).and(self.aggregates(aggregates)).and(self.typed([value]))?
                }
                Lookup::Summary { tracker, keys, value } => {
                    let tracker = item(&query.trackers, *tracker, MISFIT)?;
                    require(
                        matches!(tracker.kind, Tracking::Summary { .. }) && tracker.keys.len() == keys.len(),
                        MISFIT,
                    )?;
                    self.plain(keys).and(self.typed([value]))?;
                }
                Lookup::Previous { view, column, index, .. } => {
                    holds_text(source(*view)?, *column).and(self.plain([index]))?
                }
                Lookup::PreviousCount { view } => source(*view).map(drop)?,
            }
        }
        self.registers.depth = 0;
        Ok(())
    }

    fn aggregates(&mut self, aggregates: &[Aggregate]) -> Verdict {
        require(aggregates.len() <= 4 * FIELDS_MAX, "a query is larger than the limit")?;
        for Aggregate { kind, arguments, filter, result, .. } in aggregates {
            self.typed(arguments).and(self.plain(filter)).and(self.registers.load(*result))?;
            let counted = |argument: Option<&Typed>| argument.is_some_and(|argument| argument.counted);
            let is_sound = match *kind {
                AggregateKind::Best(pick) | AggregateKind::Queue(pick) | AggregateKind::Ranked(pick, _) => {
                    let has_its_key = pick.order != Some(Comparison::Text) || counted(arguments.last());
                    matches!(arguments.len(), 1 | 2) && has_its_key && result.counted == counted(arguments.first())
                }
                AggregateKind::User { function, words } => {
                    let signature = item(&self.tables.library.signatures, function, MISFIT)?;
                    let takes = signature.parameters.iter().map(|ty| ty.is_counted());
                    signature.state_words == Some(words)
                        && !result.counted
                        && takes.eq(arguments.iter().map(|it| it.counted))
                }
                AggregateKind::Members => !result.counted && arguments.iter().all(|it| !it.counted),
                _ => arguments.len() <= 1 && !result.counted,
            };
            require(is_sound, "an aggregate doesn't fit its arguments")?;
        }
        Ok(())
    }

    fn select(&mut self, select: &Select) -> Verdict {
        let amount = |(Span::Nanos(amount) | Span::Events(amount)): &'_ Span| amount.clone();
        self.plain(select.test.iter().chain(&select.having).chain(&select.after.as_ref().map(amount)))?;
        if let Some(grouping) = &select.grouping {
            self.key_parts(&grouping.keys).and(self.aggregates(&grouping.aggregates))?;
            grouping.sample.iter().try_for_each(|&load| self.registers.load(load))?;
        }
        if let Some(staging) = &select.staging {
            for (value, load) in &staging.values {
                self.kept(value, load.counted, Scope::default()).and(self.registers.load(*load))?;
            }
            verify_order(&staging.order, |column| Ok(item(&staging.values, column, MISFIT)?.1.counted))?;
            require(staging.distinct.is_none_or(|columns| columns as usize <= staging.values.len()), MISFIT)?;
            self.plain(staging.offset.iter().chain(&staging.limit))?;
        }
        match select.rate.as_ref().map(|rate| &rate.ticks) {
            Some(Ticks::Every(span)) => self.plain([&amount(span)])?,
            Some(Ticks::At { zone, .. }) => item(&self.tables.zones, *zone, MISFIT).map(drop)?,
            Some(Ticks::Never) | None => {}
        }
        select
            .throttle
            .iter()
            .try_for_each(|throttle| self.key_parts(&throttle.keys).and(self.plain([&throttle.period])))
    }

    fn merge(&mut self, query: &Query) -> Verdict {
        let target = match query.views.get(1).filter(|_| query.sources == 2).map(|view| &view.rows) {
            Some(Rows::Shared { rule, is_deferred: false, .. }) => Some(shared(self.tables, *rule)?.0),
            _ => None,
        };
        let is_triggered = query.trigger == Some(0) && matches!(query.views[0].rows, Rows::Own(_));
        let changes_rows = query.select.deletes || !query.merge.is_empty();
        require(
            !changes_rows || is_triggered && (target.is_some() || query.sources == 1 && !query.select.deletes),
            MISFIT,
        )?;
        for clause in &query.merge {
            self.plain(clause.test.iter().chain(clause.actions.iter().flat_map(|action| &action.test)))?;
            for action in &clause.actions {
                let kinds = action
                    .cells
                    .iter()
                    .map(|cell| self.value(&cell.value, Scope::default()))
                    .collect::<Verdict<Vec<_>>>()?;
                match &action.kind {
                    ActionKind::Insert | ActionKind::Update => fits(&kinds, columns(target.ok_or(MISFIT)?))?,
                    ActionKind::Route(Effect::Assign { .. }) => return Err(MISFIT),
                    ActionKind::Route(effect) => self.effect(effect, &kinds)?,
                    ActionKind::Delete | ActionKind::Show => {}
                }
            }
        }
        Ok(())
    }
}

//! The keys of stream queries.
//!
//! A query splits if all that it keeps is kept by key. The rows that a timer gives for several keys come in an order
//! that only one engine knows, so a query that gives such rows splits only if it has just one key's events.

use followby_kernel::tables::{self, Body, Input, KeyField, OpKind};

use super::keys::Keys;
use super::{CHOICES_MAX, Need, Prover, Refusal, patterns};
use crate::query::{Amount, Query, Rate, Store, Window};
use crate::rule::{Filter, Rule, Source};
use crate::term::{Kind, Term};

const TIMER_ROWS: Refusal = "gives rows when timers fire, and their order spans all keys";
/// The position in `shows` and `acts` of the rows that leave.
const LEAVING: usize = 1;

fn has_timer(store: &Store) -> bool {
    let is_timed = |window: &Window| matches!(window, Window::Time(_) | Window::Accumulate(_) | Window::Until(..));
    store.windows.iter().any(is_timed)
}

fn is_batched_by_clock(store: &Store) -> bool {
    store.batching.as_ref().is_some_and(|(batching, stamp)| batching.period.is_some() && stamp.is_none())
}

fn is_outer(query: &Query) -> bool {
    query.views.iter().any(|view| view.preserves != [false; 2])
}

impl Prover<'_> {
    pub(super) fn query(&self, statement: u32, query: &Query) -> Result<Need, Refusal> {
        let (main, feeders) = self.statements[statement as usize].split_last().expect("a statement has a rule");
        let Body::Query(table) = &self.tables.rules[self.main_rules[statement as usize]].body else {
            unreachable!("a query is emitted as one")
        };
        if query.is_shared || query.views.iter().any(|view| view.store().is_none()) {
            return Err("is or uses a table or a named window");
        }
        if !query.merge.is_empty() {
            return Err("routes its events by `on`");
        }
        let anchors = if is_outer(query) { &[] } else { &query.views[..query.sources] };
        let anchors = anchors.iter().filter_map(|view| view.tag).collect();
        let timer_rows = self.gives_timer_rows(query, table);
        if let (None, [Rule { source: Source::Stream(filter), .. }]) = (&query.context, feeders)
            && let choices = self.constant_keys(filter)
            && !choices.is_empty()
            && query.select.rate.is_none()
            && query.views[0]
                .store()
                .is_some_and(|store| store.batching.as_ref().is_none_or(|(it, _)| !it.is_forced && !it.is_eager))
            && !(timer_rows && self.fed_type(statement).is_some())
        {
            return Ok(Need { choices, anchors, ..Need::default() });
        }
        let choices = match &query.context {
            Some(_) => self.context_keys(feeders, query)?,
            None => self.stream_keys(main, feeders, query, table)?,
        };
        if timer_rows { Err(TIMER_ROWS) } else { Ok(Need { choices, anchors, ..Need::default() }) }
    }

    fn gives_timer_rows(&self, query: &Query, table: &tables::Query) -> bool {
        let select = &query.select;
        let shows_leaving = select.shows[LEAVING]
            || select.acts[LEAVING]
            || select.rate.is_some()
            || is_outer(query)
            || table.select.grouping.as_ref().is_some_and(|grouping| grouping.is_per_group);
        let is_paced_by_clock =
            |rate: &Rate| rate.at.is_some() || rate.at_end || matches!(rate.every, Some(Amount::Nanos(_)));
        let mut stores = query.views.iter().filter_map(|view| view.store());
        select.rate.as_ref().is_some_and(is_paced_by_clock)
            || stores.any(|store| is_batched_by_clock(store) || shows_leaving && has_timer(store))
    }

    /// With `sym = 'X'` in its filter, one engine gets all of a query's events.
    fn constant_keys(&self, filter: &Filter) -> Vec<Keys> {
        let choice = |&test: &Term| {
            let Kind::Op(OpKind::Equal, a, b) = *self.terms.kind(test) else { return None };
            let field =
                [(a, b), (b, a)].into_iter().find_map(|(a, b)| self.field(a).filter(|_| self.terms.is_constant(b)))?;
            Keys::of(&self.types, KeyField { event_type: filter.event_type, field })
        };
        filter.tests.iter().filter_map(choice).take(CHOICES_MAX).collect()
    }

    fn context_keys(&self, feeders: &[Rule], query: &Query) -> Result<Vec<Keys>, Refusal> {
        const UNKEYED: Refusal = "reads a stream that its context has no key for";
        let context = query.context.as_ref().expect("it is in a context");
        if context.reads_id {
            return Err("reads `context.id`, which counts the partitions of all keys");
        }
        let mut streams = Vec::new();
        for (rule, feeder) in feeders.iter().zip(&query.feeders) {
            match (&rule.source, feeder.input) {
                (_, Input::Row { has_key: false, .. }) => return Err(UNKEYED),
                (Source::Stream(filter), Input::Open { .. }) => streams.push((filter.event_type, &feeder.key)),
                (Source::Pattern { pattern, .. }, input) if self.has_row_timers(pattern)? && input != Input::Close => {
                    return Err(TIMER_ROWS);
                }
                _ => {}
            }
        }
        let mut is_keyed = true;
        let mut visit =
            |it: &Filter| is_keyed &= streams.iter().any(|&(stream, _)| self.types.is_a(it.event_type, stream));
        feeders.iter().for_each(|rule| patterns::filters(&rule.source, &mut visit));
        if !is_keyed {
            return Err(UNKEYED);
        }
        let choice = |part: usize| {
            streams.iter().try_fold(Keys::default(), |mut keys, &(event_type, key)| {
                keys.add(&self.types, KeyField { event_type, field: self.field(*key.get(part)?)? }).then_some(keys)
            })
        };
        let choices: Vec<Keys> = (0..context.keys.len()).filter_map(choice).take(CHOICES_MAX).collect();
        if choices.is_empty() { Err("has no text or whole-number field in its context's key") } else { Ok(choices) }
    }

    fn stream_keys(
        &self,
        main: &Rule,
        feeders: &[Rule],
        query: &Query,
        table: &tables::Query,
    ) -> Result<Vec<Keys>, Refusal> {
        let select = &query.select;
        let has_priors =
            table.views.iter().any(|view| matches!(&view.rows, tables::Rows::Own(store) if !store.priors.is_empty()));
        let reclaims = select.reclaim.is_some()
            || query.views.iter().any(|view| view.store().is_some_and(|it| it.reclaim.is_some()));
        let refusals = [
            (
                feeders.iter().any(|rule| !matches!(rule.source, Source::Stream(_))),
                "runs a query over a pattern's matches",
            ),
            (
                !query.lookups.is_empty() || has_priors,
                "has a subquery, `prev` or `prior`, which sees the events of all keys",
            ),
            (select.rate.is_some() || select.after.is_some(), "has an `output` clause, which paces all keys together"),
            (is_outer(query), "has an outer join"),
            (reclaims, "reclaims idle keys when any key has an event"),
        ];
        if let Some((_, refusal)) = refusals.into_iter().find(|&(applies, _)| applies) {
            return Err(refusal);
        }
        let first = query.views[0].tag.and_then(|tag| main.tags.get(tag as usize)).ok_or("has no key")?.event_type;
        let is_local = |keys: &Keys| self.is_kept_by_key(main, query, keys);
        if query.sources == 1 && is_local(&Keys::default()) {
            return Ok(vec![Keys::default()]);
        }
        let fields = 0..self.tables.types[first as usize].schema.fields.len() as u32;
        let choice = |field| self.join_keys(main, query, Keys::of(&self.types, KeyField { event_type: first, field })?);
        let choices: Vec<Keys> = fields.filter_map(choice).filter(is_local).take(CHOICES_MAX).collect();
        match (choices.is_empty(), query.sources) {
            (false, _) => Ok(choices),
            (true, 1) => Err("has a window or an aggregate that mixes the events of different keys"),
            (true, _) => Err("has no one key for all its joins, windows and aggregates"),
        }
    }

    /// Carries the first source's key to the others, through the equalities that join them.
    fn join_keys(&self, main: &Rule, query: &Query, mut keys: Keys) -> Option<Keys> {
        let tests = query.select.tests.iter().chain(query.views.iter().flat_map(|view| &view.on));
        let sides = |&test: &Term| {
            let Kind::Op(OpKind::Equal, a, b) = *self.terms.kind(test) else { return None };
            self.tagged_field(main, a).zip(self.tagged_field(main, b))
        };
        let links: Vec<_> = tests.filter_map(sides).flat_map(|(a, b)| [(a, b), (b, a)]).collect();
        let mut joined = vec![query.views[0].tag?];
        while joined.len() < query.sources {
            let &(_, (tag, key)) = links.iter().find(|&&((from, known), (to, key))| {
                let is_free = keys.field_of(key.event_type).is_none_or(|field| field == key.field);
                joined.contains(&from) && keys.has(known) && !joined.contains(&to) && is_free
            })?;
            keys.add(&self.types, key).then(|| joined.push(tag))?;
        }
        Some(keys)
    }

    /// Whether each window, aggregate and throttle keeps the keys apart.
    fn is_kept_by_key(&self, main: &Rule, query: &Query, keys: &Keys) -> bool {
        let has_key =
            |terms: &[Term]| terms.iter().any(|&it| self.tagged_field(main, it).is_some_and(|(_, key)| keys.has(key)));
        let is_local = |window: &Window| match window {
            Window::Time(_) | Window::Until(..) => true,
            Window::Unique(own) | Window::FirstUnique { keys: own, .. } => has_key(own),
            _ => false,
        };
        let starts_with_query = |window: &Window| matches!(window, Window::FirstTime(_));
        let keeps_apart = |store: &Store| match has_key(&store.pane_key) {
            true => !store.windows.iter().any(starts_with_query),
            false => store.batching.is_none() && store.windows.iter().all(is_local),
        };
        let select = &query.select;
        let is_aggregated = !select.aggregates.is_empty() || !select.group_by.is_empty() || select.is_derived;
        query.views.iter().filter_map(|view| view.store()).all(keeps_apart)
            && (!is_aggregated || has_key(&select.group_by))
            && select.throttle.as_ref().is_none_or(|(own, _)| has_key(own))
    }
}

//! The sources of a query, and what names mean among them.

use followby_kernel::tables::Input;

use super::columns::Selected;
use super::names::{Event, Holder, Meaning, spelling, suggest};
use super::query::Turn;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::query::{Rows, View};
use crate::rule::Source;
use crate::syntax::ast::{self, Name, Span};
use crate::term::TagId;

/// A source that is no pattern.
#[derive(Clone)]
pub struct Stream {
    pub alias: Option<String>,
    pub event: Event,
    /// The columns of a statistical view, which hide the event's.
    pub derived: Option<Vec<(String, Meaning)>>,
    /// Its place among its query's sources.
    pub position: usize,
}

/// How a statement reads a named window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Source,
    Subquery,
    /// It sees the events that are inserted.
    Trigger,
    /// It sees each change at once.
    Target,
}

impl Checker<'_> {
    /// With `is_triggered`, the first is the trigger of an `on`.
    pub(super) fn sources(&mut self, written: &[&ast::Stream], is_triggered: bool) -> Checked<()> {
        self.query.sources = written.len();
        self.query.views.resize_with(written.len(), View::default);
        let (mut streams, mut binds): (Vec<Stream>, _) = (Vec::new(), Vec::new());
        for (view, stream) in written.iter().enumerate() {
            let role = if is_triggered { [Role::Trigger, Role::Target][view.min(1)] } else { Role::Source };
            match &stream.source {
                ast::Source::Stream { filter, alias } => {
                    if let Some(alias) =
                        alias.as_ref().filter(|alias| streams.iter().any(|it| it.alias.as_ref() == Some(&alias.text)))
                    {
                        return Err(Diagnostic::error(format!("two sources are named `{}`", alias.text), alias.span));
                    }
                    streams.push(self.stream_view(view, stream, (filter, alias.as_ref()), role)?);
                }
                ast::Source::Recognize(_) if written.len() > 1 || self.draft.context.is_some() => {
                    let error = Diagnostic::unsupported("`match_recognize` in a join or in a context", stream.span);
                    return Err(error.help("it has a `partition by` of its own, and can `insert into` a stream"));
                }
                _ => binds.extend(self.pattern_view(view, stream)?),
            }
        }
        self.scope.bind(&binds);
        self.scope.streams.push(streams);
        self.draft.has_sources = true;
        for (view, stream) in written.iter().enumerate() {
            if let Some(on) = self.optional_test(stream.on.as_ref())? {
                self.terms.conjuncts(on, &mut self.query.views[view].on);
            }
            self.query.views[view].preserves = stream.preserves;
        }
        self.choose_trigger(written, is_triggered)
    }

    fn choose_trigger(&mut self, written: &[&ast::Stream], is_triggered: bool) -> Checked<()> {
        let views = &self.query.views;
        let mut marked =
            (0..).zip(written).filter(|(view, stream)| stream.is_unidirectional || is_triggered && *view == 0);
        let mut drivers = (0..).zip(&views[..written.len()]).filter(|(_, view)| view.drives());
        let (trigger, first_driver) = (marked.next(), drivers.next());
        if let Some((_, second)) = marked.next() {
            return Err(Diagnostic::unsupported("a second `unidirectional` source", second.span));
        }
        let Some((first, view)) = first_driver else {
            let error = Diagnostic::error("a table gives no rows by itself", written[0].span);
            return Err(error.help("join a stream to it, or read it in a subquery or with `on ... select`"));
        };
        self.query.trigger = match trigger {
            Some((view, stream)) if !stream.windows.is_empty() || views[view as usize].store().is_none() => {
                return Err(Diagnostic::error(
                    "a `unidirectional` source is a stream with no data window",
                    stream.span,
                ));
            }
            Some((view, _)) if written.len() > 1 || is_triggered => Some(view),
            // A stream that is joined only to tables needs no window.
            _ if written.len() > 1
                && drivers.next().is_none()
                && view.store().is_some_and(|store| !store.keeps_rows) =>
            {
                Some(first)
            }
            _ => None,
        };
        Ok(())
    }

    /// A tag that no rule can name, for the events of a view.
    pub(super) fn view_tag(&mut self, view: usize, event_type: u32) -> TagId {
        let tag = self.scope.add_tag(&format!("#{view}"), event_type);
        self.query.view_of_tag.insert(tag, view as u32);
        self.query.views[view].tag = Some(tag);
        tag
    }

    /// Checks something that sees no stream of the statement.
    pub(super) fn apart<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        let hidden_views = vec![None; self.scope.views.len()];
        let views = std::mem::replace(&mut self.scope.views, hidden_views);
        let (streams, event, named) =
            (std::mem::take(&mut self.scope.streams), self.scope.event.take(), std::mem::take(&mut self.scope.named));
        let (aggregates, has_sources) = (self.draft.aggregates.take(), std::mem::take(&mut self.draft.has_sources));
        let checked = check(self);
        self.scope.views[..views.len()].copy_from_slice(&views);
        (self.scope.streams, self.scope.event, self.scope.named) = (streams, event, named);
        (self.draft.aggregates, self.draft.has_sources) = (aggregates, has_sources);
        checked
    }

    pub(super) fn stream_view(
        &mut self,
        view: usize,
        written: &ast::Stream,
        (filter, alias): (&ast::Filter, Option<&Name>),
        role: Role,
    ) -> Checked<Stream> {
        let event_type = self.catalog.event_type(&filter.event_type)?;
        let tag = self.view_tag(view, event_type);
        let (event, alias_text) = (Event::whole(event_type, Holder::Tag(tag)), alias.map(|alias| alias.text.clone()));
        let mut stream = Stream { alias: alias_text, event, derived: None, position: view };
        self.query.views[view].span = written.span;
        if role == Role::Target {
            self.store_named(&filter.event_type)?;
        }
        if let Some(store) = self.catalog.stores.get(&event_type).cloned().filter(|_| role != Role::Trigger) {
            if let Some(window) = written.windows.first() {
                return Err(Diagnostic::error(
                    format!("`{}` keeps its own rows, and takes no data window here", filter.event_type.text),
                    window.span,
                ));
            }
            // Esper's triggers also see the rows that wait to enter.
            if store.is_batched && role == Role::Target {
                let error = Diagnostic::unsupported("`on` over a named window of batches", written.span);
                return Err(
                    error.help("give the named window a sliding window, and `insert into` a stream to batch its rows")
                );
            }
            let is_deferred = !store.is_table && role != Role::Target;
            if is_deferred && role == Role::Source && self.draft.context.is_some() {
                return Err(Diagnostic::unsupported("selecting from a named window in a context", written.span));
            }
            let tests = self.apart(|checker| checker.filter_of(event_type, filter, alias))?.tests;
            let filter = self.terms.all(tests).map(|test| self.terms.through_tag(test, tag));
            let (fields, primary_key) =
                (self.catalog.schema(event_type).fields.len() as u32, store.is_table.then_some(store.primary_key));
            self.query.views[view].rows = Rows::Shared { rule: store.rule, fields, primary_key, filter, is_deferred };
            return Ok(stream);
        }
        if role == Role::Subquery && self.draft.context.is_some() && !self.draft.has_sources {
            return Err(Diagnostic::unsupported("a subquery of a stream in a filter, in a context", written.span)
                .help("move the test to `where`"));
        }
        let mut checked = self.apart(|checker| checker.filter(filter, alias))?;
        let key = self.partition_key(&mut checked);
        let input = Input::Row { view: view as u32, has_key: key.is_some() };
        self.add_feeder(
            if role == Role::Subquery { Turn::Subquery } else { Turn::Source },
            Source::Stream(checked),
            input,
            key.unwrap_or_default(),
        );
        let own = vec![stream.clone()];
        stream.derived = self.apart(|checker| {
            checker.scope.streams.push(own);
            checker.windows(view, &written.windows, role == Role::Source && checker.query.sources == 1)
        })?;
        self.expire_by_schema(view, event_type, role);
        Ok(stream)
    }

    /// Gives the tags that its matches bind.
    fn pattern_view(&mut self, view: usize, written: &ast::Stream) -> Checked<Vec<crate::rule::Bound>> {
        let (first_tag, views) = (self.scope.tags.len(), self.scope.views.clone());
        let mut source = self.in_partition(|checker| checker.source(&written.source))?;
        let key = self.hold_in_partition(&mut source);
        // The subqueries of its filters have views of their own.
        (first_tag..self.scope.tags.len())
            .for_each(|tag| _ = self.query.view_of_tag.entry(tag as TagId).or_insert(view as u32));
        self.query.views[view].span = written.span;
        self.windows(view, &written.windows, false)?;
        let binds = if let Source::Pattern { pattern, .. } = &source { pattern.binds.clone() } else { Vec::new() };
        self.query.views[view].binds = source.binds();
        // A later source doesn't see them.
        if self.query.sources > 1 {
            self.scope.views.iter_mut().skip(views.len()).flatten().for_each(|it| it.bound = false);
        }
        self.add_feeder(
            Turn::Source,
            source,
            Input::Row { view: view as u32, has_key: key.is_some() },
            key.unwrap_or_default(),
        );
        Ok(binds)
    }

    /// By its alias, or else by its type's name.
    pub(super) fn stream_named(&self, name: &str) -> Option<Meaning> {
        let streams = || self.scope.streams.iter().rev().flatten().filter(|stream| stream.derived.is_none());
        let is_of_type = |stream: &&Stream| self.catalog.schema(stream.event.event_type).name == name;
        let by_type = || streams().filter(is_of_type).min_by_key(|stream| stream.alias.is_some());
        streams()
            .find(|stream| stream.alias.as_deref() == Some(name))
            .or_else(by_type)
            .map(|stream| Meaning::Event(stream.event))
    }

    pub(super) fn only_stream(&self) -> Option<Event> {
        if let [only] = &self.scope.streams.last()?[..] {
            Some(only.event).filter(|_| only.derived.is_none())
        } else {
            None
        }
    }

    /// A bare name, as a field of the innermost streams that have it.
    pub(super) fn stream_field(&mut self, name: &Name) -> Checked<Option<Meaning>> {
        for level in self.scope.streams.iter().rev() {
            if let Some(derived) = level.first().and_then(|stream| stream.derived.as_ref()) {
                return Ok(derived.iter().find(|(known, _)| *known == name.text).map(|(_, meaning)| *meaning));
            }
            let mut found = level
                .iter()
                .filter_map(|stream| Some((stream, self.catalog.schema(stream.event.event_type).field(&name.text)?)));
            let Some((stream, field)) = found.next() else { continue };
            if found.next().is_some() {
                let owner =
                    stream.alias.clone().unwrap_or_else(|| self.catalog.schema(stream.event.event_type).name.clone());
                let error =
                    Diagnostic::error(format!("several sources have a field `{}`, so say which", name.text), name.span);
                return Err(error.fix(name.span, format!("{}.{}", spelling(&owner), spelling(&name.text))));
            }
            return Ok(Some(self.property(stream.event, field)));
        }
        Ok(None)
    }

    /// Whether this is the alias of a statistical view, whose columns are then bare names.
    pub(super) fn is_derived_alias(&self, name: &str) -> bool {
        self.scope
            .streams
            .iter()
            .flatten()
            .any(|stream| stream.derived.is_some() && stream.alias.as_deref() == Some(name))
    }

    pub(super) fn unknown_in<'n>(
        &'n self,
        stream: &'n Stream,
        name: &Name,
        others: impl Iterator<Item = &'n str>,
    ) -> Diagnostic {
        let schema = self.catalog.schema(stream.event.event_type);
        let (owner, known): (_, Vec<&str>) = match &stream.derived {
            Some(derived) => ("this view".to_owned(), derived.iter().map(|(name, _)| name.as_str()).collect()),
            None => (format!("`{}`", schema.name), schema.declared().map(|(_, field)| field.name.as_str()).collect()),
        };
        suggest(
            Diagnostic::error(format!("{owner} has no field `{}`", name.text), name.span),
            name,
            known.into_iter().chain(others),
        )
    }

    /// `*`: the fields of one stream, or in a join each stream's event.
    pub(super) fn all_streams(&mut self, span: Span) -> Vec<Selected> {
        let streams = self.scope.streams.last().cloned().unwrap_or_default();
        let named = |text: String| Name { text, span };
        match &streams[..] {
            [Stream { derived: Some(derived), .. }] => {
                derived.iter().map(|(text, meaning)| (named(text.clone()), *meaning)).collect()
            }
            [only] if self.query.sources == 1 => self.all_fields(only.event, span),
            _ => {
                let name = |stream: &Stream| {
                    named(stream.alias.clone().unwrap_or_else(|| format!("stream_{}", stream.position)))
                };
                streams.iter().map(|stream| (name(stream), Meaning::Event(stream.event))).collect()
            }
        }
    }
}

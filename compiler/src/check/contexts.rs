//! `partition by` contexts. Each statement in one keeps its own partitions, so it depends on no other.
//!
//! A filter on one of the context's streams also gets the context's tests. In a pattern it also gets a test of the
//! partition's key, which then becomes the key that its partial matches are found by.

use followby_kernel::tables::{Input, OpKind};

use super::names::{Meaning, View, suggest};
use super::query::Turn;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::query::Context;
use crate::rule::{Filter, Pattern, PatternKind, Source};
use crate::syntax::ast::{self, ContextDeclaration, ContextEnd, Expr, ExprKind, Name};
use crate::term::{BOOL, INT, Kind, LONG, TagId, Term};

pub struct ContextScope {
    declaration: ContextDeclaration,
    /// Each stream's filter and key.
    streams: Vec<(Filter, Vec<Term>)>,
    tag: TagId,
    /// The parts of the partition's key, and its number, as the tag has them.
    keys: Vec<Term>,
    id: Term,
    /// A pattern is being checked, so a filter can read the tag.
    is_in_pattern: bool,
}

impl Pattern {
    pub(super) fn filters_mut(&mut self, visit: &mut impl FnMut(&mut Filter)) {
        match &mut self.kind {
            PatternKind::Filter { filter, .. } => visit(filter),
            PatternKind::Interval(_) | PatternKind::At { .. } => {}
            PatternKind::Sequence { steps: parts, .. } | PatternKind::Or(parts) | PatternKind::And(parts) => {
                parts.iter_mut().for_each(|part| part.filters_mut(visit));
            }
            PatternKind::Not(inner)
            | PatternKind::Every { inner, .. }
            | PatternKind::Within { inner, .. }
            | PatternKind::While { inner, .. } => {
                inner.filters_mut(visit);
            }
            PatternKind::Repeat { inner, until, .. } => {
                [Some(inner), until.as_mut()].into_iter().flatten().for_each(|it| it.filters_mut(visit))
            }
        }
    }
}

impl Checker<'_> {
    pub(super) fn declare_context(&mut self, declaration: &ContextDeclaration) -> Checked<()> {
        let name = &declaration.name;
        if self.catalog.contexts.insert(name.text.clone(), declaration.clone()).is_some() {
            return Err(Diagnostic::error(format!("the context `{}` is declared twice", name.text), name.span));
        }
        // Its faults are reported here, and not at each statement that uses it.
        let checked = self.enter_context(name).and_then(|()| self.finish_context());
        checked.inspect_err(|_| _ = self.catalog.contexts.remove(&name.text))
    }

    pub(super) fn enter_context(&mut self, name: &Name) -> Checked<()> {
        let Some(declaration) = self.catalog.contexts.get(&name.text).cloned() else {
            let mut known: Vec<&str> = self.catalog.contexts.keys().map(String::as_str).collect();
            known.sort_unstable();
            return Err(suggest(
                Diagnostic::error(format!("there is no context `{}`", name.text), name.span),
                name,
                known,
            ));
        };
        let mut streams: Vec<(Filter, Vec<Term>)> = Vec::new();
        for stream in &declaration.streams {
            let filter = self.filter(&stream.filter, stream.alias.as_ref())?;
            self.scope.enter_event(filter.event_type, stream.alias.as_ref());
            let keys = stream.keys.iter().map(|key| self.value(key)).collect::<Checked<Vec<_>>>()?;
            self.scope.event = None;
            let types = |keys: &[Term]| keys.iter().map(|&key| self.terms.ty(key)).collect::<Vec<_>>();
            if streams.first().is_some_and(|(_, first)| types(first) != types(&keys)) {
                return Err(Diagnostic::error(
                    "the keys of this stream differ from the first one's, in number or in type",
                    filter.span,
                ));
            }
            let is_related = |(known, _): &(Filter, _)| {
                self.catalog.is_a(known.event_type, filter.event_type)
                    || self.catalog.is_a(filter.event_type, known.event_type)
            };
            if streams.iter().any(is_related) {
                return Err(Diagnostic::error("the context already has a key for events of this type", filter.span));
            }
            streams.push((filter, keys));
        }
        let tag = self.scope.add_tag("#context", streams[0].0.event_type);
        let types: Vec<_> = streams[0].1.iter().map(|&key| (self.terms.ty(key), self.terms.is_counted(key))).collect();
        let parts: Vec<_> =
            types.into_iter().chain([(INT, false)]).map(|(ty, counted)| (self.registers.loaded(counted), ty)).collect();
        let tagged = |&(load, ty): &(followby_kernel::tables::Load, _)| {
            let value = self.terms.add(Kind::Register(load.reg), ty);
            self.terms.add(Kind::Tagged { tag, value }, ty)
        };
        let (mut keys, mut loads): (Vec<Term>, Vec<_>) =
            (parts.iter().map(tagged).collect(), parts.iter().map(|(load, _)| *load).collect());
        let (id, id_load) = keys.pop().zip(loads.pop()).expect("the number is there");
        self.query.context = Some(Context { keys: loads, id: id_load.reg, reads_id: false });
        self.draft.context = Some(ContextScope { declaration, streams, tag, keys, id, is_in_pattern: false });
        Ok(())
    }

    /// Adds the rules that open the partitions and close them.
    pub(super) fn finish_context(&mut self) -> Checked<()> {
        let Some(context) = &self.draft.context else { return Ok(()) };
        let (streams, declaration) = (context.streams.clone(), context.declaration.clone());
        let is_early = self.query.feeders.iter().any(|feeder| feeder.is_held);
        for (filter, key) in streams.iter().cloned() {
            self.add_feeder(Turn::Open, Source::Stream(filter), Input::Open { is_early }, key);
        }
        let (pattern, mut turn) = match declaration.end {
            None => return Ok(()),
            Some(ContextEnd::After(period)) => {
                let span = period.span;
                (ast::Pattern::new(ast::PatternKind::Interval(period), span), Turn::CloseFirst)
            }
            Some(ContextEnd::By(pattern)) => (pattern, Turn::CloseLast),
        };
        let own_tags = std::mem::take(&mut self.scope.tag_ids);
        let alias = match &declaration.streams[..] {
            [only] => only.alias.as_ref().map(|alias| self.scope.add_tag(&alias.text, streams[0].0.event_type)),
            _ => None,
        };
        let checked = self.apart(|checker| {
            alias.into_iter().for_each(|tag| checker.scope.views[tag as usize] = Some(View { depth: 0, bound: true }));
            checker.in_partition(|checker| checker.pattern(&pattern))
        });
        self.scope.tag_ids = own_tags;
        let mut pattern = checked?;
        // As in Esper, statements don't see an event that ends a partition if it is of the type that opens them.
        pattern.filters_mut(&mut |filter| {
            turn = if filter.event_type == streams[0].0.event_type { Turn::CloseFirst } else { turn }
        });
        let mut source = Source::Pattern { pattern, suppress: false, discard: false, partition: None };
        let key = self.hold_in_partition(&mut source).unwrap_or_default();
        if let Source::Pattern { partition: Some(tags), .. } = &mut source {
            tags.extend(alias);
        }
        self.add_feeder(turn, source, Input::Close, key);
        Ok(())
    }

    pub(super) fn in_partition<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.draft.context.iter_mut().for_each(|context| context.is_in_pattern = true);
        let checked = check(self);
        self.draft.context.iter_mut().for_each(|context| context.is_in_pattern = false);
        checked
    }

    /// Adds the context's tests to a filter on one of its streams, and gives the event's key.
    pub(super) fn partition_key(&self, filter: &mut Filter) -> Option<Vec<Term>> {
        let streams = &self.draft.context.as_ref()?.streams;
        let (own, key) = streams.iter().find(|(own, _)| self.catalog.is_a(filter.event_type, own.event_type))?;
        filter.tests.extend(&own.tests);
        Some(key.clone())
    }

    /// A word that is equal for equal keys, nulls too, and never null.
    fn key_word(&mut self, parts: &[Term]) -> Term {
        let zero = self.terms.whole(0, LONG);
        parts.iter().fold(zero, |hash, &part| {
            let part = if self.terms.is_counted(part) { self.terms.unary(OpKind::TextHash, part, LONG) } else { part };
            let part = self.terms.op(OpKind::Coalesce, part, zero, LONG);
            self.terms.op(OpKind::Mix, hash, part, LONG)
        })
    }

    /// Makes a pattern run once in each partition, and gives the partition's key as its matches have it.
    pub(super) fn hold_in_partition(&mut self, source: &mut Source) -> Option<Vec<Term>> {
        let (Source::Pattern { pattern, partition, .. }, Some(context)) = (source, &self.draft.context) else {
            return None;
        };
        let (tag, keys) = (context.tag, context.keys.clone());
        let own_word = self.key_word(&keys);
        pattern.filters_mut(&mut |filter| {
            if let Some(key) = self.partition_key(filter) {
                let word = self.key_word(&key);
                filter.tests.push(self.terms.op(OpKind::Equal, word, own_word, BOOL));
                filter
                    .tests
                    .extend(key.iter().zip(&keys).map(|(&part, &own)| self.terms.op(OpKind::Is, part, own, BOOL)));
            }
        });
        *partition = Some(vec![tag]);
        Some(keys)
    }

    /// `context.key1`, `context.id` or `context.name`, if that is what this is.
    pub(super) fn context_property(&mut self, base: &Expr, name: &Name) -> Option<Checked<Meaning>> {
        let ExprKind::Name(Name { text, .. }) = &base.kind else { return None };
        let context = self.draft.context.as_ref().filter(|_| text == "context")?;
        let part = name.text.strip_prefix("key").and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        let term = match (name.text.as_str(), part.filter(|&part| part < context.keys.len())) {
            ("name", _) => return Some(Ok(Meaning::Value(self.terms.text(&context.declaration.name.text.clone())))),
            ("id", _) => {
                self.query.context.iter_mut().for_each(|context| context.reads_id = true);
                context.id
            }
            (_, Some(part)) => context.keys[part],
            (text, _)
                if matches!(text, "startTime" | "endTime" | "label")
                    || context.declaration.streams.iter().flat_map(|it| &it.alias).any(|alias| alias.text == text) =>
            {
                return Some(Err(Diagnostic::unsupported(&format!("`context.{text}`"), base.span.to(name.span))));
            }
            _ => {
                let known = ["id", "name"]
                    .map(String::from)
                    .into_iter()
                    .chain((1..=context.keys.len()).map(|part| format!("key{part}")));
                let (known, error) = (
                    known.collect::<Vec<_>>(),
                    Diagnostic::error(format!("the context has no property `{}`", name.text), name.span),
                );
                return Some(Err(suggest(error, name, known.iter().map(String::as_str))));
            }
        };
        if self.draft.has_sources || context.is_in_pattern && self.scope.streams.is_empty() {
            return Some(Ok(Meaning::Value(term)));
        }
        // A stream's filter is tested before its event has a partition.
        let mut filter = Filter {
            event_type: self.scope.event.as_ref().map_or(u32::MAX, |event| event.0),
            tests: Vec::new(),
            span: name.span,
        };
        let key = self.partition_key(&mut filter).zip(part).map(|(key, part)| Meaning::Value(key[part]));
        Some(key.ok_or_else(|| {
            Diagnostic::unsupported("this property of a context in a filter or a window", base.span.to(name.span))
                .help("move the test to `where`")
        }))
    }
}

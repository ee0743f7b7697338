//! What names mean: fields, tags, lists, lambda parameters, measures and variables.

use std::collections::HashMap;

use followby_kernel::tables::{OpKind, Reg};

use super::properties::Items;
use super::{Checked, Checker, java};
use crate::diagnostic::{Diagnostic, closest};
use crate::rule::{Bound, Tag};
use crate::syntax::ast::{Expr, ExprKind, Name, Span};
use crate::term::{INT, Kind, LONG, TagId, Term, Ty};

/// What an expression stands for.
#[derive(Clone, Copy)]
pub enum Meaning {
    Value(Term),
    Event(Event),
    List { tag: TagId, list: Term },
    Array { array: Term, items: Items },
}

#[derive(Clone, Copy)]
pub struct Event {
    pub event_type: u32,
    pub holder: Holder,
    /// Where its fields start among those of the holder's event. It is zero unless the event is nested in that one.
    pub offset: u32,
}

impl Event {
    pub fn whole(event_type: u32, holder: Holder) -> Self {
        Self { event_type, holder, offset: 0 }
    }
}

#[derive(Clone, Copy)]
pub enum Holder {
    Current,
    Tag(TagId),
    Element {
        tag: TagId,
        element: Term,
    },
    /// One of `Scope::made`.
    Made(usize),
    /// An element of an array: the map of its fields.
    Packed(Term),
    /// A tag that can't have been bound yet.
    Nothing,
}

/// How a tag looks from the place being checked.
#[derive(Clone, Copy)]
pub struct View {
    pub depth: u32,
    pub bound: bool,
}

/// Where in a `match_recognize` the checker is.
#[derive(Default)]
pub enum Clause {
    #[default]
    Other,
    /// With the registers of each field's earlier values.
    Define(Vec<(Term, Vec<Reg>)>),
    Measures,
    /// Inside an aggregate, `B.x` is a field of this element of the list that the aggregate runs over.
    Aggregate {
        element: Term,
        over: Option<(TagId, Term)>,
    },
}

#[derive(Default)]
pub struct Scope {
    pub tags: Vec<Tag>,
    pub tag_ids: HashMap<String, TagId>,
    /// For each tag. One that isn't in view yet has none.
    pub views: Vec<Option<View>>,
    /// The current event's type, and its tag or alias.
    pub event: Option<(u32, Option<String>)>,
    /// The tag of each filter so far, in the order of writing.
    pub written: Vec<TagId>,
    pub pattern_aliases: Vec<String>,
    /// Events that are only values: whether each is there, and then its fields.
    pub made: Vec<Vec<Term>>,
    /// The streams of the query, and then those of each subquery that is open.
    pub streams: Vec<Vec<super::streams::Stream>>,
    /// Measures and lambda parameters, innermost last.
    pub named: Vec<(String, Meaning)>,
    /// How many lambdas are open.
    pub lambdas: usize,
    pub clause: Clause,
    /// Where each expression so far stands in the text.
    pub places: Vec<(Term, Span)>,
    pub tests: Vec<crate::causes::WrittenTest>,
    /// A filter with no tag gets a hidden one.
    pub tags_all: bool,
}

impl Scope {
    pub fn enter_event(&mut self, event_type: u32, alias: Option<&Name>) {
        self.event = Some((event_type, alias.map(|alias| alias.text.clone())));
    }

    pub fn add_tag(&mut self, name: &str, event_type: u32) -> TagId {
        *self.tag_ids.entry(name.to_owned()).or_insert_with(|| {
            self.tags.push(Tag { name: name.to_owned(), event_type, bindings: 0 });
            self.views.push(None);
            self.tags.len() as TagId - 1
        })
    }

    /// Brings tags into view, and gives what `restore` needs.
    pub fn bind(&mut self, binds: &[Bound]) -> Vec<(TagId, Option<View>)> {
        binds.iter().map(|&(tag, depth)| (tag, self.views[tag as usize].replace(View { depth, bound: true }))).collect()
    }

    pub fn restore(&mut self, views: Vec<(TagId, Option<View>)>) {
        views.into_iter().rev().for_each(|(tag, view)| self.views[tag as usize] = view);
    }

    /// Makes lists of the tags written from `first` on. Those under a `not` are bound by no match, but are lists too.
    pub fn repeat_written(&mut self, first: usize) {
        for &tag in self.written[first..].iter().collect::<std::collections::BTreeSet<_>>() {
            self.views[tag as usize].iter_mut().filter(|view| !view.bound).for_each(|view| view.depth += 1);
        }
    }

    /// Lets what is written later name these tags, which are null to it unless they were bound before.
    pub fn mention(&mut self, binds: &[Bound]) {
        for &(tag, depth) in binds {
            let view = &mut self.views[tag as usize];
            *view = view.filter(|view| view.bound).or(Some(View { depth, bound: false }));
        }
    }
}

/// A name as a rule must write it.
pub fn spelling(name: &str) -> String {
    if crate::syntax::is_plain_name(name) { name.to_owned() } else { format!("`{name}`") }
}

/// Adds the nearest of the names that would do, or else lists some of them.
pub fn suggest<'a>(error: Diagnostic, name: &Name, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    const LISTED_MAX: usize = 12;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    match closest(&name.text, candidates.iter().copied()) {
        Some(near) => error.label(format!("did you mean `{near}`?")).fix(name.span, spelling(near)),
        None if candidates.is_empty() => error,
        None => {
            let listed: Vec<String> = candidates.iter().take(LISTED_MAX).map(|name| format!("`{name}`")).collect();
            error.help(format!(
                "the choices are {}{}",
                listed.join(", "),
                if candidates.len() > LISTED_MAX { ", ..." } else { "" }
            ))
        }
    }
}

impl Checker<'_> {
    pub(super) fn meaning(&mut self, expr: &Expr) -> Checked<Meaning> {
        match &expr.kind {
            ExprKind::Name(name) => self.name(name),
            ExprKind::Member { base, name } => self.member(base, name),
            ExprKind::Index { base, index } => self.base(base).and_then(|owner| self.index_of(owner, base, index)),
            ExprKind::Dynamic(inner) => self.dynamic(inner),
            ExprKind::Subquery(select) => self.scalar_subquery(select),
            ExprKind::Call { base, name, args } => self.call(base.as_deref(), name, args, expr.span),
            _ => self.operation(expr).map(Meaning::Value),
        }
    }

    pub(super) fn tag_meaning(&mut self, tag: TagId) -> Option<Meaning> {
        let View { depth, bound } = self.scope.views[tag as usize]?;
        let event_type = self.scope.tags[tag as usize].event_type;
        Some(match depth {
            0 => Meaning::Event(Event::whole(event_type, if bound { Holder::Tag(tag) } else { Holder::Nothing })),
            _ => Meaning::List {
                tag,
                list: self.terms.add(if bound { Kind::List { tag, depth } } else { Kind::Null }, Ty::List),
            },
        })
    }

    /// A name that stands for an event or a list, or that hides any field.
    pub(super) fn owner(&mut self, name: &str) -> Option<Meaning> {
        if let Some((_, meaning)) = self.scope.named.iter().rfind(|(known, _)| known == name) {
            return Some(*meaning);
        }
        match &self.scope.event {
            Some((event_type, Some(alias))) if alias == name => {
                Some(Meaning::Event(Event::whole(*event_type, Holder::Current)))
            }
            _ => self.stream_named(name).or_else(|| self.tag_meaning(*self.scope.tag_ids.get(name)?)),
        }
    }

    pub(super) fn current_event(&self) -> Option<Event> {
        self.scope.event.as_ref().map(|(event_type, _)| Event::whole(*event_type, Holder::Current))
    }

    pub(super) fn name(&mut self, name: &Name) -> Checked<Meaning> {
        let is_parameter = self.scope.named.iter().any(|(known, _)| *known == name.text);
        if let Some(event) = self.current_event().filter(|_| !is_parameter)
            && let Some(field) = self.catalog.schema(event.event_type).field(&name.text)
        {
            return Ok(self.property(event, field));
        }
        if !is_parameter && let Some(field) = self.stream_field(name)? {
            return Ok(field);
        }
        let found = self.owner(&name.text).or_else(|| self.catalog.variable(&name.text).map(Meaning::Value));
        let event = self.current_event().filter(|event| self.catalog.schema(event.event_type).name == name.text);
        found
            .or_else(|| self.clock(&name.text).map(Meaning::Value))
            .or(event.map(Meaning::Event))
            .ok_or_else(|| self.unknown(name))
    }

    pub(super) fn clock(&mut self, name: &str) -> Option<Term> {
        let readings = [("current_timestamp", OpKind::NowMillis), ("current_nanos", OpKind::NowNanos)];
        let (_, reading) = readings.into_iter().find(|(known, _)| name.eq_ignore_ascii_case(known))?;
        Some(self.terms.add(Kind::Reading(reading), LONG))
    }

    fn unknown(&self, name: &Name) -> Diagnostic {
        let text = &name.text;
        if self.scope.tag_ids.contains_key(text) {
            let error = Diagnostic::error(format!("`{text}` can't be read here"), name.span);
            return error.help(
                "a test sees what is written before it, and a `select` after `match_recognize` sees the measures",
            );
        }
        if let Some(refusal) = self.store_as_value(name) {
            return refusal;
        }
        if self.scope.pattern_aliases.contains(text) {
            return Diagnostic::unsupported("a whole match as one value", name.span)
                .help(format!("`{text}.*` gives a column for each tag"));
        }
        let in_view =
            || self.scope.tags.iter().zip(&self.scope.views).filter(|(_, view)| view.is_some()).map(|(tag, _)| tag);
        let others =
            in_view().map(|tag| tag.name.as_str()).chain(self.scope.named.iter().map(|(name, _)| name.as_str()));
        let others = others.chain(self.catalog.variable_names());
        if let Some((event_type, alias)) = &self.scope.event {
            let schema = self.catalog.schema(*event_type);
            let error = Diagnostic::error(format!("`{}` has no field `{text}`", schema.name), name.span);
            return suggest(
                error,
                name,
                schema.fields.iter().map(|field| field.name.as_str()).chain(alias.as_deref()).chain(others),
            );
        }
        if let Some([only]) = self.scope.streams.last().map(Vec::as_slice) {
            return self.unknown_in(only, name, others);
        }
        match in_view().find(|tag| self.catalog.schema(tag.event_type).field(text).is_some()) {
            Some(tag) => Diagnostic::error(format!("`{text}` needs a tag, to say whose field it is"), name.span)
                .fix(name.span, format!("{}.{}", spelling(&tag.name), spelling(text))),
            None => suggest(Diagnostic::error(format!("nothing is named `{text}` here"), name.span), name, others),
        }
    }

    /// The meaning of what stands before a dot, where a tag goes before a field of the same name.
    pub(super) fn base(&mut self, base: &Expr) -> Checked<Meaning> {
        let ExprKind::Name(name) = &base.kind else { return self.meaning(base) };
        if let Some(meaning) = self.owner(&name.text) {
            return Ok(meaning);
        }
        let is_known = self.scope.tag_ids.contains_key(&name.text) || self.store_as_value(name).is_some();
        self.name(name).map_err(|error| {
            if is_known {
                return error;
            }
            let tags = self.scope.tags.iter().map(|tag| tag.name.as_str());
            let aliases = self.scope.streams.iter().flatten().filter_map(|stream| stream.alias.as_deref());
            let tags = tags.filter(|tag| !tag.starts_with('#')).chain(aliases);
            let own = self.scope.event.as_ref().and_then(|(_, alias)| alias.as_deref());
            let error = Diagnostic::error(format!("no tag `{}` is bound before this place", name.text), name.span);
            suggest(error, name, tags.chain(own))
        })
    }

    /// The Java class before a dot, unless the rule gives the name a meaning of its own.
    pub(super) fn class<'e>(&mut self, base: &'e Expr) -> Option<&'e str> {
        java::class(base).filter(|class| {
            let is_type =
                self.current_event().is_some_and(|event| self.catalog.schema(event.event_type).name == *class);
            !is_type && self.owner(class).is_none()
        })
    }

    fn member(&mut self, base: &Expr, name: &Name) -> Checked<Meaning> {
        if matches!(&base.kind, ExprKind::Name(base) if self.scope.pattern_aliases.contains(&base.text) || self.is_derived_alias(&base.text))
        {
            return self.name(name);
        }
        if let Some(found) = self.context_property(base, name).or_else(|| self.table_column(base, name)) {
            return found;
        }
        if let Some(class) = self.class(base) {
            let span = base.span.to(name.span);
            let kind = java::constant(base, name)
                .ok_or_else(|| Diagnostic::unsupported(&format!("`{class}.{}`", name.text), span))?;
            return self.meaning(&Expr { kind, span });
        }
        let owner = self.base(base)?;
        self.member_of(owner, base, name, false)
    }

    pub(super) fn aggregated_element(&mut self, tag: TagId, list: Term, base: &Expr) -> Checked<Event> {
        let text = base.span.text(self.source);
        let Clause::Aggregate { element, over } = &mut self.scope.clause else {
            let error = Diagnostic::error(format!("`{text}` is a list of events, so say which one"), base.span);
            return Err(error
                .help(format!("`{text}[0]` is the first, and `{text}.lastOf()` the last"))
                .fix(base.span, format!("{text}[0]")));
        };
        if over.get_or_insert((tag, list)).0 != tag {
            return Err(Diagnostic::error(
                "an aggregate runs over one repeated variable, and this is a second",
                base.span,
            ));
        }
        let element = *element;
        Ok(self.element_of(tag, element))
    }

    pub(super) fn element_of(&self, tag: TagId, element: Term) -> Event {
        let holder = if self.terms.is_null(element) { Holder::Nothing } else { Holder::Element { tag, element } };
        Event::whole(self.scope.tags[tag as usize].event_type, holder)
    }

    /// `value`, which reads the current event, as it is for this one.
    pub(super) fn of_event(&mut self, event: Event, value: Term) -> Term {
        let ty = self.terms.ty(value);
        match event.holder {
            Holder::Current => value,
            Holder::Tag(tag) => self.terms.add(Kind::Tagged { tag, value }, ty),
            Holder::Element { tag, element } => self.terms.add(Kind::Item { tag, element, value }, ty),
            Holder::Made(made) => {
                let values = &self.scope.made[made];
                self.terms.substitute(value, &mut HashMap::new(), |terms, part| match *terms.kind(part) {
                    Kind::Field(field) => Some(values[1 + field as usize]),
                    Kind::Word(1) if part == value => Some(values[0]),
                    Kind::Reading(_) => Some(terms.null(terms.ty(part))),
                    _ => None,
                })
            }
            Holder::Nothing | Holder::Packed(_) => self.terms.null(ty),
        }
    }

    pub(super) fn field(&mut self, event: Event, field: usize) -> Term {
        if let Holder::Packed(map) = event.holder {
            return self.packed_field(map, event.event_type, field);
        }
        let ty = Ty::Value(self.catalog.schema(event.event_type).fields[field].ty);
        let value = self.terms.add(Kind::Field(event.offset + field as u32), ty);
        self.of_event(event, value)
    }

    pub(super) fn fields(&mut self, event: Event) -> Vec<Term> {
        (0..self.catalog.schema(event.event_type).fields.len()).map(|field| self.field(event, field)).collect()
    }

    /// A term that is null where there is no event or list.
    pub(super) fn presence(&mut self, meaning: Meaning) -> Term {
        match meaning {
            Meaning::Value(term) | Meaning::Array { array: term, .. } => term,
            Meaning::List { list, .. } => self.terms.unary(OpKind::ListLen, list, INT),
            Meaning::Event(event) => self.event_presence(event),
        }
    }
}

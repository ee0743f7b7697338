//! `create table` and `create window`. Each declares an event type, whose events are the rows that it is given.

use followby_kernel::tables::{Effect, Input};

use super::names::{Event, Holder, suggest};
use super::query::Turn;
use super::streams::Stream;
use super::{Body, Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::query::{Rows, Store, View, Window};
use crate::rule::{Filter, Source};
use crate::syntax::ast::{Name, SchemaDeclaration, Select, SelectItem, StoreDeclaration, StoreFields};
use crate::term::Kind;

#[derive(Clone)]
pub struct Declared {
    /// Its query.
    pub rule: u32,
    pub is_table: bool,
    pub is_batched: bool,
    pub primary_key: Vec<u32>,
}

impl Checker<'_> {
    pub(super) fn store_named(&mut self, name: &Name) -> Checked<u32> {
        let event_type = self.catalog.event_type(name)?;
        let error = || {
            Diagnostic::error(
                format!("`{}` is a stream, and a table or a named window is needed here", name.text),
                name.span,
            )
        };
        self.catalog.stores.contains_key(&event_type).then_some(event_type).ok_or_else(error)
    }

    /// Where the name is a store's, and no source of the statement.
    pub(super) fn store_as_value(&self, name: &Name) -> Option<Diagnostic> {
        let is_named = |&ty: &u32| self.catalog.schema(ty).name == name.text;
        let is_source = self.scope.tags.iter().any(|tag| is_named(&tag.event_type));
        (!is_source && self.catalog.stores.keys().any(is_named)).then(|| {
            Diagnostic::unsupported("a table or a named window as a value", name.span)
                .help("read it with a subquery, or read a table's column as `Table[key].column`")
        })
    }

    /// Each statement builds the indexes that it needs, so a declared one is only checked.
    pub(super) fn check_index(&mut self, store: &Name, columns: &[Name]) -> Checked<()> {
        let event_type = self.store_named(store)?;
        let schema = self.catalog.schema(event_type);
        let Some(column) = columns.iter().find(|column| schema.field(&column.text).is_none()) else { return Ok(()) };
        let error = Diagnostic::error(format!("`{}` has no field `{}`", schema.name, column.text), column.span);
        Err(suggest(error, column, schema.fields.iter().map(|field| field.name.as_str())))
    }

    fn store_type(&mut self, StoreDeclaration { name, fields, .. }: &StoreDeclaration) -> Checked<u32> {
        if self.catalog.type_ids.contains_key(&name.text) {
            return Err(Diagnostic::error(
                format!("the name `{}` is already taken by an event type", name.text),
                name.span,
            ));
        }
        let (items, model) = match fields {
            StoreFields::Selected(items, model) => (items.clone(), self.catalog.event_type(model)?),
            StoreFields::Listed(fields) => {
                let (name, fields, [inherits, copies]) = (name.clone(), fields.clone(), Default::default());
                return self.catalog.declare_type(&SchemaDeclaration {
                    name,
                    fields,
                    inherits,
                    copies,
                    start: None,
                    end: None,
                    caused_by: Vec::new(),
                });
            }
        };
        let timestamps = self.catalog.timestamps(model).filter(|_| matches!(items[..], [SelectItem::All(_)]));
        self.scope.enter_event(model, None);
        let selected = self.selected(&Select { items, ..Select::default() })?;
        self.scope.event = None;
        let event_type = self.catalog.add_checked_type(name, self.schema_of(name, &selected))?;
        self.catalog.lineages.insert(event_type, super::schemas::Lineage { parent: None, timestamps });
        Ok(event_type)
    }

    pub(super) fn declare_store(&mut self, declaration: &StoreDeclaration, prints: bool) -> Checked<Body> {
        let (event_type, span) = (self.store_type(declaration)?, declaration.name.span);
        let (is_table, schema) = (declaration.windows.is_empty(), self.catalog.schema(event_type));
        let primary_key: Vec<u32> =
            declaration.primary_key.iter().filter_map(|name| schema.field(&name.text)).map(|it| it as u32).collect();
        self.catalog.stores.insert(
            event_type,
            Declared { rule: self.first_rule + 1, is_table, is_batched: false, primary_key: primary_key.clone() },
        );

        (self.query.sources, self.query.is_shared, self.draft.is_query) = (1, true, true);
        self.query.views.push(View { span, ..View::default() });
        let event = Event::whole(event_type, Holder::Tag(self.view_tag(0, event_type)));
        let mut columns = self.fields(event);
        self.add_feeder(
            Turn::Source,
            Source::Stream(Filter { event_type, tests: Vec::new(), span }),
            Input::Row { view: 0, has_key: false },
            Vec::new(),
        );
        self.scope.streams.push(vec![Stream { alias: None, event, derived: None, position: 0 }]);
        if is_table {
            let keys = primary_key.iter().map(|&field| columns[field as usize]).collect();
            self.query.views[0].rows = Rows::Own(Store {
                keeps_rows: true,
                windows: vec![Window::FirstUnique { keys, is_primary: true }],
                ..Store::default()
            });
        } else {
            self.windows(0, &declaration.windows, false)?;
        }
        // Other statements make its rows, and know only its fields.
        let store = self.query.views[0].store().filter(|store| store.keeps_rows);
        let store =
            store.ok_or_else(|| Diagnostic::error("a named window needs a data window, such as `#keepall`", span))?;
        if store.columns().any(|term| !matches!(self.terms.kind(term), Kind::Tagged { .. }) || !columns.contains(&term))
        {
            return Err(Diagnostic::unsupported("a computed key or time in the window of a named window", span)
                .help("make it a field"));
        }
        self.catalog.stores.entry(event_type).and_modify(|declared| declared.is_batched = store.batching.is_some());
        columns.push(self.event_presence(event));
        (self.query.views[0].columns, self.query.select.shows) = (columns, [prints && !is_table; 2]);
        let columns =
            self.all_fields(event, span).into_iter().map(|(name, meaning)| (name.text, self.column(meaning))).collect();
        Ok(Body {
            source: Source::Query(Box::new(std::mem::take(&mut self.query))),
            test: None,
            columns,
            effect: Effect::None,
        })
    }
}

//! `insert into`: the row is the new event, with all the stream's fields, and nulls for those not selected.

use followby_kernel::limits::FIELDS_MAX;
use followby_kernel::tables::{Effect, Input};
use followby_kernel::{Contents, Schema, Type};

use super::columns::Selected;
use super::names::{Event, Holder, Meaning, suggest};
use super::properties::Items;
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::rule::Column;
use crate::syntax::ast::Name;
use crate::term::{Kind, OBJECT, Ty};

impl Checker<'_> {
    pub(super) fn insert(&mut self, stream: &Name, selected: &[Selected]) -> Checked<(Vec<(String, Column)>, Effect)> {
        let selected: &[Selected] =
            &selected.iter().map(|(name, meaning)| (name.clone(), self.packed(*meaning))).collect::<Vec<_>>();
        let event_type = match self.catalog.find_type(&stream.text) {
            Some(known) => known,
            None => self.catalog.add_checked_type(stream, self.schema_of(stream, selected))?,
        };
        let schema = self.catalog.schema(event_type).clone();
        // As in Esper, a lone event of the stream's own type is the new event.
        let unpacked = match selected {
            &[(ref name, Meaning::Event(event))]
                if schema.field(&name.text).is_none() && self.catalog.is_a(event.event_type, event_type) =>
            {
                Some(self.all_fields(Event { event_type, ..event }, name.span))
            }
            _ => None,
        };
        let mut columns: Vec<Option<Column>> = schema.fields.iter().map(|_| None).collect();
        for (name, meaning) in unpacked.as_deref().unwrap_or(selected) {
            let Some(field) = schema.field(&name.text) else {
                let error = Diagnostic::error(format!("`{}` has no field `{}`", schema.name, name.text), name.span);
                return Err(suggest(error, name, schema.declared().map(|(_, field)| field.name.as_str())));
            };
            if schema.fields[field].name.contains('.') && schema.declared().all(|(at, _)| at != field) {
                return Err(Diagnostic::unsupported("inserting one field of a nested event", name.span));
            }
            columns[field] = Some(self.inserted(&schema, field, *meaning, name)?);
        }
        let columns = schema.declared().map(|(at, field)| {
            let column = columns[at].take().unwrap_or_else(|| match (&field.contents, self.catalog.type_in(field)) {
                (Contents::Event { .. }, Some(nested)) => {
                    self.column(Meaning::Event(Event::whole(nested, Holder::Nothing)))
                }
                _ => Column::Value(self.terms.null(Ty::Value(field.ty)), field.ty),
            });
            (field.name.clone(), column)
        });
        let columns = columns.collect();
        Ok(match self.catalog.stores.get(&event_type) {
            Some(store) if store.is_table => {
                (columns, Effect::Feed { query: store.rule, input: Input::Row { view: 0, has_key: false } })
            }
            _ => (columns, Effect::Insert { event_type }),
        })
    }

    /// Makes an array of a repeat's list, and leaves all else as it is.
    pub(super) fn packed(&mut self, meaning: Meaning) -> Meaning {
        let Meaning::List { tag, list } = meaning else { return meaning };
        let event_type = self.scope.tags[tag as usize].event_type;
        let fields = self.fields(Event::whole(event_type, Holder::Current));
        let kind = if self.terms.is_null(list) { Kind::Null } else { Kind::Packed { tag, list, fields } };
        Meaning::Array { array: self.terms.add(kind, OBJECT), items: Items::Events(event_type) }
    }

    /// The type of a stream that has no declaration.
    pub(super) fn schema_of(&self, stream: &Name, selected: &[Selected]) -> Schema {
        let mut schema = Schema::new::<String>(&stream.text, []);
        for (Name { text: name, .. }, meaning) in selected {
            match *meaning {
                _ if schema.fields.len() > FIELDS_MAX => break,
                Meaning::Value(term) => schema.push(name, self.type_of(term), Contents::Value),
                Meaning::Event(event) => schema.push_event(name, self.catalog.schema(event.event_type)),
                Meaning::Array { items, .. } => schema.push(name, Type::Object, self.array_of(items)),
                Meaning::List { .. } => {}
            }
        }
        schema
    }

    fn array_of(&self, items: Items) -> Contents {
        match items {
            Items::Values(ty) => Contents::Array(ty),
            Items::Events(event_type) => Contents::Events { event_type: self.catalog.schema(event_type).name.clone() },
        }
    }

    /// The column that fills a field. A nested event's cells are its fields, in their order.
    pub(super) fn inserted(&mut self, schema: &Schema, field: usize, meaning: Meaning, name: &Name) -> Checked<Column> {
        let field = &schema.fields[field];
        let target = format!("the field `{}` of `{}`", name.text, schema.name);
        let meaning = match (&field.contents, self.catalog.type_in(field), meaning) {
            (Contents::Event { .. }, Some(event_type), Meaning::Event(event))
                if self.catalog.is_a(event.event_type, event_type) =>
            {
                Meaning::Event(Event { event_type, ..event })
            }
            (Contents::Event { .. }, Some(event_type), Meaning::Value(term)) if self.terms.ty(term) == Ty::Null => {
                Meaning::Event(Event::whole(event_type, Holder::Nothing))
            }
            (contents, _, Meaning::Array { items, .. })
                if *contents == self.array_of(items) || (field.ty, contents) == (Type::Object, &Contents::Value) =>
            {
                meaning
            }
            (contents, _, Meaning::Value(term)) if *contents == Contents::Value || field.ty == Type::Object => {
                Meaning::Value(self.assigned(term, Ty::Value(field.ty), &target, name.span)?)
            }
            _ => {
                let message = format!("{target} has the type `{}`, and can't take this", field.type_name());
                return Err(Diagnostic::error(message, name.span));
            }
        };
        Ok(self.column(meaning))
    }
}

//! The `select` list, and `insert into`.

use std::collections::HashSet;

use followby_kernel::Type;
use followby_kernel::limits::FIELDS_MAX;
use followby_kernel::tables::Effect;

use super::headings::heading;
use super::names::{Event, Holder, Meaning};
use super::{Checked, Checker};
use crate::diagnostic::Diagnostic;
use crate::rule::Column;
use crate::syntax::ast::{Expr, ExprKind, InsertInto, Name, Select, SelectItem, Span};
use crate::term::{Term, Ty};

/// A column's name, with the place to blame for it, and its meaning.
pub type Selected = (Name, Meaning);

/// Each field of a selected event or list is a value, so `select *` could otherwise ask for millions.
const ROW_VALUES_MAX: usize = 1 << 17;

impl Checker<'_> {
    pub(super) fn select(&mut self, select: &Select) -> Checked<(Vec<(String, Column)>, Effect)> {
        let selected = self.selected(select)?;
        self.columns(select, selected)
    }

    pub(super) fn selected(&mut self, select: &Select) -> Checked<Vec<Selected>> {
        let mut selected: Vec<Selected> = Vec::new();
        for item in &select.items {
            self.select_item(item, &mut selected)?;
            if let Some((name, _)) = selected.get(FIELDS_MAX) {
                return Err(Diagnostic::error(
                    format!("there are more columns than the limit of {FIELDS_MAX}"),
                    name.span,
                ));
            }
        }
        if let Some(InsertInto { stream, columns, .. }) =
            select.insert_into.as_ref().filter(|insert| !insert.columns.is_empty())
        {
            if columns.len() != selected.len() {
                let counts =
                    format!("`insert into` names {} columns, and the `select` has {}", columns.len(), selected.len());
                return Err(Diagnostic::error(counts, stream.span));
            }
            selected.iter_mut().zip(columns).for_each(|(column, name)| column.0 = name.clone());
        }
        let mut seen = HashSet::from(["@rule", "@time", "@removed"]);
        if let Some((name, _)) = selected.iter().find(|(name, _)| !seen.insert(&name.text)) {
            return Err(Diagnostic::error(format!("a row already has a column `{}`", name.text), name.span)
                .help("give this one another name with `as`"));
        }
        self.check_row_size(&selected).map(|()| selected)
    }

    pub(super) fn columns(
        &mut self,
        select: &Select,
        selected: Vec<Selected>,
    ) -> Checked<(Vec<(String, Column)>, Effect)> {
        match &select.insert_into {
            Some(insert) => self.insert(&insert.stream, &selected),
            None => Ok((
                selected.into_iter().map(|(name, meaning)| (name.text, self.column(meaning))).collect(),
                Effect::None,
            )),
        }
    }

    fn check_row_size(&self, selected: &[Selected]) -> Checked<()> {
        let mut values = 0;
        for (name, meaning) in selected {
            values += match *meaning {
                Meaning::Value(_) | Meaning::Array { .. } => 1,
                Meaning::Event(event) => self.catalog.schema(event.event_type).fields.len(),
                Meaning::List { tag, .. } => self.catalog.schema(self.scope.tags[tag as usize].event_type).fields.len(),
            };
            if values > ROW_VALUES_MAX {
                let message =
                    format!("with its events' fields, this row has more values than the limit of {ROW_VALUES_MAX}");
                return Err(Diagnostic::error(message, name.span).help("select the fields that you need"));
            }
        }
        Ok(())
    }

    fn select_item(&mut self, item: &SelectItem, selected: &mut Vec<Selected>) -> Checked<()> {
        match item {
            SelectItem::All(span) => selected.extend(self.all_streams(*span).into_iter().chain(self.everything(*span))),
            SelectItem::AllOf { tag, .. } if self.scope.pattern_aliases.contains(&tag.text) => {
                selected.extend(self.everything(tag.span))
            }
            SelectItem::AllOf { tag, alias } => {
                match (self.base(&Expr { kind: ExprKind::Name(tag.clone()), span: tag.span })?, alias) {
                    (meaning @ Meaning::Event(_), Some(alias)) => selected.push((alias.clone(), meaning)),
                    (Meaning::Event(event), None) => selected.extend(self.all_fields(event, tag.span)),
                    _ => return Err(Diagnostic::error(format!("`{}` is not an event", tag.text), tag.span)),
                }
            }
            SelectItem::Column { value, alias } => {
                let text = || match &value.kind {
                    ExprKind::Subquery(inner) if let [SelectItem::Column { value, alias }] = &inner.items[..] => {
                        alias.as_ref().map_or_else(|| heading(value, self.source), |alias| alias.text.clone())
                    }
                    _ => heading(value, self.source),
                };
                let name = alias.clone().unwrap_or_else(|| Name { text: text(), span: value.span });
                selected.push((name, self.meaning(value)?));
            }
        }
        Ok(())
    }

    pub(super) fn all_fields(&mut self, event: Event, span: Span) -> Vec<Selected> {
        let declared = self.catalog.schema(event.event_type).declared();
        let names: Vec<(usize, Name)> =
            declared.map(|(at, field)| (at, Name { text: field.name.clone(), span })).collect();
        names.into_iter().map(|(at, name)| (name, self.property(event, at))).collect()
    }

    /// `*`: a stream's fields, the measures, or a pattern's tags with the lists last.
    fn everything(&mut self, span: Span) -> Vec<Selected> {
        if let Some((event_type, _)) = self.scope.event {
            return self.all_fields(Event::whole(event_type, Holder::Current), span);
        }
        let mut tags: Vec<(String, Meaning)> = (0..self.scope.tags.len())
            .filter(|&tag| !self.scope.tags[tag].name.starts_with(crate::causes::HIDDEN))
            .collect::<Vec<_>>()
            .into_iter()
            .filter_map(|tag| Some((self.scope.tags[tag].name.clone(), self.tag_meaning(tag as u32)?)))
            .collect();
        tags.sort_by_key(|(_, meaning)| matches!(meaning, Meaning::List { .. }));
        self.scope.named.iter().cloned().chain(tags).map(|(text, meaning)| (Name { text, span }, meaning)).collect()
    }

    /// A bare null is a column of text.
    pub(super) fn type_of(&self, term: Term) -> Type {
        if let Ty::Value(ty) = self.terms.ty(term) { ty } else { Type::Text }
    }

    pub(super) fn column(&mut self, meaning: Meaning) -> Column {
        match meaning {
            Meaning::Value(term) | Meaning::Array { array: term, .. } => Column::Value(term, self.type_of(term)),
            Meaning::Event(event) => Column::Event {
                event_type: event.event_type,
                present: self.presence(meaning),
                fields: self.fields(event),
            },
            Meaning::List { tag, list } => {
                let event = Event::whole(self.scope.tags[tag as usize].event_type, Holder::Current);
                Column::List { tag, list, fields: self.fields(event) }
            }
        }
    }
}

//! `create schema`: the types of fields, `inherits`, `copyfrom` and timestamps.

use std::collections::HashSet;

use followby_kernel::limits::{EVENT_NESTING_MAX, FIELDS_MAX};
use followby_kernel::{Contents, Field, Schema, Type};

use super::names::suggest;
use super::{Catalog, Checked};
use crate::diagnostic::{Diagnostic, closest};
use crate::syntax::ast::{FieldType, Name, SchemaDeclaration};
use crate::syntax::value_type;

/// The fields that hold an event's start and end, in milliseconds. An event with no duration has one field for both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamps {
    pub start: usize,
    pub end: usize,
}

/// What is known of an event type beside its fields.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Lineage {
    pub parent: Option<u32>,
    pub timestamps: Option<Timestamps>,
}

impl Catalog {
    pub fn parent(&self, event_type: u32) -> Option<u32> {
        self.lineages.get(&event_type)?.parent
    }

    pub fn timestamps(&self, event_type: u32) -> Option<Timestamps> {
        self.lineages.get(&event_type)?.timestamps
    }

    /// Whether the first type is the second, or inherits from it.
    pub fn is_a(&self, event_type: u32, ancestor: u32) -> bool {
        std::iter::successors(Some(event_type), |&ty| self.parent(ty)).any(|ty| ty == ancestor)
    }

    /// The type of the events that a field holds.
    pub(super) fn type_in(&self, field: &Field) -> Option<u32> {
        match &field.contents {
            Contents::Event { event_type, .. } | Contents::Events { event_type } => {
                self.type_ids.get(event_type).copied()
            }
            _ => None,
        }
    }

    /// Adds a type whose fields may hold events.
    pub(super) fn add_checked_type(&mut self, name: &Name, schema: Schema) -> Checked<u32> {
        let error = |problem: String| Err(Diagnostic::error(format!("`{}` {problem}", name.text), name.span));
        if schema.fields.len() > FIELDS_MAX {
            return error(format!("has more fields than the limit of {FIELDS_MAX}"));
        }
        let inner = schema.fields.iter().filter_map(|field| self.type_in(field));
        let depth = inner.map(|ty| 1 + self.depths.get(&ty).unwrap_or(&0)).max().unwrap_or(0);
        if depth > EVENT_NESTING_MAX {
            return error(format!("nests events deeper than the limit of {EVENT_NESTING_MAX}"));
        }
        let mut seen = HashSet::new();
        let repeated = schema.fields.iter().find(|field| !seen.insert(&field.name)).map(|field| field.name.clone());
        let id = self.add_type(schema);
        self.depths.insert(id, depth);
        repeated.map_or(Ok(id), |field| error(format!("has two fields named `{field}`")))
    }

    pub(super) fn declare_type(&mut self, declaration: &SchemaDeclaration) -> Checked<u32> {
        let name = &declaration.name;
        let mut schema = Schema::new::<String>(&name.text, []);
        let lineage = self.fill(&mut schema, declaration);
        if let Some(&known) = self.type_ids.get(&name.text) {
            if lineage? == self.lineages.get(&known).copied().unwrap_or_default() && *self.schema(known) == schema {
                return Ok(known);
            }
            let message = format!("the event type `{}` already exists, with other fields", name.text);
            return Err(
                Diagnostic::error(message, name.span).help("declare each type once, before the statements that use it")
            );
        }
        // A type with a bad field still exists, or every use of it would be another error.
        let added = self.add_checked_type(name, schema);
        let (lineage, id) = (lineage?, added?);
        self.lineages.insert(id, lineage);
        Ok(id)
    }

    /// Goes on past a bad field, and gives the first error.
    fn fill(&mut self, schema: &mut Schema, declaration: &SchemaDeclaration) -> Checked<Lineage> {
        let parent = self.nearest_parent(&declaration.inherits);
        let mut first_error = None;
        if let Ok(Some(parent)) = parent {
            schema.fields = self.schema(parent).fields.clone();
        }
        for source in &declaration.copies {
            let copied = self.event_type(source).map(|ty| self.schema(ty).clone());
            let merged = copied.and_then(|copied| {
                let mut fields = copied.declared().map(|(at, field)| &copied.fields[at..at + field.width()]);
                fields.try_for_each(|fields| merge(schema, usize::MAX, fields, source))
            });
            first_error = first_error.or(merged.err());
        }
        let (taken, mut seen) = (schema.fields.len(), HashSet::new());
        for (name, ty) in &declaration.fields {
            let mut own = Schema::new::<String>("", []);
            let mut outcome = self.add_field(&mut own, name, ty);
            if outcome.is_err() {
                own.push(&name.text, Type::Object, Contents::Value);
            }
            if seen.insert(&name.text) {
                outcome = outcome.and(merge(schema, taken, &own.fields, name));
            } else {
                let message = format!("`{}` has two fields named `{}`", schema.name, name.text);
                outcome = Err(Diagnostic::error(message, name.span));
            }
            first_error = first_error.or(outcome.err());
        }
        let parent = parent?;
        first_error.map_or(Ok(()), Err)?;
        let inherited = parent.and_then(|parent| self.timestamps(parent));
        Ok(Lineage { parent, timestamps: timestamps(schema, declaration, inherited)? })
    }

    /// Of several parents, the one that inherits from all the others.
    fn nearest_parent(&mut self, names: &[Name]) -> Checked<Option<u32>> {
        let parents = names.iter().map(|name| self.event_type(name)).collect::<Checked<Vec<u32>>>()?;
        let Some(&nearest) = parents.iter().max() else { return Ok(None) };
        if parents.iter().all(|&parent| self.is_a(nearest, parent)) {
            return Ok(Some(nearest));
        }
        let span = names[0].span.to(names[names.len() - 1].span);
        Err(Diagnostic::unsupported("inheriting from several unrelated types", span)
            .help("inherit from one, and take the fields of the others with `copyfrom`"))
    }

    fn add_field(&mut self, schema: &mut Schema, name: &Name, ty: &FieldType) -> Checked<()> {
        let is = |spellings: [&str; 2]| spellings.iter().any(|spelling| ty.name.text.eq_ignore_ascii_case(spelling));
        let plain = match value_type(&ty.name) {
            Ok(plain) => plain,
            Err(_) if let Some(nested) = self.find_type(&ty.name.text) => {
                match ty.is_array {
                    true => {
                        schema.push(&name.text, Type::Object, Contents::Events { event_type: ty.name.text.clone() })
                    }
                    false => schema.push_event(&name.text, self.schema(nested)),
                }
                return Ok(());
            }
            Err(_) if is(["map", "java.util.Map"]) && !ty.is_array => {
                schema.push(&name.text, Type::Object, Contents::Map);
                return Ok(());
            }
            Err(_) if is(["map", "java.util.Map"]) || is(["object", "java.lang.Object"]) => Type::Object,
            Err(error) => {
                let known = self.types.iter().map(|schema| schema.name.as_str()).filter(|_| !self.skips_suggestions);
                let near = closest(&ty.name.text, known).filter(|near| near.len() > 2);
                let unknown = Diagnostic::error(format!("`{}` is not a type", ty.name.text), ty.name.span);
                return Err(near.map_or(error, |near| suggest(unknown, &ty.name, [near])));
            }
        };
        match ty.is_array {
            true => schema.push(&name.text, Type::Object, Contents::Array(plain)),
            false => schema.push(&name.text, plain, Contents::Value),
        }
        Ok(())
    }
}

/// Appends one declared field, unless one of the first `taken` is the same.
fn merge(schema: &mut Schema, taken: usize, fields: &[Field], blame: &Name) -> Checked<()> {
    let new = &fields[0];
    match schema.fields.iter().take(taken).find(|known| known.name == new.name) {
        // Past the limit, the type is refused as a whole.
        None if schema.fields.len() <= FIELDS_MAX => schema.fields.extend_from_slice(fields),
        Some(known) if known != new => {
            let (name, known, new) = (&new.name, known.type_name(), new.type_name());
            return Err(Diagnostic::error(
                format!("the field `{name}` can't be both `{known}` and `{new}`"),
                blame.span,
            ));
        }
        _ => {}
    }
    Ok(())
}

fn timestamps(
    schema: &Schema,
    declaration: &SchemaDeclaration,
    inherited: Option<Timestamps>,
) -> Checked<Option<Timestamps>> {
    let position = |name: &Name, inherited: Option<usize>| {
        let Some(field) = schema.field(&name.text) else {
            let error = Diagnostic::error(format!("`{}` has no field `{}`", schema.name, name.text), name.span);
            return Err(suggest(error, name, schema.fields.iter().map(|field| field.name.as_str())));
        };
        if schema.fields[field].ty != Type::Long {
            return Err(Diagnostic::error("a timestamp must be a `long`, of milliseconds", name.span));
        }
        match inherited.filter(|&inherited| inherited != field) {
            Some(other) => {
                let message = format!("`{}` inherits `{}` as this timestamp", schema.name, schema.fields[other].name);
                Err(Diagnostic::error(message, name.span))
            }
            None => Ok(field),
        }
    };
    let (start, end) =
        (inherited.map(|own| own.start), inherited.filter(|own| own.end != own.start).map(|own| own.end));
    let start = declaration.start.as_ref().map(|name| position(name, start)).transpose()?.or(start);
    let end = declaration.end.as_ref().map(|name| position(name, end)).transpose()?.or(end);
    if let (None, Some(name)) = (start, &declaration.end) {
        return Err(Diagnostic::error("`endtimestamp` needs a `starttimestamp`", name.span));
    }
    Ok(start.map(|start| Timestamps { start, end: end.unwrap_or(start) }))
}

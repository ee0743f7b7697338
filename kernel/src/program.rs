//! Compiled rules: immutable, and shared by any number of engines.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crate::error::ImageError;
use crate::image;
use crate::schema::{EventType, Schema, Type};
use crate::tables::{ColumnShape, Rule, Tables};

/// What a column of a row holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnType {
    Value(Type),
    Event(EventType),
    /// The events of a repeat.
    List(EventType),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    pub name: String,
    pub ty: ColumnType,
}

/// A statement that gives rows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleInfo {
    pub name: String,
    /// Whether its rows reach the sink. They do if it has a `@name`, or if no statement has one.
    pub outputs: bool,
    /// Whether it is marked `@never`.
    pub never: bool,
    pub columns: Vec<Column>,
}

impl RuleInfo {
    fn of(rule: &Rule) -> Self {
        let columns = rule.output.columns.iter().map(|column| Column {
            name: column.name.clone(),
            ty: match column.shape {
                ColumnShape::Value(ty) => ColumnType::Value(ty),
                ColumnShape::Event { event_type } => ColumnType::Event(EventType(event_type)),
                ColumnShape::List { event_type, .. } => ColumnType::List(EventType(event_type)),
            },
        });
        Self { name: rule.name.clone(), outputs: rule.output.prints, never: rule.never, columns: columns.collect() }
    }
}

struct Inner {
    tables: Tables,
    rules: Vec<RuleInfo>,
    types_by_name: HashMap<String, EventType>,
}

/// Compiled rules. Cloning one is cheap.
#[derive(Clone)]
pub struct Program(Arc<Inner>);

impl Program {
    #[doc(hidden)]
    pub fn from_tables(tables: Tables) -> Self {
        let rules = tables.rules.iter().map(RuleInfo::of).collect();
        let types_by_name = (0..).zip(&tables.types).map(|(id, ty)| (ty.schema.name.clone(), EventType(id))).collect();
        Self(Arc::new(Inner { tables, rules, types_by_name }))
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn tables(&self) -> &Tables {
        &self.0.tables
    }

    /// Whether these bytes start as an image does.
    pub fn is_image(bytes: &[u8]) -> bool {
        image::is_image(bytes)
    }

    pub fn from_image(bytes: &[u8]) -> Result<Self, ImageError> {
        image::read(bytes).map(Self::from_tables)
    }

    pub fn to_image(&self) -> Vec<u8> {
        image::write(self.tables())
    }

    /// The text that it was compiled from.
    pub fn source(&self) -> &str {
        &self.tables().origin.source
    }

    pub fn event_types(&self) -> impl Iterator<Item = EventType> + use<> {
        (0..self.tables().types.len() as u32).map(EventType)
    }

    pub fn event_type(&self, name: &str) -> Option<EventType> {
        self.0.types_by_name.get(name).copied()
    }

    /// # Panics
    /// This and the other methods that take an event type panic on another program's.
    #[inline]
    pub fn schema(&self, event_type: EventType) -> &Schema {
        &self.tables().types[event_type.index()].schema
    }

    /// Whether some rule waits for events of this type.
    pub fn is_read(&self, event_type: EventType) -> bool {
        !self.tables().types[event_type.index()].network.conditions.is_empty()
    }

    /// Whether some statement inserts into this type.
    pub fn is_inserted(&self, event_type: EventType) -> bool {
        self.tables().types[event_type.index()].inserted
    }

    /// Whether some rule reads this field.
    pub fn reads_field(&self, event_type: EventType, field: usize) -> bool {
        self.tables().types[event_type.index()].network.fields.binary_search(&(field as u32)).is_ok()
    }

    /// The rules, in the order of their statements.
    #[inline]
    pub fn rules(&self) -> &[RuleInfo] {
        &self.0.rules
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("rules", &self.0.rules).finish_non_exhaustive()
    }
}

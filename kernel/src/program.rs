//! Compiled rules: immutable, and shared by any number of engines.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use crate::error::ImageError;
use crate::image;
use crate::schema::{EventType, Schema, Type};
use crate::shape::Shape;
use crate::tables::{ColumnShape, Rule, Setting, Tables};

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
    fn of(rule: &Rule, types: &[EventType]) -> Self {
        let columns = rule.output.columns.iter().map(|column| Column {
            name: column.name.clone(),
            ty: match column.shape {
                ColumnShape::Value(ty) => ColumnType::Value(ty),
                ColumnShape::Event { event_type } => ColumnType::Event(types[event_type as usize]),
                ColumnShape::List { event_type, .. } => ColumnType::List(types[event_type as usize]),
            },
        });
        Self { name: rule.name.clone(), outputs: rule.output.prints, never: rule.never, columns: columns.collect() }
    }
}

struct Inner {
    tables: Tables,
    rules: Vec<RuleInfo>,
    types: Vec<EventType>,
    types_by_name: HashMap<String, EventType>,
    types_by_stamp: HashMap<u64, usize>,
    variables_by_name: HashMap<String, usize>,
    /// For each statement, its fingerprint and the shape of its state.
    identities: Vec<(u64, Shape)>,
}

/// Compiled rules. Cloning one is cheap.
#[derive(Clone)]
pub struct Program(Arc<Inner>);

impl Program {
    #[doc(hidden)]
    pub fn from_tables(tables: Tables) -> Self {
        let stamp = |schema| BuildHasherDefault::<DefaultHasher>::new().hash_one(schema);
        let types: Vec<_> =
            (0..).zip(&tables.types).map(|(index, ty)| EventType { index, stamp: stamp(&ty.schema) }).collect();
        let parts = || {
            tables
                .parts()
                .map(|(statement, ids)| (statement, ids.start, &tables.rules[ids.start as usize..ids.end as usize]))
        };
        Self(Arc::new(Inner {
            rules: parts().filter_map(|(.., rules)| Some(RuleInfo::of(rules.last()?, &types))).collect(),
            identities: parts()
                .map(|(statement, first_id, rules)| (statement.fingerprint, Shape::of(statement, first_id, rules)))
                .collect(),
            types_by_name: tables
                .types
                .iter()
                .zip(&types)
                .map(|(table, &ty)| (table.schema.name.clone(), ty))
                .collect(),
            types_by_stamp: types.iter().map(|ty| (ty.stamp, ty.index())).collect(),
            variables_by_name: tables.variables.iter().map(|variable| variable.name.clone()).zip(0..).collect(),
            types,
            tables,
        }))
    }

    pub(crate) fn identities(&self) -> &[(u64, Shape)] {
        &self.0.identities
    }

    /// Where this program has the type, if it has.
    #[inline(always)]
    pub(crate) fn position(&self, event_type: EventType) -> Option<usize> {
        match self.0.types.get(event_type.index()) {
            Some(&own) if own == event_type => Some(event_type.index()),
            _ => self.other_position(event_type),
        }
    }

    #[inline(never)]
    fn other_position(&self, event_type: EventType) -> Option<usize> {
        self.0.types_by_stamp.get(&event_type.stamp).copied()
    }

    #[inline]
    fn table(&self, event_type: EventType) -> &crate::tables::EventTable {
        &self.tables().types[self.position(event_type).expect("the event type is not one of this program's")]
    }

    pub(crate) fn setting(&self, name: &str) -> Option<&Setting> {
        self.0.variables_by_name.get(name).map(|&index| &self.tables().variables[index])
    }

    /// The name and the type of each variable that can be set.
    pub fn variables(&self) -> impl Iterator<Item = (&str, Type)> {
        self.tables().variables.iter().map(|variable| (variable.name.as_str(), variable.ty))
    }

    /// For each rule, whether it is one of these, or writes what one of them reads, directly or not.
    ///
    /// # Panics
    /// If the program has no such rule.
    pub fn needed_by(&self, rules: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let statements = &self.tables().statements;
        let mut writers: HashMap<u32, Vec<usize>> = HashMap::new();
        for (index, statement) in statements.iter().enumerate() {
            statement.writes.iter().for_each(|&written| writers.entry(written).or_default().push(index));
        }
        let (mut is_needed, mut waiting) = (vec![false; statements.len()], Vec::from_iter(rules));
        while let Some(rule) = waiting.pop() {
            is_needed[rule] = true;
            waiting.extend(statements[rule].reads.iter().filter_map(|read| writers.remove(read)).flatten());
        }
        is_needed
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
        Self::from_image_with(bytes, &crate::Functions::new())
    }

    /// Loads an image whose rules call users' functions.
    pub fn from_image_with(bytes: &[u8], functions: &crate::Functions) -> Result<Self, ImageError> {
        image::read(bytes, functions).map(Self::from_tables)
    }

    pub fn to_image(&self) -> Vec<u8> {
        image::write(self.tables())
    }

    /// The text that it was compiled from.
    pub fn source(&self) -> &str {
        &self.tables().origin.source
    }

    pub fn event_types(&self) -> impl Iterator<Item = EventType> + use<> {
        self.0.types.clone().into_iter()
    }

    pub fn event_type(&self, name: &str) -> Option<EventType> {
        self.0.types_by_name.get(name).copied()
    }

    /// # Panics
    /// This and the other methods that take an event type panic if the program has no such type.
    #[inline]
    pub fn schema(&self, event_type: EventType) -> &Schema {
        &self.table(event_type).schema
    }

    /// Whether it keeps a history of its events, since some rule tests their causes. Then every event of the input
    /// should be pushed, whether or not a rule reads its type.
    #[inline]
    pub fn tracks_causes(&self) -> bool {
        self.tables().causes.is_some()
    }

    /// Whether some rule waits for events of this type.
    pub fn is_read(&self, event_type: EventType) -> bool {
        let parent =
            |table: &&crate::tables::EventTable| table.parent.map(|parent| &self.tables().types[parent as usize]);
        std::iter::successors(Some(self.table(event_type)), parent).any(|table| !table.network.conditions.is_empty())
    }

    /// Whether the type is a table's, so that [`Engine::load`](crate::Engine::load) takes its records.
    pub fn is_table(&self, event_type: EventType) -> bool {
        matches!(self.table(event_type).stored, Some(crate::tables::Stored::Table(_)))
    }

    /// The rule that declares a table. Its counters give the table's bytes, and the rows that it has lost.
    pub fn table_rule(&self, event_type: EventType) -> Option<usize> {
        let Some(crate::tables::Stored::Table(rule)) = self.table(event_type).stored else { return None };
        self.tables().parts().position(|(_, ids)| ids.contains(&rule))
    }

    /// Whether some statement inserts into this type, or it is a table's or a named window's.
    pub fn is_inserted(&self, event_type: EventType) -> bool {
        self.table(event_type).inserted
    }

    /// Whether some rule reads this field.
    pub fn reads_field(&self, event_type: EventType, field: usize) -> bool {
        self.table(event_type).network.fields.binary_search(&(field as u32)).is_ok()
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

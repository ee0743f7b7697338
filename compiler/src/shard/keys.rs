//! A choice of key field for each of some event types.

use std::collections::{BTreeMap, HashSet};

use followby_kernel::Type;
use followby_kernel::tables::{KeyField, Stored, Tables};

/// What inheritance means to keys: an heir's events are also its ancestors', and its first fields are theirs.
pub struct Types<'a> {
    tables: &'a Tables,
    heirs: Vec<Vec<u32>>,
    /// Statements insert events that are of this type, or of an heir.
    is_fed: Vec<bool>,
    /// The rules that are named windows.
    pub windows: HashSet<u32>,
}

impl<'a> Types<'a> {
    pub fn new(tables: &'a Tables) -> Self {
        let mut heirs = vec![Vec::new(); tables.types.len()];
        let mut is_fed: Vec<bool> = tables.types.iter().map(|table| table.inserted).collect();
        for (heir, table) in tables.types.iter().enumerate().rev() {
            if let Some(parent) = table.parent {
                heirs[parent as usize].push(heir as u32);
                is_fed[parent as usize] |= is_fed[heir];
            }
        }
        let stored = tables.types.iter().filter_map(|table| table.stored);
        let windows = stored.filter_map(|it| if let Stored::Window(rule) = it { Some(rule) } else { None }).collect();
        Self { tables, heirs, is_fed, windows }
    }

    fn lineage(&self, event_type: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(event_type), |&heir| self.tables.types[heir as usize].parent)
    }

    pub fn is_a(&self, event_type: u32, ancestor: u32) -> bool {
        self.lineage(event_type).any(|it| it == ancestor)
    }

    pub fn is_read(&self, event_type: u32) -> bool {
        self.lineage(event_type).any(|it| !self.tables.types[it as usize].network.conditions.is_empty())
    }

    pub fn is_fed(&self, event_type: u32) -> bool {
        self.is_fed[event_type as usize]
    }

    fn type_of(&self, key: KeyField) -> Type {
        self.tables.types[key.event_type as usize].schema.fields[key.field as usize].ty
    }

    /// Whether the keys are likely to have many values. An `int` is often a side or a kind.
    pub fn spread(&self, keys: &Keys) -> bool {
        keys.fields().all(|key| self.type_of(key) != Type::Int)
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Keys(BTreeMap<u32, u32>);

impl Keys {
    pub fn of(types: &Types<'_>, key: KeyField) -> Option<Self> {
        let mut keys = Self::default();
        keys.add(types, key).then_some(keys)
    }

    /// Keys a type and its heirs. Gives false, and is of no more use, if one has another key or the field can't be one.
    pub fn add(&mut self, types: &Types<'_>, key: KeyField) -> bool {
        let mut waiting = vec![key.event_type];
        while let Some(event_type) = waiting.pop() {
            match self.0.insert(event_type, key.field) {
                Some(field) if field != key.field => return false,
                Some(_) => {}
                None => waiting.extend(&types.heirs[event_type as usize]),
            }
        }
        matches!(types.type_of(key), Type::Text | Type::Int | Type::Long)
    }

    pub fn joined(&self, other: &Self) -> Option<Self> {
        let mut joined = self.clone();
        other.0.iter().all(|(&ty, &field)| *joined.0.entry(ty).or_insert(field) == field).then_some(joined)
    }

    pub fn field_of(&self, event_type: u32) -> Option<u32> {
        self.0.get(&event_type).copied()
    }

    pub fn has(&self, key: KeyField) -> bool {
        self.field_of(key.event_type) == Some(key.field)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn fields(&self) -> impl Iterator<Item = KeyField> {
        self.0.iter().map(|(&event_type, &field)| KeyField { event_type, field })
    }
}

//! Event types: names and value types, with no word on where the bytes lie.

use std::fmt;

use rkyv::{Archive, Deserialize, Serialize};

/// The type of a field or of a plain column.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    Bool,
    /// 32 bits, signed.
    Int,
    /// 64 bits, signed.
    Long,
    Double,
    Text,
}

impl fmt::Display for Type {
    /// Writes the type as EPL spells it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Bool => "boolean",
            Type::Int => "int",
            Type::Long => "long",
            Type::Double => "double",
            Type::Text => "string",
        })
    }
}

/// One field of an event type.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

/// An event type, as `create schema` declares it.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Schema {
    pub name: String,
    pub fields: Vec<Field>,
}

impl Schema {
    pub fn new<N: Into<String>>(name: impl Into<String>, fields: impl IntoIterator<Item = (N, Type)>) -> Self {
        let fields = fields.into_iter().map(|(name, ty)| Field { name: name.into(), ty }).collect();
        Self { name: name.into(), fields }
    }

    /// The position of the field with exactly this name.
    pub fn field(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }
}

/// Names an event type. It names the same one in every program that has the same schema, so it outlasts a swap.
#[derive(Clone, Copy, Debug)]
pub struct EventType {
    pub(crate) index: u32,
    /// A hash of the schema, which tells whether `index` is right for the program at hand.
    pub(crate) stamp: u64,
}

impl EventType {
    /// The type's position among the event types of the program that it came from.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

impl PartialEq for EventType {
    fn eq(&self, other: &Self) -> bool {
        self.stamp == other.stamp
    }
}

impl Eq for EventType {}

impl std::hash::Hash for EventType {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.stamp.hash(state);
    }
}

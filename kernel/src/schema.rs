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
    /// An array, a map, or a value whose type only the event tells.
    Object,
}

impl Type {
    /// Whether its words may be counted references.
    #[doc(hidden)]
    #[inline]
    pub fn is_counted(self) -> bool {
        matches!(self, Self::Text | Self::Object)
    }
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
            Type::Object => "object",
        })
    }
}

/// What a field holds, beyond what its [`Type`] says. Event types go by name, and are earlier ones of the program.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Contents {
    /// Any value of the type.
    Value,
    /// A nested event. The field is a `boolean`, true where there is one. The event's own fields are the next `fields`
    /// of the schema, with names such as `who.name`.
    Event { event_type: String, fields: u32 },
    /// An object that is an array of such values.
    Array(Type),
    /// An object that is an array of events, each a map of its fields.
    Events { event_type: String },
    /// An object that is a map.
    Map,
}

/// One field of an event type.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub contents: Contents,
}

impl Field {
    /// How many fields of its schema it takes: itself, and those of the event nested in it.
    pub fn width(&self) -> usize {
        if let Contents::Event { fields, .. } = self.contents { 1 + fields as usize } else { 1 }
    }

    /// Its type as EPL spells it.
    pub fn type_name(&self) -> String {
        match &self.contents {
            Contents::Value => self.ty.to_string(),
            Contents::Event { event_type, .. } => event_type.clone(),
            Contents::Array(ty) => format!("{ty}[]"),
            Contents::Events { event_type } => format!("{event_type}[]"),
            Contents::Map => "Map".to_owned(),
        }
    }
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
        let fields =
            fields.into_iter().map(|(name, ty)| Field { name: name.into(), ty, contents: Contents::Value }).collect();
        Self { name: name.into(), fields }
    }

    /// Appends a field. For a nested event, use `push_event`.
    #[doc(hidden)]
    pub fn push(&mut self, name: &str, ty: Type, contents: Contents) {
        self.fields.push(Field { name: name.to_owned(), ty, contents });
    }

    #[doc(hidden)]
    pub fn push_event(&mut self, name: &str, event: &Schema) {
        let contents = Contents::Event { event_type: event.name.clone(), fields: event.fields.len() as u32 };
        self.push(name, Type::Bool, contents);
        let dotted = |field: &Field| Field { name: format!("{name}.{}", field.name), ..field.clone() };
        self.fields.extend(event.fields.iter().map(dotted));
    }

    /// The fields as they were declared, with their positions: all but those of nested events.
    pub fn declared(&self) -> impl Iterator<Item = (usize, &Field)> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let found = (next, self.fields.get(next)?);
            next += found.1.width();
            Some(found)
        })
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
    #[inline]
    pub fn index(self) -> usize {
        self.index as usize
    }
}

impl PartialEq for EventType {
    #[inline]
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

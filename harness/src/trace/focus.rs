//! Narrows a question to a key, an event or a span of time.

use std::ops::RangeInclusive;

use followby_kernel::{EventView, Id, Value};

/// Which parts of a focus an event meets, itself or through its members.
pub type Marks = u8;
const KEY: Marks = 1;
const EVENT: Marks = 2;

#[derive(Clone, Debug)]
pub struct Focus {
    /// Fields, and the values that one event must have in them all.
    pub key: Vec<(String, String)>,
    /// The id of an input event.
    pub event: Option<String>,
    /// In nanoseconds.
    pub span: RangeInclusive<i64>,
}

impl Default for Focus {
    fn default() -> Self {
        Self { key: Vec::new(), event: None, span: i64::MIN..=i64::MAX }
    }
}

fn is_spelled(value: Value<'_>, text: &str) -> bool {
    match value {
        Value::Null => text == "null",
        Value::Bool(value) => text.parse() == Ok(value),
        Value::Int(value) => text.parse() == Ok(value),
        Value::Long(value) => text.parse() == Ok(value),
        Value::Double(value) => text.parse() == Ok(value),
        Value::Text(value) => *value == *text,
        _ => false,
    }
}

impl Focus {
    pub fn is_narrow(&self) -> bool {
        self.needed() != 0 || self.span != Self::default().span
    }

    fn needed(&self) -> Marks {
        (if self.key.is_empty() { 0 } else { KEY }) | if self.event.is_some() { EVENT } else { 0 }
    }

    pub(super) fn marks(&self, id: Option<Id<'_>>, fields: EventView<'_>) -> Marks {
        let has = |(name, value): &(String, String)| {
            fields.schema().field(name).is_some_and(|field| is_spelled(fields.get(field), value))
        };
        let is_named = id.is_some() && id == self.event.as_deref().map(Id::Text);
        (if self.key.iter().all(has) { KEY } else { 0 }) | if is_named { EVENT } else { 0 }
    }

    pub(super) fn is_met(&self, marks: Marks) -> bool {
        marks & self.needed() == self.needed()
    }

    /// Whether it takes in something with these marks that lasted from one time to another.
    pub(super) fn takes(&self, marks: Marks, from: i64, to: i64) -> bool {
        self.is_met(marks) && from <= *self.span.end() && to >= *self.span.start()
    }
}

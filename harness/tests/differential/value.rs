//! Events, values and rows, as the test sees them.
//!
//! Every event type has the same fields, so any test fits any tag. A value prints with its type showing, so two rows
//! are equal exactly when their texts are.

use std::fmt;
use std::rc::Rc;

/// Types from this position on get their events from `insert into`.
pub const INPUT_TYPES: usize = 4;
pub const TYPE_NAMES: [&str; 7] = ["A", "B", "C", "D", "S1", "S2", "S3"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// A long that numbers the input's events.
    Id,
    /// Two ints.
    K,
    J,
    /// A long.
    N,
    /// A double.
    V,
    /// A text.
    S,
    /// A boolean.
    F,
    /// An int from 0 to 3, or null: safe as a period or a bound.
    P,
}

impl Field {
    pub const ALL: [Field; 8] = [Field::Id, Field::K, Field::J, Field::N, Field::V, Field::S, Field::F, Field::P];

    pub fn name(self) -> &'static str {
        ["id", "k", "j", "n", "v", "s", "f", "p"][self as usize]
    }

    pub fn type_name(self) -> &'static str {
        ["long", "int", "int", "long", "double", "string", "boolean", "int"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub ty: usize,
    /// In the order of [`Field::ALL`].
    pub fields: Vec<Value>,
}

impl Event {
    /// The ids that an input event gives as its causes. They follow from its fields, so they shrink with it. Some name
    /// no event, or a later one.
    pub fn causes(&self) -> Vec<i64> {
        let whole = |field: Field| self.fields[field as usize].whole();
        let back = |(field, stride): (Field, i64)| {
            whole(Field::Id)?.checked_sub(whole(field)?.checked_mul(stride)?.checked_add(1)?)
        };
        let count = whole(Field::P).unwrap_or(0) as usize;
        [(Field::J, 1), (Field::N, 3), (Field::K, 2)].into_iter().take(count).filter_map(back).collect()
    }
}

#[derive(Clone, Debug)]
pub enum Input {
    Clock(i64),
    Event(i64, Event),
}

impl Input {
    pub fn time(&self) -> i64 {
        let (Input::Clock(time) | Input::Event(time, _)) = self;
        *time
    }
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    Text(Rc<str>),
    Event(Rc<Event>),
    List(Vec<Rc<Event>>),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Value::Bool(true))
    }

    pub fn whole(&self) -> Option<i64> {
        match *self {
            Value::Int(value) => Some(value.into()),
            Value::Long(value) => Some(value),
            _ => None,
        }
    }

    pub fn double(&self) -> Option<f64> {
        match *self {
            Value::Double(value) => Some(value),
            _ => self.whole().map(|value| value as f64),
        }
    }
}

impl fmt::Display for Value {
    /// Writes a plain value as an EPL literal.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("null"),
            Value::Bool(value) => write!(f, "{value}"),
            Value::Int(value) => write!(f, "{value}"),
            Value::Long(value) => write!(f, "{value}L"),
            Value::Double(value) => write!(f, "{value:?}"),
            Value::Text(value) => write!(f, "'{value}'"),
            Value::Event(event) => write!(f, "{event}"),
            Value::List(events) => write!(f, "[{}]", joined(events, ", ")),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", TYPE_NAMES[self.ty], joined(&self.fields, " "))
    }
}

impl fmt::Display for Input {
    /// Writes a line that `followby run` reads.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{\"@time\":{}", self.time())?;
        if let Input::Event(_, event) = self {
            write!(f, ",\"@type\":\"{}\"", TYPE_NAMES[event.ty])?;
            write!(
                f,
                ",\"@id\":{},\"@causes\":{:?}",
                event.fields[Field::Id as usize].whole().unwrap_or(0),
                event.causes()
            )?;
            for (field, value) in Field::ALL.iter().zip(&event.fields) {
                let json = match value {
                    Value::Null => continue,
                    Value::Long(value) => value.to_string(),
                    Value::Text(text) => format!("\"{text}\""),
                    Value::Double(value) if !value.is_finite() => format!("\"{value}\"").replace("inf", "Infinity"),
                    _ => value.to_string(),
                };
                write!(f, ",\"{}\":{json}", field.name())?;
            }
        }
        f.write_str("}")
    }
}

pub fn row_text<N: fmt::Display>(rule: &str, time: i64, columns: impl IntoIterator<Item = (N, Value)>) -> String {
    format!("{rule} @{time} {}", joined(columns.into_iter().map(|(name, value)| format!("{name}={value}")), " "))
}

pub fn joined<T: fmt::Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

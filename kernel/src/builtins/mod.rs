//! The functions of text and objects. None allocates, and the compiler folds constants with the same code.

mod convert;
mod text;

use std::fmt;

pub use convert::write_double;

use crate::packed::Node;
use crate::row::Value;
use crate::schema::Type;
use crate::tables::Builtin;
use crate::word;

/// A value that isn't null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Word(u64),
    /// Text or an object, which went to the [`Spill`].
    Written,
}

/// Takes the bytes that fit in a buffer, and counts them all.
pub struct Spill<'a> {
    buffer: &'a mut [u8],
    pub len: usize,
}

impl<'a> Spill<'a> {
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0 }
    }

    fn push(&mut self, bytes: &[u8]) -> Answer {
        let start = self.len;
        self.len = start.saturating_add(bytes.len());
        if let Some(room) = self.buffer.get_mut(start..self.len) {
            room.copy_from_slice(bytes);
        }
        Answer::Written
    }
}

impl fmt::Write for Spill<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

/// An argument that isn't null: its word, and its bytes if it is text or an object.
#[derive(Clone, Copy, Default)]
pub struct Argument<'a> {
    pub word: u64,
    pub bytes: &'a [u8],
}

impl<'a> Argument<'a> {
    fn text(self) -> Option<&'a str> {
        str::from_utf8(self.bytes).ok()
    }

    fn node(self) -> Option<Node<'a>> {
        Node::at(self.bytes)
    }

    pub(crate) fn value(self, ty: Type) -> Value<'a> {
        match ty {
            Type::Bool => Value::Bool(self.word != 0),
            Type::Int => Value::Int(self.word as i32),
            Type::Long => Value::Long(self.word as i64),
            Type::Double => Value::Double(f64::from_bits(self.word)),
            Type::Text => Value::Text(crate::Text::borrowed(self.bytes)),
            Type::Object => self.node().map_or(Value::Null, Node::value),
        }
    }
}

fn whole(value: impl Into<i64>) -> Answer {
    Answer::Word(value.into() as u64)
}

fn double(value: f64) -> Answer {
    Answer::Word(word::from_double(value))
}

/// Takes one argument for each parameter, and gives `None` for null.
pub fn apply(function: Builtin, arguments: &[Argument<'_>], out: &mut Spill<'_>) -> Option<Answer> {
    let first = arguments[0];
    match function {
        Builtin::Parse(to) => convert::parse(first.text()?, to),
        // Only what is declared to be text is parsed.
        Builtin::Cast(Type::Object, to) if to != Type::Text && matches!(first.value(Type::Object), Value::Text(_)) => {
            None
        }
        Builtin::Cast(from, to) => convert::cast(first.value(from), to, out),
        Builtin::Unpack(to) => unpack(first.node()?, to, out),
        Builtin::Element(to) => unpack(first.node()?.element(arguments[1].word.try_into().ok()?)?, to, out),
        Builtin::Entry(to) => unpack(first.node()?.entry(arguments[1].bytes)?, to, out),
        Builtin::Size => Some(whole(first.node()?.size()? as i64)),
        Builtin::Holds(ty) => holds(first.value(Type::Object), arguments[1].value(ty)).map(whole),
        _ => text::apply(function, first.text()?, &arguments[1..], out),
    }
}

fn unpack(node: Node<'_>, to: Type, out: &mut Spill<'_>) -> Option<Answer> {
    match (node.value(), to) {
        (Value::Null, _) => None,
        (_, Type::Object) => Some(out.push(node.bytes())),
        (value @ Value::Text(_), Type::Text)
        | (value @ Value::Bool(_), Type::Bool)
        | (value @ Value::Int(_), Type::Int | Type::Long | Type::Double)
        | (value @ Value::Long(_), Type::Long | Type::Double)
        | (value @ Value::Double(_), Type::Double) => convert::cast(value, to, out),
        _ => None,
    }
}

fn holds(array: Value<'_>, wanted: Value<'_>) -> Option<bool> {
    let Value::Array(array) = array else { return None };
    let is_wanted = |element: Value<'_>| match (element, wanted) {
        (Value::Text(a), Value::Text(b)) => a.as_bytes() == b.as_bytes(),
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Int(a), Value::Int(b)) => a == b,
        (Value::Int(a), Value::Long(b)) => i64::from(a) == b,
        (Value::Long(a), Value::Long(b)) => a == b,
        (Value::Int(a), Value::Double(b)) => f64::from(a).to_bits() == b.to_bits(),
        (Value::Long(a), Value::Double(b)) => (a as f64).to_bits() == b.to_bits(),
        (Value::Double(a), Value::Double(b)) => a.to_bits() == b.to_bits(),
        _ => false,
    };
    let found = array.iter().any(is_wanted);
    (found || !array.iter().any(|element| matches!(element, Value::Null))).then_some(found)
}

//! Rows, as borrowed views. They last until the sink returns.

use std::fmt;
use std::ops::Deref;

use crate::machine::{Cell, held_bytes, list_item, read_slot};
use crate::packed::{ArrayView, MapView, Node};
use crate::program::{Program, RuleInfo};
use crate::schema::{Contents, Schema, Type};
use crate::store::arena::{Addr, Arena};
use crate::tables::ColumnShape;
use crate::wiring::Cx;
use crate::word;

/// Takes the rows, in order. A closure `|row: Row<'_>| ...` is one.
pub trait Sink {
    fn row(&mut self, row: Row<'_>);
}

impl<F: FnMut(Row<'_>)> Sink for F {
    #[inline]
    fn row(&mut self, row: Row<'_>) {
        self(row);
    }
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    Text(Text<'a>),
    Event(EventView<'a>),
    List(ListView<'a>),
    Array(ArrayView<'a>),
    Map(MapView<'a>),
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub(crate) fn plain(arena: &'a Arena, cell: Cell, ty: Type) -> Self {
        match ty {
            _ if !cell.present => Self::Null,
            Type::Bool => Self::Bool(cell.word != 0),
            Type::Int => Self::Int(cell.word as i32),
            Type::Long => Self::Long(cell.word as i64),
            Type::Double => Self::Double(f64::from_bits(cell.word)),
            Type::Text => Self::Text(Text { held: held_bytes(arena, cell.word), word: cell.word }),
            Type::Object => held_bytes(arena, cell.word).and_then(Node::at).map_or(Self::Null, Node::value),
        }
    }
}

/// A text value, which reads as a `str`.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    /// With none, the text lies in the word.
    held: Option<&'a [u8]>,
    word: u64,
}

impl<'a> Text<'a> {
    pub(crate) fn borrowed(bytes: &'a [u8]) -> Self {
        Self { held: Some(bytes), word: 0 }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.held.unwrap_or_else(|| word::short_text_bytes(&self.word))
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::borrowed(text.as_bytes())
    }
}

impl Deref for Text<'_> {
    type Target = str;

    /// Only a text word that the caller wrote by hand can be other than UTF-8.
    #[inline]
    fn deref(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or("\u{FFFD}")
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

#[derive(Clone, Copy)]
enum Fields<'a> {
    Cells(&'a [Cell]),
    Item(Addr, &'a [u32]),
}

/// A whole event in a row.
#[derive(Clone, Copy)]
pub struct EventView<'a> {
    program: &'a Program,
    arena: &'a Arena,
    schema: &'a Schema,
    fields: Fields<'a>,
}

impl<'a> EventView<'a> {
    pub(crate) fn of_cells(program: &'a Program, arena: &'a Arena, schema: &'a Schema, cells: &'a [Cell]) -> Self {
        Self { program, arena, schema, fields: Fields::Cells(cells) }
    }

    pub fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// # Panics
    /// If the schema has no such field.
    pub fn get(&self, field: usize) -> Value<'a> {
        let declared = &self.schema.fields[field];
        let cell = match self.fields {
            Fields::Cells(cells) => cells[field],
            Fields::Item(item, slots) => read_slot(self.arena, item, slots[field]),
        };
        let Contents::Event { event_type, .. } = &declared.contents else {
            return Value::plain(self.arena, cell, declared.ty);
        };
        let Some(event_type) = self.program.event_type(event_type).filter(|_| cell.word != 0) else {
            return Value::Null;
        };
        let fields = match self.fields {
            Fields::Cells(cells) => Fields::Cells(&cells[field + 1..]),
            Fields::Item(item, slots) => Fields::Item(item, &slots[field + 1..]),
        };
        Value::Event(Self { schema: self.program.schema(event_type), fields, ..*self })
    }

    /// The fields as they were declared, by name. A nested event is one value.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> + use<'a> {
        let event = *self;
        self.schema.declared().map(move |(index, field)| (field.name.as_str(), event.get(index)))
    }
}

impl fmt::Debug for EventView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// The events of a repeat. There is at least one: an empty list is null.
#[derive(Clone, Copy)]
pub struct ListView<'a> {
    program: &'a Program,
    arena: &'a Arena,
    schema: &'a Schema,
    slots: &'a [u32],
    list: u64,
}

#[expect(clippy::len_without_is_empty, reason = "a list is never empty")]
impl<'a> ListView<'a> {
    pub fn len(&self) -> usize {
        word::list_len(self.list) as usize
    }

    /// # Panics
    /// If `index` is past the end.
    pub fn get(&self, index: usize) -> EventView<'a> {
        assert!(index < self.len(), "index {index} is past the end of the list");
        let fields = Fields::Item(list_item(self.arena, self.list, index as u32), self.slots);
        EventView { program: self.program, arena: self.arena, schema: self.schema, fields }
    }

    pub fn iter(&self) -> impl Iterator<Item = EventView<'a>> + use<'a> {
        let list = *self;
        (0..list.len()).map(move |index| list.get(index))
    }
}

impl fmt::Debug for ListView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// One row of one rule.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    cx: &'a Cx,
    arena: &'a Arena,
    cells: &'a [Cell],
    time: i64,
    is_removed: bool,
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub(crate) fn new(cx: &'a Cx, arena: &'a Arena, time: i64, cells: &'a [Cell], is_removed: bool) -> Self {
        Self { cx, arena, cells, time, is_removed }
    }

    /// The rule's position in [`Program::rules`](crate::Program::rules).
    #[inline]
    pub fn rule(&self) -> usize {
        self.cx.statement as usize
    }

    #[inline]
    pub fn info(&self) -> &'a RuleInfo {
        &self.cx.program.rules()[self.rule()]
    }

    /// The clock when the row was made, in nanoseconds.
    #[inline]
    pub fn time(&self) -> i64 {
        self.time
    }

    /// Whether it is a row that leaves a stream, which `select irstream` gives beside those that enter.
    #[inline]
    pub fn is_removed(&self) -> bool {
        self.is_removed
    }

    #[doc(hidden)]
    #[inline]
    pub fn turn(&self) -> crate::Turn {
        self.arena.turn
    }

    /// In a traced program, the serial of the event or the bundle that it was made from.
    #[doc(hidden)]
    pub fn members(&self) -> Option<u64> {
        self.cx.program.tables().causes.as_ref().filter(|causes| !causes.outlines.is_empty())?;
        self.cells[..self.cx.rule.output.cells.len()].last()?.long().map(|serial| serial as u64)
    }

    /// The number of columns.
    #[inline]
    pub fn len(&self) -> usize {
        self.info().columns.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// # Panics
    /// If the rule has no such column.
    #[inline(always)]
    pub fn get(&self, column: usize) -> Value<'a> {
        let (arena, tables) = (self.arena, self.cx.program.tables());
        let column = &self.cx.rule.output.columns[column];
        let cell = self.cells[column.cell as usize];
        let schema = |event_type: &u32| &tables.types[*event_type as usize].schema;
        match &column.shape {
            ColumnShape::Value(ty) => Value::plain(arena, cell, *ty),
            _ if !cell.present => Value::Null,
            ColumnShape::Event { event_type } => {
                let fields = Fields::Cells(&self.cells[column.cell as usize + 1..]);
                Value::Event(EventView { program: &self.cx.program, arena, schema: schema(event_type), fields })
            }
            ColumnShape::List { event_type, slots } => Value::List(ListView {
                program: &self.cx.program,
                arena,
                schema: schema(event_type),
                slots,
                list: cell.word,
            }),
        }
    }

    #[inline]
    pub fn values(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        let row = *self;
        (0..row.len()).map(move |column| row.get(column))
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}: {}", self.info().name, self.time, if self.is_removed { "removed " } else { "" })?;
        f.debug_list().entries(self.values()).finish()
    }
}

//! Reads and copies finished records, which readers only write and the engine alone reads otherwise.

use followby_kernel::tables::OTHER_TYPE;
use followby_kernel::{Contents, Field, Layout, Nulls, Schema, Type, Value, word};

use crate::rows::{write_json, write_text};

/// Where one field lies in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub ty: Type,
    pub offset: usize,
    /// Its presence bit, counted from the record's first.
    pub bit: usize,
}

impl Slot {
    pub fn width(self) -> usize {
        match self.ty {
            Type::Bool => 1,
            Type::Int => 4,
            _ => 8,
        }
    }

    #[inline(always)]
    pub fn is_present(self, record: &[u8]) -> bool {
        record[self.bit / 8] >> (self.bit % 8) & 1 == 1
    }

    #[inline(always)]
    pub fn set<const N: usize>(self, record: &mut [u8], bytes: [u8; N]) {
        record[self.offset..][..N].copy_from_slice(&bytes);
        record[self.bit / 8] |= 1 << (self.bit % 8);
    }

    #[inline(always)]
    pub fn get<const N: usize>(self, record: &[u8]) -> [u8; N] {
        *record[self.offset..].first_chunk().expect("a slot lies within its record")
    }
}

/// The size of a type's records, and the places of their fields. The time always comes first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub size: usize,
    pub slots: Vec<Slot>,
    /// The slots whose words may point to long text.
    pointers: Vec<Slot>,
}

impl Shape {
    pub fn new(size: usize, slots: Vec<Slot>) -> Self {
        Self { size, pointers: slots.iter().copied().filter(|slot| slot.ty.is_counted()).collect(), slots }
    }

    pub fn native(schema: &Schema) -> Self {
        let layout = Layout::native(schema);
        let slots = layout.fields.iter().zip(&schema.fields).map(|(place, field)| {
            let Nulls::PresenceBit { offset, bit } = place.nulls else { unreachable!("native fields have a bit each") };
            Slot { ty: field.ty, offset: place.offset, bit: 8 * offset + usize::from(bit) }
        });
        Self::new(layout.size, slots.collect())
    }
}

/// One record, and the long text that it may point into.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    pub shape: &'a Shape,
    pub bytes: &'a [u8],
    pub text: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn time(self) -> i64 {
        i64::from_le_bytes(*self.bytes.first_chunk().expect("a record starts with its time"))
    }

    /// A nested event is `true` where there is one.
    #[inline]
    pub fn value(self, field: usize) -> Value<'a> {
        let slot = self.shape.slots[field];
        match slot.ty {
            _ if !slot.is_present(self.bytes) => Value::Null,
            Type::Bool => Value::Bool(self.bytes[slot.offset] != 0),
            Type::Int => Value::Int(i32::from_le_bytes(slot.get(self.bytes))),
            Type::Long => Value::Long(i64::from_le_bytes(slot.get(self.bytes))),
            Type::Double => Value::Double(f64::from_le_bytes(slot.get(self.bytes))),
            Type::Text => Value::Text(str::from_utf8(self.text_bytes(slot)).unwrap_or("\u{FFFD}").into()),
            _ => Value::unpack(self.text_bytes(slot)),
        }
    }

    #[inline]
    fn text_bytes(self, slot: Slot) -> &'a [u8] {
        let word = u64::from_le_bytes(slot.get(self.bytes));
        match word::span_range(word) {
            Some(range) => self.text.get(range).unwrap_or_default(),
            None => &self.bytes[slot.offset..][..word::short_text_len(word)],
        }
    }

    /// Appends the record to `records`, and its long text to `text`, which must stay under 4 GB.
    #[inline]
    pub fn copy_to(self, records: &mut Vec<u8>, text: &mut Vec<u8>) {
        let start = records.len();
        records.extend_from_slice(self.bytes);
        if self.text.is_empty() {
            return;
        }
        for slot in self.shape.pointers.iter().filter(|slot| slot.is_present(self.bytes)) {
            let span = word::span_range(u64::from_le_bytes(slot.get(self.bytes)));
            if let Some(long) = span.and_then(|range| self.text.get(range)) {
                slot.set(&mut records[start..], word::span(text.len() as u32, long.len()).to_le_bytes());
                text.extend_from_slice(long);
            }
        }
    }

    /// The name of its type. A record that stands for an event of an unused type holds that, if it was known.
    pub fn type_name(self, schema: &'a Schema) -> &'a str {
        let holds_name =
            |slot: &&Slot| schema.name == OTHER_TYPE && slot.ty == Type::Text && slot.is_present(self.bytes);
        let held =
            self.shape.slots.first().filter(holds_name).and_then(|&slot| str::from_utf8(self.text_bytes(slot)).ok());
        held.unwrap_or(&schema.name)
    }

    pub fn is_null(self, fields: &[Field], field: usize) -> bool {
        let slot = self.shape.slots[field];
        !slot.is_present(self.bytes)
            || matches!(fields[field].contents, Contents::Event { .. }) && self.bytes[slot.offset] == 0
    }

    /// Writes a field as JSON, with the whole of an event that is nested in it.
    pub fn write_json(self, out: &mut Vec<u8>, fields: &[Field], field: usize) {
        let owner = &fields[field];
        if self.is_null(fields, field) {
            return out.extend_from_slice(b"null");
        }
        if !matches!(owner.contents, Contents::Event { .. }) {
            return write_json(out, &self.value(field));
        }
        out.push(b'{');
        let mut inner = field + 1;
        while inner < field + owner.width() {
            if inner > field + 1 {
                out.push(b',');
            }
            write_text(out, fields[inner].name.get(owner.name.len() + 1..).unwrap_or_default());
            out.push(b':');
            self.write_json(out, fields, inner);
            inner += fields[inner].width();
        }
        out.push(b'}');
    }
}

//! Messages of a fixed layout, described by tables. Only the fields that rules read are taken from a message.

use followby_kernel::{ByteOrder, RecordWriter, Schema, Type};

use super::Declared;
use crate::catalog::Catalog;
use crate::chunk::Chunk;
use crate::error::Fault;

/// How a field's bytes give its value. Widths are in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    Unsigned(u8),
    Signed(u8),
    /// A width, and what the number is divided by. Only one of eight bytes has a sign.
    Price(u8, f64),
    /// ASCII, filled out with spaces or ended by a zero byte. Blank text is null.
    Text(u16),
    /// 1 for the first of these bytes, -1 for the second, and else null.
    Side([u8; 2]),
    /// `Y` or `N`, and else null.
    YesNo,
    /// True where any of these bits is set.
    Bits(u8),
    /// Not in the message: the reader knows it.
    Symbol,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    name: String,
    offset: usize,
    form: Form,
    /// The number that stands for null.
    null: Option<u64>,
}

impl Field {
    pub fn new(name: impl Into<String>, offset: usize, form: Form) -> Self {
        Self { name: name.into(), offset, form, null: None }
    }

    /// Lays fields end to end, and gives where they end. One with no name only takes up room.
    pub fn in_turn(mut offset: usize, forms: &[(&str, Form)]) -> (Vec<Self>, usize) {
        let mut fields = Vec::new();
        for &(name, form) in forms {
            fields.extend((!name.is_empty()).then(|| Self::new(name, offset, form)));
            offset += match form {
                Form::Unsigned(width) | Form::Signed(width) | Form::Price(width, _) => width.into(),
                Form::Text(width) => width.into(),
                Form::Side(_) | Form::YesNo | Form::Bits(_) => 1,
                Form::Symbol => 0usize,
            };
        }
        (fields, offset)
    }

    pub fn null_at(self, null: u64) -> Self {
        Self { null: Some(null), ..self }
    }

    fn ty(&self) -> Type {
        match self.form {
            Form::Unsigned(_) | Form::Signed(_) => Type::Long,
            Form::Price(..) => Type::Double,
            Form::Text(_) | Form::Symbol => Type::Text,
            Form::Side(_) => Type::Int,
            Form::YesNo | Form::Bits(_) => Type::Bool,
        }
    }

    #[inline(always)]
    fn number(&self, message: &[u8], width: u8, order: ByteOrder) -> Option<u64> {
        let bytes = &message[self.offset..][..width.into()];
        let append = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        let number = match (bytes.try_into(), bytes.try_into(), order) {
            (Ok(eight), _, ByteOrder::Big) => u64::from_be_bytes(eight),
            (Ok(eight), _, ByteOrder::Little) => u64::from_le_bytes(eight),
            (_, Ok(four), ByteOrder::Big) => u32::from_be_bytes(four).into(),
            (_, Ok(four), ByteOrder::Little) => u32::from_le_bytes(four).into(),
            (.., ByteOrder::Big) => bytes.iter().fold(0, append),
            (.., ByteOrder::Little) => bytes.iter().rev().fold(0, append),
        };
        (Some(number) != self.null).then_some(number)
    }

    /// An error says what is wrong with the field.
    #[inline(always)]
    fn copy(&self, source: Source<'_>, record: &mut RecordWriter<'_>, position: usize) -> Result<(), &'static str> {
        let Source { message, order, symbol } = source;
        let number = |width| self.number(message, width, order);
        let mut set_text =
            |text: Option<&str>| text.map_or(Ok(()), |text| record.set_text(position, text)).map_err(|_| "is too long");
        match self.form {
            Form::Text(width) => set_text(padded_text(&message[self.offset..][..width.into()])?)?,
            Form::Symbol => set_text(symbol)?,
            Form::Unsigned(width) => {
                if let Some(number) = number(width) {
                    record.set_long(position, number.try_into().map_err(|_| "is too large for a long")?);
                }
            }
            Form::Signed(width) => {
                if let Some(number) = number(width) {
                    let spare = 64 - 8 * width;
                    record.set_long(position, (number << spare) as i64 >> spare);
                }
            }
            Form::Price(width, scale) => {
                if let Some(number) = number(width) {
                    record.set_double(position, number as i64 as f64 / scale);
                }
            }
            Form::Side(codes) => {
                if let Some(index) = codes.iter().position(|&code| code == message[self.offset]) {
                    record.set_int(position, [1, -1][index]);
                }
            }
            Form::YesNo => {
                if let code @ (b'Y' | b'N') = message[self.offset] {
                    record.set_bool(position, code == b'Y');
                }
            }
            Form::Bits(mask) => record.set_bool(position, message[self.offset] & mask != 0),
        }
        Ok(())
    }
}

#[inline]
pub(crate) fn padded_text(padded: &[u8]) -> Result<Option<&str>, &'static str> {
    let text = padded[..padded.iter().position(|&byte| byte == 0).unwrap_or(padded.len())].trim_ascii_end();
    let text = str::from_utf8(text).ok().filter(|text| text.is_ascii()).ok_or("is not ASCII")?;
    Ok(Some(text).filter(|text| !text.is_empty()))
}

/// The `N` bytes at an offset.
#[inline(always)]
pub(crate) fn at<const N: usize>(message: &[u8], offset: usize) -> [u8; N] {
    message[offset..offset + N].try_into().expect("the slice has N bytes")
}

#[derive(Clone, Debug)]
pub(crate) struct MessageType {
    pub name: &'static str,
    /// The bytes by which the feed names it.
    pub codes: Vec<u8>,
    pub len: usize,
    pub fields: Vec<Field>,
}

impl MessageType {
    pub fn schema(&self) -> Schema {
        Schema::new(self.name, self.fields.iter().map(|field| (field.name.as_str(), field.ty())))
    }

    pub fn offset_of(&self, name: &str) -> Option<usize> {
        self.fields.iter().find(|field| field.name == name).map(|field| field.offset)
    }
}

#[derive(Clone, Copy)]
struct Source<'a> {
    message: &'a [u8],
    order: ByteOrder,
    symbol: Option<&'a str>,
}

/// Writes the events of one type of message.
#[derive(Clone, Debug)]
pub(crate) struct MessageWriter {
    ty: usize,
    order: ByteOrder,
    /// Each with its position in the rules' schema.
    fields: Vec<(usize, Field)>,
}

impl MessageWriter {
    /// The message must be as long as its type. If it is bad, nothing is written.
    pub fn write(&self, chunk: &mut Chunk, time: i64, message: &[u8], symbol: Option<&str>) -> Result<(), String> {
        let source = Source { message, order: self.order, symbol };
        chunk.add(self.ty, time, |record| {
            self.fields.iter().try_for_each(|(position, field)| {
                field.copy(source, record, *position).map_err(|cause| format!("its `{}` {cause}", field.name))
            })
        })
    }
}

/// A feed's types of message, by their codes.
pub(crate) struct Messages {
    /// 0 for a code that names no type.
    lengths: [u16; 256],
    writers: Box<[Option<MessageWriter>; 256]>,
}

impl Messages {
    pub fn new(catalog: &Catalog, feed: &str, types: &[MessageType], order: ByteOrder) -> Result<Self, Fault> {
        let mut messages = Self { lengths: [0; 256], writers: Box::new([const { None }; 256]) };
        for ty in types {
            let writer = Declared::find(catalog, feed, &ty.schema())?.map(|declared| {
                let fields = declared.read_fields().map(|(position, index)| (position, ty.fields[index].clone()));
                MessageWriter { ty: declared.ty, order, fields: fields.collect() }
            });
            for &code in &ty.codes {
                messages.lengths[usize::from(code)] = ty.len as u16;
                messages.writers[usize::from(code)].clone_from(&writer);
            }
        }
        Ok(messages)
    }

    #[inline(always)]
    pub fn len_of(&self, code: u8) -> Option<usize> {
        Some(self.lengths[usize::from(code)].into()).filter(|&len| len != 0)
    }

    /// `None` if no rule reads the type.
    #[inline(always)]
    pub fn writer(&self, code: u8) -> Option<&MessageWriter> {
        self.writers[usize::from(code)].as_ref()
    }

    pub fn are_used(&self) -> bool {
        self.writers.iter().any(Option::is_some)
    }

    pub fn supplies(&self, ty: usize) -> bool {
        self.writers.iter().flatten().any(|writer| writer.ty == ty)
    }
}

//! The body of a block of types.

use followby_kernel::limits::{EVENT_NESTING_MAX, FIELDS_MAX};
use followby_kernel::{Contents, Schema, Type};

use super::block::{Cursor, put_count, put_text};
use crate::record::{Shape, Slot};

/// A type's code is its position, from 1.
const TYPES: [Type; 6] = [Type::Bool, Type::Int, Type::Long, Type::Double, Type::Text, Type::Object];

#[derive(Clone, Debug)]
pub(super) struct TapeType {
    pub schema: Schema,
    pub shape: Shape,
}

fn code(ty: Type) -> u8 {
    1 + TYPES.iter().position(|&known| known == ty).expect("a new type needs a new version of the tape") as u8
}

pub(super) fn write(first_number: usize, types: &[&TapeType]) -> Vec<u8> {
    let mut body = Vec::new();
    put_count(&mut body, first_number);
    put_count(&mut body, types.len());
    for TapeType { schema, shape } in types {
        put_text(&mut body, &schema.name);
        put_count(&mut body, shape.size);
        put_count(&mut body, schema.fields.len());
        for (field, slot) in schema.fields.iter().zip(&shape.slots) {
            let (contents, detail, inner) = match &field.contents {
                Contents::Value => (0, 0, ""),
                Contents::Event { event_type, fields } => (1, *fields as usize, event_type.as_str()),
                Contents::Array(ty) => (2, code(*ty).into(), ""),
                Contents::Events { event_type } => (3, 0, event_type.as_str()),
                Contents::Map => (4, 0, ""),
                _ => unreachable!("a new kind of field needs a new version of the tape"),
            };
            put_text(&mut body, &field.name);
            body.extend([code(field.ty), contents]);
            [slot.offset, slot.bit, detail].into_iter().for_each(|count| put_count(&mut body, count));
            put_text(&mut body, inner);
        }
    }
    body
}

/// Appends the block's types, unless they are there already. `None` means that it is malformed.
pub(super) fn read(body: &[u8], known: &mut Vec<TapeType>) -> Option<()> {
    let mut cursor = Cursor(body);
    let (first_number, count) = (cursor.count()?, cursor.count()?);
    if first_number + count <= known.len() {
        return Some(());
    }
    let types: Vec<_> = (0..count).map(|_| read_type(&mut cursor)).collect::<Option<_>>()?;
    (first_number == known.len()).then(|| known.extend(types))
}

fn read_type(cursor: &mut Cursor<'_>) -> Option<TapeType> {
    let mut schema = Schema::new::<String>(cursor.text()?, []);
    let (size, count) = (cursor.count().filter(|&size| size >= 8)?, cursor.count().filter(|&it| it <= FIELDS_MAX)?);
    let decode = |code: usize| TYPES.get(code.checked_sub(1)?).copied();
    // The ends of the nested events that the next field is in.
    let (mut slots, mut ends) = (Vec::new(), Vec::new());
    for index in 0..count {
        let (name, [ty, contents]) = (cursor.text()?, cursor.array()?);
        let slot = Slot { ty: decode(ty.into())?, offset: cursor.count()?, bit: cursor.count()? };
        let (detail, event_type) = (cursor.u32()?, cursor.text()?.to_owned());
        let contents = match (contents, slot.ty) {
            (0, _) => Contents::Value,
            (1, Type::Bool) => Contents::Event { event_type, fields: detail },
            (2, Type::Object) => Contents::Array(decode(detail as usize)?),
            (3, Type::Object) => Contents::Events { event_type },
            (4, Type::Object) => Contents::Map,
            _ => return None,
        };
        schema.push(name, slot.ty, contents);
        ends.retain(|&end| end > index);
        let end = index + schema.fields[index].width();
        let is_nested_well = end <= *ends.last().unwrap_or(&count) && ends.len() <= EVENT_NESTING_MAX;
        if !is_nested_well || slot.offset + slot.width() > size || slot.bit / 8 >= size {
            return None;
        }
        ends.push(end);
        slots.push(slot);
    }
    Some(TapeType { schema, shape: Shape::new(size, slots) })
}

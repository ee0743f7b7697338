//! Writes records in any layout, as a feed would, with no help from the kernel.

use followby_kernel::{Batch, ByteOrder, Encoding, Layout, Nulls, Place, Schema, Type};

/// A field as it is on the wire.
#[derive(Clone, Copy, Debug)]
pub enum Raw {
    Null,
    Whole(i128),
    Real(f64),
    Text(&'static str),
}

pub type Event = (i64, Vec<Raw>);

pub const ORDERS: [ByteOrder; 2] = [ByteOrder::Little, ByteOrder::Big];

pub fn width(encoding: Encoding) -> usize {
    match encoding {
        Encoding::Integer { width, .. } | Encoding::Decimal { width, .. } | Encoding::Float { width, .. } => {
            width.into()
        }
        Encoding::PaddedText { width, .. } => width.into(),
        _ => 0,
    }
}

fn put(record: &mut [u8], place: &Place, raw: Raw) {
    let is_null = matches!(raw, Raw::Null);
    if let Nulls::PresenceBit { offset, bit } = place.nulls {
        record[offset] = record[offset] & !(1 << bit) | u8::from(!is_null) << bit;
    }
    let bytes = &mut record[place.offset..][..width(place.encoding)];
    let number = match (raw, place.encoding, place.nulls) {
        (Raw::Null, Encoding::PaddedText { pad, .. }, Nulls::Sentinel(_)) => return bytes.fill(pad),
        (Raw::Text(text), Encoding::PaddedText { pad, .. }, _) => {
            bytes.fill(pad);
            return bytes[..text.len()].copy_from_slice(text.as_bytes());
        }
        (Raw::Null, _, Nulls::Sentinel(sentinel)) => sentinel,
        (Raw::Whole(whole), ..) => whole as u64,
        (Raw::Real(real), Encoding::Float { width: 4, .. }, _) => (real as f32).to_bits().into(),
        (Raw::Real(real), ..) => real.to_bits(),
        _ => return,
    };
    bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
    if let Encoding::Integer { order: ByteOrder::Big, .. }
    | Encoding::Decimal { order: ByteOrder::Big, .. }
    | Encoding::Float { order: ByteOrder::Big, .. } = place.encoding
    {
        bytes.reverse();
    }
}

/// The bytes that mean nothing, a null's among them, are noise.
pub fn encode(layout: &Layout, events: &[Event]) -> Vec<u8> {
    let mut noise = fastrand::Rng::with_seed(1);
    let mut bytes = vec![0; layout.size * events.len()];
    noise.fill(&mut bytes);
    for (record, (time, fields)) in bytes.chunks_exact_mut(layout.size).zip(events) {
        put(record, &layout.time, Raw::Whole((*time).into()));
        layout.fields.iter().zip(fields).for_each(|(place, &raw)| put(record, place, raw));
    }
    bytes
}

/// The values that those records stand for, in the native layout.
pub fn native(schema: &Schema, layout: &Layout, events: &[Event]) -> Batch {
    let mut batch = Batch::new(schema);
    for (time, fields) in events {
        let mut record = batch.add(*time);
        for (field, &raw) in fields.iter().enumerate() {
            match (raw, layout.fields[field].encoding, schema.fields[field].ty) {
                (Raw::Null, ..) | (_, Encoding::Absent, _) => {}
                (Raw::Whole(whole), Encoding::Decimal { decimals, .. }, _) => {
                    record.set_double(field, format!("{whole}e-{decimals}").parse().unwrap());
                }
                (Raw::Whole(whole), _, Type::Bool) => record.set_bool(field, whole != 0),
                (Raw::Whole(whole), _, Type::Int) => record.set_int(field, whole.try_into().unwrap()),
                (Raw::Whole(whole), ..) => record.set_long(field, whole.try_into().unwrap()),
                (Raw::Real(real), Encoding::Float { width: 4, .. }, _) => {
                    record.set_double(field, (real as f32).into())
                }
                (Raw::Real(real), ..) => record.set_double(field, real),
                (Raw::Text(text), ..) => record.set_text(field, text).unwrap(),
            }
        }
    }
    batch
}

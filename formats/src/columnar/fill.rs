//! Copies a column into one field of many records, with a tight loop for each usual pair of types.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, GenericStringArray, OffsetSizeTrait, downcast_dictionary_array};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, TimeUnit};
use followby_kernel::limits::TEXT_BYTES_MAX;
use followby_kernel::{Type, word};

use super::cells::unit_nanos;
use crate::record::Slot;

/// A whole number below this is a double exactly, and so are the powers of ten that scale it.
const EXACT_MAX: u128 = 1 << 53;
const SCALE_MAX: i8 = 22;

/// Zeroed records, one for each of some rows.
pub(super) struct Target<'a> {
    pub records: &'a mut [u8],
    pub size: usize,
    pub text: &'a mut Vec<u8>,
    pub rows: Range<usize>,
}

impl Target<'_> {
    /// `None` means that there is no loop for these types, or that a value is unusual. Some records may be written.
    pub fn fill(&mut self, slot: Slot, array: &dyn Array) -> Option<()> {
        match (array.data_type(), slot.ty) {
            (DataType::Null, _) => Some(()),
            (DataType::Boolean, Type::Bool) => {
                let values = array.as_boolean().values();
                self.each(slot, array.nulls(), self.rows.clone(), |row, _| Some([values.value(row).into()]))
            }
            (DataType::Int8, _) => self.whole::<Int8Type>(slot, array, 1),
            (DataType::Int16, _) => self.whole::<Int16Type>(slot, array, 1),
            (DataType::Int32, _) => self.whole::<Int32Type>(slot, array, 1),
            (DataType::Int64, _) => self.whole::<Int64Type>(slot, array, 1),
            (DataType::UInt8, _) => self.whole::<UInt8Type>(slot, array, 1),
            (DataType::UInt16, _) => self.whole::<UInt16Type>(slot, array, 1),
            (DataType::UInt32, _) => self.whole::<UInt32Type>(slot, array, 1),
            (DataType::UInt64, _) => self.whole::<UInt64Type>(slot, array, 1),
            (&DataType::Timestamp(unit, _), _) => match unit {
                TimeUnit::Second => self.whole::<TimestampSecondType>(slot, array, unit_nanos(unit)),
                TimeUnit::Millisecond => self.whole::<TimestampMillisecondType>(slot, array, unit_nanos(unit)),
                TimeUnit::Microsecond => self.whole::<TimestampMicrosecondType>(slot, array, unit_nanos(unit)),
                TimeUnit::Nanosecond => self.whole::<TimestampNanosecondType>(slot, array, 1),
            },
            (DataType::Float32, Type::Double) => {
                self.numbers::<Float32Type, _>(slot, array, |value| Some(f64::from(value).to_le_bytes()))
            }
            (DataType::Float64, Type::Double) => {
                self.numbers::<Float64Type, _>(slot, array, |it| Some(it.to_le_bytes()))
            }
            (&DataType::Decimal128(_, scale @ 0..=SCALE_MAX), Type::Double) => {
                let divisor = 10_u128.pow(scale as u32) as f64;
                self.numbers::<Decimal128Type, _>(slot, array, |value| {
                    (value.unsigned_abs() < EXACT_MAX).then(|| (value as i64 as f64 / divisor).to_le_bytes())
                })
            }
            (DataType::Utf8, Type::Text) => self.strings(slot, array.as_string::<i32>()),
            (DataType::LargeUtf8, Type::Text) => self.strings(slot, array.as_string::<i64>()),
            (DataType::Utf8View, Type::Text) => {
                let strings = array.as_string_view();
                self.each(slot, array.nulls(), self.rows.clone(), |row, text| {
                    // A view starts with the length, and then short text itself.
                    let view = strings.views()[row];
                    match view as u32 as usize {
                        len @ ..=8 => Some(padded((view >> 32) as u64, len)),
                        _ => text_word(strings.value(row).as_bytes(), text),
                    }
                })
            }
            (DataType::Dictionary(..), Type::Text) => {
                let values = array.as_any_dictionary().values();
                downcast_dictionary_array!(array => self.dictionary(slot, array.keys(), values), _ => None)
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn each<T, const N: usize>(
        &mut self,
        slot: Slot,
        nulls: Option<&NullBuffer>,
        values: impl Iterator<Item = T>,
        mut bytes: impl FnMut(T, &mut Vec<u8>) -> Option<[u8; N]>,
    ) -> Option<()> {
        assert!(slot.offset <= self.size.checked_sub(N)? && slot.bit / 8 < self.size);
        let pairs = self.records.chunks_exact_mut(self.size).zip(values);
        match nulls.filter(|nulls| nulls.null_count() > 0) {
            None => {
                for (record, value) in pairs {
                    slot.set(record, bytes(value, self.text)?);
                }
            }
            Some(nulls) => {
                for ((record, value), _) in pairs.zip(self.rows.clone()).filter(|&(_, row)| nulls.is_valid(row)) {
                    slot.set(record, bytes(value, self.text)?);
                }
            }
        }
        Some(())
    }

    fn numbers<T: ArrowPrimitiveType, const N: usize>(
        &mut self,
        slot: Slot,
        array: &dyn Array,
        bytes: impl Fn(T::Native) -> Option<[u8; N]>,
    ) -> Option<()> {
        let values = &array.as_primitive::<T>().values()[self.rows.clone()];
        self.each(slot, array.nulls(), values.iter(), |&value, _| bytes(value))
    }

    fn whole<T: ArrowPrimitiveType>(&mut self, slot: Slot, array: &dyn Array, factor: i64) -> Option<()> {
        let long = |value: T::Native| value.to_i64()?.checked_mul(factor);
        match slot.ty {
            Type::Int => self.numbers::<T, _>(slot, array, |it| Some(i32::try_from(long(it)?).ok()?.to_le_bytes())),
            Type::Long => self.numbers::<T, _>(slot, array, |value| Some(long(value)?.to_le_bytes())),
            Type::Double => self.numbers::<T, _>(slot, array, |value| Some((long(value)? as f64).to_le_bytes())),
            _ => None,
        }
    }

    fn strings<O: OffsetSizeTrait>(&mut self, slot: Slot, strings: &GenericStringArray<O>) -> Option<()> {
        let ends = strings.value_offsets()[self.rows.start..=self.rows.end].windows(2);
        let data = strings.value_data();
        self.each(slot, strings.nulls(), ends, |ends, text| word_in(data, ends, text))
    }

    fn dictionary<K: ArrowPrimitiveType>(
        &mut self,
        slot: Slot,
        keys: &arrow_array::PrimitiveArray<K>,
        values: &dyn Array,
    ) -> Option<()> {
        let rows = keys.values()[self.rows.clone()].iter().map(|key| key.as_usize());
        type WordOfKey<'a> = &'a dyn Fn(usize, &mut Vec<u8>) -> Option<[u8; 8]>;
        let mut fill = |word: WordOfKey<'_>| self.each(slot, keys.nulls(), rows.clone(), word);
        match values.data_type() {
            _ if values.null_count() > 0 => None,
            DataType::Utf8 => {
                let (ends, data) = (values.as_string::<i32>().value_offsets(), values.as_string::<i32>().value_data());
                fill(&|key, text| word_in(data, &ends[key..], text))
            }
            DataType::LargeUtf8 => {
                let (ends, data) = (values.as_string::<i64>().value_offsets(), values.as_string::<i64>().value_data());
                fill(&|key, text| word_in(data, &ends[key..], text))
            }
            DataType::Utf8View => {
                let strings = values.as_string_view();
                fill(&|key, text| text_word(strings.value(key).as_bytes(), text))
            }
            _ => None,
        }
    }
}

/// The word of the text between the first two of `ends`.
#[inline(always)]
fn word_in<O: OffsetSizeTrait>(data: &[u8], ends: &[O], text: &mut Vec<u8>) -> Option<[u8; 8]> {
    let (start, end) = (ends[0].as_usize(), ends[1].as_usize());
    match data[start..].first_chunk() {
        Some(&bytes) if end - start <= 8 => Some(padded(u64::from_le_bytes(bytes), end - start)),
        _ => text_word(&data[start..end], text),
    }
}

#[inline(always)]
fn padded(bytes: u64, len: usize) -> [u8; 8] {
    (bytes | u64::MAX.unbounded_shl(8 * len as u32)).to_le_bytes()
}

fn text_word(value: &[u8], text: &mut Vec<u8>) -> Option<[u8; 8]> {
    let long = || {
        let offset = u32::try_from(text.len()).ok().filter(|_| value.len() <= TEXT_BYTES_MAX)?;
        text.extend_from_slice(value);
        Some(word::span(offset, value.len()))
    };
    word::short_text(value).or_else(long).map(u64::to_le_bytes)
}

//! Turns an atom, which tests a field's value, into tests of the field's bytes as they lie.

use super::{Column, Form, Pass, RANGES_MAX};
use crate::decimal::power_of_ten;
use crate::layout::{Encoding, Place};
use crate::port::{ClassAtom, spans};
use crate::schema::Type;
use crate::wire::{Bits, WordTest};
use crate::word;

type Ranges = Vec<[i64; 2]>;

impl Pass {
    pub(super) fn of(test: WordTest) -> Self {
        let form = if test.is_big_endian { Form::BigEndian } else { Form::Plain };
        let column = Column { offset: test.offset as usize, form };
        Self { column, keep: test.keep as i64, span: test.span, needed_by: 0 }
    }
}

/// The passes of which a well formed field that has a value passes one just if the atom holds. Gives `None` if it
/// takes too many, or can't be told from one word.
pub(super) fn of_atom(atom: &ClassAtom, ty: Type, place: &Place, record_bytes: usize) -> Option<Vec<Pass>> {
    let (bits, ranges) = (Bits::new(place, record_bytes)?, &atom.atom.ranges);
    let sound = bits.sound_range(place.encoding, ty);
    let ranges = match place.encoding {
        Encoding::Integer { .. } if ty == Type::Bool => truths(ranges),
        Encoding::Integer { .. } | Encoding::TextWord | Encoding::F64 => ranges.clone(),
        Encoding::Decimal { decimals, .. } => mantissas(ranges, sound, power_of_ten(decimals.into())),
        Encoding::PaddedText { width, pad } => padded_texts(ranges, width.into(), pad)?,
        _ => return None,
    };
    let inside = ranges.iter().map(|range| [range[0].max(sound[0]), range[1].min(sound[1])]);
    // Ranges that reach the field's ends are stretched to a word's, where `spans` joins them.
    let [min, max] = bits.range();
    let stretch =
        |[low, high]: [i64; 2]| [if low == min { i64::MIN } else { low }, if high == max { i64::MAX } else { high }];
    let ranges: Ranges = inside.filter(|range| range[0] <= range[1]).map(stretch).collect();
    let pass = |(low, span): (i64, u64)| {
        let ends = [low.max(min), low.wrapping_add_unsigned(span).min(max)];
        let mut pass = Pass::of(WordTest::within(&bits, ends));
        if place.encoding == Encoding::F64 {
            pass.column.form = Form::Double;
        }
        pass
    };
    let mut passes: Vec<Pass> = spans(&ranges).into_iter().map(pass).collect();
    passes.last_mut().into_iter().for_each(|last| last.needed_by = atom.needed_by);
    (passes.len() <= RANGES_MAX).then_some(passes)
}

/// Any number but zero is true.
fn truths(ranges: &[[i64; 2]]) -> Ranges {
    let holds = |value: i64| ranges.iter().any(|&[low, high]| (low..=high).contains(&value));
    let parts = [([i64::MIN, -1], holds(1)), ([0, 0], holds(0)), ([1, i64::MAX], holds(1))];
    parts.into_iter().filter_map(|(range, holds)| holds.then_some(range)).collect()
}

/// A price grows with its mantissa, so a search finds each end.
fn mantissas(ranks: &[[i64; 2]], [min, max]: [i64; 2], scale: f64) -> Ranges {
    let first_where = |holds: &dyn Fn(i64) -> bool| {
        let (mut low, mut high) = (min, max + 1);
        while low < high {
            let middle = low + (high - low) / 2;
            if holds(word::double_rank((middle as f64 / scale).to_bits())) { high = middle } else { low = middle + 1 }
        }
        low
    };
    ranks.iter().map(|&[low, high]| [first_where(&|rank| rank >= low), first_where(&|rank| rank > high) - 1]).collect()
}

/// An atom on text holds for a few words, or for all but a few.
fn padded_texts(ranges: &[[i64; 2]], width: usize, pad: u8) -> Option<Ranges> {
    let padded = |text_word: i64| {
        let (len, mut bytes) = (word::short_text_len(text_word as u64), text_word.to_le_bytes());
        let can_be_read = len <= width && bytes[..len].last() != Some(&pad);
        bytes[len..].fill(pad);
        bytes[width..].fill(0);
        can_be_read.then_some([i64::from_le_bytes(bytes); 2])
    };
    let listed = |ranges: &[[i64; 2]]| {
        let words: Vec<i64> = ranges.iter().flat_map(|&[low, high]| low..=high).take(RANGES_MAX + 1).collect();
        let mut found: Ranges = words.iter().copied().filter_map(padded).collect();
        found.sort_unstable();
        (words.len() <= RANGES_MAX).then_some(found)
    };
    listed(ranges).or_else(|| listed(&complement(ranges)).map(|others| complement(&others)))
}

fn complement(ranges: &[[i64; 2]]) -> Ranges {
    let starts = std::iter::once(Some(i64::MIN)).chain(ranges.iter().map(|range| range[1].checked_add(1)));
    let ends = ranges.iter().map(|range| range[0].checked_sub(1)).chain([Some(i64::MAX)]);
    starts.zip(ends).filter_map(|(start, end)| Some([start?, end?])).filter(|[start, end]| start <= end).collect()
}

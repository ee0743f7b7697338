//! Sums of doubles that lose nothing, so that a sliding sum is the same whatever has passed through it.
//!
//! Two doubles hold the sum exactly while its values lie within some 50 binary places of each other. What they can't
//! hold goes to a fixed-point number wide enough for any double.

use bytemuck::{Pod, Zeroable};

use super::arena::Addr;

/// 2,098 places for the doubles, and room for the carries of 2^64 of them and a sign.
pub const WIDE_WORDS: u32 = 34;
pub type Wide = [u64; WIDE_WORDS as usize];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sum {
    pub high: f64,
    pub low: f64,
    /// How many of the values are infinity, minus infinity and NaN.
    pub specials: [u32; 3],
    pub wide: Addr,
}

/// The rounded sum, and what rounding lost.
#[inline(always)]
pub fn two_sum(a: f64, b: f64) -> [f64; 2] {
    let sum = a + b;
    let part = sum - a;
    [sum, (a - (sum - part)) + (b - part)]
}

pub fn two_product(a: f64, b: f64) -> [f64; 2] {
    [a * b, a.mul_add(b, -(a * b))]
}

impl Sum {
    /// Gives false, and changes nothing, if the two doubles can't take the value.
    #[inline(always)]
    pub fn add(&mut self, value: f64) -> bool {
        let [high, lost] = two_sum(self.high, value);
        let [low, lost] = two_sum(self.low, lost);
        // An overflow or a special value makes `lost` NaN.
        if lost == 0.0 {
            (self.high, self.low) = (high, low);
        }
        lost == 0.0
    }

    /// Tries again with as much as can be in the high part. Gives what is still left for the wide number, or zero.
    #[cold]
    pub fn add_awkward(&mut self, value: f64, is_leaving: bool) -> f64 {
        if !value.is_finite() {
            let count = &mut self.specials[if value.is_nan() { 2 } else { usize::from(value < 0.0) }];
            *count = if is_leaving { count.saturating_sub(1) } else { count.saturating_add(1) };
            return 0.0;
        }
        let value = if is_leaving { -value } else { value };
        if let [high, low] = two_sum(self.high, self.low)
            && low.is_finite()
        {
            (self.high, self.low) = (high, low);
        }
        if self.add(value) { 0.0 } else { value }
    }

    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.specials == [0; 3] && self.wide == 0
    }

    /// The nearest double, and the nearest to what that leaves.
    pub fn value(&self, wide: Option<Wide>) -> [f64; 2] {
        match (self.specials, wide) {
            ([0, 0, 0], None) => two_sum(self.high, self.low),
            ([0, 0, 0], Some(mut wide)) => {
                [self.high, self.low].into_iter().for_each(|part| add_wide(&mut wide, part));
                let high = round_wide(wide);
                add_wide(&mut wide, if high.is_finite() { -high } else { 0.0 });
                [high, round_wide(wide)]
            }
            ([_, 0, 0], _) => [f64::INFINITY, 0.0],
            ([0, _, 0], _) => [f64::NEG_INFINITY, 0.0],
            _ => [f64::NAN, 0.0],
        }
    }
}

/// Adds a finite value to a number in two's complement whose lowest place is 2^-1074.
pub fn add_wide(wide: &mut [u64], value: f64) {
    let (exponent, fraction) = ((value.to_bits() >> 52 & 0x7FF) as usize, value.to_bits() & ((1 << 52) - 1));
    let (mantissa, place) = if exponent == 0 { (fraction, 0) } else { (fraction | 1 << 52, exponent - 1) };
    let mut carry = (i128::from(mantissa) << (place % 64)) * if value < 0.0 { -1 } else { 1 };
    for word in &mut wide[place / 64..] {
        if carry == 0 {
            break;
        }
        carry += i128::from(*word);
        (*word, carry) = (carry as u64, carry >> 64);
    }
}

fn round_wide(mut wide: Wide) -> f64 {
    let is_negative = wide[wide.len() - 1] >> 63 == 1;
    if is_negative {
        let mut carry = true;
        wide.iter_mut().for_each(|word| (*word, carry) = (!*word).overflowing_add(carry.into()));
    }
    let top = wide.iter().rposition(|&word| word != 0).unwrap_or(0).max(1);
    let has_more = wide[..top - 1].iter().any(|&word| word != 0);
    // The cast rounds to nearest. Where there is more below, the top two words have more than 64 places.
    let leading = (u128::from(wide[top]) << 64 | u128::from(wide[top - 1]) | u128::from(has_more)) as f64;
    let exponent = (top as i32 - 1) * 64 - 1074;
    let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    leading * power(exponent / 2) * power(exponent - exponent / 2) * if is_negative { -1.0 } else { 1.0 }
}

/// The variance, from the sums of the values and of their squares, each in two parts.
pub fn variance(count: u64, sum: [f64; 2], squares: [f64; 2], of_sample: bool) -> f64 {
    let count = count as f64;
    let ([scaled, scaled_rest], [square, square_rest]) = (two_product(squares[0], count), two_product(sum[0], sum[0]));
    let rest = (scaled_rest + squares[1] * count) - (square_rest + 2.0 * sum[0] * sum[1]);
    let spread = (scaled - square) + rest;
    // Below this, it is the rounding of the line above.
    if spread <= scaled * 1e-30 { 0.0 } else { spread / (count * (count - f64::from(u8::from(of_sample)))) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::keys::mix;

    fn total(changes: impl IntoIterator<Item = (f64, bool)>) -> f64 {
        let (mut sum, mut wide) = (Sum::zeroed(), [0; WIDE_WORDS as usize]);
        for (value, is_leaving) in changes {
            if !sum.add(if is_leaving { -value } else { value }) {
                add_wide(&mut wide, sum.add_awkward(value, is_leaving));
            }
        }
        sum.value(Some(wide))[0]
    }

    #[test]
    fn values_of_any_size_leave_no_trace() {
        let noise: Vec<f64> =
            (0..5000).map(|index| f64::from_bits(mix(index, 2))).chain([f64::MAX, f64::MAX]).collect();
        for kept in [0.1, -3e-320, 1e300, -7.25, 0.0] {
            let (entering, leaving) = (noise.iter().map(|&it| (it, false)), noise.iter().map(|&it| (it, true)));
            assert_eq!(total(entering.chain([(kept, false)]).chain(leaving)), kept);
        }
    }

    #[test]
    fn the_sum_is_rounded_once() {
        let sum = |values: &[f64]| total(values.iter().map(|&value| (value, false)));
        assert_eq!(sum(&[0.1; 10]), 1.0);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0, 1e-200]), 1.0 + f64::EPSILON);
        assert_eq!(sum(&[f64::MAX, f64::MAX]), f64::INFINITY);
        assert!(sum(&[f64::INFINITY, f64::NEG_INFINITY]).is_nan());
    }
}

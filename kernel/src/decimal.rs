//! Prices with implied decimals, as doubles that compare as the prices do.
//!
//! Decimal numbers of up to 15 significant digits all round to different doubles, and in the same order. So where a
//! price is rounded correctly, as the compiler rounds a constant, comparing the doubles is comparing the prices,
//! whatever their scales. With more digits two prices may share a double, and such a price is refused.

/// The largest mantissa that needs no look at its digits.
pub const MANTISSA_MAX: i64 = 999_999_999_999_999;

/// Exact, since 10^22 still fits in a double.
pub fn power_of_ten(exponent: u32) -> f64 {
    10u64.pow(exponent) as f64
}

/// The double nearest to `mantissa` / 10^`decimals`, or `None` past 15 significant digits.
pub fn to_double(mut mantissa: i128, decimals: u8) -> Option<f64> {
    let mut zeros = 0;
    while mantissa.abs() > MANTISSA_MAX.into() {
        if mantissa % 10 != 0 {
            return None;
        }
        (mantissa, zeros) = (mantissa / 10, zeros + 1);
    }
    // Both operands are exact, so the one operation rounds correctly.
    let (digits, scale) = (mantissa as i64 as f64, power_of_ten(decimals.abs_diff(zeros).into()));
    Some(if zeros > decimals { digits * scale } else { digits / scale })
}

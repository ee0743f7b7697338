//! Numbers and short text from their spelling, eight bytes at a time where the spelling is plain.
//!
//! The `plain_*` methods give `None` for anything unusual, and the general functions then decide. Both give the same
//! values: whole numbers are exact, and doubles are correctly rounded.

use followby_kernel::Type;

use crate::error::quote;

/// In place of a decimal mark, while that is not known: only whole numbers are then plain.
pub(crate) const NO_MARK: u8 = 0;
const ONES: u64 = 0x0101_0101_0101_0101;
const HIGH_BITS: u64 = 0x80 * ONES;
/// Any number of this many digits is exact as a double.
const EXACT_DIGITS_MAX: usize = 15;
const POWERS_OF_TEN: [i64; 19] = {
    let mut powers = [1; 19];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = 10 * powers[index - 1];
        index += 1;
    }
    powers
};

/// A value's spelling, with at least eight readable bytes after it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    padded: &'a [u8],
    start: usize,
    end: usize,
}

impl<'a> Token<'a> {
    #[inline(always)]
    pub fn new(padded: &'a [u8], start: usize, end: usize) -> Self {
        Self { padded, start, end }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.padded[self.start..self.end]
    }

    #[inline(always)]
    fn len(self) -> usize {
        self.end - self.start
    }

    #[inline(always)]
    fn word_at(self, position: usize) -> u64 {
        u64::from_le_bytes(self.padded[position..position + 8].try_into().expect("the slice has eight bytes"))
    }

    /// The first eight bytes, which may run past its end.
    #[inline(always)]
    pub fn first_word(self) -> u64 {
        self.word_at(self.start)
    }

    /// Takes off a minus sign, with no branch: signs are often as good as random.
    #[inline(always)]
    fn split_sign(self) -> (bool, Self) {
        let is_negative = (self.padded[self.start] == b'-') & (self.len() > 0);
        (is_negative, Self { start: self.start + usize::from(is_negative), ..self })
    }

    #[inline(always)]
    fn unsigned(self) -> Option<i64> {
        let len = self.len();
        if (1..=8).contains(&len) {
            return digits(self.word_at(self.start), len);
        }
        if !(9..=19).contains(&len) {
            return None;
        }
        let low = digits(self.word_at(self.end - 8), 8)?;
        if len <= 16 {
            return Some(digits(self.word_at(self.start), len - 8)? * POWERS_OF_TEN[8] + low);
        }
        let middle = digits(self.word_at(self.end - 16), 8)? * POWERS_OF_TEN[8];
        digits(self.word_at(self.start), len - 16)?.checked_mul(POWERS_OF_TEN[16])?.checked_add(middle + low)
    }

    #[inline(always)]
    pub fn plain_long(self) -> Option<i64> {
        let (is_negative, rest) = self.split_sign();
        let flip = -i64::from(is_negative);
        Some((rest.unsigned()? ^ flip) - flip)
    }

    /// The digits of an unsigned decimal as one number, and how many follow the point.
    #[inline(always)]
    fn decimal(self, digits_max: usize, mark: u8) -> Option<(i64, usize)> {
        let (word, len) = (self.word_at(self.start), self.len());
        let zeroed = word ^ (u64::from(mark) * ONES);
        let point = ((zeroed.wrapping_sub(ONES) & !zeroed & HIGH_BITS).trailing_zeros() / 8) as usize;
        if point >= len.min(8) {
            return if len <= digits_max { Some((self.unsigned()?, 0)) } else { None };
        }
        let decimals = len - point - 1;
        if mark == NO_MARK || point == 0 || decimals == 0 || len - 1 > digits_max {
            return None;
        }
        if len <= 8 {
            let before_point = (1 << (8 * point)) - 1;
            return Some((digits(word & before_point | word >> 8 & !before_point, len - 1)?, decimals));
        }
        let fraction = Self { start: self.end - decimals, ..self }.unsigned()?;
        Some((digits(word, point)? * POWERS_OF_TEN[decimals] + fraction, decimals))
    }

    #[inline(always)]
    pub fn plain_double(self) -> Option<f64> {
        self.plain_double_with(b'.')
    }

    /// The digits and the power of ten are both exact, so their quotient is correctly rounded.
    #[inline(always)]
    pub fn plain_double_with(self, mark: u8) -> Option<f64> {
        let (is_negative, rest) = self.split_sign();
        let (mantissa, decimals) = rest.decimal(EXACT_DIGITS_MAX, mark)?;
        let magnitude = mantissa as f64 / POWERS_OF_TEN[decimals] as f64;
        Some(f64::from_bits(magnitude.to_bits() | u64::from(is_negative) << 63))
    }

    /// The number times 10^`scale`.
    #[inline(always)]
    pub fn plain_scaled(self, scale: usize) -> Option<i64> {
        let (mantissa, decimals) = self.decimal(18, b'.')?;
        mantissa.checked_mul(POWERS_OF_TEN[scale.checked_sub(decimals)?])
    }

    /// The kernel's text word, for one to eight bytes of ASCII with no space or control character.
    #[inline(always)]
    pub fn plain_text_word(self) -> Option<u64> {
        if !(1..=8).contains(&self.len()) {
            return None;
        }
        let (word, kept) = (self.word_at(self.start), u64::MAX >> (64 - 8 * self.len()));
        let unusual = (word | word.wrapping_sub(0x21 * ONES)) & HIGH_BITS & kept;
        (unusual == 0).then_some(word | !kept)
    }
}

/// The value of the first `len` bytes of `word`, 1 to 8, if all are digits.
#[inline(always)]
fn digits(word: u64, len: usize) -> Option<i64> {
    let values = (word ^ (u64::from(b'0') * ONES)) << (64 - 8 * len);
    if (values | values.wrapping_add(0x76 * ONES)) & HIGH_BITS != 0 {
        return None;
    }
    let pairs = values.wrapping_mul(10 << 8 | 1) >> 8 & 0x00FF_00FF_00FF_00FF;
    let quads = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_FFFF_0000_FFFF;
    Some((quads.wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Misfit {
    NotANumber,
    NotWhole,
    OutOfRange,
}

impl Misfit {
    pub fn describe(self, text: &[u8], ty: Type) -> String {
        let shown = quote(text);
        match self {
            Self::NotANumber => format!("{shown} is not a number"),
            Self::NotWhole => format!("{shown} is not a whole number, as the type {ty} needs"),
            Self::OutOfRange => format!("{shown} is out of range for the type {ty}"),
        }
    }
}

/// A decimal number times 10^`scale`, cut toward zero, and whether that is exact. It never passes through a double.
pub(crate) fn scaled(text: &str, scale: usize) -> Result<(i64, bool), Misfit> {
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().map_err(|_| Misfit::NotANumber)?),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let all_digits = || whole.bytes().chain(fraction.bytes());
    if all_digits().next().is_none() || !all_digits().all(|byte| byte.is_ascii_digit()) {
        return Err(Misfit::NotANumber);
    }
    let sign = if mantissa.starts_with('-') { -1 } else { 1 };
    let shift_in = |value: i64, digit: u8| value.checked_mul(10)?.checked_add(sign * i64::from(digit));
    let mut places = whole.len() as i64 + i64::from(exponent) + scale as i64;
    let (mut value, mut is_exact) = (0, true);
    for byte in all_digits() {
        if places > 0 {
            value = shift_in(value, byte - b'0').ok_or(Misfit::OutOfRange)?;
        } else {
            is_exact &= byte == b'0';
        }
        places -= 1;
    }
    while places > 0 && value != 0 {
        value = shift_in(value, 0).ok_or(Misfit::OutOfRange)?;
        places -= 1;
    }
    Ok((value, is_exact))
}

/// Takes any spelling of a whole number, such as `100.0`.
pub(crate) fn long(text: &str) -> Result<i64, Misfit> {
    scaled(text, 0).and_then(|(value, is_exact)| if is_exact { Ok(value) } else { Err(Misfit::NotWhole) })
}

pub(crate) fn int(text: &str) -> Result<i32, Misfit> {
    long(text)?.try_into().map_err(|_| Misfit::OutOfRange)
}

/// Takes `NaN` and `Infinity` too, but no digits that would round to infinity.
pub(crate) fn double(text: &str) -> Result<f64, Misfit> {
    let value: f64 = text.parse().map_err(|_| Misfit::NotANumber)?;
    if value.is_infinite() && text.bytes().any(|byte| byte.is_ascii_digit()) {
        Err(Misfit::OutOfRange)
    } else {
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use followby_kernel::word;

    use super::*;

    #[test]
    fn plain_spellings_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut taken = [0; 4];
        for _ in 0..300_000 {
            let alphabet = [&b"0123456789"[..], b"01234567890123456789.", b"0123456789.-/: \xC3"][random.usize(..3)];
            let mut padded: Vec<u8> = (0..40).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            if random.u8(..4) == 0 {
                padded[0] = b'-';
            }
            let token = Token::new(&padded, 0, random.usize(..22));
            let text = String::from_utf8_lossy(token.bytes());
            if let Some(value) = token.plain_long() {
                assert_eq!((text.parse(), long(&text)), (Ok(value), Ok(value)), "{text}");
                taken[0] += 1;
            }
            if let Some(value) = token.plain_double() {
                assert_eq!(text.parse().map(f64::to_bits), Ok(value.to_bits()), "{text}");
                taken[1] += 1;
            }
            if let Some(value) = token.plain_scaled(9) {
                assert_eq!(scaled(&text, 9), Ok((value, true)), "{text}");
                taken[2] += 1;
            }
            if let Some(value) = token.plain_text_word() {
                assert_eq!(word::short_text(text.trim().as_bytes()), Some(value), "{text}");
                taken[3] += 1;
            }
        }
        assert!(taken.iter().all(|&count| count > 30_000), "{taken:?}");
    }

    #[test]
    fn whole_numbers_are_exact_in_any_spelling() {
        assert_eq!(long("-9223372036854775808"), Ok(i64::MIN));
        assert_eq!(long("9007199254740993.00"), Ok((1 << 53) + 1));
        assert_eq!(long("+1.5e3"), Ok(1500));
        assert_eq!(long("0e2000000000"), Ok(0));
        assert_eq!(long("9223372036854775808"), Err(Misfit::OutOfRange));
        assert_eq!(long("15e-1"), Err(Misfit::NotWhole));
        assert_eq!(int("2147483648"), Err(Misfit::OutOfRange));
        assert_eq!(double("1e999"), Err(Misfit::OutOfRange));
        for text in ["", "-", ".", "1e", "1.2.3", "0x10", "1 2"] {
            assert_eq!(long(text), Err(Misfit::NotANumber), "{text}");
        }
    }
}

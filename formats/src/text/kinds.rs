//! The narrowest type that holds all of a column's values, and loses nothing of any.

use std::ops::BitOrAssign;

use followby_kernel::Type;

use crate::number::{self, Token};

/// The kinds of value that a column or a key has held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Kinds(u8);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const BOOL: Self = Self(1);
    pub const WHOLE: Self = Self(2);
    /// A `long` that a `double` would round.
    pub const BIG: Self = Self(4);
    pub const FRACTION: Self = Self(8);
    /// `NaN` or an infinity: a number among numbers, and else text.
    pub const NOT_FINITE: Self = Self(16);
    pub const TEXT: Self = Self(32);
    /// `n/a` and its like: null among numbers, and else text.
    pub const NULL_WORD: Self = Self(64);

    /// The kind of the commonest spellings, at the speed of the decoders.
    #[inline]
    pub fn of_plain(token: Token<'_>) -> Option<Self> {
        if has_leading_zero(token.bytes()) {
            return Some(Self::TEXT);
        }
        token.plain_long().map(Self::of_whole).or_else(|| token.plain_double().map(|_| Self::FRACTION))
    }

    /// The kind of a value that is spelled as programs do. `007` is a code, and so is a number too long for a `long`.
    pub fn of_text(text: &str) -> Self {
        let is_whole = !text.contains(['.', 'e', 'E']);
        match number::double(text) {
            _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => Self::BOOL,
            _ if has_leading_zero(text.as_bytes()) => Self::TEXT,
            Ok(value) if !value.is_finite() => Self::NOT_FINITE,
            Ok(_) if is_whole => number::long(text).map_or(Self::TEXT, Self::of_whole),
            Ok(_) => Self::FRACTION,
            Err(_) => Self::TEXT,
        }
    }

    fn of_whole(value: i64) -> Self {
        if value.unsigned_abs() > 1 << f64::MANTISSA_DIGITS { Self::BIG } else { Self::WHOLE }
    }

    pub fn has(self, kind: Self) -> bool {
        self.0 & kind.0 != 0
    }

    pub fn ty(self) -> Type {
        let values = self.0 & !Self::NULL_WORD.0;
        let is_within = |kinds: &[Self]| kinds.iter().fold(values, |rest, kind| rest & !kind.0) == 0;
        match Self(values) {
            Self::NONE | Self::NOT_FINITE => Type::Text,
            Self::BOOL => Type::Bool,
            _ if is_within(&[Self::WHOLE, Self::BIG]) => Type::Long,
            _ if is_within(&[Self::WHOLE, Self::FRACTION, Self::NOT_FINITE]) => Type::Double,
            _ => Type::Text,
        }
    }
}

impl BitOrAssign for Kinds {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// Padding before a fraction, as in `09.50`, loses nothing.
fn has_leading_zero(text: &[u8]) -> bool {
    matches!(text, [b'0', b'0'..=b'9', ..] | [b'-' | b'+', b'0', b'0'..=b'9', ..]) && !text.contains(&b'.')
}

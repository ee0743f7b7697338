//! The ops that need nothing but their operands. The compiler folds constants with the same code.

use crate::store::keys::mix;
use crate::tables::{MathFunction, OpKind};
use crate::word::from_double;

/// The plain ops of `OpKind::is_common`.
#[inline(always)]
pub(crate) fn apply_common(kind: OpKind, a: u64, b: u64) -> u64 {
    let (x, y) = (a as i64, b as i64);
    let (p, q) = (f64::from_bits(a), f64::from_bits(b));
    match kind {
        OpKind::Copy => a,
        OpKind::Add => a.wrapping_add(b),
        OpKind::Subtract => a.wrapping_sub(b),
        OpKind::Multiply => a.wrapping_mul(b),
        OpKind::ToInt => i64::from(x as i32) as u64,
        OpKind::AddDouble => from_double(p + q),
        OpKind::SubtractDouble => from_double(p - q),
        OpKind::MultiplyDouble => from_double(p * q),
        OpKind::DivideDouble => from_double(p / q),
        OpKind::ToDouble => (x as f64).to_bits(),
        OpKind::Equal => (a == b).into(),
        OpKind::NotEqual => (a != b).into(),
        OpKind::Less => (x < y).into(),
        OpKind::LessOrEqual => (x <= y).into(),
        OpKind::LessDouble => (p < q).into(),
        OpKind::LessOrEqualDouble => (p <= q).into(),
        OpKind::Not => (a == 0).into(),
        OpKind::Mix => mix(a, b),
        _ => 0,
    }
}

/// Applies an op to two values that aren't null. Gives `None` for a null, and for an op that isn't of this kind.
pub fn apply(kind: OpKind, a: u64, b: u64) -> Option<u64> {
    let (x, y) = (a as i64, b as i64);
    let (p, q) = (f64::from_bits(a), f64::from_bits(b));
    Some(match kind {
        OpKind::Remainder if y == 0 => return None,
        OpKind::Remainder => x.wrapping_rem(y) as u64,
        OpKind::Abs => x.wrapping_abs() as u64,
        OpKind::Min => x.min(y) as u64,
        OpKind::Max => x.max(y) as u64,
        OpKind::BitAnd => a & b,
        OpKind::BitOr => a | b,
        OpKind::BitXor => a ^ b,
        OpKind::SaturatingAdd => x.saturating_add(y) as u64,
        OpKind::SaturatingMultiply => x.saturating_mul(y) as u64,
        OpKind::RemainderDouble => from_double(p % q),
        OpKind::NegateDouble => from_double(-p),
        OpKind::MinDouble | OpKind::MaxDouble if p.is_nan() || q.is_nan() => from_double(f64::NAN),
        OpKind::MinDouble => std::cmp::min_by(p, q, f64::total_cmp).to_bits(),
        OpKind::MaxDouble => std::cmp::max_by(p, q, f64::total_cmp).to_bits(),
        OpKind::Math(function) => from_double(math(function, p, q)),
        OpKind::DoubleToInt => i64::from(p as i32) as u64,
        OpKind::DoubleToLong => p as i64 as u64,
        OpKind::Round => (p.floor() as i64).saturating_add((p - p.floor() >= 0.5).into()) as u64,
        _ if kind.is_plain() => apply_common(kind, a, b),
        _ => return None,
    })
}

#[inline(never)]
fn math(function: MathFunction, p: f64, q: f64) -> f64 {
    match function {
        MathFunction::Abs => p.abs(),
        MathFunction::Signum if p == 0.0 => p,
        MathFunction::Signum => p.signum(),
        MathFunction::Floor => p.floor(),
        MathFunction::Ceil => p.ceil(),
        MathFunction::Rint => p.round_ties_even(),
        MathFunction::Sqrt => p.sqrt(),
        MathFunction::Exp => p.exp(),
        MathFunction::Log => p.ln(),
        MathFunction::Log10 => p.log10(),
        // Java's rule, where C's gives 1.
        MathFunction::Pow if q.is_nan() || p.abs() == 1.0 && q.is_infinite() => f64::NAN,
        MathFunction::Pow => p.powf(q),
    }
}

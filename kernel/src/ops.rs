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
        OpKind::Copy | OpKind::WherePresent => a,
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
        OpKind::FloorDivide | OpKind::FloorModulo if y == 0 => return None,
        OpKind::FloorDivide => (x.wrapping_div(y) - i64::from(rounds_up(x, y))) as u64,
        OpKind::FloorModulo => (x.wrapping_rem(y) + if rounds_up(x, y) { y } else { 0 }) as u64,
        OpKind::ExactAdd => x.checked_add(y)? as u64,
        OpKind::ExactSubtract => x.checked_sub(y)? as u64,
        OpKind::ExactMultiply => x.checked_mul(y)? as u64,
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

/// Whether plain division, which rounds towards zero, gives more than the true quotient.
fn rounds_up(x: i64, y: i64) -> bool {
    x.wrapping_rem(y) != 0 && (x < 0) != (y < 0)
}

/// What is left of `p` by the nearest multiple of `q`, the even one in a tie.
fn ieee_remainder(p: f64, q: f64) -> f64 {
    let step = q.abs();
    let within_two = p.abs() % (step + step);
    let is_odd = within_two >= step;
    let left = if is_odd { within_two - step } else { within_two };
    let is_over = left > step - left || left == step - left && is_odd;
    (if is_over { left - step } else { left }) * p.signum()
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
        MathFunction::Sin => p.sin(),
        MathFunction::Cos => p.cos(),
        MathFunction::Tan => p.tan(),
        MathFunction::Asin => p.asin(),
        MathFunction::Acos => p.acos(),
        MathFunction::Atan => p.atan(),
        MathFunction::Sinh => p.sinh(),
        MathFunction::Cosh => p.cosh(),
        MathFunction::Tanh => p.tanh(),
        MathFunction::Cbrt => p.cbrt(),
        MathFunction::Atan2 => p.atan2(q),
        MathFunction::Hypot => p.hypot(q),
        MathFunction::Log1p => p.ln_1p(),
        MathFunction::Expm1 => p.exp_m1(),
        MathFunction::CopySign => p.copysign(q),
        MathFunction::IeeeRemainder => ieee_remainder(p, q),
        MathFunction::NextUp => p.next_up(),
        MathFunction::NextDown => p.next_down(),
        MathFunction::Ulp if p.is_infinite() => f64::INFINITY,
        MathFunction::Ulp if p.abs() == f64::MAX => f64::MAX - f64::MAX.next_down(),
        MathFunction::Ulp => p.abs().next_up() - p.abs(),
    }
}

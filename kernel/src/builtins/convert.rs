//! Between text, numbers and booleans, with Java's spellings.

use std::fmt::{self, Write};

use super::text::trim;
use super::{Answer, Spill, double, whole};
use crate::row::Value;
use crate::schema::Type;

/// As `Double.toString`.
pub fn write_double(out: &mut impl Write, value: f64) -> fmt::Result {
    if value.is_infinite() {
        return out.write_str(if value > 0.0 { "Infinity" } else { "-Infinity" });
    }
    if value == 0.0 || value.is_nan() || (1e-3..1e7).contains(&value.abs()) {
        return write!(out, "{value:?}");
    }
    let mut shortest = [0; 32];
    write!(Spill::new(&mut shortest), "{value:E}")?;
    if shortest.contains(&b'.') { write!(out, "{value:E}") } else { write!(out, "{value:.1E}") }
}

fn parse_double(text: &str) -> Option<f64> {
    let text = trim(text);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if matches!(unsigned, "NaN" | "Infinity") {
        return text.parse().ok();
    }
    let is_number = unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    is_number.then(|| text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text).parse().ok())?
}

pub fn parse(text: &str, to: Type) -> Option<Answer> {
    match to {
        Type::Bool => Some(whole(text.eq_ignore_ascii_case("true"))),
        Type::Int => text.parse::<i32>().ok().map(whole),
        Type::Long => text.parse::<i64>().ok().map(whole),
        Type::Double => parse_double(text).map(double),
        Type::Text | Type::Object => None,
    }
}

fn cast_text(text: &str, to: Type) -> Option<Answer> {
    let trimmed = trim(text);
    match to {
        Type::Bool if !["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(trimmed)) => None,
        Type::Long => parse(trimmed.strip_suffix(['l', 'L']).unwrap_or(trimmed), to),
        _ => parse(trimmed, to),
    }
}

pub fn cast(value: Value<'_>, to: Type, out: &mut Spill<'_>) -> Option<Answer> {
    Some(match (value, to) {
        (Value::Text(text), Type::Text) => out.push(text.as_bytes()),
        (Value::Text(text), _) => cast_text(&text, to)?,
        (Value::Bool(value), Type::Bool) => whole(value),
        (Value::Bool(value), Type::Text) => out.push(if value { b"true" } else { b"false" }),
        (Value::Int(value), _) => cast(Value::Long(value.into()), to, out)?,
        (Value::Long(value), Type::Int) => whole(value as i32),
        (Value::Long(value), Type::Long) => whole(value),
        (Value::Long(value), Type::Double) => double(value as f64),
        (Value::Long(value), Type::Text) => write!(out, "{value}").ok().and(Some(Answer::Written))?,
        (Value::Double(value), Type::Int) => whole(value as i32),
        (Value::Double(value), Type::Long) => whole(value as i64),
        (Value::Double(value), Type::Double) => double(value),
        (Value::Double(value), Type::Text) => write_double(out, value).ok().and(Some(Answer::Written))?,
        _ => return None,
    })
}

//! Writes rows as JSON Lines.
//!
//! A double always has a point or an exponent, and reads back as the same bits. One that isn't finite is a string.

use followby_kernel::{Row, RuleInfo, Value};

/// The parts of a rule's rows that never change.
#[derive(Clone, Debug)]
struct Template {
    /// Up to the time's digits.
    opening: Vec<u8>,
    /// For each column, the comma, the key and the colon.
    keys: Vec<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub struct JsonRows {
    templates: Vec<Template>,
}

impl JsonRows {
    pub fn new(rules: &[RuleInfo]) -> Self {
        let around = |before: &[u8], name: &str, after: &[u8]| {
            let mut out = before.to_vec();
            write_text(&mut out, name);
            out.extend_from_slice(after);
            out
        };
        let template = |rule: &RuleInfo| Template {
            opening: around(b"{\"@rule\":", &rule.name, b",\"@time\":"),
            keys: rule.columns.iter().map(|column| around(b",", &column.name, b":")).collect(),
        };
        Self { templates: rules.iter().map(template).collect() }
    }

    /// Appends the row, and its line feed.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, row: &Row<'_>) {
        let template = &self.templates[row.rule()];
        out.extend_from_slice(&template.opening);
        write_long(out, row.time());
        if row.is_removed() {
            out.extend_from_slice(b",\"@removed\":true");
        }
        for (key, value) in template.keys.iter().zip(row.values()) {
            out.extend_from_slice(key);
            write_json(out, &value);
        }
        out.extend_from_slice(b"}\n");
    }
}

/// Adds members to the line that `out` ends with. The values are JSON.
pub fn extend_line(out: &mut Vec<u8>, keys: &[&str], values: &[Vec<u8>]) {
    out.truncate(out.len() - b"}\n".len());
    for (key, value) in keys.iter().zip(values) {
        out.push(b',');
        write_text(out, key);
        out.push(b':');
        out.extend_from_slice(value);
    }
    out.extend_from_slice(b"}\n");
}

#[inline]
#[deny(clippy::wildcard_enum_match_arm)]
pub fn write_json(out: &mut Vec<u8>, value: &Value<'_>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
        Value::Int(value) => write_long(out, (*value).into()),
        Value::Long(value) => write_long(out, *value),
        Value::Double(value) => write_double(out, *value),
        Value::Text(text) => write_text(out, text),
        Value::Event(event) => write_object(out, event.iter()),
        Value::Map(map) => write_object(out, map.iter()),
        Value::List(list) => write_array(out, list.iter().map(Value::Event)),
        Value::Array(array) => write_array(out, array.iter()),
        _ => unreachable!("the lint above fails the build when the kernel gains a kind of value"),
    }
}

fn write_array<'a>(out: &mut Vec<u8>, values: impl Iterator<Item = Value<'a>>) {
    out.push(b'[');
    for (index, value) in values.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_json(out, &value);
    }
    out.push(b']');
}

fn write_object<'a>(out: &mut Vec<u8>, entries: impl Iterator<Item = (&'a str, Value<'a>)>) {
    out.push(b'{');
    for (index, (key, value)) in entries.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_text(out, key);
        out.push(b':');
        write_json(out, &value);
    }
    out.push(b'}');
}

#[inline]
pub(crate) fn write_long(out: &mut Vec<u8>, value: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

#[inline]
fn write_double(out: &mut Vec<u8>, value: f64) {
    match value {
        f64::INFINITY => out.extend_from_slice(b"\"Infinity\""),
        f64::NEG_INFINITY => out.extend_from_slice(b"\"-Infinity\""),
        _ if value.is_nan() => out.extend_from_slice(b"\"NaN\""),
        _ => out.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes()),
    }
}

#[inline]
pub(crate) fn write_text(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(value: f64) -> String {
        let mut out = Vec::new();
        write_double(&mut out, value);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_double_has_a_point_or_an_exponent_and_reads_back() {
        assert_eq!([224.0, -0.0, 0.1].map(spelled), ["224.0", "-0.0", "0.1"]);
        assert_eq!(
            [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(spelled),
            ["\"NaN\"", "\"Infinity\"", "\"-Infinity\""]
        );
        let mut random = fastrand::Rng::with_seed(1);
        let random = std::iter::repeat_with(|| f64::from_bits(random.u64(..))).filter(|value| value.is_finite());
        for value in (-30..30).map(|power| 10_f64.powi(power)).chain(random.take(10_000)) {
            let text = spelled(value);
            assert!(text.contains(['.', 'e']), "{text}");
            assert_eq!(text.parse(), Ok(value));
        }
    }
}

//! Names as people write them: in any letter case, as words, and with a unit.

use crate::time::TimeUnit;

/// What the time is called, in loose form, the likeliest first.
const TIME_NAMES: [&str; 16] = [
    "time",
    "timestamp",
    "datetime",
    "ts",
    "tsevent",
    "eventtime",
    "tradetime",
    "transacttime",
    "gmttime",
    "utctime",
    "localtime",
    "epoch",
    "unixtime",
    "date",
    "tradedate",
    "day",
];
/// Where in `TIME_NAMES` those of a day start.
const DAY_NAMES_START: usize = 13;

/// A name's letters and digits, in lower case: `Bid Price`, `bid_price` and `<BIDPRICE>` are one. `% Change` is not
/// `Change`.
pub(crate) fn loose(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric() || matches!(c, '%' | '+')).flat_map(char::to_lowercase).collect()
}

/// Splits `Price (USD)` into `Price` and `USD`.
pub(crate) fn split_note(name: &str) -> (&str, &str) {
    let inside = name.strip_suffix([')', ']', '\u{ff09}']);
    let parts = inside.and_then(|text| text.rsplit_once(['(', '[', '\u{ff08}']));
    parts.filter(|(stem, _)| !stem.is_empty()).map_or((name, ""), |(stem, note)| (stem.trim_end(), note.trim()))
}

/// A time's name without its unit or zone, as in `time_ms` or `Time (UTC)`, and that ending.
pub(crate) fn split_time_name(name: &str) -> (&str, &str) {
    let is_ending = |(_, ending): &(&str, &str)| {
        ending.to_lowercase().parse::<TimeUnit>().is_ok() || ending.eq_ignore_ascii_case("utc")
    };
    name.rsplit_once(['_', ' ']).filter(is_ending).unwrap_or_else(|| split_note(name))
}

/// How likely it is that this names the time: 0 is the likeliest.
pub(crate) fn time_rank(name: &str) -> Option<usize> {
    if name.eq_ignore_ascii_case("@time") {
        return Some(0);
    }
    let (stem, ending) = split_time_name(name);
    let stem = loose(stem);
    let position = TIME_NAMES.iter().position(|&known| known == stem)?;
    // `timestamp` goes before `time_ms`, but `time_ms` before `date`.
    let group = if position >= DAY_NAMES_START { 2 } else { usize::from(!ending.is_empty()) };
    Some(1 + group * TIME_NAMES.len() + position)
}

pub(crate) fn is_day_name(name: &str) -> bool {
    TIME_NAMES[DAY_NAMES_START..].contains(&loose(split_note(name).0).as_str())
}

/// Whether a field can have this name, in backquotes if need be.
pub(crate) fn is_field_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('@') && !name.contains(is_reserved)
}

/// The nearest name that a field can have.
pub(crate) fn field_name(name: &str) -> String {
    let name = name.replace(is_reserved, "_");
    match name.strip_prefix('@') {
        Some(rest) => format!("_{rest}"),
        None if name.is_empty() => "_".to_owned(),
        None => name,
    }
}

/// A dot would mean a nested event's field.
fn is_reserved(c: char) -> bool {
    matches!(c, '.' | '`') || c.is_control()
}

//! The values of an event or a row, as short texts.

use std::collections::HashMap;

use followby_formats::{printable, write_json};
use followby_kernel::Row;
use serde_json::value::RawValue;

pub const FIELDS_MAX: usize = 40;
/// Characters of one text, and of all of a node's values together.
pub const TEXT_MAX: usize = 200;
const ALL_MAX: usize = 600;

/// Most are never shown, so they stay as JSON unless that is long.
pub enum Values {
    Json(Box<str>),
    Texts(Box<[String]>),
}

impl Values {
    pub fn new(object: &str, names: &[String]) -> Self {
        if object.len() <= ALL_MAX { Self::Json(object.into()) } else { Self::Texts(texts(object, names).into()) }
    }

    pub fn of_row(row: &Row<'_>) -> Self {
        let json = |value| {
            let mut json = Vec::new();
            write_json(&mut json, &value);
            String::from_utf8_lossy(&json).into_owned()
        };
        Self::Texts(cut_all(row.values().take(FIELDS_MAX).map(json)).into())
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Json(object) => object.len(),
            Self::Texts(texts) => texts.iter().map(|text| size_of::<String>() + text.len()).sum(),
        }
    }

    pub fn texts(&self, names: &[String]) -> Vec<String> {
        match self {
            Self::Json(object) => texts(object, names),
            Self::Texts(texts) => texts.to_vec(),
        }
    }
}

fn texts(object: &str, names: &[String]) -> Vec<String> {
    let values: HashMap<String, &RawValue> = serde_json::from_str(object).unwrap_or_default();
    cut_all(names.iter().map(|name| values.get(name).map_or("null", |value| value.get())))
}

/// Each value is JSON. A text loses its quotes.
fn cut_all(values: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut room = ALL_MAX;
    let mut text = |json: &str| {
        let text = cut(serde_json::from_str::<String>(json).as_deref().unwrap_or(json), room.clamp(24, TEXT_MAX));
        room = room.saturating_sub(text.chars().count());
        text
    };
    values.map(|json| text(json.as_ref())).collect()
}

/// Users' text for the page: of bounded length, and with nothing that would hide or reorder what is round it.
pub fn shown(text: &str) -> String {
    cut(text, TEXT_MAX)
}

fn cut(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

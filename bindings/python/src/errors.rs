//! Raises the exception that stands for each of the command's exit statuses.

use followby::ReplayError;
use followby_kernel::SetupError;
use pyo3::{PyErr, import_exception};

import_exception!(followby._errors, InputError);
import_exception!(followby._errors, LimitError);
import_exception!(followby._errors, RulesError);
import_exception!(followby._errors, UsageError);

/// The flags that messages may name, and that Python has as keywords.
const FLAGS: &str = "type type-field time time-unit date zone on-error columns separator decimal date-order fractions \
                     encoding element reorder late sort from to until only skip set load memory horizon";
const RENAMED: [(&str, &str); 6] = [
    ("type", "event_type"),
    ("element", "elements"),
    ("from", "start"),
    ("to", "end"),
    ("set", "variables"),
    ("load", "tables"),
];

pub fn raised(error: impl Into<ReplayError>) -> PyErr {
    let error = error.into();
    let text = with_keywords(&error.to_string());
    match error {
        ReplayError::Input(error) if error.is_usage() => UsageError::new_err(text),
        ReplayError::Setup(SetupError::Memory { .. }) | ReplayError::Limit(_) => LimitError::new_err(text),
        ReplayError::Input(_) | ReplayError::Record(_) => InputError::new_err(text),
        _ => UsageError::new_err(text),
    }
}

/// Puts Python's keywords in place of the command's flags. What is in backquotes is the user's, and stays.
pub fn with_keywords(message: &str) -> String {
    let mut pieces = message.split("--");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let len = piece.find(|letter: char| !letter.is_ascii_lowercase() && letter != '-').unwrap_or(piece.len());
        let (flag, rest) = piece.split_at(len);
        let is_own_word =
            (text.is_empty() || text.ends_with([' ', '('])) && text.matches('`').count().is_multiple_of(2);
        if is_own_word && FLAGS.split(' ').any(|known| known == flag) {
            let keyword = RENAMED.iter().find(|(known, _)| *known == flag).map_or(flag, |(_, keyword)| keyword);
            text += &format!("`{}=`{rest}", keyword.replace('-', "_"));
        } else {
            text += &format!("--{piece}");
        }
    }
    text
}

//! What a LOBSTER file's name says, as in `AMZN_2012-06-21_34200000_57600000_message_10.csv`.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::NAME;
use crate::error::quote;

pub(super) const MESSAGE: &str = "_message";
pub(super) const ORDERBOOK: &str = "_orderbook";

fn file_name(path: Option<&Path>) -> Option<&str> {
    path?.file_name()?.to_str()
}

/// The symbol, with a warning if the name hasn't LOBSTER's own form, `SYMBOL_DATE_...`.
pub(super) fn symbol(path: Option<&Path>) -> (Option<String>, Option<String>) {
    let stem = path.and_then(Path::file_stem).unwrap_or_default().to_string_lossy();
    let mut parts = stem.split('_');
    let symbol = parts.next().filter(|symbol| !symbol.is_empty());
    let is_sure = symbol.is_some() && parts.next().is_some_and(|date| date.parse::<Date>().is_ok());
    let warning = (!is_sure).then(|| {
        let sym = symbol.map_or("null, and equals nothing".to_owned(), quote);
        format!("{NAME}'s symbol comes from a file name such as AMZN_2012-06-21_message.csv; here `sym` is {sym}")
    });
    (symbol.map(str::to_owned), warning)
}

pub(super) fn has(path: Option<&Path>, part: &str) -> bool {
    file_name(path).is_some_and(|name| name.contains(part))
}

/// How many levels of the book a message file covers.
pub(super) fn levels(path: Option<&Path>) -> Option<u32> {
    let (_, rest) = file_name(path)?.rsplit_once(MESSAGE)?;
    rest.strip_prefix('_')?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The other file of a pair: the same name with `other` in place of `own`, compressed or not.
pub(super) fn sibling(path: Option<&Path>, own: &str, other: &str) -> Option<PathBuf> {
    let (before, after) = file_name(path)?.rsplit_once(own)?;
    let plain = after.trim_end_matches(".gz").trim_end_matches(".zst");
    let paths = ["", ".gz", ".zst"]
        .map(|ending| path.map(|path| path.with_file_name(format!("{before}{other}{plain}{ending}"))));
    paths.into_iter().flatten().find(|path| path.is_file())
}

/// The other file of the pair that this one is of, whichever that is.
pub(crate) fn companion(path: &Path) -> Option<PathBuf> {
    sibling(Some(path), MESSAGE, ORDERBOOK).or_else(|| sibling(Some(path), ORDERBOOK, MESSAGE))
}

//! The methods of `java.lang.String`.

use std::fmt::Write;

use super::{Answer, Argument, Spill, whole};
use crate::limits::TEXT_BYTES_MAX;
use crate::tables::Builtin;

fn units(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// The byte offset of a position. Past the end, or between the two units of one character, the error is the offset of
/// the next boundary.
fn offset(text: &str, position: usize) -> Result<usize, usize> {
    let mut passed = 0;
    for (offset, letter) in text.char_indices() {
        if passed >= position {
            return if passed == position { Ok(offset) } else { Err(offset) };
        }
        passed += letter.len_utf16();
    }
    if passed == position { Ok(text.len()) } else { Err(text.len()) }
}

pub fn trim(text: &str) -> &str {
    text.trim_matches(|letter| letter <= ' ')
}

/// As `Character.isWhitespace`.
fn is_space(letter: char) -> bool {
    letter.is_whitespace() && !matches!(letter, '\u{85}' | '\u{A0}' | '\u{2007}' | '\u{202F}')
        || matches!(letter, '\u{1C}'..='\u{1F}')
}

/// To upper case and back, letter for letter.
fn fold(letter: char) -> char {
    let mut upper = letter.to_uppercase();
    let upper = if upper.len() == 1 { upper.next().unwrap_or(letter) } else { letter };
    upper.to_lowercase().next().unwrap_or(upper)
}

fn difference(a: impl Iterator<Item = i32>, b: impl Iterator<Item = i32>) -> Option<i32> {
    a.zip(b).map(|(a, b)| a - b).find(|&difference| difference != 0)
}

fn compare(a: &str, b: &str, ignores_case: bool) -> i32 {
    let first = if ignores_case {
        difference(a.chars().map(|letter| fold(letter) as i32), b.chars().map(|letter| fold(letter) as i32))
    } else {
        difference(a.encode_utf16().map(i32::from), b.encode_utf16().map(i32::from))
    };
    first.unwrap_or_else(|| units(a) as i32 - units(b) as i32)
}

fn lower_case(text: &str, out: &mut Spill<'_>) -> Option<()> {
    let is_cased = |letter: char| letter.is_lowercase() || letter.is_uppercase();
    text.char_indices().try_for_each(|(at, letter)| {
        let ends_word = || text[..at].ends_with(is_cased) && !text[at + letter.len_utf8()..].starts_with(is_cased);
        if letter == 'Σ' && ends_word() { out.write_char('ς') } else { write!(out, "{}", letter.to_lowercase()) }.ok()
    })
}

fn replace(text: &str, old: &str, new: &str, out: &mut Spill<'_>) -> Answer {
    let mut done = 0;
    for (at, _) in text.match_indices(old) {
        out.push(&text.as_bytes()[done..at]);
        out.push(new.as_bytes());
        done = at + old.len();
    }
    out.push(&text.as_bytes()[done..])
}

pub fn apply(function: Builtin, text: &str, rest: &[Argument<'_>], out: &mut Spill<'_>) -> Option<Answer> {
    let count = |index: usize| usize::try_from(rest[index].word as i64).ok();
    let at = |index: usize| offset(text, count(index)?).ok();
    let position = |found: Option<usize>| whole(found.map_or(-1, |found| units(&text[..found]) as i64));
    Some(match function {
        Builtin::Length => whole(units(text) as i64),
        Builtin::Suffix => out.push(&text.as_bytes()[at(0)?..]),
        Builtin::Substring => out.push(text.as_bytes().get(at(0)?..at(1)?)?),
        Builtin::IndexOf => {
            let (Ok(from) | Err(from)) = offset(text, count(1).unwrap_or(0));
            position(text[from..].find(rest[0].text()?).map(|found| from + found))
        }
        Builtin::LastIndexOf => {
            let wanted = rest[0].text()?;
            position(count(1).and_then(|last| {
                let last = offset(text, last).or_else(|_| offset(text, last - 1)).unwrap_or(text.len());
                text[..text.floor_char_boundary(last + wanted.len())].rfind(wanted)
            }))
        }
        Builtin::Contains => whole(text.contains(rest[0].text()?)),
        Builtin::StartsWith => whole(text.as_bytes().starts_with(rest[0].bytes)),
        Builtin::EndsWith => whole(text.as_bytes().ends_with(rest[0].bytes)),
        Builtin::EqualsIgnoreCase => whole(compare(text, rest[0].text()?, true) == 0),
        Builtin::CompareTo => whole(compare(text, rest[0].text()?, false)),
        Builtin::CompareToIgnoreCase => whole(compare(text, rest[0].text()?, true)),
        Builtin::UpperCase => {
            text.chars().flat_map(char::to_uppercase).try_for_each(|letter| out.write_char(letter)).ok()?;
            Answer::Written
        }
        Builtin::LowerCase => lower_case(text, out).and(Some(Answer::Written))?,
        Builtin::Trim => out.push(trim(text).as_bytes()),
        Builtin::Strip => out.push(text.trim_matches(is_space).as_bytes()),
        Builtin::Replace => replace(text, rest[0].text()?, rest[1].text()?, out),
        Builtin::Repeat => {
            // Any more would be past the limit just the same.
            let times = count(0)?.min(TEXT_BYTES_MAX.checked_div(text.len()).map_or(0, |times| times + 1));
            (0..times).fold(Answer::Written, |_, _| out.push(text.as_bytes()))
        }
        Builtin::HashCode => {
            whole(text.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into())))
        }
        _ => return None,
    })
}

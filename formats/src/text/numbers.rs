//! Numbers as people and spreadsheets write them: `1.234,5`, `$1,234.50`, `(12)`.
//!
//! A file has one decimal mark. The first number that can be read in only one way settles it.

use std::borrow::Cow;

use super::DecimalMark::{self, Comma, Point};
use crate::error::quote;
use crate::number;

const CURRENCIES: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];
/// Beside the mark that isn't the decimal one.
const GROUPERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];
const NULL_WORDS: [&str; 9] = ["na", "n/a", "#n/a", "<na>", "null", "none", "nil", "\\n", "-"];

/// Whether this is how some program writes a missing number.
pub(crate) fn is_null_word(text: &str) -> bool {
    NULL_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// What a number says of the file's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Evidence {
    NotANumber,
    /// It has neither a point nor a comma.
    Neutral,
    Says(DecimalMark),
    /// This mark stands once, before three digits: `1,234`.
    Either(DecimalMark),
}

/// A number less its sign and currency, with its points, commas and spaces still in.
#[derive(Debug)]
pub(crate) struct Spelled<'a> {
    is_negative: bool,
    pub currency: Option<char>,
    digits: Cow<'a, str>,
}

impl<'a> Spelled<'a> {
    pub fn new(text: &'a str) -> Self {
        if text.contains(|c| ('\u{ff01}'..='\u{ff5e}').contains(&c)) {
            let narrowed: String = text.chars().map(narrow).collect();
            let Spelled { is_negative, currency, digits } = Spelled::new(&narrowed);
            return Spelled { is_negative, currency, digits: Cow::Owned(digits.into_owned()) };
        }
        let mut currency = None;
        let mut without_currency = |text: &'a str| {
            let stripped = text.strip_prefix(CURRENCIES).or_else(|| text.strip_suffix(CURRENCIES));
            let Some(rest) = stripped.filter(|_| currency.is_none()) else { return text };
            currency = text.chars().find(|c| CURRENCIES.contains(c));
            rest.trim()
        };
        let text = without_currency(text);
        let in_brackets = || text.strip_prefix('(')?.strip_suffix(')');
        let negated = text.strip_prefix(['-', '\u{2212}']).or_else(|| text.strip_suffix('-')).or_else(in_brackets);
        let digits = without_currency(negated.or_else(|| text.strip_prefix('+')).unwrap_or(text));
        Self { is_negative: negated.is_some(), currency, digits: Cow::Borrowed(digits) }
    }

    /// The digits before the mark, with any that group them, and the rest. `None` if this mark can't be its own.
    fn split(&self, mark: DecimalMark) -> Option<(&str, &str)> {
        let (whole, rest) =
            self.digits.split_at(self.digits.find([mark.char(), 'e', 'E']).unwrap_or(self.digits.len()));
        let (fraction, exponent) = rest.split_once(['e', 'E']).map_or((rest, "0"), |parts| parts);
        let fraction = fraction.strip_prefix(mark.char()).unwrap_or(fraction);
        let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        let is_sound = (is_digits(whole) || is_grouped(whole, mark.other()))
            && is_digits(fraction)
            && whole.len() + fraction.len() > 0
            && is_digits(exponent)
            && !exponent.is_empty();
        is_sound.then_some((whole, rest))
    }

    /// The number as programs spell it.
    pub fn plain(&self, mark: DecimalMark) -> Option<String> {
        let (whole, rest) = self.split(mark)?;
        let mut plain = String::from(if self.is_negative { "-" } else { "" });
        plain.extend(whole.chars().filter(char::is_ascii_digit));
        plain.extend(rest.chars().map(|c| if c == ',' { '.' } else { c }));
        Some(plain)
    }

    pub fn evidence(&self) -> Evidence {
        match (self.split(Point), self.split(Comma)) {
            (None, None) => Evidence::NotANumber,
            (Some(_), None) => Evidence::Says(Point),
            (None, Some(_)) => Evidence::Says(Comma),
            _ if self.digits.contains('.') => Evidence::Either(Point),
            _ if self.digits.contains(',') => Evidence::Either(Comma),
            _ => Evidence::Neutral,
        }
    }
}

/// Full-width forms, as East Asian keyboards type them.
fn narrow(c: char) -> char {
    if ('\u{ff01}'..='\u{ff5e}').contains(&c) { char::from((c as u32 - 0xFEE0) as u8) } else { c }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `1,234,567`, or as in India, `12,34,567`.
fn is_grouped(whole: &str, grouper: DecimalMark) -> bool {
    let Some(between) = whole.chars().find(|&c| c == grouper.char() || GROUPERS.contains(&c)) else { return false };
    let (first, others) = whole.split_once(between).expect("it was found");
    let mut others = others.rsplit(between);
    whole.split(between).all(is_digits)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && others.next().is_some_and(|last| last.len() == 3)
        && others.all(|group| group.len() == 3 || (group.len() == 2 && between == ',' && first.len() < 3))
}

/// Spreadsheets save long numbers as they show them, `1.58302E+15`, and the other digits are lost.
pub(crate) fn refuse_rounded(text: &str) -> Result<(), String> {
    let Some((mantissa, _)) = text.split_once(['e', 'E']).filter(|(mantissa, _)| mantissa.contains('.')) else {
        return Ok(());
    };
    let written = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
    match number::double(text).map(f64::abs) {
        Ok(size) if size >= 10_f64.powi(written) && (written > 4 || size >= 1e11) => {
            Err(format!("{} may have lost digits in a spreadsheet; write the number in full", quote(text)))
        }
        _ => Ok(()),
    }
}

/// A number that could be read in two ways, and what the numbers round it have shown.
#[derive(Clone, Debug)]
pub(crate) struct Doubt {
    text: String,
    mark: DecimalMark,
    is_whole: bool,
    /// Its column also has small numbers with no mark, as thousands would leave them and fixed decimals wouldn't.
    is_mixed: bool,
    has_seen_other_mark: bool,
}

#[derive(Debug)]
pub(crate) enum Trouble {
    Doubt(Doubt),
    Bad(String),
}

impl From<String> for Trouble {
    fn from(cause: String) -> Self {
        Self::Bad(cause)
    }
}

/// The numbers of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Numbers {
    pub mark: Option<DecimalMark>,
    /// A file with semicolons most likely has decimal commas, and one with commas has points.
    separator: u8,
}

impl Numbers {
    pub fn new(mark: Option<DecimalMark>, separator: u8) -> Self {
        Self { mark, separator }
    }

    /// The number as programs spell it, or else the text as it is.
    pub fn plain<'t>(&mut self, text: &'t str, spelled: &Spelled<'_>, is_whole: bool) -> Result<Cow<'t, str>, Trouble> {
        let mark = match (spelled.evidence(), self.mark) {
            (Evidence::NotANumber, _) => return Ok(Cow::Borrowed(text)),
            (Evidence::Neutral, _) => Point,
            (Evidence::Says(own), Some(mark)) if own != mark => {
                let (shown, own, mark) = (quote(text), own.name(), mark.name());
                return Err(Trouble::Bad(format!(
                    "{shown} is not a number with a decimal {mark}, as the file's are taken to be; \
                     if they have a decimal {own}, give --decimal {own}"
                )));
            }
            (_, Some(mark)) => mark,
            (Evidence::Says(mark), None) => *self.mark.insert(mark),
            (Evidence::Either(Point), None) if self.separator == b',' && !is_whole => *self.mark.insert(Point),
            (Evidence::Either(mark), None) => {
                let text = text.to_owned();
                return Err(Trouble::Doubt(Doubt {
                    text,
                    mark,
                    is_whole,
                    is_mixed: false,
                    has_seen_other_mark: false,
                }));
            }
        };
        Ok(spelled.plain(mark).map_or(Cow::Borrowed(text), Cow::Owned))
    }

    /// Takes in another number of the file. `true` means that the mark is now settled.
    pub fn observe(&mut self, doubt: &mut Doubt, text: &str, is_same_column: bool) -> bool {
        let spelled = Spelled::new(text);
        match spelled.evidence() {
            Evidence::Says(mark) => self.mark = Some(mark),
            Evidence::Either(mark) => doubt.has_seen_other_mark |= mark != doubt.mark,
            // Thousands would have been marked here too.
            Evidence::Neutral if is_same_column && spelled.digits.len() > 3 => self.mark = Some(doubt.mark),
            Evidence::Neutral => doubt.is_mixed |= is_same_column,
            Evidence::NotANumber => {}
        }
        self.mark.is_some()
    }

    /// The mark that custom gives where no number has told.
    pub fn customary(&self, doubt: &Doubt) -> Option<DecimalMark> {
        let &Doubt { mark, is_whole, is_mixed, .. } = doubt;
        let marks_thousands = is_whole && (is_mixed || !doubt.text.ends_with("000"));
        match (self.separator, mark) {
            (b',', Point) => Some(Point),
            (b',', Comma) => (is_whole || is_mixed || doubt.has_seen_other_mark).then_some(Point),
            (b';', _) if doubt.has_seen_other_mark => Some(Comma),
            (b';', _) | (_, Comma) if marks_thousands => Some(mark.other()),
            (b';', _) if is_whole => None,
            (b';', _) | (_, Point) => (!is_mixed && !doubt.has_seen_other_mark).then_some(mark),
            _ => None,
        }
    }

    /// Ends a look ahead that found nothing: follows custom and says so, or gives the cause of a refusal.
    pub fn conclude(&mut self, doubt: &Doubt, warnings: &mut Vec<String>) -> Result<(), String> {
        let read = |mark| Spelled::new(&doubt.text).plain(mark).unwrap_or_default();
        let shown = quote(&doubt.text);
        let Some(mark) = self.customary(doubt) else {
            let (point, comma) = (read(Point), read(Comma));
            return Err(format!(
                "{shown} could be {point} or {comma}; say which with --decimal point or --decimal comma"
            ));
        };
        self.mark = Some(mark);
        if (mark, doubt.mark) != (Point, Point) || self.separator == b';' {
            let (taken, other) = (read(mark), read(mark.other()));
            warnings.push(format!(
                "{shown} is read as {taken}, though it could be {other}; --decimal {} or --decimal {} settles it",
                mark.name(),
                mark.other().name()
            ));
        }
        Ok(())
    }
}

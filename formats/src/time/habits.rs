//! What one time can't tell, and a column of them can: whether the day comes first, and what `.29` means.

use jiff::civil::Date;

use super::spelling::Day;
use crate::error::quote;
use crate::text::{DateOrder, Fractions};

/// Of so many different fractions, the chance that none starts with a zero is 1 in 37,000.
const UNPADDED_PROOF: u32 = 100;

/// The orders that all of a column's dates so far can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Orders([bool; 3]);

pub(super) enum Unread {
    Ambiguous(String),
    Contrary(String),
}

impl Orders {
    pub fn new(stated: Option<DateOrder>) -> Self {
        Self(DateOrder::ALL.map(|order| stated.is_none_or(|stated| stated == order)))
    }

    pub fn is_settled(self) -> bool {
        self.0.iter().filter(|&&is_possible| is_possible).count() == 1
    }

    pub fn read(&mut self, day: Day, text: &str) -> Result<Date, Unread> {
        let (readings, is_dotted) = match day {
            Day::Known(date) => return Ok(date),
            Day::Unordered { readings, is_dotted } => (readings, is_dotted),
        };
        let before = *self;
        let reading =
            move |order: DateOrder| Some((order, readings[order as usize].filter(|_| before.0[order as usize])?));
        let possible = || {
            let is_customary = is_dotted && reading(DateOrder::DayFirst).is_some();
            DateOrder::ALL.into_iter().take(if is_customary { 1 } else { 3 }).filter_map(reading)
        };
        let Some((_, date)) = possible().next() else {
            let taken: Vec<_> = DateOrder::ALL.iter().filter(|&&it| self.0[it as usize]).map(|it| it.name()).collect();
            let (shown, taken) = (quote(text), taken.join(" or "));
            let cause = format!("{shown} is no date in the order {taken}, which the file's are taken to have");
            return Err(Unread::Contrary(format!("{cause}; --date-order names another")));
        };
        self.0 = DateOrder::ALL.map(|order| possible().any(|(other, _)| other == order));
        if possible().all(|(_, other)| other == date) {
            return Ok(date);
        }
        let (dates, options): (Vec<_>, Vec<_>) = possible()
            .map(|(order, date)| (date.strftime("%-d %B %Y").to_string(), format!("--date-order {}", order.name())))
            .unzip();
        let (shown, dates, options) = (quote(text), dates.join(" or "), options.join(" or "));
        Err(Unread::Ambiguous(format!("{shown} could be {dates}; say which comes first, day or month, with {options}")))
    }
}

/// Tells `.29` for 290 ms from `.29` for 29 ms. A program that leaves out the leading zeros never writes `.029`, and
/// one that leaves out the trailing zeros never writes `.290`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct FractionTally {
    pub verdict: Option<Fractions>,
    /// A bit for each fraction of three digits.
    seen: [u64; 16],
    distinct: u32,
    has_trailing_zero: bool,
    has_short: bool,
}

impl FractionTally {
    pub fn new(verdict: Option<Fractions>) -> Self {
        Self { verdict, seen: [0; 16], distinct: 0, has_trailing_zero: false, has_short: false }
    }

    /// Whether this fraction has just settled that they are milliseconds.
    pub fn add(&mut self, (value, len): (u32, usize)) -> bool {
        match len {
            _ if self.verdict.is_some() => return false,
            0 => return false,
            1 | 2 => self.has_short = true,
            3 if value >= 100 => {
                let (word, bit) = (&mut self.seen[value as usize / 64], 1 << (value % 64));
                self.distinct += u32::from(*word & bit == 0);
                *word |= bit;
                self.has_trailing_zero |= value % 10 == 0;
            }
            _ => self.verdict = Some(Fractions::Decimal),
        }
        if self.verdict.is_none() && self.has_short && self.has_trailing_zero && self.distinct >= UNPADDED_PROOF {
            self.verdict = Some(Fractions::Millis);
        }
        self.verdict == Some(Fractions::Millis)
    }

    pub fn nanos(&self, (value, len): (u32, usize)) -> i32 {
        let len = if self.verdict == Some(Fractions::Millis) { len.max(3) } else { len };
        (value * 10_u32.pow(9 - len as u32)) as i32
    }
}

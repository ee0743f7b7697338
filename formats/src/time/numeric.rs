//! Times that are written as numbers: counts of a unit, a spreadsheet's days, or a date's digits run together.

use std::borrow::Cow;
use std::ops::Range;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, date};

use super::spelling::{self, Day, Spelled};
use super::{OUT_OF_RANGE, TimeParser, TimeUnit, local};
use crate::error::quote;
use crate::number::{self, Misfit};
use crate::text::DecimalMark;
use crate::text::numbers::{self, Evidence, refuse_rounded};

const SERIAL_ZERO: Date = date(1899, 12, 30);
/// From 1990 to 2100.
const PLAUSIBLE_SERIALS: Range<i64> = 32_874..73_051;
const DAY_NANOS: i64 = 86_400_000_000_000;
/// The decimals of a spreadsheet's day that are looked at.
const SERIAL_SCALE: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Count(TimeUnit),
    /// From the midnight of a day that is given apart.
    SinceMidnight(TimeUnit),
    /// `20240131093000`
    PackedDate,
    /// `093000`, beside a date. It has so many digits, unless a spreadsheet has dropped its leading zeros.
    PackedClock(usize),
}

impl TimeParser {
    /// `None` means that it is no number.
    pub(super) fn parse_number(
        &mut self,
        text: &str,
        day: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Option<Result<i64, String>> {
        let plain = plain(text)?;
        Some(self.settle(&plain, day, warnings).and_then(|form| self.read(form, &plain, day)))
    }

    fn settle(&mut self, text: &str, day: Option<&str>, warnings: &mut Vec<String>) -> Result<Form, String> {
        refuse_rounded(text)?;
        if let Some(form) = self.form {
            return Ok(form);
        }
        let whole = number::scaled(text, 0).map_err(|_| format!("{} {OUT_OF_RANGE}", quote(text)))?;
        let day = day.filter(|day| spelling::parse(day).is_some() || serial_day(day).is_some());
        let is_within_day = |unit: TimeUnit| (0..=DAY_NANOS / unit.nanos()).contains(&whole.0);
        let form = match self.stated_unit {
            Some(unit) if unit != TimeUnit::Excel && is_within_day(unit) && (day.is_some() || self.date.is_some()) => {
                Form::SinceMidnight(unit)
            }
            Some(unit) => Form::Count(unit),
            None => self.guess(text, whole, day.is_some(), warnings)?,
        };
        if let Form::Count(unit) = form {
            self.factor = if unit == TimeUnit::Excel { 0 } else { unit.nanos() };
            if self.date.is_some() {
                warnings
                    .push("--date applies to numbers only if --time-unit says that they lie within a day".to_owned());
            }
        }
        Ok(*self.form.insert(form))
    }

    fn guess(
        &self,
        text: &str,
        (whole, is_exact): (i64, bool),
        has_day: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Form, String> {
        let mut doubting = |form: Form, reading: &str, other: &str| {
            warnings.push(format!("the first time, {}, is read as {reading}, though it could be {other}", quote(text)));
            Ok(form)
        };
        let nanos = Form::Count(TimeUnit::Nanos);
        let is_date = is_packed_date(text);
        let clock_len = match text.find('.').unwrap_or(text.len()) {
            4 if text.starts_with('0') => 4,
            5 | 6 => 6,
            8 | 9 => 9,
            _ => 0,
        };
        match TimeUnit::of_epoch(whole) {
            _ if is_date && self.expects_dates => Ok(Form::PackedDate),
            _ if is_date && !self.is_native && text.len() > 8 => {
                doubting(Form::PackedDate, "a date", "nanoseconds; --time-unit settles it")
            }
            _ if is_date => doubting(nanos, "nanoseconds", "a date; write dates as 2024-01-31 09:30:00"),
            Some(TimeUnit::Seconds) if is_exact && self.is_native => {
                doubting(nanos, "nanoseconds", "epoch seconds; --time-unit settles it")
            }
            Some(TimeUnit::Seconds) if is_exact => {
                doubting(Form::Count(TimeUnit::Seconds), "epoch seconds", "nanoseconds; --time-unit settles it")
            }
            Some(unit) => Ok(Form::Count(unit)),
            None if has_day && !self.is_native && packed_clock(text, clock_len).is_some() => {
                doubting(Form::PackedClock(clock_len), "a time of day", "a count; --time-unit settles it")
            }
            None if PLAUSIBLE_SERIALS.contains(&whole) && (self.expects_dates || is_plainly_serial(text)) => {
                doubting(Form::Count(TimeUnit::Excel), "a spreadsheet's date", "a count; --time-unit settles it")
            }
            None if !is_exact => Err(needs_unit(text)),
            None if has_day && !self.is_native && whole < DAY_NANOS => {
                doubting(nanos, "nanoseconds", "a count from the midnight of its date; --time-unit makes it that")
            }
            None => Ok(nanos),
        }
    }

    fn read(&mut self, form: Form, text: &str, day: Option<&str>) -> Result<i64, String> {
        let unlike = |what: &str| format!("{} is not {what}, as the first time was; give --time-unit", quote(text));
        let out_of_range = || format!("{} {OUT_OF_RANGE}; if its unit was misjudged, give --time-unit", quote(text));
        let count = |unit: TimeUnit| match number::scaled(text, unit.scale()) {
            Ok((_, false)) if unit == TimeUnit::Nanos => Err(needs_unit(text)),
            Ok((nanos, _)) => Ok(nanos),
            Err(_) => Err(out_of_range()),
        };
        match form {
            Form::Count(TimeUnit::Excel) => local(&self.zone, serial(text).ok_or_else(out_of_range)?, text),
            Form::Count(unit) => count(unit),
            Form::SinceMidnight(unit) => {
                let date = day.map(|day| self.day(day)).transpose()?.or(self.date).ok_or("its day is missing")?;
                let civil = DateTime::from(date).checked_add(SignedDuration::from_nanos(count(unit)?));
                local(&self.zone, civil.map_err(|_| out_of_range())?, text)
            }
            Form::PackedDate => self.place(spelling::parse(text).ok_or_else(|| unlike("a date"))?, text, None),
            Form::PackedClock(len) => {
                let clock = Some(packed_clock(text, len).ok_or_else(|| unlike("a time of day"))?);
                self.place(Spelled { clock, ..Spelled::default() }, text, day)
            }
        }
    }
}

/// A number as programs spell it. An epoch is too long for its points and commas to be in doubt.
fn plain(text: &str) -> Option<Cow<'_, str>> {
    if text.contains(':') {
        return None;
    }
    if number::scaled(text, 0) != Err(Misfit::NotANumber) {
        return Some(Cow::Borrowed(text));
    }
    let spelled = numbers::Spelled::new(text);
    let mark = if let Evidence::Says(mark) = spelled.evidence() { mark } else { DecimalMark::Point };
    spelled.plain(mark).filter(|_| spelled.currency.is_none()).map(Cow::Owned)
}

pub(super) fn is_packed_date(digits: &str) -> bool {
    let day = spelling::parse(digits).and_then(|spelled| spelled.day);
    matches!(day, Some(Day::Known(date)) if (1990..2100).contains(&date.year()))
}

fn packed_clock(text: &str, len: usize) -> Option<spelling::Clock> {
    let missing = len.checked_sub(text.find('.').unwrap_or(text.len()))?;
    spelling::digits_of_day(&("0".repeat(missing) + text))
}

/// A double holds a day's fraction to about a microsecond, and spreadsheets show milliseconds, so it is rounded to one.
fn serial(text: &str) -> Option<DateTime> {
    let (scaled, _) = number::scaled(text, SERIAL_SCALE).ok()?;
    let one = 10_i128.pow(SERIAL_SCALE as u32);
    let millis = (i128::from(scaled) * 86_400_000 + one / 2) / one;
    DateTime::from(SERIAL_ZERO).checked_add(SignedDuration::from_millis(millis.try_into().ok()?)).ok()
}

pub(super) fn serial_day(text: &str) -> Option<Date> {
    number::long(text).ok().filter(|days| PLAUSIBLE_SERIALS.contains(days))?;
    serial(text).map(DateTime::date)
}

/// Seconds after midnight have the same size, but not ten decimals that make a whole millisecond of a day.
fn is_plainly_serial(text: &str) -> bool {
    let Some((_, decimals)) = text.split_once('.').filter(|(_, decimals)| decimals.len() >= 10) else { return false };
    let millis = format!("0.{decimals}").parse().map_or(f64::NAN, |days: f64| days * 86_400_000.0);
    (millis - millis.round()).abs() < 0.005
}

fn needs_unit(text: &str) -> String {
    let shown = quote(text);
    format!(
        "{shown} is not a whole number of nanoseconds; give its unit with --time-unit (s, ms, us, or excel for days)"
    )
}

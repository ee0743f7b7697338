//! Times, from numbers and from text, as nanoseconds.
//!
//! A column's first number settles its unit, so that no row is read differently from its neighbours.

use std::ops::Range;
use std::str::FromStr;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::catalog::ReadOptions;
use crate::error::{Fault, quote};
use crate::number::{self, Misfit, Token};

/// The zone in which LOBSTER and ITCH count from midnight.
pub const FEED_ZONE: &str = "America/New_York";
/// From 1990 to 2100.
const PLAUSIBLE_EPOCH_SECONDS: Range<i64> = 631_152_000..4_102_444_800;
const OUT_OF_RANGE: &str = "is outside the years 1678 to 2261, which the clock can hold";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl TimeUnit {
    /// The unit is 10 to this power, in nanoseconds.
    fn scale(self) -> usize {
        match self {
            Self::Seconds => 9,
            Self::Millis => 6,
            Self::Micros => 3,
            Self::Nanos => 0,
        }
    }

    fn nanos(self) -> i64 {
        10_i64.pow(self.scale() as u32)
    }

    fn of_epoch(value: i64) -> Option<Self> {
        [Self::Seconds, Self::Millis, Self::Micros]
            .into_iter()
            .find(|unit| PLAUSIBLE_EPOCH_SECONDS.contains(&(value / (1_000_000_000 / unit.nanos()))))
    }
}

impl FromStr for TimeUnit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "s" | "sec" => Ok(Self::Seconds),
            "ms" | "msec" => Ok(Self::Millis),
            "us" | "µs" | "μs" | "usec" => Ok(Self::Micros),
            "ns" | "nsec" => Ok(Self::Nanos),
            _ => Err("the units are s, ms, us and ns"),
        }
    }
}

/// What an order feed adds to its times: nothing, or the epoch time of `--date`'s midnight in New York.
pub(crate) fn feed_midnight(options: &ReadOptions) -> Result<i64, Fault> {
    let Some(date) = options.date else { return Ok(0) };
    let midnight = date.in_tz(FEED_ZONE).map_err(|error| Fault::usage(format!("--date {date}: {error}")))?;
    // A feed's clock has at most 48 bits, and adding it must not overflow.
    let nanos = i64::try_from(midnight.timestamp().as_nanosecond()).ok().filter(|&nanos| nanos < i64::MAX - (1 << 48));
    nanos.ok_or_else(|| Fault::usage(format!("--date {date} {OUT_OF_RANGE}")))
}

/// Reads the times of one column.
#[derive(Debug)]
pub(crate) struct TimeParser {
    unit: Option<TimeUnit>,
    /// The unit in nanoseconds, or 0 until it is settled.
    factor: i64,
    /// A column named `@time` that starts a few seconds in is far likelier than one that holds epoch seconds.
    doubts_seconds: bool,
    date: Option<Date>,
    zone: TimeZone,
}

impl TimeParser {
    pub fn new(options: &ReadOptions, column: &[u8]) -> Self {
        Self {
            unit: options.time_unit,
            factor: 0,
            doubts_seconds: column == b"@time",
            date: options.date,
            zone: options.zone.clone().unwrap_or(TimeZone::UTC),
        }
    }

    #[inline(always)]
    pub fn plain(&self, token: Token<'_>) -> Option<i64> {
        if self.factor == 0 { None } else { token.plain_long()?.checked_mul(self.factor) }
    }

    /// Reads any spelling. `day` is the date that another column gives, for a time of day.
    pub fn parse(&mut self, text: &str, day: Option<&str>, warnings: &mut Vec<String>) -> Result<i64, String> {
        let whole = match number::scaled(text, 0) {
            Ok(whole) => whole,
            Err(Misfit::OutOfRange) => return Err(format!("{} {OUT_OF_RANGE}", quote(text))),
            Err(_) => return self.parse_text(text, day),
        };
        let unit = match self.unit {
            Some(unit) => unit,
            None => self.guess_unit(text, whole, warnings)?,
        };
        if self.factor == 0 && self.date.is_some() {
            warnings.push("--date does not apply to times that are plain numbers".to_owned());
        }
        (self.unit, self.factor) = (Some(unit), unit.nanos());
        match number::scaled(text, unit.scale()) {
            Ok((_, false)) if unit == TimeUnit::Nanos => Err(needs_unit(text)),
            Ok((nanos, _)) => Ok(nanos),
            Err(_) => Err(format!("{} {OUT_OF_RANGE}; if its unit was misjudged, give --time-unit", quote(text))),
        }
    }

    fn guess_unit(
        &self,
        text: &str,
        (whole, is_exact): (i64, bool),
        warnings: &mut Vec<String>,
    ) -> Result<TimeUnit, String> {
        let mut doubt = |reading: &str, other: &str| {
            warnings.push(format!("the first time, {}, is read as {reading}, though it could be {other}", quote(text)));
        };
        match TimeUnit::of_epoch(whole) {
            Some(TimeUnit::Seconds) if is_exact && self.doubts_seconds => {
                doubt("nanoseconds", "epoch seconds; --time-unit settles it");
            }
            Some(TimeUnit::Seconds) if is_exact => {
                doubt("epoch seconds", "nanoseconds; --time-unit settles it");
                return Ok(TimeUnit::Seconds);
            }
            Some(unit) => return Ok(unit),
            None if !is_exact => return Err(needs_unit(text)),
            None if looks_like_a_date(text) => doubt("nanoseconds", "a date; write dates as 2024-01-31 09:30:00"),
            None => {}
        }
        Ok(TimeUnit::Nanos)
    }

    pub fn parse_text(&self, text: &str, day: Option<&str>) -> Result<i64, String> {
        let instant = if let Some(time) = time_of_day(text) {
            let date = match day {
                Some(day) => Some(day.parse().map_err(|_| not_a_time(day))?),
                None => self.date,
            };
            let Some(date) = date else { return Ok(time.duration_since(Time::midnight()).as_nanos() as i64) };
            self.local(date.to_datetime(time), text)?
        } else {
            let (rest, is_utc) = text.strip_suffix(" UTC").map_or((text, false), |rest| (rest, true));
            let pieces = Pieces::parse(rest).map_err(|_| not_a_time(text))?;
            let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
            match pieces.to_numeric_offset().or(is_utc.then_some(jiff::tz::Offset::UTC)) {
                Some(offset) => offset.to_timestamp(civil).map_err(|_| not_a_time(text))?,
                None if pieces.time_zone_annotation().is_some() => return Err(not_a_time(text)),
                None => self.local(civil, text)?,
            }
        };
        let since_epoch: SignedDuration = instant.as_duration();
        i64::try_from(since_epoch.as_nanos()).map_err(|_| format!("{} {OUT_OF_RANGE}", quote(text)))
    }

    fn local(&self, civil: DateTime, text: &str) -> Result<Timestamp, String> {
        let candidates = self.zone.to_ambiguous_timestamp(civil);
        if candidates.is_ambiguous() {
            let zone = self.zone.iana_name().unwrap_or("the zone");
            return Err(format!(
                "{} is skipped or repeated when the clocks of {zone} change; it needs an offset",
                quote(text)
            ));
        }
        candidates.unambiguous().map_err(|_| format!("{} {OUT_OF_RANGE}", quote(text)))
    }
}

/// Takes `hh:mm[:ss[.fraction]]` and `h:mm:ss[.fraction]`. Spreadsheets also write `mm:ss.f`, which must not pass.
fn time_of_day(text: &str) -> Option<Time> {
    let colon = text.bytes().take(3).position(|byte| byte == b':')?;
    if !text.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b':' | b'.' | b',')) {
        return None;
    }
    if colon == 2 { text.parse().ok() } else { Time::strptime("%k:%M:%S%.f", text).ok() }
}

fn looks_like_a_date(digits: &str) -> bool {
    let date = digits.get(..8).and_then(|day| day.parse::<Date>().ok());
    matches!(digits.len(), 8 | 12 | 14 | 17) && date.is_some_and(|date| (1990..2100).contains(&date.year()))
}

fn needs_unit(text: &str) -> String {
    format!(
        "{} is not a whole number of nanoseconds; give its unit with --time-unit, or write it as a date",
        quote(text)
    )
}

fn not_a_time(text: &str) -> String {
    format!("{} is not a number or an ISO 8601 time, such as 2024-01-31 09:30:00.25", quote(text))
}

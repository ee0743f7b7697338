//! Times and durations as a user gives them. What a time means may depend on how the input counts its own.

use std::ops::Range;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

use crate::catalog::ReadOptions;
use crate::number;
use crate::time::{FEED_ZONE, TimeUnit};

const SECOND: i64 = 1_000_000_000;
/// From 1990 to 2100.
const PLAUSIBLE_EPOCH_SECONDS: Range<i64> = 631_152_000..4_102_444_800;
/// An input that starts before this counts from a midnight or from its own start, not from 1970.
const FIRST_EPOCH_TIME: i64 = 366 * 86_400 * SECOND;
const OUT_OF_RANGE: &str = "it is outside the years 1678 to 2261, which the clock can hold";

/// If the number is plainly an epoch time, the nanoseconds in its unit.
pub(crate) fn epoch_scale(number: i64) -> Option<i64> {
    let is_plausible = |scale: &i64| PLAUSIBLE_EPOCH_SECONDS.contains(&(number / (SECOND / scale)));
    [SECOND, 1_000_000, 1000, 1].into_iter().find(is_plausible)
}

/// Reads `5ms`, `1.5 s` and the like.
pub fn duration_nanos(text: &str) -> Result<i64, &'static str> {
    const EXPECTED: &str = "expected a duration such as 5ms; the units are ns, us, ms, s, m, h and d";
    let digits = text.trim_end_matches(char::is_alphabetic);
    let (scale, factor) = match &text[digits.len()..] {
        "" if digits == "0" => (0, 1),
        "ns" | "nsec" => (0, 1),
        "us" | "µs" | "μs" | "usec" => (3, 1),
        "ms" | "msec" => (6, 1),
        "s" | "sec" | "second" | "seconds" => (9, 1),
        "m" | "min" | "minute" | "minutes" => (9, 60),
        "h" | "hour" | "hours" => (9, 3600),
        "d" | "day" | "days" => (9, 86_400),
        _ => return Err(EXPECTED),
    };
    let nanos = number::scaled(digits.trim(), scale).ok().and_then(|(nanos, _)| nanos.checked_mul(factor));
    nanos.filter(|&nanos| nanos >= 0).ok_or(EXPECTED)
}

#[derive(Clone, Debug)]
pub struct Moment {
    text: String,
    form: Form,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    Instant(Timestamp),
    Local(DateTime),
    OfDay(Time),
    /// Its whole part. The unit is to be judged.
    Number(i64),
    Reading(i64),
    After(i64),
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let of_day =
            || text.parse().or_else(|_| Time::strptime("%k:%M", text)).or_else(|_| Time::strptime("%k:%M:%S%.f", text));
        let form = if let Some(duration) = text.strip_prefix('+') {
            Form::After(duration_nanos(duration)?)
        } else if let Ok((whole, _)) = number::scaled(text, 0) {
            Form::Number(whole)
        } else if let Ok(nanos) = duration_nanos(text) {
            Form::Reading(nanos)
        } else if let Ok(instant) = text.parse() {
            Form::Instant(instant)
        } else if let Ok(local) = text.parse() {
            Form::Local(local)
        } else if let Some(time) =
            of_day().ok().filter(|_| text.bytes().all(|it| it.is_ascii_digit() || b":.".contains(&it)))
        {
            Form::OfDay(time)
        } else {
            return Err("expected a time, such as 09:30, 2024-01-31T09:30:00, 1500000000 or +10s");
        };
        Ok(Self { text: text.to_owned(), form })
    }
}

/// What gives a moment its meaning, beside the input's times.
#[derive(Clone, Debug)]
pub(crate) struct Calendar {
    zone: TimeZone,
    unit: Option<TimeUnit>,
}

impl Calendar {
    pub fn new(options: &ReadOptions, format: &str) -> Self {
        let is_new_yorks = options.date.is_some() && ["ITCH", "LOBSTER"].iter().any(|name| format.contains(name));
        let feed_zone = || TimeZone::get(FEED_ZONE).ok().filter(|_| is_new_yorks);
        Self { zone: options.zone.clone().or_else(feed_zone).unwrap_or(TimeZone::UTC), unit: options.time_unit }
    }

    /// The moment on the clock of an input that has the time `near`, from which an offset counts.
    pub fn resolve(&self, option: &str, moment: &Moment, near: i64) -> Result<i64, String> {
        self.nanos(moment, near).map_err(|cause| format!("{option} {}: {cause}", moment.text))
    }

    fn nanos(&self, moment: &Moment, near: i64) -> Result<i64, &'static str> {
        let is_epoch = near.unsigned_abs() >= FIRST_EPOCH_TIME as u64;
        let of_instant = |instant: Timestamp| i64::try_from(instant.as_nanosecond()).map_err(|_| OUT_OF_RANGE);
        let of_local = |local: DateTime| of_instant(self.zone.to_timestamp(local).map_err(|_| OUT_OF_RANGE)?);
        let dated = |nanos: i64| match nanos {
            FIRST_EPOCH_TIME.. if !is_epoch => Err("the input's times have no date; give --date, or a time of day"),
            _ => Ok(nanos),
        };
        match moment.form {
            Form::Instant(instant) => dated(of_instant(instant)?),
            Form::Local(local) => dated(of_local(local)?),
            Form::OfDay(time) if is_epoch => {
                let near = Timestamp::from_nanosecond(near.into()).map_err(|_| OUT_OF_RANGE)?;
                of_local(self.zone.to_datetime(near).date().to_datetime(time))
            }
            Form::OfDay(time) => Ok(time.duration_since(Time::midnight()).as_nanos() as i64),
            Form::Number(whole) => {
                let digits = match self.unit {
                    Some(TimeUnit::Seconds) => 9,
                    Some(TimeUnit::Millis) => 6,
                    Some(TimeUnit::Micros) => 3,
                    Some(TimeUnit::Nanos) => 0,
                    _ => epoch_scale(whole).filter(|_| is_epoch).map_or(0, i64::ilog10),
                };
                match number::scaled(&moment.text, digits as usize).map_err(|_| OUT_OF_RANGE)? {
                    (_, false) if digits == 0 => {
                        Err("it is not a whole number of nanoseconds; give its unit, as in 1.5s")
                    }
                    (nanos, _) => Ok(nanos),
                }
            }
            Form::Reading(nanos) if is_epoch && nanos < FIRST_EPOCH_TIME => {
                Err("the input's times count from 1970; for a time that long after its own, put `+` in front")
            }
            Form::Reading(nanos) => Ok(nanos),
            Form::After(nanos) => near.checked_add(nanos).ok_or(OUT_OF_RANGE),
        }
    }
}

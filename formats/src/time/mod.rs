//! Times, from numbers and from text, as nanoseconds.
//!
//! A column's first number settles its unit, so that no row is read differently from its neighbours.

mod habits;
mod minute;
mod numeric;
mod spelling;

use std::ops::Range;
use std::str::FromStr;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};

use self::habits::{FractionTally, Orders, Unread};
use self::minute::Minute;
use self::numeric::Form;
use self::spelling::{Clock, Spelled, Zone};
use crate::catalog::ReadOptions;
use crate::error::{Fault, quote};
use crate::number::{self, Token};
use crate::text::Fractions;
use crate::text::names::{is_day_name, split_time_name};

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
    /// Days since 30 December 1899, as spreadsheets count them.
    Excel,
}

impl TimeUnit {
    /// The unit is 10 to this power, in nanoseconds. A day is no such power.
    fn scale(self) -> usize {
        match self {
            Self::Seconds => 9,
            Self::Millis => 6,
            Self::Micros => 3,
            Self::Nanos | Self::Excel => 0,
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
            "excel" => Ok(Self::Excel),
            _ => Err("the units are s, ms, us and ns, or excel for the days of a spreadsheet"),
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

/// What a value would be as a time, where nothing but its looks can tell. The likeliest time comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Looks {
    Moment,
    TimeOfDay,
    FineEpoch,
    /// An id may well have as many digits.
    EpochSeconds,
    Day,
}

pub(crate) fn looks(text: &str) -> Option<Looks> {
    if let Ok((whole, _)) = number::scaled(&text.replace(',', "."), 0) {
        let unit = TimeUnit::of_epoch(whole).or(TimeUnit::of_epoch(whole / 1000));
        if !numeric::is_packed_date(text) {
            return unit.map(|unit| if unit == TimeUnit::Seconds { Looks::EpochSeconds } else { Looks::FineEpoch });
        }
    }
    match spelling::parse(text)? {
        Spelled { day: None, .. } => Some(Looks::TimeOfDay),
        Spelled { clock: None, .. } => Some(Looks::Day),
        _ => Some(Looks::Moment),
    }
}

pub(crate) fn is_time_of_day(text: &str) -> bool {
    looks(text) == Some(Looks::TimeOfDay)
}

pub(crate) fn could_be_packed_clock(text: &str) -> bool {
    text.len() > 4 && spelling::digits_of_day(text).is_some()
}

/// Why the last time was not read, if later ones may tell how to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Doubt {
    Order,
    Fraction,
}

/// Reads the times of one column.
#[derive(Clone, Debug)]
pub(crate) struct TimeParser {
    stated_unit: Option<TimeUnit>,
    /// What the first number showed.
    form: Option<Form>,
    /// The unit in nanoseconds, or 0 unless the times are plain counts.
    factor: i64,
    /// A column named `@time` that starts a few seconds in is far likelier than one that holds epoch seconds.
    is_native: bool,
    /// Its name says that it holds dates, or it has none.
    expects_dates: bool,
    date: Option<Date>,
    zone: TimeZone,
    orders: Orders,
    fractions: FractionTally,
    /// The caller will look ahead at the first fraction that could be read in two ways.
    surveys_fractions: bool,
    doubt: Option<Doubt>,
    minute: Minute,
}

impl TimeParser {
    pub fn new(options: &ReadOptions, column: &[u8]) -> Self {
        let name = String::from_utf8_lossy(column);
        let (stem, ending) = split_time_name(&name);
        let is_utc = ending.eq_ignore_ascii_case("utc") || ending.eq_ignore_ascii_case("gmt");
        Self {
            stated_unit: options.time_unit.or_else(|| ending.to_lowercase().parse().ok()),
            form: None,
            factor: 0,
            is_native: name == "@time",
            expects_dates: name.is_empty() || is_day_name(stem) || stem.to_lowercase().starts_with("date"),
            date: options.date,
            zone: options.zone.clone().filter(|_| !is_utc).unwrap_or(TimeZone::UTC),
            orders: Orders::new(options.text.date_order),
            fractions: FractionTally::new(options.text.fractions),
            surveys_fractions: false,
            doubt: None,
            minute: Minute::default(),
        }
    }

    /// A pipe must not be waited for over a time that has a usual reading, but a file can be.
    pub fn surveying_fractions(self, surveys_fractions: bool) -> Self {
        Self { surveys_fractions, ..self }
    }

    #[inline(always)]
    pub fn plain(&self, token: Token<'_>) -> Option<i64> {
        if self.factor == 0 { None } else { token.plain_long()?.checked_mul(self.factor) }
    }

    /// Reads a time that is spelled as the last one was, but for its seconds.
    #[inline]
    pub fn in_minute(&self, text: &[u8], day: &[u8]) -> Option<i64> {
        self.minute.read(text, day, &self.fractions)
    }

    /// Reads any spelling. `day` is the date that another column gives, for a time of day.
    pub fn parse(&mut self, text: &str, day: Option<&str>, warnings: &mut Vec<String>) -> Result<i64, String> {
        self.doubt = None;
        self.parse_number(text, day, warnings).unwrap_or_else(|| self.parse_text(text, day))
    }

    pub fn parse_text(&mut self, text: &str, day: Option<&str>) -> Result<i64, String> {
        self.doubt = None;
        let spelled_day = day.unwrap_or_default().as_bytes();
        if let Some(time) = self.in_minute(text.as_bytes(), spelled_day) {
            return Ok(time);
        }
        let time = self.place(spelling::parse(text).ok_or_else(|| not_a_time(text))?, text, day)?;
        self.minute.remember(text.as_bytes(), spelled_day, time, &self.fractions);
        Ok(time)
    }

    /// All that the times so far have taught it.
    pub fn lessons(&self) -> impl PartialEq + use<> {
        (self.form, self.orders, self.fractions.clone())
    }

    /// Whether the last time failed only for want of a look at those after it: see `observe` and `conclude`.
    pub fn is_in_doubt(&self) -> bool {
        self.doubt.is_some()
    }

    /// Takes in a later time. `true` means that the doubt is settled.
    pub fn observe(&mut self, text: &str, day: Option<&str>) -> bool {
        let spelled = spelling::parse(text).unwrap_or_default();
        if self.doubt == Some(Doubt::Fraction) {
            self.fractions.add(spelled.clock.map_or((0, 0), |clock| clock.fraction));
            return self.fractions.verdict.is_some();
        }
        if let Some(day) = spelled.day.or_else(|| spelling::parse(day?)?.day) {
            _ = self.orders.read(day, text);
        }
        self.orders.is_settled()
    }

    /// Ends the look ahead. `true` means that the time can now be read.
    pub fn conclude(&mut self, warnings: &mut Vec<String>) -> bool {
        if self.doubt.take() == Some(Doubt::Order) {
            return self.orders.is_settled();
        }
        self.surveys_fractions = false;
        if self.fractions.verdict == Some(Fractions::Millis) {
            warnings.push(format!("{UNPADDED}, so `.29` is read as 29 ms; --fractions decimal reads it as 290"));
        }
        true
    }

    fn place(&mut self, spelled: Spelled<'_>, text: &str, day: Option<&str>) -> Result<i64, String> {
        let date = match (spelled.day, day) {
            // Spreadsheets and data frames put a bare time of day on their own first day.
            (Some(spelling::Day::Known(own)), Some(day)) if own.year() <= 1900 => Some(self.day(day)?),
            (Some(own), _) => Some(self.ordered(own, text)?),
            (None, Some(day)) => Some(self.day(day)?),
            (None, None) => self.date,
        };
        let time = spelled.clock.map_or(Ok(Time::midnight()), |clock| self.with_fraction(clock))?;
        let Some(date) = date else {
            let no_day = || format!("{} has a zone but no day; give one with --date", quote(text));
            let since_midnight = time.duration_since(Time::midnight()).as_nanos() as i64;
            return if spelled.zone.is_none() { Ok(since_midnight) } else { Err(no_day()) };
        };
        let civil = date.to_datetime(time);
        match spelled.zone {
            None => local(&self.zone, civil, text),
            Some(Zone::Named(name)) => local(&TimeZone::get(name).map_err(|_| not_a_time(text))?, civil, text),
            Some(Zone::Offset(seconds)) => at_offset(civil, seconds, text),
        }
    }

    /// The date in a column of its own.
    fn day(&mut self, text: &str) -> Result<Date, String> {
        match spelling::parse(text).and_then(|spelled| spelled.day) {
            Some(day) => self.ordered(day, text),
            None => numeric::serial_day(text).ok_or_else(|| format!("its day, {}, is not a date", quote(text))),
        }
    }

    fn ordered(&mut self, day: spelling::Day, text: &str) -> Result<Date, String> {
        self.orders.read(day, text).map_err(|unread| match unread {
            Unread::Contrary(cause) => cause,
            Unread::Ambiguous(cause) => {
                self.doubt = Some(Doubt::Order);
                cause
            }
        })
    }

    fn with_fraction(&mut self, Clock { time, fraction }: Clock) -> Result<Time, String> {
        let is_short = matches!(fraction.1, 1 | 2);
        if is_short && self.surveys_fractions && self.fractions.verdict.is_none() {
            self.doubt = Some(Doubt::Fraction);
            return Err("its fraction could be read in two ways; give --fractions".to_owned());
        }
        if self.fractions.add(fraction) {
            return Err(format!(
                "{UNPADDED}; say whether `.29` is 29 ms or 290, with --fractions ms or --fractions decimal"
            ));
        }
        Ok(jiff::civil::time(time.hour(), time.minute(), time.second(), self.fractions.nanos(fraction)))
    }
}

const UNPADDED: &str = "the milliseconds seem to lack their leading zeros, since none of many starts with one";

fn local(zone: &TimeZone, civil: DateTime, text: &str) -> Result<i64, String> {
    match zone.to_ambiguous_timestamp(civil).offset() {
        jiff::tz::AmbiguousOffset::Unambiguous { offset } => at_offset(civil, offset.seconds(), text),
        _ => {
            let (shown, zone) = (quote(text), zone.iana_name().unwrap_or("the zone"));
            Err(format!("{shown} is skipped or repeated when the clocks of {zone} change; it needs an offset"))
        }
    }
}

fn at_offset(civil: DateTime, seconds: i32, text: &str) -> Result<i64, String> {
    let instant = Offset::from_seconds(seconds).and_then(|offset| offset.to_timestamp(civil)).ok();
    let nanos = instant.and_then(|instant| i64::try_from(instant.as_nanosecond()).ok());
    nanos.ok_or_else(|| format!("{} {OUT_OF_RANGE}", quote(text)))
}

fn not_a_time(text: &str) -> String {
    if let [b'0'..=b'5', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', b'.' | b',', b'0'..=b'9'] = text.as_bytes() {
        let cause = "is minutes and seconds: a spreadsheet has dropped the day and the hour";
        return format!("{} {cause}; save the column in a format that shows them", quote(text));
    }
    format!("{} is not a number or a time in a known spelling, such as 2024-01-31 09:30:00.25", quote(text))
}

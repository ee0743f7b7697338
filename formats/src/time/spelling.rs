//! Takes apart a date, a time of day, or both, in any of their usual spellings. It settles nothing that is ambiguous.

use jiff::civil::{Date, Time};

use crate::text::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// In hours. Those that several zones share, such as CST, IST and BST, are left out.
const ABBREVIATIONS: [(&str, i32); 15] = [
    ("Z", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("EST", -5),
    ("EDT", -4),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("HKT", 8),
    ("JST", 9),
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Day {
    Known(Date),
    /// What it would be in each of `DateOrder::ALL`. Where dots part its numbers, custom puts the day first.
    Unordered {
        readings: [Option<Date>; 3],
        is_dotted: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    /// With no fraction.
    pub time: Time,
    /// The digits after the seconds, nine at most, and how many they are.
    pub fraction: (u32, usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Zone<'a> {
    /// In seconds east.
    Offset(i32),
    Named(&'a str),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Spelled<'a> {
    pub day: Option<Day>,
    pub clock: Option<Clock>,
    pub zone: Option<Zone<'a>>,
}

pub(super) fn parse(text: &str) -> Option<Spelled<'_>> {
    let mut scanner = Scanner(text);
    let mut spelled = Spelled::default();
    if let [_, b':', ..] | [_, _, b':', ..] = text.as_bytes() {
        spelled.clock = Some(scanner.clock()?);
    } else if let Some(whole) = { scanner }.unix_date() {
        return Some(whole);
    } else {
        spelled.day = Some(scanner.day()?);
        if !scanner.0.is_empty() {
            scanner.take(b"TtD-_:,");
            scanner.spaces();
            spelled.clock = Some(scanner.clock()?);
        }
    }
    scanner.spaces();
    if !scanner.0.is_empty() {
        spelled.zone = Some(scanner.zone()?);
    }
    scanner.0.is_empty().then_some(spelled)
}

/// `93000`, `093000.25` or `093000250`, as a column beside a date holds them.
pub(super) fn digits_of_day(text: &str) -> Option<Clock> {
    let mut scanner = Scanner(text);
    scanner.packed_clock().filter(|_| scanner.0.is_empty())
}

#[derive(Clone, Copy)]
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn take(&mut self, any_of: &[u8]) -> Option<u8> {
        let byte = self.0.bytes().next().filter(|byte| any_of.contains(byte))?;
        self.0 = &self.0[1..];
        Some(byte)
    }

    fn spaces(&mut self) {
        self.0 = self.0.trim_start();
    }

    fn run_len(&self, is_in: fn(&u8) -> bool) -> usize {
        self.0.bytes().take_while(is_in).count()
    }

    fn split(&mut self, len: usize) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(len);
        taken
    }

    /// Takes the next `len` bytes, nine at most, which are digits.
    fn value(&mut self, len: usize) -> u32 {
        self.split(len).bytes().fold(0, |value, digit| 10 * value + u32::from(digit - b'0'))
    }

    fn number(&mut self, lens: &[usize]) -> Option<u32> {
        let len = self.run_len(u8::is_ascii_digit);
        lens.contains(&len).then(|| self.value(len))
    }

    /// The position of the next word among `names`, of which its first three letters or more will do.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let len = self.run_len(u8::is_ascii_alphabetic);
        let is_it = |name: &&str| name.get(..len).is_some_and(|start| start.eq_ignore_ascii_case(&self.0[..len]));
        let position = if len >= 3 { names.iter().position(is_it)? } else { return None };
        self.split(len);
        Some(position as u32)
    }

    fn month_name(&mut self) -> Option<u32> {
        self.name(&MONTHS).map(|position| position + 1)
    }

    fn gap(&mut self) {
        self.take(b"-/.,");
        self.spaces();
    }

    fn year(&mut self) -> Option<u32> {
        let is_short = self.run_len(u8::is_ascii_digit) == 2;
        self.number(&[2, 4]).map(|year| if is_short { full_year(year) } else { year })
    }

    /// `Wed Jan 31 09:30:00 UTC 2024`
    fn unix_date(mut self) -> Option<Spelled<'a>> {
        self.name(&WEEKDAYS)?;
        self.spaces();
        let month = self.month_name()?;
        self.spaces();
        let day = self.number(&[1, 2])?;
        let (time, year) = self.0.trim_start().rsplit_once(' ').filter(|(time, _)| time.find(':') == Some(2))?;
        Some(Spelled { day: Some(Day::Known(date(year.parse().ok()?, month, day)?)), ..parse(time)? })
    }

    fn day(&mut self) -> Option<Day> {
        if self.name(&WEEKDAYS).is_some() {
            self.gap();
        }
        let (year, month, day);
        match self.run_len(u8::is_ascii_digit) {
            8 | 12 | 14 | 17 => (year, month, day) = (self.value(4), self.value(2), self.value(2)),
            4 => {
                year = self.value(4);
                let between = self.take(b"-/.")?;
                month = self.number(&[1, 2]).or_else(|| self.month_name())?;
                self.take(&[between])?;
                day = self.number(&[1, 2])?;
            }
            0 => {
                month = self.month_name()?;
                self.gap();
                day = self.number(&[1, 2])?;
                self.gap();
                year = self.year()?;
            }
            len @ (1 | 2) => {
                day = self.value(len);
                let after_day = *self;
                self.gap();
                let Some(named) = self.month_name() else {
                    *self = after_day;
                    return self.unordered(day, len);
                };
                self.gap();
                (month, year) = (named, self.year()?);
            }
            _ => return None,
        }
        date(year, month, day).map(Day::Known)
    }

    /// The rest of `01/02/2024` or `1-2-24`.
    fn unordered(&mut self, first: u32, first_len: usize) -> Option<Day> {
        let between = self.take(b"-/.")?;
        let second = self.number(&[1, 2])?;
        self.take(&[between])?;
        let may_start_with_year = first_len == 2 && self.run_len(u8::is_ascii_digit) == 2;
        let year = self.year()?;
        let readings = DateOrder::ALL.map(|order| match order {
            DateOrder::DayFirst => date(year, second, first),
            DateOrder::MonthFirst => date(year, first, second),
            DateOrder::YearFirst => date(full_year(first), second, year % 100).filter(|_| may_start_with_year),
        });
        readings.iter().any(Option::is_some).then_some(Day::Unordered { readings, is_dotted: between == b'.' })
    }

    /// Spreadsheets also write `mm:ss.f`, which must not pass: only seconds take a fraction.
    fn clock(&mut self) -> Option<Clock> {
        let Some(mut hour) = self.number(&[1, 2]) else { return self.packed_clock() };
        let between = self.take(b":.-")?;
        let minute = self.number(&[2])?;
        let (mut second, mut fraction) = (0, (0, 0));
        if self.take(&[between]).is_some() {
            second = self.number(&[2])?;
            // Trading platforms put a colon before the milliseconds.
            if self.0.starts_with(':') && Self(&self.0[1..]).run_len(u8::is_ascii_digit) == 3 {
                self.take(b":");
                fraction = (self.value(3), 3);
            } else {
                fraction = self.fraction()?;
            }
        }
        let rest = self.0.trim_start();
        if let Some([half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M']) = rest.as_bytes().first_chunk()
            && !rest[2..].starts_with(char::is_alphabetic)
        {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + if half | 0x20 == b'p' { 12 } else { 0 })?;
            self.0 = &rest[2..];
        }
        Some(Clock { time: time(hour, minute, second)?, fraction })
    }

    /// `hhmm`, `hhmmss[.fraction]` or `hhmmssmmm`. A spreadsheet drops the hour's zero.
    fn packed_clock(&mut self) -> Option<Clock> {
        let len = self.run_len(u8::is_ascii_digit);
        let hour = matches!(len, 4..=6 | 9).then(|| self.value(if len == 5 { 1 } else { 2 }))?;
        let time = time(hour, self.value(2), if len > 4 { self.value(2) } else { 0 })?;
        let fraction = match len {
            4 => (0, 0),
            9 => (self.value(3), 3),
            _ => self.fraction()?,
        };
        Some(Clock { time, fraction })
    }

    /// Digits past the nanosecond are dropped.
    fn fraction(&mut self) -> Option<(u32, usize)> {
        if self.take(b".,").is_none() {
            return Some((0, 0));
        }
        let len = self.run_len(u8::is_ascii_digit);
        let value = self.value(len.min(9));
        self.split(len.saturating_sub(9));
        (len > 0).then_some((value, len.min(9)))
    }

    fn zone(&mut self) -> Option<Zone<'a>> {
        let bare = self.0.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(self.0);
        if bare.starts_with(|c: char| c.is_ascii_alphabetic()) && bare.contains('/') && !bare.contains('[') {
            self.0 = "";
            return Some(Zone::Named(bare));
        }
        let mut offset = None;
        let word = self.split(self.run_len(u8::is_ascii_alphabetic));
        if !word.is_empty() {
            offset = Some(3600 * ABBREVIATIONS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word))?.1);
        }
        if offset.unwrap_or(0) == 0
            && let Some(sign) = self.take(b"+-")
        {
            let len = self.run_len(u8::is_ascii_digit);
            let hours = matches!(len, 1 | 2 | 4).then(|| self.value(len.min(2)))?;
            let minutes = if len == 4 || self.take(b":").is_some() { self.number(&[2])? } else { 0 };
            let seconds = (hours < 24 && minutes < 60).then_some(3600 * hours + 60 * minutes)? as i32;
            offset = Some(if sign == b'-' { -seconds } else { seconds });
        }
        // After an offset, a name adds nothing: `-05:00[America/New_York]`, `-0500 EST`.
        self.spaces();
        let is_name =
            self.0.starts_with('[') && self.0.ends_with(']') || self.0.bytes().all(|c| c.is_ascii_uppercase());
        if is_name && word.len() < 2 {
            self.0 = "";
        }
        offset.map(Zone::Offset)
    }
}

/// As POSIX has it.
fn full_year(short: u32) -> u32 {
    short + if short < 69 { 2000 } else { 1900 }
}

fn date(year: u32, month: u32, day: u32) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

/// A leap second counts as the second before it.
fn time(hour: u32, minute: u32, second: u32) -> Option<Time> {
    Time::new(hour as i8, minute as i8, if second == 60 { 59 } else { second as i8 }, 0).ok()
}

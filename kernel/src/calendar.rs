//! When a `timer:at` next falls due, on the wall clock of a time zone.
//!
//! A schedule and a zone are plain tables, which the compiler fills. Whatever they hold, a search allocates nothing,
//! never panics, looks at no more than `MONTHS_MAX` months, and gives a time later than the one it started from.
//!
//! Every time that the fields name falls due. Esper skips some: after a month that is not listed or is too short,
//! in the first second of `msec`, and on a day given by `last` or `weekday` that has already begun.

use rkyv::{Archive, Deserialize, Serialize};

const SECOND_NS: i64 = 1_000_000_000;
const DAY_SECONDS: i64 = 86_400;
/// The longest wait is for 29 February, across a century with no leap year.
const MONTHS_MAX: i64 = 8 * 12 + 1;

/// One bit for each millisecond of a second, or each microsecond of a millisecond.
pub type Thousandths = [u64; 16];

/// The fields of a `timer:at`. In each set, bit n stands for the value n.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Cron {
    /// Bits 1 to 12.
    pub months: u64,
    pub days: Days,
    pub hours: u64,
    pub minutes: u64,
    pub seconds: u64,
    pub msec: Option<Thousandths>,
    /// Read only if `msec` is given.
    pub usec: Option<Thousandths>,
}

/// A field of a schedule that is worked out when its timer starts. `step` is for `*/n`.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub enum ComputedField {
    Minutes { step: bool },
    Hours { step: bool },
    Months { step: bool },
    Seconds { step: bool },
    DayOfMonth,
    DayOfWeek,
}

impl Cron {
    /// Gives `None` for a value that the field can't have.
    pub(crate) fn set(&mut self, field: ComputedField, value: i64) -> Option<()> {
        let (set, values, step) = match (field, &mut self.days) {
            (ComputedField::Minutes { step }, _) => (&mut self.minutes, 0..=59, step),
            (ComputedField::Hours { step }, _) => (&mut self.hours, 0..=23, step),
            (ComputedField::Months { step }, _) => (&mut self.months, 1..=12, step),
            (ComputedField::Seconds { step }, _) => (&mut self.seconds, 0..=59, step),
            (ComputedField::DayOfMonth, Days::Listed { of_month, .. }) => (of_month, 1..=31, false),
            (ComputedField::DayOfWeek, Days::Listed { of_week, .. }) => (of_week, 0..=6, false),
            _ => return None,
        };
        let fits = |&known: &i64| if step { value > 0 && known % value == 0 } else { known == value };
        *set = values.filter(fits).fold(0, |set, known| set | 1 << known);
        (*set != 0).then_some(())
    }
}

/// The days of a month on which a schedule falls due. Days of the week count from Sunday, which is 0.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub enum Days {
    /// The days that are in either set.
    Listed {
        of_month: u64,
        of_week: u64,
    },
    Last,
    /// The last Friday of the month, say.
    LastOf {
        day_of_week: u8,
    },
    /// The day from Monday to Friday that is nearest to this one, within the month. `lastweekday` is day 31.
    WeekdayNearest {
        day_of_month: u8,
    },
}

/// A time zone. The default is UTC.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Zone {
    /// Seconds ahead of UTC before the first change.
    pub first_offset: i32,
    /// In order of time.
    pub changes: Vec<OffsetChange>,
}

#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub struct OffsetChange {
    /// Seconds since the epoch.
    pub at: i64,
    /// Seconds ahead of UTC from then on.
    pub offset: i32,
}

impl Zone {
    fn offset(&self, has_happened: impl FnMut(&OffsetChange) -> bool) -> i64 {
        let past = &self.changes[..self.changes.partition_point(has_happened)];
        past.last().map_or(self.first_offset, |change| change.offset).into()
    }

    fn local(&self, utc: i64) -> i64 {
        utc + self.offset(|change| change.at <= utc)
    }

    /// As in Esper, a time that the clocks skip moves on by the gap, and of one that they repeat the later is taken.
    fn utc(&self, local: i64) -> i64 {
        local - self.offset(|change| change.at.saturating_add(change.offset.into()) <= local)
    }
}

impl Cron {
    /// The first time after `now_ns` that fits, or `None` if there is none within the range of the clock.
    ///
    /// As in Esper, what is finer than the finest field carries over: without `msec`, a schedule that starts half
    /// way through a second falls due half way through a second.
    pub fn next_after(&self, zone: &Zone, now_ns: i64) -> Option<i64> {
        let (msec, usec, step_ns): (&[u64], &[u64], i64) = match (&self.msec, &self.usec) {
            (None, _) => (&[1], &[1], SECOND_NS),
            (Some(msec), None) => (msec, &[1], 1_000_000),
            (Some(msec), Some(usec)) => (msec, usec, 1000),
        };
        let carried_ns = now_ns.rem_euclid(step_ns);
        let earliest_ns = now_ns.checked_add(step_ns - carried_ns)?;
        let local = zone.local(earliest_ns.div_euclid(SECOND_NS));
        let (today, second) = (local.div_euclid(DAY_SECONDS), local.rem_euclid(DAY_SECONDS));
        let micros = earliest_ns.rem_euclid(SECOND_NS) / 1000;

        let fields =
            [(&[self.hours][..], 24), (&[self.minutes], 60), (&[self.seconds], 60), (msec, 1000), (usec, 1000)];
        let from = [second / 3600, second / 60 % 60, second % 60, micros / 1000, micros % 1000];
        let day = self.first_day_from(today)?;
        let (day, [hour, minute, second, millis, micros]) = match first_time_from(&fields, from) {
            Some(time) if day == today => (day, time),
            _ if day == today => (self.first_day_from(today + 1)?, first_time_from(&fields, [0; 5])?),
            _ => (day, first_time_from(&fields, [0; 5])?),
        };
        let utc = zone.utc(day * DAY_SECONDS + hour * 3600 + minute * 60 + second);
        let due_ns =
            i128::from(utc) * i128::from(SECOND_NS) + i128::from(millis * 1_000_000 + micros * 1000 + carried_ns);
        i64::try_from(due_ns).ok().filter(|&due_ns| due_ns > now_ns)
    }

    /// Days are counted from the epoch.
    fn first_day_from(&self, earliest: i64) -> Option<i64> {
        // The mean month is 146,097 days in 4,800 months. The estimate may be one month late, so start one before.
        let first_month = (earliest * 4800).div_euclid(146_097) - 1;
        let mut months = (first_month..first_month + MONTHS_MAX + 2)
            .filter(|month| self.months >> (month.rem_euclid(12) + 1) & 1 == 1);
        months.find_map(|month| {
            let (start, end) = (month_start(month), month_start(month + 1));
            (start.max(earliest)..end)
                .find(|&day| self.days.contains(day - start + 1, end - start, (day + 4).rem_euclid(7)))
        })
    }
}

impl Days {
    fn contains(self, day: i64, month_length: i64, weekday: i64) -> bool {
        match self {
            Days::Listed { of_month, of_week } => (of_month >> day | of_week >> weekday) & 1 == 1,
            Days::Last => day == month_length,
            Days::LastOf { day_of_week } => weekday == i64::from(day_of_week) && day + 7 > month_length,
            Days::WeekdayNearest { day_of_month } => {
                let wanted = i64::from(day_of_month).min(month_length);
                let shift = match (weekday + wanted - day).rem_euclid(7) {
                    6 if wanted == 1 => 2,
                    6 => -1,
                    0 if wanted == month_length => -2,
                    0 => 1,
                    _ => 0,
                };
                day == wanted + shift
            }
        }
    }
}

/// The day on which a month starts. Both are counted from January 1970.
fn month_start(month: i64) -> i64 {
    // Years that start in March have their leap day last.
    let since_march_of_year_0 = month + 1970 * 12 - 2;
    let (year, month) = (since_march_of_year_0.div_euclid(12), since_march_of_year_0.rem_euclid(12));
    year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 - 719_468
}

/// The first time of day at or after `from`. Each field is a set and the count of its values, the coarsest first.
fn first_time_from(fields: &[(&[u64], i64); 5], from: [i64; 5]) -> Option<[i64; 5]> {
    let first = |field: usize, low: i64| first_bit_from(fields[field].0, low).filter(|&value| value < fields[field].1);
    let Some(misfit) = (0..5).find(|&field| first(field, from[field]) != Some(from[field])) else { return Some(from) };
    // Raise the finest field that can be raised with all before it fitting, and start the finer ones afresh.
    let (raised, value) = (0..=misfit).rev().find_map(|field| Some((field, first(field, from[field] + 1)?)))?;
    let mut time = from;
    time[raised] = value;
    for (field, value) in time.iter_mut().enumerate().skip(raised + 1) {
        *value = first(field, 0)?;
    }
    Some(time)
}

fn first_bit_from(words: &[u64], low: i64) -> Option<i64> {
    words.iter().zip(0..).skip(low as usize / 64).find_map(|(&word, index)| {
        let word = if index == low / 64 { word >> (low % 64) << (low % 64) } else { word };
        (word != 0).then(|| index * 64 + i64::from(word.trailing_zeros()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn every_second() -> Cron {
        let days = Days::Listed { of_month: !0, of_week: 0 };
        Cron { months: !0, days, hours: !0, minutes: !0, seconds: !0, msec: None, usec: None }
    }

    #[test]
    fn damaged_tables_give_a_later_time_or_none() {
        let change = |at, offset| OffsetChange { at, offset };
        let changes = vec![change(i64::MAX, i32::MAX), change(0, i32::MIN), change(i64::MIN, i32::MIN), change(5, 7)];
        let zones = [
            Zone::default(),
            Zone { first_offset: i32::MAX, changes },
            Zone { first_offset: i32::MIN, changes: vec![] },
        ];
        let crons = [
            every_second(),
            Cron { msec: Some([!0; 16]), usec: Some([1 << 63; 16]), ..every_second() },
            Cron { days: Days::WeekdayNearest { day_of_month: 255 }, ..every_second() },
            Cron { days: Days::WeekdayNearest { day_of_month: 0 }, ..every_second() },
        ];
        for (cron, zone) in crons.iter().flat_map(|cron| zones.iter().map(move |zone| (cron, zone))) {
            for now_ns in [i64::MIN, -1, 0, i64::MAX - SECOND_NS, i64::MAX] {
                assert!(cron.next_after(zone, now_ns).is_none_or(|due_ns| due_ns > now_ns));
            }
        }
    }

    #[test]
    fn a_schedule_with_no_time_in_it_never_falls_due() {
        for cron in [
            Cron { hours: 1 << 24, ..every_second() },
            Cron { months: 1, ..every_second() },
            Cron { msec: Some([0; 16]), ..every_second() },
            Cron { days: Days::LastOf { day_of_week: 7 }, ..every_second() },
            Cron { months: 1 << 2, days: Days::Listed { of_month: 1 << 30, of_week: 0 }, ..every_second() },
        ] {
            assert_eq!(cron.next_after(&Zone::default(), 0), None);
        }
    }

    #[test]
    fn the_clock_is_covered_to_both_ends() {
        let next = |now_ns| every_second().next_after(&Zone::default(), now_ns);
        assert_eq!(next(i64::MIN), Some(i64::MIN + SECOND_NS));
        assert_eq!(next(i64::MAX - SECOND_NS), Some(i64::MAX));
        assert_eq!(next(i64::MAX - SECOND_NS + 1), None);
    }
}

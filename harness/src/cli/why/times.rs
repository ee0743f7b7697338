//! Times and periods, as a person reads and writes them.

use followby_formats::FEED_ZONE;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::cli::args::ReplayArgs;
use crate::cli::table::clock;

pub struct Times {
    zone: TimeZone,
    date: Option<Date>,
}

impl Times {
    pub fn new(args: &ReplayArgs) -> Self {
        let date = args.options.input.date;
        let zone = args.rules.zone.as_ref().map(|zone| zone.rules.clone());
        Self { zone: zone.or_else(|| date.and_then(|_| TimeZone::get(FEED_ZONE).ok())).unwrap_or(TimeZone::UTC), date }
    }

    /// With no more digits than it needs.
    pub fn show(&self, nanos: i64) -> String {
        let text = clock(nanos, &self.zone);
        let text = (0..3).fold(text.as_str(), |text, _| text.strip_suffix("000").unwrap_or(text));
        text.trim_end_matches('.').to_owned()
    }

    /// Reads all that `show` writes. A time of day is one of `--date`, or else counts from zero.
    pub fn parse(&self, text: &str) -> Option<i64> {
        let in_zone = |time: DateTime| self.zone.to_timestamp(time).ok().map(Timestamp::as_nanosecond);
        let since_midnight = |period: SignedDuration| match self.date {
            Some(date) => in_zone(DateTime::from(date).checked_add(period).ok()?),
            None => Some(period.as_nanos()),
        };
        let with_seconds = if text.matches(':').count() == 1 { format!("{text}:00") } else { text.to_owned() };
        let nanos = (text.parse::<i128>().ok())
            .or_else(|| text.parse().ok().map(Timestamp::as_nanosecond))
            .or_else(|| in_zone(text.parse().ok()?))
            .or_else(|| since_midnight(with_seconds.parse().ok()?));
        nanos?.try_into().ok()
    }
}

/// In its largest unit, to three digits.
pub fn period(nanos: i64) -> String {
    const UNITS: [(f64, &str); 5] = [(3.6e12, "h"), (6e10, "min"), (1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let (size, unit) = UNITS.into_iter().find(|&(size, _)| nanos as f64 >= size).unwrap_or((1.0, "ns"));
    let amount = nanos as f64 / size;
    let decimals = usize::from(amount < 100.0) + usize::from(amount < 10.0);
    let digits = format!("{amount:.decimals$}");
    format!("{} {unit}", if decimals > 0 { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_reads_back_as_it_is_shown() {
        let times = Times { zone: TimeZone::get("America/New_York").unwrap(), date: None };
        for nanos in [0, 34_200_017_459_617, 259_200_000_000_000, 1_340_285_400_500_000_000] {
            assert_eq!(times.parse(&times.show(nanos)), Some(nanos), "{}", times.show(nanos));
        }
        let parsed = ["09:30", "1.5s", "12", "1970-01-01T00:00:01Z", "soon"].map(|text| times.parse(text));
        assert_eq!(parsed, [Some(34_200_000_000_000), Some(1_500_000_000), Some(12), Some(1_000_000_000), None]);
        let dated = Times { date: Some(jiff::civil::date(2012, 6, 21)), ..times };
        assert_eq!(dated.parse("09:30:00.5"), Some(1_340_285_400_500_000_000));
    }

    #[test]
    fn a_period_has_three_digits_at_most() {
        let shown = [0, 999, 1_500_000, 100_000_000_000 / 1000, 10_000_000_000, 259_200_000_000_000].map(period);
        assert_eq!(shown, ["0 ns", "999 ns", "1.5 ms", "100 ms", "10 s", "72 h"]);
    }
}

//! Turns the arguments of `timer:at`, and the names of time zones, into the kernel's tables.
//!
//! Zones come from the database built into the compiler, so a rule means the same on every host. Where Esper would
//! silently ignore an argument, or read it as something else, the argument is refused.

use followby_kernel::calendar::{ComputedField, Cron, Days, OffsetChange, Thousandths, Zone};
use jiff::Timestamp;
use jiff::tz::TimeZoneDatabase;

use crate::diagnostic::{Diagnostic, closest};
use crate::syntax::ast::{CronField, CronItem, Expr, Span};

/// The value of a constant expression.
pub(crate) enum CronValue {
    Number(i64),
    Text(String),
    Null,
}

type Constant<'a> = &'a mut dyn FnMut(&Expr) -> Result<CronValue, Diagnostic>;

/// A field's name and its lowest and highest values.
#[derive(Clone, Copy)]
struct Unit(&'static str, i64, i64);

const MINUTE: Unit = Unit("a minute", 0, 59);
const HOUR: Unit = Unit("an hour", 0, 23);
const DAY_OF_MONTH: Unit = Unit("a day of the month", 1, 31);
const MONTH: Unit = Unit("a month", 1, 12);
const DAY_OF_WEEK: Unit = Unit("a day of the week", 0, 6);
const SECOND: Unit = Unit("a second", 0, 59);
const MSEC: Unit = Unit("a millisecond", 0, 999);
const USEC: Unit = Unit("a microsecond", 0, 999);

const ORDER: &str = "the arguments are minutes, hours, days of the month, months and days of the week, \
                     and then if you need them seconds, a time zone, milliseconds and microseconds";

/// The schedule, and the zone that the rule names for it.
pub(crate) fn compile(
    fields: &[CronField],
    span: Span,
    constant: Constant<'_>,
) -> Result<(Cron, Option<(String, Span)>), Diagnostic> {
    if !(5..=9).contains(&fields.len()) {
        let message = format!("`timer:at` takes 5 to 9 arguments, not {}", fields.len());
        return Err(Diagnostic::error(message, span).help(ORDER));
    }
    let mut optional = |position: usize, unit| fields.get(position).map(|field| set(field, unit, constant)).transpose();
    let (seconds, msec, usec) = (optional(5, SECOND)?, optional(7, MSEC)?, optional(8, USEC)?);
    let cron = Cron {
        minutes: set(&fields[0], MINUTE, constant)?[0],
        hours: set(&fields[1], HOUR, constant)?[0],
        days: days(&fields[2], &fields[4], constant)?,
        months: set(&fields[3], MONTH, constant)?[0],
        seconds: seconds.map_or(1, |seconds| seconds[0]),
        msec,
        usec,
    };
    if cron.next_after(&Zone::default(), 0).is_none() {
        return Err(Diagnostic::error("this `timer:at` never falls due", span).label("no date fits these fields"));
    }
    Ok((cron, fields.get(6).map_or(Ok(None), |field| zone_name(field, constant))?))
}

/// The field that this expression is the value or the step of, if the kernel can work that out when the timer starts.
pub(crate) fn computed_field(fields: &[CronField], expr: &Expr) -> Option<ComputedField> {
    fields.iter().enumerate().find_map(|(position, field)| {
        let [item @ (CronItem::Value(own) | CronItem::Step(own))] = &field.items[..] else { return None };
        let step = matches!(item, CronItem::Step(_));
        match position {
            _ if own.span != expr.span => None,
            0 => Some(ComputedField::Minutes { step }),
            1 => Some(ComputedField::Hours { step }),
            2 if !step => Some(ComputedField::DayOfMonth),
            3 => Some(ComputedField::Months { step }),
            4 if !step => Some(ComputedField::DayOfWeek),
            5 => Some(ComputedField::Seconds { step }),
            _ => None,
        }
    })
}

fn zone_name(field: &CronField, constant: Constant<'_>) -> Result<Option<(String, Span)>, Diagnostic> {
    let value = match &field.items[..] {
        [CronItem::Any] => return Ok(None),
        [CronItem::Value(name)] => constant(name)?,
        _ => CronValue::Null,
    };
    match value {
        CronValue::Text(name) => Ok(Some((name, field.span))),
        _ => Err(Diagnostic::error("expected a time zone, such as 'America/New_York', or `*`", field.span).help(ORDER)),
    }
}

fn days(of_month: &CronField, of_week: &CronField, constant: Constant<'_>) -> Result<Days, Diagnostic> {
    for (field, other, other_unit) in [(of_week, of_month, DAY_OF_MONTH), (of_month, of_week, DAY_OF_WEEK)] {
        let is_of_week = std::ptr::eq(field, of_week);
        let days = match &field.items[..] {
            [CronItem::Last(None)] if is_of_week => Days::Listed { of_month: 0, of_week: 1 << DAY_OF_WEEK.2 },
            [CronItem::Last(None)] => Days::Last,
            [CronItem::Last(Some(day))] if is_of_week => {
                Days::LastOf { day_of_week: value(day, DAY_OF_WEEK, constant)? as u8 }
            }
            [CronItem::Weekday(day)] => {
                Days::WeekdayNearest { day_of_month: value(day, DAY_OF_MONTH, constant)? as u8 }
            }
            [CronItem::LastWeekday] => Days::WeekdayNearest { day_of_month: 31 },
            _ => continue,
        };
        if !matches!(other.items[..], [CronItem::Any]) {
            let message = format!("{} can't be combined with `last` or `weekday`", other_unit.0);
            return Err(Diagnostic::error(message, other.span).fix(other.span, "*"));
        }
        return Ok(days);
    }
    // A field that allows every day leaves the choice to the other. If both choose, a day of either will do.
    let (of_month, of_week) = (set(of_month, DAY_OF_MONTH, constant)?[0], set(of_week, DAY_OF_WEEK, constant)?[0]);
    Ok(match (of_month.count_ones(), of_week.count_ones()) {
        (_, 7) => Days::Listed { of_month, of_week: 0 },
        (31, _) => Days::Listed { of_month: 0, of_week },
        _ => Days::Listed { of_month, of_week },
    })
}

/// The values that a field allows, as bits.
fn set(field: &CronField, unit: Unit, constant: Constant<'_>) -> Result<Thousandths, Diagnostic> {
    let Unit(_, min, max) = unit;
    let mut bits = Thousandths::default();
    for item in &field.items {
        let (low, high, step) = match item {
            CronItem::Any => (min, max, 1),
            CronItem::Step(step) => match number(step, constant)? {
                ..=0 => return Err(Diagnostic::error("the step of `*/` must be 1 or more", step.span)),
                step => (min, max, step),
            },
            CronItem::Value(only) => value(only, unit, constant).map(|only| (only, only, 1))?,
            CronItem::Range(first, last) => {
                let (low, high, span) =
                    (value(first, unit, constant)?, number(last, constant)?, first.span.to(last.span));
                if high < low {
                    let pair = format!("{low}:{max}, {min}:{}", high.max(min));
                    let error =
                        Diagnostic::error("this range runs backwards", span).help("to wrap around, list two ranges");
                    return Err(error.fix(span, if span == field.span { format!("[{pair}]") } else { pair }));
                }
                (low, high.min(max), 1)
            }
            CronItem::Last(_) | CronItem::Weekday(_) | CronItem::LastWeekday => {
                let help = "`last`, `lastweekday` and `15 weekday` stand alone as the day of the month, \
                            and `5 last` as the day of the week";
                return Err(Diagnostic::error("`last` and `weekday` have no meaning here", field.span).help(help));
            }
        };
        for value in (low..=high).filter(|value| value % step == 0) {
            bits[value as usize / 64] |= 1 << (value % 64);
        }
    }
    Ok(bits)
}

fn value(expr: &Expr, Unit(name, min, max): Unit, constant: Constant<'_>) -> Result<i64, Diagnostic> {
    let value = number(expr, constant)?;
    if (min..=max).contains(&value) {
        return Ok(value);
    }
    let error = Diagnostic::error(format!("{name} is from {min} to {max}, not {value}"), expr.span);
    Err(if name == DAY_OF_WEEK.0 && value == 7 {
        error.help("Sunday is 0").fix(expr.span, "0")
    } else {
        error.help(ORDER)
    })
}

fn number(expr: &Expr, constant: Constant<'_>) -> Result<i64, Diagnostic> {
    match constant(expr)? {
        CronValue::Number(number) => Ok(number),
        CronValue::Text(_) | CronValue::Null => {
            Err(Diagnostic::error("expected a whole number", expr.span).help(ORDER))
        }
    }
}

/// Java's three-letter ids, which Esper takes. `BST` and the like are left out: in Java that is Bangladesh.
const JAVA_IDS: [(&str, &str); 11] = [
    ("AET", "Australia/Sydney"),
    ("BET", "America/Sao_Paulo"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("ECT", "Europe/Paris"),
    ("EST", "GMT-5"),
    ("HST", "GMT-10"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MST", "GMT-7"),
    ("PST", "America/Los_Angeles"),
];

/// The zone with an IANA name, a three-letter id, or an offset such as `GMT-4:00`. The error is a whole message.
pub(crate) fn zone(name: &str) -> Result<Zone, String> {
    let name = JAVA_IDS.iter().find(|(id, _)| id.eq_ignore_ascii_case(name)).map_or(name, |(_, full)| full);
    if let Some(first_offset) = fixed_offset(name) {
        return Ok(Zone { first_offset, changes: Vec::new() });
    }
    let database = TimeZoneDatabase::bundled();
    let zone = database.get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let names: Vec<String> = database.available().map(|known| known.to_string()).collect();
        let by_city = names.iter().map(String::as_str).find(|known| {
            known.rsplit_once('/').is_some_and(|(_, city)| city.eq_ignore_ascii_case(&name.replace(' ', "_")))
        });
        match by_city.or_else(|| closest(name, names.iter().map(String::as_str).filter(|known| known.contains('/')))) {
            Some(intended) => format!("unknown time zone `{name}`; did you mean `{intended}`?"),
            None => format!("unknown time zone `{name}`; use a name such as `America/New_York`, `UTC` or `GMT-4:00`"),
        }
    })?;
    let [start, end] = [i64::MIN, i64::MAX].map(|ns| Timestamp::from_nanosecond(ns.into()).unwrap_or_default());
    let first_offset = zone.to_offset(start).seconds();
    let mut changes: Vec<_> = (zone.following(start).take_while(|change| change.timestamp() <= end))
        .map(|change| OffsetChange { at: change.timestamp().as_second(), offset: change.offset().seconds() })
        .collect();
    changes.dedup_by_key(|change| change.offset);
    Ok(Zone { first_offset, changes })
}

/// Seconds ahead of UTC, for `UTC`, `GMT-4`, `GMT+0530`, `UTC+5:30` or `+05:30`.
fn fixed_offset(name: &str) -> Option<i32> {
    if name == "UTC" {
        return Some(0);
    }
    let signed = name.strip_prefix("GMT").or_else(|| name.strip_prefix("UTC")).unwrap_or(name);
    let digits = signed
        .strip_prefix(['+', '-'])
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b':'))?;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at(digits.len() - 2),
        None => (digits, "00"),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok().filter(|_| minutes.len() == 2)?);
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    (hours < 24 && minutes < 60).then_some(if signed.starts_with('-') { -seconds } else { seconds })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::ast::{ExprKind, PatternKind, Source, StatementKind};

    /// The first `count` times at which `timer:at(arguments)` falls due after `start`.
    fn times(arguments: &str, start: Timestamp, count: usize) -> Vec<Timestamp> {
        let statements = crate::syntax::parse(&format!("select * from pattern [timer:at({arguments})]")).unwrap();
        let StatementKind::Select(select) = &statements[0].kind else { panic!() };
        let Source::Pattern { pattern, .. } = &select.from[0].source else { panic!() };
        let PatternKind::At(fields) = &pattern.kind else { panic!() };
        let mut constant = |expr: &Expr| match &expr.kind {
            ExprKind::Int(number) => Ok(CronValue::Number((*number).into())),
            ExprKind::Text(text) => Ok(CronValue::Text(text.clone())),
            _ => Ok(CronValue::Null),
        };
        let (cron, named) = compile(fields, pattern.span, &mut constant).unwrap();
        let zone = zone(named.as_ref().map_or("UTC", |(name, _)| name)).unwrap();
        let times = std::iter::successors(Some(start.as_nanosecond() as i64), |&now_ns| cron.next_after(&zone, now_ns));
        times.skip(1).take(count).map(|ns| Timestamp::from_nanosecond(ns.into()).unwrap()).collect()
    }

    /// Each line is the arguments, the start, and the times that follow, all in UTC.
    fn check(cases: &str) {
        for case in cases.lines().filter(|line| !line.trim().is_empty()) {
            let (arguments, listed) = case.split_once('|').unwrap();
            let listed: Vec<Timestamp> =
                listed.split_whitespace().map(|time| format!("{time}Z").parse().unwrap()).collect();
            assert_eq!(times(arguments, listed[0], listed.len() - 1), listed[1..], "{arguments}");
        }
    }

    #[test]
    fn falls_due_when_esper_does() {
        check(
            "*, *, *, *, *                  | 2024-01-01T00:00:30.5 2024-01-01T00:01:00.5 2024-01-01T00:02:00.5
             *, *, *, *, *, */5, *, [1,200] | 2024-01-01T00:00:30.1 2024-01-01T00:00:30.2 2024-01-01T00:00:35.001
             0, 0, */10, *, *               | 2024-02-10T00 2024-02-20T00 2024-03-10T00
             0, 0, [13, 20], *, [1, 5]      | 2024-01-08T00 2024-01-12T00 2024-01-13T00 2024-01-15T00
             0, 0, 1:31, *, 1               | 2024-01-01T00 2024-01-08T00
             0, 0, last, *, *               | 2024-01-31T00 2024-02-29T00 2024-03-31T00
             0, 0, *, *, last               | 2024-01-01T00 2024-01-06T00 2024-01-13T00
             0, 0, *, 6, 5 last             | 2024-01-01T00 2024-06-28T00 2025-06-27T00
             0, 0, lastweekday, *, *        | 2024-02-29T00 2024-03-29T00 2024-04-30T00
             0, 0, 1 weekday, *, *          | 2024-05-01T00 2024-06-03T00 2024-07-01T00
             0, 0, 30 weekday, *, *         | 2024-01-30T00 2024-02-29T00 2024-03-29T00
             0, 9, *, *, *, 0, 'EST'        | 2024-07-01T00 2024-07-01T14
             0, 9, *, *, *, 0, 'PST'        | 2024-07-01T00 2024-07-01T16
             0, 9, *, *, *, 0, 'GMT-4:00'   | 2024-07-01T00 2024-07-01T13
             0, 9, *, *, *, 0, 'GMT+0530'   | 2024-07-01T00 2024-07-01T03:30",
        );
    }

    #[test]
    fn crosses_daylight_saving_as_esper_does() {
        check(
            "30, 2, *, *, *, 0, 'America/New_York'       | 2024-03-09T07:30 2024-03-10T07:30 2024-03-11T06:30
             [10, 30], 2, *, *, *, 0, 'America/New_York' | 2024-03-10T00:00 2024-03-10T07:10 2024-03-11T06:10
             30, 1, *, *, *, 0, 'America/New_York'       | 2024-11-02T05:30 2024-11-03T06:30 2024-11-04T06:30
             */20, *, *, *, *, 0, 'America/New_York'     | 2024-11-03T04:20 2024-11-03T04:40 2024-11-03T06:00",
        );
    }

    #[test]
    fn reaches_far_dates_and_microseconds() {
        check(
            "0, 0, 29, 2, *                      | 2096-02-29T00 2104-02-29T00
             0, 9, 1, [1, 7], *, 0, 'Europe/London' | 2260-12-01T00 2261-01-01T09 2261-07-01T08
             0, 0, 1, *, *                       | 1699-12-31T00 1700-01-01T00 1700-02-01T00 1700-03-01T00
             *, *, *, *, *, *, *, 5, [7, 999]    | 2024-01-01T00:00:00.005007 2024-01-01T00:00:00.005999",
        );
    }

    #[test]
    fn finds_the_end_of_every_month_of_the_clock() {
        let ends = times("0, 0, last, *, *", "1678-01-01T00Z".parse().unwrap(), usize::MAX);
        assert_eq!(ends.len(), (2262 - 1678) * 12 + 3);
        for date in ends.iter().map(|end| jiff::tz::Offset::UTC.to_datetime(*end).date()) {
            assert_eq!(date, date.last_of_month());
        }
    }

    #[test]
    fn an_unknown_zone_is_refused() {
        assert_eq!(zone("New York").unwrap_err(), "unknown time zone `New York`; did you mean `America/New_York`?");
        for name in ["", "BST", "GMT+24", "GMT+1:5", "GMT+-1", "Etc/Unknown"] {
            assert!(zone(name).is_err(), "{name}");
        }
    }
}

use followby_formats::OnError;

use super::{QTY, read_file};
use crate::{read, read_with};

/// 2024-01-31 14:30:00 UTC
const MOMENT: i64 = 1_706_711_400_000_000_000;

fn row(time: i64) -> String {
    format!("[{time},1]")
}

#[test]
fn the_usual_spellings_of_a_time_are_read() {
    let whole = [
        "2024/01/31 14:30",
        "2024.1.31 14:30:00",
        "31/01/2024 14:30:00",
        "1/31/2024 2:30 PM",
        "1/31/24 2:30:00pm",
        "31.01.24 14:30",
        "31 Jan 2024 14:30:00",
        "31-JAN-24 02.30.00 PM",
        "January 31, 2024, 2:30 PM",
        "Wed, 31 Jan 2024 09:30:00 -0500",
        "Wed Jan 31 09:30:00 EST 2024",
        "31/Jan/2024:14:30:00 +0000",
        "2024-01-31T20:00:00+05:30",
        "2024-01-31 09:30:00-05",
        "2024-01-31T09:30:00-05:00[America/New_York]",
        "20240131 09:30:00 America/New_York",
        "31.01.2024 16:30:00.000 GMT+0200",
        "20240131T143000Z",
        "202401311430",
        "1.706711400000E+12",
        "1,706,711,400,000",
    ];
    let with_millis = [
        "20240131 143000250",
        "20240131-14:30:00.250",
        "20240131143000250",
        "2024.01.31D14:30:00.250000000",
        "2024-01-31 14:30:00,25",
        "01/31/2024 14:30:00:250",
        "1706711400,25",
        "45322.6041695602",
    ];
    for (texts, time) in [(&whole[..], MOMENT), (&with_millis, MOMENT + 250_000_000)] {
        for text in texts {
            let seen = read(QTY, format!("time;qty\n{text};1\n"));
            assert_eq!(seen.rows, [row(time)], "{text}: {seen:?}");
        }
    }
    for text in ["13/13/2024", "2024-01-31 25:00", "2024-01-31 13:00 PM", "2024-01-31 09:30 CST", "31 Foo 2024"] {
        read(QTY, format!("time,qty\n{text},1\n")).fails(0, "is not a number or a time in a known spelling");
    }
}

#[test]
fn the_day_may_have_a_column_of_its_own() {
    for text in [
        "Date,Time,qty\n1/31/2024,2:30:00 PM,1\n",
        "<DATE>,<TIME>,<QTY>\n20240131,143000,1\n",
        "trade_date,time_ms,qty\n2024-01-31,52200000,1\n",
        "date,time,qty\n45322,14:30,1\n",
        "date,time,qty\n2024-01-31,1899-12-30 14:30:00,1\n",
        "date,qty\n2024-01-31 14:30,1\n",
    ] {
        read(QTY, text).gives(&[&row(MOMENT)]);
    }
    read_with(QTY, "on,at,qty\n20240131,14:30,1\n", |options| options.time_column = Some("on,at".into()))
        .gives(&[&row(MOMENT)]);
    // A spreadsheet has dropped the zeros of 00:01:30.000.
    read(QTY, "date,time,qty\n20240131,143000000,1\n20240201,130000,1\n")
        .gives(&[&row(MOMENT), &row(MOMENT + 34_290_000_000_000)]);
}

#[test]
fn a_later_date_or_the_user_says_whether_the_day_comes_first() {
    let day = |of_year: i64| row((19_722 + of_year) * 86_400_000_000_000);
    read(QTY, "time,qty\n01/01/2024,1\n02/01/2024,1\n13/01/2024,1\n").gives(&[&day(1), &day(2), &day(13)]);
    read(QTY, "time,qty\n02/01/2024,1\n02/13/2024,1\n").gives(&[&day(32), &day(44)]);
    read(QTY, "time,qty\n02.01.2024,1\n").gives(&[&day(2)]);
    read(QTY, "time,qty\n13/01/2024,1\n01/14/2024,1\n").fails(1, "`01/14/2024` is no date in the order dmy");
    let doubtful = "time,qty\n02/01/2024,1\n";
    let cause = "line 2: the time, in `time`: `02/01/2024` could be 2 January 2024 or 1 February 2024; say which";
    read_with(QTY, doubtful, |options| options.on_error = OnError::Skip).fails(0, cause);
    read_with(QTY, doubtful, |options| options.text.date_order = "mdy".parse().ok()).gives(&[&day(32)]);
    read(QTY, "time,qty\n24/01/31,1\n").fails(0, "--date-order dmy or --date-order ymd");
    read(QTY, "{\"ts\":\"2/1/2024\",\"qty\":1}\n{\"ts\":\"13/1/2024\",\"qty\":1}").gives(&[&day(2), &day(13)]);
}

#[test]
fn milliseconds_that_lack_their_zeros_are_recognised() {
    let file = |spell: fn(i64) -> String| {
        (29..300).fold("time,qty\n".to_owned(), |text, millis| format!("{text}00:00:00.{},1\n", spell(millis)))
    };
    let rows: Vec<String> = (29..300).map(|millis| row(millis * 1_000_000)).collect();
    let rows: Vec<&str> = rows.iter().map(String::as_str).collect();
    let unpadded = file(|millis| millis.to_string());
    read_file(QTY, &unpadded).gives(&rows).warns("`.29` is read as 29 ms");
    let trimmed = file(|millis| format!("{millis:03}").trim_end_matches('0').to_owned());
    assert!(read_file(QTY, trimmed).gives(&rows).warnings.is_empty());
    // In a pipe it shows too late.
    assert!(read(QTY, &unpadded).error.unwrap().contains("with --fractions ms or --fractions decimal"));
    read_with(QTY, &unpadded, |options| options.text.fractions = "ms".parse().ok()).gives(&rows);
}

#[test]
fn a_time_is_read_alike_whatever_came_before_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut text, mut rows) = ("date;time;qty\n".to_owned(), Vec::new());
    for index in 0..400_i64 {
        let (day, minute, second) = (1 + index / 60, index / 10 % 2, index % 10 * 6);
        let (fraction, nanos) =
            [("", 0), (".05", 50_000_000), (",25", 250_000_000), (".000000001", 1)][random.usize(..4)];
        let (ending, hours) = [("", 1), ("-05:00", 6), (" PM", 13)][index as usize / 20 % 3];
        text += &format!("2024-01-{day:02};1:{minute:02}:{second:02}{fraction}{ending};{index}\n");
        let seconds = (((19_722 + day) * 24 + hours) * 60 + minute) * 60 + second;
        rows.push(format!("[{},{index}]", seconds * 1_000_000_000 + nanos));
    }
    assert_eq!(read(QTY, text).rows, rows);
    read(QTY, "date,time,qty\n1970-01-01,0:00:01,1\n1970-01-02,0:00:01,1\n1970-01-02,0:00:02-01,1\n").gives(&[
        &row(1_000_000_000),
        &row(86_401_000_000_000),
        &row(90_002_000_000_000),
    ]);
}

use jiff::tz::TimeZone;

use crate::{Seen, TICKS, read, read_with};

const HEADER: &str = "time,sym,price,qty,side,ok\n";
const CLEAN: &str = "time,sym,price,qty,side,ok\n1,IBM,70.5,100,-1,true\n2,a long name,,7,,false\n";
const QTY: &str = "create schema T(qty long); @name('t') select qty from T;";

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    let quoted = CLEAN.lines().map(|line| format!("\"{}\"\r\n", line.replace(',', "\",\""))).collect::<String>();
    for text in [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace('\n', ",,\n"),
        format!("\n,,,,,\n{}", CLEAN.replace('\n', "\n\n , ,,,,\n")),
        CLEAN.replace(HEADER, &HEADER.to_uppercase()).replace("true", "TRUE").replace("100", "100.0"),
        CLEAN.replace('\n', &format!(",{}\n", "wide".repeat(40))),
        quoted.replace(',', "; "),
        quoted,
    ] {
        let seen = read(TICKS, &text);
        seen.gives(&[r#"[1,"IBM",70.5,100,-1,true]"#, r#"[2,"a long name",null,7,null,false]"#]);
        assert!(seen.warnings.is_empty(), "{text:?}");
    }
}

#[test]
fn quotes_protect_separators_spaces_and_line_ends() {
    let seen = read(TICKS, "time,sym\n1,\" a,\"\"b\"\"\nc \"\n2,5\" disk\nx,y\n");
    assert_eq!(seen.rows, [r#"[1," a,\"b\"\nc ",null,null,null,null]"#, r#"[2,"5\" disk",null,null,null,null]"#]);
    seen.fails(2, "in, line 5: the time, in `time`: `x` is not");
}

#[test]
fn a_bad_row_is_named_after_the_rows_before_it() {
    for (row, cause) in [
        ("3,X,high,1,1,true", "field `price`: `high` is not a number"),
        ("3,X,\"1,5\",1,1,true", "field `price`: `1,5` is not a number with a decimal point"),
        ("3,X,1,1.5,1,true", "field `qty`: `1.5` is not a whole number"),
        ("3,X,1,1.23457E+11,1,true", "field `qty`: `1.23457E+11` may have lost digits"),
        ("3,X,1,1,3000000000,true", "field `side`: `3000000000` is out of range for the type int"),
        ("3,X,1,1,1,maybe", "field `ok`: `maybe` is not true, false"),
        ("3,X,1", "the header names 6 columns, but this row has 3"),
        ("3,X,1,1,1,true,more", "the header names 6 columns, but this row has 7"),
        (",X,1,1,1,true", "the time, in `time`: the cell is empty"),
        ("3,\"X,1,1,1,true", "a quote opens a cell and is never closed"),
        ("3,\"X\"Y,1,1,1,true", "`Y` follows a closing quote"),
        ("3,X,\x1b[2J,1,1,true", "field `price`: `\\u{1b}[2J` is not a number"),
    ] {
        read(TICKS, format!("{CLEAN}{row}\n4,X,1,1,1,true\n")).fails(2, &format!("in, line 4: {cause}"));
    }
    read(QTY, "time;qty\n1;5.000\n").fails(0, "`5.000` could be 5.000 or 5000");
}

#[test]
fn a_header_that_does_not_fit_is_explained() {
    read(QTY, "when,qty\n1,2\n").fails(0, "line 1: the header has no column `@time` or `time` or `timestamp`");
    read(QTY, "Trades of the day\n").fails(0, "expected a table, with a column for the time");
    read(QTY, "time,qty,qty\n1,2,3\n").fails(0, "columns 2 and 3 are both named `qty`");
    read(QTY, "time,size\n1,2\n").gives(&["[1,null]"]).warns("the field `qty` of `T` is always null");
    let cased = "create schema T(p long, P long); @name('t') select p as small, P as big from T;";
    read(cased, "time,P\n1,2\n").gives(&["[1,null,2]"]).warns("the field `p`");
}

#[test]
fn the_type_comes_from_the_option_the_column_or_the_rules() {
    let rules = "create schema A(n long); create schema B(n long);
        @name('a') select n from A; @name('b') select -n as n from B;";
    let typed = "@type,time,n\nA,1,1\nB,2,2\n,3,\nC,4,4\nA,5,5\n";
    read(rules, typed).gives(&["[1,1]", "[2,-2]", "[5,5]"]);
    read(rules, "@type,time,n\n,1,1\n").fails(0, "its `@type` is empty");
    read(rules, "time,n\n1,1\n").fails(0, "the type could be any of `A`, `B`; name one with --type");
    read_with(rules, "time,n\n1,1\n", |options| options.event_type = Some("B".into()))
        .gives(&["[1,-1]"])
        .warns("rules read `A`, but the CSV input has no events of that type");
    read("@name('o') select oid from OrderEvent;", "time,oid\n1,2\n").gives(&["[1,2]"]);
}

fn time_of(seen: &Seen) -> i64 {
    assert_eq!(seen.error, None);
    serde_json::from_str::<[i64; 2]>(&seen.rows[0]).unwrap()[0]
}

#[test]
fn times_are_read_exactly() {
    let second = 1_583_020_803_000_000_000;
    for (text, nanos) in [
        ("8000", 8000),
        ("-5", -5),
        ("34200017459617", 34_200_017_459_617),
        ("1583020803", second),
        ("1583020803145", second + 145_000_000),
        ("1583020803145001", second + 145_001_000),
        ("1583020803145001002", second + 145_001_002),
        ("1583020803.000000001", second + 1),
        ("2020-03-01T00:00:03Z", second),
        ("2020-03-01 00:00:03.25", second + 250_000_000),
        ("2020-02-29 19:00:03-05:00", second),
        ("2020-03-01 00:00:03 UTC", second),
        ("2020-03-01", second - 3_000_000_000),
        ("09:30:00.5", 34_200_500_000_000),
        ("9:30:00", 34_200_000_000_000),
    ] {
        assert_eq!(time_of(&read(QTY, format!("Timestamp,qty\n{text},1\n"))), nanos, "{text}");
    }
    assert_eq!(time_of(&read(QTY, "date,time,qty\n2020-03-01,00:00:03,1\n")), second);
}

#[test]
fn options_settle_the_column_the_unit_the_day_and_the_zone() {
    let in_millis = read_with(QTY, "time,at,qty\n0,1.5,1\n0,2,1\n", |options| {
        (options.time_column, options.time_unit) = (Some("at".into()), "ms".parse().ok());
    });
    in_millis.gives(&["[1500000,1]", "[2000000,1]"]);
    let in_new_york = |time: &str| {
        read_with(QTY, format!("time,qty\n{time},1\n"), |options| {
            (options.zone, options.date) = (TimeZone::get("America/New_York").ok(), "2012-06-21".parse().ok());
        })
    };
    assert_eq!(time_of(&in_new_york("09:30:00")), 1_340_285_400_000_000_000);
    assert_eq!(time_of(&in_new_york("2012-06-21 09:30")), 1_340_285_400_000_000_000);
    in_new_york("2012-11-04 01:30:00").fails(0, "is skipped or repeated when the clocks of America/New_York change");
}

#[test]
fn a_doubtful_time_is_refused_or_warned_about() {
    let at = |column: &str, time: &str| read(QTY, format!("{column},qty\n{time},1\n"));
    at("time", "34200.5").fails(0, "give its unit with --time-unit");
    at("time", "1.58302E+15").fails(0, "may have lost digits");
    at("time", "12:03.5").fails(0, "a spreadsheet has dropped the day and the hour");
    at("time", "9999-01-01").fails(0, "outside the years");
    for text in ["12:03.55", "2024-02-30"] {
        at("time", text).fails(0, "is not a number or a time in a known spelling");
    }
    at("time", "1500000000").gives(&["[1500000000000000000,1]"]).warns("read as epoch seconds");
    at("@time", "1500000000").gives(&["[1500000000,1]"]).warns("could be epoch seconds");
    at("@time", "200802010900").gives(&["[200802010900,1]"]).warns("could be a date");
    // The first row settles the unit, also where later numbers pass through an epoch's range.
    read(QTY, "time,qty\n5,1\n1500000000,1\n").gives(&["[5,1]", "[1500000000,1]"]);
}

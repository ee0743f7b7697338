use super::{QTY, read_file};
use crate::{read, read_with};

const BOTH: &str = "create schema T(price double, qty long); @name('t') select * from T;";

#[test]
fn numbers_are_read_as_people_write_them() {
    for row in [
        "-1234,5;1.200.000",
        "-1.234,50;1 200 000",
        "\u{2212}1\u{a0}234,5;1'200'000",
        "(1,234.50);1,200,000",
        "1234.5-;12,00,000",
        "-$1,234.50;1200000.0",
        "-1.234,50 €;1,200000E+06",
        "-1.2345E+03;１２０００００",
    ] {
        let seen = read(BOTH, format!("time;price;qty\n1;{row}\n"));
        assert!(seen.gives(&["[1,-1234.5,1200000]"]).warnings.is_empty(), "{row}");
    }
    for cell in ["1,23,4", "1.2.3", "5%", "#DIV/0!", "--5", "1,2345.6", "$"] {
        read(BOTH, format!("time;price;qty\n1;{cell};1\n")).fails(0, &format!("`{cell}` is not a number"));
    }
    read(BOTH, "time,price\n1,$5\n2,€5\n").fails(1, "`€5` is in another currency than the $ above it");
    read(QTY, "time,qty\n1,n/a\n2,NULL\n").gives(&["[1,null]", "[2,null]"]).warns("`n/a` is read as null");
}

#[test]
fn a_later_number_settles_the_decimal_mark() {
    for (text, first) in [
        ("time;price;qty\n1;1.234;5\n2;0,5;6\n", "[1,1234.0,5]"),
        ("time;price;qty\n1;1,234;5\n2;0.5;6\n", "[1,1234.0,5]"),
        ("time\tprice\tqty\n1\t1,234\t5.000\n2\t0,5\t6\n", "[1,1.234,5000]"),
        ("time,price,qty\n1,\"1,234\",5\n2,\"0,5\",6\n", "[1,1.234,5]"),
    ] {
        assert!(read_file(BOTH, text).gives(&[first, "[2,0.5,6]"]).warnings.is_empty(), "{text}");
    }
    // A pipe is waited for only where there is no custom to follow.
    read(BOTH, "time,price,qty\n1,\"1,234\",5\n2,0.5,6\n").gives(&["[1,1234.0,5]", "[2,0.5,6]"]);
    read(BOTH, "time;price;qty\n1;1.234;5\n2;0,5;6\n").fails(1, "give --decimal comma");
}

#[test]
fn custom_settles_it_with_a_warning_or_else_the_user_does() {
    read_file(BOTH, "time;price;qty\n1;86,655;5\n").gives(&["[1,86.655,5]"]).warns("though it could be 86655");
    read_file(BOTH, "time;price;qty\n1;86.655;5\n").gives(&["[1,86.655,5]"]).warns("though it could be 86655");
    read_file(QTY, "time,qty\n1,\"5,000\"\n").gives(&["[1,5000]"]).warns("`5,000` is read as 5000");
    read_file(QTY, "time;qty\n1;5.000\n2;20\n").gives(&["[1,5000]", "[2,20]"]).warns("is read as 5000");
    read_file(QTY, "time,qty\n1,1.234\n").fails(0, "`1.234` is not a whole number");
    read_file(BOTH, "time;price;qty\n1;2.152;5\n2;7;5\n")
        .fails(0, "line 2: column `price`: `2.152` could be 2.152 or 2152");
    let doubtful = "time,price,qty\n1,\"86,655\",5\n";
    read(BOTH, doubtful).fails(0, "say which with --decimal point or --decimal comma");
    for (mark, row) in [("point", "[1,86655.0,5]"), ("comma", "[1,86.655,5]")] {
        read_with(BOTH, doubtful, |options| options.text.decimal = mark.parse().ok()).gives(&[row]);
    }
}

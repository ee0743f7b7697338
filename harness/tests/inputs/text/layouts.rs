use super::QTY;
use crate::{read, read_with};

const BIDS: &str = "create schema T(sym string, bid_price double, qty long); @name('t') select * from T;";
const HEADER: &str = "time,sym,bid_price,qty\n";
const BODY: &str = "09:30:00,Zoë,70.5,100\n09:30:01,IBM,8.25,7\n09:30:02,IBM,9,8\n";
const ROWS: [&str; 3] =
    [r#"[34200000000000,"Zoë",70.5,100]"#, r#"[34201000000000,"IBM",8.25,7]"#, r#"[34202000000000,"IBM",9.0,8]"#];

fn clean() -> String {
    format!("{HEADER}{BODY}")
}

#[test]
fn what_lies_round_the_table_is_passed_over() {
    let clean = clean();
    for text in [
        format!("Time and sales,,,\n,,,\n{clean}"),
        format!("Trades, by time\nSymbol,IBM\nDate,2024-01-31\nRows,3\n\n{clean}"),
        format!("# Exported: 2024-01-31\n# Source: here\n{clean}# end\n"),
        format!("# {clean}"),
        format!("Details,,Values,\n{clean}"),
        format!("```csv\n{clean}```\n"),
        format!(
            "sep=:\n{}",
            clean
                .replace("09:30:0", "3420")
                .replace(",Z", "000000000,Z")
                .replace(",I", "000000000,I")
                .replace(',', ":")
        ),
        format!("sep=;\r\n{}", clean.replace(',', ";")),
        format!("{clean}\u{1a}"),
        clean.replace("09:30:01", &format!("\u{feff}{HEADER}09:30:01")),
        clean.replace(',', "   "),
        format!("<TIME>,<SYM>,<BIDPRICE>,<QTY>\n{BODY}"),
        format!("Date/Time ,Sym,Bid Price (USD),Qty\n{BODY}"),
        format!("time,sym,\"bid\nprice\",qty\n{BODY}"),
        clean.replace("IBM", "=\"IBM\""),
    ] {
        assert_eq!(read(BIDS, &text).gives(&ROWS).warnings, [""; 0], "{text}");
    }
}

#[test]
fn rows_that_are_no_data_get_a_warning() {
    let clean = clean();
    for (text, warning) in [
        (format!("{HEADER},,$,-\n{BODY}"), "line 2, which starts with `$`, is taken for units"),
        (format!("{clean}Total,,87.75,115\n"), "line 5, which starts with `Total`, is taken for totals"),
        (format!("{clean}\n(3 rows)\n"), "line 6, which starts with `(3 rows)`, is taken for a closing note"),
        (format!("{clean}Data by Acme, Inc.\n\n"), "is taken for a closing note"),
    ] {
        read(BIDS, text).gives(&ROWS).warns(warning);
    }
    read(BIDS, clean.replace("09:30:01", "connection lost\n09:30:01")).fails(1, "line 3: the header names 4 columns");
    read(BIDS, format!("{clean}09:30")).fails(3, "line 5: the header names 4 columns");
}

#[test]
fn a_total_of_the_times_is_no_event_but_a_symbol_may_be_total() {
    let text = "sym,time,qty\nA,1,10\nB,2,20\nTotal,3,30\n";
    read(QTY, text).gives(&["[1,10]", "[2,20]"]).warns("is taken for totals");
    read(QTY, "sym,time,qty\nA,1583020803145000,1\nTotal,15830208031450000,1\n").warns("is taken for totals");
    read(QTY, format!("{text}A,4,40\nTotal,5,50\n")).gives(&["[1,10]", "[2,20]", "[3,30]", "[4,40]", "[5,50]"]);
}

#[test]
fn other_encodings_are_read() {
    let utf16 = |to_bytes: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(to_bytes).collect::<Vec<u8>>();
    let tabbed = clean().replace(',', "\t").replace('\n', "\r\n");
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        read(BIDS, utf16(to_bytes, &tabbed)).gives(&ROWS);
        read(BIDS, utf16(to_bytes, &format!("\u{feff}{tabbed}"))).gives(&ROWS);
    }
    let legacy: Vec<u8> = clean().chars().map(|c| c as u8).collect();
    read(BIDS, &legacy).gives(&ROWS).warns("line 2 is not UTF-8, so it is read as Windows-1252");
    read(BIDS, [b"\xEF\xBB\xBF", &legacy[..]].concat()).fails(0, "line 2: field `sym`: `Zo\u{fffd}` is not UTF-8");
    read(BIDS, b"time,sym\n1,\xC3\xA9\xFF\n").fails(0, "is not UTF-8");
    let cyrillic = read_with(BIDS, &legacy, |options| options.text.encoding = "windows-1251".parse().ok());
    assert_eq!(cyrillic.rows[0], ROWS[0].replace('ë', "л"));
}

#[test]
fn with_no_header_the_columns_are_the_fields_in_order() {
    read(BIDS, BODY).gives(&ROWS).warns("the columns are taken for time,sym,bid_price,qty");
    read(BIDS, format!("Trades\n{}", BODY.replace('\n', ",\n").replace(',', ";"))).gives(&ROWS);
    let first = &ROWS[..1];
    read(BIDS, "Zoë 70.5 09:30:00 100\n").gives(first).warns("sym,bid_price,time,qty, with the time in column 3");
    read(BIDS, "1970-01-01,09:30:00,Zoë,70.5,100\n").gives(first);
    read(BIDS, "Zoë,197001010930,70.5,100\n").fails(0, "give its number with --time");
    read(BIDS, "Zoë,200001010930,70.5,100\n").gives(&[r#"[946719000000000000,"Zoë",70.5,100]"#]);
    read_with(BIDS, "Zoë,5,70.5,100\n", |options| options.time_column = Some("2".into()))
        .gives(&[r#"[5,"Zoë",70.5,100]"#]);
    read("create schema T(qty long, time long); @name('t') select qty from T;", "7,5\n").gives(&["[5,7]"]);
    read("create schema T(c4 long); @name('t') select c4 from T;", "1,a,b,7\n").gives(&["[1,7]"]);
    read(QTY, "1234567890,1583020803145\n").gives(&["[1583020803145000000,1234567890]"]);
    read(QTY, BODY).fails(0, "`T` has 1 fields for the 3 columns beside the time; name the columns with --columns");
    for text in [BODY.to_owned(), format!("a,b,c,d\n{BODY}")] {
        let names = HEADER.trim().split(',').map(str::to_owned).collect();
        assert!(read_with(BIDS, text, |options| options.text.columns = names).gives(&ROWS).warnings.is_empty());
    }
    let damaged = read(BIDS, format!("09:29:59,A\n{BODY}"));
    assert!(damaged.gives(&ROWS).warnings[0].contains("line 1 has values, but is passed over"));
}

#[test]
fn a_column_may_name_the_type() {
    let rules = "create schema BookUpdate(n long); @name('b') select n from BookUpdate;";
    read_with(rules, "time,Kind,n\n1,book_update,1\n2,trade,2\n", |options| {
        options.text.type_field = Some("kind".into())
    })
    .gives(&["[1,1]"]);
    read_with(rules, "time,kind,n\n1,trade,1\n", |options| options.text.type_field = Some("kind".into()))
        .warns("no rule reads any of its types, which are `trade`");
    read(rules, "time,@type,n\n1,BOOKUPDATE,1\n").gives(&[]).warns("the rules spell it `BookUpdate`");
}

use followby_formats::{Input, ReadOptions};

use super::{ORDERS, TOP, select, untimed};
use crate::{Seen, read, replay};

pub const LOBSTER: &str = "34200.017459617,5,0,1,2238200,-1
34200.18960767,1,11885113,21,2238100,1
34201,7,0,0,-1,-1
34202.5,2,11885113,1,2238100,1
34203.000000001,4,11885113,5,2238100,1
34204,3,11885113,15,2238100,1
";

const MESSAGES: &str = "ACME_2012-06-21_34200000_57600000_message_30.csv";
const ORDERBOOK: &str = "ACME_2012-06-21_34200000_57600000_orderbook_30.csv";
const BOOK: &str = "2239500,100,-9999999999,0,2239600,5,-9999999999,0
2239500,100,2238100,21,2239600,5,2238000,7
2239500,100,2238100,21,2239600,5,2238000,7
2239500,100,2238100,20,2239600,5,2238000,7
2239500,100,2238100,15,2239600,5,2238000,7
9999999999,0,2238000,7,9999999999,0,-9999999999,0
";

/// Replays the first of some files that lie side by side.
fn first_of(rules: &str, files: &[(&str, &str)]) -> Seen {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    replay(rules, vec![Input::open(&folder.path().join(files[0].0)).unwrap()], &ReadOptions::default())
}

fn lobster_file(name: &str, text: &str) -> Seen {
    first_of(ORDERS, &[(name, text)])
}

#[test]
fn lobster_is_read_as_delivered_and_as_saved_again() {
    let resaved = format!("Time,Type,OrderId,Size,Price,Direction\n{}", LOBSTER.trim_end()).replace('\n', "\r\n");
    for symbol in ["AMZN", "A.LONG.SYMBOL"] {
        let rows = [
            r#"[34200017459617,"$","T",0,223.82,1,-1]"#,
            r#"[34200189607670,"$","A",11885113,223.81,21,1]"#,
            r#"[34202500000000,"$","X",11885113,223.81,1,1]"#,
            r#"[34203000000001,"$","E",11885113,223.81,5,1]"#,
            r#"[34204000000000,"$","X",11885113,223.81,15,1]"#,
        ]
        .map(|row| row.replace('$', symbol));
        for text in [LOBSTER, &resaved, &resaved.replace(',', ";"), &LOBSTER.replace('\n', ",null\n\n")] {
            let seen = lobster_file(&format!("{symbol}_2012-06-21_34200000_57600000_message_1.csv"), text);
            seen.gives(&rows.each_ref().map(String::as_str))
                .warns("a level-1 LOBSTER file omits orders away from the top");
        }
    }
}

#[test]
fn lobster_with_no_symbol_in_its_name_is_warned_about() {
    lobster_file("orders.csv", LOBSTER).warns("here `sym` is `orders`");
    read(ORDERS, LOBSTER).warns("here `sym` is null");
}

#[test]
fn a_bad_lobster_line_is_named() {
    for (line, cause) in [
        ("34205,1,2,3,22", "a LOBSTER message has 6 cells, but this line has 5"),
        ("34205,1,2,3,22,-", "LOBSTER's direction column: `-` is not a number"),
        ("34205,1,2,3,22,0", "LOBSTER's direction column: `0` is not 1 or -1"),
        ("34205,8,2,3,22,1", "LOBSTER's type column: `8` is not one of 1 to 7"),
        ("34205,1,2,3,223.81,1", "LOBSTER's price column: `223.81` is not a whole number"),
        ("99999,1,2,3,22,1", "LOBSTER's time column: `99999` is not a number of seconds within a day"),
    ] {
        read(ORDERS, format!("{LOBSTER}{line}")).fails(5, &format!("in, line 7: {cause}"));
    }
}

#[test]
fn halts_and_crosses_are_events_of_their_own() {
    let rules = select("*", "LobsterHalt") + &select("*", "LobsterCross");
    let text = format!("{LOBSTER}34205,7,0,0,0,-1\n34206,6,-1,5000,2238300,-1\n34207,7,0,0,1,-1\n");
    let seen = first_of(&rules, &[(MESSAGES, &text)]);
    assert_eq!(
        untimed(&seen),
        [r#""ACME","halted""#, r#""ACME","quoting""#, r#""ACME",223.83,5000"#, r#""ACME","trading""#]
    );
    assert!(seen.warnings.is_empty());
    read(&rules, "34205,7,0,0,2,-1\n").fails(0, "line 1: LOBSTER's price column: `2` is not -1, 0 or 1");
}

#[test]
fn the_details_that_a_message_file_gives() {
    let text = format!(
        "{}34205,4,5,1,2238100,1\n",
        LOBSTER.replace("21,2238100,1", "21,2238100,1,GSCO").replace("200,-1", "200,-1,null")
    );
    let seen = first_of(&select("owner, remaining, px, printable", "OrderEvent"), &[(MESSAGES, &text)]);
    let rows = [
        "null,null,2238200",
        "\"GSCO\",21,2238100",
        "null,20,2238100",
        "null,15,2238100",
        "null,0,2238100",
        "null,null,2238100",
    ];
    assert_eq!(untimed(&seen), rows.map(|row| format!("{row},null")));
}

#[test]
fn the_best_prices_come_from_the_orderbook_file() {
    let with_book = |rules: &str, book: &str| first_of(rules, &[(MESSAGES, LOBSTER), (ORDERBOOK, book)]);
    let rows = [
        "null,null,223.95,100",
        "223.81,21,223.95,100",
        "223.81,20,223.95,100",
        "223.81,15,223.95,100",
        "223.8,7,null,null",
    ];
    assert_eq!(untimed(&with_book(TOP, BOOK)), rows);
    assert_eq!(untimed(&with_book(TOP, &format!("Ask;Size;Bid;Size\r\n{}", BOOK.replace(',', ";")))), rows);
    with_book(TOP, &BOOK.repeat(2)).warns("has more rows than this file");
    with_book(TOP, "1,1,1,1\n").fails(1, "orderbook_30.csv has no row to go with this one");
    with_book(TOP, "1,1,1,1\n1,x,1,1\n").fails(1, "orderbook_30.csv, line 2: column 2: `x` is not a number");
    first_of(TOP, &[(MESSAGES, LOBSTER)]).warns("`bid`, `ask` and their sizes are null");
    // It is not opened for rules that don't read it.
    assert_eq!(untimed(&with_book(ORDERS, "")).len(), 5);
}

#[test]
fn an_orderbook_file_takes_its_times_from_the_messages() {
    let rules = select("sym, ask_1, bid_size_2, bid_3", "LobsterBook(bid_size_1 < 20)");
    first_of(&rules, &[(ORDERBOOK, BOOK), (MESSAGES, LOBSTER)])
        .gives(&[r#"[34203000000001,"ACME",223.95,7,null]"#, r#"[34204000000000,"ACME",null,null,null]"#]);
    first_of(&rules, &[(ORDERBOOK, BOOK)])
        .gives(&[r#"[5,"ACME",223.95,7,null]"#, r#"[6,"ACME",null,null,null]"#])
        .warns("each row's line stands for its time");
}

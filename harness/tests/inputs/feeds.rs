use followby_formats::{Input, ReadOptions};

use crate::{Seen, read, read_with, replay};

const ORDERS: &str = "@name('o') select sym, kind, oid, price, qty, side from OrderEvent;";

/// A message for stock locate 7, at a time that is also its place in the day.
fn message(ty: u8, time: u64, fields: &[&[u8]]) -> Vec<u8> {
    let body = [&[ty, 0, 7][..], &time.to_be_bytes(), &fields.concat()].concat();
    [&(body.len() as u16).to_be_bytes()[..], &body].concat()
}

pub fn itch_day() -> Vec<Vec<u8>> {
    let (oid, n, stock) = (u64::to_be_bytes, u32::to_be_bytes, b"ACME    ");
    vec![
        message(b'S', 0, &[b"O"]),
        message(b'D', 1, &[&oid(99)]),
        message(b'R', 2, &[stock, &[b' '; 20]]),
        message(b'A', 3, &[&oid(1), b"B", &n(500), stock, &n(123_400)]),
        message(b'F', 4, &[&oid(2), b"S", &n(100), stock, &n(123_500), b"MPID"]),
        message(b'E', 5, &[&oid(1), &n(50), &oid(0)]),
        message(b'C', 6, &[&oid(1), &n(30), &oid(0), b"Y", &n(123_300)]),
        message(b'X', 7, &[&oid(1), &n(20)]),
        message(b'U', 8, &[&oid(1), &oid(3), &n(700), &n(123_100)]),
        message(b'D', 9, &[&oid(3)]),
        message(b'P', 10, &[&oid(0), b"B", &n(5), stock, &n(123_450), &oid(0)]),
        message(b'U', 11, &[&oid(98), &oid(4), &n(10), &n(1)]),
        message(b'E', 12, &[&oid(97), &n(6), &oid(0)]),
        message(b'S', 20, &[b"C"]),
    ]
}

const ITCH_ROWS: [&str; 13] = [
    r#"[1,null,"X",99,null,null,null]"#,
    r#"[3,"ACME","A",1,12.34,500,1]"#,
    r#"[4,"ACME","A",2,12.35,100,-1]"#,
    r#"[5,"ACME","E",1,12.34,50,1]"#,
    r#"[6,"ACME","E",1,12.33,30,1]"#,
    r#"[7,"ACME","X",1,12.34,20,1]"#,
    r#"[8,"ACME","X",1,12.34,400,1]"#,
    r#"[8,"ACME","A",3,12.31,700,1]"#,
    r#"[9,"ACME","X",3,12.31,700,1]"#,
    r#"[10,"ACME","T",0,12.345,5,null]"#,
    r#"[11,"ACME","X",98,null,null,null]"#,
    r#"[11,"ACME","A",4,0.0001,10,null]"#,
    r#"[12,"ACME","E",97,null,6,null]"#,
];

#[test]
fn itch_messages_become_order_events() {
    let seen = read(ORDERS, itch_day().concat());
    assert_eq!(seen.gives(&ITCH_ROWS).summary.as_ref().unwrap().unused_events, 3);
    let unprefixed = itch_day().into_iter().flat_map(|message| [&[0, 0], &message[2..]].concat());
    read(ORDERS, unprefixed.collect::<Vec<u8>>()).gives(&ITCH_ROWS);
}

#[test]
fn other_itch_messages_start_and_move_the_clock() {
    let rules = "@name('tick') select 1 as one from pattern [every timer:interval(10 nsec)];";
    read(rules, itch_day().concat()).gives(&["[10,1]", "[20,1]"]);
    read(rules, [itch_day().concat(), message(b'z', 30, &[b"new"])].concat()).gives(&["[10,1]", "[20,1]", "[30,1]"]);
}

#[test]
fn itch_cut_anywhere_names_the_message_and_keeps_the_rows_before_it() {
    let day = itch_day();
    for whole in 1..day.len() {
        let before = day[..whole].concat();
        let rows = read(ORDERS, &before).rows.len();
        for len in 1..day[whole].len() {
            let expected = format!("in, byte {}: the input is cut short, {len} bytes into a message", before.len());
            read(ORDERS, [&before, &day[whole][..len]].concat()).fails(rows, &expected);
        }
    }
}

#[test]
fn damaged_itch_is_named() {
    let day = itch_day();
    for (offset, byte, cause) in [
        (1, 35, "a message of type `A` has 36 bytes, but its prefix says 35"),
        (2, 1, "`\\x01` is not a type of ITCH 5.0 message"),
        (13, 0x80, "in a message of type `A`, its order reference is too large for a long"),
        (21, b'?', "in a message of type `A`, its side is neither `B` nor `S`"),
    ] {
        let mut damaged = day.clone();
        damaged[3][offset] = byte;
        read(ORDERS, damaged.concat()).fails(1, &format!("in, byte {}: {cause}", day[..3].concat().len()));
    }
}

#[test]
fn rules_may_declare_any_of_the_fields_and_no_other() {
    let declaring = |fields: &str| {
        read(
            &format!("create schema OrderEvent({fields}); @name('o') select * from OrderEvent;"),
            itch_day()[..4].concat(),
        )
    };
    declaring("side int, qty long, sym string").gives(&["[1,null,null,null]", r#"[3,1,500,"ACME"]"#]);
    declaring("side int").gives(&["[1,null]", "[3,1]"]);
    declaring("oid long, trader string").fails(0, "declare `trader` in `OrderEvent`, but ITCH 5.0 supplies only `sym`");
    declaring("price long").fails(0, "as long, but ITCH 5.0 supplies it as double");
    read("create schema Halt(sym string); @name('h') select sym from Halt;", itch_day().concat())
        .gives(&[])
        .warns("rules read `Halt`, but the ITCH 5.0 input has no events of that type");
}

const LOBSTER: &str = "34200.017459617,5,0,1,2238200,-1
34200.18960767,1,11885113,21,2238100,1
34201,7,0,0,-1,-1
34202.5,2,11885113,1,2238100,1
34203.000000001,4,11885113,5,2238100,1
34204,3,11885113,15,2238100,1
";

fn lobster_file(name: &str, text: &str) -> Seen {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    replay(ORDERS, vec![Input::open(&path).unwrap()], &ReadOptions::default())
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
            assert!(seen.gives(&rows.each_ref().map(String::as_str)).warnings.is_empty());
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
fn a_date_counts_from_midnight_in_new_york() {
    let rules = "@name('o') select oid from OrderEvent(kind = 'T');";
    let on = |date: &'static str| move |options: &mut ReadOptions| options.date = date.parse().ok();
    read_with(rules, LOBSTER, on("2012-06-21")).gives(&["[1340285400017459617,0]"]);
    read_with(rules, itch_day().concat(), on("2010-12-24")).gives(&["[1293166800000000010,0]"]);
    read_with(rules, LOBSTER, on("2262-04-11")).fails(0, "--date 2262-04-11 is outside the years");
}

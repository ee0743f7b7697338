use super::{ORDERS, select, skipping, untimed};
use crate::read;

const DAY: u64 = 86_400_000_000_000;
/// 2024-01-01.
const MIDNIGHT: u64 = 19_723 * DAY;
const LAST: u8 = 0x80;

/// Instrument 5 is `ESH4` on the first day of 2024, and has a long name on the second.
fn metadata(version: u8, schema: u16) -> Vec<u8> {
    let text = |text: &str, len: usize| [text.as_bytes(), &vec![0; len - text.len()]].concat();
    let (symbol_len, n) = (if version == 1 { 22 } else { 71 }, u32::to_le_bytes);
    let mut body =
        [&text("GLBX.MDP3", 16)[..], &schema.to_le_bytes(), &[MIDNIGHT, u64::MAX, 0].map(u64::to_le_bytes).concat()]
            .concat();
    body.extend(if version == 1 { &[0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0][..] } else { &[1, 0, 0, 71, 0] });
    body.resize(100, 0);
    body.extend([0, 0, 0, 0, 2].map(n).concat());
    for (symbol, date) in [("ESH4", 20_240_101), ("SPX 240119C04700000", 20_240_102)] {
        body.extend([text(symbol, symbol_len), [1, date, date + 1].map(n).concat(), text("5", symbol_len)].concat());
    }
    [&b"DBN"[..], &[version], &n(body.len() as u32), &body].concat()
}

fn record(code: u8, instrument: u32, time: u64, len: usize, fields: &[&[u8]]) -> Vec<u8> {
    let header =
        [&[len as u8 / 4, code, 1, 0][..], &instrument.to_le_bytes(), &(MIDNIGHT + time).to_le_bytes()].concat();
    let mut record = [header, fields.concat()].concat();
    record[0] = (len / 4) as u8;
    record.resize(len, 0);
    record
}

fn price(units: i64) -> [u8; 8] {
    (units * 1_000_000_000).to_le_bytes()
}

fn received(time: u64) -> [u8; 8] {
    (MIDNIGHT + time + 9).to_le_bytes()
}

/// `what` is the action and the side.
fn mbo(time: u64, what: &[u8; 2], oid: u64, units: i64, size: u32, flags: u8) -> Vec<u8> {
    record(
        0xA0,
        5,
        time,
        56,
        &[&oid.to_le_bytes(), &price(units), &size.to_le_bytes(), &[flags, 0], what, &received(time)],
    )
}

fn trade(instrument: u32, time: u64) -> Vec<u8> {
    record(0, instrument, time, 48, &[&price(10), &[3, 0, 0, 0], b"TB\0\0", &received(time)])
}

fn old_statistic() -> Vec<u8> {
    record(0x18, 5, 20, 64, &[&received(20), &[0xFF; 8], &price(7), &i32::MAX.to_le_bytes(), &[0; 8], &[3, 0]])
}

pub fn day() -> Vec<u8> {
    let records = [
        metadata(1, 0),
        mbo(1, b"AB", 1, 10, 5, LAST),
        mbo(2, b"AB", 2, 10, 4, LAST),
        // A seller takes all of one order, a part of the next, and 2 that nobody showed.
        mbo(3, b"TA", 9, 10, 8, 0),
        mbo(3, b"FB", 1, 10, 5, 0),
        mbo(3, b"FB", 2, 10, 1, 0),
        mbo(3, b"CB", 1, 10, 5, 0),
        mbo(3, b"MB", 2, 10, 3, LAST),
        mbo(4, b"MB", 2, 10, 2, LAST),
        mbo(5, b"MB", 2, 11, 2, LAST),
        // An iceberg is filled, and shows the same size with no record to say so.
        mbo(6, b"TA", 9, 11, 2, 0),
        mbo(6, b"FB", 2, 11, 2, LAST),
        // A resting seller crosses, and has a fill too.
        mbo(7, b"AA", 3, 12, 1, LAST),
        mbo(8, b"TA", 3, 11, 1, 0),
        mbo(8, b"FA", 3, 11, 1, 0),
        mbo(8, b"FB", 2, 11, 1, 0),
        mbo(8, b"CA", 3, 12, 1, 0),
        mbo(8, b"CB", 2, 11, 2, LAST),
        mbo(9, b"AA", 4, 12, 1, LAST),
        mbo(10, b"RN", 0, 0, 0, LAST),
        mbo(11, b"CA", 4, 12, 1, LAST),
        old_statistic(),
        mbo(21, b"TN", 0, 12, 6, 0),
    ];
    records.concat()
}

#[test]
fn a_match_is_told_once() {
    let columns = "kind, oid, price, qty, side, remaining, replaces, printable, bid_size, ask_size";
    let rows = [
        r#""A",1,10.0,5,1,5,null,null,5,null"#,
        r#""A",2,10.0,4,1,4,null,null,9,null"#,
        r#""E",1,10.0,5,1,0,null,true,4,null"#,
        r#""E",2,10.0,1,1,3,null,true,3,null"#,
        r#""T",0,10.0,2,1,null,null,true,3,null"#,
        r#""X",2,10.0,1,1,2,null,null,2,null"#,
        r#""X",2,10.0,2,1,0,null,null,null,null"#,
        r#""A",2,11.0,2,1,2,2,null,2,null"#,
        r#""E",2,11.0,2,1,0,null,true,null,null"#,
        r#""A",3,12.0,1,-1,1,null,null,2,1"#,
        r#""E",3,11.0,1,-1,0,null,false,2,null"#,
        r#""E",2,11.0,1,1,1,null,true,1,null"#,
        r#""X",2,11.0,1,1,0,null,null,null,null"#,
        r#""A",4,12.0,1,-1,1,null,null,null,1"#,
        r#""X",4,12.0,1,-1,null,null,null,null,null"#,
        r#""T",0,12.0,6,null,null,null,true,null,null"#,
    ];
    assert_eq!(untimed(&read(&select(columns, "OrderEvent"), day())), rows);
}

#[test]
fn records_are_events_of_their_own() {
    let check = |version, columns, ty, record: Vec<u8>, time, row: &str| {
        let seen = read(&select(columns, ty), [metadata(version, u16::MAX), record].concat());
        seen.gives(&[&format!("[{},{}]", MIDNIGHT + time, row.replace('\'', "\""))]);
    };
    let mbo = mbo(1, b"AB", u64::MAX, 10, 5, LAST);
    check(2, "sym, action, side, order_id, price, size, flags", "DbnMbo", mbo, 1, "'ESH4','A','B',-1,10.0,5,128");
    check(3, "price, size, ts_recv - ts_event as lag", "DbnTrade", trade(5, 2), 2, "10.0,3,9");
    let level = |units| [&price(units)[..], &i64::MAX.to_le_bytes(), &[4, 0, 0, 0], &[0; 12]].concat();
    let levels: Vec<u8> = (0..10).flat_map(level).collect();
    let book = |code, count: usize| record(code, 5, 3, 48 + 32 * count, &[&trade(5, 3)[16..], &levels]);
    check(3, "bid_px_00, ask_px_00, bid_sz_00", "DbnMbp1", book(1, 1), 3, "0.0,null,4");
    check(3, "bid_px_01, bid_px_09, bid_sz_09", "DbnMbp10", book(10, 10), 3, "1.0,9.0,4");
    check(3, "price, bid_sz_00", "DbnBbo", book(0xC3, 1), 12, "10.0,4");
    let bar = record(0x21, 5, 60, 56, &[&[2, 4, -1, 3].map(price).concat(), &[9]]);
    check(1, "sym, open, high, low, close, volume, rtype", "DbnOhlcv", bar, 60, "'ESH4',2.0,4.0,-1.0,3.0,9,33");
    check(1, "stat_type, price, quantity, ts_ref", "DbnStatistic", old_statistic(), 20, "3,7.0,null,null");
}

#[test]
fn a_symbol_goes_by_the_day_or_by_a_record_that_names_it() {
    let mapping = record(0x16, 6, 4, 176, &[&[1], &[0; 71], b"\x01NQH4"]);
    let file =
        [metadata(3, 4), trade(5, 1), trade(6, 2), mapping, trade(6, 5), trade(5, DAY), metadata(2, 4), trade(5, DAY)];
    let seen = read(&select("sym", "DbnTrade"), file.concat());
    let long = "\"SPX 240119C04700000\"";
    assert_eq!(untimed(&seen), ["\"ESH4\"", "\"6\"", "\"NQH4\"", long, long]);
    seen.warns("the file gives no symbol for instrument 6");
}

#[test]
fn what_does_not_fit_is_named() {
    let (rules, start) = (select("size", "DbnTrade"), [metadata(3, 4), trade(5, 1)].concat());
    let with = |rest: &[u8]| [&start, rest, &trade(5, 9)].concat();
    let short = with(&record(0, 5, 2, 40, &[]));
    read(&rules, &short)
        .fails(1, &format!("byte {}: a record of type 0x00 has 48 bytes, but this has 40", start.len()));
    assert_eq!(untimed(&skipping(&rules, short)), ["3", "3"]);
    read(&rules, with(&record(0x77, 5, 2, 24, &[]))).warns("1 record of an unknown type");
    skipping(&rules, with(&[0; 16])).fails(1, "a DBN record cannot have 0 bytes");
    read(&rules, &with(&[])[..start.len() + 20]).fails(1, "the input is cut short, 20 bytes into a record");
    read(&rules, &start[..50]).fails(0, "cut short, inside DBN's metadata");
    read(&rules, metadata(4, 4)).fails(0, "this is DBN version 4");
    read(ORDERS, &start).warns("no record of this `trades` file is of a type that the rules read");
}

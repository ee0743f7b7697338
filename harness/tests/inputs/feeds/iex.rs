use super::capture::{frame, pcap};
use super::{ORDERS, select, untimed};
use crate::read;

const TOPS: u16 = 0x8003;
const DEEP: u16 = 0x8004;
const DEEP_PLUS: u16 = 0x8005;
const TIME: i64 = 1_500_000_000_000_000_001;
const SYM: &[u8] = b"ZIEXT   ";

fn message(code: u8, flags: u8, fields: &[&[u8]]) -> Vec<u8> {
    let body = [&[code, flags][..], &TIME.to_le_bytes(), &fields.concat()].concat();
    [&(body.len() as u16).to_le_bytes()[..], &body].concat()
}

fn capture(protocol: u16, messages: &[Vec<u8>]) -> Vec<u8> {
    let body = messages.concat();
    let shorts = [1, protocol, 1, 0, 7, 7, body.len() as u16, messages.len() as u16].map(u16::to_le_bytes).concat();
    pcap(&[frame(10_378, 0, &[shorts, [0, 1, TIME].map(i64::to_le_bytes).concat(), body].concat())])
}

#[test]
fn every_message_is_an_event_of_its_own() {
    let (long, n) = (i64::to_le_bytes, u32::to_le_bytes);
    let check = |protocol, ty: &str, message: Vec<u8>, row: &str| {
        let seen = read(&select("*", ty), capture(protocol, &[message]));
        assert!(seen.gives(&[&format!("[{TIME},{}]", row.replace('\'', "\""))]).warnings.is_empty());
    };
    check(TOPS, "IexSystemEvent", message(b'S', b'O', &[]), "'O'");
    let listing = message(b'D', 0xA0, &[SYM, &n(100), &long(99_500), &[1]]);
    check(TOPS, "IexSecurityDirectory", listing, "'ZIEXT',100,9.95,1,true,false,true");
    check(TOPS, "IexTradingStatus", message(b'H', b'H', &[SYM, b"T1  "]), "'ZIEXT','T1','H'");
    check(TOPS, "IexRetailLiquidity", message(b'I', b' ', &[SYM]), "'ZIEXT',null");
    check(TOPS, "IexOperationalHalt", message(b'O', b'N', &[SYM]), "'ZIEXT','N'");
    check(TOPS, "IexShortSaleTest", message(b'P', 1, &[SYM, b"A"]), "'ZIEXT','A',true");
    let quote = message(b'Q', 0x40, &[SYM, &n(1), &long(20_000), &long(30_000), &n(4)]);
    check(TOPS, "IexQuote", quote, "'ZIEXT',1,2.0,3.0,4,false,true");
    let trade = |code| message(code, 0xA8, &[SYM, &n(1), &long(20_000), &long(3), b"more"]);
    check(TOPS, "IexTrade", trade(b'T'), "'ZIEXT',1,2.0,3,true,false,true,false,true");
    check(DEEP, "IexTradeBreak", trade(b'B'), "'ZIEXT',1,2.0,3,true,false,true,false,true");
    check(DEEP, "IexSecurityEvent", message(b'E', b'C', &[SYM]), "'ZIEXT','C'");
    check(DEEP, "IexOfficialPrice", message(b'X', b'M', &[SYM, &long(5000)]), "'ZIEXT',0.5,'M'");
    check(DEEP, "IexPriceLevel", message(b'5', 1, &[SYM, &n(1), &long(5000)]), "'ZIEXT',1,0.5,-1,true");
    let prices = [60_000, 70_000, 80_000, 90_000].map(long).concat();
    let auction = message(b'A', b'C', &[SYM, &n(1), &long(20_000), &long(30_000), &n(4), b"B\x02", &n(5), &prices]);
    check(DEEP, "IexAuction", auction, "'ZIEXT',1,2.0,3.0,4,1,2,5,6.0,7.0,8.0,9.0,'C'");
    check(DEEP_PLUS, "IexAddOrder", message(b'a', b'8', &[SYM, &long(1), &n(2), &long(5000)]), "'ZIEXT',1,2,0.5,1");
    check(DEEP_PLUS, "IexClearBook", message(b'C', 0, &[SYM]), "'ZIEXT'");
}

pub fn day() -> Vec<u8> {
    let (long, n) = (i64::to_le_bytes, u32::to_le_bytes);
    let messages = [
        message(b'a', b'5', &[SYM, &long(1), &n(300), &long(100_000)]),
        message(b'M', 0, &[SYM, &long(1), &n(200), &long(100_000)]),
        message(b'M', 0, &[SYM, &long(1), &n(200), &long(110_000)]),
        message(b'L', 0, &[SYM, &long(1), &n(50), &long(105_000), &long(9)]),
        message(b'T', 0, &[SYM, &n(5), &long(104_000), &long(10)]),
        message(b'R', 0, &[SYM, &long(1)]),
        message(b'a', b'8', &[SYM, &long(2), &n(10), &long(90_000)]),
        message(b'C', 0, &[SYM]),
        message(b'z', 0, &[b"a later type"]),
        message(b'R', 0, &[SYM, &long(2)]),
    ];
    capture(DEEP_PLUS, &messages)
}

#[test]
fn deep_plus_gives_order_events() {
    let seen = read(&select("kind, oid, price, qty, side, remaining, replaces, bid, ask_size", "OrderEvent"), day());
    let rows = [
        r#""A",1,10.0,300,-1,300,null,null,300"#,
        r#""X",1,10.0,100,-1,200,null,null,200"#,
        r#""X",1,10.0,200,-1,0,null,null,null"#,
        r#""A",1,11.0,200,-1,200,1,null,200"#,
        r#""E",1,10.5,50,-1,150,null,null,150"#,
        r#""T",0,10.4,5,null,null,null,null,150"#,
        r#""X",1,11.0,150,-1,0,null,null,null"#,
        r#""A",2,9.0,10,1,10,null,9.0,null"#,
        r#""X",2,null,null,null,0,null,null,null"#,
    ];
    assert_eq!(untimed(&seen), rows);
}

#[test]
fn what_does_not_fit_is_named() {
    let short = capture(TOPS, &[message(b'S', b'O', &[]), message(b'Q', 0, &[SYM])]);
    read(&select("code", "IexSystemEvent"), short)
        .fails(1, "byte 24: a message of type `Q` has 42 bytes, but this has 18");
    read(ORDERS, capture(TOPS, &[message(b'S', b'O', &[])]))
        .warns("rules read `OrderEvent`, but IEX TOPS has no events");
}

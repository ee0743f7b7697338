use super::{ORDERS, TOP, select, skipping, untimed};
use crate::read;

/// A message for stock locate 7, at a time that is also its place in the day.
pub fn message(ty: u8, time: u64, fields: &[&[u8]]) -> Vec<u8> {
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

pub const ITCH_ROWS: [&str; 13] = [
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

#[test]
fn a_bad_message_can_be_skipped() {
    for (offset, byte) in [(1, 35), (2, 1), (21, b'?')] {
        let mut day = itch_day();
        day[4][offset] = byte;
        let seen = skipping(ORDERS, day.concat());
        seen.gives(&[&ITCH_ROWS[..2], &ITCH_ROWS[3..]].concat()).warns("skipped the record at byte 114");
    }
}

#[test]
fn every_message_is_an_event_of_its_own() {
    let (long, n, stock) = (u64::to_be_bytes, u32::to_be_bytes, b"ACME    ");
    let check = |code: u8, ty: &str, fields: &[&[u8]], row: &str| {
        let day = [itch_day().swap_remove(2), message(code, 9, fields)].concat();
        let rows = untimed(&read(&select("*", ty), day));
        assert_eq!(rows.last().unwrap().replace('"', "'"), format!("{row},7,0"));
    };
    check(b'S', "ItchSystemEvent", &[b"Q"], "'Q'");
    let listing: [&[u8]; 6] = [stock, b"QN", &n(100), b"NCZ PN 1Y", &n(3), b"Y"];
    check(b'R', "ItchStockDirectory", &listing, "'ACME','Q','N',100,false,'C','Z','P',false,null,'1',true,3,true");
    check(b'H', "ItchTradingAction", &[stock, b"H T1  "], "'ACME','H','T1'");
    check(b'Y', "ItchRegSho", &[stock, b"1"], "'ACME','1'");
    check(b'L', "ItchParticipantPosition", &[b"GSCO", stock, b"YNA"], "'GSCO','ACME',true,'N','A'");
    check(b'V', "ItchBreakerLevels", &[&long(300_000_000_001), &long(2e8 as u64), &long(0)], "3000.00000001,2.0,0.0");
    check(b'W', "ItchBreakerStatus", &[b"2"], "'2'");
    check(b'K', "ItchIpoQuoting", &[stock, &n(36_000), b"A", &n(170_000)], "'ACME',36000,'A',17.0");
    check(b'J', "ItchAuctionCollar", &[stock, &n(20_000), &n(30_000), &n(10_000), &n(4)], "'ACME',2.0,3.0,1.0,4");
    check(b'h', "ItchOperationalHalt", &[stock, b"QH"], "'ACME','Q','H'");
    check(b'A', "ItchAddOrder", &[&long(1), b"S", &n(2), stock, &n(u32::MAX)], "1,-1,2,'ACME',429496.7295");
    check(b'F', "ItchAddOrderMpid", &[&long(1), b"B", &n(2), stock, &n(5000), b"UBS "], "1,1,2,'ACME',0.5,'UBS'");
    check(b'E', "ItchOrderExecuted", &[&long(1), &n(2), &long(3)], "'ACME',1,2,3");
    check(b'C', "ItchOrderExecutedWithPrice", &[&long(1), &n(2), &long(3), b"N", &n(5000)], "'ACME',1,2,3,false,0.5");
    check(b'X', "ItchOrderCancel", &[&long(1), &n(2)], "'ACME',1,2");
    check(b'D', "ItchOrderDelete", &[&long(1)], "'ACME',1");
    check(b'U', "ItchOrderReplace", &[&long(1), &long(2), &n(3), &n(5000)], "'ACME',1,2,3,0.5");
    check(b'P', "ItchTrade", &[&long(0), b"B", &n(2), stock, &n(5000), &long(3)], "0,1,2,'ACME',0.5,3");
    check(b'Q', "ItchCrossTrade", &[&long(1 << 33), stock, &n(5000), &long(3), b"O"], "8589934592,'ACME',0.5,3,'O'");
    check(b'B', "ItchBrokenTrade", &[&long(3)], "'ACME',3");
    let imbalance: [&[u8]; 8] = [&long(1), &long(2), b"B", stock, &n(10_000), &n(20_000), &n(30_000), b"CL"];
    check(b'I', "ItchImbalance", &imbalance, "1,2,'B','ACME',1.0,2.0,3.0,'C','L'");
    check(b'N', "ItchRetailInterest", &[stock, b"A"], "'ACME','A'");
    let listing: [&[u8]; 8] = [stock, b"Y", &n(10_000), &n(20_000), &n(30_000), &long(4), &n(50_000), &n(60_000)];
    check(b'O', "ItchDirectListing", &listing, "'ACME',true,1.0,2.0,3.0,4,5.0,6.0");
}

#[test]
fn a_message_comes_before_its_order_events() {
    let rules = select("kind, oid", "OrderEvent(oid in (4, 98))") + &select("new_oid", "ItchOrderReplace(oid = 98)");
    read(&rules, itch_day().concat()).gives(&["[11,4]", r#"[11,"X",98]"#, r#"[11,"A",4]"#]);
}

#[test]
fn the_details_of_an_order_follow_it() {
    let (oid, n) = (u64::to_be_bytes, u32::to_be_bytes);
    let mut day = itch_day();
    day.push(message(b'U', 21, &[&oid(2), &oid(5), &n(40), &n(123_600)]));
    day.push(message(b'C', 22, &[&oid(5), &n(40), &oid(0), b"N", &n(123_700)]));
    let seen = read(&select("owner, remaining, replaces, px, printable", "OrderEvent"), day.concat());
    let rows = [
        "null,0,null,null,null",
        "null,500,null,123400,null",
        "\"MPID\",100,null,123500,null",
        "null,450,null,123400,true",
        "null,420,null,123300,true",
        "null,400,null,123400,null",
        "null,0,null,123400,null",
        "null,700,1,123100,null",
        "null,0,null,123100,null",
        "null,null,null,123450,true",
        "null,0,null,null,null",
        "null,10,98,1,null",
        "null,null,null,null,true",
        "\"MPID\",0,null,123500,null",
        "\"MPID\",40,2,123600,null",
        "\"MPID\",0,null,123700,false",
    ];
    assert_eq!(untimed(&seen), rows);
    let whole = read(&select("*", "OrderEvent(kind = 'A', oid = 2)"), day.concat());
    whole.gives(&[r#"[4,"ACME","A",2,12.35,100,-1,"MPID",100,null,123500,null,12.34,500,12.35,100]"#]);
}

#[test]
fn the_best_prices_are_those_of_the_orders_that_rest() {
    let (long, n) = (u64::to_be_bytes, u32::to_be_bytes);
    let mut random = fastrand::Rng::with_seed(7);
    let (mut day, mut rows, mut resting) = (Vec::new(), Vec::new(), Vec::<(u64, u8, u32, u32)>::new());
    for time in 0..600 {
        let (oid, side, px, qty) = (random.u64(..12), b"BS"[random.usize(..2)], random.u32(1..5), random.u32(1..9));
        if random.bool() {
            day.extend(message(b'A', time, &[&long(oid), &[side], &n(qty), b"ACME    ", &n(px * 10_000)]));
            resting.retain(|order| order.0 != oid);
            resting.push((oid, side, px, qty));
        } else {
            day.extend(message(b'C', time, &[&long(oid), &n(qty), &long(0), b"Y", &n(px * 10_000)]));
            resting.iter_mut().filter(|order| order.0 == oid).for_each(|order| order.3 = order.3.saturating_sub(qty));
            resting.retain(|order| order.3 > 0);
        }
        let best = |side: u8| {
            let orders = resting.iter().filter(|order| order.1 == side);
            let prices = orders.clone().map(|order| order.2);
            let Some(px) = (if side == b'B' { prices.max() } else { prices.min() }) else { return "null,null".into() };
            format!("{px}.0,{}", orders.filter(|order| order.2 == px).map(|order| order.3).sum::<u32>())
        };
        rows.push([best(b'B'), best(b'S')].join(","));
    }
    assert_eq!(untimed(&read(TOP, day)), rows);
}

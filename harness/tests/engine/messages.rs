//! OUCH 4.2 and SBE messages, matched where they lie, alone and in runs.

use fastrand::Rng;
use followby_kernel::ByteOrder::{Big, Little};
use followby_kernel::{Encoding, Engine, Framing, Layout, MessageError, Nulls, Outcome, Place, Router, RouterCounters};

use crate::{Rows, SECOND, compile};

const MIDNIGHT: i64 = 1_700_006_400 * SECOND;

fn alpha(offset: usize, width: u16) -> Place {
    Place::new(offset, Encoding::PaddedText { width, pad: b' ' })
}

fn number(offset: usize, width: u8) -> Place {
    Place::new(offset, Encoding::unsigned(width, Big))
}

fn price(offset: usize) -> Place {
    Place::new(offset, Encoding::Decimal { width: 4, signed: false, order: Big, decimals: 4 })
}

/// Enter Order: type, token, side, shares, stock, price, time in force, firm, display, capacity, sweep eligibility,
/// minimum quantity, cross type and customer type.
fn enter(token: &str, shares: u32, price: u32) -> Vec<u8> {
    let (shares, price, forever) = (shares.to_be_bytes(), price.to_be_bytes(), 99_999_u32.to_be_bytes());
    let start = format!("O{token:14}B");
    let message = [start.as_bytes(), &shares, b"AAPL    ", &price, &forever, b"FIRMYAN", &[0; 4], b"NR"].concat();
    assert_eq!(message.len(), 49);
    message
}

/// Executed: type, nanoseconds since midnight, token, shares, price, liquidity flag and match number.
fn executed(nanos: u64, token: &str, price: u32) -> Vec<u8> {
    let (nanos, token) = (nanos.to_be_bytes(), format!("{token:14}"));
    let message = [b"E", &nanos[..], token.as_bytes(), &[0, 0, 0, 100], &price.to_be_bytes(), b"R", &[9; 8]].concat();
    assert_eq!(message.len(), 40);
    message
}

fn ouch() -> (Engine, Router) {
    let program = compile(
        "create schema Enter(token string, side string, shares long, stock string, price double);
         create schema Executed(token string, price double);
         @name('large') @never select token, shares from Enter(shares > 1000, stock = 'AAPL');
         @name('through') select a.token as token, b.price as price from pattern [
            every a=Enter(side = 'B') -> b=Executed(token = a.token, price > a.price)];",
    );
    let [enter, executed] = ["Enter", "Executed"].map(|name| program.event_type(name).unwrap());
    let places = [
        ("token", alpha(1, 14)),
        ("side", alpha(15, 1)),
        ("shares", number(16, 4)),
        ("stock", alpha(20, 8)),
        ("price", price(28)),
        ("firm", alpha(36, 4)),
    ];
    let entered = Layout::by_name(program.schema(enter), 49, Place::ABSENT, places).unwrap();
    let done = Layout::new(40, number(1, 8), [alpha(9, 14), price(27)]).with_time_origin(MIDNIGHT);
    let mut engine = Engine::builder(&program).layout(enter, entered).layout(executed, done).build().unwrap();
    engine.advance(MIDNIGHT, &mut Rows::default()).unwrap();
    (engine, Router::new(0, 1, Big).route(b'O', enter).route(b'E', executed).ignore(b'S'))
}

fn counts(counters: RouterCounters) -> [u64; 4] {
    [counters.pushed, counters.ignored, counters.unknown, counters.malformed]
}

#[test]
fn ouch_orders_meet_their_executions() {
    let ((mut engine, mut router), mut rows) = (ouch(), Rows::default());
    let mut push = |message: &[u8]| router.push(&mut engine, message, &mut rows).unwrap().violated;
    assert!(!push(&enter("ORDER-00000001", 1000, 1_501_000)));
    assert!(push(&[&enter("ORDER-00000002", 1001, 1_502_000)[..], b"an appendage"].concat()));
    assert!(!push(&executed(5, "ORDER-00000002", 1_502_000)));
    assert!(!push(&executed(6, "ORDER-00000001", 1_501_001)));
    let expected = [
        format!(r#"large at {MIDNIGHT}: [Text("ORDER-00000002"), Long(1001)]"#),
        format!(r#"through at {}: [Text("ORDER-00000001"), Double(150.1001)]"#, MIDNIGHT + 6),
    ];
    assert_eq!(rows.0, expected);
}

#[test]
fn every_message_that_no_rule_sees_is_counted() {
    let ((mut engine, mut router), mut rows) = (ouch(), Rows::default());
    let mut push = |message: &[u8]| router.push(&mut engine, message, &mut rows).map_err(|error| error.to_string());
    assert_eq!(push(b"").unwrap_err(), "a message has 0 bytes, and needs 1");
    assert_eq!(push(&enter("A", 5000, 1)[..48]).unwrap_err(), "a message has 48 bytes, and needs 49");
    assert_eq!(push(b"Zebra").unwrap_err(), "no event type has tag 90 ('Z')");
    assert_eq!(push(&[200]).unwrap_err(), "no event type has tag 200");
    assert!(push(b"S").is_ok());
    let mut router = router.ignore_unknown();
    assert!(router.push(&mut engine, b"Zebra", &mut rows).is_ok());
    assert_eq!((counts(router.counters()), engine.counters().events), ([0, 1, 3, 2], 0));
}

/// Gives the bytes used, and for each message its length and what came of it.
fn run(ouch: &mut (Engine, Router), framing: Framing, bytes: &[u8]) -> (usize, Vec<String>) {
    let mut verdicts = Vec::new();
    let used = ouch.1.push_run(&mut ouch.0, framing, bytes, &mut Rows::default(), |_, message, outcome| {
        let outcome = outcome.map_or_else(|error| error.to_string(), |outcome| outcome.violated.to_string());
        verdicts.push(format!("{}: {outcome}", message.len()));
    });
    (used, verdicts)
}

fn framed(parts: &[&[u8]]) -> Vec<u8> {
    let message = parts.concat();
    [&(message.len() as u16).to_be_bytes()[..], &message].concat()
}

#[test]
fn each_message_of_a_mold_packet_gets_its_own_verdict() {
    let messages = [enter("A", 2000, 1), b"Oops".to_vec(), Vec::new(), enter("B", 10, 1), enter("C", 10, 1)];
    let packet: Vec<u8> = messages.iter().flat_map(|message| framed(&[message])).collect();
    let mut ouch = ouch();
    let (used, verdicts) = run(&mut ouch, Framing::MOLD_UDP64, &packet[..packet.len() - 1]);
    let expected = [
        "49: true",
        "4: a message has 4 bytes, and needs 49",
        "0: a message has 0 bytes, and needs 1",
        "49: false",
        "50: the run ends within a message",
    ];
    assert_eq!(verdicts, expected);
    assert_eq!((used, counts(ouch.1.counters())), (packet.len() - 1, [2, 0, 0, 3]));
}

#[test]
fn a_soup_stream_may_be_cut_anywhere() {
    let heartbeat = framed(&[b"R"]);
    let stream =
        [framed(&[b"U", &enter("A", 2000, 1)]), heartbeat, framed(&[b"S", &executed(1, "A", 1)]), framed(&[b"+Oh"])]
            .concat();
    for cut in 0..=stream.len() {
        let mut ouch = ouch();
        let (used, first) = run(&mut ouch, Framing::SOUP_BIN_TCP, &stream[..cut]);
        let (rest, second) = run(&mut ouch, Framing::SOUP_BIN_TCP, &stream[used..]);
        assert_eq!([first, second].concat(), ["49: true", "40: false"], "cut at {cut}");
        assert_eq!((used + rest, counts(ouch.1.counters())), (stream.len(), [2, 2, 0, 0]));
    }
}

#[test]
fn a_length_may_count_its_header_but_not_be_less() {
    let framing = Framing::new(2, Little).with_header(4, true).in_stream();
    let stream = [&[53, 0, 0xFE, 0xCA][..], &enter("A", 2000, 1), &[3, 0, 0xFE, 0xCA, 0]].concat();
    let (used, verdicts) = run(&mut ouch(), framing, &stream);
    assert_eq!(verdicts, ["49: true", "5: a length is too small for its own header"]);
    assert_eq!(used, stream.len());
}

/// The NewOrderSingle of the SBE standard's examples. The header is block length, template, schema and version. The
/// block is ClOrdID, Account, Symbol, Side, TransactTime, OrderQty, OrdType, Price and StopPx, with three decimals.
fn new_order_single(template: u16, block_length: u16, price: i64, stop: i64) -> Vec<u8> {
    let header = [block_length, template, 100, 0].map(u16::to_le_bytes).concat();
    let (time, qty, prices) = (77_u64.to_le_bytes(), 7_i32.to_le_bytes(), [price, stop].map(i64::to_le_bytes).concat());
    let message = [&header[..], b"ORD00001ACCT01\0\0GEM4\0\0\0\0", b"1", &time, &qty, b"2", &prices].concat();
    assert_eq!(message.len(), 8 + 54);
    message
}

#[test]
fn sbe_messages_may_grow_but_not_shrink() {
    let program = compile(
        "create schema Order(symbol string, side string, qty int, price double, stop double);
         @name('q') select * from Order(symbol = 'GEM4', price = 99.61);",
    );
    let order = program.event_type("Order").unwrap();
    let text = |offset, width| Place::new(offset, Encoding::PaddedText { width, pad: 0 });
    let optional_price = |offset| {
        Place::new(offset, Encoding::Decimal { width: 8, signed: true, order: Little, decimals: 3 })
            .with_nulls(Nulls::Sentinel(i64::MIN as u64))
    };
    let places = [text(24, 8), text(32, 1), Place::new(41, Encoding::I32), optional_price(46), optional_price(54)];
    let layout = Layout::new(62, Place::new(33, Encoding::unsigned(8, Little)), places);
    let (mut engine, mut rows) = (Engine::builder(&program).layout(order, layout).build().unwrap(), Rows::default());
    let router = Router::new(2, 2, Little).with_block_length(0, 2, 8);
    let mut router = router.ignore(5000_u16).route(99_u16, order).route(5000_u16, order).ignore(4000_u16);
    let mut push = |message: &[u8]| router.push(&mut engine, message, &mut rows).map_err(|error| error.to_string());

    push(&new_order_single(99, 54, 99_610, i64::MIN)).unwrap();
    push(&new_order_single(99, 54, 99_611, i64::MIN)).unwrap();
    push(&new_order_single(4000, 54, 99_610, 0)).unwrap();
    push(&[&new_order_single(5000, 58, 99_610, -1)[..], b"more, and then groups"].concat()).unwrap();
    // An older version has no StopPx, and a repeating group lies where it would be.
    assert_eq!(push(&new_order_single(99, 46, 99_610, 3)).unwrap_err(), "a message has 54 bytes, and needs 62");
    assert_eq!(push(&new_order_single(4999, 54, 0, 0)).unwrap_err(), "no event type has tag 4999");
    let start = r#"q at 77: [Text("GEM4"), Text("1"), Int(7), Double(99.61)"#;
    assert_eq!(rows.0, [format!("{start}, Null]"), format!("{start}, Double(-0.001)]")]);
}

#[test]
fn the_quick_way_through_a_router_agrees_with_the_general_one() {
    let program = compile(
        "create schema A(n long); create schema B(n long);
         @never select n from A(n > 0); select n from B(n > 0);",
    );
    let [a, b] = ["A", "B"].map(|name| program.event_type(name).unwrap());
    let layout = |size| Layout::new(size, Place::ABSENT, [number(size - 1, 1)]);
    let builder = Engine::builder(&program).layout(a, layout(8)).layout(b, layout(11));
    let mut totals = [0; 4];
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let mut router = Router::new(random.usize(..10), random.u8(1..=3), if random.bool() { Big } else { Little });
        router = router.route(1u8, a).route(256u16, b).route(0u8, b).ignore(2u8).route(1280u16, a);
        if random.bool() {
            router = router.with_block_length(random.usize(..12), random.u8(1..=3), random.usize(..12));
        }
        if random.bool() {
            router = router.ignore_unknown();
        }
        let [mut quick, mut general] =
            [(); 2].map(|()| (router.clone(), builder.clone().build().unwrap(), Rows::default()));
        for _ in 0..100 {
            let message: Vec<u8> = (0..random.usize(..15)).map(|_| [0, 0, 0, 1, 2, 5][random.usize(..6)]).collect();
            let expected = general.0.admit(&general.1, &message).and_then(|event| match event {
                Some((ty, record)) => general.1.push(ty, record, &mut general.2).map_err(MessageError::Run),
                None => Ok(Outcome::default()),
            });
            assert_eq!(quick.0.push(&mut quick.1, &message, &mut quick.2), expected, "seed {seed}: {message:?}");
        }
        assert_eq!((quick.0.counters(), quick.2.0), (general.0.counters(), general.2.0), "seed {seed}");
        totals.iter_mut().zip(counts(quick.0.counters())).for_each(|(total, count)| *total += count);
    }
    assert!(totals.iter().all(|&total| total > 500), "{totals:?}");
}

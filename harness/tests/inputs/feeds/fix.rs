use super::{select, skipping, untimed};
use crate::read;

const NOON: i64 = 1_706_702_400_000_000_000;

/// A message with SOH and the right length and checksum, from tags with `|`.
fn message(ty: &str, tags: &str) -> String {
    let body = format!("35={ty}|49=EXEC|56=DESK|52=20240131-12:00:00.25|{tags}|").replace('|', "\x01");
    let start = format!("8=FIX.4.4\x019={}\x01{body}", body.len());
    format!("{start}10={:03}\x01", start.bytes().map(u32::from).sum::<u32>() % 256)
}

fn reports(all: &[&str]) -> String {
    all.iter().map(|tags| message("8", &format!("55=ACME|{tags}")) + "\n").collect()
}

fn quotes() -> String {
    message("X", "262=R|268=3|279=0|269=0|55=EUR/USD|270=1.5|271=100|279=0|269=1|270=1.75|9000=x|279=2|55=GBP/USD")
}

pub fn day() -> Vec<u8> {
    let orders = [
        "1=ACCOUNT-0001|11=a|37=70|17=1|150=0|39=0|54=2|38=300|44=10.5|14=0|151=300",
        "11=a|37=71|17=2|150=F|39=1|54=2|38=300|32=100|31=10.75|14=100|151=200",
        "11=a|37=71|17=2|150=F|39=1|54=2|38=300|32=100|31=10.75|14=100|151=200|43=Y",
        "11=b|41=a|37=72|17=3|150=E|39=E|54=2|38=400|14=100|151=200",
        "11=b|41=a|37=72|17=4|150=5|39=1|54=2|38=400|44=11|14=100|151=300",
        "11=b|37=72|17=5|150=D|39=1|54=2|38=350|14=100|151=250",
        "11=c|41=b|37=72|17=6|150=4|39=4|54=2|38=350|14=100|151=0",
        "11=d|37=NONE|17=7|150=8|39=8|54=1|38=5|14=0|151=0",
        "11=e|37=80|17=8|20=0|39=2|54=1|38=5|32=5|31=9|14=5",
        "11=e|37=80|17=9|20=1|39=2|54=1|38=5|32=5|31=9|14=5",
    ];
    (reports(&orders) + &quotes()).into_bytes()
}

#[test]
fn every_way_of_logging_gives_the_same_events() {
    let messages = [message("D", "11=a|55=ACME|38=100|44=1.5"), message("0", "112=x")];
    let logged = |before: &str, separator: &str, after: &str| {
        messages.iter().map(|it| format!("{before}{}{after}", it.replace('\x01', separator))).collect::<String>()
    };
    let time = NOON + 250_000_000;
    let rows = [format!(r#"[{time},"D","ACME",100.0,1.5]"#), format!(r#"[{time},"0",null,null,null]"#)];
    for log in [
        logged("", "\x01", ""),
        logged("", "|", "\r\n"),
        logged("20240131-12:00:00.251 : ", "\x01", "\n"),
        logged("2024-01-31 12:00:00,251 INFO [FIX.4.4:EXEC->DESK] <(", "^A", ")>\n\n"),
        logged("", " | ", "\n"),
        logged("", "\x01", "\n").replace("\x01\n", "\n"),
        format!("\u{feff}# Opened, at noon\n{}", logged("", "|", "\n# more\n")),
    ] {
        let seen = read(&select("MsgType, Symbol, OrderQty, Price", "FixMessage"), &log);
        assert_eq!(seen.gives(&rows.each_ref().map(String::as_str)).warnings, [""; 0], "{log}");
    }
}

#[test]
fn a_message_in_a_cell_or_a_string_is_only_text() {
    let (rules, fix) = ("create schema T(raw string); select raw from T;", "8=FIX.4.4|9=5|35=0|10=000|");
    for text in [format!("time,raw\n1,{fix}\n"), format!("{{\"@time\":1,\"raw\":\"{fix}\"}}\n")] {
        read(rules, text).gives(&[&format!("[1,\"{fix}\"]")]);
    }
}

#[test]
fn any_tag_can_be_read() {
    let rules = "create schema FixMessage(tag6000 int, tag448 string, Text string, TransactTime long, other string);
        select * from FixMessage;";
    let log =
        message("D", "6000=7|448=P1|448=P2|58=caf\u{e9}|58=again|60=19700101-00:00:01.000000002999|95=6|96=|10=1|");
    let other = "6000=7|448=P1|448=P2|58=again|95=6|96=\\u000110=1\\u0001";
    assert_eq!(untimed(&read(rules, log)), [format!(r#"7,"P1","café",1000000002,"{other}""#)]);
    let piped = b"8=FIX.4.2|9=0|35=3|52=20240131-12:00:00|58=this|that \xe9|10=000|";
    assert_eq!(untimed(&read(&select("Text", "FixMessage"), piped)), [r#""this|that é""#]);
}

#[test]
fn each_entry_of_market_data_is_an_event() {
    let seen =
        read(&select("MDReqID, Symbol, MDEntryType, MDEntryPx, MDEntrySize, other", "FixMarketDataEntry"), quotes());
    let rows = [
        r#""R","EUR/USD","0",1.5,100.0,null"#,
        r#""R","EUR/USD","1",1.75,null,"9000=x""#,
        r#""R","GBP/USD",null,null,null,null"#,
    ];
    assert_eq!(untimed(&seen), rows);
}

#[test]
fn execution_reports_give_order_events() {
    let seen = read(&select("kind, oid, price, qty, side, remaining, replaces, px, owner", "OrderEvent"), day());
    let rows = [
        r#""A",70,10.5,300,-1,300,null,10500000000,"ACCOUNT-0001""#,
        r#""E",70,10.75,100,-1,200,null,10750000000,null"#,
        r#""X",70,10.5,200,-1,0,null,10500000000,null"#,
        r#""A",72,11.0,300,-1,300,70,11000000000,null"#,
        r#""X",72,11.0,50,-1,250,null,11000000000,null"#,
        r#""X",72,11.0,250,-1,0,null,11000000000,null"#,
        r#""E",80,9.0,5,1,0,null,9000000000,null"#,
    ];
    assert_eq!(untimed(&seen), rows);
    let named = reports(&["37=Z-1|150=0|38=2.5", "37=Z-1|150=F|32=2|151=0.5", "37=Z-2|150=0|38=1"]);
    let rules =
        "select a.oid < 0 as is_made, a.qty, b.qty from pattern [every a=OrderEvent -> b=OrderEvent(oid = a.oid)];";
    let seen = read(rules, named);
    assert_eq!(untimed(&seen), ["true,null,2"]);
    seen.warns("2 execution reports with a fraction of a unit");
}

#[test]
fn a_wrong_checksum_or_length_is_a_warning() {
    let (rules, good) = (select("TestReqID", "FixMessage"), message("0", "112=ab") + "\n");
    let seen = read(&rules, [good.clone(), good.replace("ab", "xy"), good.replace("ab", "XY")].concat());
    assert_eq!(untimed(&seen), ["\"ab\"", "\"xy\"", "\"XY\""]);
    seen.warns("2 messages with a wrong checksum, the first at line 2");
    let seen = read(&rules, [good.replace("ab", "*"), "Session closed\n".to_owned(), good.clone()].concat());
    assert_eq!(untimed(&seen), ["\"*\"", "\"ab\""]);
    let warnings = [
        "message with a wrong checksum, at line 1",
        "message with a wrong body length, at line 1",
        "line with no FIX message passed over, at line 2",
    ];
    assert_eq!(seen.warnings, warnings.map(|warning| format!("in: 1 {warning}")));
}

#[test]
fn a_bad_message_is_named_and_can_be_skipped() {
    let (rules, good) = (select("OrderQty", "FixMessage"), message("D", "38=1000") + "\n");
    let torn = &good[..good.find("00\x0110=").unwrap()];
    for (bad, cause) in [
        (message("D", "38=many"), "tag 38: `many` is not a number"),
        (message("D", "38=1").replace("0131", "0231"), "tag 52: `20240231-12:00:00.25` is not a time"),
        (torn.to_owned(), "the message is cut short"),
    ] {
        let log = format!("{good}{bad}\n{good}");
        read(&rules, &log).fails(1, &format!("in, line 2: {cause}"));
        assert_eq!(untimed(&skipping(&rules, log)), ["1000.0", "1000.0"]);
    }
    for len in 6..=torn.len() {
        let seen = read(&rules, format!("{good}{}", &torn[..len]));
        assert_eq!(untimed(&seen), ["1000.0"]);
        seen.warns("the last message, at line 2, is cut short");
    }
}

#[test]
fn a_length_that_leads_to_a_later_message_loses_none() {
    let (rules, second) = (select("TestReqID", "FixMessage"), message("0", "112=b"));
    let masked = message("0", &format!("112=a{}", "*".repeat(second.len()))).replace('*', "");
    assert_eq!(untimed(&read(&rules, masked + &second)), ["\"a\"", "\"b\""]);
    let carrier = message("n", &format!("112=a|212={}|213={second}", second.len()));
    assert_eq!(untimed(&read(&rules, carrier)), ["\"a\""]);
}

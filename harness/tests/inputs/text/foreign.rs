use super::QTY;
use crate::{TICKS, read, read_with};

const ROWS: [&str; 2] = ["[1,10]", "[2,20]"];

#[test]
fn json_is_read_however_it_was_saved() {
    let [first, second] = [r#"{"@time":1,"qty":10,"x":"}\"{"}"#, r#"{"@time":2,"qty":"20"}"#];
    let indented = |object: &str| object.replacen('{', "{\n  ", 1).replace(",\"", ",\n  \"");
    for text in [
        format!("{first}\r{second}\r"),
        format!("// exported today\n```jsonl\n{first}\n  \n\u{feff}{second}\n```\n"),
        format!("{first},\n{}", second.replace('}', ",}")),
        format!("[{first},{second}]"),
        format!("[\r\n{},\r\n{}\r\n]\r\n", indented(first), indented(second)),
        format!("{}\n{}\n", indented(first), indented(second)),
    ] {
        assert_eq!(read(QTY, &text).gives(&ROWS).warnings, [""; 0], "{text}");
    }
    read(QTY, format!("[\n{first},\n{second}\n")).fails(2, "line 4: the JSON is cut short: expected `]`");
    read(QTY, format!("[\n{},\n{{\"@time\":2,\"qty\":true}}]", indented(first))).fails(1, "line 6: field `qty`");
    read(TICKS, b"{\"@time\":1,\"sym\":\"\xe9\"}").gives(&[r#"[1,"é",null,null,null,null]"#]).warns("Windows-1252");
}

#[test]
fn other_peoples_values_need_not_have_the_fields_types() {
    read(TICKS, r#"{"time":1,"sym":7203,"price":"0.10","qty":"9007199254740993","side":"","ok":"True"}"#)
        .gives(&[r#"[1,"7203",0.1,9007199254740993,null,true]"#]);
    let with_comma = r#"{"time":1,"price":"1,234"}"#;
    read(TICKS, with_comma).fails(0, "with --decimal comma or --decimal point");
    read_with(TICKS, with_comma, |options| options.text.decimal = "comma".parse().ok())
        .gives(&["[1,null,1.234,null,null,null]"]);
}

#[test]
fn options_name_the_keys_of_the_type_and_the_time() {
    let rules = "create schema AggTrade(qty long); create schema Other(qty long); @name('t') select qty from AggTrade;";
    let text = r#"{"data":{"e":"aggTrade","T":1},"qty":10}
        {"data":{"e":"depth","T":1},"qty":5}
        {"data":{"e":"aggTrade","T":2},"qty":20}"#;
    let with_type_in = |key: &str| {
        read_with(rules, text, |options| {
            (options.text.type_field, options.time_column) = (Some(key.into()), Some("data.T".into()))
        })
    };
    with_type_in("data.e").gives(&ROWS);
    with_type_in("e").fails(0, "line 1: the line has no `e`, which names the type");
    with_type_in("qty").gives(&[]).warns("no rule reads any of its types, which are `10`, `20`, `5`");
    read(QTY, text).fails(0, "line 1: the line has no `@time`; if another key holds the time, name it with --time");
}

#[test]
fn a_message_with_no_time_takes_its_neighbours() {
    read(QTY, "{\"qty\":1}\n{\"time\":5,\"qty\":2}\n{\"qty\":3}\n{\"time\":7,\"qty\":4}\n")
        .gives(&["[5,1]", "[5,2]", "[5,3]", "[7,4]"])
        .warns("line 1 has no `time`");
}

#[test]
fn a_log_has_a_prefix_before_each_message() {
    let log = "wss://feed <- 1618677817.5: {\"qty\":0}\n\n1618677818.25: {\"qty\":10}\n1618677819.5: {\"qty\":20}\n";
    read(QTY, log)
        .gives(&["[1618677818250000000,10]", "[1618677819500000000,20]"])
        .warns("line 1 is not a time and a message");
    read(QTY, log.replace("\"qty\":10", "\"time\":1,\"qty\":10").replace("\"qty\":20", "\"time\":2,\"qty\":20"))
        .gives(&ROWS);
    read(QTY, "[1970-01-01 00:00:01,5] INFO got {\"qty\":10}\n").gives(&["[1500000000,10]"]);
    read(QTY, format!("{log}1618677820.5: {{\"qty\":")).fails(2, "line 5: the JSON is cut short");
}

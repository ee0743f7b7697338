use crate::{TICKS, read, read_with};

const GOOD: &str = "{\"@type\":\"T\",\"@time\":1,\"qty\":1}\n";

#[test]
fn values_are_read_in_any_order_and_spelling() {
    let text = concat!(
        "\u{feff}",
        r#"{"@type":"T","@time":1,"sym":"IBM","price":70.5,"qty":-9223372036854775808,"side":-1,"ok":true}"#,
        "\r\n\n",
        r#" { "ok" : false, "price": 3, "q\u0074y": 1e3, "side": 2.0, "@time": 2, "@type": "T" } "#,
        "\n",
        r#"{"@type":"T","@time":3,"sym":"a \"long\"\n\ud83d\ude00 é","price":"-Infinity","qty":null}"#,
        "\n",
        r#"{"@type":"T","@time":4,"@id":"x","@causes":[1,"}"],"more":{"a":[{}]},"sym":"","price":0.30000000000000004}"#,
    );
    read(TICKS, text).gives(&[
        r#"[1,"IBM",70.5,-9223372036854775808,-1,true]"#,
        r#"[2,null,3.0,1000,2,false]"#,
        r#"[3,"a \"long\"\n😀 é","-Infinity",null,null,null]"#,
        r#"[4,"",0.30000000000000004,null,null,null]"#,
    ]);
}

#[test]
fn a_bad_line_is_named_after_the_rows_before_it() {
    for (members, cause) in [
        (r#""price":"high""#, "field `price`: the string `high` does not fit the type double"),
        (r#""qty":1.5"#, "field `qty`: `1.5` is not a whole number"),
        (r#""side":2147483648"#, "field `side`: `2147483648` is out of range for the type int"),
        (r#""price":1e999"#, "field `price`: `1e999` is out of range"),
        (r#""sym":7"#, "field `sym`: `7` does not fit the type string"),
        (r#""ok":1"#, "field `ok`: `1` does not fit the type boolean"),
        (r#""qty":[1]"#, "field `qty`: `[1]` does not fit the type long"),
        (r#""sym":"\ud83d""#, "field `sym`: `\\ud83d` has a malformed escape"),
        (r#""qty":1,"qty":2"#, "the key `qty` comes twice"),
        (r#""@time":3"#, "the key `@time` comes twice"),
        (r#""other":nonsense"#, "`nonsense` is not a JSON value"),
        (r#""qty":1,,"#, "bad JSON at column 32: expected a key in double quotes"),
        (r#""qty":1}{"@time":3"#, "bad JSON at column 32: expected one object on the line"),
    ] {
        let text = format!("{GOOD}{{\"@type\":\"T\",\"@time\":2,{members}}}\n{GOOD}");
        read(TICKS, text).fails(1, &format!("in, line 2: {cause}"));
    }
    read(TICKS, format!("{GOOD}{{\"@type\":\"T\"}}")).fails(1, "line 2: the line has no `@time`");
    read(TICKS, format!("{GOOD}{{\"@time\":1.5}}")).fails(1, "line 2: `@time`: `1.5` is not a whole number");
}

#[test]
fn a_line_cut_anywhere_is_an_error() {
    let line = r#"{"@type":"T","@time":20,"sym":"a\"é","x":[1,{"y":2}],"ok":true,"price":1.25}"#;
    for len in 1..line.len() {
        read(TICKS, [GOOD.as_bytes(), &line.as_bytes()[..len]].concat()).fails(1, "in, line 2: ");
    }
}

#[test]
fn deep_nesting_is_passed_over() {
    let text = format!("{{\"@time\":1,\"x\":{}{},\"qty\":2}}", "[".repeat(1_000_000), "]".repeat(1_000_000));
    let seen = crate::replay(TICKS, vec![crate::stream(text, usize::MAX)], &Default::default());
    seen.gives(&["[1,null,null,2,null,null]"]);
}

#[test]
fn bare_times_and_unused_types_move_the_clock() {
    let rules = "create schema T(qty long); create schema U(qty long);
        @name('tick') select 1 as one from pattern [every timer:interval(10 nsec)];
        @name('t') select qty from T;";
    let text = r#"{"@time":5}
        {"@time":6}
        {"@type":"U","@time":16,"qty":"not read"}
        {"@type":"T","@time":12,"qty":7}
        {"@type":"Undeclared","@time":25}"#;
    let seen = read(rules, text);
    let summary = seen.gives(&["[15,1]", "[16,7]", "[25,1]"]).summary.as_ref().unwrap();
    assert_eq!((summary.events, summary.late_events, summary.unused_events), (3, 1, 2));
    // The clock's last move counts even though the next line is bad.
    read(rules, "{\"@time\":0}\n{\"@time\":10}\n{\"@type\":\"T\",\"@time\":30,\"qty\":true}").fails(1, "line 3");
}

#[test]
fn options_supply_a_missing_type_and_time() {
    let rules = "create schema T(qty long); create schema U(qty long); @name('u') select qty from U;";
    let text = r#"{"ts":1583020803145,"qty":7}"#;
    read_with(rules, text, |options| options.time_column = Some("ts".into())).fails(0, "name one with --type");
    read_with(rules, text, |options| (options.time_column, options.event_type) = (Some("ts".into()), Some("U".into())))
        .gives(&["[1583020803145000000,7]"]);
}

#[test]
fn a_unit_that_does_not_apply_is_warned_about() {
    read_with(TICKS, GOOD.repeat(2), |options| options.time_unit = "ms".parse().ok())
        .warns("--time-unit does not apply");
}

#[test]
fn a_key_in_the_wrong_case_is_warned_about_once() {
    read(TICKS, "{\"@time\":1,\"Qty\":2}\n".repeat(2)).warns("the key `Qty` is ignored: the field `qty` differs");
}

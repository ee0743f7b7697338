//! Expressions, nested values, schemas and interval relations, from the command line to the rows.

#[path = "values/functions.rs"]
mod functions;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

/// The rows with no `@` keys, or else the message. The rules go through an image, so their tables are verified.
fn try_run(rules: &str, file: &str, input: &str) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rules.epl"), rules).unwrap();
    fs::write(folder.path().join(file), input).unwrap();
    let followby = |args: &[&str]| {
        let done = Command::new(env!("CARGO_BIN_EXE_followby")).args(args).current_dir(folder.path()).output().unwrap();
        if done.status.success() { Ok(done.stdout) } else { Err(String::from_utf8(done.stderr).unwrap()) }
    };
    followby(&["compile", "rules.epl", "-o", "image"])?;
    let row = |line: &str| {
        let mut row: Value = serde_json::from_str(line).unwrap();
        row.as_object_mut().unwrap().retain(|key, _| !key.starts_with('@'));
        row
    };
    Ok(String::from_utf8(followby(&["run", "image", file])?).unwrap().lines().map(row).collect())
}

#[track_caller]
fn run(rules: &str, events: &[Value]) -> Vec<Value> {
    let line = |(time, event): (usize, &Value)| format!("{{\"@time\":{time},{}\n", &event.to_string()[1..]);
    let input: String = events.iter().enumerate().map(line).collect();
    try_run(rules, "events.jsonl", &input).unwrap_or_else(|message| panic!("{message}"))
}

#[test]
fn expressions_have_the_values_that_esper_gives() {
    let table = include_str!("values/expressions.txt").lines().filter(|line| !line.starts_with("//"));
    let cases: Vec<(&str, &str)> = table.map(|line| line.rsplit_once(" => ").unwrap()).collect();
    let selects: String = cases.iter().map(|(expr, _)| format!("select {expr} as v from A as a;\n")).collect();
    let schemas = "create schema P(name string, tier int);
        create schema A(s string, e string, u string, ns string, i int, ni int, l long, nl long, d double, b boolean,
          who P, nobody P, ps P[], xs int[], es int[], nxs int[], ss string[], o Object, os java.lang.Object);";
    let event = json!({"@type": "A", "s": "Hello, World", "e": "", "u": "añ😀b", "i": 7, "l": 5000, "d": 2.5, "b": true,
        "who": {"name": "x", "tier": 2}, "ps": [{"name": "p"}, {"name": "q", "tier": 1}], "xs": [1, 2, 3], "es": [],
        "ss": ["a", null], "o": 1.5, "os": "12"});
    let rows = run(&format!("{schemas}{selects}"), &[event]);
    assert_eq!(rows.len(), cases.len());
    let is_right = |found: &Value, expected: Value| match (found.as_f64(), expected.as_f64()) {
        (Some(a), Some(b)) if found.is_f64() && expected.is_f64() => (a - b).abs() <= b.abs() * 1e-15,
        _ => *found == expected,
    };
    let wrong: Vec<String> = (cases.iter().zip(&rows))
        .filter(|((_, expected), row)| !is_right(&row["v"], serde_json::from_str(expected).unwrap()))
        .map(|((expr, expected), row)| format!("{expr} is {}, not {expected}", row["v"]))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const DEAL: &str = "create schema Place(city string);
    create schema Party(name string, home Place, codes long[]);
    create schema Deal(id int, who Party, others Party[], tags java.util.Map);";

fn deal(id: i32, name: &str) -> Value {
    json!({"id": id,
        "who": {"name": name, "home": {"city": "a city with a long name"}, "codes": [9007199254740993_i64, null]},
        "others": [{"name": "o", "home": {"city": "Oslo"}, "codes": []}, null, {"name": null, "home": null, "codes": null}],
        "tags": {"venue": "X", "fee": 0.5, "deep": {"list": [1, "two", {"three": true}]}}})
}

fn typed(name: &str, mut event: Value) -> Value {
    event["@type"] = name.into();
    event
}

#[test]
fn nested_values_pass_whole_through_streams_patterns_and_lists() {
    let empty = json!({"id": 2, "who": null, "others": null, "tags": null});
    let events = [typed("Deal", deal(1, "x")), typed("Deal", json!({"id": 2}))];
    let rows = |rules: &str| run(&format!("{DEAL}{rules}"), &events);
    assert_eq!(rows("select * from Deal"), [deal(1, "x"), empty.clone()]);
    assert_eq!(rows("insert into S select * from Deal; @name('q') select * from S"), [deal(1, "x"), empty.clone()]);
    assert_eq!(rows("select * from pattern [[2] a=Deal]"), [json!({"a": [deal(1, "x"), empty]})]);
    assert_eq!(
        rows(
            "insert into L select * from pattern [[2] a=Deal]; @name('q') select a, a[0].who.home.city as city from L"
        ),
        [json!({"a": [deal(1, "x"), empty], "city": "a city with a long name"})]
    );
    let pair = "insert into Pair select a, b, a.others[0] as other from pattern [a=Deal -> b=Deal];";
    assert_eq!(
        rows(&format!("{pair} @name('q') select * from Pair")),
        [json!({"a": deal(1, "x"), "b": empty, "other": deal(1, "x")["others"][0]})]
    );
    assert_eq!(
        rows(&format!("{pair} @name('q') select a.who.codes[0], b.who.home.city, other.home.city from Pair")),
        [json!({"a.who.codes[0]": 9007199254740993_i64, "b.who.home.city": null, "other.home.city": "Oslo"})]
    );
    assert_eq!(
        rows("insert into Party select who from Deal(id = 1); @name('q') select * from Party"),
        [deal(1, "x")["who"].clone()]
    );
    assert_eq!(
        rows(
            "create schema S(who Party, id int); insert into S select id from Deal(id = 1); @name('q') select * from S"
        ),
        [json!({"who": null, "id": 1})]
    );
}

#[test]
fn maps_give_their_entries_and_null_for_the_rest() {
    let rules = format!(
        "{DEAL} select tags('venue') as a, tags('ven' || 'ue') = 'X' as b, cast(tags('fee'), double) * 2 as c,
           tags.deep?.list[2].three as d, tags('none')?.more as e, tags.size() as f, others[1].home as g,
           others[2].home is null as h, d.tags('fee') as i from Deal as d"
    );
    let expected = json!({"a": "X", "b": true, "c": 1.0, "d": true, "e": null, "f": 3, "g": null, "h": true, "i": 0.5});
    assert_eq!(run(&rules, &[typed("Deal", deal(1, "x"))]), [expected]);
}

#[test]
fn nested_fields_and_entries_are_keys() {
    let names = ["a name past eight bytes", "y", "a name past eight bytes"];
    let events: Vec<Value> = (1..).zip(names).map(|(id, name)| typed("Deal", deal(id, name))).collect();
    let rules = format!(
        "{DEAL} select a.id as a, b.id as b
         from pattern [every a=Deal -> b=Deal(who.name = a.who.name, tags('deep') = a.tags('deep'))]"
    );
    assert_eq!(run(&rules, &events), [json!({"a": 1, "b": 3})]);
}

#[test]
fn csv_has_dotted_columns_and_json_cells() {
    let input = "@type,time,id,who.name,who.home.city,who.codes,others,tags\n\
        Deal,1,1,,Oslo,\"[1, 2]\",\"[{\"\"name\"\":\"\"o\"\"}]\",\"{\"\"a\"\":1}\"\nDeal,2,2,,,,,\n";
    let first = json!({"id": 1, "who": {"name": null, "home": {"city": "Oslo"}, "codes": [1, 2]},
        "others": [{"name": "o", "home": null, "codes": null}], "tags": {"a": 1}});
    let second = json!({"id": 2, "who": null, "others": null, "tags": null});
    assert_eq!(try_run(&format!("{DEAL} select * from Deal"), "deals.csv", input), Ok(vec![first, second]));
}

#[test]
fn a_nested_value_that_does_not_fit_is_bad_input() {
    let deep = format!(r#""tags":{{"a":{}{}}}"#, "[".repeat(500), "]".repeat(500));
    for (member, cause) in [
        (r#""who":3"#, "field `who`: `3` does not fit the type Party"),
        (r#""who":{"home":{"city":1}}"#, "in `home`: in `city`: `1` does not fit the type string"),
        (r#""who":{"codes":[1.5]}"#, "in `codes`"),
        (r#""who":{"name":"a","name":"b"}"#, "the key `name` comes twice"),
        (r#""others":{}"#, "does not fit the type Party[]"),
        (r#""others":["x"]"#, "does not fit the type Party"),
        (r#""tags":[]"#, "does not fit the type Map"),
        (&deep, "deeper than the limit"),
    ] {
        let line = format!("{{\"@type\":\"Deal\",\"@time\":1,{member}}}");
        let message = try_run(&format!("{DEAL} select * from Deal"), "deals.jsonl", &line).unwrap_err();
        assert!(message.contains(cause), "{member}: {message}");
    }
}

#[test]
fn schemas_inherit_fields_and_timestamps_and_copy_fields() {
    let rules = "create schema Span(opened long, closed long) starttimestamp opened endtimestamp closed;
        create schema Named(name string);
        create schema Halt(code int, closed long) inherits Span copyfrom Named;
        select *, h.includes(5L) as covers from Halt as h";
    let halt = json!({"@type": "Halt", "opened": 1, "closed": 9, "name": "n", "code": 3});
    assert_eq!(run(rules, &[halt]), [json!({"opened": 1, "closed": 9, "name": "n", "code": 3, "covers": true})]);
}

type Holds = fn([i64; 2], [i64; 2]) -> bool;

/// Each relation, its inverse, its tolerances, and its definition.
const RELATIONS: [(&str, &str, &str, Holds); 20] = [
    ("after", "before", "", |a, b| a[0] > b[1]),
    ("after", "before", ", 2 msec", |a, b| a[0] - b[1] >= 2),
    ("after", "before", ", 1500 usec", |a, b| a[0] - b[1] >= 2),
    ("after", "before", ", 1, -1", |a, b| (-1..=1).contains(&(a[0] - b[1]))),
    ("coincides", "coincides", "", |a, b| a == b),
    ("coincides", "coincides", ", 1500 usec", |a, b| (a[0] - b[0]).abs() <= 1 && (a[1] - b[1]).abs() <= 1),
    ("coincides", "coincides", ", 0, 2", |a, b| a[0] == b[0] && (a[1] - b[1]).abs() <= 2),
    ("during", "includes", "", |a, b| b[0] < a[0] && a[1] < b[1]),
    ("during", "includes", ", 1", |a, b| a[0] - b[0] == 1 && b[1] - a[1] == 1),
    ("during", "includes", ", 1, 2", |a, b| (1..=2).contains(&(a[0] - b[0])) && (1..=2).contains(&(b[1] - a[1]))),
    ("during", "includes", ", 0, 1, 2, 3", |a, b| (0..=1).contains(&(a[0] - b[0])) && (2..=3).contains(&(b[1] - a[1]))),
    ("finishes", "finishedBy", "", |a, b| b[0] < a[0] && a[1] == b[1]),
    ("finishes", "finishedBy", ", 1", |a, b| b[0] < a[0] && (a[1] - b[1]).abs() <= 1),
    ("meets", "metBy", "", |a, b| a[1] == b[0]),
    ("meets", "metBy", ", 1", |a, b| (a[1] - b[0]).abs() <= 1),
    ("overlaps", "overlappedBy", "", |a, b| a[0] < b[0] && b[0] < a[1] && a[1] < b[1]),
    ("overlaps", "overlappedBy", ", 1", |a, b| a[0] < b[0] && a[1] - b[0] == 1 && a[1] < b[1]),
    ("overlaps", "overlappedBy", ", 2, 3", |a, b| a[0] < b[0] && (2..=3).contains(&(a[1] - b[0])) && a[1] < b[1]),
    ("starts", "startedBy", "", |a, b| a[0] == b[0] && a[1] < b[1]),
    ("starts", "startedBy", ", 1", |a, b| (a[0] - b[0]).abs() <= 1 && a[1] < b[1]),
];

#[test]
fn interval_relations_hold_as_defined_in_filters_and_in_where() {
    let spans: Vec<[i64; 2]> = (0..6).flat_map(|start| (start..6).map(move |end| [start, end])).collect();
    let lacking = |name| [json!({"@type": name, "s": 3}), json!({"@type": name, "e": 3})];
    let of = |name| spans.iter().map(move |[s, e]| json!({"@type": name, "s": s, "e": e})).chain(lacking(name));
    let events: Vec<Value> = of("A").chain(of("B")).collect();
    let mut rules = "create schema A(s long, e long) starttimestamp s endtimestamp e;
        create schema B(s long, e long) starttimestamp s endtimestamp e;"
        .to_owned();
    let mut expected = Vec::new();
    for (name, inverse, tolerances, holds) in RELATIONS {
        for test in [format!("a.{name}(b{tolerances})"), format!("b.{inverse}(a{tolerances})")] {
            let select = format!("select '{test}' as test, a, b from pattern [every a=A -> every b=B");
            rules += &format!("{select}({test})]; {select}] where {test};");
            for (a, b) in spans.iter().flat_map(|a| spans.iter().map(move |b| (a, b))).filter(|(a, b)| holds(**a, **b))
            {
                let row = json!({"test": test, "a": {"s": a[0], "e": a[1]}, "b": {"s": b[0], "e": b[1]}});
                expected.extend([row.to_string(), row.to_string()]);
            }
        }
    }
    let mut found: Vec<String> = run(&rules, &events).iter().map(Value::to_string).collect();
    found.sort();
    expected.sort();
    assert_eq!(found.iter().zip(&expected).find(|(found, expected)| found != expected), None);
    assert_eq!(found.len(), expected.len());
}

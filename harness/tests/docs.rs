//! Runs every example of the manual, and compares its rows or its refusal with what the page shows.
//!
//! A page's first `epl` block declares the types. Each later one is followed by a `trace` block, as patterns.md explains.

use followby_kernel::{Batch, Engine, Id, Memory, Program, Row, Type, Value};

#[test]
fn patterns_give_the_rows_shown() {
    check_page(include_str!("../../docs/patterns.md"));
}

#[test]
fn queries_give_the_rows_shown() {
    check_page(include_str!("../../docs/queries.md"));
}

#[test]
fn networks_give_the_rows_shown() {
    check_page(include_str!("../../docs/networks.md"));
}

#[test]
fn causes_give_the_rows_shown() {
    check_page(include_str!("../../docs/causality.md"));
}

#[test]
fn processes_give_the_rows_shown() {
    check_page(include_str!("../../docs/simulation.md"));
}

#[test]
fn what_is_missing_is_refused_by_name() {
    let (_, section) = include_str!("../../docs/esper.md").split_once("```epl\n").unwrap();
    let (declarations, tables) = section.split_once("```").unwrap();
    let rows: Vec<_> = tables.lines().filter_map(|line| line.strip_prefix("| ")?.strip_suffix("` |")).collect();
    assert!(rows.len() > 50);
    let fault = |row: &str| {
        let (name, example) = row.split_once(" | `").unwrap();
        let errors = followby_compiler::compile(&format!("{declarations}{example}")).err();
        let message = errors.as_ref().and_then(|errors| errors.iter().next()).map_or("no error", |it| it.message());
        (!message.contains(name) || !message.contains("not supported")).then(|| format!("{example}: {message}"))
    };
    let faults: Vec<_> = rows.into_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check_page(page: &str) {
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let blocks: Vec<(&str, &str)> = blocks.filter(|(language, _)| !["text", "sh", "json"].contains(language)).collect();
    let [("epl", schemas), examples @ ..] = &blocks[..] else { panic!("the page must start by declaring its types") };
    assert!(!examples.is_empty());
    for example in examples.chunks(2) {
        let [("epl", rules), ("trace", trace)] = example else { panic!("not rules and their trace: {example:?}") };
        let source = format!("{schemas}{rules}");
        let compiled = followby_compiler::compile(&source);
        let program = compiled.unwrap_or_else(|errors| panic!("{}", errors.render("example", &source, false))).program;
        check(&program, rules, trace);
    }
}

fn check(program: &Program, rules: &str, trace: &str) {
    let mut engine = Engine::builder(program).memory(Memory::UpTo(1 << 26)).build().unwrap();
    let names_rules = program.rules().iter().filter(|rule| rule.outputs).count() > 1;
    // Each row goes with its time, and with how many lines of input had been given when it came out.
    let (mut shown, mut given) = (Vec::new(), Vec::new());
    let (mut now, mut inputs) = (0, 0);
    engine.advance(now, &mut |_: Row<'_>| panic!("a row came before the trace of {rules}")).unwrap();
    for line in trace.lines() {
        let (input, row) = line.split_once("=>").map_or((line, None), |(input, row)| (input, Some(row.trim())));
        if let [seconds, event @ ..] = &input.split_whitespace().collect::<Vec<_>>()[..] {
            now = seconds.parse::<i64>().unwrap() * 1_000_000_000;
            inputs += 1;
            let mut sink = |row: Row<'_>| given.push((inputs, row.time(), describe(row, names_rules)));
            match event {
                [] => engine.advance(now, &mut sink).unwrap(),
                [id, fields @ ..] => {
                    let ty = program
                        .event_type(id.trim_end_matches(char::is_numeric))
                        .or(program.event_type(&id[..1]))
                        .unwrap();
                    let (causes, fields): (Vec<&str>, Vec<&str>) =
                        fields.iter().partition(|it| it.starts_with("causes="));
                    let causes = causes.iter().flat_map(|list| list["causes=".len()..].split(',')).map(Id::Text);
                    let record = record(program.schema(ty), now, id, &fields);
                    engine.push_caused(ty, &record, Some(Id::Text(id)), causes, &mut sink).unwrap()
                }
            };
        }
        shown.extend(row.map(|row| (inputs, now, row.to_owned())));
    }
    assert_eq!(given, shown, "in the example\n{rules}");
}

fn record(schema: &followby_kernel::Schema, time: i64, id: &str, fields: &[&str]) -> Batch {
    let mut batch = Batch::new(schema);
    let mut record = batch.add(time);
    for (name, value) in fields.iter().map(|field| field.split_once('=').unwrap()).chain([("id", id)]) {
        let field = schema.field(name).unwrap();
        match schema.fields[field].ty {
            Type::Int => record.set_int(field, value.parse().unwrap()),
            Type::Long => record.set_long(field, value.parse().unwrap()),
            Type::Double => record.set_double(field, value.parse().unwrap()),
            Type::Text => record.set_text(field, value).unwrap(),
            other => panic!("a trace cannot give a {other}"),
        }
    }
    batch
}

fn describe(row: Row<'_>, names_rule: bool) -> String {
    let rule = names_rule.then(|| format!("{}:", row.info().name));
    let columns = row.info().columns.iter().zip(row.values());
    let columns = columns.map(|(column, value)| format!("{}={}", column.name, show(value)));
    rule.into_iter().chain(row.is_removed().then(|| "-".to_owned())).chain(columns).collect::<Vec<_>>().join(" ")
}

fn show(value: Value<'_>) -> String {
    match value {
        Value::Null => "null".to_owned(),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Long(value) => value.to_string(),
        Value::Double(value) => format!("{value:?}"),
        Value::Text(text) => (*text).to_owned(),
        Value::Event(event) => show(event.get(0)),
        Value::List(list) => format!("[{}]", list.iter().map(|event| show(event.get(0))).collect::<Vec<_>>().join(",")),
        _ => panic!("a trace cannot show this kind of value"),
    }
}

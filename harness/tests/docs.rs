//! Runs every example of docs/patterns.md, and compares its rows with those on the page.
//!
//! The first `epl` block declares the types. Each later one is followed by a `trace` block, as the page explains.

use followby_kernel::{Batch, Engine, Memory, Program, Row, Type, Value};

const PAGE: &str = include_str!("../../docs/patterns.md");

#[test]
fn the_examples_give_the_rows_shown() {
    let blocks = PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    let blocks: Vec<(&str, &str)> = blocks.filter(|(language, _)| *language != "text").collect();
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
                    let ty = program.event_type(&id[..1]).unwrap();
                    engine.push(ty, &record(program.schema(ty), now, id, fields), &mut sink).unwrap()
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
    rule.into_iter().chain(columns).collect::<Vec<_>>().join(" ")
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

//! An engine that takes events and gives rows as JSON.

use followby_compiler::Compiler;
use followby_kernel::{Batch, Engine, Functions, Program, Row, Type, Value};
use serde_json::{Value as Json, json};

pub const MILLISECOND: i64 = 1_000_000;

/// Times are in milliseconds, from 0. A row is `[time, values...]`, with `"-"` after the time if it is removed.
pub struct Rig {
    pub engine: Engine,
    pub rows: Vec<(String, Json)>,
}

impl Rig {
    #[track_caller]
    pub fn new(rules: &str) -> Self {
        Self::with(rules, &Functions::new())
    }

    /// The rules go through an image, so their tables are verified.
    #[track_caller]
    pub fn with(rules: &str, functions: &Functions) -> Self {
        let compiled = match Compiler::new().functions(functions.clone()).compile(rules) {
            Ok(compiled) => compiled,
            Err(errors) => panic!("{}", errors.render("rules.epl", rules, false)),
        };
        let program = Program::from_image_with(&compiled.program.to_image(), functions).unwrap();
        let mut rig = Self { engine: Engine::builder(&program).build().unwrap(), rows: Vec::new() };
        rig.advance(0);
        rig
    }

    /// The event is a list of its fields' values.
    pub fn send(&mut self, time: i64, name: &str, event: Json) {
        let ty = self.engine.program().event_type(name).unwrap();
        let schema = self.engine.program().schema(ty);
        let mut batch = Batch::new(schema);
        let mut record = batch.add(time * MILLISECOND);
        for (field, value) in event.as_array().unwrap().iter().enumerate().filter(|(_, value)| !value.is_null()) {
            match (schema.fields[field].ty, value.as_str()) {
                (Type::Int, _) => record.set_int(field, value.as_i64().unwrap().try_into().unwrap()),
                (Type::Long, _) => record.set_long(field, value.as_i64().unwrap()),
                (Type::Double, None) => record.set_double(field, value.as_f64().unwrap()),
                (Type::Double, Some(special)) => record.set_double(field, special.parse().unwrap()),
                (_, text) => record.set_text(field, text.unwrap()).unwrap(),
            }
        }
        self.engine.push(ty, &batch, &mut |row: Row<'_>| self.rows.push(describe(row))).unwrap();
    }

    /// Each event is `[time, type, values...]`.
    pub fn play(&mut self, events: Json) -> &mut Self {
        for event in events.as_array().unwrap() {
            let [time, name, values @ ..] = &event.as_array().unwrap()[..] else { panic!("not an event: {event}") };
            self.send(time.as_i64().unwrap(), name.as_str().unwrap(), values.into());
        }
        self
    }

    pub fn advance(&mut self, time: i64) -> &mut Self {
        self.engine.advance(time * MILLISECOND, &mut |row: Row<'_>| self.rows.push(describe(row))).unwrap();
        self
    }

    /// The rows that a rule has given since they were last taken.
    pub fn take(&mut self, rule: &str) -> Vec<Json> {
        self.rows.extract_if(.., |(name, _)| name == rule).map(|(_, row)| row).collect()
    }

    #[track_caller]
    pub fn gives(&mut self, rule: &str, rows: Json) -> &mut Self {
        assert_eq!(Json::from(self.take(rule)).to_string(), rows.to_string(), "the rows of {rule}");
        self
    }

    pub fn state_bytes(&self) -> u64 {
        self.engine.counters().state_bytes
    }
}

pub fn describe(row: Row<'_>) -> (String, Json) {
    let head = [json!(row.time() / MILLISECOND)].into_iter().chain(row.is_removed().then(|| json!("-")));
    (row.info().name.clone(), head.chain(row.values().map(to_json)).collect())
}

fn to_json(value: Value<'_>) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Long(value) => value.into(),
        Value::Double(value) if value.is_finite() => value.into(),
        Value::Double(value) => value.to_string().into(),
        Value::Text(text) => (*text).into(),
        Value::Event(event) => event.iter().map(|(_, value)| to_json(value)).collect(),
        Value::Array(array) => array.iter().map(to_json).collect(),
        Value::Map(map) => map.iter().map(|(_, value)| to_json(value)).collect(),
        other => panic!("these tests don't show {other:?}"),
    }
}

/// For rows whose order within an instant isn't stated.
pub fn sorted(rows: impl IntoIterator<Item = Json>) -> Vec<String> {
    let mut rows: Vec<_> = rows.into_iter().map(|row| row.to_string()).collect();
    rows.sort();
    rows
}

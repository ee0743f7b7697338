//! Users' functions, and nested values, through the library.

use followby_compiler::{Compiler, compile};
use followby_kernel::{Aggregate, Batch, Engine, Functions, Program, Row, Type, Value};

fn functions() -> Functions {
    Functions::new()
        .scalar("isMissing", &[Type::Double], |arguments| Some(matches!(arguments, [Value::Null])))
        .scalar("total", &[Type::Object], |arguments| match arguments {
            [Value::Array(array)] => {
                array.iter().map(|x| if let Value::Int(x) = x { Some(x) } else { None }).sum::<Option<i32>>()
            }
            _ => None,
        })
        .text("pad", &[Type::Text, Type::Long], |arguments, out| match *arguments {
            [Value::Text(text), Value::Long(width)] => write!(out, "{text:.>0$}", width as usize).ok(),
            _ => None,
        })
}

const RULES: &str = "create schema P(name string); create schema A(s string, n int, xs int[], who P, tags Map);
    select pad(s, n), ISMISSING(n), isMissing(null), total(xs), xs, who, tags from A";

fn rows(program: &Program) -> Vec<String> {
    let ty = program.event_type("A").unwrap();
    let schema = program.schema(ty);
    let field = |name| schema.field(name).unwrap();
    let mut batch = Batch::new(schema);
    for width in [3, 300] {
        let mut record = batch.add(0);
        record.set_text(field("s"), "past eight bytes").unwrap();
        record.set_int(field("n"), width);
        record
            .set_object(field("xs"), |xs| xs.array(|xs| [1, width].into_iter().for_each(|x| xs.push().int(x))))
            .unwrap();
        record.set_event(field("who"));
        record.set_text(field("who.name"), "x").unwrap();
        record.set_object(field("tags"), |tags| tags.map(|tags| tags.entry("fee").double(0.5))).unwrap();
    }
    let mut rows = Vec::new();
    let mut sink = |row: Row<'_>| rows.push(format!("{:?}", row.values().collect::<Vec<_>>()));
    Engine::builder(program).build().unwrap().push_batch(ty, &batch, &mut sink).unwrap();
    rows
}

#[test]
fn functions_take_borrowed_values_and_nulls_and_write_text_of_any_length() {
    let compiled = Compiler::new().functions(functions()).compile(RULES).unwrap();
    let expected = [3, 300].map(|width| {
        format!(
            r#"[Text("{:.>width$}"), Bool(false), Bool(true), Int({}), Array([Int(1), Int({width})]), {}]"#,
            "past eight bytes",
            width + 1,
            r#"Event({"name": Text("x")}), Map({"fee": Double(0.5)})"#
        )
    });
    assert_eq!(rows(&compiled.program), expected);
    assert_eq!(rows(&Program::from_image_with(&compiled.program.to_image(), &functions()).unwrap()), expected);
    assert!(!compiled.explain().contains("there is no function"));
}

#[test]
fn a_missing_or_different_function_is_refused() {
    assert!(compile(RULES).unwrap_err().to_string().contains("there is no function `pad`"));
    let image = Compiler::new().functions(functions()).compile(RULES).unwrap().program.to_image();
    assert_eq!(
        Program::from_image(&image).unwrap_err().to_string(),
        "this image needs the function `pad(string, long) -> string`, which isn't registered"
    );
    let other = functions().scalar("total", &[Type::Object], |_| Some(0.0));
    assert_eq!(
        Program::from_image_with(&image, &other).unwrap_err().to_string(),
        "this image needs the function `total(object) -> int`, but the function `total(object) -> double` is registered"
    );
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Trues(i32);

impl Aggregate for Trues {
    type Output = i32;

    fn enter(&mut self, arguments: &[Value<'_>]) {
        self.0 += i32::from(matches!(arguments, [Value::Bool(true)]));
    }

    fn leave(&mut self, arguments: &[Value<'_>]) {
        self.0 -= i32::from(matches!(arguments, [Value::Bool(true)]));
    }

    fn value(&self) -> Option<i32> {
        (self.0 > 0).then_some(self.0)
    }
}

#[test]
fn an_aggregate_works_on_plain_words() {
    let functions = Functions::new().aggregate::<Trues>("trues", &[Type::Bool]);
    let function = functions.find("TRUES").unwrap();
    let (aggregate, mut state) =
        (function.aggregate().unwrap(), vec![0; function.signature.state_words.unwrap() as usize]);
    assert_eq!((aggregate.value)(&state), None);
    [true, false, true, true].into_iter().for_each(|test| (aggregate.enter)(&mut state, &[Value::Bool(test)]));
    (aggregate.leave)(&mut state, &[Value::Bool(true)]);
    assert_eq!((aggregate.value)(&state), Some(2));
}

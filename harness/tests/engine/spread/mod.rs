//! Rules that between them use every operator and every kind of state, and a stream that moves them all.

pub mod damage;
pub mod native;
mod patterns;
mod queries;

use followby_compiler::Compiler;
use followby_kernel::{Aggregate, Batch, EventType, Functions, Program, Type, Value};

pub const MILLISECOND: i64 = 1_000_000;

const SCHEMA: &str = "create schema A(id long, k string, v int, note string);";
/// It holds no state, and gives a row for each event.
const STEADY: &str = "@name('steady') select id from A;";

/// A user's aggregate: the bytes of its texts.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Bytes(i64);

fn length(arguments: &[Value<'_>]) -> i64 {
    if let [Value::Text(text)] = arguments { text.len() as i64 } else { 0 }
}

impl Aggregate for Bytes {
    type Output = i64;

    fn enter(&mut self, arguments: &[Value<'_>]) {
        self.0 = self.0.wrapping_add(length(arguments));
    }

    fn leave(&mut self, arguments: &[Value<'_>]) {
        self.0 = self.0.wrapping_sub(length(arguments));
    }

    fn value(&self) -> Option<i64> {
        Some(self.0)
    }
}

pub fn functions() -> Functions {
    Functions::new().aggregate::<Bytes>("bytes", &[Type::Text])
}

#[track_caller]
pub fn compile(source: &str) -> Program {
    match Compiler::new().functions(functions()).compile(source) {
        Ok(compiled) => compiled.program,
        Err(errors) => panic!("{}", errors.render("rules.epl", source, false)),
    }
}

pub struct Case {
    pub text: String,
    /// The statements of `text`, and then the rule `steady`.
    pub program: Program,
    pub ty: EventType,
    /// It is one rule, named `q`, whose state all ends within a second.
    pub is_passing: bool,
}

/// Every case, with `more` statements after it.
pub fn cases(more: &str) -> Vec<Case> {
    let named = |statement: &str| format!("@name('q') {statement}");
    let patterns = patterns::PATTERNS.iter().map(|pattern| named(&format!("select * from pattern [{pattern}]")));
    let passing = patterns.chain(patterns::STATEMENTS.iter().chain(queries::PASSING).copied().map(named));
    let together = patterns::LASTING.iter().chain(queries::TOGETHER).map(|&statements| statements.to_owned());
    let lasting = together.chain(queries::LASTING.iter().copied().map(named));
    let case = |(text, is_passing): (String, bool)| {
        let program = compile(&format!("{SCHEMA}\n{text};\n{STEADY}\n{more}"));
        Case { ty: program.event_type("A").unwrap(), text, program, is_passing }
    };
    passing.map(|text| (text, true)).chain(lasting.map(|text| (text, false))).map(case).collect()
}

impl Case {
    /// An event each millisecond from `start`, with short text, long text and nulls. Each start has its own keys.
    pub fn events(&self, start: i64, count: i64) -> Batch {
        let (mut batch, mut random) = (Batch::new(self.program.schema(self.ty)), fastrand::Rng::with_seed(7));
        for id in 0..count {
            let mut record = batch.add(start + id * MILLISECOND);
            record.set_long(0, id);
            match random.u32(0..9) {
                0 => {}
                key @ 1..4 => record.set_text(1, &format!("k{key}")).unwrap(),
                key => record.set_text(1, &format!("a long key: {key} from {start}")).unwrap(),
            }
            if random.u32(0..20) > 0 {
                record.set_int(2, random.i32(0..10));
            }
            record.set_text(3, &"note".repeat([1, 3, 4, 20][random.usize(0..4)])).unwrap();
        }
        batch
    }
}

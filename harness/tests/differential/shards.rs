//! Several engines against one, on random mixes of statements that shard and that don't, and on events full of ties.

use std::num::NonZeroUsize;

use fastrand::Rng;
use followby_kernel::{
    Batch, ByteOrder, Counters, Encoding, Engine, EventType, Layout, Memory, Nulls, Place, Program, Records, Row,
    RunError,
};
use followby_shards::{Placement, ShardsBuilder, placement};

use super::setting;

const SCHEMAS: &str = "
create schema A(k string, j long, n int);
create schema B(n int, j long, k string);
create schema Heir(extra int) inherits A;
create variable int level = 2;
create context ByK partition by k from A, k from B;
create context Ending partition by j from A terminated after 2 sec;
";

/// Statements, with `#` for a number that is their own, and the key of the last. `-` is none, and `!` runs whole.
const STATEMENTS: &[(&str, &str)] = &[
    ("select * from A(n > level)", "-"),
    ("select a.j as a from pattern [every a=A(n = 1) -> timer:interval(1 sec)]", "-"),
    ("select a.j as a from pattern [every a=B -> timer:interval(a.n sec)]", "-"),
    ("select a.j as a, b.j as b from pattern [every a=A -> b=B(k = a.k, n > a.n) where timer:within(3 sec)]", "k"),
    ("select a.k as a, b.k as b from pattern [every a=A -> b=A(n = a.n, j = a.j)]", "j"),
    ("select a.k as a from pattern [every a=A -> (timer:interval(1 sec) and not B(j = a.j))]", "j"),
    ("select a.j as a, a.k as k from pattern [every a=B -> (timer:interval(2 sec) or B(k = a.k, n = 0))]", "k"),
    (
        "select a.j as a, b.j as b from pattern [every a=A -> b=A(k = a.k) -> timer:interval(1 sec) and not B(k = b.k)]",
        "k",
    ),
    ("select a.j as a from pattern [every a=A -> b=B(k = a.k) -> timer:interval(0) -> timer:interval(0)]", "k"),
    ("select a.j as a from pattern [every a=A(n = 0) -> (every timer:interval(1 sec)) and not A(k = a.k)]", "k"),
    ("select a.j as a, b from pattern [every a=A -> [1:3] b=B(k = a.k) until timer:interval(2 sec)]", "k"),
    ("select a.j as a from pattern [every-distinct(a.k, 2 sec) a=A -> B(k = a.k)]", "k"),
    ("select a.j as a from pattern @SuppressOverlappingMatches [every a=A -> b=B(k = a.k)]", "k"),
    ("select a.j as a from pattern [every a=Heir -> A(k = a.k)]", "k"),
    (
        "select * from A match_recognize (partition by k measures X.j as x pattern (X Y) define Y as Y.n > prev(Y.n))",
        "k",
    ),
    (
        "select * from A match_recognize (partition by j measures X.k as x pattern (X Y*) interval 1 sec define Y as Y.n > X.n)",
        "j",
    ),
    ("select k, sum(n) as s from A group by k", "k"),
    ("select k, j, sum(n) as s from A#time(2 sec) group by k", "k"),
    ("select irstream k, sum(n) as s from B#groupwin(k)#length(3) group by k", "k"),
    ("select irstream * from A#unique(j)", "j"),
    ("select * from A#time(2 sec)", "-"),
    ("select irstream sum(n) as s from A(k = 'X')#time(2 sec)", "k"),
    ("select count(*) as c from B(j = 1)#time_batch(2 sec)", "j"),
    ("select a.j as a, b.j as b from A#time(2 sec) as a, B#unique(k) as b where a.k = b.k", "k"),
    ("@throttle(k, 2 sec) select k, n from A", "k"),
    ("context ByK select context.key1 as k, sum(n) as s, prev(1, n) as p from A#length(3) output every 2 events", "k"),
    ("context ByK select a.j as a from pattern [every (a=A -> B)]", "k"),
    ("context Ending select j, count(*) as c from A", "j"),
    ("insert into D# select k as key, n from A(n > 0); @name('d#') select key, sum(n) as s from D# group by key", "k"),
    (
        "insert into D# select a.k as k, b.n as n from pattern [every a=A -> b=B(k = a.k)];
         @name('d#') select d.n as n from pattern [every d=D# -> timer:interval(1 sec) and not A(k = d.k)]",
        "k",
    ),
    ("select a.j as a from pattern [every (a=A -> B(k = a.k))]", "!"),
    ("select a.j as a from pattern [every a=A -[2]> B(k = a.k)]", "!"),
    ("select a.j as a from pattern [every a=A -> b=B(k = a.k) -> A(j = b.j)]", "!"),
    ("select a.j as a from pattern [every a=A -> B(k = a.k) and not B(n = 0)]", "!"),
    ("select a.j as a from pattern [every a=A -> B(j = a.j + 1)]", "!"),
    ("select 1 as one from pattern [timer:interval(0) -> every timer:interval(1 sec)]", "!"),
    ("select a.j as a from pattern [every a=A -> timer:interval(0) -> timer:interval(0) and not B]", "!"),
    ("select * from A#length(4) match_recognize (partition by k measures X.j as x pattern (X Y))", "!"),
    ("select a.j as a from pattern [every a=A => B(k = a.k)]", "!"),
    ("select sum(n) as s from A", "!"),
    ("select k, sum(n) as s from A#length(4) group by k", "!"),
    ("select k, sum(n) as s from A#time(2 sec) group by k", "!"),
    ("select k, count(*) as c from B group by k output last every 2 sec", "!"),
    ("select k, prior(1, k) as p from A", "!"),
    ("select count(*) as c from B(j = 1)#time_batch(2 sec, 'FORCE_UPDATE, START_EAGER')", "!"),
    ("select a.j as a, b.j as b from A#time(1 sec) as a left outer join B#time(2 sec) as b on a.k = b.k", "!"),
    ("context ByK select context.id as id from A", "!"),
    ("context ByK select k from A where context.id = 1", "!"),
    ("context ByK select count(*) as c from A#time(1 sec)", "!"),
    ("insert into D# select j + 1 as j from A; @name('d#') select j, count(*) as c from D# group by j", "!"),
    (
        "insert into D# select a.k as k from pattern [every a=A -> timer:interval(1 sec)]; @name('d#') select * from D#",
        "!",
    ),
    ("insert into E# select k, j, n, 1 as extra from B; @name('d#') select count(*) as c from E#", "!"),
    ("on B set v# = n; @name('d#') select j from A(n = v#)", "!"),
    ("insert into W# select k, n from A; @name('d#') select irstream k, n from W#", "!"),
    ("insert into T# select k, n from B; @name('d#') select (select n from T# where k = a.k) as n from A as a", "!"),
    ("@cap(1 KB, drop_oldest) select a.j as a from pattern [every a=A -> B(k = a.k, n = 3)]", "!"),
    ("@cap(2 KB) select a.j as a from pattern [every a=A -> B(k = a.k, n = 9)]", "!"),
];
const DECLARED: [(&str, &str); 3] = [
    ("v#", "create variable int v# = 0;"),
    ("W#", "create window W##time(2 sec) (k string, n int);"),
    ("T#", "create table T# (k string primary key, n int);"),
];
const KEYS: [&str; 6] = ["X", "Y", "", "EIGHT678", "a key that no word can hold", "a key that no word can hold!"];

fn compile(statements: &[&str]) -> Program {
    let mut source = SCHEMAS.to_owned();
    for (number, statement) in statements.iter().enumerate() {
        let declared: String = DECLARED.iter().filter(|(name, _)| statement.contains(name)).map(|it| it.1).collect();
        let text = format!("{declared} @name('s#') {statement};\n");
        source += &["s", "d", "D", "E", "v", "W", "T"]
            .iter()
            .fold(text, |text, name| text.replace(&format!("{name}#"), &format!("{name}{number}")));
    }
    followby_compiler::compile(&source)
        .unwrap_or_else(|errors| panic!("{}", errors.render("rules", &source, false)))
        .program
}

#[test]
fn what_can_shard_does_and_by_the_right_key() {
    for &(statement, expected) in STATEMENTS {
        let program = Program::from_image(&compile(&[statement]).to_image()).unwrap();
        let found = match placement(&program, program.rules().len() - 1) {
            Placement::Sharded(keys) => keys.first().map_or("-", |&(ty, field)| &program.schema(ty).fields[field].name),
            _ => "!",
        };
        assert_eq!(found, expected, "{statement}: {:?}", placement(&program, program.rules().len() - 1));
    }
}

enum Input {
    Events(EventType, Batch),
    /// In the layout of `wire_layout`.
    Wire(EventType, Vec<u8>),
    Clock(i64),
    Flush,
}

const WIRE_KEY_BYTES: usize = 30;

/// Of `B`: a time in milliseconds, and then each field unlike those of `A`.
fn wire_layout() -> Layout {
    let number = |offset, width| Place::new(offset, Encoding::signed(width, ByteOrder::Big));
    let key = Place::new(9, Encoding::PaddedText { width: WIRE_KEY_BYTES as u16, pad: b' ' });
    let key = key.with_nulls(Nulls::PresenceBit { offset: 9 + WIRE_KEY_BYTES, bit: 0 });
    let fields = [number(6, 1), number(7, 2).with_nulls(Nulls::Sentinel(0x7FFF)), key];
    Layout::new(10 + WIRE_KEY_BYTES, number(0, 6), fields).with_time_unit(1_000_000)
}

fn inputs(program: &Program, random: &mut Rng, is_wire: bool) -> Vec<Input> {
    const HALF_SECOND_MS: i64 = 500;
    let (burst, pace, late) = [(1, 1, 0), (3, 2, 10), (40, 1, 0), (90, 6, 50)][random.usize(..4)];
    let (mut now, mut inputs, is_dense) = (0, Vec::new(), random.bool());
    for _ in 0..240 / burst {
        let name = ["A", "A", "B", "B", "Heir"][random.usize(..5)];
        let ty = program.event_type(name).unwrap();
        let field = |name| program.schema(ty).field(name).unwrap();
        let (mut batch, mut wire) = (Batch::new(program.schema(ty)), Vec::new());
        for _ in 0..random.usize(1..=burst) {
            now += i64::from(random.usize(..pace) == 0) * if is_dense { 50 } else { HALF_SECOND_MS * random.i64(0..3) };
            let time = if late > 0 && random.usize(..late) == 0 { now - 3 * HALF_SECOND_MS } else { now };
            let (k, j, n) =
                (KEYS.get(random.usize(..=KEYS.len())), Some(random.i16(-2..5)).filter(|&j| j > -2), random.i8(0..4));
            let mut record = batch.add(time * 1_000_000);
            k.into_iter().for_each(|k| record.set_text(field("k"), k).unwrap());
            j.into_iter().for_each(|j| record.set_long(field("j"), j.into()));
            record.set_int(field("n"), n.into());
            wire.extend(time.to_be_bytes()[2..].iter().chain(&[n as u8]).chain(&j.unwrap_or(i16::MAX).to_be_bytes()));
            wire.extend(format!("{:WIRE_KEY_BYTES$}", k.unwrap_or(&"stale")).bytes().chain([k.is_some().into()]));
        }
        inputs.push(if is_wire && name == "B" { Input::Wire(ty, wire) } else { Input::Events(ty, batch) });
        match random.usize(..20) {
            0 => inputs.push(Input::Clock((now + HALF_SECOND_MS * random.i64(-1..3)) * 1_000_000)),
            1 => inputs.push(Input::Flush),
            _ => {}
        }
    }
    inputs.push(Input::Clock((now + 5000) * 1_000_000));
    inputs
}

#[derive(Debug, PartialEq)]
struct Answer {
    faults: Vec<RunError>,
    counts: [u64; 5],
}

fn counts(counters: Counters) -> [u64; 5] {
    [counters.events, counters.late_events, counters.rows, counters.lost, counters.halted_rules]
}

fn alone(program: &Program, inputs: &[Input], layout: &(EventType, Layout)) -> (Vec<String>, Answer) {
    let mut engine = Engine::builder(program).layout(layout.0, layout.1.clone()).build().unwrap();
    let (mut rows, mut faults) = (Vec::new(), Vec::new());
    let mut sink = |row: Row<'_>| rows.push(format!("{row:?}"));
    for input in inputs {
        match input {
            Input::Events(ty, batch) => {
                faults.extend(
                    (0..batch.len()).filter_map(|at| engine.push(*ty, batch.slice(at..at + 1), &mut sink).err()),
                );
            }
            Input::Wire(ty, bytes) => {
                faults
                    .extend(bytes.chunks(layout.1.size).filter_map(|record| engine.push(*ty, record, &mut sink).err()));
            }
            Input::Clock(time) => faults.extend(engine.advance(*time, &mut sink).err()),
            Input::Flush => {}
        }
    }
    (rows, Answer { faults, counts: counts(engine.counters()) })
}

fn sharded(program: &Program, inputs: &[Input], layout: &(EventType, Layout), threads: usize) -> (Vec<String>, Answer) {
    let builder = ShardsBuilder::new(program, NonZeroUsize::new(threads).unwrap()).layout(layout.0, layout.1.clone());
    let mut shards = builder.cores([]).start(|row, out| out.push(format!("{row:?}"))).unwrap();
    let (mut rows, mut faults) = (Vec::new(), Vec::new());
    let mut sink = |own: &[String]| rows.extend_from_slice(own);
    for input in inputs {
        let outcome = match input {
            Input::Events(ty, batch) => shards.push(*ty, batch, &mut sink),
            Input::Wire(ty, bytes) => shards.push(*ty, Records::from(&bytes[..]), &mut sink),
            Input::Clock(time) => shards.advance(*time, &mut sink),
            Input::Flush => shards.flush(&mut sink),
        };
        faults.extend(outcome.err());
    }
    faults.extend(std::iter::from_fn(|| shards.flush(&mut sink).err()));
    (rows, Answer { faults, counts: counts(shards.counters()) })
}

#[test]
fn shards_give_the_rows_of_one_engine_in_its_order() {
    let (first_seed, mut compared) = (setting("FOLLOWBY_SEED").unwrap_or(0), 0);
    let keyed = STATEMENTS.iter().filter(|(_, key)| *key != "!").count();
    for seed in (first_seed..).take(setting("FOLLOWBY_CASES").unwrap_or(300) as usize) {
        let mut random = Rng::with_seed(seed);
        let choices = if random.bool() { keyed } else { STATEMENTS.len() };
        let statements: Vec<&str> = (0..random.usize(1..=6)).map(|_| STATEMENTS[random.usize(..choices)].0).collect();
        let (program, is_wire, threads) = (compile(&statements), random.bool(), random.usize(2..=4));
        let b = program.event_type("B").unwrap();
        let layout = (b, if is_wire { wire_layout() } else { Layout::native(program.schema(b)) });
        let inputs = inputs(&program, &mut random, is_wire);
        let ((expected_rows, expected), (rows, answer)) =
            (alone(&program, &inputs, &layout), sharded(&program, &inputs, &layout, threads));
        let same = expected_rows.iter().zip(&rows).take_while(|(a, b)| a == b).count();
        let rest = |rows: &[String]| rows[same..].iter().take(4).cloned().collect::<Vec<_>>();
        let case = format!("FOLLOWBY_SEED={seed}, after {same} rows of {statements:#?}");
        assert_eq!((rest(&rows), answer), (rest(&expected_rows), expected), "{case}");
        compared += rows.len();
    }
    assert!(compared > 0);
}

/// An error that named a halt would let a caller trust the other rules' rows.
#[test]
fn rows_lost_before_the_merge_are_not_reported_as_a_halt() {
    let program = followby_compiler::compile("create schema A(n long); @name('all') select n from A;").unwrap().program;
    let ty = program.event_type("A").unwrap();
    let builder = ShardsBuilder::new(&program, 2.try_into().unwrap()).memory(Memory::UpTo(256 << 10)).cores([]);
    let mut shards = builder.start(|_, out: &mut Vec<[u8; 4096]>| out.push([0; 4096])).unwrap();
    let mut batch = Batch::new(program.schema(ty));
    (0..1000).for_each(|time| batch.add(time).set_long(0, time));
    let mut sink = |_: &[[u8; 4096]]| {};
    let error = shards.push(ty, &batch, &mut sink).and_then(|_| shards.flush(&mut sink)).unwrap_err();
    assert!(matches!(error, RunError::Backlog { rule: 0, .. }) && error.is_limit(), "{error:?}");
    let text = "at a row of rule `all`, the rows that wait to be merged reached the memory limit of 256K";
    assert_eq!((error.describe(&program).as_str(), shards.counters().halted_rules), (text, 0));
}

//! Times the kernel's parts. Each rule leans on one of them, and runs through the public API.
//!
//! `cargo bench -p followby-parts --features criterion [-- FILTER]`

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use followby_kernel::{Batch, Engine, Isa, Memory, Program, Row};
use followby_shards::{Block, ShardsBuilder};

/// As records, these stay in the cache.
const EVENTS: usize = 1 << 13;
const BUDGET: Memory = Memory::Fixed(8 << 20);
const SCHEMA: &str = "create schema T(sym string, name string, oid long, price double, qty long);";
const KEYED: &str = "select a.oid from pattern [every a=T -> T(sym = a.sym) where timer:within(1 msec)]";

const PARTS: [(&str, &str); 14] = [
    ("expression", "select oid from T(price * qty - oid % 7 > 1e9)"),
    ("text", "select oid from T(name like '%number 77_')"),
    ("rows", "select sym, oid, price from T"),
    ("keys", KEYED),
    ("long keys", "select a.oid from pattern [every a=T -> T(name = a.name) where timer:within(1 msec)]"),
    ("thresholds", "select a.oid from pattern [every a=T -> T(price > a.price + 90) where timer:within(1 sec)]"),
    ("timer queue", "select a.oid from pattern [every a=T -> timer:interval(1 msec)]"),
    ("timer heap", "select a.oid from pattern [every a=T -> timer:interval(a.qty usec)]"),
    ("frames", "select a.oid from pattern [every a=T -> ([1:3] T(sym = a.sym) until timer:interval(1 msec))]"),
    (
        "match_recognize",
        "select * from T match_recognize (partition by sym measures A.oid as a pattern (A B+ C)
         define B as B.price < prev(B.price), C as C.price > prev(C.price))",
    ),
    ("sliding sum", "select sym, sum(price) from T#length(1000) group by sym"),
    ("sliding median", "select median(price) from T#length(1000)"),
    ("join", "select a.oid, b.oid from T#length(200) as a, T#unique(sym) as b where a.sym = b.sym"),
    ("insert into", "insert into U select oid, qty from T; select oid from U(qty > 990)"),
];

fn compile(rules: &str) -> Program {
    followby_compiler::compile(&format!("{SCHEMA}{rules}")).expect("the rules are valid").program
}

/// So many filters, each with its own band of prices.
fn bands(count: usize) -> String {
    let band = |rule: usize| format!("select oid from T(price between {0} and {0}.01, qty > 900);", rule % 100);
    (0..count).map(band).collect()
}

/// A microsecond apart, over 200 symbols.
fn events(program: &Program) -> Batch {
    let (mut batch, mut random) =
        (Batch::new(program.schema(program.event_type("T").unwrap())), fastrand::Rng::with_seed(1));
    for oid in 0..EVENTS as i64 {
        let (mut record, symbol) = (batch.add(oid * 1000), random.u32(..200));
        record.set_text(0, &format!("S{symbol}")).unwrap();
        record.set_text(1, &format!("the instrument with the number {symbol}")).unwrap();
        record.set_long(2, oid);
        record.set_double(3, random.f64() * 100.0);
        record.set_long(4, random.i64(1..1000));
    }
    batch
}

fn engine(program: &Program, isa: Isa) -> Engine {
    Engine::builder(program).isa(isa).memory(BUDGET).build().unwrap()
}

fn feed(engine: &mut Engine, events: &Batch, is_batched: bool) {
    let (ty, mut sink) = (engine.program().event_type("T").unwrap(), |row: Row<'_>| _ = black_box(&row));
    if is_batched {
        engine.push_batch(ty, events, &mut sink).unwrap();
    } else {
        (0..events.len()).for_each(|index| _ = engine.push(ty, events.slice(index..index + 1), &mut sink).unwrap());
    }
}

fn time_rules(criterion: &mut Criterion, name: &str, rules: &str, isa: Isa) {
    let (program, mut group) = (compile(rules), criterion.benchmark_group(name));
    let events = events(&program);
    group.throughput(Throughput::Elements(EVENTS as u64));
    for (manner, is_batched) in [("batch", true), ("single", false)] {
        group.bench_function(manner, |bencher| {
            bencher.iter_batched_ref(
                || engine(&program, isa),
                |it| feed(it, &events, is_batched),
                BatchSize::PerIteration,
            );
        });
    }
}

fn matching(criterion: &mut Criterion) {
    for isa in [Isa::Scalar, Isa::Avx2, Isa::Avx512].into_iter().filter(|isa| isa.is_available()) {
        time_rules(criterion, &format!("sieve {isa}"), "select oid from T(qty > 990, price > 99)", isa);
    }
    time_rules(criterion, "index of conditions", &bands(1000), Isa::best());
    PARTS.into_iter().for_each(|(name, rules)| time_rules(criterion, name, rules, Isa::best()));
}

fn setting_up(criterion: &mut Criterion) {
    let rules = bands(1000);
    let (program, mut group) = (compile(&rules), criterion.benchmark_group("1,000 rules"));
    let image = program.to_image();
    group.bench_function("compile", |bencher| bencher.iter(|| compile(&rules)));
    group.bench_function("load image", |bencher| bencher.iter(|| Program::from_image(&image).unwrap()));
    group.bench_function("build engine", |bencher| bencher.iter(|| Engine::builder(&program).build().unwrap()));
}

fn snapshots(criterion: &mut Criterion) {
    let program = compile(KEYED);
    let mut engine = engine(&program, Isa::best());
    feed(&mut engine, &events(&program), true);
    let (snapshot, mut group) = (engine.snapshot(), criterion.benchmark_group("snapshot"));
    group.bench_function("write", |bencher| bencher.iter(|| engine.snapshot()));
    group.bench_function("restore", |bencher| bencher.iter(|| Engine::builder(&program).restore(&snapshot).unwrap()));
}

fn dealing(criterion: &mut Criterion) {
    let program = compile(KEYED);
    let plan = ShardsBuilder::new(&program, NonZeroUsize::new(4).unwrap()).plan().unwrap();
    let (events, mut block, mut group) = (events(&program), Block::new(&plan), criterion.benchmark_group("shards"));
    let ty = program.event_type("T").unwrap().index();
    group.throughput(Throughput::Elements(EVENTS as u64)).bench_function("deal", |bencher| {
        bencher.iter(|| {
            block.restart(None);
            block.add_records(&plan, ty, events.records());
        });
    });
}

criterion_group! {
    name = parts;
    config = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1)).sample_size(20);
    targets = matching, setting_up, snapshots, dealing
}
criterion_main!(parts);

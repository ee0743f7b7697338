//! `explain` for stream queries, and its figures against what an engine really holds.
//!
//! The snapshots are in `explain/`. Run with `UPDATE_EXPECT=1` to rewrite them.

use expect_test::expect_file;
use followby_compiler::{Compiled, Compiler};
use followby_kernel::{Batch, Engine, Memory, Row, Schema, Type};

fn tick() -> Schema {
    Schema::new("Tick", [("oid", Type::Long), ("sym", Type::Text), ("qty", Type::Int), ("price", Type::Double)])
}

fn compile(source: &str) -> Compiled {
    let fill = Schema::new("Fill", [("id", Type::Long)]);
    Compiler::new().schema(tick()).schema(fill).compile(source).unwrap_or_else(|errors| panic!("{source}\n{errors}"))
}

const RULES: &str = "\
@late(2 sec) create schema Quote(sym string, bid double, ts long) starttimestamp ts;
@expires(1 min) create schema News(sym string, score int);
create table Limits(sym string primary key, most long);
create window Open#unique(oid) as select oid, qty from Tick;
create context BySym partition by sym from Tick(qty > 0) terminated after 1 hour;
@name('vwap') select irstream sym, sum(price * qty) / sum(qty) as vwap, max(price) as high, stddev(price) as spread
  from Tick(qty >= 100)#time(30 sec) where price > 0 group by sym having count(distinct oid) > 5
  output last every 1 sec order by vwap desc limit 10;
@name('joined') select t.oid, n.score from Tick#length(100) as t, News as n, Limits as l
  where t.sym = n.sym and t.sym = l.sym and n.score > t.qty and t.qty * 2 > l.most;
@name('near') select a.bid, b.bid from Quote as a, Quote as b where a.sym = b.sym and b.after(a, 1 msec, 5 sec);
@name('asks') select oid, (select avg(bid) from Quote#length(50) as q where q.sym = t.sym) as mean from Tick as t
  where exists (select * from Open as o where o.qty > t.qty) and Limits[t.sym].most > qty;
@name('chases') @throttle(a.sym, 1 min) select a.sym, median(b.price) as mid
  from pattern [every a=Tick -> b=Tick(sym = a.sym) where timer:within(1 sec)]#length_batch(10);
@name('each') context BySym select a.oid, count(*) as n from pattern [every a=Tick -> Fill(id = a.oid)];
@name('steps') select price - prev(1, price) as step from Tick#groupwin(sym)#length(2);
on Tick as t merge Limits as l where l.sym = t.sym
  when matched and t.qty > l.most then update set most = t.qty when not matched then insert select sym, qty as most;
insert into Limits select sym, 0L as most from News;";

#[test]
fn in_words() {
    expect_file!["explain/queries.txt"].assert_eq(&compile(RULES).explain());
}

#[test]
fn as_a_drawing() {
    expect_file!["explain/queries.svg"].assert_eq(&compile(RULES).explain_svg());
}

#[test]
fn many_queries_get_a_line_each() {
    let text = compile(&"select sum(qty) from Tick#length(5), Fill#keepall;\n".repeat(101)).explain();
    assert_eq!(text.matches("Rule `stmt-").count(), 101);
    assert!(
        text.contains("(line 101): 2 sources, 1 aggregate; up to 40 bytes a row, UNBOUNDED; threads: runs whole"),
        "{text}"
    );
}

#[test]
fn a_wide_query_is_cut_short_but_keeps_its_verdict() {
    let subqueries: Vec<String> = (0..60).map(|n| format!("(select max(id) from Fill#keepall) as m{n}")).collect();
    let compiled = compile(&format!("select {} from Tick", subqueries.join(", ")));
    let text = compiled.explain();
    assert!(text.lines().count() < 200 && text.contains("UNBOUNDED"), "{text}");
    assert!(compiled.explain_svg().contains("too large to draw"));
}

/// The state after each of two equal stretches of ticks. The n-th comes at n ms, and has `oid`, `qty` and `-price` n.
fn state_bytes(compiled: &Compiled, ticks: i64) -> [u64; 2] {
    let mut engine = Engine::builder(&compiled.program).memory(Memory::UpTo(64 << 20)).build().unwrap();
    let event_type = compiled.program.event_type("Tick").unwrap();
    [0..ticks, ticks..2 * ticks].map(|oids| {
        let mut batch = Batch::new(&tick());
        for oid in oids {
            let mut record = batch.add(oid * 1_000_000);
            record.set_long(0, oid);
            record.set_text(1, "IBM").unwrap();
            record.set_int(2, oid as i32);
            record.set_double(3, -oid as f64);
        }
        engine.push_batch(event_type, &batch, &mut |_: Row<'_>| {}).unwrap();
        engine.counters().state_bytes
    })
}

#[test]
fn sizes_are_the_kernels() {
    const ROW: &str = "each row";
    const ENTRY: &str = "each entry";
    const KEY: &str = "each key";
    const UNIQUE: &str = "its unique key";
    for (rules, pieces) in [
        ("select irstream * from Tick#keepall", &[ROW][..]),
        ("select irstream 1 from Tick#length(1000)", &[ROW]),
        ("select sum(price * qty) from Tick#time(1 hour)", &[ROW]),
        ("select irstream oid from Tick#sort(1000, price)", &[ROW]),
        ("select irstream oid from Tick#time_batch(1 hour)", &[ROW]),
        ("select irstream oid from Tick#unique(oid, sym)", &[ROW, UNIQUE]),
        ("select irstream oid from Tick#groupwin(oid)#length(3)#time(1 hour)", &[ROW, "each window", "its timer"]),
        ("select irstream oid from Tick#groupwin(oid)#time_batch(1 hour)", &[ROW, "each window", "its timer"]),
        ("select irstream oid from Tick#groupwin(oid, sym)#length(3)", &[ROW, "each window"]),
        ("select oid, avg(price), stddev(qty), min(qty) from Tick group by oid", &["each group"]),
        ("select max(price) from Tick#length(1000)", &[ROW, "each candidate"]),
        ("select median(price) from Tick", &["each value"]),
        ("select first(price) from Tick#sort(1000, oid)", &[ROW, "each value"]),
        ("select count(distinct oid) from Tick", &["each distinct value"]),
        ("select oid, sym from Tick output every 1 hour", &["each result that waits"]),
        ("@throttle(oid, 1 hour) select oid from Tick", &[KEY]),
        ("select price from Fill unidirectional, Tick#keepall where id = oid", &[ROW, ENTRY, KEY]),
        ("select price from Fill unidirectional, Tick#keepall where id < oid", &[ROW, ENTRY]),
        ("select (select avg(price) from Tick where oid = id) from Fill", &[KEY]),
        ("create context C partition by oid from Tick; context C select oid from Tick", &["each partition"]),
        ("create window W#keepall as Tick; insert into W select * from Tick", &[ROW]),
        ("create table T(oid long primary key); insert into T select oid from Tick", &[ROW, UNIQUE, ENTRY, KEY]),
    ] {
        let compiled = compile(rules);
        let text = compiled.explain();
        let figure = |piece: &&str| -> u64 {
            let before = text.split_once(&format!(" bytes for {piece}")).unwrap_or_else(|| panic!("{piece}\n{text}")).0;
            before.rsplit(' ').next().unwrap().parse().unwrap()
        };
        let [first, second] = state_bytes(&compiled, 8);
        assert_eq!(second - first, 8 * pieces.iter().map(figure).sum::<u64>(), "{rules}\n{text}");
    }
}

/// Ticks never repeat a key, so the state keeps growing just where it is said to be unbounded.
#[test]
fn bounds_are_the_kernels() {
    const FOR_EVER: &str = "create context C partition by oid from Tick; context C";
    const BRIEFLY: &str = "create context C partition by sym from Tick terminated after 10 msec; context C";
    const RECLAIM: &str = "@Hint('reclaim_group_aged=1,reclaim_group_freq=1')";
    for (rules, verdict) in [
        ("select irstream oid from Tick#length(10)", "rows of source 1: at most 10, of 240 bytes together"),
        ("select irstream oid from Tick#length(20)#sort(5, oid)", "at most 5, of"),
        ("select irstream oid from Tick#length_batch(10)", "at most 20, of"),
        ("select irstream oid from Tick#time_batch(10 msec)", "two periods of 10 msec"),
        ("select irstream oid from Tick#unique(oid)#time(10 msec)", "arrive in 10 msec"),
        ("select irstream oid from Tick#ext_timed(oid, 10 msec)", "within 10 msec of `oid`"),
        ("select irstream oid from Tick#time_order(oid, 10 msec)", "until 10 msec after its `oid`"),
        ("select irstream oid from Tick#groupwin(oid)#time(10 msec)", "time empties each"),
        ("select irstream oid from Tick#groupwin(oid)#time_batch(10 msec, 0L)", "time empties each"),
        (&format!("{RECLAIM} select irstream oid from Tick#groupwin(oid)#length(2)"), "an event in 2 sec"),
        (&format!("{RECLAIM} select oid, count(*) from Tick group by oid"), "an event in 2 sec"),
        ("select oid, count(*) from Tick#length(10) group by oid", "groups: no more than the rows of source 1"),
        ("select oid, count(*) from Tick#length(10) group by oid output last every 10 events", "groups: no more"),
        ("select max(price), sum(qty) from Tick", "A fixed amount"),
        ("select oid from Tick output every 10 events", "arise in 10 events"),
        ("@throttle(oid, 10 msec) select oid from Tick", "a result in 10 msec"),
        ("@cap(16 KB, drop_oldest) select irstream oid from Tick#keepall", "its cap is 16,384 bytes"),
        (&format!("{BRIEFLY} select median(price) from Tick"), "a partition's 10 msec"),
        ("select irstream oid from Tick#keepall", "UNBOUNDED:\n      rows of source 1: each stays for ever"),
        ("select irstream oid from Tick#unique(oid)", "UNBOUNDED:\n      rows of source 1: one stays for each `oid`"),
        ("select irstream oid from Tick#time_accum(10 msec)", "UNBOUNDED:\n      rows"),
        ("select irstream oid from Tick#groupwin(oid)#length(2)", "UNBOUNDED:\n      windows"),
        ("select irstream oid from Tick#groupwin(oid)#time_batch(10 msec)", "UNBOUNDED:\n      windows"),
        ("select oid, count(*) from Tick group by oid", "UNBOUNDED:\n      groups"),
        ("select oid, count(*) from Tick#length(10) group by oid output first every 1 sec", "UNBOUNDED:\n      groups"),
        ("select median(price) from Tick", "UNBOUNDED:\n      values of `median(price)`"),
        ("select count(distinct oid) from Tick", "UNBOUNDED:\n      values"),
        ("select (select count(*) from Tick where oid = id) from Fill", "UNBOUNDED:\n      a summary"),
        ("select count(*) from pattern [every Tick -> Fill]", "UNBOUNDED:\n      source 1, partial matches at [2]"),
        (&format!("{FOR_EVER} select count(*) from Tick"), "UNBOUNDED:\n      partitions"),
    ] {
        let compiled = compile(rules);
        let (text, is_unbounded) = (compiled.explain(), verdict.contains("UNBOUNDED"));
        assert!(text.contains(verdict) && text.contains("UNBOUNDED") == is_unbounded, "{rules}\n{text}");
        let [first, second] = state_bytes(&compiled, 3000);
        assert_eq!(second > first + first / 2, is_unbounded, "{rules}: {first} and then {second} bytes");
    }
}

//! `explain` as users see it, and its figures against what an engine really holds.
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
    Compiler::new().schema(tick()).schema(fill).compile(source).unwrap_or_else(|errors| panic!("{errors}"))
}

fn pattern(pattern: &str) -> Compiled {
    compile(&format!("select 1 as one from pattern [{pattern}]"))
}

fn recognize(window: &str, clauses: &str) -> Compiled {
    compile(&format!("select * from Tick{window} match_recognize ({clauses})"))
}

fn says(compiled: &Compiled, words: &str) {
    let text = compiled.explain();
    assert!(text.contains(words), "no `{words}` in\n{text}");
}

const RULES: &str = "create variable int floor = 10;
@name('rise') select a.oid, b.oid from pattern [
  every a=Tick(qty > 100) -> b=Tick(sym = a.sym, /* a cent */ price > a.price + 0.01, qty != a.qty)
    where timer:within(1500 msec)] where b.qty > 5;
@never @name('untouched') select a.oid from pattern [
  every a=Tick(qty > 100) -> b=Tick(sym = a.sym and qty = a.qty, price between a.price and 2 * a.price)
    -> timer:interval(2 hours) and not Fill(id in (a.oid, b.oid))];
@name('forks') select b.countOf() as rounds from pattern [
  every-distinct(a.sym, 1 min) a=Tick -[5]> (([1:9] b=Tick(sym = a.sym) until Fill(id = a.oid)) and every Fill(id > 0))
    where timer:within(a.qty sec)];
@name('open') select a.oid from pattern [every (timer:at(30, 9, *, *, *) -> a=Tick) -> [3] Fill while (a.qty > floor) or Tick];
@name('dip') select * from Tick match_recognize (partition by sym measures A.oid as a pattern (A B+ C)
  define B as B.price < prev(B.price), C as C.price > prev(C.price));
@name('under') select * from Tick#time(10 sec) match_recognize (measures sum(B.qty) as qty pattern (A (B C?)+ D)
  define B as B.price < A.price, D as D.price > A.price);
insert into Large select oid from Tick(qty >= floor);
on Large set floor = floor + 1;";

#[test]
fn in_words() {
    expect_file!["explain/rules.txt"].assert_eq(&compile(RULES).explain());
}

#[test]
fn as_a_drawing() {
    expect_file!["explain/rules.svg"].assert_eq(&compile(RULES).explain_svg());
}

#[test]
fn a_long_pattern_is_cut_short() {
    let steps: Vec<String> = (1..4096).map(|step| format!("Tick(oid = a.oid + {step})")).collect();
    let compiled = pattern(&format!("every a=Tick -> {}", steps.join(" -> ")));
    expect_file!["explain/long.txt"].assert_eq(&compiled.explain());
    assert!(compiled.explain_svg().contains("too large to draw"));
}

#[test]
fn many_rules_get_a_line_each() {
    let rule =
        |n| format!("select a.oid from pattern [every a=Tick(qty = {n}) -> Tick(sym = a.sym, price > a.price)];\n");
    let compiled = compile(&(0..10_000).map(rule).collect::<String>());
    let text = compiled.explain();
    assert_eq!(text.matches("Rule `stmt-").count(), 10_000);
    assert!(text.lines().count() < 13_000);
    says(
        &compiled,
        "(line 10,000): a packed DFA of 1 state; key `sym`; 1 threshold; 48 bytes a partial match, UNBOUNDED; \
         threads: sharded by `sym` of `Tick`\n",
    );
    assert!(text.contains("10,000 found through an index on `qty`"));
    assert!(compiled.explain_svg().contains("Not drawn: 9,960 more rules."));
}

#[test]
fn users_text_stays_text() {
    let compiled = compile("@name('<b>\u{1b}[2J&') select oid from Tick(sym = '</text><script>\u{0}\u{ffff}\n]]>')");
    let (text, svg) = (compiled.explain(), compiled.explain_svg());
    for shown in [&text, &svg] {
        assert!(shown.chars().all(|c| c == '\n' || !c.is_control()), "{shown}");
    }
    assert!(text.contains("<b>\\u{1b}[2J&"), "{text}");
    assert!(svg.contains("&lt;b&gt;\\u{1b}[2J&amp;") && svg.contains("&lt;/text&gt;&lt;script&gt;"), "{svg}");
    assert!(!svg.contains("<script") && !svg.contains("]]>") && !svg.contains('\u{ffff}'), "{svg}");
}

#[test]
fn each_filter_is_quoted_with_its_own_field_names() {
    let compiled = pattern("every a=Tick(oid > 0) -> Fill(id > 0, id = a.qty)");
    says(&compiled, "tested on the event alone: `id > 0`\n      key: `id = a.qty`");
}

#[test]
fn bounds() {
    for (text, verdict) in [
        ("a=Tick -> Fill", "Bounded: the rule fixes"),
        ("every (a=Tick -> Fill)", "Bounded: the rule fixes"),
        ("every Tick and not Fill", "Bounded: the rule fixes"),
        ("every Tick -> Fill", "UNBOUNDED:\n      partial matches at [2]"),
        ("every Tick -> Fill and not Tick", "UNBOUNDED"),
        ("every Tick -> Fill where timer:within(1 sec) -> Tick", "UNBOUNDED:\n      partial matches at [3]"),
        ("every Tick -> (Fill where timer:within(1 sec)) or Tick", "UNBOUNDED"),
        ("every Tick -> (Fill where timer:within(1 sec)) and Tick", "UNBOUNDED"),
        ("every Tick -> Fill where timer:within(null)", "UNBOUNDED"),
        ("every Tick -[-1]> Fill", "UNBOUNDED"),
        ("every (every Tick)", "UNBOUNDED:\n      copies of"),
        ("every Tick and Fill", "UNBOUNDED:\n      matches of [1] that `and` remembers"),
        ("every-distinct(a.oid) a=Tick", "UNBOUNDED:\n      keys"),
        ("a=Tick until Fill -> Fill(id = a.countOf())", "UNBOUNDED:\n      events collected"),
        ("every Tick -[7]> Fill", "at most 7 at a time"),
        ("every Tick -> Fill or timer:interval(3 sec)", "arise in 3 sec"),
        ("every Tick -> Fill and not timer:interval(3 sec)", "arise in 3 sec"),
        ("every Tick -> Fill until timer:interval(3 sec)", "arise in 3 sec"),
        ("every Tick -> [3] timer:interval(1 sec)", "arise in 3 sec"),
        ("(every Tick -> Fill) where timer:within(3 sec)", "arise in 3 sec"),
        ("(every Tick) where timer:within(3 sec) -> Fill", "arise in 3 sec"),
    ] {
        let explained = pattern(text).explain();
        assert!(explained.contains(verdict), "{text}\n{explained}");
        assert_eq!(explained.contains("UNBOUNDED"), verdict.contains("UNBOUNDED"), "{text}\n{explained}");
    }
}

#[test]
fn why_rows_take_an_nfa() {
    let eleven: Vec<String> = (0..11).map(|n| format!("V{n}")).collect();
    let definitions: Vec<String> = eleven.iter().map(|name| format!("{name} as qty > 0")).collect();
    let many = format!("pattern (A {}) define {}", eleven.join(" "), definitions.join(", "));
    for (clauses, reason) in [
        ("pattern (A B) define B as B.qty > A.qty", "the definition of `B` reads an earlier variable"),
        ("pattern (A B*) interval 1 sec define B as qty > 0", "`interval` holds"),
        ("all matches pattern (A B+ C) define C as qty > 0", "too many partial matches"),
        (&many, "it has more than 10 definitions"),
    ] {
        says(&recognize("", &format!("measures A.oid as a {clauses}")), &format!("no DFA because {reason}"));
    }
}

/// The state that each further tick adds, where the n-th has `oid` n and the same `sym`.
fn bytes_for_a_tick(compiled: &Compiled, before: i64, ticks: i64) -> u64 {
    let mut engine = Engine::builder(&compiled.program).memory(Memory::Fixed(8 << 20)).build().unwrap();
    let event_type = compiled.program.event_type("Tick").unwrap();
    let mut feed = |oids: std::ops::Range<i64>| {
        let mut batch = Batch::new(&tick());
        for oid in oids {
            let mut record = batch.add(0);
            record.set_long(0, oid);
            record.set_text(1, "IBM").unwrap();
        }
        engine.push_batch(event_type, &batch, &mut |_: Row<'_>| {}).unwrap();
        engine.counters().state_bytes
    };
    let start = feed(0..before);
    (feed(before..before + ticks) - start) / ticks as u64
}

/// The figure that stands before these words.
fn figure(compiled: &Compiled, words: &str) -> u64 {
    let text = compiled.explain();
    let before = text.split_once(words).unwrap_or_else(|| panic!("no `{words}` in\n{text}")).0;
    before.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn sizes_are_the_kernels() {
    const RUN: &str = " bytes for each partial match";
    const KEY: &str = " bytes for each key";
    const WAITER: &str = " bytes for each waiter";
    let measured = |compiled: &Compiled| bytes_for_a_tick(compiled, 4, 4);

    let packed = pattern("every a=Tick -> Tick(sym = a.sym, oid < a.oid)");
    assert_eq!(bytes_for_a_tick(&packed, 64, 64), figure(&packed, RUN));
    let spilled = figure(&packed, " under one key") as i64;
    let frames = pattern("every a=Tick -> Fill(id = 0) or timer:interval(1 sec)");
    assert_eq!(measured(&frames), figure(&frames, RUN) + figure(&frames, WAITER));
    assert_eq!(bytes_for_a_tick(&packed, spilled + 4, 4), figure(&packed, " bytes instead") + figure(&frames, WAITER));

    // A key's array starts with room for two.
    let packed = pattern("every a=Tick -> Fill(id = a.oid)");
    assert_eq!(measured(&packed), 2 * figure(&packed, RUN) + figure(&packed, KEY));
    let keyed = pattern("every a=Tick -> timer:interval(1 sec) and not Fill(id = a.oid)");
    assert_eq!(measured(&keyed), figure(&keyed, RUN) + figure(&keyed, KEY));
    let remembering = pattern("every Tick and Fill");
    assert_eq!(measured(&remembering), figure(&remembering, " bytes for each match that"));
    let distinct = pattern("every-distinct(a.oid) a=Tick");
    assert_eq!(measured(&distinct), figure(&distinct, " bytes for each key of"));

    let dfa = recognize("", "partition by oid measures A.oid as a pattern (A B) define B as qty > 0");
    assert_eq!(measured(&dfa), figure(&dfa, " bytes for each partition"));
    let nfa = recognize("", "partition by oid measures A.oid as a pattern (A B) define B as qty > A.qty");
    assert_eq!(measured(&nfa), figure(&nfa, " bytes for each partition") + figure(&nfa, RUN));
}

/// A pattern of any operators, from a xorshift generator.
fn random_pattern(state: &mut u64, depth: u32) -> String {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    let choice = if depth == 0 { *state % 2 } else { *state % 11 };
    let mut part = || format!("({})", random_pattern(state, depth - 1));
    match choice {
        0 => "Tick".to_owned(),
        1 => "Fill".to_owned(),
        2 | 3 => format!("{} -> {}", part(), part()),
        4 => format!("{} or {}", part(), part()),
        5 => format!("{} and {}", part(), part()),
        6 | 7 => format!("{} and not {}", part(), part()),
        8 => format!("every {}", part()),
        9 => format!("{} until {}", part(), part()),
        _ => format!("{} where timer:within(1 sec)", part()),
    }
}

#[test]
fn any_pattern_is_drawn_with_no_two_boxes_overlapping() {
    let mut state = 0x9e37_79b9_7f4a_7c15;
    for _ in 0..200 {
        let text = random_pattern(&mut state, 4);
        let svg = pattern(&text).explain_svg();
        let corners = |line: &str| {
            let numbers: Vec<i64> = line.split('"').filter_map(|value| value.parse().ok()).collect();
            let [x, y, width, height, _] = numbers[..] else { return None };
            Some([x, y, x + width, y + height])
        };
        let boxes: Vec<[i64; 4]> = svg.lines().filter(|line| line.starts_with("<rect")).filter_map(corners).collect();
        assert!(boxes.len() >= 3 || svg.contains("too large to draw"), "{text}");
        for (index, a) in boxes.iter().enumerate() {
            let is_apart = |b: &[i64; 4]| a[2] < b[0] || b[2] < a[0] || a[3] < b[1] || b[3] < a[1];
            assert!(a[0] >= 0 && a[1] >= 0 && boxes[..index].iter().all(is_apart), "{text}");
        }
    }
}

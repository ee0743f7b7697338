//! Errors and warnings as users see them. Every suggested fix must compile, and silence its message.
//!
//! The snapshots are in `messages/`. Run with `UPDATE_EXPECT=1` to rewrite them.

use expect_test::expect_file;
use followby_compiler::{Compiler, Diagnostics};
use followby_kernel::{Schema, Type};

/// The errors, or else the warnings, with `Tick` and `Fill` declared.
fn diagnose(source: &str) -> Diagnostics {
    let fields = [("sym", Type::Text), ("qty", Type::Int), ("price", Type::Double), ("lit", Type::Bool)];
    let compiler = Compiler::new().schema(Schema::new("Tick", fields)).schema(Schema::new("Fill", fields));
    compiler.compile(source).map_or_else(|errors| errors, |compiled| compiled.warnings)
}

fn check(snapshot: &str, sources: &[impl AsRef<str>]) {
    let mut reports = Vec::new();
    for source in sources.iter().map(AsRef::as_ref) {
        let diagnostics = diagnose(source);
        let report = diagnostics.render("rules.epl", source, false);
        assert!(!report.is_empty() && report.len() < 10_000, "{} bytes for {source}", report.len());
        if let [only] = diagnostics.iter().collect::<Vec<_>>()[..]
            && let Some(fixed) = only.apply_fix(source)
        {
            let after = diagnose(&fixed);
            assert!(!after.iter().any(|left| left.is_error() || left.message() == only.message()), "{fixed}\n{after}");
        }
        reports.push(report);
    }
    expect_file![format!("messages/{snapshot}.txt")].assert_eq(&reports.join("\n"));
}

fn patterns(patterns: &[&str]) -> Vec<String> {
    patterns.iter().map(|pattern| format!("select * from pattern [\n  {pattern}\n]")).collect()
}

#[test]
fn statement_syntax() {
    check(
        "statement_syntax",
        &[
            "select * from Tick\nselect * from Fill",
            "selct qty from Tick",
            "select qty form Tick",
            "select * from Tick wher qty > 1",
            "select * from patern [every Tick]",
            "select * from Tick -- large ones",
            "select qty, from Tick;\nselect qty from Tick where",
            "@nmae('large') select * from Tick",
            "@name(large) select * from Tick",
            "create schema Quote(int size)",
            "create schema Quote(size int bid double)",
            "create schema Quote(venue strng)",
            "select * from Tick match_recognize (mesures A.qty as qty pattern (A))",
            "select * from Tick match_recognize (measures A.qty pattern (A))",
        ],
    );
}

#[test]
fn expression_syntax() {
    check(
        "expression_syntax",
        &[
            "select * from Tick(qty == 1)",
            "select * from Tick(qty = 1&&price > 2)",
            "select * from Tick(qty = 1 || qty = 2)",
            "select * from Tick(!lit)",
            "select * from Tick(1 < qty < 3)",
            "select * from Tick(qty > 1 adn lit)",
            "select * from Tick(qty > 1_000)",
            "select * from Tick(qty > 9223372036854775808)",
            "select * from Tick(sym = 'it''s')",
            "select * from Tick(sym = 'IBM);\nselect * from Tick(sym = 'AMD');",
            "select * from Tick(sym = ‘IBM’)",
            "select * from Tick(sym = '\\u12')",
            "select * from Tick(sym = 'x' '\u{1b}[31m\u{9b}')",
            "select * from Tick where current_timestamp > 5 sec",
        ],
    );
}

#[test]
fn pattern_syntax() {
    let sources = patterns(&[
        "evry a=Tick",
        "evry (a=Tick -> Fill)",
        "every Tick as a",
        "every a=Tick → Fill",
        "every a=Tick Fill",
        "every a=Tick -> (Fill or Tick",
        "every a=Tick -> Fill within 5 sec",
        "every a=Tick -> Fill where within(5 sec)",
        "every a=Tick -> Fill where timer:witin(5 sec)",
        "every a=Tick -> Fill where timer:within(5 ms)",
        "every a=Tick -> Fill where timer:within(1 min 30)",
        "every a=Tick -> Fill where qty > 1",
        "every a=Tick -> timer:within(1 sec)",
        "every [1:3] a=Tick until Fill",
        "every-distinct(1 sec) a=Tick",
    ]);
    check("pattern_syntax", &sources);
}

#[test]
fn values() {
    let party = "create schema Party(name string);\n";
    let deal = format!("{party}create schema Deal(who Party, sizes int[], tags Map);\n");
    let halt = "create schema Halt(opened long, closed long) starttimestamp opened endtimestamp closed;\n";
    check(
        "values",
        &[
            "select sym regexp '(a)\\\\1' from Tick",
            "select sym regexp 'a(?=b)' from Tick",
            "select sym regexp 'a++' from Tick",
            "select sym regexp sym from Tick",
            "select sym regexp '[a' from Tick",
            "select sym regexp '.*a.{20}' from Tick",
            "select sym.lenght() from Tick",
            "select sym.substring('a') from Tick",
            "select sym.replace('a') from Tick",
            "select qty.length() from Tick",
            "select cast(lit, int) from Tick",
            "select hypot(price, qty) from Tick",
            &format!("{party}create schema Deal(who Prty)"),
            &format!("{party}create schema Deal(name int) inherits Party"),
            &format!("{party}create schema Deal() inherits Party, Tick"),
            &format!("{deal}select who.nmae from Deal"),
            &format!("{deal}select sizes + 1 from Deal"),
            &format!("{deal}select tags('n') + 1 from Deal"),
            &format!("{deal}insert into Deal select 1 as who from Tick"),
            "create schema Halt(opened int) starttimestamp opened",
            "create schema Halt(closed long) endtimestamp closed",
            &format!("{halt}select * from pattern [a=Tick -> b=Halt(b.after(a))]"),
            &format!("{halt}select * from pattern [a=Halt -> b=Halt(b.meets(a, 1 sec, 2 sec))]"),
        ],
    );
}

#[test]
fn unsupported() {
    check(
        "unsupported",
        &[
            "select * from Tick#expr(current_count < 3)",
            "select window(qty) from Tick.win:length(5)",
            "select (select sym, qty from Fill#lastevent) from Tick",
            "select sym from Tick group by sym, rollup(qty)",
            "select sym from Tick output when count_insert > 5",
            "create context Open start @now end after 1 hour",
            "create window Recent#keepall as Tick;\nselect Recent.countOf() from Fill",
            "create schema Quote(bid float)",
            "create schema Quote(last Tick, sizes int[][])",
            "@Priority(1) select * from Tick",
            "@Hint('iterate_only') select * from Tick",
            "select Double.toHexString(price) from Tick",
            "select a.where(x => x.lit) from pattern [every [2] a=Tick]",
            "select Float.MAX_VALUE from Tick",
            "select p from pattern [every a=Tick] as p",
            "select * from Tick match_recognize (measures sum(A.qty, A.lit) as qty pattern (A+))",
            "select * from pattern [every Tick@consume]",
            "select * from pattern [every timer:schedule(iso: 'R/PT1M')]",
            "select * from pattern [every timer:interval(1 month)]",
        ],
    );
}

#[test]
fn queries() {
    check(
        "queries",
        &[
            "select * from Tick#lenght(5)",
            "select * from Tick#length(5, 6)",
            "select * from Tick#length(0)",
            "select * from Tick#length(qty)",
            "select * from Tick#time_batch(1 sec, 'EAGER')",
            "select * from Tick#length_batch(2)#time_batch(1 sec)",
            "select * from Tick where count(*) > 1",
            "select sum(sym) from Tick",
            "select prev(1, qty) from Tick",
            "select * from Tick output every 5",
            "select * from Tick output last when terminated",
            "select * from Tick a, Fill#lastevent b",
            "select qty from Tick#lastevent a, Fill#lastevent b",
            "select * from Tick#lastevent a, Fill#lastevent a",
            "select * from Tick#lastevent a unidirectional, Fill#lastevent b",
            "select (select qty from Fill) from Tick",
            "select (select qty + sum(qty) from Fill#keepall) from Tick",
        ],
    );
}

#[test]
fn stores_and_contexts() {
    let table = "create table Limits(sym string primary key, most int);\n";
    let context = "create context PerSym partition by sym from Tick;\n";
    check(
        "stores_and_contexts",
        &[
            "create window Recent as Tick",
            "create window Recent#keepall as Tick;\nselect * from Recent#length(1)",
            "on Tick delete from Fill",
            &format!("{table}select * from Limits"),
            &format!("{table}on Tick update Limits set mots = qty"),
            &format!("{table}create index ByMost on Limits(mots)"),
            &format!("{context}context PerSim select * from Tick"),
            &format!("{context}context PerSym select context.key2 from Tick"),
            "create context PerSym partition by sym from Tick, qty from Fill",
        ],
    );
}

#[test]
fn annotations() {
    let quote = "create schema Quote(sent long) starttimestamp sent";
    check(
        "annotations",
        &[
            "@throttle(sym) select * from Tick",
            "@throttle(sym, 0 sec) select * from Tick",
            "@throttle(1 sec) @throttle(sym, 1 min) select * from Tick",
            "@expires(1 sec) select * from Tick",
            "@late(1 sec) create schema Quote(sent long)",
            &format!("@expires(0 sec) {quote}"),
            &format!("@late(1 sec) {quote};\n@late(2 sec) create schema Slow() inherits Quote"),
            "@cap(64, drop_oldest) select * from Tick#keepall",
            "@cap(64 KB, drop) select * from Tick#keepall",
        ],
    );
}

#[test]
fn names() {
    check(
        "names",
        &[
            "select * from Tik",
            "select * from pattern [\n  every a=Tick -> b=Tick(prise > a.price)]",
            "select a.prise from pattern [every a=Tick]",
            "select buy.qty from pattern [every bye=Tick]",
            "select * from pattern [every a=Tick(qty > b.qty) -> b=Fill]",
            "select * from pattern [every a=Tick -> a=Fill]",
            "select coalesec(qty, 0) from Tick",
            "create schema Quote(bid double, bid double)",
            "on Tick set limit_price = price",
            "select * from Tick match_recognize (measures A.qty as qty pattern (A) define B as B.lit)",
        ],
    );
}

#[test]
fn types() {
    check(
        "types",
        &[
            "select * from Tick(sym = 1)",
            "select * from Tick(qty)",
            "select sym + 1 from Tick",
            "select * from Tick(qty like '1%')",
            "select case when lit then 1 else 'none' end from Tick",
            "select a.qty from pattern [every [2] a=Tick]",
            "select * from pattern [every timer:interval('soon')]",
            "insert into Fill select sym as qty from Tick",
            "create constant variable int size = 1;\non Tick set size = qty",
        ],
    );
}

#[test]
fn calendar() {
    let sources = patterns(&[
        "every timer:at(0, 9, *, *)",
        "every timer:at(0, 24, *, *, *)",
        "every timer:at(0, 9, *, *, 7)",
        "every timer:at(0, 22:2, *, *, *)",
        "every timer:at(*/0, *, *, *, *)",
        "every timer:at(0, 9, 30, 2, *)",
        "every timer:at(0, 9, last, *, 5)",
        "every timer:at(0, 9, 5 last, *, *)",
        "every timer:at(0, 9, *, *, *, 'UTC')",
        "every timer:at(0, 9, *, *, *, 0, 'America/NewYork')",
    ]);
    check("calendar", &sources);
}

#[test]
fn limits() {
    check(
        "limits",
        &[
            format!("select {}qty{} from Tick", "(".repeat(100_000), ")".repeat(100_000)),
            format!("select qty{} from Tick", " + 1".repeat(1000)),
            format!("select * from pattern [Tick{}]", "\n  -> Tick".repeat(4096)),
            "select * from pattern [[1000000000] Tick]".to_owned(),
            "select * from pattern [every timer:interval(0)]".to_owned(),
            format!("select {} from Tick", "x".repeat(200_000)),
            "select;\n".repeat(10_000),
        ],
    );
}

#[test]
fn warnings() {
    let sources = patterns(&[
        "a=Tick -> Fill(sym = a.sym) where timer:within(5 sec)",
        "Tick and Fill",
        "(every a=Tick -> [2] Fill) where timer:within(5 sec)",
        "(every a=Tick) where timer:within(5 sec) or Fill",
        "every a=Tick -> not Fill(sym = a.sym)",
        "every a=Tick -> not Fill(sym = a.sym) where timer:within(5 sec)",
        "every a=Tick -> not Tick -> Fill where timer:within(5 sec)",
        "every a=Tick -> b=Fill(sym = a.sym) -> Fill(qty > b.qty) or Tick",
        "every a=Tick -> every Fill",
        "every (every a=Tick -> Fill where timer:within(5 sec))",
        "every a=Tick -> Fill(price = a.price + 0.01) where timer:within(5 sec)",
        "every Tick(sym like 'IBM\\_N')",
    ]);
    assert!(sources.iter().all(|source| diagnose(source).iter().all(|warning| !warning.is_error())));
    check("warnings", &sources);
}

#[test]
fn idiomatic_rules_are_quiet() {
    for source in patterns(&[
        "every a=Tick -> Fill(sym = a.sym, price > a.price + 0.01) where timer:within(5 sec)",
        "every a=Tick -> (Fill(qty = a.qty + 1) -> Fill(price = a.price)) where timer:within(5 sec)",
        "every a=Tick -> (timer:interval(1 sec) and not Fill(sym = a.sym))",
        "every a=Tick -> (Fill(sym = a.sym) and not Tick(sym = a.sym))",
        "every a=Tick -> (Fill or timer:interval(1 sec))",
        "every a=Tick -> (every Fill) where timer:within(5 sec)",
        "every a=Tick -> [1:] Fill until timer:interval(1 sec)",
        "every a=Tick -> Tick(sym = a.sym)",
        "every a=Tick -[100]> Fill(price - a.price = 0)",
        "every (a=Tick -> Fill)",
        "Tick -> every Fill(sym like 'IBM\\\\_N')",
        "timer:interval(1 sec)",
    ]) {
        assert_eq!(diagnose(&source).render("rules.epl", &source, false), "");
    }
}

#[test]
fn warnings_know_the_sources_and_the_context_of_a_query() {
    const DECLARATIONS: &str = "create schema A(k string, x long); create schema B(k string, x double, y double);
        create table T(k string primary key, y double); create context Open partition by k from A;
        create context Brief partition by k from A terminated after 1 min;";
    for (statement, warning) in [
        ("select * from A#length(2) as a, B#length(2) as b where a.x * 2 = 4", ""),
        ("select * from B#length(2), A#length(2) where A.x * 2 = 4", ""),
        ("select * from B where exists (select * from A#length(2) where x * 2 = 4)", ""),
        ("context Open select * from pattern [a=A -> b=A(x > a.x)]", ""),
        ("context Open select * from pattern [(every a=A) where timer:within(1 sec)]", ""),
        ("context Brief select * from pattern [every a=A -> b=A(x > a.x)]", ""),
        ("@cap(16 KB, drop_oldest) select * from pattern [every a=A -> b=A(x > a.x)]", ""),
        ("context Open select * from pattern [every a=A -> b=A(x > a.x)]", "without bound"),
        ("select count(*) from pattern [a=A -> B]#length(2)", "no `every`"),
        ("select * from B#length(2) as b, A#length(2) as a where b.x * 2 = 4", "rounding"),
        ("select * from B#length(2) as b join A#length(2) as a on y * 2 = a.x", "rounding"),
        ("select * from A where exists (select * from B#length(2) where x * 2 = 4)", "rounding"),
        ("select k, count(*) from B#length(2) having y * 2 = 4", "rounding"),
        ("on A as a delete from T as t where t.y * 2 = a.x", "rounding"),
    ] {
        let source = format!("{DECLARATIONS} {statement}");
        let text = diagnose(&source).render("rules.epl", &source, false);
        assert!(text.contains(warning) && text.is_empty() == warning.is_empty(), "{statement}\n{text}");
        assert!(diagnose(&source).iter().all(|it| !it.is_error()), "{text}");
    }
}

#[test]
fn causes() {
    check(
        "causes",
        &[
            "create schema Ack(qty int) caused by Tick",
            "create schema Ack(qty int) caused Tick on qty",
            "create schema Ack(qty int) caused by Tik on qty",
            "create schema Ack(qty int) caused by Tick on qty = qt",
            "create schema Ack(qty int) caused by Tick on qty = sym",
            "create schema Ack(qty int[]) caused by Tick on qty",
            "create schema Ack(qty int) caused by Tick(qty > current_timestamp) on qty",
            "select * from pattern [a=Tick => (a=Tick -> Fill)]",
            "select * from pattern [[2] a=Tick -> b=Fill(a.causes(b))]",
            "select * from pattern [a=Tick -> b=Fill(b.causedby(a))]",
            "select * from pattern [a=Tick -> b=Fill(a.causes(b.qty))]",
            "create schema Pair(t Tick); select * from Pair p where p.t.causes(p)",
        ],
    );
}

#[test]
fn processes() {
    let in_process = |body: &str| format!("create process P in (Tick) out (Fill);\n  {body};\nend process;");
    let connected = |connector: &str| {
        format!(
            "create process P out (Fill); end process;\ncreate process Q in (Fill); end process;\ncreate connector {connector};"
        )
    };
    check(
        "processes",
        &[
            "create process P in (Tick);\nselect * from Tick".to_owned(),
            "create process P; end process;\nend process;".to_owned(),
            "create process P; end process;\ncreate process P; end process;".to_owned(),
            "create process P in (Tik); end process;".to_owned(),
            "create process P in Tick; end process;".to_owned(),
            "create process P in (Tick) out (Tick); end process;".to_owned(),
            "@name('p') create process P; end process;".to_owned(),
            "create process P out (Fill);\n  select * from Tick;\nend process;".to_owned(),
            in_process("insert into Tick select * from Tick"),
            in_process("insert into Fill after select * from Tick"),
            in_process("insert into Fill after message.qt sec select * from Tick"),
            in_process("insert into Fill after 1 sec select sym, prise from Tick"),
            in_process("insert into Fill select * from Tick(qty == 1)"),
            in_process("create variable int qty = 0"),
            in_process("create variable int seen = 0")
                + "\ncreate process Q in (Tick);\n  select P.seen from Tick;\nend process;",
            in_process("create variable int seen = 0") + "\nselect P.sen from Tick",
            connected("from P to R (Fill)"),
            connected("from Q to P (Fill)"),
            connected("from P to Q (Fill(size > 0))"),
            connected("from P to Q (Fill) after"),
            connected("from P to Q (Fill) in 1 sec"),
        ],
    );
}

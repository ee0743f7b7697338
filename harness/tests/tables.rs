//! Tables, named windows and remove streams, from the command line and through `Engine::load`.

use std::fs;
use std::process::Command;

use followby_kernel::{Batch, Engine, Program, Row, RunError};
use serde_json::{Value, json};
use tempfile::TempDir;

const DECLARATIONS: &str = "create schema Order(sym string, qty long);
    create table Limits(sym string primary key, most long);\n";
const OVER: &str = "@name('over') select o.sym as sym from Order as o, Limits as l
    where o.sym = l.sym and o.qty > l.most;\n";
const ORDERS: &str = "time,sym,qty\n1,IBM,50\n2,IBM,500\n3,A LONG SYMBOL,7\n4,SUN,900\n";
const LIMITS: &str = "most,note,sym\n100,,IBM\n\n5,\"thin, so low\",A LONG SYMBOL\n";

/// A folder with `rules.epl`, `orders.csv` and `limits.csv` in it.
struct Folder(TempDir);

struct Done {
    rows: Vec<Value>,
    err: String,
}

impl Done {
    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.err.contains(text), "expected {text:?} in {:?}", self.err);
        self
    }

    fn column(&self, name: &str) -> Value {
        self.rows.iter().map(|row| row[name].clone()).collect()
    }
}

impl Folder {
    fn new(statements: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("rules.epl", &format!("{DECLARATIONS}{statements}"));
        folder.write("orders.csv", ORDERS);
        folder.write("limits.csv", LIMITS);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    #[track_caller]
    fn run(&self, args: &str, status: i32) -> Done {
        let mut command = Command::new(env!("CARGO_BIN_EXE_followby"));
        command.args(args.split_whitespace()).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        let output = command.output().unwrap();
        let err = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{args}\n{err}");
        let lines = str::from_utf8(&output.stdout).unwrap().lines();
        Done { rows: lines.map(|line| serde_json::from_str(line).unwrap()).collect(), err }
    }
}

#[test]
fn a_table_is_filled_before_the_first_event() {
    let folder = Folder::new(OVER);
    assert_eq!(folder.run("run rules.epl orders.csv", 0).column("sym"), json!([]));
    folder.run("compile rules.epl -o rules.image", 0);
    for args in ["rules.epl", "rules.image", "rules.epl --batch 1", "rules.epl --only over"] {
        let done = folder.run(&format!("run {args} orders.csv --load Limits=limits.csv"), 0);
        assert_eq!(done.column("sym"), json!(["IBM", "A LONG SYMBOL"]));
        done.says("4 events").says("0 late");
    }
    folder.write("more.jsonl", "{\"sym\":\"SUN\",\"most\":1}\n{\"sym\":\"X\"}\n{\"@type\":\"Limits\",\"sym\":\"Y\"}\n");
    folder.write("empty.csv", "");
    let loads = "--load Limits=limits.csv --load Limits=more.jsonl --load Limits=empty.csv";
    let done = folder.run(&format!("run rules.epl orders.csv {loads}"), 0);
    assert_eq!(done.column("@time"), json!([2, 3, 4]));
    let done = folder.run(&format!("bench rules.epl orders.csv --json {loads}"), 0);
    assert_eq!([done.column("events"), done.column("rows")], [json!([4]), json!([3])]);
}

#[test]
fn loaded_rows_reach_indexes_and_summaries_and_can_change() {
    let folder = Folder::new(
        "create table Banned(sym string primary key);
        @name('q') select (select count(*) from Limits where most < o.qty) as under, (select sum(most) from Limits) as total,
            exists (select * from Banned where sym = o.sym) as banned from Order as o;
        on Order(qty = 500) as o delete from Limits where Limits.sym = o.sym;",
    );
    folder.write("banned.csv", "sym\nSUN\n");
    let done = folder.run("run rules.epl orders.csv --load Limits=limits.csv --load Banned=banned.csv", 0);
    assert_eq!(done.column("under"), json!([1, 2, 1, 1]));
    assert_eq!(done.column("total"), json!([105, 105, 5, 5]));
    assert_eq!(done.column("banned"), json!([false, false, false, true]));
}

#[test]
fn loading_starts_no_clock() {
    let folder = Folder::new("@name('t') select Limits['IBM'].most as most from pattern [timer:interval(2 nsec)];");
    let done = folder.run("run rules.epl orders.csv --type Order --load Limits=limits.csv", 0);
    assert_eq!(done.rows, [json!({"@rule": "t", "@time": 3, "most": 100})]);
}

#[test]
fn bad_reference_data_is_named_with_its_line() {
    let folder = Folder::new(OVER);
    let many: String = (0..5000).map(|n| format!("S{n},1\n")).collect();
    for (text, message) in [
        ("sym,most\nA,1\n\nB,2\nA,3\n", "line 5: the table `Limits` already has a row with this primary key\n"),
        (&format!("sym,most\n{many}S7,2\n"), "line 5002: the table `Limits` already has"),
        ("{\"sym\":\"A\"}\n{\"sym\":\"A\"}\n", "line 2: the table `Limits` already has"),
        ("sym,max\n", "line 1: the header has no column for `most` of `Limits`, only `sym`, `max`"),
        ("IBM,100\n", "line 1: the header has no column for `sym`, `most`"),
        ("sym,most\nA,1\nB,lots\n", "line 3: field `most`: `lots`"),
        ("sym,most\nA\n", "line 2: the header names 2 columns, but this row has 1"),
        ("{\"sym\":\"A\",\"most\":\"x\"}\n", "line 1: field `most`"),
        ("{\"@type\":\"Order\",\"sym\":\"A\"}\n", "line 1: `@type` is not `Limits`"),
    ] {
        folder.write("bad", text);
        let done = folder.run("run rules.epl orders.csv --load Limits=bad", 3);
        assert!(done.says(&format!("bad, {message}")).rows.is_empty());
    }
    folder.run("run rules.epl orders.csv --load Limits=limits.csv --load Limits=limits.csv", 3).says("line 2");
    folder.run("run rules.epl orders.csv --load Limits=none.csv", 3).says("none.csv: cannot open it");
    folder.write("many.csv", &format!("sym,most\n{many}"));
    folder.run("run rules.epl orders.csv --load Limits=many.csv --memory 256K", 4).says("many.csv, line ");
}

#[test]
fn only_a_table_can_be_loaded() {
    let folder = Folder::new("create window Recent#time(1 sec) as Order;");
    let refusal = |load: &str| folder.run(&format!("run rules.epl orders.csv --load {load}"), 2);
    refusal("Limit=limits.csv").says("there is no table `Limit`; the choices are `Limits`");
    refusal("Recent=limits.csv").says("`Recent` is a stream or a named window, not a table");
    refusal("Order=limits.csv").says("not a table");
    refusal("limits.csv").says("expected a table, `=` and a file");
    folder.run("run rules.epl - --load Limits=-", 2).says("only once");
}

#[test]
fn input_events_go_into_tables_and_named_windows() {
    let folder = Folder::new(&format!(
        "{OVER} create window Recent#length(2) as Order; @name('held') select sum(qty) as qty from Recent;"
    ));
    folder.write(
        "changes.jsonl",
        r#"{"@type":"Limits","@time":2,"sym":"IBM","most":10}
           {"@type":"Limits","@time":2,"sym":"IBM","most":1000}
           {"@type":"Recent","@time":5,"sym":"IBM","qty":8}"#,
    );
    let done = folder.run("run rules.epl changes.jsonl orders.csv", 0);
    assert_eq!(
        done.rows,
        [json!({"@rule": "over", "@time": 2, "sym": "IBM"}), json!({"@rule": "held", "@time": 5, "qty": 8})]
    );
    done.says("7 events").says("0 of unused types").says("the table `Limits` lost 1 of the rows");
}

#[test]
fn a_duplicate_key_shows_in_the_summary_whichever_rules_print() {
    let folder = Folder::new(&format!("insert into Limits select sym, qty as most from Order; {OVER}"));
    for choice in ["", "--only over"] {
        let done = folder.run(&format!("run rules.epl orders.csv {choice}"), 0);
        done.says("warning: the table `Limits` lost 1 of the rows given to it: it already had their primary keys\n");
        assert_eq!(done.column("@time"), json!([2]));
    }
}

#[test]
fn a_row_that_leaves_says_so_unless_only_such_rows_are_selected() {
    let folder = Folder::new(
        "@name('both') select irstream qty from Order#length(3); @name('old') select rstream qty from Order#length(3);",
    );
    assert_eq!(
        folder.run("run rules.epl orders.csv", 0).rows[3..],
        [
            json!({"@rule": "both", "@time": 4, "qty": 900}),
            json!({"@rule": "both", "@time": 4, "@removed": true, "qty": 50}),
            json!({"@rule": "old", "@time": 4, "qty": 50}),
        ]
    );
}

#[test]
fn a_statement_is_one_rule_however_many_sources_it_has() {
    let folder = Folder::new(
        "@name('pairs') select a.qty as qty from Order#keepall as a, Order#keepall as b where a.qty > b.qty;
        @never @name('large') select sum(qty) as qty from Order#length(2) having sum(qty) > 900;",
    );
    folder.run("check rules.epl", 0).says("3 rules");
    folder.run("run rules.epl orders.csv", 1).says("  pairs  6 rows\n  large  1 violation\n");
    assert_eq!(folder.run("run rules.epl orders.csv --only large", 1).column("qty"), json!([907]));
    assert_eq!(folder.run("run rules.epl orders.csv --skip large", 0).rows.len(), 6);
    folder.run("run rules.epl orders.csv --only x", 2).says("the choices are `stmt-1`, `pairs`, `large`\n");
    assert_eq!(folder.run("bench rules.epl orders.csv --json", 0).column("rows"), json!([7]));
}

/// Records of a symbol and a number, as both `Order` and `Limits` have.
fn batch(program: &Program, name: &str, rows: &[(&str, i64)]) -> Batch {
    let mut batch = Batch::new(program.schema(program.event_type(name).unwrap()));
    for &(sym, number) in rows {
        let mut record = batch.add(7);
        record.set_text(0, sym).unwrap();
        record.set_long(1, number);
    }
    batch
}

#[test]
fn an_engine_loads_before_it_starts_and_while_it_runs() {
    let rules = format!("{DECLARATIONS} @name('n') select (select count(*) from Limits where most > 0) from Order;");
    let program = followby_compiler::compile(&rules).unwrap().program;
    let [order, limits] = ["Order", "Limits"].map(|name| program.event_type(name).unwrap());
    assert_eq!([order, limits].map(|ty| program.table_rule(ty)), [None, Some(0)]);
    let count = |engine: &mut Engine| {
        let mut counts = Vec::new();
        let mut sink = |row: Row<'_>| counts.extend(row.values().map(|value| format!("{value:?}")));
        engine.push(order, &batch(&program, "Order", &[("A", 1)]), &mut sink).unwrap();
        counts.concat()
    };

    let mut engine = Engine::builder(&program).build().unwrap();
    assert_eq!(engine.load(order, &batch(&program, "Order", &[("A", 1)])), Err(RunError::UnknownType));
    engine.load(limits, &batch(&program, "Limits", &[("A", 1), ("B", 1), ("A", 2)])).unwrap();
    assert_eq!((engine.clock(), engine.events(), engine.rule_counters(0).lost), (None, 0, 1));
    let (restored, _) = Engine::builder(&program).restore(&engine.snapshot()).unwrap();
    for mut engine in [engine, restored] {
        assert_eq!(count(&mut engine), "Long(2)");
        engine.load(limits, &batch(&program, "Limits", &[("A LONG SYMBOL", 1)])).unwrap();
        assert_eq!((count(&mut engine), engine.clock()), ("Long(3)".to_owned(), Some(7)));
    }
}

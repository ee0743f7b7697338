//! The command, as a user or a script runs it.

#[cfg(unix)]
#[path = "cli/recovery/mod.rs"]
mod recovery;
#[path = "cli/why.rs"]
mod why;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const SCHEMA: &str = "create schema Tick(sym string, price double);\n";
const RISE: &str = "@name('rise') select a.sym as sym, b.price - a.price as gain
    from pattern [every a=Tick -> b=Tick(sym = a.sym, price > a.price) where timer:within(5 sec)];";
const TICKS: &str = "time,sym,price\n1,IBM,70\n2,SUN,3\n3,IBM,71\n4,SUN,3.5\n";
const ROWS: &str = r#"{"@rule":"rise","@time":3,"sym":"IBM","gain":1.0}
{"@rule":"rise","@time":4,"sym":"SUN","gain":0.5}
"#;

/// A folder with `rules.epl` and `ticks.csv` in it.
struct Folder(TempDir);

struct Done {
    out: String,
    err: String,
}

impl Done {
    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.err.contains(text), "expected {text:?} in {:?}", self.err);
        self
    }
}

impl Folder {
    fn new(statements: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("rules.epl", format!("{SCHEMA}{statements}"));
        folder.write("ticks.csv", TICKS);
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_followby"));
        command.args(args.split_whitespace()).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    fn run(&self, args: &str, status: i32) -> Done {
        let output = self.command(args).output().unwrap();
        let done =
            Done { out: String::from_utf8(output.stdout).unwrap(), err: String::from_utf8(output.stderr).unwrap() };
        assert_eq!(output.status.code(), Some(status), "followby {args}: {}", done.err);
        done
    }
}

#[test]
fn run_prints_rows_and_a_summary_whatever_the_engine_options() {
    let folder = Folder::new(RISE);
    for options in ["", "--batch 1", "--batch 3", "--isa scalar", "--memory 64M", "--threads 1"] {
        let done = folder.run(&format!("run rules.epl ticks.csv {options}"), 0);
        assert_eq!(done.says("4 events in").says("0 late, 0 of unused types").says("rise  2 rows").out, ROWS);
    }
    assert_eq!(folder.run("run rules.epl ticks.csv --threads 2", 0).says("2 threads").out, ROWS);
}

#[test]
fn events_are_objects_and_lists_are_arrays() {
    let folder = Folder::new("@name('q') select a, b from pattern [a=Tick -> [2] b=Tick];");
    assert_eq!(
        folder.run("run rules.epl ticks.csv", 0).out.trim_end(),
        r#"{"@rule":"q","@time":3,"a":{"sym":"IBM","price":70.0},"b":[{"sym":"SUN","price":3.0},{"sym":"IBM","price":71.0}]}"#
    );
}

#[test]
fn a_violation_is_status_1() {
    let never = |limit: u32| Folder::new(&format!("@never @name('dear') select sym from Tick(price > {limit});"));
    assert_eq!(never(70).run("run rules.epl ticks.csv", 1).says("1 violation").out.lines().count(), 1);
    never(100).run("run rules.epl ticks.csv", 0).says("0 violations");
}

fn rules_of(done: &Done) -> Vec<String> {
    done.out
        .lines()
        .map(|row| serde_json::from_str::<Value>(row).unwrap()["@rule"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn only_and_skip_choose_rules_and_keep_those_that_feed_them() {
    let folder = Folder::new(
        "@name('feeder') insert into Dear select sym from Tick(price > 70);
         @name('fed') select sym from Dear;
         @name('cheap') @never select sym from Tick(price = 3);",
    );
    for (options, status, rules) in [
        ("", 1, &["cheap", "feeder", "fed"][..]),
        ("--only fed", 0, &["fed"]),
        ("--only fed,cheap", 1, &["cheap", "fed"]),
        ("--skip cheap", 0, &["feeder", "fed"]),
        ("--skip feeder --skip cheap", 0, &["fed"]),
        ("--only fed,cheap --skip cheap", 0, &["fed"]),
    ] {
        assert_eq!(rules_of(&folder.run(&format!("run rules.epl ticks.csv {options}"), status)), rules, "{options}");
    }
    folder.run("run rules.epl ticks.csv --only feder", 2).says("--only: there is no rule `feder`").says("`feeder`");
    folder.run("bench rules.epl ticks.csv --skip feder", 2).says("--skip: there is no rule `feder`");
}

#[test]
fn set_gives_a_variable_its_first_value() {
    let folder = Folder::new(
        "create variable double least = 0; create variable string wanted = 'IBM'; create constant variable int one = 1;
         @name('q') select price from Tick(price > least, sym = wanted);",
    );
    let rows = |options: &str| folder.run(&format!("run rules.epl ticks.csv {options}"), 0).out.lines().count();
    assert_eq!(["", "--set least=70", "--set least=3.25 --set wanted=SUN", "--set least=null"].map(rows), [2, 1, 1, 0]);
    for (options, text) in [("least=high", "`double`"), ("one=2", "other than a constant"), ("least", "`=`")] {
        folder.run(&format!("run rules.epl ticks.csv --set {options}"), 2).says(text);
    }
}

#[test]
fn bad_rules_are_status_2() {
    let folder = Folder::new("select prise from Tick;");
    for args in ["check rules.epl", "run rules.epl ticks.csv", "explain rules.epl", "compile rules.epl -o image"] {
        assert_eq!(folder.run(args, 2).says("rules.epl:2:8").says("prise").out, "");
    }
    folder.write("latin.epl", b"\n// caf\xe9");
    folder.run("check latin.epl", 2).says("latin.epl, line 2: rules must be UTF-8");
    folder.run("check missing.epl", 2).says("missing.epl: cannot read the rules");
}

#[test]
fn bad_usage_is_status_2() {
    let folder = Folder::new(RISE);
    for (options, text) in [
        ("--batch 0", "--batch"),
        ("--isa neon", "scalar, avx2 or avx512"),
        ("--memory lots", "such as 256M"),
        ("--zone Mars/Olympus", "IANA time zone"),
        ("--date 21/06/2012", "such as 2012-06-21"),
        ("--time-unit days", "s, ms, us and ns"),
        ("--type Trade", "--type `Trade` is not one of the rules' types"),
        ("- -", "can be read only once"),
    ] {
        folder.run(&format!("run rules.epl ticks.csv {options}"), 2).says(text);
    }
    folder.run("run rules.epl", 2).says("<INPUT>");
    folder.run("compile rules.epl -o ./rules.epl", 2).says("would overwrite the rules");
}

#[test]
fn bad_input_is_status_3_after_the_rows_before_it() {
    let folder = Folder::new(RISE);
    folder.write("bad.csv", format!("{TICKS}5,IBM,high\n6,IBM,99\n"));
    assert_eq!(folder.run("run rules.epl bad.csv", 3).says("bad.csv, line 6: field `price`").out, ROWS);
    folder.run("bench rules.epl bad.csv", 3).says("bad.csv, line 6");
    folder.run("run rules.epl missing.csv", 3).says("missing.csv: cannot open it");
    folder.run("run rules.epl .", 3).says("this is a folder");
}

#[test]
fn a_limit_is_status_4() {
    let folder = Folder::new(
        "@name('runaway') select a.sym as sym from pattern [every a=Tick -> every b=Tick -> every c=Tick(price > a.price + b.price)];",
    );
    folder.write("many.csv", format!("time,sym,price\n{}", "1,IBM,1\n".repeat(5000)));
    folder.run("run rules.epl many.csv --memory 4M", 4).says("runaway").says("memory");
}

#[test]
fn an_image_stands_in_for_its_rules() {
    let folder = Folder::new(RISE);
    folder.run("compile rules.epl -o rules.image", 0);
    assert_eq!(folder.run("run rules.image ticks.csv", 0).out, ROWS);
    folder.run("check rules.image", 0).says("1 rule, no errors");
    let explained = folder.run("explain rules.epl", 0).out;
    assert!(explained.contains("rise"), "{explained}");
    assert_eq!(folder.run("explain rules.image", 0).out, explained);
    assert!(folder.run("explain rules.epl --svg", 0).out.contains("<svg"));
    let image = folder.read("rules.image");
    folder.write("cut.image", &image[..image.len() - 9]);
    folder.run("run cut.image ticks.csv", 2).says("cut.image");
}

#[test]
fn an_image_says_that_it_keeps_its_zone() {
    let folder = Folder::new("select * from pattern [every timer:at(30, 9, *, *, *)];");
    folder.run("compile rules.epl -o rules.image --zone Asia/Tokyo", 0);
    folder.run("run rules.image ticks.csv --zone Europe/London", 0).says("--zone does not move");
    assert!(!folder.run("run rules.image ticks.csv --zone Asia/Tokyo", 0).err.contains("--zone"));
}

#[test]
fn rows_come_while_standard_input_is_still_open() {
    let folder = Folder::new(RISE);
    let mut child = folder.command("run rules.epl -").stdin(Stdio::piped()).spawn().unwrap();
    let (mut input, mut rows) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (text, row) in ["time,sym,price\n1,IBM,70\n2,SUN,3\n3,IBM,71\n4,SU", "N,3.5\n"].into_iter().zip(ROWS.lines()) {
        input.write_all(text.as_bytes()).unwrap();
        assert_eq!(rows.next().unwrap().unwrap(), row);
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = Folder::new("@name('all') select sym from Tick;");
    folder.write("many.csv", format!("time,sym,price\n{}", "1,IBM,1\n".repeat(100_000)));
    let mut child = folder.command("run rules.epl many.csv").spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let folder = Folder::new(RISE);
    let output =
        folder.command("run rules.epl ticks.csv").stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the rows"));
}

#[test]
fn bench_counts_one_pass_and_gives_every_figure() {
    let folder = Folder::new(RISE);
    let report: Value = serde_json::from_str(&folder.run("bench rules.epl ticks.csv --json", 0).out).unwrap();
    assert_eq!((&report["events"], &report["rows"]), (&json!(4), &json!(2)));
    for key in [
        "events_per_second",
        "single_events_per_second",
        "p50_ns",
        "p99_ns",
        "p9999_ns",
        "max_ns",
        "compile_seconds",
        "state_bytes",
    ] {
        assert!(report[key].is_number(), "{key} in {report}");
    }
    assert!(folder.run("bench rules.epl ticks.csv", 0).out.contains("one at a time"));
    let shared: Value =
        serde_json::from_str(&folder.run("bench rules.epl ticks.csv --json --threads 2", 0).out).unwrap();
    assert_eq!((&shared["rows"], &shared["threads"]), (&json!(2), &json!(2)));
}

#[test]
fn bench_on_a_schedule_counts_the_wait_and_draws_both_curves() {
    let folder = Folder::new(RISE);
    folder.write("a<b.epl", folder.read("rules.epl"));
    folder.write("many.csv", (0..5000).fold("time,sym,price\n".to_owned(), |text, n| text + &format!("{n},IBM,{n}\n")));
    // At this rate all are due at once, so the middle one waits for thousands of others.
    let done = folder.run("bench a<b.epl many.csv --json --rate 1e12 --svg curve.svg", 0);
    let report: Value = serde_json::from_str(&done.says("fell behind").out).unwrap();
    assert!(report["p50_ns"].as_u64().unwrap() > 20 * report["kernel_p50_ns"].as_u64().unwrap(), "{report}");
    let drawing = String::from_utf8(folder.read("curve.svg")).unwrap();
    assert!(drawing.matches("<polyline").count() == 2 && drawing.contains("a&lt;b.epl"), "{drawing}");
    folder.run("bench rules.epl ticks.csv --svg ticks.csv", 2).says("would overwrite");
}

#[test]
fn the_demo_finds_exactly_the_planted_incidents() {
    let folder = Folder::new("");
    for events in [1000, 400_000] {
        let demo = folder.run(&format!("demo --events {events} --keep day"), 0);
        let found = demo.says("with 9 incidents planted").out.lines().map(|line| {
            let row: Value = serde_json::from_str(line).unwrap();
            let minute = row["@time"].as_i64().unwrap() / 60_000_000_000;
            format!(
                "{}:{:02} {} {}",
                minute / 60,
                minute % 60,
                row["@rule"].as_str().unwrap(),
                row["sym"].as_str().unwrap()
            )
        });
        let planted = [
            "9:47 spoofing KELP",
            "10:21 layering ORYX",
            "10:58 sweep WREN",
            "11:36 spoofing LYNX",
            "12:14 fat_finger TERN",
            "13:05 layering NEWT",
            "14:12 spoofing KELP",
            "15:02 sweep IBEX",
            "15:51 layering ORYX",
        ];
        assert_eq!(found.collect::<Vec<_>>(), planted);
        assert!(!demo.err.contains("warning"), "{}", demo.err);
        assert_eq!(folder.run("run day/surveillance.epl day/demo.itch", 0).says(" 0 late").out, demo.out);
    }
}

#[test]
fn the_demo_leaves_nothing_behind_and_overwrites_no_rules() {
    let (folder, scratch) = (Folder::new(""), tempfile::tempdir().unwrap());
    assert!(folder.command("demo --events 1000").env("TMPDIR", scratch.path()).output().unwrap().status.success());
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    folder.write("surveillance.epl", "// mine");
    folder.run("demo --events 1000 --keep .", 2).says("it holds other rules");
    assert_eq!(folder.read("surveillance.epl"), b"// mine");
}

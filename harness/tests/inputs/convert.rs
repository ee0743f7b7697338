//! `schema`, `convert` and `run --output`, as a user runs them.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::tape::{EVENTS, RULES};

struct Folder(TempDir);

impl Folder {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Gives standard output and standard error. An argument such as `<file` is standard input.
    #[track_caller]
    fn run(&self, args: &str, status: i32) -> (String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_followby"));
        for arg in args.split_whitespace() {
            match arg.strip_prefix('<') {
                Some(file) => command.stdin(fs::File::open(self.0.path().join(file)).unwrap()),
                None => command.arg(arg),
            };
        }
        let output = command.current_dir(self.0.path()).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{args}: {err}");
        (out, err)
    }
}

#[test]
fn converted_files_replay_to_the_same_rows() {
    let folder = Folder::new(&[("rules.epl", RULES), ("in.jsonl", EVENTS)]);
    let expected = folder.run("run rules.epl in.jsonl", 0).0;
    for ending in ["jsonl", "tape", "parquet", "arrow"] {
        folder.run(&format!("convert in.jsonl -o out.{ending} --rules rules.epl"), 0);
        assert_eq!(folder.run(&format!("run rules.epl out.{ending}"), 0).0, expected, "{ending}");
    }
    for ending in ["tape", "parquet"] {
        folder.run(&format!("convert - <out.{ending} -o again.jsonl"), 0);
        folder.write("schema.epl", &folder.run(&format!("schema out.{ending}"), 0).0);
        folder.run("check schema.epl", 0);
    }
    folder.run("convert out.tape -o again.jsonl", 0);
    assert_eq!(folder.read("again.jsonl"), folder.read("out.jsonl"));

    let warnings = folder.run("convert in.jsonl -o out.csv --rules rules.epl", 0).1;
    assert!(warnings.contains("2 of the cells will not replay as they were"), "{warnings}");
    let altered = expected.replace(r#""sym":"""#, r#""sym":null"#).replace("=1+1", "'=1+1");
    assert_eq!(folder.run("run rules.epl out.csv", 0).0, altered);
}

#[test]
fn ids_and_causes_survive_every_format_and_a_sort() {
    let rules = "create schema A(n int); create schema B(n int);
        @name('r') select a.n as a, b.n as b from pattern [every a=A => b=B];";
    let lines = [
        r#"{"@type":"A","@time":1,"n":1}"#,
        r#"{"@type":"A","@time":2,"@id":"a long id","n":2}"#,
        r#"{"@type":"Relay","@time":3,"@causes":[1]}"#,
        r#"{"@type":"B","@time":4,"@causes":["a long id"],"n":3}"#,
        r#"{"@type":"B","@time":5,"@causes":[3],"n":4}"#,
    ];
    let events = lines.join("\n") + "\n";
    let folder = Folder::new(&[("rules.epl", rules), ("in.jsonl", &events)]);
    let expected = folder.run("run rules.epl in.jsonl", 0).0;
    assert!(expected.contains(r#""a":2,"b":3"#) && expected.contains(r#""a":1,"b":4"#), "{expected}");
    for (ending, option) in [("tape", "--sort"), ("csv", "--reorder 5ns"), ("parquet", "--late fail")] {
        folder.run(&format!("convert in.jsonl -o out.{ending} --rules rules.epl"), 0);
        assert_eq!(folder.run(&format!("run rules.epl out.{ending} {option}"), 0).0, expected, "{ending}");
        assert_eq!(folder.run(&format!("convert out.{ending} -o - --rules rules.epl"), 0).0, events, "{ending}");
    }
}

#[test]
fn a_time_that_looks_like_an_epoch_survives_a_table() {
    let rules = "create schema T(n int); select * from T;";
    let folder = Folder::new(&[("rules.epl", rules), ("in.jsonl", r#"{"@type":"T","@time":1600000000000,"n":1}"#)]);
    for ending in ["csv", "parquet"] {
        folder.run(&format!("convert in.jsonl -o out.{ending} --rules rules.epl"), 0);
        assert!(folder.run(&format!("run rules.epl out.{ending}"), 0).0.contains(":1600000000000,"));
    }
}

#[test]
fn rules_may_leave_out_a_tapes_types() {
    let folder = Folder::new(&[
        ("types.epl", "create schema `select`(`a b` int, `from` string);"),
        ("rules.epl", "@name('r') select `a b` as n from `select`;"),
        ("in.csv", "time,a b,from\n1,2,x\n"),
    ]);
    folder.run("convert in.csv -o in.tape --rules types.epl", 0);
    assert_eq!(folder.run("schema in.tape", 0).0.trim(), folder.read("types.epl"));
    for input in ["in.tape", "- <in.tape"] {
        assert_eq!(folder.run(&format!("run rules.epl {input}"), 0).0, "{\"@rule\":\"r\",\"@time\":1,\"n\":2}\n");
    }
}

#[test]
fn nothing_is_overwritten_by_mistake_or_by_half() {
    let folder = Folder::new(&[("rules.epl", RULES), ("in.jsonl", EVENTS), ("old.tape", "old")]);
    folder.write("bad.jsonl", &format!("{EVENTS}nonsense\n"));
    for args in
        ["convert in.jsonl -o ./in.jsonl", "convert - <in.jsonl -o in.jsonl", "run rules.epl in.jsonl -o in.jsonl"]
    {
        assert!(folder.run(args, 2).1.contains("would overwrite"));
    }
    assert!(folder.run("convert in.jsonl -o out.txt", 2).1.contains("must end in"));
    for output in ["old.tape", "new.jsonl"] {
        assert!(folder.run(&format!("convert bad.jsonl -o {output} --rules rules.epl"), 3).1.contains("line 11"));
    }
    assert_eq!(folder.names(), ["bad.jsonl", "in.jsonl", "old.tape", "rules.epl"]);
    assert_eq!([folder.read("old.tape"), folder.read("in.jsonl")], ["old", EVENTS]);
}

const OUTPUTS: [(&str, &str); 2] = [
    (
        "rules.epl",
        "create schema T(sym string, n int);
         @name('../a') select irstream sym, n from T#length(1);
         @name('b') select a, b, -1.5 as n from pattern [a=T -> [1] b=T];",
    ),
    ("in.csv", "time,sym,n\n1,=cmd|x,-1\n2,@a;b,\n"),
];

#[test]
fn rules_share_a_table_and_formulas_stay_text() {
    let folder = Folder::new(&OUTPUTS);
    assert_eq!(folder.run("run rules.epl in.csv --output out.csv", 0).0, "");
    let expected = r#"@rule,@time,@removed,sym,n,a.sym,a.n,b
../a,1,false,"'=cmd|x",-1,,,
../a,2,false,"'@a;b",,,,
../a,2,true,"'=cmd|x",-1,,,
b,2,false,,-1.5,"'=cmd|x",-1,"[{""sym"":""@a;b"",""n"":null}]"
"#;
    assert_eq!(folder.read("out.csv"), expected);
    folder.run("run rules.epl in.csv -o out.jsonl", 0);
    assert_eq!(folder.read("out.jsonl"), folder.run("run rules.epl in.csv", 0).0);
}

#[test]
fn each_rule_may_have_a_file_which_keeps_the_rows_before_bad_input() {
    let folder = Folder::new(&OUTPUTS);
    folder.write("in.csv", &format!("{}3,bad,x\n", OUTPUTS[1].1));
    folder.run("run rules.epl in.csv -o {rule}.parquet", 3);
    assert_eq!(folder.names(), ["___a.parquet", "b.parquet", "in.csv", "rules.epl"]);
    let line =
        r#"{"@type":"B","@time":2,"@rule":"b","a.sym":"=cmd|x","a.n":-1,"b":[{"n":null,"sym":"@a;b"}],"n":-1.5}"#;
    assert_eq!(folder.run("convert b.parquet --type B -o -", 0).0.trim(), line);
}

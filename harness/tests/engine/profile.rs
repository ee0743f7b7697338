//! `run --profile` changes no row, and accounts for every rule.

use std::fs;
use std::process::Command;

const RULES: &str = "create schema T(k int, n long);
    @name('idle') select n from T(n < 0);
    @name('hoard') select a.n as a from pattern [every a=T -> T(k = a.k, n < 0)];
    @name('window') select k, sum(n) as s from T#length(10) group by k having sum(n) < 100;";

/// Gives the status, the rows, and the words of each line of standard error.
fn run(options: &[&str]) -> (Option<i32>, Vec<u8>, Vec<Vec<String>>) {
    let folder = tempfile::tempdir().unwrap();
    let events = (0..3000).fold("time,k,n\n".to_owned(), |text, n| text + &format!("{n},{},{n}\n", n % 3));
    fs::write(folder.path().join("rules.epl"), RULES).unwrap();
    fs::write(folder.path().join("t.csv"), events).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_followby"));
    let done = command.args(["run", "rules.epl", "t.csv"]).args(options).current_dir(&folder).output().unwrap();
    let words = |line: &str| line.split_whitespace().map(str::to_owned).collect();
    (done.status.code(), done.stdout, String::from_utf8(done.stderr).unwrap().lines().map(words).collect())
}

fn line_of<'a>(lines: &'a [Vec<String>], name: &str) -> &'a [String] {
    lines.iter().find(|words| words.len() > 1 && words[0] == name && words[1].ends_with('%')).expect(name)
}

#[test]
fn each_rule_has_its_share_its_rows_and_its_state() {
    let ((status, rows, lines), plain) = (run(&["--profile", "--threads", "2"]), run(&[]));
    assert_eq!((status, &rows), (plain.0, &plain.1));
    assert_eq!(line_of(&lines, "idle")[1..], ["0.0%", "0.000", "ms", "0", "0", "B", "0", "B"]);
    let (hoard, window) = (line_of(&lines, "hoard"), line_of(&lines, "window"));
    assert_eq!(window[4], rows.iter().filter(|&&byte| byte == b'\n').count().to_string());
    assert!(hoard[6] == "KiB" && hoard[2] != "0.000" && window[2] != "0.000", "{lines:?}");
    let shares = lines.iter().flatten().filter_map(|word| word.strip_suffix('%')?.parse::<f64>().ok());
    assert!((shares.sum::<f64>() - 100.0).abs() < 0.5, "{lines:?}");
}

#[test]
fn a_run_that_reaches_a_limit_has_a_profile_too() {
    let (status, _, lines) = run(&["--profile", "--memory", "128K"]);
    assert_eq!(status, Some(4));
    assert_ne!(line_of(&lines, "window")[4], "0");
}

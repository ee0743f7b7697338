//! Decoding on a second thread changes no row, no error and no status.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// More than all the chunks of an input hold together.
const LINES: usize = 70_000;
const RULES: &str = "create schema T(n long); @name('q') select n from T(n % 97 = 0);
    @name('runaway') insert into T select n from T(n < 0);";

fn folder(files: &[(&str, String)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rules.epl"), RULES).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn csv(lines: usize, time_step: usize) -> String {
    (0..lines).fold("time,n\n".to_owned(), |text, n| text + &format!("{},{n}\n", n * time_step))
}

fn command(folder: &TempDir, inputs: &[&str], threads: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_followby"));
    command.args(["run", "rules.epl", "--type", "T", "--threads", threads]).args(inputs).current_dir(folder);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Gives the status, the number of rows and the error. `b.csv` is also on standard input.
fn same_either_way(folder: &TempDir, inputs: &[&str]) -> (i32, usize, String) {
    let [alone, ahead] = ["1", "2"].map(|threads| {
        let stdin = fs::File::open(folder.path().join("b.csv")).map_or_else(|_| Stdio::null(), Stdio::from);
        let done = command(folder, inputs, threads).stdin(stdin).output().unwrap();
        let errors = String::from_utf8(done.stderr).unwrap();
        let error = errors.lines().find(|line| line.starts_with("error")).unwrap_or_default().to_owned();
        (done.status.code().unwrap(), String::from_utf8(done.stdout).unwrap(), error)
    });
    assert!(alone == ahead, "{inputs:?}: {:?} and {:?}", (alone.0, &alone.2), (ahead.0, &ahead.2));
    (alone.0, alone.1.lines().count(), alone.2)
}

#[test]
fn files_and_a_stream_merge_in_the_same_order() {
    let folder = folder(&[("a.csv", csv(LINES, 2)), ("b.csv", csv(9000, 3)), ("empty.csv", String::new())]);
    let rows = LINES.div_ceil(97) + 2 * 9000_usize.div_ceil(97);
    assert_eq!(same_either_way(&folder, &["b.csv", "empty.csv", "-", "a.csv"]), (0, rows, String::new()));
}

#[test]
fn a_bad_line_comes_after_all_the_rows_before_it() {
    for good in [0, 1, 2048, 8191, 8192, 20_000] {
        let folder = folder(&[("a.csv", csv(good, 1) + "99999,bad\n99999,0\n"), ("b.csv", csv(30_000, 1))]);
        let (status, rows, error) = same_either_way(&folder, &["a.csv"]);
        assert_eq!((status, rows), (3, good.div_ceil(97)));
        assert!(error.contains(&format!("line {}", good + 2)), "{error}");
        assert_eq!(same_either_way(&folder, &["b.csv", "a.csv"]).0, 3);
    }
}

#[test]
fn a_limit_comes_before_a_bad_line_that_was_read_ahead() {
    let folder = folder(&[("a.csv", csv(100, 1) + "100,-1\n101,bad\n")]);
    let (status, _, error) = same_either_way(&folder, &["a.csv"]);
    assert!(status == 4 && error.contains("runaway"), "{error}");
}

#[test]
fn a_limit_ends_the_run_while_a_pipe_is_still_open() {
    let folder = folder(&[]);
    let mut child = command(&folder, &["-"], "2").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"time,n\n1,-1\n").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(4));
    drop(pipe);
}

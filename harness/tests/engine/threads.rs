//! Sharing a replay out between threads changes no row, no message and no status.

use std::fs;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// Many blocks' worth.
const LINES: usize = 24_000;
/// One thread matches, and two decode.
const UNSTATED: usize = 0;
const RULES: &str = "create schema T(k string, n long, note string);
    create variable long least = 0;
    create table Limits(k string primary key, most long);
    @name('rise') select a.n as a, b.note as note from pattern [
        every a=T(n % 7 = 0) -> b=T(k = a.k, n > a.n + least) where timer:within(50 nsec)];
    @never @name('quiet') select a.n as a from pattern [every a=T(n % 5 = 0) -> timer:interval(9 nsec) and not T(k = a.k)];
    @name('over') select n from T(n % 11 = 0) as t where n > (select most from Limits where k = t.k);
    @name('hoard') select a.n as a from pattern [every a=T(note = 'hoard') -> T(k = a.k, n < 0)];
    @name('capped') @cap(8 KB) select a.n as a from pattern [every a=T(note = 'cap') -> T(k = a.k, n < 0)];";

/// Events with ties, late times and long keys. `odd` may replace a line.
fn csv(odd: impl Fn(usize) -> Option<String>) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let line = |n: usize| {
        let time = 100 + n / 2 - if random.u8(..4) == 0 { 20 } else { 0 };
        odd(n).unwrap_or_else(|| format!("{time},key number {},{n},plain", random.u8(..12))) + "\n"
    };
    "time,k,n,note\n".to_owned() + &(0..LINES).map(line).collect::<String>()
}

fn folder(events: String) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let files = [("rules.epl", RULES), ("t.csv", &events), ("limits.csv", "k,most\nkey number 3,9000\n")];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// Gives the status, the rows, and all else but the speed and the size of the state. `t.csv` is also on standard input.
fn run(folder: &TempDir, args: &str, threads: usize) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_followby"));
    command.args(args.split(' ')).args(["--type", "T"]).current_dir(folder);
    command.args((threads != UNSTATED).then(|| format!("--threads={threads}")));
    let done = command.stdin(Stdio::from(fs::File::open(folder.path().join("t.csv")).unwrap())).output().unwrap();
    let errors = String::from_utf8(done.stderr).unwrap();
    assert!(
        threads <= 1 || !errors.contains("peak state") || errors.contains(&format!("{threads} threads")),
        "{errors}"
    );
    let steady = |line: &str| {
        let cut = line.find("; peak state").or(line.find(" events in ")).unwrap_or(line.len());
        format!("{}\n", &line[..cut])
    };
    (done.status.code().unwrap(), String::from_utf8(done.stdout).unwrap(), errors.lines().map(steady).collect())
}

#[track_caller]
fn same_on_any_threads(folder: &TempDir, args: &str, status: i32, said: &str) {
    let alone = run(folder, args, 1);
    assert!(alone.0 == status && alone.2.contains(said) && alone.1.lines().count() > 100, "{}: {}", alone.0, alone.2);
    for threads in [UNSTATED, 2, 3] {
        let shared = run(folder, args, threads);
        assert_eq!((shared.0, &shared.2), (alone.0, &alone.2), "{threads} threads");
        assert!(shared.1 == alone.1, "the rows differ on {threads} threads");
    }
}

#[test]
fn files_pipes_and_options_give_the_same_rows_and_summary() {
    let folder = folder(csv(|_| None));
    same_on_any_threads(&folder, "run rules.epl t.csv --load Limits=limits.csv --set least=20", 1, "over");
    same_on_any_threads(&folder, "run rules.epl t.csv t.csv --only rise", 0, "48,000");
    same_on_any_threads(&folder, "run rules.epl - --skip quiet --batch 5", 0, "24,000");
}

#[test]
fn a_cell_of_many_lines_is_read_whole_wherever_the_file_is_cut() {
    let tall = |n: usize| {
        n.is_multiple_of(9).then(|| format!("{},key number 1,{n},\"{}\"", 100 + n / 2, "1,k,2,x\n".repeat(40)))
    };
    same_on_any_threads(&folder(csv(tall)), "run rules.epl t.csv --only rise", 0, "24,000");
}

#[test]
fn bad_input_is_named_by_its_line_after_the_same_rows() {
    let folder = folder(csv(|n| (n > 15_000 && n % 4000 == 0).then(|| "9000,k,many,x".to_owned())));
    same_on_any_threads(&folder, "run rules.epl t.csv", 3, "line 16002");
    same_on_any_threads(&folder, "run rules.epl t.csv --on-error skip", 1, "line 20002");
}

#[test]
fn a_cap_stops_the_run_at_the_same_row() {
    let folder = folder(csv(|n| (n % 100 == 0).then(|| format!("{},k,{n},cap", 100 + n / 2))));
    same_on_any_threads(&folder, "run rules.epl t.csv", 4, "`capped` reached its own memory limit");
    same_on_any_threads(&folder, "run rules.epl -", 4, "`capped` reached its own memory limit");
}

#[test]
fn the_memory_limit_is_for_all_threads_together() {
    let folder = folder(csv(|n| Some(format!("{n},{n},{n},hoard"))));
    let (status, _, said) = run(&folder, "run rules.epl t.csv --only hoard --memory 1M", 2);
    assert_eq!((status, said.lines().last()), (4, Some("error: rule `hoard` reached the memory limit of 1M")));
}

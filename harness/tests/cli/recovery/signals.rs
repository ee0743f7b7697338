//! Ctrl-C and SIGTERM leave whole rows, a file that can be read, and a summary.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use super::{Running, SIGINT, SIGTERM, TOTALS, counts, ticks, wait_until};
use crate::Folder;

const ROWS: &str = "@name('back') select sym, total from Event;";

/// A table of rows, as JSON lines.
fn read_back(folder: &Folder, name: &str) -> String {
    folder.write("back.epl", format!("create schema Event(sym string, total double); {ROWS}"));
    folder.run(&format!("run back.epl {name}"), 0).out.replace("\"back\"", "\"totals\"")
}

#[test]
fn a_run_that_waits_for_a_pipe_ends_with_the_rows_so_far() {
    let folder = Folder::new(TOTALS);
    folder.write("ticks.csv", ticks(50, false));
    let expected = folder.run("run rules.epl ticks.csv", 0).out;
    for (options, signal) in [("", SIGINT), ("--threads 1", SIGTERM), ("--threads 2", SIGINT), ("--late drop", SIGTERM)]
    {
        let command = folder.command(&format!("run rules.epl - {options}")).stdin(Stdio::piped()).spawn();
        let mut running = Running(Some(command.unwrap()));
        let mut pipe = running.child().stdin.take().unwrap();
        // The line that is left unfinished would give a row, if it passed for the last.
        pipe.write_all((ticks(50, false) + "99000000,S1,1").as_bytes()).unwrap();
        let mut rows = vec![0; expected.len()];
        running.child().stdout.as_mut().unwrap().read_exact(&mut rows).unwrap();
        let done = running.end_by(signal);
        assert_eq!(String::from_utf8(rows).unwrap() + &done.says("Interrupted").says("50 events in").out, expected);
    }
}

#[test]
fn a_busy_run_ends_with_whole_rows_and_counts_them() {
    let folder = Folder::new(TOTALS);
    folder.write("ticks.csv", ticks(150_000, false));
    let expected = folder.run("run rules.epl ticks.csv", 0).out;
    for options in ["", "--threads 2"] {
        let mut running = folder.start(&format!("run rules.epl ticks.csv {options}"));
        // The pipe holds the run up until the signal has come.
        let mut first = [0];
        running.child().stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
        let done = running.end_by(SIGINT);
        let rows = format!("{{{}", done.out);
        assert!(rows.ends_with('\n') && expected.starts_with(&rows) && rows.len() < expected.len());
        assert!(done.err.replace(',', "").contains(&format!(" {} rows", rows.lines().count())), "{}", done.err);
    }
}

#[test]
fn a_second_signal_ends_a_run_that_cannot_pause() {
    let folder = Folder::new(TOTALS);
    folder.write("ticks.csv", ticks(20_000, false));
    let mut running = folder.start("run rules.epl ticks.csv");
    let mut unread = BufReader::new(running.child().stdout.take().unwrap());
    unread.read_line(&mut String::new()).unwrap();
    wait_until(|| {
        running.send(SIGINT);
        std::thread::sleep(std::time::Duration::from_millis(100));
        running.has_ended()
    });
}

#[test]
fn parquet_and_arrow_can_be_read_after_a_signal() {
    let folder = Folder::new(TOTALS);
    folder.write("ticks.csv", ticks(200, true));
    let expected = folder.run("run rules.epl ticks.csv", 0).out;
    for name in ["rows.parquet", "rows.arrow"] {
        let running = folder.start(&format!("run rules.epl ticks.csv --speed 1000x -o {name}"));
        wait_until(|| folder.files_in(".").keys().any(|name| name.ends_with(".part")));
        running.end_by(SIGTERM).says("Interrupted");
        assert!(expected.starts_with(&read_back(&folder, name)));
        assert!(!folder.files_in(".").keys().any(|name| name.ends_with(".part")));
    }
}

#[test]
fn a_signal_leaves_a_checkpoint_and_a_file_that_can_be_read() {
    let folder = Folder::new(TOTALS);
    folder.write("ticks.csv", ticks(200, true));
    let all = folder.run("run rules.epl ticks.csv", 0).out;
    for (name, signal) in [("rows.parquet", SIGINT), ("rows.csv", SIGTERM)] {
        let plain = format!("run rules.epl ticks.csv -o {name}");
        let (unbroken, expected) = (folder.run(&plain, 0), folder.read(name));
        ["state", name].into_iter().for_each(|name| folder.remove(name));
        let run = format!("{plain} --checkpoint state");
        let running = folder.start(&format!("{run} --speed 1000x --checkpoint-every 1h"));
        let growing = if name == "rows.csv" { name } else { "state/rows-0.journal" };
        wait_until(|| folder.peek(growing).windows(6).filter(|bytes| bytes == b"totals").count() == 99);
        running.end_by(signal).says("The same command goes on");
        assert_eq!(read_back(&folder, name).lines().collect::<Vec<_>>(), all.lines().take(99).collect::<Vec<_>>());
        assert_eq!(counts(folder.run(&run, 0).says("going on after 100 events")), counts(&unbroken));
        assert!(folder.read(name) == expected);
    }
}

#[test]
fn a_paced_run_does_not_wait_again_for_what_it_has_played() {
    let folder = Folder::new(TOTALS);
    let year = 365 * 86_400_000_000_000_u64;
    folder.write("ticks.csv", format!("time,sym,price\n0,A,1\n{year},A,2\n{},A,3\n{},A,x\n", year + 1, year + 2));
    let run = "run rules.epl ticks.csv -o rows.csv --checkpoint state --checkpoint-every 0s --time-unit ns";
    folder.run(run, 3);
    let mut running = folder.start(&format!("{run} --speed 1x"));
    wait_until(|| running.has_ended());
    assert_eq!(running.child().wait().unwrap().code(), Some(3));
}

//! What a checkpoint notices.

use std::process::Command;

use super::{SIGKILL, TOTALS, counts, ticks};
use crate::Folder;

const PLAIN: &str = "run rules.epl ticks.csv --output rows.jsonl";
const RUN: &str = "run rules.epl ticks.csv --output rows.jsonl --checkpoint state";

/// A run that was killed in its middle, and the rows that it should end with.
fn killed() -> (Folder, Vec<u8>) {
    let folder = Folder::new(TOTALS);
    folder.write("ticks.csv", ticks(200, true));
    folder.run(PLAIN, 0);
    let expected = folder.read("rows.jsonl");
    let mut running = folder.start_into_gap(RUN);
    super::wait_until(|| !folder.peek("rows.jsonl").is_empty());
    // The second checkpoint from now counts those rows.
    let mut last = folder.peek("state/checkpoint");
    for _ in 0..2 {
        super::wait_until(|| std::mem::replace(&mut last, folder.peek("state/checkpoint")) != last);
    }
    assert!(!running.has_ended());
    running.end_by(SIGKILL);
    (folder, expected)
}

#[test]
fn changes_and_damage_are_refused_and_harm_nothing() {
    let (folder, expected) = killed();
    let before = (folder.files_in("state"), folder.read("rows.jsonl"));
    let refuses =
        |args: &str, message: &str| _ = folder.run(args, 2).says(message).says("to start again, remove state");
    let refuses_with = |name: &str, change: &dyn Fn(&mut Vec<u8>), message: &str| {
        let (sound, mut changed) = (folder.read(name), folder.read(name));
        change(&mut changed);
        folder.write(name, &changed);
        refuses(RUN, message);
        assert_eq!(folder.read(name), changed);
        folder.write(name, sound);
    };
    refuses_with("rules.epl", &|rules| rules.extend(b"select * from Tick;"), "the rules have changed");
    refuses_with("ticks.csv", &|ticks| ticks[20] ^= 1, "input 1 was ticks.csv, ");
    refuses_with("ticks.csv", &|ticks| ticks.extend(b"\n"), "input 1 was ticks.csv, ");
    refuses(&format!("{RUN} ticks.csv"), "input 2 was not given, and is now ticks.csv");
    refuses(&format!("{RUN} --reorder 5ms"), "--reorder was not given, and is now 5ms");
    refuses(&format!("{RUN} --sort"), "--sort was not given");
    refuses(&RUN.replace("rows.jsonl", "rows.csv"), "--output was rows.jsonl, and is now rows.csv");
    refuses_with("rows.jsonl", &|rows| rows[5] ^= 1, "rows.jsonl: it no longer holds the rows");
    refuses_with("rows.jsonl", &|rows| rows.truncate(9), "rows.jsonl: it no longer holds the rows");
    refuses_with("state/checkpoint", &|bytes| *bytes.last_mut().unwrap() ^= 1, "damaged: its checksum is wrong");
    refuses_with("state/checkpoint", &|bytes| bytes.truncate(13), "damaged: it is cut short");
    refuses_with("state/checkpoint", &Vec::clear, "this is not a checkpoint");
    assert_eq!((folder.files_in("state"), folder.read("rows.jsonl")), before);

    // A power cut may leave anything after the rows that were synced.
    folder.write("rows.jsonl", [before.1, vec![0; 100_000]].concat());
    folder.run(&format!("{RUN} --threads 2 --memory 64M"), 0).says("state: going on after");
    assert_eq!(folder.read("rows.jsonl"), expected);
}

#[test]
fn reference_data_and_the_other_file_of_a_pair_count_as_inputs() {
    let folder = Folder::new("create table T(n long); @name('o') select bid from OrderEvent;");
    let (messages, book) = ("A_2012-06-21_message_1.csv", "A_2012-06-21_orderbook_1.csv");
    let files = [(messages, "34200.5,1,7,100,2238100,1\n"), (book, "2239500,100,2238100,100\n"), ("t.csv", "n\n1\n")];
    files.into_iter().for_each(|(name, text)| folder.write(name, text));
    let run = format!("run rules.epl {messages} --load T=t.csv -o rows.csv --checkpoint state");
    folder.run(&run, 0);
    folder.write(book, "2239500,100,2238200,100\n");
    folder.run(&run, 2).says("the file beside input 1 was");
    folder.write(book, files[1].1);
    folder.write("t.csv", "n\n2\n");
    folder.run(&run, 2).says("--load T was t.csv");
}

#[test]
fn a_finished_run_is_told_again_and_not_run_again() {
    for output in ["rows.csv", "rows.parquet"] {
        let folder = Folder::new("@never @name('dear') select sym from Tick(price > 70);");
        let run = RUN.replace("rows.jsonl", output);
        let (first, rows) = (folder.run(&run, 1), folder.read(output));
        assert_eq!(folder.files_in("state").into_keys().collect::<Vec<_>>(), ["checkpoint", "lock"]);
        assert_eq!(counts(folder.run(&run, 1).says("state: this run has already finished")), counts(&first));
        assert_eq!(folder.read(output), rows);
        folder.remove(output);
        folder.run(&run, 2).says("no longer the file that it wrote");
        folder.remove("state");
        folder.run(&run, 1);
        assert_eq!(folder.read(output), rows);
    }
}

#[test]
fn a_second_process_is_kept_from_the_folder_and_the_file() {
    let folder = Folder::new(TOTALS);
    folder.write("ticks.csv", ticks(200, true));
    let _running = folder.start_into_gap(RUN);
    folder.run(RUN, 2).says("state: another followby is using it");
    folder.run(&format!("{PLAIN} --checkpoint other"), 2).says("rows.jsonl: another followby is using it");
}

#[test]
fn what_cannot_go_on_is_refused_by_name() {
    let folder = Folder::new(TOTALS);
    folder.run("run rules.epl ticks.csv --checkpoint state", 2).says("--output");
    folder.run("run rules.epl - -o rows.csv --checkpoint state", 2).says("standard input: --checkpoint needs files");
    folder.run("run rules.epl ticks.csv -o ticks.csv --checkpoint state", 2).says("would overwrite ticks.csv");
    for option in ["--provenance", "--profile", "--report page.html"] {
        folder.run(&format!("{RUN} {option}"), 2).says("cannot be used with");
    }
    assert!(!folder.0.path().join("state").exists());
}

#[test]
fn a_run_that_reached_its_memory_limit_goes_on_with_more() {
    let folder = Folder::new("@name('all') select count(*) as n, median(price) as middle from Tick#keepall;");
    folder.write("ticks.csv", ticks(12_000, false));
    folder.run(PLAIN, 0);
    let expected = folder.read("rows.jsonl");
    folder.run(&format!("{RUN} --checkpoint-every 0s --threads 1 --memory 256K"), 4).says("memory limit");
    folder.run(RUN, 0).says("going on after");
    assert!(folder.read("rows.jsonl") == expected);
}

#[test]
fn a_full_disk_is_an_error_and_harms_no_checkpoint() {
    let growing_state = "@name('all') select count(*) as n from Tick#keepall t
        where not exists (select * from Tick#keepall u where u.sym = t.sym and u.price < -t.price) output last every 1 sec;";
    for (rules, output, full) in [
        (TOTALS, "rows.jsonl", "rows.jsonl"),
        (TOTALS, "rows.parquet", "state/rows-0.journal"),
        (growing_state, "rows.csv", "state/checkpoint"),
    ] {
        let folder = Folder::new(rules);
        folder.write("ticks.csv", ticks(30_000, false));
        let plain = PLAIN.replace("rows.jsonl", output);
        let (unbroken, expected) = (folder.run(&plain, 0), folder.read(output));
        folder.remove(output);
        let run = format!("{plain} --checkpoint state");
        // The limit is in blocks of 512 bytes.
        let script = format!("ulimit -f 500 && exec \"$0\" {run} --checkpoint-every 0s --threads 1");
        let mut limited = Command::new("sh");
        limited.args(["-c", &script, env!("CARGO_BIN_EXE_followby")]).current_dir(&folder.0);
        for _ in 0..2 {
            let done = limited.output().unwrap();
            let message = String::from_utf8_lossy(&done.stderr);
            assert!(done.status.code() == Some(2) && message.contains(&format!("{full}: File too large")), "{message}");
            let rows = folder.peek(output);
            assert!(expected.starts_with(&rows) && rows.last().is_none_or(|&byte| byte == b'\n'));
            assert!(!folder.files_in("state").contains_key("checkpoint.part"));
        }
        assert_eq!(counts(folder.run(&run, 0).says("going on after")), counts(&unbroken));
        assert!(folder.read(output) == expected);
    }
}

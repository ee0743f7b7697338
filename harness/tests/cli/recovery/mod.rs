//! `run --checkpoint`, and the signals that end a run.

mod golden;
mod kills;
mod refusals;
mod signals;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use crate::{Done, Folder};

const SIGINT: i32 = 2;
const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;
const PATIENCE: Duration = Duration::from_secs(60);

/// Each event but the first gives a row that depends on all before it.
const TOTALS: &str = "@name('totals') select sym, sum(price) as total from Tick group by sym having sum(price) > 0;";

/// A tick each millisecond. With a gap, the second half comes a year later, which a paced run waits for.
fn ticks(count: u64, has_gap: bool) -> String {
    let time = |at: u64| at * 1_000_000 + u64::from(has_gap && at >= count / 2) * 365 * 86_400_000_000_000;
    (0..count).fold("time,sym,price\n".to_owned(), |text, at| text + &format!("{},S{},{}\n", time(at), at % 7, at % 13))
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came about");
        std::thread::sleep(Duration::from_micros(500));
    }
}

/// A process that doesn't outlive a failed test.
struct Running(Option<Child>);

impl Running {
    fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    fn has_ended(&mut self) -> bool {
        self.child().try_wait().unwrap().is_some()
    }

    fn send(&mut self, signal: i32) {
        let command = format!("kill -{signal} {}", self.child().id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    /// Sends the signal, which the process must end by.
    #[track_caller]
    fn end_by(mut self, signal: i32) -> Done {
        self.send(signal);
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.signal(), Some(signal), "{err}");
        Done { out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}

impl Folder {
    fn start(&self, args: &str) -> Running {
        Running(Some(self.command(args).spawn().unwrap()))
    }

    fn remove(&self, name: &str) {
        let path = self.0.path().join(name);
        _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
    }

    /// Empty if there is none.
    fn peek(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap_or_default()
    }

    fn files_in(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let entries = fs::read_dir(self.0.path().join(folder)).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
    }

    /// Starts a paced run that keeps its checkpoints in `state`, and waits until one has some rows before it.
    fn start_into_gap(&self, args: &str) -> Running {
        let running = self.start(&format!("{args} --speed 1000x --checkpoint-every 0s"));
        wait_until(|| self.peek("state/checkpoint").windows(8).any(|bytes| bytes == b"\"middle\""));
        running
    }
}

/// A summary, without what depends on the machine, on how the state lies in memory, or on reading the input.
fn counts(done: &Done) -> Vec<&str> {
    let is_note = |line: &&str| line.starts_with("state:") || line.starts_with("warning: bad.csv");
    let lines = done.err.lines().filter(|line| !is_note(line));
    lines.map(|line| line.split_once(" events in ").or(line.split_once("; peak")).map_or(line, |it| it.0)).collect()
}

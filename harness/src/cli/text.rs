//! Small pieces of text for people, and the two streams that carry it.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use console::style;
use followby_formats::printable;
use indicatif::HumanCount;

use super::failure::{Failure, Status};

/// Writes to standard error. If that is closed, nobody is left to tell.
pub fn note(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn warn(message: &str) {
    note(&format!("{}: {message}\n", style("warning").for_stderr().yellow().bold()));
}

/// Writes a command's whole result to standard output.
pub fn print(text: &str) -> Result<Status, Failure> {
    let mut out = io::stdout().lock();
    match writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::usage(format!("cannot write the output: {error}")))
        }
        _ => Ok(Status::Done),
    }
}

pub fn path(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn rate(events_per_second: f64) -> String {
    if events_per_second >= 1e6 {
        format!("{:.1} million events/s", events_per_second / 1e6)
    } else {
        format!("{} events/s", HumanCount(events_per_second as u64))
    }
}

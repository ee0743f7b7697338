//! Takes a replay's rows, and writes a checkpoint from time to time.
//!
//! Rows reach the disk before the checkpoint that counts them does.

use std::io;
use std::time::{Duration, Instant};

use followby::{Keeper, Output, Progress, Saved};
use followby_kernel::{Row, Sink};

use super::digest::Digest;
use super::files::Files;
use super::folder::Folder;
use super::identity::Identity;
use super::record::{Reached, Record};
use crate::cli::interrupt;
use crate::cli::progress::Bar;
use crate::cli::text::warn;

const USUAL_INTERVAL: Duration = Duration::from_secs(1);
/// Unless an interval is given, the run goes on for so many times as long as a checkpoint took.
const WORK_FOR_EACH_PAUSE: u32 = 20;

pub struct Checkpoints<'a> {
    pub folder: &'a Folder,
    pub identity: Identity,
    pub interval: Option<Duration>,
}

impl Checkpoints<'_> {
    pub fn write(&self, files: Vec<Digest>, reached: Reached) -> io::Result<()> {
        self.folder.write(&Record { identity: self.identity.clone(), files, reached })
    }
}

pub struct FileKeeper<'a> {
    checkpoints: &'a Checkpoints<'a>,
    files: Files<'a>,
    /// A sink cannot fail, so a failed write waits here. It stays, so that nothing is written after a gap.
    error: Option<io::Error>,
    is_paced: bool,
    bar: Bar,
    events: u64,
    /// When the last checkpoint was written, and how long that took.
    last: (Instant, Duration),
    /// The outputs, once they are whole.
    pub finished: Vec<Digest>,
}

impl<'a> FileKeeper<'a> {
    pub fn new(checkpoints: &'a Checkpoints<'a>, files: Files<'a>, input_size: Option<u64>) -> Self {
        let (bar, is_paced, last) = (Bar::new(input_size), input_size.is_none(), (Instant::now(), Duration::ZERO));
        Self { checkpoints, files, error: None, is_paced, bar, events: 0, last, finished: Vec::new() }
    }

    /// Acts on the files, unless that has ever failed.
    fn with_files<T>(&mut self, act: impl FnOnce(&mut Files<'a>) -> io::Result<T>) -> io::Result<T> {
        let error = match self.error.take().map_or_else(|| act(&mut self.files), Err) {
            Ok(result) => return Ok(result),
            Err(error) => self.error.insert(error),
        };
        Err(io::Error::new(error.kind(), error.to_string()))
    }
}

impl Sink for FileKeeper<'_> {
    fn row(&mut self, row: Row<'_>) {
        if self.error.is_none() {
            self.error = self.files.write(&row).err();
        }
    }
}

impl Output for FileKeeper<'_> {
    fn warning(&mut self, text: &str) {
        self.bar.suspend(|| warn(text));
    }

    fn pause(&mut self, progress: Progress) -> io::Result<()> {
        self.events = progress.events;
        self.bar.show(progress.events, progress.bytes);
        let is_paced = self.is_paced;
        self.with_files(|files| if is_paced { files.flush() } else { Ok(()) })?;
        interrupt::check()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.bar.clear();
        self.with_files(Files::finish).map(|finished| self.finished = finished)
    }
}

impl Keeper for FileKeeper<'_> {
    fn is_due(&self) -> bool {
        let (written, took) = self.last;
        written.elapsed() >= self.checkpoints.interval.unwrap_or(USUAL_INTERVAL.max(took * WORK_FOR_EACH_PAUSE))
    }

    fn keep(&mut self, save: impl FnOnce() -> Saved) -> io::Result<()> {
        let (start, checkpoints, events) = (Instant::now(), self.checkpoints, self.events);
        self.with_files(|files| checkpoints.write(files.sync()?, Reached::Middle(save(), events)))?;
        self.last = (Instant::now(), start.elapsed());
        Ok(())
    }
}

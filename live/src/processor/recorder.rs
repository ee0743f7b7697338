//! Writes all that a processor's engine is given, events and moves of the clock, to a tape.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use followby_formats::{Catalog, Converter, OutputFormat};

use crate::part::Part;

const FLUSH_PERIOD: Duration = Duration::from_millis(200);

/// Never overwrites: after `day.tape` come `day.1.tape`, `day.2.tape` and so on.
fn create(path: &Path) -> io::Result<(File, PathBuf)> {
    let (mut numbered, mut number) = (path.to_owned(), 0);
    loop {
        match File::create_new(&numbered) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            created => return created.map(|file| (file, numbered)),
        }
        numbered = path.with_extension(format!("{number}.tape"));
    }
}

pub struct Recorder<'a> {
    /// There is none if nothing is recorded, or after an error, since a tape with a hole would mislead.
    tape: Option<(Converter, PathBuf)>,
    part: &'a Part,
    flushed: Instant,
}

impl<'a> Recorder<'a> {
    pub fn new(part: &'a Part) -> Self {
        Self { tape: None, part, flushed: Instant::now() }
    }

    /// Closes any tape that is open, and starts one.
    pub fn start(&mut self, path: &Path, catalog: &Catalog) {
        self.finish();
        match create(path).and_then(|(file, path)| Ok((Converter::new(OutputFormat::Tape, catalog, file)?, path))) {
            Ok(tape) => {
                self.part.note(format_args!("records to {}", tape.1.display()));
                self.part.set_trouble(None);
                self.tape = Some(tape);
            }
            Err(error) => self.fail(path, &error),
        }
    }

    fn fail(&self, path: &Path, error: &io::Error) {
        self.part.fail(format_args!("cannot record to {}, and goes on without: {error}", path.display()));
    }

    #[inline]
    pub fn write(&mut self, write: impl FnOnce(&mut Converter) -> io::Result<()>) {
        if let Some(Err(error)) = self.tape.as_mut().map(|(tape, _)| write(tape))
            && let Some((_, path)) = self.tape.take()
        {
            self.fail(&path, &error);
        }
    }

    /// Makes all so far readable, unless it has just done so.
    pub fn flush(&mut self) {
        if self.flushed.elapsed() >= FLUSH_PERIOD {
            self.write(Converter::flush);
            self.flushed = Instant::now();
        }
    }

    pub fn finish(&mut self) {
        if let Some((tape, path)) = self.tape.take() {
            _ = tape.finish().inspect_err(|error| self.fail(&path, error));
        }
    }
}

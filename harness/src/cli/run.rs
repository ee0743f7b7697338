//! `followby run`: rows to standard output, and all else to standard error.

use std::io::{self, IsTerminal, StdoutLock, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use followby::trace::Provenance;
use followby::{Encoder, EngineOptions, Load, Output, Progress, ReplayError};
use followby_formats::{FEED_ZONE, Input, JsonRows};
use followby_kernel::{Program, Row, Sink};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;

use super::args::ReplayArgs;
use super::failure::{Failure, Status};
use super::inputs::Inputs;
use super::table::Tables;
use super::text::{counted, note, warn};
use super::{rules, summary};

const BUFFER_BYTES: usize = 64 << 10;
/// How long rows from files gather on a terminal, so that they make a few tables rather than many.
const GATHER_TIME: Duration = Duration::from_millis(1000);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

pub fn run(args: &ReplayArgs, provenance: bool) -> Result<Status, Failure> {
    let mut inputs = Inputs::of_replay(args);
    let program = rules::read(&args.rules)?.program_for(&mut inputs)?;
    let program = if provenance { rules::traced(&program)? } else { program };
    let mut engine_options = engine_options(&program, args)?;
    engine_options.provenance = provenance;
    let replay = inputs.replay(&program)?;
    let mut printer = Printer::new(&program, args, engine_options.choices.wanted(&program)?, replay.size());
    let summary = replay.run(&engine_options, &mut printer)?;
    note(&summary::render(&summary, &program, engine_options.isa, io::stderr().is_terminal()));
    Ok(if summary.is_violated { Status::Violated } else { Status::Done })
}

/// Reads the files that fill tables.
pub fn engine_options(program: &Program, args: &ReplayArgs) -> Result<EngineOptions, Failure> {
    let given = &args.options;
    let files = args.inputs.iter().chain(given.load.iter().map(|(_, file)| file));
    if files.filter(|&path| path == Path::new("-")).count() > 1 {
        return Err(Failure::usage("standard input, `-`, can be read only once".to_owned()));
    }
    let mut options = EngineOptions::default();
    options.isa = given.isa.unwrap_or(options.isa);
    options.batch = given.batch.unwrap_or(options.batch);
    options.memory = given.memory.unwrap_or(options.memory);
    options.horizon = given.horizon.map_or(options.horizon, Into::into);
    (options.threads, options.is_sharded) = (given.threads.unwrap_or(options.threads), given.threads.is_some());
    (options.choices.only, options.choices.skip) = (given.only.clone(), given.skip.clone());
    options.choices.set = given.set.clone();
    for (table, file) in &given.load {
        options.loads.push(Load::read(program, table, Input::open(file).map_err(ReplayError::Input)?)?.into());
    }
    Ok(options)
}

enum Rows {
    Json(JsonRows),
    Tables(Tables),
}

struct Printer {
    rows: Rows,
    /// For each rule.
    wanted: Vec<bool>,
    buffer: Vec<u8>,
    out: StdoutLock<'static>,
    /// A sink cannot fail, so a failed write waits here for the next pause.
    error: Option<io::Error>,
    /// Some input is a pipe, so nothing may be held back.
    is_live: bool,
    bar: ProgressBar,
    bar_drawn: Instant,
    flushed: Instant,
}

impl Printer {
    fn new(program: &Program, args: &ReplayArgs, wanted: Vec<bool>, input_size: Option<u64>) -> Self {
        let rows = if io::stdout().is_terminal() {
            let feed_zone = || args.options.input.date.and_then(|_| TimeZone::get(FEED_ZONE).ok());
            let zone = args.rules.zone.as_ref().map(|zone| zone.rules.clone()).or_else(feed_zone);
            Rows::Tables(Tables::new(program.rules(), zone.unwrap_or(TimeZone::UTC)))
        } else {
            Rows::Json(JsonRows::new(program.rules()))
        };
        let (bar, template) = match input_size {
            Some(size) => (ProgressBar::new(size), "{wide_bar:.cyan/dim} {percent:>3}%  {msg}  {eta} left"),
            None => (ProgressBar::new_spinner(), "{spinner} {msg}"),
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸─");
        Self {
            rows,
            wanted,
            buffer: Vec::with_capacity(2 * BUFFER_BYTES),
            out: io::stdout().lock(),
            error: None,
            is_live: input_size.is_none(),
            bar: bar.with_style(style),
            bar_drawn: Instant::now(),
            flushed: Instant::now(),
        }
    }

    fn flush(&mut self) {
        if let Rows::Tables(tables) = &mut self.rows {
            tables.render(&mut self.buffer);
        }
        if !self.buffer.is_empty() && self.error.is_none() {
            self.error = self.bar.suspend(|| self.out.write_all(&self.buffer).and_then(|()| self.out.flush())).err();
        }
        self.buffer.clear();
        self.flushed = Instant::now();
    }
}

impl Sink for Printer {
    #[inline]
    fn row(&mut self, row: Row<'_>) {
        let held_bytes = match &mut self.rows {
            _ if !self.wanted[row.rule()] => return,
            Rows::Json(json) => {
                json.write(&mut self.buffer, &row);
                self.buffer.len()
            }
            Rows::Tables(tables) => tables.add(&row),
        };
        if held_bytes >= BUFFER_BYTES {
            self.flush();
        }
    }
}

impl Output for Printer {
    fn warning(&mut self, text: &str) {
        self.bar.suspend(|| warn(text));
    }

    fn traced_row(&mut self, row: Row<'_>, provenance: &Provenance) {
        let held_bytes = match &mut self.rows {
            _ if !self.wanted[row.rule()] => return,
            Rows::Json(json) => {
                json.write(&mut self.buffer, &row);
                provenance.add_to_line(&mut self.buffer);
                self.buffer.len()
            }
            Rows::Tables(tables) => tables.add_noted(&row, &provenance.to_string()),
        };
        if held_bytes >= BUFFER_BYTES {
            self.flush();
        }
    }

    fn pause(&mut self, progress: Progress) -> io::Result<()> {
        if self.is_live || self.flushed.elapsed() >= GATHER_TIME {
            self.flush();
        }
        if self.bar_drawn.elapsed() >= PROGRESS_INTERVAL {
            self.bar_drawn = Instant::now();
            self.bar.set_position(progress.bytes);
            self.bar.set_message(counted(progress.events, "event"));
        }
        // The error stays, so that nothing is written after a gap.
        self.error.as_ref().map_or(Ok(()), |error| Err(error.kind().into()))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.bar.finish_and_clear();
        self.flush();
        self.error.take().map_or(Ok(()), Err)
    }

    fn encoder(&self) -> Option<Encoder<u8>> {
        fn only(wanted: Vec<bool>, write: impl Fn(&mut Vec<u8>, &Row<'_>) + Send + Sync + 'static) -> Encoder<u8> {
            Arc::new(move |row, out| {
                if wanted[row.rule()] {
                    write(out, &row);
                }
            })
        }
        Some(match &self.rows {
            Rows::Json(json) => {
                let json = json.clone();
                only(self.wanted.clone(), move |out, row| json.write(out, row))
            }
            Rows::Tables(tables) => only(self.wanted.clone(), tables.encoder()),
        })
    }

    #[inline]
    fn encoded(&mut self, rows: &[u8]) {
        let held_bytes = match &mut self.rows {
            Rows::Json(_) => {
                self.buffer.extend_from_slice(rows);
                self.buffer.len()
            }
            Rows::Tables(tables) => tables.add_encoded(rows),
        };
        if held_bytes >= BUFFER_BYTES {
            self.flush();
        }
    }
}

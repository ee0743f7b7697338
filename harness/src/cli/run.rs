//! `followby run`: rows to standard output, and all else to standard error.

use std::io::{self, IsTerminal, StdoutLock, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use followby::trace::Provenance;
use followby::{Encoder, EngineOptions, Load, Output, Progress, ReplayError, Summary};
use followby_formats::{Input, JsonRows};
use followby_kernel::{Program, Row, Sink};

use super::args::{ReplayArgs, RunArgs};
use super::failure::{Failure, Status};
use super::inputs::Inputs;
use super::progress::Bar;
use super::row_files::{FilePlan, RowFiles};
use super::table::Tables;
use super::text::{note, warn};
use super::{checkpoint, interrupt, profile, rules, summary};

const BUFFER_BYTES: usize = 64 << 10;
/// How long rows from files gather on a terminal, so that they make a few tables rather than many.
const GATHER_TIME: Duration = Duration::from_millis(1000);

pub fn run(run: &RunArgs) -> Result<Status, Failure> {
    let (args, output, provenance) = (&run.replay, run.output.as_deref(), run.provenance);
    if run.recovery.checkpoint.is_some() {
        checkpoint::check_paths(run)?;
    }
    let (mut inputs, rule_file) = (Inputs::of_replay(args), rules::read(&args.rules)?);
    let program = rule_file.program_for(&mut inputs)?;
    let program = if provenance || run.report.report.is_some() { rules::traced(&program)? } else { program };
    let mut engine_options = engine_options(&program, args)?;
    (engine_options.provenance, engine_options.stop) = (provenance, interrupt::stop());
    let order_counts = inputs.order_counts();
    let replay = inputs.replay(&program)?;
    let render = |summary: &Summary| {
        summary::render(summary, &order_counts, &program, engine_options.isa, io::stderr().is_terminal())
    };
    if let Some(folder) = &run.recovery.checkpoint {
        let ready = checkpoint::Ready {
            args: run,
            rules: &rule_file.bytes,
            program: &program,
            options: &engine_options,
            replay,
        };
        return checkpoint::run(folder, ready, render);
    }
    let wanted = engine_options.choices.wanted(&program)?;
    let plan = output.map(|path| FilePlan::new(path, &program, &wanted)).transpose()?;
    // Opening a named pipe waits for its reader, and a signal must end that wait.
    if !output.is_some_and(|path| path.metadata().is_ok_and(|it| !it.is_file())) {
        interrupt::watch();
    }
    let page = run.report.open(args, &program, &wanted)?;
    let files = plan.map(|plan| RowFiles::create(plan, run, &program, replay.size().is_none())).transpose()?;
    interrupt::watch();
    let mut printer = Printer::new(&program, args, wanted, files, replay.size());
    let summary = match page {
        Some(page) => page.watch(replay, &engine_options, &mut printer, None)?,
        None if run.profile => profile::run(replay, &program, &engine_options, &mut printer)?,
        None => replay.run(&engine_options, &mut printer)?,
    };
    note(&render(&summary));
    Ok(Status::of_run(summary.is_violated))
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
    Files(RowFiles),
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
    bar: Bar,
    flushed: Instant,
}

impl Printer {
    fn new(
        program: &Program,
        args: &ReplayArgs,
        wanted: Vec<bool>,
        files: Option<RowFiles>,
        input_size: Option<u64>,
    ) -> Self {
        let rows = if let Some(files) = files {
            Rows::Files(files)
        } else if io::stdout().is_terminal() {
            Rows::Tables(Tables::new(program.rules(), args.shown_zone()))
        } else {
            Rows::Json(JsonRows::new(program.rules()))
        };
        Self {
            rows,
            wanted,
            buffer: Vec::with_capacity(2 * BUFFER_BYTES),
            out: io::stdout().lock(),
            error: None,
            is_live: input_size.is_none(),
            bar: Bar::new(input_size),
            flushed: Instant::now(),
        }
    }

    fn flush(&mut self) {
        match &mut self.rows {
            Rows::Tables(tables) => tables.render(&mut self.buffer),
            Rows::Files(files) if self.error.is_none() => self.error = files.flush().err(),
            _ => {}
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
            Rows::Files(files) => {
                self.error = self.error.take().or_else(|| files.write(&row, &[]).err());
                return;
            }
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
            Rows::Files(files) => {
                self.error = self.error.take().or_else(|| files.write(&row, &provenance.to_json()).err());
                return;
            }
        };
        if held_bytes >= BUFFER_BYTES {
            self.flush();
        }
    }

    fn pause(&mut self, progress: Progress) -> io::Result<()> {
        if self.is_live || self.flushed.elapsed() >= GATHER_TIME {
            self.flush();
        }
        self.bar.show(progress.events, progress.bytes);
        // The error stays, so that nothing is written after a gap.
        self.error.as_ref().map_or_else(interrupt::check, |error| Err(error.kind().into()))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.bar.clear();
        self.flush();
        if let (Rows::Files(files), None) = (&mut self.rows, &self.error) {
            return files.finish();
        }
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
            Rows::Files(_) => return None,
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
            Rows::Files(_) => unreachable!("they have no encoder"),
        };
        if held_bytes >= BUFFER_BYTES {
            self.flush();
        }
    }
}

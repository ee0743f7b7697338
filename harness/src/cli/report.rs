//! `--report`: the options, and the file that the page goes to.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use followby::report::{About, Report};
use followby::trace::{Event, EventRef, Funnel, Members, Provenance, Witness};
use followby::{EngineOptions, Output, Progress, Replay, ReplayError, Summary};
use followby_formats::printable;
use followby_kernel::{Program, Row, Sink};

use super::args::ReplayArgs;
use super::failure::Failure;
use super::outfile::{OutFile, cannot_write};
use super::table::clock;
use super::text;

const WARNINGS_MAX: usize = 20;

#[derive(Debug, Default, clap::Args)]
pub struct ReportArgs {
    /// Also write a page with the rows over time, the funnels and the causal graph
    #[arg(long, value_name = "FILE.html", help_heading = "Report")]
    pub report: Option<PathBuf>,
    /// The field that names an event's process there [default: a model's processes, else `process`, else the type]
    #[arg(long, value_name = "FIELD", requires = "report", help_heading = "Report")]
    pub process: Option<String>,
}

/// A report that is being made.
pub struct Page<'a> {
    report: Report,
    warnings: Vec<String>,
    args: &'a ReplayArgs,
    process_field: Option<&'a str>,
    out: OutFile,
    file: File,
}

impl ReportArgs {
    /// Opens the file before the run, so that a bad path costs no time.
    pub fn open<'a>(
        &'a self,
        args: &'a ReplayArgs,
        program: &Program,
        wanted: &[bool],
    ) -> Result<Option<Page<'a>>, Failure> {
        let Some(path) = self.report.as_deref() else { return Ok(None) };
        let has_field = |field: &&String| program.event_types().any(|ty| program.schema(ty).field(field).is_some());
        if let Some(field) = self.process.as_ref().filter(|field| !has_field(field)) {
            return Err(Failure::usage(format!("--process: no event type has a field `{}`", printable(field))));
        }
        // An input that was meant to follow the option would else be lost.
        if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm")) {
            return Err(Failure::usage(format!("--report {}: its name must end in .html", text::path(path))));
        }
        let (out, file) = OutFile::create(path, &args.sources(), false)?;
        let (report, process_field) = (Report::new(program, wanted), self.process.as_deref());
        Ok(Some(Page { report, warnings: Vec::new(), args, process_field, out, file }))
    }
}

impl Page<'_> {
    /// Replays a traced program, and then writes the page, however the run ended.
    pub fn watch(
        mut self,
        replay: Replay,
        options: &EngineOptions,
        output: &mut impl Output,
        other: Option<&mut dyn Witness>,
    ) -> Result<Summary, Failure> {
        let mut noted = Noted { output, warnings: &mut self.warnings };
        let (outcome, funnels) = replay.witness(options, &mut noted, &mut Both(&mut self.report, other));
        let written = self.write(&outcome, &funnels);
        written.and(outcome.map_err(Failure::from))
    }

    fn write(mut self, outcome: &Result<Summary, ReplayError>, funnels: &[Funnel]) -> Result<(), Failure> {
        let zone = self.args.shown_zone();
        let name = |path: &PathBuf| text::path(path.file_name().map_or(path, Path::new));
        self.warnings.extend(outcome.iter().flat_map(|summary| summary.losses.iter().take(WARNINGS_MAX).cloned()));
        let error = outcome.as_ref().err().map(|error| printable(&error.to_string()).into_owned());
        let page = self.report.page(&About {
            title: &name(&self.args.rules.rules),
            inputs: &self.args.inputs.iter().map(name).collect::<Vec<_>>(),
            warnings: &self.warnings,
            error: error.as_deref(),
            funnels,
            process_field: self.process_field,
            clock: &|nanos| clock(nanos, &zone),
        });
        let path = self.out.path().to_owned();
        let written = self.file.write_all(page.as_bytes()).and_then(|()| self.out.commit());
        written.map_err(|error| cannot_write(&path, &error))
    }
}

struct Both<'a, 'b>(&'a mut Report, Option<&'b mut dyn Witness>);

impl Witness for Both<'_, '_> {
    fn event(&mut self, event: Event<'_>, causes: &[EventRef], members: Members<'_>) {
        self.0.event(event, causes, members);
        self.1.iter_mut().for_each(|other| other.event(event, causes, members));
    }

    fn row(&mut self, row: &Row<'_>, members: Members<'_>) {
        self.0.row(row, members);
        self.1.iter_mut().for_each(|other| other.row(row, members));
    }
}

/// An output whose first warnings are also kept for the page.
struct Noted<'a, O> {
    output: &'a mut O,
    warnings: &'a mut Vec<String>,
}

impl<O: Output> Sink for Noted<'_, O> {
    fn row(&mut self, row: Row<'_>) {
        self.output.row(row);
    }
}

impl<O: Output> Output for Noted<'_, O> {
    fn warning(&mut self, text: &str) {
        self.warnings.extend((self.warnings.len() < WARNINGS_MAX).then(|| text.to_owned()));
        self.output.warning(text);
    }

    fn traced_row(&mut self, row: Row<'_>, provenance: &Provenance) {
        self.output.traced_row(row, provenance);
    }

    fn pause(&mut self, progress: Progress) -> io::Result<()> {
        self.output.pause(progress)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.output.finish()
    }
}

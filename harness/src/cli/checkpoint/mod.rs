//! `run --checkpoint`: a run that the same command takes up again, however it ended.

mod digest;
mod files;
mod folder;
mod identity;
mod keeper;
mod record;
mod tail;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use followby::{EngineOptions, Replay, ReplayError, Summary};
use followby_formats::{duration_nanos, printable};
use followby_kernel::{Program, SetupError};

use self::digest::Digest;
use self::files::{Files, remove_journals};
use self::folder::Folder;
use self::identity::Identity;
use self::keeper::{Checkpoints, FileKeeper};
use self::record::{Reached, Record};
use super::args::RunArgs;
use super::failure::{Failure, Status};
use super::interrupt;
use super::outfile::{cannot_write, spare_sources};
use super::row_files::FilePlan;
use super::text::{self, counted, note};

#[derive(Debug, Default, clap::Args)]
pub struct CheckpointArgs {
    /// Save the run's state in this folder as it goes, so that the same command takes it up again after a crash
    #[arg(long, value_name = "DIR", requires = "output", conflicts_with_all = ["provenance", "profile", "report"], help_heading = "Recovery")]
    pub checkpoint: Option<PathBuf>,
    /// The time between checkpoints, such as 100ms or 5m [default: 1s, or 20 times as long as one takes]
    #[arg(long, value_name = "DELAY", requires = "checkpoint", value_parser = duration_nanos, help_heading = "Recovery")]
    checkpoint_every: Option<i64>,
}

/// A run that is ready to start.
pub struct Ready<'a> {
    pub args: &'a RunArgs,
    /// The rule file's bytes.
    pub rules: &'a [u8],
    pub program: &'a Program,
    pub options: &'a EngineOptions,
    pub replay: Replay,
}

/// Refuses what can't be read or written a second time. It opens nothing, since opening a pipe may wait.
pub fn check_paths(run: &RunArgs) -> Result<(), Failure> {
    let args = &run.replay;
    let mut paths = args.inputs.iter().chain(args.options.load.iter().map(|(_, file)| file)).chain(&run.output);
    let is_stream =
        |path: &&PathBuf| *path == Path::new("-") || fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir());
    paths.find(is_stream).map_or(Ok(()), |path| {
        Err(Failure::usage(format!(
            "{}: --checkpoint needs files, since it can't go back in a pipe or a device",
            if path == Path::new("-") { "standard input".to_owned() } else { text::path(path) }
        )))
    })
}

/// `render` gives the summary's text.
pub fn run(folder: &Path, ready: Ready<'_>, render: impl Fn(&Summary) -> String) -> Result<Status, Failure> {
    let Ready { args, rules, program, options, replay } = ready;
    let output = args.output.as_deref().expect("the grammar requires it");
    let plan = FilePlan::new(output, program, &options.choices.wanted(program)?)?;
    plan.files.iter().try_for_each(|(path, _)| spare_sources(path, &args.replay.sources()))?;
    let folder = Folder::open(folder)?;
    let interval = args.recovery.checkpoint_every.map(|nanos| Duration::from_nanos(nanos.unsigned_abs()));
    let (earlier, identity) = (folder.read()?, Identity::of(args, output, rules)?);
    let checkpoints = Checkpoints { folder: &folder, identity, interval };
    let (written, reached) = earlier.map(|record| accept(record, &checkpoints, &plan)).transpose()?.unzip();
    if let (Some(written), Some(Reached::End { is_violated, summary })) = (&written, &reached) {
        return recall(&folder, &plan, written, summary).map(|()| Status::of_run(*is_violated));
    }

    interrupt::watch();
    let files = Files::open(program, &plan, &folder, written.as_deref())?;
    let failure = |error| Failure::from(ReplayError::Output(error));
    let saved = match reached {
        Some(Reached::Middle(saved, events)) => {
            note(&format!("{}: going on after {}\n", text::path(folder.path()), counted(events, "event")));
            Some(saved)
        }
        Some(_) => None,
        None => checkpoints
            .write(vec![Digest::default(); plan.files.len()], Reached::Start)
            .map(|()| None)
            .map_err(failure)?,
    };
    let mut keeper = FileKeeper::new(&checkpoints, files, replay.size());
    let summary = replay.resume(options, saved, &mut keeper).map_err(|error| match error {
        ReplayError::Setup(SetupError::Snapshot(error)) => folder.refusal(&folder.checkpoint(), &error.to_string()),
        other => other.into(),
    })?;
    let (text, is_violated) = (render(&summary), summary.is_violated);
    if summary.was_stopped {
        note(&format!("{text}The same command goes on from here.\n"));
    } else {
        let summary = console::strip_ansi_codes(&text).trim_start().to_owned();
        checkpoints.write(keeper.finished, Reached::End { is_violated, summary }).map_err(failure)?;
        remove_journals(&plan, &folder);
        note(&text);
    }
    Ok(Status::of_run(is_violated))
}

/// Takes a checkpoint apart, if it is this run's.
fn accept(record: Record, checkpoints: &Checkpoints<'_>, plan: &FilePlan) -> Result<(Vec<Digest>, Reached), Failure> {
    let other_files =
        || (record.files.len() != plan.files.len()).then(|| "it wrote another number of files".to_owned());
    match checkpoints.identity.change_from(&record.identity).or_else(other_files) {
        Some(change) => {
            let folder = checkpoints.folder;
            Err(folder.refusal(&folder.checkpoint(), &format!("this is another run's checkpoint: {change}")))
        }
        None => Ok((record.files, record.reached)),
    }
}

/// Tells of a run that has finished, if its files are as it left them.
fn recall(folder: &Folder, plan: &FilePlan, written: &[Digest], summary: &str) -> Result<(), Failure> {
    for ((path, _), written) in plan.files.iter().zip(written) {
        match Digest::of_file(path) {
            Ok(found) if found == *written => {}
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(cannot_write(path, &error)),
            _ => return Err(folder.refusal(path, "the run has finished, but this is no longer the file that it wrote")),
        }
    }
    remove_journals(plan, folder);
    note(&format!("{}: this run has already finished\n", text::path(folder.path())));
    summary.lines().for_each(|line| note(&format!("{}\n", printable(line))));
    Ok(())
}

//! The command line's grammar and help.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use followby_formats::FEED_ZONE;
pub use followby_formats::size_bytes as size;
use followby_kernel::Isa;
use jiff::tz::TimeZone;

use super::checkpoint::CheckpointArgs;
use super::convert::ConvertArgs;
use super::input::InputOptions;
use super::report::ReportArgs;
use super::schema::SourceArgs;
use super::simulate::SimulateArgs;

const STATUSES: &str = "\
Try it:  followby demo

Exit status:
  0  done
  1  done, and a @never rule produced a row
  2  bad rules or bad usage
  3  bad input; the rows up to there are printed
  4  a stated limit was reached";

/// Finds event patterns in tick data. Rules are written in Esper's EPL.
#[derive(Debug, Parser)]
#[command(name = "followby", version, after_help = STATUSES)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Replay the inputs, merged by time, and print the rules' rows
    Run(RunArgs),
    /// Say why rules fired, and why they did not
    Why(super::why::WhyArgs),
    /// Play a scenario through a model of processes, and print each event with its causes
    Simulate(SimulateArgs),
    /// Run a live network of sources, streams, processors and sinks
    Serve(super::serve::ServeArgs),
    /// Compile the rules, and print their errors and warnings
    Check(RulesArgs),
    /// Write the compiled rules as an image
    Compile {
        #[command(flatten)]
        rules: RulesArgs,
        /// The file to write
        #[arg(short, long, value_name = "IMAGE")]
        output: PathBuf,
    },
    /// Say what each rule matches and what it costs
    Explain {
        #[command(flatten)]
        rules: RulesArgs,
        /// Draw the automata, as SVG
        #[arg(long)]
        svg: bool,
    },
    /// Print the `create schema` statements that fit a file
    Schema(SourceArgs),
    /// Rewrite events as JSON Lines, a tape, CSV, Parquet or Arrow
    Convert(ConvertArgs),
    /// Time the kernel alone, on inputs decoded into memory
    Bench(super::bench::BenchArgs),
    /// Generate a day of ITCH order flow, and replay surveillance rules over it
    Demo(DemoArgs),
}

#[derive(Debug, clap::Args)]
pub struct RulesArgs {
    /// EPL text, or a compiled image
    pub rules: PathBuf,
    /// The time zone of `timer:at` and of text times with no offset, such as Europe/London [default: UTC]
    #[arg(long, value_parser = zone)]
    pub zone: Option<Zone>,
}

#[derive(Debug, clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub replay: ReplayArgs,
    /// Write the rows to a .jsonl, .csv, .parquet or .arrow file; `{rule}` in its name makes one for each rule
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Add to each row the ids of the input events that it was made from, and of their root causes
    #[arg(long)]
    pub provenance: bool,
    /// End with each rule's share of the time, its rows and its state; the run is slower, and on one thread
    #[arg(long, conflicts_with_all = ["provenance", "report"])]
    pub profile: bool,
    #[command(flatten)]
    pub report: ReportArgs,
    #[command(flatten)]
    pub recovery: CheckpointArgs,
}

#[derive(Debug, clap::Args)]
pub struct ReplayArgs {
    #[command(flatten)]
    pub rules: RulesArgs,
    /// Text, a feed, Parquet, Arrow or a tape, recognised by content; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    #[command(flatten)]
    pub options: ReplayOptions,
}

impl ReplayArgs {
    /// Every file that the replay reads.
    pub fn sources(&self) -> Vec<&Path> {
        let tables = self.options.load.iter().map(|(_, file)| file);
        self.inputs.iter().chain(tables).chain([&self.rules.rules]).map(PathBuf::as_path).collect()
    }

    /// The zone in which people are shown times.
    pub fn shown_zone(&self) -> TimeZone {
        let feed_zone = || self.options.input.date.and_then(|_| TimeZone::get(FEED_ZONE).ok());
        self.rules.zone.as_ref().map(|zone| zone.rules.clone()).or_else(feed_zone).unwrap_or(TimeZone::UTC)
    }
}

#[derive(Debug, Default, clap::Args)]
pub struct ReplayOptions {
    #[command(flatten)]
    pub input: InputOptions,
    /// Print the rows of these rules alone; those that feed them still run
    #[arg(long, value_name = "RULE", value_delimiter = ',', help_heading = "Rules")]
    pub only: Vec<String>,
    /// Leave these rules out, unless they feed others
    #[arg(long, value_name = "RULE", value_delimiter = ',', help_heading = "Rules")]
    pub skip: Vec<String>,
    /// Start a variable with this value
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment, help_heading = "Rules")]
    pub set: Vec<(String, String)>,
    /// Fill a table before the run, from CSV or JSON Lines with no times
    #[arg(long, value_name = "TABLE=FILE", value_parser = table_file, help_heading = "Rules")]
    pub load: Vec<(String, PathBuf)>,
    /// scalar, avx2 or avx512 [default: the best that the processor has]
    #[arg(long, value_parser = isa, help_heading = "Engine")]
    pub isa: Option<Isa>,
    /// The most events in one call to the engine; 1 feeds one at a time [default: 4096]
    #[arg(long, value_name = "N", help_heading = "Engine")]
    pub batch: Option<NonZeroUsize>,
    /// The cap on all rules' state together, such as 256M or 4G [default: half the machine's memory]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Engine")]
    pub memory: Option<usize>,
    /// The latest input events within which causes are followed exactly [default: 1000000]
    #[arg(long, value_name = "EVENTS", help_heading = "Engine")]
    pub horizon: Option<NonZeroUsize>,
    /// Share the keys and the rules out between N pinned threads [default: one matches, and another decodes]
    #[arg(long, value_name = "N", value_parser = threads, help_heading = "Engine")]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Debug, clap::Args)]
pub struct DemoArgs {
    /// Leave the order flow and the rules in this folder
    #[arg(long, value_name = "DIR")]
    pub keep: Option<PathBuf>,
    /// About how many events to generate; each takes some 28 bytes on disk
    #[arg(long, value_name = "N", default_value_t = 5_000_000, value_parser = clap::value_parser!(u64).range(1000..=1_000_000_000))]
    pub events: u64,
}

#[derive(Clone, Debug)]
pub struct Zone {
    pub name: String,
    pub rules: TimeZone,
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn table_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = assignment(text).ok().filter(|(table, file)| !table.is_empty() && !file.is_empty());
    parts.map(|(table, file)| (table, file.into())).ok_or("expected a table, `=` and a file, such as Limits=limits.csv")
}

pub fn zone(name: &str) -> Result<Zone, &'static str> {
    let rules = TimeZone::get(name).map_err(|_| "expected an IANA time zone, such as America/New_York or UTC")?;
    Ok(Zone { name: rules.iana_name().unwrap_or(name).to_owned(), rules })
}

fn threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().ok().filter(|threads: &NonZeroUsize| threads.get() <= 1024).ok_or("expected a number from 1 to 1,024")
}

fn isa(text: &str) -> Result<Isa, String> {
    let isa: Isa = text.parse().map_err(|_| "expected scalar, avx2 or avx512")?;
    if isa.is_available() { Ok(isa) } else { Err(format!("this processor lacks it; its best is {}", Isa::best())) }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_grammar_is_consistent() {
        Args::command().debug_assert();
    }
}

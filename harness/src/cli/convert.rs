//! `followby convert`: the inputs' events, merged by time, in another format.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use followby::ReplayError;
use followby_formats::{Catalog, Converter, Input, Merge, OutputFormat, Piece, ReadOptions, Reader, UNNAMED_TYPE};
use followby_kernel::Program;

use super::args::RulesArgs;
use super::failure::{Failure, Status};
use super::outfile::{OutFile, cannot_write};
use super::progress::Bar;
use super::schema::{SourceArgs, fitting};
use super::text::{self, counted, note, warn};
use super::{rules, timing};

#[derive(Debug, clap::Args)]
pub struct ConvertArgs {
    /// The file to write, in the format that its ending names: .jsonl, .tape, .csv, .parquet or .arrow
    #[arg(short, long, value_name = "OUTPUT")]
    output: PathBuf,
    /// The format to write, whatever the ending; `-o -` writes to standard output [default: jsonl, for `-`]
    #[arg(long = "as", value_name = "FORMAT")]
    format: Option<OutputFormat>,
    /// Rules that declare the types and the fields to write [default: those that `schema` prints]
    #[arg(long)]
    rules: Option<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn convert(args: &ConvertArgs) -> Result<Status, Failure> {
    let (path, is_stdout) = (&args.output, args.output == Path::new("-"));
    let format = output_format(args, is_stdout)?;
    let mut inputs = args.source.inputs();
    let rules = args.rules.clone().map(|rules| RulesArgs { rules, zone: args.source.zone.clone() });
    let program = rules.map(|rules| rules::read(&rules)?.program_for(&mut inputs)).transpose()?;
    let (mut inputs, options) = inputs.open()?;
    let sources: Vec<&Path> = args.source.inputs.iter().chain(&args.rules).map(PathBuf::as_path).collect();
    let (file, out): (_, Box<dyn Write + Send>) = match is_stdout {
        true => (None, Box::new(io::stdout())),
        false => OutFile::create(path, &sources, false).map(|(file, out)| (Some(file), Box::new(out) as _))?,
    };
    let catalog = Arc::new(catalog(program.as_ref(), &mut inputs, &options)?);
    let readers = inputs.into_iter().map(|input| Reader::new(input, &catalog, &options));
    let readers = readers.collect::<Result<Vec<_>, _>>().map_err(ReplayError::Input)?;
    let size: Option<u64> = readers.iter().map(Reader::size).sum();

    let failed = |error: io::Error| cannot_write(path, &error);
    let mut converter = Converter::new(format, &catalog, out).map_err(failed)?;
    let (mut merge, mut bar, mut events) = (Merge::reading_ahead(readers, &catalog), Bar::new(size), 0);
    while let Some(piece) = merge.next_piece().map_err(ReplayError::Input)? {
        match piece {
            Piece::Events { ty, store, range } => {
                events += range.len() as u64;
                converter.events(ty, store, range).map_err(failed)?;
            }
            Piece::Clock(time) => converter.clock(time).map_err(failed)?,
            Piece::Warning(text) => bar.suspend(|| warn(&text)),
            Piece::Pause if is_stdout && size.is_none() => converter.flush().map_err(failed)?,
            Piece::Pause => bar.show(events, merge.bytes_decoded()),
        }
    }
    drop(bar);
    converter.finish().map_err(failed)?.iter().for_each(|warning| warn(warning));
    file.map_or(Ok(()), OutFile::commit).map_err(failed)?;

    let name = if is_stdout { "standard output".to_owned() } else { text::path(path) };
    note(&format!("{name}: {}\n{}", counted(events, "event"), timing::summary_line(&options.order.counts)));
    if merge.skipped_records() > 0 {
        note(&format!("  {} skipped\n", counted(merge.skipped_records(), "bad record")));
    }
    let is_unnamed = catalog.types().iter().any(|ty| ty.schema.name == UNNAMED_TYPE);
    if is_unnamed && program.is_none() && options.event_type.is_none() {
        note(&format!("  their type is `{UNNAMED_TYPE}`; --type or --rules gives it another name\n"));
    }
    if merge.unused_events() > 0 {
        let whose = if program.is_some() { "the rules don't name" } else { "`schema` doesn't list" };
        let count = counted(merge.unused_events(), "event");
        warn(&format!("left out the fields of {count} of types that {whose}"));
    }
    Ok(Status::Done)
}

fn output_format(args: &ConvertArgs, is_stdout: bool) -> Result<OutputFormat, Failure> {
    let by_name = if is_stdout { Some(OutputFormat::JsonLines) } else { OutputFormat::of_path(&args.output) };
    match args.format.or(by_name) {
        Some(OutputFormat::Tape | OutputFormat::Parquet | OutputFormat::Arrow)
            if is_stdout && io::stdout().is_terminal() =>
        {
            Err(Failure::usage("that format is binary; send it to a file or a pipe".to_owned()))
        }
        Some(format) => Ok(format),
        None => Err(Failure::usage(format!(
            "{}: its name must end in .jsonl, .tape, .csv, .parquet or .arrow, unless --as names the format",
            text::path(&args.output)
        ))),
    }
}

fn catalog(program: Option<&Program>, inputs: &mut [Input], options: &ReadOptions) -> Result<Catalog, Failure> {
    Ok(match program {
        Some(program) => {
            Catalog::whole(program.event_types().map(|ty| (program.schema(ty).clone(), program.is_inserted(ty))))
        }
        None => Catalog::fitting(fitting(inputs, options)?),
    })
}

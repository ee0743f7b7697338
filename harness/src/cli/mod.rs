//! The commands: each turns its arguments into calls on the libraries, and their results into text and a status.

mod args;
mod bench;
mod checkpoint;
mod convert;
mod curve;
mod demo;
mod failure;
mod input;
mod inputs;
mod interrupt;
mod outfile;
mod profile;
mod progress;
mod report;
mod row_files;
mod rules;
mod run;
mod schema;
mod serve;
mod simulate;
mod summary;
mod table;
mod text;
mod timing;
mod why;

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use clap::Parser;

use self::args::{Args, Command, RulesArgs};
use self::failure::{Failure, Status};
use self::text::{counted, note, print};

pub fn main() -> ExitCode {
    let result = match Args::parse().command {
        Command::Run(args) => run::run(&args),
        Command::Why(args) => why::why(&args),
        Command::Simulate(args) => simulate::simulate(&args),
        Command::Serve(args) => serve::serve(&args),
        Command::Check(args) => check(&args),
        Command::Compile { rules, output } => compile(&rules, &output),
        Command::Explain { rules, svg } => explain(&rules, svg),
        Command::Schema(args) => schema::schema(&args),
        Command::Convert(args) => convert::convert(&args),
        Command::Bench(args) => bench::bench(&args),
        Command::Demo(args) => demo::demo(&args),
    };
    let status = result.unwrap_or_else(Failure::report);
    interrupt::pass_on();
    ExitCode::from(status as u8)
}

fn check(args: &RulesArgs) -> Result<Status, Failure> {
    let program = rules::read(args)?.program()?;
    let count = counted(program.rules().len() as u64, "rule");
    note(&format!("{}: {count}, no errors\n", text::path(&args.rules)));
    Ok(Status::Done)
}

fn compile(args: &RulesArgs, output: &Path) -> Result<Status, Failure> {
    let program = rules::read(args)?.program()?;
    let name = text::path(output);
    if fs::canonicalize(output).is_ok_and(|output| fs::canonicalize(&args.rules).is_ok_and(|rules| rules == output)) {
        return Err(Failure::usage(format!("{name}: the image would overwrite the rules; give -o another name")));
    }
    fs::write(output, program.to_image())
        .map_err(|error| Failure::usage(format!("{name}: cannot write it: {error}")))?;
    Ok(Status::Done)
}

fn explain(args: &RulesArgs, svg: bool) -> Result<Status, Failure> {
    let compiled = rules::read(args)?.compile()?;
    print(&if svg { compiled.explain_svg() } else { compiled.explain() })
}

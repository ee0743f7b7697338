//! `followby simulate`: plays a scenario through a model, and prints every event with its causes.

mod log;

use std::cell::RefCell;
use std::io::{self, IsTerminal};

use self::log::{Log, Shared};
use super::args::ReplayArgs;
use super::failure::{Failure, Status};
use super::inputs::Inputs;
use super::report::ReportArgs;
use super::text::note;
use super::{rules, run, summary};

#[derive(Debug, clap::Args)]
#[command(mut_arg("rules", |it| it.value_name("MODEL")), mut_arg("inputs", |it| it.value_name("SCENARIO")))]
pub struct SimulateArgs {
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn simulate(SimulateArgs { replay: args, report }: &SimulateArgs) -> Result<Status, Failure> {
    let mut inputs = Inputs::of_replay(args);
    let program = rules::traced(&rules::read(&args.rules)?.program_for(&mut inputs)?)?;
    let mut options = run::engine_options(&program, args)?;
    options.runs_on = args.options.input.timing.until.is_none();
    let order_counts = inputs.order_counts();
    let replay = inputs.replay(&program)?;
    let wanted = options.choices.wanted(&program)?;
    let log = RefCell::new(Log::new(&program, &wanted, args.shown_zone()));
    let (mut output, mut witness) = (Shared(&log), Shared(&log));
    let summary = match report.open(args, &program, &wanted)? {
        Some(page) => page.watch(replay, &options, &mut output, Some(&mut witness))?,
        None => replay.witness(&options, &mut output, &mut witness).0?,
    };
    note(&summary::render(&summary, &order_counts, &program, options.isa, io::stderr().is_terminal()));
    Ok(if summary.is_violated { Status::Violated } else { Status::Done })
}

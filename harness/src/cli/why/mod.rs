//! `followby why`: what each rule's rows were made from, and what became of the partial matches that gave none.

mod funnels;
mod page;
mod stories;
mod times;

use std::io;

use followby::trace::{Answer, Focus, Question};
use followby::{Output, Progress};
use followby_formats::printable;
use followby_kernel::{Program, Row, Sink};

use self::page::Page;
use super::args::ReplayArgs;
use super::failure::{Failure, Status};
use super::inputs::Inputs;
use super::text::{print, warn};
use super::{rules, run};

/// The statements upstream of a silent rule that are shown with it.
const FEEDERS_MAX: usize = 4;

#[derive(Debug, clap::Args)]
pub struct WhyArgs {
    #[command(flatten)]
    replay: ReplayArgs,
    /// Ask about these rules alone [default: all that print]
    #[arg(long, value_name = "RULE", value_delimiter = ',', help_heading = "Question")]
    rule: Vec<String>,
    /// Only what has an event with this value, such as sym=IBM; one event must have all that are given
    #[arg(long, value_name = "FIELD=VALUE", value_parser = super::args::assignment, help_heading = "Question")]
    key: Vec<(String, String)>,
    /// Only what has the event with this @id, or at this position
    #[arg(long, value_name = "ID", allow_negative_numbers = true, help_heading = "Question")]
    event: Option<String>,
    /// Only from this time on: 09:30:00.5, 2024-03-01T09:30:00, 90s, or nanoseconds
    #[arg(long, value_name = "TIME", help_heading = "Question")]
    since: Option<String>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", help_heading = "Question")]
    through: Option<String>,
    /// How many rows, and how many misses, to show for each rule
    #[arg(short = 'n', long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..), help_heading = "Question")]
    examples: u16,
}

/// Takes the rows, which the answer tells of.
struct Silence;

impl Sink for Silence {
    fn row(&mut self, _: Row<'_>) {}
}

impl Output for Silence {
    fn warning(&mut self, text: &str) {
        warn(text);
    }

    fn pause(&mut self, _: Progress) -> io::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn why(args: &WhyArgs) -> Result<Status, Failure> {
    let mut inputs = Inputs::of_replay(&args.replay);
    let program = rules::traced(&rules::read(&args.replay.rules)?.program_for(&mut inputs)?)?;
    let mut options = run::engine_options(&program, &args.replay)?;
    if let Some(name) = args.rule.iter().find(|&name| program.rules().iter().all(|rule| rule.name != *name)) {
        return Err(
            followby::unknown("--rule", "rule", name, program.rules().iter().map(|rule| rule.name.as_str())).into()
        );
    }
    options.choices.only.extend(args.rule.iter().cloned());
    let wanted = options.choices.wanted(&program)?;
    let is_asked = |&rule: &usize| {
        wanted[rule]
            && (program.rules()[rule].outputs || !options.choices.only.is_empty() || program.rules()[rule].never)
    };
    let asked: Vec<usize> = (0..wanted.len()).filter(is_asked).collect();

    let times = times::Times::new(&args.replay);
    let question = Question {
        focus: focus(args, &program, &times)?,
        rules: program.needed_by(asked.iter().copied()),
        examples: args.examples.into(),
    };
    let (summary, answer) = inputs.replay(&program)?.why(&options, &mut Silence, &question);
    let mut page = Page::new(&program, times);
    if question.focus.is_narrow() && answer.focused_events == 0 && summary.is_ok() {
        warn("no input event fits the question");
    }
    for &rule in &asked {
        tell(&mut page, &answer, rule, &asked, question.focus.is_narrow());
    }
    // After bad input, the answer is still that of all before it.
    if summary.is_ok() || answer.focused_events > 0 {
        print(&page.finish())?;
    }
    summary?.losses.iter().for_each(|loss| warn(loss));
    Ok(Status::Done)
}

fn focus(args: &WhyArgs, program: &Program, times: &times::Times) -> Result<Focus, Failure> {
    let fields = || program.event_types().flat_map(|ty| &program.schema(ty).fields).map(|field| field.name.as_str());
    if let Some((name, _)) = args.key.iter().find(|(name, _)| fields().all(|field| field != name)) {
        let mut known: Vec<&str> = fields().collect();
        known.truncate(known.len() - 1);
        known.sort_unstable();
        known.dedup();
        return Err(followby::unknown("--key", "field", name, known.into_iter()).into());
    }
    let time = |option: &str, text: &Option<String>, otherwise| {
        let parsed = text.as_deref().map(|text| times.parse(text).ok_or(text)).transpose();
        parsed.map(|time| time.unwrap_or(otherwise)).map_err(|text| {
            let forms = "09:30:00.5, 2024-03-01T09:30:00, 90s, or a number of nanoseconds";
            Failure::usage(format!("{option}: `{}` is no time; write {forms}", printable(text)))
        })
    };
    let span = time("--since", &args.since, i64::MIN)?..=time("--through", &args.through, i64::MAX)?;
    if span.is_empty() {
        return Err(Failure::usage("--since is later than --through".to_owned()));
    }
    Ok(Focus { key: args.key.clone(), event: args.event.clone(), span })
}

fn rows_of(answer: &Answer, rule: usize) -> u64 {
    answer.funnels.iter().find(|funnel| funnel.rule == rule).map_or(0, |funnel| funnel.rows)
}

fn tell(page: &mut Page<'_>, answer: &Answer, rule: usize, asked: &[usize], is_narrow: bool) {
    let (funnels, rows) =
        (|rule| answer.funnels.iter().filter(move |funnel| funnel.rule == rule), rows_of(answer, rule));
    page.heading(rule, rows, None);
    funnels(rule).for_each(|funnel| page.funnel(funnel));
    let absences: Vec<&String> = funnels(rule).flat_map(|funnel| &funnel.absences).collect();
    for (number, story) in (1..).zip(answer.stories.iter().filter(|story| story.rule == rule)) {
        page.story(story, [number, rows], &absences);
    }
    if rows == 0 || is_narrow || asked.len() == 1 {
        funnels(rule).for_each(|funnel| page.misses(funnel));
    }
    // A rule may be silent because those that feed it are.
    let (statements, mut silent) = (&page.program.tables().statements, vec![rule]);
    let mut next = 0;
    while let Some(&reader) = silent.get(next).filter(|_| rows == 0) {
        let feeds =
            |&writer: &usize| statements[writer].writes.iter().any(|name| statements[reader].reads.contains(name));
        let is_silent =
            |&writer: &usize| rows_of(answer, writer) == 0 && !asked.contains(&writer) && page.inserts(writer);
        let found: Vec<usize> = (0..statements.len()).filter(feeds).filter(is_silent).collect();
        for writer in found {
            if !silent.contains(&writer) && silent.len() <= FEEDERS_MAX {
                silent.push(writer);
                page.heading(writer, 0, Some(reader));
                funnels(writer).for_each(|funnel| page.funnel(funnel));
                funnels(writer).for_each(|funnel| page.misses(funnel));
            }
        }
        next += 1;
    }
}

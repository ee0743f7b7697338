//! `run --profile`, and its table.

use std::cmp::Reverse;
use std::io::{self, ErrorKind, IsTerminal};
use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str, style};
use followby::{EngineOptions, Output, Profile, Replay, ReplayError, Summary};
use followby_formats::printable;
use followby_kernel::Program;
use indicatif::{HumanBytes, HumanCount};

use super::text::{counted, note};

const HEADINGS: [&str; 6] = ["rule", "share", "time", "rows", "live state", "peak state"];
/// On a terminal, the rules after so many of the costliest share a line.
const RULES_SHOWN_MAX: usize = 30;

/// A run that ends at a limit has its table too, since that shows who held the memory.
pub fn run(
    replay: Replay,
    program: &Program,
    options: &EngineOptions,
    output: &mut impl Output,
) -> Result<Summary, ReplayError> {
    let (summary, profile) = replay.profile(options, output);
    if !matches!(&summary, Err(ReplayError::Output(error)) if error.kind() == ErrorKind::BrokenPipe) {
        note(&render(&profile, program, io::stderr().is_terminal()));
    }
    summary
}

fn render(profile: &Profile, program: &Program, is_terminal: bool) -> String {
    if profile.rules.is_empty() {
        return String::new();
    }
    let mut rules: Vec<_> = program.rules().iter().zip(&profile.rules).collect();
    rules.sort_by_key(|(_, rule)| Reverse(rule.time));
    let others = rules.split_off(if is_terminal { RULES_SHOWN_MAX.min(rules.len()) } else { rules.len() });
    let in_kernel = profile.shared + profile.rules.iter().map(|rule| rule.time).sum::<Duration>();
    let line = |name: String, time: Duration, is_in_kernel: bool, counts: Option<[u64; 3]>| {
        let share = format!("{:.1}%", 100.0 * time.as_secs_f64() / in_kernel.as_secs_f64().max(1e-9));
        let [rows, live, peak] = counts.map_or_else(Default::default, |[rows, live, peak]| {
            [HumanCount(rows).to_string(), HumanBytes(live).to_string(), HumanBytes(peak).to_string()]
        });
        let share = if is_in_kernel { share } else { String::new() };
        [name, share, format!("{:.3} ms", time.as_secs_f64() * 1e3), rows, live, peak]
    };
    let mut lines = vec![HEADINGS.map(str::to_owned)];
    for (info, rule) in rules {
        let counts = [rule.rows, rule.state_bytes, rule.peak_state_bytes];
        lines.push(line(printable(&info.name).into_owned(), rule.time, true, Some(counts)));
    }
    if !others.is_empty() {
        let sum = |count: fn(&followby::RuleProfile) -> u64| others.iter().map(|(_, rule)| count(rule)).sum();
        let counts = [sum(|rule| rule.rows), sum(|rule| rule.state_bytes), sum(|rule| rule.peak_state_bytes)];
        let name = format!("({})", counted(others.len() as u64, "more rule"));
        lines.push(line(name, others.iter().map(|(_, rule)| rule.time).sum(), true, Some(counts)));
    }
    lines.push(line("(shared by all rules)".to_owned(), profile.shared, true, None));
    lines.push(line("(reading the input)".to_owned(), profile.reading, false, None));
    lines.push(line("(writing the rows)".to_owned(), profile.writing, false, None));

    let width = |column: usize| lines.iter().map(|cells| measure_text_width(&cells[column])).max().unwrap_or(0);
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(width);
    let join = |cells: &[String; HEADINGS.len()]| {
        let alignment = |column| if column == 0 { Alignment::Left } else { Alignment::Right };
        let padded =
            cells.iter().enumerate().map(|(column, cell)| pad_str(cell, widths[column], alignment(column), None));
        format!("  {}", padded.collect::<Vec<_>>().join("  ").trim_end())
    };
    let heading = style(join(&lines[0])).for_stderr().bold();
    lines[1..].iter().fold(format!("\n{heading}\n"), |text, cells| text + &join(cells) + "\n")
}

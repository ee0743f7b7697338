//! The closing summary of a replay.

use std::cmp::Reverse;

use console::{Alignment, measure_text_width, pad_str, style};
use followby::Summary;
use followby_formats::{OrderCounts, printable};
use followby_kernel::{Isa, Program};
use indicatif::{HumanBytes, HumanCount};

use super::text::{counted, rate};
use super::timing;

/// On a terminal, a longer list of rules would push the rows off the screen.
const RULES_SHOWN_MAX: usize = 20;

pub fn render(summary: &Summary, order: &OrderCounts, program: &Program, isa: Isa, is_terminal: bool) -> String {
    let seconds = summary.elapsed.as_secs_f64();
    let headline =
        format!("{} in {seconds:.3} s: {}", counted(summary.events, "event"), rate(summary.events as f64 / seconds));
    let threads = if summary.threads > 1 { format!(", {} threads", summary.threads) } else { String::new() };
    let mut text = format!(
        "{}{}{}\n  {} late, {} of unused types; peak state {}; {isa}{threads}\n",
        if is_terminal { "\n" } else { "" },
        if summary.was_stopped { "Interrupted after " } else { "" },
        style(headline).for_stderr().bold(),
        HumanCount(summary.late_events),
        HumanCount(summary.unused_events),
        HumanBytes(summary.peak_state_bytes),
    );
    text += &timing::summary_line(order);
    if summary.skipped_records > 0 {
        text += &format!("  {} skipped\n", counted(summary.skipped_records, "bad record"));
    }
    let wanted =
        program.rules().iter().zip(&summary.rules).filter_map(|(rule, counters)| Some((rule, counters.as_ref()?)));
    let mut rules: Vec<_> =
        wanted.filter(|(rule, _)| rule.outputs || rule.never).map(|(rule, it)| (rule, &it.rows)).collect();
    let mut left_out = Vec::new();
    if is_terminal && rules.len() > RULES_SHOWN_MAX {
        rules.sort_by_key(|&(rule, &rows)| Reverse((rule.never && rows > 0, rows)));
        left_out = rules.split_off(RULES_SHOWN_MAX);
    }
    let name_width = rules.iter().map(|(rule, _)| measure_text_width(&printable(&rule.name))).max().unwrap_or(0);
    let count_width = rules.iter().map(|&(_, &rows)| HumanCount(rows).to_string().len()).max().unwrap_or(0);
    for (rule, &rows) in rules {
        let name = printable(&rule.name);
        let name = pad_str(&name, name_width, Alignment::Left, None);
        let indent = " ".repeat(count_width - HumanCount(rows).to_string().len());
        let count = style(counted(rows, if rule.never { "violation" } else { "row" })).for_stderr();
        text += &format!("  {name}  {indent}{}\n", if rule.never && rows > 0 { count.red() } else { count });
    }
    if !left_out.is_empty() {
        let rows = counted(left_out.iter().map(|&(_, &rows)| rows).sum(), "row");
        text += &format!("  and {rows} from {}\n", counted(left_out.len() as u64, "more rule"));
    }
    summary.losses.iter().fold(text, |text, loss| text + &format!("warning: {loss}\n"))
}

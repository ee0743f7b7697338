//! A rule's funnel, as a table, and its nearest misses.

use console::{Alignment, measure_text_width, pad_str, style};
use followby::trace::{Ending, EndingKind, Funnel, Miss, Near};
use followby_formats::printable;
use indicatif::HumanCount;

use super::page::{Page, cut};
use super::times::period;

const STEP_WIDTH_MAX: usize = 64;
const TEXT_WIDTH_MAX: usize = 160;
const BAR_CELLS: u64 = 12;
/// The widest of the words that say what an event is to a miss.
const ROLE_WIDTH: usize = "too late".len();

/// The share that passed. Some is never shown as none, nor most as all.
fn bar(passed: u64, reached: u64) -> String {
    let share = (u128::from(passed) * u128::from(BAR_CELLS) / u128::from(reached.max(1))) as u64;
    let full = share.max((passed > 0).into()) as usize;
    let rest = if reached == 0 { 0 } else { BAR_CELLS as usize - full };
    format!("{}{}", style("█".repeat(full)).green(), style("·".repeat(rest)).dim())
}

impl Page<'_> {
    pub fn funnel(&mut self, funnel: &Funnel) {
        let texts: Vec<String> = funnel.steps.iter().map(|step| cut(&step.text, STEP_WIDTH_MAX)).collect();
        let width = texts.iter().map(|text| measure_text_width(text)).fold("step".len(), usize::max);
        let most = funnel.steps.iter().map(|step| step.reached).chain(funnel.drops.iter().map(|drop| drop.count)).max();
        let digits = HumanCount(most.unwrap_or(0)).to_string().len().max("reached".len());
        let count = |count: u64| format!("{:>digits$}", HumanCount(count).to_string());
        let loss =
            |lost: u64, phrase: &str| format!("  {} {}", style(HumanCount(lost)).red(), cut(phrase, TEXT_WIDTH_MAX));
        self.gap();
        if !funnel.steps.is_empty() {
            self.line(2, style(format!("{:width$}  {:>digits$}  {:>digits$}", "step", "reached", "passed")).dim());
        }
        for (step, text) in funnel.steps.iter().zip(&texts) {
            let (text, counts) = (pad_str(text, width, Alignment::Left, None), [step.reached, step.passed].map(count));
            self.line(2, format!("{text}  {}  {}", counts.join("  "), bar(step.passed, step.reached)));
            step.endings.iter().for_each(|ending| self.line(2, loss(ending.count, &ending.phrase())));
            if step.waiting > 0 {
                self.line(4, format!("{} still waiting at the end", style(HumanCount(step.waiting)).yellow()));
            }
            if step.is_start && step.reached == 0 && std::ptr::eq(step, &funnel.steps[0]) {
                self.line(4, style("no such event came").yellow());
            }
        }
        if let Some(matches) = funnel.recognized {
            self.line(2, format!("{:width$}  {:digits$}  {}", "matches", "", count(matches)));
        }
        if !funnel.drops.is_empty() {
            self.line(2, "then");
            funnel.drops.iter().for_each(|drop| self.line(2, loss(drop.count, &drop.phrase())));
        }
    }

    pub fn misses(&mut self, funnel: &Funnel) {
        for (number, miss) in (1..).zip(&funnel.misses) {
            self.gap();
            let title = if number == 1 { "Nearest miss".to_owned() } else { format!("Miss {number}") };
            self.line(2, format!("{}: {}", style(title).bold(), cut(&self.fate(funnel, miss), 2 * TEXT_WIDTH_MAX)));
            for (index, member) in miss.members.iter().enumerate() {
                self.role(if index == 0 { "had" } else { "" }, self.event(member));
            }
            miss.near.iter().for_each(|near| self.near(miss, near));
            miss.ended_by.iter().for_each(|event| self.role("ended by", self.event(event)));
        }
        if funnel.unwatched > 0 && !funnel.misses.is_empty() {
            self.gap();
            let unwatched = HumanCount(funnel.unwatched);
            let note = format!(
                "Too many waited at once to look for near events for {unwatched} of them. Narrow it with --key, --event or --from."
            );
            self.line(2, style(note).dim());
        }
    }

    fn role(&mut self, role: &str, text: String) {
        self.line(4, format!("{}  {text}", style(format!("{role:ROLE_WIDTH$}")).dim()));
    }

    fn fate(&self, funnel: &Funnel, miss: &Miss) -> String {
        use EndingKind::{Dependent, Distinct, Having, Limit, Where, While};
        let step = funnel.steps.get(miss.step);
        let text = step.map_or("", |step| &step.text);
        match &miss.ending {
            Some((ending @ Ending { kind: Where | Having | While | Limit | Distinct | Dependent, .. }, time)) => {
                format!("a match at {}: {}", self.times.show(*time), ending.phrase())
            }
            Some((ending, time)) => {
                format!("waited {} for `{text}`, then {}", period(time.saturating_sub(miss.since)), ending.phrase())
            }
            None if step.is_some_and(|step| step.is_start) => format!("did not pass `{text}`"),
            None => format!("still waiting for `{text}`, since {}", self.times.show(miss.since)),
        }
    }

    fn near(&mut self, miss: &Miss, near: &Near) {
        if let Some(event) = &near.event {
            self.role(if near.failed.is_empty() { "too late" } else { "nearest" }, self.event(event));
            if let (true, Some((_, end))) = (near.failed.is_empty(), &miss.ending) {
                let delay = match event.time.saturating_sub(*end) {
                    0 => "at that very instant".to_owned(),
                    nanos => format!("{} after that", period(nanos)),
                };
                self.role("", format!("would have passed, but came {}", style(delay).red()));
            }
        }
        for test in &near.failed {
            let reading =
                |(text, value): &(String, String)| format!("{} was {}", printable(text), style(cut(value, 48)).red());
            let readings: Vec<String> = test.readings.iter().map(reading).collect();
            let colon = if readings.is_empty() { "" } else { ": " };
            self.role("failed", format!("`{}`{colon}{}", cut(&test.text, TEXT_WIDTH_MAX), readings.join(", ")));
        }
    }
}

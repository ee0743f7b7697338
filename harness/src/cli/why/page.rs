//! The text of an answer, and the lines that all its parts share.

use std::fmt::Display;

use console::style;
use followby::trace::Shown;
use followby_formats::printable;
use followby_kernel::Program;
use followby_kernel::tables::Effect;

use super::times::Times;
use crate::cli::text::counted;

const FIELDS_WIDTH_MAX: usize = 160;

pub struct Page<'a> {
    pub program: &'a Program,
    pub times: Times,
    text: String,
}

/// Users' text, made safe for a terminal, and cut short.
pub fn cut(text: &str, width_max: usize) -> String {
    console::truncate_str(&printable(text), width_max, "…").into_owned()
}

/// An inserted event has no id, so it goes by its serial.
pub fn name(event: &Shown) -> String {
    let id = event.id.as_ref().map_or_else(|| format!("#{}", event.serial), |id| cut(&id.to_string(), 48));
    let type_name = if event.type_name.starts_with('@') { "event".to_owned() } else { cut(&event.type_name, 48) };
    format!("{} {}", style(type_name).bold(), style(id).yellow())
}

impl<'a> Page<'a> {
    pub fn new(program: &'a Program, times: Times) -> Self {
        Self { program, times, text: String::new() }
    }

    pub fn line(&mut self, indent: usize, text: impl Display) {
        self.text += format!("{}{text}", " ".repeat(indent)).trim_end();
        self.text.push('\n');
    }

    /// Starts a paragraph.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    fn inserted_type(&self, rule: usize) -> Option<&str> {
        let tables = self.program.tables();
        let (_, ids) = tables.parts().nth(rule)?;
        let Effect::Insert { event_type } = tables.rules[ids.end as usize - 1].output.effect else { return None };
        Some(&tables.types[event_type as usize].schema.name)
    }

    pub fn inserts(&self, rule: usize) -> bool {
        self.inserted_type(rule).is_some()
    }

    pub fn rule_name(&self, rule: usize) -> String {
        printable(&self.program.rules()[rule].name).into_owned()
    }

    /// `feeds` is the rule for whose sake it is shown.
    pub fn heading(&mut self, rule: usize, rows: u64, feeds: Option<usize>) {
        let is_never = self.program.rules()[rule].never;
        let outcome = match (rows, feeds) {
            (_, Some(reader)) => {
                let stream = printable(self.inserted_type(rule).unwrap_or_default()).into_owned();
                style(format!("inserted no {stream} for {}", self.rule_name(reader))).yellow()
            }
            (0, _) if is_never => style("was never violated".to_owned()).green(),
            (0, _) => style("did not fire".to_owned()).yellow(),
            _ if is_never => style(format!("was violated {}", times(rows))).red(),
            _ => style(format!("fired {}", times(rows))).green(),
        };
        self.gap();
        self.line(0, format!("{} {outcome}", style(self.rule_name(rule)).bold().cyan()));
    }

    pub fn event(&self, event: &Shown) -> String {
        let fields = cut(&event.fields, FIELDS_WIDTH_MAX);
        format!("{}  {}  {fields}", name(event), style(self.times.show(event.time)).dim())
    }

    pub fn finish(self) -> String {
        if self.text.is_empty() { "No rule gives rows.".to_owned() } else { self.text }
    }
}

fn times(count: u64) -> String {
    match count {
        1 => "once".to_owned(),
        2 => "twice".to_owned(),
        _ => counted(count, "time"),
    }
}

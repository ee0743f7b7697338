//! `explain`: what each rule matches and what it costs, in words or as a drawing.
//!
//! It compiles the program's source again and keeps the notes, so plain compiling holds nothing for it. Every figure
//! comes from the tables. Every list is cut short, so the size of a rule doesn't decide the size of its account.

mod automata;
mod bounds;
mod diagram;
mod filters;
mod meaning;
mod memory;
mod outline;
mod placement;
mod query;
mod quote;
mod shared;
mod study;
mod svg;
mod threads;

use outline::{Line, count};
use query::QueryView;
use study::{StatementView, Study};

use crate::{Compiled, Compiler, stack};

/// Further rules get one line each.
const RULES_IN_FULL_MAX: usize = 100;

impl Compiled {
    /// For each rule: what it matches, its keys and thresholds, its automaton, and its memory. For a stream
    /// query: its sources, windows, indexes, aggregates, output and memory. Then what the rules share.
    /// The text is for people, and its wording may change in any version.
    pub fn explain(&self) -> String {
        self.study(|study| text(study, &threads::phrases(study, &self.program.tables().groups)))
    }

    /// The rules' automata and the queries' flows, as one self-contained SVG document.
    pub fn explain_svg(&self) -> String {
        self.study(svg::document)
    }

    fn study(&self, write: impl Fn(&Study) -> String + Sync) -> String {
        let origin = &self.program.tables().origin;
        let functions = self.program.tables().library.registry();
        let compiler =
            Compiler { schemas: origin.schemas.clone(), zone: origin.zone.clone(), functions, ..Compiler::new() };
        stack::with_room(|| match Study::new(&compiler, &origin.source) {
            Ok(study) => write(&study),
            Err(errors) => errors.to_string(),
        })
    }
}

fn text(study: &Study, threads: &[String]) -> String {
    let mut out = String::new();
    if study.statements().len() == 0 {
        return "There are no rules, only declarations.\n".to_owned();
    }
    for (rule, threads) in study.statements().zip(threads).take(RULES_IN_FULL_MAX) {
        out += &format!("{}\n", rule.main.title());
        sections(&rule).iter().for_each(|section| section.write(1, &mut out));
        Line::new(format!("Threads: {threads}")).write(1, &mut out);
        out.push('\n');
    }
    if study.statements().len() > RULES_IN_FULL_MAX {
        let others = count(study.statements().len() - RULES_IN_FULL_MAX, "more rule");
        out += &format!("{others}, in brief. To see one in full, explain a file without the others.\n");
        for (rule, threads) in study.statements().zip(threads).skip(RULES_IN_FULL_MAX) {
            Line::new(format!("{}: {}; threads: {threads}", rule.main.title(), brief(&rule))).write(1, &mut out);
        }
        out.push('\n');
    }
    out += "Shared by all rules\n";
    if study.tables.causes.is_some() {
        let history =
            "A history of causes, bounded by the horizon. Each event joins it, one at a time, before any rule sees it.";
        Line::new(history).write(1, &mut out);
    }
    shared::sections(study).iter().for_each(|section| section.write(1, &mut out));
    out
}

fn sections(rule: &StatementView) -> Vec<Line> {
    let plain = [meaning::section, filters::section, automata::section, memory::section];
    QueryView::of(rule).map_or_else(|| plain.map(|section| section(&rule.main)).into(), |query| query.sections())
}

fn brief(rule: &StatementView) -> String {
    let plain = [automata::brief, filters::brief, memory::brief];
    QueryView::of(rule).map_or_else(|| plain.map(|brief| brief(&rule.main)).join("; "), |query| query.brief())
}

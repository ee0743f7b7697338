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
mod quote;
mod shared;
mod study;
mod svg;

use outline::{Line, count};
use study::{RuleView, Study};

use crate::{Compiled, Compiler, stack};

/// Further rules get one line each.
const RULES_IN_FULL_MAX: usize = 100;

impl Compiled {
    /// For each rule: what it matches, its keys and thresholds, its automaton, and its memory. Then what the rules
    /// share. The text is for people, and its wording may change in any version.
    pub fn explain(&self) -> String {
        self.study(text)
    }

    /// The rules' automata, as one self-contained SVG document.
    pub fn explain_svg(&self) -> String {
        self.study(svg::document)
    }

    fn study(&self, write: fn(&Study) -> String) -> String {
        let origin = &self.program.tables().origin;
        let functions = self.program.tables().library.registry();
        let compiler = Compiler { schemas: origin.schemas.clone(), zone: origin.zone.clone(), functions };
        stack::with_room(|| match Study::new(&compiler, &origin.source) {
            Ok(study) => write(&study),
            Err(errors) => errors.to_string(),
        })
    }
}

fn text(study: &Study) -> String {
    let mut out = String::new();
    if study.rules().len() == 0 {
        return "There are no rules, only declarations.\n".to_owned();
    }
    for rule in study.rules().take(RULES_IN_FULL_MAX) {
        out += &format!("{}\n", rule.title());
        for section in [meaning::section, filters::section, automata::section, memory::section] {
            section(&rule).write(1, &mut out);
        }
        out.push('\n');
    }
    if study.rules().len() > RULES_IN_FULL_MAX {
        let others = count(study.rules().len() - RULES_IN_FULL_MAX, "more rule");
        out += &format!("{others}, in brief. To see one in full, explain a file without the others.\n");
        study.rules().skip(RULES_IN_FULL_MAX).for_each(|rule| Line::new(brief(&rule)).write(1, &mut out));
        out.push('\n');
    }
    out += "Shared by all rules\n";
    shared::sections(study).iter().for_each(|section| section.write(1, &mut out));
    out
}

fn brief(rule: &RuleView) -> String {
    format!("{}: {}; {}; {}", rule.title(), automata::brief(rule), filters::brief(rule), memory::brief(rule))
}

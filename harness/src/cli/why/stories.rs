//! One row: the tree of its members, and the causes behind them.

use console::style;
use followby::trace::{Branch, Story};
use indicatif::HumanCount;

use super::page::{Page, cut, name};
use crate::cli::text::counted;

const COLUMNS_WIDTH_MAX: usize = 240;
const DIRECT_CAUSES_MAX: usize = 6;

impl Page<'_> {
    /// `absences` are what the rule's `not`s rule out.
    pub fn story(&mut self, story: &Story, [number, rows]: [u64; 2], absences: &[&String]) {
        let title = if rows == 1 { "The row".to_owned() } else { format!("Row {number} of {}", HumanCount(rows)) };
        let (time, removed) = (self.times.show(story.time), if story.is_removed { ", as it left" } else { "" });
        self.gap();
        self.line(
            2,
            format!("{}, at {time}{removed}: {}", style(title).bold(), cut(&story.columns, COLUMNS_WIDTH_MAX)),
        );
        let has_members = !story.members.is_empty() || story.more_members > 0;
        self.line(4, style(if has_members { "made from" } else { "made from no event" }).dim());
        self.branches("", &story.members, story.more_members);
        for absence in absences {
            self.line(4, format!("{} `{}`", style("with no").dim(), cut(absence, COLUMNS_WIDTH_MAX)));
        }
        if !story.causes.is_empty() {
            self.line(4, style("chain of causes").dim());
        }
        if story.has_more_causes {
            self.line(6, style("⋮").dim());
        }
        for (event, causes) in &story.causes {
            let names = causes.iter().take(DIRECT_CAUSES_MAX);
            let mut names: Vec<_> =
                names.map(|cause| cause.as_deref().map_or("one beyond the horizon".to_owned(), name)).collect();
            names.extend((causes.len() > names.len()).then(|| format!("{} more", causes.len() - DIRECT_CAUSES_MAX)));
            self.line(6, format!("{} ⇒ {}", names.join(", "), self.event(event)));
        }
        // Where they are just the members, they would say nothing new.
        if !story.is_uncaused || story.members.iter().any(|member| !member.members.is_empty()) {
            self.line(4, style(if story.roots.len() == 1 { "root cause" } else { "root causes" }).dim());
            for (id, event) in &story.roots {
                let forgotten = || format!("{}, beyond the horizon", cut(&id.to_string(), 48));
                self.line(6, event.as_ref().map_or_else(forgotten, |event| self.event(event)));
            }
            if story.more_roots > 0 {
                self.line(6, format!("and {} more", HumanCount(story.more_roots as u64)));
            }
        }
    }

    fn branches(&mut self, stem: &str, branches: &[Branch], more: usize) {
        if more > 0 {
            let (fork, kind) = if branches.is_empty() { ("└─", "event") } else { ("├─", "earlier event") };
            self.line(4, style(format!("{stem}{fork} {}", counted(more as u64, kind))).dim());
        }
        for (index, branch) in branches.iter().enumerate() {
            let (fork, below) = if index + 1 == branches.len() { ("└─", "   ") } else { ("├─", "│  ") };
            let note = match branch.event.made_by {
                _ if branch.is_repeated => "  (as above)".to_owned(),
                Some(rule) => format!("  (by {})", self.rule_name(rule)),
                None => String::new(),
            };
            let text = if branch.is_repeated { name(&branch.event) } else { self.event(&branch.event) };
            self.line(4, format!("{} {text}{}", style(format!("{stem}{fork}")).dim(), style(note).dim()));
            self.branches(&format!("{stem}{below}"), &branch.members, branch.more);
        }
    }
}

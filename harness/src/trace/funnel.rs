//! How many partial matches reached each step of a rule, and what ended those that got no further.

use super::misses::Miss;

/// Of one source of a statement: a pattern, or a filter. The statement's last has what its clauses turned down.
#[derive(Debug, Default)]
pub struct Funnel {
    /// Its position among the program's rules.
    pub rule: usize,
    /// The filters and timers that a match is made of, as they are written.
    pub steps: Vec<Step>,
    /// What turned down matches, or parts of them, that had passed their steps.
    pub drops: Vec<Ending>,
    /// What each match has gone without: the operands of its `not`s.
    pub absences: Vec<String>,
    pub matches: u64,
    /// The same again, if the source is a `match_recognize`, whose steps don't show it.
    pub recognized: Option<u64>,
    /// Of the whole statement.
    pub rows: u64,
    /// The nearest first.
    pub misses: Vec<Miss>,
    /// The partial matches whose filters were not tried on other events, since too many waited at once.
    pub unwatched: u64,
}

/// For a filter that starts the rule, or a variable of `match_recognize`, the counts are of the events that were tried.
/// For any other step they are of the copies that waited at it.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub text: String,
    /// It counts events.
    pub is_start: bool,
    pub reached: u64,
    pub passed: u64,
    /// When the input ended.
    pub waiting: u64,
    /// The commonest first.
    pub endings: Vec<Ending>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub kind: EndingKind,
    /// The part of the rule that did it.
    pub text: String,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum EndingKind {
    /// A test of the filter that starts the rule. Of several that failed, the first counts.
    Filter,
    Not,
    Timer,
    /// Another operand of `or` matched first.
    Or,
    Until,
    /// The match was complete without it.
    Needless,
    While,
    /// `-[n]>`, or the count of `timer:withinmax`.
    Limit,
    Distinct,
    /// The events of `||` were not independent.
    Dependent,
    /// `@DiscardPartialsOnMatch`
    Discarded,
    /// A cap, the end of its partition, or the halting of its rule.
    Stopped,
    Where,
    Having,
}

impl Ending {
    /// What happened, as a phrase that follows a count.
    pub fn phrase(&self) -> String {
        let text = &self.text;
        match self.kind {
            EndingKind::Filter => format!("failed `{text}`"),
            EndingKind::Not => format!("ruled out by `{text}`"),
            EndingKind::Timer => format!("ran out of `{text}`"),
            EndingKind::Or => format!("overtaken by `{text}`"),
            EndingKind::Until => format!("closed by `until {text}`"),
            EndingKind::Needless => format!("not needed after `{text}`"),
            EndingKind::While => format!("failed `{text}`"),
            EndingKind::Limit => format!("past the limit of `{text}`"),
            EndingKind::Distinct => format!("repeated a key of `{text}`"),
            EndingKind::Dependent => format!("not independent, in `{text}`"),
            EndingKind::Discarded => "discarded, since a row took one of their events".to_owned(),
            EndingKind::Stopped => "stopped by a cap, or with their partition".to_owned(),
            EndingKind::Where => format!("failed `where {text}`"),
            EndingKind::Having => format!("failed `having {text}`"),
        }
    }
}

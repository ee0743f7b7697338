//! What a rule's tables came from. The kernel has no use for it; `explain` has.

use crate::plan::region::InputKind;
use crate::plan::row_dfa::NoDfa;
use crate::rule::Filter;
use crate::syntax::ast::Span;
use crate::term::{TagId, Term};

#[derive(Default)]
pub struct Notes {
    /// For each node.
    pub nodes: Vec<Span>,
    /// For each wait and timer of a pattern. They come before any other site.
    pub sites: Vec<Awaited>,
    pub no_dfa: Option<NoDfa>,
}

pub enum Awaited {
    Event { tag: Option<TagId>, filter: Filter },
    Period(Term),
    Calendar(Span),
}

impl From<InputKind<'_>> for Awaited {
    fn from(input: InputKind<'_>) -> Self {
        match input {
            InputKind::Filter { tag, filter } => Self::Event { tag, filter },
            InputKind::Interval(period) | InputKind::Guard(period) => Self::Period(period),
            InputKind::At(.., span) => Self::Calendar(span),
        }
    }
}

//! Splits a pattern at its first fork, into a head and a tail whose copies need no link to it.
//!
//! In `every X -> rest`, nothing stops or counts the copies of `rest`, and each is older than the next. So their order
//! shows only in the order of rows, which goes by age anyway.

use crate::rule::{Filter, Pattern, PatternKind, Traits};
use crate::term::TagId;

pub enum Head<'p> {
    Once,
    Filter { tag: Option<TagId>, filter: &'p Filter },
    Every(&'p Pattern),
}

fn as_head(pattern: &Pattern) -> Option<Head<'_>> {
    let PatternKind::Every { inner, distinct } = &pattern.kind else { return None };
    match &inner.kind {
        PatternKind::Filter { tag, filter } if distinct.is_none() => Some(Head::Filter { tag: *tag, filter }),
        _ => inner.traits.matches_once.then_some(Head::Every(pattern)),
    }
}

/// The steps of a chain with no limit. Brackets at its start change nothing, so they are opened.
fn steps(pattern: &Pattern) -> Vec<&Pattern> {
    match &pattern.kind {
        PatternKind::Sequence { steps: own, limits } if limits.is_empty() => {
            steps(&own[0]).into_iter().chain(&own[1..]).collect()
        }
        _ => vec![pattern],
    }
}

pub fn split(pattern: &Pattern) -> (Head<'_>, Option<Pattern>) {
    let steps = steps(pattern);
    let Some(head) = as_head(steps[0]) else { return (Head::Once, Some(pattern.clone())) };
    let tail = match steps[1..] {
        [] => None,
        [only] => Some(only.clone()),
        [first, .., last] => Some(Pattern {
            kind: PatternKind::Sequence { steps: steps[1..].iter().copied().cloned().collect(), limits: Vec::new() },
            span: first.span.to(last.span),
            // Nothing above a tail asks for these.
            binds: Vec::new(),
            traits: Traits::default(),
            pairing: None,
            is_caused: false,
        }),
    };
    (head, tail)
}

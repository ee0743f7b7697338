//! What can be told of a pattern from its shape alone.

use crate::syntax::ast::{Pattern, PatternKind};

/// The sub-patterns, in the order of the text.
pub(super) fn children(pattern: &Pattern) -> impl Iterator<Item = &Pattern> {
    let (list, last): (&[Pattern], Option<&Pattern>) = match &pattern.kind {
        PatternKind::Filter { .. } | PatternKind::Interval(_) | PatternKind::At(_) => (&[], None),
        PatternKind::FollowedBy { steps: list, .. } | PatternKind::Or(list) | PatternKind::And(list) => (list, None),
        PatternKind::Not(inner)
        | PatternKind::Every(inner)
        | PatternKind::EveryDistinct { inner, .. }
        | PatternKind::Within { inner, .. }
        | PatternKind::While { inner, .. } => (&[], Some(inner)),
        PatternKind::Repeat { inner, until, .. } => (std::slice::from_ref(inner), until.as_deref()),
    };
    list.iter().chain(last)
}

pub(super) fn contains(pattern: &Pattern, test: fn(&Pattern) -> bool) -> bool {
    test(pattern) || children(pattern).any(|child| contains(child, test))
}

pub(super) fn is_every(pattern: &Pattern) -> bool {
    matches!(pattern.kind, PatternKind::Every(_) | PatternKind::EveryDistinct { .. })
}

pub(super) fn is_filter(pattern: &Pattern) -> bool {
    matches!(pattern.kind, PatternKind::Filter { .. })
}

/// Whether one copy can match more than once.
pub(super) fn repeats(pattern: &Pattern) -> bool {
    match pattern.kind {
        PatternKind::Not(_) | PatternKind::Repeat { .. } => false,
        _ => is_every(pattern) || children(pattern).any(repeats),
    }
}

/// Whether it matches as soon as it starts, for want of anything but a `not` to wait for.
pub(super) fn is_negative(pattern: &Pattern) -> bool {
    match &pattern.kind {
        PatternKind::Not(_) => true,
        PatternKind::And(operands) => operands.iter().all(is_negative),
        PatternKind::Or(operands) => operands.iter().any(is_negative),
        PatternKind::Within { inner, .. } | PatternKind::While { inner, .. } => is_negative(inner),
        _ => false,
    }
}

/// Whether this node stops what is under it even if the awaited events never come: by a timer, or by a `not`.
pub(super) fn stops_children(pattern: &Pattern) -> bool {
    match &pattern.kind {
        PatternKind::Within { .. } => true,
        PatternKind::And(operands) => operands.iter().any(is_negative),
        // An operand that only fails in time leaves the others running.
        PatternKind::Or(operands) => {
            operands.iter().any(|operand| !matches!(operand.kind, PatternKind::Within { .. }) && has_end(operand))
        }
        PatternKind::Repeat { until: Some(until), .. } => has_end(until),
        _ => false,
    }
}

/// Whether something other than the awaited events ends a copy.
pub(super) fn has_end(pattern: &Pattern) -> bool {
    match &pattern.kind {
        PatternKind::Interval(_) | PatternKind::At(_) | PatternKind::Not(_) => true,
        PatternKind::Filter { .. } | PatternKind::Every(_) | PatternKind::EveryDistinct { .. } => false,
        PatternKind::Repeat { until: Some(_), .. } => stops_children(pattern),
        PatternKind::Or(operands) => {
            stops_children(pattern) || operands.iter().all(|operand| matches!(operand.kind, PatternKind::Within { .. }))
        }
        _ => stops_children(pattern) || children(pattern).all(has_end),
    }
}

pub(super) fn is_parenthesized(source: &str, pattern: &Pattern) -> bool {
    pattern.span.text(source).starts_with('(')
        && children(pattern).next().is_none_or(|first| first.span.start > pattern.span.start)
}

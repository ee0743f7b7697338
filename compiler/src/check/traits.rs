//! Works out what a pattern can do from what its parts can.

use crate::rule::{Pattern, PatternKind, Traits};
use crate::term::{Term, Terms};

pub fn of(kind: &PatternKind, terms: &Terms) -> Traits {
    let traits = outcomes(kind, terms);
    let stacked = |part: &Pattern| part.traits.stacked_starts;
    let below = match kind {
        PatternKind::Filter { .. } | PatternKind::Interval(_) | PatternKind::At { .. } => 0,
        PatternKind::Sequence { steps, .. } => steps.iter().map(stacked).sum(),
        PatternKind::Or(operands) => operands.iter().map(stacked).max().unwrap_or(0),
        PatternKind::And(operands) => operands.iter().map(|operand| stacked(operand.as_operand().0)).max().unwrap_or(0),
        PatternKind::Not(inner)
        | PatternKind::Every { inner, .. }
        | PatternKind::Within { inner, .. }
        | PatternKind::While { inner, .. } => stacked(inner),
        PatternKind::Repeat { inner, until, .. } => stacked(inner).max(until.as_deref().map_or(0, stacked)),
    };
    Traits { stacked_starts: below + usize::from(traits.matches_at_once), ..traits }
}

fn outcomes(kind: &PatternKind, terms: &Terms) -> Traits {
    let is_instant = |period: &Term| terms.word(*period).is_some_and(|period| period as i64 <= 0);
    let all = |patterns: &[Pattern], has: fn(&Traits) -> bool| patterns.iter().all(|pattern| has(&pattern.traits));
    let once = Traits { matches_once: true, ..Traits::default() };
    match kind {
        PatternKind::Filter { .. } | PatternKind::At { .. } => once,
        PatternKind::Interval(period) => Traits { matches_at_once: is_instant(period), ..once },
        PatternKind::Sequence { steps, .. } => {
            let reached = 1 + steps.iter().take_while(|step| step.traits.matches_at_once).count();
            Traits {
                matches_once: all(steps, |step| step.matches_once),
                matches_at_once: reached > steps.len(),
                fails_at_once: steps.iter().take(reached).any(|step| step.traits.fails_at_once),
                ..once
            }
        }
        PatternKind::Or(operands) => Traits {
            matches_once: all(operands, |operand| operand.matches_once),
            matches_at_once: !all(operands, |operand| !operand.matches_at_once),
            fails_at_once: all(operands, |operand| operand.fails_at_once),
            ..once
        },
        PatternKind::And(operands) => Traits {
            matches_once: operands.iter().all(|operand| operand.traits.matches_once || operand.as_operand().1),
            matches_at_once: all(operands, |operand| operand.matches_at_once),
            fails_at_once: !all(operands, |operand| !operand.fails_at_once),
            ..once
        },
        PatternKind::Not(inner) => {
            Traits { matches_once: false, matches_at_once: true, fails_at_once: inner.traits.matches_at_once, ..once }
        }
        PatternKind::Every { .. } => Traits::default(),
        PatternKind::Within { inner, period, max } => {
            let can_refuse = max.is_some() && inner.traits.matches_at_once;
            Traits { fails_at_once: inner.traits.fails_at_once || is_instant(period) || can_refuse, ..inner.traits }
        }
        PatternKind::While { inner, .. } => {
            Traits { fails_at_once: inner.traits.fails_at_once || inner.traits.matches_at_once, ..inner.traits }
        }
        PatternKind::Repeat { until, .. } => {
            let until = until.as_ref().map(|until| until.traits).unwrap_or_default();
            Traits {
                matches_at_once: until.matches_at_once,
                fails_at_once: until.matches_at_once || until.fails_at_once,
                ..once
            }
        }
    }
}

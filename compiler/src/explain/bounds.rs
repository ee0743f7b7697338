//! What makes a rule's state grow, and what stops it.
//!
//! A bound holds for any input. So "unbounded" means that some input grows the state for ever, as far as the shape of
//! the rule shows, and not that a real feed will.

use std::collections::HashSet;

use followby_kernel::tables::{Body, NodeKind, Recognizer};

use super::outline::count;
use super::study::RuleView;
use crate::rule::{Pattern, PatternKind, Source};
use crate::syntax::ast::Span;
use crate::syntax::period_text;
use crate::term::Term;

/// A longest time. The tighter comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Life {
    Nanos(i64),
    /// A computed period or the calendar decides.
    Timed,
    Endless,
}

impl Life {
    fn then(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nanos(a), Self::Nanos(b)) => Self::Nanos(a.saturating_add(b)),
            _ => self.max(other),
        }
    }
}

/// A part of the state whose size depends on the events.
pub struct Growth {
    pub what: String,
    pub bound: Bound,
}

pub enum Bound {
    /// What limits it.
    By(String),
    /// Why nothing does.
    None(String),
}

#[derive(Clone, Copy)]
struct Facts {
    /// How long one copy can run.
    life: Life,
    /// By when it has had its last match, whatever the events.
    sure: Life,
    matches_often: bool,
}

struct Walk<'v> {
    view: &'v RuleView<'v>,
    /// The repeats whose lists something reads.
    collecting: HashSet<Span>,
    /// Each with how long it can go on growing, and why that may be for ever.
    open: Vec<(String, Life, String)>,
    capped: Vec<Growth>,
}

/// The unbounded come first.
pub fn growths(view: &RuleView) -> Vec<Growth> {
    let mut growths = match (&view.rule.source, &view.table.body) {
        (Source::Pattern { pattern, .. }, _) => of_pattern(view, pattern),
        (_, Body::Recognize(recognizer)) => of_recognizer(recognizer),
        _ => Vec::new(),
    };
    growths.sort_by_key(|growth| matches!(growth.bound, Bound::By(_)));
    growths
}

fn of_pattern(view: &RuleView, pattern: &Pattern) -> Vec<Growth> {
    let nodes = view.table.nodes.iter().zip(&view.notes.nodes);
    let collecting =
        nodes.filter(|(node, _)| matches!(&node.kind, NodeKind::Repeat { lists, .. } if !lists.is_empty()));
    let mut walk =
        Walk { view, collecting: collecting.map(|(_, span)| *span).collect(), open: Vec::new(), capped: Vec::new() };
    walk.facts(pattern);
    let growth = |(what, life, cause)| {
        let bound = match life {
            Life::Nanos(nanos) => Bound::By(format!("at most as many as arise in {}", period_text(nanos))),
            Life::Timed => Bound::By("at most as many as arise before a computed or calendar timer is due".to_owned()),
            Life::Endless => Bound::None(cause),
        };
        Growth { what, bound }
    };
    walk.open.into_iter().map(growth).chain(walk.capped).collect()
}

impl Walk<'_> {
    fn period(&self, period: Term) -> Life {
        let terms = &self.view.study.terms;
        match terms.word(period) {
            Some(nanos) => Life::Nanos((nanos as i64).max(0)),
            None if terms.is_null(period) => Life::Endless,
            None => Life::Timed,
        }
    }

    /// Whether a count limits anything: a null or negative one doesn't.
    fn cap(&self, count: Option<Term>) -> Option<Term> {
        let terms = &self.view.study.terms;
        count.filter(|&count| !terms.is_null(count) && terms.word(count).is_none_or(|count| count as i64 >= 0))
    }

    /// Whatever grows inside a copy goes when the copy does.
    fn facts(&mut self, pattern: &Pattern) -> Facts {
        let inside = self.open.len();
        let facts = self.own_facts(pattern);
        self.open[inside..].iter_mut().for_each(|(_, life, _)| *life = facts.life.min(*life));
        facts
    }

    fn own_facts(&mut self, pattern: &Pattern) -> Facts {
        let endless = Facts { life: Life::Endless, sure: Life::Endless, matches_often: false };
        let timer = |life| Facts { life, sure: life, matches_often: false };
        match &pattern.kind {
            PatternKind::Filter { .. } => endless,
            PatternKind::Interval(period) => timer(self.period(*period)),
            PatternKind::At { .. } => timer(Life::Timed),
            PatternKind::Sequence { steps, limits } => self.sequence(steps, limits),
            PatternKind::Or(operands) => {
                let all: Vec<Facts> = operands.iter().map(|operand| self.facts(operand)).collect();
                let sure = all.iter().map(|facts| facts.sure).fold(Life::Endless, Life::min);
                let longest = all.iter().map(|facts| facts.life).fold(Life::Nanos(0), Life::max);
                Facts { life: longest.min(sure), sure, matches_often: all.iter().any(|facts| facts.matches_often) }
            }
            PatternKind::And(operands) => self.conjunction(operands),
            PatternKind::Not(inner) => Facts { life: self.facts(inner).sure, ..endless },
            PatternKind::Every { inner, distinct } => {
                if self.facts(inner).matches_often {
                    let cause = "each match starts another copy, and the old one goes on".to_owned();
                    self.open.push((format!("copies of {}", self.view.quote(inner.span)), Life::Endless, cause));
                }
                if let Some(distinct) = distinct {
                    let life = distinct.expiry.map_or(Life::Endless, |expiry| self.period(expiry));
                    let cause = "they never expire; give a period as the last argument".to_owned();
                    self.open.push(("keys that `every-distinct` has seen".to_owned(), life, cause));
                }
                Facts { matches_often: true, ..endless }
            }
            PatternKind::Within { inner, period, .. } => {
                let facts = self.facts(inner);
                Facts { life: facts.life.min(self.period(*period)), sure: Life::Endless, ..facts }
            }
            PatternKind::While { inner, .. } => Facts { sure: Life::Endless, ..self.facts(inner) },
            PatternKind::Repeat { high, inner, until, .. } => {
                let (round, high) = (self.facts(inner).life, self.cap(*high));
                let rounds = high.map(|high| self.view.study.terms.word(high));
                let life = match (until, round, rounds) {
                    (Some(until), ..) => self.facts(until).life,
                    (_, Life::Nanos(round), Some(Some(rounds))) => Life::Nanos(round.saturating_mul(rounds as i64)),
                    (_, _, Some(_)) => round.max(Life::Timed),
                    _ => Life::Endless,
                };
                if self.collecting.contains(&pattern.span) {
                    let what = format!("events collected by {}", self.view.quote(inner.span));
                    self.limited(
                        what,
                        high,
                        Life::Endless,
                        "the repeat has no upper count and no time limit".to_owned(),
                    );
                }
                Facts { life, ..endless }
            }
        }
    }

    fn limited(&mut self, what: String, cap: Option<Term>, life: Life, cause: String) {
        match cap {
            Some(cap) => self
                .capped
                .push(Growth { what, bound: Bound::By(format!("at most {} at a time", self.view.amount(cap))) }),
            None => self.open.push((what, life, cause)),
        }
    }

    fn sequence(&mut self, steps: &[Pattern], limits: &[Option<Term>]) -> Facts {
        let mut so_far = Facts { life: Life::Nanos(0), sure: Life::Nanos(0), matches_often: false };
        for (index, step) in steps.iter().enumerate() {
            let facts = self.facts(step);
            if so_far.matches_often {
                let what = format!("partial matches at {}", self.step(step));
                let cause = "no timer ends them; add `where timer:within(...)`".to_owned();
                self.limited(what, self.cap(limits.get(index).copied().flatten()), facts.life.min(so_far.life), cause);
            }
            so_far = Facts {
                life: so_far.life.then(facts.life),
                sure: if limits.is_empty() { so_far.sure.then(facts.sure) } else { Life::Endless },
                matches_often: so_far.matches_often || facts.matches_often,
            };
        }
        so_far
    }

    /// Names a step by the numbers of its filters.
    fn step(&self, step: &Pattern) -> String {
        let before = |at| self.view.filters.partition_point(|filter| filter.filter.span.start < at);
        match (before(step.span.start) + 1, before(step.span.end)) {
            (first, last) if first == last => format!("[{first}]"),
            (first, last) if first < last => format!("[{first}] to [{last}]"),
            _ => self.view.quote(step.span),
        }
    }

    fn conjunction(&mut self, operands: &[Pattern]) -> Facts {
        let positives = operands.iter().filter(|operand| !operand.as_operand().1).count();
        let first = if positives == 0 { Life::Endless } else { Life::Nanos(0) };
        let (mut all, mut stopped) = (Facts { life: first, sure: first, matches_often: false }, Life::Endless);
        for (operand, negated) in operands.iter().map(Pattern::as_operand) {
            let facts = self.facts(operand);
            if negated {
                (stopped, all.sure) = (stopped.min(facts.sure), Life::Endless);
                continue;
            }
            if facts.matches_often && positives > 1 {
                let what = format!("matches of {} that `and` remembers", self.step(operand));
                self.open.push((what, facts.life, "each is kept to pair with the other operands' matches".to_owned()));
            }
            all = Facts {
                life: all.life.max(facts.life),
                sure: all.sure.max(facts.sure),
                matches_often: all.matches_often || facts.matches_often,
            };
        }
        Facts { life: all.life.min(stopped), ..all }
    }
}

fn of_recognizer(recognizer: &Recognizer) -> Vec<Growth> {
    let windowed = |what: &str, cause: &str| {
        let bound = match recognizer.window {
            Some(window) if window.timed => Bound::By(format!("only from the last {}", period_text(window.size))),
            Some(window) => Bound::By(format!("only from the last {}", count(window.size as usize, "event"))),
            None => Bound::None(format!("{cause}; add a window such as `#time(1 min)`")),
        };
        Growth { what: what.to_owned(), bound }
    };
    let loops = (0..).zip(&recognizer.positions).any(|(own, step)| step.follow.iter().any(|&next| next <= own));
    let goes_on = recognizer.positions.iter().any(|step| !step.follow.is_empty());
    let mut growths = Vec::new();
    if !recognizer.keys.is_empty() && !recognizer.history.is_empty() {
        let cause = "one stays for each key ever seen, since `prev` may read it".to_owned();
        growths.push(Growth { what: "partitions".to_owned(), bound: Bound::None(cause) });
    } else if !recognizer.keys.is_empty() && goes_on {
        growths.push(windowed("partitions", "one stays for each key that stops in the middle of a match"));
    }
    if loops && recognizer.dfa.is_none() && !(recognizer.merge.same_start && recognizer.merge.later_start) {
        growths.push(windowed("partial matches", "each event of a long repeat can add more"));
    }
    if loops && recognizer.variables.iter().any(|variable| variable.gather.is_some()) {
        growths.push(windowed("events kept for a repeated variable", "a repeat can go on for ever"));
    }
    growths.extend(recognizer.interval.map(|interval| Growth {
        what: "matches held for `interval`".to_owned(),
        bound: Bound::By(format!("each for at most {}", period_text(interval.period))),
    }));
    growths
}

//! What a rule matches, and what it does with a match.

use followby_kernel::tables::{Effect, Skip, Stored};

use super::outline::{Line, count, list};
use super::quote;
use super::study::RuleView;
use crate::rule::{Distinct, Pattern, PatternKind, Recognize, Source};
use crate::syntax::period_text;
use crate::term::Term;

/// Past this, a phrase goes under the words that lead to it, not beside them.
const WIDTH_MAX: usize = 110;

pub fn section(view: &RuleView) -> Line {
    let mut section = Line::new("Matches");
    match &view.rule.source {
        Source::Stream(filter) => section.add(format!("every {}", view.quote_filter(None, filter))),
        Source::Pattern { pattern, suppress, discard, .. } => {
            section.under.push(phrase(view, pattern));
            if pattern.traits.matches_once && view.rule.is_feeder {
                section.add("It matches at most once.");
            } else if pattern.traits.matches_once {
                section.add("It matches at most once, and then the rule is over.");
            }
            if *suppress {
                section.add("Of the matches that end together and share an event, only the first counts.");
            }
            if *discard {
                section.add("A match ends the partial matches that hold any of its events.");
            }
        }
        Source::Recognize(recognize) => section.under = rows(view, recognize),
        Source::Query(_) => unreachable!("a query has an account of its own"),
    }
    if let Some(test) = view.rule.test {
        section.add(format!("Only a match with {} counts.", view.quote_term(test, view.rule.span)));
    }
    section.under.extend((!view.rule.is_feeder).then(|| Line::new(effect(view, "match"))));
    section
}

/// The stream, table or named window that an effect inserts into.
pub fn target(view: &RuleView, effect: &Effect) -> Option<String> {
    let event_type = match *effect {
        Effect::Insert { event_type } => event_type,
        Effect::Feed { query, .. } => {
            (0..).zip(&view.study.tables.types).find(|(_, table)| table.stored == Some(Stored::Table(query)))?.0
        }
        Effect::None | Effect::Assign { .. } => return None,
    };
    Some(view.study.type_name(event_type))
}

pub fn effect(view: &RuleView, subject: &str) -> String {
    let rule = view.rule;
    let columns = list(rule.columns.iter().map(|(name, _)| quote::name(name)));
    let action = match rule.effect {
        Effect::None => format!("gives a row of {}", if columns.is_empty() { "no columns" } else { &columns }),
        Effect::Insert { event_type } => format!("inserts an event into {}", view.study.type_name(event_type)),
        Effect::Feed { .. } => {
            format!("inserts a row into the table {}", target(view, &rule.effect).unwrap_or_default())
        }
        Effect::Assign { .. } => format!("sets {columns}"),
    };
    let printed = match (rule.prints, &rule.effect) {
        (false, Effect::None) => ", which is not printed: the rule has no `@name`",
        (true, Effect::Insert { .. } | Effect::Feed { .. } | Effect::Assign { .. }) => ", and is printed",
        _ => "",
    };
    format!("Each {subject} {}{action}{printed}.", if rule.never { "is a violation, and " } else { "" })
}

fn lead(words: String, phrase: Line) -> Line {
    if words.len() + phrase.text.len() > WIDTH_MAX {
        return Line::over(words, [phrase]);
    }
    Line { text: format!("{words} {}", phrase.text), ..phrase }
}

fn phrase(view: &RuleView, pattern: &Pattern) -> Line {
    let inside = |inner: &Pattern| phrase(view, inner);
    match &pattern.kind {
        PatternKind::Filter { tag, filter } => Line::new(format!("the next {}", view.quote_filter(*tag, filter))),
        PatternKind::Interval(period) => Line::new(format!("a wait of {}", view.period(*period))),
        PatternKind::At { .. } => Line::new(format!("the next time that fits {}", view.quote(pattern.span))),
        PatternKind::Sequence { steps, limits } => sequence(view, steps, limits),
        PatternKind::Or(operands) => {
            let words = if pattern.traits.matches_once { "whichever comes first of:" } else { "any of:" };
            Line::over(words, operands.iter().map(inside))
        }
        PatternKind::And(operands) if pattern.pairing.is_some() => {
            lead("with no event of one causing an event of another,".to_owned(), conjunction(view, operands))
        }
        PatternKind::And(operands) => conjunction(view, operands),
        PatternKind::Not(inner) => {
            lead("a `not` with no partner, which matches at once, and ends at".to_owned(), inside(inner))
        }
        PatternKind::Every { inner, distinct } => every(view, inner, distinct.as_ref()),
        PatternKind::Within { inner, period, max } => {
            let times = max.map(|max| format!(" and with a limit of {} on its matches", view.amount(max)));
            lead(format!("within {}{},", view.period(*period), times.unwrap_or_default()), inside(inner))
        }
        PatternKind::While { inner, test } => {
            lead(format!("as long as each match has {},", view.quote_term(*test, pattern.span)), inside(inner))
        }
        PatternKind::Repeat { low, high, inner, until } => {
            let times = match [low, high].map(|bound| bound.map(|bound| view.amount(bound))) {
                [Some(low), Some(high)] if low == high => format!("{low} times,"),
                [Some(low), Some(high)] => format!("{low} to {high} times,"),
                [Some(low), None] => format!("{low} or more times,"),
                [None, Some(high)] => format!("up to {high} times,"),
                [None, None] => "any number of times,".to_owned(),
            };
            let rounds = lead(times, inside(inner));
            let Some(until) = until else { return rounds };
            Line::over("a repeat:", [rounds, lead("until".to_owned(), inside(until))])
        }
    }
}

fn sequence(view: &RuleView, steps: &[Pattern], limits: &[Option<Term>]) -> Line {
    let step = |(index, step): (usize, &Pattern)| {
        let mut line = phrase(view, step);
        if step.is_caused {
            line = lead(format!("among the events that step {index} has caused,"), line);
        }
        if let Some(&Some(limit)) = limits.get(index) {
            line = lead(format!("with at most {} at this step at once,", view.amount(limit)), line);
        }
        Line { text: format!("{}. {}", index + 1, line.text), ..line }
    };
    Line::over("in this order:", steps.iter().enumerate().map(step))
}

fn conjunction(view: &RuleView, operands: &[Pattern]) -> Line {
    let (nots, positives): (Vec<_>, Vec<_>) =
        operands.iter().map(Pattern::as_operand).partition(|(_, negated)| *negated);
    let mut line = match positives[..] {
        [] => Line::new("at once, with nothing to wait for"),
        [(only, _)] => phrase(view, only),
        _ => Line::over("all of these, in any order:", positives.iter().map(|(operand, _)| phrase(view, operand))),
    };
    line.under.extend(nots.iter().map(|(operand, _)| match &operand.kind {
        PatternKind::Filter { tag, filter } => {
            Line::new(format!("with no {} meanwhile", view.quote_filter(*tag, filter)))
        }
        _ => lead("unless this happens meanwhile:".to_owned(), phrase(view, operand)),
    }));
    line
}

fn every(view: &RuleView, inner: &Pattern, distinct: Option<&Distinct>) -> Line {
    let line = match &inner.kind {
        PatternKind::Filter { tag, filter } => Line::new(format!("every {}", view.quote_filter(*tag, filter))),
        _ => lead("starting again after each match or failure,".to_owned(), phrase(view, inner)),
    };
    let Some(Distinct { keys, expiry }) = distinct else { return line };
    let keys = list(keys.iter().map(|&key| view.quote_term(key, view.rule.span)));
    let expiry = expiry.map(|expiry| format!(" in {}", view.period(expiry)));
    lead(format!("once for each {keys}{},", expiry.unwrap_or_default()), line)
}

fn rows(view: &RuleView, recognize: &Recognize) -> Vec<Line> {
    let keys = list(recognize.partition_by.iter().map(|&key| view.quote_term(key, view.rule.span)));
    let partition = if keys.is_empty() { keys } else { format!(" with the same {keys}") };
    let (stream, pattern) = (view.quote_filter(None, &recognize.filter), view.quote(recognize.pattern_span));
    let variables = (0..).zip(&recognize.variables).map(|(tag, variable)| match variable.test {
        Some(_) => Line::new(format!("{} is an event with {}", view.tag_name(tag), view.quote(variable.span))),
        None => Line::new(format!("{} is any event", view.tag_name(tag))),
    });
    let mut lines = vec![Line::over(format!("consecutive {stream}{partition} that spell {pattern}, where"), variables)];
    lines.extend(recognize.window.map(|(timed, size)| {
        let window = if timed { period_text(size) } else { count(size as usize, "event") };
        Line::new(format!("A match must start within the last {window}."))
    }));
    lines.extend(recognize.interval.map(|(period, or_terminated)| {
        let sooner = if or_terminated { ", or until it can't grow" } else { "" };
        Line::new(format!("A match is held until {} after its first event{sooner}.", period_text(period)))
    }));
    lines.extend(recognize.all_matches.then(|| Line::new("All the matches that end at an event count.")));
    lines.push(Line::new(match recognize.skip {
        Skip::PastLastRow => "The next match starts after this one's last event.",
        Skip::ToNextRow => "The next match starts after this one's first event.",
        Skip::ToCurrentRow => "A match ends no other partial match.",
    }));
    lines
}

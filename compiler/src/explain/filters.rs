//! What each filter costs: the tests of the event alone, its key, its threshold, and what is left.

use std::collections::BTreeSet;

use super::outline::{Line, count, list};
use super::study::{FilterView, RuleView};
use crate::plan::filter::{Role, roles};
use crate::rule::Source;

/// The quoted tests of a filter that play a role.
pub fn tests(view: &RuleView, filter: &FilterView, wanted: fn(&Role) -> bool) -> String {
    let tests = filter.filter.tests.iter().zip(roles(&view.study.terms, filter.filter));
    list(tests.filter(|(_, role)| wanted(role)).map(|(&test, _)| view.quote_term(test, filter.filter.span)))
}

/// What the filter's key reads of the event.
pub fn key(view: &RuleView, filter: &FilterView) -> Option<String> {
    let mut seen = BTreeSet::new();
    let parts = roles(&view.study.terms, filter.filter).into_iter().filter_map(|role| match role {
        Role::Key(sides) | Role::KeyPart(sides) => {
            seen.insert(sides).then(|| view.quote_term(sides.event, filter.filter.span))
        }
        _ => None,
    });
    match &parts.collect::<Vec<_>>()[..] {
        [] => None,
        [only] => Some(only.clone()),
        parts => Some(format!("({})", parts.join(", "))),
    }
}

pub fn section(view: &RuleView) -> Line {
    let filters = view.filters.iter().enumerate().map(|(index, filter)| {
        let title = format!("[{}] {}", index + 1, view.quote_filter(filter.tag, filter.filter));
        Line::over(title, costs(view, filter).into_iter().map(Line::new))
    });
    if view.filters.is_empty() {
        Line::over("Filters", [Line::new("None: only time moves it.")])
    } else {
        Line::over("Filters", filters)
    }
}

pub fn costs(view: &RuleView, filter: &FilterView) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add = |label: &str, tests: String, note: &str| {
        lines.extend((!tests.is_empty()).then(|| format!("{label}: {tests}{note}")))
    };
    let shared = match view.study.uses[filter.filter.event_type as usize][filter.condition as usize] {
        0 | 1 => String::new(),
        uses => format!(" (shared with {})", count(uses - 1, "other filter")),
    };
    add("tested on the event alone", tests(view, filter, |role| matches!(role, Role::Condition)), &shared);
    let Some((_, wait)) = filter.site else { return lines };
    add("key", tests(view, filter, |role| matches!(role, Role::Key(_))), "");
    add(
        "key",
        tests(view, filter, |role| matches!(role, Role::KeyPart(_))),
        " (hashed together, and checked on a hit)",
    );
    let kept = if view.packed().is_some() {
        " (an event that reaches no bound visits none)"
    } else {
        " (kept in order of the bound)"
    };
    add("threshold", tests(view, filter, |role| matches!(role, Role::Threshold(..))), kept);
    let rest = tests(view, filter, |role| matches!(role, Role::Rest));
    let whom = match (&wait.key, &wait.threshold) {
        (Some(_), Some(_)) => "each partial match with the key, past the threshold",
        (Some(_), None) => "each partial match with the key",
        (None, Some(_)) => "each partial match past the threshold",
        (None, None) => "every waiting partial match",
    };
    add(&format!("tested for {whom}"), rest, "");
    if wait.key.is_none() && wait.threshold.is_none() {
        lines.push(format!(
            "no key: such an event {} all that wait here",
            if wait.test.is_some() { "visits" } else { "moves" }
        ));
    }
    lines
}

pub fn brief(view: &RuleView) -> String {
    let keys: BTreeSet<String> = view.filters.iter().filter_map(|filter| key(view, filter)).collect();
    let waits = || view.filters.iter().filter_map(|filter| filter.site);
    let thresholds = waits().filter(|(_, wait)| wait.threshold.is_some()).count();
    let keys = match &view.rule.source {
        Source::Recognize(recognize) => {
            list(recognize.partition_by.iter().map(|&key| view.quote_term(key, view.rule.span)))
        }
        _ => list(keys),
    };
    let keys = if keys.is_empty() { "no key".to_owned() } else { format!("key {keys}") };
    if thresholds == 0 { keys } else { format!("{keys}; {}", count(thresholds, "threshold")) }
}

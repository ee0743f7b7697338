//! Makes a failing case smaller, one piece at a time.
//!
//! A smaller case may name a tag that is gone. The compiler refuses it, which is not the failure being followed.

use crate::syntax::{Action, Case, Expr, Filter, Operator, Pattern, Recognize, RowPattern, Source, Statement, Tag};
use crate::value::Input;

/// Bounds the time that a failure takes to report.
const ATTEMPTS_MAX: usize = 3000;

pub fn shrink(mut case: Case, fails: impl Fn(&Case) -> bool) -> Case {
    let mut attempts = 0;
    let mut keep_if_failing = |case: &mut Case, smaller: Case| {
        attempts += 1;
        let is_kept = attempts <= ATTEMPTS_MAX && fails(&smaller);
        if is_kept {
            *case = smaller;
        }
        is_kept
    };
    loop {
        let mut shrank = cut(&mut case, |case| &mut case.statements, &mut keep_if_failing);
        shrank |= cut::<Input>(&mut case, |case| &mut case.inputs, &mut keep_if_failing);
        for index in 0..case.statements.len() {
            while statements(&case.statements[index]).into_iter().any(|statement| {
                let mut smaller = case.clone();
                smaller.statements[index] = statement;
                keep_if_failing(&mut case, smaller)
            }) {
                shrank = true;
            }
        }
        if !shrank {
            return case;
        }
    }
}

/// Cuts ever shorter stretches out of a list.
fn cut<T>(case: &mut Case, list: fn(&mut Case) -> &mut Vec<T>, keep: &mut impl FnMut(&mut Case, Case) -> bool) -> bool {
    let before = list(case).len();
    let mut stretch = before / 2;
    while stretch > 0 {
        let mut end = list(case).len();
        while end >= stretch && list(case).len() > stretch {
            let mut smaller = case.clone();
            list(&mut smaller).drain(end - stretch..end);
            keep(case, smaller);
            end -= stretch;
        }
        stretch /= 2;
    }
    list(case).len() < before
}

/// The list with one item left out, if `least` remain, or with one item made smaller.
fn lists<T: Clone>(items: &[T], least: usize, smaller: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let replaced = |index: usize, by: &[T]| [&items[..index], by, &items[index + 1..]].concat();
    let shorter = (0..items.len()).filter(|_| items.len() > least).map(|index| replaced(index, &[]));
    let simpler = (0..items.len()).flat_map(|index| smaller(&items[index]).into_iter().map(move |it| (index, it)));
    shorter.chain(simpler.map(|(index, item)| replaced(index, &[item]))).collect()
}

fn statements(statement: &Statement) -> Vec<Statement> {
    let mut all = Vec::new();
    if statement.test.is_some() {
        all.push(Statement { test: None, ..statement.clone() });
    }
    let actions: Vec<Action> = match &statement.action {
        Action::SelectAll => Vec::new(),
        Action::Select(columns) => {
            let constant = (!matches!(columns[..], [Expr::Literal(_)])).then(|| vec![Expr::int(1)]);
            constant.into_iter().chain(lists(columns, 1, |_| Vec::new())).map(Action::Select).collect()
        }
        Action::Insert(_, columns) => vec![Action::Select(columns.clone())],
        Action::Set(assignments) => lists(assignments, 1, |_| Vec::new()).into_iter().map(Action::Set).collect(),
    };
    all.extend(actions.into_iter().map(|action| Statement { action, ..statement.clone() }));
    let sources: Vec<Source> = match statement.source.clone() {
        Source::Stream(filter) => filters(&filter).into_iter().map(Source::Stream).collect(),
        Source::Recognize(rule) => recognizers(&rule).into_iter().map(Source::Recognize).collect(),
        Source::Pattern { pattern, suppress_overlapping, discard_partials } => {
            let simpler = patterns(&pattern).into_iter();
            let plain = Source::Pattern { pattern, suppress_overlapping: false, discard_partials: false };
            let simpler = simpler.map(|pattern| Source::Pattern { pattern, suppress_overlapping, discard_partials });
            (suppress_overlapping || discard_partials).then_some(plain).into_iter().chain(simpler).collect()
        }
    };
    all.extend(sources.into_iter().map(|source| Statement { source, ..statement.clone() }));
    all.retain(selects_true_lists);
    all
}

/// A tag selected as a list still compiles once its repeat is gone, but then means something else.
fn selects_true_lists(statement: &Statement) -> bool {
    let lists = |columns: &[Expr]| -> Vec<Tag> {
        columns.iter().filter_map(|column| if let Expr::List(tag) = column { Some(*tag) } else { None }).collect()
    };
    match (&statement.source, &statement.action) {
        (Source::Recognize(rule), _) => lists(&rule.measures).iter().all(|&tag| rule.pattern.most_rows(tag) > 1),
        (Source::Pattern { pattern, .. }, Action::Select(columns)) => {
            lists(columns).iter().all(|&tag| pattern.tags().contains(&(tag, true)))
        }
        _ => true,
    }
}

fn tests(test: &Expr) -> Vec<Expr> {
    match test {
        Expr::Binary(left, Operator::And | Operator::Or, right) => vec![(**left).clone(), (**right).clone()],
        _ => Vec::new(),
    }
}

fn filters(filter: &Filter) -> Vec<Filter> {
    lists(&filter.tests, 0, tests).into_iter().map(|tests| Filter { tests, ..filter.clone() }).collect()
}

fn patterns(pattern: &Pattern) -> Vec<Pattern> {
    let mut all: Vec<Pattern> = pattern.operands().into_iter().cloned().collect();
    match pattern {
        Pattern::Filter(filter) => all.extend(filters(filter).into_iter().map(Pattern::Filter)),
        Pattern::Interval(_) | Pattern::At(_) => {}
        Pattern::Or(operands) => all.extend(lists(operands, 2, patterns).into_iter().map(Pattern::Or)),
        Pattern::And(operands) => all.extend(lists(operands, 2, patterns).into_iter().map(Pattern::And)),
        Pattern::Independent(operands) => {
            all.extend(lists(operands, 2, patterns).into_iter().map(Pattern::Independent))
        }
        Pattern::FollowedBy(steps) => {
            let smaller = |(limit, step): &(Option<Expr>, Pattern)| {
                let unlimited = limit.as_ref().map(|_| (None, step.clone()));
                unlimited.into_iter().chain(patterns(step).into_iter().map(|step| (limit.clone(), step))).collect()
            };
            all.extend(lists(steps, 2, smaller).into_iter().map(Pattern::FollowedBy));
        }
        _ => {
            for (position, operand) in pattern.operands().into_iter().enumerate() {
                all.extend(patterns(operand).into_iter().map(|smaller| with_operand(pattern, position, smaller)));
            }
        }
    }
    all
}

fn with_operand(pattern: &Pattern, position: usize, operand: Pattern) -> Pattern {
    let mut changed = pattern.clone();
    match (&mut changed, position) {
        (Pattern::Repeat { until: Some(inner), .. }, 1)
        | (
            Pattern::Not(inner) | Pattern::Caused(inner) | Pattern::Every(inner) | Pattern::EveryDistinct { inner, .. },
            _,
        )
        | (Pattern::Within { inner, .. } | Pattern::While { inner, .. } | Pattern::Repeat { inner, .. }, _) => {
            **inner = operand;
        }
        _ => unreachable!("the other patterns have lists of operands"),
    }
    changed
}

fn recognizers(rule: &Recognize) -> Vec<Recognize> {
    let same = || rule.clone();
    let mut all = Vec::new();
    all.extend(rule.window.as_ref().map(|_| Recognize { window: None, ..same() }));
    all.extend(rule.interval.as_ref().map(|_| Recognize { interval: None, or_terminated: false, ..same() }));
    all.extend(filters(&rule.filter).into_iter().map(|filter| Recognize { filter, ..same() }));
    let fewer = |items: &[Expr], least| lists(items, least, |_| Vec::new()).into_iter();
    all.extend(fewer(&rule.partition_by, 0).map(|partition_by| Recognize { partition_by, ..same() }));
    all.extend(fewer(&rule.measures, 1).map(|measures| Recognize { measures, ..same() }));
    let definitions = lists(&rule.definitions, 0, |(tag, test)| tests(test).into_iter().map(|it| (*tag, it)).collect());
    all.extend(definitions.into_iter().map(|definitions| Recognize { definitions, ..same() }));
    all.extend(row_patterns(&rule.pattern).into_iter().map(|pattern| Recognize { pattern, ..same() }));
    all
}

fn row_patterns(pattern: &RowPattern) -> Vec<RowPattern> {
    let (items, rebuild): (_, fn(_) -> _) = match pattern {
        RowPattern::Variable { .. } => return Vec::new(),
        RowPattern::Counted { inner, .. } => return vec![(**inner).clone()],
        RowPattern::Group(inner, quantifier) => {
            let smaller = row_patterns(inner).into_iter().map(|it| RowPattern::Group(Box::new(it), *quantifier));
            return std::iter::once((**inner).clone()).chain(smaller).collect();
        }
        RowPattern::Sequence(items) => (items, RowPattern::Sequence),
        RowPattern::Alternatives(items) => (items, RowPattern::Alternatives),
        RowPattern::Permute(items) => (items, RowPattern::Permute),
    };
    items.iter().cloned().chain(lists(items, 2, row_patterns).into_iter().map(rebuild)).collect()
}

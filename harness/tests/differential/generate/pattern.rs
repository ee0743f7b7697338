//! Makes patterns that the compiler must accept: any nesting of operators, and the chains that most rules are.

use super::Generator;
use super::expr::{KEYS, Visible};
use crate::syntax::{Bounds, Expr, Filter, Operator, Pattern, Period, Subject, Tag, Unit, VARIABLES};
use crate::value::{Field, Value};

fn may_be_zero(period: &Period) -> bool {
    match &period.amount {
        Expr::Literal(amount) => amount.whole() == Some(0),
        amount => !matches!(amount, Expr::Binary(_, Operator::Add, _)),
    }
}

fn may_match_at_once(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Filter(_) => false,
        Pattern::Interval(period) => may_be_zero(period),
        Pattern::Not(_) => true,
        Pattern::FollowedBy(_) | Pattern::And(_) | Pattern::Independent(_) => {
            pattern.operands().into_iter().all(may_match_at_once)
        }
        _ => pattern.operands().into_iter().any(may_match_at_once),
    }
}

/// Whether the pattern may match or fail with no event and no time passing. To restart it would loop.
fn may_end_at_once(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Within { period, .. } if may_be_zero(period) => true,
        Pattern::FollowedBy(steps) if !may_match_at_once(&steps[0].1) => may_end_at_once(&steps[0].1),
        Pattern::And(operands) | Pattern::Independent(operands) if !may_match_at_once(pattern) => {
            operands.iter().any(|operand| match operand {
                Pattern::Not(inner) => may_end_at_once(inner),
                _ => may_end_at_once(operand),
            })
        }
        _ => may_match_at_once(pattern) || pattern.operands().into_iter().any(may_end_at_once),
    }
}

fn with_tags(visible: &Visible, pattern: &Pattern) -> Vec<(Tag, bool)> {
    [visible, &pattern.tags()].concat()
}

fn within(inner: Pattern, period: Period) -> Pattern {
    Pattern::Within { inner: Box::new(inner), period, max: None }
}

fn not(inner: Pattern) -> Pattern {
    Pattern::Not(Box::new(inner))
}

fn every(inner: Pattern) -> Pattern {
    Pattern::Every(Box::new(inner))
}

fn followed_by(steps: Vec<Pattern>) -> Pattern {
    Pattern::FollowedBy(steps.into_iter().map(|step| (None, step)).collect())
}

impl Generator {
    fn filter(&mut self, visible: &Visible) -> Filter {
        let tag = self.maybe(85, Self::new_tag);
        let subject = tag.filter(|_| self.percent(5)).map_or(Subject::Current, Subject::Tag);
        let count = self.pick(&[0, 0, 0, 1, 1, 1, 2]);
        let (ty, mut tests) = (self.some_type(), self.several(count, count, |it| it.test(subject, visible)));
        tests.extend(tag.and_then(|own| self.relation(own, visible)));
        Filter { tag, ty, tests }
    }

    /// Now and then, a causal test between this tag and another.
    pub(super) fn relation(&mut self, own: Tag, visible: &Visible) -> Option<Expr> {
        let others: Vec<Tag> = visible.iter().filter(|(_, is_list)| !is_list).map(|(tag, _)| *tag).collect();
        (self.has_causes && !others.is_empty() && self.percent(25)).then(|| {
            let (other, method) = (self.pick(&others), self.pick(&["causes", "causedBy", "independent"]));
            let test =
                if self.percent(50) { Expr::Relation(other, method, own) } else { Expr::Relation(own, method, other) };
            if self.percent(30) { Expr::Not(Box::new(test)) } else { test }
        })
    }

    /// A later step, with its arrow.
    fn step(&mut self, step: Pattern) -> (Option<Expr>, Pattern) {
        if self.has_causes && self.percent(60) { (None, Pattern::Caused(Box::new(step))) } else { (self.limit(), step) }
    }

    /// A whole pattern, which usually goes on matching.
    pub(super) fn nested(&mut self, depth: usize) -> Pattern {
        match self.below(10) {
            0..3 => every(self.restartable(depth, &[])),
            3..7 => {
                let head = self.pick(&[0, 0, 1]);
                let first = every(self.restartable(head, &[]));
                let rest = self.pattern(depth, &first.tags());
                Pattern::FollowedBy(vec![(None, first), self.step(rest)])
            }
            _ => self.pattern(depth + 1, &[]),
        }
    }

    fn restartable(&mut self, depth: usize, visible: &Visible) -> Pattern {
        std::iter::repeat_with(|| self.pattern(depth, visible)).find(|it| !may_end_at_once(it)).expect("it is endless")
    }

    fn pattern(&mut self, depth: usize, visible: &Visible) -> Pattern {
        if depth == 0 {
            return match self.below(100) {
                0..11 => Pattern::Interval(self.period(visible)),
                11..13 => Pattern::At(self.pick(&[2, 3, 5])),
                _ => Pattern::Filter(self.filter(visible)),
            };
        }
        let depth = if self.percent(70) { depth - 1 } else { self.below(depth) };
        match self.below(100) {
            0..20 => self.sequence(depth, visible),
            20..30 => Pattern::Or(self.operands(depth, visible)),
            30..44 if self.has_causes && self.percent(75) => {
                let mut operands = self.operands(depth, visible);
                operands.extend(self.maybe(10, |it| not(it.pattern(0, visible))));
                Pattern::Independent(operands)
            }
            30..40 => Pattern::And(self.operands(depth, visible)),
            40..52 => {
                let mut operands = vec![self.pattern(depth, visible)];
                for _ in 0..self.pick(&[1, 1, 2]) {
                    let (position, depth) = (self.between(0, operands.len()), self.below(depth + 1));
                    operands.insert(position, not(self.pattern(depth, visible)));
                }
                Pattern::And(operands)
            }
            52..55 => not(self.pattern(depth, visible)),
            55..65 => every(self.restartable(depth, visible)),
            65..70 => self.every_distinct(depth, visible),
            70..82 => {
                let (inner, period) = (Box::new(self.pattern(depth, visible)), self.period(visible));
                Pattern::Within { inner, period, max: self.maybe(30, |it| it.pick(&[0, 1, 1, 2, 3])) }
            }
            82..86 => {
                let inner = self.pattern(depth, visible);
                match with_tags(visible, &inner) {
                    tags if tags.is_empty() => inner,
                    tags => Pattern::While { test: self.test_of_tags(&tags), inner: Box::new(inner) },
                }
            }
            86..98 => self.repeat(depth, visible),
            _ => self.same_tag_twice(visible),
        }
    }

    fn operands(&mut self, depth: usize, visible: &Visible) -> Vec<Pattern> {
        let first = self.pattern(depth, visible);
        // A tag of another operand may be named, and is null.
        let visible = if self.percent(3) { with_tags(visible, &first) } else { visible.to_vec() };
        let count = self.pick(&[1, 1, 1, 2]);
        [vec![first], self.several(count, count, |it| it.pattern(depth, &visible))].concat()
    }

    fn sequence(&mut self, depth: usize, visible: &Visible) -> Pattern {
        let mut visible = visible.to_vec();
        let mut steps = Vec::new();
        for index in 0..self.pick(&[2, 2, 2, 3, 4]) {
            let step = self.pattern(depth, &visible);
            visible.extend(step.tags());
            steps.push(if index > 0 { self.step(step) } else { (self.limit().and(None), step) });
        }
        Pattern::FollowedBy(steps)
    }

    fn limit(&mut self) -> Option<Expr> {
        self.maybe(12, |it| it.small_variable().unwrap_or_else(|| Expr::int(it.pick(&[1, 1, 2, 3]))))
    }

    fn small_variable(&mut self) -> Option<Expr> {
        let variable = VARIABLES.iter().position(|&field| field == Field::P);
        variable.filter(|_| self.has_variables && self.percent(50)).map(Expr::Variable)
    }

    fn every_distinct(&mut self, depth: usize, visible: &Visible) -> Pattern {
        let inner = self.restartable(depth, visible);
        let own = inner.tags();
        if own.is_empty() {
            return every(inner);
        }
        let keys = self.several(1, 2, |it| Expr::Field(it.subject(&own), it.pick(&KEYS)));
        let expiry = self.maybe(50, |it| match it.small_variable() {
            Some(amount) => Period { amount, unit: Unit::Second },
            None => it.constant_period(),
        });
        Pattern::EveryDistinct { keys, expiry, inner: Box::new(inner) }
    }

    fn repeat(&mut self, depth: usize, visible: &Visible) -> Pattern {
        let inner = Box::new(self.restartable(depth, visible));
        let low = self.pick(&[1, 1, 2, 2, 3]);
        let high = low + self.pick(&[0, 1, 1, 2]);
        let [low, high] = [low, high].map(|bound| match self.earlier(Field::P, visible) {
            computed if !matches!(computed, Expr::Literal(_)) && self.percent(20) => computed,
            _ => Expr::int(bound),
        });
        let bounds = match self.below(10) {
            0..4 => Bounds::Exactly(high),
            4..6 => Bounds::Range(None, None),
            _ => Bounds::Range(self.maybe(60, |_| low), self.maybe(60, |_| high)),
        };
        let has_until = matches!(bounds, Bounds::Range(..)) || self.percent(15);
        let depth = self.below(depth + 1);
        Pattern::Repeat { bounds, inner, until: has_until.then(|| Box::new(self.restartable(depth, visible))) }
    }

    fn same_tag_twice(&mut self, visible: &Visible) -> Pattern {
        let (tag, ty) = (Some(self.new_tag()), self.some_type());
        let both = self.several(2, 2, |it| {
            Pattern::Filter(Filter { tag, ty, tests: it.several(0, 1, |it| it.test(Subject::Current, visible)) })
        });
        if self.percent(50) || !self.rebinds { Pattern::Or(both) } else { followed_by(both) }
    }

    /// `every a=A(..) -> ...`, whose steps mostly share a key.
    pub(super) fn chain(&mut self) -> Pattern {
        let mut keys = self.several(1, 2, |it| it.pick(&KEYS));
        keys.truncate(self.pick(&[0, 1, 1, 1, 1, 1, 2, 2]));
        let tests = self.several(0, 2, |it| it.constant_test(Subject::Current));
        let first = Pattern::Filter(Filter { tag: Some(self.new_tag()), ty: self.some_type(), tests });
        let mut visible = first.tags();
        let mut rest = Vec::new();
        for _ in 0..self.pick(&[1, 1, 1, 2, 2, 3, 5]) {
            if self.percent(8) {
                keys = vec![self.pick(&KEYS)];
            }
            let step = self.keyed_step(&keys, &visible);
            if !matches!(step, Pattern::And(_)) {
                visible.extend(step.tags());
            }
            rest.push(step);
        }
        if rest.len() > 1 && self.percent(40) {
            let tail = followed_by(rest);
            rest = vec![match self.below(3) {
                0 => Pattern::And(vec![tail, not(self.keyed_filter(&keys, &visible[..1], 0))]),
                _ => within(tail, self.constant_period()),
            }];
        }
        match self.below(20) {
            0 | 1 => every(followed_by([vec![first], rest].concat())),
            2 => {
                let keys = vec![Expr::Field(Subject::Tag(visible[0].0), self.pick(&KEYS))];
                let expiry = self.maybe(70, Self::constant_period);
                followed_by([vec![Pattern::EveryDistinct { keys, expiry, inner: Box::new(first) }], rest].concat())
            }
            _ => followed_by([vec![every(first)], rest].concat()),
        }
    }

    fn keyed_step(&mut self, keys: &[Field], visible: &Visible) -> Pattern {
        let wanted = self.keyed_filter(keys, visible, 90);
        let other = self.keyed_filter(keys, visible, 50);
        let unwanted = not(self.keyed_filter(keys, visible, 0));
        let period = if self.percent(80) { self.constant_period() } else { self.period(visible) };
        let step = match self.below(100) {
            0..45 => wanted,
            45..63 => Pattern::And(vec![wanted, unwanted]),
            63..75 => return Pattern::And(vec![Pattern::Interval(period), unwanted]),
            75..78 => return Pattern::Interval(period),
            78..81 => return Pattern::Or(vec![wanted, Pattern::Interval(period)]),
            81..86 => Pattern::Or(vec![wanted, other]),
            86..91 => Pattern::And(vec![wanted, other]),
            91..94 => every(wanted),
            94..97 => Pattern::Repeat { bounds: Bounds::Exactly(Expr::int(2)), inner: Box::new(wanted), until: None },
            _ => {
                let bounds = Bounds::Range(self.maybe(50, |_| Expr::int(1)), None);
                Pattern::Repeat { bounds, inner: Box::new(wanted), until: Some(Box::new(other)) }
            }
        };
        if self.percent(45) { within(step, period) } else { step }
    }

    fn keyed_filter(&mut self, keys: &[Field], visible: &Visible, tag_percent: usize) -> Pattern {
        let key_source = if self.percent(75) { &visible[..1] } else { visible };
        let keys = if self.percent(93) { keys } else { &[] };
        let mut tests: Vec<Expr> = keys.iter().map(|&key| self.key_test(Subject::Current, key, key_source)).collect();
        tests.extend(self.maybe(25, |it| it.constant_test(Subject::Current)));
        tests.extend(self.maybe(40, |it| it.threshold_test(Subject::Current, visible)));
        tests.extend(self.maybe(8, |it| it.test(Subject::Current, visible)));
        if self.percent(30) {
            tests = tests.into_iter().rev().reduce(|all, test| all.with(Operator::And, test)).into_iter().collect();
        }
        Pattern::Filter(Filter { tag: self.maybe(tag_percent, Self::new_tag), ty: self.some_type(), tests })
    }

    /// An `and` or `or` of many operands, each of which waits for its own value of `j`.
    pub(super) fn wide(&mut self, width: usize) -> Pattern {
        let first = Pattern::Filter(Filter { tag: Some(self.new_tag()), ty: 0, tests: Vec::new() });
        let is_keyed = self.percent(50);
        let visible = first.tags();
        let mut operands = Vec::new();
        for index in 0..width {
            let level = Expr::Literal(Value::Int((index % self.levels) as i32));
            let mut tests = vec![Expr::Field(Subject::Current, Field::J).with(Operator::Equal, level)];
            if is_keyed {
                let key = Expr::Field(self.subject(&visible), Field::K);
                tests.push(Expr::Field(Subject::Current, Field::K).with(Operator::Equal, key));
            }
            operands.push(Pattern::Filter(Filter { tag: self.maybe(70, Self::new_tag), ty: self.some_type(), tests }));
        }
        let all = if self.percent(85) { Pattern::And(operands) } else { Pattern::Or(operands) };
        let all =
            if self.percent(30) { within(all, Period { amount: Expr::int(10), unit: Unit::Second }) } else { all };
        match self.percent(50) {
            true => followed_by(vec![every(first), all]),
            false => every(followed_by(vec![first, all])),
        }
    }

    /// Runs of `A` that pile up under a key, and wait for a `B` past their thresholds.
    pub(super) fn crowd(&mut self) -> Pattern {
        let first = Pattern::Filter(Filter { tag: Some(self.new_tag()), ty: 0, tests: Vec::new() });
        let visible = first.tags();
        let waiting = |it: &mut Self, ty, tag| {
            let mut tests = it.several(1, 2, |it| it.threshold_test(Subject::Current, &visible));
            let key = Expr::Field(it.subject(&visible), Field::K);
            tests.extend(it.maybe(70, |_| Expr::Field(Subject::Current, Field::K).with(Operator::Equal, key)));
            Pattern::Filter(Filter { tag, ty, tests })
        };
        let period = Period { amount: Expr::int(self.pick(&[5, 20, 60])), unit: Unit::Second };
        let tag = Some(self.new_tag());
        let rest = match self.below(6) {
            0 => vec![waiting(self, 1, tag)],
            1 => vec![waiting(self, 1, tag), waiting(self, 2, None)],
            2 => vec![Pattern::And(vec![waiting(self, 1, tag), not(waiting(self, 2, None))])],
            3 => vec![Pattern::And(vec![Pattern::Interval(period), not(waiting(self, 1, None))])],
            _ => vec![within(waiting(self, 1, tag), period)],
        };
        followed_by([vec![every(first)], rest].concat())
    }
}

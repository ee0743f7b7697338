//! Makes `match_recognize` clauses.

use super::Generator;
use super::expr::{KEYS, NUMBERS};
use crate::syntax::*;
use crate::value::Field;

const REPEATS: [Quantifier; 3] = [Quantifier::ZeroOrOne, Quantifier::ZeroOrMore, Quantifier::OneOrMore];

/// Whether two variables stand in different branches of a `|`, where neither's definition may read the other.
fn are_rivals(pattern: &RowPattern, pair: [Tag; 2]) -> bool {
    match pattern {
        RowPattern::Variable { .. } => false,
        RowPattern::Group(inner, _) | RowPattern::Counted { inner, .. } => are_rivals(inner, pair),
        RowPattern::Sequence(items) | RowPattern::Permute(items) => items.iter().any(|item| are_rivals(item, pair)),
        RowPattern::Alternatives(items) => {
            let [left, right] = pair.map(|tag| items.iter().position(|item| item.most_rows(tag) > 0));
            left.zip(right).is_some_and(|(left, right)| left != right || are_rivals(&items[left], pair))
        }
    }
}

impl Generator {
    pub(super) fn recognize(&mut self) -> Recognize {
        let first_tag = self.tags;
        let pattern = RowPattern::Sequence(self.several(1, 4, |it| {
            let depth = it.pick(&[0, 0, 0, 0, 1, 1, 2]);
            it.row_pattern(depth, first_tag)
        }));
        let variables: Vec<(Tag, bool)> =
            (first_tag..self.tags).map(|tag| (Tag(tag), pattern.most_rows(Tag(tag)) > 1)).collect();

        // Definitions that read no other variable allow a DFA.
        let looks_back = self.percent(50);
        let mut definitions = Vec::new();
        for (index, &(tag, _)) in variables.iter().enumerate() {
            let mut earlier = variables[..index].to_vec();
            earlier.retain(|&(other, _)| looks_back && !are_rivals(&pattern, [other, tag]));
            definitions.extend(self.maybe(88, |it| (tag, it.definition(tag, &earlier))));
        }
        let mut measures = self.columns(&variables);
        for &(list, _) in variables.iter().filter(|(_, is_list)| *is_list) {
            measures.extend(self.several(0, 2, |it| it.aggregate(list)));
        }
        let interval = self.maybe(20, Self::constant_period);
        let tests = self.maybe(25, |it| it.constant_test(Subject::Current)).into_iter().collect();
        let key_count = self.pick(&[0, 0, 1, 1, 1, 2]);
        Recognize {
            filter: Filter { tag: None, ty: self.some_type(), tests },
            window: self.maybe(35, |it| match it.percent(50) {
                true => Window::Time(it.constant_period()),
                false => Window::Length(it.between(1, 9)),
            }),
            partition_by: self.several(key_count, key_count, |it| Expr::Field(Subject::Current, it.pick(&KEYS))),
            measures,
            all_matches: self.percent(25),
            skip: self.pick(&[Skip::PastLast, Skip::PastLast, Skip::ToNext, Skip::ToCurrent]),
            pattern,
            or_terminated: interval.is_some() && self.percent(50),
            interval,
            definitions,
        }
    }

    fn row_pattern(&mut self, depth: usize, first_tag: usize) -> RowPattern {
        let items = |it: &mut Self, depth| it.several(2, 3, |it| it.row_pattern(depth, first_tag));
        let item = match if depth == 0 { 99 } else { self.below(100) } {
            0..15 => return RowPattern::Sequence(items(self, depth - 1)),
            15..50 => return RowPattern::Alternatives(items(self, depth - 1)),
            50..60 => return RowPattern::Permute(items(self, 0)),
            60..95 => {
                let quantifier = if self.percent(15) { Quantifier::One } else { self.pick(&REPEATS) };
                let inner = match self.below(4) {
                    0 => RowPattern::Alternatives(items(self, depth - 1)),
                    1 if quantifier != Quantifier::One => {
                        RowPattern::Variable { tag: self.new_tag(), quantifier: self.pick(&REPEATS), reluctant: false }
                    }
                    _ => RowPattern::Sequence(items(self, depth - 1)),
                };
                RowPattern::Group(Box::new(inner), quantifier)
            }
            _ => {
                let is_reused = self.tags > first_tag && self.percent(6);
                let tag = if is_reused { Tag(self.between(first_tag, self.tags - 1)) } else { self.new_tag() };
                let quantifier = if self.percent(55) { Quantifier::One } else { self.pick(&REPEATS) };
                RowPattern::Variable { tag, quantifier, reluctant: quantifier != Quantifier::One && self.percent(25) }
            }
        };
        let is_plain = matches!(
            item,
            RowPattern::Variable { quantifier: Quantifier::One, .. } | RowPattern::Group(_, Quantifier::One)
        );
        if !self.percent(if is_plain { 18 } else { 2 }) {
            return item;
        }
        let (low, high) = self.pick(&[(2, Some(2)), (3, Some(3)), (1, Some(3)), (2, Some(3)), (2, None), (0, Some(2))]);
        RowPattern::Counted { inner: Box::new(item), low, high }
    }

    fn definition(&mut self, tag: Tag, earlier: &[(Tag, bool)]) -> Expr {
        if self.percent(70) {
            return self.test(Subject::Tag(tag), earlier);
        }
        let (field, operator) = match self.below(4) {
            0 => (Field::S, self.pick(&[Operator::Equal, Operator::NotEqual])),
            _ => (self.pick(&NUMBERS), self.pick(&[Operator::Less, Operator::Greater, Operator::GreaterOrEqual])),
        };
        Expr::Field(Subject::Tag(tag), field).with(operator, Expr::Previous(tag, field, self.pick(&[1, 1, 1, 2, 3])))
    }

    fn aggregate(&mut self, list: Tag) -> Expr {
        use Aggregate::*;
        let aggregate = self.pick(&[Count, Sum, Avg, Min, Max, First, Last]);
        let number = self.pick(&NUMBERS);
        let field =
            if matches!(aggregate, Count | First | Last) { self.pick(&Field::ALL) } else { self.summable(number) };
        Expr::Aggregate(list, aggregate, Box::new(Expr::Field(Subject::Tag(list), field)))
    }
}

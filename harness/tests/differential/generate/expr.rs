//! Makes well-typed tests, periods and columns over the tags that are in sight.

use super::Generator;
use crate::syntax::Operator::{self, *};
use crate::syntax::{Expr, Method, Period, Subject, Tag, Unit, VARIABLES};
use crate::value::{Field, Value};

const ORDERINGS: [Operator; 4] = [Less, LessOrEqual, Greater, GreaterOrEqual];
const COMPARISONS: [Operator; 8] = [Less, LessOrEqual, Greater, GreaterOrEqual, Equal, Equal, NotEqual, NotEqual];
pub const NUMBERS: [Field; 4] = [Field::J, Field::N, Field::V, Field::V];
pub const KEYS: [Field; 8] = [Field::K, Field::K, Field::K, Field::S, Field::S, Field::N, Field::V, Field::F];

/// Tags that an expression may name, each with whether it is a list.
pub type Visible = [(Tag, bool)];

impl Generator {
    /// Some event among the tags. There must be a tag.
    pub(super) fn subject(&mut self, visible: &Visible) -> Subject {
        match self.pick(visible) {
            (tag, false) => Subject::Tag(tag),
            (list, true) => {
                let index = self.pick(&[0, 0, 1, 2]);
                self.pick(&[Subject::Index(list, index), Subject::FirstOf(list), Subject::LastOf(list)])
            }
        }
    }

    /// A value of this field's type and range, from a tag, a variable or a constant.
    pub(super) fn earlier(&mut self, field: Field, visible: &Visible) -> Expr {
        match VARIABLES.iter().position(|&it| it == field) {
            Some(variable) if self.has_variables && self.percent(35) => Expr::Variable(variable),
            _ if visible.is_empty() => Expr::Literal(self.ordinary(field)),
            _ => Expr::Field(self.subject(visible), field),
        }
    }

    fn either_way(&mut self, left: Expr, operator: Operator, right: Expr) -> Expr {
        if self.percent(80) { left.with(operator, right) } else { right.with(operator, left) }
    }

    /// A test of one event against constants.
    pub(super) fn constant_test(&mut self, subject: Subject) -> Expr {
        let field = self.pick(&NUMBERS);
        if self.percent(10) {
            let low = self.below(self.levels) as i32;
            let high = low + self.between(0, self.levels) as i32;
            return Expr::Between(Box::new(Expr::Field(subject, field)), Value::Int(low), Value::Int(high));
        }
        self.logic(2, &mut |it| it.simple_test(subject))
    }

    fn logic(&mut self, depth: usize, leaf: &mut impl FnMut(&mut Self) -> Expr) -> Expr {
        match if depth == 0 { 99 } else { self.below(100) } {
            0..10 => self.logic(depth - 1, leaf).with(Or, self.logic(depth - 1, leaf)),
            10..15 => self.logic(depth - 1, leaf).with(And, self.logic(depth - 1, leaf)),
            15..22 => Expr::Not(Box::new(self.logic(depth - 1, leaf))),
            _ => leaf(self),
        }
    }

    fn simple_test(&mut self, subject: Subject) -> Expr {
        let read = |field| Expr::Field(subject, field);
        let (key, number, other) = (self.pick(&KEYS), self.pick(&NUMBERS), self.pick(&NUMBERS));
        let operator = self.pick(&COMPARISONS);
        match self.below(100) {
            0..22 => {
                let (operator, value) = (self.pick(&[Equal, Equal, NotEqual]), self.ordinary(key));
                self.either_way(read(key), operator, Expr::Literal(value))
            }
            22..62 => {
                let like = if self.percent(75) { number } else { other };
                let value = self.ordinary(like);
                self.either_way(read(number), operator, Expr::Literal(value))
            }
            62..72 => Expr::In(Box::new(read(key)), self.several(1, 4, |it| Expr::Literal(it.ordinary(key)))),
            72..76 => Expr::StartsWith(Box::new(read(Field::S)), self.pick(&["X", "XS", "a text"])),
            76..80 => read(Field::S).with(operator, Expr::Literal(self.ordinary(Field::S))),
            80..83 => Expr::Not(Box::new(Expr::IsNull(Box::new(read(key))))),
            83..85 => Expr::IsNull(Box::new(read(key))),
            85..89 => read(Field::F),
            89..95 => read(number).with(operator, read(other)),
            _ => read(Field::J).with(Remainder, Expr::int(2)).with(Equal, Expr::int(0)),
        }
    }

    /// An equality that can become a key.
    pub(super) fn key_test(&mut self, subject: Subject, field: Field, visible: &Visible) -> Expr {
        let earlier = match (field, self.below(20)) {
            (Field::K, 0) => self.earlier(Field::K, visible).with(Add, Expr::int(1)),
            (Field::K | Field::N | Field::V, 1) => self.earlier(Field::J, visible),
            (Field::K | Field::V, 2) => self.earlier(Field::N, visible),
            (Field::K | Field::N, 3) => self.earlier(Field::V, visible),
            (Field::S, 0) => self.earlier(Field::S, visible).with(Concat, Expr::Literal(Value::Text("".into()))),
            _ => self.earlier(field, visible),
        };
        self.either_way(Expr::Field(subject, field), Equal, earlier)
    }

    /// An ordering that can become a threshold.
    pub(super) fn threshold_test(&mut self, subject: Subject, visible: &Visible) -> Expr {
        let field = self.pick(&NUMBERS);
        let other = if self.percent(80) { field } else { self.pick(&NUMBERS) };
        let earlier = self.earlier(other, visible);
        let bound = match self.below(12) {
            0..3 => earlier.with(self.pick(&[Add, Subtract]), Expr::int(self.pick(&[1, 2]))),
            3 => earlier.with(self.pick(&[Add, Multiply]), Expr::Literal(Value::Double(self.pick(&[0.1, 1.25])))),
            4 => earlier.with(self.pick(&[Add, Subtract]), self.earlier(other, visible)),
            _ => earlier,
        };
        let operator = self.pick(&ORDERINGS);
        self.either_way(Expr::Field(subject, field), operator, bound)
    }

    /// Any test of an event, which may look back.
    pub(super) fn test(&mut self, subject: Subject, visible: &Visible) -> Expr {
        if visible.is_empty() && !self.has_variables {
            return self.constant_test(subject);
        }
        let (key, number, operator) = (self.pick(&KEYS), self.pick(&NUMBERS), self.pick(&COMPARISONS));
        let read = |field| Expr::Field(subject, field);
        match self.below(100) {
            0..25 => self.constant_test(subject),
            25..50 => self.key_test(subject, key, visible),
            50..72 => self.threshold_test(subject, visible),
            72..77 => read(key).with(NotEqual, self.earlier(key, visible)),
            77..80 => Expr::In(Box::new(read(key)), self.several(2, 2, |it| it.earlier(key, visible))),
            80..85 => read(number).with(Subtract, self.earlier(number, visible)).with(operator, Expr::int(1)),
            85..91 => read(number).with(operator, self.number(visible)),
            91..94 if !visible.is_empty() => self.test_of_tags(visible),
            _ => self
                .key_test(subject, key, visible)
                .with(Or, self.logic(1, &mut |it| it.threshold_test(subject, visible))),
        }
    }

    /// A test with no event under test, as in `where` and `while`. There must be a tag.
    pub(super) fn test_of_tags(&mut self, visible: &Visible) -> Expr {
        let subject = self.subject(visible);
        match (self.pick(visible), self.below(4)) {
            ((list, true), 0 | 1) => {
                let method = self.pick(&[Method::AnyOf, Method::AllOf]);
                Expr::Method(list, method, Box::new(self.constant_test(Subject::Item)))
            }
            (_, 0) => self.number(visible).with(self.pick(&COMPARISONS), self.number(visible)),
            (_, 1) => Expr::Field(subject, Field::V).with(GreaterOrEqual, self.earlier(Field::V, visible)),
            _ => self.constant_test(subject),
        }
    }

    fn number(&mut self, visible: &Visible) -> Expr {
        let field = self.pick(&NUMBERS);
        let lists: Vec<Tag> = visible.iter().filter(|(_, is_list)| *is_list).map(|(tag, _)| *tag).collect();
        if lists.is_empty() {
            let operator = self.pick(&[Add, Subtract, Multiply, Divide]);
            return self.earlier(field, visible).with(operator, self.earlier(Field::J, visible));
        }
        let list = self.pick(&lists);
        match self.below(8) {
            0 | 1 => Expr::Length(list),
            2 | 3 => {
                let method = self.pick(&[Method::CountOf, Method::FirstOf, Method::LastOf]);
                Expr::Method(list, method, Box::new(self.constant_test(Subject::Item)))
            }
            _ => {
                let method = self.pick(&[Method::SumOf, Method::Average, Method::Min, Method::Max]);
                let item = Expr::Field(Subject::Item, self.summable(field));
                let body = if self.percent(25) { item.with(Add, self.earlier(Field::K, visible)) } else { item };
                Expr::Method(list, method, Box::new(body))
            }
        }
    }

    /// Nothing defines the least of a list with a NaN in it, nor the rounding of a long sum, so those are left out.
    pub(super) fn summable(&self, field: Field) -> Field {
        if self.extreme_percent > 0 { Field::J } else { field }
    }

    pub(super) fn constant_period(&mut self) -> Period {
        let halves = self.pick(&[1, 2, 2, 3, 4, 4, 6, 10]);
        match self.below(20) {
            0 => Period { amount: Expr::Literal(Value::Long(halves * 500_000_000 + 1)), unit: Unit::Nanosecond },
            1..10 if halves % 2 == 0 => Period { amount: Expr::int(halves as i32 / 2), unit: Unit::Second },
            _ => Period { amount: Expr::int(halves as i32 * 500), unit: Unit::Millisecond },
        }
    }

    /// Only a period that is a sum, or a positive constant, is sure to take time.
    pub(super) fn period(&mut self, visible: &Visible) -> Period {
        let amount = match self.below(100) {
            0..2 => Expr::int(0),
            _ if visible.is_empty() && !self.has_variables => return self.constant_period(),
            2..10 => self.earlier(Field::P, visible),
            10..13 => self.earlier(Field::P, visible).with(Subtract, Expr::int(1)),
            13..25 => self.earlier(Field::P, visible).with(Add, Expr::Literal(Value::Double(0.5))),
            _ => return self.constant_period(),
        };
        Period { amount, unit: Unit::Second }
    }

    /// Mostly the ids of the tags, which tell matches apart, and then some other values.
    pub(super) fn columns(&mut self, visible: &Visible) -> Vec<Expr> {
        let mut columns = Vec::new();
        for &(tag, is_list) in visible {
            columns.extend(match (self.below(10), is_list) {
                (0, _) => None,
                (1, false) => Some(Expr::Event(tag)),
                (1..5, true) => Some(Expr::List(tag)),
                _ => Some(Expr::Field(self.subject(&[(tag, is_list)]), Field::Id)),
            });
        }
        let others = self.several(usize::from(columns.is_empty()), 2, |it| match (it.below(8), it.pick(&Field::ALL)) {
            (0, _) => Expr::CurrentTimestamp,
            (1..4, _) => it.number(visible),
            (4, _) => it.number(visible).with(Less, it.number(visible)),
            (_, field) => it.earlier(field, visible),
        });
        [columns, others].concat()
    }
}

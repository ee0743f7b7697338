//! Evaluates expressions, with three-valued tests.

use std::cmp::Ordering;
use std::rc::Rc;

use super::history::History;
use crate::syntax::{Aggregate, Expr, Filter, Method, Operator, Period, Subject, Tag};
use crate::value::{Event, Field, Value};

/// Bound events, oldest first. A list is all the entries of its tag; a plain tag has one.
pub type Tags = Vec<(Tag, Rc<Event>)>;

/// Stands for the tags that filters lack. Their events are of the match too.
pub const UNTAGGED: Tag = Tag(usize::MAX);

pub fn events(tags: &[(Tag, Rc<Event>)]) -> Vec<Rc<Event>> {
    tags.iter().map(|(_, event)| event.clone()).collect()
}

/// What every statement can read.
#[derive(Debug)]
pub struct World {
    pub now: i64,
    /// Counts input events, inserted events and rounds of timers.
    pub step: u64,
    pub variables: Vec<Value>,
    pub history: History,
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub world: &'a World,
    pub tags: &'a [(Tag, Rc<Event>)],
    /// The event under test, and the tag that names it.
    pub current: Option<(&'a Rc<Event>, Option<Tag>)>,
    pub item: Option<&'a Rc<Event>>,
    /// The rows of the partition, up to the current one.
    pub history: &'a [Rc<Event>],
}

impl World {
    pub fn scope<'a>(&'a self, tags: &'a [(Tag, Rc<Event>)]) -> Scope<'a> {
        Scope { world: self, tags, current: None, item: None, history: &[] }
    }
}

impl<'a> Scope<'a> {
    pub fn testing(self, event: &'a Rc<Event>, tag: Option<Tag>) -> Self {
        Scope { current: Some((event, tag)), ..self }
    }

    pub fn passes(self, filter: &Filter, event: &'a Rc<Event>) -> bool {
        filter.ty == event.ty && filter.tests.iter().all(|test| self.testing(event, filter.tag).holds(test))
    }

    pub fn holds(self, test: &Expr) -> bool {
        self.eval(test).is_true()
    }

    /// When a period that starts now ends. A null period never does.
    pub fn deadline(self, period: &Period) -> Option<i64> {
        self.nanoseconds(period).map(|length| self.world.now + length)
    }

    pub fn nanoseconds(self, period: &Period) -> Option<i64> {
        self.eval(&period.amount).double().map(|amount| (amount * period.unit as i64 as f64).max(0.0) as i64)
    }

    /// A text that is equal for values that fall in one group: all nulls do, and 0.0 and -0.0 don't.
    pub fn group(self, keys: &[Expr]) -> String {
        format!("{:?}", keys.iter().map(|key| self.eval(key)).collect::<Vec<_>>())
    }

    fn list(self, list: Tag) -> impl DoubleEndedIterator<Item = &'a Rc<Event>> {
        self.tags.iter().filter(move |(tag, _)| *tag == list).map(|(_, event)| event)
    }

    fn event(self, subject: Subject) -> Option<&'a Rc<Event>> {
        match (subject, self.current) {
            (Subject::Current, current) => current.map(|(event, _)| event),
            (Subject::Item, _) => self.item,
            (Subject::Tag(tag), Some((event, own))) if own == Some(tag) => Some(event),
            (Subject::Tag(tag) | Subject::LastOf(tag), _) => self.list(tag).next_back(),
            (Subject::Index(tag, index), _) => self.list(tag).nth(index),
            (Subject::FirstOf(tag), _) => self.list(tag).next(),
        }
    }

    pub fn eval(self, expr: &Expr) -> Value {
        match expr {
            Expr::Literal(value) => value.clone(),
            Expr::Field(subject, field) => read(self.event(*subject), *field),
            Expr::Event(tag) => self.event(Subject::Tag(*tag)).map_or(Value::Null, |event| Value::Event(event.clone())),
            // An empty list is null, and so is whatever is asked of it.
            Expr::List(tag) | Expr::Length(tag) | Expr::Method(tag, ..) if self.list(*tag).next().is_none() => {
                Value::Null
            }
            Expr::List(tag) => Value::List(self.list(*tag).cloned().collect()),
            Expr::Length(tag) => Value::Int(self.list(*tag).count() as i32),
            Expr::Method(tag, method, body) => self.method(*tag, *method, body),
            Expr::Relation(left, method, right) => {
                let (history, [left, right]) =
                    (&self.world.history, [left, right].map(|&tag| self.event(Subject::Tag(tag))));
                left.zip(right).map_or(Value::Null, |(left, right)| {
                    Value::Bool(match *method {
                        "causes" => history.causes(left, right),
                        "causedBy" => history.causes(right, left),
                        _ => history.are_independent(left, right),
                    })
                })
            }
            Expr::Variable(variable) => self.world.variables[*variable].clone(),
            Expr::CurrentTimestamp => Value::Long(self.world.now.div_euclid(1_000_000)),
            Expr::Binary(left, operator, right) => apply(self.eval(left), *operator, self.eval(right)),
            Expr::Not(inner) => match self.eval(inner) {
                Value::Bool(value) => Value::Bool(!value),
                _ => Value::Null,
            },
            Expr::IsNull(inner) => Value::Bool(self.eval(inner).is_null()),
            Expr::In(value, items) => items.iter().fold(Value::Bool(false), |found, item| {
                apply(found, Operator::Or, apply(self.eval(value), Operator::Equal, self.eval(item)))
            }),
            Expr::Between(value, low, high) => apply(
                apply(self.eval(value), Operator::GreaterOrEqual, low.clone()),
                Operator::And,
                apply(self.eval(value), Operator::LessOrEqual, high.clone()),
            ),
            Expr::StartsWith(value, prefix) => match self.eval(value) {
                Value::Text(text) => Value::Bool(text.starts_with(prefix)),
                _ => Value::Null,
            },
            Expr::Aggregate(tag, aggregate, body) => {
                fold(*aggregate, self.list(*tag).map(|row| self.testing(row, Some(*tag)).eval(body)))
            }
            Expr::Previous(_, field, rows) => read(self.history.iter().nth_back(*rows), *field),
        }
    }

    fn method(self, list: Tag, method: Method, body: &Expr) -> Value {
        let value = |item: &'a Rc<Event>| Scope { item: Some(item), ..self }.eval(body);
        let mut values = self.list(list).map(value);
        let mut passing = self.list(list).filter(|item| value(item).is_true());
        match method {
            Method::CountOf => Value::Int(passing.count() as i32),
            Method::FirstOf => read(passing.next(), Field::Id),
            Method::LastOf => read(passing.next_back(), Field::Id),
            Method::AnyOf => Value::Bool(passing.next().is_some()),
            Method::AllOf => Value::Bool(values.all(|value| value.is_true())),
            Method::SumOf => fold(Aggregate::Sum, values),
            Method::Average => fold(Aggregate::Avg, values),
            Method::Min => fold(Aggregate::Min, values),
            Method::Max => fold(Aggregate::Max, values),
        }
    }
}

fn read(event: Option<&Rc<Event>>, field: Field) -> Value {
    event.map_or(Value::Null, |event| event.fields[field as usize].clone())
}

fn fold(aggregate: Aggregate, values: impl Iterator<Item = Value>) -> Value {
    let values: Vec<Value> = values.filter(|value| !value.is_null()).collect();
    let count = values.len();
    let better = |wanted| move |best: Value, next: Value| if order(&next, &best) == Some(wanted) { next } else { best };
    let mut values = values.into_iter();
    match aggregate {
        Aggregate::Count => Some(Value::Long(count as i64)),
        Aggregate::Sum => values.reduce(|sum, next| apply(sum, Operator::Add, next)),
        Aggregate::Avg => {
            let sum = values.filter_map(|value| value.double()).reduce(|sum, next| sum + next);
            sum.map(|sum| Value::Double(sum / count as f64))
        }
        Aggregate::Min => values.reduce(better(Ordering::Less)),
        Aggregate::Max => values.reduce(better(Ordering::Greater)),
        Aggregate::First => values.next(),
        Aggregate::Last => values.next_back(),
    }
    .unwrap_or(Value::Null)
}

fn order(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right, left.whole().zip(right.whole())) {
        (Value::Text(left), Value::Text(right), _) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right), _) => Some(left.cmp(right)),
        (_, _, Some((left, right))) => Some(left.cmp(&right)),
        _ => left.double()?.partial_cmp(&right.double()?),
    }
}

fn equal(left: &Value, right: &Value) -> bool {
    let has_double = matches!(left, Value::Double(_)) || matches!(right, Value::Double(_));
    match left.double().zip(right.double()) {
        Some((left, right)) if has_double => left.to_bits() == right.to_bits() || (left.is_nan() && right.is_nan()),
        _ => order(left, right) == Some(Ordering::Equal),
    }
}

fn apply(left: Value, operator: Operator, right: Value) -> Value {
    let either_is = |wanted| [&left, &right].iter().any(|value| matches!(value, Value::Bool(it) if *it == wanted));
    let ordered = |wanted: fn(Ordering) -> bool| Value::Bool(order(&left, &right).is_some_and(wanted));
    match operator {
        Operator::And if either_is(false) => Value::Bool(false),
        Operator::Or if either_is(true) => Value::Bool(true),
        _ if left.is_null() || right.is_null() => Value::Null,
        Operator::And => Value::Bool(true),
        Operator::Or => Value::Bool(false),
        Operator::Equal => Value::Bool(equal(&left, &right)),
        Operator::NotEqual => Value::Bool(!equal(&left, &right)),
        Operator::Less => ordered(Ordering::is_lt),
        Operator::LessOrEqual => ordered(Ordering::is_le),
        Operator::Greater => ordered(Ordering::is_gt),
        Operator::GreaterOrEqual => ordered(Ordering::is_ge),
        Operator::Concat => match (&left, &right) {
            (Value::Text(left), Value::Text(right)) => Value::Text(format!("{left}{right}").into()),
            _ => unreachable!("only texts are joined"),
        },
        _ => arithmetic(&left, operator, &right).unwrap_or(Value::Null),
    }
}

/// Whole numbers wrap at the width of the wider one. Division is always in doubles.
fn arithmetic(left: &Value, operator: Operator, right: &Value) -> Option<Value> {
    if let Some((a, b)) = left.whole().zip(right.whole()).filter(|_| operator != Operator::Divide) {
        let result = match operator {
            Operator::Add => a.wrapping_add(b),
            Operator::Subtract => a.wrapping_sub(b),
            Operator::Multiply => a.wrapping_mul(b),
            _ => a.checked_rem(b)?,
        };
        let both_int = matches!((left, right), (Value::Int(_), Value::Int(_)));
        return Some(if both_int { Value::Int(result as i32) } else { Value::Long(result) });
    }
    let (a, b) = left.double().zip(right.double())?;
    Some(Value::Double(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        _ => a % b,
    }))
}

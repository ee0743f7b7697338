//! Writes the test's syntax tree as EPL.
//!
//! Patterns get only the brackets that precedence calls for, so the parser's precedence is under test too.
//! Statement `i` is named `r<i>`, and its column `i` is named `c<i>`.

use std::fmt::{self, Display, Formatter};

use crate::syntax::*;
use crate::value::{Field, TYPE_NAMES, joined};

pub fn variable_name(variable: usize) -> String {
    format!("var_{}", VARIABLES[variable].name())
}

impl Case {
    pub fn rules(&self) -> String {
        self.declarations() + &joined((0..self.statements.len()).map(|index| self.statement(index)), "")
    }

    pub fn statement(&self, index: usize) -> String {
        format!("@name('r{index}') {};\n", self.statements[index])
    }

    pub fn declarations(&self) -> String {
        let fields = joined(Field::ALL.map(|field| format!("{} {}", field.name(), field.type_name())), ", ");
        let clause = ["", " caused by A or B on k", " caused only by A(j <= 1) on k"][self.kinship as usize];
        let schemas = TYPE_NAMES
            .iter()
            .map(|&name| format!("create schema {name}({fields}){};\n", if name == "A" { clause } else { "" }));
        let variables = self.variables.iter().enumerate().map(|(index, value)| {
            format!("create variable {} {} = {value};\n", VARIABLES[index].type_name(), variable_name(index))
        });
        schemas.chain(variables).collect()
    }
}

/// Writes `item` between `before` and `after`, or nothing.
fn optional(before: &str, item: Option<impl Display>, after: &str) -> String {
    item.map_or(String::new(), |item| format!("{before}{item}{after}"))
}

fn columns(values: &[Expr]) -> String {
    joined(values.iter().enumerate().map(|(index, value)| format!("{value} as c{index}")), ", ")
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let source = &self.source;
        match &self.action {
            Action::SelectAll => write!(f, "select * from {source}")?,
            Action::Select(values) => write!(f, "select {} from {source}", columns(values))?,
            Action::Insert(ty, values) => {
                let items = values.iter().zip(Field::ALL).map(|(value, field)| format!("{value} as {}", field.name()));
                write!(f, "insert into {} select {} from {source}", TYPE_NAMES[*ty], joined(items, ", "))?;
            }
            Action::Set(assignments) => {
                let items = assignments.iter().map(|(variable, to)| format!("{} = {to}", variable_name(*variable)));
                write!(f, "on {source} set {}", joined(items, ", "))?;
            }
        }
        f.write_str(&optional(" where ", self.test.as_ref(), ""))
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Source::Stream(filter) => write!(f, "{filter}{}", optional(" as ", filter.tag, "")),
            Source::Pattern { pattern, suppress_overlapping, discard_partials } => {
                let suppress = if *suppress_overlapping { "@SuppressOverlappingMatches " } else { "" };
                let discard = if *discard_partials { "@DiscardPartialsOnMatch " } else { "" };
                write!(f, "pattern {suppress}{discard}[{pattern}]")
            }
            Source::Recognize(recognize) => write!(f, "{recognize}"),
        }
    }
}

impl Display for Tag {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "t{}", self.0)
    }
}

impl Display for Filter {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let tests = (!self.tests.is_empty()).then(|| joined(&self.tests, ", "));
        write!(f, "{}{}", TYPE_NAMES[self.ty], optional("(", tests, ")"))
    }
}

impl Display for Period {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.amount, self.unit) {
            (amount @ Expr::Literal(_), Unit::Nanosecond) => write!(f, "{amount} nsec"),
            (amount @ Expr::Literal(_), Unit::Millisecond) => write!(f, "{amount} msec"),
            (amount @ (Expr::Literal(_) | Expr::Variable(_) | Expr::Field(Subject::Tag(_), _)), Unit::Second) => {
                write!(f, "{amount} sec")
            }
            // Only a name or a number may carry a unit. Anything else counts seconds.
            (amount, Unit::Second) => write!(f, "{amount}"),
            (amount, unit) => unreachable!("{amount} cannot be written in {unit:?}s"),
        }
    }
}

impl Pattern {
    fn tightness(&self) -> u8 {
        match self {
            Pattern::FollowedBy(_) => 0,
            Pattern::Or(_) => 1,
            Pattern::Caused(inner) => inner.tightness(),
            Pattern::And(_) | Pattern::Independent(_) => 2,
            Pattern::Repeat { .. } => 3,
            Pattern::Not(_) | Pattern::Every(_) | Pattern::EveryDistinct { .. } => 4,
            Pattern::Within { .. } | Pattern::While { .. } => 5,
            Pattern::Filter(_) | Pattern::Interval(_) | Pattern::At(_) => 6,
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let operand = |inner: &Pattern| {
            if inner.tightness() > self.tightness() { inner.to_string() } else { format!("({inner})") }
        };
        match self {
            Pattern::Filter(filter) => write!(f, "{}{filter}", optional("", filter.tag, "=")),
            Pattern::Interval(period) => write!(f, "timer:interval({period})"),
            Pattern::At(seconds) => write!(f, "timer:at(*, *, *, *, *, */{seconds})"),
            Pattern::FollowedBy(steps) => {
                f.write_str(&operand(&steps[0].1))?;
                (steps[1..].iter()).try_for_each(|(limit, step)| match step {
                    Pattern::Caused(_) => write!(f, " => {}", operand(step)),
                    _ => write!(f, " -{}> {}", optional("[", limit.as_ref(), "]"), operand(step)),
                })
            }
            Pattern::Or(operands) => f.write_str(&joined(operands.iter().map(operand), " or ")),
            Pattern::And(operands) => f.write_str(&joined(operands.iter().map(operand), " and ")),
            Pattern::Independent(operands) => f.write_str(&joined(operands.iter().map(operand), " || ")),
            Pattern::Caused(inner) => inner.fmt(f),
            Pattern::Not(inner) => write!(f, "not {}", operand(inner)),
            Pattern::Every(inner) => write!(f, "every {}", operand(inner)),
            Pattern::EveryDistinct { keys, expiry, inner } => {
                let expiry = optional(", ", expiry.as_ref(), "");
                write!(f, "every-distinct({}{expiry}) {}", joined(keys, ", "), operand(inner))
            }
            Pattern::Within { inner, period, max } => match max {
                None => write!(f, "{} where timer:within({period})", operand(inner)),
                Some(max) => write!(f, "{} where timer:withinmax({period}, {max})", operand(inner)),
            },
            Pattern::While { inner, test } => write!(f, "{} while ({test})", operand(inner)),
            Pattern::Repeat { bounds, inner, until } => {
                match bounds {
                    Bounds::Exactly(count) => write!(f, "[{count}] ")?,
                    Bounds::Range(None, None) => {}
                    Bounds::Range(low, high) => {
                        write!(f, "[{}:{}] ", optional("", low.as_ref(), " "), optional(" ", high.as_ref(), ""))?;
                    }
                }
                write!(f, "{}{}", operand(inner), optional(" until ", until.as_deref().map(operand), ""))
            }
        }
    }
}

impl Display for Recognize {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.filter)?;
        match &self.window {
            None => {}
            Some(Window::Time(period)) => write!(f, "#time({period})")?,
            Some(Window::Length(rows)) => write!(f, "#length({rows})")?,
        }
        let keys = (!self.partition_by.is_empty()).then(|| joined(&self.partition_by, ", "));
        write!(f, " match_recognize ({}measures {}", optional("partition by ", keys, " "), columns(&self.measures))?;
        f.write_str(if self.all_matches { " all matches" } else { "" })?;
        f.write_str(match self.skip {
            Skip::PastLast => "",
            Skip::ToNext => " after match skip to next row",
            Skip::ToCurrent => " after match skip to current row",
        })?;
        let terminated = if self.or_terminated { " or terminated" } else { "" };
        write!(f, " pattern ({}){}", self.pattern, optional(" interval ", self.interval.as_ref(), terminated))?;
        let definitions = self.definitions.iter().map(|(tag, test)| format!("{tag} as {test}"));
        write!(f, "{})", optional(" define ", (!self.definitions.is_empty()).then(|| joined(definitions, ", ")), ""))
    }
}

impl Display for RowPattern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let sign = |quantifier: &Quantifier| ["", "?", "*", "+"][*quantifier as usize];
        let operand = |inner: &RowPattern| match inner {
            RowPattern::Sequence(_) | RowPattern::Alternatives(_) => format!("({inner})"),
            _ => inner.to_string(),
        };
        match self {
            RowPattern::Variable { tag, quantifier, reluctant } => {
                write!(f, "{tag}{}{}", sign(quantifier), if *reluctant { "?" } else { "" })
            }
            RowPattern::Group(inner, quantifier) => write!(f, "({inner}){}", sign(quantifier)),
            RowPattern::Sequence(items) => f.write_str(&joined(items.iter().map(operand), " ")),
            RowPattern::Alternatives(items) => f.write_str(&joined(items.iter().map(operand), " | ")),
            RowPattern::Permute(items) => write!(f, "match_recognize_permute({})", joined(items, ", ")),
            RowPattern::Counted { inner, low, high } if Some(*low) == *high => write!(f, "{inner}{{{low}}}"),
            RowPattern::Counted { inner, low, high } => {
                write!(f, "{inner}{{{},{}}}", optional("", (*low > 0).then_some(low), ""), optional("", *high, ""))
            }
        }
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let operand = |inner: &Expr| match inner {
            Expr::Binary(..) | Expr::Not(_) | Expr::IsNull(_) => format!("({inner})"),
            Expr::In(..) | Expr::Between(..) | Expr::StartsWith(..) => format!("({inner})"),
            _ => inner.to_string(),
        };
        match self {
            Expr::Literal(value) => write!(f, "{value}"),
            Expr::Field(subject, field) => write!(f, "{subject}{}", field.name()),
            Expr::Event(tag) | Expr::List(tag) => write!(f, "{tag}"),
            Expr::Variable(variable) => f.write_str(&variable_name(*variable)),
            Expr::CurrentTimestamp => f.write_str("current_timestamp"),
            Expr::Binary(left, operator, right) => {
                let signs = ["+", "-", "*", "/", "%", "||", "=", "!=", "<", "<=", ">", ">=", "and", "or"];
                write!(f, "{} {} {}", operand(left), signs[*operator as usize], operand(right))
            }
            Expr::Not(inner) => write!(f, "not {}", operand(inner)),
            Expr::IsNull(inner) => write!(f, "{} is null", operand(inner)),
            Expr::In(value, items) => write!(f, "{} in ({})", operand(value), joined(items, ", ")),
            Expr::Between(value, low, high) => write!(f, "{} between {low} and {high}", operand(value)),
            Expr::StartsWith(value, prefix) => write!(f, "{} like '{prefix}%'", operand(value)),
            Expr::Method(list, method, body) => {
                let names = ["countOf", "sumOf", "average", "min", "max", "firstOf", "lastOf", "anyOf", "allOf"];
                let field = if matches!(method, Method::FirstOf | Method::LastOf) { ".id" } else { "" };
                write!(f, "{list}.{}(x => {body}){field}", names[*method as usize])
            }
            Expr::Length(list) => write!(f, "{list}.countOf()"),
            Expr::Aggregate(_, aggregate, body) => {
                write!(f, "{}({body})", ["count", "sum", "avg", "min", "max", "first", "last"][*aggregate as usize])
            }
            Expr::Relation(left, method, right) => write!(f, "{left}.{method}({right})"),
            Expr::Previous(tag, field, 1) => write!(f, "prev({tag}.{})", field.name()),
            Expr::Previous(tag, field, rows) => write!(f, "prev({tag}.{}, {rows})", field.name()),
        }
    }
}

impl Display for Subject {
    /// Writes what comes before the field's name.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Current => Ok(()),
            Subject::Item => f.write_str("x."),
            Subject::Tag(tag) => write!(f, "{tag}."),
            Subject::Index(list, index) => write!(f, "{list}[{index}]."),
            Subject::FirstOf(list) => write!(f, "{list}.firstOf()."),
            Subject::LastOf(list) => write!(f, "{list}.lastOf()."),
        }
    }
}

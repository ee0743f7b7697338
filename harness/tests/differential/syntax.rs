//! The test's own syntax tree. It shares nothing with the compiler, which sees only the text that `print` writes.

use crate::value::{Field, Input, Value};

#[derive(Clone, Debug)]
pub struct Case {
    /// The first values of [`VARIABLES`], or none if the rules use no variables.
    pub variables: Vec<Value>,
    pub statements: Vec<Statement>,
    pub inputs: Vec<Input>,
    pub kinship: Kinship,
}

impl Case {
    pub fn tests_causes(&self) -> bool {
        let statements = format!("{:?}", self.statements);
        ["Caused(", "Independent(", "Relation("].iter().any(|part| statements.contains(part))
    }
}

/// What the schema of `A` says of its causes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kinship {
    Given,
    /// `caused by A or B on k`
    Chained,
    /// `caused only by A(j <= 1) on k`
    Closed,
}

/// Each variable is named after a field, and holds the same kind of values.
pub const VARIABLES: [Field; 4] = [Field::K, Field::V, Field::S, Field::P];

#[derive(Clone, Debug)]
pub struct Statement {
    pub source: Source,
    /// The `where` clause.
    pub test: Option<Expr>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    SelectAll,
    Select(Vec<Expr>),
    /// One value for each field of the type.
    Insert(usize, Vec<Expr>),
    /// Assigns to positions in [`VARIABLES`].
    Set(Vec<(usize, Expr)>),
}

#[derive(Clone, Debug)]
pub enum Source {
    Stream(Filter),
    Pattern { pattern: Pattern, suppress_overlapping: bool, discard_partials: bool },
    Recognize(Recognize),
}

impl Source {
    pub fn reads(&self, ty: usize) -> bool {
        match self {
            Source::Stream(filter) | Source::Recognize(Recognize { filter, .. }) => filter.ty == ty,
            Source::Pattern { pattern, .. } => pattern.reads(ty),
        }
    }
}

/// Names a tag of a pattern, or a variable of `match_recognize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub usize);

#[derive(Clone, Debug)]
pub struct Filter {
    pub tag: Option<Tag>,
    pub ty: usize,
    pub tests: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Period {
    pub amount: Expr,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Nanosecond = 1,
    Millisecond = 1_000_000,
    Second = 1_000_000_000,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Filter(Filter),
    Interval(Period),
    /// `timer:at`, on the seconds of each minute that this number divides. It must divide 60.
    At(i64),
    /// Each step, with the limit on the arrow before it.
    FollowedBy(Vec<(Option<Expr>, Pattern)>),
    Or(Vec<Pattern>),
    And(Vec<Pattern>),
    /// `||`
    Independent(Vec<Pattern>),
    /// A step whose arrow is `=>`.
    Caused(Box<Pattern>),
    Not(Box<Pattern>),
    Every(Box<Pattern>),
    EveryDistinct {
        keys: Vec<Expr>,
        expiry: Option<Period>,
        inner: Box<Pattern>,
    },
    Within {
        inner: Box<Pattern>,
        period: Period,
        max: Option<usize>,
    },
    While {
        inner: Box<Pattern>,
        test: Expr,
    },
    Repeat {
        bounds: Bounds,
        inner: Box<Pattern>,
        until: Option<Box<Pattern>>,
    },
}

#[derive(Clone, Debug)]
pub enum Bounds {
    Exactly(Expr),
    Range(Option<Expr>, Option<Expr>),
}

impl Pattern {
    /// In the order of writing.
    pub fn operands(&self) -> Vec<&Pattern> {
        match self {
            Pattern::Filter(_) | Pattern::Interval(_) | Pattern::At(_) => Vec::new(),
            Pattern::FollowedBy(steps) => steps.iter().map(|(_, step)| step).collect(),
            Pattern::Or(operands) | Pattern::And(operands) | Pattern::Independent(operands) => {
                operands.iter().collect()
            }
            Pattern::Not(inner)
            | Pattern::Caused(inner)
            | Pattern::Every(inner)
            | Pattern::EveryDistinct { inner, .. }
            | Pattern::Within { inner, .. }
            | Pattern::While { inner, .. } => vec![inner],
            Pattern::Repeat { inner, until, .. } => [Some(&**inner), until.as_deref()].into_iter().flatten().collect(),
        }
    }

    fn reads(&self, ty: usize) -> bool {
        matches!(self, Pattern::Filter(filter) if filter.ty == ty) || self.operands().iter().any(|it| it.reads(ty))
    }

    /// Each tag once, in the order of writing, with whether it is a list after this pattern.
    pub fn tags(&self) -> Vec<(Tag, bool)> {
        if let Pattern::Filter(filter) = self {
            return filter.tag.map(|tag| (tag, false)).into_iter().collect();
        }
        let mut tags: Vec<(Tag, bool)> = Vec::new();
        for (position, operand) in self.operands().into_iter().enumerate() {
            let repeated = position == 0 && matches!(self, Pattern::Repeat { .. });
            for (tag, is_list) in operand.tags() {
                if tags.iter().all(|(known, _)| *known != tag) {
                    tags.push((tag, is_list || repeated));
                }
            }
        }
        tags
    }
}

#[derive(Clone, Debug)]
pub struct Recognize {
    pub filter: Filter,
    pub window: Option<Window>,
    pub partition_by: Vec<Expr>,
    pub measures: Vec<Expr>,
    pub all_matches: bool,
    pub skip: Skip,
    pub pattern: RowPattern,
    pub interval: Option<Period>,
    pub or_terminated: bool,
    pub definitions: Vec<(Tag, Expr)>,
}

#[derive(Clone, Debug)]
pub enum Window {
    Time(Period),
    Length(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    PastLast,
    ToNext,
    ToCurrent,
}

#[derive(Clone, Debug)]
pub enum RowPattern {
    Variable {
        tag: Tag,
        quantifier: Quantifier,
        reluctant: bool,
    },
    Group(Box<RowPattern>, Quantifier),
    Sequence(Vec<RowPattern>),
    Alternatives(Vec<RowPattern>),
    Permute(Vec<RowPattern>),
    /// `{low,high}` on a variable or a group. A `low` of 0 is left unwritten.
    Counted {
        inner: Box<RowPattern>,
        low: usize,
        high: Option<usize>,
    },
}

impl RowPattern {
    /// The most rows that a variable can take in one match, where 2 stands for any more than one.
    pub fn most_rows(&self, variable: Tag) -> usize {
        let of = |inner: &RowPattern| inner.most_rows(variable);
        let factor = |repeats: bool| 1 + usize::from(repeats);
        let rows = match self {
            RowPattern::Variable { tag, quantifier, .. } => {
                usize::from(*tag == variable) * factor(quantifier.repeats())
            }
            RowPattern::Group(inner, quantifier) => of(inner) * factor(quantifier.repeats()),
            RowPattern::Counted { inner, high, .. } => of(inner) * factor(*high != Some(1)),
            RowPattern::Sequence(items) | RowPattern::Permute(items) => items.iter().map(of).sum(),
            RowPattern::Alternatives(items) => items.iter().map(of).max().unwrap_or(0),
        };
        rows.min(2)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    One,
    ZeroOrOne,
    ZeroOrMore,
    OneOrMore,
}

impl Quantifier {
    pub fn repeats(self) -> bool {
        matches!(self, Quantifier::ZeroOrMore | Quantifier::OneOrMore)
    }

    pub fn is_optional(self) -> bool {
        matches!(self, Quantifier::ZeroOrOne | Quantifier::ZeroOrMore)
    }
}

#[derive(Clone, Debug)]
pub enum Expr {
    Literal(Value),
    Field(Subject, Field),
    Event(Tag),
    List(Tag),
    /// A position in [`VARIABLES`].
    Variable(usize),
    CurrentTimestamp,
    Binary(Box<Expr>, Operator, Box<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    In(Box<Expr>, Vec<Expr>),
    /// `value between low and high`, with the bounds in order.
    Between(Box<Expr>, Value, Value),
    /// `value like 'prefix%'`
    StartsWith(Box<Expr>, &'static str),
    /// `list.method(x => body)`. Of the event that `firstOf` or `lastOf` finds, it reads the id.
    Method(Tag, Method, Box<Expr>),
    /// `list.countOf()`
    Length(Tag),
    /// In a measure, `sum(body)` and the like, where `body` reads this list variable.
    Aggregate(Tag, Aggregate, Box<Expr>),
    /// `prev(variable.field, rows)`
    Previous(Tag, Field, usize),
    /// `causes`, `causedBy` or `independent`, between two tags that are no lists.
    Relation(Tag, &'static str, Tag),
}

impl Expr {
    pub fn int(value: i32) -> Expr {
        Expr::Literal(Value::Int(value))
    }

    pub fn with(self, operator: Operator, right: Expr) -> Expr {
        Expr::Binary(Box::new(self), operator, Box::new(right))
    }
}

/// The event whose field is read.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    /// The event under test.
    Current,
    /// The parameter of a lambda.
    Item,
    Tag(Tag),
    Index(Tag, usize),
    FirstOf(Tag),
    LastOf(Tag),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Concat,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    CountOf,
    SumOf,
    Average,
    Min,
    Max,
    FirstOf,
    LastOf,
    AnyOf,
    AllOf,
}

#[derive(Clone, Copy, Debug)]
pub enum Aggregate {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    First,
    Last,
}

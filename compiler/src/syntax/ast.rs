//! The syntax tree. Parentheses leave no node, but a node's span takes in those around it.

use followby_kernel::Type;
use followby_kernel::tables::Cap;

pub use super::query_ast::*;

/// A range of bytes in the source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    pub fn text(self, source: &str) -> &str {
        &source[self.start..self.end]
    }
}

/// An identifier, without its backticks.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Statement {
    /// From `@name('...')`.
    pub name: Option<Name>,
    /// Marked `@never`.
    pub never: bool,
    pub cap: Option<Cap>,
    pub options: Options,
    pub kind: StatementKind,
    /// From the first annotation to just before the semicolon.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Schema(SchemaDeclaration),
    /// `create [constant] variable type name [= value]`
    Variable {
        name: Name,
        ty: Type,
        constant: bool,
        value: Option<Expr>,
    },
    /// `on source set name = value, ...`
    Set {
        source: Source,
        assignments: Vec<(Name, Expr)>,
    },
    Select(Box<Select>),
    Store(StoreDeclaration),
    Context(Box<ContextDeclaration>),
    /// `create index`, which changes nothing: the compiler makes the indexes that the rules need.
    Index(Name, Vec<Name>),
    On(Box<Trigger>),
}

#[derive(Clone, Debug)]
pub struct SchemaDeclaration {
    pub name: Name,
    pub fields: Vec<(Name, FieldType)>,
    pub inherits: Vec<Name>,
    /// From `copyfrom`.
    pub copies: Vec<Name>,
    /// From `starttimestamp` and `endtimestamp`.
    pub start: Option<Name>,
    pub end: Option<Name>,
    pub caused_by: Vec<CausedBy>,
}

/// `caused [only] by Type(filter) or ... on field [= field], ...`
#[derive(Clone, Debug)]
pub struct CausedBy {
    pub is_only: bool,
    pub sources: Vec<Filter>,
    /// Each a field of the effect, and then one of the cause.
    pub keys: Vec<[Name; 2]>,
    pub span: Span,
}

/// `int`, `java.util.Map` or `Party[]`. Only the checker knows the event types.
#[derive(Clone, Debug)]
pub struct FieldType {
    pub name: Name,
    pub is_array: bool,
}

#[derive(Clone, Debug)]
pub enum SelectItem {
    /// `*`
    All(Span),
    /// `tag.*`, or `tag.* as alias`
    AllOf {
        tag: Name,
        alias: Option<Name>,
    },
    Column {
        value: Expr,
        alias: Option<Name>,
    },
}

#[derive(Clone, Debug)]
pub enum Source {
    /// `Type(filter) [as] alias`
    Stream { filter: Filter, alias: Option<Name> },
    /// `pattern @... [...] [as] alias`
    Pattern { pattern: Pattern, suppress_overlapping: bool, discard_partials: bool, alias: Option<Name> },
    /// `Type(filter)#window match_recognize (...)`
    Recognize(Box<Recognize>),
}

/// `Type` or `Type(test, test)`
#[derive(Clone, Debug)]
pub struct Filter {
    pub event_type: Name,
    pub tests: Vec<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
    /// It is the step after a `=>`.
    pub is_caused: bool,
    /// It is an `and` that is written `||`.
    pub is_independent: bool,
}

impl Pattern {
    pub fn new(kind: PatternKind, span: Span) -> Self {
        Self { kind, span, is_caused: false, is_independent: false }
    }
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Filter {
        tag: Option<Name>,
        filter: Filter,
    },
    /// `timer:interval(period)`. A period that is a plain number counts seconds.
    Interval(Expr),
    /// `timer:at(minutes, hours, days of month, months, days of week [, seconds [, zone [, msec [, usec]]]])`
    At(Vec<CronField>),
    /// `P -> Q -[n]> R`, as one chain of two or more steps. `limits[i]` belongs to the arrow after `steps[i]`.
    FollowedBy {
        steps: Vec<Pattern>,
        limits: Vec<Option<Expr>>,
    },
    Or(Vec<Pattern>),
    And(Vec<Pattern>),
    Not(Box<Pattern>),
    Every(Box<Pattern>),
    /// `every-distinct(keys, expiry) P`. The last argument is the expiry if it is a period.
    EveryDistinct {
        keys: Vec<Expr>,
        expiry: Option<Expr>,
        inner: Box<Pattern>,
    },
    /// `P where timer:within(period)`, or `timer:withinmax(period, max)`
    Within {
        inner: Box<Pattern>,
        period: Expr,
        max: Option<Expr>,
    },
    While {
        inner: Box<Pattern>,
        test: Expr,
    },
    /// `[n] P`, `[low:high] P until U` or `P until U`. `[n]` sets both bounds.
    Repeat {
        low: Option<Expr>,
        high: Option<Expr>,
        inner: Box<Pattern>,
        until: Option<Box<Pattern>>,
    },
}

/// One argument of `timer:at`: a single item, or a bracketed list of them.
#[derive(Clone, Debug)]
pub struct CronField {
    pub items: Vec<CronItem>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum CronItem {
    /// `*`
    Any,
    /// `*/n`
    Step(Expr),
    /// A number, or the zone's name.
    Value(Expr),
    /// `low:high`
    Range(Expr, Expr),
    /// `last`, or `n last`
    Last(Option<Expr>),
    /// `n weekday`
    Weekday(Expr),
    /// `lastweekday`
    LastWeekday,
}

#[derive(Clone, Debug)]
pub struct Recognize {
    pub filter: Filter,
    pub window: Option<Window>,
    pub partition_by: Vec<Expr>,
    pub measures: Vec<(Expr, Name)>,
    pub all_matches: bool,
    pub skip: Skip,
    pub pattern: RowPattern,
    pub interval: Option<RecognizeInterval>,
    pub definitions: Vec<(Name, Expr)>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct RecognizeInterval {
    pub period: Expr,
    pub or_terminated: bool,
}

/// `#name(args)` or `.namespace:name(args)`
#[derive(Clone, Debug)]
pub struct Window {
    pub name: Name,
    pub args: Vec<Expr>,
    /// For each argument, whether `desc` follows it.
    pub descending: Vec<bool>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names, reason = "these are the words of the clause")]
pub enum Skip {
    /// The default.
    PastLastRow,
    ToNextRow,
    ToCurrentRow,
}

#[derive(Clone, Debug)]
pub struct RowPattern {
    pub kind: RowPatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum RowPatternKind {
    Variable(Name),
    Sequence(Vec<RowPattern>),
    Alternatives(Vec<RowPattern>),
    /// `match_recognize_permute(a, b, ...)`
    Permute(Vec<RowPattern>),
    /// `*`, `+` or `?`, reluctant if another `?` follows.
    Quantified {
        inner: Box<RowPattern>,
        quantifier: Quantifier,
        reluctant: bool,
    },
    /// `{n}`, `{low,}`, `{,high}` or `{low,high}`. `{n}` sets both bounds.
    Counted {
        inner: Box<RowPattern>,
        low: Option<Expr>,
        high: Option<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    ZeroOrMore,
    OneOrMore,
    ZeroOrOne,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Null,
    Bool(bool),
    /// A minus sign directly before a number is part of it. A whole number past 32 bits is a `Long`.
    Int(i32),
    Long(i64),
    Double(f64),
    Text(String),
    /// `1 sec 500 msec`, `a.ms msec`: each amount with its unit in nanoseconds.
    Period(Vec<(Expr, i64)>),
    /// A bare name: a field, a tag, a variable, `current_timestamp` or `current_nanos`.
    Name(Name),
    /// `base.name`
    Member {
        base: Box<Expr>,
        name: Name,
    },
    /// `base[index]`
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    /// `name(args)` or `base.name(args)`, as in `Math.abs(x)`, `coalesce(a, b)` and `parts.sumOf(p => p.qty)`.
    /// `count(*)` has one argument, `Star`.
    Call {
        base: Option<Box<Expr>>,
        name: Name,
        args: Vec<Expr>,
    },
    /// `property?`
    Dynamic(Box<Expr>),
    Star,
    /// `distinct value`, only as an argument.
    Distinct(Box<Expr>),
    /// `filter: test`, only as an argument.
    Filter(Box<Expr>),
    Subquery(Box<Select>),
    /// `parameter => body`, only as an argument.
    Lambda {
        parameter: Name,
        body: Box<Expr>,
    },
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary {
        op: BinaryOp,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// `value [not] in (items)`
    In {
        value: Box<Expr>,
        items: Vec<Expr>,
        negated: bool,
    },
    /// `value [not] between low and high`, which includes both ends, or `value [not] in [low:high)`.
    Range {
        value: Box<Expr>,
        low: Box<Expr>,
        high: Box<Expr>,
        includes: [bool; 2],
        negated: bool,
    },
    /// `value [not] like pattern [escape 'c']`
    Like {
        value: Box<Expr>,
        pattern: Box<Expr>,
        escape: Option<char>,
        negated: bool,
    },
    /// `value [not] regexp pattern`
    Regexp {
        value: Box<Expr>,
        pattern: Box<Expr>,
        negated: bool,
    },
    /// `value > any (items)`, or with `some` or `all`.
    Quantified {
        op: BinaryOp,
        value: Box<Expr>,
        items: Vec<Expr>,
        all: bool,
    },
    /// `case [subject] when a then b ... [else c] end`
    Case {
        subject: Option<Box<Expr>>,
        arms: Vec<(Expr, Expr)>,
        otherwise: Option<Box<Expr>>,
    },
    /// `cast(value, type)` or `cast(value as type)`
    Cast {
        value: Box<Expr>,
        ty: Type,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    /// `||`
    Concat,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    NotEqual,
    /// `is`, under which null equals null. `x is null` has `Null` on its right.
    Is,
    IsNot,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

//! A checked statement: names resolved, types known, and nothing left to refuse.

use followby_kernel::Type;
use followby_kernel::tables::{Cap, ComputedField, Cron, Effect, Position, Reg, Skip};

use crate::causes::WrittenTest;
use crate::syntax::ast::Span;
use crate::term::{TagId, Term};

pub struct Rule {
    pub name: String,
    pub never: bool,
    pub cap: Option<Cap>,
    pub prints: bool,
    /// It feeds the query that ends its statement.
    pub is_feeder: bool,
    pub tags: Vec<Tag>,
    pub source: Source,
    /// The `where` clause.
    pub test: Option<Term>,
    pub columns: Vec<(String, Column)>,
    pub effect: Effect,
    pub span: Span,
    /// Where each of its expressions stands in the text.
    pub places: Vec<(Term, Span)>,
    /// Only a traced program has them.
    pub tests: Vec<WrittenTest>,
}

#[derive(Clone)]
pub struct Tag {
    pub name: String,
    pub event_type: u32,
    /// How many filters bind it.
    pub bindings: u32,
}

pub enum Column {
    Value(Term, Type),
    Event { event_type: u32, present: Term, fields: Vec<Term> },
    List { tag: TagId, list: Term, fields: Vec<Term> },
}

pub enum Source {
    Stream(Filter),
    /// In a context, each partition starts a copy, which has these tags bound.
    Pattern {
        pattern: Pattern,
        suppress: bool,
        discard: bool,
        partition: Option<Vec<TagId>>,
    },
    Recognize(Box<Recognize>),
    Query(Box<crate::query::Query>),
}

#[derive(Clone)]
pub struct Filter {
    pub event_type: u32,
    /// All must be true. None is itself an `and`.
    pub tests: Vec<Term>,
    pub span: Span,
}

/// A tag, and the number of repeats that have made it a list.
pub type Bound = (TagId, u32);

#[derive(Clone)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
    /// What its matches bind.
    pub binds: Vec<Bound>,
    pub traits: Traits,
    /// In an `and` that is written `||`, the test that its operands are independent.
    pub pairing: Option<Term>,
    /// It is the step after a `=>`. Its filters have the tests of that.
    pub is_caused: bool,
}

/// What a pattern can do, whatever the events.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// Each of its matches is its last.
    pub matches_once: bool,
    /// It can match, or fail, with no event and no time passing.
    pub matches_at_once: bool,
    pub fails_at_once: bool,
    /// How many of its parts can match as they start, each before the start of the one before has returned.
    pub stacked_starts: usize,
}

#[derive(Clone)]
pub enum PatternKind {
    Filter {
        tag: Option<TagId>,
        filter: Filter,
    },
    /// In nanoseconds.
    Interval(Term),
    At {
        cron: Box<Cron>,
        computed: Vec<(ComputedField, Term)>,
        zone: u32,
    },
    /// `limits` is empty, or has an entry for each step.
    Sequence {
        steps: Vec<Pattern>,
        limits: Vec<Option<Term>>,
    },
    Or(Vec<Pattern>),
    And(Vec<Pattern>),
    Not(Box<Pattern>),
    Every {
        inner: Box<Pattern>,
        distinct: Option<Distinct>,
    },
    Within {
        inner: Box<Pattern>,
        period: Term,
        max: Option<Term>,
    },
    While {
        inner: Box<Pattern>,
        test: Term,
    },
    Repeat {
        low: Option<Term>,
        high: Option<Term>,
        inner: Box<Pattern>,
        until: Option<Box<Pattern>>,
    },
}

#[derive(Clone)]
pub struct Distinct {
    pub keys: Vec<Term>,
    pub expiry: Option<Term>,
}

impl Rule {
    /// For code that belongs to no rule.
    pub fn blank() -> Self {
        let (name, tags, columns, span, places, tests) = Default::default();
        let source = Source::Stream(Filter { event_type: 0, tests: Vec::new(), span });
        let (never, prints, is_feeder) = (false, false, false);
        Self {
            name,
            never,
            cap: None,
            prints,
            is_feeder,
            tags,
            source,
            test: None,
            columns,
            effect: Effect::None,
            span,
            places,
            tests,
        }
    }
}

impl Pattern {
    /// As an operand of `and`: what it runs, and whether that is under a `not`.
    pub fn as_operand(&self) -> (&Pattern, bool) {
        match &self.kind {
            PatternKind::Not(inner) => (inner, true),
            _ => (self, false),
        }
    }
}

pub struct Recognize {
    pub filter: Filter,
    pub partition_by: Vec<Term>,
    /// For each field that `prev` reads, the registers of its last values, newest first.
    pub history: Vec<(Term, Vec<Reg>)>,
    /// For each tag.
    pub variables: Vec<RowVariable>,
    /// A position that counts its rows has a counter, as yet with no slot.
    pub positions: Vec<Position>,
    pub first: Vec<u32>,
    pub all_matches: bool,
    pub skip: Skip,
    /// Whether it is timed, and its size.
    pub window: Option<(bool, i64)>,
    /// The period, and `or terminated`.
    pub interval: Option<(i64, bool)>,
    pub pattern_span: Span,
}

pub struct RowVariable {
    pub test: Option<Term>,
    /// Of its definition, or of the whole clause if it has none.
    pub span: Span,
    pub is_list: bool,
}

impl Column {
    /// The values that it takes in a row, in order. A list is one.
    pub fn cells(&self) -> Vec<Term> {
        match self {
            Self::Value(term, _) | Self::List { list: term, .. } => vec![*term],
            Self::Event { present, fields, .. } => [present].into_iter().chain(fields).copied().collect(),
        }
    }
}

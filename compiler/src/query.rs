//! A checked stream query. Each of its sources and subqueries is a *view*, whose events the terms read through tags.

use std::collections::HashMap;

use followby_kernel::tables::{ActionKind, Batching, Cron, Input, Load, RateMode, Reclaim, Reg, Size};

use crate::syntax::ast::{Sides, Span};
use crate::term::{TagId, Term};

#[derive(Default)]
pub struct Query {
    pub context: Option<Context>,
    pub sizes: Vec<Term>,
    /// Those of `from` come first.
    pub views: Vec<View>,
    pub view_of_tag: HashMap<TagId, u32>,
    pub sources: usize,
    pub trigger: Option<u32>,
    /// The rules before it in its statement.
    pub feeders: Vec<Feeder>,
    pub lookups: Vec<Lookup>,
    pub select: Select,
    pub merge: Vec<Clause>,
    pub is_shared: bool,
}

pub struct Context {
    pub keys: Vec<Load>,
    pub id: Reg,
    pub reads_id: bool,
}

pub struct Feeder {
    pub input: Input,
    /// The first of its cells: the key of the partition.
    pub key: Vec<Term>,
    /// Its source is an event, not a match.
    pub is_stream: bool,
    /// Its source is a pattern that each partition starts.
    pub is_held: bool,
}

#[derive(Default)]
pub struct View {
    pub rows: Rows,
    /// The tag of a source that is a plain stream.
    pub tag: Option<TagId>,
    /// The tags of a source that is not.
    pub binds: Vec<crate::rule::Bound>,
    /// In an outer join, whether the sources before it, and whether it itself, give rows that have no partner.
    pub preserves: [bool; 2],
    pub on: Vec<Term>,
    /// The values that each row has from the start. Other columns are added as code needs them.
    pub columns: Vec<Term>,
    pub span: Span,
}

pub enum Rows {
    Own(Store),
    /// `fields` is also the column that is true in every row.
    Shared {
        rule: u32,
        fields: u32,
        primary_key: Option<Vec<u32>>,
        filter: Option<Term>,
        is_deferred: bool,
    },
}

impl Default for Rows {
    fn default() -> Self {
        Self::Own(Store::default())
    }
}

#[derive(Default)]
pub struct Store {
    pub keeps_rows: bool,
    pub pane_key: Vec<Term>,
    pub reclaim: Option<Reclaim>,
    pub windows: Vec<Window>,
    /// Its stamp is yet to be given a column.
    pub batching: Option<(Batching, Option<Term>)>,
}

/// As the kernel's, with terms for columns.
pub enum Window {
    Length(Size),
    Time(Size),
    Accumulate(Size),
    Stamped(Term, Size),
    Until(Term, Size),
    Unique(Vec<Term>),
    Sort { size: Size, order: Vec<(Term, bool)>, is_ranking: bool },
    FirstLength(Size),
    FirstTime(Size),
    FirstUnique { keys: Vec<Term>, is_primary: bool },
}

pub struct Lookup {
    pub view: u32,
    pub depth: u32,
    /// All that they read of the statement around them has been passed in registers.
    pub tests: Vec<Term>,
    pub kind: LookupKind,
    pub span: Span,
}

pub enum LookupKind {
    Exists,
    Only(Term),
    Aggregated(Vec<Aggregate>, Term),
    Previous { value: Term, index: Term, from_tail: bool },
    PreviousCount,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Count,
    Sum,
    Mean,
    Variance {
        of_sample: bool,
    },
    Median,
    MeanDeviation,
    /// The first argument where the last is least, or greatest.
    Extreme {
        is_greatest: bool,
    },
    /// So many from the oldest, or from the newest.
    Nth {
        from_end: bool,
        index: u32,
    },
    User {
        function: u32,
        words: u32,
    },
}

#[derive(Clone, PartialEq)]
pub struct Aggregate {
    pub function: Function,
    pub arguments: Vec<Term>,
    pub filter: Option<Term>,
    pub skips_nulls: bool,
    pub distinct: bool,
    pub is_ever: bool,
    pub result: Load,
}

#[derive(Default)]
pub struct Select {
    pub tests: Vec<Term>,
    pub group_by: Vec<Term>,
    pub aggregates: Vec<Aggregate>,
    /// Whatever its columns read, it gives a row for each group.
    pub is_derived: bool,
    pub reclaim: Option<Reclaim>,
    pub having: Option<Term>,
    pub shows: Sides,
    pub acts: Sides,
    pub answers_always: bool,
    pub deletes: bool,
    pub is_distinct: bool,
    pub order_by: Vec<(Term, bool)>,
    pub offset: Option<Term>,
    pub limit: Option<Term>,
    pub after: Option<Amount>,
    pub rate: Option<Rate>,
    pub throttle: Option<(Vec<Term>, Term)>,
}

#[derive(Clone, Copy)]
pub enum Amount {
    Nanos(Term),
    Events(Term),
}

pub struct Rate {
    pub mode: RateMode,
    pub every: Option<Amount>,
    pub at: Option<(Box<Cron>, u32)>,
    pub at_end: bool,
}

pub struct Clause {
    pub is_matched: bool,
    pub test: Option<Term>,
    pub actions: Vec<Action>,
}

pub struct Action {
    pub test: Option<Term>,
    pub cells: Vec<Term>,
    pub kind: ActionKind,
}

impl Query {
    /// Of a table's own query.
    pub fn primary_key(&self) -> Option<&[Term]> {
        if let [Window::FirstUnique { keys, is_primary: true }] = &self.views[0].store()?.windows[..] {
            Some(keys)
        } else {
            None
        }
    }
}

impl Aggregate {
    /// With no register yet.
    pub fn new(function: Function, arguments: Vec<Term>) -> Self {
        let result = Load { reg: 0, counted: false };
        Self { function, arguments, filter: None, skips_nulls: true, distinct: false, is_ever: false, result }
    }
}

impl View {
    pub fn store(&self) -> Option<&Store> {
        if let Rows::Own(store) = &self.rows { Some(store) } else { None }
    }

    /// Whether its changes give rows. A table's don't.
    pub fn drives(&self) -> bool {
        !matches!(self.rows, Rows::Shared { is_deferred: false, .. })
    }
}

impl Store {
    /// The values that its windows read from a row.
    pub fn columns(&self) -> impl Iterator<Item = Term> {
        let of_window = |window: &Window| match window {
            Window::Stamped(term, _) | Window::Until(term, _) => vec![*term],
            Window::Unique(keys) | Window::FirstUnique { keys, .. } => keys.clone(),
            Window::Sort { order, .. } => order.iter().map(|(term, _)| *term).collect(),
            _ => Vec::new(),
        };
        let stamp = self.batching.as_ref().and_then(|(_, stamp)| *stamp);
        self.pane_key.iter().copied().chain(self.windows.iter().flat_map(of_window)).chain(stamp)
    }
}

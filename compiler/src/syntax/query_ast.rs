//! The part of the syntax tree for stream queries, and for the statements around them.

use followby_kernel::tables::{RateMode, Reclaim};

use super::ast::{CronField, Expr, FieldType, Filter, Name, Pattern, SelectItem, Source, Span, Window};

/// What stands before a statement, beside its name and its cap.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub context: Option<Name>,
    /// `@throttle(keys, period)`
    pub throttle: Option<(Vec<Expr>, Expr)>,
    /// From `@Hint('reclaim_group_aged=...')`.
    pub reclaim: Option<Reclaim>,
    /// `@expires(period)` and `@late(period)`, on a schema.
    pub expires: Option<Expr>,
    pub late: Option<Expr>,
}

/// Whether it takes the rows that enter, and those that leave.
pub type Sides = [bool; 2];
pub const ENTERING: Sides = [true, false];

#[derive(Clone, Debug, Default)]
pub struct Select {
    pub insert_into: Option<InsertInto>,
    pub sides: Sides,
    pub is_distinct: bool,
    pub items: Vec<SelectItem>,
    /// In a split or a merge there is none.
    pub from: Vec<Stream>,
    /// The `where` clause.
    pub test: Option<Expr>,
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
    pub output: Option<Output>,
    /// Each with whether it is descending.
    pub order_by: Vec<(Expr, bool)>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct InsertInto {
    pub sides: Sides,
    pub stream: Name,
    /// `insert into S(a, b)`; empty if there is no list.
    pub columns: Vec<Name>,
}

/// One source of `from`.
#[derive(Clone, Debug)]
pub struct Stream {
    pub source: Source,
    pub windows: Vec<Window>,
    pub is_unidirectional: bool,
    /// In an outer join, whether the sources before it, and whether it itself, give rows that have no partner.
    pub preserves: [bool; 2],
    pub on: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub after: Option<Amount>,
    /// With none, there is only `after`.
    pub mode: Option<RateMode>,
    pub every: Option<Amount>,
    pub at: Option<Vec<CronField>>,
    pub when_terminated: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Amount {
    Period(Expr),
    Events(Expr),
}

/// `create table` or `create window`.
#[derive(Clone, Debug)]
pub struct StoreDeclaration {
    pub name: Name,
    pub fields: StoreFields,
    /// A table has none.
    pub windows: Vec<Window>,
    pub primary_key: Vec<Name>,
}

#[derive(Clone, Debug)]
pub enum StoreFields {
    Listed(Vec<(Name, FieldType)>),
    /// `as select items from Type`
    Selected(Vec<SelectItem>, Name),
}

/// `create context name partition by keys from Type(filter), ... [terminated ...]`
#[derive(Clone, Debug)]
pub struct ContextDeclaration {
    pub name: Name,
    pub streams: Vec<ContextStream>,
    pub end: Option<ContextEnd>,
}

#[derive(Clone, Debug)]
pub struct ContextStream {
    pub keys: Vec<Expr>,
    pub filter: Filter,
    pub alias: Option<Name>,
}

#[derive(Clone, Debug)]
pub enum ContextEnd {
    After(Expr),
    By(Pattern),
}

/// `on source ...`
#[derive(Clone, Debug)]
pub struct Trigger {
    pub source: Stream,
    pub action: TriggerAction,
}

#[derive(Clone, Debug)]
pub enum TriggerAction {
    Select {
        select: Box<Select>,
        deletes: bool,
    },
    /// Also `on ... update` and `on ... delete`, which have one clause.
    Merge {
        target: Box<Stream>,
        test: Option<Expr>,
        clauses: Vec<MergeClause>,
        only_deletes: bool,
    },
    Split {
        branches: Vec<Select>,
        to_all: bool,
    },
}

#[derive(Clone, Debug)]
pub struct MergeClause {
    pub is_matched: bool,
    pub test: Option<Expr>,
    /// Each with its `where`.
    pub actions: Vec<(MergeAction, Option<Expr>)>,
}

#[derive(Clone, Debug)]
pub enum MergeAction {
    /// Without `into`, the stream is the target.
    Insert(Box<Select>),
    Update(Vec<(Name, Expr)>),
    Delete,
}

//! Stream queries: windows of rows, joins between them, aggregates, and the rate of output.
//!
//! The other rules of a query's statement feed it rows. Its code reads nothing but registers, into which rows and
//! aggregates are loaded. Such a register owns a reference to its text, so it is always safe to read.

use super::{Cron, Effect, Operand, Reg, Store, Typed, table};

/// A query's two sites, for the timers of its windows and of its output.
pub const PANES_SITE: u32 = 0;
pub const TICKS_SITE: u32 = 1;

table! {
    #[derive(Default)]
    pub struct Query {
        pub context: Option<Context>,
        /// The sizes and periods of its windows, which are read once, when it starts.
        pub sizes: Vec<Operand>,
        /// The first `sources` are those of `from`, and the others those of subqueries.
        pub views: Vec<View>,
        pub sources: u32,
        pub trackers: Vec<Tracker>,
        /// For each source, how one of its rows is joined to the others. With none, it gives no rows by changing.
        pub joins: Vec<Option<Vec<JoinStep>>>,
        /// The rows of this source are joined as they come, and are not kept.
        pub trigger: Option<u32>,
        pub lookups: Vec<Lookup>,
        /// For each lookup, how deep it nests. The code of each depth has temporaries of its own.
        pub depths: Vec<u32>,
        pub select: Select,
        /// It changes the rows of source 1, or routes events, in place of selecting.
        pub merge: Vec<Clause>,
        /// Other statements read and change the rows of its one view: it is a table or a named window.
        pub is_shared: bool,
    }

    /// A register that a query loads.
    #[derive(Copy)]
    pub struct Load {
        pub reg: Reg,
        pub counted: bool,
    }

    /// `partition by`: the query runs once for each key.
    pub struct Context {
        pub keys: Vec<Load>,
        pub id: Reg,
        /// The rules, each a pattern, that start with a partition and end with it.
        pub patterns: Vec<u32>,
    }

    /// What a rule's row is to the query that it feeds. In a context, the row starts with the partition's key.
    #[derive(Copy)]
    pub enum Input {
        /// Without a key, the row goes to every partition.
        Row { view: u32, has_key: bool },
        /// An early one acts before any pattern sees the event.
        Open { is_early: bool },
        Close,
    }

    pub struct View {
        /// Each column that code reads, with its register. A view has one for every column of its own rows.
        pub loads: Vec<(u32, Load)>,
        pub rows: Rows,
    }

    pub enum Rows {
        Own(Store),
        /// Those of a table or a named window. A deferred view sees their changes when the step's other work is done.
        Shared { rule: u32, filter: Option<Operand>, is_deferred: bool },
    }

    /// What is kept up to date as the rows of a view come and go.
    pub struct Tracker {
        pub view: u32,
        pub keys: Vec<Typed>,
        pub kind: Tracking,
    }

    pub enum Tracking {
        /// The rows of each key, in the order of this value if there is one, and then of their arrival.
        Index { rank: Option<Operand>, double: bool },
        Summary { test: Option<Operand>, aggregates: Vec<Aggregate> },
    }

    /// Finds rows through an index.
    pub struct Search {
        pub view: u32,
        /// With none, it is the first tracker of the view's owner: a table's primary key.
        pub tracker: Option<u32>,
        pub keys: Vec<Operand>,
        /// Both ends are included.
        pub low: Option<Operand>,
        pub high: Option<Operand>,
        pub test: Option<Operand>,
    }

    pub struct JoinStep {
        pub search: Search,
        /// An outer join: if this step and so many after it find nothing, their sources are null.
        pub optional: Option<u32>,
    }

    /// What [`OpKind::Lookup`](super::OpKind) works out.
    pub enum Lookup {
        Exists(Search),
        /// Null unless there is just one row.
        Only { search: Search, value: Typed },
        /// The value reads the aggregates of one key of a summary.
        Summary { tracker: u32, keys: Vec<Operand>, value: Typed },
        /// The value reads aggregates of the rows found.
        Fold { search: Search, aggregates: Vec<Aggregate>, value: Typed },
        /// `prev`, or from the tail `prevtail`.
        Previous { view: u32, column: u32, index: Operand, from_tail: bool },
        PreviousCount { view: u32 },
    }

    pub struct Aggregate {
        pub kind: AggregateKind,
        pub arguments: Vec<Typed>,
        pub filter: Option<Operand>,
        /// A row whose first argument is null is left out.
        pub skips_nulls: bool,
        pub distinct: bool,
        /// No row leaves it.
        pub is_ever: bool,
        pub result: Load,
    }

    #[derive(Copy, Eq, Hash)]
    #[repr(u8)]
    pub enum AggregateKind {
        Count,
        Sum,
        SumDouble,
        Mean,
        Variance { of_sample: bool },
        /// These three give the first argument of one row, going by the last argument, or with no order by arrival.
        /// This one keeps just that row. Rows that leave only count, so it suits the newest, and where none leaves.
        Best(Pick),
        /// For rows that leave in the order in which they came.
        Queue(Pick),
        Ranked(Pick, u32),
        Median,
        MeanDeviation,
        User { function: u32, words: u32 },
        /// Has no value. It keeps the serials that are its arguments, for [`CausalOp::BundleGroup`](super::CausalOp).
        Members,
    }

    /// Of equals, the oldest is picked.
    #[derive(Copy, Eq, Hash)]
    pub struct Pick {
        pub order: Option<Comparison>,
        /// The greatest, or the newest.
        pub from_end: bool,
        /// Rows with equal keys differ in their values, so each is known by its arrival.
        pub tells_rows_apart: bool,
    }

    /// Null is least, and NaN greatest.
    #[derive(Copy, Eq, Hash)]
    pub enum Comparison {
        Whole,
        Double,
        Text,
    }

    #[derive(Copy)]
    pub struct SortKey {
        pub column: u32,
        pub comparison: Comparison,
        pub is_descending: bool,
    }

    #[derive(Default)]
    pub struct Select {
        /// The `where` clause, less what the joins have tested.
        pub test: Option<Operand>,
        pub grouping: Option<Grouping>,
        pub having: Option<Operand>,
        /// Whether rows that enter, and rows that leave, go to the sink; and whether they have the rule's effect.
        pub shows: [bool; 2],
        pub acts: [bool; 2],
        /// A trigger that matches nothing is still an update.
        pub answers_always: bool,
        /// The rows that it joins from source 1 are then deleted.
        pub deletes: bool,
        pub staging: Option<Staging>,
        pub after: Option<Span>,
        pub rate: Option<Rate>,
        pub throttle: Option<Throttle>,
    }

    pub struct Grouping {
        pub keys: Vec<Typed>,
        pub aggregates: Vec<Aggregate>,
        /// An update gives a row for each group that it touches, not for each of its events.
        pub is_per_group: bool,
        /// The registers of its latest event that a group keeps, for rows that it gives at a tick.
        pub sample: Vec<Load>,
        pub reclaim: Option<Reclaim>,
    }

    /// At most once in `every_ns`, an event first drops the keys that have seen none for more than `age_ns`.
    #[derive(Copy)]
    pub struct Reclaim {
        pub age_ns: i64,
        pub every_ns: i64,
    }

    /// Rows wait, as these values, until the update or the period ends. The rule's cells then read their registers.
    pub struct Staging {
        pub values: Vec<(Operand, Load)>,
        pub order: Vec<SortKey>,
        pub offset: Option<Operand>,
        pub limit: Option<Operand>,
        /// So many of the first values must differ.
        pub distinct: Option<u32>,
    }

    pub enum Span {
        Nanos(Operand),
        Events(Operand),
    }

    pub struct Rate {
        pub mode: RateMode,
        pub ticks: Ticks,
        /// The end of its partition is a tick.
        pub at_end: bool,
    }

    #[derive(Copy, Eq)]
    pub enum RateMode {
        Each,
        All,
        First,
        Last,
        Snapshot,
    }

    pub enum Ticks {
        Never,
        Every(Span),
        At { cron: Box<Cron>, zone: u32 },
    }

    pub struct Throttle {
        pub keys: Vec<Typed>,
        pub period: Operand,
    }

    /// The first clause that suits a row acts.
    pub struct Clause {
        /// It is for a trigger that has found a row.
        pub is_matched: bool,
        pub test: Option<Operand>,
        pub actions: Vec<Action>,
    }

    pub struct Action {
        pub test: Option<Operand>,
        /// The new row's.
        pub cells: Vec<Typed>,
        pub kind: ActionKind,
    }

    pub enum ActionKind {
        Insert,
        Update,
        Delete,
        Route(Effect),
        /// Gives a row of the rule's own.
        Show,
    }
}

impl Select {
    pub fn mode(&self) -> Option<RateMode> {
        self.rate.as_ref().map(|rate| rate.mode)
    }

    /// Whether anything comes of a row that enters (0) or leaves (1).
    #[inline(always)]
    pub fn wants(&self, side: usize) -> bool {
        self.shows[side] | self.acts[side]
    }
}

impl Query {
    /// The shared stores that it reads, by their rules.
    pub fn owners(&self) -> impl Iterator<Item = u32> {
        self.views.iter().filter_map(|view| if let Rows::Shared { rule, .. } = view.rows { Some(rule) } else { None })
    }
}

/// The bytes of the pieces of a query's state.
pub struct QuerySizes {
    /// For each view.
    pub rows: Vec<u32>,
    pub group: u32,
    pub instance: u32,
    pub index_entry: u32,
    pub staged_row: u32,
}

impl QuerySizes {
    pub fn of(tables: &super::Tables, query: &Query) -> Self {
        crate::machine::Plan::sizes(tables, query)
    }
}

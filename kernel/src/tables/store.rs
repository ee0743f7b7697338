//! Data windows: which rows a query keeps, and for how long.

use super::{Reclaim, SortKey, table};

/// A position in [`Query::sizes`](super::Query): a count, or a period in nanoseconds.
pub type Size = u32;

table! {
    #[derive(Default)]
    pub struct Store {
        /// With false, a row is gone once it has been handled, and never leaves.
        pub keeps_rows: bool,
        /// `groupwin`: the windows apply to each *pane*, the rows that agree in these columns.
        pub pane_key: Vec<u32>,
        pub reclaim: Option<Reclaim>,
        /// A row leaves when any of them lets it go.
        pub windows: Vec<Window>,
        /// Rows wait, under the windows, to enter together. The batch before them then leaves.
        pub batching: Option<Batching>,
        pub priors: Vec<Prior>,
    }

    #[repr(u8)]
    pub enum Window {
        Length(Size),
        Time(Size),
        /// All leave a period after the newest came.
        Accumulate(Size),
        /// By the milliseconds in a column, as later rows arrive.
        Stamped { column: u32, period: Size },
        /// Each leaves when the clock is a period past the milliseconds in a column.
        Until { column: u32, period: Size },
        Unique(Vec<u32>),
        /// Past its size, the last in order leaves. A ranking counts only what the other windows have left.
        Sort { size: Size, order: Vec<SortKey>, is_ranking: bool },
        FirstLength(Size),
        FirstTime(Size),
        /// A table's primary key counts the rows that it refuses as lost.
        FirstUnique { columns: Vec<u32>, is_primary: bool },
    }

    #[derive(Default)]
    pub struct Batching {
        pub length: Option<Size>,
        /// With no length, batches end on a grid.
        pub period: Option<Size>,
        /// Of the grid. With none, the first row sets it.
        pub origin: Option<Size>,
        /// The grid is one of the milliseconds in this column, not of the clock.
        pub stamp: Option<u32>,
        /// The end of a period is an update, even if both batches are empty.
        pub is_forced: bool,
        /// The first period starts with the query.
        pub is_eager: bool,
    }

    /// A row that enters gets, in column `to`, the column `from` of the row that entered so many before it.
    #[derive(Copy)]
    pub struct Prior {
        pub from: u32,
        pub to: u32,
        pub depth: u32,
    }
}

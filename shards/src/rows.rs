//! One engine's rows of one block, as their owner has encoded them, and the merge that puts several engines' in order.

use std::ops::ControlFlow;
use std::sync::Arc;

use followby_kernel::{Row, RunError};

/// Appends to the list whatever should stand for the row.
pub type Encoder<T> = Arc<dyn Fn(Row<'_>, &mut Vec<T>) + Send + Sync>;

/// A row's place in the order of one engine that ran everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Order {
    pub time: i64,
    /// Of its event, among those at this time.
    pub rank: u32,
    pub stage: u64,
    pub rule: u32,
    pub birth: u64,
}

impl Order {
    /// After all the rows of an event.
    const FAULT_STAGE: u64 = u64::MAX;

    pub fn of_fault(time: i64, rank: u32) -> Self {
        Self { time, rank, stage: Self::FAULT_STAGE, rule: 0, birth: 0 }
    }
}

pub struct Rows<T> {
    pub(crate) items: Vec<T>,
    /// For each row or fault, its order, and where its items end.
    pub(crate) marks: Vec<(Order, usize)>,
    pub(crate) faults: Vec<RunError>,
    /// How many marks and faults have been merged.
    merged: (usize, usize),
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { items: Vec::new(), marks: Vec::new(), faults: Vec::new(), merged: (0, 0) }
    }
}

impl<T> Rows<T> {
    pub(crate) fn clear(&mut self) {
        self.items.clear();
        self.marks.clear();
        self.faults.clear();
        self.merged = (0, 0);
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.items[..]) + size_of_val(&self.marks[..])
    }

    pub(crate) fn add_fault(&mut self, order: Order, fault: RunError) {
        self.marks.push((order, self.items.len()));
        self.faults.push(fault);
    }

    #[inline]
    fn next_order(&self) -> Option<&Order> {
        self.marks.get(self.merged.0).map(|(order, _)| order)
    }
}

pub enum Merged<'a, T> {
    /// The items of one row or more.
    Rows(&'a [T]),
    Fault(RunError),
}

/// Hands on the rows and faults of one block in order, until `take` breaks. Each engine's own order is kept.
pub fn merge<T>(all: &mut [Rows<T>], mut take: impl FnMut(Merged<'_, T>) -> ControlFlow<()>) -> ControlFlow<()> {
    let mut last_fault = None;
    loop {
        let (mut first, mut second) = (None::<(Order, usize)>, None::<Order>);
        for (index, &order) in all.iter().enumerate().filter_map(|(index, rows)| Some((index, rows.next_order()?))) {
            if first.is_none_or(|(least, _)| order < least) {
                second = first.replace((order, index)).map(|(order, _)| order);
            } else if second.is_none_or(|next| order < next) {
                second = Some(order);
            }
        }
        let Some((order, index)) = first else { return ControlFlow::Continue(()) };
        let rows = &mut all[index];
        let start = rows.merged.0.checked_sub(1).map_or(0, |previous| rows.marks[previous].1);
        rows.merged.0 += 1;
        if order.stage == Order::FAULT_STAGE {
            let fault = rows.faults[rows.merged.1];
            rows.merged.1 += 1;
            // Each engine that saw a malformed record has reported it.
            if last_fault.replace((order, fault)) != Some((order, fault)) {
                take(Merged::Fault(fault))?;
            }
            continue;
        }
        while rows
            .next_order()
            .is_some_and(|next| next.stage != Order::FAULT_STAGE && second.is_none_or(|it| *next < it))
        {
            rows.merged.0 += 1;
        }
        take(Merged::Rows(&rows.items[start..rows.marks[rows.merged.0 - 1].1]))?;
    }
}

//! Stream queries.
//!
//! A query's *base* holds an *instance* for each partition of its context, or just one. An instance holds the panes of
//! its windows, its indexes, its groups and the rows that wait to go out.
//!
//! A row that is fed in, or a timer, makes *changes*: rows that enter and leave. An *update* takes the changes of one
//! instance, joins them into *tuples*, and selects from those. A row that leaves is freed when its update ends.
//!
//! The lists of changes and of tuples are stacks, since one query's update may start another's. Any allocation may
//! fail, and then leaves state that is fit only to be freed.

mod aggregate_code;
mod aggregates;
mod batches;
mod groups;
mod indexes;
mod instances;
mod join;
mod lookups;
mod maps;
mod members;
mod merge;
mod picks;
mod plan;
mod rate;
mod recipe;
mod rows;
mod select;
mod shared;
mod shedding;
mod slider;
mod slider_code;
mod slider_feed;
mod sliding;
mod snapshot;
mod staging;
mod teardown;
mod updates;
mod windows;

pub(crate) use plan::Plan;
pub(super) use recipe::{COLUMNS_MAX, FRAME_CELLS};
pub(crate) use slider::{Slider, Sliders};

use super::Cx;
use crate::limits::SOURCES_MAX;
use crate::store::arena::Addr;
use crate::tables::{Body, Query};
use crate::wiring::Wiring;

/// The two sides of an update.
const NEW: usize = 0;
const OLD: usize = 1;

/// The query that a routine works for.
#[derive(Clone, Copy)]
pub(super) struct Qx<'a> {
    wiring: &'a Wiring,
    cx: &'a Cx,
    table: &'a Query,
    plan: &'a Plan,
}

impl<'a> Qx<'a> {
    #[inline(always)]
    pub fn of(wiring: &'a Wiring, cx: &'a Cx) -> Option<Self> {
        match (&cx.rule.body, &cx.plan) {
            (Body::Query(table), Some(plan)) => Some(Self { wiring, cx, table, plan }),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn at(wiring: &'a Wiring, rule: u32) -> Self {
        Self::of(wiring, wiring.cx(rule)).expect("the rule is a query")
    }
}

/// A row that enters or leaves a view.
#[derive(Clone, Copy, Default)]
pub(super) struct Change {
    /// In a notice of a shared store's change, its rule.
    instance: Addr,
    row: Addr,
    /// Its place in the list, which keeps a sort stable.
    order: u32,
    view: u16,
    is_leaving: bool,
}

/// The rows that are loaded, for `prev`.
#[derive(Clone, Copy, Default)]
pub(super) struct Focus {
    /// With none, the rows may have been freed.
    rule: Option<u32>,
    rows: [Addr; SOURCES_MAX],
}

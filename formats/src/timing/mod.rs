//! Time order: which events are played, in what order, and how fast.
//!
//! Each input is put in order on its own, by a `Stage`, and a merge of ordered inputs is in order. What concerns the
//! whole replay, its pace and its end, is the `Conductor`'s.

mod conductor;
mod direction;
mod item;
mod moment;
mod reorder;
mod sort;
mod stage;

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use self::conductor::{Conductor, Cue};
pub(crate) use self::direction::Direction;
pub(crate) use self::moment::{Calendar, epoch_scale};
pub use self::moment::{Moment, duration_nanos};
pub(crate) use self::stage::Stage;

/// What becomes of an event that is stamped before its input's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Late {
    /// It is handled at the clock's time.
    #[default]
    Keep,
    Drop,
    Fail,
}

impl FromStr for Late {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "keep" => Ok(Self::Keep),
            "drop" => Ok(Self::Drop),
            "fail" => Ok(Self::Fail),
            _ => Err("the choices are keep, drop and fail"),
        }
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TimeOrder {
    /// How long an event waits for earlier ones, in nanoseconds of the input's time.
    pub reorder_nanos: i64,
    pub late: Late,
    pub sort: bool,
    /// What a sort holds in memory before it spills to disk, if not the usual.
    pub sort_bytes: Option<usize>,
    pub from: Option<Moment>,
    /// The first time that is left out.
    pub to: Option<Moment>,
    pub until: Option<Moment>,
    /// The input's seconds in one of the wall clock's.
    pub speed: Option<f64>,
    /// Shared by every clone of these options.
    pub counts: Arc<OrderCounts>,
}

impl TimeOrder {
    pub(crate) fn needs_stage(&self) -> bool {
        self.reorder_nanos > 0 || self.late != Late::Keep || self.sort || self.from.is_some() || self.to.is_some()
    }
}

#[derive(Debug, Default)]
pub struct OrderCounts {
    reordered: AtomicU64,
    dropped: AtomicU64,
}

impl OrderCounts {
    /// Events that came after later ones, and were put back in order.
    pub fn reordered(&self) -> u64 {
        self.reordered.load(Ordering::Relaxed)
    }

    /// Late events that were left out.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }
}

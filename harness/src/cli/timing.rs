//! The options that say which events are played, in what order, and how fast.

use followby_formats::{Late, Moment, OrderCounts, TimeOrder, duration_nanos};
use indicatif::HumanCount;

#[derive(Debug, Default, clap::Args)]
pub struct TimeOptions {
    /// Put each input's events in time order, waiting this long for stragglers, such as 5ms
    #[arg(long, value_name = "DELAY", value_parser = duration_nanos, help_heading = "Time")]
    reorder: Option<i64>,
    /// What to do with an event that is still out of order [default: keep, and handle it at the clock's time]
    #[arg(long, value_name = "keep|drop|fail", help_heading = "Time")]
    late: Option<Late>,
    /// Sort each whole input by time first, on disk if it is large
    #[arg(long, conflicts_with = "reorder", help_heading = "Time")]
    sort: bool,
    /// Leave out what is before this time: 09:30, 2024-01-31T09:30:00, a number, or +10s from the first event
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "Time")]
    from: Option<Moment>,
    /// Leave out what is at this time or after it
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "Time")]
    to: Option<Moment>,
    /// Run the clock on after the last event: to a time, or for +10s
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "Time")]
    pub until: Option<Moment>,
    /// Pace the events against the wall clock: 1x is as they happened [default: as fast as can be]
    #[arg(long, value_name = "Nx", value_parser = speed, help_heading = "Time")]
    speed: Option<f64>,
}

impl TimeOptions {
    pub fn order(&self) -> TimeOrder {
        let mut order = TimeOrder::default();
        (order.reorder_nanos, order.late) = (self.reorder.unwrap_or(0), self.late.unwrap_or_default());
        (order.from, order.to, order.until) = (self.from.clone(), self.to.clone(), self.until.clone());
        (order.sort, order.speed) = (self.sort, self.speed);
        order
    }
}

fn speed(text: &str) -> Result<f64, &'static str> {
    let speed = text.strip_suffix(['x', 'X']).unwrap_or(text).parse().ok();
    speed.filter(|speed: &f64| speed.is_finite() && *speed > 0.0).ok_or("expected a speed, such as 10x or 0.5x")
}

/// The summary's line for what was done about events out of order, if there were any.
pub fn summary_line(counts: &OrderCounts) -> String {
    let parts = [(counts.reordered(), "put in time order"), (counts.dropped(), "late and dropped")];
    let parts =
        parts.iter().filter(|(count, _)| *count > 0).map(|&(count, what)| format!("{} {what}", HumanCount(count)));
    match parts.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => none,
        line => format!("  {line}\n"),
    }
}

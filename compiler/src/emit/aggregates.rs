//! Chooses for each aggregate the cheapest state that suits how its rows leave.

use followby_kernel::tables::{self, AggregateKind, Comparison, Pick, Policy};

use super::Emitter;
use crate::query::{Aggregate, Function, Query, Window};
use crate::term::{DOUBLE, TEXT, Term};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leaving {
    /// There is no window, so each aggregate is its `ever` form.
    NoWindow,
    Never,
    InOrder,
    Anyhow,
}

impl Emitter<'_> {
    /// How the rows of a view leave the groups that these keys make.
    pub(super) fn leaving(&self, query: &Query, view: u32, keys: &[Term]) -> Leaving {
        let Some(store) = query.views[view as usize].store() else { return Leaving::Anyhow };
        let admits = |window: &Window| {
            matches!(window, Window::FirstLength(_) | Window::FirstTime(_) | Window::FirstUnique { .. })
        };
        let slides = |window: &Window| {
            matches!(window, Window::Length(_) | Window::Time(_) | Window::Accumulate(_) | Window::Stamped(..))
        };
        let is_in_order = store.windows.iter().all(|window| admits(window) || slides(window))
            && store.pane_key.iter().all(|key| keys.contains(key))
            && store.reclaim.is_none();
        match self.rule.cap.map(|cap| cap.policy) {
            _ if !store.keeps_rows => Leaving::NoWindow,
            Some(Policy::DropOldest | Policy::RefuseNewest) => Leaving::Anyhow,
            _ if store.batching.is_none() && store.windows.iter().all(admits) => Leaving::Never,
            _ if is_in_order => Leaving::InOrder,
            _ => Leaving::Anyhow,
        }
    }

    pub(super) fn comparison(&self, term: Term) -> Comparison {
        match self.terms.ty(term) {
            DOUBLE => Comparison::Double,
            TEXT => Comparison::Text,
            _ => Comparison::Whole,
        }
    }

    pub(super) fn aggregates(&mut self, aggregates: &[Aggregate], leaving: Leaving) -> Vec<tables::Aggregate> {
        aggregates.iter().map(|aggregate| self.aggregate(aggregate, leaving)).collect()
    }

    fn aggregate(&mut self, aggregate: &Aggregate, leaving: Leaving) -> tables::Aggregate {
        let Aggregate { function, ref arguments, filter, mut skips_nulls, mut distinct, is_ever, result } = *aggregate;
        // A row may then leave with a value that it didn't enter with.
        let is_volatile = arguments.iter().chain(&filter).any(|&term| self.terms.reads(term).volatile);
        let leaving = match leaving {
            Leaving::NoWindow => leaving,
            _ if is_ever => Leaving::Never,
            Leaving::InOrder if is_volatile => Leaving::Anyhow,
            _ => leaving,
        };
        let picking = |pick: Pick, index: u32| match leaving {
            Leaving::NoWindow => AggregateKind::Best(pick),
            Leaving::Never if index == 0 => AggregateKind::Best(pick),
            Leaving::InOrder if index == 0 && pick.order.is_none() && pick.from_end => AggregateKind::Best(pick),
            Leaving::InOrder if index == 0 => AggregateKind::Queue(pick),
            _ => AggregateKind::Ranked(
                Pick { tells_rows_apart: pick.order.is_none() || arguments.len() > 1, ..pick },
                index,
            ),
        };
        let kind = match function {
            Function::Count => AggregateKind::Count,
            Function::Sum if self.terms.ty(arguments[0]) == DOUBLE => AggregateKind::SumDouble,
            Function::Sum => AggregateKind::Sum,
            Function::Mean => AggregateKind::Mean,
            Function::Variance { of_sample } => AggregateKind::Variance { of_sample },
            Function::Median => AggregateKind::Median,
            Function::MeanDeviation => AggregateKind::MeanDeviation,
            Function::User { function, words } => AggregateKind::User { function, words },
            Function::Extreme { is_greatest } => {
                distinct = false;
                let order = arguments.last().map(|&key| self.comparison(key));
                picking(Pick { order, from_end: is_greatest, tells_rows_apart: false }, 0)
            }
            Function::Nth { from_end, index } => {
                (distinct, skips_nulls) = (false, skips_nulls || leaving == Leaving::NoWindow && !is_ever);
                picking(Pick { order: None, from_end, tells_rows_apart: false }, index)
            }
        };
        let (arguments, filter) = (self.all_typed(arguments), filter.map(|filter| self.operand(filter, None)));
        let is_ever = matches!(leaving, Leaving::NoWindow | Leaving::Never);
        tables::Aggregate { kind, arguments, filter, skips_nulls, distinct, is_ever, result }
    }
}

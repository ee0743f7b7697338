//! Where the parts of a query's state lie in their blocks. The kernel works this out, so no image can get it wrong.

use super::instances::{Base, Instance};
use super::rows::RowShape;
use super::windows::Pane;
use crate::store::arena::words_in;
use crate::store::chain::Chain;
use crate::store::tree;
use crate::tables::{AggregateKind, Body, Load, Lookup, Query, Rows, Store, Tables, Tracking, View, Window};

pub(super) const CHAIN_WORDS: u32 = words_in::<Chain>();

#[derive(Clone)]
pub(crate) struct Plan {
    pub(super) views: Box<[ViewPlan]>,
    /// Where each tracker's map is: in an instance, or for a shared view in the base.
    pub(super) trackers: Box<[u32]>,
    pub(super) base_words: u32,
    pub(super) instance_words: u32,
    /// Where an instance lists the frames of its patterns.
    pub(super) frames_at: u32,
    /// Of the aggregates of a group.
    pub(super) group_words: u32,
    pub(super) staged: RowShape,
    pub(super) sample: RowShape,
    pub(super) reads_previous: bool,
    /// Some aggregate tells rows apart.
    pub(super) identifies_rows: bool,
}

#[derive(Clone)]
pub(super) struct ViewPlan {
    pub shape: RowShape,
    /// Where an instance has the view's map of panes, the time of their next sweep, and then the rings of its priors.
    pub at: u32,
    pub pane_words: u32,
    /// Where each window has its words in a row.
    pub windows: Box<[u32]>,
    pub trackers: Box<[u32]>,
}

impl Window {
    fn row_words(&self) -> u32 {
        match self {
            Self::Time(_) | Self::Accumulate(_) | Self::Unique(_) | Self::FirstUnique { .. } => 1,
            Self::Until { .. } | Self::Sort { .. } => words_in::<tree::Node>(),
            Self::Length(_) | Self::Stamped { .. } | Self::FirstLength(_) | Self::FirstTime(_) => 0,
        }
    }
}

impl View {
    #[inline(always)]
    pub(super) fn store(&self) -> Option<&Store> {
        if let Rows::Own(store) = &self.rows { Some(store) } else { None }
    }
}

impl Query {
    fn identifies_rows(&self) -> bool {
        let of_trackers = self.trackers.iter().flat_map(|tracker| match &tracker.kind {
            Tracking::Summary { aggregates, .. } => &aggregates[..],
            Tracking::Index { .. } => &[],
        });
        let of_groups = self.select.grouping.iter().flat_map(|grouping| &grouping.aggregates);
        of_trackers
            .chain(of_groups)
            .any(|it| matches!(it.kind, AggregateKind::Ranked(pick, _) if pick.tells_rows_apart))
    }

    /// The shape of the rows of one of its own views, and where each window has its words.
    fn shape(&self, view: usize) -> (RowShape, Box<[u32]>) {
        let is_tracked = self.is_shared || self.trackers.iter().any(|tracker| tracker.view == view as u32);
        let mut shape = RowShape::new(self.views[view].loads.iter().map(|(_, load)| load));
        if is_tracked || self.identifies_rows() {
            shape.serial_at = shape.add_words(1);
        }
        if is_tracked {
            shape.entries_at = shape.add_words(1);
        }
        let windows = self.views[view].store().into_iter().flat_map(|store| &store.windows);
        let windows = windows.map(|window| shape.add_words(window.row_words())).collect();
        (shape, windows)
    }
}

/// Each value of a prior's ring is two words, and a count comes before them.
pub(super) fn ring_words(depth: u32) -> u32 {
    1 + 2 * depth
}

impl Plan {
    pub fn new(tables: &Tables, query: &Query) -> Self {
        let (mut base_words, mut instance_words) =
            (words_in::<Base>() + query.sizes.len() as u32, words_in::<Instance>());
        let reserve = |end: &mut u32, words: u32| std::mem::replace(end, *end + words);
        let mut plan_view = |(index, view): (usize, &View)| {
            let trackers =
                (0..).zip(&query.trackers).filter(|(_, it)| it.view == index as u32).map(|(id, _)| id).collect();
            let ((shape, windows), at) = match &view.rows {
                Rows::Own(store) => {
                    let rings: u32 = store.priors.iter().map(|prior| ring_words(prior.depth)).sum();
                    (query.shape(index), reserve(&mut instance_words, CHAIN_WORDS + 1 + rings))
                }
                Rows::Shared { rule, .. } => match &tables.rules[*rule as usize].body {
                    Body::Query(owner) => (owner.shape(0), 0),
                    _ => unreachable!("only a query shares its rows"),
                },
            };
            ViewPlan {
                shape,
                at,
                pane_words: words_in::<Pane>() + CHAIN_WORDS * windows.len() as u32,
                windows,
                trackers,
            }
        };
        let views = query.views.iter().enumerate().map(&mut plan_view).collect();
        let place_tracker = |view: u32| {
            reserve(
                if query.views[view as usize].store().is_some() { &mut instance_words } else { &mut base_words },
                CHAIN_WORDS,
            )
        };
        let trackers = query.trackers.iter().map(|tracker| tracker.view).map(place_tracker).collect();
        let frames_at = reserve(&mut instance_words, query.context.as_ref().map_or(0, |it| it.patterns.len() as u32));
        let (grouping, staging) = (query.select.grouping.as_ref(), query.select.staging.as_ref());
        let sample: &[Load] = grouping.map_or(&[], |grouping| &grouping.sample);
        Self {
            views,
            trackers,
            base_words,
            instance_words,
            frames_at,
            group_words: grouping.map_or(0, |grouping| super::aggregates::words_of(&grouping.aggregates)),
            staged: RowShape::new(staging.iter().flat_map(|staging| &staging.values).map(|(_, load)| load)),
            sample: RowShape::new(sample.iter()),
            reads_previous: query
                .lookups
                .iter()
                .any(|it| matches!(it, Lookup::Previous { .. } | Lookup::PreviousCount { .. })),
            identifies_rows: query.identifies_rows(),
        }
    }

    /// The bytes of a row of each view, of a group, and of an instance, each with its keys but without its text.
    pub fn sizes(tables: &Tables, query: &Query) -> crate::tables::QuerySizes {
        let plan = Self::new(tables, query);
        let keyed = |words: u32, parts: usize| 8 * (super::maps::ENTRY_WORDS + words + parts as u32);
        let keys = query.select.grouping.as_ref().map_or(0, |grouping| grouping.keys.len());
        crate::tables::QuerySizes {
            rows: plan.views.iter().map(|view| 8 * view.shape.words).collect(),
            group: keyed(words_in::<super::groups::Group>() + plan.group_words, keys),
            instance: keyed(plan.instance_words, query.context.as_ref().map_or(0, |context| context.keys.len())),
            index_entry: 8 * words_in::<super::indexes::Entry>(),
            staged_row: 8 * plan.staged.words,
        }
    }
}

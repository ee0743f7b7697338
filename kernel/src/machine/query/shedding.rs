//! What a query gives up when it is past its cap: a partition, or else one of the things that it has the most of.
//!
//! A row leaves its window as any other does, so the indexes and the aggregates stay true to what is left.

use super::groups::Group;
use super::instances::{GROUPS, STAGED, THROTTLED};
use super::windows::{BATCH, ROWS, Vx};
use super::{Qx, maps};
use crate::machine::Machine;
use crate::observer::Observer;
use crate::row::Sink;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::chain::Chain;
use crate::tables::{Aggregate, Grouping, Policy, Tracking, View};

enum Victim<'a> {
    Group(&'a Grouping, Addr),
    Summary(&'a [Aggregate], Addr),
    Throttled(Addr),
    /// One of the rows in this list.
    Staged(Addr),
    /// One of its rows, or with none the pane itself.
    Pane(Vx<'a>, Addr),
}

fn keeps_no_rows(view: &View) -> bool {
    view.store().is_some_and(|store| !store.keeps_rows)
}

impl<O: Observer> Machine<O> {
    /// Gives `None` if the query can do without nothing.
    pub(in crate::machine) fn shed_from_query(&mut self, q: Qx<'_>, sink: &mut dyn Sink) -> Option<Result<(), Full>> {
        let base = Some(self.base(q)).filter(|&base| base != NONE)?;
        let is_oldest = q.cx.account.policy() == Policy::DropOldest;
        let (partitions, instance) = self.end_of(base, is_oldest)?;
        if partitions > 1 {
            self.end_instance(q, instance);
            return Some(Ok(()));
        }
        match self.victim(q, instance, is_oldest)? {
            Victim::Group(grouping, group) => self.free_group(q, grouping, group),
            Victim::Summary(aggregates, entry) => {
                self.clear_aggregates(q.cx, aggregates, entry + 1);
                self.remove_entry(q.cx, entry);
            }
            Victim::Throttled(entry) => self.remove_entry(q.cx, entry),
            Victim::Staged(list) => _ = self.unstage(q, list, is_oldest),
            Victim::Pane(v, pane) => return Some(self.shed_from_pane(v, pane, is_oldest, sink)),
        }
        Some(Ok(()))
    }

    /// How many entries a map has, and its oldest or its newest.
    fn end_of(&self, map: Addr, is_oldest: bool) -> Option<(u64, Addr)> {
        let entry = if is_oldest { maps::oldest(&self.arena, map) } else { maps::newest(&self.arena, map) };
        Some((self.arena.at::<Chain>(map).len, entry?))
    }

    /// Of equals, the last listed is taken.
    fn victim<'a>(&self, q: Qx<'a>, instance: Addr, is_oldest: bool) -> Option<Victim<'a>> {
        let end = |at: u32| self.end_of(instance + at, is_oldest);
        let len = |chain: Addr| self.arena.at::<Chain>(chain).len;
        let groups = q.table.select.grouping.as_ref().zip(end(GROUPS)).map(|(grouping, (count, group))| {
            // One whose rows have yet to leave would come back with wrong values, so it is the last resort.
            let is_free = self.arena.at::<Group>(group).count == 0
                || q.table.trigger.is_some()
                || q.table.views[..q.table.sources as usize].iter().all(keeps_no_rows);
            (if is_free { count } else { 0 }, Victim::Group(grouping, group))
        });
        let summaries =
            q.table.trackers.iter().zip(&q.plan.trackers).filter_map(|(tracker, &at)| match &tracker.kind {
                Tracking::Summary { aggregates, .. } if keeps_no_rows(&q.table.views[tracker.view as usize]) => {
                    end(at).map(|(count, entry)| (count, Victim::Summary(aggregates, entry)))
                }
                _ => None,
            });
        let throttled = end(THROTTLED).map(|(count, entry)| (count, Victim::Throttled(entry)));
        let staged = STAGED.map(|list| (len(instance + list), Victim::Staged(instance + list)));
        let panes = q.own_views().filter_map(|v| {
            let (panes, pane) = end(v.plan.at)?;
            let rows = (len(pane + ROWS) + len(pane + BATCH)).max((!v.store.pane_key.is_empty()).into());
            Some((rows * panes, Victim::Pane(v, pane)))
        });
        let rows = staged.into_iter().chain(panes).filter(|&(count, _)| count > 0);
        let victims = groups.into_iter().chain(summaries).chain(throttled).chain(rows);
        victims.max_by_key(|&(count, _)| count).map(|(_, victim)| victim)
    }

    fn shed_from_pane(&mut self, v: Vx<'_>, pane: Addr, is_oldest: bool, sink: &mut dyn Sink) -> Result<(), Full> {
        let [entered, waiting] = [ROWS, BATCH].map(|list| *self.arena.at::<Chain>(pane + list));
        let rows = if is_oldest { [entered.oldest, waiting.oldest] } else { [waiting.newest, entered.newest] };
        let Some(row) = rows.into_iter().find(|&row| row != NONE) else {
            self.free_from_pane(v, pane);
            return Ok(());
        };
        let start = self.changes.len();
        let result = self.let_go(v, pane, row);
        self.take_out(v, start);
        result.and(self.update_all(v.q, start, sink))
    }
}

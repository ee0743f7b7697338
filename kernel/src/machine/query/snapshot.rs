//! A query's state in a snapshot. Indexes, the windows' maps and trees, and their alarms follow from the rows.
//!
//! A filter on a shared store may read a variable, so an index behind one is saved as a flag for each of the rows.

use std::collections::HashMap;

use super::batches::BatchState;
use super::groups::{AGGREGATES, Group};
use super::instances::{Base, GROUPS, InstanceHead, PACE, STAGED, THROTTLED};
use super::maps::{self, Key};
use super::picks::{IN_QUEUE, IN_TREE, Item};
use super::plan::{CHAIN_WORDS, ring_words};
use super::rate::Pace;
use super::rows::RowShape;
use super::windows::{BATCH, PaneHead, ROWS, Vx};
use super::{Qx, aggregates};
use crate::machine::snapshot::{Fault, Loader, Restored, Saver, require};
use crate::machine::{Cell, Cx};
use crate::observer::Observer;
use crate::store::arena::{Addr, Arena, NONE, words_in};
use crate::store::exact::{Sum, WIDE_WORDS};
use crate::store::{chain, tree};
use crate::tables::{Aggregate, AggregateKind, Body, Grouping, Head, PatternBody, Rows, TICKS_SITE, Tracking, Window};

/// The words of an instance's head from its id on, of a pane's from its serial on, and of a batch's past its rows.
const INSTANCE_NUMBERS: std::ops::Range<u32> = 1 + CHAIN_WORDS..words_in::<InstanceHead>() + words_in::<Pace>();
const PANE_NUMBERS: std::ops::Range<u32> = std::mem::offset_of!(PaneHead, serial) as u32 / 8..words_in::<PaneHead>();
const BATCH_NUMBERS: std::ops::Range<u32> = BATCH + CHAIN_WORDS..BATCH + words_in::<BatchState>();
const _: () = assert!(PACE == words_in::<InstanceHead>());

impl<'a> Qx<'a> {
    /// The summaries that an instance holds, or those that the base does, each with its map's place.
    fn summaries(self, in_instance: bool) -> impl Iterator<Item = (&'a crate::tables::Tracker, &'a [Aggregate], u32)> {
        self.table.trackers.iter().zip(&self.plan.trackers).filter_map(move |(tracker, &at)| match &tracker.kind {
            Tracking::Summary { aggregates, .. }
                if self.table.views[tracker.view as usize].store().is_some() == in_instance =>
            {
                Some((tracker, &aggregates[..], at))
            }
            _ => None,
        })
    }

    /// Where the base has the indexes of a shared view, if the view has a filter.
    fn filtered_indexes(self, view: usize) -> Vec<u32> {
        let has_filter = matches!(self.table.views[view].rows, Rows::Shared { filter: Some(_), .. });
        let trackers = self.plan.views[view].trackers.iter().map(|&id| id as usize);
        let indexes =
            trackers.filter(|&id| has_filter && matches!(self.table.trackers[id].kind, Tracking::Index { .. }));
        indexes.map(|id| self.plan.trackers[id]).collect()
    }
}

fn rows_in(arena: &Arena, panes: Option<Addr>) -> impl Iterator<Item = Addr> {
    panes.into_iter().flat_map(|map| maps::entries(arena, map)).flat_map(|pane| chain::members(arena, pane + ROWS))
}

/// Where a row has its deadlines.
fn deadlines(v: Vx<'_>) -> impl Iterator<Item = u32> {
    v.windows()
        .filter(|(window, ..)| matches!(window, Window::Time(_) | Window::Accumulate(_)))
        .map(|(_, in_row, _)| in_row)
}

impl<O: Observer> Saver<'_, O> {
    fn numbers(&mut self, block: Addr, words: std::ops::Range<u32>) {
        words.for_each(|at| self.out.word(self.machine.arena.get(block + at)));
    }

    fn map(&mut self, map: Addr, mut payload: impl FnMut(&mut Self, Addr)) {
        let arena = &self.machine.arena;
        self.out.word(maps::entries(arena, map).count() as u64);
        for entry in maps::entries(arena, map) {
            maps::key_of(arena, entry).for_each(|(cell, counted)| self.cell(cell, counted));
            payload(self, entry);
        }
    }

    fn rows(
        &mut self,
        shape: &RowShape,
        rows: impl Iterator<Item = Addr> + Clone,
        mut more: impl FnMut(&mut Self, Addr),
    ) {
        self.out.word(rows.clone().count() as u64);
        for row in rows {
            (0..)
                .zip(&shape.counted)
                .for_each(|(column, &counted)| self.cell(shape.cell(&self.machine.arena, row, column), counted));
            more(self, row);
        }
    }

    pub(in crate::machine) fn query(&mut self, q: Qx<'_>) {
        let base = self.machine.base(q);
        self.out.word(base != NONE);
        if base != NONE {
            self.numbers(base, CHAIN_WORDS..words_in::<Base>() + q.table.sizes.len() as u32);
            self.summaries(q, base, false);
            self.map(base, |saver, instance| saver.instance(q, instance));
            (0..q.table.views.len()).for_each(|view| self.indexed_rows(q, base, view));
        }
    }

    fn indexed_rows(&mut self, q: Qx<'_>, base: Addr, view: usize) {
        let (machine, indexes) = (self.machine, q.filtered_indexes(view));
        if !indexes.is_empty() {
            for row in rows_in(&machine.arena, machine.panes_of(q, view)) {
                let list = row + q.plan.views[view].shape.entries_at;
                self.out.word(indexes.iter().any(|at| machine.entry_in(base + at, list).is_some()));
            }
        }
    }

    fn summaries(&mut self, q: Qx<'_>, holder: Addr, in_instance: bool) {
        for (_, aggregates, at) in q.summaries(in_instance) {
            self.map(holder + at, |saver, group| {
                saver.numbers(group, 0..1);
                saver.aggregates(aggregates, group + 1);
            });
        }
    }

    fn instance(&mut self, q: Qx<'_>, instance: Addr) {
        let machine = self.machine;
        self.numbers(instance, INSTANCE_NUMBERS);
        self.out.time(machine.rank_in_heap(instance));
        for at in instance + q.plan.frames_at..instance + q.plan.instance_words {
            self.out.word(machine.frame(machine.arena.get(at) as Addr).serial);
        }
        STAGED
            .iter()
            .for_each(|list| self.rows(&q.plan.staged, chain::members(&machine.arena, instance + list), |_, _| {}));
        self.map(instance + THROTTLED, |saver, entry| saver.numbers(entry, 0..1));
        if let Some(grouping) = &q.table.select.grouping {
            self.map(instance + GROUPS, |saver, group| saver.group(q, grouping, group));
        }
        self.summaries(q, instance, true);
        for v in q.own_views() {
            let mut ring = instance + v.plan.at + CHAIN_WORDS + 1;
            self.numbers(ring - 1, 0..1);
            for prior in &v.store.priors {
                self.numbers(ring, 0..1);
                for part in machine.arena.slice(ring + 1, 2 * prior.depth).chunks(2) {
                    self.cell(Cell::new(part[0], part[1] != 0), v.plan.shape.counted[prior.from as usize]);
                }
                ring += ring_words(prior.depth);
            }
            self.map(instance + v.plan.at, |saver, pane| saver.pane(v, pane));
        }
    }

    fn pane(&mut self, v: Vx<'_>, pane: Addr) {
        let machine = self.machine;
        self.numbers(pane, PANE_NUMBERS);
        self.numbers(pane, BATCH_NUMBERS);
        for list in [ROWS, BATCH] {
            self.rows(&v.plan.shape, chain::members(&machine.arena, pane + list), |saver, row| {
                deadlines(v)
                    .chain(Some(v.plan.shape.serial_at).filter(|&at| at != 0))
                    .for_each(|at| saver.numbers(row, at..at + 1));
            });
        }
    }

    fn group(&mut self, q: Qx<'_>, grouping: &Grouping, group: Addr) {
        let Group { touched_at, passed, waiting, sample, has_passed, is_fresh, count, .. } =
            *self.machine.arena.at(group);
        let words = [touched_at as u64, passed[0] as u64, passed[1] as u64, has_passed.into(), is_fresh.into(), count];
        words.into_iter().for_each(|word| self.out.word(word));
        for (row, shape) in [(waiting[0], &q.plan.staged), (waiting[1], &q.plan.staged), (sample, &q.plan.sample)] {
            self.rows(shape, Some(row).filter(|&row| row != NONE).into_iter(), |_, _| {});
        }
        self.aggregates(&grouping.aggregates, group + AGGREGATES);
    }

    fn item(&mut self, aggregate: &Aggregate, at: Addr) {
        let item = self.machine.arena.at::<Item>(at);
        item.cells().into_iter().zip(aggregate.counted()).for_each(|(cell, counted)| self.cell(cell, counted));
        self.out.word(item.count);
    }

    fn aggregates(&mut self, aggregates: &[Aggregate], mut at: Addr) {
        let arena = &self.machine.arena;
        for aggregate in aggregates {
            match aggregate.kind {
                AggregateKind::Count | AggregateKind::Sum | AggregateKind::User { .. } => {
                    self.numbers(at, 0..aggregate.kind.words())
                }
                AggregateKind::SumDouble | AggregateKind::Mean | AggregateKind::Variance { .. } => {
                    self.numbers(at, 0..1)
                }
                AggregateKind::Best(_) => {
                    self.numbers(at, 0..1);
                    self.item(aggregate, at + 1);
                }
                AggregateKind::Queue(_) => {
                    self.out.word(chain::members(arena, at).count() as u64);
                    chain::members(arena, at).for_each(|node| self.item(aggregate, node + IN_QUEUE));
                }
                AggregateKind::Ranked(..)
                | AggregateKind::Median
                | AggregateKind::MeanDeviation
                | AggregateKind::Members => {
                    self.numbers(at, 1..aggregate.kind.words());
                    self.out.word(tree::len(arena, at));
                    for node in tree::members(arena, at) {
                        self.item(aggregate, node + IN_TREE);
                        aggregate.identity_in(arena, node).into_iter().for_each(|word| self.out.word(word));
                    }
                }
            }
            for Sum { high, low, specials, wide } in aggregate.kind.sums(at).map(|sum| *arena.at(sum)) {
                [high.to_bits(), low.to_bits()]
                    .into_iter()
                    .chain(specials.map(u64::from))
                    .for_each(|word| self.out.word(word));
                self.out.word(wide != NONE);
                self.numbers(wide, 0..u32::from(wide != NONE) * WIDE_WORDS);
            }
            if aggregate.distinct {
                self.map(at + aggregate.kind.words(), |saver, entry| saver.numbers(entry, 0..1));
            }
            at += aggregate.words();
        }
    }
}

impl<O: Observer> Loader<'_, O> {
    fn numbers(&mut self, block: Addr, mut words: std::ops::Range<u32>) -> Restored {
        words.try_for_each(|at| self.input.word().map(|word| self.machine.arena.set(block + at, word)))
    }

    /// `add` makes each entry, and reads its payload.
    fn map(&mut self, map: Addr, parts: &[bool], mut add: impl FnMut(&mut Self, &Key) -> Restored) -> Restored {
        for _ in 0..self.input.count()? {
            let mut key = Key::default();
            parts.iter().try_for_each(|&counted| self.cell(counted).map(|cell| key.push(cell, counted)))?;
            require(self.machine.find_entry(map, &key).is_none(), "it has a key twice")?;
            add(self, &key)?;
        }
        Ok(())
    }

    fn counts(&mut self, cx: &Cx, map: Addr, parts: &[bool]) -> Restored {
        self.map(map, parts, |loader, key| {
            let entry = loader.machine.add_entry(cx, map, key, 1)?;
            loader.numbers(entry, 0..1)
        })
    }

    fn row(&mut self, cx: &Cx, shape: &RowShape) -> Restored<Addr> {
        let row = self.machine.blank_row(cx, shape)?;
        for (column, &counted) in (0..).zip(&shape.counted) {
            let cell = self.cell(counted)?;
            self.machine.fill_column(shape, row, column, cell);
        }
        Ok(row)
    }

    pub(in crate::machine) fn query(&mut self, q: Qx<'_>) -> Restored {
        if !self.input.flag()? {
            return require(!self.machine.started, "a query has not started");
        }
        let base = self.machine.add_base(q)?;
        let opened = self.input.count()?;
        self.numbers(base, words_in::<Base>()..words_in::<Base>() + q.table.sizes.len() as u32)?;
        self.summaries(q, base, false)?;
        let context = q.table.context.iter();
        let mut frames: Vec<HashMap<u64, Addr>> =
            context.clone().flat_map(|it| &it.patterns).map(|&rule| self.roots(q, rule)).collect();
        let parts: Vec<bool> = context.flat_map(|context| &context.keys).map(|key| key.counted).collect();
        self.map(base, &parts, |loader, key| {
            let instance = loader.machine.add_instance(q, key)?;
            loader.instance(q, instance, &mut frames)
        })?;
        self.machine.arena.at_mut::<Base>(base).opened = opened;
        require(q.table.context.is_some() || self.machine.instance(q) != NONE, "a query has no state of its own")?;
        for view in (0..q.table.views.len()).filter(|&view| q.table.views[view].store().is_none()) {
            self.index(q, view)?;
        }
        Ok(())
    }

    /// The frames that hold a pattern's partitions, by their serials.
    fn roots(&self, q: Qx<'_>, rule: u32) -> HashMap<u64, Addr> {
        let is_held =
            matches!(q.wiring.cx(rule).rule.body, Body::Pattern(PatternBody { head: Head::Partition { .. }, .. }));
        let roots = std::iter::successors(Some(self.machine.rules[rule as usize].roots), |&frame| {
            Some(self.machine.frame(frame).next)
        });
        roots
            .take_while(|&frame| is_held && frame != NONE)
            .map(|frame| (self.machine.frame(frame).serial, frame))
            .collect()
    }

    fn index(&mut self, q: Qx<'_>, view: usize) -> Restored {
        if !q.plan.views[view].trackers.is_empty() {
            let is_flagged = !q.filtered_indexes(view).is_empty();
            for row in rows_in(&self.machine.arena, self.machine.panes_of(q, view)).collect::<Vec<_>>() {
                if !is_flagged || self.input.flag()? {
                    self.machine.track(q, view, row, false, true)?;
                }
            }
        }
        Ok(())
    }

    fn summaries(&mut self, q: Qx<'_>, holder: Addr, in_instance: bool) -> Restored {
        for (tracker, aggregates, at) in q.summaries(in_instance) {
            self.map(holder + at, &tracker.keys.iter().map(|key| key.counted).collect::<Vec<_>>(), |loader, key| {
                let group = loader.machine.add_entry(q.cx, holder + at, key, 1 + aggregates::words_of(aggregates))?;
                loader.numbers(group, 0..1)?;
                loader.aggregates(q.cx, aggregates, group + 1)
            })?;
        }
        Ok(())
    }

    fn instance(&mut self, q: Qx<'_>, instance: Addr, frames: &mut [HashMap<u64, Addr>]) -> Restored {
        self.numbers(instance, INSTANCE_NUMBERS)?;
        let older =
            maps::older(&self.machine.arena, instance).map(|older| self.machine.arena.at::<InstanceHead>(older).id);
        let id = self.machine.arena.at::<InstanceHead>(instance).id;
        require(older.is_none_or(|older| older < id), "its partitions are out of order")?;
        if let Some(due) = self.input.time()? {
            require(q.table.select.rate.is_some(), "a query waits for a tick that it doesn't have")?;
            self.machine.set_alarm(q.cx.first_site + TICKS_SITE, instance, due)?;
        }
        for (at, frames) in (instance + q.plan.frames_at..).zip(frames) {
            let frame = frames.remove(&self.input.word()?).ok_or(Fault::Damaged("a partition has lost its pattern"))?;
            self.machine.arena.set(at, frame.into());
        }
        for list in STAGED {
            for _ in 0..self.input.count()? {
                require(q.table.select.staging.is_some(), "a query has rows that it doesn't keep")?;
                let row = self.row(q.cx, &q.plan.staged)?;
                chain::push(&mut self.machine.arena, instance + list, row);
            }
        }
        let counted = |keys: &[crate::tables::Typed]| keys.iter().map(|key| key.counted).collect::<Vec<_>>();
        self.counts(
            q.cx,
            instance + THROTTLED,
            &q.table.select.throttle.as_ref().map_or(Vec::new(), |it| counted(&it.keys)),
        )?;
        if let Some(grouping) = &q.table.select.grouping {
            self.map(instance + GROUPS, &counted(&grouping.keys), |loader, key| {
                let group = loader.machine.add_entry(q.cx, instance + GROUPS, key, AGGREGATES + q.plan.group_words)?;
                loader.group(q, grouping, group)
            })?;
        }
        self.summaries(q, instance, true)?;
        self.machine.enter_instance(q, instance);
        q.own_views().try_for_each(|v| self.view(v, instance))
    }

    fn view(&mut self, v: Vx<'_>, instance: Addr) -> Restored {
        let (mut ring, shape) = (instance + v.plan.at + CHAIN_WORDS + 1, &v.plan.shape);
        self.numbers(ring - 1, 0..1)?;
        for prior in &v.store.priors {
            let turn = self.input.below(prior.depth as usize)?;
            self.machine.arena.set(ring, turn.into());
            for at in (0..prior.depth).map(|turn| ring + 1 + 2 * turn) {
                let cell = self.cell(shape.counted[prior.from as usize])?;
                *self.machine.arena.at_mut(at) = [cell.word, cell.present.into()];
                self.machine.retain(if shape.counted[prior.from as usize] { cell.word } else { 0 });
            }
            ring += ring_words(prior.depth);
        }
        let parts: Vec<bool> = v.store.pane_key.iter().map(|&column| shape.counted[column as usize]).collect();
        self.map(instance + v.plan.at, &parts, |loader, key| {
            let pane = loader.machine.add_pane(v, instance, key)?;
            loader.machine.serial -= 1;
            loader.pane(v, pane)
        })?;
        self.index(v.q, v.view)
    }

    fn pane(&mut self, v: Vx<'_>, pane: Addr) -> Restored {
        self.numbers(pane, PANE_NUMBERS)?;
        self.numbers(pane, BATCH_NUMBERS)?;
        let has_period = v.store.batching.as_ref().is_some_and(|batching| batching.period.is_some());
        require(
            has_period || self.machine.arena.at::<BatchState>(pane + BATCH).is_running == 0,
            "a batch has no period to end",
        )?;
        for list in [ROWS, BATCH] {
            for _ in 0..self.input.count()? {
                require(
                    v.store.keeps_rows && (list == ROWS || v.store.batching.is_some()),
                    "a query has rows that it doesn't keep",
                )?;
                let row = self.row(v.q.cx, &v.plan.shape)?;
                deadlines(v)
                    .chain(Some(v.plan.shape.serial_at).filter(|&at| at != 0))
                    .try_for_each(|at| self.numbers(row, at..at + 1))?;
                self.machine.link_row(pane, list, row);
                for window in v.windows().filter(|_| list == v.windowed()) {
                    require(self.machine.enter_window(v, window, pane, row)? == NONE, "a window has a key twice")?;
                }
            }
        }
        Ok(self.machine.set_pane_alarm(v, pane)?)
    }

    fn group(&mut self, q: Qx<'_>, grouping: &Grouping, group: Addr) -> Restored {
        let (touched_at, passed) = (self.input.word()? as i64, [self.input.word()? as i64, self.input.word()? as i64]);
        let (has_passed, is_fresh, count) = (self.input.flag()?.into(), self.input.flag()?.into(), self.input.count()?);
        let mut rows = [NONE; 3];
        for (row, shape) in rows.iter_mut().zip([&q.plan.staged, &q.plan.staged, &q.plan.sample]) {
            *row = if self.input.flag()? { self.row(q.cx, shape)? } else { NONE };
        }
        let (waiting, sample) = ([rows[0], rows[1]], rows[2]);
        *self.machine.group(group) =
            Group { touched_at, passed, waiting, sample, has_passed, is_fresh, count, last_tuple: 0, events: [0; 2] };
        self.aggregates(q.cx, &grouping.aggregates, group + AGGREGATES)
    }

    fn item(&mut self, aggregate: &Aggregate) -> Restored<Item> {
        let [value, key] = aggregate.counted();
        let mut item = Item::new([self.cell(value)?, self.cell(key)?]);
        item.count = self.input.below(usize::MAX)?.max(1);
        Ok(item)
    }

    fn aggregates(&mut self, cx: &Cx, aggregates: &[Aggregate], mut at: Addr) -> Restored {
        for aggregate in aggregates {
            match aggregate.kind {
                AggregateKind::Count | AggregateKind::Sum | AggregateKind::User { .. } => {
                    self.numbers(at, 0..aggregate.kind.words())?
                }
                AggregateKind::SumDouble | AggregateKind::Mean | AggregateKind::Variance { .. } => {
                    self.numbers(at, 0..1)?
                }
                AggregateKind::Best(_) => {
                    self.numbers(at, 0..1)?;
                    let item = self.item(aggregate)?;
                    self.machine.put_item(aggregate, at + 1, item);
                }
                AggregateKind::Queue(_) => {
                    for _ in 0..self.input.count()? {
                        let item = self.item(aggregate)?;
                        self.machine.enqueue_item(cx, aggregate, at, item)?;
                    }
                }
                AggregateKind::Ranked(..)
                | AggregateKind::Median
                | AggregateKind::MeanDeviation
                | AggregateKind::Members => {
                    self.numbers(at, 1..aggregate.kind.words())?;
                    for _ in 0..self.input.count()? {
                        let (item, identity) = (self.item(aggregate)?, [self.input.word()?, self.input.word()?]);
                        self.machine.rank_item(cx, aggregate, at, item, identity)?;
                    }
                }
            }
            aggregate.kind.sums(at).try_for_each(|sum| self.sum(cx, sum))?;
            if aggregate.distinct {
                self.counts(cx, at + aggregate.kind.words(), &aggregate.counted()[..1])?;
            }
            at += aggregate.words();
        }
        Ok(())
    }

    fn sum(&mut self, cx: &Cx, at: Addr) -> Restored {
        let (high, low) = (f64::from_bits(self.input.word()?), f64::from_bits(self.input.word()?));
        require(high.is_finite() && low.is_finite(), "a sum is not a number")?;
        let specials = [self.input.below(usize::MAX)?, self.input.below(usize::MAX)?, self.input.below(usize::MAX)?];
        *self.machine.arena.at_mut(at) = Sum { high, low, specials, wide: NONE };
        if self.input.flag()? {
            let wide = self.machine.wide_of(cx, at)?;
            self.numbers(wide, 0..WIDE_WORDS)?;
        }
        Ok(())
    }
}

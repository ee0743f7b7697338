//! The steps of a slider: an event enters, and at most one leaves. Any other step goes the usual way.

use super::Qx;
use super::aggregates::Identity;
use super::groups::Group;
use super::instances::GROUPS;
use super::maps;
use super::recipe::{COLUMNS_MAX, Extent, FRAME_CELLS, Formula, Placed, Recipe};
use super::rows::{HEADER_WORDS, Row};
use super::slider::Slider;
use super::windows::{PaneHead, ROWS};
use crate::machine::eval::apply_to_cells;
use crate::machine::{Cell, Machine, RuleState};
use crate::observer::Observer;
use crate::row::{self, Sink};
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::chain::{self, Chain};
use crate::tables::{AggregateKind, OpKind, PANES_SITE};
use crate::wiring::Wiring;

/// The machine's two frames.
const ENTERING: usize = 0;
const LEAVING: usize = 1;

impl<O: Observer> Machine<O> {
    #[inline(never)]
    pub(in crate::machine) fn slide(
        &mut self,
        wiring: &Wiring,
        slider: &Slider,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (recipe, RuleState { pane, group, .. }) = (&*slider.recipe, self.rules[slider.id as usize]);
        if pane == NONE {
            return self.start_sliding(wiring, slider, sink);
        }
        for (column, formula) in recipe.fed.iter().enumerate() {
            self.slid[ENTERING][column % FRAME_CELLS] =
                self.work_out(formula, |machine, reg| machine.regs[reg as usize])?;
        }
        let len = self.arena.at::<Chain>(pane + ROWS).len;
        if matches!(recipe.extent, Extent::Length(most) if len >= most) {
            // The row that leaves lends its block to the row that enters.
            let row = self.take_oldest(recipe, pane);
            self.write_row(recipe, pane, row);
            let selected = self.select_exchange(wiring, slider, group, sink);
            self.count_columns(recipe, LEAVING, Self::release);
            return selected;
        }
        let row = self.alloc(recipe.shape.words)?;
        slider.account.words.add(recipe.shape.words);
        self.arena.at_mut::<PaneHead>(pane).holders += 1;
        self.write_row(recipe, pane, row);
        if let Extent::Time(period, in_row) = recipe.extent {
            let due = self.clock.saturating_add(period);
            self.arena.set(row + in_row, due as u64);
            if len == 0 {
                self.set_alarm(slider.cx.first_site + PANES_SITE, pane, due)?;
            }
        }
        let group = self.group_of_frame(slider, group, ENTERING)?;
        self.slide_group::<true, false>(slider, group, ENTERING)?;
        self.give_frame(slider, ENTERING, sink)
    }

    /// One row has entered, and one has left.
    #[inline(always)]
    fn select_exchange(
        &mut self,
        wiring: &Wiring,
        slider: &Slider,
        only: Addr,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (group, left) = (self.group_of_frame(slider, only, ENTERING)?, self.group_of_frame(slider, only, LEAVING)?);
        if group == left {
            // A group's row reads the last event of the update, which is the one that left.
            let frame = if slider.recipe.is_per_group { LEAVING } else { ENTERING };
            self.slide_group::<true, true>(slider, group, frame)?;
            return self.give_frame(slider, frame, sink);
        }
        self.slide_group::<true, false>(slider, group, ENTERING)?;
        self.give_frame(slider, ENTERING, sink)?;
        self.select_leaving(wiring, slider, left, sink)
    }

    #[inline(always)]
    fn select_leaving(
        &mut self,
        wiring: &Wiring,
        slider: &Slider,
        group: Addr,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        self.slide_group::<false, true>(slider, group, LEAVING)?;
        if slider.recipe.is_per_group {
            self.give_frame(slider, LEAVING, sink)?;
        }
        if self.arena.at::<Group>(group).count == 0
            && let q = Qx::at(wiring, slider.id)
            && let Some(grouping) = &q.table.select.grouping
        {
            self.drop_if_empty(q, grouping, group);
        }
        Ok(())
    }

    /// The first event goes the usual way, which makes the pane.
    #[inline(never)]
    fn start_sliding(&mut self, wiring: &Wiring, slider: &Slider, sink: &mut dyn Sink) -> Result<(), Full> {
        self.output_row(wiring, wiring.cx(slider.id - 1), NONE, None, true, sink)?;
        let q = Qx::at(wiring, slider.id);
        if !self.is_halted(q.cx) && self.base(q) != NONE {
            let [pane, group] = [q.plan.views[0].at, GROUPS]
                .map(|map| maps::oldest(&self.arena, self.instance(q) + map).unwrap_or(NONE));
            let state = &mut self.rules[slider.id as usize];
            (state.pane, state.group) = (pane, if slider.recipe.key.is_none() { group } else { NONE });
        }
        Ok(())
    }

    /// Takes the first site's alarm, and gives its pane, if just one row of this slider leaves at that instant.
    #[inline(always)]
    pub(in crate::machine) fn take_lone_alarm(&mut self, site: u32, slider: &Slider) -> Option<Addr> {
        let RuleState { pane, halted, .. } = self.rules[slider.id as usize];
        let (Extent::Time(_, in_row), 1.., false) = (slider.recipe.extent, pane, halted) else { return None };
        let (instant, Chain { oldest, len: 2.., .. }) = (self.agenda.next_due(), *self.arena.at(pane + ROWS)) else {
            return None;
        };
        let due = self.arena.get(oldest + in_row) as i64;
        let next = self.arena.get(chain::newer(&self.arena, oldest) + in_row) as i64;
        (due == instant && next > instant && next != i64::MAX && self.rerank_only_entry(site, next)).then(|| {
            self.agenda.postpone_first(next);
            pane
        })
    }

    /// Lets the oldest row leave.
    #[inline(never)]
    pub(in crate::machine) fn slide_out(&mut self, wiring: &Wiring, slider: &Slider, sink: &mut dyn Sink) {
        let (recipe, RuleState { pane, group, .. }) = (&*slider.recipe, self.rules[slider.id as usize]);
        let row = self.take_oldest(recipe, pane);
        self.arena.at_mut::<PaneHead>(pane).holders -= 1;
        slider.account.words.subtract(recipe.shape.words);
        self.arena.free(row, recipe.shape.words);
        let given = match self.group_of_frame(slider, group, LEAVING) {
            Ok(group) => self.select_leaving(wiring, slider, group, sink),
            Err(Full) => Err(Full),
        };
        self.count_columns(recipe, LEAVING, Self::release);
        self.or_halt(&slider.cx, given);
    }

    #[inline(always)]
    fn work_out(&mut self, formula: &Formula, read: impl Fn(&Self, u32) -> Cell) -> Result<Cell, Full> {
        match *formula {
            Formula::Place(place) => Ok(read(self, place)),
            Formula::Op(kind, [a, b]) => {
                let source = |(place, converts): (u32, bool)| {
                    let cell = read(self, place);
                    if converts { apply_to_cells(OpKind::ToDouble, cell, cell) } else { cell }
                };
                Ok(apply_to_cells(kind, source(a), source(b)))
            }
            Formula::Code(ref operand) => self.value_apart(operand),
        }
    }

    /// Unlinks the oldest row. Its references pass to the frame of the row that leaves.
    #[inline(always)]
    fn take_oldest(&mut self, recipe: &Recipe, pane: Addr) -> Addr {
        let row = self.arena.at::<Chain>(pane + ROWS).oldest;
        let marks = self.arena.at::<Row>(row).marks;
        for column in 0..recipe.fed.len() {
            let word = self.arena.get(row + HEADER_WORDS + column as u32);
            self.slid[LEAVING][column % FRAME_CELLS] = Cell { word, present: marks >> column & 1 != 0 };
        }
        // The rows of a long window have left the cache. The next but one is wanted at the next step.
        self.arena.prefetch(chain::newer(&self.arena, chain::newer(&self.arena, row)));
        chain::remove(&mut self.arena, pane + ROWS, row);
        row
    }

    #[inline(always)]
    fn write_row(&mut self, recipe: &Recipe, pane: Addr, row: Addr) {
        let mut marks = 0;
        for column in 0..recipe.fed.len() {
            let cell = self.slid[ENTERING][column % FRAME_CELLS];
            self.arena.set(row + HEADER_WORDS + column as u32, cell.word);
            marks |= u32::from(cell.present) << column;
        }
        let header = self.arena.at_mut::<Row>(row);
        (header.pane, header.marks) = (pane, marks);
        chain::push(&mut self.arena, pane + ROWS, row);
        self.count_columns(recipe, ENTERING, Self::retain);
    }

    #[inline(always)]
    fn count_columns(&mut self, recipe: &Recipe, frame: usize, count: fn(&mut Self, u64)) {
        if self.held != 0 {
            for (column, _) in recipe.shape.counted.iter().enumerate().filter(|(_, counted)| **counted) {
                count(self, self.slid[frame][column].word);
            }
        }
    }

    #[inline(always)]
    fn group_of_frame(&mut self, slider: &Slider, only: Addr, frame: usize) -> Result<Addr, Full> {
        let Some(column) = slider.recipe.key else { return Ok(only) };
        let (key, groups) = (self.slid[frame][column % FRAME_CELLS], self.rules[slider.id as usize].instance + GROUPS);
        match self.find_by_cell(groups, key) {
            Some(group) => Ok(group),
            None => self.add_group(slider, groups, key, slider.recipe.shape.counted[column]),
        }
    }

    #[inline(never)]
    fn add_group(&mut self, slider: &Slider, groups: Addr, cell: Cell, counted: bool) -> Result<Addr, Full> {
        let mut key = maps::Key::default();
        key.push(cell, counted);
        self.add_entry(&slider.cx, groups, &key, slider.recipe.group_words)
    }

    /// Adds the row that enters to a group, or takes out the row that leaves, or both. Puts the aggregates in a frame.
    #[inline(always)]
    fn slide_group<const ENTERS: bool, const LEAVES: bool>(
        &mut self,
        slider: &Slider,
        group: Addr,
        frame: usize,
    ) -> Result<(), Full> {
        let count = &mut self.arena.at_mut::<Group>(group).count;
        *count = count.saturating_add_signed(i64::from(ENTERS) - i64::from(LEAVES));
        for (place, placed) in (COLUMNS_MAX..).zip(&slider.recipe.aggregates) {
            // Each of these kinds gets code of its own, with no further dispatch.
            self.slid[frame][place % FRAME_CELLS] = match placed.aggregate.kind {
                AggregateKind::Count => {
                    self.slide_aggregate::<ENTERS, LEAVES>(slider, placed, AggregateKind::Count, group)
                }
                AggregateKind::Sum => self.slide_aggregate::<ENTERS, LEAVES>(slider, placed, AggregateKind::Sum, group),
                AggregateKind::SumDouble => {
                    self.slide_aggregate::<ENTERS, LEAVES>(slider, placed, AggregateKind::SumDouble, group)
                }
                kind => self.slide_aggregate::<ENTERS, LEAVES>(slider, placed, kind, group),
            }?;
        }
        Ok(())
    }

    #[inline(always)]
    fn slide_aggregate<const ENTERS: bool, const LEAVES: bool>(
        &mut self,
        slider: &Slider,
        Placed { aggregate, column, at }: &Placed,
        kind: AggregateKind,
        group: Addr,
    ) -> Result<Cell, Full> {
        let (entering, leaving) = (self.slid[ENTERING][column % FRAME_CELLS], self.slid[LEAVING][column % FRAME_CELLS]);
        if ENTERS && (entering.present || !aggregate.skips_nulls) {
            self.change_aggregate(&slider.cx, (aggregate, kind), group + at, entering, Identity::default(), false)?;
        }
        if LEAVES && (leaving.present || !aggregate.skips_nulls) && !aggregate.is_ever {
            self.change_aggregate(&slider.cx, (aggregate, kind), group + at, leaving, Identity::default(), true)?;
        }
        Ok(self.aggregate_value(&slider.cx, kind, group + at))
    }

    #[inline(always)]
    fn give_frame(&mut self, slider: &Slider, frame: usize, sink: &mut dyn Sink) -> Result<(), Full> {
        let recipe = &*slider.recipe;
        if recipe.has_code {
            self.regs[recipe.first_reg as usize..].copy_from_slice(&self.slid[frame]);
            if !self.holds_apart(recipe.having.as_ref())? {
                return Ok(());
            }
        }
        for (index, cell) in recipe.cells.iter().enumerate() {
            self.row[index] =
                self.work_out(cell, |machine, place| machine.slid[frame][place as usize % FRAME_CELLS])?;
        }
        if let Some(event_type) = recipe.inserts {
            self.unsettled = true;
            self.enqueue(&slider.cx, event_type)?;
        }
        slider.account.rows.add(1u64);
        self.violations += u64::from(recipe.never);
        self.observer.matched(slider.id);
        if recipe.prints {
            sink.row(row::Row::new(&slider.cx, &self.arena, self.clock, &self.row, false));
        }
        Ok(())
    }
}

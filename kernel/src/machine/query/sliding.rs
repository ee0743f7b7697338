//! The steps of a slider: an event enters, and at most one leaves. Any other step goes the usual way.

use super::Qx;
use super::aggregates::Identity;
use super::groups::Group;
use super::instances::GROUPS;
use super::maps;
use super::rows::{HEADER_WORDS, Row};
use super::slider::{COLUMNS_MAX, Extent, Recipe, Slider, Sliders};
use super::windows::{PaneHead, ROWS};
use crate::machine::{Cell, Machine, RuleState};
use crate::observer::Observer;
use crate::row::{self, Sink};
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::chain::{self, Chain};
use crate::tables::{PANES_SITE, Reg};
use crate::wiring::Wiring;

impl<O: Observer> Machine<O> {
    /// Handles the event in the registers, if its sliders can be run as they are found.
    #[inline(never)]
    pub(in crate::machine) fn feed_sliders(
        &mut self,
        wiring: &Wiring,
        sliders: &Sliders,
        class: u32,
        sink: &mut dyn Sink,
    ) -> bool {
        let Some(woken) = sliders.woken(&self.regs, class) else { return false };
        self.step += 1;
        for slider in woken {
            if !self.rules[slider.id as usize].halted {
                self.observer.started(slider.id - 1);
                if self.slide(wiring, slider, sink).is_err() {
                    self.out_of_memory(Some(slider.id));
                }
            }
        }
        true
    }

    #[inline(never)]
    pub(in crate::machine) fn slide(
        &mut self,
        wiring: &Wiring,
        slider: &Slider,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let (recipe, RuleState { pane, group: only, .. }) = (&*slider.recipe, self.rules[slider.id as usize]);
        if pane == NONE {
            return self.start_sliding(wiring, slider, sink);
        }
        let (entering, leaving) = (recipe.first_reg, recipe.first_reg + COLUMNS_MAX);
        for (reg, value) in (entering..).zip(&recipe.fed) {
            self.regs[reg as usize] = self.value(value, NONE)?;
        }
        let rows = *self.arena.at::<Chain>(pane + ROWS);
        let is_full = matches!(recipe.extent, Extent::Length(len) if rows.len >= len);
        // The row that leaves lends its block to the row that enters.
        let row = if is_full { self.take_oldest(recipe, pane) } else { self.grow_pane(slider, pane)? };
        self.write_row(recipe, pane, row);
        if let Extent::Time(period, in_row) = recipe.extent {
            let due = self.clock.saturating_add(period);
            self.arena.set(row + in_row, due as u64);
            if rows.len == 0 {
                self.set_alarm(slider.cx.first_site + PANES_SITE, pane, due)?;
            }
        }
        let applied = self.select_slid(wiring, slider, only, is_full, sink);
        if is_full {
            self.count_columns(recipe, leaving, Self::release);
        }
        applied
    }

    #[inline(always)]
    fn select_slid(
        &mut self,
        wiring: &Wiring,
        slider: &Slider,
        only: Addr,
        has_left: bool,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let recipe = &*slider.recipe;
        let group = self.apply_columns(wiring, slider, only, recipe.first_reg, false)?;
        let left = if has_left {
            self.apply_columns(wiring, slider, only, recipe.first_reg + COLUMNS_MAX, true)?
        } else {
            NONE
        };
        if group != left || !recipe.is_per_group || recipe.key.is_none() {
            self.give_slid(slider, group, sink)?;
        }
        if has_left && recipe.key.is_some() { self.finish_leaving(wiring, slider, left, sink) } else { Ok(()) }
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

    /// Lets a slider's oldest row leave, if nothing else is due at this instant, which is the first site's.
    #[inline(never)]
    pub(in crate::machine) fn slide_out(
        &mut self,
        wiring: &Wiring,
        site: u32,
        slider: &Slider,
        sink: &mut dyn Sink,
    ) -> bool {
        let (recipe, RuleState { pane, group: only, halted, .. }) = (&*slider.recipe, self.rules[slider.id as usize]);
        let (Extent::Time(_, in_row), 1.., false) = (recipe.extent, pane, halted) else { return false };
        let (instant, Chain { oldest, len: 2.., .. }) = (self.agenda.next_due(), *self.arena.at(pane + ROWS)) else {
            return false;
        };
        let [due, next] = [oldest, chain::newer(&self.arena, oldest)].map(|row| self.arena.get(row + in_row) as i64);
        if due != instant
            || next <= instant
            || next == i64::MAX
            || !self.agenda.is_first_alone()
            || !self.rerank_only_entry(site, next)
        {
            return false;
        }
        self.agenda.postpone_first(next);
        (self.clock, self.step) = (instant, self.step + 1);
        let (row, leaving) = (self.take_oldest(recipe, pane), recipe.first_reg + COLUMNS_MAX);
        self.arena.at_mut::<PaneHead>(pane).holders -= 1;
        slider.account.words.subtract(recipe.shape.words);
        self.arena.free(row, recipe.shape.words);
        let given = match self.apply_columns(wiring, slider, only, leaving, true) {
            Ok(group) => self.finish_leaving(wiring, slider, group, sink),
            Err(Full) => Err(Full),
        };
        self.count_columns(recipe, leaving, Self::release);
        self.or_halt(&slider.cx, given);
        true
    }

    #[inline(always)]
    fn grow_pane(&mut self, slider: &Slider, pane: Addr) -> Result<Addr, Full> {
        let row = self.alloc(slider.recipe.shape.words)?;
        slider.account.words.add(slider.recipe.shape.words);
        self.arena.at_mut::<PaneHead>(pane).holders += 1;
        Ok(row)
    }

    /// Unlinks the oldest row. Its references pass to the registers of the row that leaves.
    #[inline(always)]
    fn take_oldest(&mut self, recipe: &Recipe, pane: Addr) -> Addr {
        let row = self.arena.at::<Chain>(pane + ROWS).oldest;
        let marks = self.arena.at::<Row>(row).marks;
        let regs = &mut self.regs[(recipe.first_reg + COLUMNS_MAX) as usize..][..recipe.fed.len()];
        for (column, reg) in (0..).zip(regs) {
            *reg = Cell { word: self.arena.get(row + HEADER_WORDS + column), present: marks >> column & 1 != 0 };
        }
        // The rows of a long window have left the cache. The next but one is wanted at the next step.
        self.arena.prefetch(chain::newer(&self.arena, chain::newer(&self.arena, row)));
        chain::remove(&mut self.arena, pane + ROWS, row);
        row
    }

    #[inline(always)]
    fn write_row(&mut self, recipe: &Recipe, pane: Addr, row: Addr) {
        let mut marks = 0;
        for (column, cell) in (0..).zip(&self.regs[recipe.first_reg as usize..][..recipe.fed.len()]) {
            self.arena.set(row + HEADER_WORDS + column, cell.word);
            marks |= u32::from(cell.present) << column;
        }
        let header = self.arena.at_mut::<Row>(row);
        (header.pane, header.marks) = (pane, marks);
        chain::push(&mut self.arena, pane + ROWS, row);
        self.count_columns(recipe, recipe.first_reg, Self::retain);
    }

    #[inline(always)]
    fn count_columns(&mut self, recipe: &Recipe, first: Reg, count: fn(&mut Self, u64)) {
        if self.held != 0 {
            for (reg, _) in (first..).zip(&recipe.shape.counted).filter(|(_, counted)| **counted) {
                count(self, self.regs[reg as usize].word);
            }
        }
    }

    /// Adds the row whose columns start at a register to its group, or takes it out. Gives the group.
    #[inline(always)]
    fn apply_columns(
        &mut self,
        wiring: &Wiring,
        slider: &Slider,
        only: Addr,
        first: Reg,
        is_leaving: bool,
    ) -> Result<Addr, Full> {
        let recipe = &*slider.recipe;
        let group = match recipe.key {
            None => only,
            Some(column) => {
                let (key, groups) =
                    (self.regs[(first + column) as usize], self.rules[slider.id as usize].instance + GROUPS);
                match self.find_by_cell(groups, key) {
                    Some(group) => group,
                    None => self.add_group(wiring, slider, groups, key, recipe.shape.counted[column as usize])?,
                }
            }
        };
        let count = &mut self.arena.at_mut::<Group>(group).count;
        *count = count.saturating_add_signed(if is_leaving { -1 } else { 1 });
        for (aggregate, column, at) in &recipe.aggregates {
            let value = self.regs[(first + column) as usize];
            if !(is_leaving & aggregate.is_ever | aggregate.skips_nulls & !value.present) {
                self.change_aggregate(&slider.cx, aggregate, group + at, value, Identity::default(), is_leaving)?;
            }
        }
        Ok(group)
    }

    #[inline(never)]
    fn add_group(
        &mut self,
        wiring: &Wiring,
        slider: &Slider,
        groups: Addr,
        cell: Cell,
        counted: bool,
    ) -> Result<Addr, Full> {
        let mut key = maps::Key::default();
        key.push(cell, counted);
        self.add_entry(&slider.cx, groups, &key, super::groups::AGGREGATES + Qx::at(wiring, slider.id).plan.group_words)
    }

    /// Gives the row of a group that has lost an event, where the query has a row for each group.
    #[inline(always)]
    fn finish_leaving(
        &mut self,
        wiring: &Wiring,
        slider: &Slider,
        group: Addr,
        sink: &mut dyn Sink,
    ) -> Result<(), Full> {
        let recipe = &*slider.recipe;
        if recipe.is_per_group {
            for reg in (recipe.first_reg..).take(recipe.fed.len()) {
                self.regs[reg as usize] = self.regs[(reg + COLUMNS_MAX) as usize];
            }
            self.give_slid(slider, group, sink)?;
        }
        if self.arena.at::<Group>(group).count == 0
            && let q = Qx::at(wiring, slider.id)
            && let Some(grouping) = &q.table.select.grouping
        {
            self.drop_if_empty(q, grouping, group);
        }
        Ok(())
    }

    #[inline(always)]
    fn give_slid(&mut self, slider: &Slider, group: Addr, sink: &mut dyn Sink) -> Result<(), Full> {
        let (recipe, loans) = (&*slider.recipe, self.loans.len());
        for (reg, (aggregate, _, at)) in (recipe.first_reg + 2 * COLUMNS_MAX..).zip(&recipe.aggregates) {
            self.regs[reg as usize] = self.aggregate_value(&slider.cx, aggregate.kind, group + at);
        }
        if !self.holds(recipe.having.as_ref(), NONE)? {
            return Ok(());
        }
        for (index, cell) in recipe.cells.iter().enumerate() {
            self.row[index] = self.value(cell, NONE)?;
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
        self.repay_loans(loans);
        Ok(())
    }
}

//! Takes events to the sliders of a port that has no other rules, with no list of matches in between.

use super::groups::AGGREGATES;
use super::slider::{Slider, Sliders};
use super::windows::ROWS;
use crate::machine::feed::Sorted;
use crate::machine::{Machine, bits};
use crate::observer::Observer;
use crate::row::Sink;
use crate::simd::{self, Block};
use crate::store::chain::Chain;
use crate::wiring::Wiring;

const RECORDS_MAX: usize = u64::BITS as usize;

/// For each record of a block, its sliders if they are known.
type Found<'a> = [Option<&'a [Slider]>; RECORDS_MAX];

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
        sliders.woken(&self.regs, class).map(|woken| self.run_sliders(wiring, woken, sink)).is_some()
    }

    #[inline(always)]
    fn run_sliders(&mut self, wiring: &Wiring, woken: &[Slider], sink: &mut dyn Sink) {
        self.step += 1;
        for slider in woken {
            if !(self.any_halted && self.rules[slider.id as usize].halted) {
                self.observer.works_for(Some(slider.id));
                self.observer.started(slider.id - 1);
                if self.slide(wiring, slider, sink).is_err() {
                    self.out_of_memory(Some(slider.id));
                }
            }
        }
        self.observer.works_for(None);
    }

    /// As `feed_woken`.
    #[inline(never)]
    pub(in crate::machine) fn feed_slider_block(
        &mut self,
        sorted: Sorted<'_>,
        sliders: &Sliders,
        first: usize,
        block: Block<'_>,
        sink: &mut dyn Sink,
    ) -> Result<(), usize> {
        let (Sorted { wiring, port, .. }, mut found) = (sorted, [None; RECORDS_MAX]);
        self.find_ahead(sorted, sliders, first, &block, &mut found);
        for index in bits(block.woken) {
            let record = self.move_clock_to(sorted, first + index as usize, sink)?;
            let by_class = |class| if let Sliders::ByClass(_) = sliders { sliders.woken(&[], class) } else { None };
            if let Some(woken) = found[index as usize % RECORDS_MAX].or_else(|| block.class(index).and_then(by_class)) {
                self.load_classed(&port.loaders, record.bytes);
                self.run_sliders(wiring, woken, sink);
                self.end_input(wiring, sink);
            } else {
                self.handle_record(wiring, port, record, sink);
            }
            if self.fault.is_some() {
                return Err(first + index as usize);
            }
        }
        Ok(())
    }

    /// Among many sliders, one event's state is a chain of cache misses. Each pass here takes one link for every
    /// record, so the misses of a block overlap.
    #[inline(always)]
    fn find_ahead<'a>(
        &self,
        sorted: Sorted<'_>,
        sliders: &'a Sliders,
        first: usize,
        block: &Block<'_>,
        found: &mut Found<'a>,
    ) {
        let Sliders::ByValue { field, slots } = sliders else { return };
        let Some(field) = sorted.port.loaders.classed_field(*field) else { return };
        let mut panes = [0; RECORDS_MAX];
        for index in bits(block.woken).filter(|&index| block.class(index).is_some()) {
            found[index as usize % RECORDS_MAX] =
                Some(Sliders::find(slots, field.read(sorted.record(first + index as usize).bytes)));
        }
        for (pane, woken) in panes.iter_mut().zip(&*found) {
            if let Some([slider]) = woken {
                let state = &self.rules[slider.id as usize];
                *pane = state.pane;
                let group = [state.group + AGGREGATES - 1, state.group + slider.recipe.group_words - 1];
                [state.pane + ROWS, group[0], group[1]].into_iter().for_each(|word| self.arena.prefetch(word));
                simd::prefetch(std::ptr::from_ref(&slider.account.rows).cast());
            }
        }
        for pane in panes {
            // The pane of a slider that has stopped is gone, but its words can still be read.
            let Chain { oldest, newest, .. } = *self.arena.at(pane + ROWS);
            [oldest, oldest.wrapping_add(3), newest].into_iter().for_each(|word| self.arena.prefetch(word));
        }
    }
}

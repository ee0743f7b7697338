//! Finds the conditions that the event in the registers passes.

use super::{Machine, bits};
use crate::observer::Observer;
use crate::port::Port;
use crate::store::Full;
use crate::store::arena::NONE;
use crate::tables::{Index, NO_LIST, Network};
use crate::word;

impl<O: Observer> Machine<O> {
    /// The event's class, going by the atoms alone.
    #[inline(always)]
    pub(crate) fn classify(&self, port: &Port) -> u32 {
        let mut class = port.all_classes;
        for atom in &port.atoms {
            class &= if atom.holds(self.regs[atom.field as usize]) { !0 } else { !atom.needed_by };
        }
        class
    }

    #[inline(always)]
    pub(super) fn passes(&mut self, network: &Network, condition: u32, class: u32) -> Result<bool, Full> {
        if condition < network.classed {
            Ok(class >> condition & 1 != 0)
        } else {
            self.passes_in_full(network, condition)
        }
    }

    #[inline(never)]
    fn passes_in_full(&mut self, network: &Network, condition: u32) -> Result<bool, Full> {
        let condition = &network.conditions[condition as usize];
        let atoms_hold = condition.atoms.iter().all(|&atom| {
            let atom = &network.atoms[atom as usize];
            atom.holds(self.regs[atom.field as usize])
        });
        Ok(atoms_hold && self.holds(condition.test.as_ref(), NONE)?)
    }

    /// Runs the tests that aren't atoms, and lists the conditions with no class bit that the event passes.
    pub(super) fn finish_classifying(&mut self, port: &Port, mut class: u32) -> u32 {
        let network = &port.network;
        for condition in bits(class & port.with_tests) {
            let holds = self.holds(network.conditions[condition as usize].test.as_ref(), NONE);
            class &= !(u32::from(!self.or_report(holds)) << condition);
        }
        self.passed.clear();
        for index in &network.indexes {
            let mut list = self.first_list(index);
            while let Some(found) = index.chain.get(list as usize) {
                self.note_passed(network, &found.conditions);
                list = found.next;
            }
        }
        self.note_passed(network, &network.unindexed);
        class
    }

    fn first_list(&self, index: &Index) -> u32 {
        let cell = self.regs[index.field as usize];
        let rank = if index.double { word::double_rank(cell.word) } else { cell.word as i64 };
        if cell.present { index.lists[index.starts.partition_point(|&start| start <= rank) - 1] } else { NO_LIST }
    }

    #[inline(always)]
    fn note_passed(&mut self, network: &Network, conditions: &[u32]) {
        for &condition in conditions {
            let passes = self.passes_in_full(network, condition);
            if self.or_report(passes) {
                self.passed.push(condition);
            }
        }
    }

    /// Shared work that runs out of memory is no one rule's fault.
    #[inline(always)]
    pub(super) fn or_report<T: Default>(&mut self, result: Result<T, Full>) -> T {
        result.unwrap_or_else(|Full| {
            self.out_of_memory(None);
            T::default()
        })
    }
}

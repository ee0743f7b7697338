//! The aggregate that knows which events a group's rows were made from.
//!
//! Its first word is a tree of their serials, where rows can leave. Its second is the bundle of them all, which is
//! made only when a row needs it, and kept until they change. Where none leaves, that bundle is all the state.

use super::aggregates::Identity;
use super::picks::{IN_TREE, Item};
use crate::machine::causes::Bundler;
use crate::machine::{Cell, Cx, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::store::tree;
use crate::tables::Aggregate;

pub const MEMBERS_WORDS: u32 = 2;
const BUNDLE: u32 = 1;

impl<O: Observer> Machine<O> {
    pub(super) fn change_members(
        &mut self,
        cx: &Cx,
        aggregate: &Aggregate,
        at: Addr,
        is_leaving: bool,
    ) -> Result<(), Full> {
        let mut bundle = if aggregate.is_ever { self.arena.get(at + BUNDLE) } else { 0 };
        for argument in &aggregate.arguments {
            let cell = self.value(&argument.value, NONE)?;
            if let (true, Some(lineage)) = (aggregate.is_ever, &mut self.lineage) {
                let mut bundler = Bundler::default();
                [bundle, cell.word].into_iter().for_each(|serial| bundler.add(&mut lineage.history, serial));
                bundle = self.close_bundle(bundler);
            } else if cell.present {
                self.change_item(cx, aggregate, at, Item::new([cell; 2]), Identity::default(), is_leaving)?;
            }
        }
        self.arena.set(at + BUNDLE, bundle);
        Ok(())
    }

    /// With `NONE`, there is no group.
    pub(super) fn load_members(&self, at: Addr) -> Cell {
        self.lineage.iter().for_each(|lineage| lineage.loaded_group.set(at));
        Cell::NULL
    }

    pub(super) fn unload_members(&mut self, at: Addr) {
        if self.lineage.as_ref().is_some_and(|lineage| lineage.loaded_group.get() == at) {
            self.load_members(NONE);
        }
    }

    pub(in crate::machine) fn bundle_group(&mut self) -> u64 {
        let Some(lineage) = self.lineage.as_mut().filter(|lineage| lineage.loaded_group.get() != NONE) else {
            return 0;
        };
        let (at, mut bundler) = (lineage.loaded_group.get(), Bundler::default());
        if self.arena.get(at + BUNDLE) == 0 {
            for node in tree::members(&self.arena, at) {
                bundler.add(&mut lineage.history, self.arena.at::<Item>(node + IN_TREE).cells()[0].word);
            }
            let bundle = self.close_bundle(bundler);
            self.arena.set(at + BUNDLE, bundle);
        }
        self.arena.get(at + BUNDLE)
    }
}

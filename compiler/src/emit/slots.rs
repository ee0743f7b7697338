//! Gives a slot to each value that a rule reads from a tag, when it is first read. So only what is read gets kept.

use std::collections::BTreeMap;

use followby_kernel::tables::{Capture, ENV_HEADER_WORDS, EnvShape, Gather, GatherFrom, is_presence_word};

use super::Emitter;
use crate::rule::Bound;
use crate::term::{LONG, TagId, Term, Terms};

/// Lays out an environment.
#[derive(Default)]
pub struct EnvBuilder {
    slots: u32,
    counted: Vec<u32>,
}

impl EnvBuilder {
    pub fn add(&mut self, counted: bool) -> u32 {
        self.slots += 1 + u32::from(is_presence_word(self.words()));
        let slot = self.words() - 1;
        self.counted.extend(counted.then_some(slot));
        slot
    }

    pub fn words(&self) -> u32 {
        ENV_HEADER_WORDS + self.slots
    }

    pub fn shape(&self) -> EnvShape {
        EnvShape { words: self.words(), counted: self.counted.clone() }
    }
}

#[derive(Default)]
struct TagSlots {
    values: BTreeMap<Term, u32>,
    /// By the depth of repeats.
    lists: BTreeMap<u32, u32>,
    item: EnvBuilder,
    item_values: BTreeMap<Term, u32>,
}

#[derive(Default)]
pub struct Slots {
    pub env: EnvBuilder,
    tags: BTreeMap<TagId, TagSlots>,
}

/// What a repeat reads to learn whether a round bound the tag. Nothing else reads it, so the repeat may clear it.
fn marker(terms: &mut Terms) -> Term {
    terms.whole(-1, LONG)
}

impl Slots {
    pub fn value(&mut self, tag: TagId, value: Term, terms: &Terms) -> u32 {
        *self.tags.entry(tag).or_default().values.entry(value).or_insert_with(|| self.env.add(terms.is_counted(value)))
    }

    pub fn list(&mut self, tag: TagId, depth: u32) -> u32 {
        *self.tags.entry(tag).or_default().lists.entry(depth).or_insert_with(|| self.env.add(true))
    }

    /// The slot within an element of the tag's lists.
    pub fn item(&mut self, tag: TagId, value: Term, terms: &Terms) -> u32 {
        let slots = self.tags.entry(tag).or_default();
        *slots.item_values.entry(value).or_insert_with(|| slots.item.add(terms.is_counted(value)))
    }

    /// Adds the slots that the lists are filled from. It comes after all that reads a list, and before the rest.
    pub fn complete_lists(&mut self, terms: &mut Terms) {
        let listed = self
            .tags
            .iter()
            .filter_map(|(&tag, slots)| Some((tag, *slots.lists.keys().last()?, slots.item_values.clone())));
        for (tag, deepest, item_values) in listed.collect::<Vec<_>>() {
            (1..deepest).for_each(|depth| _ = self.list(tag, depth));
            // By slot, since the order of terms depends on the rules before this one.
            let by_slot: BTreeMap<u32, Term> = item_values.into_iter().map(|(value, slot)| (slot, value)).collect();
            by_slot.into_values().chain([marker(terms)]).for_each(|value| _ = self.value(tag, value, terms));
        }
    }

    /// The slots that hold these tags.
    pub fn of(&self, binds: &[Bound]) -> Vec<u32> {
        let known = binds.iter().filter_map(|(tag, depth)| Some((self.tags.get(tag)?, *depth)));
        known
            .flat_map(|(slots, depth)| slots.values.values().filter(move |_| depth == 0).chain(slots.lists.get(&depth)))
            .copied()
            .collect()
    }

    /// How a repeat collects a tag that its rounds bind at this depth, if anything reads the list.
    pub fn gather(&self, (tag, depth): Bound, terms: &mut Terms) -> Option<Gather> {
        let slots = self.tags.get(&tag)?;
        let list = *slots.lists.get(&(depth + 1))?;
        let from = if depth == 0 {
            let pairs =
                slots.item_values.iter().map(|(value, &item_slot)| Some([*slots.values.get(value)?, item_slot]));
            GatherFrom::Event { marker: *slots.values.get(&marker(terms))?, slots: pairs.collect::<Option<_>>()? }
        } else {
            GatherFrom::List(*slots.lists.get(&depth)?)
        };
        Some(Gather { list, item: slots.item.shape(), from })
    }
}

impl Emitter<'_> {
    /// What binding the tag keeps of the event.
    pub(super) fn captures(&mut self, tag: Option<TagId>) -> Vec<Capture> {
        let Some((tag, values)) = tag.and_then(|tag| Some((tag, self.slots.tags.get(&tag)?.values.clone()))) else {
            return Vec::new();
        };
        let event_type = Some(self.rule.tags[tag as usize].event_type);
        let capture = |(value, slot)| Capture {
            slot,
            value: self.operand(value, event_type),
            counted: self.terms.is_counted(value),
        };
        let mut values = Vec::from_iter(values);
        values.sort_unstable_by_key(|&(_, slot)| slot);
        values.into_iter().map(capture).collect()
    }
}

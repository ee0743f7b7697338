//! The aggregates that pick among their values: extremes, first and last, and the median.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::aggregates::Identity;
use crate::machine::{Cell, Cx, Machine};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, Arena, NONE, words_in};
use crate::store::chain::{self, Chain};
use crate::store::tree;
use crate::tables::{Aggregate, AggregateKind, Comparison, Pick};
use crate::word;

/// A value, and the key that it is picked by.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Item {
    words: [u64; 2],
    present: [u8; 2],
    spare: u16,
    /// In a queue, how many of them came in a row.
    pub count: u32,
}

const ITEM_WORDS: u32 = words_in::<Item>();
pub const BEST_WORDS: u32 = ITEM_WORDS;
/// In a queue, an item follows its link. In a tree it follows its node, and then comes its identity if it has one.
pub const IN_QUEUE: u32 = 1;
pub const IN_TREE: u32 = words_in::<tree::Node>();
pub const QUEUED_WORDS: u32 = IN_QUEUE + ITEM_WORDS;

impl Item {
    #[inline(always)]
    pub fn new([value, key]: [Cell; 2]) -> Self {
        Self { words: [value.word, key.word], present: [value.present.into(), key.present.into()], spare: 0, count: 1 }
    }

    #[inline(always)]
    pub fn cells(&self) -> [Cell; 2] {
        [0, 1].map(|part| Cell { word: self.words[part], present: self.present[part] != 0 })
    }
}

impl Pick {
    /// Greater where the first key is the better. With no order, neither is.
    #[inline(always)]
    fn prefers(self, arena: &Arena, a: Cell, b: Cell) -> Ordering {
        let ordering = self.order.map_or(Ordering::Equal, |order| order.of(arena, a, b));
        if self.from_end { ordering } else { ordering.reverse() }
    }
}

impl Aggregate {
    /// Whether its values, and its keys, are text.
    #[inline(always)]
    pub(super) fn counted(&self) -> [bool; 2] {
        [self.arguments.first(), self.arguments.last()]
            .map(|argument| argument.is_some_and(|argument| argument.counted))
    }

    fn ranking(&self) -> Pick {
        match self.kind {
            AggregateKind::Ranked(pick, _) => pick,
            _ => Pick { order: Some(Comparison::Double), from_end: false, tells_rows_apart: false },
        }
    }

    fn ranked_words(&self) -> u32 {
        IN_TREE + ITEM_WORDS + 2 * u32::from(self.ranking().tells_rows_apart)
    }

    pub(super) fn identity_in(&self, arena: &Arena, node: Addr) -> [u64; 2] {
        if self.ranking().tells_rows_apart { *arena.at(node + IN_TREE + ITEM_WORDS) } else { [0; 2] }
    }

    /// A tree has the best first.
    fn place(&self, arena: &Arena, item: &Item, identity: [u64; 2], node: Addr) -> Ordering {
        let (pick, other) = (self.ranking(), arena.at::<Item>(node + IN_TREE));
        let by_arrival =
            if pick.tells_rows_apart { identity.cmp(&self.identity_in(arena, node)) } else { Ordering::Equal };
        let by_arrival = if pick.order.is_none() && pick.from_end { by_arrival.reverse() } else { by_arrival };
        pick.prefers(arena, other.cells()[1], item.cells()[1]).then(by_arrival)
    }
}

/// Whether it is the `min` or `max` of a number.
#[inline(always)]
pub fn is_plain_extreme(aggregate: &Aggregate, pick: Pick) -> bool {
    aggregate.skips_nulls && pick.order.is_some() && matches!(&aggregate.arguments[..], [only] if !only.counted)
}

impl<O: Observer> Machine<O> {
    #[inline(always)]
    fn item(&mut self, aggregate: &Aggregate, value: Cell) -> Result<Item, Full> {
        match &aggregate.arguments[..] {
            [_, key] => Ok(Item::new([value, self.value(&key.value, NONE)?])),
            _ => Ok(Item::new([value; 2])),
        }
    }

    #[inline(always)]
    fn count_item(&mut self, aggregate: &Aggregate, at: Addr, count: fn(&mut Self, u64)) {
        if self.held != 0 {
            let words = self.arena.at::<Item>(at).words;
            words
                .into_iter()
                .zip(aggregate.counted())
                .filter(|&(_, counted)| counted)
                .for_each(|(word, _)| count(self, word));
        }
    }

    #[inline(always)]
    pub(super) fn put_item(&mut self, aggregate: &Aggregate, at: Addr, item: Item) {
        *self.arena.at_mut(at) = item;
        self.count_item(aggregate, at, Self::retain);
    }

    pub(super) fn change_best(
        &mut self,
        aggregate: &Aggregate,
        pick: Pick,
        at: Addr,
        value: Cell,
        is_leaving: bool,
    ) -> Result<(), Full> {
        let (item, was_empty) = (self.item(aggregate, value)?, self.arena.get(at) == 0);
        let is_better = match pick.order {
            Some(_) => pick.prefers(&self.arena, item.cells()[1], self.arena.at::<Item>(at + 1).cells()[1]).is_gt(),
            None => pick.from_end,
        };
        let next = match self.recount(at, is_leaving) {
            false => Item::zeroed(),
            true if !is_leaving && (was_empty || is_better) => item,
            true => return Ok(()),
        };
        // The new item's text is also held by its row, so it outlives this.
        self.count_item(aggregate, at + 1, Self::release);
        self.put_item(aggregate, at + 1, next);
        Ok(())
    }

    /// As `change_queue`, for a plain extreme.
    #[inline(always)]
    pub(super) fn change_extreme(
        &mut self,
        cx: &Cx,
        pick: Pick,
        at: Addr,
        word: u64,
        is_leaving: bool,
    ) -> Result<(), Full> {
        let (is_double, flip) = (pick.order == Some(Comparison::Double), i64::from(pick.from_end) - 1);
        let merit = |word: u64| flip ^ if is_double { word::double_rank(word) } else { word as i64 };
        loop {
            let Chain { oldest, newest, len } = *self.arena.at(at);
            let node = if is_leaving { oldest } else { newest };
            let item = self.arena.at_mut::<Item>(node + IN_QUEUE);
            if len > 0 && item.words[0] == word && (is_leaving || item.count < u32::MAX) {
                item.count = if is_leaving { item.count - 1 } else { item.count + 1 };
                if item.count > 0 {
                    return Ok(());
                }
            } else if is_leaving {
                return Ok(());
            } else if len == 0 || merit(word) <= merit(item.words[0]) {
                break;
            }
            chain::remove(&mut self.arena, at, node);
            self.free_for(cx, node, QUEUED_WORDS);
            if is_leaving {
                return Ok(());
            }
        }
        let node = self.alloc_for(cx, QUEUED_WORDS)?;
        *self.arena.at_mut(node + IN_QUEUE) = Item::new([Cell::of(word); 2]);
        chain::push(&mut self.arena, at, node);
        Ok(())
    }

    /// The queue has the values that may yet be picked, the present pick first.
    pub(super) fn change_queue(
        &mut self,
        cx: &Cx,
        aggregate: &Aggregate,
        pick: Pick,
        at: Addr,
        value: Cell,
        is_leaving: bool,
    ) -> Result<(), Full> {
        let item = self.item(aggregate, value)?;
        let is_same = |other: &Item| (other.words, other.present) == (item.words, item.present);
        if is_leaving {
            let oldest = self.arena.at::<Chain>(at).oldest;
            let front = self.arena.at_mut::<Item>(oldest + IN_QUEUE);
            if oldest != NONE && is_same(front) {
                front.count -= 1;
                if front.count == 0 {
                    self.dequeue(cx, aggregate, at, oldest);
                }
            }
            return Ok(());
        }
        while let newest @ 1.. = self.arena.at::<Chain>(at).newest {
            let back = *self.arena.at::<Item>(newest + IN_QUEUE);
            if is_same(&back) && back.count < u32::MAX {
                self.arena.at_mut::<Item>(newest + IN_QUEUE).count += 1;
                return Ok(());
            }
            if pick.prefers(&self.arena, item.cells()[1], back.cells()[1]).is_le() {
                break;
            }
            self.dequeue(cx, aggregate, at, newest);
        }
        self.enqueue_item(cx, aggregate, at, item)
    }

    #[inline(always)]
    pub(super) fn enqueue_item(&mut self, cx: &Cx, aggregate: &Aggregate, at: Addr, item: Item) -> Result<(), Full> {
        let node = self.alloc_for(cx, QUEUED_WORDS)?;
        self.put_item(aggregate, node + IN_QUEUE, item);
        chain::push(&mut self.arena, at, node);
        Ok(())
    }

    #[inline(always)]
    fn dequeue(&mut self, cx: &Cx, aggregate: &Aggregate, at: Addr, node: Addr) {
        chain::remove(&mut self.arena, at, node);
        self.count_item(aggregate, node + IN_QUEUE, Self::release);
        self.free_for(cx, node, QUEUED_WORDS);
    }

    #[inline(always)]
    pub(super) fn queue_value(&self, at: Addr) -> Cell {
        match self.arena.at::<Chain>(at).oldest {
            NONE => Cell::NULL,
            front => self.arena.at::<Item>(front + IN_QUEUE).cells()[0],
        }
    }

    pub(super) fn change_ranked(
        &mut self,
        cx: &Cx,
        aggregate: &Aggregate,
        at: Addr,
        value: Cell,
        identity: Identity,
        is_leaving: bool,
    ) -> Result<(), Full> {
        let item = self.item(aggregate, value)?;
        self.change_item(cx, aggregate, at, item, identity, is_leaving)
    }

    pub(super) fn change_item(
        &mut self,
        cx: &Cx,
        aggregate: &Aggregate,
        at: Addr,
        item: Item,
        identity: Identity,
        is_leaving: bool,
    ) -> Result<(), Full> {
        let identity = [identity.latest, identity.hash];
        if !is_leaving {
            return self.rank_item(cx, aggregate, at, item, identity);
        }
        let place = |node| aggregate.place(&self.arena, &item, identity, node);
        if let Some(node) =
            tree::first_where(&self.arena, at, |node| place(node).is_le()).filter(|&node| place(node).is_eq())
        {
            self.unrank(cx, aggregate, at, node);
        }
        Ok(())
    }

    pub(super) fn rank_item(
        &mut self,
        cx: &Cx,
        aggregate: &Aggregate,
        at: Addr,
        item: Item,
        identity: [u64; 2],
    ) -> Result<(), Full> {
        let node = self.alloc_for(cx, aggregate.ranked_words())?;
        self.put_item(aggregate, node + IN_TREE, item);
        if aggregate.ranking().tells_rows_apart {
            *self.arena.at_mut(node + IN_TREE + ITEM_WORDS) = identity;
        }
        tree::insert(&mut self.arena, at, node, |arena, other| aggregate.place(arena, &item, identity, other).is_ge());
        Ok(())
    }

    fn unrank(&mut self, cx: &Cx, aggregate: &Aggregate, at: Addr, node: Addr) {
        tree::remove(&mut self.arena, at, node);
        self.count_item(aggregate, node + IN_TREE, Self::release);
        self.free_for(cx, node, aggregate.ranked_words());
    }

    pub(super) fn picked_value(&self, kind: AggregateKind, at: Addr) -> Cell {
        let value = |node: Addr| self.arena.at::<Item>(node + IN_TREE).cells()[0];
        let nth = |index| tree::nth(&self.arena, at, index, false).map(value);
        let number = |cell: Cell| f64::from_bits(cell.word);
        let double = |value: f64| Cell::of(word::from_double(value));
        match kind {
            AggregateKind::Best(_) => self.arena.at::<Item>(at + 1).cells()[0],
            AggregateKind::Ranked(_, index) => nth(index).unwrap_or(Cell::NULL),
            _ if tree::len(&self.arena, at) == 0 => Cell::NULL,
            AggregateKind::Median => {
                let len = tree::len(&self.arena, at);
                let [low, high] = [(len - 1) / 2, len / 2].map(|index| nth(index).map_or(f64::NAN, number));
                double(low.midpoint(high))
            }
            _ => {
                let (values, len) =
                    (|| tree::members(&self.arena, at).map(value).map(number), f64::from(tree::len(&self.arena, at)));
                let mean = values().sum::<f64>() / len;
                double(values().map(|value| (value - mean).abs()).sum::<f64>() / len)
            }
        }
    }

    pub(super) fn clear_picks(&mut self, cx: &Cx, aggregate: &Aggregate, at: Addr) {
        match aggregate.kind {
            AggregateKind::Best(_) => self.count_item(aggregate, at + 1, Self::release),
            AggregateKind::Queue(_) => {
                while let node @ 1.. = self.arena.at::<Chain>(at).oldest {
                    self.dequeue(cx, aggregate, at, node);
                }
            }
            AggregateKind::Ranked(..)
            | AggregateKind::Median
            | AggregateKind::MeanDeviation
            | AggregateKind::Members => {
                self.unload_members(at);
                while let node @ 1.. = tree::root(&self.arena, at) {
                    self.unrank(cx, aggregate, at, node);
                }
            }
            _ => {}
        }
    }
}

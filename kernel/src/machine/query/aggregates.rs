//! Aggregates. Each has some words of a group, which start as zeros. They take values, and know nothing of rows.

use super::maps::{self, Key};
use super::picks::is_plain_extreme;
use super::plan::CHAIN_WORDS;
use crate::limits::ARGUMENTS_MAX;
use crate::machine::{Cell, Cx, Machine};
use crate::observer::Observer;
use crate::row::Value;
use crate::store::Full;
use crate::store::arena::{Addr, NONE, words_in};
use crate::store::exact::{self, Sum, WIDE_WORDS, Wide};
use crate::tables::{Aggregate, AggregateKind};
use crate::word;

const SUM_WORDS: u32 = words_in::<Sum>();

/// What tells a tuple from all others, and orders tuples by their arrival.
#[derive(Clone, Copy, Default)]
pub struct Identity {
    pub latest: u64,
    pub hash: u64,
}

impl Identity {
    /// With one more row. Among tuples that share their latest row, the hash follows the order of the others.
    pub fn and(self, serial: u64) -> Self {
        Self { latest: self.latest.max(serial), hash: self.hash.wrapping_mul(0x1_0000_01B3).wrapping_add(serial) }
    }
}

impl AggregateKind {
    /// Most start with the count of their values.
    #[inline(always)]
    pub(super) fn words(self) -> u32 {
        match self {
            Self::Count | Self::Ranked(..) | Self::Median | Self::MeanDeviation => 1,
            Self::Sum => 2,
            Self::Members => super::members::MEMBERS_WORDS,
            Self::SumDouble | Self::Mean => 1 + SUM_WORDS,
            Self::Variance { .. } => 1 + 2 * SUM_WORDS,
            Self::Best(_) => 1 + super::picks::BEST_WORDS,
            Self::Queue(_) => CHAIN_WORDS,
            Self::User { words, .. } => words,
        }
    }

    /// Where it has its sums of doubles.
    pub(super) fn sums(self, at: Addr) -> impl Iterator<Item = Addr> {
        let count = match self {
            Self::SumDouble | Self::Mean => 1,
            Self::Variance { .. } => 2,
            _ => 0,
        };
        (0..count).map(move |sum| at + 1 + sum * SUM_WORDS)
    }
}

impl Aggregate {
    /// One that is distinct ends with a map from each value to its count.
    #[inline(always)]
    pub(super) fn words(&self) -> u32 {
        self.kind.words() + u32::from(self.distinct) * CHAIN_WORDS
    }
}

pub fn words_of(aggregates: &[Aggregate]) -> u32 {
    aggregates.iter().map(Aggregate::words).sum()
}

impl<O: Observer> Machine<O> {
    /// Adds the loaded rows to some aggregates, or takes them out.
    #[inline(always)]
    pub(super) fn aggregate(
        &mut self,
        cx: &Cx,
        aggregates: &[Aggregate],
        mut at: Addr,
        identity: Identity,
        is_leaving: bool,
    ) -> Result<(), Full> {
        for aggregate in aggregates {
            let own = at;
            at += aggregate.words();
            if is_leaving & aggregate.is_ever || !self.holds(aggregate.filter.as_ref(), NONE)? {
                continue;
            }
            let value = match aggregate.arguments.first() {
                Some(argument) => self.value(&argument.value, NONE)?,
                None => Cell::of(0),
            };
            if aggregate.skips_nulls & !value.present
                || aggregate.distinct && !self.count_distinct(cx, aggregate, own, value, is_leaving)?
            {
                continue;
            }
            self.change_aggregate(cx, (aggregate, aggregate.kind), own, value, identity, is_leaving)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn change_aggregate(
        &mut self,
        cx: &Cx,
        (aggregate, kind): (&Aggregate, AggregateKind),
        at: Addr,
        value: Cell,
        identity: Identity,
        is_leaving: bool,
    ) -> Result<(), Full> {
        match kind {
            AggregateKind::Count => _ = self.recount(at, is_leaving),
            AggregateKind::Sum => {
                let change = if is_leaving { value.word.wrapping_neg() } else { value.word };
                let sum = if self.recount(at, is_leaving) { self.arena.get(at + 1).wrapping_add(change) } else { 0 };
                self.arena.set(at + 1, sum);
            }
            AggregateKind::SumDouble | AggregateKind::Mean => match self.recount(at, is_leaving) {
                true => self.add_exactly(cx, at + 1, f64::from_bits(value.word), is_leaving)?,
                false => self.clear_sums(cx, aggregate.kind, at),
            },
            AggregateKind::Queue(pick) if is_plain_extreme(aggregate, pick) => {
                self.change_extreme(cx, pick, at, value.word, is_leaving)?
            }
            _ => self.aggregate_rare(cx, aggregate, at, value, identity, is_leaving)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn aggregate_rare(
        &mut self,
        cx: &Cx,
        aggregate: &Aggregate,
        at: Addr,
        value: Cell,
        identity: Identity,
        is_leaving: bool,
    ) -> Result<(), Full> {
        match aggregate.kind {
            AggregateKind::Variance { .. } if !self.recount(at, is_leaving) => self.clear_sums(cx, aggregate.kind, at),
            AggregateKind::Variance { .. } => {
                let value = f64::from_bits(value.word);
                self.add_exactly(cx, at + 1, value, is_leaving)?;
                exact::two_product(value, value)
                    .into_iter()
                    .try_for_each(|part| self.add_exactly(cx, at + 1 + SUM_WORDS, part, is_leaving))?;
            }
            AggregateKind::Queue(pick) => self.change_queue(cx, aggregate, pick, at, value, is_leaving)?,
            AggregateKind::Best(pick) => self.change_best(aggregate, pick, at, value, is_leaving)?,
            AggregateKind::User { function, words } => {
                self.change_user(cx, aggregate, [function, words], at, is_leaving)?
            }
            AggregateKind::Members => self.change_members(cx, aggregate, at, is_leaving)?,
            _ => self.change_ranked(cx, aggregate, at, value, identity, is_leaving)?,
        }
        Ok(())
    }

    /// Says whether any value is left. Taking one from none, as an outer join can, leaves none.
    #[inline(always)]
    pub(super) fn recount(&mut self, at: Addr, is_leaving: bool) -> bool {
        let count = self.arena.get(at).saturating_add_signed(if is_leaving { -1 } else { 1 });
        self.arena.set(at, count);
        count > 0
    }

    /// Says whether this is the first of its value to enter, or the last to leave.
    #[inline(never)]
    fn count_distinct(
        &mut self,
        cx: &Cx,
        aggregate: &Aggregate,
        at: Addr,
        value: Cell,
        is_leaving: bool,
    ) -> Result<bool, Full> {
        let mut key = Key::default();
        key.push(value, aggregate.arguments.first().is_some_and(|argument| argument.counted));
        let entry = self.entry(cx, at + aggregate.kind.words(), &key, 1)?;
        let before = self.arena.get(entry);
        if !self.recount(entry, is_leaving) {
            self.remove_entry(cx, entry);
        }
        Ok(before == u64::from(is_leaving))
    }

    #[inline(always)]
    fn add_exactly(&mut self, cx: &Cx, at: Addr, value: f64, is_leaving: bool) -> Result<(), Full> {
        let fits = self.arena.at_mut::<Sum>(at).add(if is_leaving { -value } else { value });
        if fits { Ok(()) } else { self.add_awkwardly(cx, at, value, is_leaving) }
    }

    #[inline(never)]
    pub(super) fn add_awkwardly(&mut self, cx: &Cx, at: Addr, value: f64, is_leaving: bool) -> Result<(), Full> {
        let left = self.arena.at_mut::<Sum>(at).add_awkward(value, is_leaving);
        if left != 0.0 {
            let wide = self.wide_of(cx, at)?;
            exact::add_wide(self.arena.slice_mut(wide, WIDE_WORDS), left);
        }
        Ok(())
    }

    pub(super) fn wide_of(&mut self, cx: &Cx, at: Addr) -> Result<Addr, Full> {
        if self.arena.at::<Sum>(at).wide == NONE {
            let wide = self.alloc_for(cx, WIDE_WORDS)?;
            self.arena.clear(wide, WIDE_WORDS);
            self.arena.at_mut::<Sum>(at).wide = wide;
        }
        Ok(self.arena.at::<Sum>(at).wide)
    }

    #[inline(never)]
    fn sum_in_parts(&self, at: Addr) -> [f64; 2] {
        let sum = self.arena.at::<Sum>(at);
        sum.value((sum.wide != NONE).then(|| Wide::try_from(self.arena.slice(sum.wide, WIDE_WORDS)).ok()).flatten())
    }

    #[inline(always)]
    fn sum(&self, at: Addr) -> f64 {
        let sum = self.arena.at::<Sum>(at);
        if sum.is_plain() { sum.high + sum.low } else { self.sum_in_parts(at)[0] }
    }

    #[inline(never)]
    fn clear_sums(&mut self, cx: &Cx, kind: AggregateKind, at: Addr) {
        for sum in kind.sums(at) {
            if let wide @ 1.. = self.arena.at::<Sum>(sum).wide {
                self.free_for(cx, wide, WIDE_WORDS);
            }
            self.arena.clear(sum, SUM_WORDS);
        }
    }

    fn change_user(
        &mut self,
        cx: &Cx,
        aggregate: &Aggregate,
        [function, words]: [u32; 2],
        at: Addr,
        is_leaving: bool,
    ) -> Result<(), Full> {
        let function = &cx.program.tables().library.functions[function as usize];
        let Some(code) = function.aggregate() else { return Ok(()) };
        let mut cells = [Cell::NULL; ARGUMENTS_MAX];
        for (cell, argument) in cells.iter_mut().zip(&aggregate.arguments) {
            *cell = self.value(&argument.value, NONE)?;
        }
        // The arguments borrow the arena, so the function works on a copy of its state.
        let mut state = [0; crate::limits::AGGREGATE_BYTES_MAX / 8];
        let state = &mut state[..words as usize];
        state.copy_from_slice(self.arena.slice(at, words));
        let (mut values, types) = ([Value::Null; ARGUMENTS_MAX], &function.signature.parameters);
        for ((value, cell), &ty) in values.iter_mut().zip(cells).zip(types) {
            *value = Value::plain(&self.arena, cell, ty);
        }
        (if is_leaving { code.leave } else { code.enter })(state, &values[..types.len()]);
        self.arena.slice_mut(at, words).copy_from_slice(state);
        Ok(())
    }

    /// Puts the values of some aggregates in their registers. With no group, they are those of no rows.
    #[inline(always)]
    pub(super) fn load_aggregates(&mut self, cx: &Cx, aggregates: &[Aggregate], mut at: Addr) {
        if at == NONE {
            return self.load_empty_aggregates(cx, aggregates);
        }
        for aggregate in aggregates {
            let cell = self.aggregate_value(cx, aggregate.kind, at);
            self.set_register(aggregate.result, cell);
            at += aggregate.words();
        }
    }

    #[inline(always)]
    pub(super) fn aggregate_value(&self, cx: &Cx, kind: AggregateKind, at: Addr) -> Cell {
        let count = self.arena.get(at);
        match kind {
            AggregateKind::Count => Cell::of(count),
            AggregateKind::Sum => Cell::new(self.arena.get(at + 1), count > 0),
            AggregateKind::SumDouble => Cell::new(word::from_double(self.sum(at + 1)), count > 0),
            AggregateKind::Mean => Cell::new(word::from_double(self.sum(at + 1) / count as f64), count > 0),
            AggregateKind::Queue(_) => self.queue_value(at),
            kind => self.rare_value(cx, kind, at),
        }
    }

    #[inline(never)]
    fn load_empty_aggregates(&mut self, cx: &Cx, aggregates: &[Aggregate]) {
        for aggregate in aggregates {
            let cell = match aggregate.kind {
                AggregateKind::Count => Cell::of(0),
                AggregateKind::Members => self.load_members(NONE),
                AggregateKind::User { function, words } => {
                    user_value(cx, function, &[0; crate::limits::AGGREGATE_BYTES_MAX / 8][..words as usize])
                }
                _ => Cell::NULL,
            };
            self.set_register(aggregate.result, cell);
        }
    }

    #[inline(never)]
    fn rare_value(&self, cx: &Cx, kind: AggregateKind, at: Addr) -> Cell {
        match kind {
            AggregateKind::Variance { of_sample } => {
                let (count, [sum, squares]) =
                    (self.arena.get(at), [at + 1, at + 1 + SUM_WORDS].map(|at| self.sum_in_parts(at)));
                Cell::new(
                    word::from_double(exact::variance(count, sum, squares, of_sample)),
                    count > u64::from(of_sample),
                )
            }
            AggregateKind::User { function, words } => user_value(cx, function, self.arena.slice(at, words)),
            AggregateKind::Members => self.load_members(at),
            kind => self.picked_value(kind, at),
        }
    }

    /// Frees all that some aggregates hold, and makes them those of no rows.
    pub(super) fn clear_aggregates(&mut self, cx: &Cx, aggregates: &[Aggregate], mut at: Addr) {
        for aggregate in aggregates {
            self.clear_sums(cx, aggregate.kind, at);
            self.clear_picks(cx, aggregate, at);
            while aggregate.distinct
                && let Some(entry) = maps::oldest(&self.arena, at + aggregate.kind.words())
            {
                self.remove_entry(cx, entry);
            }
            self.arena.clear(at, aggregate.words());
            at += aggregate.words();
        }
    }
}

fn user_value(cx: &Cx, function: u32, state: &[u64]) -> Cell {
    let code = cx.program.tables().library.functions[function as usize].aggregate();
    code.and_then(|code| (code.value)(state)).map_or(Cell::NULL, Cell::of)
}

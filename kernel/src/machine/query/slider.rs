//! Sliders: the commonest queries, laid out flat. One has a stream, a length or time window, and aggregates of its
//! columns by at most one key. It keeps the same state as any query, so either routine may take any step.
//!
//! A slider's code reads registers that all sliders share. So statements that differ only in their filters have one
//! recipe between them, which stays in the cache.

use std::collections::HashMap;
use std::sync::Arc;

use super::groups::AGGREGATES;
use super::maps::ENTRY_WORDS;
use super::rows::RowShape;
use crate::account::Account;
use crate::machine::{Cell, Cx};
use crate::store::keys::mix;
use crate::tables::{
    Aggregate, AggregateKind, Body, Condition, Effect, FIRST_GLOBAL, Global, Grouping, Input, Load, Network, Op,
    OpKind, Operand, Query, Reg, Select, Store, Tables, Typed, Window,
};
use crate::wiring::Wiring;

pub(super) const COLUMNS_MAX: u32 = 8;
const AGGREGATES_MAX: u32 = 8;
/// They follow the program's: the columns of the row that enters, those of the row that leaves, and the aggregates.
/// None owns a reference.
pub(crate) const SLIDER_REGISTERS: u32 = 2 * COLUMNS_MAX + AGGREGATES_MAX;
/// So many of the latest recipes are tried for one to share.
const RECIPES_COMPARED: usize = 16;

#[derive(Clone)]
pub(crate) struct Slider {
    pub(super) recipe: Arc<Recipe>,
    /// The query's. These save a look at its `Cx`.
    pub(super) id: u32,
    pub(super) account: Arc<Account>,
    pub(super) cx: Arc<Cx>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Length(u64),
    /// With where a row has its deadline.
    Time(i64, u32),
}

#[derive(PartialEq)]
pub(super) struct Recipe {
    pub first_reg: Reg,
    pub fed: Box<[Operand]>,
    pub shape: RowShape,
    pub extent: Extent,
    pub key: Option<u32>,
    /// Each with its column, and where a group has its words.
    pub aggregates: Box<[(Aggregate, u32, u32)]>,
    /// The first and the last word of a group that a step reads, from its address.
    pub group_span: [i32; 2],
    pub is_per_group: bool,
    pub having: Option<Operand>,
    pub cells: Box<[Operand]>,
    pub prints: bool,
    pub never: bool,
    pub inserts: Option<u32>,
}

impl Operand {
    fn renamed(&self, names: &HashMap<Reg, Reg>) -> Option<Self> {
        let name = |reg: Reg| names.get(&reg).copied().unwrap_or(reg);
        let rename = |op: &Op| match op.kind {
            OpKind::Builtin(_) | OpKind::Function(_) => Some(*op),
            OpKind::Lookup
            | OpKind::Pass { .. }
            | OpKind::Slot
            | OpKind::ItemSlot
            | OpKind::ForEach
            | OpKind::PackList(_) => None,
            _ => Some(Op { a: name(op.a), b: name(op.b), ..*op }),
        };
        match self {
            Self::Reg(reg) => Some(Self::Reg(name(*reg))),
            Self::Code { ops, result } => {
                Some(Self::Code { ops: ops.iter().map(rename).collect::<Option<_>>()?, result: name(*result) })
            }
            Self::Slot(_) => None,
        }
    }
}

impl Query {
    /// Its one window and its groups, if it has nothing else.
    fn sliding_parts(&self) -> Option<(&Window, &Grouping)> {
        let [view] = &self.views[..] else { return None };
        let (store, select) = (view.store()?, &self.select);
        let [window] = &store.windows[..] else { return None };
        let grouping = select.grouping.as_ref().filter(|it| it.keys.len() <= 1 && it.reclaim.is_none())?;
        let is_plain_store = *store == Store { keeps_rows: true, windows: vec![window.clone()], ..Store::default() };
        let [shows, acts] = [select.shows, select.acts].map(|[new, _]| [new, false]);
        let is_plain_select =
            Select { grouping: None, having: None, ..select.clone() } == Select { shows, acts, ..Select::default() };
        let is_alone = self.context.is_none() && self.trigger.is_none() && !self.is_shared && self.joins[0].is_some();
        let has_no_more = self.trackers.is_empty() && self.lookups.is_empty() && self.merge.is_empty();
        let fits = view.loads.len() <= COLUMNS_MAX as usize && grouping.aggregates.len() <= AGGREGATES_MAX as usize;
        (is_plain_store && is_plain_select && select.shows[0] && is_alone && has_no_more && fits)
            .then_some((window, grouping))
    }
}

fn constant(tables: &Tables, operand: &Operand) -> Option<i64> {
    let &Operand::Reg(reg) = operand else { return None };
    let &Global::Word(word) = tables.globals.get(reg.checked_sub(FIRST_GLOBAL)? as usize)? else { return None };
    tables.variables.iter().all(|variable| variable.reg != reg).then_some(word as i64)
}

impl Recipe {
    fn of(tables: &Tables, feeder: &Cx, cx: &Cx) -> Option<Self> {
        let (Body::Stream, Body::Query(query), Some(plan)) = (&feeder.rule.body, &cx.rule.body, &cx.plan) else {
            return None;
        };
        let ((window, grouping), output) = (query.sliding_parts()?, &cx.rule.output);
        let feeds = Effect::Feed { query: cx.id, input: Input::Row { view: 0, has_key: false } };
        (feeder.rule.output.effect == feeds && feeder.rule.output.test.is_none() && !plan.identifies_rows)
            .then_some(())?;
        let size = |size: u32| constant(tables, &query.sizes[size as usize]).map(|size| size.max(1));
        let extent = match *window {
            Window::Length(at) => Extent::Length(size(at)? as u64),
            Window::Time(at) => Extent::Time(size(at)?, plan.views[0].windows[0]),
            _ => return None,
        };
        let (loads, first_reg) = (&query.views[0].loads, FIRST_GLOBAL + tables.globals.len() as Reg);
        let column = |value: &Typed| {
            let is_it =
                |(_, load): &&(u32, Load)| Operand::Reg(load.reg) == value.value && load.counted == value.counted;
            loads.iter().find(is_it).map(|(column, _)| *column)
        };
        let mut at = AGGREGATES;
        let placed = |aggregate: &Aggregate| {
            let is_plain = aggregate.filter.is_none()
                && !aggregate.distinct
                && !matches!(aggregate.kind, AggregateKind::User { .. });
            // With no argument, it looks at no column.
            let (column, skips_nulls) = match &aggregate.arguments[..] {
                [] if aggregate.kind == AggregateKind::Count => (0, false),
                [argument] => (column(argument)?, aggregate.skips_nulls),
                _ => return None,
            };
            let arguments = aggregate
                .arguments
                .iter()
                .map(|it| Typed { value: Operand::Reg(first_reg), counted: it.counted })
                .collect();
            let shared =
                Aggregate { arguments, skips_nulls, result: Load { reg: 0, ..aggregate.result }, ..aggregate.clone() };
            at += aggregate.words();
            is_plain.then_some((shared, column, at - aggregate.words()))
        };
        let results =
            grouping.aggregates.iter().map(|aggregate| aggregate.result.reg).zip(first_reg + 2 * COLUMNS_MAX..);
        let names = loads.iter().map(|(column, load)| (load.reg, first_reg + column)).chain(results).collect();
        let inserts = match output.effect {
            Effect::Insert { event_type } if query.select.acts[0] => Some(event_type),
            Effect::None => None,
            _ => return None,
        };
        Some(Self {
            first_reg,
            fed: feeder.rule.output.cells.iter().take(loads.len()).map(|cell| cell.value.clone()).collect(),
            shape: plan.views[0].shape.clone(),
            extent,
            key: if let Some(key) = grouping.keys.first() { Some(column(key)?) } else { None },
            aggregates: grouping.aggregates.iter().map(placed).collect::<Option<_>>()?,
            group_span: match (grouping.keys.len(), (AGGREGATES + plan.group_words) as i32) {
                (0, end) => [AGGREGATES as i32 - 1, end - 1],
                (_, end) => [-(ENTRY_WORDS as i32), end],
            },
            is_per_group: grouping.is_per_group,
            having: if let Some(having) = &query.select.having { Some(having.renamed(&names)?) } else { None },
            cells: output.cells.iter().map(|cell| cell.value.renamed(&names)).collect::<Option<_>>()?,
            prints: output.prints,
            never: cx.rule.never,
            inserts,
        })
    }
}

impl Slider {
    /// Each of the wiring's sliders, after its feeder. A statement with a cap is none.
    pub fn all(wiring: &Wiring) -> Vec<(Arc<Cx>, Self)> {
        let mut recipes: Vec<Arc<Recipe>> = Vec::new();
        let pairs = wiring.rules.windows(2).filter(|pair| pair[1].parts == (pair[0].id..pair[1].id + 1));
        let slider = |pair: &[Arc<Cx>]| {
            let cx = Some(pair[1].clone()).filter(|cx| !cx.is_retired && cx.account.cap.is_none())?;
            let recipe = Recipe::of(wiring.tables(), &pair[0], &cx)?;
            let known = recipes.iter().rev().take(RECIPES_COMPARED).find(|known| ***known == recipe).cloned();
            let recipe = known.unwrap_or_else(|| {
                recipes.push(Arc::new(recipe));
                recipes[recipes.len() - 1].clone()
            });
            Some((pair[0].clone(), Self { recipe, id: cx.id, account: cx.account.clone(), cx }))
        };
        pairs.filter_map(slider).collect()
    }
}

/// The way from an event to its sliders, in a port that has no other rules.
pub(crate) enum Sliders {
    /// For each class bit.
    ByClass(Box<[Box<[Slider]>]>),
    /// Each has its own value of one field. The table is open-addressed, and at most half full.
    ByValue { field: u32, slots: Box<[(u64, Option<Slider>)]> },
}

impl Sliders {
    pub fn new(network: &Network, wiring: &Wiring) -> Option<Self> {
        let of_condition = |condition: &Condition| {
            let sliders = condition.starts.iter().map(|&rule| wiring.slider(wiring.cx(rule).first_site).cloned());
            sliders.collect::<Option<Box<[_]>>>().filter(|_| condition.waits.is_empty() && condition.test.is_none())
        };
        let all = network.conditions.iter().map(of_condition).collect::<Option<Box<[_]>>>()?;
        (network.probes.is_empty() && !all.is_empty()).then_some(())?;
        if network.classed as usize == all.len() {
            return Some(Self::ByClass(all));
        }
        let field = network.atoms.first()?.field;
        let mut slots: Box<[_]> = vec![(0, None); (2 * all.len()).next_power_of_two()].into();
        for (condition, sliders) in network.conditions.iter().zip(all) {
            let (&[atom], [slider]) = (&condition.atoms[..], &sliders[..]) else { return None };
            let atom = Some(&network.atoms[atom as usize]).filter(|atom| atom.field == field && !atom.double)?;
            let &[[low, high]] = &atom.ranges[..] else { return None };
            let slot = &mut slots[Self::slot(&slots, low as u64)];
            (low == high && slot.1.is_none()).then(|| *slot = (low as u64, Some(slider.clone())))?;
        }
        Some(Self::ByValue { field, slots })
    }

    /// The slot that has the value, or else the free one where it would go.
    #[inline(always)]
    fn slot(slots: &[(u64, Option<Slider>)], value: u64) -> usize {
        let mut slot = mix(0, value) as usize & (slots.len() - 1);
        while slots[slot].1.is_some() && slots[slot].0 != value {
            slot = (slot + 1) & (slots.len() - 1);
        }
        slot
    }

    /// Those that the event wakes, in the order of their rules, unless that order would take a sort.
    #[inline(always)]
    pub(super) fn woken(&self, regs: &[Cell], class: u32) -> Option<&[Slider]> {
        match self {
            Self::ByClass(_) if class == 0 => Some(&[]),
            Self::ByClass(all) => {
                all.get(class.trailing_zeros() as usize).filter(|_| class.is_power_of_two()).map(|it| &**it)
            }
            Self::ByValue { field, slots } => match regs[*field as usize] {
                Cell { word, present: true } => Some(slots[Self::slot(slots, word)].1.as_slice()),
                _ => Some(&[]),
            },
        }
    }
}

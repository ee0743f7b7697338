//! A slider's recipe: all that its steps need of its tables.
//!
//! Its code reads a *frame* of cells: a row's columns, and then its group's aggregates. So statements that differ only
//! in their filters have equal recipes.

use std::collections::HashMap;

use super::groups::AGGREGATES;
use super::rows::RowShape;
use crate::machine::Cx;
use crate::tables::{
    Aggregate, AggregateKind, Body, Effect, FIRST_GLOBAL, Global, Grouping, Input, Load, Op, OpKind, Operand, Query,
    Reg, Select, Store, Tables, Typed, Window,
};

pub(crate) const COLUMNS_MAX: usize = 8;
/// So many registers follow the program's, for a copy of a frame. None owns a reference.
pub(crate) const FRAME_CELLS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Length(u64),
    /// With where a row has its deadline.
    Time(i64, u32),
}

/// An operand, with its commonest forms worked out in line. Its places are registers, or cells of the frame.
#[derive(PartialEq)]
#[repr(u8)]
pub(super) enum Formula {
    Place(u32),
    /// Each place comes with whether to make a double of it.
    Op(OpKind, [(u32, bool); 2]),
    Code(Operand),
}

#[derive(PartialEq)]
pub(super) struct Placed {
    pub aggregate: Aggregate,
    pub column: usize,
    /// Where a group has its words.
    pub at: u32,
}

#[derive(PartialEq)]
pub(super) struct Recipe {
    pub fed: Box<[Formula]>,
    pub shape: RowShape,
    pub extent: Extent,
    pub key: Option<usize>,
    pub aggregates: Box<[Placed]>,
    pub group_words: u32,
    pub is_per_group: bool,
    /// Where the frame is copied to, if `has_code` says that some code reads it from registers.
    pub first_reg: Reg,
    pub has_code: bool,
    pub having: Option<Operand>,
    pub cells: Box<[Formula]>,
    /// The same cells, as they read the registers.
    pub operands: Box<[Operand]>,
    pub prints: bool,
    pub never: bool,
    pub inserts: Option<u32>,
}

impl Formula {
    /// `place` gives nothing for a register that only code can read.
    fn new(operand: Operand, place: impl Fn(Reg) -> Option<u32>) -> Self {
        let in_line = || match &operand {
            Operand::Reg(reg) => place(*reg).map(Self::Place),
            Operand::Code { ops, result } => {
                let (last, before) =
                    ops.split_last().filter(|(last, _)| last.kind.is_common() && last.to == *result)?;
                let is_written = |reg: Reg| before.iter().any(|op| op.to == reg);
                before
                    .iter()
                    .all(|op| op.kind == OpKind::ToDouble && op.a == op.b && !is_written(op.a))
                    .then_some(())?;
                let source = |reg: Reg| {
                    let converted = before.iter().rfind(|op| op.to == reg);
                    Some((place(converted.map_or(reg, |op| op.a))?, converted.is_some()))
                };
                Some(Self::Op(last.kind, [source(last.a)?, source(last.b)?]))
            }
            Operand::Slot(_) => None,
        };
        in_line().unwrap_or(Self::Code(operand))
    }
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
            | OpKind::Causal(_)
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
        let fits = view.loads.len() <= COLUMNS_MAX && grouping.aggregates.len() <= FRAME_CELLS - COLUMNS_MAX;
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
    pub fn of(tables: &Tables, feeder: &Cx, cx: &Cx) -> Option<Self> {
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
            loads.iter().find(is_it).map(|(column, _)| *column as usize)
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
            is_plain.then_some(Placed { aggregate: shared, column, at: at - aggregate.words() })
        };
        let results =
            grouping.aggregates.iter().map(|aggregate| aggregate.result.reg).zip(first_reg + COLUMNS_MAX as Reg..);
        let names = loads.iter().map(|(column, load)| (load.reg, first_reg + column)).chain(results).collect();
        let inserts = match output.effect {
            Effect::Insert { event_type } if query.select.acts[0] => Some(event_type),
            Effect::None => None,
            _ => return None,
        };
        let operands: Box<[Operand]> =
            output.cells.iter().map(|cell| cell.value.renamed(&names)).collect::<Option<_>>()?;
        let of_frame = |operand: &Operand| Formula::new(operand.clone(), |reg| reg.checked_sub(first_reg));
        let cells: Box<[Formula]> = operands.iter().map(of_frame).collect();
        let has_code = query.select.having.is_some() || cells.iter().any(|cell| matches!(cell, Formula::Code(_)));
        Some(Self {
            fed: feeder
                .rule
                .output
                .cells
                .iter()
                .take(loads.len())
                .map(|cell| Formula::new(cell.value.clone(), Some))
                .collect(),
            shape: plan.views[0].shape.clone(),
            extent,
            key: if let Some(key) = grouping.keys.first() { Some(column(key)?) } else { None },
            aggregates: grouping.aggregates.iter().map(placed).collect::<Option<_>>()?,
            group_words: AGGREGATES + plan.group_words,
            is_per_group: grouping.is_per_group,
            first_reg,
            has_code,
            having: if let Some(having) = &query.select.having { Some(having.renamed(&names)?) } else { None },
            cells,
            operands,
            prints: output.prints,
            never: cx.rule.never,
            inserts,
        })
    }
}

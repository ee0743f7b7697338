//! A port: how the records of one event type are read and classified.

use crate::layout::{Encoding, Layout};
use crate::machine::{Cell, Entrances, Loaders, Sliders};
use crate::schema::EventType;
use crate::simd::{Isa, Sieve};
use crate::tables::{ALWAYS, Atom, Condition, EventTable, Network};
use crate::wire::Stamp;
use crate::wiring::{Wakes, Wiring};
use crate::word;

/// How the events of one type come in.
pub(crate) struct Port {
    pub event_type: EventType,
    pub network: Network,
    /// For each condition.
    pub wakes: Vec<Wakes>,
    pub size: usize,
    pub stamp: Stamp,
    /// The offset of the time if it is a plain `i64` of nanoseconds, and else the end of the record.
    pub plain_time: usize,
    pub loaders: Loaders,
    /// The atoms of the classed conditions.
    pub atoms: Vec<ClassAtom>,
    pub sieve: Option<Sieve>,
    pub entrances: Entrances,
    pub sliders: Option<Sliders>,
    pub all_classes: u32,
    pub with_waits: u32,
    pub with_starts: u32,
    pub with_tests: u32,
    /// An event with no class bit may still move a rule.
    pub wakes_always: bool,
    /// It takes more than the class bits of the atoms to dispatch an event.
    pub is_intricate: bool,
    /// The port of the type that it inherits from, whose rules see its events too.
    pub parent: Option<usize>,
    /// Each rule that opens partitions early, and the condition that starts it.
    pub openers: Box<[(u32, u32)]>,
}

pub(crate) struct ClassAtom {
    pub field: u32,
    pub needed_by: u32,
    /// The atom's one range, as its start and its length less one. It may wrap round.
    range: Option<(i64, u64)>,
    pub atom: Atom,
}

impl Atom {
    #[inline(always)]
    fn rank(&self, cell: Cell) -> i64 {
        if self.double { word::double_rank(cell.word) } else { cell.word as i64 }
    }

    #[inline]
    pub(crate) fn holds(&self, cell: Cell) -> bool {
        let rank = self.rank(cell);
        let found = match self.ranges.as_slice() {
            [only] => Some(only),
            ranges => ranges.get(ranges.partition_point(|range| range[1] < rank)),
        };
        found.is_some_and(|range| cell.present & (range[0] <= rank) & (rank <= range[1]))
    }
}

/// Gives ranges as starts and spans, with those at the two ends of the ranks joined into one that wraps round.
pub(crate) fn spans(ranges: &[[i64; 2]]) -> Vec<(i64, u64)> {
    let span = |low: i64, high: i64| (low, high.wrapping_sub(low) as u64);
    let (wrapped, plain) = match ranges {
        [[i64::MIN, high], middle @ .., [low, i64::MAX]] => (Some(span(*low, *high)), middle),
        _ => (None, ranges),
    };
    plain.iter().map(|range| span(range[0], range[1])).chain(wrapped).collect()
}

impl ClassAtom {
    #[inline(always)]
    pub fn holds(&self, cell: Cell) -> bool {
        match self.range {
            Some((low, span)) => cell.present & (self.atom.rank(cell).wrapping_sub(low) as u64 <= span),
            None => self.atom.holds(cell),
        }
    }
}

impl Port {
    pub fn new(event_type: EventType, table: &EventTable, layout: &Layout, isa: Isa, wiring: &Wiring) -> Self {
        let network = &table.network;
        let classed = &network.conditions[..network.classed as usize];
        let mask = |has: &dyn Fn(&Condition) -> bool| {
            (0..).zip(classed).map(|(bit, condition)| u32::from(has(condition)) << bit).sum()
        };
        let mut ids: Vec<u32> = classed.iter().flat_map(|condition| condition.atoms.iter().copied()).collect();
        ids.sort_unstable();
        ids.dedup();
        let class_atom = |id: &u32| {
            let atom = network.atoms[*id as usize].clone();
            let range = if let [only] = spans(&atom.ranges)[..] { Some(only) } else { None };
            ClassAtom { field: atom.field, needed_by: mask(&|condition| condition.atoms.contains(id)), range, atom }
        };
        let atoms: Vec<ClassAtom> = ids.iter().map(class_atom).collect();
        let with_tests = mask(&|condition| condition.test.is_some());
        let has_unclassed = !network.indexes.is_empty() || !network.unindexed.is_empty();
        let starts = (0..)
            .zip(&network.conditions)
            .flat_map(|(id, condition)| condition.starts.iter().map(move |&rule| (rule, id)));
        let openers: Box<[_]> = starts.filter(|&(rule, _)| wiring.cx(rule).opens_early()).collect();
        let parent = table.parent.map(|parent| parent as usize).filter(|&parent| {
            wiring.ports[parent].parent.is_some() || !wiring.ports[parent].network.conditions.is_empty()
        });
        let sliders = Sliders::new(network, wiring).filter(|_| parent.is_none());
        let loaders = Loaders::new(table, layout, &atoms);
        let is_time_plain =
            (layout.time.encoding, layout.time_unit_nanos, layout.time_origin_nanos) == (Encoding::I64, 1, 0);
        let port = Self {
            event_type,
            network: network.clone(),
            wakes: network.conditions.iter().map(|condition| wiring.wakes(condition)).collect(),
            size: layout.size,
            stamp: Stamp::new(layout),
            sieve: None,
            entrances: Entrances::default(),
            loaders,
            plain_time: if is_time_plain { layout.time.offset } else { layout.size },
            atoms,
            all_classes: mask(&|_| true),
            with_waits: mask(&|condition| !condition.waits.is_empty()),
            with_starts: mask(&|condition| !condition.starts.is_empty()),
            with_tests,
            wakes_always: has_unclassed
                || parent.is_some()
                || network.probes.iter().any(|probe| probe.class & ALWAYS != 0),
            is_intricate: has_unclassed
                || with_tests != 0
                || wiring.sets_variables
                || parent.is_some()
                || !openers.is_empty()
                || sliders.is_some(),
            sliders,
            parent,
            openers,
        };
        Self { sieve: Sieve::new(isa, &table.schema, layout, &port), ..port }
    }

    /// A record's time, or `None` if it is out of range.
    #[inline(always)]
    pub fn time(&self, record: &[u8], clock: i64) -> Option<i64> {
        match record.get(self.plain_time..self.plain_time.wrapping_add(8)) {
            Some(bytes) => Some(i64::from_le_bytes(bytemuck::pod_read_unaligned(bytes))),
            None => self.stamp.read(record, clock),
        }
    }
}

//! A program bound to layouts and an instruction set: what an engine works out once, at start-up.

use crate::error::SetupError;
use crate::layout::{Encoding, Layout, Place};
use crate::machine::{Cell, Cx, Loaders, read_integer};
use crate::program::Program;
use crate::simd::{Isa, Sieve};
use crate::tables::{ALWAYS, Atom, Condition, Effect, EventTable, Network, Tables};
use crate::word;

pub(crate) struct Wiring {
    pub program: Program,
    pub ports: Vec<Port>,
    first_sites: Vec<u32>,
    /// Rules must act strictly in their order, since one sets a variable that a later one may read.
    pub sets_variables: bool,
}

/// How the events of one type come in.
pub(crate) struct Port {
    pub network: Network,
    pub size: usize,
    time: Place,
    pub loaders: Loaders,
    /// The atoms of the classed conditions.
    pub atoms: Vec<ClassAtom>,
    pub sieve: Option<Sieve>,
    pub all_classes: u32,
    pub with_waits: u32,
    pub with_starts: u32,
    pub with_tests: u32,
    /// An event with no class bit may still move a rule.
    pub wakes_always: bool,
    /// It takes more than the class bits of the atoms to dispatch an event.
    pub is_intricate: bool,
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
    fn new(table: &EventTable, layout: &Layout, isa: Isa, sets_variables: bool) -> Self {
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
        Self {
            network: network.clone(),
            size: layout.size,
            time: layout.time,
            loaders: Loaders::new(&table.schema, layout, &network.fields),
            sieve: Sieve::new(isa, &table.schema, layout, &atoms, network.classed),
            atoms,
            all_classes: mask(&|_| true),
            with_waits: mask(&|condition| !condition.waits.is_empty()),
            with_starts: mask(&|condition| !condition.starts.is_empty()),
            with_tests,
            wakes_always: has_unclassed || network.probes.iter().any(|probe| probe.class & ALWAYS != 0),
            is_intricate: has_unclassed || with_tests != 0 || sets_variables,
        }
    }

    /// The time of the first record in `bytes`, or `None` if it is out of range.
    #[inline(always)]
    pub fn time(&self, bytes: &[u8], clock: i64) -> Option<i64> {
        match self.time.encoding {
            Encoding::I64 => Some(i64::from_le_bytes(bytemuck::pod_read_unaligned(&bytes[self.time.offset..][..8]))),
            Encoding::Absent => Some(clock),
            _ => read_integer(bytes, &self.time),
        }
    }

    /// The time of a record that the sieve has found in order.
    #[inline(always)]
    pub fn sorted_time(&self, record: &[u8], clock: i64) -> i64 {
        self.time(record, clock).unwrap_or(clock)
    }
}

impl Wiring {
    pub fn new(program: &Program, layouts: &[Option<Layout>], isa: Isa) -> Result<Self, SetupError> {
        let tables = program.tables();
        let sets_variables = tables.rules.iter().any(|rule| matches!(rule.output.effect, Effect::Assign { .. }));
        let port = |(table, layout): (&EventTable, &Option<Layout>)| {
            let layout = layout.clone().unwrap_or_else(|| Layout::native(&table.schema));
            layout.check(&table.schema).map(|()| Port::new(table, &layout, isa, sets_variables))
        };
        let ports = tables.types.iter().zip(layouts).map(port).collect::<Result<_, _>>()?;
        let first_sites =
            tables.rules.iter().scan(0, |next, rule| Some(std::mem::replace(next, *next + rule.sites.len() as u32)));
        Ok(Self { program: program.clone(), ports, first_sites: first_sites.collect(), sets_variables })
    }

    #[inline(always)]
    pub fn tables(&self) -> &Tables {
        self.program.tables()
    }

    #[inline(always)]
    pub fn cx(&self, id: u32) -> Cx<'_> {
        Cx { wiring: self, rule: &self.tables().rules[id as usize], id, first_site: self.first_sites[id as usize] }
    }
}

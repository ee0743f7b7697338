//! Gathers the conditions and keys of all rules, shares those that are the same, and lays out each type's network.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use followby_kernel::tables::{ALWAYS, Atom, CLASS_BITS, Condition, Network, Probe, Rule, Site, SiteRef, WaitKey};

use super::{Emitter, index};
use crate::plan::{filter, ranges};
use crate::rule::Filter;
use crate::term::Term;

/// Where not all conditions can have a class bit, one gets it if this many places use it: every event pays for a bit.
const USES_FOR_A_BIT: usize = 4;

#[derive(Default)]
struct Builder {
    network: Network,
    /// The fields that code reads.
    fields: BTreeSet<u32>,
    atoms: HashMap<Atom, u32>,
    conditions: HashMap<(Vec<u32>, Option<Term>), u32>,
    spaces: HashMap<Term, u32>,
}

impl Builder {
    fn into_network(self) -> Network {
        let tested: BTreeSet<u32> = self.network.atoms.iter().map(|atom| atom.field).collect();
        let fields = tested.union(&self.fields).copied().collect();
        Network { fields, tested_only: tested.difference(&self.fields).copied().collect(), ..self.network }
    }
}

pub struct Networks {
    types: Vec<Builder>,
    spaces: u32,
}

impl Emitter<'_> {
    /// The condition that all of these tests make, none of which reads a tag.
    pub(super) fn condition(&mut self, event_type: u32, tests: &[Term]) -> u32 {
        let (mut by_field, mut others) = (BTreeMap::<(u32, bool), Vec<_>>::new(), Vec::new());
        for &test in tests {
            match ranges::atom(self.terms, test) {
                Some(atom) => by_field.entry((atom.field, atom.double)).or_default().push(atom.ranges),
                None => others.push(test),
            }
        }
        let term = self.terms.all(others);
        let test = term.map(|test| self.operand(test, Some(event_type)));
        let Builder { network, atoms, conditions, .. } = &mut self.networks.types[event_type as usize];
        let narrowed = |((field, double), all)| Atom { field, double, ranges: ranges::intersection(all) };
        let share = |atom| *atoms.entry(atom).or_insert_with_key(|atom| push(&mut network.atoms, atom.clone()));
        let atoms: Vec<u32> = by_field.into_iter().map(narrowed).map(share).collect();
        let new = Condition { atoms: atoms.clone(), test, ..Condition::default() };
        *conditions.entry((atoms, term)).or_insert_with(|| push(&mut network.conditions, new))
    }

    /// Has the rule start on each event that passes a filter that reads no tag.
    pub(super) fn start_on(&mut self, filter: &Filter) {
        self.outline_start(filter);
        let condition = self.condition(filter.event_type, &filter.tests);
        self.networks.types[filter.event_type as usize].network.conditions[condition as usize].starts.push(self.id);
    }

    /// A key, whose stored side is `value`, read with an event of `value_type` at hand or with none.
    pub(super) fn wait_key(
        &mut self,
        event_type: u32,
        key: filter::Sides,
        value: Term,
        value_type: Option<u32>,
    ) -> WaitKey {
        let probed = self.operand(key.event, Some(event_type));
        let Networks { types, spaces } = &mut *self.networks;
        let builder = &mut types[event_type as usize];
        let space = *builder.spaces.entry(key.event).or_insert_with(|| {
            builder.network.probes.push(Probe { space: *spaces, key: probed, class: 0 });
            std::mem::replace(spaces, *spaces + 1)
        });
        WaitKey { space, value: self.operand(value, value_type), text: self.terms.is_counted(key.event) }
    }
}

fn push<T>(list: &mut Vec<T>, item: T) -> u32 {
    list.push(item);
    list.len() as u32 - 1
}

/// Calls `visit` with each place that waits for a condition: its type, its key space, and the condition.
fn for_each_wait(rules: &mut [Rule], mut visit: impl FnMut(SiteRef, usize, Option<u32>, &mut u32)) {
    for (rule, table) in (0..).zip(rules) {
        for (site, table) in (0..).zip(&mut table.sites) {
            let (event_type, key, conditions): (_, _, Vec<_>) = match table {
                Site::Wait(wait) => (wait.event_type, &wait.key, vec![&mut wait.condition]),
                Site::Packed(packed) => (
                    packed.event_type,
                    &packed.key,
                    packed.filters.iter_mut().map(|filter| &mut filter.condition).collect(),
                ),
                _ => continue,
            };
            for condition in conditions {
                visit(SiteRef { rule, site }, event_type as usize, key.as_ref().map(|key| key.space), condition);
            }
        }
    }
}

/// Moves the conditions that get a class bit to the front, and gives each condition's new number.
fn choose_classed(network: &mut Network, uses: &[usize]) -> Vec<u32> {
    let mut order: Vec<usize> = (0..uses.len()).collect();
    network.classed = uses.len() as u32;
    if uses.len() > CLASS_BITS {
        // A condition with no atom can't go in an index.
        let worth = |condition: usize| {
            if network.conditions[condition].atoms.is_empty() { usize::MAX } else { uses[condition] }
        };
        order.sort_by_key(|&condition| Reverse(worth(condition)));
        network.classed =
            order.iter().take(CLASS_BITS / 2).filter(|&&condition| worth(condition) >= USES_FOR_A_BIT).count() as u32;
    }
    network.conditions = order.iter().map(|&condition| std::mem::take(&mut network.conditions[condition])).collect();
    let mut numbers = vec![0; order.len()];
    (0..).zip(order).for_each(|(new, old)| numbers[old] = new);
    numbers
}

impl Networks {
    pub fn new(types: usize) -> Self {
        Self { types: (0..types).map(|_| Builder::default()).collect(), spaces: 0 }
    }

    pub fn read(&mut self, event_type: u32, field: u32) {
        self.types[event_type as usize].fields.insert(field);
    }

    /// Gives the number of key spaces and each type's network, and renumbers the conditions in the rules.
    pub fn finish(mut self, rules: &mut [Rule], parents: &[Option<u32>]) -> (u32, Vec<Network>) {
        // The rules of a type also see the events of its heirs.
        for (heir, parent) in parents.iter().enumerate().filter_map(|(heir, parent)| Some((heir, (*parent)?))) {
            let Builder { fields, network, .. } = &self.types[parent as usize];
            let read: Vec<u32> = network.atoms.iter().map(|atom| atom.field).chain(fields.iter().copied()).collect();
            self.types[heir].fields.extend(read);
        }
        let mut networks: Vec<Network> = self.types.into_iter().map(Builder::into_network).collect();
        let starts = |network: &Network| network.conditions.iter().map(|condition| condition.starts.len()).collect();
        let mut uses: Vec<Vec<usize>> = networks.iter().map(starts).collect();
        for_each_wait(rules, |_, event_type, _, condition| uses[event_type][*condition as usize] += 1);
        let numbers: Vec<Vec<u32>> =
            networks.iter_mut().zip(&uses).map(|(network, uses)| choose_classed(network, uses)).collect();
        let mut classes = vec![0; self.spaces as usize];
        for_each_wait(rules, |site, event_type, space, condition| {
            let network = &mut networks[event_type];
            *condition = numbers[event_type][*condition as usize];
            match space {
                Some(space) => {
                    classes[space as usize] |= if *condition < network.classed { 1 << *condition } else { ALWAYS }
                }
                None => network.conditions[*condition as usize].waits.push(site),
            }
        });
        for network in &mut networks {
            network.probes.iter_mut().for_each(|probe| probe.class = classes[probe.space as usize]);
            index::build(network);
        }
        (self.spaces, networks)
    }
}

//! The networks: each leads an event only to sites and rules that expect its type.

use std::collections::HashSet;

use super::code::Scope;
use super::registers::Registers;
use super::{Verdict, is_ascending, item, require};
use crate::limits::FIELDS_MAX;
use crate::tables::{CLASS_BITS, EventTable, Index, IndexList, NO_LIST, Network, Packed, Site, SiteRef, Tables, Wait};

/// Which type of event reaches what.
pub struct Routes {
    /// For each rule.
    pub starting_types: Vec<Option<u32>>,
    /// For each key space.
    pub probing_types: Vec<Option<u32>>,
}

pub fn verify(tables: &Tables, registers: &mut Registers) -> Verdict<Routes> {
    let probes: usize = tables.types.iter().map(|table| table.network.probes.len()).sum();
    require(tables.spaces as usize == probes, "its key spaces and its probes differ in number")?;
    let mut routes = Routes { starting_types: vec![None; tables.rules.len()], probing_types: vec![None; probes] };
    for (event_type, table) in (0..).zip(&tables.types) {
        let network = &table.network;
        verify_fields(table)?;
        verify_look_ups(network)?;
        if let Some(parent) = table.parent.and_then(|parent| tables.types.get(parent as usize)) {
            let is_loaded = |field| {
                network.fields.binary_search(field).is_ok() && network.tested_only.binary_search(field).is_err()
            };
            require(
                parent.network.fields.iter().all(is_loaded),
                "a type doesn't load the fields that its parent's rules read",
            )?;
        }
        for condition in &network.conditions {
            require(are_below(&condition.atoms, network.atoms.len()), "a condition names an atom that isn't there")?;
            if let Some(test) = &condition.test {
                registers.operand(test, Scope::of_event(table))?;
            }
            condition.waits.iter().try_for_each(|&site| verify_unkeyed(tables, site, event_type))?;
            for &rule in &condition.starts {
                let is_first = route(&mut routes.starting_types, rule, event_type);
                require(is_first, "a condition starts a rule that isn't its to start")?;
            }
        }
        for probe in &network.probes {
            require(route(&mut routes.probing_types, probe.space, event_type), "a probe has no key space of its own")?;
            registers.operand(&probe.key, Scope::of_event(table))?;
        }
    }
    Ok(routes)
}

/// Gives false if the place isn't there, or is taken.
fn route(types: &mut [Option<u32>], place: u32, event_type: u32) -> bool {
    types.get_mut(place as usize).is_some_and(|known| known.replace(event_type).is_none())
}

fn are_below(indexes: &[u32], len: usize) -> bool {
    indexes.iter().all(|&index| (index as usize) < len)
}

fn verify_fields(EventTable { schema, network, .. }: &EventTable) -> Verdict {
    require(schema.fields.len() <= FIELDS_MAX, "an event type has more fields than the limit")?;
    require(are_below(&network.fields, schema.fields.len()), "it loads a field that isn't there")?;
    require(is_ascending(&network.fields) && is_ascending(&network.tested_only), "its fields are out of order")?;
    let tested = network.atoms.iter().map(|atom| atom.field).chain(network.indexes.iter().map(|index| index.field));
    let mut named = tested.chain(network.tested_only.iter().copied());
    require(named.all(|field| network.fields.binary_search(&field).is_ok()), "it tests a field that isn't loaded")?;
    let is_in_order = |ranges: &[[i64; 2]]| {
        ranges.iter().all(|[low, high]| low <= high) && ranges.is_sorted_by(|[_, high], [low, _]| high < low)
    };
    require(network.atoms.iter().all(|atom| is_in_order(&atom.ranges)), "an atom's ranges are out of order")
}

/// An event finds each condition in one way at most: by its class bit, in one index, or among the unindexed.
fn verify_look_ups(network: &Network) -> Verdict {
    const NOT_ITS_OWN: &str = "a look-up lists a condition that isn't its own";
    let classed = network.classed as usize;
    require(classed <= CLASS_BITS.min(network.conditions.len()), "it has more class bits than it can use")?;
    // For each condition with no class bit, the index that lists it.
    let mut listers = vec![None; network.conditions.len() - classed];
    let mut list = |condition: u32, lister: Option<usize>| {
        let known = (condition as usize).checked_sub(classed).and_then(|place| listers.get_mut(place));
        let earlier = known.ok_or(NOT_ITS_OWN)?.replace(lister);
        require(earlier.is_none_or(|earlier| lister.is_some() && earlier == lister), NOT_ITS_OWN)
    };
    for (number, index) in network.indexes.iter().enumerate() {
        verify_index(index)?;
        index.chain.iter().flat_map(|link| &link.conditions).try_for_each(|&listed| list(listed, Some(number)))?;
    }
    network.unindexed.iter().try_for_each(|&listed| list(listed, None))
}

fn verify_index(Index { starts, lists, chain, .. }: &Index) -> Verdict {
    let covers_all = starts.first() == Some(&i64::MIN) && is_ascending(starts) && lists.len() == starts.len();
    require(covers_all, "an index doesn't cover its field's values")?;
    let is_before = |list: u32, end: usize| list == NO_LIST || (list as usize) < end;
    let chains_end = lists.iter().all(|&list| is_before(list, chain.len()))
        && chain.iter().enumerate().all(|(number, link)| is_before(link.next, number));
    require(chains_end, "a chain of an index leads nowhere, or back to itself")?;
    verify_no_repeats(chain)
}

/// Chains share their ends, so they are walked backwards, as a tree, to look at each list just once.
fn verify_no_repeats(chain: &[IndexList]) -> Verdict {
    let (mut leading_to, mut to_visit) = (vec![Vec::new(); chain.len()], Vec::new());
    for (number, link) in chain.iter().enumerate() {
        leading_to.get_mut(link.next as usize).unwrap_or(&mut to_visit).push((number, true));
    }
    let mut on_chain = HashSet::new();
    while let Some((number, is_entering)) = to_visit.pop() {
        let mut conditions = chain[number].conditions.iter();
        if is_entering {
            require(conditions.all(|condition| on_chain.insert(condition)), "an index finds a condition twice")?;
            to_visit.push((number, false));
            to_visit.append(&mut leading_to[number]);
        } else {
            conditions.for_each(|condition| _ = on_chain.remove(condition));
        }
    }
    Ok(())
}

fn verify_unkeyed(tables: &Tables, SiteRef { rule, site }: SiteRef, wakes_on: u32) -> Verdict {
    const CAUSE: &str = "a condition wakes a site that doesn't wait for it";
    match item(&item(&tables.rules, rule, CAUSE)?.sites, site, CAUSE)? {
        Site::Wait(Wait { event_type, key: None, .. }) | Site::Packed(Packed { event_type, key: None, .. }) => {
            require(*event_type == wakes_on, CAUSE)
        }
        _ => Err(CAUSE),
    }
}

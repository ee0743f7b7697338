//! Indexes the conditions that have no class bit, each by its most selective atom, so that an event looks only at
//! those that it can pass.

use std::collections::BTreeMap;
use std::ops::Range;

use followby_kernel::tables::{Atom, Index, IndexList, NO_LIST, Network};

/// The ranks at which the atoms' ranges start or end. They cut the ranks into stretches that no atom splits.
fn stretch_starts<'a>(atoms: impl Iterator<Item = &'a Atom>) -> Vec<i64> {
    let ends = atoms.flat_map(|atom| &atom.ranges).flat_map(|range| [Some(range[0]), range[1].checked_add(1)]);
    let mut starts: Vec<i64> = ends.flatten().chain([i64::MIN]).collect();
    starts.sort_unstable();
    starts.dedup();
    starts
}

fn stretches(starts: &[i64], [low, high]: [i64; 2]) -> Range<usize> {
    starts.partition_point(|&start| start < low)..starts.partition_point(|&start| start <= high)
}

fn segment_tree(anchors: &[(u32, &Atom)]) -> Index {
    let starts = stretch_starts(anchors.iter().map(|(_, atom)| *atom));
    let leaves = starts.len().next_power_of_two();
    let mut nodes: Vec<Vec<u32>> = vec![Vec::new(); 2 * leaves];
    for &(condition, atom) in anchors {
        for covered in atom.ranges.iter().map(|&range| stretches(&starts, range)) {
            let (mut low, mut end) = (leaves + covered.start, leaves + covered.end);
            while low < end {
                if low % 2 == 1 {
                    nodes[low].push(condition);
                }
                if end % 2 == 1 {
                    nodes[end - 1].push(condition);
                }
                (low, end) = (low.div_ceil(2), end / 2);
            }
        }
    }
    // Each node's chain skips the empty nodes above it.
    let (mut lists, mut chain) = (vec![NO_LIST; 2 * leaves], Vec::new());
    for (node, conditions) in nodes.into_iter().enumerate().skip(1) {
        lists[node] = lists[node / 2];
        if !conditions.is_empty() {
            chain.push(IndexList { conditions, next: lists[node] });
            lists[node] = chain.len() as u32 - 1;
        }
    }
    let Atom { field, double, .. } = *anchors[0].1;
    Index { field, double, lists: lists[leaves..leaves + starts.len()].to_vec(), starts, chain }
}

pub fn build(network: &mut Network) {
    let mut by_field: BTreeMap<u32, Vec<&Atom>> = BTreeMap::new();
    network.atoms.iter().for_each(|atom| by_field.entry(atom.field).or_default().push(atom));
    let starts: BTreeMap<u32, Vec<i64>> =
        by_field.into_iter().map(|(field, atoms)| (field, stretch_starts(atoms.into_iter()))).collect();
    let mut sharers = vec![0.0f64; network.atoms.len()];
    network.conditions.iter().flat_map(|condition| &condition.atoms).for_each(|&atom| sharers[atom as usize] += 1.0);
    // With no data to go by, take each of a field's stretches to be as likely as the next. An atom that many conditions
    // share is worth less, since it tells none of them apart.
    let cost = |id: u32| {
        let atom = &network.atoms[id as usize];
        let starts = &starts[&atom.field];
        let covered: usize = atom.ranges.iter().map(|&range| stretches(starts, range).len()).sum();
        covered as f64 / starts.len() as f64 * sharers[id as usize].sqrt()
    };
    let mut anchors: BTreeMap<u32, Vec<(u32, &Atom)>> = BTreeMap::new();
    for (number, condition) in (0..).zip(&network.conditions).skip(network.classed as usize) {
        if condition.starts.is_empty() && condition.waits.is_empty() {
            continue;
        }
        match condition
            .atoms
            .iter()
            .min_by(|&&a, &&b| cost(a).total_cmp(&cost(b)))
            .map(|&atom| &network.atoms[atom as usize])
        {
            Some(atom) => anchors.entry(atom.field).or_default().push((number, atom)),
            None => network.unindexed.push(number),
        }
    }
    network.indexes = anchors.values().map(|anchors| segment_tree(anchors)).collect();
}

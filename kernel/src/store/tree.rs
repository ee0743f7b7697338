//! A weight-balanced tree in the arena, which finds the n-th node, and takes any node out, in logarithmic time.
//!
//! A tree is the address of a word that holds its root. Nodes lie inside their owners' blocks, and the caller orders them.

use bytemuck::{Pod, Zeroable};

use super::arena::{Addr, Arena, NONE};

/// Zeroed, it is in no tree.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    children: [Addr; 2],
    parent: Addr,
    size: u32,
}

/// The one pair of whole numbers for which a single or double rotation always restores the balance.
const DELTA: u64 = 3;
const GAMMA: u64 = 2;

fn node(arena: &Arena, at: Addr) -> Node {
    *arena.at(at)
}

pub fn root(arena: &Arena, tree: Addr) -> Addr {
    arena.get(tree) as Addr
}

fn size(arena: &Arena, at: Addr) -> u32 {
    if at == NONE { 0 } else { node(arena, at).size }
}

fn weights(arena: &Arena, at: Addr) -> [u64; 2] {
    node(arena, at).children.map(|child| u64::from(size(arena, child)) + 1)
}

pub fn len(arena: &Arena, tree: Addr) -> u32 {
    size(arena, root(arena, tree))
}

pub fn is_linked(arena: &Arena, at: Addr) -> bool {
    node(arena, at).size != 0
}

fn adopt(arena: &mut Arena, parent: Addr, side: usize, child: Addr) {
    arena.at_mut::<Node>(parent).children[side] = child;
    arena.at_mut::<Node>(child).parent = parent;
}

/// Puts `new` where `old` hangs.
fn replace(arena: &mut Arena, tree: Addr, old: Addr, new: Addr) {
    match node(arena, old).parent {
        NONE => {
            arena.set(tree, new.into());
            arena.at_mut::<Node>(new).parent = NONE;
        }
        parent => adopt(arena, parent, usize::from(node(arena, parent).children[1] == old), new),
    }
}

fn resize(arena: &mut Arena, at: Addr) {
    let [left, right] = weights(arena, at);
    arena.at_mut::<Node>(at).size = (left + right - 1) as u32;
}

/// Lifts the child on one side over its parent.
fn rotate(arena: &mut Arena, tree: Addr, at: Addr, side: usize) -> Addr {
    let child = node(arena, at).children[side];
    replace(arena, tree, at, child);
    adopt(arena, at, side, node(arena, child).children[1 - side]);
    adopt(arena, child, 1 - side, at);
    resize(arena, at);
    resize(arena, child);
    child
}

fn rebalance(arena: &mut Arena, tree: Addr, mut at: Addr) {
    while at != NONE {
        let own = weights(arena, at);
        let heavy = usize::from(own[1] > own[0]);
        if own[heavy] > DELTA * own[1 - heavy] {
            let child = node(arena, at).children[heavy];
            let below = weights(arena, child);
            if below[1 - heavy] >= GAMMA * below[heavy] {
                rotate(arena, tree, child, 1 - heavy);
            }
            at = rotate(arena, tree, at, heavy);
        } else {
            arena.at_mut::<Node>(at).size = (own[0] + own[1] - 1) as u32;
        }
        at = node(arena, at).parent;
    }
}

pub fn insert(arena: &mut Arena, tree: Addr, new: Addr, goes_after: impl Fn(&Arena, Addr) -> bool) {
    let (mut parent, mut side, mut at) = (NONE, 0, root(arena, tree));
    while at != NONE {
        (parent, side) = (at, usize::from(goes_after(arena, at)));
        at = node(arena, at).children[side];
    }
    *arena.at_mut(new) = Node { size: 1, ..Node::zeroed() };
    match parent {
        NONE => arena.set(tree, new.into()),
        _ => adopt(arena, parent, side, new),
    }
    rebalance(arena, tree, parent);
}

pub fn remove(arena: &mut Arena, tree: Addr, at: Addr) {
    let Node { children: [left, right], parent, .. } = node(arena, at);
    let mut lowest = parent;
    if left == NONE || right == NONE {
        replace(arena, tree, at, left.max(right));
    } else {
        let heir = end(arena, right, 0);
        lowest = heir;
        if heir != right {
            lowest = node(arena, heir).parent;
            replace(arena, tree, heir, node(arena, heir).children[1]);
            adopt(arena, heir, 1, right);
        }
        replace(arena, tree, at, heir);
        adopt(arena, heir, 0, left);
    }
    *arena.at_mut(at) = Node::zeroed();
    rebalance(arena, tree, lowest);
}

fn end(arena: &Arena, mut at: Addr, side: usize) -> Addr {
    while node(arena, at).children[side] != NONE {
        at = node(arena, at).children[side];
    }
    at
}

/// The node so many places from the first, or from the last.
pub fn nth(arena: &Arena, tree: Addr, mut index: u32, from_end: bool) -> Option<Addr> {
    let (mut at, near) = (root(arena, tree), usize::from(from_end));
    while at != NONE {
        let children = node(arena, at).children;
        at = match index.checked_sub(size(arena, children[near])) {
            None => children[near],
            Some(0) => return Some(at),
            Some(past) => {
                index = past - 1;
                children[1 - near]
            }
        };
    }
    None
}

/// The first node for which the test holds. It must hold for all after that one.
pub fn first_where(arena: &Arena, tree: Addr, holds: impl Fn(Addr) -> bool) -> Option<Addr> {
    let (mut at, mut found) = (root(arena, tree), None);
    while at != NONE {
        let is_candidate = holds(at);
        found = if is_candidate { Some(at) } else { found };
        at = node(arena, at).children[usize::from(!is_candidate)];
    }
    found
}

pub fn next(arena: &Arena, mut at: Addr) -> Option<Addr> {
    if let right @ 1.. = node(arena, at).children[1] {
        return Some(end(arena, right, 0));
    }
    while let parent @ 1.. = node(arena, at).parent {
        if node(arena, parent).children[0] == at {
            return Some(parent);
        }
        at = parent;
    }
    None
}

pub fn members(arena: &Arena, tree: Addr) -> impl Iterator<Item = Addr> {
    std::iter::successors(nth(arena, tree, 0, false), |&at| next(arena, at))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::keys::mix;

    fn depth(arena: &Arena, at: Addr) -> u32 {
        if at == NONE {
            0
        } else {
            1 + node(arena, at).children.map(|child| depth(arena, child)).into_iter().max().unwrap()
        }
    }

    #[test]
    fn it_keeps_the_order_of_a_sorted_list_and_stays_shallow() {
        for is_rising in [false, true] {
            let mut arena = Arena::new(1 << 20, false).unwrap();
            let (tree, mut sorted) = (arena.alloc(1).unwrap(), Vec::<Addr>::new());
            arena.set(tree, 0);
            for step in 0..4000 {
                let random = mix(step, 1);
                if random.is_multiple_of(3) && !sorted.is_empty() {
                    remove(&mut arena, tree, sorted.remove((random >> 8) as usize % sorted.len()));
                } else {
                    let (new, key) = (arena.alloc(3).unwrap(), if is_rising { step } else { random >> 56 });
                    arena.set(new + 2, key);
                    insert(&mut arena, tree, new, |arena, other| key >= arena.get(other + 2));
                    sorted.insert(sorted.partition_point(|&other| arena.get(other + 2) <= key), new);
                }
                let index = (random >> 20) as usize % (sorted.len() + 1);
                assert_eq!(nth(&arena, tree, index as u32, false), sorted.get(index).copied());
                assert_eq!(nth(&arena, tree, index as u32, true), sorted.iter().rev().nth(index).copied());
            }
            assert_eq!(members(&arena, tree).collect::<Vec<_>>(), sorted);
            assert!(depth(&arena, root(&arena, tree)) <= 2 * sorted.len().ilog2() + 2);
        }
    }
}

//! A doubly linked list in the arena. Each member is the address of a link word, `Pair(older, newer)`.

use bytemuck::{Pod, Zeroable};

use super::arena::{Addr, Arena, NONE, Pair};

/// Zeroed, it is empty.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Chain {
    pub oldest: Addr,
    pub newest: Addr,
    pub len: u64,
}

#[inline(always)]
pub fn push(arena: &mut Arena, chain: Addr, link: Addr) {
    let header = arena.at_mut::<Chain>(chain);
    let older = std::mem::replace(&mut header.newest, link);
    header.oldest = if older == NONE { link } else { header.oldest };
    header.len += 1;
    // The words at `NONE` are spare.
    arena.at_mut::<Pair>(older).1 = link;
    *arena.at_mut(link) = Pair(older, NONE);
}

#[inline(always)]
pub fn remove(arena: &mut Arena, chain: Addr, link: Addr) {
    let Pair(older, newer) = *arena.at(link);
    arena.at_mut::<Pair>(older).1 = newer;
    arena.at_mut::<Pair>(newer).0 = older;
    let header = arena.at_mut::<Chain>(chain);
    header.oldest = if older == NONE { newer } else { header.oldest };
    header.newest = if newer == NONE { older } else { header.newest };
    header.len -= 1;
}

#[inline(always)]
pub fn older(arena: &Arena, link: Addr) -> Addr {
    arena.at::<Pair>(link).0
}

#[inline(always)]
pub fn newer(arena: &Arena, link: Addr) -> Addr {
    arena.at::<Pair>(link).1
}

/// Oldest first.
pub fn members(arena: &Arena, chain: Addr) -> impl Iterator<Item = Addr> + Clone {
    let oldest = arena.at::<Chain>(chain).oldest;
    std::iter::successors(Some(oldest), |&link| Some(newer(arena, link))).take_while(|&link| link != NONE)
}

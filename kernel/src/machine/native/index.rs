//! Leads an event to the conditions that have no class bit: by a hash table where each wants its own values of a field,
//! and else by a search without branches.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::emit::Emitter;
use super::link::{Block, Word};
use super::values::Scope;
use super::x86::{EQUAL, GREATER, Mem, RAX, RCX, RDX};
use crate::port::Port;
use crate::store::keys::mix;
use crate::tables::{Atom, Index, Network};

/// So few slots are taken that the first is nearly always the one.
const SLOTS_FOR_EACH_VALUE: usize = 4;
/// The one that gives the fewest collisions is taken.
const MULTIPLIERS_TRIED: u64 = 32;
/// A short list has the members of the one that follows it, in place of a call.
const JOINED_MAX: usize = 8;

/// A hash table whose slots have a value, its routine, and for a slider where its rule's state and its account lie.
#[derive(Clone, Copy)]
pub struct Table {
    block: Block,
    multiplier: u64,
    shift: u32,
    pub field: u32,
    pub double: bool,
}

const SLOT_WORDS: u32 = 4;

/// The atoms that each of some conditions implies: for a field that they all test, the least range round all of theirs.
fn hulls(network: &Network, conditions: &BTreeSet<u32>) -> Vec<Atom> {
    let atoms = |&condition: &u32| {
        network.conditions[condition as usize].atoms.iter().map(|&atom| &network.atoms[atom as usize])
    };
    let hull = |first: &Atom| {
        let mut hull = [i64::MAX, i64::MIN];
        for condition in conditions {
            let atom = atoms(condition).find(|atom| (atom.field, atom.double) == (first.field, first.double))?;
            hull = atom.ranges.iter().fold(hull, |[low, high], range| [low.min(range[0]), high.max(range[1])]);
        }
        (hull[0] <= hull[1]).then(|| Atom { ranges: vec![hull], ..*first })
    };
    conditions.first().into_iter().flat_map(atoms).filter_map(hull).collect()
}

impl Emitter<'_> {
    /// Gives the item of the last start that is at most `RAX`, or else the first item. It keeps `RAX`.
    pub fn search(&self, mut starts: Vec<i64>, mut items: Vec<Word>) -> Mem {
        let len = starts.len().next_power_of_two();
        starts.resize(len, starts[starts.len() - 1]);
        items.resize(len, items[items.len() - 1]);
        let words: Vec<Word> = starts.iter().map(|&start| Word::Plain(start as u64)).chain(items).collect();
        let table = self.shop.linker.borrow_mut().add_block(&[], &words);
        self.mov(RCX, self.parameter(Word::Block(table)));
        for half in (0..len.ilog2()).rev().map(|power| Mem::at(RCX, 0).word(1 << power)) {
            self.lea(RDX, half);
            self.cmp(half, RAX);
            self.mov_if(!GREATER, RCX, RDX);
        }
        Mem::at(RCX, 0).word(len as u32)
    }

    /// The first slot to try for the value in `RAX`. It lasts while `RCX` does.
    pub fn home_slot(&self, table: Table) -> Mem {
        self.mov(RCX, table.multiplier as i64);
        self.multiply(RCX, RAX);
        self.shr(RCX, table.shift);
        self.multiply(RCX, SLOT_WORDS * 8);
        self.add(RCX, self.parameter(Word::Block(table.block)));
        Mem::at(RCX, 0)
    }

    /// Gives the item whose value is `RAX`, or else `absent`.
    fn look_up(&self, port: &Port, index: &Index, items: &[(i64, Block)], absent: Block) -> Mem {
        let len = (items.len().max(1) * SLOTS_FOR_EACH_VALUE).next_power_of_two();
        let shift = u64::BITS - len.ilog2();
        let home = |value: i64, multiplier: u64| ((value as u64).wrapping_mul(multiplier) >> shift) as usize;
        let homes = |&multiplier: &u64| items.iter().map(|item| home(item.0, multiplier)).collect::<HashSet<_>>().len();
        let multiplier = (0..MULTIPLIERS_TRIED).map(|seed| mix(seed, 0) | 1).max_by_key(homes).unwrap_or(1);
        // A search never wraps round: it ends at a free slot, of which there is one past all the others.
        let mut slots = vec![(0, absent); len + items.len() + 1];
        for &(value, item) in items {
            slots[home(value, multiplier)..]
                .iter_mut()
                .filter(|slot| slot.1 == absent)
                .take(1)
                .for_each(|slot| *slot = (value, item));
        }
        let words = slots.iter().flat_map(|&(value, item)| {
            let [state, account] = port.sliders.as_ref().map_or([0; 2], |sliders| sliders.places_of(value as u64));
            [Word::Plain(value as u64), Word::Block(item), Word::Plain(state), Word::Plain(account)]
        });
        let block = self.shop.linker.borrow_mut().add_block(&[], &words.collect::<Vec<_>>());
        let table = Table { block, multiplier, shift, field: index.field, double: index.double };
        self.shop.last_table.set(Some(table));
        let slot = self.home_slot(table);
        let look = self.place(self.label());
        self.cmp(slot, RAX);
        self.when_rarely(!EQUAL, || {
            self.mov(RDX, self.parameter(Word::Block(absent)));
            self.cmp(slot.word(1), RDX);
            self.when(!EQUAL, || {
                self.add(RCX, SLOT_WORDS * 8);
                self.jump(look);
            });
        });
        slot.word(1)
    }

    /// A routine that starts a condition's rules if the event passes it. `known` is an index that has led to it.
    pub fn condition_routine(&self, port: &Port, condition: u32, known: Option<&Index>) -> Block {
        let (network, table) = (&port.network, &port.network.conditions[condition as usize]);
        let is_known = |atom: &Atom| known.is_some_and(|it| (it.field, it.double) == (atom.field, atom.double));
        self.shop.routine(self.event, |code| {
            code.block(|fails| {
                let atoms = table.atoms.iter().map(|&atom| &network.atoms[atom as usize]);
                code.require_atoms(atoms.filter(|atom| !is_known(atom)), fails);
                code.require(table.test.as_ref(), Scope::default(), fails);
                code.start_rules(&table.starts, port.sliders.is_some());
            });
        })
    }

    /// A routine that calls some others.
    fn list_routine(&self, members: &[Block]) -> Block {
        if let [only] = members {
            return *only;
        }
        let words: Vec<Word> = members.iter().map(|&member| Word::Block(member)).chain([Word::Plain(0)]).collect();
        self.shop.routine_with(self.event, &words, |code| {
            code.block(|done| {
                let (cursor, next) = (super::emit::PARAMETERS, code.place(code.label()));
                code.add(cursor, 8);
                code.mov(RAX, Mem::at(cursor, 0));
                code.jump_if_none(RAX, done);
                code.call_routine(RAX);
                code.jump(next);
            });
        })
    }

    /// Starts the rules of the conditions in an index that the event passes.
    pub fn start_indexed(&self, port: &Port, index: &Index) {
        let conditions: BTreeSet<u32> = index.chain.iter().flat_map(|list| &list.conditions).copied().collect();
        let routines: HashMap<u32, Block> =
            conditions.iter().map(|&id| (id, self.condition_routine(port, id, Some(index)))).collect();
        let mut lists: Vec<(Block, Vec<Block>)> = Vec::new();
        for list in &index.chain {
            let mut members: Vec<Block> = list.conditions.iter().map(|condition| routines[condition]).collect();
            match lists.get(list.next as usize) {
                Some((_, later)) if later.len() <= JOINED_MAX => members.extend(later),
                Some((later, _)) => members.push(*later),
                None => {}
            }
            lists.push((self.list_routine(&members), members));
        }
        let absent = self.list_routine(&[]);
        let found: Vec<Block> =
            index.lists.iter().map(|&list| lists.get(list as usize).map_or(absent, |it| it.0)).collect();
        let lasts = index.starts.iter().skip(1).map(|next| next.wrapping_sub(1)).chain([i64::MAX]);
        let taken = index.starts.iter().zip(lasts).zip(&found).filter(|(_, found)| **found != absent);
        let values: Option<Vec<_>> =
            taken.map(|((&start, last), &it)| (start == last).then_some((start, it))).collect();
        self.block(|done| {
            let hulls = hulls(&port.network, &conditions);
            self.require_atoms(hulls.iter().filter(|hull| hull.field != index.field), done);
            self.field_rank(index.field, index.double);
            self.call_routine(match values {
                Some(values) => self.look_up(port, index, &values, absent),
                None => self.search(index.starts.clone(), found.into_iter().map(Word::Block).collect()),
            });
        });
    }
}

//! Native twins of the routines in `store/`: blocks, the key table, heaps and chains.

use super::emit::{Emitter, at, field, of_machine};
use super::x86::{ABOVE, Arg, BELOW, EQUAL, Field, GREATER, Gpr, Label, Mem, RAX, RCX, RDX, ZERO};
use crate::account::Account;
use crate::machine::Cx;
use crate::store::arena::{Addr, EXACT_WORDS_MAX, NONE, Pair};
use crate::store::chain::Chain;
use crate::store::heap::{CHILDREN, ENTRY_WORDS, Entry, Heap};
use crate::store::keys::{Keyed, SLOTS_FOR_EACH_BLOCK, SPACE_SHIFT};

pub fn free_list(words: u32) -> Mem {
    assert!(words <= EXACT_WORDS_MAX);
    of_machine!(arena.free).field(Field { offset: words as usize * size_of::<Addr>(), bytes: size_of::<Addr>() })
}

impl Emitter<'_> {
    pub fn jump_if_none(&self, address: Gpr, label: Label) {
        self.test(address, address);
        self.jump_if(ZERO, label);
    }

    /// Goes to `full`, having changed nothing, if the arena would have to grow.
    pub fn alloc(&self, to: Gpr, words: u32, full: Label) {
        self.block(|found| {
            self.mov(to, free_list(words));
            let carve = self.detour(found, || self.carve(to, words, full));
            self.jump_if_none(to, carve);
            self.copy(free_list(words), at(to));
        });
        self.add(of_machine!(arena.live_words), words);
    }

    /// Takes words that have never been used, and doesn't count them as live.
    pub fn carve(&self, to: Gpr, words: u32, full: Label) {
        self.mov(to, of_machine!(arena.top));
        self.lea(RAX, Mem::at(to, words as i32));
        self.cmp(RAX, of_machine!(arena.len));
        self.jump_if(ABOVE, full);
        self.mov(of_machine!(arena.top), RAX);
    }

    pub fn free(&self, block: Gpr, words: u32) {
        self.sub(of_machine!(arena.live_words), words);
        self.copy(at(block), free_list(words));
        self.mov(free_list(words), block);
    }

    /// For a rule with no cap.
    pub fn charge(&self, cx: &Cx, words: i64) {
        self.add(self.account(RAX, cx).field(field!(Account, words)), words);
    }

    pub fn copy_words(&self, to: Mem, from: Mem, words: u32) {
        (0..words / 2).for_each(|pair| self.copy_two_words(to.word(pair * 2), from.word(pair * 2)));
        if words % 2 == 1 {
            self.copy(to.word(words - 1), from.word(words - 1));
        }
    }

    fn scramble(&self) {
        self.multiply_wide(of_machine!(desk.multiplier));
        self.xor(RAX, RDX);
    }

    /// `RAX = mix(RAX, b)`.
    pub fn mix(&self, b: impl Into<Arg>) {
        self.rol(RAX, 23);
        self.xor(RAX, b);
        self.xor(RAX, of_machine!(desk.mixed_in));
        self.scramble();
    }

    /// The slot of the key table that starts a key's chain. It lasts while `RAX` and `RCX` do.
    pub fn slot(&self, space: u32, key: Gpr) -> Mem {
        if space == 0 {
            self.mov(RAX, key);
        } else {
            self.mov(RAX, (u64::from(space) << SPACE_SHIFT) as i64);
            self.xor(RAX, key);
        }
        self.scramble();
        self.and(RAX, of_machine!(keys.mask));
        self.mov(RCX, of_machine!(keys.earlier_mask));
        self.and(RCX, RAX);
        self.cmp(RAX, of_machine!(keys.len));
        self.mov_if(!BELOW, RAX, RCX);
        self.mov(RCX, of_machine!(keys.address));
        Mem::item(RCX, RAX, size_of::<Addr>() as u8)
    }

    /// Goes on along a chain from `block` to the first with this key. `check` may go to the label that it is given, to
    /// pass over one more.
    pub fn walk(&self, block: Gpr, (space, key): (u32, Gpr), missing: Label, check: impl FnOnce(Label)) {
        let look = self.place(self.label());
        let next = self.detour(look, || self.mov(block, at(block).field(field!(Keyed, next))));
        self.jump_if_none(block, missing);
        self.cmp(key, at(block).field(field!(Keyed, key)));
        self.jump_if(!EQUAL, next);
        self.cmp(at(block).field(field!(Keyed, space)), space as i32);
        self.jump_if(!EQUAL, next);
        check(next);
    }

    /// Finds the block that a site has for a key.
    pub fn find(&self, block: Gpr, (space, key): (u32, Gpr), site: u32, missing: Label) {
        self.mov(block, self.slot(space, key));
        self.walk(block, (space, key), missing, |next| {
            self.mov(RAX, self.shared(site));
            self.cmp(RAX, at(block).field(field!(Keyed, owner)));
            self.jump_if(!EQUAL, next);
        });
    }

    pub fn insert_keyed(&self, block: Gpr, (space, key): (u32, Gpr), site: u32) {
        let keyed = at(block);
        self.mov(keyed.field(field!(Keyed, key)), key);
        self.mov(keyed.field(field!(Keyed, space)), space as i32);
        self.copy(keyed.field(field!(Keyed, owner)), self.shared(site));
        let slot = self.slot(space, key);
        self.mov(RDX, slot);
        self.mov(slot, block);
        self.mov(keyed.field(field!(Keyed, next)), RDX);
        self.mov(keyed.field(field!(Keyed, previous)), NONE);
        self.mov(at(RDX).field(field!(Keyed, previous)), block);
        self.mov(RAX, of_machine!(keys.blocks));
        self.add(RAX, 1);
        self.mov(of_machine!(keys.blocks), RAX);
        self.multiply(RAX, SLOTS_FOR_EACH_BLOCK as u32);
        self.cmp(RAX, of_machine!(keys.len));
        self.when_rarely(ABOVE, || self.mov(of_machine!(unsettled), 1));
    }

    pub fn remove_keyed(&self, block: Gpr, space: u32, spare: Gpr) {
        let (next, previous) = (field!(Keyed, next), field!(Keyed, previous));
        self.sub(of_machine!(keys.blocks), 1);
        self.mov(spare, at(block).field(field!(Keyed, key)));
        self.lea(RCX, self.slot(space, spare));
        self.mov(RAX, at(block).field(previous));
        self.mov(RDX, at(block).field(next));
        self.mov(at(RDX).field(previous), RAX);
        self.lea(spare, at(RAX).field(next));
        self.test(RAX, RAX);
        self.mov_if(!ZERO, RCX, spare);
        self.mov(Mem::at(RCX, 0).field(Field { offset: 0, ..next }), RDX);
    }

    /// Adds an entry to a heap that has room. `heap` is left undefined.
    pub fn join_heap(&self, heap: Gpr, rank: Gpr, (frame, link): (Gpr, u32), position: Gpr) {
        const { assert!(ENTRY_WORDS == 2) };
        let (entries, own_link) = (heap, at(frame).word(link));
        self.mov(own_link.field(field!(Pair, 0)), heap);
        self.mov(position, at(heap).field(field!(Heap, len)));
        self.add(at(heap).field(field!(Heap, len)), 1);
        self.mov(entries, at(heap).field(field!(Heap, entries)));
        self.block(|placed| {
            let climb = self.place(self.label());
            self.lea(RDX, Mem::item(entries, position, 2));
            self.jump_if_none(position, placed);
            self.lea(RAX, Mem::at(position, -1));
            self.shr(RAX, CHILDREN.ilog2());
            self.lea(RCX, Mem::item(entries, RAX, 2));
            self.cmp(at(RCX).field(field!(Entry, rank)), rank);
            self.jump_if(!GREATER, placed);
            self.copy_two_words(at(RDX), at(RCX));
            self.mov(RCX, at(RCX).field(field!(Entry, link)));
            self.mov(at(RCX).field(field!(Pair, 1)), position);
            self.mov(position, RAX);
            self.jump(climb);
        });
        self.mov(own_link.field(field!(Pair, 1)), position);
        self.put_entry(at(RDX), rank, (frame, link));
    }

    pub fn put_entry(&self, entry: Mem, rank: Gpr, (frame, link): (Gpr, u32)) {
        self.mov(entry.field(field!(Entry, rank)), rank);
        self.mov(entry.field(field!(Entry, frame)), frame);
        self.lea(RAX, Mem::at(frame, link as i32));
        self.mov(entry.field(field!(Entry, link)), RAX);
    }

    pub fn push_on_chain(&self, chain: Mem, link: Gpr) {
        let [oldest, newest] = [field!(Chain, oldest), field!(Chain, newest)].map(|end| chain.field(end));
        self.mov(RAX, newest);
        self.mov(newest, link);
        self.test(RAX, RAX);
        self.when_rarely(ZERO, || self.mov(oldest, link));
        self.add(chain.field(field!(Chain, len)), 1);
        self.mov(at(RAX).field(field!(Pair, 1)), link);
        self.mov(at(link), RAX);
    }

    pub fn remove_from_chain(&self, chain: Mem, link: Gpr) {
        self.mov(RAX, at(link).field(field!(Pair, 0)));
        self.mov(RDX, at(link).field(field!(Pair, 1)));
        self.mov(at(RAX).field(field!(Pair, 1)), RDX);
        self.mov(at(RDX).field(field!(Pair, 0)), RAX);
        self.close_gap([field!(Chain, oldest), field!(Chain, newest)].map(|end| chain.field(end)));
        self.sub(chain.field(field!(Chain, len)), 1);
    }

    /// Mends the ends of a list that has lost the member between `RAX`, the older, and `RDX`.
    pub fn close_gap(&self, [oldest, newest]: [Mem; 2]) {
        for (end, outer, inner) in [(oldest, RAX, RDX), (newest, RDX, RAX)] {
            self.test(outer, outer);
            self.mov(RCX, inner);
            self.mov_if(!ZERO, RCX, end);
            self.mov(end, RCX);
        }
    }
}

//! Values, lists and environments.

use super::{Fault, Loader, Restored, Saver, require};
use crate::limits::TEXT_BYTES_MAX;
use crate::machine::env::{self, read_slot, write_slot};
use crate::machine::lists::{List, list_item};
use crate::machine::{Cell, Cx, text_bytes};
use crate::observer::Observer;
use crate::store::arena::Addr;
use crate::tables::{BIRTH, Body, ENV_HEADER_WORDS, EnvShape, NodeKind, is_presence_word};
use crate::word;

// What a value starts with. From `KNOWN` on, it is the number of a text or a list that came before.
const NULL: u64 = 0;
const WORD: u64 = 1;
const NEW: u64 = 2;
const KNOWN: u64 = 3;

const MISFIT: &str = "a value doesn't suit its place";

/// The shape of the elements of the list in this slot, if it holds one.
fn item_shape(cx: &Cx, slot: u32) -> Option<&EnvShape> {
    let variables = if let Body::Recognize(recognizer) = &cx.rule.body { &recognizer.variables[..] } else { &[] };
    let repeats = cx
        .rule
        .nodes
        .iter()
        .flat_map(|node| if let NodeKind::Repeat { lists, .. } = &node.kind { &lists[..] } else { &[] });
    let mut gathers = variables.iter().flat_map(|variable| &variable.gather).chain(repeats);
    gathers.find(|gather| gather.list == slot).map(|gather| &gather.item)
}

fn slots(words: u32) -> impl Iterator<Item = u32> {
    (ENV_HEADER_WORDS..words).filter(|&slot| !is_presence_word(slot))
}

impl<O: Observer> Saver<'_, O> {
    /// Names a text or a list, and says whether it must now be written out.
    fn is_new(&mut self, word: u64) -> bool {
        let next = KNOWN + self.numbers.len() as u64;
        let number = *self.numbers.entry(word::address(word)).or_insert(next);
        self.out.word(if number == next { NEW } else { number });
        number == next
    }

    /// A value that is no list.
    pub fn cell(&mut self, cell: Cell, counted: bool) {
        if !(counted && word::is_held(cell.word)) {
            self.out.word(if cell.present { WORD } else { NULL });
            cell.long().into_iter().for_each(|word| self.out.word(word as u64));
        } else if self.is_new(cell.word) {
            self.out.bytes(text_bytes(&self.machine.arena, &cell.word));
        }
    }

    fn list(&mut self, item: &EnvShape, list: u64) {
        if self.is_new(list) {
            let arena = &self.machine.arena;
            let List { used, capacity, .. } = *arena.at(word::address(list));
            self.out.word(capacity);
            self.out.word(used);
            (0..used).for_each(|index| self.plain_env(item, list_item(arena, list, index)));
        }
        self.out.word(word::list_len(list));
    }

    /// The slots of an environment that has no list.
    pub fn plain_env(&mut self, shape: &EnvShape, env: Addr) {
        for slot in slots(shape.words) {
            self.cell(read_slot(&self.machine.arena, env, slot), shape.counted.binary_search(&slot).is_ok());
        }
    }

    /// The first words of one of the rule's environments.
    pub fn env(&mut self, cx: &Cx, env: Addr, words: u32) {
        self.out.word(self.machine.arena.get(env + BIRTH).wrapping_add(1));
        for slot in slots(words) {
            let (cell, counted) =
                (read_slot(&self.machine.arena, env, slot), cx.rule.env.counted.binary_search(&slot).is_ok());
            match (counted && word::is_list(cell.word)).then(|| item_shape(cx, slot)).flatten() {
                Some(item) => self.list(item, cell.word),
                None => self.cell(cell, counted),
            }
        }
    }
}

impl<O: Observer> Loader<'_, O> {
    fn known(&self, number: u64, place: Option<[u32; 2]>) -> Restored<u64> {
        let found = self.held.get((number - KNOWN) as usize).filter(|(_, own)| *own == place);
        found.map(|(word, _)| *word).ok_or(Fault::Damaged(MISFIT))
    }

    /// The caller counts its own reference.
    pub fn cell(&mut self, counted: bool) -> Restored<Cell> {
        match self.input.word()? {
            NULL => Ok(Cell::NULL),
            WORD => {
                let word = self.input.word()?;
                require(!(counted && word::INDIRECT.contains(&word)), MISFIT).map(|()| Cell::of(word))
            }
            _ if !counted => Err(Fault::Damaged(MISFIT)),
            NEW => {
                let text = self.input.bytes()?;
                require(text.len() <= TEXT_BYTES_MAX, "a text is longer than the limit")?;
                let word = self.machine.intern(text)?;
                self.held.push((word, None));
                Ok(Cell::of(word))
            }
            number => self.known(number, None).map(Cell::of),
        }
    }

    fn list(&mut self, cx: &Cx, slot: u32, item: &EnvShape) -> Restored<Cell> {
        let list = match self.input.word()? {
            NULL => return Ok(Cell::NULL),
            WORD => return Err(Fault::Damaged(MISFIT)),
            NEW => {
                let capacity = self.input.below(word::LIST_LEN_MAX as usize + 1)?;
                let used = self.input.below(capacity as usize + 1)?;
                require(capacity <= used.max(2) * 2, "a list has more room than it can have grown")?;
                let block = self.machine.new_list(cx, item, capacity)?;
                let list = word::held_list(block, 0);
                self.held.push((list, Some([cx.id, slot])));
                self.machine.arena.at_mut::<List>(block).used = used;
                (0..used).try_for_each(|index| self.plain_env(item, list_item(&self.machine.arena, list, index)))?;
                list
            }
            number => self.known(number, Some([cx.id, slot]))?,
        };
        let len = self.input.below(self.machine.arena.at::<List>(word::address(list)).used as usize + 1)?;
        require(len > 0, "a list is empty").map(|()| Cell::of(word::held_list(word::address(list), len)))
    }

    pub fn plain_env(&mut self, shape: &EnvShape, env: Addr) -> Restored {
        env::clear_presence(&mut self.machine.arena, env, shape.words);
        for slot in slots(shape.words) {
            let cell = self.cell(shape.counted.binary_search(&slot).is_ok())?;
            write_slot(&mut self.machine.arena, env, slot, cell);
        }
        self.machine.retain_env(shape, env);
        Ok(())
    }

    pub fn env(&mut self, cx: &Cx, env: Addr, words: u32) -> Restored {
        env::clear_presence(&mut self.machine.arena, env, words);
        let birth = self.input.count()?.wrapping_sub(1);
        require(birth != env::UNBORN || matches!(cx.rule.body, Body::Pattern(_)), "a run has no first row")?;
        self.machine.arena.set(env + BIRTH, birth);
        for slot in slots(words) {
            let counted = cx.rule.env.counted.binary_search(&slot).is_ok();
            let cell = match counted.then(|| item_shape(cx, slot)).flatten() {
                Some(item) => self.list(cx, slot, item)?,
                None => self.cell(counted)?,
            };
            write_slot(&mut self.machine.arena, env, slot, cell);
        }
        self.machine.retain_env(&cx.rule.env, env);
        Ok(())
    }
}

//! Packs the list of a repeat into an array of events, so that it can be a field of an inserted event.

use super::env::read_slot;
use super::lists::list_item;
use super::text::byte_range;
use super::{Cell, Machine};
use crate::limits::TEXT_BYTES_MAX;
use crate::observer::Observer;
use crate::packed::{self, ARRAY, HEADER, MAP, NULL, TEXT};
use crate::schema::{Contents, Field, Type};
use crate::store::Full;
use crate::store::arena::{Addr, Arena};
use crate::tables::Op;
use crate::word;

/// Goes over a list twice: first to measure it, and then to write it.
struct Packer<'a> {
    arena: &'a mut Arena,
    /// A byte of the arena, or a length while measuring.
    at: usize,
    writes: bool,
}

impl Packer<'_> {
    fn put(&mut self, bytes: &[u8]) {
        if self.writes {
            self.arena.bytes_mut()[self.at..][..bytes.len()].copy_from_slice(bytes);
        }
        self.at += bytes.len();
    }

    fn put_text(&mut self, word: u64) {
        if !word::is_held(word) {
            return self.put(word::short_text_bytes(&word));
        }
        let from = byte_range(self.arena, word::address(word));
        if self.writes {
            self.arena.bytes_mut().copy_within(from.clone(), self.at);
        }
        self.at += from.len();
    }

    /// A node with a body. `fill` gives its count of entries.
    fn node(&mut self, tag: u8, fill: impl FnOnce(&mut Self) -> u64) {
        let start = self.at;
        self.at += HEADER;
        let count = fill(self);
        let end = std::mem::replace(&mut self.at, start);
        self.put(&packed::header(tag, count << 32 | (end - start - HEADER) as u64));
        self.at = end;
    }

    fn text(&mut self, fill: impl FnOnce(&mut Self)) {
        self.node(TEXT, |packer| {
            fill(packer);
            0
        });
    }

    /// The map of an event's fields, whose names all start with `prefix` bytes that belong to the events around it.
    fn event(&mut self, item: Addr, fields: &[Field], slots: &[Op], prefix: usize) {
        self.node(MAP, |packer| {
            let (mut next, mut count) = (0, 0);
            while let Some(field) = fields.get(next) {
                packer.text(|packer| packer.put(field.name.as_bytes().get(prefix..).unwrap_or_default()));
                let (cell, members) = (read_slot(packer.arena, item, slots[next].a), next + 1..next + field.width());
                (next, count) = (members.end, count + 1);
                match (&field.contents, field.ty) {
                    (Contents::Event { .. }, _) if cell.word != 0 => {
                        packer.event(item, &fields[members.clone()], &slots[members], field.name.len() + 1);
                    }
                    (contents, _) if !cell.present || matches!(contents, Contents::Event { .. }) => {
                        packer.put(&packed::header(NULL, 0));
                    }
                    (_, Type::Object) => packer.put_text(cell.word),
                    (_, Type::Text) => packer.text(|packer| packer.put_text(cell.word)),
                    (_, ty) => packer.put(&packed::header(packed::tag(ty), cell.word)),
                }
            }
            count
        });
    }

    /// Gives where it ends.
    fn list(mut self, list: u64, fields: &[Field], slots: &[Op]) -> usize {
        self.node(ARRAY, |packer| {
            for index in 0..word::list_len(list) {
                packer.event(list_item(packer.arena, list, index), fields, slots, 0);
            }
            word::list_len(list).into()
        });
        self.at
    }
}

impl<O: Observer> Machine<O> {
    /// `slots` names the slot of each field in the list's elements. The array lasts for the length of the step.
    #[inline(never)]
    pub(super) fn pack_list(&mut self, list: Cell, event_type: u32, slots: &[Op]) -> Result<Cell, Full> {
        if !list.present {
            return Ok(Cell::NULL);
        }
        let pack = |machine: &mut Self, at, writes| {
            let fields = &machine.program.tables().types[event_type as usize].schema.fields;
            Packer { arena: &mut machine.arena, at, writes }.list(list.word, fields, slots)
        };
        let len = pack(self, 0, false);
        if len > TEXT_BYTES_MAX {
            return Err(Full);
        }
        let block = self.new_text(len)?;
        pack(self, byte_range(&self.arena, block).start, true);
        self.lend_filled(block)
    }
}

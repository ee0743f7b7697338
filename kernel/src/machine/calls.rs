//! Calls built-in functions and users' functions, with arguments borrowed from the arena.
//!
//! A result that is text goes first to a buffer on the stack. One too long for that is measured there, and written by a
//! second call, straight into its own block.

use super::text::{byte_range, text_bytes};
use super::{Cell, Machine};
use crate::builtins::{self, Answer, Argument, Spill};
use crate::limits::{ARGUMENTS_MAX, TEXT_BYTES_MAX};
use crate::observer::Observer;
use crate::row::Value;
use crate::schema::Type;
use crate::store::Full;
use crate::tables::{Library, Op, OpKind};
use crate::word;

const BUFFER_BYTES: usize = 256;

/// The cells of a call's arguments.
#[derive(Clone, Copy)]
struct Arguments<'a> {
    regs: &'a [Cell],
    ops: &'a [Op],
}

impl<'a> Arguments<'a> {
    fn read(self, index: usize, ty: Type, bytes: &impl Fn(usize, &'a u64) -> &'a [u8]) -> Option<Argument<'a>> {
        let cell = &self.regs[self.ops[index].a as usize];
        let bytes = || if ty.is_counted() { bytes(index, &cell.word) } else { &[] };
        cell.present.then(|| Argument { word: cell.word, bytes: bytes() })
    }

    /// `bytes` finds the bytes of an argument from its position and its word.
    fn apply(
        self,
        kind: OpKind,
        library: &Library,
        bytes: impl Fn(usize, &'a u64) -> &'a [u8],
        out: &mut Spill<'_>,
    ) -> Option<Answer> {
        match kind {
            OpKind::Builtin(function) => {
                let mut arguments = [Argument::default(); 3];
                function.signature(|parameters, _| {
                    let mut parameters = parameters.iter().enumerate();
                    parameters.try_for_each(|(at, &ty)| self.read(at, ty, &bytes).map(|read| arguments[at] = read))
                })?;
                builtins::apply(function, &arguments, out)
            }
            OpKind::Function(function) => {
                let function = &library.functions[function as usize];
                let mut values = [Value::Null; ARGUMENTS_MAX];
                for (at, &ty) in function.signature.parameters.iter().enumerate() {
                    values[at] = self.read(at, ty, &bytes).map_or(Value::Null, |argument| argument.value(ty));
                }
                function.call(&values[..self.ops.len()], out)
            }
            _ => None,
        }
    }
}

impl<O: Observer> Machine<O> {
    /// `ops` names the arguments. Text lasts for the length of the step.
    #[inline(never)]
    pub(super) fn call(&mut self, kind: OpKind, ops: &[Op]) -> Result<Cell, Full> {
        let mut buffer = [0; BUFFER_BYTES];
        let (arguments, mut out) = (Arguments { regs: &self.regs, ops }, Spill::new(&mut buffer));
        let library = &self.program.tables().library;
        match (arguments.apply(kind, library, |_, word| text_bytes(&self.arena, word), &mut out), out.len) {
            (None, _) => Ok(Cell::NULL),
            (Some(Answer::Word(word)), _) => Ok(Cell::of(word)),
            (Some(Answer::Written), len @ ..=BUFFER_BYTES) => {
                let word = self.intern(&buffer[..len])?;
                self.lend(word)
            }
            (Some(Answer::Written), len @ ..=TEXT_BYTES_MAX) => self.call_into_block(kind, ops, len),
            (Some(Answer::Written), _) => Err(Full),
        }
    }

    #[inline(never)]
    fn call_into_block(&mut self, kind: OpKind, ops: &[Op], len: usize) -> Result<Cell, Full> {
        let block = self.new_text(len)?;
        let (arguments, library) = (Arguments { regs: &self.regs, ops }, &self.program.tables().library);
        let mut held = [const { None }; ARGUMENTS_MAX];
        let mut locate = |parameters: &[Type]| {
            for ((range, op), ty) in held.iter_mut().zip(ops).zip(parameters) {
                let word = self.regs[op.a as usize].word;
                *range = (ty.is_counted() && word::is_held(word)).then(|| byte_range(&self.arena, word::address(word)));
            }
        };
        match kind {
            OpKind::Builtin(function) => function.signature(|parameters, _| locate(parameters)),
            OpKind::Function(function) => locate(&library.signatures[function as usize].parameters),
            _ => {}
        }
        let room = byte_range(&self.arena, block);
        let (before, rest) = self.arena.bytes_mut().split_at_mut(room.start);
        let (buffer, after) = rest.split_at_mut(len);
        let (before, after) = (&*before, &*after);
        buffer.fill(0);
        let bytes = |at: usize, word| match held[at].clone() {
            Some(range) if range.start < room.start => &before[range],
            Some(range) => &after[range.start - room.end..range.end - room.end],
            None => word::short_text_bytes(word),
        };
        arguments.apply(kind, library, bytes, &mut Spill::new(buffer));
        self.lend_filled(block)
    }
}

//! Writes one routine: the registers that all routines agree on, their parameters, and their calls.
//!
//! `RAX`, `RCX`, `RDX` and the vectors are scratch, which any method may use. The locals are kept by every method that
//! doesn't name them, and by helpers. Routines keep none.

use std::cell::RefCell;
use std::ops::Deref;

use super::link::{Block, Word};
use super::x86::{
    Arg, Assembler, Field, GREATER, Gpr, Label, Mem, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI,
    RDX, RSI,
};
use super::{Helper, Status, Workshop, gate};
use crate::machine::{Cell, Cx, Located, RuleState, SiteState};
use crate::port::Port;
use crate::store::arena::NONE;

pub const MACHINE: Gpr = RBX;
/// The address of the arena's first word.
pub const ARENA: Gpr = R12;
pub const RECORD: Gpr = R13;
pub const CLASS: Gpr = RBP;
/// The routine's block.
pub const PARAMETERS: Gpr = R14;
pub const LOCALS: [Gpr; 7] = [RDI, RSI, R8, R9, R10, R11, R15];
const NO_PORT: u32 = i32::MAX as u32;

/// A field of a struct, or of a struct in it.
macro_rules! field {
    ($ty:ty, $($name:tt).+) => {
        $crate::machine::native::emit::field_at(std::mem::offset_of!($ty, $($name).+), |it: &$ty| &it.$($name).+)
    };
}

macro_rules! of_machine {
    ($($name:tt).+) => {
        $crate::machine::native::x86::Mem::at($crate::machine::native::emit::MACHINE, 0)
            .field($crate::machine::native::emit::field!($crate::machine::Machine<()>, $($name).+))
    };
}

pub(crate) use {field, of_machine};

pub fn field_at<S, F>(offset: usize, _: fn(&S) -> &F) -> Field {
    Field { offset, bytes: size_of::<F>() }
}

/// The words at the arena address in a register.
pub fn at(address: Gpr) -> Mem {
    Mem::item(ARENA, address, 8)
}

/// An environment, so many words past the arena address in a register.
#[derive(Clone, Copy)]
pub struct Env(pub Gpr, pub u32);

impl Env {
    pub fn word(self, word: u32) -> Mem {
        at(self.0).word(self.1 + word)
    }

    pub fn address(self) -> Given {
        Given::Address(Mem::at(self.0, self.1 as i32))
    }
}

/// Where a routine finds the event's fields. None of them is null.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// At `RECORD`, which is plain, and whose wire fields have usual values.
    InRecord(&'a Port),
    /// In the registers, which are at `RECORD`.
    Loaded(&'a Port),
    /// A timer has no event.
    None,
}

/// An argument of a helper.
#[derive(Clone, Copy)]
pub enum Given {
    Value(Arg),
    Address(Mem),
}

impl<T: Into<Arg>> From<T> for Given {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}

pub struct Emitter<'a> {
    code: Assembler,
    /// Those of the usual path, and those of the others.
    parameters: [RefCell<Vec<Word>>; 2],
    pub shop: &'a Workshop<'a>,
    pub event: Event<'a>,
    /// Its code is shared with no other routine, so numbers may lie in it.
    is_entry: bool,
    /// While there is one, a helper that reclaims memory must spare the bucket in this register.
    pub pinned: std::cell::Cell<Option<Gpr>>,
}

impl Deref for Emitter<'_> {
    type Target = Assembler;

    fn deref(&self) -> &Assembler {
        &self.code
    }
}

impl<'a> Workshop<'a> {
    pub fn routine(&'a self, event: Event<'a>, write: impl FnOnce(&Emitter<'a>)) -> Block {
        self.routine_with(event, &[], write)
    }

    pub fn routine_with(&'a self, event: Event<'a>, first: &[Word], write: impl FnOnce(&Emitter<'a>)) -> Block {
        self.write(event, first, false, |code| {
            write(code);
            code.ret();
        })
    }

    /// A routine that Rust calls. Its end gives [`Status::Done`].
    pub fn entry(&'a self, event: Event<'a>, write: impl FnOnce(&Emitter<'a>)) -> Block {
        self.entry_with_status(event, |code| {
            write(code);
            code.mov(RAX, Status::Done as u32);
        })
    }

    /// Its end gives what is in `RAX`.
    pub fn entry_with_status(&'a self, event: Event<'a>, write: impl FnOnce(&Emitter<'a>)) -> Block {
        self.write(event, &[], true, |code| {
            gate::come_in(code, if let Event::InRecord(port) = event { port.event_type.index } else { NO_PORT });
            write(code);
            gate::go_out(code);
        })
    }

    /// A label that leaves an entry with work to do.
    fn exit(&self, code: &Assembler, status: Status) -> Label {
        code.aside(code.label(), || {
            code.mov(RAX, status as u32);
            code.jump_outside(self.early_exit);
        })
    }

    fn write(&'a self, event: Event<'a>, first: &[Word], is_entry: bool, write: impl FnOnce(&Emitter<'a>)) -> Block {
        let parameters = [RefCell::new([&[Word::Code(0)], first].concat()), RefCell::default()];
        let emitter =
            Emitter { code: Assembler::default(), parameters, shop: self, event, is_entry, pinned: None.into() };
        write(&emitter);
        let (mut linker, [mut usual, rare]) = (self.linker.borrow_mut(), emitter.parameters.map(RefCell::into_inner));
        usual[0] = Word::Code(linker.add_code(emitter.code.finish()));
        linker.add_block(&rare, &usual)
    }
}

impl Emitter<'_> {
    pub fn parameter(&self, word: Word) -> Mem {
        let mut parameters = self.parameters[usize::from(self.is_aside())].borrow_mut();
        parameters.push(word);
        let index = if self.is_aside() { -(parameters.len() as i32) } else { parameters.len() as i32 - 1 };
        Mem::at(PARAMETERS, index * 8)
    }

    pub fn exit(&self, status: Status) -> Label {
        self.shop.exit(self, status)
    }

    /// A number that may differ between rules of one shape.
    pub fn constant(&self, word: impl Into<i128>) -> Mem {
        self.parameter(Word::Plain(word.into() as u64))
    }

    /// As `constant`, for a number that a routine may use many times.
    pub fn shared(&self, word: impl Into<i128>) -> Mem {
        const SEARCHED_MAX: usize = 64;
        let word = Word::Plain(word.into() as u64);
        let known = self.parameters[0].borrow().iter().take(SEARCHED_MAX).position(|&known| known == word);
        known.map_or_else(|| self.parameter(word), |index| Mem::at(PARAMETERS, 0).word(index as u32))
    }

    /// Numbers for a register to pick from.
    pub fn table(&self, words: impl IntoIterator<Item = u32>, index: Gpr) -> Mem {
        let mut parameters = self.parameters[0].borrow_mut();
        let first = Mem::at(PARAMETERS, 0).word(parameters.len() as u32);
        parameters.extend(words.into_iter().map(|word| Word::Plain(word.into())));
        first.picked(index)
    }

    /// Copies through `RAX`.
    pub fn copy(&self, to: Mem, from: impl Into<Arg>) {
        self.mov(RAX, from);
        self.mov(to, RAX);
    }

    /// Calls the routine whose block's address is here.
    pub fn call_routine(&self, block: impl Into<Arg>) {
        self.push(PARAMETERS);
        self.mov(PARAMETERS, block);
        self.call(Mem::at(PARAMETERS, 0));
        self.pop(PARAMETERS);
    }

    /// As `call_routine`, for one that is known now.
    pub fn call_block(&self, routine: Block) {
        self.call_routine(self.parameter(Word::Block(routine)));
    }

    /// Calls a general routine. The arguments are put in `RAX`, `RCX` and `RDX`, from the last.
    pub fn help(&self, arguments: &[Given], helper: impl Helper) {
        self.pass(arguments);
        self.pinned.get().into_iter().for_each(|bucket| self.mov(of_machine!(pinned), bucket));
        let (mut ways_out, helper) = (self.shop.ways_out.borrow_mut(), gate::address_of(helper));
        self.call_outside(*ways_out.entry(helper).or_insert_with(|| {
            let code = Assembler::default();
            code.mov(of_machine!(desk.class), CLASS);
            code.mov(of_machine!(desk.record), RECORD);
            gate::call_out(&code, helper, &LOCALS, self.shop.exit(&code, Status::Panicked));
            code.mov(of_machine!(pinned), NONE);
            // Only a helper sets a timer for the present instant.
            code.mov(RCX, of_machine!(clock));
            code.cmp(of_machine!(agenda.next_due), RCX);
            code.when_rarely(!GREATER, || code.mov(of_machine!(unsettled), 1));
            code.ret();
            self.shop.linker.borrow_mut().add_code(code.finish())
        }));
    }

    /// As `help`, for a helper that is called often and reads no event. It keeps only these locals.
    pub fn help_in_line(&self, locals: &[Gpr], arguments: &[Given], helper: impl Helper) {
        self.pass(arguments);
        gate::call_out(self, gate::address_of(helper), locals, self.exit(Status::Panicked));
    }

    fn pass(&self, arguments: &[Given]) {
        for (argument, to) in arguments.iter().zip([RAX, RCX, RDX]).rev() {
            match *argument {
                Given::Value(value) => self.mov(to, value),
                Given::Address(address) => self.lea(to, address),
            }
        }
    }

    /// A rule, as an argument of a helper.
    pub fn rule(&self, cx: &Cx) -> Given {
        self.shared(cx.id).into()
    }

    fn element<T>(&self, to: Gpr, array: Mem, index: u32) -> Mem {
        self.mov(to, array);
        let offset = index as usize * size_of::<T>();
        if self.is_entry
            && let Ok(offset @ ..=0x4000_0000) = i32::try_from(offset)
        {
            return Mem::at(to, offset);
        }
        self.add(to, self.shared(offset as u64));
        Mem::at(to, 0)
    }

    /// These put an address in `to`, and give what lies there.
    pub fn rule_state(&self, to: Gpr, rule: u32) -> Mem {
        self.element::<RuleState>(to, of_machine!(desk.rules), rule)
    }

    pub fn site_state(&self, to: Gpr, site: u32) -> Mem {
        self.element::<SiteState>(to, of_machine!(desk.sites), site)
    }

    pub fn register(&self, to: Gpr, reg: u32) -> Mem {
        self.element::<Cell>(to, of_machine!(desk.regs), reg)
    }

    pub fn located(&self, to: Gpr, space: u32) -> Mem {
        self.element::<Located>(to, of_machine!(desk.located), space)
    }

    pub fn account(&self, to: Gpr, cx: &Cx) -> Mem {
        self.mov(to, self.shared(std::sync::Arc::as_ptr(&cx.account).expose_provenance() as u64));
        Mem::at(to, 0)
    }
}

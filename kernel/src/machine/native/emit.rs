//! Writes one routine: the registers that all routines agree on, their parameters, and their calls.
//!
//! `RAX`, `RCX`, `RDX` and the vectors are scratch, which any method may use. The locals are kept by every method that
//! doesn't name them, and by helpers. Routines keep none.

use std::cell::RefCell;
use std::ops::Deref;

use super::link::{Block, Word};
use super::x86::{
    Arg, Assembler, Field, Gpr, Mem, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI,
};
use super::{Helper, Workshop, gate};
use crate::machine::{Cell, Cx, RuleState, SiteState};
use crate::port::Port;

pub const MACHINE: Gpr = RBX;
/// The address of the arena's first word.
pub const ARENA: Gpr = R12;
pub const RECORD: Gpr = R13;
pub const CLASS: Gpr = RBP;
/// The routine's block.
pub const PARAMETERS: Gpr = R14;
pub const LOCALS: [Gpr; 7] = [RDI, RSI, R8, R9, R10, R11, R15];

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
    /// At `RECORD`, which is plain.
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
    parameters: RefCell<Vec<Word>>,
    pub shop: &'a Workshop<'a>,
    pub event: Event<'a>,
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
        let parameters = RefCell::new([&[Word::Code(0)], first].concat());
        let emitter = Emitter { code: Assembler::default(), parameters, shop: self, event };
        write(&emitter);
        emitter.ret();
        let (mut linker, mut parameters) = (self.linker.borrow_mut(), emitter.parameters.into_inner());
        parameters[0] = Word::Code(linker.add_code(emitter.code.finish()));
        linker.add_block(&parameters)
    }
}

impl Emitter<'_> {
    pub fn parameter(&self, word: Word) -> Mem {
        self.parameters.borrow_mut().push(word);
        Mem::at(PARAMETERS, 0).word(self.parameters.borrow().len() as u32 - 1)
    }

    /// A number that may differ between rules of one shape.
    pub fn constant(&self, word: impl Into<i128>) -> Mem {
        self.parameter(Word::Plain(word.into() as u64))
    }

    /// As `constant`, for a number that a routine may use many times.
    pub fn shared(&self, word: impl Into<i128>) -> Mem {
        const SEARCHED_MAX: usize = 64;
        let word = Word::Plain(word.into() as u64);
        let known = self.parameters.borrow().iter().take(SEARCHED_MAX).position(|&known| known == word);
        known.map_or_else(|| self.parameter(word), |index| Mem::at(PARAMETERS, 0).word(index as u32))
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
    pub fn help(&self, arguments: &[Given], helper: Helper) {
        for (argument, to) in arguments.iter().zip([RAX, RCX, RDX]).rev() {
            match *argument {
                Given::Value(value) => self.mov(to, value),
                Given::Address(address) => self.lea(to, address),
            }
        }
        let mut ways_out = self.shop.ways_out.borrow_mut();
        let way = ways_out.entry(helper as usize);
        self.call_outside(*way.or_insert_with(|| gate::way_out(&mut self.shop.linker.borrow_mut(), helper)));
    }

    /// A rule, as an argument of a helper.
    pub fn rule(&self, cx: &Cx) -> Given {
        self.shared(cx.id).into()
    }

    fn element<T>(&self, to: Gpr, array: Mem, index: u32) -> Mem {
        self.mov(to, array);
        self.add(to, self.shared(u64::from(index) * size_of::<T>() as u64));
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
        self.element::<Cell>(to, of_machine!(desk.located), space)
    }

    pub fn account(&self, to: Gpr, cx: &Cx) -> Mem {
        self.mov(to, self.shared(std::sync::Arc::as_ptr(&cx.account).expose_provenance() as u64));
        Mem::at(to, 0)
    }
}

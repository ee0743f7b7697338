//! Hands out the registers after the event's fields: constants, variables and temporaries.

use std::collections::HashMap;

use followby_kernel::tables::{FIRST_GLOBAL, Global, Load, Reg};

use crate::term::{Kind, Term, Terms};

/// Long text goes by its term, so that a use doesn't cost its length.
#[derive(PartialEq, Eq, Hash)]
enum Constant {
    Null,
    Word(u64),
    LongText(Term),
}

#[derive(Default)]
pub struct Registers {
    globals: Vec<Global>,
    constants: HashMap<Constant, Reg>,
    /// No value outlives its expression, so all expressions share these. Those of each depth of lookups are apart.
    temporaries: HashMap<(u32, usize), Reg>,
}

impl Registers {
    fn add(&mut self, first_value: Global) -> Reg {
        self.globals.push(first_value);
        FIRST_GLOBAL + self.globals.len() as Reg - 1
    }

    /// A register of its own, null at first.
    pub fn fresh(&mut self) -> Reg {
        self.add(Global::Null)
    }

    /// A register of its own, which a query loads.
    pub fn loaded(&mut self, counted: bool) -> Load {
        Load { reg: self.add(Global::Loaded { counted }), counted }
    }

    /// A register of its own, which starts with this constant.
    pub fn variable(&mut self, terms: &Terms, constant: Term) -> Reg {
        self.add(match terms.kind(constant) {
            Kind::Word(word) => Global::Word(*word),
            Kind::LongText(text) => Global::LongText(text.clone()),
            _ => Global::Null,
        })
    }

    pub(super) fn constant(&mut self, terms: &Terms, constant: Term) -> Reg {
        let key = match terms.kind(constant) {
            Kind::Word(word) => Constant::Word(*word),
            Kind::LongText(_) => Constant::LongText(constant),
            _ => Constant::Null,
        };
        self.constants.get(&key).copied().unwrap_or_else(|| {
            let reg = self.variable(terms, constant);
            self.constants.insert(key, reg);
            reg
        })
    }

    pub(super) fn temporary(&mut self, depth: u32, number: usize) -> Reg {
        self.temporaries.get(&(depth, number)).copied().unwrap_or_else(|| {
            let reg = self.fresh();
            self.temporaries.insert((depth, number), reg);
            reg
        })
    }

    pub(super) fn into_globals(self) -> Vec<Global> {
        self.globals
    }
}

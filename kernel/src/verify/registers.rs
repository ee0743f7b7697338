//! The one role that each global register has in the whole program.

use super::slots::Kind;
use super::{Verdict, require};
use crate::limits::TEXT_BYTES_MAX;
use crate::tables::{Body, Effect, FIRST_GLOBAL, Global, Load, Reg, Signature, Tables};
use crate::word;

const TWO_ROLES: &str = "a register is put to two uses";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The first use makes it a constant or a temporary.
    Unused,
    Constant,
    /// Of the code of lookups at one depth, or at depth 0 of all other code.
    Temporary {
        depth: u32,
    },
    Loaded {
        counted: bool,
    },
    Variable {
        counted: bool,
    },
    PartitionKey,
    /// A `prev` value, which lasts only while this rule has a row in hand.
    History {
        rule: u32,
        counted: bool,
    },
}

/// What a temporary holds, and how many loops were open when it was first written.
#[derive(Clone, Copy)]
pub struct Written {
    pub kind: Kind,
    pub loops: usize,
}

struct Register {
    role: Role,
    first_kind: Kind,
    written: Option<Written>,
}

pub struct Registers {
    globals: Vec<Register>,
    /// The temporaries that the code at hand has written, in order.
    in_use: Vec<Reg>,
    /// Of the lookup whose code is at hand, or 0.
    pub depth: u32,
    /// For each rule, the depth of each of its lookups, and whether it gives text.
    pub lookups: Vec<Vec<(u32, bool)>>,
    /// What code may call.
    pub regexps: usize,
    /// For each event type, whether each field is counted.
    pub counted_fields: Vec<Vec<bool>>,
    pub signatures: Vec<Signature>,
}

impl Registers {
    pub fn new(tables: &Tables) -> Verdict<Self> {
        let register = |global: &Global| {
            let first_kind = match global {
                Global::Null | Global::Loaded { .. } => Kind::Null,
                Global::Word(word) => Kind::text_if(!word::INDIRECT.contains(word)),
                Global::LongText(text) if text.len() <= TEXT_BYTES_MAX => Kind::Text,
                Global::LongText(_) => return Err("a constant is longer than the limit"),
            };
            let role = if let Global::Loaded { counted } = *global { Role::Loaded { counted } } else { Role::Unused };
            Ok(Register { role, first_kind, written: None })
        };
        let globals = tables.globals.iter().map(register).collect::<Verdict<_>>()?;
        let mut registers = Self {
            globals,
            in_use: Vec::new(),
            depth: 0,
            lookups: tables.rules.iter().map(super::query::lookups).collect(),
            counted_fields: (tables.types.iter())
                .map(|table| table.schema.fields.iter().map(|field| field.ty.is_counted()).collect())
                .collect(),
            regexps: tables.library.regexps.len(),
            signatures: tables.library.signatures.clone(),
        };
        for variable in &tables.variables {
            let counted = variable.ty.is_counted();
            registers.reserve(variable.reg, Role::Variable { counted })?;
            if counted {
                registers.global(variable.reg)?.first_kind.must_be_text()?;
            }
        }
        for (id, rule) in (0..).zip(&tables.rules) {
            if let Effect::Assign { variables } = &rule.output.effect {
                require(variables.len() == rule.output.cells.len(), "a rule sets more or fewer values than it has")?;
                for (&reg, cell) in variables.iter().zip(&rule.output.cells) {
                    let is_variable = registers.global(reg)?.role == Role::Variable { counted: cell.counted };
                    require(is_variable, "a rule sets what is no variable of that type")?;
                }
            }
            if let Body::Recognize(recognizer) = &rule.body {
                recognizer.keys.iter().try_for_each(|key| registers.reserve(key.reg, Role::PartitionKey))?;
                for history in &recognizer.history {
                    let role = Role::History { rule: id, counted: history.value.counted };
                    history.places.iter().try_for_each(|&[_, reg]| registers.reserve(reg, role))?;
                }
            }
        }
        Ok(registers)
    }

    fn global(&mut self, reg: Reg) -> Verdict<&mut Register> {
        let global = reg.checked_sub(FIRST_GLOBAL).and_then(|index| self.globals.get_mut(index as usize));
        global.ok_or("it names a register that it doesn't have")
    }

    /// Gives a register a role, unless it has another.
    fn cast(&mut self, reg: Reg, role: Role) -> Verdict<&mut Register> {
        let register = self.global(reg)?;
        require(register.role == Role::Unused || register.role == role, TWO_ROLES)?;
        register.role = role;
        Ok(register)
    }

    /// Gives a register a role that only one place may name it for.
    fn reserve(&mut self, reg: Reg, role: Role) -> Verdict {
        require(std::mem::replace(&mut self.global(reg)?.role, role) == Role::Unused, TWO_ROLES)
    }

    pub fn load(&mut self, load: Load) -> Verdict {
        require(self.global(load.reg)?.role == Role::Loaded { counted: load.counted }, TWO_ROLES)
    }

    /// What a global holds for code that may read the `prev` values of the rule `history`.
    pub fn read(&mut self, reg: Reg, history: Option<u32>) -> Verdict<Kind> {
        let register = self.global(reg)?;
        match (register.role, register.written) {
            (_, Some(written)) => Ok(written.kind),
            (Role::Unused | Role::Constant, _) => Ok(self.cast(reg, Role::Constant)?.first_kind),
            (Role::Variable { counted } | Role::Loaded { counted }, _) => Ok(Kind::text_if(counted)),
            (Role::History { rule, counted }, _) if history == Some(rule) => Ok(Kind::text_if(counted)),
            _ => Err("code reads a register that holds nothing for it"),
        }
    }

    /// What the code at hand has put in a temporary.
    pub fn written(&mut self, reg: Reg) -> Verdict<Option<Written>> {
        Ok(self.cast(reg, Role::Temporary { depth: self.depth })?.written)
    }

    pub fn write(&mut self, reg: Reg, written: Written) -> Verdict {
        if self.cast(reg, Role::Temporary { depth: self.depth })?.written.replace(written).is_none() {
            self.in_use.push(reg);
        }
        Ok(())
    }

    /// Runs a check, and then forgets the temporaries that it was the first to write.
    pub fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.in_use.len();
        let result = check(self);
        for reg in self.in_use.drain(before..) {
            self.globals[(reg - FIRST_GLOBAL) as usize].written = None;
        }
        result
    }
}

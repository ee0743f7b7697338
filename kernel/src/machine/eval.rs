//! Runs register code. It has no jumps, and loops only over a list, so all code ends.

use super::env::read_slot;
use super::lists::list_item;
use super::text::text_bytes;
use super::{Cell, Machine, like};
use crate::observer::Observer;
use crate::store::Full;
use crate::store::arena::{Addr, NONE};
use crate::tables::{Load, Op, OpKind, Operand};
use crate::{ops, word};

/// The op is a common one.
#[inline(always)]
pub(super) fn apply_to_cells(kind: OpKind, a: Cell, b: Cell) -> Cell {
    let is_false = |cell: Cell| cell.present & (cell.word == 0);
    match kind {
        OpKind::And => Cell { word: a.word & b.word, present: a.present & b.present | is_false(a) | is_false(b) },
        OpKind::Or => Cell { word: a.word | b.word, present: a.present & b.present | (a.word | b.word != 0) },
        OpKind::Average if b.word << 1 == 0 => Cell::of(f64::NAN.to_bits()),
        OpKind::Average => Cell::of(ops::apply_common(OpKind::DivideDouble, a.word, b.word)),
        kind => Cell::new(ops::apply_common(kind, a.word, b.word), a.present & b.present),
    }
}

impl<O: Observer> Machine<O> {
    /// Works out a value from the current event and the partial match at `env`.
    #[inline(always)]
    pub(super) fn value(&mut self, operand: &Operand, env: Addr) -> Result<Cell, Full> {
        let reg = match operand {
            Operand::Reg(reg) => *reg,
            Operand::Slot(slot) => return Ok(read_slot(&self.arena, env, *slot)),
            Operand::Code { ops, result } => {
                if let [op] = &**ops
                    && op.kind.is_common()
                {
                    return Ok(self.run_one(op));
                }
                self.run(ops, env)?;
                *result
            }
        };
        Ok(self.regs[reg as usize])
    }

    /// Whether a test is true. One that is absent is.
    #[inline(always)]
    pub(super) fn holds(&mut self, test: Option<&Operand>, env: Addr) -> Result<bool, Full> {
        let Some(test) = test else { return Ok(true) };
        let loans = self.loans.len();
        let result = self.value(test, env)?;
        self.repay_loans(loans);
        Ok(result.word != 0)
    }

    /// As `holds`, for a loop that does little else, and so has room for a test of one op.
    #[inline(always)]
    pub(super) fn holds_in_line(&mut self, test: Option<&Operand>) -> Result<bool, Full> {
        match test {
            Some(Operand::Code { ops, .. })
                if let [op] = &**ops
                    && op.kind.is_common() =>
            {
                Ok(self.common(op).word != 0)
            }
            _ => self.holds_apart(test),
        }
    }

    #[inline(never)]
    pub(super) fn holds_apart(&mut self, test: Option<&Operand>) -> Result<bool, Full> {
        self.holds(test, NONE)
    }

    #[inline(never)]
    pub(super) fn value_apart(&mut self, operand: &Operand) -> Result<Cell, Full> {
        self.value(operand, NONE)
    }

    /// A whole number that may be absent or null.
    pub(super) fn count(&mut self, operand: Option<&Operand>, env: Addr) -> Result<Option<i64>, Full> {
        operand.map_or(Ok(None), |operand| Ok(self.value(operand, env)?.long()))
    }

    #[inline(never)]
    fn run(&mut self, mut code: &[Op], env: Addr) -> Result<(), Full> {
        while let [op, rest @ ..] = code {
            code = rest;
            if matches!(op.kind, OpKind::Slot) {
                self.regs[op.to as usize] = read_slot(&self.arena, env, op.a);
                continue;
            }
            if !op.kind.is_common() {
                code = self.run_rare(op, code, env)?;
                continue;
            }
            self.regs[op.to as usize] = self.common(op);
        }
        Ok(())
    }

    /// Most code is one op, which is quicker with no loop around it.
    #[inline(never)]
    fn run_one(&self, op: &Op) -> Cell {
        self.common(op)
    }

    #[inline(always)]
    fn common(&self, op: &Op) -> Cell {
        apply_to_cells(op.kind, self.regs[op.a as usize], self.regs[op.b as usize])
    }

    /// Runs an op that needs more than a few instructions, and gives the code that runs next.
    #[inline(never)]
    fn run_rare<'c>(&mut self, op: &Op, code: &'c [Op], env: Addr) -> Result<&'c [Op], Full> {
        if op.kind == OpKind::ForEach {
            return self.for_each(op, code, env);
        }
        if let OpKind::Builtin(_) | OpKind::Function(_) | OpKind::PackList(_) = op.kind {
            let (arguments, after) = code.split_at(op.b as usize);
            self.regs[op.to as usize] = match op.kind {
                OpKind::PackList(event_type) => self.pack_list(self.regs[op.a as usize], event_type, arguments)?,
                callee => self.call(callee, arguments)?,
            };
            return Ok(after);
        }
        match op.kind {
            OpKind::Causal(kind) => return Ok(self.run_causal(kind, op, code)),
            OpKind::Lookup => self.regs[op.to as usize] = self.look_up(op.a, op.b)?,
            OpKind::Pass { counted } => self.set_register(Load { reg: op.to, counted }, self.regs[op.a as usize]),
            _ => self.regs[op.to as usize] = self.special(op)?,
        }
        Ok(code)
    }

    fn for_each<'c>(&mut self, op: &Op, code: &'c [Op], env: Addr) -> Result<&'c [Op], Full> {
        let (body, after) = code.split_at(op.b as usize);
        let list = self.regs[op.a as usize].word;
        for index in 0..word::list_len(list) {
            self.regs[op.to as usize] = Cell::of(list_item(&self.arena, list, index).into());
            self.run(body, env)?;
        }
        Ok(after)
    }

    fn special(&mut self, op: &Op) -> Result<Cell, Full> {
        let a = self.regs[op.a as usize];
        if op.kind == OpKind::ItemSlot {
            return Ok(if a.present { read_slot(&self.arena, a.word as Addr, op.b) } else { Cell::NULL });
        }
        let b = self.regs[op.b as usize];
        let text = |word| text_bytes(&self.arena, word);
        Ok(match op.kind {
            OpKind::Is => Cell::of((a == b).into()),
            OpKind::CopyIf if b.word != 0 => a,
            OpKind::CopyIf => self.regs[op.to as usize],
            OpKind::Coalesce if a.present => a,
            OpKind::Coalesce => b,
            OpKind::NowMillis => Cell::of(self.clock.div_euclid(1_000_000) as u64),
            OpKind::NowNanos => Cell::of(self.clock as u64),
            OpKind::EventId => Cell::of(self.step),
            _ if !(a.present && b.present) => Cell::NULL,
            OpKind::ListLen => Cell::of(word::list_len(a.word).into()),
            OpKind::ListItem if b.word < word::list_len(a.word).into() => {
                Cell::of(list_item(&self.arena, a.word, b.word as u32).into())
            }
            OpKind::LessText => Cell::of((text(&a.word) < text(&b.word)).into()),
            OpKind::LessOrEqualText => Cell::of((text(&a.word) <= text(&b.word)).into()),
            OpKind::Like { escape } => match (str::from_utf8(text(&a.word)), str::from_utf8(text(&b.word))) {
                (Ok(text), Ok(pattern)) => Cell::of(like::matches(text, pattern, escape).into()),
                _ => Cell::NULL,
            },
            OpKind::Regexp(regexp) => {
                Cell::of(self.program.tables().library.regexps[regexp as usize].matches(text(&a.word)).into())
            }
            OpKind::TextHash => Cell::of(self.text_hash(a.word)),
            OpKind::Concat => self.concat(a.word, b.word)?,
            kind => ops::apply(kind, a.word, b.word).map_or(Cell::NULL, Cell::of),
        })
    }
}

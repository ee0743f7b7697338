//! Writes x86-64 instructions, up to AVX. It knows nothing of the machine.
//!
//! Registers are always whole. An operand in memory says its own width, and a narrower one is extended with zeros.
//! All methods take `&self`, so that a call can have another among its arguments.

use std::cell::{Cell, RefCell};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Gpr(u8);

pub const RAX: Gpr = Gpr(0);
pub const RCX: Gpr = Gpr(1);
pub const RDX: Gpr = Gpr(2);
pub const RBX: Gpr = Gpr(3);
pub const RSP: Gpr = Gpr(4);
pub const RBP: Gpr = Gpr(5);
pub const RSI: Gpr = Gpr(6);
pub const RDI: Gpr = Gpr(7);
pub const R8: Gpr = Gpr(8);
pub const R9: Gpr = Gpr(9);
pub const R10: Gpr = Gpr(10);
pub const R11: Gpr = Gpr(11);
pub const R12: Gpr = Gpr(12);
pub const R13: Gpr = Gpr(13);
pub const R14: Gpr = Gpr(14);
pub const R15: Gpr = Gpr(15);

#[derive(Clone, Copy)]
pub struct Xmm(pub u8);

/// The place and the width of a struct's field.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Mem {
    base: Gpr,
    /// With the power of two that scales it.
    index: Option<(Gpr, u8)>,
    offset: i32,
    bytes: u8,
}

impl Mem {
    pub fn at(base: Gpr, offset: i32) -> Self {
        Self { base, index: None, offset, bytes: 8 }
    }

    /// An element of an array of items that are 1, 2, 4 or 8 bytes wide.
    pub fn item(base: Gpr, index: Gpr, bytes: u8) -> Self {
        Self { base, index: Some((index, bytes.ilog2() as u8)), offset: 0, bytes }
    }

    /// The word that a register picks, of those that start here.
    pub fn picked(self, index: Gpr) -> Self {
        Self { index: Some((index, 3)), ..self }
    }

    pub fn field(self, field: Field) -> Self {
        Self { offset: self.offset + field.offset as i32, bytes: field.bytes as u8, ..self }
    }

    /// The word that lies so many words on.
    pub fn word(self, words: u32) -> Self {
        self.field(Field { offset: words as usize * 8, bytes: 8 })
    }
}

#[derive(Clone, Copy)]
pub enum Arg {
    Gpr(Gpr),
    Mem(Mem),
    Number(i64),
}

macro_rules! args {
    ($($from:ty => $make:expr),*) => {
        $(impl From<$from> for Arg {
            fn from(value: $from) -> Self {
                $make(value)
            }
        })*
    };
}
args!(Gpr => Arg::Gpr, Mem => Arg::Mem, i64 => Arg::Number);
args!(i32 => |it: i32| Arg::Number(it.into()), u32 => |it: u32| Arg::Number(it.into()));

impl Arg {
    fn bytes(self) -> u8 {
        if let Self::Mem(mem) = self { mem.bytes } else { 8 }
    }
}

/// What the flags say. `Below` and `Above` compare without sign.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Flags(u8);

pub const OVERFLOW: Flags = Flags(0);
pub const BELOW: Flags = Flags(2);
pub const EQUAL: Flags = Flags(4);
pub const ZERO: Flags = EQUAL;
pub const ABOVE: Flags = Flags(7);
pub const UNORDERED: Flags = Flags(10);
pub const LESS: Flags = Flags(12);
pub const GREATER: Flags = Flags(15);

impl std::ops::Not for Flags {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(usize);

const JUMP_BYTES: usize = 5;

/// The opcodes of `to = a op b` on doubles.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    Root = 0x51,
    Add = 0x58,
    Multiply = 0x59,
    Subtract = 0x5C,
    Divide = 0x5E,
}

/// Four bytes that count from their own end to a label, or to code outside.
#[derive(Clone, Copy)]
enum Aim {
    Label(Label),
    Outside(usize),
}

/// Finished code. It runs anywhere, once each call to code outside has been given its distance.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Code {
    pub bytes: Vec<u8>,
    /// The place of each distance, and the offset that it leads to.
    pub calls: Vec<(usize, usize)>,
}

/// Rare paths go in later sections, so that the usual path lies straight.
#[derive(Default)]
pub struct Assembler {
    /// The section being written lies here, and not in its place among the others.
    bytes: RefCell<Vec<u8>>,
    sections: RefCell<Vec<Vec<u8>>>,
    section: Cell<usize>,
    labels: RefCell<Vec<Option<(usize, usize)>>>,
    /// Its target and its end.
    last_jump: Cell<Option<(Label, (usize, usize))>>,
    aims: RefCell<Vec<((usize, usize), Aim)>>,
}

macro_rules! binary {
    ($($name:ident = $number:literal),*) => {
        $(pub fn $name(&self, to: impl Into<Arg>, from: impl Into<Arg>) {
            self.binary($number, to.into(), from.into());
        })*
    };
}

macro_rules! shifts {
    ($($name:ident = $number:literal),*) => {
        $(pub fn $name(&self, to: Gpr, places: u32) {
            self.encode(8, &[0xC1], $number, to.into());
            self.put(&[places as u8]);
        })*
    };
}

impl Assembler {
    fn put(&self, bytes: &[u8]) {
        self.bytes.borrow_mut().extend_from_slice(bytes);
    }

    fn here(&self) -> (usize, usize) {
        (self.section.get(), self.bytes.borrow().len())
    }

    fn turn_to(&self, section: usize) {
        let (mut sections, mut bytes) = (self.sections.borrow_mut(), self.bytes.borrow_mut());
        let len = sections.len().max(section + 1);
        sections.resize(len, Vec::new());
        sections[self.section.replace(section)] = std::mem::take(&mut bytes);
        *bytes = std::mem::take(&mut sections[section]);
    }

    pub fn is_aside(&self) -> bool {
        self.section.get() > 0
    }

    /// The high bits of the registers, as a REX prefix has them.
    fn extensions(reg: u8, other: Arg) -> u8 {
        let (index, base) = match other {
            Arg::Gpr(other) => (0, other.0),
            Arg::Mem(mem) => (mem.index.map_or(0, |(index, _)| index.0), mem.base.0),
            Arg::Number(_) => unreachable!("a number is no place"),
        };
        (reg >> 3) << 2 | (index >> 3) << 1 | base >> 3
    }

    fn operands(&self, reg: u8, other: Arg) {
        let form = |mode: u8, other: u8| mode << 6 | (reg & 7) << 3 | other & 7;
        match other {
            Arg::Mem(Mem { base, index, offset, .. }) => {
                let (mode, offset_bytes) = if i8::try_from(offset).is_ok() { (1, 1) } else { (2, 4) };
                match index.or((base.0 & 7 == RSP.0).then_some((RSP, 0))) {
                    Some((index, scale)) => self.put(&[form(mode, 4), scale << 6 | (index.0 & 7) << 3 | base.0 & 7]),
                    None => self.put(&[form(mode, base.0)]),
                }
                self.put(&offset.to_le_bytes()[..offset_bytes]);
            }
            Arg::Gpr(other) => self.put(&[form(3, other.0)]),
            Arg::Number(_) => unreachable!("a number is no place"),
        }
    }

    fn encode(&self, bytes: u8, opcode: &[u8], reg: u8, other: Arg) {
        if bytes == 2 {
            self.put(&[0x66]);
        }
        let prefix = u8::from(bytes == 8) << 3 | Self::extensions(reg, other);
        if prefix != 0 || bytes == 1 {
            self.put(&[0x40 | prefix]);
        }
        self.put(opcode);
        self.operands(reg, other);
    }

    /// For the opcodes whose form for one byte comes just before.
    fn sized(&self, bytes: u8, opcode: u8, reg: u8, other: Arg) {
        self.encode(bytes, &[opcode - u8::from(bytes == 1)], reg, other);
    }

    /// With a number that only fits without its sign, a register is taken to hold no more than four bytes.
    fn with_number(&self, opcode: u8, reg: u8, to: Arg, number: i64) {
        let bytes = if i32::try_from(number).is_ok() { to.bytes() } else { 4 };
        assert!(i32::try_from(number).is_ok() || u32::try_from(number).is_ok(), "a number is too wide");
        assert!(bytes == to.bytes() || matches!(to, Arg::Gpr(_)), "a number is too wide");
        self.sized(bytes, opcode, reg, to);
        self.put(&number.to_le_bytes()[..bytes.min(4).into()]);
    }

    fn binary(&self, number: u8, to: Arg, from: Arg) {
        match (to, from) {
            (_, Arg::Number(small @ -128..=127)) if to.bytes() > 1 => {
                self.encode(to.bytes(), &[0x83], number, to);
                self.put(&[small as u8]);
            }
            (_, Arg::Number(large)) => self.with_number(0x81, number, to, large),
            (_, Arg::Gpr(from)) => self.sized(to.bytes(), number << 3 | 1, from.0, to),
            (Arg::Gpr(to), _) => self.sized(from.bytes(), number << 3 | 3, to.0, from),
            _ => unreachable!("one operand is a register"),
        }
    }

    binary!(add = 0, or = 1, adc = 2, sbb = 3, and = 4, sub = 5, xor = 6, cmp = 7);
    shifts!(rol = 0, shl = 4, shr = 5, sar = 7);

    /// It leaves the flags as they are.
    pub fn mov(&self, to: impl Into<Arg>, from: impl Into<Arg>) {
        match (to.into(), from.into()) {
            (Arg::Gpr(to), Arg::Number(number)) if i32::try_from(number).is_err() => {
                self.put(&[0x48 | to.0 >> 3, 0xB8 | to.0 & 7]);
                self.put(&number.to_le_bytes());
            }
            (to, Arg::Number(number)) => self.with_number(0xC7, 0, to, number),
            (Arg::Gpr(to), Arg::Gpr(from)) if to == from => {}
            (to, Arg::Gpr(from)) => self.sized(to.bytes(), 0x89, from.0, to),
            (Arg::Gpr(to), from) if from.bytes() < 4 => self.encode(4, &[0x0F, 0xB5 + from.bytes()], to.0, from),
            (Arg::Gpr(to), from) => self.encode(from.bytes(), &[0x8B], to.0, from),
            _ => unreachable!("one operand is a register"),
        }
    }

    pub fn mov_signed(&self, to: Gpr, from: Mem) {
        match from.bytes {
            8 => self.mov(to, from),
            4 => self.encode(8, &[0x63], to.0, from.into()),
            bytes => self.encode(8, &[0x0F, 0xBD + bytes], to.0, from.into()),
        }
    }

    pub fn mov_if(&self, flags: Flags, to: Gpr, from: impl Into<Arg> + Copy) {
        self.encode(from.into().bytes(), &[0x0F, 0x40 | flags.0], to.0, from.into());
    }

    /// Sets a register to one or zero.
    pub fn set_if(&self, flags: Flags, to: Gpr) {
        self.mov(to, 0);
        self.encode(1, &[0x0F, 0x90 | flags.0], 0, to.into());
    }

    pub fn test(&self, a: impl Into<Arg>, b: impl Into<Arg>) {
        match (a.into(), b.into()) {
            (a, Arg::Number(number)) => self.with_number(0xF7, 0, a, number),
            (a, Arg::Gpr(b)) => self.sized(a.bytes(), 0x85, b.0, a),
            _ => unreachable!("the second operand is in no memory"),
        }
    }

    /// The flags say `BELOW` if the bit is set.
    pub fn test_bit(&self, word: Gpr, bit: u32) {
        self.encode(8, &[0x0F, 0xBA], 4, word.into());
        self.put(&[bit as u8]);
    }

    pub fn lea(&self, to: Gpr, address: Mem) {
        self.encode(8, &[0x8D], to.0, address.into());
    }

    pub fn not(&self, to: Gpr) {
        self.encode(8, &[0xF7], 2, to.into());
    }

    pub fn multiply(&self, to: Gpr, by: impl Into<Arg>) {
        match by.into() {
            Arg::Number(number) => {
                self.encode(8, &[0x69], to.0, to.into());
                self.put(&(number as i32).to_le_bytes());
            }
            by => self.encode(8, &[0x0F, 0xAF], to.0, by),
        }
    }

    /// `RDX` and `RAX` get the high and the low word of `RAX` times `by`.
    pub fn multiply_wide(&self, by: impl Into<Arg>) {
        self.encode(8, &[0xF7], 4, by.into());
    }

    /// Of a word that isn't zero.
    pub fn trailing_zeros(&self, to: Gpr, word: impl Into<Arg>) {
        self.put(&[0xF3]);
        self.encode(8, &[0x0F, 0xBC], to.0, word.into());
    }

    /// Its place, in a word that isn't zero.
    pub fn highest_bit(&self, to: Gpr, word: Gpr) {
        self.encode(8, &[0x0F, 0xBD], to.0, word.into());
    }

    pub fn swap_bytes(&self, word: Gpr) {
        self.put(&[0x48 | word.0 >> 3, 0x0F, 0xC8 | word.0 & 7]);
    }

    pub fn prefetch(&self, address: Mem) {
        self.encode(4, &[0x0F, 0x18], 1, address.into());
    }

    /// Short of the nearest cache.
    pub fn prefetch_far(&self, address: Mem) {
        self.encode(4, &[0x0F, 0x18], 2, address.into());
    }

    pub fn push(&self, from: Gpr) {
        self.put(&[0x41, 0x50 | from.0 & 7][usize::from(from.0 < 8)..]);
    }

    pub fn pop(&self, to: Gpr) {
        self.put(&[0x41, 0x58 | to.0 & 7][usize::from(to.0 < 8)..]);
    }

    /// `kind` has the width and the implied prefix, as the last byte of a VEX prefix has them.
    fn vector(&self, kind: u8, opcode: u8, to: Xmm, first: Xmm, other: Arg) {
        self.put(&[0xC4, !Self::extensions(to.0, other) << 5 | 1, kind | (!first.0 & 15) << 3, opcode]);
        self.operands(to.0, other);
    }

    pub fn to_vector(&self, to: Xmm, word: impl Into<Arg>) {
        self.vector(0x81, 0x6E, to, Xmm(0), word.into());
    }

    pub fn out_of_vector(&self, word: impl Into<Arg>, from: Xmm) {
        self.vector(0x81, 0x7E, from, Xmm(0), word.into());
    }

    pub fn clear_vector(&self, to: Xmm) {
        self.vector(0, 0x57, to, to, Gpr(to.0).into());
    }

    pub fn copy_two_words(&self, to: Mem, from: Mem) {
        self.vector(0, 0x10, Xmm(0), Xmm(0), from.into());
        self.vector(0, 0x11, Xmm(0), Xmm(0), to.into());
    }

    pub fn doubles(&self, op: Arithmetic, to: Xmm, a: Xmm, b: Xmm) {
        self.vector(3, op as u8, to, a, Gpr(b.0).into());
    }

    /// A NaN sets `UNORDERED`, `EQUAL` and `BELOW`.
    pub fn cmp_doubles(&self, a: Xmm, b: Xmm) {
        self.vector(1, 0x2E, a, Xmm(0), Gpr(b.0).into());
    }

    pub fn long_to_double(&self, to: Xmm, long: impl Into<Arg>) {
        self.clear_vector(to);
        self.vector(0x83, 0x2A, to, to, long.into());
    }

    pub fn float_to_double(&self, number: Xmm) {
        self.vector(2, 0x5A, number, number, Gpr(number.0).into());
    }

    pub fn label(&self) -> Label {
        self.labels.borrow_mut().push(None);
        Label(self.labels.borrow().len() - 1)
    }

    /// A jump to the very next instruction is taken back, unless another label has been placed after it.
    pub fn place(&self, label: Label) -> Label {
        if self.last_jump.take() == Some((label, self.here())) {
            self.aims.borrow_mut().pop();
            let len = self.here().1 - JUMP_BYTES;
            self.bytes.borrow_mut().truncate(len);
        }
        self.labels.borrow_mut()[label.0] = Some(self.here());
        label
    }

    fn aim(&self, opcode: &[u8], aim: Aim) {
        self.put(opcode);
        self.aims.borrow_mut().push((self.here(), aim));
        self.put(&[0; 4]);
    }

    pub fn jump(&self, label: Label) {
        self.aim(&[0xE9], Aim::Label(label));
        self.last_jump.set(Some((label, self.here())));
    }

    pub fn jump_if(&self, flags: Flags, label: Label) {
        self.aim(&[0x0F, 0x80 | flags.0], Aim::Label(label));
    }

    pub fn jump_through(&self, address: impl Into<Arg>) {
        self.encode(4, &[0xFF], 4, address.into());
    }

    pub fn jump_outside(&self, offset: usize) {
        self.aim(&[0xE9], Aim::Outside(offset));
    }

    /// Goes to the label that `RAX` picks. It uses `RCX`.
    pub fn switch(&self, labels: &[Label]) {
        let table = self.label();
        self.aim(&[0x48, 0x8D, 0x0D], Aim::Label(table));
        self.lea(RCX, Mem { offset: 4, ..Mem::item(RCX, RAX, 4) });
        self.mov_signed(RAX, Mem { bytes: 4, ..Mem::at(RCX, -4) });
        self.add(RAX, RCX);
        self.jump_through(RAX);
        self.aside(table, || labels.iter().for_each(|&label| self.aim(&[], Aim::Label(label))));
    }

    pub fn call(&self, address: impl Into<Arg>) {
        self.encode(4, &[0xFF], 2, address.into());
    }

    pub fn call_outside(&self, offset: usize) {
        self.aim(&[0xE8], Aim::Outside(offset));
    }

    pub fn ret(&self) {
        self.put(&[0xC3]);
    }

    /// Writes code out of the way. It must end in a jump.
    pub fn aside(&self, start: Label, write: impl FnOnce()) -> Label {
        self.turn_to(self.section.get() + 1);
        self.place(start);
        write();
        self.turn_to(self.section.get() - 1);
        start
    }

    /// A label for code that is out of the way, and then goes on at `next`.
    pub fn detour(&self, next: Label, write: impl FnOnce()) -> Label {
        self.aside(self.label(), || {
            write();
            self.jump(next);
        })
    }

    /// Writes code that may leave by the label that it is given, for what comes next.
    pub fn block(&self, write: impl FnOnce(Label)) {
        let end = self.label();
        write(end);
        self.place(end);
    }

    pub fn when(&self, flags: Flags, write: impl FnOnce()) {
        self.block(|end| {
            self.jump_if(!flags, end);
            write();
        });
    }

    pub fn when_rarely(&self, flags: Flags, write: impl FnOnce()) {
        self.block(|end| self.jump_if(flags, self.detour(end, write)));
    }

    pub fn finish(self) -> Code {
        let unused = self.sections.borrow().len() + 1;
        self.turn_to(unused);
        let (sections, labels) = (self.sections.into_inner(), self.labels.into_inner());
        let offset = |(section, at): (usize, usize)| sections[..section].iter().map(Vec::len).sum::<usize>() + at;
        let mut code = Code { bytes: sections.concat(), calls: Vec::new() };
        for (at, aim) in self.aims.into_inner() {
            match aim {
                Aim::Label(label) => {
                    set_distance(&mut code.bytes, offset(at), offset(labels[label.0].expect("each label is placed")));
                }
                Aim::Outside(target) => code.calls.push((offset(at), target)),
            }
        }
        code
    }
}

pub fn set_distance(bytes: &mut [u8], at: usize, target: usize) {
    bytes[at..at + 4].copy_from_slice(&(target.wrapping_sub(at + 4) as u32).to_le_bytes());
}

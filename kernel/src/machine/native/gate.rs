//! The ways into native code and out of it, and the memory that it runs in.
//!
//! Native code reads and writes without bounds checks. It stays in bounds because it is written from verified tables,
//! and keeps every invariant of the state that the general routines keep.
#![expect(unsafe_code, reason = "maps generated code, calls it, and is called back by it")]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::emit::{ARENA, CLASS, LOCALS, MACHINE, PARAMETERS, RECORD, of_machine};
use super::link::{Block, Linker};
use super::x86::{Assembler, Mem, R8, R9, R15, RAX, RCX, RDI, RDX, RSI, RSP, ZERO};
use super::{Aid, Helper, Reply, Status};
use crate::machine::Machine;
use crate::port::Port;
use crate::row::Sink;
use crate::wiring::Wiring;

/// How far ahead of the record at work a batch is fetched.
const PREFETCH_BYTES: i32 = 4 << 10;
const KEPT_FOR_CALLER: [super::x86::Gpr; 6] = [MACHINE, CLASS, ARENA, RECORD, PARAMETERS, R15];

/// What helpers need beside the machine.
pub struct Visit<'a> {
    pub wiring: &'a Wiring,
    /// Records that have not been loaded, and their port.
    pub records: Option<(&'a Port, &'a [u8])>,
    pub sink: &'a mut dyn Sink,
}

/// The offsets of the code that leads in.
#[derive(Clone, Copy)]
pub struct Doors {
    once: usize,
    each: usize,
}

/// Pages that can be read and run, and no longer written.
pub struct Executable {
    address: usize,
    bytes: usize,
    once: usize,
    each: usize,
    blocks: usize,
}

type Door = unsafe extern "C" fn(*mut Machine<()>, *mut Visit<'_>, usize, usize, u64, usize) -> u64;

fn door(linker: &mut Linker, write: impl FnOnce(&Assembler)) -> usize {
    let code = Assembler::default();
    KEPT_FOR_CALLER.into_iter().for_each(|kept| code.push(kept));
    code.mov(MACHINE, RDI);
    code.mov(of_machine!(desk.visit), RSI);
    code.mov(of_machine!(desk.stack), RSP);
    code.mov(ARENA, of_machine!(arena.address));
    code.mov(PARAMETERS, RDX);
    write(&code);
    leave(&code);
    linker.add_code(code.finish())
}

fn leave(code: &Assembler) {
    KEPT_FOR_CALLER.into_iter().rev().for_each(|kept| code.pop(kept));
    code.ret();
}

impl Doors {
    pub fn new(linker: &mut Linker) -> Self {
        let once = door(linker, |code| {
            code.mov(RECORD, RCX);
            code.call(Mem::at(PARAMETERS, 0));
        });
        let each = door(linker, |code| {
            let [first, left, size] = [of_machine!(desk.first), of_machine!(desk.left), of_machine!(desk.size)];
            code.mov(first, RCX);
            code.mov(left, R8);
            code.mov(size, R9);
            code.block(|end| {
                let next = code.place(code.label());
                code.trailing_zeros(RECORD, R8);
                code.multiply(RECORD, size);
                code.add(RECORD, first);
                code.prefetch(Mem::at(RECORD, PREFETCH_BYTES));
                code.call(Mem::at(PARAMETERS, 0));
                code.test(RAX, RAX);
                code.jump_if(!ZERO, end);
                code.mov(R8, left);
                code.lea(RCX, Mem::at(R8, -1));
                code.and(R8, RCX);
                code.mov(left, R8);
                code.jump_if(!ZERO, next);
            });
        });
        Self { once, each }
    }
}

/// Code that calls a helper with `RAX`, `RCX` and `RDX`, gives its reply in `RAX` and `RDX`, and keeps the locals.
pub fn way_out(linker: &mut Linker, helper: Helper) -> usize {
    let code = Assembler::default();
    let saved = LOCALS.into_iter().filter(|local| !KEPT_FOR_CALLER.contains(local));
    saved.clone().for_each(|local| code.push(local));
    code.mov(of_machine!(desk.class), CLASS);
    code.mov(of_machine!(desk.record), RECORD);
    code.mov(RDI, MACHINE);
    code.mov(RSI, RAX);
    code.mov(R8, RDX);
    code.mov(RDX, helper as usize as i64);
    // The stack is aligned for the call, and `ARENA`, which the helper may move anyway, remembers where it was.
    code.mov(ARENA, RSP);
    code.and(RSP, -16);
    // The optimiser would fold the assembler's test of its range into a relocation that can't be linked.
    code.mov(RAX, std::hint::black_box(call_helper as *const () as i64));
    code.call(RAX);
    code.mov(RSP, ARENA);
    code.mov(ARENA, of_machine!(arena.address));
    code.cmp(of_machine!(desk.has_panicked), 0);
    code.when_rarely(!ZERO, || {
        code.mov(RSP, of_machine!(desk.stack));
        code.mov(RAX, Status::Panicked as u32);
        leave(&code);
    });
    saved.rev().for_each(|local| code.pop(local));
    code.ret();
    linker.add_code(code.finish())
}

/// A sink's panic can't unwind through native code, so it is caught here and resumed outside.
///
/// # Safety
/// `machine` is the one that `Executable::enter` was given, and that call has not returned.
#[expect(improper_ctypes_definitions, reason = "the helper is only handed back")]
unsafe extern "C" fn call_helper(machine: *mut Machine<()>, a: u64, helper: Helper, b: u64, c: u64) -> Reply {
    // SAFETY: `enter` has lent the machine and the visit to native code, which waits for this call and holds no
    // reference to either.
    let (machine, visit) = unsafe { (&mut *machine, &mut *((*machine).desk.visit as *mut Visit<'_>)) };
    catch_unwind(AssertUnwindSafe(|| helper(Aid { machine, visit }, a, b, c))).unwrap_or_else(|panic| {
        machine.desk.has_panicked = true;
        PANIC.set(Some(panic));
        Reply::default()
    })
}

thread_local!(static PANIC: std::cell::Cell<Option<Box<dyn Any + Send>>> = const { std::cell::Cell::new(None) });

#[cold]
#[inline(never)]
pub fn resume_panic(machine: &mut Machine<()>) -> ! {
    machine.desk.has_panicked = false;
    resume_unwind(PANIC.take().expect("a helper has panicked"))
}

impl Executable {
    /// Gives `None` where the system runs no generated code.
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    pub fn new(linker: &Linker, doors: Doors) -> Option<Self> {
        let (bytes, flags) = (linker.bytes(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping at an address of the system's choice touches nothing else.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        let address = (start != libc::MAP_FAILED).then(|| start.expose_provenance())?;
        let [once, each, blocks] = [doors.once, doors.each, linker.code_bytes()].map(|offset| address + offset);
        let executable = Self { address, bytes, once, each, blocks };
        // SAFETY: the mapping has so many bytes, all zero, and nothing else refers to them. The slice ends before they
        // stop being writable.
        let is_sealed = unsafe {
            linker.write(std::slice::from_raw_parts_mut(start.cast(), bytes));
            libc::mprotect(start, bytes, libc::PROT_READ | libc::PROT_EXEC) == 0
        };
        is_sealed.then_some(executable)
    }

    #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
    pub fn new(_: &Linker, _: Doors) -> Option<Self> {
        None
    }

    /// Runs a routine on a record of its port, on the registers, or on an address in the arena, as it was written to.
    #[inline(always)]
    pub(super) fn once(&self, machine: &mut Machine<()>, visit: &mut Visit<'_>, routine: Block, on: usize) -> Status {
        self.enter(self.once, machine, visit, routine, (on, 0, 0))
    }

    /// Runs a port's routine on the records that have a bit, until one is not [`Status::Done`]. Gives the bits that are
    /// left, of which the lowest is that one's.
    #[inline(always)]
    pub(super) fn each(
        &self,
        machine: &mut Machine<()>,
        visit: &mut Visit<'_>,
        routine: Block,
        (records, size): (&[u8], usize),
        wanted: u64,
    ) -> (Status, u64) {
        assert!((wanted.ilog2() as usize + 1) * size <= records.len());
        let status = self.enter(self.each, machine, visit, routine, (records.as_ptr().addr(), wanted, size));
        (status, machine.desk.left)
    }

    #[inline(always)]
    fn enter(
        &self,
        door: usize,
        machine: &mut Machine<()>,
        visit: &mut Visit<'_>,
        routine: Block,
        (on, wanted, size): (usize, u64, usize),
    ) -> Status {
        // SAFETY: the door is code of this form, in pages that last as long as `self`. Only `Native` has routines, and
        // it runs those of the machine's wiring, each on what it was written for. The processor has AVX, since the
        // wiring's instruction set is available. Every routine that is entered gives a `Status`.
        unsafe {
            let door: Door = std::mem::transmute(std::ptr::with_exposed_provenance::<u8>(door));
            std::mem::transmute::<u8, Status>(door(machine, visit, self.blocks + routine.0 * 8, on, wanted, size) as u8)
        }
    }
}

#[cfg(unix)]
impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the mapping is this one's, and no call into it is under way, since each borrows `self`.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.address), self.bytes) };
    }
}

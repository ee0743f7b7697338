//! The ways into native code and out of it, and the memory that it runs in.
//!
//! Native code reads and writes without bounds checks. It stays in bounds because it is written from verified tables,
//! and keeps every invariant of the state that the general routines keep.
#![expect(unsafe_code, reason = "maps generated code, calls it, and is called back by it")]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::emit::{ARENA, CLASS, MACHINE, PARAMETERS, RECORD, of_machine};
use super::link::{Block, Entry, Linker};
use super::x86::{Assembler, Gpr, R8, R15, RAX, RCX, RDI, RDX, RSI, RSP, ZERO};
use super::{Aid, Helper, Reply, Status};
use crate::machine::Machine;
use crate::port::Port;
use crate::row::Sink;
use crate::wiring::Wiring;

const KEPT_FOR_CALLER: [Gpr; 6] = [MACHINE, CLASS, ARENA, RECORD, PARAMETERS, R15];

/// What helpers need beside the machine.
pub struct Visit<'a> {
    pub wiring: &'a Wiring,
    /// Records that have not been loaded, and their port.
    pub records: Option<(&'a Port, &'a [u8])>,
    pub sink: &'a mut dyn Sink,
}

/// Pages that can be read and run, and no longer written.
pub struct Executable {
    address: usize,
    bytes: usize,
    blocks: usize,
}

type Door = unsafe extern "C" fn(*mut Machine<()>, *mut Visit<'_>, usize, usize, u64) -> u64;

/// The start of an entry. It leaves the first argument in `RECORD`, and the second in `R8`.
pub fn come_in(code: &Assembler) {
    KEPT_FOR_CALLER.into_iter().for_each(|kept| code.push(kept));
    code.mov(MACHINE, RDI);
    code.mov(of_machine!(desk.visit), RSI);
    code.mov(of_machine!(desk.stack), RSP);
    code.mov(ARENA, of_machine!(arena.address));
    code.mov(PARAMETERS, RDX);
    code.mov(RECORD, RCX);
}

pub fn go_out(code: &Assembler, status: Status) {
    code.mov(RAX, status as u32);
    KEPT_FOR_CALLER.into_iter().rev().for_each(|kept| code.pop(kept));
    code.ret();
}

pub fn address_of<H: Helper>(_: H) -> usize {
    // The optimiser would fold the assembler's test of its range into a relocation that can't be linked.
    std::hint::black_box(call_helper::<H> as *const () as usize)
}

/// Calls the helper at an address with `RAX`, `RCX` and `RDX`, gives its reply in `RAX` and `RDX`, and keeps `locals`.
pub fn call_out(code: &Assembler, helper: usize, locals: &[Gpr]) {
    let saved = locals.iter().filter(|local| !KEPT_FOR_CALLER.contains(local));
    saved.clone().for_each(|&local| code.push(local));
    code.mov(RDI, MACHINE);
    code.mov(RSI, RAX);
    // The stack is aligned for the call, and `ARENA`, which the helper may move anyway, remembers where it was.
    code.mov(ARENA, RSP);
    code.and(RSP, -16);
    code.mov(R8, helper as i64);
    code.call(R8);
    code.mov(RSP, ARENA);
    code.mov(ARENA, of_machine!(arena.address));
    code.cmp(of_machine!(desk.has_panicked), 0);
    code.when_rarely(!ZERO, || {
        code.mov(RSP, of_machine!(desk.stack));
        go_out(code, Status::Panicked);
    });
    saved.rev().for_each(|&local| code.pop(local));
}

/// A sink's panic can't unwind through native code, so it is caught here and resumed outside.
///
/// # Safety
/// `machine` is the one that `Executable::run` was given, and that call has not returned.
unsafe extern "C" fn call_helper<H: Helper>(machine: *mut Machine<()>, a: u64, c: u64, b: u64) -> Reply {
    const { assert!(size_of::<H>() == 0) };
    // SAFETY: `run` has lent the machine and the visit to native code, which waits for this call and holds no reference
    // to either. The helper has no bytes, is `Copy`, and `address_of` was given one.
    let (machine, visit, helper) =
        unsafe { (&mut *machine, &mut *((*machine).desk.visit as *mut Visit<'_>), std::mem::zeroed::<H>()) };
    catch_unwind(AssertUnwindSafe(|| helper(Aid { machine, visit }, a, b, c))).unwrap_or_else(|panic| {
        machine.desk.has_panicked = true;
        PANIC.set(Some(panic));
        Reply::default()
    })
}

thread_local!(static PANIC: std::cell::Cell<Option<Box<dyn Any + Send>>> = const { std::cell::Cell::new(None) });

#[cold]
#[inline(never)]
fn resume_panic(machine: &mut Machine<()>) -> ! {
    (machine.desk.has_panicked, machine.desk.hits, machine.desk.found_bytes) = Default::default();
    resume_unwind(PANIC.take().expect("a helper has panicked"))
}

impl Executable {
    /// Gives `None` where the system runs no generated code.
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    pub fn new(linker: &Linker) -> Option<Self> {
        let (bytes, flags) = (linker.bytes(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping at an address of the system's choice touches nothing else.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        let address = (start != libc::MAP_FAILED).then(|| start.expose_provenance())?;
        let executable = Self { address, bytes, blocks: address + linker.code_bytes() };
        // SAFETY: the mapping has so many bytes, all zero, and nothing else refers to them. The slice ends before they
        // stop being writable.
        let is_sealed = unsafe {
            linker.write(std::slice::from_raw_parts_mut(start.cast(), bytes));
            libc::mprotect(start, bytes, libc::PROT_READ | libc::PROT_EXEC) == 0
        };
        is_sealed.then_some(executable)
    }

    #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
    pub fn new(_: &Linker) -> Option<Self> {
        None
    }

    #[inline(always)]
    pub(super) fn address_of(&self, block: Block) -> usize {
        self.blocks + block.0 * 8
    }

    /// The arguments must be those that the entry was written for.
    #[inline(always)]
    pub(super) fn run(
        &self,
        machine: &mut Machine<()>,
        visit: &mut Visit<'_>,
        entry: Entry,
        on: (usize, u64),
    ) -> Status {
        // SAFETY: an entry is code of this form, in pages that last as long as `self`. Only `feed` calls this, with the
        // entries of the machine's wiring, and with records that it has checked to be there. The processor has AVX,
        // since the wiring's instruction set is available. Every entry gives a `Status`.
        let status = unsafe {
            let door: Door = std::mem::transmute(std::ptr::with_exposed_provenance::<u8>(self.address + entry.0));
            std::mem::transmute::<u8, Status>(door(machine, visit, self.address_of(entry.1), on.0, on.1) as u8)
        };
        if status == Status::Panicked { resume_panic(machine) } else { status }
    }
}

#[cfg(unix)]
impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the mapping is this one's, and no call into it is under way, since each borrows `self`.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.address), self.bytes) };
    }
}

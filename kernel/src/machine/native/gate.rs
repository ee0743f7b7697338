//! The ways into native code and out of it, and the memory that it runs in.
//!
//! Native code reads and writes without bounds checks. It stays in bounds because it is written from verified tables,
//! and keeps every invariant of the state that the general routines keep.
#![expect(unsafe_code, reason = "maps generated code, calls it, and is called back by it")]

use std::any::Any;
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::with_exposed_provenance;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::emit::{ARENA, CLASS, MACHINE, PARAMETERS, RECORD, field, of_machine};
use super::link::{Block, Linker};
use super::x86::{Assembler, Code, Gpr, Label, Mem, R8, R15, RAX, RCX, RDI, RDX, RSI, RSP, ZERO};
use super::{Aid, Desk, Helper, Reply, Status};
use crate::machine::Machine;
use crate::port::Port;
use crate::row::Sink;
use crate::shortcut::Finish;
use crate::wiring::Wiring;

const KEPT_FOR_CALLER: [Gpr; 6] = [MACHINE, CLASS, ARENA, RECORD, PARAMETERS, R15];

/// What helpers need beside the machine.
#[repr(C)]
pub struct Visit<'a> {
    pub wiring: &'a Wiring,
    pub sink: &'a mut dyn Sink,
    /// An entry that leaves work ends by jumping here, with this visit and its status, and else by returning.
    pub finish: Option<Finish>,
    pub notice: Option<&'a Notice>,
}

impl<'a> Visit<'a> {
    #[inline(always)]
    pub fn new(wiring: &'a Wiring, sink: &'a mut dyn Sink) -> Self {
        Self { wiring, sink, finish: None, notice: None }
    }
}

/// A word that says `busy` while a helper runs. Only helpers call the user's code, so only they can be re-entered.
pub struct Notice {
    pub word: &'static AtomicU32,
    pub at_rest: u32,
    pub busy: u32,
}

/// The address of the block of a routine that Rust calls. It lasts as long as its [`Executable`].
#[derive(Clone, Copy)]
pub struct Entrance(NonZeroUsize);

/// Pages that can be read and run, and no longer written.
pub struct Executable {
    address: usize,
    bytes: usize,
    blocks: usize,
}

/// The start of an entry. It leaves the first argument in `RECORD`, and the second in `R8`.
pub fn come_in(code: &Assembler, port: u32) {
    KEPT_FOR_CALLER.into_iter().for_each(|kept| code.push(kept));
    code.mov(MACHINE, RSI);
    code.mov(of_machine!(desk.visit), RDI);
    code.mov(of_machine!(desk.stack), RSP);
    code.mov(of_machine!(desk.port), port);
    code.mov(ARENA, of_machine!(arena.address));
    code.mov(PARAMETERS, RCX);
    code.mov(RECORD, RDX);
}

/// The end of an entry that has done all its work. The status is in `RAX`.
pub fn go_out(code: &Assembler) {
    restore_registers(code);
    code.ret();
}

fn restore_registers(code: &Assembler) {
    KEPT_FOR_CALLER.into_iter().rev().for_each(|kept| code.pop(kept));
}

/// Leaves an entry from any depth, with work left. The status is in `RAX`.
pub fn early_exit() -> Code {
    let code = Assembler::default();
    code.mov(RSP, of_machine!(desk.stack));
    code.mov(of_machine!(desk.record), RECORD);
    code.mov(RDI, of_machine!(desk.visit));
    restore_registers(&code);
    code.mov(RCX, Mem::at(RDI, 0).field(field!(Visit<'_>, finish)));
    code.test(RCX, RCX);
    code.when_rarely(!ZERO, || {
        code.mov(RSI, RAX);
        code.jump_through(RCX);
    });
    code.ret();
    code.finish()
}

pub fn address_of<H: Helper>(_: H) -> usize {
    // The optimiser would fold the assembler's test of its range into a relocation that can't be linked.
    std::hint::black_box(call_helper::<H> as *const () as usize)
}

/// Calls the helper at an address with `RAX`, `RCX` and `RDX`, gives its reply in `RAX` and `RDX`, and keeps `locals`.
pub fn call_out(code: &Assembler, helper: usize, locals: &[Gpr], on_panic: Label) {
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
    code.jump_if(!ZERO, on_panic);
    saved.rev().for_each(|&local| code.pop(local));
}

/// A sink's panic can't unwind through native code, so it is caught here and resumed outside.
///
/// # Safety
/// `machine` is the one that `Entrance::enter` was given, and that call has not returned.
unsafe extern "C" fn call_helper<H: Helper>(machine: *mut Machine<()>, a: u64, c: u64, b: u64) -> Reply {
    const { assert!(size_of::<H>() == 0) };
    // SAFETY: `enter` has lent the machine and the visit to native code, which waits for this call and holds no
    // reference to either. The helper has no bytes, is `Copy`, and `address_of` was given one.
    let (machine, visit, helper) =
        unsafe { (&mut *machine, &mut *((*machine).desk.visit as *mut Visit<'_>), std::mem::zeroed::<H>()) };
    let notice = visit.notice.inspect(|notice| notice.word.store(notice.busy, Relaxed));
    let reply = catch_unwind(AssertUnwindSafe(|| helper(Aid { machine, visit }, a, b, c))).unwrap_or_else(|panic| {
        machine.desk.has_panicked = true;
        PANIC.set(Some(panic));
        Reply::default()
    });
    notice.inspect(|notice| notice.word.store(notice.at_rest, Relaxed));
    reply
}

thread_local!(static PANIC: std::cell::Cell<Option<Box<dyn Any + Send>>> = const { std::cell::Cell::new(None) });

#[cold]
#[inline(never)]
pub fn resume_panic(desk: &mut Desk) -> ! {
    (desk.has_panicked, desk.hits, desk.found_bytes) = Default::default();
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

    pub(super) fn entrance(&self, entry: Block) -> Entrance {
        Entrance(NonZeroUsize::new(self.address_of(entry)).expect("a mapping is not at zero"))
    }
}

impl Entrance {
    /// Gives a [`Status`], or what the visit's `finish` does.
    ///
    /// # Safety
    /// The entrance is of the visit's wiring, which is the machine's, and the arguments are those that it was written
    /// for. Nothing else uses the machine or the visit until this returns.
    #[inline(always)]
    pub unsafe fn enter(self, visit: *mut Visit<'_>, machine: *mut Machine<()>, on: (usize, Option<u64>)) -> i32 {
        type Code = unsafe extern "C" fn(*mut Visit<'_>, *mut Machine<()>, usize, usize, MaybeUninit<u64>) -> i32;
        let second = on.1.map_or(MaybeUninit::uninit(), MaybeUninit::new);
        // SAFETY: an entry's block starts with the address of code of this form, in pages that last as long as the
        // wiring. The processor has AVX, since the wiring's instruction set is available.
        unsafe { with_exposed_provenance::<Code>(self.0.get()).read()(visit, machine, on.0, self.0.get(), second) }
    }

    /// As `enter`. Only `feed` and `door` call this, with records that they have checked to be there.
    #[inline(always)]
    pub(super) fn run(self, mut visit: Visit<'_>, machine: &mut Machine<()>, on: (usize, Option<u64>)) -> Status {
        // SAFETY: the callers take the entrance from the machine's wiring. Their visits have no `finish`, so it gives a
        // `Status`.
        unsafe { std::mem::transmute::<u8, Status>(self.enter(&raw mut visit, machine, on) as u8) }
    }
}

impl Desk {
    /// The record that the last entry was at, when it called a helper or left. Only a helper, and the end of the push
    /// that called that entry, may ask.
    #[inline(always)]
    pub(crate) fn record_at_work<'a>(&self, wiring: &'a Wiring) -> Option<(&'a Port, &'a [u8])> {
        let port = wiring.ports.get(self.port as usize)?;
        // SAFETY: an entry names a port only if `RECORD` is always at a whole record of it, which the call has lent.
        Some((port, unsafe { std::slice::from_raw_parts(with_exposed_provenance(self.record), port.size) }))
    }
}

#[cfg(unix)]
impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the mapping is this one's, and no call into it is under way, since each borrows `self`.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.address), self.bytes) };
    }
}

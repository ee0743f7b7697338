//! The quick way to push one record: a jump to native code, which returns straight to the caller.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use followby_kernel::Engine;
use followby_kernel::shortcut::{Door, Notice, Progress, Shortcut};

use crate::engine::{fb_engine, run};
use crate::event_type::fb_event_type;
use crate::handle::{self, BUCKETS, Slot};
use crate::row::{Callback, fb_on_row};
use crate::status::*;

/// A type and a length that have passed the checks of `fb_engine_push`.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Known {
    /// The address of the type's handle.
    event_type: usize,
    len: usize,
    door: MaybeUninit<Door>,
}

/// No handle has that address, not even a null one.
const UNKNOWN: Known = Known { event_type: usize::MAX, len: 0, door: MaybeUninit::uninit() };

/// Once it is bound, its fields point to one another, so it must not move.
#[repr(C)]
pub(crate) struct Shortcuts {
    /// It comes first, so that `finish` finds the rest.
    shortcut: MaybeUninit<Shortcut>,
    callback: Callback,
    notice: Option<Notice>,
    engine: *mut fb_engine,
    known: [Known; BUCKETS],
}

impl Shortcuts {
    pub fn new(row: &'static Slot) -> Self {
        let callback = Callback { slot: row, on_row: None, context: null_mut() };
        Self { shortcut: MaybeUninit::uninit(), callback, notice: None, engine: null_mut(), known: [UNKNOWN; BUCKETS] }
    }

    /// Must follow the making of an engine's handle, and each swap.
    ///
    /// # Safety
    /// These are the shortcuts of that engine, which has that handle.
    pub unsafe fn bind(&mut self, handle: *mut fb_engine, engine: &mut Engine) {
        let notice = self.notice.insert(handle::notice(handle));
        self.shortcut.write(engine.shortcut(&raw mut self.callback, notice, finish));
        (self.engine, self.known) = (handle, [UNKNOWN; BUCKETS]);
    }

    pub fn remember(&mut self, event_type: *const fb_event_type, len: usize, door: Door) {
        let known = Known { event_type: event_type.addr(), len, door: MaybeUninit::new(door) };
        self.known[handle::bucket(event_type)] = known;
    }

    /// # Safety
    /// The handle is null, or came from this library at some time.
    #[inline(always)]
    pub unsafe fn door(&self, event_type: *const fb_event_type, len: usize) -> Option<Door> {
        let known = &self.known[handle::bucket(event_type)];
        (known.event_type == event_type.addr() && known.len == len).then(|| known.door.assume_init())
    }

    /// Nothing may follow this call, so that it is a jump. No panic leaves it: native code catches those of its helpers.
    ///
    /// # Safety
    /// The engine is at rest, and the door is its own for this record.
    #[inline(always)]
    pub unsafe fn push(
        this: *mut Self,
        door: Door,
        record: *const u8,
        on_row: fb_on_row,
        context: *mut c_void,
    ) -> fb_status {
        const { assert!(FB_OK == 0 && FB_VIOLATION == 1) };
        ((*this).callback.on_row, (*this).callback.context) = (on_row, context);
        Shortcut::push(this.cast(), door, record)
    }
}

unsafe extern "C" fn finish(shortcut: *mut (), progress: Progress) -> fb_status {
    let Shortcuts { engine, callback: Callback { on_row, context, .. }, .. } = *shortcut.cast();
    guard_status(|| run(engine, on_row, context, |engine, sink| engine.finish_shortcut(progress, sink)))
}

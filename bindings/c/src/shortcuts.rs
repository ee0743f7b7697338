//! The quick way to push one record: a jump to native code, which returns straight to the caller.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use followby_kernel::shortcut::{Door, Notice, Progress, Shortcut};
use followby_kernel::{Engine, EventType};

use crate::engine::{fb_engine, run};
use crate::event_type::fb_event_type;
use crate::handle::{self, BUCKETS, Slot};
use crate::row::{Callback, fb_on_row};
use crate::status::*;

/// A type that has passed the checks of `fb_engine_push`.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Known {
    /// The address of the type's handle, if it has a door.
    event_type: usize,
    /// The same, door or not.
    looked_up: usize,
    len: usize,
    door: MaybeUninit<Door>,
}

/// No handle has that address, not even a null one.
const UNKNOWN: Known = Known { event_type: usize::MAX, looked_up: usize::MAX, len: 0, door: MaybeUninit::uninit() };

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

    /// `id` is that of the handle.
    #[inline(always)]
    pub fn remember(&mut self, engine: &Engine, event_type: *const fb_event_type, id: EventType) {
        let (known, looked_up) = (&mut self.known[handle::bucket(event_type)], event_type.addr());
        if known.looked_up != looked_up {
            std::hint::cold_path();
            *known = engine.door(id).map_or(Known { looked_up, ..UNKNOWN }, |(door, len)| Known {
                event_type: looked_up,
                looked_up,
                len,
                door: MaybeUninit::new(door),
            });
        }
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

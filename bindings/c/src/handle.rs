//! Handles. Each points to a slot, which says what kind of object it holds and whether that is in use.
//!
//! Slots are never given back to the allocator, so even a freed handle can be read. A freed slot waits behind
//! `QUARANTINE` others before it is used again, and only then can a stale handle pass for a new one.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Mutex, PoisonError};

use followby_kernel::shortcut::Notice;

use crate::pointers::out;
use crate::status::*;

const QUARANTINE: usize = 4096;
/// So many lasting handles in a row have distinct [`bucket`]s.
pub(crate) const BUCKETS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Batch,
    Buffer,
    Builder,
    Changes,
    Engine,
    EventType,
    Functions,
    Program,
    Remote,
    Router,
    Row,
    Update,
}

impl Kind {
    /// The state of a slot that holds such an object, at rest. It is unlike the first word of anything else.
    const fn state(self) -> u32 {
        0x7BF0_11B0 + self as u32
    }
}

const VACANT: u32 = 0;
/// These two are added to a kind's state.
const IN_USE: u32 = 1 << 9;
const POISONED: u32 = 1 << 10;

/// An object that C holds by a handle. A `*mut Self` that C sees points to a `Slot`.
pub(crate) trait Handle: Sized {
    const KIND: Kind;
}

/// The caller orders the uses of a handle, so relaxed operations do, and cost nothing.
#[derive(Default)]
pub(crate) struct Slot {
    state: AtomicU32,
    object: AtomicPtr<()>,
}

static VACANCIES: Mutex<VecDeque<&'static Slot>> = Mutex::new(VecDeque::new());

impl Slot {
    pub fn take() -> &'static Self {
        let mut vacancies = VACANCIES.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = if vacancies.len() > QUARANTINE { vacancies.pop_front() } else { None };
        reused.unwrap_or_else(|| Box::leak(Box::default()))
    }

    pub fn give_back(&'static self) {
        self.vacate();
        VACANCIES.lock().unwrap_or_else(PoisonError::into_inner).push_back(self);
    }

    /// The object must last until the slot is vacated.
    #[inline(always)]
    pub fn fill<T: Handle>(&'static self, object: *mut T) -> *mut T {
        self.object.store(object.cast(), Relaxed);
        self.state.store(T::KIND.state(), Relaxed);
        std::ptr::from_ref(self).cast_mut().cast()
    }

    #[inline(always)]
    pub fn vacate(&self) {
        self.state.store(VACANT, Relaxed);
    }
}

pub(crate) fn new<T: Handle>(object: T) -> *mut T {
    Slot::take().fill(Box::into_raw(Box::new(object)))
}

/// As `new`, for an object that is never freed.
pub(crate) fn new_lasting<T: Handle>(object: T) -> *mut T {
    static UNUSED: Mutex<&'static [Slot]> = Mutex::new(&[]);
    let mut unused = UNUSED.lock().unwrap_or_else(PoisonError::into_inner);
    if unused.is_empty() {
        *unused = Vec::leak(std::iter::repeat_with(Slot::default).take(BUCKETS).collect());
    }
    unused.split_off_first().expect("there are more").fill(Box::into_raw(Box::new(object)))
}

#[inline(always)]
pub(crate) fn bucket<T: Handle>(handle: *const T) -> usize {
    handle.addr() / size_of::<Slot>() % BUCKETS
}

/// The body of a call that makes an object, and gives its handle through `result`.
pub(crate) unsafe fn create<T: Handle>(result: *mut *mut T, make: impl FnOnce() -> Result<T, Failed>) -> fb_status {
    guard(|| {
        let result = out(result)?.write(null_mut());
        *result = new(make()?);
        Ok(())
    })
}

/// # Safety
/// The handle is null, or came from this library at some time.
#[inline(always)]
unsafe fn slot_at_rest<T: Handle>(handle: *const T) -> Result<&'static Slot, Failed> {
    good_slot(handle).ok_or_else(|| misuse(handle.cast::<Slot>().as_ref(), T::KIND))
}

/// As `slot_at_rest`, but it records no error.
#[inline(always)]
unsafe fn good_slot<T: Handle>(handle: *const T) -> Option<&'static Slot> {
    handle.cast::<Slot>().as_ref().filter(|slot| slot.state.load(Relaxed) == T::KIND.state())
}

#[cold]
#[inline(never)]
fn misuse(slot: Option<&Slot>, kind: Kind) -> Failed {
    let (status, cause) = match slot.map(|slot| slot.state.load(Relaxed)) {
        None => (FB_ERROR_HANDLE, "is null"),
        Some(VACANT) if matches!(kind, Kind::Row) => (FB_ERROR_HANDLE, "is used outside its callback"),
        Some(VACANT) => (FB_ERROR_HANDLE, "has been freed"),
        Some(state) if state == kind.state() + IN_USE => (FB_ERROR_IN_USE, "is in use by a call that hasn't returned"),
        Some(state) if state == kind.state() + POISONED => (FB_ERROR_INTERNAL, "met a fault earlier: free it"),
        Some(_) => (FB_ERROR_HANDLE, "is a handle of another kind"),
    };
    fail(status, format_args!("the {kind:?} handle {cause}"))
}

/// # Safety
/// As for `slot_at_rest`, and nothing changes or frees the object while the reference is used.
#[inline(always)]
pub(crate) unsafe fn get<'a, T: Handle>(handle: *const T) -> Result<&'a T, Failed> {
    Ok(&*slot_at_rest(handle)?.object.load(Relaxed).cast())
}

/// The object, if the handle is good. It records no error.
///
/// # Safety
/// As for `slot_at_rest`.
#[inline(always)]
pub(crate) unsafe fn peek<T: Handle>(handle: *const T) -> Option<*mut T> {
    Some(good_slot(handle)?.object.load(Relaxed).cast())
}

/// Lets the kernel mark a good handle as `with` does.
pub(crate) unsafe fn notice<T: Handle>(handle: *const T) -> Notice {
    Notice { word: &(*handle.cast::<Slot>()).state, at_rest: T::KIND.state(), busy: T::KIND.state() + IN_USE }
}

/// Is dropped only by a panic.
struct Poison(&'static Slot, Kind);

impl Drop for Poison {
    fn drop(&mut self) {
        self.0.state.store(self.1.state() + POISONED, Relaxed);
    }
}

/// Lends the object to `change`, and refuses every other use of the handle until that returns.
///
/// # Safety
/// As for `slot_at_rest`, and no other thread is using the handle.
#[inline(always)]
pub(crate) unsafe fn with<T: Handle, R>(
    handle: *mut T,
    change: impl FnOnce(&mut T) -> Result<R, Failed>,
) -> Result<R, Failed> {
    let slot = slot_at_rest(handle)?;
    slot.state.store(T::KIND.state() + IN_USE, Relaxed);
    let poison = Poison(slot, T::KIND);
    let result = change(&mut *slot.object.load(Relaxed).cast());
    std::mem::forget(poison);
    slot.state.store(T::KIND.state(), Relaxed);
    result
}

/// The body of a call that frees a handle.
///
/// # Safety
/// As for `with`.
pub(crate) unsafe fn free<T: Handle>(handle: *mut T) -> fb_status {
    guard(|| {
        let Some(slot) = handle.cast::<Slot>().as_ref() else { return Ok(()) };
        if slot.state.load(Relaxed) != T::KIND.state() + POISONED {
            slot_at_rest(handle)?;
        }
        let object = Box::from_raw(slot.object.swap(null_mut(), Relaxed).cast::<T>());
        slot.give_back();
        drop(object);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    struct Probe;

    impl Handle for Probe {
        const KIND: Kind = Kind::Engine;
    }

    fn last_error() -> &'static str {
        // SAFETY: the message ends in a zero, and each caller reads it at once.
        unsafe { CStr::from_ptr(fb_last_error()) }.to_str().unwrap()
    }

    #[test]
    fn a_panic_is_a_status_and_leaves_a_handle_that_can_only_be_freed() {
        let handle = new(Probe);
        // SAFETY: the handle came from `new`, and stays on this thread.
        unsafe {
            assert_eq!(guard(|| with(handle, |_| panic!("an index is {}", 7))), FB_ERROR_INTERNAL);
            assert_eq!(last_error(), "a fault in followby: an index is 7");
            assert_eq!(guard(|| with(handle, |_| Ok(()))), FB_ERROR_INTERNAL);
            assert_eq!(last_error(), "the Engine handle met a fault earlier: free it");
            assert_eq!([free(handle), free(handle)], [FB_OK, FB_ERROR_HANDLE]);
        }
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        fail(FB_ERROR_ARGUMENT, "é".repeat(600));
        assert_eq!(last_error(), "é".repeat(511));
    }
}

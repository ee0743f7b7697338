//! Statuses, and the message of each thread's last error.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_char;
use std::fmt::{self, Display, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use followby_kernel::{MessageError, Outcome, Program, RunError, SetupError};

/// What came of a call. Errors are negative. A pre-trade check sends an order on only after FB_OK.
pub type fb_status = i32;

pub const FB_OK: fb_status = 0;
/// The call succeeded, and a `@never` rule gave a row.
pub const FB_VIOLATION: fb_status = 1;
/// A pointer is null, or a value is out of range.
pub const FB_ERROR_ARGUMENT: fb_status = -1;
/// A handle is null, freed, or of another kind.
pub const FB_ERROR_HANDLE: fb_status = -2;
/// The handle is in use by the call whose callback this is.
pub const FB_ERROR_IN_USE: fb_status = -3;
/// There is no such event type, rule, field, column or variable.
pub const FB_ERROR_NOT_FOUND: fb_status = -4;
pub const FB_ERROR_COMPILE: fb_status = -5;
/// A file can't be read.
pub const FB_ERROR_FILE: fb_status = -6;
/// An image is damaged, or of another version.
pub const FB_ERROR_IMAGE: fb_status = -7;
/// A snapshot is damaged, or of another version.
pub const FB_ERROR_SNAPSHOT: fb_status = -8;
/// A layout is wrong, or the processor lacks the instruction set.
pub const FB_ERROR_SETUP: fb_status = -9;
/// The memory can't be had, or can't be locked.
pub const FB_ERROR_MEMORY: fb_status = -10;
/// A rule reached a limit, and has halted. The others saw the event, and go on.
pub const FB_ERROR_LIMIT: fb_status = -11;
/// A record or a message can't be read. No rule saw it.
pub const FB_ERROR_MALFORMED: fb_status = -12;
pub const FB_ERROR_UNKNOWN_TAG: fb_status = -13;
/// The update was prepared for another engine, or before another swap.
pub const FB_ERROR_STALE: fb_status = -14;
/// A fault in the library itself. A handle that the call was changing can only be freed.
pub const FB_ERROR_INTERNAL: fb_status = -15;

/// An error whose message has been recorded.
pub(crate) struct Failed(pub fb_status);

const MESSAGE_BYTES: usize = 1024;

/// Text that ends in a zero, and is cut short if it doesn't fit.
struct Message {
    bytes: [u8; MESSAGE_BYTES],
    len: usize,
}

impl Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let len = text.floor_char_boundary(MESSAGE_BYTES - 1 - self.len);
        self.bytes[self.len..][..len].copy_from_slice(&text.as_bytes()[..len]);
        self.len += len;
        if len == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

thread_local! {
    /// It has no destructor, so its first use allocates nothing.
    static LAST_ERROR: RefCell<Message> = const { RefCell::new(Message { bytes: [0; MESSAGE_BYTES], len: 0 }) };
}

#[cold]
#[inline(never)]
pub(crate) fn fail(status: fb_status, cause: impl Display) -> Failed {
    LAST_ERROR.with_borrow_mut(|message| {
        message.len = 0;
        _ = write!(message, "{cause}");
        message.bytes[message.len] = 0;
    });
    Failed(status)
}

#[cold]
fn panicked(payload: Box<dyn Any + Send>) -> Failed {
    let text = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
    fail(FB_ERROR_INTERNAL, format_args!("a fault in followby: {}", text.unwrap_or("it panicked")))
}

/// The body of a call that may give FB_VIOLATION.
#[inline(always)]
pub(crate) fn guard_status(body: impl FnOnce() -> Result<fb_status, Failed>) -> fb_status {
    let status = || body().unwrap_or_else(|failed| failed.0);
    catch_unwind(AssertUnwindSafe(status)).unwrap_or_else(|payload| panicked(payload).0)
}

/// The body of any other call.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Failed>) -> fb_status {
    guard_status(|| body().map(|()| FB_OK))
}

#[inline(always)]
pub(crate) fn verdict(outcome: Outcome) -> fb_status {
    if outcome.violated { FB_VIOLATION } else { FB_OK }
}

#[cold]
#[inline(never)]
pub(crate) fn run_failure(error: RunError, program: &Program) -> Failed {
    let status = match error {
        RunError::UnknownType => FB_ERROR_NOT_FOUND,
        _ if error.is_limit() => FB_ERROR_LIMIT,
        _ => FB_ERROR_MALFORMED,
    };
    fail(status, error.display(program))
}

#[cold]
#[inline(never)]
pub(crate) fn message_failure(error: MessageError, program: &Program) -> Failed {
    match error {
        MessageError::Run(error) => run_failure(error, program),
        MessageError::UnknownTag { .. } => fail(FB_ERROR_UNKNOWN_TAG, error),
        _ => fail(FB_ERROR_MALFORMED, error),
    }
}

impl From<SetupError> for Failed {
    fn from(error: SetupError) -> Self {
        let status = match error {
            SetupError::Memory { .. } | SetupError::Lock { .. } => FB_ERROR_MEMORY,
            SetupError::Snapshot(_) => FB_ERROR_SNAPSHOT,
            _ => FB_ERROR_SETUP,
        };
        fail(status, error)
    }
}

/// The message of this thread's last error, which lasts until its next. It is never null.
#[unsafe(no_mangle)]
pub extern "C" fn fb_last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.bytes.as_ptr().cast())
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn fb_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

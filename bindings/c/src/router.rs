//! Wire messages, whose tag selects their event type.

use std::ffi::c_void;

use followby_kernel::shortcut::Routed;
use followby_kernel::{ByteOrder, Framing, Router};

use crate::engine::fb_engine;
use crate::event_type::fb_event_type;
use crate::handle::{self, Handle, Kind};
use crate::layout::{byte_order, fb_byte_order};
use crate::pointers::{given, out, put, slice, unknown};
use crate::row::fb_on_row;
use crate::shortcuts::Shortcuts;
use crate::status::*;

/// Selects each message's event type by a tag in the message. A message may be longer than its type's layout.
pub struct fb_router(Router);

impl Handle for fb_router {
    const KIND: Kind = Kind::Router;
}

/// What became of a router's messages. Each is counted once.
#[repr(C)]
pub struct fb_router_counters {
    pub pushed: u64,
    /// With a tag that is ignored by name, or a session's own packet.
    pub ignored: u64,
    /// With any other tag that has no event type.
    pub unknown: u64,
    /// Too short, or wrongly framed.
    pub malformed: u64,
}

pub type fb_protocol = u32;

/// As the other members of the fb_framing say.
pub const FB_LENGTH_PREFIXED: fb_protocol = 0;
/// The message blocks of a MoldUDP64 packet, which follow its 20-byte header.
pub const FB_MOLD_UDP64: fb_protocol = 1;
/// A SoupBinTCP stream. Its sequenced and unsequenced packets hold messages, and the others are ignored.
pub const FB_SOUP_BIN_TCP: fb_protocol = 2;

/// How messages follow one another: each has a header, which starts with a length.
#[repr(C)]
pub struct fb_framing {
    pub protocol: fb_protocol,
    pub length_width: usize,
    pub order: fb_byte_order,
    /// Zero means that the header is the length alone.
    pub header_bytes: usize,
    pub length_counts_header: bool,
    /// A run may end within a frame, as a read from TCP does. Otherwise that is an error.
    pub is_stream: bool,
}

impl fb_framing {
    #[inline]
    fn read(&self) -> Result<Framing, Failed> {
        match self.protocol {
            FB_MOLD_UDP64 => return Ok(Framing::MOLD_UDP64),
            FB_SOUP_BIN_TCP => return Ok(Framing::SOUP_BIN_TCP),
            FB_LENGTH_PREFIXED => {}
            other => return Err(unknown("fb_protocol", other)),
        }
        let header_bytes = if self.header_bytes == 0 { self.length_width } else { self.header_bytes };
        if header_bytes < self.length_width {
            return Err(fail(FB_ERROR_ARGUMENT, "the header is too short to hold the length"));
        }
        let framing = Framing::new(number_width(self.length_width)?, byte_order(self.order)?);
        let framing = framing.with_header(header_bytes, self.length_counts_header);
        Ok(if self.is_stream { framing.in_stream() } else { framing })
    }
}

/// Takes what came of each message of a run, after its rows.
pub type fb_on_verdict =
    Option<unsafe extern "C" fn(status: fb_status, message: *const c_void, len: usize, context: *mut c_void)>;

fn number_width(width: usize) -> Result<u8, Failed> {
    match width {
        1..=8 => Ok(width as u8),
        _ => Err(fail(FB_ERROR_ARGUMENT, format_args!("a tag or a length has 1 to 8 bytes, not {width}"))),
    }
}

unsafe fn configure(router: *mut fb_router, change: impl FnOnce(Router) -> Router) -> Result<(), Failed> {
    handle::with(router, |router| {
        router.0 = change(std::mem::replace(&mut router.0, Router::new(0, 1, ByteOrder::Big)));
        Ok(())
    })
}

/// The tag is the unsigned number in `width` bytes at `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_router_new(
    offset: usize,
    width: usize,
    order: fb_byte_order,
    router: *mut *mut fb_router,
) -> fb_status {
    handle::create(router, || Ok(fb_router(Router::new(offset, number_width(width)?, byte_order(order)?))))
}

/// Messages with this tag are events of this type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_router_route(
    router: *mut fb_router,
    tag: u64,
    event_type: *const fb_event_type,
) -> fb_status {
    guard(|| {
        let event_type = handle::get(event_type)?.id;
        configure(router, |router| router.route(tag, event_type))
    })
}

/// Messages with this tag are only counted. They don't move the clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_router_ignore(router: *mut fb_router, tag: u64) -> fb_status {
    guard(|| configure(router, |router| router.ignore(tag)))
}

/// An unknown tag is only counted, and is no error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_router_ignore_unknown(router: *mut fb_router) -> fb_status {
    guard(|| configure(router, Router::ignore_unknown))
}

/// The `width` bytes at `offset`, in the tag's byte order, give the length of the fixed block that follows a header of
/// `header_bytes`, as in SBE. A block that ends before its layout does is malformed, whatever follows it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_router_block_length(
    router: *mut fb_router,
    offset: usize,
    width: usize,
    header_bytes: usize,
) -> fb_status {
    guard(|| {
        let width = number_width(width)?;
        configure(router, |router| router.with_block_length(offset, width, header_bytes))
    })
}

/// Handles one message where it lies. `on_row` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_router_push(
    router: *mut fb_router,
    engine: *mut fb_engine,
    message: *const c_void,
    len: usize,
    on_row: fb_on_row,
    context: *mut c_void,
) -> fb_status {
    if let Some(own_router) = handle::peek(router)
        && let Some(own) = handle::peek(engine)
        && !message.is_null()
        && isize::try_from(len).is_ok()
    {
        match (*own_router).0.door(&(*own).engine, std::slice::from_raw_parts(message.cast(), len)) {
            Routed::Door(door) => {
                return Shortcuts::push(&raw mut (*own).shortcuts, door, message.cast(), on_row, context);
            }
            Routed::Ignored => return FB_OK,
            Routed::Unusual => {}
        }
    }
    std::hint::cold_path();
    push_with_checks(router, engine, message, len, on_row, context)
}

/// As on the quick way, the router is let go before any callback.
#[inline(never)]
unsafe extern "C" fn push_with_checks(
    router: *mut fb_router,
    engine: *mut fb_engine,
    message: *const c_void,
    len: usize,
    on_row: fb_on_row,
    context: *mut c_void,
) -> fb_status {
    guard_status(|| {
        let message = slice(message.cast(), len)?;
        handle::with(engine, |own| {
            let failure = |error| message_failure(error, &own.program);
            match handle::with(router, |router| router.0.admit(&own.engine, message).map_err(failure))? {
                Some((id, record)) => own.run(on_row, context, |engine, sink| engine.push(id, record, sink)),
                None => Ok(FB_OK),
            }
        })
    })
}

/// Handles each message of a run. An error in one doesn't stop the next. If the framing breaks, `on_verdict` gets all
/// the bytes that are left. The status is the last error, or else FB_VIOLATION if any message brought one.
///
/// `*used` is `len`, unless a stream ends within a frame: pass the rest again, with what follows. Either callback may
/// be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_router_push_run(
    router: *mut fb_router,
    engine: *mut fb_engine,
    framing: *const fb_framing,
    run: *const c_void,
    len: usize,
    used: *mut usize,
    on_row: fb_on_row,
    on_verdict: fb_on_verdict,
    context: *mut c_void,
) -> fb_status {
    guard_status(|| {
        let used = out(used)?.write(0);
        let (framing, run) = (given(framing, "framing")?.read()?, slice(run.cast(), len)?);
        handle::with(router, |router| {
            handle::with(engine, |own| {
                let (mut sink, mut worst) = (own.callback(on_row, context), FB_OK);
                *used = router.0.push_run(&mut own.engine, framing, run, &mut sink, |_, message, outcome| {
                    let status = outcome.map_or_else(|error| message_failure(error, &own.program).0, verdict);
                    if status < 0 || worst == FB_OK {
                        worst = status;
                    }
                    if let Some(on_verdict) = on_verdict {
                        on_verdict(status, message.as_ptr().cast(), message.len(), context);
                    }
                });
                Ok(worst)
            })
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_router_read_counters(
    router: *mut fb_router,
    counters: *mut fb_router_counters,
) -> fb_status {
    guard(|| {
        let followby_kernel::RouterCounters { pushed, ignored, unknown, malformed, .. } =
            handle::get(router)?.0.counters();
        put(counters, fb_router_counters { pushed, ignored, unknown, malformed })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_router_free(router: *mut fb_router) -> fb_status {
    handle::free(router)
}

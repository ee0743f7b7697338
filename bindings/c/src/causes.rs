//! Events that come with an id and causes.

use std::ffi::c_void;

use followby_kernel::{Id, Literal, Records};

use crate::batch::fb_batch;
use crate::builder::{choose, fb_builder};
use crate::engine::{fb_engine, run};
use crate::event_type::fb_event_type;
use crate::handle;
use crate::literal::fb_literal;
use crate::pointers::{given, put, slice};
use crate::row::fb_on_row;
use crate::status::*;

/// An event's id and those of its causes. An id is an FB_LONG, an FB_INT or an FB_TEXT.
#[repr(C)]
pub struct fb_links {
    /// With FB_NULL, its id is its position among all the records pushed, from 1.
    pub id: fb_literal,
    pub causes: *const fb_literal,
    pub cause_count: usize,
}

/// What an engine could not make of the causes that it was given.
#[repr(C)]
pub struct fb_cause_counters {
    /// The input events within which ancestry is exact, or zero if no rule tests causes.
    pub horizon: u64,
    /// Causes that name no event. They are ignored.
    pub unknown: u64,
    /// Causes that name their own effect, or a later event. They are ignored.
    pub late: u64,
    /// Causes from before the horizon. Each is taken to have no cause itself.
    pub beyond_horizon: u64,
    /// Causes given for an event whose type is `caused only by` others. They are ignored.
    pub overruled: u64,
    /// Tests of an event from before the horizon that were taken to be false.
    pub inexact_tests: u64,
}

unsafe fn id(literal: &fb_literal) -> Result<Option<Id<'_>>, Failed> {
    match literal.read()? {
        Literal::Null => Ok(None),
        Literal::Long(number) => Ok(Some(Id::Number(number))),
        Literal::Text(text) => Ok(Some(Id::Text(text))),
        _ => Err(fail(FB_ERROR_ARGUMENT, "an id is a whole number or text")),
    }
}

unsafe fn push(
    engine: *mut fb_engine,
    (event_type, record): (&fb_event_type, Records<'_>),
    links: *const fb_links,
    on_row: fb_on_row,
    context: *mut c_void,
) -> Result<fb_status, Failed> {
    let links = given(links, "fb_links")?;
    let (own, causes) = (id(&links.id)?, slice(links.causes, links.cause_count)?);
    for cause in causes {
        id(cause)?.ok_or_else(|| fail(FB_ERROR_ARGUMENT, "a cause is null"))?;
    }
    let causes = causes.iter().filter_map(|cause| id(cause).ok().flatten());
    run(engine, on_row, context, |engine, sink| engine.push_caused(event_type.id, record, own, causes, sink))
}

/// As fb_engine_push, for a record that has an id or causes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_push_caused(
    engine: *mut fb_engine,
    event_type: *const fb_event_type,
    record: *const c_void,
    len: usize,
    links: *const fb_links,
    on_row: fb_on_row,
    context: *mut c_void,
) -> fb_status {
    guard_status(|| {
        let record = (handle::get(event_type)?, slice(record.cast::<u8>(), len)?.into());
        push(engine, record, links, on_row, context)
    })
}

/// The same for a batch that has just one record.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_push_batch_caused(
    engine: *mut fb_engine,
    batch: *mut fb_batch,
    links: *const fb_links,
    on_row: fb_on_row,
    context: *mut c_void,
) -> fb_status {
    guard_status(|| {
        handle::with(batch, |batch| push(engine, (batch.event_type, batch.records.records()), links, on_row, context))
    })
}

/// The input events within which ancestry is exact. By default, a million. Their history takes up to half of the
/// memory, and only if some rule tests causes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_builder_horizon(builder: *mut fb_builder, events: usize) -> fb_status {
    choose(builder, |choices, _| Ok(choices.horizon(events)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_cause_counters(
    engine: *mut fb_engine,
    counters: *mut fb_cause_counters,
) -> fb_status {
    guard(|| {
        let followby_kernel::CauseCounters { horizon, unknown, late, beyond_horizon, overruled, inexact_tests, .. } =
            handle::get(engine)?.engine.cause_counters();
        put(counters, fb_cause_counters { horizon, unknown, late, beyond_horizon, overruled, inexact_tests })
    })
}

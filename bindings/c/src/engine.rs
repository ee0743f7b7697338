//! The engine, and the calls that move it.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use followby_kernel::{Engine, Outcome, Program, RunError, VariableError};

use crate::batch::fb_batch;
use crate::buffer::fb_buffer;
use crate::builder::fb_builder;
use crate::event_type::fb_event_type;
use crate::handle::{self, Handle, Kind, Slot};
use crate::literal::fb_literal;
use crate::pointers::{given, item, put, slice, string};
use crate::row::{Callback, fb_on_row};
use crate::shortcuts::Shortcuts;
use crate::status::*;
use crate::update::fb_changes;

/// One program's state. It runs on the caller's thread. Its clock and its rules start at the first call that gives a
/// time. Its own callbacks can't use it, but can use an fb_remote.
pub struct fb_engine {
    pub(crate) engine: Engine,
    /// The running one, for naming rules while the engine is lent.
    pub(crate) program: Program,
    /// The handle of each row in turn.
    row: &'static Slot,
    pub(crate) shortcuts: Shortcuts,
}

impl Handle for fb_engine {
    const KIND: Kind = Kind::Engine;
}

impl fb_engine {
    fn new(engine: Engine) -> Self {
        let row = Slot::take();
        Self { program: engine.program().clone(), engine, row, shortcuts: Shortcuts::new(row) }
    }

    #[inline(always)]
    pub(crate) fn callback(&self, on_row: fb_on_row, context: *mut c_void) -> Callback {
        Callback { slot: self.row, on_row, context }
    }

    #[inline(always)]
    pub(crate) fn run(
        &mut self,
        on_row: fb_on_row,
        context: *mut c_void,
        call: impl FnOnce(&mut Engine, &mut Callback) -> Result<Outcome, RunError>,
    ) -> Result<fb_status, Failed> {
        let mut sink = self.callback(on_row, context);
        call(&mut self.engine, &mut sink).map(verdict).map_err(|error| run_failure(error, self.engine.program()))
    }
}

impl Drop for fb_engine {
    fn drop(&mut self) {
        self.row.give_back();
    }
}

unsafe fn create(engine: *mut *mut fb_engine, make: impl FnOnce() -> Result<Engine, Failed>) -> fb_status {
    let status = handle::create(engine, || make().map(fb_engine::new));
    if let Some(own) = engine.as_ref().and_then(|&handle| handle::peek(handle)?.as_mut()) {
        own.shortcuts.bind(*engine, &mut own.engine);
    }
    status
}

#[inline(always)]
pub(crate) unsafe fn run(
    engine: *mut fb_engine,
    on_row: fb_on_row,
    context: *mut c_void,
    call: impl FnOnce(&mut Engine, &mut Callback) -> Result<Outcome, RunError>,
) -> Result<fb_status, Failed> {
    handle::with(engine, |own| own.run(on_row, context, call))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_new(builder: *const fb_builder, engine: *mut *mut fb_engine) -> fb_status {
    create(engine, || Ok(handle::get(builder)?.choices.clone().build()?))
}

/// Makes an engine that goes on from a snapshot. The builder's program may differ from the one that was running, as in
/// a swap. `changes` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_restore(
    builder: *const fb_builder,
    snapshot: *const c_void,
    len: usize,
    engine: *mut *mut fb_engine,
    changes: *mut *mut fb_changes,
) -> fb_status {
    if !changes.is_null() {
        changes.write(null_mut());
    }
    create(engine, || {
        let builder = handle::get(builder)?;
        let (engine, found) = builder.choices.clone().restore(slice(snapshot.cast(), len)?)?;
        if !changes.is_null() {
            changes.write(handle::new(fb_changes::new(&found, &builder.program)));
        }
        Ok(engine)
    })
}

/// Handles one record, of just its layout's size, where it lies. `on_row` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_push(
    engine: *mut fb_engine,
    event_type: *const fb_event_type,
    record: *const c_void,
    len: usize,
    on_row: fb_on_row,
    context: *mut c_void,
) -> fb_status {
    if let Some(own) = handle::peek(engine)
        && let Some(door) = (*own).shortcuts.door(event_type, len)
        && !record.is_null()
    {
        return Shortcuts::push(&raw mut (*own).shortcuts, door, record.cast(), on_row, context);
    }
    std::hint::cold_path();
    push_with_checks(engine, event_type, record, len, on_row, context)
}

/// It has the caller's own form, so that the caller can jump to it.
#[inline(never)]
unsafe extern "C" fn push_with_checks(
    engine: *mut fb_engine,
    event_type: *const fb_event_type,
    record: *const c_void,
    len: usize,
    on_row: fb_on_row,
    context: *mut c_void,
) -> fb_status {
    guard_status(|| {
        let (id, record) = (handle::get(event_type)?.id, slice(record.cast::<u8>(), len)?);
        handle::with(engine, |own| {
            own.shortcuts.remember(&own.engine, event_type, id);
            own.run(on_row, context, |engine, sink| engine.push(id, record, sink))
        })
    })
}

/// Handles `len` bytes of records, back to back. It gives the rows that pushing each would, and sooner. It stops after
/// a record that brings an error, and fb_engine_events shows which.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_push_many(
    engine: *mut fb_engine,
    event_type: *const fb_event_type,
    records: *const c_void,
    len: usize,
    on_row: fb_on_row,
    context: *mut c_void,
) -> fb_status {
    guard_status(|| {
        let (event_type, records) = (handle::get(event_type)?.id, slice(records.cast::<u8>(), len)?);
        run(engine, on_row, context, |engine, sink| engine.push_batch(event_type, records, sink))
    })
}

/// As fb_engine_push_many, for an event type that has been given no layout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_push_batch(
    engine: *mut fb_engine,
    batch: *mut fb_batch,
    on_row: fb_on_row,
    context: *mut c_void,
) -> fb_status {
    guard_status(|| {
        handle::with(batch, |batch| {
            run(engine, on_row, context, |engine, sink| engine.push_batch(batch.event_type.id, &batch.records, sink))
        })
    })
}

/// Moves the clock on to `time`, in nanoseconds, and fires the timers due by then. An earlier time moves nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_advance(
    engine: *mut fb_engine,
    time: i64,
    on_row: fb_on_row,
    context: *mut c_void,
) -> fb_status {
    guard_status(|| run(engine, on_row, context, |engine, sink| engine.advance(time, sink)))
}

/// When the next timer falls due, or INT64_MAX. No row can come before then, unless an event does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_next_deadline(engine: *mut fb_engine, time: *mut i64) -> fb_status {
    guard(|| handle::with(engine, |own| put(time, own.engine.next_deadline().unwrap_or(i64::MAX))))
}

/// The time that the engine has reached, or INT64_MIN before it starts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_clock(engine: *mut fb_engine, time: *mut i64) -> fb_status {
    guard(|| put(time, handle::get(engine)?.engine.clock().unwrap_or(i64::MIN)))
}

/// The records pushed so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_events(engine: *mut fb_engine, events: *mut u64) -> fb_status {
    guard(|| put(events, handle::get(engine)?.engine.events()))
}

/// Switches a rule off, or on. One that is switched on, also after it has halted, starts with no state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_set_enabled(engine: *mut fb_engine, rule: usize, enabled: bool) -> fb_status {
    guard(|| {
        handle::with(engine, |own| {
            item(own.engine.program().rules(), rule, "rule")?;
            own.engine.set_enabled(rule, enabled);
            Ok(())
        })
    })
}

/// Gives a variable a value, which the next event sees.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_set_variable(
    engine: *mut fb_engine,
    name: *const c_char,
    value: *const fb_literal,
) -> fb_status {
    guard(|| {
        let (name, value) = (string(name, "name")?, given(value, "value")?.read()?);
        handle::with(engine, |own| {
            own.engine.set_variable(name, value).map_err(|error| {
                let status = match error {
                    VariableError::Unknown => FB_ERROR_NOT_FOUND,
                    VariableError::Memory => FB_ERROR_MEMORY,
                    _ => FB_ERROR_ARGUMENT,
                };
                fail(status, format_args!("cannot set `{name}`: {error}"))
            })
        })
    })
}

/// All the state, for fb_engine_restore. It allocates, and takes time in proportion to the state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_snapshot(engine: *mut fb_engine, snapshot: *mut *mut fb_buffer) -> fb_status {
    handle::create(snapshot, || Ok(fb_buffer(handle::get(engine)?.engine.snapshot())))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_free(engine: *mut fb_engine) -> fb_status {
    handle::free(engine)
}

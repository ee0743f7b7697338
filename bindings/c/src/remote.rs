//! What other threads can do with a running engine.

use followby_kernel::{Counters, Remote, RuleCounters, RuleStatus};

use crate::engine::fb_engine;
use crate::handle::{self, Handle, Kind};
use crate::pointers::{out, put};
use crate::program::fb_program;
use crate::status::*;

/// A view of an engine, for any thread. Nothing that it does makes the engine wait.
pub struct fb_remote(pub(crate) Remote);

impl Handle for fb_remote {
    const KIND: Kind = Kind::Remote;
}

#[repr(C)]
pub struct fb_counters {
    /// Records pushed.
    pub events: u64,
    /// Of those, the ones stamped earlier than the clock.
    pub late_events: u64,
    /// Of all rules, whether or not they reach the callback.
    pub rows: u64,
    /// The rows of `@never` rules.
    pub violations: u64,
    /// What the policies of the rules' caps have dropped or refused.
    pub lost: u64,
    pub halted_rules: u64,
    pub state_bytes: u64,
    pub peak_state_bytes: u64,
}

pub type fb_rule_status = u32;

pub const FB_RULE_RUNNING: fb_rule_status = 0;
/// By fb_engine_set_enabled.
pub const FB_RULE_OFF: fb_rule_status = 1;
/// It reached a limit.
pub const FB_RULE_HALTED: fb_rule_status = 2;

#[repr(C)]
pub struct fb_rule_counters {
    pub status: fb_rule_status,
    pub rows: u64,
    pub lost: u64,
    /// What counts against its cap.
    pub state_bytes: u64,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_remote(engine: *mut fb_engine, remote: *mut *mut fb_remote) -> fb_status {
    handle::create(remote, || Ok(fb_remote(handle::get(engine)?.engine.remote())))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_remote_counters(remote: *const fb_remote, counters: *mut fb_counters) -> fb_status {
    guard(|| {
        let Counters {
            events, late_events, rows, violations, lost, halted_rules, state_bytes, peak_state_bytes, ..
        } = handle::get(remote)?.0.counters();
        put(
            counters,
            fb_counters { events, late_events, rows, violations, lost, halted_rules, state_bytes, peak_state_bytes },
        )
    })
}

/// Gives the number of the running program's rules, and the counters of the first `capacity` of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_remote_rules(
    remote: *const fb_remote,
    rules: *mut fb_rule_counters,
    capacity: usize,
    count: *mut usize,
) -> fb_status {
    guard(|| {
        let found = handle::get(remote)?.0.rules();
        put(count, found.len())?;
        for (index, RuleCounters { status, rows, lost, state_bytes, .. }) in
            found.into_iter().take(capacity).enumerate()
        {
            let status = match status {
                RuleStatus::Running => FB_RULE_RUNNING,
                RuleStatus::Off => FB_RULE_OFF,
                _ => FB_RULE_HALTED,
            };
            // The first is refused if the pointer is null.
            out(rules.wrapping_add(index))?.write(fb_rule_counters { status, rows, lost, state_bytes });
        }
        Ok(())
    })
}

/// A new handle on the program that the engine is running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_remote_program(remote: *const fb_remote, program: *mut *mut fb_program) -> fb_status {
    handle::create(program, || Ok(fb_program(handle::get(remote)?.0.program())))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_remote_free(remote: *mut fb_remote) -> fb_status {
    handle::free(remote)
}

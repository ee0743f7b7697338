//! Gives the recursive passes a stack that is deep enough, whatever the caller's thread has.

use std::{panic, thread};

/// An unoptimised build needs the most. Only the pages that are touched take memory.
const STACK_BYTES: usize = 64 << 20;

/// Runs `work` on a thread with a large stack, or on this one if none can be started.
pub fn with_room<T: Send>(work: impl Fn() -> T + Sync) -> T {
    let builder = thread::Builder::new().name("followby-compile".to_owned()).stack_size(STACK_BYTES);
    thread::scope(|scope| match builder.spawn_scoped(scope, &work) {
        Ok(thread) => thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)),
        Err(_) => work(),
    })
}

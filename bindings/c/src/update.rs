//! Changing an engine's rules while it runs.

use followby_kernel::{Changes, Program, SwapError, Update};

use crate::buffer::fb_span;
use crate::builder::fb_builder;
use crate::engine::fb_engine;
use crate::handle::{self, Handle, Kind};
use crate::pointers::{item, put};
use crate::remote::fb_remote;
use crate::status::*;

/// A program that is ready to be swapped in. After the swap it holds the old one, so free it away from the engine's
/// thread.
pub struct fb_update(Update);

impl Handle for fb_update {
    const KIND: Kind = Kind::Update;
}

/// What becomes of a rule's state, in a swap or a restore.
pub type fb_fate = u32;

/// It goes on where it was.
pub const FB_KEPT: fb_fate = 0;
/// A rule of its name has changed, and starts with no state.
pub const FB_RESET: fb_fate = 1;
pub const FB_ADDED: fb_fate = 2;
pub const FB_REMOVED: fb_fate = 3;

/// The fate of each of the new program's rules, in their order, and then of those that are gone.
pub struct fb_changes(Vec<(String, fb_fate)>);

impl Handle for fb_changes {
    const KIND: Kind = Kind::Changes;
}

impl fb_changes {
    pub(crate) fn new(changes: &Changes, program: &Program) -> Self {
        let mut fates: Vec<_> = program.rules().iter().map(|rule| (rule.name.clone(), FB_ADDED)).collect();
        changes.kept.iter().for_each(|&rule| fates[rule].1 = FB_KEPT);
        changes.reset.iter().for_each(|&rule| fates[rule].1 = FB_RESET);
        fates.extend(changes.removed.iter().map(|name| (name.clone(), FB_REMOVED)));
        Self(fates)
    }
}

#[repr(C)]
pub struct fb_change {
    /// It lasts as long as the fb_changes.
    pub rule_name: fb_span,
    pub fate: fb_fate,
}

/// Does all the slow work of changing to the builder's program. An event type keeps its layout unless the builder gives
/// another. The engine keeps its memory and its instruction set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_remote_prepare(
    remote: *const fb_remote,
    next: *const fb_builder,
    update: *mut *mut fb_update,
) -> fb_status {
    handle::create(update, || Ok(fb_update(handle::get(remote)?.0.prepare(handle::get(next)?.choices.clone())?)))
}

/// Changes to the update's program. It allocates nothing, and its time doesn't grow with the state. After an error,
/// nothing has changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_engine_swap(engine: *mut fb_engine, update: *mut fb_update) -> fb_status {
    guard(|| {
        handle::with(engine, |own| {
            handle::with(update, |update| {
                let status = |error| if error == SwapError::Stale { FB_ERROR_STALE } else { FB_ERROR_MEMORY };
                own.engine.swap(&mut update.0).map_err(|error| fail(status(error), error))?;
                own.shortcuts.bind(engine, &mut own.engine);
                own.program = own.engine.program().clone();
                Ok(())
            })
        })
    })
}

/// What the swap will do, or has done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_update_changes(update: *mut fb_update, changes: *mut *mut fb_changes) -> fb_status {
    handle::create(changes, || {
        let update = &handle::get(update)?.0;
        Ok(fb_changes::new(update.changes(), update.program()))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_update_free(update: *mut fb_update) -> fb_status {
    handle::free(update)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_changes_count(changes: *const fb_changes, count: *mut usize) -> fb_status {
    guard(|| put(count, handle::get(changes)?.0.len()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_changes_get(changes: *const fb_changes, index: usize, change: *mut fb_change) -> fb_status {
    guard(|| {
        let (name, fate) = item(&handle::get(changes)?.0, index, "change")?;
        put(change, fb_change { rule_name: fb_span::of(name), fate: *fate })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn fb_changes_free(changes: *mut fb_changes) -> fb_status {
    handle::free(changes)
}

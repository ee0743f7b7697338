//! A push that is prepared in advance, for the C library.
//!
//! [`Engine::push`] is inlined into its caller, which then calls a port's door. A C caller can't inline, so the library
//! *jumps* to the door, which returns straight to C. What would have come before and after that call is kept here.
#![expect(unsafe_code, reason = "outlives the borrows that a push would hold")]

pub use crate::engine::Progress;
use crate::engine::{Call, Engine, Outcome};
use crate::error::RunError;
pub use crate::machine::Notice;
use crate::machine::{Entrance, Machine, Visit};
use crate::router::{Router, Usual};
use crate::row::Sink;
use crate::schema::EventType;

/// The way in for the records of one type. It lasts until the engine's next swap.
#[derive(Clone, Copy)]
pub struct Door(Entrance);

/// Ends a push that a door has left unfinished, by [`Engine::finish_shortcut`]. It is given the [`Shortcut`]'s address.
pub type Finish = unsafe extern "C" fn(*mut (), Progress) -> i32;

/// It lasts until the engine's next swap.
#[repr(C)]
pub struct Shortcut {
    visit: Visit<'static>,
    machine: *mut Machine<()>,
}

impl Shortcut {
    /// Handles one record. Gives 1 if a `@never` rule gave a row and else 0, unless it gives what `finish` does.
    ///
    /// # Safety
    /// The shortcut and the door are of one engine, and have lasted. Nothing else uses that engine, the sink or the
    /// shortcut until this returns, but `finish`. The record has the size of the door's type.
    #[inline(always)]
    pub unsafe fn push(shortcut: *mut Self, door: Door, record: *const u8) -> i32 {
        // SAFETY: the visit is the shortcut's first field, and the caller vouches for the rest.
        unsafe { door.0.enter(shortcut.cast(), (*shortcut).machine, (record.expose_provenance(), None)) }
    }
}

/// What a router has made of a message.
pub enum Routed {
    /// It has been counted, and its record starts where it does.
    Door(Door),
    /// It has been counted.
    Ignored,
    /// [`Router::admit`] must look at it.
    Unusual,
}

#[doc(hidden)]
impl Router {
    #[inline(always)]
    pub fn door(&mut self, engine: &Engine, message: &[u8]) -> Routed {
        match self.admit_usual(engine, message) {
            Some(Usual::Event(.., door)) => Routed::Door(Door(door)),
            Some(Usual::Ignored) => Routed::Ignored,
            None => Routed::Unusual,
        }
    }
}

#[doc(hidden)]
impl Engine {
    /// The type's door, if it has one, and the bytes in its records.
    pub fn door(&self, event_type: EventType) -> Option<(Door, usize)> {
        let port = self.wiring.port(event_type)?;
        Some((Door(port.door(port.size)?), port.size))
    }

    /// # Safety
    /// The sink and the notice stay where they are for as long as the shortcut is used.
    pub unsafe fn shortcut(&mut self, sink: *mut dyn Sink, notice: *const Notice, finish: Finish) -> Shortcut {
        // SAFETY: the engine keeps its wiring until a swap, and the caller vouches for the rest.
        let visit = unsafe {
            let wiring = &*std::sync::Arc::as_ptr(&self.wiring);
            Visit { wiring, sink: &mut *sink, finish: Some(finish), notice: Some(&*notice) }
        };
        Shortcut { visit, machine: &raw mut *self.machine }
    }

    /// # Safety
    /// Only a [`Finish`] calls it, once, with what it was given.
    pub unsafe fn finish_shortcut(&mut self, progress: Progress, sink: &mut dyn Sink) -> Result<Outcome, RunError> {
        // SAFETY: no push swaps the wiring.
        let wiring = unsafe { &*std::sync::Arc::as_ptr(&self.wiring) };
        let (port, record) = self.machine.desk.record_at_work(wiring).expect("a door names its port");
        self.finish_push(&Call::Push(port.event_type, record.into(), progress), sink)
    }
}

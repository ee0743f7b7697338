//! A view of the kernel at work, for profiles and explanations.

use crate::engine::{Call, Engine};
use crate::row::Sink;

/// Is told of each move. The engine is generic over it, so the empty one, `()`, costs nothing.
///
/// Sites are numbered as in the tables, which are not a stable interface, and so neither is this.
pub trait Observer: Sized {
    /// With false, the kernel may take short cuts that skip the calls.
    const WATCHES: bool = true;

    /// The way into the generic kernel. `()` overrides it, so that the usual kernel is compiled once, in this crate.
    #[doc(hidden)]
    fn call(engine: &mut Engine<Self>, call: &Call<'_>, sink: &mut dyn Sink) {
        engine.run(call, sink);
    }

    /// A partial match began.
    #[inline(always)]
    fn started(&mut self, _rule: u32) {}

    /// A partial match moved on a filter or a timer.
    #[inline(always)]
    fn passed(&mut self, _rule: u32, _site: u32) {}

    /// A rule gave a row.
    #[inline(always)]
    fn matched(&mut self, _rule: u32) {}
}

impl Observer for () {
    const WATCHES: bool = false;

    fn call(engine: &mut Engine, call: &Call<'_>, sink: &mut dyn Sink) {
        engine.run(call, sink);
    }
}

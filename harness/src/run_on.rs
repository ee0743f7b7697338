//! Lets the clock run on after the input has ended, so that a simulation plays itself out.

use followby_kernel::{Engine, Observer};

use crate::error::ReplayError;
use crate::replay::{Output, Progress};

/// A model may tick for ever.
const INSTANTS_MAX: u64 = 1_000_000;
const INSTANTS_BETWEEN_PAUSES: u64 = 256;

/// Moves the clock from each deadline to the next, until no timer is left.
pub fn run_on<O: Observer>(engine: &mut Engine<O>, bytes: u64, output: &mut impl Output) -> Result<(), ReplayError> {
    let program = engine.program().clone();
    // With no input, the rules have yet to start.
    let mut time = engine.clock().unwrap_or(0);
    for instant in 0..=INSTANTS_MAX {
        engine.advance(time, output).map_err(|error| ReplayError::from_run(&error, &program))?;
        // A deadline that has saturated never falls due.
        let Some(deadline) = engine.next_deadline().filter(|&deadline| deadline < i64::MAX) else { return Ok(()) };
        time = deadline;
        if instant % INSTANTS_BETWEEN_PAUSES == 0 {
            output.pause(Progress { events: engine.events(), bytes }).map_err(ReplayError::Output)?;
        }
    }
    Err(ReplayError::Limit(format!(
        "the model is still busy {} instants after the scenario's end; say when it stops, such as with --until +1h",
        indicatif::HumanCount(INSTANTS_MAX)
    )))
}

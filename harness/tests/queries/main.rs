//! Stream queries: what Esper doesn't have, and seeded comparisons with naive models.

mod aggregates;
mod combinations;
mod differences;
mod expiry;
mod inheritance;
mod joins;
mod output;
mod provenance;
mod removals;
mod rig;
mod sliders;
mod sums;
mod throttle;
mod users;

use rig::{MILLISECOND, Rig, describe, sorted};
